"""Real T2 volumes with outer edges on a few slices, and how the inner edge and the other slices are filled in."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.models import Network
from bladderwall.mri import masks
from bladderwall.mri.outlining import NetworkOutliner
from bladderwall.mri.windows import Context, PictureHW, Window
from bladderwall.reading.volumes import open_volume
from bladderwall.scale import Scale
from bladderwall.scans import MaskHW, MaskZYX

SCALE = Scale(1.0, 1.0)
"""The set is resampled to this, so pixels are millimetres here."""
_HELD_OUT_EVERY = 9
_FAR_MM = 30.0
_THINNEST_WALL_MM = 1.5
_LEAST_URINE_MM2 = 60
_DARKEST_URINE = 0.38
"""As a share of its level on the nearest labelled slice."""


@dataclass(frozen=True, eq=False)
class RealVolume:
    """`outlines` is empty on the slices that nobody labelled. `first` and `last` are the end slices with urine."""

    name: str
    voxels: NDArray[np.uint8]
    outlines: MaskZYX
    growth: MaskZYX
    slice_mm: float
    first: int
    last: int
    has_air: bool

    @classmethod
    def read(cls, folder: Path) -> Self:
        files = [open_volume(folder / f"{name}.nii.gz") for name in ("series", "outlines", "tumour")]
        voxels, outlines, growth = (np.ascontiguousarray(next(iter(file.volumes())), np.uint8) for file in files)
        facts = json.loads((folder / "case.json").read_text(encoding="utf-8"))
        slice_mm = float(np.linalg.norm(files[0].affine[:3, 2]))
        ends = facts["first"], facts["last"]
        return cls(folder.name, voxels, outlines > 0, growth > 0, slice_mm, *ends, "air" in facts["note"])

    @property
    def labelled(self) -> list[int]:
        return [int(index) for index in np.flatnonzero(self.outlines.any(axis=(1, 2)))]

    def context(self, index: int, step: int = 1) -> Context:
        """A slice with those next to it, however thin they are. `step` is 1 or -1, the way from before to after."""
        beside = (self.voxels[at] if 0 <= at < len(self.voxels) else None for at in (index - step, index + step))
        before, after = (None if each is None else each.astype(np.float32) for each in beside)
        return Context(self.voxels[index].astype(np.float32), before, after)


@dataclass(frozen=True, eq=False)
class Filled:
    """A volume with both edges on every slice, as distances that are negative inside."""

    volume: RealVolume
    outer_mm: NDArray[np.float16]
    inner_mm: NDArray[np.float16]
    sure: MaskZYX
    """Where the edges can be learned from."""
    seamless: bool = False
    """Whether the edges run on from slice to slice, so that the volume can be cut in another plane."""


def read_set(folder: Path) -> tuple[list[RealVolume], list[RealVolume]]:
    """Volumes to learn from, and those that are held out to choose settings on."""
    volumes = [RealVolume.read(case) for case in sorted(folder.iterdir())]
    return [each for k, each in enumerate(volumes) if k % _HELD_OUT_EVERY], volumes[::_HELD_OUT_EVERY]


def distance_mm(mask: MaskHW) -> PictureHW:
    """Outside the mask's edge, which is smoothed to lie between pixels."""
    if not mask.any():
        return np.full(mask.shape, _FAR_MM, np.float32)
    return np.asarray(cv2.GaussianBlur(masks.signed_distance_px(mask).clip(-_FAR_MM, _FAR_MM), (5, 5), 0.7), np.float32)


def urine_within(picture: PictureHW, whole: MaskHW, growth: MaskHW, *, has_air: bool = False) -> MaskHW:
    """The inner edge on T2 lies where the picture is halfway from the wall's level nearby to the urine's."""
    depth = -distance_mm(whole)
    free = (depth > _THINNEST_WALL_MM) & ~growth
    if not free.any():
        return free
    urine = _level_near(picture, free & (picture >= 0.7 * np.percentile(picture[free], 85)), 7)
    darkest = cv2.erode(np.where(whole, picture, picture.max()), np.ones((5, 5), np.uint8))
    wall = np.minimum(_level_near(np.asarray(darkest, np.float32), (depth > 1) & (depth < 3), 3), 0.75 * urine)
    # Deep within, grey is more likely urine that moved, or that shares its voxel with the dome.
    share = (picture - wall) / (urine - wall + 1e-6) + 0.035 * (depth - 4).clip(0, 8)
    lumen = free & ((cv2.GaussianBlur(share, (0, 0), 0.6) > 0.5) | (has_air & (depth > 4) & (picture < 0.2 * urine)))
    opened = cv2.morphologyEx(
        lumen.astype(np.uint8), cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    )
    return masks.solid_pieces(opened > 0, depth > 3) & ~growth


def _level_near(picture: PictureHW, where: MaskHW, reach_mm: float) -> PictureHW:
    total, count = (cv2.GaussianBlur(part.astype(np.float32), (0, 0), reach_mm) for part in (picture * where, where))
    return np.asarray((total + 1e-3 * picture[where].mean()) / (count + 1e-3), np.float32)


def _labelled_slice(volume: RealVolume, index: int) -> tuple[MaskHW, MaskHW]:
    whole, picture = volume.outlines[index] | volume.growth[index], volume.voxels[index].astype(np.float32)
    return whole, urine_within(picture, whole, volume.growth[index], has_air=volume.has_air)


def guessed(volume: RealVolume) -> Filled:
    """By geometry alone, and unsure wherever an edge might lie."""
    labelled = volume.labelled
    known = {index: [distance_mm(mask) for mask in _labelled_slice(volume, index)] for index in labelled}
    outer, inner = np.full((2, *volume.voxels.shape), _FAR_MM, np.float16)
    sure = np.ones(volume.voxels.shape, bool)
    for index in range(max(volume.first - 1, 0), min(volume.last + 2, len(outer))):
        below = max((at for at in labelled if at <= index), default=labelled[0])
        above = min((at for at in labelled if at >= index), default=labelled[-1])
        if index in known:
            outer[index], inner[index] = known[index]
        elif below != above:
            pair, share = (known[below][0], known[above][0]), (index - below) / (above - below)
            outer[index] = (1 - share) * pair[0] + share * pair[1]
            inner[index] = outer[index] + 3
            sure[index] = (np.minimum(*pair) > 6) | (np.maximum(*pair) < -12)
        else:
            nearest, end = known[below][0], volume.first - 1 if index < below else volume.last + 1
            outer[index] = nearest - nearest.min() * ((index - below) / (end - below)) ** 2
            inner[index] = outer[index] + 3
            sure[index] = nearest > 18
    for index in np.flatnonzero(volume.growth.any(axis=(1, 2))).tolist():
        growth = distance_mm(volume.growth[index])
        outer[index], inner[index] = np.minimum(outer[index], growth), np.maximum(inner[index], -growth)
        sure[index] |= volume.growth[index]
        if index not in known:
            sure[index] &= (growth < 0) | (growth > 6)
    return Filled(volume, outer, inner, sure)


def taught(volume: RealVolume, teacher: Network) -> Filled:
    """By a network that works outwards from the labelled slices, held to the growths and the ends that are known."""
    whole, lumen = volume.growth.copy(), np.zeros_like(volume.growth)
    done, sure = set(volume.labelled), np.ones_like(whole)
    for index in done:
        whole[index], lumen[index] = _labelled_slice(volume, index)
    width_mm = masks.width_mm(volume.outlines.max(axis=0), SCALE)
    outliner = NetworkOutliner(teacher, SCALE, 0.92 * np.eye(2), views=2)
    wanted = set(range(max(volume.first - 1, 0), min(volume.last + 2, len(whole)))) - done
    for index in sorted(wanted, key=lambda at: (min(abs(at - other) for other in volume.labelled), at)):
        step = 1 if index - 1 in done else -1
        before, after = index - step, index + step
        context = replace(
            volume.context(index, step), before_mask=whole[before], after_mask=whole[after] if after in done else None
        )
        picture, window = context.picture, Window.about(context.masks, SCALE, width_mm=width_mm, turn=outliner.turn)
        smooth = (cv2.GaussianBlur(part, (0, 0), 0.8) for part in outliner.log_odds(window, context)[:2])
        outer, inner = (window.paste(np.asarray(part, np.float32), picture.shape, outside=-20) for part in smooth)
        near = distance_mm(whole[before])
        nearest = min(volume.labelled, key=lambda at: abs(at - index))
        if lumen[nearest].any() and not volume.has_air:
            # The teacher also knows T1, where urine is dark. Here it is bright.
            urine = _level_near(volume.voxels[nearest].astype(np.float32), lumen[nearest], 10)
            inner = np.minimum(inner, 20 * (cv2.GaussianBlur(picture, (0, 0), 1) / urine - _DARKEST_URINE))
        vague = ((np.abs(outer) < 1.2) | (np.abs(inner) < 0.8)) & (volume.first <= index <= volume.last)
        if volume.first <= index <= volume.last:
            # There is urine here, so where the teacher sees too little, its likeliest pixels are taken.
            inner = np.where(volume.growth[index], -20, inner)
            least = max(_LEAST_URINE_MM2, int(lumen[before].sum()) // 5)
            level = min(0, np.sort(inner[near < 2])[-least:][0])
            lumen[index] = masks.solid_pieces((inner > 0) | ((inner > level) & (near < 2)), near < 0)
            lumen[index] &= ~volume.growth[index]
        rim = distance_mm(lumen[index]) < _THINNEST_WALL_MM - 0.3
        whole[index] |= masks.solid_pieces((outer > 0) | rim | volume.growth[index], near < 0) | rim
        # An edge is always a thin line of doubt. A broad patch is the teacher's guess, and is not learned.
        patches = cv2.morphologyEx(vague.astype(np.uint8), cv2.MORPH_OPEN, np.ones((4, 4), np.uint8)) > 0
        sure[index] = ~patches | volume.growth[index] | (lumen[index] & (inner <= 0))
        done.add(index)
    outer_mm, inner_mm = (np.array([distance_mm(mask) for mask in part], np.float16) for part in (whole, lumen))
    return Filled(volume, outer_mm, inner_mm, sure, seamless=True)
