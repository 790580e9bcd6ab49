"""What a reader can do to a scan of either modality: label it, accept or reject it, undo and redo."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from bladderwall.cohort.labels import Stated, stated_labels
from bladderwall.cohort.model import labels_in_study
from bladderwall.corrections.remeasuring import measured_again
from bladderwall.errors import UsageError
from bladderwall.figures.pictures import follow_edit, with_overlay
from bladderwall.labels import LABELS, Labels
from bladderwall.pipeline.drafts import finish_draft
from bladderwall.reading.tables import InputRow
from bladderwall.results.records import Edit, Scan
from bladderwall.results.store import Store
from bladderwall.vocabulary import Action


def set_labels(results: Store, scan: Scan, labels: Mapping[str, str | float | None] | Labels, *, reader: str) -> Scan:
    """Say whose scan it is, and of what. These labels overrule the manifest's, and a group is the whole subject's.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        labels: Any of `subject`, `visit`, `group`, `view`, `stage` and `filling_ml`.
        reader: Who did it.

    Example:
        >>> scan = bw.set_labels(results, results.scan("clip.dcm"), {"subject": "P07", "stage": "full"}, reader="Ann")
    """
    refuse_blind(scan, "set labels in ordinary review")
    stated = checked_labels(labels)
    # A form sends every field, and one left as it was should go on following the manifest.
    now = labels_in_study(results, scan) if "group" in stated else scan.labels
    changes = {name: value for name, value in stated.items() if value != getattr(now, name)}
    if not changes:
        return scan
    return follow_edit(results, scan, results.edit(scan, Edit(reader, Action.LABELS, labels=changes)))


def checked_labels(labels: Mapping[str, str | float | None] | Labels) -> Stated:
    """Read as a manifest's cells are. Of a `Labels`, only what it states is taken."""
    if isinstance(labels, Labels):
        labels = {name: value for name in LABELS if (value := getattr(labels, name)) not in ("", None)}
    if unknown := [name for name in dict(labels) if name not in LABELS]:
        raise UsageError(f"there is no label {unknown[0]!r}: set any of {', '.join(LABELS)}")
    return stated_labels(InputRow("", 0, {name: _as_typed(value) for name, value in labels.items()}))


def _as_typed(value: object) -> str:
    """A blank cell of pandas has its own spellings."""
    text = "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value).strip()
    return "" if text in ("<NA>", "NaT", "nan") else text


def align_trace(results: Store, scan: Scan, offset_s: float, *, reader: str) -> Scan:
    """Say where a scan lies in its pressure trace. This overrules the manifest's `trace_offset_s`.

    Args:
        results: An open results folder.
        scan: The scan as it now is. A manifest has given it a `trace`.
        offset_s: The trace's time at the scan's first frame.
        reader: Who did it.

    Example:
        >>> scan = bw.align_trace(results, results.scan("clip.dcm"), 12.5, reader="Ann")
    """
    refuse_blind(scan, "line up the trace in ordinary review")
    if not scan.given.trace or not math.isfinite(offset_s):
        raise UsageError(f"{scan.file} needs a trace, from the manifest's column `trace`, and an offset in seconds")
    return results.edit(scan, Edit(reader, Action.TRACE, trace_offset_s=offset_s))


def accept(results: Store, scan: Scan, *, reader: str) -> Scan:
    """Freeze the values that were seen. For a blind reader, it says that the scan is finished.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        reader: Who did it.

    Example:
        >>> scan = bw.accept(results, results.scan("clip.dcm"), reader="Ann")
    """
    if not scan.reading and not scan.measured:
        raise UsageError(f"{scan.file} has no result to accept")
    return follow_edit(results, scan, results.edit(scan, Edit(reader, Action.ACCEPT, verdict="accepted")))


def reject(results: Store, scan: Scan, reason: str, *, reader: str) -> Scan:
    """Leave a scan out of summaries and exports.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        reason: Why. The report counts the reasons.
        reader: Who did it.

    Example:
        >>> scan = bw.reject(results, results.scan("clip.dcm"), "Duplicate", reader="Ann")
    """
    if not reason.strip():
        raise UsageError("give a reason for rejecting the scan, since the report counts them")
    return follow_edit(
        results, scan, results.edit(scan, Edit(reader, Action.REJECT, verdict="rejected", reason=reason.strip()))
    )


def reopen(results: Store, scan: Scan, *, reader: str) -> Scan:
    """Withdraw an accept or a reject.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        reader: Who did it.

    Example:
        >>> scan = bw.reopen(results, results.scan("clip.dcm"), reader="Ann")
    """
    return follow_edit(results, scan, results.edit(scan, Edit(reader, Action.REOPEN, verdict="unreviewed")))


def undo(results: Store, scan: Scan, *, wait: bool = True) -> Scan:
    """Take back the last step of work on a scan.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        wait: As for `outline_slice`.

    Example:
        >>> scan = bw.undo(results, bw.accept(results, results.scan("clip.dcm"), reader="Ann"))
    """
    while scan.edits and scan.edits[-1].action == Action.CURVES:  # they follow from a step, and are none
        scan = results.undo(scan)
    after = replace(scan, edits=scan.edits[:-1])
    if scan.edits and scan.edits[-1].chosen_series:
        after = replace(after, given=replace(scan.given, series=scan.edits[-1].series))
    return _step(results, scan, after, results.undo, wait=wait)


def redo(results: Store, scan: Scan, *, wait: bool = True) -> Scan:
    """Bring back the step that `undo` took back last.

    Args:
        results: An open results folder.
        scan: The scan as it now is.
        wait: As for `outline_slice`.

    Example:
        >>> scan = bw.undo(results, bw.accept(results, results.scan("clip.dcm"), reader="Ann"))
        >>> scan = bw.redo(results, scan)
    """
    after = replace(scan, edits=(*scan.edits, *scan.undone[:1]))
    if scan.undone and scan.undone[0].chosen_series:
        after = replace(after, given=replace(scan.given, series=scan.undone[0].chosen_series))
    scan = _step(results, scan, after, results.redo, wait=wait)
    while scan.undone and scan.undone[0].action == Action.CURVES:
        scan = results.redo(scan)
    return scan


def _step(results: Store, scan: Scan, after: Scan, step: Callable[[Scan], Scan], *, wait: bool) -> Scan:
    if (after.chosen_scales, after.start, after.given) == (scan.chosen_scales, scan.start, scan.given):
        changed = follow_edit(results, scan, step(scan))
    else:
        with measured_again(results, after) as again:
            changed = again.save(replace(step(scan), given=after.given))
        changed = with_overlay(results, changed)
    return finish_draft(results, changed) if wait else changed


def refuse_blind(scan: Scan, way_out: str) -> None:
    if scan.reading:
        raise UsageError(f"that is not part of a blind reading: {way_out}")
