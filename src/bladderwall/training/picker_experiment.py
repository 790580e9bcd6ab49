"""The MRI paper's experiment and its figures: edge pickers of 10 and 20 hidden nodes, split 70/15/15 by subject."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn import metrics

from bladderwall.annotations.catalogue import Catalogue
from bladderwall.annotations.raters import Item, Rater
from bladderwall.contours.outlines import to_mask
from bladderwall.errors import UsageError
from bladderwall.evaluation.figures import METHOD_COLOUR, READER_COLOUR, draw_edge, panels, show_picture
from bladderwall.evaluation.shapes import LITTLE_CORRECTION, MODERATE_CORRECTION, jaccard
from bladderwall.evaluation.statistics import Floats, interval_cells, mean_by_subject
from bladderwall.figures.charts import COLOURS
from bladderwall.figures.style import FONT_PT, add_scale_bar, tidy
from bladderwall.mri import paper
from bladderwall.mri.paper import Steps
from bladderwall.results.sources import open_series
from bladderwall.scale import Scale
from bladderwall.scans import LabelsTZYX, MaskHW, PointsN2, Series
from bladderwall.simulation.mri import simulate_study
from bladderwall.tables.spreadsheet import Row
from bladderwall.training.loop import Schedule, one_thread
from bladderwall.training.mri_picker import HIDDEN, SCHEDULE, EdgePicker, fit_picker
from bladderwall.vocabulary import Progress

PARTS = ("training", "validation", "test")
HELD_OUT_SHARE = 0.15
"""Of the subjects, for validation and again for testing."""
SIZES = (HIDDEN, 2 * HIDDEN)
PICTURED_SUBJECTS = 9
"""As many as the paper shows."""

_STEPS = (
    *("A. The outline before", "B. Control points", "C. Search band", "D. Canny edges", "E. Edges in the band"),
    *("F. Normals and candidates", "G. Menger curvature", "H. The network's scores", "I. Result (red), reader (white)"),
)
_MARK = "#ffc83d"


@dataclass(frozen=True)
class OutlinedStudy:
    """`load` gives the voxels and, above zero, all that lies within the bladder's outer edge."""

    subject: str
    """A study code."""
    load: Callable[[], tuple[Series, LabelsTZYX]]


def read_studies(catalogue: Catalogue, readers: Sequence[Rater]) -> tuple[list[OutlinedStudy], list[str]]:
    """Each study with the outlines of whoever outlined most of it, and notes on them."""
    slices: dict[str, dict[Rater, list[Item]]] = {}
    for reader in readers:
        for item in reader.outlines:
            if item.slice is not None:
                slices.setdefault(item.file, {}).setdefault(reader, []).append(item)
    if not slices:
        raise UsageError("the edge picker needs outlined MRI studies: give --masks, --against-accepted or --simulated")
    codes, units, studies = catalogue.subject_codes(slices), catalogue.resampling_units(slices), []
    for file, drawn in sorted(slices.items()):
        reader, items = max(drawn.items(), key=lambda each: len(each[1]))
        studies.append(OutlinedStudy(codes[units[file]], partial(_load, catalogue, reader, items)))
    unknown = sum(not catalogue.subject(file) for file in slices)
    warning = f"The subject of {unknown} studies is unknown, so one person may be in both training and test."
    return studies, [warning] if unknown else []


def simulated_studies(count: int) -> tuple[list[OutlinedStudy], list[str]]:
    """As many simulated subjects in the paper's protocol, and a note that says so."""

    def load(seed: int) -> tuple[Series, LabelsTZYX]:
        study = simulate_study(seed, size=96, slices=16, pixel_mm=1.6, slice_mm=6)
        return study.series, study.labels

    studies = [OutlinedStudy(f"S{seed + 1:03d}", partial(load, seed)) for seed in range(count)]
    return studies, ["These figures come from simulated studies, not from people."]


def _load(catalogue: Catalogue, reader: Rater, items: Sequence[Item]) -> tuple[Series, LabelsTZYX]:
    series = open_series(catalogue.folders[0], catalogue.held[0][items[0].file])
    labels = np.zeros(series.voxels.shape, np.uint8)
    for item in items:
        masks = reader.outlines[item]()
        if "bladder" not in masks:
            raise UsageError(
                f"{reader.label} outlined only the lumen of {item.file}: the edge picker needs the wall too"
            )
        labels[item.frame, item.slice] = masks["bladder"]
    return series, labels


def split_subjects(subjects: Collection[str], seed: int) -> dict[str, str]:
    """Each subject's part, at 70/15/15, with at least one subject in each."""
    names = sorted(set(subjects))
    if len(names) < len(PARTS):
        raise UsageError(f"training, validation and test need a subject each, and only {len(names)} can be used")
    held = max(1, round(HELD_OUT_SHARE * len(names)))
    parts = np.repeat(PARTS, (len(names) - 2 * held, held, held))
    return dict(zip(names, np.random.default_rng(seed).permutation(parts).tolist(), strict=True))


def confusion(truth: NDArray[np.bool_], called: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Counts, with the truth in rows and the call in columns, no before yes."""
    return np.asarray(metrics.confusion_matrix(truth, called, labels=[False, True]))


def area_under_roc(truth: NDArray[np.bool_], scores: Floats) -> float:
    """NaN unless both classes occur."""
    return float(metrics.roc_auc_score(truth, scores)) if truth.any() and not truth.all() else math.nan


@dataclass(frozen=True, eq=False)
class Scored:
    """One network on one study."""

    subject: str
    right: NDArray[np.bool_]
    scores: Floats
    """This and `right` are for each candidate edge."""
    picked_right: NDArray[np.bool_]
    """For each control point that had a choice of edges."""
    choices: NDArray[np.intp]
    jaccard: Floats
    unmoved_jaccard: Floats
    """For each slice: the outline that was picked, and the one before, against the reader's."""


@dataclass(frozen=True, eq=False)
class Experiment:
    studies: Sequence[OutlinedStudy]
    parts: Mapping[str, str]
    """Each subject's part."""
    networks: Mapping[int, EdgePicker]
    scored: Mapping[int, Sequence[Scored]]

    def tables(self) -> dict[str, list[Row]]:
        rows = [_row(hidden, part, self._part(hidden, part)) for hidden in SIZES for part in (*PARTS, "all")]
        return {"edge_picker": rows, "split": [{"subject": name, "part": part} for name, part in self.parts.items()]}

    def figures(self) -> Iterator[tuple[str, Figure]]:
        pooled = {part: {hidden: _pooled(self._part(hidden, part)) for hidden in SIZES} for part in (*PARTS, "all")}
        yield "roc", roc_curves(pooled)
        for hidden in SIZES:
            counts = {part: confusion(each[hidden][0], each[hidden][1] >= 0.5) for part, each in pooled.items()}
            yield f"confusion_{hidden}_nodes", confusion_matrices(counts)
        one_each = {study.subject: study for study in self.studies}
        for subject in sorted(one_each, key=lambda name: -PARTS.index(self.parts[name]))[:PICTURED_SUBJECTS]:
            yield f"steps_{subject}_{self.parts[subject]}", _steps_figure(one_each[subject], self.networks[HIDDEN])

    def _part(self, hidden: int, part: str) -> list[Scored]:
        return [each for each in self.scored[hidden] if part in ("all", self.parts[each.subject])]


def run_experiment(
    studies: Sequence[OutlinedStudy],
    *,
    seed: int = 0,
    schedule: Schedule = SCHEDULE,
    progress: Progress = lambda done, total: None,
) -> Experiment:
    """Train on the training subjects alone, and score every part. Studies with no edges to learn from are left out."""
    total, usable = 2 * len(studies), []
    for done, study in enumerate(studies, 1):
        if len((examples := paper.examples(*study.load())).right):
            usable.append((study, examples))
        progress(done, total)
    parts = split_subjects([study.subject for study, _ in usable], seed)
    training = paper.Examples.joined(examples for study, examples in usable if parts[study.subject] == "training")
    with one_thread():
        networks = {size: fit_picker(training, hidden=size, schedule=replace(schedule, seed=seed)) for size in SIZES}
    scored: dict[int, list[Scored]] = {hidden: [] for hidden in SIZES}
    for done, (study, examples) in enumerate(usable, total - len(usable) + 1):
        for hidden, each in zip(SIZES, _score(study, examples, list(networks.values())), strict=True):
            scored[hidden].append(each)
        progress(done, total)
    return Experiment([study for study, _ in usable], parts, networks, scored)


def _followed(labels: LabelsTZYX) -> list[list[int]]:
    """The time point and slice of each outline that follows another."""
    outlined = labels.max(axis=(2, 3)) > 0
    return list((np.argwhere(outlined[1:] & outlined[:-1]) + np.array([1, 0])).tolist())


def _score(study: OutlinedStudy, examples: paper.Examples, networks: Sequence[EdgePicker]) -> Iterator[Scored]:
    (series, labels), overlaps = study.load(), []
    for time, index in _followed(labels):
        earlier, reader = labels[time - 1, index] > 0, labels[time, index] > 0
        steps = paper.examine(series.voxels[time, index], earlier)
        picked = (to_mask(steps.picked(network.scores(steps.features)), *reader.shape) for network in networks)
        overlaps.append([jaccard(mask, reader) for mask in (earlier, *picked)])
    unmoved, *moved = np.array(overlaps).T
    for network, jaccards in zip(networks, moved, strict=True):
        scores = network.scores(examples.features)
        best = paper.best_of_each(examples.points, scores)
        choices = np.bincount(examples.points)[examples.points[best]]
        picked_right, choices = examples.right[best][choices > 1], choices[choices > 1]
        yield Scored(study.subject, examples.right, scores.astype(np.float64), picked_right, choices, jaccards, unmoved)


def _pooled(scored: Sequence[Scored]) -> tuple[NDArray[np.bool_], Floats]:
    return np.concatenate([each.right for each in scored]), np.concatenate([each.scores for each in scored])


def _row(hidden: int, part: str, scored: Sequence[Scored]) -> Row:
    means: dict[str, Callable[[Scored], NDArray[np.generic]]] = {
        "accuracy": lambda each: each.right == (each.scores >= 0.5),
        "always_yes_accuracy": lambda each: each.right,
        "cross_entropy": lambda each: -np.log(np.where(each.right, each.scores, 1 - each.scores).clip(1e-7)),
        "right_pick_share": lambda each: each.picked_right,
        "right_pick_by_chance": lambda each: 1 / each.choices,
        "jaccard": lambda each: each.jaccard,
        "unmoved_jaccard": lambda each: each.unmoved_jaccard,
        "little_correction_share": lambda each: each.jaccard >= LITTLE_CORRECTION,
        "moderate_correction_share": lambda each: each.jaccard >= MODERATE_CORRECTION,
    }
    right, scores = _pooled(scored)
    row: Row = {"hidden_nodes": hidden, "part": part, "subjects": len({each.subject for each in scored})}
    row |= {"slices": sum(len(each.jaccard) for each in scored), "candidates": len(right)}
    names = ("true_negative", "false_positive", "false_negative", "true_positive")
    row |= dict(zip(names, confusion(right, scores >= 0.5).ravel().tolist(), strict=True))
    row["area_under_roc"] = area_under_roc(right, scores)
    for name, values_of in means.items():
        values = [values_of(each) for each in scored]
        owners = [each.subject for each, own in zip(scored, values, strict=True) for _ in own]
        row |= interval_cells({name: mean_by_subject(np.concatenate(values).astype(np.float64), owners)})
    return row


def _steps_figure(study: OutlinedStudy, network: EdgePicker) -> Figure:
    """The largest outline halfway through the study."""
    series, labels = study.load()
    places = _followed(labels)
    time = places[len(places) // 2][0]
    index = max(
        (index for when, index in places if when == time), key=lambda index: labels[time, index].astype(bool).sum()
    )
    picture, earlier = series.voxels[time, index], labels[time - 1, index] > 0
    steps = paper.examine(picture, earlier)
    scores = network.scores(steps.features)
    return step_by_step(picture, series.scale, earlier, steps, scores, labels[time, index] > 0)


def roc_curves(parts: Mapping[str, Mapping[int, tuple[NDArray[np.bool_], Floats]]]) -> Figure:
    """A panel for each part, with a curve for each number of hidden nodes, from its truth and scores."""
    figure, all_axes = panels(len(parts), 2, 2.8)
    for axes, (part, networks) in zip(all_axes, parts.items(), strict=True):
        axes.plot((0, 1), (0, 1), color="#999999", linewidth=0.6)
        for colour, (hidden, scored) in zip(COLOURS, networks.items(), strict=False):
            axes.plot(
                *metrics.roc_curve(*scored)[:2],
                color=colour,
                linewidth=1,
                label=f"{hidden} nodes, area {area_under_roc(*scored):.3f}",
            )
        axes.set_title(part.capitalize(), fontsize=FONT_PT)
        axes.legend(fontsize=FONT_PT, frameon=False, loc="lower right")
        tidy(axes, x_label="False positive rate", y_label="True positive rate")
    return figure


def confusion_matrices(parts: Mapping[str, NDArray[np.intp]]) -> Figure:
    """A panel for each part's counts of candidate edges."""
    figure, all_axes = panels(len(parts), 2, 2.4)
    for axes, (part, counts) in zip(all_axes, parts.items(), strict=True):
        shares = counts / counts.sum()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1.3, aspect="auto")
        for (row, column), count in np.ndenumerate(counts):
            axes.text(column, row, f"{count}\n{shares[row, column]:.1%}", ha="center", va="center", size=FONT_PT)
        axes.set(xticks=(0, 1), xticklabels=("other", "edge"), yticks=(0, 1), yticklabels=("other", "edge"))
        axes.set_title(f"{part.capitalize()}: accuracy {shares.trace():.1%}", fontsize=FONT_PT)
        tidy(axes, x_label="Network", y_label="Reader")
        axes.grid(visible=False)
    return figure


def step_by_step(
    picture: NDArray[Any], scale: Scale, earlier: MaskHW, steps: Steps, scores: NDArray[np.float32], reader: MaskHW
) -> Figure:
    """From the outline at the time point before to the new one."""

    def mm(points: PointsN2) -> NDArray[np.float64]:
        return np.asarray(points * (scale.x_mm, scale.y_mm), np.float64).T

    figure, all_axes = panels(len(_STEPS), 3, 2.35)
    for axes, title in zip(all_axes, _STEPS, strict=True):
        show_picture(axes, picture, scale, around=earlier | reader)
        axes.set_title(title, fontsize=FONT_PT)
    before, points, band, edges, banded, normals, curvature, judged, result = all_axes
    draw_edge(before, earlier, scale, READER_COLOUR)
    add_scale_bar(before)
    points.plot(*mm(steps.control_points), ".", color=_MARK, markersize=4)
    draw_edge(band, steps.band, scale, _MARK)
    for axes, mask in ((edges, steps.edges), (banded, steps.edges & steps.band)):
        axes.plot(*mm(np.argwhere(mask)[:, ::-1].astype(np.float32)), "s", color=_MARK, markersize=1.2, mew=0)
    normals.plot(*np.stack([mm(steps.inner_limits), mm(steps.outer_limits)], axis=1), color=COLOURS[5], linewidth=0.7)
    normals.plot(*mm(steps.candidates), ".", color=_MARK, markersize=3)
    for axes, values in ((curvature, steps.features[:, 0]), (judged, scores)):
        xs, ys = mm(steps.candidates)
        dots = axes.scatter(xs, ys, c=values, s=7, cmap="cool")
        figure.colorbar(dots, ax=axes, shrink=0.7).ax.tick_params(labelsize=FONT_PT - 2)
    draw_edge(result, reader, scale, READER_COLOUR)
    picked = steps.picked(scores)
    result.plot(*mm(np.vstack([picked, picked[:1]])), color=METHOD_COLOUR, linewidth=0.8)
    return figure
