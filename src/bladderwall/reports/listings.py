"""The report's tables as text that is ready to be shown: the values, what gave none and why, and the warnings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from bladderwall.columns import AREA, DETRUSOR, FILLING, FREQUENCY, QUALITY, VOLUME, WALL, Quantity, quantities
from bladderwall.reports.dataset import Dataset
from bladderwall.reports.groups import (
    FEWEST_SUBJECTS,
    OF_MRI_PERCENT,
    OF_MRI_UNITS,
    OF_ULTRASOUND_VISIT,
    Difference,
    Group,
    GroupComparison,
)
from bladderwall.tables.cells import flags_of, is_counted, is_rejected, joined
from bladderwall.tables.mri import walls
from bladderwall.tables.spreadsheet import Row
from bladderwall.tables.visits import count_cells
from bladderwall.vocabulary import CAUSES, STATUSES, Cause, Flag, Status

_OF_REGION = (*quantities("frames"), AREA, WALL, DETRUSOR, FILLING, FREQUENCY, QUALITY)
_OF_VOLUME = (*quantities("width_mm", "length_mm", "depth_mm"), VOLUME)
_OF_STUDY = quantities(
    *("peak_percent", "uncorrected_peak_percent", "sensitivity_points", "time_to_peak_s", "slope_percent_per_min"),
    *("area_percent_min", "first_volume_ml", "last_volume_ml"),
)
_OF_MRI_REGION = quantities(
    *("peak_percent", "uncorrected_peak_percent", "time_to_peak_s", "t1_s", "delta_r1_per_s", "concentration_mmol_l"),
    *("muscle_ratio", "volume_ml", "thickness_mm"),
)
_VISIT_LABELS = {"subject": "Subject", "group": "Group", "visit": "Visit"}
_SCAN_LABELS = {"code": "Scan", "subject": "Subject", "visit": "Visit", "stage": "Stage"}
_MICROMOTION = {"present": "micromotion present", "absent": "no micromotion"}


@dataclass(frozen=True)
class Listing:
    """The columns at `numbers` are aligned as figures."""

    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]
    numbers: range


def visits_listings(dataset: Dataset, kind: str) -> list[Listing]:
    """One modality's values for each subject and visit, with the flags that bear on them. MRI's fill two tables."""
    of_studies, of_volumes = _flags_by_visit(walls(dataset.rows("studies"))), _flags_by_visit(dataset.rows("volumes"))
    rows, scans = [], defaultdict(list)
    for row in dataset.rows("files"):
        if row["kind"] == kind:
            scans[row["subject"], row["visit"]].append(dataset.scans[str(row["code"])])
    for visit in dataset.rows("visits"):
        key = visit["subject"], visit["visit"]
        others = [flag for flag in flags_of(visit) if flag in of_volumes[key] or flag not in of_studies[key]]
        rows.append(visit | count_cells(scans[key]) | {"flags": joined(of_studies[key] if kind == "mri" else others)})
    tables = (OF_MRI_PERCENT, OF_MRI_UNITS) if kind == "mri" else (OF_ULTRASOUND_VISIT,)
    return [listing for wanted in tables if (listing := _listing(rows, wanted))]


def _flags_by_visit(rows: Iterable[Row]) -> defaultdict[object, list[str]]:
    flags: defaultdict[object, list[str]] = defaultdict(list)
    for row in rows:
        if not is_rejected(row):
            flags[row["subject"], row["visit"]] += flags_of(row)
    return flags


def regions_listing(dataset: Dataset) -> Listing | None:
    """A picture of the front wall alone has no area to speak of."""
    rows = filter(is_counted, dataset.rows("regions"))
    return _listing(
        [row | {"area_mm2": None} if Flag.FRONT_WALL_ONLY in flags_of(row) else row for row in rows], _OF_REGION
    )


def volumes_listing(dataset: Dataset) -> Listing | None:
    return _listing([row | {"code": _pair(row)} for row in dataset.rows("volumes")], _OF_VOLUME)


def _pair(volume: Row) -> str:
    """Both scans, since what one of them lacks is no fault of the other."""
    codes = dict.fromkeys(filter(None, (volume[f"{view}_code"] for view in ("transverse", "sagittal"))))
    return "+".join(map(str, codes)) or str(volume["subject"])


def studies_listing(dataset: Dataset) -> Listing | None:
    """Each dynamic study's whole wall, with its lumen's volumes in place of the wall's own."""
    studies = [row for row in dataset.rows("studies") if is_counted(row) and row["baseline"] is not None]
    lumens = {row["code"]: row for row in studies if row["region"] == "lumen"}
    volumes = ("first_volume_ml", "last_volume_ml")
    return _listing([row | {name: lumens[row["code"]][name] for name in volumes} for row in walls(studies)], _OF_STUDY)


def study_listings(dataset: Dataset) -> dict[str, Listing]:
    """Each MRI study's regions, by its code. A region's notes are the flags that the others do not all share."""
    found = defaultdict(list)
    for row in filter(is_counted, dataset.rows("studies")):
        found[str(row["code"])].append(
            row | {"volume_ml": row["last_volume_ml"], "thickness_mm": row["last_thickness_mm"]}
        )
    return {code: _study_listing(rows) for code, rows in found.items()}


def _study_listing(rows: Sequence[Row]) -> Listing:
    volume = replace(VOLUME, decimals=1)
    shown = [volume if each == VOLUME else each for each in _filled(rows, _OF_MRI_REGION)]
    shared = set.intersection(*(set(flag_words(row)) for row in rows))
    cells = [
        (
            str(row["region"]),
            *(each.shown(row[each.column]) for each in shown),
            ", ".join(word for word in flag_words(row) if word not in shared),
        )
        for row in rows
    ]
    return Listing(("Region", *(each.heading for each in shown), "Notes"), cells, range(1, 1 + len(shown)))


def groups_listing(comparisons: Sequence[GroupComparison]) -> Listing | None:
    """Each group's own values."""
    rows = [(each, (group.name, *_summary(group, each.quantity))) for each in comparisons for group in each.groups]
    return _by_comparison(rows, ("Group", "n", "Mean (SD)", "Median (quartiles)"))


def differences_listing(comparisons: Sequence[GroupComparison]) -> Listing | None:
    rows = [
        (
            each,
            (
                f"{pair.group.name} − {pair.reference.name}",
                each.quantity.shown(pair.mean),
                _interval(pair, each.quantity),
            ),
        )
        for each in comparisons
        for pair in each.differences
    ]
    return _by_comparison(rows, ("Groups", "Difference of means", "95% interval"))


def _by_comparison(
    rows: Sequence[tuple[GroupComparison, tuple[str, ...]]], headings: tuple[str, ...]
) -> Listing | None:
    labels = 2 if any(each.visit for each, _ in rows) else 1
    cells = [(*(each.heading, each.visit or "")[:labels], *own) for each, own in rows]
    headings = (*("Quantity", "Visit")[:labels], *headings)
    return Listing(headings, cells, range(labels + 1, len(headings))) if rows else None


def flag_words(row: Row) -> list[str]:
    return [flag.replace("_", " ") for flag in flags_of(row)]


def _listing(rows: Sequence[Row], wanted: Sequence[Quantity]) -> Listing | None:
    """The rows that hold any of `wanted`, without the columns that are empty throughout."""
    rows = [row for row in rows if any(row.get(each.column) is not None for each in wanted)]
    if not rows:
        return None
    titles = _SCAN_LABELS if "code" in rows[0] else _VISIT_LABELS
    labels = [name for name in titles if any(row.get(name) for row in rows)]
    shown = _filled(rows, wanted)
    cells = [
        (*(str(row[name] or "") for name in labels), *(each.shown(row[each.column]) for each in shown), _notes(row))
        for row in rows
    ]
    headings = (*(titles[name] for name in labels), *(each.heading for each in shown), "Notes")
    return Listing(headings, cells, range(len(labels), len(labels) + len(shown)))


def _filled(rows: Sequence[Row], wanted: Sequence[Quantity]) -> list[Quantity]:
    """Those with a value. An uncorrected one never stands alone, where it would pass for the result."""
    known = {each.column for each in wanted if any(row[each.column] is not None for row in rows)}
    return [each for each in wanted if each.column in known or f"uncorrected_{each.column}" in known]


def _notes(row: Row) -> str:
    names = ("unreviewed", "rejected", "not_measured")
    counts = (f"{row[name]}\u00a0{name.replace('_', ' ')}" for name in names if row.get(name))
    words = (str(row.get("review") or ""), *counts, _MICROMOTION.get(str(row.get("micromotion")), ""), *flag_words(row))
    return ", ".join(filter(None, words))


def _summary(group: Group, quantity: Quantity) -> tuple[str, str, str]:
    low, middle, high = map(quantity.shown, group.quartiles)
    return (
        str(len(group.values)),
        f"{quantity.shown(group.mean)} ({quantity.shown(group.sd)})",
        f"{middle} ({low} to {high})",
    )


def _interval(difference: Difference, quantity: Quantity) -> str:
    if interval := difference.interval:
        return " to ".join(map(quantity.shown, interval))
    fewest = min(len(difference.group.values), len(difference.reference.values))
    return "too few subjects" if fewest < FEWEST_SUBJECTS else "no spread"


@dataclass(frozen=True)
class Mention:
    """The scans to which one sentence applies."""

    what: str
    codes: tuple[str, ...]


def left_out(dataset: Dataset) -> list[Mention]:
    """Every input that counts in no value, each under one reason, the commonest first."""
    return _tallied((why, str(row["code"])) for row in dataset.rows("files") if (why := _why_left_out(dataset, row)))


def flagged(dataset: Dataset) -> list[Mention]:
    """The flags on scans that count, and on pairs of views that gave no volume or disagree."""
    studies = list(filter(is_counted, dataset.rows("studies")))
    scans = (*filter(is_counted, dataset.rows("files")), *walls(studies))
    found = [(flag, str(row["code"])) for row in scans for flag in flags_of(row)]
    found += [(Flag.OUTSIDE_SCAN, str(row["code"])) for row in studies if Flag.OUTSIDE_SCAN in flags_of(row)]
    for row in dataset.rows("volumes"):
        own = set(flags_of(row)) - {Flag.NO_SCALE}  # that one is listed for the scan itself
        found += [(flag, _pair(row)) for flag in sorted(own) if flag == Flag.VIEWS_DISAGREE or not row["volume_ml"]]
    return _tallied((Flag(flag).sentence, code) for flag, code in found)


def _why_left_out(dataset: Dataset, row: Row) -> str | None:
    if flag := dataset.excluded.get(str(row["code"])):
        return f"Left out for its flag: {flag.replace('_', ' ')}"
    if is_rejected(row):
        return f"Rejected in review: {row['reason'] or 'no reason given'}"
    scan = dataset.scans[str(row["code"])]
    if scan.status == "failed":
        return f"Could not be measured: {CAUSES[scan.outcome.cause or Cause.OTHER]}"
    return None if row["status"] == "ok" else STATUSES[cast(Status, row["status"])]


def _tallied(pairs: Iterable[tuple[str, str]]) -> list[Mention]:
    codes = defaultdict(set)
    for what, code in pairs:
        codes[what].add(code)
    return sorted(
        (Mention(what, tuple(sorted(own))) for what, own in codes.items()), key=lambda t: (-len(t.codes), t.what)
    )
