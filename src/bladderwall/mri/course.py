"""Each region's signal, volume and thickness over all the volumes of a series."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.mri import regions
from bladderwall.mri.records import (
    FINEST_WALL_PX,
    GROWTH_REGION,
    LUMEN,
    MUSCLE_REGION,
    REGIONS,
    RegionOutline,
    ValuesT,
    region_mask,
)
from bladderwall.mri.shape import Shape, voxel_ml
from bladderwall.mri.signals import Sample, Signals, mean_of, read_drawn, read_signals
from bladderwall.mri.unmixing import Values, has_black_line
from bladderwall.scans import LabelsTZYX, Series

PURE = 0.8
"""The share of wall from which a voxel counts as resolved."""
_LEAST_RESOLVED = 0.1
_LEAST_WALL_PX = 2.5
"""A thinner wall has no voxel that is free of its neighbours. It can be read only beside dark urine."""
_DARK_URINE = 0.8
"""As a share of the wall's signal. Brighter urine spills into a thin wall, or hides where it ends."""
_FAINT_STEP, _LEAST_FAINT_WALL_PX = 0.25, 3.0
"""A faint inner edge, as a share of the wall's signal, and how thick a wall must be to be read in spite of one."""
_MOST_LEVEL_CHANGE = 0.25
"""A wall whose signal changes by a greater share, as its outlines move two voxels, shows no level of its own."""


@dataclass(frozen=True, eq=False)
class RegionCourse:
    """One region before any baseline is chosen."""

    volume_ml: ValuesT
    thickness_mm: ValuesT
    signals: Values
    """Corrected, with a column for each shift of the outlines."""
    uncorrected: ValuesT
    voxels: Callable[[int, Sequence[int]], Values]
    """Given a time point and the baseline: each voxel's enhancement, on any scale."""
    outside: bool = False
    """Whether it lay beyond the scan at some time point, and has no values there."""

    @property
    def signal(self) -> ValuesT:
        return self.signals[:, 0]


@dataclass(frozen=True, eq=False)
class Course:
    """The readings of every time point, with None where there is no bladder."""

    series: Series
    labels: LabelsTZYX
    readings: Sequence[Signals | None]
    drawn: Sequence[RegionOutline]
    shifts_px: Sequence[float]

    @classmethod
    def read(
        cls, series: Series, labels: LabelsTZYX, drawn: Sequence[RegionOutline], shifts_px: Sequence[float]
    ) -> Self:
        first = series.voxels[0][labels[0] == LUMEN]
        first_urine = float(np.median(first)) if len(first) else 0.0
        is_opposed = _is_opposed(series, labels)

        def read(time: int) -> Signals | None:
            if not (shape := Shape.of(series, labels[time])):
                return None
            return read_signals(shape, series.voxels[time], shifts_px, first_urine=first_urine, is_opposed=is_opposed)

        # A batch's workers hold OpenCV to their share of the cores, and so this too.
        with ThreadPoolExecutor(max(cv2.getNumThreads(), 1)) as pool:
            return cls(series, labels, list(pool.map(read, range(len(labels)))), drawn, shifts_px)

    @cached_property
    def regions(self) -> dict[str, RegionCourse]:
        """In the order of `Study.curves`."""
        found = {"lumen": self._sampled([each.lumen if each else None for each in self.readings])}
        found |= {region: self._wall(region) for region in REGIONS[1:]}
        if any(each and each.growth.volume_ml for each in self.readings):
            found[GROWTH_REGION] = self._sampled([each.growth if each else None for each in self.readings])
        names = dict.fromkeys(each.region for each in self.drawn if each.region != GROWTH_REGION and each.mask.any())
        return found | {name: self._drawn(name) for name in names}

    @property
    def is_thin(self) -> NDArray[np.bool_]:
        """At each time point."""
        return self._thickness_px < _LEAST_WALL_PX

    def unresolved(self, baseline: Sequence[int]) -> NDArray[np.bool_]:
        """The time points at which the wall's own signal cannot be set against that of the baseline."""
        wall, first = self.regions["wall"], list(baseline)
        resolved = self._over_time(lambda each: np.sum(each.wall[0].purity > PURE) / each.wall_voxels.sum())
        is_thin = self.is_thin | (resolved < _LEAST_RESOLVED)
        is_pale = self._over_time(lambda each: each.wall[0].urine) > _DARK_URINE * wall.signal
        has_no_level = np.abs(wall.signals[:, 1] - wall.signals[:, 2]) > _MOST_LEVEL_CHANGE * wall.signal
        is_lost = has_no_level | (self._thickness_px < FINEST_WALL_PX)
        is_thin, is_pale, is_lost = (each | each[first].any() for each in (is_thin, is_pale, is_lost))
        return np.asarray((is_lost | (is_thin & is_pale) | self._lacks_inner_edge(first)) & np.isfinite(wall.signal))

    def _lacks_inner_edge(self, baseline: list[int]) -> bool:
        """An outline may be half urine if its edge is faint at the baseline, and it is thin or stays faint."""
        step = self._over_time(lambda each: each.inner_step) / self.regions["wall"].signal
        is_thin = self._thickness_px[baseline].mean() < _LEAST_FAINT_WALL_PX
        stays_faint = np.all(step[np.isfinite(step)] < _FAINT_STEP)
        return bool(step[baseline].mean() < _FAINT_STEP and (is_thin or stays_faint))

    def patch_signals(self) -> Values:
        """(time points, patches). NaN where a patch has no wall."""
        return np.where(self._wall_voxels > 0, self._patches[:, 0], np.nan)

    def patch_thickness_mm(self) -> Values:
        """(time points, patches). NaN where a patch has too little wall to tell."""
        volume_mm3, area_mm2 = self._volume_and_area
        has_wall = area_mm2 > 0.05 * area_mm2.max(axis=1, keepdims=True)
        return np.asarray(volume_mm3 / np.where(has_wall, area_mm2, np.nan))

    def _drawn(self, name: str) -> RegionCourse:
        volumes = self.series.voxels
        masks = (region_mask(self.drawn, name, time, volumes.shape[1:]) for time in range(len(volumes)))
        if name == MUSCLE_REGION:  # a filling bladder may grow into it
            masks = (mask & (labels == 0) for mask, labels in zip(masks, self.labels, strict=True))
        return self._sampled(
            [read_drawn(self.series, *each, self.shifts_px) for each in zip(volumes, masks, strict=True)]
        )

    def _sampled(self, samples: Sequence[Sample | None]) -> RegionCourse:
        nothing = Sample(np.nan, (np.zeros(0),) * len(self.shifts_px), np.nan)
        known = [sample or nothing for sample in samples]
        return RegionCourse(
            volume_ml=np.array([sample.volume_ml for sample in known]),
            thickness_mm=np.full(len(known), np.nan),
            signals=np.array([[mean_of(voxels) for voxels in sample.voxels] for sample in known]),
            uncorrected=np.array([sample.uncorrected for sample in known]),
            voxels=lambda time, _: known[time].voxels[0],
        )

    def _wall(self, region: str) -> RegionCourse:
        inside = regions.patches_in(region, self.series)
        outside = np.array([bool(each and region in each.halves_outside) for each in self.readings])
        voxels = np.where(outside[:, None] | ~inside.any(), np.nan, self._wall_voxels * inside)
        # Patches keep one weight throughout, so that a change of shape under an uneven coil is no change of signal.
        weights, count = np.nansum(voxels, axis=0), voxels.sum(axis=1)
        volume_mm3, area_mm2 = self._volume_and_area[..., inside].sum(axis=2)

        def voxels_of(time: int, baseline: Sequence[int]) -> Values:
            if not (reading := self.readings[time]):
                return np.zeros(0)
            wall, first = reading.wall[0], self._patches[list(baseline), 0].mean(axis=0)
            return np.asarray(wall.signal / first[wall.patch])[inside[wall.patch] & (wall.purity > PURE)]

        return RegionCourse(
            volume_ml=count * voxel_ml(self.series),
            thickness_mm=np.where((count > 0) & (area_mm2 > 0), volume_mm3 / area_mm2, np.nan),
            signals=np.where(count[:, None] > 0, self._patches @ weights / weights.sum(), np.nan),
            uncorrected=self._over_time(lambda reading: reading.wall_signal_sum[inside].sum()) / count,
            voxels=voxels_of,
            outside=bool(outside.any()),
        )

    @property
    def _thickness_px(self) -> ValuesT:
        return self.regions["wall"].thickness_mm / max(self.series.scale.x_mm, self.series.scale.y_mm)

    @cached_property
    def _wall_voxels(self) -> Values:
        return self._over_time(lambda reading: reading.wall_voxels, regions.PATCHES)

    @cached_property
    def _volume_and_area(self) -> Values:
        """(2, time points, patches)."""
        return self._over_time(lambda reading: reading.volume_and_area, 2, regions.PATCHES).swapaxes(0, 1)

    @cached_property
    def _patches(self) -> Values:
        """(time points, outline shifts, patches)."""
        return self._over_time(lambda r: [wall.by_patch for wall in r.wall], len(self.shifts_px), regions.PATCHES)

    def _over_time(self, value: Callable[[Signals], object], *shape: int) -> NDArray[np.float64]:
        return np.array([value(reading) if reading else np.full(shape, np.nan) for reading in self.readings], float)


def _is_opposed(series: Series, labels: LabelsTZYX) -> bool:
    """The phase of fat belongs to the sequence. It shows best at the start, before the urine has any contrast."""
    for volume, each in zip(series.voxels, labels, strict=True):
        if shape := Shape.of(series, each):
            return has_black_line(np.ascontiguousarray(volume[shape.box]), shape.outer, shape.labels == LUMEN)
    return False
