"""A results folder at one moment, with study codes in place of whatever could say who a subject is.

The report and the workbook are made from this alone.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

from bladderwall.cohort.harmless import coded
from bladderwall.cohort.labels import loose_key
from bladderwall.cohort.model import Cohort
from bladderwall.errors import ResultsError, UsageError
from bladderwall.labels import reader_key
from bladderwall.mri.records import GROWTH_REGION, MUSCLE_REGION, REGIONS
from bladderwall.reading.ordering import natural_key
from bladderwall.reading.tables import InputRow
from bladderwall.results.edited import keep_if_edited
from bladderwall.results.folder import DERIVED, replacing
from bladderwall.results.records import Edit, Scan
from bladderwall.results.store import Store
from bladderwall.tables import changes, tables_of
from bladderwall.tables.cells import Table, flags_of, is_counted, is_rejected
from bladderwall.tables.mri import walls
from bladderwall.tables.spreadsheet import Cell, Row
from bladderwall.tables.visits import CHANGING
from bladderwall.vocabulary import Action, Flag

_PRIVATE = ("file", "transverse_file", "sagittal_file", "message", "overlay", "sha256")
_KEYS = ("subject_code", "visit_code", "group_code")
_OUR_WORDS = {
    *("code", "transverse_code", "sagittal_code", "kind", "status", "auto_status", "flags", "counts", "review"),
    *("view", "formula", "scale_source", "micromotion", "method", "models", "software", "baseline"),
    *("quantity", "trace", "volume_gap", "residual_gap", "bwt_gap", "pulse_sequence", "t1_source"),
}
"""The columns whose text we wrote. Text in a column that this module does not know is withheld."""
_OUR_REGIONS = (*REGIONS, GROWTH_REGION, MUSCLE_REGION)
_ORDER = ("subject", "visit_order", "code")
_FROM_STUDIES = ("front_minus_back_points", "wall_skewness", "wall_kurtosis")


class Coder:
    """Turns the rows of a results folder's tables into rows that can be passed on."""

    def __init__(self, cohort: Cohort, subject_codes: Mapping[str, str], regions: Sequence[str] = ()) -> None:
        """`regions` are those of the MRI studies, some of which readers may have named."""
        scans = cohort.scans
        names = dict.fromkeys(edit.reader for scan in scans for edit in scan.edits if edit.reader)
        numbers = {key: number for number, key in enumerate(dict.fromkeys(map(reader_key, names)), 1)}
        readers = {name: f"R{numbers[reader_key(name)]}" for name in names}
        reasons = [scan.ruling.reason for scan in scans if scan.ruling]
        self._codes: dict[str, Mapping[str, str]] = {
            "subject": subject_codes,
            "group": cohort.group_codes,
            "stage": coded([scan.labels.stage for scan in scans], "stage", cohort.harmless),
            "reason": coded(reasons, "reason", cohort.harmless, words_only=True),
            "region": {name: name for name in _OUR_REGIONS}
            | coded([name for name in regions if name not in _OUR_REGIONS], "region", cohort.harmless, words_only=True),
            "reviewed_by": readers,
            "corrected_by": readers,
        }
        self._visits = {(each.name, visit.name): visit.code for each in cohort.subjects for visit in each.visits}

    def columns(self, table: Table) -> tuple[str, ...]:
        """Those that are passed on. The manifest's own columns may hold anything, so they are not."""
        return tuple(name for name in table.columns if name not in (*_PRIVATE, *_KEYS, *table.passed_columns))

    def rows(self, table: Table) -> Iterable[Row]:
        columns = self.columns(table)
        return ({name: self._cell(name, row) for name in columns} for row in table.rows())

    def _cell(self, column: str, row: Row) -> Cell:
        cell = row[column]
        if not isinstance(cell, str) or not cell or column in _OUR_WORDS:
            return cell
        if column in ("visit", "baseline_visit"):
            return self._visits.get((str(row["subject"]), cell))
        return self._codes.get(column, {}).get(cell)


class Dataset:
    """`tables` hold no path, file name or identity. `scans` do, and serve only to reach pictures and provenance.

    A scan with a flag among `without` is treated as rejected, and a visit with one has no values.
    """

    def __init__(self, results: Store, without: Collection[Flag] = ()) -> None:
        self.results, self.without, self._generation = results, without, results.generation
        scans = results.scans()
        self.scans = {scan.code: scan for scan in scans}
        if all(scan.status in ("pending", "skipped") for scan in scans):
            advice = "run `bladderwall measure` or `track`"
            raise UsageError(f"nothing in {results.folder} has been measured", advice=advice)
        self.cohort = Cohort.of(results, scans)
        plain = tables_of(results, self.cohort)
        self.excluded = _flagged_scans(plain, without)
        """The flag for which each scan was left out, by its code."""
        if self.excluded:
            self.cohort = Cohort.of(results, [_rejected(s) if s.code in self.excluded else s for s in scans])
            plain = tables_of(results, self.cohort)
        self._check_unchanged()
        studies = list(plain["studies"].rows())
        self._plain_visits = visits = _with_mri_shape(plain["visits"], studies, without)
        plain["visits"] = visits
        changed = changes.rows(self.cohort.subjects, list(visits.rows()), (*CHANGING, *_FROM_STUDIES))
        plain["changes"] = Table(changes.COLUMNS, list(changed).__iter__)
        self._coder = Coder(self.cohort, results.subject_codes(), [str(row["region"]) for row in studies])
        self.withheld_columns = len(plain["files"].passed_columns)
        self.tables = {
            name: self._coded(table, streamed=name in ("frames", "profiles", "urodynamics"))
            for name, table in plain.items()
        }

    def rows(self, table: str) -> list[Row]:
        return list(self.tables[table].rows())

    def covariate(self, heading: str) -> dict[tuple[Cell, Cell], float]:
        """One of the manifest's own columns as numbers, by a visit's `subject` and `visit_order`."""
        visits, codes = self._plain_visits, self.results.subject_codes()
        column = next((name for name in visits.passed_columns if loose_key(name) == loose_key(heading)), None)
        if column is None:
            known = ", ".join(visits.passed_columns) or "none"
            raise UsageError(f"the manifest has no column {heading!r} to plot against. Its own columns are: {known}")
        stated: dict[str, dict[Cell, float | None]] = defaultdict(dict)
        for row in visits.rows():
            try:
                value = InputRow("", 0, {column: str(row[column] or "")}).number(column)
            except UsageError as error:
                raise UsageError(f'{column} cannot be plotted against: "{row[column]}" is no plain number') from error
            stated[codes[str(row["subject"])]][row["visit_order"]] = value
        found: dict[tuple[Cell, Cell], float] = {}
        for subject, own in stated.items():
            values = {value for value in own.values() if value is not None}
            only = values.pop() if len(values) == 1 else None  # such as an age, which people state once
            found |= {(subject, k): v for k, each in own.items() if (v := only if each is None else each) is not None}
        return found

    @contextmanager
    def saving(self, path: Path) -> Iterator[Path]:
        """As `replacing`, unless the results have changed since: what is outdated must not look current."""
        with ExitStack() as until_replaced, replacing(path) as partial:
            yield partial
            until_replaced.enter_context(self.results.locked())
            self._check_unchanged()
            if path.name in DERIVED and path.parent.resolve() == self.results.folder:
                keep_if_edited(path, partial)

    def _check_unchanged(self) -> None:
        if self.results.generation != self._generation:
            raise ResultsError(f"{self.results.folder} changed meanwhile: try again once measuring or editing is done")

    def _coded(self, table: Table, *, streamed: bool) -> Table:
        if streamed:
            return Table(self._coder.columns(table), lambda: iter(self._coder.rows(table)))
        # The folder's own order is that of names, which codes must not give away.
        rows = sorted(self._coder.rows(table), key=lambda row: [natural_key(str(row.get(k) or "")) for k in _ORDER])
        return Table(self._coder.columns(table), lambda: iter(rows))


def _flagged_scans(tables: Mapping[str, Table], flags: Collection[Flag]) -> dict[str, str]:
    rows = (*tables["files"].rows(), *tables["regions"].rows(), *walls(tables["studies"].rows())) if flags else ()
    kept = (row for row in rows if not is_rejected(row))
    return {str(row["code"]): flag for row in kept for flag in flags_of(row) if flag in flags}


def _rejected(scan: Scan) -> Scan:
    return replace(scan, edits=(*scan.edits, Edit("", Action.REJECT, verdict="rejected")))


def _with_mri_shape(visits: Table, studies: Sequence[Row], without: Collection[Flag]) -> Table:
    """The visits with how unevenly the wall enhances, which is what MRI studies of permeability compare."""
    regions = {(row["code"], row["region"]): row for row in studies}
    found = defaultdict(list)
    for wall in filter(is_counted, walls(studies)):
        front, back = (regions[wall["code"], half]["peak_percent"] for half in ("anterior", "posterior"))
        difference = None if front is None or back is None else float(front) - float(back)
        for name, value in zip(_FROM_STUDIES, (difference, wall["skewness"], wall["kurtosis"]), strict=True):
            if value is not None:
                found[wall["subject"], wall["visit"], name].append(float(value))
    rows = [
        row | {k: median(values) if (values := found[row["subject"], row["visit"], k]) else None for k in _FROM_STUDIES}
        for row in visits.rows()
    ]
    for row in rows:
        if not set(without).isdisjoint(flags_of(row)):
            row |= dict.fromkeys((*CHANGING, *_FROM_STUDIES))
    at = visits.columns.index("flags")
    return replace(visits, columns=(*visits.columns[:at], *_FROM_STUDIES, *visits.columns[at:]), rows=rows.__iter__)
