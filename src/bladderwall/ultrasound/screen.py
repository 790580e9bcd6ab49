"""The views on a screen: how many there are, and which way up. A photo of a screen is refused."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from bladderwall.errors import ScanError
from bladderwall.scans import Box, Clip, GreyHW, ProbeSide, Region
from bladderwall.ultrasound.scan_area import ScanArea, area_from_maps, find_scan_area
from bladderwall.ultrasound.screen_maps import SIZE, ScreenMaps, predict_screen, predict_screen_thoroughly
from bladderwall.ultrasound.upright import Upright
from bladderwall.vocabulary import Cause, Flag

_SIDES: tuple[ProbeSide, ...] = ("top", "right", "bottom", "left")
"""Where the probe is, by the quarter turns anticlockwise that would bring it to the top."""
_TURNED, _THEN_UPRIGHT = 0.9, 0.98
"""A scan is turned only if it has this chance of needing it, and this chance of being upright afterwards."""
_HARDLY_UPRIGHT, _PERHAPS_UPRIGHT, _SURELY_UPRIGHT = 0.05, 0.6, 0.9
_SPREAD = 1.2
"""A field this many times wider at one end is no rectangle."""
_CLEAR_FADING = 1.5
_BLACK_START = 0.1
"""The skin always echoes. A field whose first sixth has less than this share of its brightest begins with urine."""
_TWO_VIEWS, _PERHAPS_PHOTO, _PHOTO = 0.0, -1.0, 1.4
"""The log odds that are needed."""
_LIKE_FANS = 0.7
"""The least share of the larger view's field that the smaller one has."""
_BLANK_FRAMES, _LOOK_EVERY = 300, 10
"""A clip may start on a blank screen. Its views are looked for in every tenth of its first frames."""


@dataclass(frozen=True, eq=False)
class Screen:
    """A clip with a region for each view."""

    clip: Clip
    areas: tuple[ScanArea | None, ...]
    """Each view's scan area in the first frame, if it is upright and was found there."""
    has_echoes: bool


def find_screen(clip: Clip) -> Screen:
    """Look at the first frame with echoes. Two views side by side become two regions, if the file declares one."""
    for frame in islice(clip.frames(), 0, _BLANK_FRAMES, _LOOK_EVERY):
        pixels = frame.decode()
        maps = [predict_screen_thoroughly(region.box.crop(pixels)) for region in clip.regions]
        if any(each.has_echoes for each in maps):
            break
    else:
        if next(clip.frames(), None) is None:
            raise ScanError(f"{clip.name} holds no frames", Cause.DAMAGED)
        return Screen(clip, (), has_echoes=False)
    photo = -math.inf if clip.regions[0].scale_source == "regions" else max(each.photo for each in maps)
    if photo > _PHOTO:
        found = f"{clip.name} seems to be a photo of a screen, where glare and perspective spoil any measurement"
        raise ScanError(f"{found}: export the scan from the scanner", Cause.PHOTO)
    if photo > _PERHAPS_PHOTO:
        clip = replace(clip, regions=tuple(_flagged(region, Flag.PERHAPS_PHOTO) for region in clip.regions))
    alone = len(clip.regions) == 1
    views = [view for pair in zip(clip.regions, maps, strict=True) for view in _views(pixels, *pair, may_split=alone)]
    regions, areas = zip(*views, strict=True)
    return Screen(replace(clip, regions=regions), () if frame.index else areas, has_echoes=True)


def find_probe(picture: GreyHW, maps: ScreenMaps) -> tuple[ProbeSide, ScreenMaps]:
    """The side that a picture's probe is on, which is the top in any doubt, and the maps of the upright picture."""
    probe = _SIDES[int(maps.turns.argmax())]
    if probe != "top" and maps.turns.max() > _TURNED:
        upright = predict_screen_thoroughly(Upright.of(probe, picture).picture(picture))
        if upright.turns[0] > _THEN_UPRIGHT and _runs_down(upright, fading=1):
            return probe, upright
    return "top", maps


def _runs_down(maps: ScreenMaps, *, fading: float) -> bool:
    """A check on the network: beams spread with depth, or else their echoes fade by this factor."""
    if not maps.has_echoes:
        return False
    field = maps.field > 0
    rows = np.flatnonzero(field.any(axis=1))
    near, far = rows[: len(rows) // 3 + 1], rows[-(len(rows) // 3) - 1 :]
    if maps.grey[near][field[near]].mean() > fading * maps.grey[far][field[far]].mean():
        return True
    # The edge of black urine is a guess, which can make a rectangle seem to spread.
    return bool(field[far].sum() > _SPREAD * field[near].sum()) and not _starts_black(maps)


def _starts_black(maps: ScreenMaps) -> bool:
    field = maps.field > 0
    rows = np.flatnonzero(field.any(axis=1))
    bands = np.array_split(rows, min(6, len(rows)))
    levels = np.array([maps.grey[band][field[band]].mean() for band in bands]) - maps.grey[field].min()
    return bool(levels[0] < _BLACK_START * levels.max())


def _may_be_upside_down(picture: GreyHW, maps: ScreenMaps) -> bool:
    """The network can call a linear scan upright either way up, so its word counts alone only if it tells which."""
    if _runs_down(maps, fading=_CLEAR_FADING):
        return bool(maps.turns[0] < _HARDLY_UPRIGHT)
    if maps.turns[0] < _SURELY_UPRIGHT:
        return True
    flipped = predict_screen(Upright.of("bottom", picture).picture(picture))
    return bool(flipped.turns[0] > (_HARDLY_UPRIGHT if _starts_black(maps) else _PERHAPS_UPRIGHT))


def _views(
    pixels: GreyHW, region: Region, maps: ScreenMaps, *, may_split: bool
) -> Iterator[tuple[Region, ScanArea | None]]:
    probe, maps = find_probe(region.box.crop(pixels), maps)
    upright = Upright.of(probe, pixels)
    if maps.has_echoes and probe == "top" and _may_be_upside_down(region.box.crop(pixels), maps):
        region = _flagged(region, Flag.PROBE_SIDE_UNSURE)
    if may_split and (halves := _halves(maps, upright.box(region.box))):
        for half in map(upright.box_back, halves):
            yield replace(region, box=half, probe=probe), find_scan_area(pixels, half) if probe == "top" else None
    else:
        yield replace(region, probe=probe), area_from_maps(pixels, region.box, maps) if probe == "top" else None


def _flagged(region: Region, flag: Flag) -> Region:
    return region if flag in region.flags else replace(region, flags=(*region.flags, flag))


def _halves(maps: ScreenMaps, box: Box) -> tuple[Box, Box] | None:
    """The two parts of an upright box that shows two like fans side by side."""
    if maps.two_views < _TWO_VIEWS:
        return None
    line = np.exp(np.minimum(maps.divide, 0)).sum(axis=0)
    near = np.flatnonzero(np.abs(np.arange(SIZE) - line.argmax()) <= 4)
    cells = float(np.average(near + 0.5, weights=line[near] + 1e-6))
    left, right = (np.count_nonzero(half > 0) for half in np.hsplit(maps.field, [round(cells)]))
    divide = box.left + round(cells / SIZE * box.width)
    if min(left, right) <= _LIKE_FANS * max(left, right) or not box.left < divide < box.right:
        return None
    return replace(box, right=divide), replace(box, left=divide)
