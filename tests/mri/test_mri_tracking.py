from dataclasses import replace

import cv2
import numpy as np
import pytest
from mri_studies import study, tracked

from bladderwall.errors import ScanError, UsageError
from bladderwall.evaluation.shapes import jaccard
from bladderwall.methods import Method
from bladderwall.models import shipped
from bladderwall.mri.records import LUMEN
from bladderwall.mri.tracking import retrack, track_series
from bladderwall.scans import SliceOutline


def overlaps(labels, truth):
    return [jaccard(found > 0, true > 0) for found, true in zip(labels, truth, strict=True)]


def with_bulge(mask):
    """The mask with a disc on its right edge, and the part that the disc adds."""
    row = int(mask.nonzero()[0].mean())
    disc = cv2.circle(np.zeros(mask.shape, np.uint8), (int(mask[row].nonzero()[0].max()), row), 9, 1, -1) > 0
    return mask | disc, disc & ~mask


@pytest.mark.parametrize(
    "options",
    [{}, {"protocol": "t2", "orientation": "axial"}, {"protocol": "intravenous", "orientation": "sagittal"}],
    ids=["filling", "t2", "intravenous"],
)
def test_one_outline_gives_the_whole_bladder_at_every_time_point(options):
    simulated, tracking = study(**options), tracked(**options)
    assert min(overlaps(tracking.labels, simulated.labels)) > 0.9
    assert min(overlaps(tracking.labels == LUMEN, simulated.labels == LUMEN)) > 0.85
    assert tracking.flags == ()
    assert tracking.models == Method().provenance("mri").models


def test_it_enters_slices_that_the_bladder_reaches_later():
    reached = tracked(orientation="axial").labels.any(axis=(2, 3))
    assert (reached[-1] & ~reached[0]).sum() >= 2


def test_every_outlined_slice_has_a_confidence():
    tracking = tracked()
    assert np.array_equal(np.isfinite(tracking.confidence), tracking.labels.any(axis=(2, 3)))
    assert tracking.confidence[0, study().start.slice] == 1


def test_an_outline_at_a_later_time_is_followed_backwards():
    simulated = study()
    last = SliceOutline(2, simulated.start.slice, simulated.labels[2, simulated.start.slice] > 0)
    steps = []
    tracking = track_series(simulated.series, [last], progress=lambda *step: steps.append(step))
    assert min(overlaps(tracking.labels, simulated.labels)) > 0.9
    assert steps == [(1, 3), (2, 3), (3, 3)]


@pytest.mark.parametrize("shift", [(0, 5, -4), (0, -14, 12), (2, 0, 0)])
def test_it_follows_a_patient_who_moves(shift):
    simulated = study(size=112, slices=26)
    voxels, truth = simulated.series.voxels.copy(), simulated.labels.copy()
    voxels[1:], truth[1:] = (np.roll(part[1:], shift, (1, 2, 3)) for part in (voxels, truth))
    tracking = track_series(replace(simulated.series, voxels=voxels), [simulated.start])
    assert min(overlaps(tracking.labels, truth)) > 0.9


def test_pixels_need_not_be_square():
    simulated = study()
    series = replace(
        simulated.series,
        voxels=simulated.series.voxels.repeat(2, axis=3),
        affine=simulated.series.affine @ np.diag([0.5, 1, 1, 1]),
    )
    tracking = track_series(series, [replace(simulated.start, mask=simulated.start.mask.repeat(2, axis=1))])
    assert min(overlaps(tracking.labels, simulated.labels.repeat(2, axis=3))) > 0.9


@pytest.mark.parametrize("spoil", ["blank", "noise"])
def test_a_time_point_with_no_bladder_is_flagged_and_tracking_recovers(spoil):
    simulated = study()
    voxels = simulated.series.voxels.copy()
    voxels[1] = 0 if spoil == "blank" else np.random.default_rng(0).uniform(0, 900, voxels[1].shape)
    tracking = track_series(replace(simulated.series, voxels=voxels), [simulated.start])
    assert "lost_tracking" in tracking.flags
    assert overlaps(tracking.labels, simulated.labels)[2] > 0.9


@pytest.mark.parametrize("part", [np.s_[:, 8:], np.s_[:, :, :, 28:]], ids=["slices", "columns"])
def test_a_bladder_cut_by_the_edge_is_flagged(part):
    simulated = study()
    truth = simulated.labels[part]
    widest = int((truth[0] > 0).sum(axis=(1, 2)).argmax())
    series = replace(simulated.series, voxels=simulated.series.voxels[part])
    tracking = track_series(series, [SliceOutline(0, widest, truth[0, widest] > 0)])
    assert "cut_by_edge" in tracking.flags
    assert min(overlaps(tracking.labels, truth)) > 0.88


@pytest.mark.parametrize("quickly", [True, False], ids=["retrack", "track again"])
def test_a_correction_is_kept_and_spreads_to_its_neighbours(quickly):
    simulated, before = study(), tracked()
    index = simulated.start.slice + 1
    mask, added = with_bulge(before.labels[2, index] > 0)
    correction = SliceOutline(2, index, mask)
    if quickly:
        after = retrack(simulated.series, before, [simulated.start], correction)
    else:
        after = track_series(simulated.series, [simulated.start, correction])
    assert np.array_equal(after.labels[2, index] > 0, mask)
    assert np.array_equal(after.labels[0, simulated.start.slice] > 0, simulated.start.mask)
    for place in ((2, index - 1), (2, index + 1), (1, index)):
        assert (after.labels[place][added] > 0).mean() > (before.labels[place][added] > 0).mean() + 0.1
    if quickly:
        assert np.array_equal(after.labels[0, :6], before.labels[0, :6])


def test_a_correction_brings_back_a_lost_time_point():
    simulated, whole = study(), tracked()
    labels = whole.labels.copy()
    labels[2] = 0
    correction = SliceOutline(2, simulated.start.slice, simulated.labels[2, simulated.start.slice] > 0)
    after = retrack(simulated.series, replace(whole, labels=labels), [simulated.start], correction)
    assert overlaps(after.labels, simulated.labels)[2] > 0.9
    assert not labels[2].any()


def test_an_empty_outline_ends_the_bladder_there():
    simulated, before = study(), tracked()
    end = int(before.labels[1].any(axis=(1, 2)).nonzero()[0][-1]) - 1
    nothing = SliceOutline(1, end, np.zeros_like(simulated.start.mask))
    for after in (
        retrack(simulated.series, before, [simulated.start], nothing),
        track_series(simulated.series, [simulated.start, nothing]),
    ):
        assert not after.labels[:, end:].any()
        assert after.labels[1, end - 1].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"slice": 40}, "slice 40 of time point 0, but simulated-5 has 22 slices"),
        ({"time_point": -1}, "time point -1"),
        ({"mask": np.ones((5, 5), bool)}, r"shape \(5, 5\)"),
    ],
)
def test_an_outline_that_cannot_be_used_says_why(change, message):
    with pytest.raises(ScanError, match=message):
        track_series(study().series, [replace(study().start, **change)])


def test_a_model_for_another_job_is_refused():
    with pytest.raises(UsageError, match="use it with --method paper"):
        track_series(study().series, [study().start], method=Method.of("auto", shipped("edge_picker").path))


@pytest.mark.parametrize("method", ["auto", "paper"])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[10, 10], np.s_[0, :3]], ids=["all", "one pixel", "corner"])
def test_a_senseless_outline_is_kept_and_flagged(method, part):
    mask = np.zeros_like(study().start.mask)
    mask[part] = True
    tracking = track_series(study().series, [SliceOutline(0, 1, mask)], method=Method(method))
    assert np.array_equal(tracking.labels[0, 1] > 0, mask)
    assert "lost_tracking" in tracking.flags
    assert tracking.status == ("doubtful" if method == "auto" else "ok")


def test_tracking_does_not_run_on_into_an_organ_that_touches_the_pole():
    simulated = study()
    end = int(simulated.labels[0].any(axis=(1, 2)).nonzero()[0][-1])
    voxels = simulated.series.voxels[:1, : end + 1]
    twins = replace(simulated.series, voxels=np.concatenate([voxels, voxels[:, ::-1]], axis=1), times_s=None)
    assert not track_series(twins, [simulated.start]).labels[0, end + 2 :].any()


def test_tracking_does_not_run_on_into_gas_above_the_dome():
    simulated = study(protocol="t2", orientation="axial")
    series, labels = simulated.series, simulated.labels[0]
    voxels, upwards = series.voxels[:1].copy(), int(np.sign(series.affine[2, 2]))
    gas = np.arange(simulated.start.slice + 3 * upwards, len(labels) if upwards > 0 else -1, upwards)
    voxels[0, gas] *= np.where(labels[gas] == LUMEN, np.float32(0.03), 1)
    found = track_series(replace(series, voxels=voxels, times_s=None), [simulated.start]).labels[0]
    assert (labels[gas] == LUMEN).any() and not (found[gas] == LUMEN).any()
