"""Mends in 3D what one slice cannot tell: air, its blurred border and the catheter are lumen, and a pole is wall."""

from collections.abc import Collection

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.mri import masks
from bladderwall.mri.records import LUMEN, WALL
from bladderwall.mri.shape import voxel_ml
from bladderwall.scans import LabelsTZYX, Series

_AIR = 0.3
"""As a share of the wall's usual level."""
_BRIGHT = 1.5
"""Urine with this many times the wall's level cannot be taken for it."""
_SPECK_MM2 = 150.0
"""Less that is bright on a slice is as likely to be the urethra, or fat on the dome."""
_GUESS = 0.4
"""A slice with less confidence shows no edge."""
_NARROWEST_AIR_MM = 6.0
_LARGEST_ISLAND_ML = 2.0


def mend_lumen(series: Series, labels: LabelsTZYX, kept: Collection[int]) -> None:
    """The slices `kept` stay as they are."""
    left, top, width, height = cv2.boundingRect(labels.max(axis=(0, 1)))
    box = np.s_[..., max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    free = _free(labels, kept)
    for voxels, volume in zip(series.voxels[box], labels[box], strict=True):
        if (volume == WALL).any():
            volume[_air(series, voxels, volume) & free] = LUMEN
            volume[_uncovered(series, volume) & ~_plainly_urine(series, voxels, volume) & free] = WALL
            between = (volume[:-2] == LUMEN) & (volume[1:-1] == WALL) & (volume[2:] == LUMEN)
            volume[1:-1][between & free[1:-1]] = LUMEN
            if len(volume) > 2:
                volume[_islands(series, volume) & free] = LUMEN


def close_ends(series: Series, labels: LabelsTZYX, kept: Collection[int]) -> None:
    """The one part of `mend_lumen` that an erased slice calls for: the slice before it is now the pole."""
    free = _free(labels, kept)
    for voxels, volume in zip(series.voxels, labels, strict=True):
        if (bare := _uncovered(series, volume) & free).any():
            volume[bare & ~_plainly_urine(series, voxels, volume)] = WALL


def cover_poles(labels: LabelsTZYX, confidence: NDArray[np.float32]) -> None:
    """Where the wall lies flat in an end slice, its outline can be a guess. It must at least close the lumen."""
    for time, index in np.argwhere(confidence < _GUESS).tolist():
        volume = labels[time]
        beside = [volume[at] for at in (index - 1, index + 1) if 0 <= at < len(volume) and volume[at].any()]
        if len(beside) == 1 and 0 < index < len(volume) - 1:
            volume[index][(volume[index] == 0) & masks.filled((volume[index] > 0) | (beside[0] == LUMEN))] = WALL


def _free(labels: LabelsTZYX, kept: Collection[int]) -> NDArray[np.bool_]:
    return np.isin(np.arange(labels.shape[1]), list(kept), invert=True)[:, None, None]


def _uncovered(series: Series, volume: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Lumen with no wall on the next slice, where the wall is too thick to hide between two slices."""
    widest, bare = volume[np.count_nonzero(volume == LUMEN, axis=(1, 2)).argmax()], np.zeros(volume.shape, bool)
    if masks.wall_thickness_px(widest) * series.scale.x_mm > series.slice_step_mm:
        bare[1:] = volume[:-1] == 0
        bare[:-1] |= volume[1:] == 0
    return np.asarray(bare & (volume == LUMEN))


def _plainly_urine(series: Series, voxels: NDArray[np.float32], volume: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The voxels that are nearer the level of bright urine than that of the wall. Dark urine is never plain."""
    if not (volume == LUMEN).any():
        return np.zeros(volume.shape, bool)
    urine, wall = (np.median(voxels[volume == label]) for label in (LUMEN, WALL))
    areas_mm2 = (volume == LUMEN).sum(axis=(1, 2), keepdims=True) * series.scale.x_mm * series.scale.y_mm
    return np.asarray((voxels > (urine + wall) / 2) & (urine > _BRIGHT * wall) & (areas_mm2 > _SPECK_MM2))


def _air(series: Series, voxels: NDArray[np.float32], volume: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Broad black patches that join the lumen, but for a rim of wall."""
    black = (voxels < _AIR * np.median(voxels[volume == WALL])) & (volume > 0)
    across = round(_NARROWEST_AIR_MM / series.scale.x_mm) | 1
    disc, air = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (max(across, 3),) * 2), np.zeros_like(black)
    for index in np.flatnonzero((black & (volume == WALL)).any(axis=(1, 2))):
        broad = cv2.morphologyEx(black[index].astype(np.uint8), cv2.MORPH_OPEN, disc) > 0
        if broad.any():
            inside = masks.signed_distance_px(volume[index] > 0) < -1
            air[index] = masks.solid_pieces(broad, volume[index] == LUMEN) & inside
    return np.asarray(air & (volume == WALL))


def _islands(series: Series, volume: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Small pieces that stand free in the urine. Those in the first or last slice may join the wall beyond it."""
    from scipy.ndimage import label

    pieces = label(volume != LUMEN, np.ones((3, 3, 3)))[0]
    small = np.bincount(pieces.ravel()) * voxel_ml(series) < _LARGEST_ISLAND_ML
    small[0] = small[pieces[volume == 0]] = small[pieces[[0, -1]]] = False
    return np.asarray(small[pieces])
