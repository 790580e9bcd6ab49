"""Carries a reader's work over to the new scan that an MRI study becomes when more of its time points arrive."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bladderwall.corrections.mri import choose_baseline, choose_series, outline_slice
from bladderwall.corrections.mri_drafts import draft_of
from bladderwall.errors import ConflictError, ScanError, UsageError
from bladderwall.pipeline.drafts import finished_if_possible
from bladderwall.reading.dicom.mri import read_exam
from bladderwall.reading.failures import blaming
from bladderwall.results.database import Tracked
from bladderwall.results.records import Edit, Scan
from bladderwall.results.store import Store
from bladderwall.vocabulary import Action, Notify


def carry_work_over(results: Store, scans: Sequence[Scan], notify: Notify) -> None:
    """All but an acceptance, which was of fewer pictures. A study that cannot be read yet waits for its rest."""
    studies = [scan for scan in scans if scan.kind == "mri" and not (scan.edits or scan.undone)]
    worked_on = [old for old in results.replaced_scans() if old.edits or old.undone] if studies else []
    for scan in studies:
        files = set(scan.source.files)
        if old := next((old for old in worked_on[::-1] if set(old.source.files) < files), None):
            with suppress(ScanError, ConflictError):  # a reader who was quicker has the last word
                if (scan := _carried(results, old, results.scan(scan.id))).edits:
                    notify(f"{scan.file} has only grown, so its labels and corrections are carried over")
                    finished_if_possible(results, scan, notify)


def _carried(results: Store, old: Scan, scan: Scan) -> Scan:
    if chosen := next((edit for edit in old.edits[::-1] if edit.chosen_series), None):
        scan = choose_series(results, scan, chosen.chosen_series, reader=chosen.reader)
    now = _pictures_by_time(scan)
    if old.last_correction or old.start:
        before = _pictures_by_time(old)
        if all(volume in now for volume in before):  # on other slices, the outlines would not fit
            scan = _with_corrections(results, old, scan, list(map(now.index, before)))
    for edit in old.edits:
        if edit.labels or (old.rejected and edit == old.ruling):
            again = Edit(edit.reader, edit.action, edit.labels, verdict=edit.verdict, reason=edit.reason)
            scan = results.edit(scan, again)
    return scan


def _with_corrections(results: Store, old: Scan, scan: Scan, times: Sequence[int]) -> Scan:
    """`times` gives each old time point's new number, since an earlier one can be the last to arrive."""
    reader = next(edit.reader for edit in old.edits[::-1] if edit.values is not None)
    outlines, draft = draft_of(results, old)
    if outlines:
        moved = [replace(each, time_point=times[each.time_point]) for each in outlines]
        scan = outline_slice(results, scan, moved, reader=reader, wait=False)
    if draft.regions and scan.last_whole_values is not None:
        regions = tuple(replace(each, time_point=times[each.time_point]) for each in draft.regions)
        outlines, draft = draft_of(results, scan)
        tracked = Tracked(outlines, None, replace(draft, regions=regions))
        scan = results.edit(scan, Edit(reader, Action.REGION), tracked=tracked)
    if old.chosen_baseline:
        with suppress(UsageError):  # it has not been tracked
            scan = choose_baseline(results, scan, [times[at] for at in old.chosen_baseline], reader=reader, wait=False)
    return scan


def _pictures_by_time(scan: Scan) -> list[object]:
    with blaming(scan.file):
        volumes = read_exam(scan.source.files).grid(scan.given.series).planes
    return [[(plane.path, plane.frame) for plane in volume] for volume in volumes]
