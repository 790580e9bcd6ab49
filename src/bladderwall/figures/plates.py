"""What a plate of labelled pictures shows, and a quick sketch of it with OpenCV. `mri_print` draws it for print."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.figures.charts import Floats, bgr, round_values, write
from bladderwall.figures.colours import ColourScale

PictureRGB: TypeAlias = NDArray[np.uint8]
Label: TypeAlias = tuple[float, str]
"""A place along one side of a picture, in its pixels, and what is written there."""

_LEFT, _LINE, _GAP, _BAR, _RIGHT = 76, 22, 10, 14, 76
"""Margins, in pixels."""
_FRACTION_BITS = 3


@dataclass(frozen=True, eq=False)
class Outlines:
    """Closed lines of one colour, as rows of (x, y) from the picture's top left corner."""

    colour: str
    lines: Sequence[Floats]


@dataclass(frozen=True, eq=False)
class Strip:
    """One picture, with square pixels, and all that is written on and round it."""

    picture: PictureRGB
    title: str = ""
    columns: Sequence[Label] = ()
    rows: Sequence[Label] = ()
    outlines: Sequence[Outlines] = ()
    notes: Sequence[tuple[float, float, str]] = ()
    """Text on the picture, by its top left corner."""
    colours: ColourScale | None = None
    bar: tuple[float, str] | None = None
    """A scale bar's length in pixels, and what it stands for."""


@dataclass(frozen=True)
class Plate:
    """Strips of one width, one above the other."""

    strips: Sequence[Strip]
    caption: Sequence[str]


def colour_ticks(scale: ColourScale) -> list[float]:
    return round_values(scale.low, scale.high, (scale.high - scale.low) / 5)


def draw_outlines(picture: PictureRGB, outlines: Sequence[Outlines]) -> None:
    """On a picture in OpenCV's colour order."""
    for each in outlines:
        lines = [np.rint((line - 0.5) * 2**_FRACTION_BITS).astype(np.int32) for line in each.lines]
        cv2.polylines(picture, lines, True, bgr(each.colour), 1, cv2.LINE_AA, _FRACTION_BITS)


def sketch_plate(plate: Plate, *, least_width: int = 0) -> PictureRGB:
    """In OpenCV's colour order. Text is ASCII."""
    inner = plate.strips[0].picture.shape[1]
    width = max(_LEFT + inner + (_RIGHT if plate.strips[0].colours else _GAP), least_width)
    parts = [_sketch_strip(strip, width, left=max(_LEFT, (width - inner) // 2)) for strip in plate.strips]
    parts.append(np.full((_LINE * len(plate.caption) + _GAP, width, 3), 255, np.uint8))
    for row, line in enumerate(plate.caption):
        write(parts[-1], line, width // 2, _LINE * row + 14, align=0.5)
    return np.vstack(parts)


def _sketch_strip(strip: Strip, width: int, *, left: int) -> PictureRGB:
    picture = np.ascontiguousarray(strip.picture[..., ::-1])
    draw_outlines(picture, strip.outlines)
    for x, y, note in strip.notes:
        _write_over(picture, note, round(x), round(y) + 12)
    height, inner = picture.shape[:2]
    if strip.bar:
        cv2.rectangle(picture, (7, height - 11), (9 + round(strip.bar[0]), height - 6), (0, 0, 0), cv2.FILLED)
        cv2.rectangle(picture, (8, height - 10), (8 + round(strip.bar[0]), height - 7), (255, 255, 255), cv2.FILLED)
        _write_over(picture, strip.bar[1], 8, height - 17)
    top = _LINE * (bool(strip.title) + bool(strip.columns))
    page = np.full((top + height + _GAP, width, 3), 255, np.uint8)
    page[top : top + height, left : left + inner] = picture
    write(page, strip.title, left, _LINE - 7)
    for x, label in strip.columns:
        write(page, label, left + round(x), top - 7, align=0.5)
    for y, label in strip.rows:
        write(page, label, left - 6, top + round(y) + 4, align=1)
    if scale := strip.colours:
        start = left + inner + _GAP
        page[top : top + height, start : start + _BAR] = scale.colours[
            np.linspace(255, 0, height).astype(int), None, ::-1
        ]
        for value in colour_ticks(scale):
            row = np.interp(value, (scale.low, scale.high), (top + height - 1, top))
            page[round(row), start + _BAR : start + _BAR + 3] = 0
            write(page, f"{value:g}", start + _BAR + 6, round(row) + 4)
    return page


def _write_over(picture: PictureRGB, text: str, x: int, y: int) -> None:
    width = write(picture, text, x, y)
    cv2.rectangle(picture, (x - 2, y - 13), (x + width + 2, y + 3), (30, 30, 30), cv2.FILLED)
    write(picture, text, x, y, colour="#ffffff")
