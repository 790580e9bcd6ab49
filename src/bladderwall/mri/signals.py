"""Everything that is read from one time point: each region's signal and volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bladderwall.mri import regions
from bladderwall.mri.records import GROWTH, LUMEN, WALL
from bladderwall.mri.resolution import Resolution
from bladderwall.mri.shape import Shape, box_around, voxel_ml
from bladderwall.mri.unmixing import Edge, Values, VolumeZYX, WallSignal, unmix_wall, within_reach
from bladderwall.scans import MaskZYX, Series

OUTLINE_SHIFTS_PX = (0.0, -1.0, 1.0)
"""The outlines as they are, then one voxel further in and one further out."""
_CORE_DEPTH = 2.0
"""A voxel this many blurs inside an edge is clear of what lies beyond it."""
_BALLOON_MM = 28.0
_DARKER_THAN_URINE = 0.55
_AIR = 0.4
"""As a share of the urine's signal at the first time point."""


@dataclass(frozen=True, eq=False)
class Sample:
    """A region that is thick enough to be read from its own voxels."""

    volume_ml: float
    voxels: tuple[Values, ...]
    """The signal of each voxel that counts, for each shift of the outline."""
    uncorrected: float

    @classmethod
    def of(cls, series: Series, voxels: VolumeZYX, whole: MaskZYX, read: MaskZYX, cores: Sequence[MaskZYX]) -> Self:
        counted = tuple(voxels[core].astype(np.float64) for core in cores)
        return cls(np.count_nonzero(whole) * voxel_ml(series), counted, mean_of(voxels[read]))


@dataclass(frozen=True, eq=False)
class Signals:
    """Arrays named for the wall hold one value for each of its patches."""

    lumen: Sample
    """Its signal is that of the urine, clear of the wall, a growth, the catheter, its balloon and air."""
    growth: Sample
    wall: tuple[WallSignal, ...]
    """For each shift of the outlines."""
    wall_voxels: Values
    wall_signal_sum: Values
    volume_and_area: tuple[Values, Values]
    halves_outside: set[str]
    inner_step: float
    """How much the signal changes across the inner edge, or NaN."""


def mean_of(values: Values | VolumeZYX) -> float:
    return float(values.mean(dtype=np.float64)) if len(values) else np.nan


def read_signals(
    shape: Shape, volume: VolumeZYX, shifts_px: Sequence[float], *, first_urine: float, is_opposed: bool
) -> Signals:
    """`first_urine` is the urine's signal at the first time point, or 0."""
    series, voxels = shape.series, np.ascontiguousarray(volume[shape.box], np.float32)
    lumen, wall, growth = (shape.labels == label for label in (LUMEN, WALL, GROWTH))
    edges = [(shape.outer.moved(shift), shape.inner.moved(shift)) for shift in shifts_px]
    near = np.logical_or.reduce([wall, *(within_reach(*pair) for pair in edges)])
    patch = np.zeros(wall.shape, np.intp)
    patch[near] = regions.patch_of(shape.offsets_mm(near))

    urine = lumen & ~_foreign(voxels, lumen, series, first_urine)
    resolution = Resolution.of(volume[shape.box[0]], voxels, urine & shape.clear)
    return Signals(
        Sample.of(
            series, voxels, lumen, urine, [urine & shape.clear & (inner.depth > _CORE_DEPTH) for _, inner in edges]
        ),
        Sample.of(series, voxels, growth, growth, cores_of(growth, shifts_px)),
        tuple(unmix_wall(voxels, *pair, patch, resolution, shape.clear, is_opposed=is_opposed) for pair in edges),
        np.bincount(patch[wall], minlength=regions.PATCHES).astype(np.float64),
        np.bincount(patch[wall], voxels[wall], regions.PATCHES).astype(np.float64),
        shape.volume_and_area(),
        shape.halves_outside(),
        _inner_step(shape, voxels),
    )


def _inner_step(shape: Shape, voxels: VolumeZYX) -> float:
    """From the second layer of urine to the first of wall, where the edge stands across the slices."""
    upright = shape.clear & (np.maximum(shape.inner.blur_px, shape.outer.blur_px) < 1)
    layers, signals = np.floor(shape.inner.distance_px[upright]), voxels[upright]
    urine, wall = signals[layers == -2], signals[layers == 0]
    return float(abs(np.median(wall) - np.median(urine))) if len(urine) and len(wall) else np.nan


def read_drawn(series: Series, volume: VolumeZYX, mask: MaskZYX, shifts_px: Sequence[float]) -> Sample:
    """A reader chose these voxels, so all of them count."""
    if box := box_around(mask):
        volume, mask = volume[box], mask[box]
    distance_px = Edge.of(mask).distance_px
    in_slices = mask.any(axis=(1, 2), keepdims=True)
    moved = [(distance_px < shift) & in_slices if shift else mask for shift in shifts_px]
    return Sample.of(series, volume, mask, mask, moved)


def cores_of(mask: MaskZYX, shifts_px: Sequence[float]) -> list[MaskZYX]:
    """For each shift of its edge, the voxels of a body that nothing spills into, or in a small one its deepest."""
    if not mask.any():
        return [mask] * len(shifts_px)
    edge = Edge.of(mask)
    depths = (edge.moved(shift).depth for shift in shifts_px)
    return [mask & (depth >= min(_CORE_DEPTH, float(np.quantile(depth[mask], 0.8)))) for depth in depths]


def _foreign(voxels: VolumeZYX, lumen: MaskZYX, series: Series, first_urine: float) -> MaskZYX:
    """Air, and anything up to a balloon's size that is much darker than the urine about it, with a voxel's margin."""
    if not lumen.any():
        return lumen
    typical = float(np.median(voxels[lumen]))
    size = [2 * round(_BALLOON_MM / step / 2) + 1 for step in (series.scale.y_mm, series.scale.x_mm)]
    foreign = np.zeros_like(lumen)
    for index in np.flatnonzero(lumen.any(axis=(1, 2))):
        plane = np.asarray(cv2.blur(np.where(lumen[index], voxels[index], np.float32(typical)), (2, 2)), np.float32)
        around = np.minimum(cv2.morphologyEx(plane, cv2.MORPH_CLOSE, np.ones(size, np.uint8)), typical)
        dark = (plane < _DARKER_THAN_URINE * around) | (plane < _AIR * min(first_urine or typical, typical))
        foreign[index] = cv2.dilate(dark.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return foreign
