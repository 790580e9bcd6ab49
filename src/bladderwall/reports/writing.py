"""Writes the report: one HTML file with nothing outside it, and its figures for print."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import jinja2

from bladderwall.cohort.harmless import SETTING
from bladderwall.errors import ResultsError, ScanError, UsageError
from bladderwall.figures.style import render, save_for_print
from bladderwall.refresh import refresh
from bladderwall.reports import listings
from bladderwall.reports.dataset import Dataset
from bladderwall.reports.figures import (
    MOST_AT_FULL_SIZE,
    MOST_PICTURED,
    PRINT_FOLDER,
    cards,
    chosen_scans,
    clear_figures,
    embedded,
    scan_figures,
)
from bladderwall.reports.groups import COMPARED, GroupComparison, compare_groups, group_of_subjects
from bladderwall.reports.listings import flagged, left_out
from bladderwall.reports.methods import counted, describe_methods
from bladderwall.reports.missing import missing_listing
from bladderwall.reports.plots import summary_figures
from bladderwall.reports.surfaces import MOST_UNASKED, surface_script, surface_view
from bladderwall.results.records import Scan
from bladderwall.results.sources import open_series
from bladderwall.results.store import Store, opened
from bladderwall.tables.cells import is_counted
from bladderwall.tables.spreadsheet import Row
from bladderwall.version import __version__
from bladderwall.vocabulary import Flag, Progress

_PAGE_DPI = 200


@dataclass(frozen=True)
class Report:
    """What was written. `notes` are for the person who asked, and may name files."""

    path: Path
    figures: Path | None
    notes: tuple[str, ...]


def write_report(
    results: Store,
    *,
    figures: str = "some",
    covariates: Sequence[str] = (),
    without: Sequence[Flag] = (),
    progress: Progress | None = None,
) -> Report:
    """Write OUT/report.html with the pictures in the folder. `figures` chooses the scans that get SVG and TIFF."""
    dataset, figures = Dataset(results, without), figures.strip().casefold()
    shown = list(filter(is_counted, dataset.rows("files")))
    chosen = chosen_scans([dataset.scans[str(row["code"])] for row in shown], figures)
    comparisons = compare_groups(dataset.rows("visits"), dataset.rows("subjects"), dataset.rows("changes"))
    summaries = summary_figures(dataset, comparisons, covariates)
    clear_figures(results, chosen)
    path, folder, plots = results.folder / "report.html", results.folder / PRINT_FOLDER, {}
    for name, figure in summaries.items():
        plots[name] = embedded(render(figure, "png", dpi=_PAGE_DPI), f"Plot of {name}")
        if chosen:
            save_for_print(figure, folder / name)
    notes = _save_scan_figures(results, chosen, folder, progress)
    if figures == "some" and len(chosen) < len(shown):
        notes.append(f"{len(chosen)} of {len(shown):,} scans have figures for print")
    groups = dataset.cohort.group_codes
    if hidden := [f"{code} is {name}" for name, code in groups.items() if code != name]:
        notes.append(f"{', '.join(hidden[:6])}. If such a label names nobody, mark it as harmless")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    studies = [dataset.scans[str(row["code"])] for row in shown if row["kind"] == "mri"]
    named = [scan for scan in chosen if scan.kind == "mri" and figures != "all"]
    surfaces = _surfaces(results, (*studies[:MOST_UNASKED], *named))
    contents = _contents(dataset, shown, comparisons) | {"surfaces": surfaces}
    page = templates.get_template("report.html").stream(plots=plots, script=surface_script(), **contents)
    with dataset.saving(path) as partial:
        page.dump(str(partial), "utf-8", errors="replace")
    return Report(path, folder if folder.is_dir() else None, tuple(notes))


def _save_scan_figures(results: Store, scans: Sequence[Scan], folder: Path, progress: Progress | None) -> list[str]:
    failures = []
    for done, scan in enumerate(scans, 1):
        try:
            for name, figure in scan_figures(results, scan):
                save_for_print(figure, folder / name)
        except ScanError as error:
            failures.append(f"no new figure of {scan.code}: {error.message}")
        if progress:
            progress(done, len(scans) + 1)
    return failures


def _surfaces(results: Store, scans: Sequence[Scan]) -> dict[str, dict[str, Any]]:
    """By the study's code. One whose files have gone has none."""
    views = {}
    for code, scan in {scan.code: scan for scan in scans}.items():
        with suppress(ScanError):
            if (study := results.study(scan)) and (view := surface_view(open_series(results, scan), study)):
                views[code] = view
    return views


def _contents(dataset: Dataset, shown: Sequence[Row], comparisons: Sequence[GroupComparison]) -> dict[str, Any]:
    subjects = dataset.rows("subjects")
    group_of = group_of_subjects(subjects)
    valued = [row for row in dataset.rows("visits") if any(row[each.column] is not None for each in COMPARED)]
    of_kind = {kind: [row for row in shown if row["kind"] == kind] for kind in ("ultrasound", "mri")}
    return {
        "version": __version__,
        "today": date.today().isoformat(),
        "counted": counted,
        "inputs": len(dataset.scans),
        "subjects": len({row["subject"] for row in shown if row["subject"]}),
        "scans": {kind: len(rows) for kind, rows in of_kind.items()},
        "verdicts": Counter(row["review"] for row in shown),
        "without_subject": sum(not row["subject"] for row in shown),
        "without_group": len(subjects) - len(group_of),
        "flagged_subjects": len({row["subject"] for row in valued if row["flags"] and row["subject"] in group_of}),
        "left_out": left_out(dataset),
        "flagged": flagged(dataset),
        "ultrasound_visits": listings.visits_listings(dataset, "ultrasound"),
        "mri_visits": listings.visits_listings(dataset, "mri"),
        "groups": [
            (listings.groups_listing(own), listings.differences_listing(own))
            for own in ([each for each in comparisons if each.is_change == is_change] for is_change in (False, True))
        ],
        "missing": missing_listing(dataset),
        "methods": describe_methods(dataset, comparisons),
        "regions": listings.regions_listing(dataset),
        "volumes": listings.volumes_listing(dataset),
        "studies": listings.studies_listing(dataset),
        "study_regions": listings.study_listings(dataset),
        "has_skewness": any(row["wall_skewness"] is not None for row in dataset.rows("visits")),
        "has_peaks": any(row["wall_peak_percent"] is not None for row in dataset.rows("visits")),
        "most_surfaces": MOST_UNASKED,
        "cards": {kind: cards(dataset, rows, kind) for kind, rows in of_kind.items()},
        "small": {kind: len(rows) > MOST_AT_FULL_SIZE[kind] for kind, rows in of_kind.items()},
        "most_pictured": MOST_PICTURED,
    }


def report(
    results: Store | Path | str,
    *,
    figures: str = "some",
    covariates: Sequence[str] | str = (),
    without: Sequence[str] | str = (),
    harmless: Sequence[str] | str | None = None,
    progress: Progress | None = None,
) -> Report:
    """Write report.html in a results folder, once its tables and pictures are up to date.

    Args:
        results: The folder, open or by its path.
        figures: The scans that get SVG and TIFF files: `some`, `all`, `none`, or codes as in `F0001,F0007`.
        covariates: Numeric columns of the manifest, such as `age`, to plot each quantity against.
        without: Flags. Scans and visits that have one are left out.
        harmless: Groups, visits, stages and reasons that name nobody, and may be shown. The folder remembers them.
        progress: Given the scans drawn and their number.

    Example:
        >>> bw.report("results", figures="none").path
    """
    words = [
        word.casefold().replace(" ", "_") for each in _listed(without) for word in re.split(r"\s*,\s*", each.strip())
    ]
    if unknown := [word for word in words if word not in list(Flag)]:
        raise UsageError(
            f"there is no flag {unknown[0]!r}: name it as files.csv or visits.csv does, such as cut_by_edge"
        )
    with opened(results) as store:
        if harmless is not None:
            store.remember(SETTING, _listed(harmless))
        stuck: tuple[str, ...] = ()
        try:
            refresh(store)
        except ResultsError as error:  # the report does not need a table that Excel holds open
            stuck = (str(error),)
        written = write_report(
            store, figures=figures, covariates=_listed(covariates), without=list(map(Flag, words)), progress=progress
        )
    return replace(written, notes=(*stuck, *written.notes))


def _listed(words: Sequence[str] | str) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words)
