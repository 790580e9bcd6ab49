"""Brings what is derived from the store up to date: the tables, the pictures, and the curves of reviewed studies."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from bladderwall.acquisition import Acquisition
from bladderwall.errors import ConflictError, ScanError
from bladderwall.figures.pictures import lacks_pictures, redraw
from bladderwall.mri.records import Study
from bladderwall.results.folder import REDRAW, is_current, outdated_names
from bladderwall.results.records import Edit, Scan
from bladderwall.results.sources import open_series
from bladderwall.results.store import Store
from bladderwall.scans import Series
from bladderwall.tables import built_once, write_tables
from bladderwall.vocabulary import Action


def refresh(results: Store, scans: Iterable[Scan] | None = None) -> None:
    """Write the tables, and any missing pictures of `scans`, or of all scans."""
    scans = [_with_current_curves(results, scan) for scan in (results.scans() if scans is None else scans)]
    if migrated := bool(results.setting(REDRAW, bool)):
        for scan in results.scans():
            redraw(results, scan)
        results.forget(REDRAW)
    results.exports.mark()
    home, tables_at = results.folder, built_once(results)
    # A download from the review page writes the tables alone.
    changed = migrated or not is_current(home / "files.csv") or outdated_names(home / "filling.png")[0].exists()
    try:
        write_tables(results, afresh=migrated, tables_at=tables_at)
    finally:
        for scan in scans:
            if lacks_pictures(results, scan):
                redraw(results, scan)
    everything = results.scans() if changed else []
    if any(scan.given.trace for scan in everything) or any(home.glob("traces/*.outdated.png")):
        from bladderwall.figures.urodynamics import save_trace_plots

        save_trace_plots(results, tables_at)
    if any(scan.labels.subject for scan in everything):
        from bladderwall.figures.filling import save_filling_plot

        save_filling_plot(results, tables_at)


def _with_current_curves(results: Store, scan: Scan) -> Scan:
    """Corrected or accepted MRI outlines stay, but their curves follow new times, settings and baselines."""
    held_by = scan.last_correction or (scan.ruling if scan.outcome.values != scan.automatic.values else None)
    if scan.kind != "mri" or held_by is None:
        return scan
    tracked, automatic = results.tracked(scan), results.study(scan, automatic=True)
    if not (tracked and tracked.study and automatic and _is_outdated(scan, tracked.study, automatic)):
        return scan
    from bladderwall.mri.enhancement import measure_enhancement

    with suppress(ScanError, ConflictError):
        if _is_outdated(scan, old := tracked.study, series := open_series(results, scan)):
            baseline = scan.chosen_baseline or scan.given.baseline
            study = measure_enhancement(series, old.tracking, baseline=baseline, drawn=old.drawn_regions)
            return results.edit(scan, Edit(held_by.reader, Action.CURVES), tracked=replace(tracked, study=study))
    return scan


def _is_outdated(scan: Scan, old: Study, now: Study | Series) -> bool:
    baseline = scan.chosen_baseline or scan.given.baseline or old.baseline
    # Accepted curves are not worked out again merely because a header now tells the sequence.
    is_unstated = scan.accepted and old.acquisition == scan.given.acquisition == Acquisition()
    other_settings = old.acquisition != now.acquisition and not is_unstated
    return other_settings or (baseline, now.times_s) != (old.baseline, old.times_s)
