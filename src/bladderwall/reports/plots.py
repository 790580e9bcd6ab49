"""The figures that sum up a study. Each group has its own shape and line as well as its colour, for print in grey."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bladderwall.cohort.harmless import is_harmless
from bladderwall.columns import FILLING, Quantity
from bladderwall.figures.charts import COLOURS, MARKERS
from bladderwall.figures.filling import filling_figure, filling_steps
from bladderwall.figures.style import FONT_PT, PAGE_WIDTH_IN, literal, new_figure, tidy
from bladderwall.figures.urodynamics import trace_figures
from bladderwall.reports.dataset import Dataset
from bladderwall.reports.groups import COMPARED, GroupComparison, correlation, group_of_subjects
from bladderwall.tables.cells import is_counted
from bladderwall.tables.spreadsheet import Row

_LINES: tuple[Any, ...] = ("solid", "dashed", "dotted", "dashdot", (0, (6, 2, 1, 2, 1, 2)), (0, (8, 4)), (0, (1, 4)))
_MOST_GROUPS = len(COLOURS) - 1
"""With more, they could not be told apart. The last look is for subjects in no group."""
_MOST_VISITS = 8
_MOST_TRACES = 24
_LONGEST_LABEL = 30
_FEWEST_FOR_CORRELATION = 4


@dataclass(frozen=True)
class _Style:
    number: int

    @property
    def colour(self) -> str:
        return COLOURS[self.number]

    def dots(self, axes: Axes, x: Sequence[float], y: Sequence[float]) -> None:
        face, size = self.colour if self.number % 2 == 0 else "white", 12 if len(x) <= 30 else 4
        axes.scatter(x, y, size, marker=MARKERS[self.number], facecolors=face, edgecolors=self.colour, linewidths=0.7)

    def key(self, *, line: bool) -> Line2D:
        if line:
            return Line2D([], [], color=self.colour, linestyle=_LINES[self.number])
        face = self.colour if self.number % 2 == 0 else "white"
        return Line2D([], [], color=self.colour, marker=MARKERS[self.number], markersize=4, mfc=face, linewidth=0)


_NO_GROUP = _Style(_MOST_GROUPS)


def summary_figures(
    dataset: Dataset, comparisons: Sequence[GroupComparison], covariates: Sequence[str]
) -> dict[str, Figure]:
    """Those that this study has data for, by the name of their files."""
    figures = {}
    group_of = group_of_subjects(dataset.rows("subjects"))
    compared = (group.name for comparison in comparisons for group in comparison.groups)
    names = list(dict.fromkeys([*compared, *group_of.values()]))
    looks = {name: _Style(number) for number, name in enumerate(names)} if len(names) <= _MOST_GROUPS else {}
    for name, is_change in (("groups", False), ("changes", True)):
        if looks and (own := [each for each in comparisons if each.is_change == is_change]):
            figures[name] = _groups_figure(own, looks)
    for number, heading in enumerate(covariates, 1):
        if figure := _covariate_figure(dataset, heading, looks):
            figures[f"covariate-{number}"] = figure
    steps = filling_steps(dataset.rows("regions"), dataset.rows("volumes"))
    if len({step.filling_ml for step in steps}) > 1:
        figures["filling"] = filling_figure(steps, {step.subject: step.subject for step in steps})
    curves = [row for row in dataset.rows("curves") if is_counted(row) and row["time_s"] is not None]
    curves = [row for row in curves if row["enhancement_percent"] is not None]
    points = Counter((row["code"], row["region"]) for row in curves)
    curves = [row for row in curves if points[row["code"], row["region"]] > 1]  # the baseline alone makes no line
    if len({row["code"] for row in curves if row["region"] == "wall"}) > 1:
        figures["enhancement"] = _enhancement_figure(curves, group_of, looks)

    def passed_on(event: str) -> str:
        return event if is_harmless(event, dataset.cohort.harmless, words_only=True) else "event"

    traces = trace_figures(dataset.results, dataset.tables["urodynamics"].rows(), passed_on)
    return figures | {f"{code}-trace": figure for _, (code, figure) in zip(range(_MOST_TRACES), traces, strict=False)}


def _panels(count: int, *, wide: bool = False) -> tuple[Figure, Iterator[Axes]]:
    columns = min(2 if wide or count == 4 else 3, count)
    rows = math.ceil(count / columns)
    figure = new_figure(min(PAGE_WIDTH_IN, 1.2 + (2.9 if wide else 2.1) * columns), 0.4 + 2 * rows)
    return figure, (figure.add_subplot(rows, columns, index) for index in range(1, count + 1))


def _groups_figure(comparisons: Sequence[GroupComparison], looks: Mapping[str, _Style]) -> Figure:
    by_quantity: dict[Quantity, list[GroupComparison]] = defaultdict(list)
    for comparison in comparisons:
        by_quantity[comparison.quantity].append(comparison)
    figure, panels = _panels(len(by_quantity), wide=max(map(len, by_quantity.values())) > 3)
    for axes, own in zip(panels, by_quantity.values(), strict=True):
        tidy(axes, x_label="Visit" if own[0].visit else "Subjects", y_label=textwrap.fill(own[0].heading, 26))
        if own[0].is_change:
            axes.axhline(0, color="#999999", linewidth=0.6)
        _plot_subjects(axes, own[:_MOST_VISITS], looks)
    _add_key(figure, looks)
    return figure


def _plot_subjects(axes: Axes, visits: Sequence[GroupComparison], looks: Mapping[str, _Style]) -> None:
    """A dot for each subject, and beside them the group's mean with its 95% interval."""
    width = 0.8 / len(looks)
    for place, comparison in enumerate(visits):
        for group in comparison.groups:
            middle = place - 0.4 + width * (looks[group.name].number + 0.5)
            # Multiples of the golden ratio spread any number of dots evenly, and the same way each time.
            x = middle + width * (0.4 * ((0.5 + 0.618 * np.arange(len(group.values))) % 1) - 0.35)
            looks[group.name].dots(axes, x.tolist(), group.values)
            axes.errorbar(middle + 0.22 * width, group.mean, group.margin, fmt="k_", linewidth=0.9, capsize=1.5)
    counts = (", ".join(str(len(group.values)) for group in each.groups) for each in visits)
    names = [f"{_label(each.visit or '', 12)}\nn = {n}".lstrip("\n") for each, n in zip(visits, counts, strict=True)]
    axes.set_xticks(range(len(visits)), names, fontsize=FONT_PT - 2 * (len(visits) > 2))
    axes.set_xlim(-0.5, len(visits) - 0.5)
    axes.tick_params(axis="x", length=0)
    axes.grid(visible=False, axis="x")


def _covariate_figure(dataset: Dataset, heading: str, looks: Mapping[str, _Style]) -> Figure | None:
    """Each subject is one dot: their first visit that has both values."""
    stated = dataset.covariate(heading)
    visits = [row for row in dataset.rows("visits") if (row["subject"], row["visit_order"]) in stated]
    firsts = {
        quantity: {row["subject"]: row for row in visits[::-1] if row[quantity.column] is not None}
        for quantity in COMPARED
        if quantity != FILLING
    }
    if not (shown := {quantity: list(rows.values()) for quantity, rows in firsts.items() if len(rows) > 1}):
        return None
    figure, panels = _panels(len(shown))
    for axes, (quantity, rows) in zip(panels, shown.items(), strict=True):
        x = np.array([stated[row["subject"], row["visit_order"]] for row in rows])
        y = np.array([row[quantity.column] for row in rows], np.float64)
        own = np.array([looks.get(str(row["group"]), _NO_GROUP).number for row in rows])
        for number in np.unique(own):
            _Style(number).dots(axes, x[own == number].tolist(), y[own == number].tolist())
        title = f"n = {len(rows)}"
        if len(rows) >= _FEWEST_FOR_CORRELATION and np.ptp(x) and np.ptp(y):
            r, low, high = correlation(x, y)
            title += f", r = {r:.2f} ({low:.2f} to {high:.2f})".replace("-", "−")
        tidy(axes, x_label=_label(heading, _LONGEST_LABEL), y_label=textwrap.fill(quantity.heading, 26))
        axes.set_title(title, fontsize=FONT_PT - 1)
    _add_key(figure, looks)
    return figure


def _enhancement_figure(curves: Sequence[Row], group_of: dict[object, str], looks: Mapping[str, _Style]) -> Figure:
    points = defaultdict(list)
    for row in curves:
        look = looks.get(group_of.get(row["subject"], ""), _NO_GROUP)
        points[row["region"], row["code"], look].append((row["time_s"], row["enhancement_percent"]))
    figure, counts = new_figure(PAGE_WIDTH_IN, 2.7), Counter(region for region, _, _ in points)
    panels = dict(zip(("wall", "anterior", "posterior"), figure.subplots(1, 3, sharey=True), strict=True))
    for region, axes in panels.items():
        tidy(axes, x_label="Time (min)", y_label="Corrected enhancement (%)" if region == "wall" else "")
        axes.set_title(f"{region.capitalize()}, n = {counts[region]}", fontsize=FONT_PT + 1)
    for (name, _, look), curve in points.items():
        if name in panels:
            times_s, percent = np.array(curve, np.float64).T
            panels[str(name)].plot(times_s / 60, percent, color=look.colour, ls=_LINES[look.number], lw=1, alpha=0.8)
    drawn = {look for region, _, look in points if region in panels}
    _add_key(figure, {name: look for name, look in looks.items() if look in drawn}, line=True)
    return figure


def _add_key(figure: Figure, looks: Mapping[str, _Style], *, line: bool = False) -> None:
    if looks:
        marks, labels = [look.key(line=line) for look in looks.values()], [_label(k, _LONGEST_LABEL) for k in looks]
        figure.legend(marks, labels, loc="outside upper center", ncols=3, frameon=False, fontsize=FONT_PT)


def _label(text: str, longest: int) -> str:
    return literal(text if len(text) <= longest else f"{text[: longest - 1]}…")
