"""Sees in the picture itself that the scanner's depth or zoom has changed: by its ruler, or else by the fan's sides."""

import math
from dataclasses import dataclass, replace
from itertools import product
from statistics import median
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.scale import Scale, ScaleSource, outranks
from bladderwall.scans import Box, Clip, GreyHW, ProbeSide, Zoom
from bladderwall.ultrasound.ruler import Confirmation, Ruler, find_ruler, scale_from_ruler
from bladderwall.ultrasound.scan_area import ScanArea, area_from_maps
from bladderwall.ultrasound.screen import find_probe
from bladderwall.ultrasound.screen_maps import predict_screen
from bladderwall.ultrasound.upright import Upright
from bladderwall.vocabulary import Flag

_NEAR_FIELD = (0.04, 0.2)
"""The rows whose ends are watched, as shares of the scan area's height. They stay bright when the probe is lifted."""
_ROWS = 24
_REACH, _LEAST_SHIFT = 0.08, 0.008
"""How far to either side of an edge is looked at, and the least shift that counts, as shares of the row's length."""
_LEAST_SHIFT_PX = 2.0
_FAR = 0.6
_ABOVE_BLACK = 6
_SAME_STRIP_GREY = 40
_SAME_STEP = 0.01
_LOOK_AGAIN_FRAMES = 15
STEADY_FRAMES = 5
"""A change that the picture shows is taken as real after this many frames. Until then they give no millimetres."""


class RulerWatch:
    """Gives each picture's ruler, searching again only when the ticks' pixels have changed."""

    def __init__(self, probe: ProbeSide = "top") -> None:
        self._probe = probe
        self._ruler: Ruler | None = None
        self._strip, self._corner = np.zeros((1, 1), np.uint8), (0, 0)

    def ruler(self, pixels: GreyHW) -> Ruler | None:
        if not (self._ruler and self._finds_strip(pixels)):
            self._ruler = find_ruler(pixels, probe=self._probe)
            if self._ruler:
                box = self._ruler.box
                self._strip, self._corner = box.crop(pixels).copy(), (box.left, box.top)
        return self._ruler

    def _finds_strip(self, pixels: GreyHW) -> bool:
        """Where it was, or a pixel away, since a frame grabber's picture jitters."""
        (height, width), (x, y) = self._strip.shape, self._corner
        for left, top in product((x, x - 1, x + 1), (y, y - 1, y + 1)):
            seen = pixels[top : top + height, left : left + width]
            if seen.shape == self._strip.shape and cv2.norm(seen, self._strip, cv2.NORM_INF) <= _SAME_STRIP_GREY:
                self._corner = left, top
                return True
        return False


@dataclass(frozen=True, eq=False)
class Sides:
    """Where the echoes end just below the probe. A probe has one width, so in pixels it changes with the scale."""

    runs: NDArray[np.int_]
    """For each side and row, a run of pixels from outside the fan to inside it, as indices into the flat picture."""
    black: int
    edges: NDArray[np.int_]
    least_shift_px: float

    @classmethod
    def of(cls, pixels: GreyHW, area: ScanArea) -> Self | None:
        """None where the sides say nothing: the echoes fill the picture, or fan out from a point."""
        width = pixels.shape[1]
        inner = np.linspace(*_NEAR_FIELD, _ROWS) * np.ptp(area.hull[:, 1])
        near = area.stencil[inner.astype(int)]
        left, right = near.argmax(axis=1) + area.box.left, area.box.right - 1 - near[:, ::-1].argmax(axis=1)
        length = right - left
        at_top = np.polyfit(inner, length, 1)[1] if near.any() else 0
        reach = round(_REACH * float(np.median(length))) + 8
        if at_top < 0.12 * area.box.width or min(np.median(left), width - 1 - np.median(right)) < 3:
            return None
        steps = np.arange(-reach, reach + 1)
        columns = np.stack([left[:, None] + steps, right[:, None] - steps]).clip(0, width - 1)
        runs = (inner.astype(int) + area.box.top)[:, None] * width + columns
        black = int(np.median(pixels.take(runs[..., 0])))
        return cls(runs, black, _edges(pixels, runs, black), max(_LEAST_SHIFT_PX, _LEAST_SHIFT * float(at_top)))

    def have_moved(self, pixels: GreyHW, *, far: bool) -> bool:
        """Whether both sides have gone in, or both out. A shadow or poor contact moves one.

        With `far`, only by most of what is watched, as when the depth is doubled.
        """
        least_px = _FAR * self.runs.shape[-1] / 2 if far else self.least_shift_px
        shifts: list[list[int]] = (_edges(pixels, self.runs, self.black) - self.edges).tolist()
        left, right = (median(side) for side in shifts)
        return left * right > 0 and min(abs(left), abs(right)) >= least_px


def _edges(pixels: GreyHW, runs: NDArray[np.int_], black: int) -> NDArray[np.int_]:
    """How many pixels of each run lie before the first echo, which is at its end at the latest."""
    lit = np.ones((*runs.shape[:2], runs.shape[2] + 1), np.bool_)
    lit[..., :-1] = pixels.take(runs) > black + _ABOVE_BLACK
    return np.asarray(lit.argmax(axis=2))


@dataclass(frozen=True)
class Setting:
    """How the scanner is set, as far as can be told. It holds for a stretch of frames."""

    scale: Scale | None = None
    source: ScaleSource | None = None
    flags: tuple[str, ...] = ()
    ruler: Ruler | None = None
    message: str = ""
    """Why there is no scale, where there was one."""

    def is_like(self, other: "Setting") -> bool:
        if self.ruler and other.ruler and not _same_step(self.ruler, other.ruler):
            return False
        return (self.source, self.flags) == (other.source, other.flags)


@dataclass(frozen=True, eq=False)
class _Anchor:
    """How the screen looked when its scale was known."""

    ruler: Ruler | None
    sides: Sides | None
    """In the upright picture."""
    upright: Upright


class DepthWatch:
    """Follows one screen from the picture for which a scale is `known`, in a file or live.

    With `tick_mm` it follows the ruler, unless the scale has a better source. Any other scale that may no longer hold
    is withdrawn, never carried on.
    """

    def __init__(
        self,
        known: Setting,
        *,
        tick_mm: float | None = None,
        confirmation: Confirmation | None = None,
        aspect: float = 1.0,
    ) -> None:
        self.confirmation = confirmation
        """Of the first ruler that was followed."""
        self._known, self._aspect = known, aspect
        self._tick_mm = tick_mm if outranks("ruler", known.source) else None
        self._anchor: _Anchor | None = None
        self._rulers = RulerWatch()
        self._setting: Setting | None = None
        self._seen: Setting | None = None
        self._seen_for = self._frames = 0

    @property
    def is_blind(self) -> bool:
        """Whether the screen shows echoes, but neither a ruler nor the scan's sides."""
        return bool(self._anchor and not (self._anchor.ruler or self._anchor.sides))

    def judge(self, pixels: GreyHW, *, look: bool = True) -> tuple[Setting, bool]:
        """The setting in force, which is a new object whenever it has changed, and whether this frame fits it."""
        self._frames += 1
        seen = self._look(pixels) if look else self._known
        if self._setting is None:
            self._setting = seen
        elif not seen.is_like(self._setting):
            self._seen_for = self._seen_for + 1 if self._seen and seen.is_like(self._seen) else 1
            self._seen = seen
            if self._seen_for < STEADY_FRAMES:
                return self._setting, False
            self._setting = seen
        self._seen = None
        return self._setting, True

    def _look(self, pixels: GreyHW) -> Setting:
        self._find_anchor(pixels)
        if self._anchor is None:
            return self._known
        then, sides = self._anchor.ruler, self._anchor.sides
        now = self._rulers.ruler(pixels) if then else None
        if then and self._tick_mm:
            return self._by_ruler(now, self._tick_mm)
        # The sides count even beside a ruler, whose ticks look the same when both they and the depth have doubled.
        upright = self._anchor.upright
        moved = sides.have_moved(upright.picture(pixels), far=bool(now)) if sides else bool(then and not now)
        if not (moved or (then and now and not _same_step(now, then))):
            return replace(self._known, ruler=then)
        what = "the depth ruler has gone" if then and not (now or sides) else "the depth or zoom has changed"
        return Setting(flags=(Flag.DEPTH_CHANGED,), ruler=now, message=what)

    def _find_anchor(self, pixels: GreyHW) -> None:
        """Take the first picture that shows echoes as the one that the scale is for. A ruler may turn up later."""
        if self._anchor is None and (maps := predict_screen(pixels)).has_echoes:
            probe, maps = find_probe(pixels, maps)
            upright, self._rulers = Upright.of(probe, pixels), RulerWatch(probe)
            picture = upright.picture(pixels)
            sides = Sides.of(picture, area_from_maps(picture, Box.whole(picture), maps))
            self._anchor = _Anchor(self._rulers.ruler(pixels), sides, upright)
        elif self._anchor and not self._anchor.ruler and self._tick_mm and self._frames % _LOOK_AGAIN_FRAMES == 0:
            self._anchor = replace(self._anchor, ruler=self._rulers.ruler(pixels))

    def _by_ruler(self, ruler: Ruler | None, tick_mm: float) -> Setting:
        if ruler is None:
            return Setting(message="the depth ruler is out of sight")
        self.confirmation = self.confirmation or ruler.confirm(tick_mm)
        found = scale_from_ruler(ruler, [self.confirmation], self._aspect)
        if isinstance(found, Scale):
            return Setting(found, "ruler", ruler=ruler)
        return Setting(flags=(found.flag,), ruler=ruler, message="the depth ruler is unlike the first one")


class ClipDepth:
    """Notes each change of depth in a clip from a file. Only a scale that came from the ruler is read from it again."""

    def __init__(self, clip: Clip) -> None:
        self.zooms: tuple[Zoom, ...] = ()
        self._clip = clip
        self._watch: DepthWatch | None = None

    def see(self, frame: int, pixels: GreyHW) -> bool:
        """Whether this frame has another scale than the one before."""
        first = self._clip.regions[0]
        if self._watch is None:
            by_ruler = first.scale_source == "ruler" and len(self._clip.regions) == 1
            ruler = find_ruler(pixels, probe=first.probe) if by_ruler else None
            tick_mm = ruler.tick_mm(first.scale) if first.scale and ruler else None
            self._watch = DepthWatch(
                Setting(first.scale, first.scale_source), tick_mm=tick_mm, aspect=self._clip.pixel_aspect
            )
        setting, fits = self._watch.judge(pixels)
        factor = setting.scale.y_mm / first.scale.y_mm if setting.scale and first.scale else None
        if not fits:
            zoom = Zoom(frame, None, (Flag.SCALE_IN_DOUBT,))
        elif setting.message or (factor and not math.isclose(factor, 1, rel_tol=_SAME_STEP)):
            zoom = Zoom(frame, factor, (Flag.DEPTH_CHANGED,))
        else:
            zoom = Zoom(frame, 1.0)
        if replace(self.zooms[-1] if self.zooms else Zoom(0, 1.0), frame=frame) == zoom:
            return False
        self.zooms = (*self.zooms, zoom)
        return True


def _same_step(first: Ruler, second: Ruler) -> bool:
    return math.isclose(first.step_px, second.step_px, rel_tol=_SAME_STEP) and first.half_ticks == second.half_ticks
