"""The published method (Akkus 2020): a polar search for the lumen, and a two-line search on gradients for the wall."""

import math

import cv2
import numpy as np

from bladderwall.contours.outlines import to_mask
from bladderwall.contours.search import Moves, PairMoves, search_line, search_pair
from bladderwall.scale import Scale
from bladderwall.scans import GreyHW, PointsN2
from bladderwall.ultrasound.records import Caliper, Wall
from bladderwall.ultrasound.scan_area import ScanArea
from bladderwall.ultrasound.wall_checks import could_show_layers
from bladderwall.vocabulary import Flag

_PROFILE_LINES = 15
_RAYS = 360
_PROBE_WIDTH_MM = 30
_FIELD_OF_VIEW = math.radians(60)
_POLAR_MOVES = Moves(reach=3, factor=1 / 20)
"""Equation 1: steps of up to 3, and γ = 20."""
_PAIR_MOVES = PairMoves(factor=0.2, gap_factor=0.2)
"""Equation 3: α₁ = α₂ = α₃ = 0.2."""
_THINNEST_MM, _THICKEST_MM = 1, 7
_BOX_WIDTH_MM, _BOX_ABOVE_MM, _BOX_BELOW_MM = 6, 8, 6


def find_lumen(pixels: GreyHW, area: ScanArea, scale: Scale | None) -> tuple[PointsN2, float] | None:
    """The lumen's outline and its contrast. Any picture with echoes gets one: the method cannot refuse an organ."""
    echoes = area.isolate(pixels)
    if not echoes.any():
        return None
    x, skin_y = np.rint(area.skin[len(area.skin) // 2] - (area.box.left, area.box.top)).astype(int)
    half = _PROFILE_LINES // 2
    profile = echoes[skin_y : int(area.hull[:, 1].max()) - area.box.top, max(0, x - half) : x + half + 1].mean(axis=1)
    if len(profile) < 8:
        return None
    fitted = np.polynomial.Polynomial.fit(np.arange(len(profile)), profile, 4)(np.arange(len(profile)))
    rising = np.concatenate([[True], np.diff(fitted) > 0, [False]])
    peaks = np.flatnonzero(rising[:-1] & ~rising[1:])
    depth_px = peaks[:2].mean()
    probe_px = _PROBE_WIDTH_MM / scale.x_mm if scale else float(np.ptp(area.skin[:, 0]))
    # The paper prints arctan here, where the geometry needs tan.
    radius_px = min(probe_px / 2 + depth_px * math.tan(_FIELD_OF_VIEW / 2), max(echoes.shape))
    return polar_search(pixels, area, (float(x + area.box.left), float(skin_y + depth_px + area.box.top)), radius_px)


def polar_search(
    pixels: GreyHW, area: ScanArea, centre: tuple[float, float], radius_px: float
) -> tuple[PointsN2, float]:
    """The closed line round `centre` along which the picture brightens most, and how much darker its inside is."""
    corner = np.array([area.box.left, area.box.top])
    smooth = cv2.GaussianBlur(area.isolate(pixels).astype(np.float32), (0, 0), max(1.0, area.box.height / 300))
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    radii = np.arange(3, max(8, radius_px))
    places = (centre - corner + directions[:, None] * radii[:, None]).astype(np.float32)
    rays = cv2.remap(smooth, places[..., 0], places[..., 1], cv2.INTER_LINEAR)
    gradient = np.gradient(rays, axis=1)
    line = search_line(gradient.max() - gradient, _POLAR_MOVES, closed=True)
    beyond = np.arange(len(radii)) - line[:, None]
    inside, rim = rays[beyond <= 0].mean(), rays[(beyond >= 0) & (beyond < 10)].mean()
    outline = (centre + directions * radii[line, None]).astype(np.float32)
    return outline, float(np.clip(1 - inside / (rim + 1e-3), 0, 1))


def find_wall(pixels: GreyHW, outline: PointsN2, scale: Scale, area: ScanArea) -> tuple[Wall | None, tuple[Flag, ...]]:
    """The mean distance, straight down, between the two lines found in a box on top of the lumen."""
    height, width = pixels.shape
    middle, half = round((outline[:, 0].min() + outline[:, 0].max()) / 2), round(_BOX_WIDTH_MM / 2 / scale.x_mm)
    columns = np.arange(max(0, middle - half), min(width, middle + half + 1))
    lumen = to_mask(outline - np.array([middle - half, 0], np.float32), height, 2 * half + 1)
    if not lumen.any() or not len(columns):
        return None, (Flag.NO_WALL,)
    inner_y = lumen.argmax(axis=0)[lumen.any(axis=0)].mean()
    top = max(0, round(inner_y - _BOX_ABOVE_MM / scale.y_mm))
    box = pixels[top : round(inner_y + _BOX_BELOW_MM / scale.y_mm) + 1, columns].astype(np.float32)
    min_gap, max_gap = math.ceil(_THINNEST_MM / scale.y_mm), int(_THICKEST_MM / scale.y_mm)
    if min(len(box) - 2, max_gap) <= min_gap or not np.ptp(box):
        return None, (Flag.NO_WALL,)
    gradient = np.gradient(box, axis=0).T
    brightening, darkening = gradient.max() - gradient, gradient - gradient.min()
    upper, lower = search_pair(brightening, darkening, _PAIR_MOVES, min_gap=min_gap, max_gap=max_gap)
    gap = lower - upper
    if ((gap == min_gap) | (gap == max_gap) | (upper == 0) | (lower == len(box) - 1)).mean() > 0.5:
        return None, (Flag.WALL_AT_LIMIT,)
    outer, inner = (np.column_stack([columns, top + rows]).astype(np.float32) for rows in (upper, lower))
    caliper = Caliper(np.stack([outer.mean(axis=0), inner.mean(axis=0)]), float(gap.mean()) * scale.y_mm)
    depth_mm = area.depth_mm(caliper.wall.mean(axis=0), scale)
    wall = Wall(caliper.bwt_mm, None, None, None, depth_mm, (None, caliper, None), outer, inner)
    return wall, (Flag.LAYERS_UNRESOLVED,) if could_show_layers(scale) else ()
