"""What the page is told of the whole study: each subject's visits, the labels of all scans, and what is written."""

from collections.abc import Iterable, Sequence

from bladderwall.cohort import harmless
from bladderwall.cohort.model import Cohort
from bladderwall.cohort.suggestions import suggest
from bladderwall.reading.ordering import natural_key
from bladderwall.reading.tables import InputRow, read_table
from bladderwall.results.folder import is_current
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.review import scan_views
from bladderwall.review.serving import JsonObject
from bladderwall.review.tasks import REPORT, WORKBOOK
from bladderwall.tables import tables_of
from bladderwall.tables.spreadsheet import Row
from bladderwall.vocabulary import LABELS

_TEXTS = ("subject", "group", "visit", "visit_code", "flags", "volume_gap", "residual_gap", "bwt_gap")
_NUMBERS = (
    *("visit_order", "volume_ml", "residual_ml", "bwt_mm", "wall_peak_percent"),
    *("estimated_volume_ml", "estimated_residual_ml"),
)
_OF_PAIR = (
    *("visit", "stage", "filling_ml", "width_mm", "length_mm", "depth_mm", "volume_ml"),
    *("transverse_code", "sagittal_code", "message"),
)


def visits(results: Store) -> list[Row]:
    """Read from visits.csv while that is current, since working it out takes seconds in a large study."""
    path = results.folder / "visits.csv"
    if is_current(path) and (table := read_table(path, required=("subject",))).columns.count("visit_order"):
        return [_as_written(row) for row in table.rows]
    return _shown(tables_of(results, Cohort.of(results))["visits"].rows())


def subject(results: Store, name: str) -> JsonObject:
    """One subject as they now are, with each visit's scans and pairs of views."""
    cohort = Cohort.of(results).narrowed([name])
    tables = tables_of(results, cohort)
    return {
        "visits": _shown(tables["visits"].rows()),
        "pairs": [{column: row[column] for column in _OF_PAIR} for row in tables["volumes"].rows()],
        "scans": _labelled(results, cohort.scans),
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
