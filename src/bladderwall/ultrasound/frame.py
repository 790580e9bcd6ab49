"""From one picture and an outline or calipers, found or drawn, to a measurement with its flags and quality."""

import math
from dataclasses import replace

import cv2
import numpy as np

from bladderwall.contours.outlines import area_px, resample
from bladderwall.errors import UsageError
from bladderwall.methods import Method
from bladderwall.scale import Scale
from bladderwall.scans import GreyHW, PointsN2, Region
from bladderwall.ultrasound import paper, wall
from bladderwall.ultrasound.lettering import is_written_over
from bladderwall.ultrasound.lumen import OUTLINE_POINTS, predict_lumen, trace
from bladderwall.ultrasound.paper import polar_search
from bladderwall.ultrasound.records import Caliper, FrameMeasurement, Wall
from bladderwall.ultrasound.scan_area import ScanArea, find_scan_area
from bladderwall.ultrasound.strip import Strip, StripRC
from bladderwall.ultrasound.upright import Upright
from bladderwall.ultrasound.wall_checks import could_show_layers, has_line_inside
from bladderwall.vocabulary import WALL_FLAGS, Flag

_CUT, _FRONT_ONLY = 0.12, 0.45
"""The share of the outline at the edge above which the bladder is cut, and above which only its front shows.

The first takes 1% from the area of a round bladder.
"""
_HOPELESS = 0.01
"""Below this quality, an outline that runs to the scan's edge is not worth a reader's time."""
_DOUBTING = frozenset({Flag.PERHAPS_PHOTO, Flag.PROBE_SIDE_UNSURE, Flag.LINE_IN_LUMEN, Flag.UNLIKELY_SCALE})
_OF_OUTLINE = WALL_FLAGS | {Flag.SCAN_AREA_UNSURE, Flag.CUT_BY_EDGE, Flag.FRONT_WALL_ONLY, Flag.UNLIKELY_SCALE}
_RIGHT_WALL_MM = 1.0
"""A wall that is off by less needs no correction."""
_ACROSS_MM = (20.0, 250.0)
_SHALLOW_MM = 35.0
"""A smaller bladder is real in a deeper picture, as after voiding. In a shallow one, centimetres were typed."""


def without_bladder(region_index: int, region: Region, frame: int, time_s: float | None) -> FrameMeasurement:
    """A frame that surely shows no bladder."""
    flags = (*region.flags, *(() if region.scale else (Flag.NO_SCALE,)))
    return FrameMeasurement(region_index, frame, time_s, None, None, None, None, 1.0, flags)


def with_bladder(
    empty: FrameMeasurement,
    pixels: GreyHW,
    region: Region,
    area: ScanArea,
    outline: PointsN2,
    method: Method,
    *,
    thorough: bool,
    pooled: tuple[Strip, StripRC] | None = None,
) -> FrameMeasurement:
    """`empty`, whose quality is that of the outline, filled in with the area and the wall."""
    at_edge = area.share_at_edge(outline)
    raised = {
        Flag.SCAN_AREA_UNSURE: not area.sure,
        Flag.CUT_BY_EDGE: at_edge > _CUT,
        Flag.FRONT_WALL_ONLY: at_edge > _FRONT_ONLY,
        Flag.UNLIKELY_SCALE: _has_unlikely_scale(outline, region),
    }
    flags = [*empty.flags, *(flag for flag, holds in raised.items() if holds)]
    size_px, scale = area_px(outline), region.scale
    measured = replace(empty, outline=outline, area_px=size_px, flags=tuple(flags))
    if scale is None:
        return measured
    if method.wall:
        found, why = wall.find_wall(method.wall, pixels, outline, scale, area, mirrored=thorough, pooled=pooled)
    else:
        found, why = paper.find_wall(pixels, outline, scale, area)
    if found and is_written_over(pixels, area.box, found.sites[1].wall):
        found, why = None, (Flag.NO_WALL, Flag.TEXT_ON_WALL)
    if found and method.wall and has_line_inside(pixels, outline, found, scale):
        why += (Flag.LINE_IN_LUMEN,)
    area_mm2, quality = size_px * scale.x_mm * scale.y_mm, empty.quality * _wall_quality(found)
    return replace(measured, area_mm2=area_mm2, wall=found, quality=quality, flags=(*flags, *why))


def _has_unlikely_scale(outline: PointsN2, region: Region) -> bool:
    """Whether a typed scale seems to be in another unit. A file's own is trusted, and a reader has been asked."""
    if region.scale is None or region.scale_source not in ("manifest", "ruler", "option"):
        return False
    low, high = _ACROSS_MM
    across_mm = float((np.ptp(outline, axis=0) * (region.scale.x_mm, region.scale.y_mm)).max())
    return across_mm > high or (across_mm < low and region.box.height * region.scale.y_mm < _SHALLOW_MM)


def judged(measured: FrameMeasurement, *, doubtful: bool, is_bladder: bool = False) -> FrameMeasurement:
    """An automatic result with its status. A picture that only fades with depth, as in air, also runs to the edge."""
    if doubtful and Flag.CUT_BY_EDGE in measured.flags and measured.quality < _HOPELESS:
        kept = tuple(flag for flag in measured.flags if flag not in _OF_OUTLINE)
        return FrameMeasurement(measured.region, measured.frame, measured.time_s, None, None, None, None, 0.5, kept)
    if Flag.FRONT_WALL_ONLY in measured.flags and measured.area_mm2 is not None:
        # A wall is then all that tells urine from darkness, and nobody could say where the rest of the outline runs.
        doubtful = measured.wall is None or (doubtful and not is_bladder)
    return measured.doubted() if doubtful or not _DOUBTING.isdisjoint(measured.flags) else measured


def without_wall(measured: FrameMeasurement) -> FrameMeasurement:
    """The same frame, saying that its wall cannot be made out."""
    flags = (*(flag for flag in measured.flags if flag not in WALL_FLAGS), Flag.NO_WALL)
    return replace(measured, wall=None, flags=flags, quality=min(measured.quality, _wall_quality(None)))


def _wall_quality(found: Wall | None) -> float:
    """The chance that a wall is right, by its stated uncertainty. With none, or with no wall, the odds are even."""
    if found is None or not found.bwt_sd_mm:
        return 0.5
    return math.erf(_RIGHT_WALL_MM / found.bwt_sd_mm / math.sqrt(2))


def with_outline(
    pixels: GreyHW, region: Region, measured: FrameMeasurement, outline: PointsN2, method: Method
) -> FrameMeasurement:
    """The frame with this lumen, and its wall measured afresh."""
    outline = np.asarray(outline, np.float32)
    if outline.ndim != 2 or outline.shape[1] != 2 or len(outline) < 3 or not 1 <= area_px(outline) < np.inf:
        raise UsageError("an outline needs three or more points (x, y) that enclose some of the picture")
    empty = without_bladder(measured.region, region, measured.frame, measured.time_s)
    upright, picture, view, area = _set_upright(pixels, region)
    found = with_bladder(empty, picture, view, area, upright.points(outline), method, thorough=True)
    return replace(upright.measurement_back(found), outline=outline)


def _set_upright(pixels: GreyHW, region: Region) -> tuple[Upright, GreyHW, Region, ScanArea]:
    upright = Upright.of(region.probe, pixels)
    picture, view = upright.picture(pixels), upright.region(region)
    return upright, picture, view, find_scan_area(picture, view.box)


def with_outline_at(
    pixels: GreyHW, region: Region, measured: FrameMeasurement, point: tuple[float, float], method: Method
) -> FrameMeasurement:
    """The frame with the lumen round `point`: the model's, if it half saw one there, and else the polar search's."""
    upright, picture, _, area = _set_upright(pixels, region)
    [(x, y)] = upright.points(np.array([point], np.float32)).tolist()
    if not (area.box.left <= x < area.box.right and area.box.top <= y < area.box.bottom):
        raise UsageError("that point lies outside the scan: click inside the bladder")
    outline = upright.points_back(_outline_round(picture, area, (x, y), method))
    return with_outline(pixels, region, measured, outline, method)


def _outline_round(pixels: GreyHW, area: ScanArea, point: tuple[float, float], method: Method) -> PointsN2:
    if method.lumen:
        logits = predict_lumen(method.lumen, pixels, area, mirrored=True).logits
        for benefit_of_doubt in (0, 2):
            traced = trace(logits + np.float32(benefit_of_doubt), area.box, through=point)
            if traced and cv2.pointPolygonTest(traced[0], point, False) > 0:
                return traced[0]
    outline, _ = polar_search(pixels, area, point, 0.45 * max(area.box.width, area.box.height))
    return resample(outline, OUTLINE_POINTS)


def with_calipers(
    pixels: GreyHW, region: Region, measured: FrameMeasurement, wall: PointsN2 | None, detrusor: PointsN2 | None
) -> FrameMeasurement:
    """The frame with its wall as a person measured it at one site. None says that it cannot be made out."""
    if wall is None:
        return without_wall(measured)
    flags = tuple(flag for flag in measured.flags if flag not in WALL_FLAGS)
    upright, _, view, area = _set_upright(pixels, region)
    if region.scale is None or view.scale is None:
        raise UsageError("this scan has no scale: set one before placing calipers")
    wall = _outside_first(wall, upright)
    caliper = Caliper(wall, _length_mm(wall, region.scale))
    if detrusor is not None:
        detrusor = _outside_first(detrusor, upright)
        caliper = replace(caliper, detrusor=detrusor, dwt_mm=_length_mm(detrusor, region.scale))
    elif could_show_layers(view.scale):
        flags += (Flag.LAYERS_UNRESOLVED,)
    if (caliper.dwt_mm or 0) > caliper.bwt_mm:
        raise UsageError(
            f"the detrusor, {caliper.dwt_mm:.2f} mm, cannot be thicker than the wall, {caliper.bwt_mm:.2f} mm"
        )
    depth_mm = area.depth_mm(upright.points(wall).mean(axis=0), view.scale)
    placed = Wall(caliper.bwt_mm, None, caliper.dwt_mm, None, depth_mm, (None, caliper, None), wall[:1], wall[1:])
    return replace(measured, wall=placed, flags=flags)


def _outside_first(ends: PointsN2, upright: Upright) -> PointsN2:
    """The front wall's outer edge is the one nearer to the probe, whichever the reader placed first."""
    ends = np.asarray(ends, np.float32)
    if ends.shape != (2, 2) or not np.isfinite(ends).all() or (ends[0] == ends[1]).all():
        raise UsageError("a caliper needs two different points (x, y)")
    return ends[upright.points(ends)[:, 1].argsort(kind="stable")]


def _length_mm(ends: PointsN2, scale: Scale) -> float:
    return float(np.hypot(*(ends[1] - ends[0]) * (scale.x_mm, scale.y_mm)))
