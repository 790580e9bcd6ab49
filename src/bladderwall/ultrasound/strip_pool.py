"""Averages the straightened wall over the last frames of a clip, so that speckle and passing echoes fade."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bladderwall.scale import Scale
from bladderwall.scans import GreyHW, PointsN2
from bladderwall.ultrasound.scene import SceneChange
from bladderwall.ultrasound.strip import ROWS, Strip, StripRC, front_strip

_MEMORY_S = 0.3
"""Short against the fastest micromotion, whose cycle takes 10 s."""
_REACH_ROWS = 6
"""How far a wall may move against the outline between two frames, and still be lined up."""
_NEIGHBOUR_WEIGHT = 0.8
"""A column is lined up together with its neighbours, each weighing this much of the last.

Equal weights within a window would feed ripples of about the window's length, and they would grow frame by frame.
"""
_UNLIKE, _ALIKE = 0.7, 0.85
"""The correlations with the new frame at which the past counts for nothing, and in full."""


class StripPool:
    """Takes the frames of one region in order. It looks at the past only, so live results equal a file's."""

    def __init__(self) -> None:
        self._grey: StripRC = np.zeros((ROWS, 0), np.float32)
        self._frames: NDArray[np.float32] = np.zeros(0, np.float32)
        self._elapsed_s = 0.0
        self._strip: Strip | None = None
        self._scale: Scale | None = None
        self._outline: PointsN2 | None = None

    def add(
        self, change: SceneChange, pixels: GreyHW, outline: PointsN2 | None, scale: Scale | None
    ) -> tuple[Strip, StripRC] | None:
        """The frame's strip with its pooled grey levels, or None for a frame with no wall to measure."""
        self._elapsed_s += change.elapsed_s
        if change.repeated:
            return None
        past = None if change.fresh or scale != self._scale else self._strip
        self._strip, self._scale = None, scale
        if outline is None or scale is None:
            return None
        strip = past if past and outline is self._outline else front_strip(outline, scale)
        grey = strip.sample(pixels)
        frames = np.ones(grey.shape[1], np.float32)
        if past:
            kept = self._frames * np.float32(math.exp(-self._elapsed_s / _MEMORY_S))
            _blend(grey, frames, self._grey, kept, past.middle - strip.middle)
        self._grey, self._frames, self._strip, self._outline, self._elapsed_s = grey, frames, strip, outline, 0.0
        return strip, grey


def _blend(
    grey: StripRC, frames: NDArray[np.float32], past: StripRC, past_frames: NDArray[np.float32], offset: int
) -> None:
    """Average `past` into `grey`, whose column k is its column k + `offset`, and add to each column's `frames`.

    Each column moves by whole rows, since interpolating again and again would blur the wall.
    """
    first, stop = max(0, -offset), min(grey.shape[1], past.shape[1] - offset)
    new, old = grey[:, first:stop], past[:, first + offset : stop + offset]
    shifts, correlation = _alignment(new, old)
    trust = ((correlation - _UNLIKE) / (_ALIKE - _UNLIKE)).clip(0, 1) * (np.abs(shifts) < _REACH_ROWS)
    weight = past_frames[first + offset : stop + offset] * trust
    frames[first:stop] += weight
    rows = np.arange(ROWS)[:, None] + shifts
    moved = past.take(rows * past.shape[1] + np.arange(first + offset, stop + offset), mode="clip")
    new += (moved - new) * (weight / frames[first:stop]) * ((rows >= 0) & (rows < ROWS))


def _alignment(new: StripRC, old: StripRC) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """For each column, how many rows lower it lies in `old`, and how well the two then agree."""
    new, old = (new - new.mean(axis=0))[_REACH_ROWS:-_REACH_ROWS], old - old.mean(axis=0)
    shifted, smoothing = sliding_window_view(old, len(new), axis=0), _smoothing(new.shape[1])
    new_energy, old_energy = np.einsum("rc,rc->c", new, new), np.einsum("scr,scr->sc", shifted, shifted)
    differences = (new_energy + old_energy - 2 * np.einsum("scr,rc->sc", shifted, new)) @ smoothing
    energy = (new_energy + old_energy[_REACH_ROWS]) @ smoothing
    return differences.argmin(axis=0) - _REACH_ROWS, 1 - differences.min(axis=0) / (energy + np.float32(1e-6))


@cache
def _smoothing(columns: int) -> NDArray[np.float32]:
    """The matrix that takes a running mean along a row of values, there and back."""
    weights = np.eye(columns, dtype=np.float32)
    for way in (weights.T, weights.T[::-1]):
        for column in range(1, columns):
            way[column] += _NEIGHBOUR_WEIGHT * (way[column - 1] - way[column])
    return weights
