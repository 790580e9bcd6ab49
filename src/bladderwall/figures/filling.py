"""Wall thickness against filling, as when a subject voids in steps. Matplotlib is loaded only if there is a plot."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from bladderwall.figures.charts import COLOURS, MARKERS
from bladderwall.results.folder import drop_outdated, is_current, write_bytes
from bladderwall.results.store import Store
from bladderwall.tables import TablesAt
from bladderwall.tables.cells import is_rejected
from bladderwall.tables.spreadsheet import Cell, Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LAYERS = {"bwt_mm": "Whole wall (mm)", "dwt_mm": "Detrusor (mm)"}
_MOST_NAMED = 4


@dataclass(frozen=True)
class Step:
    """One subject's wall at one filling, with one probe: the median of the scans there."""

    subject: str
    visit: str
    frequency_mhz: float | None
    layer: str
    stated: bool
    """Whether the filling is the manifest's, and not a volume measured from two views."""
    filling_ml: float
    thickness_mm: float


def filling_steps(regions: Iterable[Row], volumes: Iterable[Row]) -> list[Step]:
    """From the rows of those two tables, in order of filling. Scans that have no filling are left out."""
    volumes_ml: dict[tuple[Cell, ...], list[Cell]] = defaultdict(list)
    for row in volumes:
        volumes_ml[row["subject"], row["visit"], row["stage"]].append(row["volume_ml"])
    found = defaultdict(list)
    for row in regions:
        measured = volumes_ml[row["subject"], row["visit"], row["stage"]]
        stated = row["filling_ml"] is not None
        filling_ml = row["filling_ml"] if stated or len(measured) != 1 else measured[0]
        if row["subject"] and not is_rejected(row) and filling_ml is not None:
            frequency_mhz = round(float(row["frequency_mhz"]), 1) if row["frequency_mhz"] else None
            for layer in _LAYERS:
                if (thickness_mm := row[layer]) is not None:
                    key = str(row["subject"]), str(row["visit"]), frequency_mhz, layer, stated, float(filling_ml)
                    found[key].append(float(thickness_mm))
    return sorted((Step(*key, median(values)) for key, values in found.items()), key=lambda step: step.filling_ml)


def save_filling_plot(results: Store, tables_at: TablesAt) -> Path | None:
    """Bring OUT/filling.png up to date, if any subject's wall was measured at two fillings."""
    path = results.folder / "filling.png"
    if is_current(path):
        return path
    drop_outdated(path)
    tables = tables_at(generation := results.generation)
    regions = [row for row in tables["regions"].rows() if row["filling_ml"] is not None or row["stage"]]
    states = {(row["subject"], row["filling_ml"], row["stage"]) for row in regions if row["subject"]}
    if len(states) == len({subject for subject, *_ in states}):
        return None
    steps = filling_steps(tables["regions"].rows(), tables["volumes"].rows())
    if len({(step.subject, step.filling_ml) for step in steps}) == len({step.subject for step in steps}):
        return None
    from bladderwall.figures.style import render

    picture = render(filling_figure(steps, results.subject_codes()), "png")
    with results.locked():
        if results.generation != generation:
            return None
        write_bytes(path, picture)
    return path


def filling_figure(steps: Sequence[Step], codes: Mapping[str, str]) -> "Figure":
    """A line for each subject and visit, coloured by the probe's frequency. `codes` name the subjects."""
    from bladderwall.figures.style import FONT_PT, PAGE_WIDTH_IN, new_figure, tidy

    layers = [layer for layer in _LAYERS if any(step.layer == layer for step in steps)]
    frequencies = sorted({step.frequency_mhz for step in steps}, key=lambda mhz: mhz or float("inf"))
    colours = {mhz: COLOURS[index % (len(COLOURS) - 1) if mhz else -1] for index, mhz in enumerate(frequencies)}
    figure = new_figure(PAGE_WIDTH_IN, 3.2)
    for axes, layer in zip(figure.subplots(1, len(layers), squeeze=False)[0], layers, strict=True):
        tidy(axes, x_label="Filling (ml)", y_label=_LAYERS[layer])
        _plot_steps(axes, [step for step in steps if step.layer == layer], colours, codes, font_pt=FONT_PT - 1)
    first = figure.axes[0]
    for mhz, colour in colours.items():
        label = f"{mhz:g} MHz" if mhz else "frequency not known"
        first.plot([], [], color=colour, marker=MARKERS[COLOURS.index(colour)], markersize=4, label=label)
    if not all(step.stated for step in steps):
        first.plot([], [], "o", color="black", markerfacecolor="white", markersize=4, label="filling from two views")
    figure.legend(loc="outside upper center", ncols=5, frameon=False, fontsize=FONT_PT)
    return figure


def _plot_steps(
    axes: "Axes", steps: Sequence[Step], colours: Mapping[float | None, str], codes: Mapping[str, str], *, font_pt: int
) -> None:
    from matplotlib.collections import LineCollection

    runs = defaultdict(list)
    for step in steps:
        runs[step.subject, step.visit, step.frequency_mhz].append((step.filling_ml, step.thickness_mm))
    few, own_colours = len(runs) <= _MOST_NAMED, [colours[mhz] for _, _, mhz in runs]
    axes.add_collection(LineCollection([*runs.values()], colors=own_colours, linewidths=1, alpha=1 if few else 0.3))
    for (subject, _, _), points in runs.items() if few else ():
        axes.annotate(codes[subject], points[-1], (5, -2), textcoords="offset points", fontsize=font_pt)
    for mhz, stated in dict.fromkeys((step.frequency_mhz, step.stated) for step in steps):
        own, colour = [step for step in steps if (step.frequency_mhz, step.stated) == (mhz, stated)], colours[mhz]
        look: dict[str, Any] = {"marker": MARKERS[COLOURS.index(colour)], "facecolors": colour if stated else "white"}
        x, y = [step.filling_ml for step in own], [step.thickness_mm for step in own]
        axes.scatter(x, y, 16 if few else 7, edgecolors=colour, linewidths=0.8, zorder=3, **look)
    axes.set_title(f"n = {len({step.subject for step in steps})}", fontsize=font_pt)
    most_ml, most_mm = max(step.filling_ml for step in steps), max(step.thickness_mm for step in steps)
    axes.set(xlim=(0, 1.12 * max(most_ml, 1)), ylim=(0, 1.15 * most_mm))
