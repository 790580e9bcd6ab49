"""The probe's field of view on a screen, apart from the banner, text, rulers and buttons."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.scale import Scale
from bladderwall.scans import Box, GreyHW, PointsN2
from bladderwall.ultrasound.screen_maps import SIZE, ScreenMaps, predict_screen

_FINER = 4
"""The field's edge is traced on a grid this many times finer than the network's."""
_SMALL_FIELD, _MARGIN = 0.4, 0.08
"""A field whose box fills less than this share of the screen gets a closer look, with this share of margin."""
_URINE_BELOW = 0.12
"""The box reaches this share of its height below the field, whose far edge cannot be seen in black urine."""
_LESSER_PIECE = 0.15
"""Black urine can cut the field in two, so pieces of this share of the largest belong to it too."""
_DEEPEST_FACE = 0.2
_LIT_GREY, _LIT_ROW = 12, 0.1
"""A cell is lit at this far above black, and a row of the field when this share of its cells are."""
_MOST_DOUBT = 0.03
"""The share of the field, lit cells only, that the network may expect to have got wrong in an area that is sure."""
_EDGE_SHARE = 0.012
"""A point is at the field's edge when it is within this share of the field's size."""
_LIFTED = range(4, 64)
"""The levels of a black that has been lifted."""


@dataclass(frozen=True, eq=False)
class ScanArea:
    """The convex outline of the field of view, black urine included, and a box round it."""

    box: Box
    hull: PointsN2
    skin: PointsN2
    """Points along the probe's face, or along the field's top where the face is out of the picture."""
    last_echo_y: float = math.inf
    """Below this row the field is black."""
    black: int = 0
    """The grey level of no echo, which a frame grabber lifts."""
    sure: bool = True
    """False where some of what is lit within the outline may not be echoes."""

    @classmethod
    def nowhere(cls, box: Box) -> Self:
        """An area that hides all of `box`."""
        outside = np.array([[-3, -3], [-2, -3], [-2, -2]], np.float32)
        return cls(box, outside, outside)

    @property
    def is_nowhere(self) -> bool:
        return bool(self.hull.max() < 0)

    def isolate(self, pixels: GreyHW) -> GreyHW:
        """The box's crop of the picture to measure on: black outside the field, and where there is no echo."""
        crop = self.box.crop(pixels)
        if self.black:
            crop = np.maximum(crop, self.black) - np.uint8(self.black)
        return np.asarray(cv2.bitwise_and(crop, self.stencil), np.uint8)

    def clearance_px(self, points: PointsN2) -> NDArray[np.float32]:
        """How far inside the scan's edge each point lies; negative outside it."""
        inward, offsets = self._sides
        return np.asarray((points @ inward.T - offsets).min(axis=1), np.float32)

    def share_at_edge(self, outline: PointsN2) -> float:
        """How much of an outline lies at the field's edge or below its last echo, where no wall can bound it."""
        reach = _EDGE_SHARE * max(self.box.width, self.box.height)
        # The far edge is dim, and less exact than the sides.
        end_y = min(self.last_echo_y, float(self.hull[:, 1].max()) - 3 * reach)
        return float(((self.clearance_px(outline) < reach) | (outline[:, 1] > end_y)).mean())

    def depth_mm(self, point: NDArray[np.float32], scale: Scale) -> float:
        """From the probe's face to a point, by the shortest way, which is the beam's."""
        return float(np.hypot(*((self.skin - point) * (scale.x_mm, scale.y_mm)).T).min())

    @cached_property
    def _sides(self) -> tuple[PointsN2, NDArray[np.float32]]:
        along = np.roll(self.hull, -1, axis=0) - self.hull
        inward = along[:, ::-1] * np.array([-1, 1], np.float32) / np.hypot(*along.T)[:, None]
        inward *= np.sign(cv2.contourArea(self.hull, oriented=True))
        return inward, (inward * self.hull).sum(axis=1)

    @cached_property
    def stencil(self) -> GreyHW:
        """The box, with 255 within the outline."""
        stencil = np.zeros((self.box.height, self.box.width), np.uint8)
        cv2.fillConvexPoly(stencil, np.rint(self.hull - (self.box.left, self.box.top)).astype(np.int32), (255,))
        return stencil


def find_scan_area(pixels: GreyHW, box: Box) -> ScanArea:
    """The scan area within `box`, any way up. A picture without echoes gets an area that hides all of it."""
    return area_from_maps(pixels, box, predict_screen(box.crop(pixels)))


def area_from_maps(pixels: GreyHW, box: Box, maps: ScreenMaps) -> ScanArea:
    """The scan area, given the maps of what lies within `box`."""
    if not maps.has_echoes:
        return ScanArea.nowhere(box)
    area = _traced(maps, box)
    if area.box.width * area.box.height < _SMALL_FIELD * box.width * box.height:
        near = area.box.grown(round(_MARGIN * max(area.box.width, area.box.height)), box)
        closer = predict_screen(near.crop(pixels))
        area = _traced(closer, near) if closer.has_echoes else area
    bottom = min(box.bottom, area.box.bottom + round(_URINE_BELOW * area.box.height))
    return replace(area, box=replace(area.box, bottom=bottom))


def _traced(maps: ScreenMaps, box: Box) -> ScanArea:
    fine = cv2.resize(maps.field, None, fx=_FINER, fy=_FINER, interpolation=cv2.INTER_LINEAR)
    pieces, _ = cv2.findContours((fine > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    sizes = [cv2.contourArea(piece) for piece in pieces]
    kept = [piece for piece, size in zip(pieces, sizes, strict=True) if size >= _LESSER_PIECE * max(sizes)]
    field = np.asarray(cv2.drawContours(np.zeros(fine.shape, np.uint8), kept, -1, (1,)), np.uint8)
    corners = cv2.convexHull(np.vstack(kept))[:, 0].astype(np.int32)
    within = cv2.fillConvexPoly(np.zeros((SIZE, SIZE), np.uint8), corners // _FINER, (1,)) > 0
    black = _black(maps.grey, within)
    lit = maps.grey > black + _LIT_GREY
    wrong = 1 / (1 + np.exp(np.minimum(np.abs(maps.field[lit]), 30)))
    last_row = np.flatnonzero((lit & within).sum(axis=1) > _LIT_ROW * within.sum(axis=1)).max(initial=0)

    def in_pixels(points: PointsN2) -> PointsN2:
        # The first and last cells stand for the box's own first and last pixels, so a field can reach its edge.
        steps = np.array([box.width - 1, box.height - 1]) / (_FINER * SIZE - 1)
        return np.asarray(points * steps + (box.left, box.top), np.float32)

    hull = in_pixels(corners.astype(np.float32))
    if cv2.contourArea(hull) < 1:
        return ScanArea.nowhere(box)
    sure = bool(wrong.sum() < _MOST_DOUBT * within.sum())
    last_echo_y = box.top + float(last_row + 1) / SIZE * box.height
    return ScanArea(Box.around(hull), hull, in_pixels(_face(maps, field)), last_echo_y, black, sure)


def _face(maps: ScreenMaps, field: GreyHW) -> PointsN2:
    """The stretch of the fine field's top edge that is on the probe's face or as high as any, from left to right."""
    columns = cv2.transpose(field).view(np.bool_)
    x = np.flatnonzero(columns.any(axis=1))
    y = columns.argmax(axis=1)[x]
    on_face = (maps.face[y // _FINER, x // _FINER] > 0) | (y <= y.min() + _FINER)
    first, last = np.flatnonzero(on_face & (y <= y.min() + _DEEPEST_FACE * len(field)))[[0, -1]]
    return np.column_stack([x, y])[first : last + 1].astype(np.float32)


def _black(grey: GreyHW, within: NDArray[np.bool_]) -> int:
    """The level of the screen just outside the field, unless the field itself is darker."""
    beside = (cv2.dilate(within.view(np.uint8), np.ones((9, 9), np.uint8)) > 0) & ~within
    if not beside.any():
        return 0
    outside, inside = (np.sort(grey[cells], kind="stable") for cells in (beside, within))  # the quickest for bytes
    black = int(min(outside[len(outside) // 5], inside[len(inside) // 100]))
    return black if black in _LIFTED else 0
