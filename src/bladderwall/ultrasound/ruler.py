"""A scale from the depth ruler, for pictures that carry none.

A picture does not say what a tick stands for, so a ruler gives a scale only if it is like one that a person confirmed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.errors import UsageError
from bladderwall.notebook import brief
from bladderwall.scale import Scale
from bladderwall.scans import Box, GreyHW, PointsN2, ProbeSide, is_sideways
from bladderwall.vocabulary import Flag

MARGIN = 0.25
"""The share of the width searched on each side. Dotted caliper lines lie further in."""
FEWEST_TICKS = 4
SMALLEST_STEP_PX = 8
SMALLEST_SPAN = 0.25
"""The share of the height that a ruler covers. Blocks of text are shorter."""

_CONTRAST = 20
_TOLERANCE_PX = 0.9
_SURE = 9.0
"""The log of the odds against chance that a ruler needs."""
_COLUMNS_TRIED = 8

PLAUSIBLE_HEIGHT_MM = (15.0, 400.0)
"""What a scanner's picture can span from top to bottom."""
LARGEST_ZOOM = 1.9
"""A ruler stretched more than this from the confirmed one may have halved or doubled the value of its ticks."""

_MAJOR_PERIODS = (2, 3, 4, 5, 10)


@dataclass(frozen=True, eq=False)
class Ticks:
    """The ticks that were seen. `numbers` counts steps from the first, so it skips those that are hidden."""

    column: int
    rows: NDArray[np.float64]
    numbers: NDArray[np.int64]
    step_px: float
    evidence: float


def find_ticks(pixels: GreyHW) -> Ticks | None:
    """The ruler's ticks, or None where there is no ruler, or two that disagree."""
    height, width = pixels.shape
    margin = math.ceil(MARGIN * width)
    if height < FEWEST_TICKS * SMALLEST_STEP_PX or width < 2 * margin:
        return None
    columns = np.r_[:margin, width - margin : width]
    sides = np.hstack([pixels[:, :margin], pixels[:, -margin:]])
    contrast = _contrast(sides)
    peaks = (contrast >= _CONTRAST) & (contrast >= cv2.dilate(contrast, np.ones((5, 1), np.uint8)))
    peaks[1:] &= ~peaks[:-1]
    rows, places = np.divmod(np.flatnonzero(peaks), 2 * margin)
    # A mark counts by the share of its brightness that stands out, which is small for speckle.
    salience = np.bincount(places, (contrast[rows, places] / (sides[rows, places] + 30.0)) ** 3, 2 * margin)
    salience[np.bincount(places, minlength=2 * margin) < FEWEST_TICKS] = 0

    found: list[Ticks | None] = []
    for place in np.argsort(-salience, kind="stable")[: 4 * _COLUMNS_TRIED]:
        if salience[place] and len(found) < _COLUMNS_TRIED:
            salience[max(0, place - 1) : place + 2] = 0
            centres = _centres(contrast[:, place], rows[places == place])
            found.append(_fit_steps(int(columns[place]), centres, height))
    sure = sorted((ticks for ticks in found if ticks and ticks.evidence >= _SURE), key=lambda ticks: -ticks.evidence)
    if not sure:
        return None
    rivals = [ticks for ticks in sure if ticks.evidence > sure[0].evidence / 2]
    finest = min(rivals, key=lambda ticks: round(ticks.step_px / sure[0].step_px, 1))
    ratios = np.array([ticks.step_px / finest.step_px for ticks in rivals])
    return finest if np.allclose(ratios, ratios.round(), rtol=0.01) else None


def tick_lengths_px(pixels: GreyHW, ticks: Ticks) -> NDArray[np.float64]:
    """How far each tick reaches along its row, to a fraction of a pixel."""
    reach = max(20, pixels.shape[1] // 25)
    left = max(0, ticks.column - reach)
    contrast = _contrast(pixels[:, left : ticks.column + reach + 1])
    lengths_px = []
    for row in ticks.rows.round().astype(int):
        line = contrast[max(0, row - 1) : row + 2].max(axis=0).astype(np.float64)
        gaps_before = np.cumsum(line < line[ticks.column - left] / 3)
        # The run of bright pixels through the ruler's column, with the dim one that leads into it.
        tick = line[gaps_before == gaps_before[ticks.column - left]]
        lengths_px.append(tick.sum() / max(tick.max(), 1))
    return np.array(lengths_px)


def _contrast(pixels: GreyHW) -> GreyHW:
    """How much brighter each pixel is than everything a little above and below it. Text has little such contrast."""
    reach = max(3, round(len(pixels) / 260))
    around = np.ones((2 * reach + 5, 1), np.uint8)
    around[3:-3] = 0
    beside = cv2.dilate(pixels, np.ones((1, 3), np.uint8))
    return np.asarray(cv2.subtract(pixels, cv2.dilate(beside, around)), np.uint8)


def _centres(contrast: GreyHW, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """The centre of each mark in one column, to a fraction of a pixel."""
    near = (rows[:, None] + np.arange(-3, 4)).clip(0, len(contrast) - 1)
    weights = (contrast[near] - contrast[rows, None] / 3).clip(0)
    return np.asarray((weights * near).sum(1) / weights.sum(1))


def _fit_steps(column: int, rows: NDArray[np.float64], height: int) -> Ticks | None:
    """The even spacing that chance explains least well, among marks of which any may be stray."""
    size = 1 << (6 * height).bit_length()
    spectrum = np.fft.rfft(np.bincount(rows.round().astype(int), minlength=size))[: size // SMALLEST_STEP_PX + 1]
    steps_px = size / np.maximum(np.arange(len(spectrum)), 1)
    # Half the step fits the same marks, so longer steps are favoured.
    power = np.abs(spectrum) ** 2 * np.log(steps_px) * (steps_px < height / (FEWEST_TICKS - 1))
    tops = np.flatnonzero((power > np.roll(power, 1)) & (power >= np.roll(power, -1)))
    fits = []
    for top in tops[np.argsort(-power[tops])[:3]]:
        step_px = steps_px[top]
        fits.append(_refine(column, rows, step_px, -np.angle(spectrum[top]) / (2 * np.pi) * step_px, height))
    return max(filter(None, fits), key=lambda ticks: ticks.evidence, default=None)


def _refine(column: int, rows: NDArray[np.float64], step_px: float, origin: float, height: int) -> Ticks | None:
    """Fit a line through the marks near a first guess, dropping the worst until all lie on it."""
    numbers = np.round((rows - origin) / step_px).astype(np.int64)
    on = np.abs(rows - origin - numbers * step_px) < step_px / 5
    while on.sum() >= FEWEST_TICKS and np.ptp(numbers[on]):
        x, y = numbers - numbers[on].mean(), rows - rows[on].mean()
        step_px = float(x[on] @ y[on] / (x[on] @ x[on]))
        misses = np.abs(y - step_px * x) * on
        if misses.max() <= _TOLERANCE_PX:
            evidence = _evidence(np.flatnonzero(on), numbers[on], step_px, height)
            return Ticks(column, rows[on], numbers[on] - numbers[on][0], step_px, evidence)
        on[misses.argmax()] = False
    return None


def _evidence(ranks: NDArray[np.intp], numbers: NDArray[np.int64], step_px: float, height: int) -> float:
    """The log odds against chance of the cleanest run of ticks, so that text over the ruler's ends does no harm.

    Each tick beyond two earns the odds of landing in step. Stray marks and hidden ticks within the run cost the number
    of ways to choose them. `ranks` gives the ticks' places among all the marks of their column.
    """
    first, last = np.triu_indices(len(ranks), FEWEST_TICKS - 1)
    inner = last - first - 1
    log_factorial = np.log(np.arange(max(ranks[-1], np.ptp(numbers)) + 1).clip(1)).cumsum()
    odds = inner * math.log(step_px / (2 * _TOLERANCE_PX))
    for places in (ranks, numbers):
        among = np.maximum(places[last] - places[first] - 1, inner)
        odds -= log_factorial[among] - log_factorial[inner] - log_factorial[among - inner]
    return float(odds.max(initial=0, where=(numbers[last] - numbers[first]) * step_px >= SMALLEST_SPAN * height))


@dataclass(frozen=True)
class Ruler:
    """A depth ruler, in plain values that can be stored."""

    column: int
    rows: tuple[float, ...]
    step_px: float
    """Between neighbouring ticks, the shortest included."""
    picture_height: int
    half_ticks: bool
    """Whether a shorter tick lies midway between the ordinary ones, as some scanners add when zoomed."""
    tick_px: float
    """The length of an ordinary tick."""
    major_every: int
    """How many ordinary ticks lead from one long tick to the next, or 0 where no long ones recur."""
    sideways: bool = False
    """Whether it lies along a row. All else is then told of the picture with its rows and columns swapped."""

    def __repr__(self) -> str:
        return brief(self, "column", "step_px", "half_ticks")

    @property
    def ticks(self) -> PointsN2:
        return np.array([(row, self.column) if self.sideways else (self.column, row) for row in self.rows], np.float32)

    @property
    def box(self) -> Box:
        """The ticks, with hardly anything beside them."""
        return self._box_over(min(self.rows), max(self.rows))

    @property
    def tick_boxes(self) -> list[Box]:
        return [self._box_over(row, row) for row in self.rows]

    def _box_over(self, first: float, last: float) -> Box:
        reach = round(2 * self.tick_px) + 2
        left, right = max(0, self.column - reach), self.column + reach + 1
        top, bottom = max(0, int(first) - 3), int(last) + 4
        return Box(top, left, bottom, right) if self.sideways else Box(left, top, right, bottom)

    @property
    def signature(self) -> str:
        """The ruler's look in words."""
        majors = f"a long one every {self.major_every}" if self.major_every else "no long ones"
        return f"ticks {self.tick_px:.0f} px long, {majors}{', and half ticks' if self.half_ticks else ''}"

    def scale(self, tick_mm: float, pixel_aspect: float = 1.0) -> Scale:
        """The scale if neighbouring ticks are `tick_mm` apart."""
        mm = tick_mm / self.step_px
        return Scale(mm, mm * pixel_aspect) if self.sideways else Scale(mm / pixel_aspect, mm)

    def tick_mm(self, scale: Scale) -> float:
        """How far apart neighbouring ticks are at this scale."""
        return self.step_px * (scale.x_mm if self.sideways else scale.y_mm)

    def confirm(self, tick_mm: float) -> "Confirmation":
        return Confirmation(self, tick_mm)

    def is_like(self, other: "Ruler") -> bool:
        """Whether both can be one scanner's ruler, whose ordinary ticks kept their value."""
        zoom = self.ordinary_step_px / other.ordinary_step_px
        return (
            self.picture_height == other.picture_height
            and self.major_every == other.major_every
            and abs(self.tick_px - other.tick_px) <= max(1.2, 0.25 * other.tick_px)
            and 1 / LARGEST_ZOOM < zoom < LARGEST_ZOOM
            # Without long ticks to anchor the pattern, nothing shows that the half ticks are what was added.
            and (self.half_ticks == other.half_ticks or self.major_every > 0)
        )

    @property
    def ordinary_step_px(self) -> float:
        return self.step_px * (2 if self.half_ticks else 1)


@dataclass(frozen=True)
class Confirmation:
    """A person's word that the neighbouring ticks of this ruler are `tick_mm` apart."""

    ruler: Ruler
    tick_mm: float

    def __post_init__(self) -> None:
        if doubt := _implausible(self.ruler, self.tick_mm):
            raise UsageError(f"{doubt}: give the distance between neighbouring ticks, in millimetres")

    def tick_mm_of(self, ruler: Ruler) -> float:
        """What neighbouring ticks stand for on a like ruler, which may have gained or lost its half ticks."""
        return self.tick_mm * (2 if self.ruler.half_ticks else 1) / (2 if ruler.half_ticks else 1)


@dataclass(frozen=True)
class Unconfirmed:
    """Why a ruler gives no scale yet."""

    message: str
    flag: str = Flag.RULER_UNCONFIRMED


def find_ruler(pixels: GreyHW, box: Box | None = None, *, probe: ProbeSide = "top") -> Ruler | None:
    """The ruler of a whole grey picture, or of the half that holds `box`. None where none is found for sure."""
    if is_sideways(probe):
        swapped = box and Box(box.top, box.left, box.bottom, box.right)
        ruler = find_ruler(np.ascontiguousarray(pixels.T), swapped)
        return ruler and replace(ruler, sideways=True)
    width = pixels.shape[1]
    left, right = 0, width
    if box and box.right <= 0.55 * width:
        right = box.right
    elif box and box.left >= 0.45 * width:
        left = box.left
    ticks = find_ticks(pixels[:, left:right])
    if ticks is None:
        return None
    numbers, lengths_px = ticks.numbers, tick_lengths_px(pixels[:, left:right], ticks)
    ordinary = _between_half_ticks(numbers, lengths_px)
    if ordinary is not None:
        numbers, lengths_px = numbers[ordinary] // 2, lengths_px[ordinary]
    return Ruler(
        column=ticks.column + left,
        rows=tuple(ticks.rows.round(1).tolist()),
        step_px=ticks.step_px,
        picture_height=len(pixels),
        half_ticks=ordinary is not None,
        tick_px=round(float(np.median(lengths_px)), 1),
        major_every=_major_every(numbers, lengths_px),
    )


def typical_ruler(rulers: Sequence[Ruler]) -> int:
    """Which of a batch's rulers a tick value given for the whole batch applies to.

    It is of the commonest kind, at a middling zoom, and has no half ticks if any of its kind has none.
    """
    kinds = [[k for k, other in enumerate(rulers) if other.is_like(ruler)] for ruler in rulers]
    commonest = max(kinds, key=len)
    plain = [k for k in commonest if not rulers[k].half_ticks] or commonest
    return sorted(plain, key=lambda k: rulers[k].step_px)[len(plain) // 2]


def scale_from_ruler(
    ruler: Ruler, confirmations: Sequence[Confirmation], pixel_aspect: float = 1.0
) -> Scale | Unconfirmed:
    """This picture's own scale, if its ruler is like a confirmed one and the depth that follows is plausible."""
    way_out = "confirm what its ticks stand for in `bladderwall review`, or give --mm-per-pixel"
    if not confirmations:
        found = f"a depth ruler has ticks {ruler.step_px:.1f} px apart"
        return Unconfirmed(f"{found}: say what they stand for, as in --ruler-tick-mm 10")
    like = [known for known in confirmations if ruler.is_like(known.ruler)]
    same = [known for known in like if abs(known.ruler.step_px / ruler.step_px - 1) < 0.01]
    values_mm = {known.tick_mm_of(ruler) for known in same[-1:] or like}
    if not values_mm:
        return Unconfirmed(f"its depth ruler ({ruler.signature}) is unlike the confirmed one: {way_out}")
    if len(values_mm) > 1:
        return Unconfirmed(f"rulers like its own were confirmed with different values: {way_out}")
    tick_mm = values_mm.pop()
    if doubt := _implausible(ruler, tick_mm):
        return Unconfirmed(f"{doubt}: {way_out}")
    return ruler.scale(tick_mm, pixel_aspect)


def _implausible(ruler: Ruler, tick_mm: float) -> str | None:
    low, high = PLAUSIBLE_HEIGHT_MM
    height_mm = ruler.picture_height * tick_mm / ruler.step_px
    if low <= height_mm <= high:
        return None
    return f"ticks {tick_mm:g} mm apart would make the picture {height_mm:.0f} mm deep, outside {low:g} to {high:g} mm"


def _between_half_ticks(numbers: NDArray[np.int64], lengths_px: NDArray[np.float64]) -> NDArray[np.bool_] | None:
    """Which ticks are ordinary, where every second one is shorter."""
    even = numbers % 2 == 0
    for ordinary in (even, ~even):
        if min(ordinary.sum(), (~ordinary).sum()) >= 3:
            full_px, half_px = np.median(lengths_px[ordinary]), np.median(lengths_px[~ordinary])
            if full_px >= max(1.3 * half_px, half_px + 0.8):
                return np.asarray(ordinary)
    return None


def _major_every(numbers: NDArray[np.int64], lengths_px: NDArray[np.float64]) -> int:
    """The period that best picks out the long ticks, allowing for a few that text or echoes have spoiled."""
    usual_px = np.median(lengths_px)
    # A scrap of a tick, or a line that happens to cross the ruler, says nothing of the pattern.
    whole = (lengths_px > 0.7 * usual_px) & (lengths_px < 6 * usual_px)
    numbers, lengths_px = numbers[whole], lengths_px[whole]
    long = lengths_px >= max(1.4 * usual_px, usual_px + 1.5)
    best, best_score = 0, 1.0
    for period in _MAJOR_PERIODS:
        for phase in range(period):
            on = numbers % period == phase
            score = float((long & on).sum() - (long != on).sum() / 2)
            if score > best_score:
                best, best_score = period, score
    return best
