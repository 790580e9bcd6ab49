"""How a scanner blurs a slice, read from the pictures: which spatial frequencies it took, and its filter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.scans import MaskZYX

_EMPTY = 0.02
"""Frequencies with less than this share of the usual power were not acquired."""
_LEAST_BANDWIDTH = 0.25
_PROBED = np.array([0.35, 0.7])
"""The two frequencies at which the noise is measured, as shares of the highest."""
_PROBE_PX = 4
_FEWEST_VOXELS = 400
_LEAST_NOISE = 1e-3
"""As a share of the urine's level. Less is rounding, in a picture that was made with no noise."""
_MOST_ROLL_OFF = 1.5
"""Noise that falls off faster has more likely been removed by a method that keeps edges sharp."""


@dataclass(frozen=True)
class Resolution:
    """`x` and `y` are the shares of the grid's frequencies that were acquired, along a row and down a column."""

    x: float
    y: float
    roll_off: float
    """The filter passes exp(−roll_off f²) of the frequency f, which is 1 for the highest acquired."""

    @classmethod
    def of(cls, slices: NDArray[np.float32], bladder: NDArray[np.float32], urine: MaskZYX) -> Self:
        """From whole `slices`, and the part of them about the `bladder`, on which `urine` lies."""
        x, y = _bandwidth(slices), _bandwidth(slices.swapaxes(1, 2))
        return cls(x, y, _roll_off(bladder, urine, x, y))

    def blur(self, volume: NDArray[np.float32]) -> NDArray[np.float32]:
        """What the scanner would make of a sharp volume."""
        blurred = np.empty_like(volume)
        for plane, target in zip(volume, blurred, strict=True):
            cv2.sepFilter2D(plane, -1, self._kernels[0], self._kernels[1], target)
        return blurred

    @cached_property
    def _kernels(self) -> list[NDArray[np.float32]]:
        frequencies = (np.arange(64) + 0.5) / 64
        kernels = []
        for bandwidth in (self.x, self.y):
            reach = round(10 / bandwidth) if bandwidth < 1 else 3
            waves = np.cos(np.pi * bandwidth * np.outer(np.arange(-reach, reach + 1), frequencies))
            kernel = waves @ np.exp(-self.roll_off * frequencies**2) * np.hanning(2 * reach + 1)
            kernels.append(np.asarray(kernel / kernel.sum(), np.float32))
        return kernels


def _bandwidth(voxels: NDArray[np.float32]) -> float:
    """Along the last axis. Differences between neighbours give sharp edges a level spectrum, whose end is plain."""
    steps = np.diff(voxels[:, ::4])
    if steps.shape[-1] < 16:
        return 1.0
    power = (np.abs(np.fft.rfft(steps * np.hanning(steps.shape[-1]))) ** 2).mean(axis=(0, 1))
    acquired = np.flatnonzero(power >= _EMPTY * power[: len(power) // 3].mean())
    return max(float(acquired[-1] / (len(power) - 1)), _LEAST_BANDWIDTH)


def _roll_off(voxels: NDArray[np.float32], urine: MaskZYX, x: float, y: float) -> float:
    """Urine has no fine detail, so what it shows is noise, which was level until the same filter shaped it."""
    tall, side = voxels.reshape(-1, voxels.shape[-1]), 2 * _PROBE_PX + 1
    deep = cv2.erode(urine.reshape(tall.shape).astype(np.uint8), np.ones((side, side), np.uint8), borderValue=(0,)) > 0
    if np.count_nonzero(deep) < _FEWEST_VOXELS:
        return 0.0
    low, high = (
        np.median(np.abs(cv2.sepFilter2D(tall, -1, _probe(share * x), _probe(share * y))[deep])) for share in _PROBED
    )
    if min(low, high) <= _LEAST_NOISE * np.median(tall[deep]):
        return 0.0
    return float(np.clip(np.log(low / high) / (2 * np.diff(_PROBED**2)[0]), 0, _MOST_ROLL_OFF))


def _probe(frequency: float) -> NDArray[np.float32]:
    """Picks out a frequency, given as a share of the grid's highest. It passes level noise at one gain, and no ramp."""
    window = np.hanning(2 * _PROBE_PX + 3)[1:-1]
    wave = np.cos(np.pi * frequency * np.arange(-_PROBE_PX, _PROBE_PX + 1))
    probe = window * (wave - np.average(wave, weights=window))
    return np.asarray(probe / np.linalg.norm(probe), np.float32)
