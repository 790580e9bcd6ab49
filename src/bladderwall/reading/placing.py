"""Where a drawing lies on a series, when a NIfTI file's two affines, its sform and its qform, disagree.

Programs differ in which of the two they draw by. A drawing shows which it was, by fitting the series' voxels under it.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bladderwall.errors import ScanError
from bladderwall.reading.failures import blaming
from bladderwall.reading.volumes import VolumeFile, open_volume
from bladderwall.scans import Affine44, Series
from bladderwall.vocabulary import Cause, Flag

_CLOSE_VOXELS = 0.02


def to_mask_voxels(mask: VolumeFile, series: Series) -> Affine44:
    """The affine from the series' voxels to the mask's."""
    ways = [np.linalg.inv(own) @ other for own, other in product(_forms(mask), _forms(series))]
    if len(ways) == 1:
        return ways[0]
    shape = series.voxels.shape[1:]
    aligned = [way for way in ways if _is_aligned(way, shape)]
    return _only([way for way in aligned if _is_same_box(way, shape, mask.shape)] or aligned, series)


def to_series_voxels(points: NDArray[np.float64], series: Series) -> NDArray[np.float64]:
    """Rows of (R, A, S, 1) that were placed on one slice, as (column, row, slice)."""
    ways = [points @ np.linalg.inv(form)[:3].T for form in _forms(series)]
    return ways[0] if len(ways) == 1 else _only([way for way in ways if _is_whole(way[:, 2])], series)


def flagged_for(series: Series, drawing: Path | None) -> Series:
    """The series, flagged as for two forms of its own if it is the drawing that has them."""
    with suppress(ScanError), blaming("the drawing"):  # what is wrong with it is said when it is read
        if drawing and series.qform is None and open_volume(drawing).qform is not None:
            return replace(series, flags=(*series.flags, Flag.TWO_POSITIONS))
    return series


def _forms(file: VolumeFile | Series) -> list[Affine44]:
    return [file.affine] if file.qform is None else [file.affine, file.qform]


def _only(ways: list[NDArray[np.float64]], series: Series) -> NDArray[np.float64]:
    if ways and all(np.allclose(way, ways[0], atol=_CLOSE_VOXELS) for way in ways):
        return ways[0]
    whose = "its own" if series.qform is None else f"{series.name}'s"
    raise ScanError(
        f"cannot be placed: {whose} sform and qform differ, and it does not show by which it was drawn. "
        "Set both to the right one, or draw the outline in review",
        Cause.START_OUTLINE,
    )


def _corners(way: Affine44, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Where the corner voxels of a volume of (slices, rows, columns) go."""
    return np.asarray(
        np.array([(*corner, 1) for corner in product(*((0, size - 1) for size in shape[::-1]))]) @ way[:3].T
    )


def _is_whole(values: NDArray[np.float64]) -> bool:
    return bool(np.allclose(values, values.round(), rtol=0, atol=_CLOSE_VOXELS))


def _is_aligned(way: Affine44, shape: tuple[int, ...]) -> bool:
    """Whether voxels fall on voxels, as when a mask is cropped or has its axes in another order."""
    return _is_whole(way) and _is_whole(_corners(way, shape))


def _is_same_box(way: Affine44, shape: tuple[int, ...], mask_shape: tuple[int, ...]) -> bool:
    corners = _corners(way, shape).round()
    return not corners.min(axis=0).any() and tuple(corners.max(axis=0) + 1) == mask_shape[::-1]
