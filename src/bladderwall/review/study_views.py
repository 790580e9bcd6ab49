"""What the page is told of the whole study: each subject's visits, the labels of all scans, and what is written."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby

from bladderwall.cohort import harmless
from bladderwall.cohort.model import Cohort, Subject
from bladderwall.cohort.suggestions import suggest
from bladderwall.errors import BladderwallError
from bladderwall.labels import LABELS
from bladderwall.reading.ordering import natural_key
from bladderwall.reading.tables import InputRow, read_table
from bladderwall.results.folder import is_current
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.review import scan_views
from bladderwall.review.serving import JsonObject
from bladderwall.review.tasks import REPORT, WORKBOOK
from bladderwall.tables import FORMULA_SETTING, tables_of
from bladderwall.tables.spreadsheet import Row

_TEXTS = ("subject", "group", "visit", "visit_code", "flags", "volume_gap", "residual_gap", "bwt_gap")
_NUMBERS = (
    *("visit_order", "volume_ml", "residual_ml", "bwt_mm", "wall_peak_percent"),
    *("estimated_volume_ml", "estimated_residual_ml"),
)
_OF_PAIR = (
    *("visit", "stage", "filling_ml", "width_mm", "length_mm", "depth_mm", "volume_ml"),
    *("transverse_code", "sagittal_code", "message", "flags"),
)


class Visits:
    """The Study screen's rows. Working them all out takes seconds in a large study, so each subject's are kept.

    They come from visits.csv while that is current, and are worked out only for a subject who has changed since.
    """

    def __init__(self, results: Store) -> None:
        self._results, self._lock = results, threading.Lock()
        self._known: dict[str, tuple[object, list[Row]]] = {}
        """For each subject, all that their rows follow from, and those rows."""
        self._take_written()

    def rows(self) -> list[Row]:
        with self._lock:
            self._take_written()
            cohort, states = self._states()
            if changed := [name for name, state in states.items() if self._known.get(name, (None,))[0] != state]:
                self._keep(states, _shown(tables_of(self._results, cohort.narrowed(changed))["visits"].rows()))
            return [row for name in states for row in self._known[name][1]]

    def _take_written(self) -> None:
        path, generation = self._results.folder / "visits.csv", self._results.generation
        with suppress(BladderwallError, OSError, ValueError):  # it is of another release, or a spreadsheet has saved it
            if is_current(path):
                rows = [_as_written(row) for row in read_table(path, required=(*_TEXTS, *_NUMBERS)).rows]
                _, states = self._states()
                if self._results.generation == generation:
                    self._keep(states, rows)

    def _states(self) -> tuple[Cohort, dict[str, object]]:
        formula, cohort = self._results.setting(FORMULA_SETTING, str), Cohort.of(self._results)
        return cohort, {each.name: (formula, each.groups, [*each.visits], _stamps(each)) for each in cohort.subjects}

    def _keep(self, states: dict[str, object], rows: Iterable[Row]) -> None:
        for name, own in groupby(sorted(rows, key=_subject_of), _subject_of):
            self._known[name] = states.get(name), list(own)


def _subject_of(row: Row) -> str:
    return str(row["subject"])


def _stamps(of: Subject) -> list[object]:
    """An MRI correction that is carried through gets new values without a new revision."""
    return [(scan.id, scan.revision, scan.labels, scan.last_whole_values) for scan in of.scans]


def subject(results: Store, name: str) -> JsonObject:
    """One subject as they now are, with each visit's scans and pairs of views."""
    cohort = Cohort.of(results).narrowed([name])
    tables = tables_of(results, cohort)
    walls_mm = defaultdict(list)
    for row in tables["regions"].rows():
        if row["bwt_mm"] is not None:
            walls_mm[row["code"]].append(row["bwt_mm"])
    return {
        "visits": _shown(tables["visits"].rows()),
        "pairs": [{column: row[column] for column in _OF_PAIR} for row in tables["volumes"].rows()],
        "scans": [row | {"walls_mm": walls_mm[row["code"]]} for row in _labelled(results, cohort.scans)],
    }


def labels(results: Store) -> list[JsonObject]:
    scans = [scan for scan in Cohort.of(results).scans if scan.kind]
    return [row | {"suggested": suggest(row["name"])} for row in _labelled(results, scans)]


def written(results: Store) -> JsonObject:
    """The report and workbook that can be handed out, and the products that a change has outdated."""
    files = {"report": REPORT, "excel": WORKBOOK}
    return {
        "current": {product: name for product, name in files.items() if is_current(results.folder / name)},
        "outdated": [each.product for each in results.outdated()],
        "harmless": results.setting(harmless.SETTING, tuple[str, ...]) or (),
    }


def _labelled(results: Store, scans: Sequence[Scan]) -> list[JsonObject]:
    ordered = sorted(scans, key=lambda scan: natural_key(scan.file))
    return [
        row | {"labels": {name: getattr(scan.labels, name) for name in LABELS}}
        for scan, row in zip(ordered, scan_views.rows(results, ordered), strict=True)
    ]


def _shown(rows: Iterable[Row]) -> list[Row]:
    return [{name: row[name] or "" for name in _TEXTS} | {name: row[name] for name in _NUMBERS} for row in rows]


def _as_written(row: InputRow) -> Row:
    numbers = {name: float(row.text(name)) if row.text(name) else None for name in _NUMBERS}
    return {**{name: row.text(name) for name in _TEXTS}, **numbers}
