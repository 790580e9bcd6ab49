"""What a picture can be trusted to show of a wall: its layers, and that it is all of the wall and nothing else."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.contours.outlines import area_px
from bladderwall.scale import Scale
from bladderwall.scans import GreyHW, PointsN2
from bladderwall.ultrasound.records import Wall
from bladderwall.ultrasound.strip import ROW_MM, ROWS, StripRC

UNCERTAIN_MM = 0.5
"""A wall with a larger standard uncertainty is flagged."""
_LAYERS_PIXEL_MM = 0.13
_THICK_MM, _VERY_THICK_MM, _HEAVY_ML = 3.2, 7.0, 70
"""The training set's median wall is 2.6 mm thick and holds 42 ml."""
_LEAST_CLARITY, _LEAST_HEAVY_CLARITY = 2.0, 8.0
_LEAST_EVENNESS = 0.75
"""A heavy or very thick wall is nowhere thinner than this share of its thickness at the site."""
_SAME_MM = 0.4
_BEYOND_MM, _MOST_BEYOND = 2.5, 0.05
"""An edge this much further out is another layer. With more than this chance of it, a faint edge is not believed."""
_UNSEEN_STEP, _FAINT_STEP = 0.1, 0.3
_SLIGHT_STEP, _LEAST_DIP, _LAYERED_MM = 0.2, 0.1, 2.6
"""A wall this thick needs this step or a dark middle layer. Without either, many simulated ones were thicker still."""
_MISSED_MM = 7.0
"""About how much is missed when a thick wall is read as its mucosa alone."""
_WITHIN_ROWS, _OUTSIDE_ROWS, _URINE_ROWS = np.arange(1, 7), np.arange(-8, -1), np.arange(4, 14)
"""About a millimetre to either side of the outer edge, and of urine past the inner edge's blur."""
_BAND, _DEEPEST_ROWS = 0.3, 6
"""As a share of the wall's brightness over the urine's. No wall that was set aside from training has so much."""
_BRIGHTEST_URINE = 0.8
"""As a share of the wall's brightness. The haziest urine in the training pictures has 0.7."""
_LINE = 0.65
"""As the same share. No line in a training picture's urine reaches 0.4, and no simulated reverberation 0.6."""
_LINE_HALF_MM, _LINE_DEPTHS_MM = 7, np.arange(-4, 16, 0.25, dtype=np.float32)
_LINE_ROWS, _BEHIND_ROWS = 44, 12
"""A line is looked for to 11 mm behind the wall, and the lumen 3 mm behind the line."""


@dataclass(frozen=True)
class OuterEdge:
    """The evidence that a wall ends where it was found.

    Where a thick wall is as bright as the tissue outside it, the network falls back on a wall of ordinary thickness,
    and may be sure of it at one site. Along the wall, it seldom rules out the true edge, or has a step to show.
    """

    step: float
    """How much darker it is outside the edge, as a share of the wall's brightness over the urine's."""
    beyond: float
    """The chance that the edge is a layer further out."""
    plain: bool = False
    """Whether the wall is thick enough to show a dark middle layer, and shows none."""

    def is_seen(self, sd_mm: float) -> bool:
        """Whether to give a number for a site this uncertain. A sure one needs no step: its layers can place it."""
        if self.step >= _FAINT_STEP:
            return True
        if self.plain and self.step < _SLIGHT_STEP:
            return False
        return self.beyond <= _MOST_BEYOND and (self.step >= _UNSEEN_STEP or sd_mm <= UNCERTAIN_MM)

    @property
    def doubt_mm(self) -> float:
        """The standard uncertainty that a faint edge adds, since even a small chance of missing so much counts."""
        return _MISSED_MM * math.sqrt(self.beyond) if self.step < _FAINT_STEP else 0.0


def outer_edge(grey: StripRC, rows: NDArray[np.float32], chances: NDArray[np.float32]) -> OuterEdge:
    """Judge some columns of a strip, given both edges' `rows` and the outer one's `chances` as (column, row)."""
    if not grey.shape[1]:
        return OuterEdge(step=0.0, beyond=1.0)
    outer, inner = np.rint(rows).astype(int)
    within, outside = _level(grey, outer, _WITHIN_ROWS), _level(grey, outer, _OUTSIDE_ROWS)
    urine = _level(grey, inner, _URINE_ROWS)
    further = np.arange(ROWS) < rows[0, :, None] - _BEYOND_MM / ROW_MM
    step, beyond = (within - outside) / max(within - urine, 1), float(chances[further].sum()) / grey.shape[1]
    if step >= _SLIGHT_STEP or (inner - outer).mean() * ROW_MM < _LAYERED_MM:
        return OuterEdge(step, beyond)
    across = np.rint(np.linspace(rows[0], rows[1], 24)).astype(int).clip(0, ROWS - 1)
    levels = grey[across, np.arange(grey.shape[1])].mean(axis=1)
    return OuterEdge(step, beyond, plain=_rises(-levels).max() < _LEAST_DIP * (levels.max() - urine))


def _rises(levels: NDArray[np.floating]) -> NDArray[np.floating]:
    """How far each level stands above both the lowest before it and the lowest after it."""
    return np.asarray(levels - np.maximum(np.minimum.accumulate(levels), np.minimum.accumulate(levels[::-1])[::-1]))


def has_line_inside(pixels: GreyHW, outline: PointsN2, wall: Wall, scale: Scale) -> bool:
    """Whether a line about as bright as the wall runs through the lumen just behind it.

    That may be the true wall, or its mucosa, where the outline has taken in dark muscle.
    """
    ends, size = wall.sites[1].wall, np.array([scale.x_mm, scale.y_mm], np.float32)
    near = np.hypot(*((wall.inner - ends[1]) * size).T) <= _LINE_HALF_MM
    if not near.any():
        return False
    inward = (wall.inner - wall.outer)[near]
    inward /= np.maximum(np.hypot(*(inward * size).T), 1e-3)[:, None]
    places = wall.inner[near] + _LINE_DEPTHS_MM[:, None, None] * inward
    grey = cv2.blur(cv2.remap(pixels, places, None, cv2.INTER_LINEAR), (3, 3))
    levels = np.sort(grey)[:, grey.shape[1] // 2].astype(np.float32)
    brightest, levels = levels[_LINE_DEPTHS_MM < 0].max(), levels[_LINE_DEPTHS_MM >= 0]
    rises = _rises(levels)[:_LINE_ROWS]
    if rises.max() < _LINE * max(brightest - levels.min(), 1):
        return False
    # A flat bladder's back wall is such a line too, but has no lumen behind it.
    behind = places[_LINE_DEPTHS_MM >= 0][rises.argmax() + _BEHIND_ROWS, grey.shape[1] // 2]
    return cv2.pointPolygonTest(outline, behind.tolist(), False) > 0


def lacks_urine(grey: StripRC, rows: NDArray[np.float32], *, uncertain: bool) -> bool:
    """Whether what lies behind the inner edge may be more wall.

    It may if it stays as bright as the wall, or if an `uncertain` wall has a grey band before the urine.
    """
    if not grey.shape[1]:
        return False
    outer, inner = np.rint(rows).astype(int)
    urine, wall = float(grey[-_DEEPEST_ROWS:].mean()), _level(grey, outer, _WITHIN_ROWS)
    if urine > _BRIGHTEST_URINE * wall:
        return True
    return uncertain and _level(grey, inner, _URINE_ROWS) - urine > _BAND * max(wall - urine, 1)


def is_padded(thickness_mm: float, rows: NDArray[np.float32]) -> bool:
    """Whether a very thick site is much thinner along a tenth of its wall, given both edges' `rows` there.

    A reverberation cuts across the dome of the lumen, so the urine that it adds to the wall thins out to the sides.
    """
    if thickness_mm < _VERY_THICK_MM or not rows.size:
        return False
    return bool(np.percentile(rows[1] - rows[0], 10) * ROW_MM < _LEAST_EVENNESS * thickness_mm)


def _level(grey: StripRC, edge: NDArray[np.int_], offsets: NDArray[np.int_]) -> float:
    return float(grey[np.clip(edge + offsets[:, None], 0, ROWS - 1), np.arange(grey.shape[1])].mean())


def could_show_layers(scale: Scale) -> bool:
    """Whether pixels are fine enough along the beam for a detrusor of ordinary thickness to show as a layer."""
    return scale.y_mm <= _LAYERS_PIXEL_MM


def is_heavy(thickness_mm: float, outline: PointsN2, scale: Scale) -> bool:
    """Whether a wall is thick for its bladder's filling, taking the outline for a sphere's cross-section."""
    surface_mm2 = 4 * area_px(outline) * scale.x_mm * scale.y_mm
    return thickness_mm > _THICK_MM and surface_mm2 * thickness_mm / 1000 > _HEAVY_ML


def thinnest_stretch_mm(thickness_mm: NDArray[np.float32], sure: NDArray[np.bool_], length: int) -> float:
    """The least mean thickness over `length` sure columns in a row, or infinity if there are none.

    A fascia or a reverberation only ever adds to a wall, and seldom runs beside it all the way round.
    """
    if len(sure) < length:
        return math.inf
    return float(np.convolve(np.where(sure, thickness_mm, np.inf), np.ones(length), "valid").min()) / length


def clarity(log_odds: float, sd_mm: float) -> float:
    """The network's log odds that a wall shows, raised where it places the edges sharply."""
    return log_odds - 2 * math.log(sd_mm)


def is_believable(thickness_mm: float, thinnest_mm: float, *, clarity: float, sharp: bool, heavy: bool) -> bool:
    """Whether to give a number for a site, given the thinnest sure stretch of the same wall.

    A heavy wall is more often muscle or fat between a fascia and the true wall, so it must be very clear, and even.
    A thick one must be sure somewhere. A site that is not `sharp` stands only where a sure stretch bears it out.
    """
    if thickness_mm > _THICK_MM and math.isinf(thinnest_mm):
        return False
    if heavy:
        return sharp and clarity >= _LEAST_HEAVY_CLARITY and thinnest_mm >= _LEAST_EVENNESS * thickness_mm
    return clarity >= _LEAST_CLARITY and (sharp or abs(thickness_mm - thinnest_mm) <= _SAME_MM)
