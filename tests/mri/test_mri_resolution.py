from dataclasses import replace

import numpy as np
import pytest
from mri_studies import ball

from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import LUMEN
from bladderwall.mri.resolution import Resolution


def acquired(voxels, *, x, y, roll_off, noise):
    """As a scanner would give them, noise included."""
    noisy = voxels + np.random.default_rng(0).normal(0, noise, voxels.shape)
    down, along = (2 * np.abs(np.fft.fftfreq(voxels.shape[axis])) / share for axis, share in ((-2, y), (-1, x)))
    gain = np.outer(*((reach <= 1) * np.exp(-roll_off * reach**2) for reach in (down, along)))
    return np.abs(np.fft.ifft2(np.fft.fft2(noisy) * gain)).astype(np.float32)


@pytest.mark.parametrize(("x", "y", "roll_off"), [(1, 1, 0), (0.7, 1, 0), (0.9, 0.8, 0.6), (1, 1, 1.2)])
def test_the_acquired_frequencies_and_the_filter_are_read_from_the_pictures(x, y, roll_off):
    series, tracking = ball([300], [900])
    voxels = acquired(series.voxels[0], x=x, y=y, roll_off=roll_off, noise=15)
    found = Resolution.of(voxels, voxels, tracking.labels[0] == LUMEN)
    assert (found.x, found.y) == pytest.approx((x, y), abs=0.1)
    assert found.roll_off == pytest.approx(roll_off, abs=0.25)


def test_too_little_urine_or_no_noise_shows_no_filter():
    series, tracking = ball([300], [900])
    soft = acquired(series.voxels[0], x=1, y=1, roll_off=1, noise=15)
    assert Resolution.of(soft, soft, np.zeros(soft.shape, bool)).roll_off == 0
    assert Resolution.of(series.voxels[0], series.voxels[0], tracking.labels[0] == LUMEN).roll_off == 0


def test_a_scanners_smoothing_is_not_taken_for_enhancement():
    series, tracking = ball([250, 250], [150, 1400], wall_mm=3.6)
    soft = replace(series, voxels=acquired(series.voxels, x=0.8, y=0.8, roll_off=1.2, noise=10))
    wall = measure_enhancement(soft, tracking).curve("wall")
    assert wall.uncorrected_percent[1] > 20
    assert abs(wall.enhancement_percent[1]) < 8
