"""Differences between groups. Each subject gives one value, however many scans and frames lie behind it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, stdev

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from bladderwall.columns import DETRUSOR, FILLING, FREQUENCY, VOLUME, WALL, Quantity, quantities
from bladderwall.reading.ordering import natural_key
from bladderwall.tables.spreadsheet import Row

OF_ULTRASOUND_VISIT = (
    *(WALL, DETRUSOR, FILLING, FREQUENCY, VOLUME),
    *quantities("residual_ml", "voiding_efficiency_percent", "voided_bwt_mm", "weight_g", "compliance_ml_per_cmh2o"),
)
OF_MRI_PERCENT = quantities(
    *("wall_peak_percent", "anterior_peak_percent", "posterior_peak_percent"),
    *("front_minus_back_points", "wall_skewness", "wall_kurtosis"),
)
OF_MRI_UNITS = quantities(
    *("wall_delta_r1_per_s", "wall_concentration_mmol_l", "wall_muscle_ratio"),
    *("mri_lumen_ml", "mri_wall_mm", "growth_ml"),
)
OF_MRI_VISIT = (*OF_MRI_PERCENT, *OF_MRI_UNITS)
COMPARED = tuple(each for each in (*OF_ULTRASOUND_VISIT, *OF_MRI_VISIT) if each != FREQUENCY)
"""Filling is among them, since groups that differ in it also differ in thickness."""
FEWEST_SUBJECTS = 2
_MOST_FOR_ALL_PAIRS = 4
_REFERENCES = ("control", "healthy", "normal", "placebo", "sham")


@dataclass(frozen=True)
class Group:
    """One quantity in one group, with a value for each subject."""

    name: str
    values: tuple[float, ...]

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def sd(self) -> float | None:
        return stdev(self.values) if len(self.values) >= FEWEST_SUBJECTS else None

    @property
    def quartiles(self) -> tuple[float, float, float]:
        low, middle, high = np.percentile(self.values, (25, 50, 75)).tolist()
        return low, middle, high

    @property
    def margin(self) -> float | None:
        """Half the width of the mean's 95% interval."""
        count = len(self.values)
        return None if self.sd is None else float(stdtrit(count - 1, 0.975) * self.sd / count**0.5)


@dataclass(frozen=True)
class Difference:
    """The mean of `group` less that of `reference`."""

    group: Group
    reference: Group

    @property
    def mean(self) -> float:
        return self.group.mean - self.reference.mean

    @property
    def interval(self) -> tuple[float, float] | None:
        """Welch's 95% interval, which holds in groups too small to resample. None where there is no spread to go by."""
        if self.group.sd is None or self.reference.sd is None or not (self.group.sd or self.reference.sd):
            return None
        counts = np.array([len(self.group.values), len(self.reference.values)])
        variances = np.square([self.group.sd, self.reference.sd]) / counts
        freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
        margin = float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))
        return self.mean - margin, self.mean + margin


@dataclass(frozen=True)
class GroupComparison:
    """One quantity in each group, the reference first. A study with one group has no `differences`."""

    quantity: Quantity
    visit: str | None
    """None in a study with one visit."""
    groups: tuple[Group, ...]
    is_change: bool = False
    """Whether the values are changes from baseline."""

    @property
    def heading(self) -> str:
        heading = self.quantity.heading
        return f"Change in {heading[0].lower()}{heading[1:]}" if self.is_change else heading

    @property
    def differences(self) -> list[Difference]:
        """Every pair of a few groups; with more, each against the reference."""
        pairs = combinations(self.groups, 2)
        few = len(self.groups) <= _MOST_FOR_ALL_PAIRS
        return [Difference(group, reference) for reference, group in pairs if few or reference is self.groups[0]]


def correlation(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[float, float, float]:
    """Pearson's r, and the ends of Fisher's 95% interval."""
    r, reach = float(np.corrcoef(x, y)[0, 1]), float(np.tanh(ndtri(0.975) / np.sqrt(len(x) - 3)))
    return r, (r - reach) / (1 - r * reach), (r + reach) / (1 + r * reach)


def group_of_subjects(subjects: Sequence[Row]) -> dict[object, str]:
    """Where no subject has a group, all are in one."""
    named: dict[object, str] = {row["subject"]: str(row["group"]) for row in subjects if row["group"]}
    return named or {row["subject"]: "all" for row in subjects}


def compare_groups(
    visits: Sequence[Row], subjects: Sequence[Row], changes: Sequence[Row] = ()
) -> list[GroupComparison]:
    """From the rows of those tables: at each visit, and then in the change to each. Visits are never pooled."""
    group_of, comparisons = group_of_subjects(subjects), []
    for quantity in COMPARED:
        for visit, rows in occasions(visits):
            comparisons.append(GroupComparison(quantity, visit, _groups(rows, quantity.column, group_of)))
    for quantity in COMPARED:
        for visit, rows in _by_visit([row for row in changes if row["quantity"] == quantity.column]):
            comparisons.append(GroupComparison(quantity, visit, _groups(rows, "change", group_of), is_change=True))
    return [each for each in comparisons if sum(len(group.values) for group in each.groups) >= FEWEST_SUBJECTS]


def occasions(visits: Sequence[Row]) -> list[tuple[str | None, Sequence[Row]]]:
    """The rows of each visit, in order. Where everybody came once, names that say nothing of time do not part them."""
    named = {row["visit"] for row in visits if row["visit"] and not str(row["visit"]).startswith("[")}
    if len({row["subject"] for row in visits}) == len(visits) and len(named) < 2:
        return [(None, visits)]
    return _by_visit(visits)


def _by_visit(rows: Sequence[Row]) -> list[tuple[str | None, Sequence[Row]]]:
    found = defaultdict(list)
    for row in sorted(rows, key=lambda row: int(row["visit_order"] or 0)):
        found[str(row["visit"] or "not named")].append(row)
    return list(found.items())


def _groups(rows: Sequence[Row], column: str, group_of: Mapping[object, str]) -> tuple[Group, ...]:
    values: dict[str, dict[object, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["subject"] in group_of and (value := row[column]) is not None:
            values[group_of[row["subject"]]][row["subject"]].append(float(value))
    names = sorted(values, key=lambda name: (not name.casefold().startswith(_REFERENCES), natural_key(name)))
    return tuple(Group(name, tuple(map(fmean, values[name].values()))) for name in names)
