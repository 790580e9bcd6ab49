"""How many subjects of each group lack a value at each visit, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bladderwall.columns import VOLUME, WALL, Quantity, quantities
from bladderwall.reports.dataset import Dataset
from bladderwall.reports.groups import occasions
from bladderwall.reports.listings import Listing
from bladderwall.tables.cells import flags_of, is_rejected
from bladderwall.tables.spreadsheet import Cell, Row
from bladderwall.vocabulary import GAPS, Flag, Gap

_GAP_COLUMNS = {WALL: "bwt_gap", VOLUME: "volume_gap", quantities("residual_ml")[0]: "residual_gap"}
_PEAK, _MRI_LUMEN = quantities("wall_peak_percent", "mri_lumen_ml")


def missing_listing(dataset: Dataset) -> Listing | None:
    """Only for what the study set out to measure: a quantity that some visit has."""
    visits, members = dataset.rows("visits"), defaultdict(list)
    for row in dataset.rows("subjects"):
        members[str(row["group"] or "no group")].append(row["subject"])
    wanted = [each for each in (*_GAP_COLUMNS, _PEAK) if any(row[each.column] is not None for row in visits)]
    if _PEAK not in wanted and any(row[_MRI_LUMEN.column] is not None for row in visits):
        wanted.append(_MRI_LUMEN)
    studies = defaultdict(list)
    for row in dataset.rows("files"):
        if row["kind"] == "mri":
            studies[row["subject"], row["visit"]].append(row)
    lines: list[tuple[str, ...]] = []
    for quantity in wanted:
        for visit, rows in occasions(visits):
            row_of = {row["subject"]: row for row in rows}
            for group, subjects in sorted(members.items()):
                reasons = Counter(_reasons(dataset, quantity, [row_of.get(subject) for subject in subjects], studies))
                why = "; ".join(f"{reason}: {count}" for reason, count in reasons.most_common())
                if why:
                    lines.append((quantity.name, visit or "", group, f"{reasons.total()} of {len(subjects)}", why))
    return Listing(("Quantity", "Visit", "Group", "Missing", "Why"), lines, range(3, 4)) if lines else None


def _reasons(
    dataset: Dataset,
    quantity: Quantity,
    visits: Sequence[Row | None],
    studies: Mapping[tuple[Cell, Cell], Sequence[Row]],
) -> Iterator[str]:
    for row in visits:
        if row is None:
            yield "No such visit"
        elif row[quantity.column] is not None:
            continue
        elif not set(dataset.without).isdisjoint(flags_of(row)):
            yield "Left out for a flag"
        elif quantity not in _GAP_COLUMNS:
            yield _why_no_mri(studies.get((row["subject"], row["visit"]), ()))
        else:
            gap = Gap(str(row[_GAP_COLUMNS[quantity]] or Gap.NO_SCAN))
            yield "Rejected or left out for a flag" if gap == Gap.REJECTED and dataset.excluded else GAPS[gap]


def _why_no_mri(studies: Sequence[Row]) -> str:
    statuses = {row["status"] for row in studies if not is_rejected(row)}
    if "ok" in statuses:
        is_unresolved = any(Flag.WALL_UNRESOLVED in str(row["flags"]).split() for row in studies)
        return "The wall is too thin or too faint to read" if is_unresolved else "No curve over time"
    return next((GAPS[gap] for gap in (Gap.DOUBTFUL, Gap.NO_BLADDER) if gap in statuses), "No MRI result")
