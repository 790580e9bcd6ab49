"""An ultrasound overlay for print: lines as vectors over the scan area, and the wall magnified beside it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from bladderwall.figures.charts import DETRUSOR_COLOUR, LUMEN_COLOUR, WALL_COLOUR
from bladderwall.figures.style import FONT_PT, PAGE_WIDTH_IN, add_scale_bar, new_figure
from bladderwall.scans import GreyHW, PointsN2, Region
from bladderwall.ultrasound.privacy import area_to_show, shown_crop
from bladderwall.ultrasound.records import FrameMeasurement, Wall
from bladderwall.vocabulary import Flag


def overlay_figure(views: Sequence[tuple[GreyHW, Region, FrameMeasurement]], *, pixel_aspect: float = 1.0) -> Figure:
    """A row for each view. Without a scale there is no bar, and the figure says so."""
    figure = new_figure(PAGE_WIDTH_IN, 3.4 * len(views))
    rows = figure.add_gridspec(len(views), 5)
    for row, (pixels, region, measured) in enumerate(views):
        area, wall = area_to_show(pixels, region, measured), measured.wall
        grey = shown_crop(pixels, area, measured)
        unit = np.array([region.scale.x_mm, region.scale.y_mm] if region.scale else [1, pixel_aspect])
        (left, top), (right, bottom) = (
            np.array([(area.box.left, area.box.top), (area.box.right, area.box.bottom)]) - 0.5
        ) * unit
        whole = figure.add_subplot(rows[row, :3] if wall else rows[row, :])
        panels = [whole, figure.add_subplot(rows[row, 3:])] if wall else [whole]
        for axes in panels:
            axes.imshow(grey, "gray", vmin=0, vmax=255, extent=(left, right, bottom, top), interpolation_stage="data")
            axes.images[0].set_interpolation("bilinear")
            axes.set(xticks=[], yticks=[], facecolor="black", autoscale_on=False)
        if measured.outline is not None:
            whole.add_patch(Polygon(measured.outline * unit, fill=False, edgecolor=LUMEN_COLOUR, linewidth=0.8))
        whole.set_title(_lumen_title(measured), fontsize=FONT_PT + 1)
        if wall:
            _draw_wall(whole, panels[1], wall, unit.astype(np.float32))
        for axes in panels if region.scale else ():
            add_scale_bar(axes)
    return figure


def _lumen_title(measured: FrameMeasurement) -> str:
    if measured.area_mm2 is None:
        return "Lumen; scale not known"
    return (
        "Lumen, partly out of view"
        if Flag.CUT_BY_EDGE in measured.flags
        else f"Lumen {measured.area_mm2 / 100:.1f} cm²"
    )


def _draw_wall(whole: Axes, close: Axes, wall: Wall, unit: PointsN2) -> None:
    reach_mm = max(5.0, 2 * wall.bwt_mm)
    x, y = wall.sites[1].wall.mean(axis=0) * unit
    close.set(xlim=(x - reach_mm, x + reach_mm), ylim=(y + reach_mm, y - reach_mm))
    corners = (x, y) + reach_mm * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    whole.add_patch(Polygon(corners, fill=False, edgecolor="white", linewidth=0.5))
    for axes in (whole, close):
        for edge in (wall.outer, wall.inner):
            axes.plot(*(edge * unit).T, color=WALL_COLOUR, linewidth=0.6)
    for site in filter(None, wall.sites):
        for ends, colour in ((site.wall, WALL_COLOUR), (site.detrusor, DETRUSOR_COLOUR)):
            if ends is not None:
                close.plot(*(ends * unit).T, "+", color=colour, markersize=8)
    detrusor = "" if wall.dwt_mm is None else f", detrusor {wall.dwt_mm:.2f} mm"
    close.set_title(f"Wall {wall.bwt_mm:.2f} mm{detrusor}", fontsize=FONT_PT + 1)
