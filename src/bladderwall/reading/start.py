"""The outline that tracking starts from: a NIfTI or NRRD mask, or 3D Slicer's closed curves."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.contours.outlines import to_mask
from bladderwall.errors import NotAScanError, ScanError
from bladderwall.reading.failures import MAX_TEXT_BYTES, blaming, decoding
from bladderwall.reading.placing import to_mask_voxels, to_series_voxels
from bladderwall.reading.segments import Segment, start_values
from bladderwall.reading.storage import read_bytes, size_of
from bladderwall.reading.volumes import VolumeFile, open_volume
from bladderwall.scans import Affine44, MaskHW, MaskZYX, Series, SliceOutline
from bladderwall.vocabulary import Cause

_FEWEST_PIXELS = 4
_POINTS_A_SPAN = 8
_MISSES = "misses the volume: draw it on this series, and save it with its position"
_ACROSS = "is drawn across the series' slices: draw it on one of them, in the plane of the scan"


def read_start(path: Path, series: Series) -> list[SliceOutline]:
    """The outlined slices, matched to `series` through patient coordinates. A 4D mask can outline later times too."""
    with blaming(f"the start outline {path.name}"):
        outlines = list(_curves(path, series) if path.suffix.lower() == ".json" else _masks(path, series))
        if not outlines:
            raise ScanError(_MISSES, Cause.START_OUTLINE)
        return outlines


def read_segments(path: Path) -> tuple[Segment, ...]:
    """Those of a 3D Slicer segmentation. Any other mask has none."""
    with blaming(path.name):
        return _opened(path).segments


def read_labels(path: Path, series: Series, values: Mapping[Segment, int] | None = None) -> NDArray[np.int32]:
    """A mask's own values on the grid of `series`, as (time points, slices, rows, columns). A 3D mask has one time.

    A Slicer segmentation's segments are given the `values`.
    """
    with blaming(path.name):
        drawn, to_drawn = _open_mask(path, series, values)
        labels = []
        for volume in drawn.volumes():
            if not np.array_equal(volume, whole := np.nan_to_num(volume).round()):
                raise ScanError("holds fractions, not labels: save it as a label map", Cause.START_OUTLINE)
            labels.append(_resampled(whole.astype(np.int32), to_drawn, series.voxels.shape[1:]))
            if whole.any() and not labels[-1].any():
                raise ScanError(_MISSES, Cause.START_OUTLINE)
        return np.stack(labels)


def _opened(path: Path, values: Mapping[Segment, int] | None = None) -> VolumeFile:
    try:
        return open_volume(path, values)
    except NotAScanError as error:
        raise ScanError("is not a NIfTI or NRRD mask, or a .mrk.json curve", Cause.START_OUTLINE) from error


def _open_mask(path: Path, series: Series, values: Mapping[Segment, int] | None) -> tuple[VolumeFile, Affine44]:
    """The mask's file, and the affine from the series' voxels to its own."""
    drawn = _opened(path, values)
    if drawn.time_points > len(series.voxels):
        raise ScanError(
            f"has {drawn.time_points} time points, and {series.name} has {len(series.voxels)}", Cause.START_OUTLINE
        )
    return drawn, to_mask_voxels(drawn, series)


def _masks(path: Path, series: Series) -> Iterator[SliceOutline]:
    drawn, to_drawn = _open_mask(path, series, start_values(_opened(path).segments))
    is_empty = True
    for time_point, volume in enumerate(drawn.volumes()):
        if len(np.unique(volume)) > 256:
            raise ScanError("is a scan, not a mask: give the file that holds the outline", Cause.START_OUTLINE)
        mask = volume > (volume.max() / 2 if volume.max() <= 1 else 0)
        if not mask.any():
            continue
        is_empty = False
        _check_along_slices(mask, to_drawn)
        for index, picture in enumerate(_resampled(mask, to_drawn, series.voxels.shape[1:])):
            if picture.sum() >= _FEWEST_PIXELS:
                yield SliceOutline(time_point, index, _filled(picture))
    if is_empty:
        raise ScanError("is empty: outline the bladder's outer edge on at least one slice", Cause.START_OUTLINE)


def _check_along_slices(mask: MaskZYX, to_drawn: Affine44) -> None:
    """One slice drawn in another plane would cross the series' slices as thin strips."""
    extents = [int(np.ptp(np.flatnonzero(mask.any(axis=others)))) + 1 for others in ((0, 1), (0, 2), (1, 2))]
    if min(extents) == 1 < sorted(extents)[1]:
        spans = np.linalg.inv(to_drawn)[2, :3] * extents
        spans[int(np.argmin(extents))] = 0
        if abs(spans).sum() > 1:
            raise ScanError(_ACROSS, Cause.START_OUTLINE)


def _resampled(mask: NDArray[Any], to_drawn: Affine44, shape: tuple[int, ...]) -> NDArray[Any]:
    """The mask on the series' grid. Its slices may be thinner, so each of the series' is sampled at several depths."""
    from scipy.ndimage import affine_transform

    depths = min(32, math.ceil(abs(to_drawn[:3, 2]).max() - 0.01)) or 1
    resampled = np.zeros(shape, mask.dtype)
    for depth in sorted((np.arange(depths) + 0.5) / depths - 0.5, key=abs):
        offset = to_drawn[:3, 3] + depth * to_drawn[:3, 2]
        nearest = affine_transform(mask, to_drawn[2::-1, 2::-1], offset[::-1], shape, order=0, mode="grid-constant")
        np.copyto(resampled, nearest, where=resampled == 0)
    return resampled


def _filled(picture: MaskHW) -> MaskHW:
    """People also paint the wall alone, or only its edge."""
    edges, _ = cv2.findContours(picture.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return np.asarray(cv2.drawContours(np.zeros(picture.shape, np.uint8), edges, -1, (1,), cv2.FILLED) > 0)


def _curves(path: Path, series: Series) -> Iterator[SliceOutline]:
    if size_of(path) > MAX_TEXT_BYTES:
        raise ScanError(f"is too large: the limit is {MAX_TEXT_BYTES >> 20} MB", Cause.START_OUTLINE)
    try:
        with decoding():
            markups = json.loads(read_bytes(path)).get("markups", [])
            curves = [_control_points(markup) for markup in markups if markup.get("type") == "ClosedCurve"]
    except (AttributeError, TypeError):  # JSON of another kind
        curves = []
    if not curves:
        raise ScanError("holds no closed curve: in 3D Slicer, draw one with Markups, Closed Curve", Cause.START_OUTLINE)
    slices, height, width = series.voxels.shape[1:]
    masks: dict[int, MaskHW] = {}
    for curve in curves:
        points = to_series_voxels(curve, series)
        index = round(float(points[:, 2].mean()))
        if np.ptp(points[:, 2]) > 1:
            raise ScanError(_ACROSS, Cause.START_OUTLINE)
        mask = to_mask(_spline(points[:, :2]), height, width)
        if 0 <= index < slices and mask.sum() >= _FEWEST_PIXELS:
            masks[index] = masks.get(index, mask) | mask
    for index in sorted(masks):
        yield SliceOutline(0, index, masks[index])


def _control_points(curve: dict[str, Any]) -> NDArray[np.float64]:
    """Rows of (R, A, S, 1) in millimetres."""
    placed = [point for point in curve.get("controlPoints", []) if point.get("positionStatus", "defined") == "defined"]
    if len(placed) < 3:
        raise ScanError(f"is empty: its curve has {len(placed)} points, and needs at least 3", Cause.START_OUTLINE)
    signs = (1, 1, 1) if curve.get("coordinateSystem", "LPS") == "RAS" else (-1, -1, 1)
    mm = 0.001 if curve.get("coordinateUnits") == "um" else 1.0
    return np.column_stack(
        [np.array([point["position"] for point in placed], float) * signs * mm, np.ones(len(placed))]
    )


def _spline(points: NDArray[np.float64]) -> NDArray[np.float32]:
    """The closed cubic spline that Slicer draws through the control points, which is all that it saves."""
    from scipy.interpolate import CubicSpline

    count = len(points)
    spline = CubicSpline(np.arange(count + 1), np.vstack([points, points[:1]]), bc_type="periodic")
    return np.asarray(spline(np.arange(count * _POINTS_A_SPAN) / _POINTS_A_SPAN), np.float32)
