"""Colour to grey: undo a scanner's tint, and paint over coloured text and calipers.

A tint gives each grey level one colour, so its chroma is a smooth function of brightness. That function is estimated
from the picture itself. A pixel whose chroma is neither the tint's nor a paler form of it belongs to a mark.
A false-colour map is too vivid to tell marks from, and its brightness is not the echo's, so it is undone apart.
"""

from functools import cache, reduce
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.scans import GreyHW

ColourHW3: TypeAlias = NDArray[np.uint8]

_BAND = 16
"""Grey levels that share one estimate of the tint."""
_LEVELS = np.arange(_BAND / 2, 256, _BAND)
_TINT_STEP = 14
"""The most that a tint's chroma changes from one band to the next. A larger jump leads to a mark's colour."""
_MARK_CHROMA = 11
"""How far from the tint a mark's chroma lies, at least. JPEG noise stays below it."""
_MOST_MARKED = 1 / 3
"""More than this share is no set of marks, and is left as it is."""
_SHARPEST_SPECKLE = 48
_SAMPLES = 8000
_VIVID, _PALE, _MOST_PALE = 0.63, 0.3, 0.1
"""No tint is as saturated as the first. Beside Doppler colour, but not in false colour, the middle greys are pale."""
_RAINBOWS = (cv2.COLORMAP_JET, cv2.COLORMAP_TURBO, cv2.COLORMAP_OCEAN)
"""Their brightness both rises and falls, so they are undone by their known colours."""
_ON_RAINBOW, _RED_END = 30, 155


def to_grey(rgb: ColourHW3) -> GreyHW:
    """The plain grey picture behind an RGB one."""
    return _plain(rgb, cv2.COLOR_RGB2GRAY, cv2.COLOR_RGB2YCrCb)


def grey_from_bgr(bgr: ColourHW3) -> GreyHW:
    """`to_grey` for OpenCV's order of channels."""
    return _plain(bgr, cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2YCrCb)


def to_8_bits(pixels: NDArray[np.generic], darkest: float, brightest: float) -> NDArray[np.uint8]:
    """Spread the levels from `darkest` to `brightest` over 0 to 255."""
    levels = (np.nan_to_num(pixels.astype(np.float32)) - darkest) * (255 / max(brightest - darkest, 1e-6))
    return np.asarray(levels.clip(0, 255).round(), np.uint8)


def grey_range(samples: NDArray[np.generic], bits: int = 32) -> tuple[float, float]:
    """Black and white for samples of up to `bits` bits, which may fill only the low ones: 12 of 16, say."""
    levels = np.nan_to_num(samples.astype(np.float32))
    lowest, highest = float(levels.min()), float(levels.max())
    if lowest < 0 or (samples.dtype.kind == "f" and highest <= 1):
        return min(lowest, 0.0), highest if lowest < 0 else 1.0
    used = max(8, int(highest).bit_length())
    return 0.0, 2.0 ** min(bits - (samples.dtype.kind == "i" and used == bits - 1), used + used % 2) - 1


def _plain(colour: ColourHW3, to_luma: int, to_chroma: int) -> GreyHW:
    colour = np.ascontiguousarray(colour)
    grey = np.asarray(cv2.cvtColor(colour, to_luma), np.uint8)
    height, width = grey.shape[0] // 2, grey.shape[1] // 2
    if not height or not width:
        return grey
    # JPEG and video keep chroma at half size, so there is nothing finer to find.
    half = cv2.resize(colour[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    luma, red, blue = (np.asarray(plane, np.uint8) for plane in cv2.split(cv2.cvtColor(half, to_chroma)))
    if max(abs(level - 128) for plane in (red, blue) for level in cv2.minMaxLoc(plane)[:2]) < _MARK_CHROMA / 2:
        return grey
    tissue = _tissue_samples(luma)
    if not len(tissue):
        return grey
    colours, levels = np.asarray(half, np.uint8).reshape(-1, 3).take(tissue, axis=0), luma.take(tissue)
    strongest, weakest = (reduce(extreme, colours.T) for extreme in (np.maximum, np.minimum))
    if _is_false_colour(strongest, strongest - weakest):
        order = 1 if to_luma == cv2.COLOR_BGR2GRAY else -1
        return _from_false_colour(colour[..., ::order], grey, colours[:, ::order], levels)
    marks = _marks(luma, red, blue, _tint(levels, np.column_stack([red.take(tissue), blue.take(tissue)]) - 128.0))
    if np.count_nonzero(marks.take(tissue)) < _MOST_MARKED * len(tissue):
        _paint_over(grey, luma, marks)
    gain = _gain(levels, strongest)
    return grey if gain < 1.02 else np.asarray(cv2.convertScaleAbs(grey, alpha=gain), np.uint8)


def _is_false_colour(strongest: NDArray[np.uint8], chroma: NDArray[np.uint8]) -> bool:
    vivid, pale = chroma > _VIVID * (strongest + 10.0), (chroma < _PALE * strongest) & (abs(strongest - 120.0) < 80)
    return bool(vivid.mean() > _MOST_MARKED and pale.mean() < _MOST_PALE)


def _from_false_colour(bgr: ColourHW3, grey: GreyHW, colours: NDArray[np.uint8], luma: GreyHW) -> GreyHW:
    """How far along the colour map each pixel lies, given some samples' BGR `colours` and their `luma`."""
    for rainbow in _RAINBOWS:
        levels, distances = _nearest_on(rainbow, colours[:: 1 + len(colours) // 200])
        # A rainbow's red end is also a part of maps that run from black through red.
        if np.percentile(distances, 90) < _ON_RAINBOW and np.median(levels) < _RED_END:
            blue, green, red = np.moveaxis(bgr >> 3, 2, 0)
            return np.asarray(_rainbow_levels(rainbow)[blue, green, red])
    # Any other map brightens all the way, and its colour changes at about an even pace.
    bands = luma // _BAND
    counts, *sums = (np.bincount(bands, values) for values in (None, luma, *colours.T))
    means = np.array(sums)[:, counts >= 3] / counts[counts >= 3]
    if means.shape[1] < 2:
        return grey
    along = np.r_[0, np.linalg.norm(np.diff(means[1:]), axis=0).cumsum()]
    even = means[0, 0] + along / along[-1] * np.ptp(means[0])
    table = np.interp(np.arange(256), np.r_[0, means[0], 255], np.r_[0, even, 255])
    return np.asarray(cv2.LUT(grey, table.round().astype(np.uint8)), np.uint8)


def _nearest_on(colour_map: int, colours: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """For each BGR colour, the level that the map draws most like it, and how far off that is."""
    drawn = cv2.applyColorMap(np.arange(256, dtype=np.uint8), colour_map).reshape(-1, 3)
    distances, levels = cv2.batchDistance(colours.astype(np.float32), drawn.astype(np.float32), cv2.CV_32F, K=1)
    return np.asarray(levels[:, 0], np.intp), np.asarray(distances[:, 0], np.float32)


@cache
def _rainbow_levels(colour_map: int) -> NDArray[np.uint8]:
    """By the top five bits of blue, green and red."""
    colours = 8 * np.indices((32, 32, 32)).reshape(3, -1).T + 4
    return _nearest_on(colour_map, colours)[0].astype(np.uint8).reshape(32, 32, 32)


def _tissue_samples(luma: GreyHW) -> NDArray[np.intp]:
    """The flat indices of some speckled pixels: a banner or a box is flat, and text is far sharper."""
    step = max(1, round((luma.size / _SAMPLES) ** 0.5))
    contrast = cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))[::step, ::step]
    places = np.flatnonzero(contrast > 1)
    found = contrast.take(places)
    mostly_sharp = 0 < len(found) <= 2 * np.count_nonzero(found > _SHARPEST_SPECKLE)
    sharpest = max(_SHARPEST_SPECKLE, np.median(found) if mostly_sharp else 0)
    rows, columns = np.divmod(places[found <= sharpest], contrast.shape[1])
    return np.asarray((rows * luma.shape[1] + columns) * step)


def _band_picks(luma: GreyHW, values: NDArray[np.float64], share: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each band of brightness, how many samples it has, and the one with `share` of their values below it."""
    bands = luma // _BAND
    counts = np.bincount(bands, minlength=len(_LEVELS))
    ranks = (np.cumsum(counts) - counts + share * counts).astype(np.intp)
    return counts, np.argsort(bands * 1024.0 + values)[ranks.clip(0, len(bands) - 1)]


def _tint(luma: GreyHW, chroma: NDArray[np.floating]) -> NDArray[np.float32]:
    """The tint's chroma at each of the 256 grey levels, followed upwards from black."""
    # Neutral pixels are never marks, so where a band has both, the tinted ones count.
    counts, picks = _band_picks(luma, np.hypot(*chroma.T), 0.75)
    levels, colours = [0.0], [np.zeros(2)]
    for level, count, colour in zip(_LEVELS, counts, chroma[picks], strict=True):
        crowded = count > counts.sum() / 8  # no mark covers that much of the picture
        reach = _TINT_STEP + np.hypot(*colours[-1]) / 4  # the more saturated a tint, the faster it may turn
        if count >= 3 and (crowded or np.hypot(*(colour - colours[-1])) < reach):
            levels.append(level)
            colours.append(colour)
    return np.column_stack([np.interp(np.arange(256), levels, axis) for axis in np.array(colours).T]).astype(np.float32)


def _marks(luma: GreyHW, red: GreyHW, blue: GreyHW, tint: NDArray[np.float32]) -> GreyHW:
    """Nonzero where the chroma lies off the line from neutral to the tint, and one pixel around."""
    expected = (tint + 128).round().clip(0, 255).astype(np.uint8)
    away = cv2.add(
        cv2.absdiff(red, cv2.LUT(luma, np.ascontiguousarray(expected[:, 0]))),
        cv2.absdiff(blue, cv2.LUT(luma, np.ascontiguousarray(expected[:, 1]))),
    )
    # Where a tint turns sharply, the line between its bands misses it by about as much.
    least = max(_MARK_CHROMA, np.hypot(*(tint[_BAND:] - tint[:-_BAND]).T).max())
    suspects = np.flatnonzero(away > least)
    chroma = np.stack([red.ravel()[suspects], blue.ravel()[suspects]]).astype(np.float32) - 128
    own = tint[luma.ravel()[suspects]].T
    length = np.maximum(np.hypot(*own), 1e-3)
    # Beside a sharp edge, compression lends a dark pixel its bright neighbour's chroma.
    along = ((chroma * own).sum(axis=0) / length).clip(0, np.minimum(4 * length, 1.2 * np.hypot(*tint.T).max()))
    marks = np.zeros(luma.size, np.uint8)
    marks[suspects[np.hypot(*(chroma - own * along / length)) > least]] = 255
    return np.asarray(cv2.dilate(marks.reshape(luma.shape), np.ones((3, 3), np.uint8)), np.uint8)


def _paint_over(grey: GreyHW, half_luma: GreyHW, half_marks: GreyHW) -> None:
    """Give each marked pixel the mean of the nearest unmarked ones."""
    rows, columns = np.divmod(np.flatnonzero(half_marks > 0), half_marks.shape[1])
    if not len(rows):
        return
    clear = cv2.bitwise_not(half_marks)
    sums, counts = cv2.integral(cv2.bitwise_and(half_luma, clear)), cv2.integral(cv2.min(clear, np.ones_like(clear)))
    height, width = half_marks.shape
    reach = 2
    while len(rows) and reach < 2 * max(height, width):
        top, bottom = np.maximum(rows - reach, 0), np.minimum(rows + reach + 1, height)
        left, right = np.maximum(columns - reach, 0), np.minimum(columns + reach + 1, width)
        corners = np.array([row * (width + 1) + column for row in (top, bottom) for column in (left, right)])
        total, count = (at[0] - at[1] - at[2] + at[3] for at in (sums.take(corners), counts.take(corners)))
        done = count > 2 * reach
        level = (total[done] + count[done] // 2) // count[done]
        first = 2 * (rows[done] * grey.shape[1] + columns[done])
        for step in (0, 1, grey.shape[1], grey.shape[1] + 1):
            grey.put(first + step, level)
        rows, columns, reach = rows[~done], columns[~done], 2 * reach


def _gain(luma: GreyHW, strongest: GreyHW) -> float:
    """How much a tint dimmed the picture.

    A tint that scales each channel leaves the strongest one as it was, in a fixed ratio to the luma. A tint that runs
    from black to white has no fixed ratio, and its luma is the grey level already.
    """
    ratios = strongest / np.maximum(luma, 1)
    counts, picks = _band_picks(luma, ratios, 0.5)
    medians = ratios[picks[2:][counts[2:] > counts[2:].sum() / 25]]  # near black, rounding hides the ratio
    return float(np.median(medians)) if len(medians) > 1 and np.ptp(medians) < 0.025 * medians.min() else 1.0
