"""What the outline network is asked in training: to find the bladder unaided, or to follow it from nearby outlines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.mri.windows import SIDE_PX, Context, PictureHW, Window
from bladderwall.scale import Scale
from bladderwall.scans import MaskHW
from bladderwall.simulation.mri_fields import log_uniform, sometimes
from bladderwall.training.mri_labels import Filled
from bladderwall.training.mri_scenes import Scene, Slab, real_scene, repainted_scene, simulated_scene

Sample: TypeAlias = tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]
"""The inputs; the targets for the whole bladder, the lumen and growths; and where the first two count."""

_SCENES_IN_USE = 200
_USES = (48, 5, 12)
"""Of a simulated scene, a real one and a repainted one. Making them costs more than learning from them once."""


@dataclass(frozen=True)
class Mix:
    """The shares of samples from each kind of scene."""

    simulated: float
    real: float
    repainted: float
    protocols: tuple[float, float, float] = (0.24, 0.48, 0.28)
    """Of the simulated scenes: T2, filling with contrast, and intravenous contrast."""


class Sampler:
    """Scenes pass through a pool, whose content depends only on the seed and on how many samples came before."""

    def __init__(self, volumes: Sequence[Filled], mix: Mix, seed: int) -> None:
        self._volumes, self._seed, self._protocols = volumes, seed, mix.protocols
        self._shares = mix.simulated, mix.real, mix.repainted
        self._pools = [lru_cache(2 * _SCENES_IN_USE)(self._scene) for _ in self._shares]

    def draw(self, rng: np.random.Generator, *, first: int, count: int) -> tuple[NDArray[np.float32], ...]:
        """The `count` samples that follow the `first`, as one array for each part of a `Sample`."""
        samples: list[Sample] = []
        for kind in rng.choice(3, count, p=self._shares).tolist():
            oldest = int(first * self._shares[kind] / _USES[kind])
            samples.append(_sample(rng, self._pools[kind](kind, oldest + int(rng.integers(_SCENES_IN_USE)))))
        return tuple(np.stack(part) for part in zip(*samples, strict=True))

    def _scene(self, kind: int, index: int) -> Scene:
        rng = np.random.default_rng([self._seed, index, kind + 1])
        if kind == 0:
            return simulated_scene(rng, self._protocols)
        return (real_scene, repainted_scene)[kind - 1](rng, self._volumes[index % len(self._volumes)])


def _sample(rng: np.random.Generator, scene: Scene) -> Sample:
    now, other = (scene.slabs[k] for k in rng.permutation(len(scene.slabs))[[0, -1]])
    index, step = int(rng.integers(1, len(now.voxels) - 1)), int(rng.choice([-1, 1]))
    if (now.outer_mm[index + step] < 0).any() and not (now.outer_mm[index - step] < 0).any():
        step = -step
    before, after = (now.voxels[at] if rng.random() < 0.93 else None for at in (index - step, index + step))
    context, scale, turn = Context(now.voxels[index], before, after), Scale(scene.pixel_mm, scene.pixel_mm), _turn(rng)

    kind = rng.random()
    if kind < 0.17:
        context = _followed_alone(rng, now, other, index, step, real=scene.real)
    elif kind < 0.67:
        context = _followed(rng, context, now, other, index, step, real=scene.real)
    elif rng.random() < 0.15:
        context = Context(context.picture)
    if any(np.count_nonzero(known) * scene.pixel_mm**2 > 20 for known in context.masks):
        width_mm = scene.width_mm * (sometimes(rng, 0.3, 0.6, 1.1) if kind < 0.17 else rng.uniform(0.7, 1.12))
        window = Window.about(context.masks, scale, width_mm=width_mm, turn=0.92 * turn)
        window.matrix[:, 2] += rng.normal(0, 1.5, 2)
    else:
        context = Context(context.picture, context.before, context.after)
        window = _unaided_window(rng, scene, scale, turn)
    distances = np.stack([window.cut(part[index]) for part in (now.outer_mm, now.inner_mm, now.growth_mm)])
    sure = np.ones((SIDE_PX, SIDE_PX), np.float32) if now.sure is None else window.cut(now.sure[index])
    return window.inputs(context), (0.5 - distances / 0.7).clip(0, 1), sure[None]


def _turn(rng: np.random.Generator) -> NDArray[np.float64]:
    """Often near upright, as the tracker shows it, and otherwise at any angle."""
    angle = rng.normal(0, 0.15) if rng.random() < 0.55 else rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [rng.choice([-1, 1]), 1]
    return np.asarray(turn * np.exp(rng.normal(0, 0.08, 2)))


def _unaided_window(rng: np.random.Generator, scene: Scene, scale: Scale, turn: NDArray[np.float64]) -> Window:
    """Wide, to search in; close about the bladder; or close about something else."""
    field_mm, kind = scene.slabs[0].voxels.shape[-1] * scene.pixel_mm, rng.random()
    if kind < 0.52:
        side_mm = min(log_uniform(rng, 150, 280), 1.2 * field_mm)
        off_mm = rng.normal(0, 0.14 * side_mm, 2)
    elif kind < 0.88:
        side_mm, off_mm = scene.width_mm * rng.uniform(1.15, 1.6), rng.normal(0, 0.06 * scene.width_mm, 2)
    else:
        side_mm, off_mm = rng.uniform(56, 120), rng.uniform(-0.38, 0.38, 2) * field_mm
    return Window.at(scene.centre + off_mm / scene.pixel_mm, side_mm, scale, turn)


def _followed_alone(rng: np.random.Generator, now: Slab, other: Slab, index: int, step: int, *, real: bool) -> Context:
    """A single slice, which the bladder may have moved through since the other time point."""
    at = index - step * int(rng.random() < (0.9 if other is now else 0.5))
    picture, distance_mm = _earlier(rng, other, at, moved=real and (at == index or rng.random() < 0.3))
    return Context(now.voxels[index], earlier=picture, earlier_mask=_imperfect(rng, distance_mm, picture))


def _followed(
    rng: np.random.Generator, context: Context, now: Slab, other: Slab, index: int, step: int, *, real: bool
) -> Context:
    """A slice of a volume, with outlines on the slices beside it or at another time point."""
    has_earlier = rng.random() < (0.15 if other is now else 0.6)
    if has_earlier:
        picture, distance_mm = _earlier(rng, other, index - step * int(real and rng.random() < 0.4), moved=real)
        context = replace(context, earlier=picture, earlier_mask=_imperfect(rng, distance_mm, picture))
    if context.before is not None and (not has_earlier or rng.random() < 0.6):
        context = replace(context, before_mask=_imperfect(rng, now.outer_mm[index - step], context.before))
        if context.after is not None and rng.random() < 0.3:
            context = replace(context, after_mask=_imperfect(rng, now.outer_mm[index + step], context.after))
    return context


def _earlier(rng: np.random.Generator, slab: Slab, index: int, *, moved: bool) -> tuple[PictureHW, PictureHW]:
    """A picture and its outer edge. Real anatomy has one shape only, so it is `moved` to stand for another time."""
    if not moved:
        return slab.voxels[index], slab.outer_mm[index]
    size = slab.voxels.shape[-1]
    linear = np.eye(2) * rng.uniform(0.88, 1.06) + rng.normal(0, 0.025, (2, 2))
    matrix = np.column_stack([linear, (np.eye(2) - linear) @ np.full(2, size / 2) + rng.normal(0, 1.5, 2)])
    picture, distance_mm = (
        np.asarray(cv2.warpAffine(part[index], matrix, (size, size), borderMode=cv2.BORDER_REPLICATE), np.float32)
        for part in (slab.voxels, slab.outer_mm)
    )
    return picture, distance_mm


def _imperfect(rng: np.random.Generator, distance_mm: PictureHW, picture: PictureHW) -> MaskHW:
    """An outline as a person or an earlier step leaves it. Flawed ones teach the network not to hand errors on."""
    height, width = distance_mm.shape
    cells = int(rng.integers(4, 12))
    noise = rng.standard_normal((cells, cells), np.float32)
    wobble = cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    error_mm = wobble * log_uniform(rng, 0.1, 1.2) + rng.normal(0, 0.6)
    kind = rng.random()
    if kind < 0.15:  # strayed in places
        error_mm += np.maximum(wobble - rng.uniform(0, 0.8), 0) * rng.uniform(-10, 8)
    elif kind < 0.23:  # spilt into a dark neighbour
        dark = cv2.blur((picture < picture.mean() * rng.uniform(0.6, 1)).astype(np.float32), (5, 5))
        error_mm += dark * (wobble + 0.6).clip(0, 1.5) * rng.uniform(2, 9)
    elif kind < 0.36:  # on the inner edge, lagging behind, or carried on past a pole
        error_mm += rng.uniform(-6, 5)
    return np.asarray(distance_mm < error_mm)
