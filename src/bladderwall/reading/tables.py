"""A table that a user typed or saved: CSV with any usual separator, or an Excel workbook."""

import csv
import datetime
import io
import math
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TypeAlias

from bladderwall.errors import ScanError, UsageError
from bladderwall.reading.failures import MAX_INFLATED_BYTES, MAX_TABLE_CELLS, MAX_TEXT_BYTES, blaming, decoding
from bladderwall.reading.storage import read_bytes, size_of

Lines: TypeAlias = Iterator[tuple[int, list[str]]]
"""Each line's number and cells."""

_HEADER_WITHIN = 50
_END = "\uffff"
"""Put after the last line. A quote that is never closed takes it, and every row before it, into one cell."""
_MISSING = ("", "-", "--", "---", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none")
_MARK_OF_EITHER_KIND = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[+-]?\d+([.,])\d+")
_SAMPLED_ROWS = 2000
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}((?P<mark>[.,])\d{3}(?!(?P=mark))[.,]\d+|(?P<space>[ '’])\d{3}([.,]\d+)?)")
_UNIT = re.compile(
    r"|[(\[]?(mm|mm2|mm²|mm/(px|pixel)|ml|ml/s|m?s|sec|min|cm ?h[2₂][o0]|mm ?hg|kpa|[uµ]v|%|-)[)\]]?|[(\[].{0,12}[)\]]",
    re.I,
)
_OTHER_UNIT = re.compile(r"[cμu]m.*|(px|pix|pixels?)per.*|[cd]?l|ms|msec|min")
_UNIT_ENDINGS = ("_mm", "_mm2", "_ml", "_s", "_per_pixel")


@dataclass(frozen=True)
class InputRow:
    """One line below the header."""

    table: str
    line: int
    cells: dict[str, str]
    decimal_marks: frozenset[str] = frozenset()
    """Those that the table's other numbers are sure to use."""

    def text(self, column: str) -> str:
        """A cell's text, which is empty where the cell is blank or the column absent."""
        return self.cells.get(column, "")

    def label(self, column: str) -> str:
        """A cell that names something. Programs that take a column of numbers for decimals write 1 as 1.0."""
        return re.sub(r"^(\d+)[.,]0$", r"\1", self.text(column))

    def has(self, column: str) -> bool:
        """Whether the cell holds a value, and not a blank, a dash or NA."""
        return self.text(column).casefold() not in _MISSING

    def number(self, column: str, *, by_table: bool = False) -> float | None:
        """A cell's number, with a decimal point or comma, and with or without the column's own unit.

        In a table that a machine wrote, `by_table` reads a number such as 1,250 as the other numbers are written.
        """
        if not self.has(column):
            return None
        typed = self.text(column)
        bare = unicodedata.normalize("NFKC", typed).casefold().replace("−", "-")
        bare = bare.removesuffix(column.rpartition("_")[2]).strip()
        # No length here reaches a metre, so in millimetres 3,125 can only be a decimal.
        if not column.endswith("_mm") and (found := _MARK_OF_EITHER_KIND.fullmatch(bare)):
            mark, marks = found[1], self.decimal_marks
            if by_table and len(marks) == 1:
                bare = bare if mark in marks else bare.replace(mark, "")
            elif mark == "," or "," in marks:
                decimal = f"{float(bare.replace(',', '.')):g}"
                decimal += "0" * bool(_MARK_OF_EITHER_KIND.fullmatch(decimal))
                raise self.error(
                    f'{column} "{typed}" could be {decimal} or {bare.replace(mark, "")}: write one of those'
                )
        if grouped := _THOUSANDS.fullmatch(bare):
            bare = bare.replace(grouped["mark"] or grouped["space"], "")
        try:
            value = float(bare.replace(",", ".").replace("_", "?"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f'{column} "{typed}" is not a number: correct it, or leave the cell blank')
        return value

    def error(self, message: str) -> UsageError:
        """An error that says where this row is."""
        return UsageError(f"{self.table}, line {self.line}: {message}" if self.table else message)


@dataclass(frozen=True)
class InputTable:
    """Column names and the rows that are not empty."""

    headings: dict[str, str]
    """Each column's heading as it was typed."""
    rows: tuple[InputRow, ...]
    units: dict[str, str]
    """From a row of units below the header."""
    title: str
    """All that stands above the header."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.headings)


def read_table(
    path: Path,
    *,
    required: Sequence[str] = ("file",),
    known: Sequence[str] = (),
    other_names: Mapping[str, Sequence[str]] | None = None,
    any_unit: bool = False,
) -> InputTable:
    """Read from the first line that names the `required` columns, so that a title may stand above it.

    Columns in `required` and `known` are recognised in any case and punctuation, or by `other_names`, and are
    returned as spelled there. With `any_unit`, what a heading has in brackets at its end is passed over, and the header
    needs a second known column.
    """
    spellings = {
        column: [_plain(name) for name in (column, *(other_names or {}).get(column, ()))]
        for column in (*required, *known)
    }

    def names(cells: list[str]) -> list[str]:
        plain = [_plain(re.sub(r"[(\[][^(\[]*[)\]]$", "", cell) if any_unit else cell) for cell in cells]
        best = {next(filter(plain.__contains__, own), None): column for column, own in spellings.items()}
        return [best.get(key, cell) for key, cell in zip(plain, cells, strict=True)]

    try:
        with blaming(path.name), decoding():
            if size_of(path) > MAX_TEXT_BYTES:
                raise UsageError(f"is too large: the limit is {MAX_TEXT_BYTES >> 20} MB")
            content = read_bytes(path)
            is_workbook = content.startswith(b"PK\x03\x04")
            readings = _sheets(content) if is_workbook else _splittings(content)
            title, line, typed, lines = _header(readings, names, spellings, required, least=1 + any_unit)
            body = _bounded(lines)
    except ScanError as error:
        raise UsageError(str(error)) from error

    columns = names(typed)
    named = tuple(filter(None, columns))
    headings = {column: heading for column, heading in zip(columns, typed, strict=True) if column}
    sampled = (cell for _, cells in body[:_SAMPLED_ROWS] for cell in cells if not _MARK_OF_EITHER_KIND.fullmatch(cell))
    marks = frozenset(found[1] for cell in sampled if (found := _DECIMAL.fullmatch(cell)))
    units: dict[str, str] = {}
    if twice := [column for column, count in Counter(named).items() if count > 1]:
        raise InputRow(path.name, line, {}).error(f'the column "{twice[0]}" appears twice: rename or remove one')
    rows: list[InputRow] = []
    for line, cells in body:
        row = InputRow(
            path.name, line, {name: cell for name, cell in zip_longest(columns, cells, fillvalue="") if name}, marks
        )
        if any(cells[len(columns) :]) and not is_workbook:
            raise row.error(
                "there are more cells than the header has: put quotes around a value with a separator in it"
            )
        is_header_again = all(_plain(cell) == _plain(headings[column]) for column, cell in row.cells.items())
        is_units = not rows and all(map(_UNIT.fullmatch, row.cells.values())) and (any_unit or not row.has(named[0]))
        if is_units:
            units = {column: cell for column, cell in row.cells.items() if row.has(column)}
            if not any_unit:
                _check_units(row, spellings)
        elif any(row.cells.values()) and not is_header_again:
            rows.append(row)
    return InputTable(headings, tuple(rows), units, title)


def _check_units(row: InputRow, columns: Collection[str]) -> None:
    """A column's name gives its unit, which a row of units must not contradict."""
    for column in columns:
        if column.endswith(_UNIT_ENDINGS) and _OTHER_UNIT.fullmatch(_plain(row.text(column))):
            raise row.error(f'{column} cannot be in "{row.text(column)}": convert its values to the unit in that name')


def _header(
    readings: Iterator[Lines],
    names: Callable[[list[str]], list[str]],
    known: Collection[str],
    required: Sequence[str],
    least: int,
) -> tuple[str, int, list[str], Lines]:
    """The title, the header's line and cells, and the lines below, from the first sheet or splitting that has one."""
    for lines in readings:
        first = list(islice(lines, _HEADER_WITHIN))
        named = [names(cells) for _, cells in first]
        fits = [index for index, columns in enumerate(named) if set(required) <= set(columns) and any(columns)]
        fits = [index for index in fits if least == 1 or len(set(named[index]) & set(known)) >= least]
        if fits:
            # A title can hold a column's name too, as in "File, study.xlsx".
            best = max(fits, key=lambda index: len(set(named[index]) & set(known)))
            return (
                " ".join(cell for _, cells in first[:best] for cell in cells),
                *first[best],
                chain(first[best + 1 :], lines),
            )
    more = f" and one of {', '.join(each for each in known if each not in required)}" * (least > 1)
    raise UsageError(f"has no header row with the columns {', '.join(required)}{more}: add one above the values")


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold().replace("/", "per"))


def _clean(cell: str) -> str:
    """A cell without the spaces around it, or the apostrophe that keeps a spreadsheet from running it."""
    cell = unicodedata.normalize("NFC", cell.replace("\xa0", " ")).strip("\0\u200b\ufeff").strip()
    return re.sub(r"^'(?=[=+\-@])", "", cell)


def _bounded(lines: Lines) -> list[tuple[int, list[str]]]:
    body, count = [], 0
    for line, cells in lines:
        if (count := count + len(cells) + 1) > MAX_TABLE_CELLS:
            raise UsageError(f"is too large: the limit is {MAX_TABLE_CELLS:,} cells")
        if any(cells):
            body.append((line, cells))
    return body


def _splittings(content: bytes) -> Iterator[Lines]:
    """The text split at each usual separator, the most frequent first."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UsageError("is an old or password-protected Excel file: save it as .xlsx, without a password")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f'is not UTF-8 text at line {line}: save it as "CSV UTF-8" or as .xlsx') from error
    head = "\n".join(text.splitlines()[:_HEADER_WITHIN])
    for separator in sorted(",;\t|", key=head.count, reverse=True):
        yield _lines(text, separator)


def _lines(text: str, separator: str) -> Lines:
    reader = csv.reader(io.StringIO(f"{text}\n{_END}", newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if cells == [_END]:
            return
        if cells and cells[-1].endswith(_END):
            raise UsageError(f"has a quote on line {line} that is never closed: close or remove it")
        yield line, [_clean(cell) for cell in cells]
        line = reader.line_num + 1


def _sheets(content: bytes) -> Iterator[Lines]:
    import openpyxl

    parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise UsageError("is not an Excel workbook: save it as .xlsx or as CSV")
    if sum(part.file_size for part in parts) > MAX_INFLATED_BYTES:
        raise UsageError(f"is too large: it unpacks to more than {MAX_INFLATED_BYTES >> 20} MB")
    warnings.filterwarnings("ignore", module=r"openpyxl\.")  # about styles and validation, which are not read
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        sheet.reset_dimensions()
        yield ((line, [_cell_text(cell) for cell in cells]) for line, cells in enumerate(sheet.iter_rows(), 1))


def _cell_text(cell: object) -> str:
    """What Excel shows, but with every decimal."""
    value, shown_as = getattr(cell, "value", None), getattr(cell, "number_format", None) or ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        return str(int(value)).zfill(len(shown_as) if set(shown_as) == {"0"} else 0)
    return "" if value is None else _clean(str(value))
