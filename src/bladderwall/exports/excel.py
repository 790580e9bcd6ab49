"""One workbook to pass on: ultrasound and MRI side by side for each subject and visit, under the report's codes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from bladderwall.exports.destination import exporting
from bladderwall.reports.dataset import Dataset
from bladderwall.reports.groups import OF_MRI_VISIT, GroupComparison, compare_groups
from bladderwall.reports.methods import describe_methods
from bladderwall.results.current import EVERY_SCAN
from bladderwall.results.store import Store
from bladderwall.tables.spreadsheet import Cell, as_text
from bladderwall.tables.visits import ULTRASOUND_VISIT_COLUMNS
from bladderwall.vocabulary import Flag

MOST_FRAME_ROWS = 20_000
"""More would take minutes to write, and frames.csv has them all."""
_NAME = "results.xlsx"
_SHEETS = {
    "Visits": ("visits", "Ultrasound and MRI, joined by subject and visit. Rejected scans count in no value"),
    "Changes": ("changes", "Each quantity at each later visit, beside the subject's baseline"),
    "Subjects": ("subjects", "The mean over each subject's visits"),
    "Scans": ("files", "Every input, with what became of it"),
    "Ultrasound views": ("regions", "The summary of each view of each still and clip"),
    "Volumes": ("volumes", "Each pair of a transverse and a sagittal view"),
    "MRI studies": ("studies", "The statistics of each region's curve"),
    "MRI curves": ("curves", "Each region at each time point"),
    "Frames": ("frames", "Each ultrasound frame and view"),
    "Urodynamics": ("urodynamics", "Each frame that has a place in a pressure trace"),
}
_GROUP_COLUMNS = (
    *("quantity", "visit", "group", "subjects", "mean", "sd"),
    *("reference", "reference_subjects", "reference_mean", "reference_sd", "difference", "low_95", "high_95"),
    *("of", "q1", "median", "q3", "reference_q1", "reference_median", "reference_q3"),
)


def export_excel(results: Store, destination: Path | None = None) -> Path:
    """Write results.xlsx into the results folder or into `destination`, and give its path."""
    generation, dataset = results.generation, Dataset(results)
    if destination is None or destination.resolve() == results.folder:
        with dataset.saving(results.folder / _NAME) as partial:
            _save_workbook(dataset, partial)
        return results.folder / _NAME
    with exporting(results, "excel", destination) as folder:
        with folder.part(EVERY_SCAN, str(generation)) as writer, writer.writing(_NAME) as partial:
            _save_workbook(dataset, partial)
        folder.swap()
    return folder.folder / _NAME


def _save_workbook(dataset: Dataset, path: Path) -> None:
    comparisons = compare_groups(dataset.rows("visits"), dataset.rows("subjects"), dataset.rows("changes"))
    frame_rows = sum(int(row["frames"] or 0) for row in dataset.rows("regions"))
    kinds = {scan.kind for scan in dataset.scans.values() if scan.measured}
    absent = {each.column for each in OF_MRI_VISIT if "mri" not in kinds}
    absent |= {name for name in ULTRASOUND_VISIT_COLUMNS if "ultrasound" not in kinds}
    book, about = Workbook(write_only=True), []
    book.properties.creator = "bladderwall"
    for title, (name, meaning) in _SHEETS.items():
        table = dataset.tables[name]
        if name in ("frames", "urodynamics") and frame_rows > MOST_FRAME_ROWS:
            about.append((title, f"Left out, since there are {frame_rows:,}: {name}.csv holds them"))
        elif name == "visits" or next(table.rows(), None):
            columns = [k for k in table.columns if k not in absent or name not in ("visits", "subjects")]
            _add_sheet(book, title, columns, ([row[k] for k in columns] for row in table.rows()))
            about.append((title, meaning))
    if any(each.differences for each in comparisons):
        _add_sheet(book, "Groups", _GROUP_COLUMNS, _group_rows(comparisons))
        about.append(("Groups", "Differences of means over subjects, with Welch's 95% intervals"))
    _add_sheet(book, "Flags", ("flag", "meaning"), ((flag.value, flag.sentence) for flag in Flag))
    about.append(("Flags", "What each word in a column of flags means"))
    _add_sheet(book, "About", ("topic", "text"), [*about, *_notes(dataset, comparisons)])
    book.save(path)


def _notes(dataset: Dataset, comparisons: Sequence[GroupComparison]) -> Iterator[tuple[str, str]]:
    yield "Codes", "The same as in the report. In the results folder, subjects.csv and files.csv are the key to them"
    yield "Empty cells", "Not measured; flags say why"
    yield "Counts", "Which value a row holds. A rejected scan keeps its rows, and they say none"
    if dataset.withheld_columns:
        yield "Manifest", "Its extra columns could say who a subject is, and are left out"
    methods = describe_methods(dataset, comparisons)
    yield from (("Methods", sentence) for sentence in methods.sentences)
    yield from ((f"[{number}]", reference) for number, reference in enumerate(methods.references, 1))


def _group_rows(comparisons: Sequence[GroupComparison]) -> Iterator[list[Cell]]:
    for comparison in comparisons:
        for difference in comparison.differences:
            row: list[Cell] = [comparison.quantity.column, comparison.visit]
            for group in (difference.group, difference.reference):
                row += [group.name, len(group.values), group.mean, group.sd]
            row += [
                difference.mean,
                *(difference.interval or (None, None)),
                "change" if comparison.is_change else "value",
            ]
            yield [*row, *difference.group.quartiles, *difference.reference.quartiles]


def _add_sheet(book: Any, title: str, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "B2"
    headings = [WriteOnlyCell(sheet, name) for name in columns]
    for number, heading in enumerate(headings, 1):
        heading.font = Font(bold=True)
        sheet.column_dimensions[get_column_letter(number)].width = max(
            17 if number == 1 else 12, len(heading.value) + 3
        )
    sheet.append(headings)
    for row in rows:
        sheet.append([_cell(sheet, value) for value in row])


def _cell(sheet: Any, value: Cell) -> Any:
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    if not isinstance(value, str) or not value:
        return None if value == "" else value
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value).encode(errors="replace").decode())
    cell.data_type = "s"  # openpyxl would take "=..." for a formula, and "#N/A" for an error
    if as_text(value) != value:
        cell.quotePrefix = True  # so that it stays text when somebody edits the cell
    return cell
