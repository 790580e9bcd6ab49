"""An MRI study in colour for the page: its maps on each slice, and its wall as a surface."""

from functools import lru_cache

from bladderwall.corrections.mri_drafts import Version, stored
from bladderwall.errors import UsageError
from bladderwall.figures.colours import ColourScale, colour_scale
from bladderwall.figures.surface import scale_view, surface_at, surface_frame, surface_kinds
from bladderwall.mri.maps import MapKind, map_kinds, voxel_map
from bladderwall.mri.records import Study
from bladderwall.mri.unmixing import VolumeZYX
from bladderwall.results.sources import open_series
from bladderwall.review.mri_views import check_place
from bladderwall.review.serving import JsonObject
from bladderwall.scans import Series

_SURFACE_POINTS = 6000


def legend(version: Version) -> JsonObject:
    """Each map's scale, and the frame in which the surface stands."""
    series, study = _measured(version)
    return {
        "scales": {kind: scale_view(scale) for kind, scale in _scales(version).items()},
        "frame": surface_frame(series, study) if surface_kinds(study) else None,
    }


def colours(version: Version, kind: MapKind, time_point: int, index: int) -> bytes:
    """One slice of a map, as RGBA."""
    check_place(version.scan, time_point, index)
    if kind not in _scales(version):
        raise UsageError(f"this study has no map of {kind}")
    return _scales(version)[kind].paint(_map(version, kind, time_point)[index]).tobytes()


def surface(version: Version, time_point: int) -> JsonObject:
    check_place(version.scan, time_point, 0)
    series, study = _measured(version)
    if not (scales := {kind: _scales(version)[kind] for kind in surface_kinds(study)}):
        raise UsageError("this study has no surface: that needs a bladder on more than one slice")
    return surface_at(series, study, scales, time_point, points=_SURFACE_POINTS)


def _measured(version: Version) -> tuple[Series, Study]:
    tracked = stored(version.results, version.values)
    if tracked is None or tracked.study is None:
        raise UsageError("this study has no maps until it has been tracked")
    return open_series(version.results, version.scan), tracked.study


@lru_cache(maxsize=2)
def _scales(version: Version) -> dict[MapKind, ColourScale]:
    series, study = _measured(version)
    return {kind: colour_scale(series, study, kind) for kind in map_kinds(study)}


@lru_cache(maxsize=8)
def _map(version: Version, kind: MapKind, time_point: int) -> VolumeZYX:
    return voxel_map(*_measured(version), kind, time_point)
