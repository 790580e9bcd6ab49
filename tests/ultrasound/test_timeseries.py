import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bladderwall.errors import UsageError
from bladderwall.ultrasound.micromotion import measure_micromotion
from bladderwall.ultrasound.records import Caliper, FrameMeasurement, Wall
from bladderwall.ultrasound.timeseries import Spread, summarise, tally_regions

POINTS = np.zeros((2, 2), np.float32)


def frame(index, area_px=1000.0, bwt_mm=3.0, quality=0.9, flags=(), timed=True):
    site = Caliper(POINTS, bwt_mm)
    wall = Wall(bwt_mm, 0.1, None, None, 20.0, (None, site, None), POINTS, POINTS) if bwt_mm and area_px else None
    outline = POINTS if area_px else None
    return FrameMeasurement(0, index, index / 2 if timed else None, outline, area_px, area_px, wall, quality, flags)


def summary(*frames):
    return summarise(iter(frames))


def times(seconds, rate_hz=10):
    return np.arange(0, seconds, 1 / rate_hz)


def sine(times_s, per_minute, amplitude_mm):
    return amplitude_mm * np.sin(2 * np.pi * times_s * per_minute / 60 + 1)


def noise(times_s, seed, sd_mm=0.05):
    return np.random.default_rng(seed).normal(3, sd_mm, len(times_s))


def test_the_best_frame_is_large_trusted_and_has_a_wall():
    assert summary(frame(0, 800), frame(1, 1000), frame(2, 1000)).best_frame == 1
    assert summary(frame(0, 1000, quality=0.3), frame(1, 800)).best_frame == 1
    assert summary(frame(0, 1000, bwt_mm=None), frame(1, 800)).best_frame == 1
    assert summary(frame(0, 2000, flags=("repeated_frame",)), frame(1, 800)).best_frame == 1
    front = ("front_wall_only",)
    assert summary(frame(0, 2000, quality=0.8, flags=front), frame(1, 800, flags=front)).best_frame == 1
    assert summary(frame(0, None), frame(1, None)).best_frame is None


def test_frozen_and_empty_frames_are_counted_but_move_no_statistic():
    frozen = [frame(k, bwt_mm=9, flags=("repeated_frame",)) for k in range(4, 10)]
    found = summary(frame(0, bwt_mm=2), frame(1, None), frame(2, bwt_mm=3), frame(3, bwt_mm=4), *frozen)
    assert (found.frames, found.frames_with_bladder, found.repeated_frames, found.duration_s) == (10, 9, 6, 4.5)
    assert found.spreads["bwt_mm"] == Spread(3, pytest.approx(2.1), pytest.approx(3.9))
    assert found.median("dwt_mm") is None
    assert found.micromotion.verdict == "too_short"


def test_a_still_has_no_motion_and_an_empty_stream_is_refused():
    still = summary(frame(0))
    assert (still.spreads["bwt_mm"], still.best_frame) == (Spread(3, 3, 3), 0)
    assert still.micromotion is still.median("strain_percent") is still.duration_s is None
    with pytest.raises(UsageError, match="only once"):
        summary()


def test_strain_counts_from_the_first_second_with_a_wall():
    thickness = [None, None, 2, 2, 2, 3, None, 1.5]
    strain = tally_regions(frame(k, bwt_mm=bwt_mm) for k, bwt_mm in enumerate(thickness))[0].curves()["strain_percent"]
    np.testing.assert_allclose(strain, [np.nan, np.nan, 0, 0, 0, 50, np.nan, -25])


def test_a_clip_without_times_or_wall_is_not_tested():
    untimed = summary(*(frame(k, bwt_mm=2 + (k >= 10), timed=False) for k in range(300)))
    assert (untimed.micromotion.verdict, untimed.median("strain_percent")) == ("no_times", 50)
    assert summary(*(frame(k, bwt_mm=None) for k in range(300))).micromotion.verdict == "no_wall"


@given(per_minute=st.floats(1.8, 5.9), seed=st.integers(0, 99), rate_hz=st.sampled_from([2, 10, 30]))
def test_a_swing_is_measured_through_drift_breathing_and_a_gap(per_minute, seed, rate_hz):
    times_s = times(85, rate_hz)
    bwt_mm = noise(times_s, seed) + sine(times_s, per_minute, 0.15) + sine(times_s, 15, 0.1) - times_s / 200
    bwt_mm[(times_s > 30) & (times_s < 36)] = np.nan
    found = measure_micromotion(times_s, bwt_mm)
    assert found.verdict == "present"
    assert found.amplitude_mm == pytest.approx(0.15, abs=0.03)
    assert found.cycles_per_minute == pytest.approx(per_minute, abs=0.15)


def test_still_walls_rarely_raise_an_alarm():
    times_s, alarms = times(85), 0
    for seed in range(40):
        steps = noise(times_s, seed, 1) - 3
        smoothed = np.convolve(steps, 0.05 * 0.8 ** np.arange(30))[: len(steps)]
        for wander_mm in (smoothed, 0.02 * steps.cumsum() + smoothed, smoothed + 0.5 * (times_s > 2 * seed)):
            alarms += measure_micromotion(times_s, 3 + wander_mm).verdict == "present"
    assert alarms <= 2


@pytest.mark.parametrize(
    "change", [lambda t: 0 * t, lambda t: t / 50, lambda t: sine(t, 8, 0.4), lambda t: sine(t, 4, 0.02)],
    ids=["constant", "filling", "breathing", "tiny swing"],
)  # fmt: skip
def test_a_curve_without_noise_is_not_micromotion_for_that(change):
    assert measure_micromotion(times(85), 3 + change(times(85))).verdict == "absent"


def test_a_short_clip_can_show_a_fast_rhythm_but_rule_nothing_out():
    times_s = times(45, 2)
    assert measure_micromotion(times_s, noise(times_s, 0, 0.03) + sine(times_s, 4, 0.15)).verdict == "present"
    still = measure_micromotion(times_s, noise(times_s, 0))
    assert (still.verdict, still.amplitude_mm) == ("too_short", None)
    assert "69 s" in still.message


def test_a_long_clip_that_is_mostly_frozen_is_too_short():
    frames = [frame(k, bwt_mm=3 + 0.2 * np.sin(k / 5), flags=("repeated_frame",) * (k > 40)) for k in range(200)]
    assert summary(*frames).micromotion.verdict == "too_short"


def test_a_spell_of_micromotion_is_found_in_a_long_clip():
    times_s = times(1200)
    found = measure_micromotion(times_s, noise(times_s, 0) + sine(times_s, 3, 0.2) * (abs(times_s - 700) < 160))
    assert found.verdict == "present"
    assert (found.cycles_per_minute, found.amplitude_mm) == pytest.approx((3, 0.2), rel=0.1)
