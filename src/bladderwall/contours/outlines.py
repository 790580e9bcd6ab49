"""Closed outlines: to and from masks, their area, even spacing and normals."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from bladderwall.errors import UsageError
from bladderwall.scans import MaskHW, PointsN2

_FINE = 4
"""Masks are drawn and traced this many times finer than their pixels, so that neither step shifts the edge."""

_MOST_DRAWN_POINTS = 1024
"""Each drag adds points to an outline, and it is thinned to this many."""


def area_px(outline: PointsN2) -> float:
    """The area inside a closed outline."""
    return float(cv2.contourArea(np.ascontiguousarray(outline, np.float32)))


def to_mask(outline: PointsN2, height: int, width: int) -> MaskHW:
    """The pixels whose centres lie inside a closed outline."""
    start, end = outline.astype(np.float64), np.roll(outline, -1, axis=0).astype(np.float64)
    mask, rows = np.zeros((height, width), np.bool_), np.arange(height)
    rows = rows[(rows >= start[:, 1].min(initial=height)) & (rows < start[:, 1].max(initial=0))]
    row, edge = np.divmod(np.flatnonzero((start[:, 1] <= rows[:, None]) != (end[:, 1] <= rows[:, None])), len(start))
    if not len(row):
        return mask
    start, step = start[edge], (end - start)[edge]
    column = np.ceil(start[:, 0] + (rows[row] - start[:, 1]) * step[:, 0] / step[:, 1]).clip(0, width).astype(int)
    left, right = column.min(), column.max()
    crossings = np.zeros((len(rows), right - left + 1), np.bool_)
    np.logical_xor.at(crossings, (row, column - left), True)
    mask[rows, left:right] = np.logical_xor.accumulate(crossings[:, :-1], axis=1)
    return mask


def from_mask(mask: MaskHW, count: int = 128) -> PointsN2 | None:
    """`count` evenly spaced points along the edge of the mask's largest piece, or None for an empty mask."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if not width:
        return None
    padded = np.pad(mask[top : top + height, left : left + width], 1).astype(np.float32)
    # A contour runs through the last fine pixels inside, so a level below a half puts it on the true edge.
    fine = cv2.resize(padded, None, fx=_FINE, fy=_FINE, interpolation=cv2.INTER_LINEAR) > 0.35
    pieces, _ = cv2.findContours(fine.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    points = (max(pieces, key=cv2.contourArea)[:, 0] + 0.5) / _FINE - 1.5 + (left, top)
    return resample(points.astype(np.float32), count)


def resample(points: PointsN2, count: int, *, closed: bool = True) -> PointsN2:
    """`count` points at equal steps along a line, starting at its first point."""
    path = np.vstack([points, points[:1]]) if closed else points
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(path, axis=0).T))])
    steps = np.linspace(0, along[-1], count, endpoint=not closed)
    return np.column_stack([np.interp(steps, along, axis) for axis in path.T]).astype(np.float32)


def outward_normals(outline: PointsN2) -> PointsN2:
    """At each point of a closed outline, the unit vector square to the chord between its neighbours."""
    chord = np.roll(outline, -1, axis=0) - np.roll(outline, 1, axis=0)
    turn = np.sign(cv2.contourArea(np.ascontiguousarray(outline, np.float32), oriented=True))
    normals = turn * np.column_stack([chord[:, 1], -chord[:, 0]])
    return np.asarray(normals / np.maximum(np.hypot(*chord.T), 1e-6)[:, None], np.float32)


def as_points(points: ArrayLike) -> PointsN2:
    """Points as a person's program gives them."""
    try:
        array = np.array(points, np.float32)
    except (TypeError, ValueError):
        array = np.zeros(0, np.float32)
    if array.ndim != 2 or array.shape[1] != 2 or not np.isfinite(array).all():
        raise UsageError("give points as pairs (x, y) in pixels, as in [(120, 80), (200, 85)]")
    return array


def drawn_outline(points: ArrayLike, height: int, width: int) -> PointsN2:
    """A person's outline, kept within the picture. One that crosses itself is refused, since it has no one area."""
    outline = as_points(points).clip(-0.5, (width - 0.5, height - 0.5)).astype(np.float32)
    if len(outline) < 3:
        raise UsageError("an outline needs three or more points (x, y)")
    if len(outline) > _MOST_DRAWN_POINTS:
        outline = resample(outline, _MOST_DRAWN_POINTS)
    inside_px = int(to_mask(outline, height, width).sum())
    if abs(area_px(outline) - inside_px) > 0.01 * inside_px + 2 * math.sqrt(inside_px) + 2:
        raise UsageError("that outline crosses itself: put its points in order round the bladder")
    return outline
