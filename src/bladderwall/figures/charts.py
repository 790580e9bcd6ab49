"""What a plot of curves shows, and a quick sketch of it with OpenCV. `style` draws the same for print.

Loading matplotlib would cost more than measuring a short clip.
"""

import math
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
"""To go with the colours, where a figure must read in grey."""
LUMEN_COLOUR, WALL_COLOUR, DETRUSOR_COLOUR = "#56b4e9", "#f0e442", "#ff79a7"
"""For lines drawn over a scan, as in the overlays."""

_LEFT, _RIGHT, _TITLE, _AXIS, _NOTE = 58, 18, 28, 42, 20
"""Margins, in pixels."""
_INK, _GRID = "#333333", "#e6e6e6"
_FONT, _FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.45
_FRACTION_BITS = 3


@dataclass(frozen=True, eq=False)
class Line:
    """One curve. NaN leaves a gap."""

    label: str
    x: Floats
    y: Floats
    colour: str = COLOURS[0]
    style: str = "solid"
    margin: Floats | None = None
    """How far a shaded band reaches to either side."""


@dataclass(frozen=True)
class Panel:
    """Curves on one pair of axes."""

    label: str
    lines: tuple[Line, ...]
    least_span: float
    """The axis covers at least this much, so that a steady value looks steady."""
    always_keyed: bool = False
    """Whether even a single curve is named."""

    @property
    def limits(self) -> tuple[float, float] | None:
        """The ends of the axis, or None where nothing was measured."""
        values = np.concatenate([line.y for line in self.lines])
        if not (values := values[np.isfinite(values)]).size:
            return None
        span = max(np.ptp(values), self.least_span)
        margins = (np.nan_to_num(line.margin).max() for line in self.lines if line.margin is not None)
        # A band far wider than its curve fills the panel, and does not flatten the curve.
        middle, reach = (values.min() + values.max()) / 2, 0.56 * span + min(max(margins, default=0), span / 2)
        return float(middle - reach), float(middle + reach)


@dataclass(frozen=True)
class Chart:
    """Panels that share their horizontal axis."""

    x_label: str
    panels: tuple[Panel, ...]
    notes: tuple[str, ...] = ()

    @property
    def x_limits(self) -> tuple[float, float]:
        x = np.concatenate([line.x for panel in self.panels for line in panel.lines])
        low, high = (float(x.min()), float(x.max())) if x.size else (0.0, 0.0)
        return (low, high) if high > low else (low - 0.5, high + 0.5)


def round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 and so on, in any decade, that is no less than `least`."""
    decade = 10.0 ** np.floor(np.log10(least))
    return float(next(decade * factor for factor in (1, 2, 5, 10, 20) if decade * factor >= least))


def round_values(low: float, high: float, least_step: float) -> list[float]:
    """Those for the ticks of an axis."""
    step = round_step(least_step)
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


@dataclass(frozen=True, eq=False)
class Sketch:
    """A drawn chart, in OpenCV's colour order."""

    picture: NDArray[np.uint8]
    x_limits: tuple[float, float]
    bottom: int

    def with_cursor(self, x: float) -> NDArray[np.uint8]:
        """A copy with a line down every panel at `x`."""
        picture = self.picture.copy()
        column = round(float(np.interp(x, self.x_limits, (_LEFT, picture.shape[1] - _RIGHT))))
        cv2.line(picture, (column, _TITLE), (column, self.bottom), bgr(_INK))
        return picture


def sketch(chart: Chart, width: int, height: int) -> Sketch:
    """The chart's panels one above the other. Every line is solid, and text is ASCII."""
    picture = np.full((height, width, 3), 255, np.uint8)
    bottom, limits = height - _AXIS - _NOTE * len(chart.notes), chart.x_limits
    edges = np.linspace(0, bottom, len(chart.panels) + 1).astype(int).tolist()
    ticks = _ticks(limits, (_LEFT, width - _RIGHT), apart_px=60)
    for panel, top, end in zip(chart.panels, edges, edges[1:], strict=False):
        for column, _ in ticks:
            cv2.line(picture, (column, top + _TITLE), (column, end), bgr(_GRID))
        _draw_panel(picture, panel, limits, top + _TITLE, end)
    for column, label in ticks:
        write(picture, label, column, bottom + 16, align=0.5)
    write(picture, chart.x_label, (_LEFT + width - _RIGHT) // 2, bottom + 34, align=0.5)
    for row, note in enumerate(chart.notes):
        write(picture, note, 10, bottom + _AXIS + 12 + row * _NOTE)
    return Sketch(picture, limits, bottom)


def _draw_panel(picture: NDArray[np.uint8], panel: Panel, x_limits: tuple[float, float], top: int, bottom: int) -> None:
    right = picture.shape[1] - _RIGHT
    column = _LEFT + write(picture, panel.label, _LEFT, top - 7)
    if (limits := panel.limits) is None:
        write(picture, "not measured", (_LEFT + right) // 2, (top + bottom) // 2, align=0.5)
    else:
        for row, label in _ticks(limits, (bottom, top), apart_px=20):
            cv2.line(picture, (_LEFT, row), (right, row), bgr(_GRID))
            write(picture, label, _LEFT - 6, row + 4, align=1)
        for line in panel.lines:
            _draw_band(picture, line, np.interp(line.x, x_limits, (_LEFT, right)), limits, (bottom, top))
        for line in panel.lines:
            _draw_line(picture, line, np.interp(line.x, x_limits, (_LEFT, right)), limits, (bottom, top))
            if len(panel.lines) > 1 or panel.always_keyed:
                column += 18 + write(picture, line.label, column + 18, top - 7, colour=line.colour)
    cv2.polylines(picture, [np.array([(_LEFT, top), (_LEFT, bottom), (right, bottom)])], False, bgr(_INK))


def _draw_band(
    picture: NDArray[np.uint8], line: Line, columns: Floats, limits: tuple[float, float], rows: tuple[int, int]
) -> None:
    if line.margin is not None and (known := np.isfinite(line.y + line.margin)).any():
        upper, lower = (
            np.column_stack([columns, np.interp(line.y + side * line.margin, limits, rows)])[known] for side in (1, -1)
        )
        pale = [255 - (255 - part) // 6 for part in bgr(line.colour)]
        cv2.fillPoly(picture, [np.rint(np.vstack([upper, lower[::-1]])).astype(np.int32)], pale, cv2.LINE_AA)


def _draw_line(
    picture: NDArray[np.uint8], line: Line, columns: Floats, limits: tuple[float, float], rows: tuple[int, int]
) -> None:
    known = np.flatnonzero(np.isfinite(line.y))
    if not known.size:
        return
    points = np.column_stack([columns[known], np.interp(line.y[known], limits, rows)])
    runs = np.split(np.rint(points * 2**_FRACTION_BITS).astype(np.int32), np.flatnonzero(np.diff(known) > 1) + 1)
    dots = [run.repeat(2, axis=0) for run in runs if len(run) == 1]
    cv2.polylines(picture, runs, False, bgr(line.colour), 1 if len(known) > 300 else 2, cv2.LINE_AA, _FRACTION_BITS)
    cv2.polylines(picture, dots, False, bgr(line.colour), 3, cv2.LINE_AA, _FRACTION_BITS)


def _ticks(limits: tuple[float, float], ends_px: tuple[int, int], *, apart_px: int) -> list[tuple[int, str]]:
    values = round_values(*limits, (limits[1] - limits[0]) * apart_px / max(1, abs(ends_px[1] - ends_px[0])))
    return [(round(float(np.interp(value, limits, ends_px))), f"{value:g}") for value in values]


def write(picture: NDArray[np.uint8], text: str, x: int, y: int, *, align: float = 0, colour: str = _INK) -> int:
    """Write `text` with the share `align` of it left of `x`, and give its width."""
    text = text.replace("²", "2")
    width = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)[0][0]
    cv2.putText(picture, text, (round(x - align * width), y), _FONT, _FONT_SCALE, bgr(colour), 1, cv2.LINE_AA)
    return int(width)


def bgr(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:])[::-1])
