"""CSV files that open in a spreadsheet with their accents intact, and with text that stays text."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from bladderwall.results.folder import replacing

Cell: TypeAlias = str | int | float | None
Row: TypeAlias = dict[str, Cell]

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


def as_text(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


@lru_cache(maxsize=1024, typed=True)
def _shown(cell: Cell) -> Cell:
    if isinstance(cell, float):
        return f"{cell:.6g}" if -1000 < cell < 1000 else f"{cell:.3f}" if math.isfinite(cell) else None
    return as_text(cell) if isinstance(cell, str) else cell


def dump_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Cell]]) -> None:
    """Write straight to `path`. A missing cell, None and NaN are all left empty."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write("\N{BYTE ORDER MARK}")  # the codec that would add it is slow
        writer = csv.writer(file)
        writer.writerow(map(as_text, columns))
        writer.writerows([cell and _shown(cell) for cell in map(row.get, columns)] for row in rows)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Cell]]) -> None:
    """Write the whole table or nothing."""
    with replacing(path) as partial:
        dump_csv(partial, columns, rows)
