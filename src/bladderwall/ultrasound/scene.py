"""How each frame of a clip relates to those before it. It looks at the past only, so live results equal a file's."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike

from bladderwall.scans import Box, GreyHW, PointsN2
from bladderwall.ultrasound.scan_area import ScanArea, find_scan_area

_UNTIMED_FRAME_S = 0.1
_SAMPLES, _BLURRED = 200, 20
_FROZEN_GREY = 0.05
"""Frames that differ by less than this many grey levels on average are one picture, compressed twice."""
_STEADY, _NEW_SCENE = 0.055, 0.25
"""Changes in the blurred picture, as a share of its brightness: too small to move the outline, and a fresh start."""
_OUTLINE_EVERY_S, _OUTLINE_EVERY_FRAMES = 0.15, 5
"""While the picture is steady, the models run at least this often."""
_AREA_EVERY_FRAMES, _DRIFTED = 30, 0.1
"""The scan area is looked for again after this many frames, once the blurred picture has changed by this much."""
_OUTLINE_MEMORY_S = 0.2


@dataclass(frozen=True, eq=False)
class SceneChange:
    """How a frame relates to those before it."""

    area: ScanArea
    elapsed_s: float
    repeated: bool = False
    fresh: bool = False
    """Nothing carries over from earlier frames."""
    outline_share: float = 0.0
    """The weight of this frame's own lumen against the past; 0 where the lumen model need not run."""
    steady: bool = False
    """So like the frame that was last measured, and so soon after it, that the same values stand."""


class SceneWatcher:
    """Tells a frozen picture, a steady one and a new scene apart, and keeps the scan area up to date."""

    def __init__(self, box: Box, first_area: ScanArea | None = None) -> None:
        self._box, self._first_area = box, first_area
        self._area: ScanArea | None = None
        self._last: MatLike = np.zeros((_SAMPLES, _SAMPLES), np.uint8)
        self._outlined: MatLike = np.zeros((_BLURRED, _BLURRED), np.uint8)
        self._framed: MatLike = self._outlined
        """The blurred pictures in which the lumen and the scan area were last looked for."""
        self._time_s: float | None = None
        self._since_outline_s, self._since_outline, self._since_area = 0.0, 0, 0

    def compare(self, pixels: GreyHW, time_s: float | None) -> SceneChange:
        elapsed_s = _UNTIMED_FRAME_S if time_s is None or self._time_s is None else abs(time_s - self._time_s)
        self._time_s = time_s
        self._since_outline_s += elapsed_s
        # The whole region is watched, not the scan area: that of a lifted probe is only a sliver.
        sample = cv2.resize(self._box.crop(pixels), (_SAMPLES, _SAMPLES), interpolation=cv2.INTER_NEAREST)
        if self._area and cv2.norm(sample, self._last, cv2.NORM_L1) < _FROZEN_GREY * sample.size:
            return SceneChange(self._area, elapsed_s, repeated=True)
        blurred = cv2.resize(sample, (_BLURRED, _BLURRED), interpolation=cv2.INTER_AREA)
        change = _change(blurred, self._outlined)
        self._last, self._since_outline, self._since_area = sample, self._since_outline + 1, self._since_area + 1
        due = self._since_outline >= _OUTLINE_EVERY_FRAMES or self._since_outline_s >= _OUTLINE_EVERY_S
        if self._area and change < _STEADY and not due:
            return SceneChange(self._area, elapsed_s, steady=time_s is not None)
        fresh = self._area is None or change > _NEW_SCENE
        drifted = self._since_area >= _AREA_EVERY_FRAMES and _change(blurred, self._framed) > _DRIFTED
        if self._area is None or fresh or drifted:
            area = self._first_area or find_scan_area(pixels, self._box)
            self._first_area, self._framed, self._since_area = None, blurred, 0
            # A box that changed with every flicker of the far field would shake the outline.
            if self._area is None or fresh or _overlap(area.hull, self._area.hull) < 0.8:
                self._area = area
        share = 1.0 if fresh else 1 - math.exp(-self._since_outline_s / _OUTLINE_MEMORY_S) * (1 - change / _NEW_SCENE)
        self._outlined, self._since_outline, self._since_outline_s = blurred, 0, 0.0
        return SceneChange(self._area, elapsed_s, fresh=fresh, outline_share=share)


def _change(blurred: MatLike, earlier: MatLike) -> float:
    return cv2.norm(blurred, earlier, cv2.NORM_L1) / (cv2.norm(blurred, cv2.NORM_L1) + blurred.size)


def _overlap(first: PointsN2, second: PointsN2) -> float:
    shared = cv2.intersectConvexConvex(first, second)[0]
    return shared / (cv2.contourArea(first) + cv2.contourArea(second) - shared)
