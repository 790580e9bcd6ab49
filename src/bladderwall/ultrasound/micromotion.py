"""Slow rhythmic swings in wall thickness, and a test of whether noise could explain them.

Thickness is reduced to one value a second and fitted as a trend, plus a sine, plus noise that is part white and part
slow wander. The noise is fitted afresh with and without the sine, so wander that mimics a cycle or two earns nothing.
"""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

Floats: TypeAlias = NDArray[np.float64]
Verdict: TypeAlias = Literal["present", "absent", "too_short", "no_times", "no_wall"]

BAND_PER_MIN = (1.75, 6.0)
SMALLEST_AMPLITUDE_MM = 0.1
FEWEST_CYCLES = 2
SHORTEST_S = 30
"""With the wall measured for less than this, nothing is tested."""
WHOLE_BAND_S = math.ceil(60 * FEWEST_CYCLES / BAND_PER_MIN[0])
"""With less than this, a fast rhythm can be found, but a slow one cannot be ruled out."""
LONGEST_WINDOW_S = 170
"""A rhythm does not keep its phase for long, so longer clips are tested in equal windows of 85 to 170 s."""
SIGNIFICANCE = 0.01

_SEARCHED_PER_MIN = (1.0, 30.0)
"""Wider than the band, so that breathing and slower waves are taken for what they are."""
_OTHER_RHYTHMS = 2
_NOISES = ((0.0, 1.0), *((ratio, memory_s) for ratio in (0.5, 3.0, 20.0, 300.0) for memory_s in (1.5, 4.0, 12.0, 60.0)))
"""The wander's variance over that of the white noise, and how long it remembers."""
_NOISE_FIT_S = 25
"""Fitting the noise to few seconds inflates the evidence. This discount is calibrated on simulated still walls."""


@dataclass(frozen=True)
class Micromotion:
    """The strongest rhythm in the band. Its numbers describe noise unless the verdict is `present`."""

    verdict: Verdict
    amplitude_mm: float | None = None
    """Half the swing from thinnest to thickest."""
    cycles_per_minute: float | None = None
    p_value: float | None = None

    @property
    def message(self) -> str:
        return {
            "present": "the wall's thickness swings rhythmically",
            "absent": f"no rhythm with an amplitude of {SMALLEST_AMPLITUDE_MM} mm or more stands out from the noise",
            "too_short": f"too short to tell: the wall must be measured for {WHOLE_BAND_S} s, better 85 s",
            "no_times": "not tested: the clip has no frame times",
            "no_wall": "not tested: the wall was not measured",
        }[self.verdict]


def measure_micromotion(times_s: Floats, bwt_mm: Floats) -> Micromotion:
    """Test a thickness curve, in time order and without its frozen frames. NaN marks a gap."""
    if not np.isfinite(bwt_mm).any():
        return Micromotion("no_wall")
    known = np.isfinite(bwt_mm) & np.isfinite(times_s)
    if not known.any():
        return Micromotion("no_times")
    times_s, bwt_mm, widths_s = _each_second(times_s[known], bwt_mm[known])
    count = max(1, math.ceil(times_s[-1] / LONGEST_WINDOW_S))
    cuts = np.flatnonzero(np.diff(np.minimum(times_s * count // max(times_s[-1], 1), count - 1))) + 1
    windows = [window for window in np.split(np.arange(len(times_s)), cuts) if len(window) >= SHORTEST_S]
    if not windows:
        return Micromotion("too_short")
    with threadpool_limits(1, "blas"):  # on a busy machine, its threads would make this a hundred times slower
        rhythms = [_strongest_in_band(times_s[window], bwt_mm[window]) for window in windows]
    p_value, per_minute, amplitude_mm = min(rhythms)
    p_value = min(1.0, p_value * len(windows))
    # Averaging over a second flattens a sine a little.
    amplitude_mm /= float(np.sinc(per_minute / 60 * np.median(widths_s)))
    if p_value < SIGNIFICANCE and amplitude_mm >= SMALLEST_AMPLITUDE_MM:
        return Micromotion("present", amplitude_mm, per_minute, p_value)
    if max(map(len, windows)) < WHOLE_BAND_S:
        return Micromotion("too_short")
    return Micromotion("absent", amplitude_mm, per_minute, p_value)


def _each_second(times_s: Floats, bwt_mm: Floats) -> tuple[Floats, Floats, Floats]:
    """The middle time, median thickness and time covered, for each second in which the wall was measured."""
    times_s = times_s - times_s.min()
    order = np.lexsort((bwt_mm, times_s // 1))
    times_s, bwt_mm = times_s[order], bwt_mm[order]
    _, starts, counts = np.unique(times_s // 1, return_index=True, return_counts=True)
    medians = (bwt_mm[starts + (counts - 1) // 2] + bwt_mm[starts + counts // 2]) / 2
    widths_s = np.maximum.reduceat(times_s, starts) - np.minimum.reduceat(times_s, starts)
    return np.add.reduceat(times_s, starts) / counts, medians, widths_s


def _strongest_in_band(times_s: Floats, bwt_mm: Floats) -> tuple[float, float, float]:
    """The p-value, frequency and amplitude of the likeliest sine in the band, allowing for the search."""
    times_s = times_s - times_s.mean()
    low, high = max(BAND_PER_MIN[0], 60 * FEWEST_CYCLES / np.ptp(times_s)), BAND_PER_MIN[1]
    step = 60 / np.ptp(times_s) / 8
    inside = np.linspace(low, high, math.ceil((high - low) / step) + 1)
    slower = np.arange(low - step, _SEARCHED_PER_MIN[0], -step)
    per_minute = np.concatenate([inside, slower, np.arange(high + step, _SEARCHED_PER_MIN[1], 2 * step)])
    waves = np.exp(2j * np.pi * times_s[:, None] * per_minute / 60)
    known = np.vander(times_s / times_s[-1], 3)
    for _ in range(_OTHER_RHYTHMS + 1):
        evidence, amplitudes_mm = _fit_sines(times_s, bwt_mm, known, waves)
        best = int(evidence.argmax())
        if best < len(inside) or _p_value(evidence[best], times_s) > SIGNIFICANCE:
            break
        known = np.column_stack([known, waves[:, best].real, waves[:, best].imag])
    best = int(evidence[: len(inside)].argmax())
    return _p_value(evidence[best], times_s), float(per_minute[best]), float(amplitudes_mm[best])


def _fit_sines(times_s: Floats, bwt_mm: Floats, known: Floats, waves: NDArray[np.complex128]) -> tuple[Floats, Floats]:
    """For each wave, the log of the likelihood ratio that it gains over the `known` curves, and its amplitude."""
    count, free = len(times_s), len(times_s) - known.shape[1]
    lags_s = np.abs(times_s[:, None] - times_s)
    without, with_sine, amplitudes_mm = [], [], []
    for ratio, memory_s in _NOISES:
        lower = np.linalg.cholesky(np.eye(count) + ratio * np.exp(-lags_s / memory_s))
        whiten = np.linalg.inv(lower)
        basis, triangle = np.linalg.qr(whiten @ known)
        whiten -= basis @ (basis.T @ whiten)
        rest, cosines, sines = whiten @ bwt_mm, whiten @ waves.real, whiten @ waves.imag
        cc, ss, cs = (cosines**2).sum(0) + 1e-9, (sines**2).sum(0) + 1e-9, (cosines * sines).sum(0)
        yc, ys = rest @ cosines, rest @ sines
        a, b = (yc * ss - ys * cs) / (cc * ss - cs**2), (ys * cc - yc * cs) / (cc * ss - cs**2)
        # The restricted likelihood. The floor of a micrometre keeps a curve with no noise at all finite.
        spread = np.log(np.diag(lower)).sum() + np.log(np.abs(np.diag(triangle))).sum()
        squares = rest @ rest + 1e-6 * free / (1 + ratio)
        without.append(-free / 2 * np.log(squares) - spread)
        with_sine.append(-free / 2 * np.log(squares - a * yc - b * ys) - spread)
        amplitudes_mm.append(np.hypot(a, b))
    likeliest = np.argmax(with_sine, axis=0)
    return np.max(with_sine, axis=0) - max(without), np.array(amplitudes_mm)[likeliest, np.arange(len(likeliest))]


def _p_value(evidence: float, times_s: Floats) -> float:
    """The chance that noise gives this much evidence anywhere in the band, by Rice's count of upcrossings."""
    evidence = max(float(evidence) / (1 + _NOISE_FIT_S / len(times_s)), 1.0)
    looks = (BAND_PER_MIN[1] - BAND_PER_MIN[0]) / 60 * math.sqrt(4 * math.pi) * float(times_s.std())
    return min(1.0, math.exp(-evidence) * (1 + looks * math.sqrt(evidence)))
