"""What the tables share: the cells that say whose scan a row is from, and whether anybody has checked it."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from bladderwall.labels import LABELS
from bladderwall.results.records import Scan
from bladderwall.tables.spreadsheet import Row

REVIEW = ("review", "reviewed_by", "reason")
_MEASURED = re.compile(
    r"(?!auto_|filling_|infused_|ruler_)(.*_(mm|mm2|px|ml|percent|points|min)|.*signal|skewness|kurtosis|micromotion.*"
    r"|time_to_peak_s|t1_s|muscle_ratio|delta_r1_per_s|concentration_mmol_l)"
)
_PASSED = "manifest_"
"""Keeps the manifest's own columns apart from ours while rows are built."""


@dataclass(frozen=True)
class Table:
    """Each call of `rows` starts again. A row has a cell for every column; None means not measured."""

    columns: tuple[str, ...]
    rows: Callable[[], Iterator[Row]]
    passed_columns: tuple[str, ...] = ()
    """The last columns, which came from the manifest and may hold anything."""

    def __repr__(self) -> str:
        return f"Table({len(self.columns)} columns)"

    def finished(self, passed: Mapping[str, str]) -> "Table":
        """This table with the manifest's columns at its end, and with no value of a rejected scan in a plain column."""
        columns, keys = (*self.columns, *passed.values()), (*self.columns, *passed)
        withheld = dict.fromkeys(filter(_MEASURED.fullmatch, self.columns))

        def rows() -> Iterator[Row]:
            for row in self.rows():
                yield dict(zip(columns, map((row | withheld if is_rejected(row) else row).get, keys), strict=True))

        return Table(columns, rows, tuple(passed.values()))


def extra_columns(scans: Iterable[Scan], *, taken: Collection[str]) -> dict[str, str]:
    """For each of the manifest's own columns, its key in a row and its heading, which is never one of ours."""
    names = {name: None for scan in scans for name in scan.labels.extra}
    return {_PASSED + name: _PASSED + name if name.casefold() in taken else name for name in names}


def label_cells(scan: Scan) -> Row:
    labels = scan.labels
    return {name: getattr(labels, name) for name in LABELS} | {_PASSED + k: v for k, v in labels.extra.items()}


def scan_cells(scan: Scan) -> Row:
    """The cells that are the same in every row of one scan."""
    ruling = scan.ruling
    return label_cells(scan) | {
        "file": scan.file,
        "code": scan.code,
        "review": scan.verdict,
        "reviewed_by": ruling.reader if ruling else "",
        "reason": ruling.reason if ruling else "",
        "counts": counts(scan, corrected=scan.corrected) if scan.status in ("ok", "no_bladder") else "none",
    }


def agreed_cells(scans: Sequence[Scan]) -> Row:
    """The labels on which all the scans that have one agree."""
    stated: dict[str, set[str | int | float]] = {}
    for scan in scans:
        for name, cell in label_cells(scan).items():
            if cell is not None and cell != "":
                stated.setdefault(name, set()).add(cell)
    return {name: cells.pop() for name, cells in stated.items() if len(cells) == 1}


def counts(scan: Scan, *, corrected: bool) -> str:
    """Which value a row's plain columns hold."""
    if scan.rejected:
        return "none"
    return "corrected" if corrected else "accepted" if scan.accepted else "automatic"


def is_rejected(row: Row) -> bool:
    return row.get("review") == "rejected"


def is_counted(row: Row) -> bool:
    """`Scan.counts`, for a row of the files or the regions."""
    return row["status"] == "ok" and not is_rejected(row)


def flags_of(row: Row) -> list[str]:
    return str(row.get("flags") or "").split()


def joined(flags: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(map(str, flags)))


def number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
