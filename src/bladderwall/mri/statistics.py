"""A curve of enhancement in a few numbers, leaving out those that it does not support."""

import numpy as np

from bladderwall.mri.records import Statistics, ValuesT
from bladderwall.mri.unmixing import Values
from bladderwall.vocabulary import Flag

_LEAST_PEAK_PERCENT, _LEAST_PEAK_OVER_NOISE = 10.0, 4.5
"""The peak is the highest of many noisy values, and S₀ is noisy too."""
_LEAST_LEVEL_OVER_NOISE = 3.25
"""The same for the mean of three values in a row, which is less noisy."""
_FEWEST_FOR_NOISE = 6
_FALLEN = 0.9
"""A curve that ends below this share of its peak is past it."""
_LEAST_VOXELS = 20


def peak_time_point(percent: ValuesT, start: int) -> int | None:
    """From `start`, the baseline's last time point, on. None for a curve with fewer than two values there."""
    return start + int(np.nanargmax(percent[start:])) if np.isfinite(percent[start:]).sum() > 1 else None


def shape_flag(percent: ValuesT, start: int) -> Flag | None:
    """Why a curve's highest point is no true peak, if it is not."""
    values = percent[start:][np.isfinite(percent[start:])]
    if len(values) < 2:
        return None
    level = np.convolve(values, np.ones(3) / 3).max()
    noise = _noise(values)
    stands_out = max(values.max() / _LEAST_PEAK_OVER_NOISE, level / _LEAST_LEVEL_OVER_NOISE) >= noise
    if values.max() < _LEAST_PEAK_PERCENT or not stands_out:
        return Flag.NO_ENHANCEMENT
    tail = values[1:][-max(3, len(values) // 3) :]
    climbs = tail @ (np.arange(len(tail)) - (len(tail) - 1) / 2) > 0 and tail.max() >= values.max() - noise
    is_rising = values.argmax() == len(values) - 1 or (climbs and values[-1] > _FALLEN * values.max())
    return Flag.STILL_RISING if is_rising else None


def summarise(
    percent: ValuesT, sensitivity: ValuesT, at_peak: Values, *, times_s: tuple[float, ...] | None, start: int
) -> Statistics:
    """`at_peak` holds each voxel's enhancement at the peak. Times run from `start`, the baseline's last time point."""
    if (peak := peak_time_point(percent, start)) is None:
        return Statistics()
    flag = shape_flag(percent, start)
    time_to_peak_s = slope = area = None
    if times_s is not None:
        known = np.isfinite(percent) & (np.arange(len(percent)) >= start)
        minutes, values = np.asarray(times_s)[known] / 60, percent[known]
        time_to_peak_s = None if flag else times_s[peak] - times_s[start]
        area = float(np.trapezoid(values, minutes))
        if (np.diff(minutes) > 0).all():
            slope = float((np.diff(values) / np.diff(minutes)).max())
    skewness = kurtosis = None
    if flag != Flag.NO_ENHANCEMENT and len(at_peak) >= _LEAST_VOXELS and at_peak.std() > 1e-6:
        standard = (at_peak - at_peak.mean()) / at_peak.std()
        square = standard * standard
        skewness, kurtosis = float(np.mean(square * standard)), float(np.mean(square * square) - 3)
    most = float(np.nanmax(sensitivity)) if np.isfinite(sensitivity).any() else None
    return Statistics(float(percent[peak]), time_to_peak_s, slope, area, skewness, kurtosis, most)


def _noise(values: ValuesT) -> float:
    """A standard deviation, as the lesser of two that can each be far too high.

    That from the second differences passes over the sharp bends of a true curve, but doubles if the values zigzag.
    That about a cubic does the reverse.
    """
    if len(values) < _FEWEST_FOR_NOISE:
        return 0.0
    times = np.linspace(-1, 1, len(values))
    about_cubic = np.linalg.norm(values - np.polyval(np.polyfit(times, values, 3), times)) / (len(values) - 4) ** 0.5
    return float(min(np.median(np.abs(np.diff(values, 2))) / 0.6745 / 6**0.5, about_cubic))
