"""The wall's own signal at one time point, freed of the lumen and the fat that share its voxels.

Each voxel is taken as a mixture, in shares that follow from its distance to the two edges. The levels of lumen and
surroundings are read close by, so what remains is the wall's. A voxel counts by how little an error in either edge
would change it, and a patch of wall with no such voxels, as where it lies flat in a slice, leans on its neighbours.

Where fat's phase is opposed to water's, the two cancel in a voxel that they share, and draw a black line round the
wall. The surroundings then enter the mixture with a minus sign, and the picture shows only the mixture's size.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.mri import masks, regions
from bladderwall.mri.resolution import Resolution
from bladderwall.scans import MaskZYX

VolumeZYX: TypeAlias = NDArray[np.float32]
Values: TypeAlias = NDArray[np.float64]
Floats: TypeAlias = NDArray[np.float32]

_BLUR_PX = 0.6
_BLUR_SLICES = 0.33
_SHARP = 1.75
"""A true edge is this much sharper than the blur, which also holds the doubt about where the edge is."""
_EDGE_ERROR = 0.4
"""How far an edge may be from where it was drawn, in multiples of the blur."""
_CLEAR = 2.0
"""A voxel this many blurs from an edge is unmixed."""
_ALIGNMENTS = 3
_MOST_SLIDE = 3.0
"""The furthest that an edge is moved to fit the picture, in multiples of the blur."""
_HOLD = 0.1
"""Holds an edge in place as firmly as would this many voxels whose contrast equals the wall's level."""
_NOISE = 0.04
"""As a share of the wall's signal."""
_FLAT_ERROR = 1.2
"""What may be wrong, as a share, where the wall lies flat: a whole slice of air or fat can pass for wall there."""
_STRAY = 0.6
"""Sets how fast a voxel loses weight as it differs from most of the wall."""
_NEARBY_PX = 2.0
_PATCH_SPREAD, _PATCH_OWN_SPREAD, _PATCH_REACH_RAD = 0.25, 0.03, 0.9
"""How the wall's signal is expected to vary: smoothly, and from each patch to the next, as shares of its mean."""
_BLACK = 0.75
"""A black line has less than this share of the signal beside it."""
_T2_URINE = 1.5
"""Beside urine that is this many times as bright, the wall itself is a dark line."""

_NO_VOXELS = np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Edge:
    """A surface: each voxel's distance outside it within the slice, and how blurred it is there, in pixels."""

    distance_px: VolumeZYX
    blur_px: VolumeZYX

    @classmethod
    def of(cls, mask: MaskZYX) -> Self:
        distance = np.full(mask.shape, 1e3, np.float32)
        filled = np.flatnonzero(mask.any(axis=(1, 2)))
        for index in filled:
            distance[index] = cv2.GaussianBlur(masks.signed_distance_px(mask[index]), (0, 0), 0.8)
        # Past a pole, the surface is taken to close half a slice further on.
        for index in filled:
            for beyond in {index - 1, index + 1} & set(range(len(mask))) - set(filled):
                distance[beyond] = distance[index] + 2 * max(-distance[index].min(), 1)
        # Where the edge slants through a slice, the slice's thickness blurs it.
        padded = np.pad(distance, ((1, 1), (0, 0), (0, 0)), mode="edge")
        sign = np.sign(distance)
        slant = np.maximum(sign * (distance - padded[:-2]), sign * (distance - padded[2:])).clip(0)
        return cls(distance, np.sqrt(_BLUR_PX**2 + np.square(_BLUR_SLICES * slant)))

    @cached_property
    def depth(self) -> VolumeZYX:
        """How many blurs each voxel lies inside the surface."""
        return -self.distance_px / self.blur_px

    def moved(self, outwards_px: float) -> Self:
        return replace(self, distance_px=self.distance_px - outwards_px)


@dataclass(frozen=True, eq=False)
class WallSignal:
    """`by_patch` is NaN throughout where no wall could be read. The other arrays are for the voxels that were used."""

    by_patch: Values
    patch: NDArray[np.intp]
    signal: Floats
    purity: Floats
    urine: float
    surroundings: float
    """With `urine`, the usual level beside the wall."""


_UNREAD = WallSignal(np.full(regions.PATCHES, np.nan), np.zeros(0, np.intp), _NO_VOXELS, _NO_VOXELS, np.nan, np.nan)


def unmix_wall(
    voxels: VolumeZYX,
    outer_edge: Edge,
    inner_edge: Edge,
    patch: NDArray[np.intp],
    resolution: Resolution,
    clear: MaskZYX,
    *,
    is_opposed: bool,
) -> WallSignal:
    """`patch` gives the patch of wall that each voxel lies towards. Only the voxels in `clear` are read."""
    outer, inner = outer_edge.depth, inner_edge.depth
    band = np.flatnonzero(within_reach(outer_edge, inner_edge) & clear)
    lumen, outside = (_nearby(voxels, known & clear, band) for known in (inner > _CLEAR, outer < -_CLEAR))
    if lumen is None or outside is None:
        return _UNREAD
    seen, patch = voxels.take(band), patch.take(band)
    sides = _Side(inner, lumen, band, resolution), _Side(-outer, -outside if is_opposed else outside, band, resolution)
    # Only where the wall stands across the slice does the picture show both its level and its edges.
    sharpness = _BLUR_PX / np.maximum(outer_edge.blur_px.take(band), inner_edge.blur_px.take(band))
    upright, flat_error = np.square(np.square(sharpness)), np.asarray(_FLAT_ERROR * (1 - sharpness) ** 2, np.float32)
    wall = _read_wall(seen, sides, patch, flat_error)
    for _ in range(_ALIGNMENTS):
        if wall is _UNREAD:
            break
        level = wall.by_patch.astype(np.float32).take(patch)
        mixture = level + sum(side.share * (side.level - level) for side in sides)
        signed = np.where(mixture < 0, -seen, seen) if is_opposed else seen
        for side in sides:
            side.slide(signed - mixture, level, patch, upright)
        wall = _read_wall(signed, sides, patch, flat_error)
    return wall


def has_black_line(voxels: VolumeZYX, outer_edge: Edge, lumen: MaskZYX) -> bool:
    """Whether fat's phase is opposed: most of the outer edge is darker than what lies on either side of it."""
    outside_px = outer_edge.distance_px
    edge = np.flatnonzero((outside_px > -1) & (outside_px < 0) & (outer_edge.blur_px < 1))
    within, beyond = (_nearby(voxels, (outside_px > low) & (outside_px < low + 2), edge) for low in (-3, 1))
    if within is None or beyond is None or not (len(edge) and lumen.any()):
        return False
    if _middle(voxels[lumen]) > _T2_URINE * _middle(within):
        return False
    near = np.where(outside_px > -1.5, voxels, np.float32(np.inf))
    darkest = np.stack([cv2.erode(plane, np.ones((3, 3), np.uint8)) for plane in near]).take(edge)
    return bool(np.mean(darkest < _BLACK * np.minimum(within, beyond)) > 0.5)


def within_reach(outer_edge: Edge, inner_edge: Edge) -> MaskZYX:
    """The voxels that could hold some wall, wherever its edges slide."""
    return (outer_edge.depth > -_CLEAR - _MOST_SLIDE) & (inner_edge.depth < _CLEAR + _MOST_SLIDE)


class _Side:
    """The lumen or the surroundings, at the voxels of a band about the wall: how deep in it, and its level nearby."""

    def __init__(self, depth: VolumeZYX, level: Floats, band: NDArray[np.intp], resolution: Resolution) -> None:
        self.depth, self.level = depth.take(band), level
        self._band, self._sharp, self._resolution = band, (depth > 0).astype(np.float32), resolution
        self._slid = np.zeros(regions.PATCHES, np.float32)
        self.share = self._blurred()

    def slide(self, misfit: Floats, wall: Floats, patch: NDArray[np.intp], weight: Floats) -> None:
        """Move each patch of the edge to where the picture has it. Where the two sides look alike, it stays."""
        effect = (self.level - wall) * (_share(self.depth + 1) - _share(self.depth - 1)) / 2
        pull, stiffness = (np.bincount(patch, weight * effect * part, regions.PATCHES) for part in (misfit, effect))
        hold = _HOLD * float(np.mean(wall * wall)) + 1e-12
        slid = (self._slid + (pull - hold * self._slid) / (stiffness + hold)).clip(-_MOST_SLIDE, _MOST_SLIDE)
        self.depth = self.depth + (slid - self._slid).astype(np.float32).take(patch)
        self._slid, self.share = slid, self._blurred()

    def spill(self, wall: float, used: NDArray[np.intp]) -> Floats:
        """How much some voxels would change, over the wall's level, were the edge a little nearer."""
        depth = self.depth.take(used)
        return (_share(depth + _EDGE_ERROR) - _share(depth)) * (np.abs(self.level.take(used) / wall - 1) + 0.5)

    def _blurred(self) -> Floats:
        self._sharp.ravel()[self._band] = _share(self.depth * _SHARP)
        return self._resolution.blur(self._sharp).take(self._band)


def _read_wall(seen: Floats, sides: tuple[_Side, _Side], patch: NDArray[np.intp], flat_error: Floats) -> WallSignal:
    lumen, outside = sides
    purity = 1 - lumen.share - outside.share
    used = np.flatnonzero((purity > 0.3) & (lumen.depth < 0.3) & (outside.depth < 0.3))
    if not len(used):
        return _UNREAD
    purity, patch = purity.take(used), patch.take(used)
    signal = (seen - lumen.share * lumen.level - outside.share * outside.level).take(used) / purity
    typical = max(abs(_middle(seen.take(used[purity >= _middle(purity)]))), 1e-9)
    spill = np.sqrt(np.square(lumen.spill(typical, used)) + np.square(outside.spill(typical, used))) / purity
    spill += flat_error.take(used)
    weight = 1 / (_NOISE**2 + spill**2 + np.square(np.square(_STRAY * (signal / typical - 1))))
    total, level, bias = (np.bincount(patch, weight * part, regions.PATCHES) for part in (1, signal, spill))
    read = total > 0
    # Noise averages out over a patch. An error in its edges does not.
    variance = 4 / total[read] + (bias[read] / total[read] / 2) ** 2
    by_patch = _smooth_over_wall(level[read] / total[read], variance, read)
    return WallSignal(by_patch, patch, signal, purity, *(abs(_middle(side.level.take(used))) for side in sides))


def _middle(values: Floats) -> float:
    """The median, or the higher of two."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _share(depth: Floats) -> Floats:
    """The normal distribution's integral, to 0.001."""
    depth = depth.clip(-6, 6)
    return np.asarray(0.5 + 0.5 * np.tanh(0.7988 * depth * (1 + 0.04417 * depth * depth)), np.float32)


def _nearby(voxels: VolumeZYX, known: MaskZYX, band: NDArray[np.intp]) -> Floats | None:
    """At each voxel of the band, the mean of the nearest known ones: in its own slice if it has any, else beside it."""
    if not known.any():
        return None
    sums = []
    for part in (voxels * known, known.astype(np.float32)):
        close, wide = np.empty_like(part), np.zeros((len(part) + 2, *part.shape[1:]), np.float32)
        for index, plane in enumerate(part):
            cv2.blur(cv2.GaussianBlur(plane, (0, 0), _NEARBY_PX, close[index]), (15, 15), wide[index + 1])
        around = sum(wide[start:].take(band) for start in range(3))
        sums.append(close.take(band) + 0.01 * around + 1e-5 * part.mean())
    return np.asarray(sums[0] / sums[1], np.float32)


@cache
def _covariance() -> Values:
    directions = regions.patch_directions()
    smooth = _PATCH_SPREAD**2 * np.exp((directions @ directions.T - 1) / _PATCH_REACH_RAD**2)
    return np.asarray(smooth + _PATCH_OWN_SPREAD**2 * np.eye(regions.PATCHES))


def _smooth_over_wall(levels: Values, variance: Values, read: NDArray[np.bool_]) -> Values:
    """Gaussian-process regression over directions. `variance` is relative to the square of the mean."""
    covariance = _covariance()
    mean = np.average(levels, weights=1 / (variance + _PATCH_OWN_SPREAD**2))
    gain = np.linalg.solve(covariance[np.ix_(read, read)] + np.diag(variance), levels - mean)
    return np.asarray(mean + covariance[:, read] @ gain)
