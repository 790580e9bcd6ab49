"""A urodynamics machine's table of pressures and infused volume over time."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bladderwall.errors import UsageError
from bladderwall.reading.tables import InputRow, InputTable, read_table

Floats: TypeAlias = NDArray[np.float64]

PRESSURES = ("pves_cmh2o", "pabd_cmh2o", "pdet_cmh2o")
CHANNELS = (*PRESSURES, "infused_ml")
PA_PER_CMH2O = 98.0665

_PRESSURE_UNITS = {"cmh2o": 1.0, "cmh20": 1.0, "mmhg": 133.322 / PA_PER_CMH2O, "kpa": 1000 / PA_PER_CMH2O}
_UNITS = {
    "time_s": {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 0.001, "msec": 0.001, "min": 60.0, "minutes": 60.0},
    **dict.fromkeys(PRESSURES, _PRESSURE_UNITS),
    "infused_ml": {"ml": 1.0, "cc": 1.0, "l": 1000.0},
}
"""The first is taken where a column states none."""
_HEADINGS = {
    "time_s": ("time", "t", "elapsed time", "elapsed", "timestamp", "zeit", "temps", "tijd"),
    "pves_cmh2o": ("pves", "pves1", "ves", "vesical pressure", "intravesical pressure", "bladder pressure", "vesical"),
    "pabd_cmh2o": ("pabd", "abd", "abdominal pressure", "rectal pressure", "prect", "abdominal"),
    "pdet_cmh2o": ("pdet", "det", "detrusor pressure", "detrusor"),
    "infused_ml": (
        "vinf",
        "vinfus",
        "vh2o",
        "infused volume",
        "volume infused",
        "inf vol",
        "infused vol",
        "infused",
        "vfill",
        "filling",
    ),
    "event": ("event", "events", "marker", "markers", "annotation", "comment", "comments"),
}
_CLOCK = re.compile(r"(?:.*\d[ ,T]+)?(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)(?: ?([ap])m)?", re.I)
_CLOCK_FORMS = re.compile(r"[^(\[]*([(\[]((h+:)?m+:s+([.,]\w+)?|min:sec|s)[)\]])?", re.I)
_OTHER_PRESSURE = re.compile(r"mm ?hg|kpa", re.I)
_TIME_OF_DAY_S = 3600
"""A clock that starts this late gives the time of day, and is counted from its first row."""
_SHORTEST_S, _SHORTEST_STEP_S = 1.0, 0.002
_LONGEST_GAP_S = 2.0
_LONGEST_GAP_STEPS = 5
"""Across a gap that is longer than both, nothing is interpolated."""


@dataclass(frozen=True, eq=False)
class Trace:
    """Pressures are in cmH2O, and times in seconds. NaN stands for a blank cell."""

    times_s: Floats
    channels: dict[str, Floats]
    events: tuple[tuple[float, str], ...] = ()

    def at(self, channel: str, times_s: Floats) -> Floats:
        """A channel between its samples. NaN outside the trace, and in its gaps."""
        if channel not in self._samples:
            return np.full_like(times_s, np.nan)
        known_s, values, longest_s = self._samples[channel]
        after = np.searchsorted(known_s, times_s).clip(1, len(known_s) - 1)
        in_gap = (known_s[after] - known_s[after - 1] > longest_s) & ~np.isin(times_s, known_s)
        return np.where(in_gap, np.nan, np.interp(times_s, known_s, values, np.nan, np.nan))

    @cached_property
    def _samples(self) -> dict[str, tuple[Floats, Floats, float]]:
        samples = {}
        for name, values in self.channels.items():
            if len(known_s := self.times_s[known := np.isfinite(values)]) > 1:
                usual_s = float(np.median(np.diff(known_s)))
                samples[name] = known_s, values[known], max(_LONGEST_GAP_S, _LONGEST_GAP_STEPS * usual_s)
        return samples


def read_trace(path: Path) -> tuple[Trace, str]:
    """The trace, and a line that says which columns it came from."""
    names = {
        column: [f"{heading} {unit}" for heading in headings for unit in ("", *_UNITS.get(column, ()))]
        for column, headings in _HEADINGS.items()
    }
    table = read_table(path, required=("time_s",), known=tuple(_HEADINGS), other_names=names, any_unit=True)
    found = [column for column in CHANNELS if column in table.columns]
    if not found:
        raise UsageError(f"{path.name} has no column Pves, Pabd, Pdet or Vinf: name its columns so")
    rows = [row for row in table.rows if row.has("time_s") or any(map(row.has, found))]
    is_clock = bool(rows) and ":" in rows[0].text("time_s")
    if is_clock and not _CLOCK_FORMS.fullmatch(table.headings["time_s"]):
        raise UsageError(f'{path.name}: "{table.headings["time_s"]}" cannot be read: give seconds, mm:ss or h:mm:ss')
    stated = {column: _unit(table, column, path) for column in (found if is_clock else (*found, "time_s"))}
    words = " ".join(
        (table.title, *table.headings.values(), *table.units.values(), *(rows[0].cells.values() if rows else ()))
    )
    if (other := _OTHER_PRESSURE.search(words)) and (bare := [k for k in PRESSURES if stated.get(k) == ""]):
        raise UsageError(
            f'{path.name} mentions {other[0]}, but "{table.headings[bare[0]]}" has no unit: put it in the heading'
        )
    units = {column: unit or next(iter(_UNITS[column])) for column, unit in stated.items()}
    values = {
        column: np.array([row.number(column, by_table=True) for row in rows], np.float64) * _UNITS[column][unit]
        for column, unit in units.items()
    }
    times_s = np.array([_clock_s(row) for row in rows]) if is_clock else values.pop("time_s")
    if len(wrong := np.flatnonzero(~(np.diff(times_s, prepend=-np.inf) >= 0))):
        raise rows[wrong[0]].error("the time is blank or runs backwards: a trace must be one recording, in order")
    if len(times_s) < 2:
        raise UsageError(f"{path.name} has fewer than two rows of values")
    if np.ptp(times_s) / (len(times_s) - 1) < _SHORTEST_STEP_S:
        raise UsageError(f"{path.name} has over 500 rows a second: check the unit and the decimal mark of its times")
    if np.ptp(times_s) < _SHORTEST_S:
        raise UsageError(f"{path.name} lasts under a second: check the unit of its times, which may be days")
    times_s -= times_s[0] if is_clock and times_s[0] >= _TIME_OF_DAY_S else 0
    if "pdet_cmh2o" not in values and {"pves_cmh2o", "pabd_cmh2o"} <= values.keys():
        values["pdet_cmh2o"] = values["pves_cmh2o"] - values["pabd_cmh2o"]
    events = tuple((float(at), row.text("event")) for at, row in zip(times_s, rows, strict=True) if row.has("event"))
    used = ", ".join(table.headings[k] + ("" if stated[k] else f" (taken as {unit})") for k, unit in units.items())
    unused = ", ".join(column for column in table.columns if column not in _HEADINGS)
    return Trace(times_s, values, events), f"{path.name}: used {used}." + (f" Not used: {unused}." if unused else "")


def _unit(table: InputTable, column: str, path: Path) -> str:
    """Empty where none is stated."""
    typed = table.units.get(column, "")
    if not typed:
        spelled = re.sub(r"[\W_]+", "", table.headings[column].casefold().replace("₂", "2"))
        headings = (heading.replace(" ", "") for heading in _HEADINGS[column])
        typed = min((spelled.removeprefix(each) for each in headings if spelled.startswith(each)), key=len, default="")
    unit = re.sub(r"[\W_]+", "", typed.casefold().replace("₂", "2"))
    if unit and unit not in _UNITS[column]:
        known = ", ".join(_UNITS[column])
        raise UsageError(f'{path.name}: the unit "{typed}" of "{table.headings[column]}" is none of {known}')
    return unit


def _clock_s(row: InputRow) -> float:
    if not (found := _CLOCK.fullmatch(row.text("time_s"))):
        raise row.error(f'the time "{row.text("time_s")}" cannot be read: write all as h:mm:ss or in seconds')
    hours = int(found[1] or 0)
    hours = hours % 12 + 12 * (found[4].casefold() == "p") if found[4] else hours
    return 3600 * hours + 60 * int(found[2]) + float(found[3].replace(",", "."))
