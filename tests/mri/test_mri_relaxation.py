"""T1, ΔR1 and concentration, against pulse-by-pulse simulation and OSIPI's reference values."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mri_studies import ball

import bladderwall as bw
from bladderwall.acquisition import Acquisition
from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import LUMEN, WALL
from bladderwall.scans import FlipSeries

SPOILED = Acquisition("spoiled_gradient_echo", tr_s=0.005, flip_deg=15)
SPIN_ECHO = Acquisition("spin_echo", tr_s=0.7, te_s=0.01, flip_deg=90)
ANGLES = (2, 5, 10, 20)


def pulsed(t1_s, taken):
    """The signal after many repetitions, with no use of the equations under test."""

    def relaxed(along, time_s):
        return 1 + (along - 1) * np.exp(-time_s / t1_s)

    flip, along = np.radians(taken.flip_deg), 1.0
    for _ in range(20 if taken.pulse_sequence == "spin_echo" else 5000):
        along *= np.cos(flip)
        if taken.pulse_sequence == "spin_echo":
            along = relaxed(-relaxed(along, taken.te_s / 2), taken.tr_s - taken.te_s / 2)
        else:
            along = relaxed(along, taken.tr_s)
    return 10_000 * along * np.sin(flip)


def enhancing(taken, **stated):
    """A wall of T1 1.4 s whose R1 rises by 0.9 a second, round urine of T1 3.5 s."""
    wall = [pulsed(1 / (1 / 1.4 + rise), taken) for rise in (0, 0.9)]
    series, tracking = ball(wall, [pulsed(3.5, taken)] * 2)
    series.voxels[tracking.labels == 0] = pulsed(0.38, taken)
    return replace(series, acquisition=Acquisition.stated(**stated).over(taken)), tracking


def t1_map(labels):
    return np.select([labels == LUMEN, labels == WALL], [3.5, 1.4], 0.38).astype(np.float32)


def flip_series(labels):
    return FlipSeries(
        np.stack([pulsed(np.array([0.38, 3.5, 1.4]), replace(SPOILED, flip_deg=flip))[labels] for flip in ANGLES]),
        ANGLES,
        SPOILED.tr_s,
    )


@given(st.floats(0.1, 4), st.floats(0.003, 0.02))
def test_a_fit_finds_the_t1_that_made_the_signals(t1_s, tr_s):
    flip, left = np.radians(ANGLES), np.exp(-tr_s / t1_s)
    signal = 900 * np.sin(flip) * (1 - left) / (1 - left * np.cos(flip))
    assert bw.fit_t1(signal, flip_deg=ANGLES, tr_s=tr_s) == pytest.approx(t1_s, rel=1e-3)


def test_a_volume_is_fitted_voxel_by_voxel_and_an_empty_voxel_has_no_t1():
    signal = np.zeros((2, 3, len(ANGLES)))
    signal[0] = [pulsed(1.4, replace(SPOILED, flip_deg=flip)) for flip in ANGLES]
    signal[1, 1] = np.nan
    found = bw.fit_t1(signal, flip_deg=ANGLES, tr_s=0.005)
    assert found[0] == pytest.approx(1.4, rel=1e-3) and np.isnan(found[1]).all()


@pytest.mark.parametrize("taken", [SPOILED, SPIN_ECHO, replace(SPIN_ECHO, flip_deg=70)])
def test_concentration_undoes_each_sequence(taken):
    truth = np.array([0, 0.05, 0.2])
    signal = pulsed(1 / (1 / 1.4 + 4.5 * truth), taken)
    settings = {"flip_deg": taken.flip_deg, "tr_s": taken.tr_s, "pulse_sequence": taken.pulse_sequence}
    found = bw.concentration([*signal, 1e6], baseline_signal=signal[0], t1_s=1.4, relaxivity=4.5, **settings)
    assert found[:3] == pytest.approx(truth, rel=0.02, abs=1e-9) and np.isnan(found[3])


def test_osipis_reference_values(shared_data):
    def rows(name):
        with (shared_data / "mri/osipi" / name).open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    def numbers(cell):
        return np.array(cell.split(), float)

    for row in rows("t1_quiba_data.csv"):
        found = bw.fit_t1(numbers(row["s"]), flip_deg=numbers(row["FA"]), tr_s=numbers(row["TR"]))
        assert 1 / found == pytest.approx(1000 * float(row["R1"]), rel=0.05, abs=0.05)
    for row in rows("SI2Conc_data.csv"):
        names = {"t1_s": "T1base", "flip_deg": "FA", "tr_s": "TR", "relaxivity": "r1"}
        signal, settings = numbers(row["s"]), {name: float(row[column]) for name, column in names.items()}
        found = bw.concentration(signal, baseline_signal=signal[1 : int(row["numbaselinepts"])].mean(), **settings)
        assert found == pytest.approx(numbers(row["conc"]), abs=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tr_s": 5}, "tr_s is in seconds"),
        ({"t1_s": 1400}, "t1_s is in seconds"),
        ({"flip_deg": 0}, "in degrees"),
        ({"flip_deg": np.radians(15)}, "in degrees"),
        ({"relaxivity": 0.0045}, "per millimole and second"),
    ],
)
def test_values_in_another_unit_are_refused(change, message):
    settings = {"baseline_signal": 1, "t1_s": 1.4, "flip_deg": 15, "tr_s": 0.005, "relaxivity": 4.5}
    with pytest.raises(bw.UsageError, match=message):
        bw.concentration([1, 2], **settings | change)
    with pytest.raises(bw.UsageError, match=message):
        Acquisition.stated(**change)


def test_flip_angles_in_radians_give_no_t1():
    with pytest.raises(bw.UsageError, match="in degrees"):
        bw.fit_t1([294, 257, 195, 130], flip_deg=np.radians([3, 6, 9, 15]), tr_s=0.005)


def test_one_flip_angle_gives_no_t1():
    with pytest.raises(bw.UsageError, match="two or more different flip angles"):
        bw.fit_t1([3, 4], flip_deg=[5, 5], tr_s=0.005)


@pytest.mark.parametrize("taken", [SPOILED, SPIN_ECHO])
def test_two_sequences_differ_in_percent_and_agree_in_concentration(taken):
    study = measure_enhancement(*enhancing(taken, t1_s=1.4, relaxivity=4.5))
    for region in ("wall", "anterior"):
        assert study.curve(region).concentration_mmol_l == pytest.approx([0, 0.2], abs=0.01)
    assert study.enhancement()[1] == pytest.approx(101 if taken is SPOILED else 73, abs=4)
    assert study.curve("lumen").delta_r1_per_s is None and "no_t1" in study.curve("lumen").flags


@pytest.mark.parametrize(("source", "name"), [(t1_map, "map"), (flip_series, "flip_angles")])
def test_t1_comes_from_a_map_or_from_flip_angles_unless_the_bladder_has_moved(source, name):
    series, tracking = enhancing(SPOILED)
    curves = measure_enhancement(replace(series, t1_source=lambda: source(tracking.labels[0])), tracking).curves
    assert (curves["wall"].t1_s, curves["lumen"].t1_s) == pytest.approx((1.4, 3.5), rel=0.05)
    assert (curves["wall"].t1_source, curves["wall"].concentration_mmol_l) == (name, None)
    assert curves["wall"].delta_r1_per_s[1] == pytest.approx(0.9, rel=0.07)
    moved = source(np.roll(tracking.labels[0], 6, axis=1))
    wall = measure_enhancement(replace(series, t1_source=lambda: moved), tracking).curve("wall")
    assert wall.delta_r1_per_s is None and "t1_unfit" in wall.flags


@pytest.mark.parametrize(
    "taken",
    [Acquisition(), replace(SPIN_ECHO, flip_deg=None), replace(SPOILED, pulse_sequence="prepared_gradient_echo")],
)
def test_nothing_is_assumed_of_the_sequence(taken):
    series, tracking = enhancing(SPOILED)
    assert "no_sequence" not in measure_enhancement(replace(series, acquisition=taken), tracking).flags
    study = measure_enhancement(replace(series, acquisition=replace(taken, t1_s={"wall": 1.4})), tracking)
    assert "no_sequence" in study.flags and study.curve("wall").delta_r1_per_s is None


def test_a_signal_near_the_most_that_a_sequence_gives_has_no_concentration():
    series, tracking = ball([300, 400, 760], [150] * 3)
    wall = measure_enhancement(replace(series, acquisition=replace(SPIN_ECHO, t1_s={"wall": 1.4})), tracking).curve(
        "wall"
    )
    assert np.isfinite(wall.delta_r1_per_s).tolist() == [True, True, False] and "signal_saturated" in wall.flags
