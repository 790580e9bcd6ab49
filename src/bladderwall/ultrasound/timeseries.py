"""One region of a clip over time: its curves, its best frame and its summary."""

import math
import warnings
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bladderwall.columns import OF_FRAME, QUALITY, STRAIN
from bladderwall.errors import UsageError
from bladderwall.notebook import brief
from bladderwall.ultrasound.micromotion import Micromotion, measure_micromotion
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.vocabulary import Flag, Status

Curve: TypeAlias = NDArray[np.float64]
"""A value for each frame. NaN means not measured."""

_NUMBERS = ("frame", "time_s", *(each.column for each in (*OF_FRAME, QUALITY)))
BASELINE_S = 1.0
BASELINE_FRAMES = 10
"""Strain counts from the first second in which the wall was measured or, with no times, from its first frames."""
_UNTIMED_FPS = 10
_STEADY_STEP_S, _STEADY_LAGS = 0.5, 4
_STEADY_AREA, _STEADY_DEPTH_MM = 0.15, 3.0
"""Under a steady probe, the area and the wall's depth change by less than this within two seconds."""


def frame_merit(measured: FrameMeasurement) -> float:
    """The best frame has the greatest merit, and is the earliest of equals.

    The largest cross-section passes through the bladder's middle, so merit is area times quality, doubled where the
    wall was measured. A picture of the front wall alone has no meaningful area, and counts by quality.
    """
    if measured.area_px is None or Flag.REPEATED_FRAME in measured.flags:
        return 0.0
    # Where only some frames have a scale, as after a change of depth, those come first.
    size = 1.0 if Flag.FRONT_WALL_ONLY in measured.flags else measured.area_mm2 or measured.area_px / 1e6
    return size * max(measured.quality, 0.01) * (2 if measured.wall else 1)


@dataclass(frozen=True)
class Spread:
    """A curve's median, and its 5th and 95th centiles."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, curve: Curve) -> Self | None:
        measured = curve[np.isfinite(curve)]
        if measured.size < 2:
            return cls(*measured.tolist() * 3) if measured.size else None
        return cls(*np.percentile(measured, (50, 5, 95)).tolist())


@dataclass(frozen=True)
class ClipSummary:
    """One region of a still or clip. Frozen frames are counted, but weigh in no statistic.

    Example:
        >>> summary = bw.summarise(bw.measure("scans/clip.dcm"))
        >>> summary.median("bwt_mm"), summary.spreads["area_mm2"].high, summary.micromotion.verdict
    """

    frames: int
    frames_with_bladder: int
    frames_with_wall: int
    repeated_frames: int
    duration_s: float | None
    best_frame: int | None
    spreads: Mapping[str, Spread | None]
    """By the quantity's column. None where no frame has a value."""
    micromotion: Micromotion | None
    """None for a still, which has no strain either."""
    probe_moved: bool = False

    def __repr__(self) -> str:
        return brief(self, "frames", "frames_with_bladder", "frames_with_wall", "best_frame")

    def median(self, column: str) -> float | None:
        """A quantity's median over the frames that have it."""
        if column not in self.spreads:
            raise UsageError(f"a clip has no {column!r}: choose one of {', '.join(self.spreads)}")
        spread = self.spreads[column]
        return spread.median if spread else None


@dataclass(frozen=True, eq=False)
class Curves:
    """The numbers of one region's frames, in frame order. Index it by a column of frames.csv."""

    columns: Mapping[str, Curve]
    moving: NDArray[np.bool_]
    """False where the picture was frozen."""

    def __getitem__(self, column: str) -> Curve:
        return self._strain_percent() if column == STRAIN.column else self.columns[column]

    @cached_property
    def probe_moved(self) -> bool:
        """Whether the bladder's size or depth changed faster than filling, voiding or breathing would change it."""
        times_s = self["time_s"] if np.isfinite(self["time_s"]).all() else self["frame"] / _UNTIMED_FPS
        starts = np.unique(times_s // _STEADY_STEP_S, return_index=True)[1]
        if len(starts) < 2:
            return False
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a step may have no bladder
            area_px, area_mm2, depth_mm = (
                np.array([np.nanmedian(step) for step in np.split(self[name], starts[1:])])
                for name in ("area_px", "area_mm2", "wall_depth_mm")
            )
        area = area_mm2 if np.isfinite(area_mm2).any() else area_px  # a change of depth is no movement
        shown = np.flatnonzero(np.isfinite(area_px))
        for lag in range(1, _STEADY_LAGS + 1):
            near = times_s[starts][lag:] - times_s[starts][:-lag] <= _STEADY_STEP_S * (_STEADY_LAGS + 0.5)
            resized = np.abs(np.log(area[lag:] / area[:-lag])) > math.log(1 + _STEADY_AREA)
            if (near & (resized | (np.abs(depth_mm[lag:] - depth_mm[:-lag]) > _STEADY_DEPTH_MM))).any():
                return True
        return bool((np.diff(shown) > 2).any())  # lost for a second, and found again

    def _strain_percent(self) -> Curve:
        """The wall's thickening since the start: 100 (BWT − BWT₀) / BWT₀."""
        bwt_mm = self["bwt_mm"]
        measured = np.flatnonzero(np.isfinite(bwt_mm) & self.moving)
        if not measured.size or len(bwt_mm) == 1 or self.probe_moved:
            return np.full_like(bwt_mm, np.nan)
        times_s = self["time_s"][measured]
        early = measured[:BASELINE_FRAMES] if np.isnan(times_s[0]) else measured[times_s <= times_s[0] + BASELINE_S]
        return np.asarray(100 * (bwt_mm / np.median(bwt_mm[early]) - 1))


class Tally:
    """Takes one region's frames as they come. It keeps their numbers and flags, and of their outlines the best one."""

    def __init__(self) -> None:
        self.flags: dict[str, None] = {}
        self.best: FrameMeasurement | None = None
        """If no frame shows a bladder for sure, the best doubtful one, or else the first."""
        self._merits = (0.0, 0.0)
        self.statuses: Counter[Status] = Counter()
        self._numbers, self._moving = array("d"), array("b")

    def add(self, measured: FrameMeasurement) -> None:
        self._numbers.extend([math.nan if (value := getattr(measured, name)) is None else value for name in _NUMBERS])
        self._moving.append(Flag.REPEATED_FRAME not in measured.flags)
        self.statuses[measured.status] += 1
        self.flags.update(dict.fromkeys(measured.flags))
        merits = frame_merit(measured), frame_merit(measured.vouched()) if measured.candidate else 0.0
        if merits > self._merits or self.best is None:
            self.best, self._merits = measured, merits

    @property
    def merit(self) -> float:
        return self._merits[0]

    @property
    def is_doubtful(self) -> bool:
        """Whether most of the outlines are in doubt, which puts the rest in doubt too."""
        return self.statuses["doubtful"] > self.statuses["ok"]

    def curves(self) -> Curves:
        numbers = np.array(self._numbers).reshape(-1, len(_NUMBERS)).T
        return Curves(dict(zip(_NUMBERS, numbers, strict=True)), np.array(self._moving, np.bool_))

    def summary(self) -> ClipSummary:
        curves = self.curves()
        moving, times_s, is_clip = curves.moving, curves["time_s"], len(curves.moving) > 1
        return ClipSummary(
            frames=len(moving),
            frames_with_bladder=self.statuses["ok"],
            frames_with_wall=int(np.isfinite(curves["bwt_mm"]).sum()),
            repeated_frames=int((~moving).sum()),
            duration_s=float(np.ptp(times_s)) if is_clip and np.isfinite(times_s).all() else None,
            best_frame=self.best.frame if self.best and self.merit else None,
            spreads={each.column: Spread.of(curves[each.column][moving]) for each in (*OF_FRAME, QUALITY, STRAIN)},
            micromotion=measure_micromotion(times_s[moving], curves["bwt_mm"][moving]) if is_clip else None,
            probe_moved=is_clip and curves.probe_moved,
        )


def tally_regions(frames: Iterable[FrameMeasurement]) -> defaultdict[int, Tally]:
    """A tally for each region, by its index."""
    tallies: defaultdict[int, Tally] = defaultdict(Tally)
    for measured in frames:
        tallies[measured.region].add(measured)
    return tallies


def summarise(frames: Iterable[FrameMeasurement], *, region: int | None = None) -> ClipSummary:
    """Sum up a still or a clip, as regions.csv does.

    Args:
        frames: From `measure` or `Results.frames`.
        region: Which view, where a picture has several.

    Example:
        >>> bw.summarise(bw.measure("scans/clip.dcm")).median("bwt_mm")
    """
    if isinstance(frames, str) or not isinstance(frames, Iterable):
        raise UsageError("a summary is of measurements, as in `bw.summarise(bw.measure(scan))`")
    tallies = tally_regions(frames)
    if not tallies:
        raise UsageError("there are no frames to sum up: what `measure` gives can be gone through only once")
    if region not in tallies and (region is not None or len(tallies) > 1):
        raise UsageError(f"these frames are of region {' and '.join(map(str, tallies))}: name one with `region`")
    return tallies[min(tallies) if region is None else region].summary()
