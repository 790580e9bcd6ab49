"""Steadies the wall's thickness from each frame of a clip to the next."""

import math
from dataclasses import replace

import numpy as np

from bladderwall.scans import PointsN2
from bladderwall.ultrasound.records import Caliper, Wall
from bladderwall.ultrasound.scene import SceneChange

_WALL_DRIFT_MM2_PER_S = 0.05
"""How fast a wall's thickness may truly wander: several times the fastest micromotion."""
_WALL_MEMORY_S = 0.4
"""A wall is reported only while it has shown in most frames of about this long."""
_LEAP_MM, _LEAP_HOLDS_S = 1.5, 0.5
"""No wall changes by this much from one frame to the next: the new thickness must hold this long to be believed."""


class WallFollower:
    """A Kalman filter on each thickness: a sharp wall follows each frame, and a doubtful one leans on the past."""

    def __init__(self) -> None:
        self._states: dict[tuple[int, str], tuple[float, float]] = {}
        self._unseen_s = self._showing = self._waited_s = 0.0

    def wait(self, change: SceneChange) -> None:
        """Let a frame's time pass without reading its wall."""
        self._unseen_s += change.elapsed_s
        self._waited_s += 0.0 if change.repeated else change.elapsed_s
        drift = _WALL_DRIFT_MM2_PER_S * change.elapsed_s
        self._states = {} if change.fresh else {key: (mm, var + drift) for key, (mm, var) in self._states.items()}

    def follow(self, change: SceneChange, wall: Wall | None) -> Wall | None:
        """The steadied wall, or None for one that has leapt to another layer or only flickers into view."""
        self.wait(change)
        share = 1.0 if change.fresh else 1 - math.exp(-self._waited_s / _WALL_MEMORY_S)
        self._showing, self._waited_s = self._showing + share * ((wall is not None) - self._showing), 0.0
        if wall is None or wall.bwt_sd_mm is None:
            return wall
        known = self._states.get((1, "wall"))
        leapt = known and abs(wall.bwt_mm - known[0]) > _LEAP_MM and self._unseen_s < _LEAP_HOLDS_S
        if leapt or self._showing < 0.5:
            return None
        self._unseen_s = 0.0
        left, middle, right = wall.sites
        centre = self._caliper(1, middle, wall)
        sites = (left and self._caliper(0, left, wall), centre, right and self._caliper(2, right, wall))
        outer, inner = _resized(np.stack([wall.outer, wall.inner]), centre.bwt_mm / middle.bwt_mm)
        return replace(wall, bwt_mm=centre.bwt_mm, dwt_mm=centre.dwt_mm, sites=sites, outer=outer, inner=inner)

    def _caliper(self, site: int, caliper: Caliper, wall: Wall) -> Caliper:
        bwt_mm = self._filter((site, "wall"), caliper.bwt_mm, wall.bwt_sd_mm)
        ends = _resized(caliper.wall, bwt_mm / caliper.bwt_mm)
        if caliper.detrusor is None or caliper.dwt_mm is None:
            return Caliper(ends, bwt_mm)
        dwt_mm = self._filter((site, "detrusor"), caliper.dwt_mm, wall.dwt_sd_mm)
        return Caliper(ends, bwt_mm, _resized(caliper.detrusor, dwt_mm / caliper.dwt_mm), dwt_mm)

    def _filter(self, key: tuple[int, str], measured_mm: float, sd_mm: float | None) -> float:
        estimate, variance = measured_mm, (sd_mm or 0.0) ** 2
        if key in self._states:
            before, doubt = self._states[key]
            # A jump that neither doubt explains is real change, and is taken at once.
            if abs(measured_mm - before) < min(_LEAP_MM, 3 * math.sqrt(doubt + variance)):
                gain = doubt / (doubt + variance)
                estimate, variance = before + gain * (measured_mm - before), (1 - gain) * doubt
        self._states[key] = estimate, variance
        return estimate


def _resized(pair: PointsN2, ratio: float) -> PointsN2:
    """Two points, or two rows of points, moved apart or together about their middle."""
    middle = (pair[0] + pair[1]) / 2
    return np.asarray(middle + (pair - middle) * ratio, np.float32)
