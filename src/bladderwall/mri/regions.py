"""The parts of the wall, by direction from the bladder's centre in patient coordinates."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from bladderwall.scans import Series
from bladderwall.vocabulary import Flag

HALVES = {
    "anterior": (1, 1),
    "posterior": (1, -1),
    "left": (0, -1),
    "right": (0, 1),
    "dome": (2, 1),
    "base": (2, -1),
}
"""Each half of the wall: the RAS axis that it lies along, and on which side of the centre."""

# Patches of equal solid angle, whose borders include those of the halves.
MAP_SHAPE = (6, 12)
PATCHES = MAP_SHAPE[0] * MAP_SHAPE[1]
LATITUDE_EDGES_DEG = np.degrees(np.arcsin(np.linspace(-1, 1, MAP_SHAPE[0] + 1)))
LONGITUDE_EDGES_DEG = np.linspace(-180, 180, MAP_SHAPE[1] + 1)
_POLE = 0.7
"""A direction belongs to a half's pole if its cosine with the half's axis is at least this."""


@cache
def patch_directions(split: int = 1) -> NDArray[np.float64]:
    """The RAS unit vector through the middle of each patch, or of its parts when each side is `split`."""
    rows, columns = (split * count for count in MAP_SHAPE)
    edges = np.arcsin(np.linspace(-1, 1, rows + 1)), np.linspace(-np.pi, np.pi, columns + 1)
    middles = ((each[:-1] + each[1:]) / 2 for each in edges)
    latitude, longitude = (angle.ravel() for angle in np.meshgrid(*middles, indexing="ij"))
    return np.column_stack(
        [-np.cos(latitude) * np.sin(longitude), np.cos(latitude) * np.cos(longitude), np.sin(latitude)]
    )


def patch_of(offsets_mm: NDArray[np.floating], split: int = 1) -> NDArray[np.intp]:
    """The patch, or its part, for each RAS offset from the bladder's centre."""
    rows, columns = (split * count for count in MAP_SHAPE)
    up, round_ = _shares(offsets_mm)
    row, column = (
        np.minimum(share * count, count - 1).astype(np.intp) for share, count in ((up, rows), (round_, columns))
    )
    return np.asarray(row * columns + column)


def interpolated(values: NDArray[np.float64], offsets_mm: NDArray[np.floating]) -> NDArray[np.float64]:
    """A map of latitudes by longitudes at each offset, running smoothly between its patches. NaN stays NaN."""
    rows, columns = values.shape
    up, round_ = _shares(offsets_mm)
    row, column = (up * rows - 0.5).clip(0, rows - 1), round_ * columns - 0.5
    total, weights = np.zeros(len(row)), np.zeros(len(row))
    for near_row in (np.floor(row), np.floor(row) + 1):
        for near_column in (np.floor(column), np.floor(column) + 1):
            near = values[np.minimum(near_row, rows - 1).astype(np.intp), near_column.astype(np.intp) % columns]
            weight = (1 - np.abs(row - near_row)) * (1 - np.abs(column - near_column)) * np.isfinite(near)
            total, weights = total + weight * np.nan_to_num(near), weights + weight
    own = values.ravel()[patch_of(offsets_mm, rows // MAP_SHAPE[0])]
    return np.where(np.isfinite(own), total / np.maximum(weights, 1e-9), np.nan)


def patches_in(region: str, series: Series) -> NDArray[np.bool_]:
    """Which patches make up the wall or one half of it. A half has none where the series cannot show it."""
    if region == "wall":
        return np.ones(PATCHES, bool)
    axis, side = HALVES[region]
    is_across_one_slice = series.voxels.shape[1] == 1 and np.abs(np.cross(*series.affine[:3, :2].T)).argmax() == axis
    if is_across_one_slice or Flag.ORIENTATION_UNKNOWN in series.flags:
        return np.zeros(PATCHES, bool)
    return side * patch_directions()[:, axis] > 0


def pole_of(half: str) -> NDArray[np.bool_]:
    """The patches at the far end of a half."""
    axis, side = HALVES[half]
    return side * patch_directions()[:, axis] >= _POLE


def _shares(offsets_mm: NDArray[np.floating]) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """From 0 to 1: how far up the map each direction lies, and how far round it."""
    right, front, up = offsets_mm.T
    sine = up / np.maximum(np.sqrt(right * right + front * front + up * up), 1e-9)
    return (sine + 1) / 2, np.arctan2(-right, front) / (2 * np.pi) + 0.5
