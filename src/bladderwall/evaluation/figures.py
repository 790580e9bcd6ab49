"""The papers' figures of agreement: box plots of overlap, Bland-Altman plots, and outlines side by side."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bladderwall.annotations.catalogue import Catalogue
from bladderwall.annotations.masks import region_crop
from bladderwall.annotations.raters import QUANTITIES, Item, Pair
from bladderwall.columns import quantities
from bladderwall.errors import ScanError
from bladderwall.evaluation.comparing import Comparisons
from bladderwall.evaluation.measurements import ValueComparison
from bladderwall.evaluation.shapes import ShapeComparison, cut_out
from bladderwall.figures.charts import COLOURS
from bladderwall.figures.style import FONT_PT, OVER_PICTURE, PAGE_WIDTH_IN, add_scale_bar, literal, new_figure, tidy
from bladderwall.reading.files import frame_at
from bladderwall.results.sources import open_clip, open_series
from bladderwall.scale import Scale
from bladderwall.scans import MaskHW
from bladderwall.ultrasound.privacy import echoes_only

METHOD_COLOUR, READER_COLOUR = "#ff4040", "white"
_NAMES = {
    **{each.column: f"{each.name.lower()} ({each.unit})" for each in quantities(*QUANTITIES)},
    "dice": "Dice index",
    "jaccard": "Jaccard index",
    "hausdorff_mm": "Hausdorff distance (mm)",
}

EXAMPLES = 9
_MOST_PANELS = 24


@dataclass(frozen=True, eq=False)
class OutlinedPicture:
    """A picture with a method's outline and a reader's."""

    caption: str
    pixels: NDArray[Any]
    scale: Scale | None
    method: MaskHW
    reader: MaskHW


def panels(count: int, columns: int, height_in: float) -> tuple[Figure, list[Axes]]:
    """A page-wide figure of `count` panels, each `height_in` high."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = new_figure(PAGE_WIDTH_IN, rows * height_in + 0.3)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def bland_altman(comparisons: Sequence[ValueComparison]) -> Figure:
    """A panel for each pair of raters on one quantity, all on the same axes."""
    figure, all_axes = panels(len(comparisons), 2 if len(comparisons) in (2, 4) else 3, 2.2)
    for axes, each in zip(all_axes, comparisons, strict=True):
        if axes is not all_axes[0]:
            axes.sharex(all_axes[0])
            axes.sharey(all_axes[0])
        axes.plot((each.first + each.reference) / 2, each.first - each.reference, ".", color=COLOURS[0], alpha=0.6)
        for name, style in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
            if math.isfinite((line := each.statistics[name]).value):
                axes.axhline(line.value, color="#444444", linestyle=style, linewidth=0.8)
            if math.isfinite(line.low):
                axes.axhspan(line.low, line.high, color="#888888", alpha=0.15, linewidth=0)
        axes.margins(0.12)
        bias, low, high = (each.statistics[name].value for name in ("bias", "lower_limit", "upper_limit"))
        digits = 2 if each.quantity.endswith("_mm") else 0
        limits = f", limits {low:.{digits}f} to {high:.{digits}f}" if math.isfinite(low) else ""
        axes.set_title(
            f"{_title(each.pair, '−', 34)}\nn = {len(each.items)}, bias {bias:.{digits}f}{limits}", size=FONT_PT - 1
        )
        tidy(axes)
    figure.supxlabel(f"Mean {_NAMES[comparisons[0].quantity]}", fontsize=FONT_PT)
    figure.supylabel(f"Difference in {_NAMES[comparisons[0].quantity]}", fontsize=FONT_PT)
    return figure


def overlap_boxes(comparisons: Sequence[ShapeComparison]) -> Figure:
    """Dice and Hausdorff distance for each pair of raters on one structure. Triangles mark the means."""
    scores = [score for score in ("dice", "hausdorff_mm") if any(len(_known(each, score)) for each in comparisons)]
    figure, all_axes = panels(len(scores), 2, 0.7 + 0.35 * len(comparisons))
    for axes, score in zip(all_axes, scores, strict=True):
        _boxes(axes, [_known(each, score) for each in comparisons])
        labels = [_title(each.pair, "vs", 36) for each in comparisons] if axes is all_axes[0] else []
        axes.set_yticks(range(len(labels)), labels)
        tidy(axes, x_label=_NAMES[score])
    figure.suptitle(f"{comparisons[0].structure.capitalize()}, by {comparisons[0].unit}", fontsize=FONT_PT + 1)
    return figure


def jaccard_distribution(comparison: ShapeComparison, codes: dict[str, str]) -> Figure:
    """One pair's Jaccard indices as a histogram, and as boxes for all and for each of the worst subjects."""
    values, owners = comparison.values("jaccard"), np.array(comparison.subjects)
    worst = sorted(set(comparison.subjects), key=lambda subject: (values[owners == subject].mean(), subject))[:12]
    figure, (histogram, boxes) = panels(2, 2, 2.8)
    histogram.hist(values, bins=20, range=(min(values.min(), 0.9), 1), color=COLOURS[0])
    tidy(histogram, x_label=_NAMES["jaccard"], y_label=f"{comparison.unit.capitalize()}s")
    _boxes(boxes, [values, *(values[owners == subject] for subject in worst)])
    boxes.set_yticks(range(len(worst) + 1), ["All", *(codes[subject] for subject in worst)])
    tidy(boxes, x_label=_NAMES["jaccard"], y_label="Subjects, lowest first")
    figure.suptitle(f"{comparison.structure.capitalize()}: {_title(comparison.pair, 'vs', 90)}", fontsize=FONT_PT + 1)
    return figure


def outlines(examples: Sequence[OutlinedPicture], pair: Pair, *, zoomed: bool) -> Figure:
    """Each example whole, or zoomed to its outlines."""
    figure, all_axes = panels(len(examples), 3, 2.2)
    for axes, example in zip(all_axes, examples, strict=True):
        size = example.scale or Scale(1, 1)
        show_picture(axes, example.pixels, size, around=example.method | example.reader if zoomed else None)
        draw_edge(axes, example.reader, size, READER_COLOUR)
        draw_edge(axes, example.method, size, METHOD_COLOUR)
        axes.text(0.02, 0.98, example.caption, transform=axes.transAxes, va="top", **OVER_PICTURE)
        if example.scale:
            add_scale_bar(axes)
    figure.suptitle(literal(f"Red: {pair.first.label}. White: {pair.reference_label}"), fontsize=FONT_PT + 1)
    return figure


def show_picture(axes: Axes, pixels: NDArray[Any], scale: Scale, *, around: MaskHW | None = None) -> None:
    """A grey picture on axes in millimetres, whole or with a margin `around` a mask."""
    height, width = pixels.shape
    extent = (-scale.x_mm / 2, (width - 0.5) * scale.x_mm, (height - 0.5) * scale.y_mm, -scale.y_mm / 2)
    white = np.float32(max(np.percentile(pixels, 99.8), 1e-6))
    axes.imshow(np.minimum(pixels, white), cmap="gray", extent=extent, vmax=float(white), interpolation_stage="data")
    axes.set(xticks=[], yticks=[], facecolor="black")
    if around is not None and around.any():
        points = np.argwhere(around)[:, ::-1] * (scale.x_mm, scale.y_mm)
        (x, y), reach = (points.min(axis=0) + points.max(axis=0)) / 2, 0.65 * np.ptp(points, axis=0).max() + 4
        axes.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach))
    axes.set_autoscale_on(False)


def draw_edge(axes: Axes, mask: MaskHW, scale: Scale, colour: str) -> None:
    if mask.any():
        part, (top, left) = cut_out(mask)
        xs, ys = (left + np.arange(part.shape[1])) * scale.x_mm, (top + np.arange(part.shape[0])) * scale.y_mm
        axes.contour(xs, ys, part, [0.5], colors=colour, linewidths=0.8)


def _boxes(axes: Axes, samples: Sequence[NDArray[np.float64]]) -> None:
    look: dict[str, Any] = {"flierprops": {"markersize": 2}, "meanprops": {"markersize": 4}, "showmeans": True}
    axes.boxplot(samples, positions=range(len(samples)), orientation="horizontal", widths=0.6, **look)
    axes.invert_yaxis()


def _known(comparison: ShapeComparison, score: str) -> NDArray[np.float64]:
    values = comparison.values(score)
    return values[np.isfinite(values)]


def _title(pair: Pair, joint: str, width: int) -> str:
    return "\n".join(
        map(literal, textwrap.wrap(f"{pair.first.label} {joint} {pair.reference_label}", width, max_lines=2))
    )


def comparison_figures(found: Comparisons, catalogue: Catalogue, notes: list[str]) -> Iterator[tuple[str, Figure]]:
    """Each figure with its name. Why one could not be drawn is added to `notes`."""
    plotted = [each for each in found.values if each.items and each.pair.kind != "reader_others"]
    for quantity, group in groupby(plotted, key=lambda each: each.quantity):
        yield f"{found.modality}_bland_altman_{quantity}", bland_altman(list(group)[:_MOST_PANELS])

    scored = [each for each in found.shapes if each.scores]
    for (structure, unit), same in groupby(scored, key=lambda each: (each.structure, each.unit)):
        yield f"{found.modality}_overlap_{structure}_by_{unit}", overlap_boxes(list(same)[:_MOST_PANELS])

    flat = [each for each in scored if each.unit != "volume" and each.pair.kind in ("method_reader", "method_method")]
    if flat:
        codes = catalogue.subject_codes(found.subjects)
        yield f"{found.modality}_jaccard", jaccard_distribution(flat[0], codes)
        try:
            examples = [
                _example(flat[0], item, codes[found.subjects[item.file]], catalogue) for item in _chosen(flat[0])
            ]
        except ScanError as error:
            notes.append(f"The outlines are not pictured: {error}.")
            return
        if examples:
            yield f"{found.modality}_outlines", outlines(examples, flat[0].pair, zoomed=False)
            yield f"{found.modality}_outlines_zoomed", outlines(examples, flat[0].pair, zoomed=True)


def _chosen(comparison: ShapeComparison) -> list[Item]:
    """Each subject's middling outline, from subjects spread evenly between the worst and the best."""
    by_subject: dict[str, list[Item]] = {}
    for subject, item in zip(comparison.subjects, comparison.scores, strict=True):
        by_subject.setdefault(subject, []).append(item)

    def dice(item: Item) -> float:
        return comparison.scores[item]["dice"]

    typical = sorted((sorted(items, key=dice)[len(items) // 2] for items in by_subject.values()), key=dice)
    return [typical[round(k)] for k in np.linspace(0, len(typical) - 1, min(EXAMPLES, len(typical)))]


def _example(comparison: ShapeComparison, item: Item, code: str, catalogue: Catalogue) -> OutlinedPicture:
    scan, pair = catalogue.scans[item.file], comparison.pair
    results = next(r for r, held in zip(catalogue.folders, catalogue.held, strict=True) if held.get(item.file) is scan)
    first, second = (rater.outlines[item]()[comparison.structure] for rater in (pair.first, pair.references[0]))
    caption, spacing_mm = f"{code}  Dice {comparison.scores[item]['dice']:.2f}", catalogue.grid(item).spacing_mm
    scale = Scale(*spacing_mm[::-1]) if spacing_mm else None
    first = np.broadcast_to(first, second.shape)
    if scan.kind == "mri":
        return OutlinedPicture(caption, open_series(results, scan).voxels[item.frame, item.slice], scale, first, second)
    layout = scan.automatic.layout
    if layout is None:
        return OutlinedPicture(f"{code}  not read", np.zeros(second.shape), None, first, second)
    frame = item.frame or 0
    view = layout.regions[item.region], results.frame(scan, frame, item.region)
    shown = echoes_only(frame_at(open_clip(results, scan), frame), [view])
    return OutlinedPicture(caption, shown[region_crop(layout, item.region)], scale, first, second)
