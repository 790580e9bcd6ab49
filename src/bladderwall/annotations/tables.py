"""Readers' measurements from a table."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from bladderwall.annotations.catalogue import Catalogue
from bladderwall.annotations.raters import MRI_QUANTITIES, QUANTITIES, Item, Rater
from bladderwall.errors import UsageError
from bladderwall.labels import reader_key
from bladderwall.reading.tables import InputRow, read_table
from bladderwall.results.records import Scan

_READER = ("reader", "observer", "rater")
_FRAME = ("frame", "time_point")
PLACE_COLUMNS = (*_READER, *_FRAME, "region", "x")
"""Those that say who read which picture."""


def table_readers(path: Path, catalogue: Catalogue, volume_file: Callable[[str], str]) -> list[Rater]:
    """Each reader's passes. `volume_file` names the scan under which a pair of views files its volume."""
    table = read_table(path, known=(*PLACE_COLUMNS, "repeat", *QUANTITIES))
    quantities = [name for name in QUANTITIES if name in table.columns]
    if not quantities:
        raise UsageError(
            f"{path.name} has none of the columns {', '.join(QUANTITIES)}: "
            "give each reading its own row, with its reader's name in a column `reader`"
        )
    has_readers = not set(_READER).isdisjoint(table.columns)
    raters: dict[tuple[str, int], Rater] = {}
    lines: dict[tuple[Rater, str, Item], int] = {}
    for row in table.rows:
        values = {name: value for name in quantities if (value := row.number(name)) is not None}
        if not values:
            continue
        name = reader_of(row) if has_readers else path.stem
        if not name:
            raise row.error("the reader is blank: fill it in on every row")
        scan = scan_of(row, catalogue)
        repeat = whole_number(row, ("repeat",), range(1, 100)) or 1
        rater = raters.setdefault((reader_key(name), repeat), Rater(name, repeat))
        for quantity, value in values.items():
            item = _item(row, scan, quantity, volume_file)
            if value <= 0:
                raise row.error(f"{quantity} cannot be {value:g}: leave the cell blank where nothing was measured")
            first = lines.setdefault((rater, quantity, item), row.line)
            if first != row.line and not math.isclose(rater.values[quantity][item], value):
                raise row.error(
                    f"{name} has another {quantity} for {scan.file} on line {first}: keep one, or tell them apart "
                    "in a column `reader`, `repeat`, `frame` or `region`"
                )
            rater.note(quantity, item, value)
    if not raters:
        raise UsageError(f"{path.name} holds no measurements")
    return list(raters.values())


def _item(row: InputRow, scan: Scan, quantity: str, volume_file: Callable[[str], str]) -> Item:
    layout = scan.automatic.layout
    if scan.kind != "mri" and quantity == "volume_ml":
        return Item(volume_file(scan.file), None)
    frame = frame_of(row, scan)
    if layout is None:
        return Item(scan.file, frame)
    if scan.kind == "mri":
        if quantity not in MRI_QUANTITIES:
            raise row.error(f"{scan.file} is an MRI study, which has {' and '.join(MRI_QUANTITIES)} but no {quantity}")
        if frame is None:
            raise row.error(f"{scan.file} is an MRI study: give its time_point, counted from 0")
        return Item(scan.file, frame)
    return Item(scan.file, frame, region_of(row, scan))


def reader_of(row: InputRow) -> str:
    return next(filter(None, map(row.label, _READER)), "")


def scan_of(row: InputRow, catalogue: Catalogue) -> Scan:
    if not row.text("file"):
        raise row.error("the file is blank: fill it in on every row")
    try:
        return catalogue.one(row.text("file"))
    except UsageError as error:
        raise row.error(str(error)) from error


def frame_of(row: InputRow, scan: Scan) -> int | None:
    """None where the row is about a whole clip."""
    count = scan.automatic.layout.frame_count if scan.automatic.layout else 2**31
    return whole_number(row, _FRAME, range(count)) if count > 1 else 0


def region_of(row: InputRow, scan: Scan) -> int:
    """The view that a row names, or that holds its column `x`."""
    region = whole_number(row, ("region",), range(len(scan.regions)))
    if region is not None or len(scan.regions) == 1:
        return region or 0
    x = row.number("x")
    holding = [k for k, each in enumerate(scan.regions) if x is not None and each.box.left <= x < each.box.right]
    if len(holding) != 1:
        raise row.error(f"{scan.file} shows {len(scan.regions)} views: give the region, counted from 0")
    return holding[0]


def whole_number(row: InputRow, columns: Sequence[str], allowed: range) -> int | None:
    """The value in the first of these columns that has one."""
    for column in columns:
        if (value := row.number(column)) is not None:
            if not value.is_integer() or int(value) not in allowed:
                raise row.error(f"{column} must be a whole number from {allowed[0]} to {allowed[-1]}, not {value:g}")
            return int(value)
    return None
