"""Dynamic MRI of a bladder, with known truth: for training, tests and the demo."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bladderwall.mri.records import GROWTH, LUMEN, WALL, ValuesT
from bladderwall.mri.regions import HALVES
from bladderwall.notebook import brief
from bladderwall.scans import LabelsTZYX, Series, SliceOutline
from bladderwall.simulation.mri_anatomy import Bladder3D, Moment, paint_lumen, paint_pelvis, paint_wall
from bladderwall.simulation.mri_fields import FieldZYX, Grid, Orientation, Vector3, between, log_uniform
from bladderwall.simulation.mri_scanner import Contrast, MriScanner, Protocol

_DURATION_S = {"filling": 1800.0, "intravenous": 240.0, "t2": 1800.0}


@dataclass(frozen=True, eq=False)
class SimulatedVolume:
    """One time point. Distances are to each edge from the middle of each voxel, negative inside."""

    voxels: FieldZYX
    outer_mm: FieldZYX
    inner_mm: FieldZYX
    growth_mm: FieldZYX
    lumen_share: FieldZYX
    wall_share: FieldZYX
    wall_gain: FieldZYX

    @property
    def labels(self) -> NDArray[np.uint8]:
        inside = [self.growth_mm < 0, self.inner_mm < 0, self.outer_mm < 0]
        return np.select(inside, [GROWTH, LUMEN, WALL]).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Patient:
    """One person on one scanner, who can be pictured at any filling, time and position."""

    bladder: Bladder3D
    contrast: Contrast
    scanner: MriScanner
    seed: int

    @classmethod
    def random(
        cls, rng: np.random.Generator, protocol: Protocol, *, radius_mm: float, permeable: bool, difficulty: float
    ) -> Self:
        wall_mm = rng.uniform(2.0, 5.0) if protocol == "filling" else log_uniform(rng, 1.4, 4.0)
        return cls(
            Bladder3D.random(rng, radius_mm, wall_mm=wall_mm, irregularity=difficulty),
            Contrast.random(rng, protocol, permeable=permeable),
            MriScanner.random(rng, protocol, harshness=difficulty),
            int(rng.integers(2**32)),
        )

    def scan(self, rng: np.random.Generator, grid: Grid, *, size: float, progress: float) -> SimulatedVolume:
        outer_mm, inner_mm, growth_mm = self.bladder.distances(grid, size)
        moment = Moment(grid, self.bladder, size, outer_mm, inner_mm, self.contrast, progress)
        water, fat = paint_pelvis(np.random.default_rng([self.seed, 0]), moment)
        urine = paint_lumen(np.random.default_rng([self.seed, 1]), moment)
        whole = grid.inside(outer_mm)
        lumen = np.minimum(grid.inside(inner_mm), whole)
        front = np.tanh(grid.centres().positions()[1] / float(0.5 * self.bladder.radii_mm[1] * size))
        gain = self.contrast.wall_gain * self.contrast.uptake(progress) * (1 + self.contrast.front_bias * front)
        wall = paint_wall(np.random.default_rng([self.seed, 2]), moment) * (1 + gain)
        wall *= 1 + grid.inside(growth_mm) * (self.contrast.growth - 1)
        water = water * (1 - whole) + (whole - lumen) * wall + lumen * urine
        voxels = self.scanner.acquire(rng, grid, water, fat * (1 - whole))
        distances = between(outer_mm), between(inner_mm), between(growth_mm)
        return SimulatedVolume(voxels, *distances, lumen, whole - lumen, gain)


@dataclass(frozen=True, eq=False)
class SimulatedStudy:
    """A series with its truth, and the outline that a user would start from."""

    series: Series
    labels: LabelsTZYX
    start: SliceOutline
    lumen_ml: ValuesT
    enhancement_percent: dict[str, ValuesT]
    """For the whole wall and for each of its halves."""

    def __repr__(self) -> str:
        return brief(self, "series")


def simulate_study(
    seed: int,
    *,
    protocol: Protocol = "filling",
    orientation: Orientation = "coronal",
    time_points: int = 8,
    size: int = 128,
    slices: int = 24,
    pixel_mm: float = 1.25,
    slice_mm: float = 4.0,
    wall_mm: float | None = None,
    permeable: bool = True,
    motion_mm: float = 1.5,
    difficulty: float = 0.4,
) -> SimulatedStudy:
    """Simulate MRI of a bladder that fills to about twice its volume, with its true labels, volumes and enhancement.

    Args:
        seed: Chooses the anatomy, the tissues' levels and the scanner.
        protocol: `filling` (T1, contrast through a catheter), `intravenous` (T1) or `t2`.
        orientation: `coronal`, `axial` or `sagittal`.
        time_points: With `size`, `slices`, `pixel_mm` and `slice_mm`, the grid.
        wall_mm: The wall's usual thickness when full. By default the seed chooses it.
        permeable: Whether the wall takes up contrast.
        motion_mm: About how far the patient shifts at each time point.
        difficulty: From 0 to 1: makes the shape more irregular and the artefacts stronger.

    Example:
        >>> simulated = bw.simulate_study(0, time_points=2, size=88, slices=20, wall_mm=4)
        >>> bw.track(simulated.series, start=simulated.start).enhancement("wall"), simulated.enhancement_percent["wall"]
    """
    rng = np.random.default_rng(seed)
    grid = Grid.of(orientation, size=size, slices=slices, pixel_mm=pixel_mm, slice_mm=slice_mm)
    patient = Patient.random(rng, protocol, radius_mm=rng.uniform(32, 38), permeable=permeable, difficulty=difficulty)
    if wall_mm is not None:
        patient = replace(patient, bladder=replace(patient.bladder, wall_mm=wall_mm))
    first_volume = rng.uniform(0.85, 0.95) if protocol == "intravenous" else rng.uniform(0.45, 0.65)
    progress = np.linspace(0, 1, time_points)
    shifts: list[Vector3] = [np.zeros(3), *rng.normal(0, motion_mm / 3**0.5, (time_points - 1, 3))]
    volumes = [
        patient.scan(rng, grid.about(shift), size=float(first_volume + (1 - first_volume) * p) ** (1 / 3), progress=p)
        for shift, p in zip(shifts, progress.tolist(), strict=True)
    ]
    labels = np.stack([volume.labels for volume in volumes])
    times_s = tuple((progress * _DURATION_S[protocol]).tolist())
    series = Series(f"simulated-{seed}", np.stack([v.voxels for v in volumes]) * 1000, grid.affine, times_s)
    widest = int(np.count_nonzero(labels[0], axis=(1, 2)).argmax())
    lumen_ml = np.array([v.lumen_share.sum() for v in volumes], float) * pixel_mm**2 * slice_mm / 1000
    truths = [_true_enhancement(volume, grid) for volume in volumes]
    enhancement = {region: np.array([truth[region] for truth in truths]) for region in truths[0]}
    return SimulatedStudy(series, labels, SliceOutline(0, widest, labels[0, widest] > 0), lumen_ml, enhancement)


def _true_enhancement(volume: SimulatedVolume, grid: Grid) -> dict[str, float]:
    whole, positions = volume.lumen_share + volume.wall_share, grid.centres().positions()
    offsets = [position - (position * whole).sum() / whole.sum() for position in positions]
    wall = volume.wall_share * (volume.growth_mm >= 0)
    shares = {"wall": wall}
    shares |= {name: wall * (sign * offsets[axis] >= 0) for name, (axis, sign) in HALVES.items()}
    return {name: float(100 * (share * volume.wall_gain).sum() / share.sum()) for name, share in shares.items()}
