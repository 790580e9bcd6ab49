"""The tables of a results folder, derived afresh from what it stores."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from bladderwall.cohort.model import Cohort
from bladderwall.errors import ResultsError
from bladderwall.locks import move, remove
from bladderwall.results import folder
from bladderwall.results.edited import keep_if_edited
from bladderwall.results.store import Store
from bladderwall.tables import changes, files, mri, urodynamics, visits, volumes
from bladderwall.tables.cells import Table, extra_columns
from bladderwall.tables.spreadsheet import Row, dump_csv
from bladderwall.tables.ultrasound import (
    FRAME_COLUMNS,
    PROFILE_COLUMNS,
    REGION_COLUMNS,
    frame_rows,
    profile_rows,
    region_rows,
    summarise_regions,
)
from bladderwall.ultrasound.volume import Formula
from bladderwall.urodynamics.joining import Joiner

FORMULA_SETTING = "volume_formula"
_ATTEMPTS = 3

TablesAt: TypeAlias = Callable[[int], dict[str, Table]]
"""Gives the tables, when told the results' present generation."""


def build_tables(results: Store) -> dict[str, Table]:
    """Every table by its name. The rows of the long ones are read from `results` as they are asked for.

    Args:
        results: An open results folder.

    Example:
        >>> next(bw.build_tables(results)["frames"].rows())["bwt_mm"]
    """
    return tables_of(results, Cohort.of(results))


def tables_of(results: Store, cohort: Cohort) -> dict[str, Table]:
    scans, subjects, joiner = sorted(cohort.scans, key=files.order), cohort.subjects, Joiner(results, cohort.scans)
    summaries = [summary for scan in scans for summary in summarise_regions(results, scan, joiner)]
    formula = Formula.parse(results.setting(FORMULA_SETTING, str) or Formula().name)
    volume_rows = volumes.rows(results, summaries, formula)
    study_rows = list(mri.study_rows(results, scans))
    visit_rows = visits.visit_rows(subjects, summaries, volume_rows, study_rows, joiner)
    subject_rows, codes = visits.subject_rows(subjects, visit_rows), results.subject_codes()
    for row in (*visit_rows, *subject_rows):
        row |= {"subject_code": codes.get(str(row["subject"])), "group_code": cohort.group_codes.get(str(row["group"]))}
    tables = {
        "files": Table(files.COLUMNS, lambda: files.rows(results, scans, summaries)),
        "regions": Table(REGION_COLUMNS, lambda: region_rows(summaries)),
        "frames": Table(FRAME_COLUMNS, lambda: frame_rows(results, summaries, joiner)),
        "profiles": Table(PROFILE_COLUMNS, lambda: profile_rows(summaries)),
        "volumes": _listed(volumes.COLUMNS, volume_rows),
        "visits": _listed(visits.VISIT_COLUMNS, visit_rows),
        "subjects": _listed(visits.SUBJECT_COLUMNS, subject_rows),
        "curves": Table(mri.CURVE_COLUMNS, lambda: mri.curve_rows(results, scans)),
        "studies": _listed(mri.STUDY_COLUMNS, study_rows),
        "changes": Table(changes.COLUMNS, lambda: changes.rows(subjects, visit_rows, visits.CHANGING)),
        "urodynamics": Table(urodynamics.COLUMNS, lambda: urodynamics.rows(results, summaries, joiner)),
    }
    passed = extra_columns(scans, taken={column for table in tables.values() for column in table.columns})
    return {name: table if name == "profiles" else table.finished(passed) for name, table in tables.items()}


def built_once(results: Store) -> TablesAt:
    """Builds the tables when they are first needed, and again only if the results have changed."""
    return lru_cache(maxsize=1)(lambda _generation: build_tables(results))


def write_tables(results: Store, *, afresh: bool = False, tables_at: TablesAt | None = None) -> None:
    """Bring every CSV file up to date. One that another program holds open is an error, once the rest are done."""
    for _ in range(_ATTEMPTS):
        paths = {name: results.folder / f"{name}.csv" for name in folder.TABLES}
        paths = {name: path for name, path in paths.items() if afresh or not folder.is_current(path)}
        if not paths or _write(results, paths, tables_at or built_once(results)):
            return
    raise ResultsError(f"{results.folder} keeps changing, so its tables are not up to date: try again")


def _write(results: Store, paths: dict[str, Path], tables_at: TablesAt) -> bool:
    """False if the results changed meanwhile, in which case nothing is replaced."""
    tables = tables_at(generation := results.generation)
    with ExitStack() as leftovers:
        partials = {}
        for name, path in paths.items():
            with folder.explained(path):
                partials[path] = folder.partial_path(path)
                leftovers.callback(remove, partials[path])
                dump_csv(partials[path], tables[name].columns, tables[name].rows())
        with results.locked():
            if results.generation != generation:
                return False
            stuck = [path.name for path, partial in partials.items() if not _put_in_place(partial, path)]
    if stuck:
        raise ResultsError(
            f"cannot replace {', '.join(stuck)} in {results.folder}: close it in Excel and try again. "
            "All results are saved"
        )
    return True


def _put_in_place(partial: Path, path: Path) -> bool:
    try:
        keep_if_edited(path, partial)
        move(partial, path)
    except OSError:
        return False
    folder.drop_outdated(path)
    return True


def _listed(columns: tuple[str, ...], rows: list[Row]) -> Table:
    return Table(columns, lambda: map(dict, rows))
