"""Carries a reader's corrections through a whole MRI study. They are saved first, as a draft that counts nowhere."""

from contextlib import suppress
from pathlib import Path

from bladderwall.errors import BladderwallError, ConflictError
from bladderwall.pipeline.job import method_of
from bladderwall.results.database import Tracked
from bladderwall.results.records import Scan
from bladderwall.results.sources import open_series
from bladderwall.results.store import Store
from bladderwall.vocabulary import Notify, Progress


def finish_draft(results: Store, scan: Scan, progress: Progress | None = None) -> Scan:
    """The scan once it has no draft. One that is undone or built on meanwhile gives way to whatever then stands."""
    while scan.status == "updating":
        with suppress(ConflictError):
            results.finish_edit(scan, _finished(results, scan, progress))
        scan = results.scan(scan.id)
    return scan


def finished_if_possible(results: Store, scan: Scan, notify: Notify) -> Scan:
    """For a draft that a killed review has left. If the study cannot be read now, it stays as it is."""
    try:
        return finish_draft(results, scan)
    except BladderwallError as error:
        notify(f"{scan.file} is left out until its correction can be carried through: {error.message}")
        return scan


def finish_drafts(folder: Path, notify: Notify) -> None:
    """For a command that is about to pass the folder's values on."""
    with Store(folder) as results:
        for scan in results.scans():
            finished_if_possible(results, scan, notify)


def _finished(results: Store, scan: Scan, progress: Progress | None) -> Tracked:
    from bladderwall.mri.enhancement import measure_enhancement
    from bladderwall.mri.tracking import retrack, track_series

    def report(done: float, total: int) -> None:
        if results.scan(scan.id).last_correction != scan.last_correction:
            raise ConflictError(f"{scan.file} has been corrected again")
        if progress:
            progress(done, total + 1)

    tracked, before = results.tracked(scan), results.values.tracked(scan.last_whole_values)
    assert tracked and tracked.draft and before and before.study
    series, method, draft = open_series(results, scan), method_of(results, scan), tracked.draft
    tracking = before.study.tracking
    for erasure in tuple(each for each in draft.new_outlines if not each.mask.any()) or (None,):
        tracking = retrack(series, tracking, tracked.outlines, erasure, regions=draft.regions, method=method)
    if draft.track_again:
        tracking = track_series(series, tracked.outlines, regions=draft.regions, method=method, progress=report)
    baseline = scan.chosen_baseline or scan.given.baseline
    return Tracked(tracked.outlines, measure_enhancement(series, tracking, baseline=baseline, drawn=draft.regions))
