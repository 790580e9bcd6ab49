"""The front wall by the two-line search on learned edge costs, square to the wall and to a fraction of a pixel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.contours.search import PairMoves, search_pair
from bladderwall.models import Network
from bladderwall.scale import Scale
from bladderwall.scans import GreyHW, PointsN2
from bladderwall.ultrasound.records import Caliper, Wall
from bladderwall.ultrasound.scan_area import ScanArea
from bladderwall.ultrasound.strip import (
    COLUMN_MM,
    OUTLINE_ROW,
    ROW_MM,
    ROWS,
    Strip,
    StripRC,
    front_strip,
    network_input,
)
from bladderwall.ultrasound.wall_checks import (
    UNCERTAIN_MM,
    OuterEdge,
    clarity,
    could_show_layers,
    is_believable,
    is_heavy,
    is_padded,
    lacks_urine,
    outer_edge,
    thinnest_stretch_mm,
)
from bladderwall.vocabulary import Flag

THINNEST_MM, THICKEST_MM = 0.6, 12.3
THINNEST_DETRUSOR_MM = 0.3
SITE_MM = 9
"""A site's thickness is the mean over this length of wall."""
SITE_SPACING_MM = 10
_HALF_SITE = int(SITE_MM / COLUMN_MM) // 2
_COARSEST_PIXEL_MM = 0.8
_MOST_RIVAL, _MOST_SD_MM, _MOST_SD_SHARE = 0.5, 1.5, 0.4
"""No wall shows where its edges are more likely to be other layers than those found. This uncertain, it is blurred."""
_USELESS_SD_SHARE = 0.6
"""With all its doubts added, an uncertainty of this share of the thickness leaves nothing to report."""
_HARMLESS_SD_ROWS = 3.5
"""An uncertainty this small counts as sharp, however thin the wall."""
_COMPARED_MM, _SURE_SD_MM = 30, 0.6
"""A site is compared with the wall this far to either side of the middle, where that is at least this certain."""
_EDGE_MM = 15
"""The outer edge is judged this far to either side of the middle, which takes in the three sites."""
_MUCOSA_MM, _ASTRAY_MM = 0.7, 1.0
_VIEWS = ((0, 0, 1), (-2, 2, -1), (0, 0, -1), (2, 1, 1), (5, 3, -1), (-5, -1, 1))
"""A still's strip is seen moved by these rows and columns, and mirrored. One view depends on the network's stride."""
_CLEAR_SD_MM, _CLEAR_LOG_ODDS = 0.3, 3.0
"""Where two views are this sure, four more moved no wall that was set aside from training by over 0.06 mm."""
_MOVES = PairMoves(toll=0.15, gap_toll=0.4)
_NEAR_ROWS = 7.5
"""An edge lies at the mean of its chances within this many rows of the search's line."""
LABEL_BLUR_ROWS = 0.9
"""The network learns each edge as a bell this wide, so that much of its spread is no doubt."""
_FINEST_ROWS = 0.3
_ROW_INDEX = np.arange(ROWS, dtype=np.float32)

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class _Band:
    """An outer and an inner edge, in each column of a strip."""

    rows: Floats
    """(outer and inner, columns)"""
    sd_rows: Floats
    rival: Floats
    """The chance that either edge is another layer altogether."""
    at_limit: NDArray[np.bool_]
    chances: Floats
    """(outer and inner, columns, rows)"""


class _Layers(NamedTuple):
    """For the front columns: the wall and the log odds that it shows, then the same for the detrusor."""

    wall: _Band
    shows: Floats
    detrusor: _Band | None
    layered: Floats


@dataclass(frozen=True, eq=False)
class _Site:
    """A band averaged over one site."""

    ends: PointsN2
    thickness_mm: float
    sd_mm: float
    log_odds: float
    """That the band shows, as the network sees it."""
    shows: bool
    sharp: bool
    at_limit: bool

    @property
    def measured(self) -> bool:
        return self.shows and not self.at_limit


def find_wall(
    network: Network,
    pixels: GreyHW,
    outline: PointsN2,
    scale: Scale,
    area: ScanArea,
    *,
    mirrored: bool,
    pooled: tuple[Strip, StripRC] | None = None,
) -> tuple[Wall | None, tuple[Flag, ...]]:
    """The wall in front of `outline`, or None, and the flags that say what could not be measured.

    In a clip, `pooled` is what a `StripPool` gave for this frame.
    """
    if scale.y_mm > _COARSEST_PIXEL_MM:
        return None, (Flag.NO_WALL,)
    whole = pooled[0] if pooled else front_strip(outline, scale)
    grey = pooled[1] if pooled else whole.sample(pixels)
    band, shows, detrusor, layered = _look(network, whole, grey, mirrored=mirrored)
    column = whole.middle - whole.front.start
    if detrusor and max(band.rival[column], detrusor.rival[column]) > _MOST_RIVAL:
        # The outline can stop at a reverberation in the urine. Layers well above it earn a second look from there.
        mucosa_row = detrusor.rows[1, column] + np.float32(_MUCOSA_MM / ROW_MM)
        if (OUTLINE_ROW - mucosa_row) * ROW_MM > _ASTRAY_MM:
            whole = replace(whole, origins=whole.points(mucosa_row))
            grey = whole.sample(pixels)
            band, shows, detrusor, layered = _look(network, whole, grey, mirrored=mirrored)
    strip = whole.front_only()
    edges = strip.points(band.rows)
    inside = area.clearance_px(edges[0]) > 0
    visible = inside & (shows > 0) & ~band.at_limit & (band.rival <= _MOST_RIVAL)
    thinnest_mm = _thinnest_mm(band, strip, visible)
    judged = inside & (shows > 0) & _near_middle(strip, _EDGE_MM)
    seen_grey, seen_rows = grey[:, whole.front][:, judged], band.rows[:, judged]
    outer = outer_edge(seen_grey, seen_rows, band.chances[0, judged])
    sites = _sites(band, strip, shows, inside)
    left, middle, right = (_checked(site, thinnest_mm, outer, outline, scale) for site in sites)
    if not middle.measured:
        return None, (Flag.WALL_AT_LIMIT if middle.shows else Flag.NO_WALL,)
    if is_padded(middle.thickness_mm, band.rows[:, inside & (shows > 0) & _near_middle(strip, _COMPARED_MM)]):
        return None, (Flag.NO_WALL,)
    if lacks_urine(seen_grey, seen_rows, uncertain=middle.sd_mm > UNCERTAIN_MM):
        return None, (Flag.NO_WALL,)
    muscle: list[_Site | None] = [None] * 3
    if detrusor:
        muscle = [site if _is_layer(site) else None for site in _sites(detrusor, strip, layered, inside)]
    hidden = np.flatnonzero(~visible) - strip.middle
    before, after = hidden[hidden < -_HALF_SITE], hidden[hidden > _HALF_SITE]
    seen = slice(strip.middle + before[-1] + 1 if len(before) else 0, strip.middle + after[0] if len(after) else None)
    centre = _caliper(middle, muscle[1])
    wall = Wall(
        bwt_mm=centre.bwt_mm,
        bwt_sd_mm=middle.sd_mm,
        dwt_mm=centre.dwt_mm,
        dwt_sd_mm=muscle[1].sd_mm if muscle[1] else None,
        depth_mm=area.depth_mm((centre.wall[0] + centre.wall[1]) / 2, scale),
        sites=(
            _caliper(left, muscle[0]) if left.measured else None,
            centre,
            _caliper(right, muscle[2]) if right.measured else None,
        ),
        outer=edges[0, seen],
        inner=edges[1, seen],
    )
    flags = [Flag.WALL_UNCERTAIN] if middle.sd_mm > UNCERTAIN_MM else []
    if muscle[1] is None and could_show_layers(scale):
        flags.append(Flag.LAYERS_UNRESOLVED)
    return wall, tuple(flags)


def _near_middle(strip: Strip, reach_mm: float) -> NDArray[np.bool_]:
    return np.asarray(np.abs(np.arange(len(strip.origins)) - strip.middle) <= reach_mm / COLUMN_MM)


def _thinnest_mm(band: _Band, strip: Strip, visible: NDArray[np.bool_]) -> float:
    """The thickness at the thinnest site along the front that is sure."""
    sure = visible & _near_middle(strip, _COMPARED_MM) & (band.sd_rows <= _SURE_SD_MM / ROW_MM)
    return thinnest_stretch_mm((band.rows[1] - band.rows[0]) * ROW_MM, sure, 2 * _HALF_SITE + 1)


def _checked(site: _Site, thinnest_mm: float, outer: OuterEdge, outline: PointsN2, scale: Scale) -> _Site:
    """The site, refused if it cannot be believed. What it has over the thinnest site may be either wall or not."""
    excess_mm = max(0.0, site.thickness_mm - thinnest_mm)
    heavy = is_heavy(site.thickness_mm, outline, scale)
    believed = is_believable(
        site.thickness_mm, thinnest_mm, clarity=clarity(site.log_odds, site.sd_mm), sharp=site.sharp, heavy=heavy
    )
    sd_mm = math.hypot(site.sd_mm, excess_mm / 2)
    shows = site.shows and believed and outer.is_seen(sd_mm)
    sd_mm = math.hypot(sd_mm, outer.doubt_mm)
    return replace(site, sd_mm=sd_mm, shows=shows and sd_mm <= max(UNCERTAIN_MM, _USELESS_SD_SHARE * site.thickness_mm))


def _is_layer(detrusor: _Site) -> bool:
    """No flag says that a detrusor is uncertain, so one that is gets no number."""
    return detrusor.measured and detrusor.sharp and detrusor.sd_mm <= UNCERTAIN_MM


def _caliper(wall: _Site, detrusor: _Site | None) -> Caliper:
    if detrusor is None:
        return Caliper(wall.ends, wall.thickness_mm)
    return Caliper(wall.ends, wall.thickness_mm, detrusor.ends, detrusor.thickness_mm)


def _sites(band: _Band, strip: Strip, log_odds: Floats, inside: NDArray[np.bool_]) -> Iterator[_Site]:
    """Left, middle and right. A site shows when most of its length does."""
    shows = inside & (log_odds > 0)
    fields = np.array([band.rows[1] - band.rows[0], band.sd_rows, band.rival, band.at_limit, shows, log_odds])
    for step in (-1, 0, 1):
        column = min(max(strip.middle + step * round(SITE_SPACING_MM / COLUMN_MM), 0), len(shows) - 1)
        part = fields[:, max(0, column - _HALF_SITE) : column + _HALF_SITE + 1]
        gap, sd, rival, at_limit, showing, odds = (part.sum(axis=1) / part.shape[1]).tolist()
        centre = float(band.rows[0, column] + band.rows[1, column]) / 2
        ends = strip.points(np.array([centre - gap / 2, centre + gap / 2], np.float32), column)
        seen = showing * part.shape[1] > (_HALF_SITE + 1 if step else _HALF_SITE)
        sharp = sd <= min(_MOST_SD_MM / ROW_MM, max(_MOST_SD_SHARE * gap, _HARMLESS_SD_ROWS))
        yield _Site(ends, gap * ROW_MM, sd * ROW_MM, odds, seen and rival <= _MOST_RIVAL, sharp, at_limit > 0.5)


def _look(network: Network, strip: Strip, grey: StripRC, *, mirrored: bool) -> _Layers:
    """With `mirrored`, by the mean of two views, or of six if those leave doubt."""
    grey, middle = network_input(grey), strip.middle - strip.front.start

    def maps(views: Sequence[tuple[int, int, int]]) -> list[Floats]:
        seen = network.run(np.stack([_moved(grey, down, across)[:, ::way] for down, across, way in views])[:, None])[0]
        back = (_moved(each[..., ::way], -down, -across) for each, (down, across, way) in zip(seen, views, strict=True))
        return [each[..., strip.front] for each in back]

    first = maps(_VIEWS[:2] if mirrored else _VIEWS[:1])
    layers = _layers(first, middle)
    return _layers(first + maps(_VIEWS[2:]), middle) if mirrored and not _is_clear(layers, middle) else layers


def _is_clear(layers: _Layers, middle: int) -> bool:
    site = slice(max(0, middle - _HALF_SITE), middle + _HALF_SITE + 1)
    bands = filter(None, (layers.wall, layers.detrusor))
    is_sharp = all(band.sd_rows[site].mean() < _CLEAR_SD_MM / ROW_MM for band in bands)
    return is_sharp and bool(layers.shows[site].mean() > _CLEAR_LOG_ODDS)


def _layers(views: Sequence[Floats], middle: int) -> _Layers:
    maps = np.ascontiguousarray((sum(views[1:], views[0]) / len(views)).transpose(0, 2, 1))
    chances = np.exp(np.maximum(maps[:4] - maps[:4].max(axis=2, keepdims=True), -30))
    chances /= chances.sum(axis=2, keepdims=True)
    shows, layered = (maps[4:] * chances[1]).sum(axis=2)
    wall = _band(chances[:2], THINNEST_MM)
    if layered[middle] <= 0:
        return _Layers(wall, shows, None, layered)
    within = (wall.rows[0, :, None] <= _ROW_INDEX) & (wall.rows[1, :, None] >= _ROW_INDEX)
    return _Layers(wall, shows, _band(chances[2:] * within + np.float32(1e-9), THINNEST_DETRUSOR_MM), layered)


def _moved(maps: Floats, down: int, across: int) -> Floats:
    """What moves in at an edge repeats that edge."""
    if not (down or across):
        return maps
    rows, columns = (np.arange(size) - step for size, step in zip(maps.shape[-2:], (down, across), strict=True))
    return maps.take(rows, -2, mode="clip").take(columns, -1, mode="clip")


def _band(chances: Floats, thinnest_mm: float) -> _Band:
    """The best pair of lines through the chances, as (edge, column, row), of an outer and an inner edge."""
    min_gap, max_gap = round(thinnest_mm / ROW_MM), round(THICKEST_MM / ROW_MM)
    lines = _search(chances, min_gap, max_gap)
    near_line = chances * (np.abs(_ROW_INDEX - lines[..., None]) <= _NEAR_ROWS)
    total, near = chances.sum(axis=2), near_line.sum(axis=2)
    rows = near_line @ _ROW_INDEX / near
    deviation = np.vecdot(chances, np.abs(_ROW_INDEX - rows[..., None])) / total
    # The mean absolute deviation stands in for the standard one, which a faint chance far away would swamp.
    variance = np.maximum(np.pi / 2 * deviation**2 - LABEL_BLUR_ROWS**2, _FINEST_ROWS**2)
    thin, thick = rows[1] - rows[0] <= min_gap, lines[1] - lines[0] >= max_gap
    at_limit = thin | thick | (lines[0] <= 1) | (lines[1] >= ROWS - 2)
    return _Band(rows, np.sqrt(variance[0] + variance[1]), 1 - (near / total).prod(axis=0), at_limit, chances)


def _search(chances: Floats, min_gap: int, max_gap: int) -> Floats:
    """Each edge's row in each column, to within a row. That tells which layer the edge is, and no more is needed.

    The search is quadratic, so it runs on cells of two rows by two columns, and only where each edge is ever likely.
    """
    columns, least, most = chances.shape[1], min_gap // 2, max_gap // 2
    cells = [cv2.resize(edge, (ROWS // 2, (columns + 1) // 2), interpolation=cv2.INTER_AREA) for edge in chances]
    outer, inner = (np.flatnonzero(best > 0.01 * best.max()) for best in (edge.max(axis=0) for edge in cells))
    top, bottom = max(0, min(outer[0], inner[0]) - least), max(outer[-1], inner[-1]) + 1 + least
    outer_stop = min(ROWS // 2, outer[-1] + 1 + least)
    inner_start = min(max(top, inner[0] - least), outer_stop - 1 + most)
    first, second = (
        -np.log(edge + 1e-4, dtype=np.float32)
        for edge in (cells[0][:, top:outer_stop], cells[1][:, inner_start:bottom])
    )
    apart = inner_start - top
    upper, lower = search_pair(first, second, _MOVES, min_gap=least - apart, max_gap=most - apart)
    return np.array([upper + top, lower + inner_start], np.float32).repeat(2, axis=1)[:, :columns] * 2 + 0.5
