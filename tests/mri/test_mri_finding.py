from dataclasses import replace

import numpy as np
import pytest
from mri_studies import study, tracked

import bladderwall as bw
from bladderwall.errors import ScanError
from bladderwall.evaluation.shapes import dice, jaccard
from bladderwall.methods import Method
from bladderwall.mri.records import GROWTH, LUMEN, WALL
from bladderwall.mri.tracking import retrack, track_series, track_start
from bladderwall.scans import SliceOutline


@pytest.mark.parametrize("protocol", ["filling", "t2", "intravenous"])
@pytest.mark.parametrize("orientation", ["axial", "coronal", "sagittal"])
def test_the_bladder_is_found_with_no_outline(protocol, orientation):
    simulated = study(protocol=protocol, orientation=orientation, time_points=2)
    tracking = track_series(simulated.series)
    assert tracking.status == "ok"
    assert jaccard(tracking.labels > 0, simulated.labels > 0) > 0.9


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_the_order_in_which_a_file_keeps_its_voxels_does_not_matter(turns):
    series = study(time_points=1).series
    quarter = np.array([[0, -1, 0, 87], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    affine = series.affine @ np.linalg.matrix_power(quarter, turns)
    turned = replace(series, voxels=np.rot90(series.voxels, turns, (2, 3)), affine=affine)
    labels = np.rot90(track_series(turned).labels, -turns, (2, 3))
    assert jaccard(labels > 0, track_series(series).labels > 0) > 0.99


def test_it_is_found_off_centre_in_a_wide_field():
    simulated = study(time_points=1, size=200, pixel_mm=1.6, slices=14, slice_mm=6)
    voxels, truth = (np.roll(part, (45, -50), (2, 3)) for part in (simulated.series.voxels, simulated.labels))
    assert jaccard(track_series(replace(simulated.series, voxels=voxels)).labels > 0, truth > 0) > 0.88


def test_a_bladder_that_is_half_outside_the_slab_is_found_and_flagged():
    simulated = study(time_points=1)
    tracking = track_series(replace(simulated.series, voxels=simulated.series.voxels[:, 12:]))
    assert jaccard(tracking.labels > 0, simulated.labels[:, 12:] > 0) > 0.88
    assert "cut_by_edge" in tracking.flags


@pytest.mark.parametrize("content", ["blank", "noise", "pelvis"])
def test_a_series_with_no_bladder_says_so(content):
    series = study(protocol="t2", orientation="axial", time_points=1, slices=40).series
    noise = np.random.default_rng(0).uniform(0, 900, (2, 8, 64, 64)).astype(np.float32)
    voxels = {"blank": 0 * noise, "noise": noise, "pelvis": series.voxels[:, -8:]}[content]
    tracking = bw.track(replace(series, voxels=voxels, times_s=None)).tracking
    assert tracking.status == "no_bladder"
    assert not tracking.labels.any()


def test_of_two_bladders_either_is_doubtful_until_one_is_outlined():
    simulated = study(time_points=1)
    twins = replace(simulated.series, voxels=np.tile(simulated.series.voxels, 2))
    unaided = track_series(twins)
    assert (unaided.status, "bladder_unsure" in unaided.flags) == ("doubtful", True)
    assert retrack(twins, unaided, []).flags == unaided.flags
    start = replace(simulated.start, mask=np.pad(simulated.start.mask, ((0, 0), (88, 0))))
    aided = track_series(twins, [start])
    assert (aided.status, aided.flags) == ("ok", ())
    assert not aided.labels[..., :88].any()


def test_an_outline_of_something_else_is_kept_and_doubted():
    simulated, mask = study(), np.zeros((88, 88), bool)
    mask[2:16, 2:18] = True
    tracking = track_series(simulated.series, [replace(simulated.start, mask=mask)])
    assert np.array_equal(tracking.labels[0, simulated.start.slice] > 0, mask)
    assert (tracking.status, "bladder_elsewhere" in tracking.flags) == ("doubtful", True)


def test_the_papers_method_needs_an_outline():
    with pytest.raises(ScanError, match="no outline to start from"):
        track_series(study().series, method=Method("paper"))


@pytest.mark.parametrize("slices", ["one", "all"])
def test_a_mask_of_the_lumen_gives_the_same_curve(slices):
    simulated = study()
    lumen = simulated.labels[0] == LUMEN
    if slices == "one":
        lumen[np.arange(len(lumen)) != simulated.start.slice] = False
    grown, usual = (bw.track(simulated.series, start=start) for start in (lumen, simulated.start))
    assert (grown.tracking.status, "start_was_lumen" in grown.flags) == ("ok", True)
    assert "start_was_lumen" not in usual.flags
    assert (grown.tracking.labels[0][lumen] == LUMEN).all()
    assert grown.enhancement() == pytest.approx(usual.enhancement(), abs=8)


def test_a_catheter_left_out_of_a_mask_of_the_lumen_is_not_wall():
    simulated = study()
    index = simulated.start.slice
    lumen = simulated.labels[0, index] == LUMEN
    lumen[42:46, 42:46] = False
    labels = track_start(simulated.series, [SliceOutline(0, index, lumen)])[1].labels
    assert (labels[0, index, 42:46, 42:46] == LUMEN).all()


def test_a_readers_outline_on_the_inner_edge_is_kept_and_doubted():
    simulated = study()
    start = replace(simulated.start, mask=simulated.labels[0, simulated.start.slice] == LUMEN)
    tracking = track_series(simulated.series, [start])
    assert np.array_equal(tracking.labels[0, start.slice] > 0, start.mask)
    assert (tracking.status, "on_inner_edge" in tracking.flags) == ("doubtful", True)


def test_a_mass_on_the_wall_is_a_growth_and_a_plain_wall_has_none():
    simulated = study(protocol="t2", orientation="axial", time_points=1)
    voxels, labels, index = simulated.series.voxels.copy(), simulated.labels[0], simulated.start.slice
    row = int(np.flatnonzero(labels[index, :, 44] == LUMEN)[-1]) - 4
    z, y, x = np.indices(labels.shape)
    mass = (np.hypot(4 * (z - index), 1.4 * np.hypot(y - row, x - 44)) < 12) & (labels == LUMEN)
    voxels[0, mass] *= 0.45
    assert dice(track_series(replace(simulated.series, voxels=voxels)).labels[0] == GROWTH, mass) > 0.75
    assert set(np.unique(tracked().labels)) == {0, LUMEN, WALL}


def test_an_outline_at_one_end_gives_the_whole_bladder():
    simulated = study(time_points=1)
    end = int(np.flatnonzero((simulated.labels[0] == LUMEN).any(axis=(1, 2)))[0])
    tracking = track_series(simulated.series, [SliceOutline(0, end, simulated.labels[0, end] > 0)])
    assert jaccard(tracking.labels > 0, simulated.labels > 0) > 0.9


def test_an_outline_of_a_loop_that_passes_for_a_small_bladder_is_doubted():
    simulated, index = study(time_points=1), study(time_points=1).start.slice
    voxels = np.pad(simulated.series.voxels, ((0, 0), (0, 0), (0, 0), (0, 44)), "edge")
    voxels[:, index - 5 : index + 6, 22:66, 88:] = simulated.series.voxels[:, index % 2 :: 2, ::2, ::2]
    mask = np.pad(simulated.start.mask[::2, ::2], ((22, 22), (88, 0)))
    tracking = track_series(replace(simulated.series, voxels=voxels), [SliceOutline(0, index, mask)])
    assert (tracking.status, "bladder_elsewhere" in tracking.flags) == ("doubtful", True)


def test_a_loop_that_is_found_before_contrast_is_doubted_once_the_bladder_shows():
    hard = {"size": 96, "slices": 26, "wall_mm": 2.5, "difficulty": 0.8}
    simulated = bw.simulate_study(5017, protocol="intravenous", orientation="axial", time_points=3, **hard)
    tracking = track_series(simulated.series)
    assert tracking.status == "doubtful" or jaccard(tracking.labels > 0, simulated.labels > 0) > 0.9
