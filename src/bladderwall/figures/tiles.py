"""An MRI study's slices as tiles: the bladder's surroundings alone, the way up that radiologists view them."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.figures.charts import DETRUSOR_COLOUR, LUMEN_COLOUR, WALL_COLOUR, Floats, round_step
from bladderwall.figures.plates import Outlines, PictureRGB
from bladderwall.mri.records import GROWTH, GROWTH_REGION, LUMEN, Study, region_mask
from bladderwall.scans import MaskHW, Series
from bladderwall.vocabulary import Flag

NO_DIRECTIONS = "The file states no orientation, so the patient's directions are not known."
_MARGIN_MM = 15
_FINE = 4
_GAMMA = 0.7
"""Lifts the wall out of the dark beside bright fat or contrast."""
_SIDES = ("right", "front", "head")
"""Where each RAS axis points. Radiologists put these at a picture's top and left."""
_DRAWN_COLOUR = "#3ddc97"


class Tiles:
    """All have one size, whose longer side is `size_px`, and one window, so that enhancement can be seen."""

    def __init__(self, series: Series, study: Study, size_px: int) -> None:
        self._series, self._study = series, study
        self._drawn = [each for each in study.drawn_regions if each.region != GROWTH_REGION]
        covered = np.logical_or.reduce([study.tracking.labels.any(axis=(0, 1)), *(each.mask for each in self._drawn)])
        self._box = _span(covered.max(axis=1), series.scale.y_mm), _span(covered.max(axis=0), series.scale.x_mm)
        along, down = series.affine[:3, 0], series.affine[:3, 1]
        self._swapped = np.abs(along).argmax() > np.abs(down).argmax()
        if self._swapped:
            along, down = down, along
        across, upright = int(np.abs(along).argmax()), int(np.abs(down).argmax())
        self._steps = -1 if down[upright] > 0 else 1, -1 if along[across] > 0 else 1
        self.directions = f"The patient's {_SIDES[upright]} is at the top, and {_SIDES[across]} on the left."
        if Flag.ORIENTATION_UNKNOWN in series.flags:
            self.directions = NO_DIRECTIONS
        rows, columns = self._cut(covered).shape
        width_mm, height_mm = columns * float(np.linalg.norm(along)), rows * float(np.linalg.norm(down))
        px_per_mm, bar_mm = size_px / max(width_mm, height_mm), round_step(width_mm / 10)
        self.width, self.height = max(round(width_mm * px_per_mm), 1), max(round(height_mm * px_per_mm), 1)
        self.bar = bar_mm * px_per_mm, f"{bar_mm:g} mm"
        self._window = np.percentile(self._cut(series.voxels)[..., ::3, ::3], (0.5, 99.7))

    def anatomy(self, time: int, index: int, over: NDArray[np.uint8] | None = None) -> PictureRGB:
        """`over` is RGBA on the slice's own grid."""
        low, high = self._window
        level = ((self._cut(self._series.voxels[time, index]) - low) / (high - low or 1)).clip(0, 1)
        picture = np.repeat((255 * level**_GAMMA)[..., None], 3, axis=2)
        if over is not None:
            colours = np.moveaxis(self._cut(np.moveaxis(over, 2, 0)), 0, 2)
            picture += colours[..., 3:] / 255 * (colours[..., :3] - picture)
        return np.asarray(cv2.resize(picture.astype(np.uint8), (self.width, self.height)), np.uint8)

    def outlines(self, time: int, index: int, corner: tuple[float, float] = (0, 0)) -> list[Outlines]:
        labels = self._study.tracking.labels[time, index]
        masks = [(WALL_COLOUR, labels > 0), (LUMEN_COLOUR, labels == LUMEN), (DETRUSOR_COLOUR, labels == GROWTH)]
        for name in dict.fromkeys(each.region for each in self._drawn if each.slice == index):
            masks.append((_DRAWN_COLOUR, region_mask(self._drawn, name, time, self._series.voxels.shape[1:])[index]))
        return [
            Outlines(colour, [edge * (self.width, self.height) + corner for edge in _edges(self._cut(mask))])
            for colour, mask in masks
            if mask.any()
        ]

    @property
    def key(self) -> str:
        growth = " Pink: growth." if GROWTH_REGION in self._study.curves else ""
        return f"Yellow: outer edge of the wall. Blue: lumen.{growth}{' Green: drawn.' if self._drawn else ''}"

    def _cut(self, planes: NDArray[Any]) -> NDArray[Any]:
        planes = planes[..., self._box[0], self._box[1]]
        return (planes.swapaxes(-1, -2) if self._swapped else planes)[..., :: self._steps[0], :: self._steps[1]]


def spread_times(study: Study, most: int) -> list[int]:
    return [int(time) for time in np.unique(np.linspace(0, len(study.tracking.labels) - 1, most).round())]


def including(chosen: Sequence[int], wanted: int) -> list[int]:
    """With `wanted` in place of the nearest."""
    nearest = min(chosen, key=lambda each: abs(each - wanted))
    return [wanted if each == nearest else each for each in chosen]


def slice_label(index: int) -> str:
    """Pictures count slices and time points from 1, as the review page does."""
    return f"slice {index + 1}"


def time_label(study: Study, time_point: int) -> str:
    if study.times_s is None:
        return f"point {time_point + 1}"
    time_s = study.times_s[time_point]
    return f"{time_s / 60:.1f} min" if study.times_s[-1] >= 300 else f"{time_s:.0f} s"


def _span(used: NDArray[np.bool_], size_mm: float) -> slice:
    """The rows or the columns that hold anything at any time, with a margin."""
    margin = math.ceil(_MARGIN_MM / size_mm)
    return slice(max(0, int(used.argmax()) - margin), len(used) - int(used[::-1].argmax()) + margin)


def _edges(mask: MaskHW) -> list[Floats]:
    """The edge of every piece, as shares of the mask's width and height."""
    fine = cv2.resize(mask.astype(np.float32), None, fx=_FINE, fy=_FINE, interpolation=cv2.INTER_LINEAR) > 0.4
    pieces, _ = cv2.findContours(fine.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)
    return [(piece[:, 0] + 0.5) / fine.shape[::-1] for piece in pieces]
