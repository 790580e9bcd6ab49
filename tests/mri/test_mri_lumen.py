import numpy as np
import pytest
from mri_studies import ball

from bladderwall.mri.growths import drop_stray_growths
from bladderwall.mri.lumen import cover_poles, mend_lumen
from bladderwall.mri.records import GROWTH, LUMEN, WALL


@pytest.mark.parametrize("mistake", ["air", "a grey slice", "a catheter"])
def test_what_only_looks_like_wall_is_lumen_unless_a_person_said_otherwise(mistake):
    series, tracking = ball([200], [900])
    labels = tracking.labels.copy()
    if mistake == "air":
        series.voxels[0, 23:][labels[0, 23:] == LUMEN] = 10
        labels[0, 23:][labels[0, 23:] == LUMEN] = WALL
        labels[0, 23:26, 31:33, 31:33] = LUMEN
    elif mistake == "a grey slice":
        labels[0, 15][labels[0, 15] == LUMEN] = WALL
    else:
        labels[0, 12:18, 30:34, 30:34] = GROWTH
    kept = labels.copy()
    mend_lumen(series, kept, range(32))
    assert np.array_equal(kept, labels)
    mend_lumen(series, labels, ())
    assert (labels != tracking.labels).sum() < 0.1 * (kept != tracking.labels).sum()


def test_a_thick_dark_wall_and_a_growth_on_it_stay():
    series, tracking = ball([40], [900], wall_mm=9)
    labels = tracking.labels
    labels[0, 14:18, 30:34, 42:50] = GROWTH
    before = labels.copy()
    mend_lumen(series, labels, ())
    drop_stray_growths(series, labels)
    assert np.array_equal(labels, before)


def test_a_growth_that_is_seldom_there_is_dropped():
    series, tracking = ball([200] * 3, [900] * 3)
    tracking.labels[1, 14:18, 30:34, 44:52] = GROWTH
    drop_stray_growths(series, tracking.labels)
    assert GROWTH not in tracking.labels


def test_a_thick_wall_covers_the_lumen_at_the_poles():
    series, tracking = ball([200], [200])
    labels = tracking.labels.copy()
    labels[0, np.flatnonzero(labels[0].any(axis=(1, 2)))[0], 30:34, 30:34] = LUMEN
    mend_lumen(series, labels, ())
    assert np.array_equal(labels, tracking.labels)


def test_bright_urine_is_not_turned_into_wall_to_cover_a_pole():
    series, tracking = ball([200], [900])
    labels = tracking.labels.copy()
    labels[0, 24:] = 0
    cut = labels.copy()
    mend_lumen(series, labels, ())
    assert (cut[0, 23] == LUMEN).sum() > 200 and np.array_equal(labels, cut)


def test_a_guessed_pole_grows_to_close_the_lumen():
    _, tracking = ball([200], [200])
    labels, confidence = tracking.labels.copy(), tracking.confidence
    labels[0, :5], labels[0, 5, :, :32] = 0, 0
    guessed = labels.copy()
    cover_poles(labels, confidence)
    assert np.array_equal(labels, guessed)
    confidence[0, 5] = 0.2
    cover_poles(labels, confidence)
    assert (labels[0, 5][labels[0, 6] == LUMEN] == WALL).all() and np.array_equal(labels[0, 6:], guessed[0, 6:])


@pytest.mark.parametrize(("width_px", "times", "is_kept"), [(4, 3, False), (4, 5, True), (10, 3, True)])
def test_a_small_growth_must_be_there_nearly_all_the_time(width_px, times, is_kept):
    series, tracking = ball([200] * 5, [900] * 5)
    tracking.labels[:times, 14:18, 30:34, 42 : 42 + width_px] = GROWTH
    drop_stray_growths(series, tracking.labels)
    assert (GROWTH in tracking.labels) == is_kept
