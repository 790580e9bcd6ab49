"""changes.csv: each quantity at each later visit, beside the same subject's baseline."""

from collections.abc import Iterator, Sequence

from bladderwall.cohort.model import Subject
from bladderwall.tables.cells import flags_of, joined
from bladderwall.tables.spreadsheet import Row

COLUMNS = (
    *("subject", "subject_code", "group", "visit", "visit_code", "visit_order", "baseline_visit", "quantity"),
    *("baseline", "value", "change", "change_percent", "flags"),
)


def rows(subjects: Sequence[Subject], visits: Sequence[Row], quantities: Sequence[str]) -> Iterator[Row]:
    row_of = {(row["subject"], row["visit"]): row for row in visits}
    for subject in subjects:
        first = next((row_of[subject.name, visit.name] for visit in subject.visits if visit.is_baseline), {})
        for later in (row_of[subject.name, visit.name] for visit in subject.visits if visit.is_follow_up):
            flags = joined(flags_of(first) + flags_of(later))
            for quantity in quantities:
                before, after = first.get(quantity), later.get(quantity)
                if isinstance(before, int | float) and isinstance(after, int | float):
                    yield later | {
                        "baseline_visit": first["visit"],
                        "quantity": quantity,
                        "baseline": before,
                        "value": after,
                        "change": after - before,
                        "change_percent": 100 * (after - before) / before if before > 0 else None,
                        "flags": flags,
                    }
