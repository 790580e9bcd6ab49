"""Averages the straightened wall over the last frames of a clip, so that speckle and passing echoes fade."""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.scale import Scale
from bladderwall.scans import GreyHW, PointsN2
from bladderwall.ultrasound.scene import SceneChange
from bladderwall.ultrasound.strip import ROWS, Strip, StripRC, front_strip

Floats = NDArray[np.float32]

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
_SHIFTS = np.arange(-_REACH_ROWS, _REACH_ROWS + 1)
_WITHIN_REACH = np.abs(_SHIFTS) < _REACH_ROWS
_FILLED = np.array([(rows >= 0) & (rows < ROWS) for rows in np.arange(ROWS) + _SHIFTS[:, None]], np.float32)
"""For each shift, the rows that the past reaches."""
_COMPARED = np.array([np.roll(np.arange(ROWS) < ROWS - 2 * _REACH_ROWS, k) for k in range(len(_SHIFTS))], np.float32).T
"""For each shift, the rows of the past that are compared."""
_MEAN = np.full(ROWS, 1 / ROWS, np.float32)


class StripPool:
    """Takes the frames of one region in order. It looks at the past only, so live results equal a file's."""

    def __init__(self) -> None:
        self._grey: StripRC = np.zeros((ROWS, 0), np.float32)
        self._frames: Floats = np.zeros(0, np.float32)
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


def _blend(grey: StripRC, frames: Floats, past: StripRC, past_frames: Floats, offset: int) -> None:
    """Average `past` into `grey`, whose column k is its column k + `offset`, and add to each column's `frames`.

    Each column moves by whole rows, since interpolating again and again would blur the wall.
    """
    first, stop = max(0, -offset), min(grey.shape[1], past.shape[1] - offset)
    # A row for each column, since the arithmetic then runs along unbroken memory.
    new, old = _turned(grey[:, first:stop]), _turned(past[:, first + offset : stop + offset])
    shifts, correlation = _alignment(new, old)
    trust = ((correlation - _UNLIKE) / (_ALIKE - _UNLIKE)).clip(0, 1) * _WITHIN_REACH[shifts]
    weight = past_frames[first + offset : stop + offset] * trust
    frames[first:stop] += weight
    padded = np.asarray(cv2.copyMakeBorder(old, 0, 0, _REACH_ROWS, _REACH_ROWS, cv2.BORDER_CONSTANT), np.float32)
    moved = _shifted(padded)[np.arange(len(old)), shifts]
    new += (moved - new) * _FILLED[shifts] * (weight / frames[first:stop])[:, None]
    grey[:, first:stop] = _turned(new)


def _alignment(new: Floats, old: Floats) -> tuple[NDArray[np.intp], Floats]:
    """For each column, the index in `_SHIFTS` of how much lower it lies in `old`, and how well the two then agree."""
    new, old = (columns - (columns @ _MEAN)[:, None] for columns in (new, old))
    new, smoothing = new[:, _REACH_ROWS:-_REACH_ROWS], _smoothing(len(new))
    energies = np.vecdot(new, new)[:, None] + old**2 @ _COMPARED
    differences = smoothing @ (energies - 2 * np.vecdot(_shifted(old), new[:, None]))
    energy = smoothing @ energies[:, _REACH_ROWS] + np.float32(1e-6)
    return differences.argmin(axis=1), 1 - differences.min(axis=1) / energy


def _shifted(columns: Floats) -> Floats:
    """A view of each column at each of the `_SHIFTS`, less the rows at its ends."""
    shape = len(columns), len(_SHIFTS), columns.shape[1] - 2 * _REACH_ROWS
    return np.ndarray(shape, np.float32, columns, strides=(*columns.strides, columns.itemsize))


def _turned(grey: Floats) -> Floats:
    return np.asarray(cv2.transpose(grey), np.float32)


@cache
def _smoothing(columns: int) -> Floats:
    """The matrix that takes a running mean from column to column, there and back."""
    weights = np.eye(columns, dtype=np.float32)
    for way in (weights, weights[::-1]):
        for column in range(1, columns):
            way[column] += _NEIGHBOUR_WEIGHT * (way[column - 1] - way[column])
    return weights
