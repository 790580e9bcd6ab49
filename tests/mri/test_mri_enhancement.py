from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mri_studies import as_tracking, ball, study, tracked
from scipy import stats
from scipy.ndimage import gaussian_filter

import bladderwall as bw
from bladderwall.errors import UsageError
from bladderwall.mri import doubt, regions
from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import GROWTH, LUMEN, REGIONS, RegionOutline
from bladderwall.mri.statistics import shape_flag, summarise
from bladderwall.mri.tracking import retrack

AXIAL = np.diag([-1.25, -1.25, 2.5, 1])
CORONAL = np.array([[1.25, 0, 0, 0], [0, 0, -2.5, 0], [0, -1.25, 0, 0], [0, 0, 0, 1]])
SAGITTAL = np.array([[0, 0, 2.5, 0], [-1.25, 0, 0, 0], [0, -1.25, 0, 0], [0, 0, 0, 1]])


def test_an_impermeable_wall_reads_about_zero_once_corrected():
    wall = measure_enhancement(study(permeable=False).series, tracked(permeable=False)).curves["wall"]
    assert np.abs(wall.enhancement_percent).max() < 12
    assert wall.uncorrected_percent[-1] > 30


def test_a_permeable_wall_and_the_volume_match_the_truth():
    simulated = study()
    measured = measure_enhancement(simulated.series, tracked())
    assert tuple(measured.curves) == REGIONS
    for region, truth in simulated.enhancement_percent.items():
        assert measured.enhancement(region) == pytest.approx(truth, abs=12)
    assert measured.curves["lumen"].volume_ml == pytest.approx(simulated.lumen_ml, rel=0.05)
    assert measured.flags == ()


@pytest.mark.parametrize("affine", [AXIAL, CORONAL, SAGITTAL], ids=["axial", "coronal", "sagittal"])
def test_regions_and_the_map_are_in_patient_coordinates(affine):
    def brighter(right, front, up):
        return 300 * (1.5 + (0.1 * right + 0.4 * front - 0.2 * up) / 27.5)

    measured = measure_enhancement(*ball([300, brighter], [150, 150], affine=affine))
    # Over a hemisphere, a coordinate averages half the radius.
    expected = {"wall": 50, "anterior": 70, "posterior": 30, "right": 55, "left": 45, "dome": 40, "base": 60}
    assert {region: measured.enhancement(region)[1] for region in expected} == pytest.approx(expected, abs=3.5)
    row, column = np.unravel_index(measured.wall_map.enhancement_percent[1].argmax(), regions.MAP_SHAPE)
    assert measured.wall_map.latitude_edges_deg[row] < 0
    assert measured.wall_map.longitude_edges_deg[column] == -30


def test_volume_and_thickness_of_a_sphere():
    curves = measure_enhancement(*ball([300], [150])).curves
    assert curves["lumen"].volume_ml[0] == pytest.approx(4 / 3 * np.pi * 2.5**3, rel=0.01)
    assert curves["wall"].thickness_mm[0] == pytest.approx(5, rel=0.04)
    assert curves["left"].volume_ml + curves["right"].volume_ml == pytest.approx(curves["wall"].volume_ml)
    assert curves["wall"].statistics.peak_percent is None


def test_the_lumens_signal_leaves_out_the_balloon_and_air_but_its_volume_does_not():
    series, tracking = ball([300, 300], [150, 1200])
    plain = measure_enhancement(series, tracking).curves["lumen"]
    series.voxels[1, 12:20, 24:40, 24:40] = 150
    series.voxels[:, 21:][tracking.labels[:, 21:] == LUMEN] = 10
    lumen = measure_enhancement(series, tracking).curves["lumen"]
    assert lumen.signal == pytest.approx([150, 1200], rel=0.01)
    assert np.array_equal(lumen.volume_ml, plain.volume_ml)


def test_a_thinner_wall_is_more_sensitive_to_its_outline():
    thick, thin = (measure_enhancement(*ball([300, 300], [150, 1200], wall_mm=size)) for size in (7, 3.4))
    assert 2 * thick.curves["wall"].sensitivity_points[1] < thin.curves["wall"].sensitivity_points[1]
    assert thick.flags == thin.flags == ()


def test_a_wall_under_two_and_a_half_pixels_has_a_corrected_value_only_beside_dark_urine():
    measured = measure_enhancement(*ball([300, 390, 450], [150, 150, 1200], wall_mm=2.9, times_s=(0, 60, 120)))
    assert measured.flags == ("wall_unresolved", "wall_thin", "reads_low")
    assert measured.enhancement()[1] == pytest.approx(30, abs=4)
    for region in REGIONS[1:]:
        curve = measured.curve(region)
        assert np.isfinite(curve.enhancement_percent).tolist() == [True, True, False]
        assert curve.uncorrected_percent[2] == pytest.approx(50)
        assert curve.statistics.peak_percent is None
    assert np.isnan(measured.wall_map.enhancement_percent[2]).all()
    assert measured.enhancement("lumen")[2] == pytest.approx(700)


@pytest.mark.parametrize(("wall_mm", "urine"), [(2.2, 150), (3.4, 260)], ids=["two pixels", "a faint inner edge"])
def test_a_wall_that_cannot_be_read_at_the_baseline_has_no_corrected_value(wall_mm, urine):
    measured = measure_enhancement(*ball([300, 600], [urine] * 2, wall_mm=wall_mm))
    assert "wall_unresolved" in measured.flags and np.isnan(measured.enhancement()).all()
    assert "reads_low" not in measured.flags
    assert measured.curve("wall").uncorrected_percent[1] == pytest.approx(100)


def test_a_thick_wall_is_measured_only_if_its_inner_edge_shows_at_some_time():
    never, later = (measure_enhancement(*ball([300, level], [280, 280])) for level in (330, 600))
    assert never.flags == ("wall_unresolved",) and np.isnan(never.enhancement()).all()
    assert later.flags == () and later.enhancement()[1] == pytest.approx(100, abs=2)


@pytest.mark.parametrize("aided", [True, False])
def test_a_thin_wall_that_is_outlined_with_its_ring_of_fat_gives_no_value(aided):
    simulated = bw.simulate_study(1, wall_mm=2)
    measured = bw.track(simulated.series, start=simulated.start if aided else None)
    assert measured.status == "doubtful" and "wall_changes" in measured.flags
    assert np.isnan(measured.enhancement()).all() and np.isnan(measured.wall_map.enhancement_percent).all()


@pytest.mark.parametrize("fat", [900, -900], ids=["in phase", "opposed"])
def test_the_black_line_of_opposed_phase_is_not_taken_for_wall(fat):
    series, tracking = ball([300, 540], [150, 150], wall_mm=3.6)
    signed = np.where(tracking.labels > 0, series.voxels, np.float32(fat))
    seen = replace(series, voxels=np.abs(gaussian_filter(signed, (0, 0.3, 0.6, 0.6))))
    wall = measure_enhancement(seen, tracking).curve("wall")
    assert wall.enhancement_percent[1] == pytest.approx(80, abs=8)
    assert wall.signal[0] == pytest.approx(300, rel=0.1)


@pytest.mark.parametrize(
    ("wall", "lumen", "baseline", "flagged"),
    [
        ([300, 300, 450], [150, 150, 900], (0, 1), False),
        ([300, 400, 450], [800, 900, 900], (0,), True),
        ([450, 350, 300], [150, 150, 150], (0,), True),
        ([300, 400, 450], [150, 150, 150], (0, 1), True),
    ],
    ids=["clean", "bright lumen", "washing out", "rising"],
)
def test_a_baseline_that_holds_contrast_is_flagged(wall, lumen, baseline, flagged):
    measured = measure_enhancement(*ball(wall, lumen), baseline=baseline)
    assert ("baseline_has_contrast" in measured.flags) == flagged
    assert measured.enhancement()[2] == pytest.approx(100 * (wall[2] / np.mean(np.take(wall, baseline)) - 1), abs=1)


def test_a_time_point_with_no_bladder_is_not_measured():
    series, tracking = ball([300, 400, 450], [150] * 3, times_s=(0, 60, 120))
    tracking.labels[1] = 0
    curve = measure_enhancement(series, tracking).curves["wall"]
    assert np.isnan([curve.enhancement_percent[1], curve.volume_ml[1]]).all()
    assert curve.statistics.area_percent_min == pytest.approx(50, abs=2)


def test_a_time_point_whose_outline_was_lost_is_not_measured():
    series, tracking = ball([300, 400, 450], [150] * 3)
    tracking.labels[2, :, :, 14:] = 0
    assert np.isfinite(measure_enhancement(series, tracking).curve("wall").volume_ml).all()
    tracking.confidence[2] = 0.3
    assert np.isfinite(measure_enhancement(series, tracking).curve("wall").volume_ml).tolist() == [True, True, False]


def test_a_wall_that_doubles_its_volume_has_been_lost():
    thin, thick = (ball([300], [150], wall_mm=size)[1] for size in (3, 7))
    confidence = np.ones((2, thin.labels.shape[1]), np.float32)
    assert doubt.flags(np.concatenate([thin.labels, thin.labels]), confidence) == ()
    assert doubt.flags(np.concatenate([thin.labels, thick.labels]), confidence) == ("lost_tracking",)


def test_a_wall_may_not_change_its_volume_by_half_unless_it_is_too_thin_to_follow_or_it_happens_once():
    finest, thin, thick = (ball([300], [150], wall_mm=size)[1].labels for size in (2, 4, 6.5))
    assert doubt.wall_changes(np.concatenate([thin, thick]))
    assert not doubt.wall_changes(np.concatenate([finest, thin]))
    assert not doubt.wall_changes(np.concatenate([thin, *[thick] * 11]))


def test_a_growth_that_comes_or_is_taken_for_wall_is_no_change_of_the_wall():
    plain = ball([300], [150])[1].labels
    grown = plain.copy()
    grown[:, :14][plain[:, :14] == LUMEN] = GROWTH
    assert np.sum(grown > LUMEN) > 1.45 * np.sum(plain > LUMEN)
    assert not doubt.wall_changes(np.concatenate([plain, grown]))
    assert not doubt.wall_changes(np.concatenate([np.minimum(grown, 2), grown]))


def test_a_doubt_that_an_erasure_raises_or_settles_decides_whether_the_study_counts():
    series, tracking = ball([300, 300], [150, 150])
    ends = np.flatnonzero(tracking.labels[0].any(axis=(1, 2)))
    tracking.confidence[1, ends[:10]] = 0.2
    lost = retrack(series, tracking, [])
    assert (lost.status, lost.flags) == ("doubtful", ("lost_tracking",))
    nothing = [bw.SliceOutline(1, int(ends[9]), np.zeros((64, 64), bool))]
    unsure = replace(lost, flags=(*lost.flags, "bladder_unsure"))
    assert [retrack(series, each, nothing, *nothing).status for each in (lost, unsure)] == ["ok", "doubtful"]


def test_a_noisy_curve_that_stays_up_enhances():
    zigzag = np.array([-1, -5, -2, 5.5, 9, 23, 12, 28, 24, 14, 28, 15, 28])
    assert shape_flag(zigzag, 0) != "no_enhancement"
    assert shape_flag(np.resize([0.0, 14.0], 13), 0) == "no_enhancement"


def test_one_slice_has_no_halves_across_its_plane():
    series, tracking = ball([300, 450], [150, 150], affine=CORONAL)
    measured = measure_enhancement(
        replace(series, voxels=series.voxels[:, 15:16]), as_tracking(tracking.labels[:, 15:16])
    )
    assert np.isnan([measured.enhancement("anterior"), measured.enhancement("posterior")]).all()
    assert measured.enhancement("dome")[1] == pytest.approx(50, abs=2)


def test_a_series_of_unknown_orientation_has_a_wall_but_no_halves():
    series, tracking = ball([300, 450], [150, 150])
    measured = measure_enhancement(replace(series, flags=("orientation_unknown",)), tracking)
    assert measured.enhancement("wall")[1] == pytest.approx(50, abs=3)
    assert all(np.isnan(measured.enhancement(half)).all() for half in regions.HALVES)


def test_wrong_calls_name_the_choices():
    series, tracking = ball([300], [150])
    with pytest.raises(UsageError, match="from 0 to 0"):
        measure_enhancement(series, tracking, baseline=[1])
    with pytest.raises(UsageError, match="choose one of lumen, wall"):
        measure_enhancement(series, tracking).enhancement("front")


def test_statistics_of_a_worked_example():
    voxels = np.random.default_rng(0).gamma(2, size=500)
    curve, sensitivity = np.array([-1.0, 0, 30, 40, 20]), np.array([0.0, 0, 3, 1, 2])
    found = summarise(curve, sensitivity, voxels, times_s=(0, 60, 120, 240, 300), start=1)
    assert (found.peak_percent, found.time_to_peak_s, found.slope_percent_per_min) == (40, 180, 30)
    assert (found.area_percent_min, found.sensitivity_points) == (15 + 70 + 30, 3)
    assert (found.skewness, found.kurtosis) == pytest.approx((stats.skew(voxels), stats.kurtosis(voxels)))
    untimed = summarise(curve, sensitivity, voxels, times_s=None, start=1)
    assert untimed == replace(found, time_to_peak_s=None, slope_percent_per_min=None, area_percent_min=None)


@given(st.tuples(*[st.floats(0.01, 50) | st.floats(-50, -0.01)] * 3))
def test_every_direction_falls_in_a_patch_of_its_own_octant(offset):
    patch = regions.patch_of(np.array([offset]))[0]
    assert np.array_equal(np.sign(regions.patch_directions()[patch]), np.sign(offset))


@pytest.mark.parametrize("replaces_wall", [False, True])
def test_a_growth_has_its_own_volume_and_curve_and_stays_out_of_the_walls(replaces_wall):
    series, tracking = ball([300, 360], [150, 150])
    plain = measure_enhancement(series, tracking).curve("anterior")
    z, y, x = np.indices(tracking.labels.shape[1:])
    near = np.linalg.norm([2.5 * (z - 15.5), 1.25 * (y - 51), 1.25 * (x - 31.5)], axis=0) < 14
    growth = near & (tracking.labels[0] > 0 if replaces_wall else tracking.labels[0] == LUMEN)
    tracking.labels[:, growth], series.voxels[:, growth] = GROWTH, [[350], [875]]
    curves = measure_enhancement(series, tracking).curves
    assert curves["growth"].volume_ml == pytest.approx(growth.sum() * 1.25**2 * 2.5 / 1000)
    assert curves["growth"].enhancement_percent[1] == pytest.approx(150, abs=1)
    assert curves["anterior"].enhancement_percent[1] == pytest.approx(20, abs=1.5)
    assert curves["anterior"].thickness_mm == pytest.approx(plain.thickness_mm, rel=0.03)
    assert curves["lumen"].signal == pytest.approx(150)
    tracking.labels[0, growth] = LUMEN
    assert measure_enhancement(series, tracking).curve("growth").flags == ("no_baseline_signal",)


def test_a_muscle_leaves_out_what_the_bladder_covers():
    series, tracking = ball([300, 450], [150, 900])
    index = int((tracking.labels[0] > 0).sum(axis=(1, 2)).argmax())
    band = np.zeros((64, 64), bool)
    band[30:34, :32] = True
    series.voxels[:, index, band & (tracking.labels[0, index] == 0)] = [[200], [220]]
    muscle = measure_enhancement(series, tracking, drawn=[RegionOutline("muscle", 0, index, band)]).curve("muscle")
    assert muscle.enhancement_percent[1] == pytest.approx(10)
    within = [RegionOutline("muscle", 0, index, tracking.labels[0, index] == LUMEN)]
    assert np.isnan(measure_enhancement(series, tracking, drawn=within).curve("wall").muscle_ratio).all()


def test_drawn_regions_get_curves_and_a_muscle_is_the_reference():
    series, tracking = ball([300, 450], [150, 150])
    corner = np.zeros((64, 64), bool)
    corner[:5, :6] = True
    series.voxels[:, 3, corner], series.voxels[:, 4, corner] = [[200], [225]], [[100], [300]]
    drawn = [RegionOutline("Muscle", 0, 3, corner), RegionOutline("node", 1, 4, corner)]
    curves = measure_enhancement(series, tracking, drawn=drawn).curves
    assert [curves[name].enhancement_percent[1] for name in ("muscle", "node")] == pytest.approx([12.5, 200])
    assert curves["node"].volume_ml == pytest.approx(30 * 1.25**2 * 2.5 / 1000)
    assert curves["wall"].muscle_ratio == pytest.approx([1.5, 2], rel=0.02)
    with pytest.raises(UsageError, match="does not lie on"):
        measure_enhancement(series, tracking, drawn=[RegionOutline("node", 0, 32, corner)])


def test_a_first_time_point_before_the_steady_state_is_no_baseline():
    settling = ball([310, 300, 300, 390, 450, 450], [240] + [150] * 5, times_s=(0, 10, 20, 30, 40, 50))
    chosen, named = measure_enhancement(*settling), measure_enhancement(*settling, baseline=[0])
    assert (chosen.baseline, chosen.flags) == ((1, 2), ("starts_unsteady",))
    assert chosen.enhancement("lumen") == pytest.approx([np.nan, 0, 0, 0, 0, 0], abs=0.1, nan_ok=True)
    assert (named.baseline, named.flags) == ((0,), ("baseline_unsteady",))


@pytest.mark.parametrize(
    ("wall", "times_s"),
    [([300, 420, 450, 450], (0, 20, 40, 60)), ([300] * 4, (0, 240, 480, 720))],
    ids=["contrast", "late"],
)
def test_the_only_time_point_before_contrast_stays_the_baseline(wall, times_s):
    assert measure_enhancement(*ball(wall, [200, 150, 150, 150], times_s=times_s)).baseline == (0,)


def test_a_half_beyond_the_slab_has_no_values():
    series, tracking = ball([300, 450], [150, 150])
    curves = measure_enhancement(
        replace(series, voxels=series.voxels[:, :18]), as_tracking(tracking.labels[:, :18])
    ).curves
    assert [name for name, curve in curves.items() if "outside_scan" in curve.flags] == ["dome"]
    assert np.isnan([curves["dome"].enhancement_percent, curves["dome"].thickness_mm, curves["dome"].volume_ml]).all()
    assert curves["base"].enhancement_percent[1] == pytest.approx(50, abs=2)


@pytest.mark.parametrize(
    ("curve", "time_to_peak_s", "has_spread"),
    [([0, 20, 40, 30, 25], 120, True), ([0, 20, 30, 36, 35.5], None, True), ([0, 3, -2, 4, 1], None, False)],
    ids=["past its peak", "still rising", "flat"],
)
def test_statistics_that_a_curve_does_not_support_are_left_out(curve, time_to_peak_s, has_spread):
    voxels = np.random.default_rng(0).gamma(2, size=50)
    found = summarise(np.array(curve, float), np.zeros(5), voxels, times_s=(0, 60, 120, 180, 240), start=0)
    assert (found.time_to_peak_s, found.skewness is not None) == (time_to_peak_s, has_spread)


def test_noise_is_seldom_taken_for_enhancement():
    noise = np.random.default_rng(0).normal(0, 6, (400, 15))
    noise -= noise[:, :1]
    assert np.mean([shape_flag(each, 0) != "no_enhancement" for each in noise]) < 0.1
    assert np.mean([shape_flag(each + np.linspace(0, 50, 15), 0) != "no_enhancement" for each in noise]) > 0.95


def test_a_single_volume_has_thickness_and_no_enhancement():
    measured = measure_enhancement(*ball([300], [2000]))
    assert measured.flags == () and np.isnan(measured.enhancement()).all()
    assert measured.wall_map.thickness_mm == pytest.approx(5, rel=0.15)
    assert measure_enhancement(*ball([300], [2000], wall_mm=2.4)).flags == ("wall_thin",)


def test_a_spike_of_noise_is_no_peak_of_a_curve_that_climbs_on():
    climbing = np.array([1, -2, 2, 5, 10, 23, 10, 30, 35, 21, 26, 19, 33.0])
    assert shape_flag(climbing, 0) == "still_rising"
    assert shape_flag(np.array([0, 10, 25, 40, 50, 46, 42, 40, 39, 39, 40, 40, 41.0]), 0) is None


def test_the_slice_before_an_erased_one_closes_the_lumen():
    series, tracking = ball([300], [150])
    first = int(np.flatnonzero((tracking.labels[0] == LUMEN).any(axis=(1, 2)))[0])
    nothing = bw.SliceOutline(0, first + 1, np.zeros((64, 64), bool))
    end = retrack(series, tracking, [nothing], nothing).labels[0, first + 2]
    assert end.any() and LUMEN not in end
