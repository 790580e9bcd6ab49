"""Moves the edges of a real volume to where its pictures have them.

The model-labelled outer edges lie 0.4 mm inside the steepest rise on average, and wander about it. The rule for
the inner edge gives too thick a wall where it slants through a slice. A network that learns from them copies both.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

from bladderwall.contours import outlines
from bladderwall.contours.search import Moves, search_line
from bladderwall.models import Network
from bladderwall.mri import masks
from bladderwall.mri.outlining import NetworkOutliner
from bladderwall.mri.windows import PictureHW, Window
from bladderwall.scans import MaskHW, PointsN2
from bladderwall.training.mri_labels import SCALE, Filled, distance_mm

_LEAST_URINE_MM2 = 300
"""Slices with less keep their edges."""
_BIAS_MM = 0.4
_TRUST = 0.5
"""What the old outer edge is worth, in log odds for each millimetre away from it."""
_OUTER_REACH_MM, _INNER_REACH_MM = (1.5, 2.5), (1.5, 5.0)
"""How far each edge may move, inwards and outwards."""
_THINNEST_WALL_MM = 1.3
_MOST_LOG_ODDS = 6.0
_STEP_MM = 0.25
_OFFSETS_MM = np.arange(-3, 3.1, _STEP_MM, dtype=np.float32)
_PICTURE_WEIGHT = 4.0
"""What a clear edge in the picture is worth, in the teacher's log odds summed over millimetres."""
_MOVES = Moves(reach=6, toll=0.075)
_FINE = 3


def sharpened(filled: Filled, teacher: Network) -> Filled:
    """`teacher` has learned its edges from the simulator's, which are exact. The old edges say only where to look."""
    volume, outer_mm, inner_mm = filled.volume, filled.outer_mm.copy(), filled.inner_mm.copy()
    outliner = NetworkOutliner(teacher, SCALE, 0.9 * np.eye(2), views=4)
    width_mm = masks.width_mm(volume.outlines.max(axis=0), SCALE)
    for index in np.flatnonzero((inner_mm < 0).sum(axis=(1, 2)) >= _LEAST_URINE_MM2).tolist():
        context, growth = volume.context(index), distance_mm(volume.growth[index])
        old_outer, old_inner = outer_mm[index].astype(np.float32), inner_mm[index].astype(np.float32)
        picture, hint = context.picture, cv2.GaussianBlur(old_outer, (0, 0), 2) < 2 * _BIAS_MM
        window = Window.about([hint], SCALE, width_mm=width_mm, turn=outliner.turn)
        log_odds = outliner.log_odds(window, replace(context, earlier=picture, earlier_mask=hint))
        whole, lumen = (window.paste(part, picture.shape, outside=-20) for part in log_odds[:2])
        outer = _edge(whole - _TRUST * (old_outer - _BIAS_MM), old_outer, _OUTER_REACH_MM, picture)
        inner = _edge(lumen, old_inner, _INNER_REACH_MM, -picture)
        outer_mm[index] = np.minimum(np.minimum(outer, inner - _THINNEST_WALL_MM), growth)
        inner_mm[index] = np.maximum(inner, -growth)
    return replace(filled, outer_mm=outer_mm, inner_mm=inner_mm)


def _edge(log_odds: PictureHW, old_mm: PictureHW, reach_mm: tuple[float, float], rising: PictureHW) -> PictureHW:
    """The distance outside an edge that follows the `log_odds`, and a rise outwards in the picture `rising`."""
    held = np.select([old_mm < -reach_mm[0], old_mm > reach_mm[1]], [_MOST_LOG_ODDS, -_MOST_LOG_ODDS], log_odds)
    held = np.asarray(held.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS), np.float32)
    mask = masks.solid_pieces(held > 0, old_mm < 0)
    outline = outlines.from_mask(mask, 192)
    if outline is None or abs(outlines.area_px(outline) / np.count_nonzero(mask) - 1) > 0.02:  # it is in pieces
        return distance_mm(mask)
    outline = _smooth(outline, 2)
    normals = outlines.outward_normals(outline)
    rays = outline[:, None] + _OFFSETS_MM[:, None] * normals[:, None]
    odds, levels = (map_coordinates(part, rays.T[::-1], order=1, mode="nearest").T for part in (held, rising))
    # Blur widens a thin dark wall. On a logarithmic scale the steepest point lies nearer its middle.
    levels = np.sign(levels.sum()) * np.log(np.abs(levels) + 0.15 * np.abs(np.median(levels)) + 1e-9)
    slopes = gaussian_filter(levels, (1.5, 0.5 / _STEP_MM), order=(0, 1), mode=("wrap", "nearest"))
    slopes = np.tanh(1.5 * slopes / (np.median(np.abs(slopes).max(axis=1)) + 1e-9))
    costs = -(np.cumsum(odds, axis=1) - odds / 2) * _STEP_MM - _PICTURE_WEIGHT * slopes
    moved = _OFFSETS_MM[search_line(np.asarray(costs - costs.min(), np.float32), _MOVES, closed=True)]
    return _distance_to(outline + _smooth(moved[:, None], 1.5) * normals, mask)


def _smooth(values: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    """Round a closed outline."""
    return np.asarray(gaussian_filter(values, (sigma, 0), mode="wrap"), np.float32)


def _distance_to(outline: PointsN2, near: MaskHW) -> PictureHW:
    """To a fraction of a pixel, about the mask `near`."""
    distance = distance_mm(near)
    left, top, width, height = cv2.boundingRect((distance < 8).astype(np.uint8))
    fine = outlines.to_mask(
        (outline - np.array([left, top], np.float32)) * _FINE + _FINE // 2, _FINE * height, _FINE * width
    )
    middles = np.s_[_FINE // 2 :: _FINE, _FINE // 2 :: _FINE]
    distance[top : top + height, left : left + width] = distance_mm(fine)[middles] / _FINE
    return distance
