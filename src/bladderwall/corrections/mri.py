"""A reader's work on an MRI study: its outlines, its regions, its baseline and its series."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bladderwall.contours.outlines import drawn_outline, to_mask
from bladderwall.corrections.history import refuse_blind
from bladderwall.corrections.mri_drafts import Version, draft_of, sketch, tracks_again
from bladderwall.corrections.remeasuring import measured_again
from bladderwall.errors import ScanError, UsageError
from bladderwall.mri.marks import standing
from bladderwall.mri.records import GROWTH_REGION, MUSCLE_REGION, RegionOutline
from bladderwall.pipeline.drafts import finish_draft
from bladderwall.pipeline.job import method_of
from bladderwall.reading.times import as_time_points
from bladderwall.results.database import Tracked
from bladderwall.results.records import Edit, Scan
from bladderwall.results.sources import open_series
from bladderwall.results.store import Store
from bladderwall.scans import MaskHW, SliceOutline
from bladderwall.vocabulary import Action, Cause, Progress

_LUMEN_REGION = "lumen"


def outline_slice(
    results: Store,
    scan: Scan,
    outline: SliceOutline | Sequence[SliceOutline],
    progress: Progress | None = None,
    *,
    reader: str,
    wait: bool = True,
) -> Scan:
    """Outline an MRI slice by a mask, and track the whole study again, keeping to every outline that it was given.

    An empty mask erases the slice and those beyond it, at each time point to which no outline of the slice is nearer.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        outline: One `SliceOutline` or several.
        progress: Given how much of the tracking is done.
        reader: Who did it.
        wait: With False the outline is only saved. The study is then `updating`, and has no values until a later
            correction waits, or `review` or a run takes it up.

    Example:
        >>> labels = results.study(scan := results.scan("mri.nii.gz")).tracking.labels
        >>> scan = bw.outline_slice(results, scan, bw.SliceOutline(1, 7, labels[0, 7] > 0), reader="Ann")
    """
    drawn = (outline,) if isinstance(outline, SliceOutline) else tuple(outline)
    if not drawn:
        raise UsageError(f"give at least one outline for {scan.file}")
    for each in drawn:
        _check_fit(scan, each.time_point, each.slice, each.mask, each.lumen)
    earlier, draft = draft_of(results, scan)
    places = [(each.time_point, each.slice) for each in drawn]
    edit = Edit(reader, Action.OUTLINE if any(each.mask.any() for each in drawn) else Action.NO_BLADDER)
    edit = replace(edit, place=places[-1])
    if scan.reading:
        kept = [each for each in earlier if (each.time_point, each.slice) not in places]
        return results.edit(scan, edit, tracked=Tracked((*kept, *drawn), None))
    outlines = tuple(standing(open_series(results, scan), [*earlier, *drawn]))
    if scan.last_whole_values is None:
        with measured_again(results, scan, start=outlines, progress=progress) as again:
            return again.save(results.edit(scan, replace(edit, action=Action.START), tracked=Tracked(outlines, None)))
    if method_of(results, scan).name == "paper" and not any(each.mask.any() for each in outlines):
        raise UsageError("the paper's method needs an outline, and this is the last: draw the bladder elsewhere first")
    afresh = draft.track_again or any(tracks_again(earlier, each) for each in drawn)
    draft = replace(draft, new_outlines=(*draft.new_outlines, *drawn), track_again=afresh)
    return _saved(results, scan, edit, Tracked(outlines, None, draft), progress, wait=wait)


def draw_slice(
    results: Store,
    scan: Scan,
    lines: Sequence[ArrayLike],
    *,
    time_point: int = 0,
    slice: int,
    progress: Progress | None = None,
    reader: str,
    wait: bool = True,
) -> Scan:
    """As `outline_slice`, from points round the bladder's outer edge.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        lines: A list of points (x, y) for each piece of the bladder. With none, the slice holds no bladder.
        time_point: Counted from 0, as is `slice`.
        progress: As for `outline_slice`, as is `wait`.
        reader: Who did it.

    Example:
        >>> square = [(22, 22), (42, 22), (42, 42), (22, 42)]
        >>> scan = bw.draw_slice(results, results.scan("mri.nii.gz"), [square], slice=7, reader="Ann")
    """
    mask = _filled(scan, lines)
    earlier = {(each.time_point, each.slice): each.lumen for each in draft_of(results, scan)[0]}
    lumen = earlier.get((time_point, slice))
    # An inner edge that the reader drew stays, for as long as it lies inside.
    inside = lumen is not None and mask.any() and not (lumen & ~mask).any()
    outline = SliceOutline(time_point, slice, mask, lumen if inside else None)
    return outline_slice(results, scan, outline, progress, reader=reader, wait=wait)


def draw_region(
    results: Store,
    scan: Scan,
    region: str,
    lines: Sequence[ArrayLike],
    *,
    time_point: int = 0,
    slice: int,
    reader: str,
    wait: bool = True,
) -> Scan:
    """Outline a region on one MRI slice. It holds at each time point to which no other outline of it there is nearer.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        region: `growth`, `muscle` for the reference muscle, or a name of your own. `lumen` corrects the inner edge.
        lines: A list of points (x, y) for each piece. With none, the slice holds none of the region.
        time_point: Counted from 0, as is `slice`.
        reader: Who did it.
        wait: As for `outline_slice`.

    Example:
        >>> square = [(2, 26), (8, 26), (8, 36), (2, 36)]
        >>> scan = bw.draw_region(results, results.scan("mri.nii.gz"), "muscle", [square], slice=7, reader="Ann")
        >>> results.study(scan).enhancement("muscle")
    """
    _check_tracked(scan, "draw regions")
    mask = _filled(scan, lines)
    _check_fit(scan, time_point, slice, mask)
    whole = sketch(Version.of(results, scan), time_point).labels[0, slice] > 0
    if region.casefold() == _LUMEN_REGION:
        if not whole.any():
            raise UsageError("this slice holds no bladder: draw its outer edge first")
        if (mask & ~whole).sum() > (mask & whole).sum():
            raise UsageError("that inner edge lies outside the bladder: correct the outer edge first")
        outline = SliceOutline(time_point, slice, whole, mask & whole)
        return outline_slice(results, scan, outline, reader=reader, wait=wait)
    outlines, draft = draft_of(results, scan)
    name = next((each.region for each in draft.regions if each.region.casefold() == region.casefold()), region)
    new = RegionOutline(name, time_point, slice, mask)
    if new.region == GROWTH_REGION and not all(whole[_filled(scan, [line])].any() for line in lines):
        raise UsageError("a growth lies on the bladder: correct the outer edge first, or draw a region of your own")
    if new.region == MUSCLE_REGION and (mask & whole).any():
        raise UsageError("that muscle overlaps the bladder: draw it well clear, or correct the outer edge first")
    place = new.region, time_point, slice
    kept = (each for each in draft.regions if (each.region, each.time_point, each.slice) != place)
    edit = Edit(reader, Action.REGION, place=(time_point, slice))
    return _saved(results, scan, edit, Tracked(outlines, None, replace(draft, regions=(*kept, new))), wait=wait)


def remove_region(results: Store, scan: Scan, region: str, *, reader: str, wait: bool = True) -> Scan:
    """Remove a drawn region from all slices of an MRI study. With `growth`, say that the study shows none.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        region: Its name.
        reader: Who did it.
        wait: As for `outline_slice`.

    Example:
        >>> scan = bw.remove_region(results, results.scan("mri.nii.gz"), "growth", reader="Ann")
    """
    _check_tracked(scan, "remove regions")
    outlines, draft = draft_of(results, scan)
    kept = [each for each in draft.regions if each.region.casefold() != region.casefold()]
    if region.casefold() == GROWTH_REGION:
        _, slices, *shape = _shape(scan)
        kept += [RegionOutline(GROWTH_REGION, 0, index, np.zeros(shape, np.bool_)) for index in range(slices)]
    elif len(kept) == len(draft.regions):
        raise UsageError(f"nobody has drawn a region {region!r} in {scan.file}")
    tracked = Tracked(outlines, None, replace(draft, regions=tuple(kept)))
    return _saved(results, scan, Edit(reader, Action.REGION), tracked, wait=wait)


def track_again(results: Store, scan: Scan, *, reader: str, wait: bool = True) -> Scan:
    """Track an MRI study again from all its outlines, with the models of its newest run.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        reader: Who did it.
        wait: As for `outline_slice`.

    Example:
        >>> scan = bw.track_again(results, results.scan("mri.nii.gz"), reader="Ann")
    """
    _check_tracked(scan, "track")
    outlines, draft = draft_of(results, scan)
    tracked = Tracked(outlines, None, replace(draft, track_again=True))
    return _saved(results, scan, Edit(reader, Action.TRACK_AGAIN), tracked, wait=wait)


def choose_baseline(
    results: Store, scan: Scan, baseline: Sequence[int] | int | None, *, reader: str, wait: bool = True
) -> Scan:
    """Say which time points of an MRI study come before contrast. This overrules `--baseline`.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        baseline: Counted from 0. None withdraws a reader's choice.
        reader: Who did it.
        wait: As for `outline_slice`.

    Example:
        >>> scan = bw.choose_baseline(results, results.scan("mri.nii.gz"), [0, 1], reader="Ann")
    """
    _check_tracked(scan, "choose the baseline")
    chosen, count = () if baseline is None else as_time_points(baseline), _shape(scan)[0]
    if chosen and chosen[-1] >= count - 1:
        raise UsageError(f"the baseline must end before the last time point, and {scan.file} has {count}")
    if chosen == scan.chosen_baseline:
        return scan
    outlines, draft = draft_of(results, scan)
    edit = Edit(reader, Action.BASELINE, baseline=chosen)
    return _saved(results, scan, edit, Tracked(outlines, None, draft), wait=wait)


def choose_series(
    results: Store, scan: Scan, series: str | int, *, progress: Progress | None = None, reader: str
) -> Scan:
    """Track another series of an MRI exam, as `--series` does. Each series keeps its own corrections.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        series: By the number that `info` gives it.
        progress: Given how much of the tracking is done.
        reader: Who did it.

    Example:
        >>> scan = bw.choose_series(results, results.scan("mri.nii.gz"), 1, reader="Ann")
    """
    refuse_blind(scan, "choose the series in ordinary review")
    chosen = str(series).strip()
    if scan.kind != "mri" or not chosen or (scan.source.format != "mri_dicom" and chosen != "1"):
        raise UsageError(f"{scan.file} has no series {chosen!r}")
    if scan.outcome.layout and chosen == (scan.given.series or "1"):
        return scan
    given = replace(scan.given, series=chosen)
    edit = Edit(reader, Action.SERIES, series=scan.given.series, chosen_series=chosen)
    with measured_again(results, replace(scan, given=given, edits=(*scan.edits, edit)), progress=progress) as again:
        if again.outcome.status == "failed":
            raise ScanError(again.outcome.message, again.outcome.cause or Cause.OTHER, advice=again.outcome.advice)
        return again.save(replace(results.edit(scan, edit), given=given))


def _saved(
    results: Store, scan: Scan, edit: Edit, tracked: Tracked, progress: Progress | None = None, *, wait: bool
) -> Scan:
    scan = results.edit(scan, edit, tracked=tracked)
    return finish_draft(results, scan, progress) if wait else scan


def _shape(scan: Scan) -> tuple[int, int, int, int]:
    layout = scan.outcome.layout
    if layout is None or layout.slices is None:
        raise UsageError(f"{scan.file} is not an MRI study that has been read")
    return layout.frame_count, layout.slices, layout.height, layout.width


def _check_fit(scan: Scan, time_point: int, index: int, *masks: MaskHW | None) -> None:
    times, slices, *shape = _shape(scan)
    fits = all([*mask.shape] == shape for mask in masks if mask is not None)
    if not (fits and 0 <= time_point < times and 0 <= index < slices):
        raise UsageError(f"an outline must lie on one of the {slices} slices and {times} time points of {scan.file}")


def _check_tracked(scan: Scan, what: str) -> None:
    refuse_blind(scan, f"{what} in ordinary review")
    if scan.kind != "mri" or scan.last_whole_values is None:
        raise UsageError(f"{scan.file} is not an MRI study that has been tracked")


def _filled(scan: Scan, lines: Sequence[ArrayLike]) -> MaskHW:
    shape = _shape(scan)[2:]
    mask = np.zeros(shape, np.bool_)
    if len(lines) and np.ndim(lines[0]) == 1:
        raise UsageError("`lines` is a list of outlines: put a single one in a list, as in [points]")
    for line in lines:
        mask |= to_mask(drawn_outline(line, *shape), *shape)
    if len(lines) and not mask.any():
        raise UsageError("that outline holds none of the slice: draw it larger")
    return mask
