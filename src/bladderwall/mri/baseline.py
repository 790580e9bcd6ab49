"""Which time points give S₀, and whether they can be trusted."""

from collections.abc import Sequence

import cv2
import numpy as np

from bladderwall.errors import ScanError, UsageError
from bladderwall.mri.course import Course
from bladderwall.mri.records import ValuesT
from bladderwall.mri.unmixing import VolumeZYX
from bladderwall.scans import Series
from bladderwall.vocabulary import Cause

_UNSTEADY = 1.1
"""Urine has the longest T1, so it is the last to saturate: it is this much brighter before the steady state."""
_MOST_UNSTEADY, _STEADY_BY_S = 3, 60.0
_SAME_VOLUME = 0.15
"""Urine also darkens when an iron agent is instilled, but then the bladder fills."""
_SAME_WALL = 0.05
_ARRIVED = 1.3
"""Noise and motion brighten and darken alike. Contrast makes the greatest rises this much greater than the falls."""
_DRIFT_POINTS = 15.0
_BRIGHT = 1.4
"""Urine with this many times the wall's signal may hold contrast."""


class _UnfitBaselineError(UsageError, ScanError):
    """To a script this is a wrong call. In a batch it fails one study, since the baseline may fit the others."""


def check_baseline(series: Series, baseline: Sequence[int] | None) -> None:
    count = len(series.voxels)
    if baseline is not None and not (len(baseline) and all(0 <= time < count for time in baseline)):
        raise _UnfitBaselineError(
            f"the baseline {list(baseline)} must name time points of {series.name}, from 0 to {count - 1}",
            Cause.SETTING,
        )


def unsteady_count(course: Course) -> int:
    """How many of the first time points were taken before the magnetisation had settled."""
    lumen, times_s = course.regions["lumen"], course.series.times_s
    urine, count = lumen.signal, 0
    while count + 2 < len(urine) and urine[count] > _UNSTEADY * urine[count + 1]:
        count += 1
    if not 0 < count <= _MOST_UNSTEADY or _is_bright(course, count):
        return 0
    # One dark time point among others like the first is no sign of anything.
    returns = 1 / _UNSTEADY < np.median(urine[count : count + 3]) / urine[0] < _UNSTEADY
    is_soon = times_s is None or times_s[count] - times_s[0] <= _STEADY_BY_S
    is_still = abs(lumen.volume_ml[count] / lumen.volume_ml[0] - 1) <= _SAME_VOLUME
    return count if is_soon and is_still and not returns else 0


def choose_baseline(course: Course, unsteady: int) -> tuple[int, ...]:
    """The first time point or, if that is not steady, all those between it and the arrival of contrast."""
    wall, volumes = course.regions["wall"].uncorrected, course.series.voxels
    if not unsteady or wall[unsteady] > (1 + _DRIFT_POINTS / 100) * wall[0]:
        return (0,)
    end = unsteady + 1
    while (
        end < len(volumes) // 2
        and abs(wall[end] / wall[unsteady] - 1) <= _SAME_WALL
        and not _has_gained(volumes[unsteady], volumes[end])
    ):
        end += 1
    return tuple(range(unsteady, end))


def holds_contrast(course: Course, baseline: Sequence[int], wall_percent: ValuesT) -> bool:
    later = wall_percent[baseline[-1] + 1 :]
    washing_out = len(later) > 0 and np.median(later) < -_DRIFT_POINTS
    rising = np.ptp(wall_percent[list(baseline)]) > _DRIFT_POINTS
    return bool(washing_out or rising or any(_is_bright(course, time) for time in baseline))


def _has_gained(before: VolumeZYX, after: VolumeZYX) -> bool:
    """Arteries light up before the wall does."""
    change = (after - before) / np.maximum(after + before + 2 * np.median(before), 1e-9)
    fall, rise = np.quantile([cv2.blur(plane, (3, 3)) for plane in change], (0.001, 0.999))
    return bool(rise > -_ARRIVED * fall)


def _is_bright(course: Course, time: int) -> bool:
    """On T1, plain urine is darker than the wall and much darker than fat. A tenth of it being bright is enough."""
    reading = course.readings[time]
    if not reading or not len(urine := reading.lumen.voxels[0]):
        return False
    level = np.quantile(urine, 0.9)
    return bool(level > _BRIGHT * course.regions["wall"].uncorrected[time] and level > reading.wall[0].surroundings)
