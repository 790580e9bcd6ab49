"""From a tracked series to each region's curves and statistics, the map over the wall, and their flags."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bladderwall.errors import UsageError
from bladderwall.mri import regions
from bladderwall.mri.baseline import check_baseline, choose_baseline, holds_contrast, unsteady_count
from bladderwall.mri.conversion import with_relaxation
from bladderwall.mri.course import Course, RegionCourse
from bladderwall.mri.doubt import lost_times
from bladderwall.mri.native_t1 import native_t1
from bladderwall.mri.records import MUSCLE_REGION, REGIONS, Curve, RegionOutline, Statistics, Study, Tracking, WallMap
from bladderwall.mri.signals import OUTLINE_SHIFTS_PX
from bladderwall.mri.statistics import peak_time_point, shape_flag, summarise
from bladderwall.mri.unmixing import Values
from bladderwall.scans import Series
from bladderwall.vocabulary import Flag


def measure_enhancement(
    series: Series,
    tracking: Tracking,
    *,
    baseline: Sequence[int] | None = None,
    drawn: Sequence[RegionOutline] = (),
) -> Study:
    """Enhancement is 100 (S − S₀) / S₀, where S₀ is the mean signal over the `baseline`, which is chosen if None."""
    check_baseline(series, baseline)
    _check(series, tracking, drawn)
    is_dynamic = len(series.voxels) > 1
    labels = tracking.labels
    if (lost := lost_times(labels, tracking.confidence)).any():
        labels = labels * ~lost[:, None, None, None]
    course = Course.read(series, labels, drawn, OUTLINE_SHIFTS_PX[: None if is_dynamic else 1])
    with np.errstate(divide="ignore", invalid="ignore"):
        unsteady = unsteady_count(course)
        chosen = choose_baseline(course, unsteady) if baseline is None else tuple(sorted(set(baseline)))
        first = min(unsteady, chosen[0]) if is_dynamic else 1
        relative, muscle = _Relative(series, chosen, first), course.regions.get(MUSCLE_REGION)
        unresolved = course.unresolved(chosen) if is_dynamic else np.zeros(1, np.bool_)
        unresolved[:first] = False
        withheld = unresolved | (Flag.WALL_CHANGES in tracking.flags)
        curves = {
            name: relative.curve(name, each, muscle, withheld & (name in REGIONS[1:]))
            for name, each in course.regions.items()
        }
        wall_map = WallMap(
            relative.percent(_without(withheld, course.patch_signals())).reshape(-1, *regions.MAP_SHAPE),
            regions.LATITUDE_EDGES_DEG,
            regions.LONGITUDE_EDGES_DEG,
            course.patch_thickness_mm().reshape(-1, *regions.MAP_SHAPE),
        )
        flags = _flags(course, chosen, unsteady, curves["wall"].enhancement_percent, unresolved)
        if is_dynamic and labels.any():
            curves, more = with_relaxation(series, curves, native_t1(series, labels[0], drawn, list(curves)))
            flags += more
    flags = tuple(dict.fromkeys((*series.flags, *tracking.flags, *flags)))
    return Study(
        series.name, series.times_s, chosen, tracking, curves, wall_map, flags, tuple(drawn), series.acquisition
    )


def _check(series: Series, tracking: Tracking, drawn: Sequence[RegionOutline]) -> None:
    count, slices, *size = series.voxels.shape
    if tracking.labels.shape != series.voxels.shape:
        raise UsageError(f"labels of shape {tracking.labels.shape} do not fit {series.name}, of {series.voxels.shape}")
    for each in drawn:
        if not (0 <= each.time_point < count and 0 <= each.slice < slices and [*each.mask.shape] == size):
            raise UsageError(f"the region {each.region!r} does not lie on {series.name}, of {series.voxels.shape}")


@dataclass(frozen=True, eq=False)
class _Relative:
    """Signals against a baseline. There is no enhancement before the time point `first`."""

    series: Series
    baseline: tuple[int, ...]
    first: int

    def percent(self, signal: Values) -> Values:
        level = signal[list(self.baseline)].mean(axis=0)
        percent = np.where(level > 0, 100 * (signal - level) / level, np.nan)
        percent[: self.first] = np.nan
        return percent

    def curve(
        self, region: str, course: RegionCourse, muscle: RegionCourse | None, withheld: NDArray[np.bool_]
    ) -> Curve:
        """With no corrected values at the time points `withheld`. The rest then cannot tell its peak or its shape."""
        signals = _without(withheld, course.signals)
        shifted, signal = self.percent(signals), signals[:, 0]
        percent, sensitivity = shifted[:, 0], np.abs(shifted - shifted[:, :1]).max(axis=1)
        statistics, flag = (Statistics(), None) if withheld.any() else self._summary(course, percent, sensitivity)
        return Curve(
            region,
            course.volume_ml,
            course.thickness_mm,
            signal,
            percent,
            course.uncorrected,
            self.percent(course.uncorrected),
            sensitivity,
            statistics,
            flags=tuple(filter(None, (Flag.OUTSIDE_SCAN if course.outside else None, flag))),
            muscle_ratio=None if muscle is None else np.where(muscle.signal > 0, signal / muscle.signal, np.nan),
        )

    def _summary(self, course: RegionCourse, percent: Values, sensitivity: Values) -> tuple[Statistics, Flag | None]:
        """The statistics, and why any are missing."""
        start = self.baseline[-1]
        peak = peak_time_point(percent, start)
        at_peak = np.zeros(0) if peak is None else course.voxels(peak, self.baseline)
        lacks_baseline = len(percent) > 1 and np.isfinite(course.signal).any() and np.isnan(percent).all()
        statistics = summarise(percent, sensitivity, at_peak, times_s=self.series.times_s, start=start)
        return statistics, Flag.NO_BASELINE_SIGNAL if lacks_baseline else shape_flag(percent, start)


def _without(times: NDArray[np.bool_], values: Values) -> Values:
    return np.where(times[:, None], np.nan, values)


def _flags(
    course: Course, baseline: Sequence[int], unsteady: int, wall_percent: Values, unresolved: NDArray[np.bool_]
) -> tuple[str, ...]:
    if len(course.readings) == 1:
        return (Flag.WALL_THIN,) if course.is_thin.any() else ()
    is_unsteady = baseline[0] < unsteady
    raised = {
        Flag.STARTS_UNSTEADY: unsteady and not is_unsteady,
        Flag.BASELINE_UNSTEADY: is_unsteady,
        Flag.BASELINE_HAS_CONTRAST: not is_unsteady and holds_contrast(course, baseline, wall_percent),
        Flag.WALL_UNRESOLVED: unresolved.any(),
        Flag.WALL_THIN: course.is_thin.any(),
        Flag.READS_LOW: course.is_thin.any() and np.isfinite(np.delete(wall_percent, baseline)).any(),
    }
    return tuple(flag for flag, holds in raised.items() if holds)
