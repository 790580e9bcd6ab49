"""What the page is told about an MRI study: how to show it, its curves, and the outlines on each slice."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from bladderwall.contours.outlines import from_mask
from bladderwall.corrections.mri_drafts import Version, draft_of, sketch, stored
from bladderwall.errors import ScanError, UsageError
from bladderwall.figures.surface import surface_kinds
from bladderwall.mri.doubt import reasons
from bladderwall.mri.maps import map_kinds
from bladderwall.mri.records import GROWTH, GROWTH_REGION, LUMEN, REGIONS, Study, Tracking, region_mask
from bladderwall.reading.dicom.mri import read_exam
from bladderwall.results.records import Scan
from bladderwall.results.sources import locate
from bladderwall.results.store import Store
from bladderwall.review.serving import JsonObject, listed
from bladderwall.scans import Affine44, MaskHW, Series
from bladderwall.vocabulary import Cause, Flag

_LEVELS = 65535
_OF_CHOICE = (Cause.INCOMPLETE, Cause.SETTING)
_RIGHT, _ANTERIOR, _SUPERIOR = np.eye(3)
_PLANES = (
    (-_ANTERIOR, -_SUPERIOR, "APSI"),
    (-_RIGHT, -_SUPERIOR, "RLSI"),
    (-_RIGHT, -_ANTERIOR, "RLAP"),
)
"""As radiologists view sagittal, coronal and axial slices: the directions that run right and down the screen, and the
letters for its left, right, top and bottom."""


def source(series: Series) -> JsonObject:
    """One window serves all time points, so that enhancement can be seen."""
    _, _, height, width = series.voxels.shape
    lowest, step = _signal_steps(series)
    darkest, brightest = (np.percentile(series.voxels[..., ::4, ::4], (0.5, 99.7)) - lowest) / step
    axes, sides = display_axes(series.affine)
    return {
        "width": width,
        "height": height,
        "times_s": series.times_s,
        "signal": (lowest, step),
        "window": (float(darkest), float(max(brightest, darkest + 1))),
        "axes": axes,
        "sides": [] if Flag.ORIENTATION_UNKNOWN in series.flags else list(sides),
        "x_mm": series.scale.x_mm,
    }


def display_axes(affine: Affine44) -> tuple[list[float], str]:
    """The screen's (x, y) step for one column and then for one row, and the letters for the screen's sides."""
    column, row = affine[:3, 0], affine[:3, 1]
    right, down, sides = _PLANES[np.abs(np.cross(column, row)).argmax()]
    sizes = np.linalg.norm([column, row], axis=1)
    seen = np.array([column, row]) @ np.array([right, down]).T / sizes[:, None]
    turns = [np.diag(signs)[::order] for signs in product((1, -1), repeat=2) for order in (1, -1)]
    nearest = max(turns, key=lambda turn: float((turn * seen).sum()))
    return (nearest * sizes[:, None]).ravel().tolist(), sides


def levels(series: Series, time_point: int, index: int) -> bytes:
    """One slice, as 16-bit steps of the study's range of signal."""
    _check_place(series.voxels.shape[:2], time_point, index)
    lowest, step = _signal_steps(series)
    return bytes(np.rint((series.voxels[time_point, index] - lowest) / step).clip(0, _LEVELS).astype("<u2").tobytes())


def detail(results: Store, scan: Scan) -> JsonObject:
    """`first_slice`, where the page opens, is the last that a person drew. `study` is None while it is `updating`."""
    version, layout = Version.of(results, scan), scan.outcome.layout
    counts, whole = stored(results, version.values), stored(results, version.last_whole_values)
    study, automatic = counts and counts.study, _automatic(version)
    outlines, draft = draft_of(results, scan)
    drawn = [(outline.time_point, outline.slice) for outline in outlines]
    names = [each.region for each in draft.regions if each.mask.any()]
    return {
        "version": version.values,
        "slices": layout and layout.slices,
        "size": layout and (layout.width, layout.height),
        "flags": study.flags if study else (),
        "doubt": next(iter(reasons(study.tracking)), None) if study and scan.status == "doubtful" else None,
        "drawn": drawn,
        "first_slice": drawn[-1] if drawn else None,
        "regions": [name for name in dict.fromkeys(names) if name != GROWTH_REGION],
        "baseline": study.baseline if study else scan.chosen_baseline,
        "baseline_chosen": bool(scan.chosen_baseline),
        "series": scan.given.series if scan.source.format == "mri_dicom" and not scan.reading else None,
        "tracked": _whereabouts(whole.study) if whole and whole.study else None,
        "study": _curves(study) | _certainty(study.tracking) if study and scan.status != "no_bladder" else None,
        "automatic": _curves(automatic) if automatic else None,
    }


def unread_detail(results: Store, scan: Scan) -> JsonObject:
    """An exam with several series has no pictures until one is chosen."""
    with suppress(ScanError):
        if scan.outcome.cause in _OF_CHOICE and (count := len(series_names(results, scan))) > 1:
            message = f"This exam holds {count} series. Choose the one to measure."
            return {"message": message, "offer": "series", "series": ""}
    return {}


def outlines(version: Version, time_point: int, index: int) -> JsonObject:
    """The closed lines on one slice. `automatic` holds the outer edge that a correction has replaced there."""
    check_place(version.scan, time_point, index)
    drawn, draft = draft_of(version.results, version.scan)
    lines: JsonObject = {"outer": [], "automatic": [], "regions": []}
    if version.scan.reading or version.last_whole_values is None:
        here = (each for each in drawn if (each.time_point, each.slice) == (time_point, index))
        return lines | {"outer": [edge for each in here for edge in _edges(each.mask)]}
    labels = sketch(version, time_point).labels[0, index]
    masks = {"lumen": labels == LUMEN, GROWTH_REGION: labels == GROWTH}
    own = [replace(each, slice=0) for each in draft.regions if each.slice == index and each.region != GROWTH_REGION]
    masks |= {each.region: region_mask(own, each.region, time_point, (1, *labels.shape))[0] for each in own}
    if automatic := _automatic(version):
        before = automatic.tracking.labels[time_point, index] > 0
        lines["automatic"] = [] if np.array_equal(before, labels > 0) else _edges(before)
    return lines | {"outer": _edges(labels > 0), "regions": [(name, _edges(mask)) for name, mask in masks.items()]}


def series_names(results: Store, scan: Scan) -> list[str]:
    """The series of a DICOM exam that could be tracked, in the order of their numbers."""
    return _series_names(locate(results, scan).files, scan.source.sha256) if scan.source.format == "mri_dicom" else []


@lru_cache(maxsize=32)
def _series_names(files: tuple[Path, ...], _sha256: str) -> list[str]:
    return [stack.describe() for stack in read_exam(files).candidates]


def check_place(scan: Scan, time_point: int, index: int) -> None:
    layout = scan.outcome.layout
    _check_place((layout.frame_count, layout.slices or 0) if layout else (0, 0), time_point, index)


def _check_place(shape: tuple[int, ...], time_point: int, index: int) -> None:
    if not (0 <= time_point < shape[0] and 0 <= index < shape[1]):
        raise UsageError(f"the study has no slice {index} at time point {time_point}")


def _automatic(version: Version) -> Study | None:
    """The automatic result, if a person has changed it."""
    tracked = stored(version.results, version.scan.automatic.values) if version.scan.corrected else None
    return tracked.study if tracked else None


def _signal_steps(series: Series) -> tuple[float, float]:
    """The signal at level 0, and that of one level. A sample is quick, and the margin covers what it misses."""
    sample = series.voxels[..., ::8, ::8]
    lowest, highest = float(sample.min()), float(sample.max())
    return lowest, 4 * (highest - lowest) / _LEVELS or 1.0


def _curves(study: Study) -> JsonObject:
    """A list, since a reader's names for regions must not become the names of a script's properties."""
    quantities = ("enhancement_percent", "volume_ml", "thickness_mm", "muscle_ratio", "concentration_mmol_l")
    curves = study.curves.values()
    return {"curves": [(each.region, {name: listed(getattr(each, name)) for name in quantities}) for each in curves]}


def _certainty(tracking: Tracking) -> JsonObject:
    return {"confidence": listed(tracking.confidence, 2), "doubtful": tracking.doubtful_slices}


def _whereabouts(study: Study) -> JsonObject:
    covered = study.tracking.labels.max(axis=0)
    left, top, width, height = cv2.boundingRect(covered.max(axis=0))
    return {
        "box": (left, top, left + width, top + height) if width else None,
        "widest": int(np.count_nonzero(covered, axis=(1, 2)).argmax()) if width else None,
        "standard_regions": REGIONS,
        "maps": map_kinds(study) if width else (),
        "surfaces": surface_kinds(study),
    }


def _edges(mask: MaskHW) -> list[list[list[float]]]:
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
    return [listed(from_mask(pieces == piece, 192), 2) for piece in range(1, count)]
