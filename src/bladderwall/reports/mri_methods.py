"""The sentences of the methods that say how MRI studies were taken and measured."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

from bladderwall.acquisition import SEQUENCE_NAMES, PulseSequence
from bladderwall.mri.records import GROWTH_REGION
from bladderwall.tables.cells import flags_of
from bladderwall.tables.mri import walls
from bladderwall.tables.spreadsheet import Row
from bladderwall.vocabulary import Flag

_SETTINGS = (
    ("field_t", "{} T", 1),
    ("tr_s", "TR {} ms", 1000),
    ("te_s", "TE {} ms", 1000),
    ("flip_deg", "flip angle {}°", 1),
)
_T1_SOURCES = {"flip_angles": "a series at several flip angles, with no correction for B1", "map": "a map of T1"}


def describe_mri(rows: Sequence[Row]) -> Iterator[str]:
    """From the rows of the studies that count."""
    if not (studies := walls(rows)):
        return
    yield from _sequences(studies)
    yield "Wall thickness is the wall's volume over the area of the surface midway through it."
    if any(row["region"] == GROWTH_REGION for row in rows):
        yield "Growths on the wall were measured as regions of their own, and left out of the wall's values."
    if dynamic := [row for row in studies if row["baseline"] is not None]:
        yield from _enhancement(dynamic)
    if any(row["muscle_ratio"] is not None for row in rows):
        yield "Signal was also divided by that of a reference muscle, which a reader drew."
    yield from _relaxation([row for row in rows if row["delta_r1_per_s"] is not None])


def _sequences(studies: Sequence[Row]) -> Iterator[str]:
    by_kind = defaultdict(list)
    for row in studies:
        by_kind[cast(PulseSequence | None, row["pulse_sequence"])].append(row)
    for kind, own in sorted(by_kind.items(), key=lambda each: -len(each[1])):
        spans = (form.format(span) for name, form, factor in _SETTINGS if (span := _span(own, name, factor)))
        settings = f" ({listed})" if (listed := ", ".join(spans)) else ""
        where = f" in {len(own):,} of {len(studies):,} studies" if len(by_kind) > 1 else ""
        yield f"The sequence was {SEQUENCE_NAMES[kind] if kind else 'not stated'}{where}{settings}."


def _enhancement(studies: Sequence[Row]) -> Iterator[str]:
    first = all(row["baseline"] == "0" for row in studies)
    yield f"Enhancement is 100 (S − S₀) / S₀, with S₀ from {'the first time point' if first else 'the baseline'}."
    if unsteady := sum(Flag.STARTS_UNSTEADY in flags_of(row) for row in studies):
        where = f"In {unsteady:,} of {len(studies):,} studies, time" if len(studies) > 1 else "Time"
        yield f"{where} points before the steady state were left out."
    yield (
        "Wall signal was corrected for spill from the lumen and the surroundings; this correction was checked on "
        "simulation only. Anterior and posterior are the halves of the wall on either side of the bladder's centre."
    )


def _relaxation(rows: Sequence[Row]) -> Iterator[str]:
    if not rows:
        return
    stated = [row for row in rows if row["t1_source"] == "stated"]
    sources = [words for source, words in _T1_SOURCES.items() if any(row["t1_source"] == source for row in rows)]
    if stated:
        sources.append(
            f"stated values ({span} s for the wall)" if (span := _span(walls(stated), "t1_s")) else "stated values"
        )
    yield (
        "Each region's enhancement was converted to ΔR1 by the sequence's steady-state equation, neglecting decay "
        f"during TE, with T1 before contrast from {' and from '.join(sources)}."
    )
    if span := _span(rows, "relaxivity"):
        yield f"Concentration is ΔR1 over a relaxivity of {span} l/(mmol s)."


def _span(rows: Sequence[Row], column: str, factor: float = 1) -> str:
    """The one value, or the least to the most. Empty if there is none."""
    values = [float(value) * factor for row in rows if (value := row[column]) is not None]
    return " to ".join(dict.fromkeys(f"{value:.4g}" for value in (min(values), max(values)))) if values else ""
