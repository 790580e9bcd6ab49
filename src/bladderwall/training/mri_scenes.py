"""A few slices with their truth, for the outline network to learn from: simulated, real, or real and repainted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.simulation.mri import Patient
from bladderwall.simulation.mri_anatomy import Moment, paint_lumen
from bladderwall.simulation.mri_fields import FieldZYX, Grid, Orientation, Waves, between, log_uniform, sometimes
from bladderwall.simulation.mri_scanner import PROTOCOLS, Protocol
from bladderwall.training.mri_labels import Filled, distance_mm

_SIMULATED_SLICES = 6
_ORIENTATIONS: tuple[Orientation, ...] = ("axial", "coronal", "sagittal")


@dataclass(frozen=True, eq=False)
class Slab:
    """Slices at one time point. Distances are negative inside, and the edges count only where `sure` is 1."""

    voxels: FieldZYX
    outer_mm: FieldZYX
    inner_mm: FieldZYX
    growth_mm: FieldZYX
    sure: FieldZYX | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """One person at one time point or two, with the front or the head uppermost."""

    slabs: tuple[Slab, ...]
    pixel_mm: float
    centre: NDArray[np.float64]
    """The pixel (x, y) at the middle of the whole bladder, which these slices may miss."""
    width_mm: float
    real: bool


def simulated_scene(rng: np.random.Generator, protocols: Sequence[float]) -> Scene:
    """`protocols` gives the chance of each of `PROTOCOLS`."""
    protocol = PROTOCOLS[rng.choice(3, p=protocols)]
    radius_mm = rng.uniform(24, 54)
    patient = _patient(rng, protocol, radius_mm)
    size = int(rng.choice([64, 80, 96, 112, 128] if protocol == "intravenous" else [96, 112, 128, 144]))
    field_mm = radius_mm * (3.2 if rng.random() < 0.65 else rng.uniform(4, 6))
    size = max(size, round(field_mm / 32) * 16)
    depth = 0.86 * rng.random() ** 0.75 if rng.random() < 0.94 else rng.uniform(1.2, 2)
    grid = Grid.of(
        _ORIENTATIONS[rng.choice(3, p=(0.3, 0.5, 0.2))],
        size=size,
        slices=_SIMULATED_SLICES,
        pixel_mm=field_mm / size,
        slice_mm=rng.uniform(3, 5) if rng.random() < 0.7 else rng.uniform(1, 7),
        offset_mm=rng.choice([-1, 1]) * depth * radius_mm,
    )
    small = rng.uniform(0.72, 0.95)
    patient = _with_growth(rng, patient, grid, small, chance=0.5 if protocol == "t2" else 0.2)
    sizes = small, small + sometimes(rng, 0.8, 0, 0.13)
    slabs = []
    for filling, progress in zip(sizes, _moments(rng), strict=True):
        moved = grid.about(rng.normal(0, log_uniform(rng, 0.2, 3.5), 3))
        volume = patient.scan(rng, moved, size=filling, progress=progress)
        slabs.append(Slab(volume.voxels, volume.outer_mm, volume.inner_mm, volume.growth_mm))
    return _shaded(rng, Scene(tuple(slabs), grid.pixel_mm, np.full(2, size / 2), 2.1 * radius_mm * small, real=False))


def real_scene(rng: np.random.Generator, filled: Filled) -> Scene:
    """T2, as another scanner might have taken it."""
    scene = _real_slices(rng, filled, size=192, pixel_mm=1.0 if rng.random() < 0.88 else rng.uniform(1.2, 1.9))
    voxels = scene.slabs[0].voxels
    if rng.random() < 0.2:  # thicker slices
        beside = np.asarray(voxels[[1, 0, 1]] / 2 + voxels[[1, 2, 1]] / 2, np.float32)
        voxels = voxels + rng.uniform(0.1, 0.5) * (beside - voxels)
    if rng.random() < 0.55:  # softer or sharper
        across, down = rng.uniform(0.5, 1.2, 2)
        soft = np.stack([cv2.GaussianBlur(picture, (5, 5), across, sigmaY=down) for picture in voxels])
        voxels = voxels + rng.uniform(-0.8, 1) * (soft - voxels)
    if rng.random() < 0.2:  # ghosts of what moved
        voxels = voxels + rng.uniform(-0.12, 0.12) * np.roll(voxels, rng.integers(4, 30), rng.integers(1, 3))
    if rng.random() < 0.3:  # fat that is darker than urine, or brighter
        outside = (scene.slabs[0].outer_mm / 3 + 0.5).clip(0, 1)
        voxels = voxels * (1 + outside * rng.uniform(-0.55, 0.3) * (2 * voxels).clip(0, 1))
    if rng.random() < 0.4:
        voxels = voxels + (rng.random(voxels.shape, np.float32) - 0.5) * log_uniform(rng, 0.03, 0.2)
    return _shaded(rng, replace(scene, slabs=(replace(scene.slabs[0], voxels=np.abs(voxels)),)))


def repainted_scene(rng: np.random.Generator, filled: Filled) -> Scene:
    """Real anatomy split into fat and water, given the simulator's levels and urine, and put through its scanner."""
    size = 128
    scene = _real_slices(rng, filled, size=size, pixel_mm=max(rng.uniform(0.9, 1.7), _extent(filled)[1] / 95))
    [slab] = scene.slabs
    patient = _patient(rng, PROTOCOLS[rng.choice(3, p=(0.1, 0.4, 0.5))], scene.width_mm / 2)
    contrast = patient.contrast
    grid = Grid.of("axial", size=size, slices=3, pixel_mm=scene.pixel_mm, slice_mm=4, offset_mm=rng.uniform(-25, 15))

    whole, lumen, growth = ((0.5 - part / 1.5).clip(0, 1) for part in (slab.outer_mm, slab.inner_mm, slab.growth_mm))
    if (lumen > 0.9).any():  # near its edge, the picture tells how much of a voxel is urine
        bright = ((slab.voxels / (float(np.percentile(slab.voxels[lumen > 0.9], 70)) + 1e-3) - 0.3) / 0.6).clip(0, 1)
        lumen += 0.6 * (bright - lumen) * (1 - np.abs(slab.inner_mm + 1.5) / 4).clip(0, 1) * whole
    knee = rng.uniform(0.2, 0.5)
    fatty = ((slab.voxels - knee) / (rng.uniform(0.7, 0.95) - knee)).clip(0, 1)
    soft = (slab.voxels / 0.06).clip(0, 1) * (0.8 + rng.uniform(0.3, 1) * slab.voxels) * contrast.muscle * (1 - fatty)
    vascular = (3 * slab.voxels).clip(0, 1) * np.exp(0.4 * Waves.random(rng, 60, count=12).on(grid.centres()))
    vascular *= rng.uniform(0.2, 1.5) * (contrast.protocol == "intravenous")
    cover = np.maximum(whole * rng.uniform(0.7, 1), lumen)
    faces = [between(part[[0, 0, 1, 2, 2]]) for part in (slab.outer_mm, slab.inner_mm)]
    slabs = []
    for progress in _moments(rng):
        uptake = contrast.uptake(progress)
        moment = Moment(grid, patient.bladder, 1.0, faces[0], faces[1], contrast, progress)
        urine = paint_lumen(np.random.default_rng(patient.seed), moment)
        wall = contrast.wall * (1 + contrast.wall_gain * uptake) * (0.85 + 0.5 * slab.voxels)
        wall *= 1 + growth * (contrast.growth - 1)
        water = soft * (1 + vascular * uptake) * (1 - cover) + (cover - lumen) * wall + lumen * urine
        fat = fatty * (0.7 + 0.3 * slab.voxels) * contrast.fat * (1 - cover)
        slabs.append(replace(slab, voxels=patient.scanner.acquire(rng, grid, water, fat)))
    return _shaded(rng, replace(scene, slabs=tuple(slabs)))


def _patient(rng: np.random.Generator, protocol: Protocol, radius_mm: float) -> Patient:
    difficulty = rng.uniform(0, 1) if protocol == "filling" else rng.uniform(0.4, 1)
    patient = Patient.random(rng, protocol, radius_mm=radius_mm, permeable=rng.random() < 0.7, difficulty=difficulty)
    contrast = patient.contrast
    if rng.random() < {"t2": 0.4, "filling": 0.1, "intravenous": 0.3}[protocol]:  # fat suppression
        contrast = replace(contrast, fat=contrast.muscle * rng.uniform(0.25, 1))
    on_t2 = max(1.0, rng.uniform(0.3, 0.6) * contrast.urine / contrast.wall)
    return replace(patient, contrast=replace(contrast, growth=on_t2 if protocol == "t2" else rng.uniform(1, 1.5)))


def _with_growth(rng: np.random.Generator, patient: Patient, grid: Grid, size: float, *, chance: float) -> Patient:
    """With a growth that stands on the wall within these slices, or with none."""
    bladder = replace(patient.bladder, growth=None)
    if rng.random() < chance:
        coarse = replace(grid, ticks=(grid.ticks[0], grid.ticks[1][::3], grid.ticks[2][::3]))
        radius_mm = log_uniform(rng, 4, 18)
        feet = np.argwhere(np.abs(bladder.distances(coarse, size)[1] + rng.uniform(0, 0.6) * radius_mm) < 1)
        if len(feet):
            foot, own = feet[rng.integers(len(feet))], coarse.about(bladder.centre(size), size)
            at = np.array([own.ticks[k][foot[k]] for k in np.argsort(grid.axes)], float)
            bladder = replace(bladder, growth=(at, radius_mm), lobes=rng.uniform(0.02, 0.15))
    return replace(patient, bladder=bladder)


def _moments(rng: np.random.Generator) -> tuple[float, float]:
    start = sometimes(rng, 0.5, 0, 0.8)
    return start, start + rng.uniform(0.03, 0.2)


def _shaded(rng: np.random.Generator, scene: Scene) -> Scene:
    """Under a coil whose gain may change tenfold across the bladder, and with another grey scale."""
    size = scene.slabs[0].voxels.shape[-1]
    x, y = ((np.arange(size) - middle) * scene.pixel_mm / 50 for middle in scene.centre)
    slopes, bends = rng.normal(0, 1, (2, 2)) * [[0.6], [0.2]] * sometimes(rng, 0.65, 0, 1)
    along, down = (
        np.exp(slopes[k] * 2 * np.tanh(t / 2) + bends[k] * np.tanh(t * t / 3) * 3) for k, t in enumerate((x, y))
    )
    gain, gamma = np.outer(down, along).astype(np.float32), log_uniform(rng, 0.7, 1.45)
    slabs = [replace(slab, voxels=np.asarray(slab.voxels**gamma * gain, np.float32)) for slab in scene.slabs]
    if rng.random() < 0.15:  # stored with the brightest parts cut off
        top = float(np.percentile(slabs[0].voxels[:, ::4, ::4], rng.uniform(88, 99)))
        slabs = [replace(slab, voxels=np.minimum(slab.voxels, top)) for slab in slabs]
    return replace(scene, slabs=tuple(slabs))


def _extent(filled: Filled) -> tuple[NDArray[np.float64], float]:
    """The bladder's middle (x, y) and its width, seen along the slices."""
    left, top, width, height = cv2.boundingRect(filled.volume.outlines.max(axis=0).astype(np.uint8))
    return np.array([left + width // 2, top + height // 2], float), float(max(width, height))


def _real_slices(rng: np.random.Generator, filled: Filled, *, size: int, pixel_mm: float) -> Scene:
    """Three slices, of which the middle one is to be learned. Fat is near 1."""
    volume = filled.volume
    centre, width_mm = _extent(filled)
    parts = volume.voxels, filled.outer_mm, filled.inner_mm, volume.growth, filled.sure
    if rng.random() < 0.1 and filled.seamless:  # cut anew as coronal or sagittal slices
        axis = int(rng.integers(1, 3))
        middle = round(centre[2 - axis] + rng.uniform(-0.55, 0.55) * width_mm)
        picks = (middle + np.array([-4, 0, 4])).clip(0, volume.voxels.shape[axis] - 1)
        planes = [np.moveaxis(part.take(picks, axis), axis, 0).astype(np.float32) for part in parts]
        planes[1:3] = (part.clip(-5, 5) for part in planes[1:3])
        centre, row_mm = np.array([centre[axis - 1], (volume.first + volume.last) / 2]), -volume.slice_mm
    else:
        step = 2 if rng.random() < 0.15 and volume.slice_mm < 4 else 1
        picks = (_slice_to_learn(rng, filled) + np.array([-step, 0, step])).clip(0, len(volume.voxels) - 1)
        planes, row_mm = [part[picks].astype(np.float32) for part in parts], 1.0
    places = centre + _bent_grid(rng, size) * [pixel_mm, pixel_mm / row_mm]
    source = places.astype(np.float32)
    voxels, outer, inner, growth, sure = (
        np.array([cv2.remap(one, source, None, order, borderMode=cv2.BORDER_REPLICATE) for one in part], np.float32)
        for part, order in zip(planes, [cv2.INTER_CUBIC] + 4 * [cv2.INTER_LINEAR], strict=True)
    )
    voxels = voxels.clip(0)
    if row_mm < 0:
        outer, inner = (np.array([distance_mm(plane < 0) * pixel_mm for plane in part]) for part in (outer, inner))
    voxels /= float(np.percentile(voxels[1, ::3, ::3], 93)) + 1
    slab = Slab(voxels, outer, inner, np.asarray((0.5 - growth) * 1.5, np.float32), sure)
    return Scene((slab,), pixel_mm, np.full(2, size / 2), width_mm, real=True)


def _bent_grid(rng: np.random.Generator, size: int) -> NDArray[np.float64]:
    """Each pixel's (x, y) from the middle, often bent smoothly, so that a few people give many shapes."""
    cells = int(rng.integers(4, 10))
    bends = rng.normal(0, sometimes(rng, 0.65, 0.03, 0.13) * size / cells, (cells, cells, 2))
    ticks = np.arange(size) - size // 2
    return np.asarray(
        np.dstack(np.meshgrid(ticks, ticks)) + cv2.resize(bends, (size, size), None, 0, 0, cv2.INTER_CUBIC)
    )


def _slice_to_learn(rng: np.random.Generator, filled: Filled) -> int:
    """Mostly a labelled one, one through a growth, or one near an end."""
    volume, kind = filled.volume, rng.random()
    if kind < 0.4:
        return int(rng.choice(volume.labelled))
    if kind < 0.64 and volume.growth.any():
        return int(rng.choice(np.flatnonzero(volume.growth.any(axis=(1, 2)))))
    if kind < 0.86:
        index = rng.choice([volume.first, volume.last]) + rng.choice([-2, -1, -1, 0, 0, 1, 1, 2])
        return int(np.clip(index, 0, len(volume.voxels) - 1))
    return int(rng.integers(len(volume.voxels)))
