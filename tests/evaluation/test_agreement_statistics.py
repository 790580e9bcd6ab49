"""The statistics against published worked examples and independent implementations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import binary_erosion
from scipy.spatial.distance import directed_hausdorff
from scipy.stats import f_oneway
from sklearn import metrics

from bladderwall.errors import UsageError
from bladderwall.evaluation.accounting import time_rows
from bladderwall.evaluation.limits import limits_of_agreement
from bladderwall.evaluation.shapes import dice, jaccard, surface_distances
from bladderwall.evaluation.statistics import (
    Nesting,
    intraclass_correlations,
    mean_by_subject,
    mean_errors,
    rmse_of_each_subject,
)
from bladderwall.training.picker_experiment import split_subjects

# Shrout and Fleiss, Psychol Bull 1979;86:420, table 2: six targets, four judges.
JUDGES = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
# Bland and Altman, Lancet 1986;327:307, table 1: peak flow by two meters, first readings.
WRIGHT = np.array([494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427], float)
MINI = np.array([512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451], float)


def own(count):
    return [str(number) for number in range(count)]


def apart(count):
    return Nesting(own(count), own(count))


def differences(first, second, nesting):
    return limits_of_agreement(first - second, nesting) | mean_errors(first - second, nesting)


def test_the_iccs_of_shrout_and_fleiss():
    found = intraclass_correlations(JUDGES, apart(6))
    assert found["icc"].value == pytest.approx(0.2897638, abs=1e-7)
    assert found["icc_consistency"].value == pytest.approx(0.7148407, abs=1e-7)


def test_the_limits_of_bland_and_altman():
    found = differences(WRIGHT, MINI, apart(17))
    values = [found[name].value for name in ("bias", "sd", "lower_limit", "upper_limit")]
    assert values == pytest.approx([-2.1176, 38.7651, -78.096, 73.861], abs=0.002)
    assert found["rmse"].value == pytest.approx(metrics.root_mean_squared_error(WRIGHT, MINI))
    # Student's interval for the bias is -22.0 to 17.8.
    assert (found["bias"].low, found["bias"].high) == pytest.approx((-22.0, 17.8), abs=0.05)


def test_with_equal_repeats_the_limits_are_those_of_bland_and_altmans_analysis_of_variance():
    random = np.random.default_rng(0)
    repeats = random.normal(size=(12, 1)) + random.normal(0, 0.4, (12, 5))
    within = repeats.var(axis=1, ddof=1).mean()
    between = f_oneway(*repeats).statistic * within
    divisor = (60**2 - 12 * 5**2) / (11 * 60)
    subjects = np.repeat(own(12), 5)
    for nesting in (Nesting(own(60), subjects), Nesting(subjects, subjects)):
        found = limits_of_agreement(repeats.ravel(), nesting)
        assert found["bias"].value == pytest.approx(repeats.mean())
        assert found["sd"].value == pytest.approx(((between - within) / divisor + within) ** 0.5)


@pytest.mark.parametrize("subjects", [own(20), own(10) * 2, ["one"] * 20])
def test_a_long_clip_weighs_as_much_as_a_still(subjects):
    scan = np.repeat(np.arange(20), [300] + [1] * 19)
    first, second = np.random.default_rng(0).normal(3, 0.3, (2, 20))
    stills, clip = Nesting(own(20), subjects), Nesting(scan.astype(str), np.array(subjects)[scan])
    expected = differences(first, second, stills) | intraclass_correlations(np.c_[first, second], stills)
    found = differences(first[scan], second[scan], clip) | intraclass_correlations(np.c_[first, second][scan], clip)
    for name in expected:
        assert found[name].value == pytest.approx(expected[name].value, abs=1e-3)


def test_the_intervals_cover_the_truth_with_a_clip_among_stills():
    random, scan = np.random.default_rng(2), np.repeat(np.arange(20), [300] + [1] * 19)
    nesting, sd = Nesting(scan.astype(str), scan.astype(str)), np.hypot(0.3, 0.1)
    studies = [random.normal(0, 0.3, 20)[scan] + random.normal(0, 0.1, len(scan)) for _ in range(400)]
    found = [differences(each, 0, nesting) for each in studies]
    assert np.mean([each["sd"].value for each in found]) == pytest.approx(sd, rel=0.03)
    for name, true in {"bias": 0, "sd": sd, "lower_limit": -1.96 * sd, "upper_limit": 1.96 * sd, "rmse": sd}.items():
        assert 0.91 <= np.mean([each[name].low < true < each[name].high for each in found]) <= 0.98


def test_too_little_data_gives_no_number():
    assert np.isnan(differences(WRIGHT[:1], MINI[:1], apart(1))["sd"].value)
    assert np.isnan(differences(WRIGHT[:0], MINI[:0], apart(0))["rmse"].value)
    assert np.isnan(intraclass_correlations(np.full((8, 2), 2.3), apart(8))["icc"].value)
    four_subjects = mean_by_subject(WRIGHT[:16], own(4) * 4)
    assert four_subjects.value == WRIGHT[:16].mean()
    assert np.isnan(four_subjects.low)


def test_copies_of_one_subjects_scans_do_not_narrow_the_interval():
    once, tenfold = mean_by_subject(WRIGHT, own(17)), mean_by_subject(np.tile(WRIGHT, 10), own(17) * 10)
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))


def test_intervals_cover_the_truth_with_few_subjects_and_correlated_scans():
    random, covered = np.random.default_rng(1), 0
    for _ in range(200):
        found = mean_by_subject(np.tile(random.normal(size=10), 6) + random.normal(0, 0.5, 60), own(10) * 6)
        covered += found.low < 0 < found.high
    assert 180 <= covered <= 198


def test_the_rmse_of_each_subject():
    found = rmse_of_each_subject(np.array([3.0, 5, 0]), Nesting(own(3), ["a", "b", "a"]))
    assert found == pytest.approx([4.5**0.5, 5])


masks = arrays(bool, (7, 9)).filter(np.any)


@given(masks, masks)
def test_overlaps_equal_scikit_learns(a, b):
    assert dice(a, b) == pytest.approx(metrics.f1_score(a.ravel(), b.ravel()))
    assert jaccard(a, b) == pytest.approx(metrics.jaccard_score(a.ravel(), b.ravel()))


@given(masks, masks, st.floats(0.1, 3))
def test_the_hausdorff_distance_equals_scipys_on_masks_that_are_all_edge(a, b, row_mm):
    a, b = (np.kron(mask, [[1, 0], [0, 0]]).astype(bool) for mask in (a, b))
    one, other = (np.argwhere(mask) * (row_mm, 0.5) for mask in (a, b))
    expected = max(directed_hausdorff(one, other)[0], directed_hausdorff(other, one)[0])
    assert surface_distances(a, b, (row_mm, 0.5)).hausdorff_mm == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(20, 30), (1, 20, 30), (6, 9, 12)])
def test_edges_are_what_erosion_takes_away(shape):
    first, second = np.random.default_rng(0).random((2, *shape)) < 0.9
    first[..., :4], second[..., 5:, :] = False, False
    one, other = (np.argwhere(mask.squeeze() & ~binary_erosion(mask.squeeze())) for mask in (first, second))
    distances = np.linalg.norm(one[:, None] - other, axis=2)
    found = surface_distances(first, second, [1] * len(shape))
    expected = np.max([np.percentile(distances.min(axis), (100, 95)) for axis in (0, 1)], axis=0)
    assert (found.hausdorff_mm, found.hausdorff95_mm) == pytest.approx(expected)


def test_the_95th_centile_forgives_a_speck_and_slices_keep_their_thickness():
    box = np.zeros((8, 60, 60), bool)
    box[2:5, 10:40, 10:40] = True
    specked = box.copy()
    specked[3, 20, 55] = True
    found = surface_distances(box[3:4], specked[3:4], (4, 0.5, 0.5))
    assert (found.hausdorff_mm, found.hausdorff95_mm) == (8, 0)
    assert surface_distances(box, np.roll(box, 1, axis=0), (4, 0.5, 0.5)).hausdorff95_mm == 4


def test_empty_or_mismatched_masks():
    empty, full = np.zeros((3, 3), bool), np.ones((3, 3), bool)
    assert np.isnan(dice(empty, empty))
    assert dice(empty, full) == 0
    assert surface_distances(empty, full, (1, 1)) is None
    with pytest.raises(UsageError, match="shapes"):
        dice(full, full[:1])


def test_subjects_are_split_70_15_15():
    parts = split_subjects(own(20) * 3, seed=0)
    assert [list(parts.values()).count(part) for part in ("training", "validation", "test")] == [14, 3, 3]
    assert parts == split_subjects(own(20)[::-1], seed=0) != split_subjects(own(20), seed=1)
    with pytest.raises(UsageError, match="only 2"):
        split_subjects(["a", "b", "a"], seed=0)


def test_every_blind_reader_has_a_time_and_the_saving_needs_scans_timed_both_ways():
    manual_s = {"ann": {"a": 60, "b": 140, "c": 400, "d": 0}, "bob": {"c": 50}}
    ann, bob = time_rows({"a": 30, "b": 40, "d": 5}, manual_s, {file: file for file in "abcd"})
    names = "scans", "manual_s", "median_s", "total_s", "scans_both_ways", "assisted_s", "saved_percent"
    assert [ann[name] for name in names] == pytest.approx([3, 200, 140, 600, 2, 35, 65])
    assert [bob[name] for name in names] == pytest.approx([1, 50, 50, 50, 0, np.nan, np.nan], nan_ok=True)
