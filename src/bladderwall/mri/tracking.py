"""From a series, with or without a person's outlines, to lumen, wall and growths at every time point."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bladderwall.errors import ScanError
from bladderwall.methods import Method
from bladderwall.mri import doubt, finding, masks, paper
from bladderwall.mri.growths import drop_stray_growths, paint_growths
from bladderwall.mri.lumen import close_ends, cover_poles, mend_lumen
from bladderwall.mri.marks import Marks, check_outline, standing
from bladderwall.mri.outlining import NetworkOutliner
from bladderwall.mri.propagation import Propagation
from bladderwall.mri.records import RegionOutline, Tracking
from bladderwall.mri.sections import Outliner, weight
from bladderwall.mri.shape import voxel_ml
from bladderwall.mri.windows import Context
from bladderwall.scans import LabelsTZYX, Series, SliceOutline
from bladderwall.vocabulary import Cause, Flag, Progress

_LEAST_SUPPORT = 0.5
_SMALL_ML = 120.0
"""Anything smaller might be a loop of bowel, which from close by can look just like a bladder."""
_OF_THE_START = (Flag.START_WAS_LUMEN, *doubt.OF_THE_START)
"""Flags that only tracking the whole study can raise or take back."""


def track_start(
    series: Series,
    start: Sequence[SliceOutline],
    *,
    regions: Sequence[RegionOutline] = (),
    method: Method | None = None,
    progress: Progress | None = None,
) -> tuple[tuple[SliceOutline, ...], Tracking]:
    """As `track_series`, from a start that may be a mask of the lumen. Also gives the outer edges that result."""
    method = method or Method()
    for outline in start:
        check_outline(series, outline)
    _check_voxels(series)
    start = [replace(each, mask=each.mask != 0) for each in start]
    outliner = NetworkOutliner.of(series, (method if method.name == "auto" else Method()).mri)
    if was_lumen := finding.on_inner_edge(series, start, outliner):
        start = [finding.grown(series, each, outliner) for each in start]
    tracking = _track(series, start, regions, method, progress)
    return tuple(start), replace(tracking, flags=(*tracking.flags, Flag.START_WAS_LUMEN)) if was_lumen else tracking


def track_series(
    series: Series,
    outlines: Sequence[SliceOutline] = (),
    *,
    regions: Sequence[RegionOutline] = (),
    method: Method | None = None,
    progress: Progress | None = None,
) -> Tracking:
    """Follow the bladder through every slice and time point, keeping to all that people have said of it.

    `outlines` are the start and then any corrections, oldest first: `marks.standing` gives those that are kept. Where
    none shows the bladder, it is searched for. Of `regions`, the growths count. `progress` is told the time points
    done and their number.
    """
    _check_voxels(series)
    method = method or Method()
    tracking = _track(series, outlines, regions, method, progress)
    if method.name == "paper" or tracking.status == "no_bladder":
        return tracking
    if finding.on_inner_edge(series, standing(series, outlines), NetworkOutliner.of(series, method.mri)):
        return _doubted(tracking, Flag.ON_INNER_EDGE)
    return tracking


def _track(
    series: Series,
    outlines: Sequence[SliceOutline],
    regions: Sequence[RegionOutline],
    method: Method,
    progress: Progress | None,
) -> Tracking:
    marks = Marks.of(series, outlines)
    labels = np.zeros(series.voxels.shape, np.uint8)
    confidence = np.full(labels.shape[:2], np.nan, np.float32)
    tracking = Tracking(labels, confidence, method.name, method.provenance("mri").models)
    outliner, found = _outliner(series, method, marks), None
    if not marks.outer:
        if not isinstance(outliner, NetworkOutliner):
            raise ScanError(
                f"{series.name} has no outline to start from, and the paper's method needs one: draw the bladder's "
                "outer edge, or use the default method",
                Cause.START_OUTLINE,
            )
        if not (found := finding.find_bladder(series, outliner, marks)):
            return replace(tracking, status="no_bladder")
    seed = found.outline if found else None
    if marks.outer and isinstance(outliner, NetworkOutliner):
        seed = finding.middle_beyond(series, outliner, marks)
        # At an end any edge is vague, so an outline there shows no habit that the rest should follow.
        outliner = replace(outliner, habit_mm=0) if seed else outliner
    Propagation(series, outliner, marks, labels, confidence).track(progress, seed)
    if isinstance(outliner, NetworkOutliner):
        cover_poles(labels, confidence)
        mend_lumen(series, labels, _near_inner_edges(series, marks))
    drop_stray_growths(series, labels)
    unrecognised = _unrecognised(series, outliner, labels)
    tracking = _finished(series, tracking, marks, regions, unrecognised)
    if tracking.status == "no_bladder" or not isinstance(outliner, NetworkOutliner):
        return tracking
    if found and not found.is_sure:
        return _doubted(tracking, Flag.BLADDER_UNSURE)
    is_small = doubt.areas_px(labels).sum(axis=1).max() * voxel_ml(series) < _SMALL_ML
    needs_check = (is_small and len(labels) > 1) if found else (is_small or unrecognised.any())
    if needs_check and _lies_elsewhere(series, outliner, marks, labels):
        return _doubted(tracking, Flag.BLADDER_ELSEWHERE)
    return tracking


def _near_inner_edges(series: Series, marks: Marks) -> set[int]:
    """The slices whose lumen follows one that a reader drew."""
    slices, step_mm = range(series.voxels.shape[1]), series.slice_step_mm
    return {at for at in slices for _, by in marks.inner if weight(0, (at - by) * step_mm)}


def _doubted(tracking: Tracking, reason: Flag) -> Tracking:
    return replace(tracking, flags=(*tracking.flags, reason), status="doubtful")


def retrack(
    series: Series,
    tracking: Tracking,
    outlines: Sequence[SliceOutline],
    changed: SliceOutline | None = None,
    *,
    regions: Sequence[RegionOutline] = (),
    method: Method | None = None,
) -> Tracking:
    """A quick update near the outline that `changed`, or with none, of the growths alone."""
    tracking = replace(tracking, labels=tracking.labels.copy(), confidence=tracking.confidence.copy())
    marks = Marks.of(series, [*outlines, changed] if changed else outlines)
    if changed:
        outliner = _outliner(series, method or Method(tracking.method), marks, quick=True)
        propagation = Propagation(series, outliner, marks, tracking.labels, tracking.confidence)
        propagation.spread(changed.time_point, changed.slice)
        if isinstance(outliner, NetworkOutliner) and not changed.mask.any():
            close_ends(series, tracking.labels, _near_inner_edges(series, marks))
        drop_stray_growths(series, tracking.labels)
    return _finished(series, tracking, marks, regions, np.zeros(tracking.confidence.shape, bool))


def _finished(
    series: Series, tracking: Tracking, marks: Marks, regions: Sequence[RegionOutline], unrecognised: NDArray[np.bool_]
) -> Tracking:
    paint_growths(series, tracking.labels, regions)
    confidence = doubt.tempered(tracking.confidence, tracking.labels, marks, unrecognised)
    if not tracking.labels.any():
        return replace(tracking, confidence=confidence, flags=(), status="no_bladder")
    flags = doubt.flags(tracking.labels, confidence) + tuple(flag for flag in tracking.flags if flag in _OF_THE_START)
    if tracking.method == "auto" and doubt.wall_changes(tracking.labels):
        flags += (Flag.WALL_CHANGES,)
    after = replace(tracking, confidence=confidence, flags=flags)
    # A doubt that no flag explains cannot be seen to have gone.
    is_doubtful = doubt.reasons(after) or (tracking.status != "ok" and not doubt.reasons(tracking))
    return replace(after, status="doubtful" if is_doubtful else "ok")


def _unrecognised(series: Series, outliner: Outliner, labels: LabelsTZYX) -> NDArray[np.bool_]:
    """The slices of each run in which the network, unaided, sees no such bladder on any of the widest three."""
    unrecognised = np.zeros(labels.shape[:2], bool)
    if isinstance(outliner, NetworkOutliner):
        for time, areas in enumerate(doubt.areas_px(labels)):
            for run in masks.runs(areas):
                widest = run[np.argsort(-areas[run])[:3]].tolist()
                supports = (finding.support(series, outliner, time, at, labels[time, at] > 0) for at in widest)
                unrecognised[time, run] = not any(each >= _LEAST_SUPPORT for each in supports)
    return unrecognised


def _lies_elsewhere(series: Series, outliner: NetworkOutliner, marks: Marks, labels: LabelsTZYX) -> bool:
    """Whether a search is sure of a bladder that the track misses. Before contrast, one can be fainter than bowel."""
    found = finding.find_bladder(series, outliner, marks, late=True)
    if found is None or not found.is_sure:
        return False
    return masks.overlap(labels[found.outline.time_point, found.outline.slice] > 0, found.outline.mask) < _LEAST_SUPPORT


def _outliner(series: Series, method: Method, marks: Marks, *, quick: bool = False) -> Outliner:
    if method.name == "paper":
        return paper.PaperOutliner(method.mri, series.scale)
    start = [place for place in marks.outer if place[0] == next(iter(marks.outer))[0]]
    widest = sorted(start, key=lambda place: -np.count_nonzero(marks.outer[place]))[:3]
    examples = [(Context.of(series, *place), marks.outer[place]) for place in widest]
    return NetworkOutliner.of(series, method.mri, quick=quick).following(examples)


def _check_voxels(series: Series) -> None:
    if not np.isfinite(series.voxels).all():
        raise ScanError(
            f"{series.name} holds values that are not numbers: replace them, with 0 outside the body", Cause.DAMAGED
        )
