"""Group differences, with the subject as the unit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr, ttest_ind

from bladderwall.reports.groups import OF_MRI_VISIT, OF_ULTRASOUND_VISIT, Difference, Group, compare_groups, correlation


def compared(*visits):
    """From (subject, group, visit, thickness)."""
    blank = dict.fromkeys(each.column for each in (*OF_ULTRASOUND_VISIT, *OF_MRI_VISIT)) | {"visit_order": 1}
    rows = [blank | dict(zip(("subject", "group", "visit", "bwt_mm"), visit, strict=True)) for visit in visits]
    return compare_groups(rows, list({row["subject"]: row for row in rows}.values()))


def test_the_interval_agrees_with_one_worked_by_hand():
    # Variances 1 and 1 in groups of 3: the standard error is the root of 2/3, and t at 4 degrees of freedom is 2.776.
    difference = Difference(Group("b", (5, 6, 7)), Group("a", (1, 2, 3)))
    assert difference.mean == 4
    assert difference.interval == pytest.approx((4 - 2.267, 4 + 2.267), abs=1e-3)


@pytest.mark.parametrize("count", [4, 9, 200])
def test_intervals_are_those_of_scipy(count):
    x, noise = np.random.default_rng(count).normal(size=(2, count))
    for y in (noise, 3 * x + noise, -x):
        expected = pearsonr(x, y)
        assert correlation(x, y) == pytest.approx((expected.statistic, *expected.confidence_interval()))
        welch = ttest_ind(x, y[:3], equal_var=False).confidence_interval()
        assert Difference(Group("b", tuple(x)), Group("a", tuple(y[:3]))).interval == pytest.approx(welch)


def test_small_and_unequal_groups_are_covered_95_times_in_100():
    random = np.random.default_rng(0)
    pairs = ((Group("b", tuple(random.normal(1, 3, 4))), Group("a", tuple(random.normal(0, 1, 9)))) for _ in range(600))
    intervals = [Difference(*pair).interval for pair in pairs]
    assert 0.92 < np.mean([low < 1 < high for low, high in intervals]) < 0.98


@pytest.mark.parametrize("values", [((3.0,), (1.0, 2.0)), ((3.0, 3.0), (1.0, 1.0))])
def test_there_is_no_interval_from_one_subject_or_without_spread(values):
    assert Difference(Group("b", values[0]), Group("a", values[1])).interval is None


@given(repeats=st.integers(2, 12))
def test_more_visits_of_one_subject_do_not_narrow_the_interval(repeats):
    others = [("s2", "a", "y", 2.0), ("s3", "b", "y", 4.0), ("s4", "b", "y", 7.0)]
    [once] = compared(("s1", "a", "y", 1.0), *others)
    [often] = compared(*(("s1", "a", "y", 1.0) for _ in range(repeats)), *others)
    assert often.differences[0].interval == once.differences[0].interval


def test_visits_that_subjects_share_are_compared_apart():
    found = compared(
        ("s1", "drug", "before", 5),
        ("s1", "drug", "week 6", 3),
        ("s2", "placebo", "before", 5),
        ("s2", "placebo", "week 6", 5),
    )
    assert [(each.visit, each.differences[0].mean) for each in found] == [("before", 0), ("week 6", -2)]


def test_controls_are_the_reference_and_the_ungrouped_are_left_out():
    [found] = compared(("s1", "BOO", "", 5), ("s2", "BOO", "", 7), ("s3", "Controls", "", 3), ("s4", None, "", 9))
    assert [(group.name, group.values) for group in found.groups] == [("Controls", (3,)), ("BOO", (5, 7))]


@pytest.mark.parametrize(("groups", "differences"), [(3, 3), (4, 6), (9, 8)])
def test_many_groups_are_each_set_against_the_first(groups, differences):
    [found] = compared(*((f"s{k}", f"g{k}", "", k) for k in range(groups)))
    assert len(found.differences) == differences
