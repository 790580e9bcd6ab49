"""What every matplotlib figure shares: its look, its scale bar, and the formats that it is saved in."""

import threading
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from PIL import Image

from bladderwall.figures.charts import Chart, Panel, round_step
from bladderwall.results.folder import replacing, write_bytes

PAGE_WIDTH_IN = 7.0
"""Two columns of a journal."""
PRINT_DPI = 300
_SVG_PICTURE_DPI = 200
FONT_PT = 8
OVER_PICTURE: dict[str, Any] = {
    "color": "white",
    "fontsize": FONT_PT,
    "bbox": {"facecolor": "black", "alpha": 0.55, "linewidth": 0, "pad": 1},
}
"""Text that can be read on any scan."""
_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "jpg": {"pil_kwargs": {"quality": 85}},
    "tiff": {},
    "svg": {"metadata": {"Date": None}},
}
_RENDERING = threading.Lock()
"""Matplotlib's settings are global, and review draws on several threads."""


def new_figure(width_in: float, height_in: float) -> Figure:
    """A figure that needs no screen and is never kept by pyplot."""
    return Figure(figsize=(width_in, height_in), layout="constrained", facecolor="white")


def literal(text: str) -> str:
    """Users' text, made to stand as it is: matplotlib takes `$` for maths, and hides a label that starts with `_`."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def tidy(axes: Axes, *, x_label: str = "", y_label: str = "") -> None:
    """Label a plot, and leave out what only clutters it."""
    axes.set_xlabel(x_label, fontsize=FONT_PT)
    axes.set_ylabel(y_label, fontsize=FONT_PT)
    axes.tick_params(labelsize=FONT_PT)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#ececec", linewidth=0.6)
    axes.set_axisbelow(True)


def add_scale_bar(axes: Axes, *, tile_mm: float | None = None) -> None:
    """Draw a bar at the bottom left of axes in millimetres, of a round length that suits them or one of their tiles."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    size_mm = tile_mm or min(abs(right - left), abs(top - bottom))
    length_mm, gap_mm = round_step(size_mm / 10), size_mm / 25
    x, y = left + gap_mm, bottom + (gap_mm if top > bottom else -gap_mm)
    edge = [withStroke(linewidth=3.5, foreground="black")]
    axes.plot([x, x + length_mm], [y, y], "w", linewidth=2, solid_capstyle="butt", path_effects=edge, scalex=False)
    axes.annotate(f"{length_mm:g} mm", (x, y), (1, 5), textcoords="offset points", **OVER_PICTURE)


def plot_chart(chart: Chart, *, rows: tuple[int, ...], height_in: float = 4.5) -> Figure:
    """A chart for print, with as many panels in each row as `rows` says."""
    figure = new_figure(PAGE_WIDTH_IN, height_in)
    grid, panels = figure.add_gridspec(len(rows), 1), iter(chart.panels)
    for row, count in enumerate(rows):
        cells = grid[row].subgridspec(1, count)
        for column in range(count):
            axes, panel = figure.add_subplot(cells[column]), next(panels)
            tidy(axes, x_label=chart.x_label if count > 1 or row == len(rows) - 1 else "", y_label=panel.label)
            axes.update_datalim([(x, 0) for x in chart.x_limits], updatey=False)
            _plot_panel(axes, panel)
    if chart.notes:
        figure.supxlabel("\n".join(chart.notes), fontsize=FONT_PT)
    return figure


def render(figure: Figure, kind: Literal["png", "jpg", "svg", "tiff"], *, dpi: int = 150) -> bytes:
    """The figure as a file. Text in an SVG stays text, so that it can be edited."""
    file = BytesIO()
    with _RENDERING, matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bladderwall"}):
        if engine := figure.get_layout_engine():  # or else each saving would draw it twice
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(file, format=kind, dpi=dpi, **_OPTIONS[kind])
    return file.getvalue()


def save_for_print(figure: Figure, stem: Path) -> None:
    """Write `stem` with the endings .svg and .tiff."""
    with_alpha = Image.open(BytesIO(render(figure, "tiff", dpi=PRINT_DPI)))
    with replacing(stem.with_name(f"{stem.name}.tiff")) as partial:  # journals refuse an alpha channel
        with_alpha.convert("RGB").save(partial, compression="tiff_lzw", dpi=(PRINT_DPI, PRINT_DPI))
    write_bytes(stem.with_name(f"{stem.name}.svg"), render(figure, "svg", dpi=_SVG_PICTURE_DPI))


def _plot_panel(axes: Axes, panel: Panel) -> None:
    if (limits := panel.limits) is None:
        axes.text(0.5, 0.5, "not measured", transform=axes.transAxes, ha="center", va="center", fontsize=FONT_PT)
        axes.set_yticks([])
        return
    for line in panel.lines:
        size = 3 if len(line.x) <= 40 else 0.8  # a point between two gaps shows only by its marker
        look: dict[str, Any] = {"linestyle": line.style, "linewidth": 1, "marker": "o", "markersize": size, "mew": 0}
        axes.plot(line.x, line.y, color=line.colour, label=line.label, **look)
        if line.margin is not None:
            axes.fill_between(line.x, line.y - line.margin, line.y + line.margin, color=line.colour, alpha=0.15, lw=0)
    axes.set_ylim(limits)
    if len(panel.lines) > 1 or panel.always_keyed:
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "ncols": 3}
        axes.legend(fontsize=FONT_PT - 1, frameon=False, columnspacing=1, **place)
