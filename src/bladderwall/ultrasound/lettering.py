"""Finds lettering that lies over the echoes, and paints it out."""

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.models import shipped
from bladderwall.scans import Box, GreyHW, PointsN2

CELL, STRIDE = 4, 8
"""The network answers for cells of 4 by 4 pixels, and takes pictures whose sides are multiples of 8."""
_LONGEST_PX = 800
"""Larger pictures are shrunk to this, which leaves their letters within the sizes that the network knows."""
_CONTEXT = 0.025
_SURE, _LIKELY = 1.5, -2.0
"""Log odds. A patch of likely cells is lettering if two or more of them are sure."""
_SURE_ON_WALL, _WALL_CELLS = 4.0, 11
"""A speckled wall can look like faint text, so a band this wide along the bladder's outline asks for more."""
_PATCH, _SITE_CELLS = (96, 48), 5
_BLACK_INK_PX = 15
"""No wall in the training pictures or the simulator has half as many such pixels."""


def network_input(pixels: GreyHW) -> NDArray[np.float32]:
    return pixels * np.float32(1 / 64) - np.float32(1)


def find_lettering(pixels: GreyHW, outline: PointsN2 | None = None) -> GreyHW:
    """A coarse map, to be stretched over the picture, with 1 on each line of text and a cell round it."""
    zoom = min(1, _LONGEST_PX / max(pixels.shape))
    size = [STRIDE * max(2, round(side * zoom / STRIDE)) for side in pixels.shape[::-1]]
    resized = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if zoom < 0.6 else cv2.INTER_LINEAR)
    logits = shipped("lettering").run(network_input(np.asarray(resized, np.uint8))[None, None])[0][0, 0]
    count, patches = cv2.connectedComponents((logits > _LIKELY).astype(np.uint8))
    needed = np.full_like(logits, _SURE)
    if outline is not None:
        line = (outline * logits.shape[::-1] / pixels.shape[::-1]).astype(np.int32)
        cv2.polylines(needed, [line], True, (_SURE_ON_WALL,), _WALL_CELLS)
    lettered = np.bincount(patches[logits > needed], minlength=count) >= 2
    return np.asarray(cv2.dilate(lettered[patches].astype(np.uint8), np.ones((3, 3), np.uint8)), np.uint8)


def is_written_over(pixels: GreyHW, area: Box, ends: PointsN2) -> bool:
    """Whether lettering lies on the wall between a caliper's `ends`. Its strokes can pass for the wall's edges."""
    if _has_black_strokes(pixels, ends):  # the network misses a quarter of black text on a wall
        return True
    zoom = min(1, _LONGEST_PX / max(area.width, area.height))
    size = np.array(_PATCH) / zoom
    patch = cv2.getRectSubPix(pixels, [round(side) for side in size], ends.mean(axis=0).tolist())
    patch = cv2.resize(patch, _PATCH, interpolation=cv2.INTER_AREA)
    logits = shipped("lettering").run(network_input(np.asarray(patch, np.uint8))[None, None])[0][0, 0]
    (rows, columns), reach = np.array(logits.shape) // 2, 1 + int(np.ptp(ends[:, 1]) * zoom / CELL / 2)
    near = logits[max(0, rows - reach) : rows + reach, columns - _SITE_CELLS : columns + _SITE_CELLS]
    return bool((near > _SURE_ON_WALL).sum() >= _SITE_CELLS)


def _has_black_strokes(pixels: GreyHW, ends: PointsN2) -> bool:
    """Whether thin, black, upright strokes cross the site. The beam is too wide to draw any."""
    patch = cv2.getRectSubPix(pixels, (48, 20), ends.mean(axis=0).tolist())
    paper = cv2.morphologyEx(patch, cv2.MORPH_CLOSE, np.ones((1, 7), np.uint8))
    return bool(np.count_nonzero((cv2.subtract(paper, patch) > 50) & (patch < 0.15 * paper)) >= _BLACK_INK_PX)


def without_lettering(pixels: GreyHW, box: Box, outline: PointsN2 | None = None) -> GreyHW:
    """The box's crop, with one flat grey over each patch of lettering, so that nobody takes the patch for tissue."""
    # Letters that the box cuts are easier to recognise whole.
    wider = box.grown(round(_CONTEXT * max(box.width, box.height)), Box.whole(pixels))
    picture = wider.crop(pixels)
    within = None if outline is None else outline - np.array([wider.left, wider.top], np.float32)
    if (cells := find_lettering(picture, within)).any():
        count, patches = cv2.connectedComponents(cells)
        coarse = cv2.resize(picture, cells.shape[::-1], interpolation=cv2.INTER_NEAREST)
        levels = np.array([0] + [np.median(coarse[patches == patch]) for patch in range(1, count)], np.uint8)
        cover, paint = (
            cv2.resize(layer, picture.shape[::-1], interpolation=cv2.INTER_NEAREST)
            for layer in (cells, levels[patches.astype(np.intp)])
        )
        picture = np.asarray(cv2.copyTo(paint, cover, picture.copy()), np.uint8)
    return picture[box.top - wider.top :, box.left - wider.left :][: box.height, : box.width]
