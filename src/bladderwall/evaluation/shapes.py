"""Comparisons of outlines between raters: in area, and along their edges."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from bladderwall.annotations.catalogue import MaskSpacing
from bladderwall.annotations.raters import Item, Masks, Pair, Rater, pair_up
from bladderwall.errors import UsageError
from bladderwall.evaluation.measurements import gap_row
from bladderwall.evaluation.statistics import Floats, interval_cells, mean_by_subject
from bladderwall.tables.spreadsheet import Row
from bladderwall.vocabulary import Progress

SCORES = ("dice", "jaccard", "hausdorff_mm", "hausdorff95_mm")
LITTLE_CORRECTION = 0.9
MODERATE_CORRECTION = 0.8
"""The Jaccard indices from which an outline counts as needing little, or at most moderate, correction."""


@dataclass(frozen=True)
class SurfaceDistances:
    """From the edge pixels of each mask to the nearest edge pixel of the other."""

    hausdorff_mm: float
    hausdorff95_mm: float
    """The larger of the two directions' 95th centiles."""


def jaccard(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    """Intersection over union, or NaN when both masks are empty."""
    _check_shapes(first, second)
    union = np.count_nonzero(np.logical_or(first, second))
    return float(np.count_nonzero(np.logical_and(first, second)) / union) if union else math.nan


def dice(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    """Intersection over mean size, or NaN when both masks are empty."""
    index = jaccard(first, second)
    return 2 * index / (1 + index)


def surface_distances(
    first: NDArray[np.bool_], second: NDArray[np.bool_], spacing_mm: Sequence[float]
) -> SurfaceDistances | None:
    """The distances between two edges, or None if a mask is empty. `spacing_mm` follows the arrays' axes."""
    from scipy.spatial import KDTree  # slow to import, and Dice needs none of it

    _check_shapes(first, second)
    if not (first.any() and second.any()):
        return None
    one, other = (_edge_pixels(mask) * np.asarray(spacing_mm) for mask in (first, second))
    there, back = KDTree(other).query(one)[0], KDTree(one).query(other)[0]
    return SurfaceDistances(
        hausdorff_mm=float(max(there.max(), back.max())),
        hausdorff95_mm=float(max(np.percentile(there, 95), np.percentile(back, 95))),
    )


def _edge_pixels(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The indices of pixels with a face on the background. An axis of length one has no faces."""
    part, corner = cut_out(mask)
    inner = part.copy()
    for axis in (axis for axis, size in enumerate(mask.shape) if size > 1):
        inner &= np.roll(part, 1, axis) & np.roll(part, -1, axis)
    return np.column_stack(np.unravel_index(np.flatnonzero(part & ~inner), part.shape)) + corner


def cut_out(mask: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], list[int]]:
    """The box that holds all of a mask and a pixel of background on each side, and the index of its first corner."""
    axes = range(mask.ndim)
    held = [np.flatnonzero(mask.any(axis=tuple(other for other in axes if other != axis))) for axis in axes]
    part = mask[tuple(slice(each[0], each[-1] + 1) for each in held)]
    return np.pad(part.astype(np.bool_), 1), [each[0] - 1 for each in held]


def _check_shapes(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> None:
    if first.shape != second.shape:
        raise UsageError(f"masks of shapes {first.shape} and {second.shape} cannot be compared")


@dataclass(eq=False)
class ShapeComparison:
    """One pair of raters on one structure."""

    structure: str
    unit: str
    pair: Pair
    scores: dict[Item, Mapping[str, float]] = field(default_factory=dict)
    subjects: list[str] = field(default_factory=list)
    not_found: int = 0
    """Items outlined by the reference alone. They score a Dice of 0, and have no distances."""
    reference_empty: int = 0
    falsely_found: int = 0
    """Items outlined by the rater alone. They score 0 too, except for a method against readers, who define the set."""

    def values(self, score: str) -> Floats:
        return np.array([scores.get(score, math.nan) for scores in self.scores.values()])

    def add(
        self, item: Item, subject: str, grid: MaskSpacing, first: NDArray[np.bool_], reference: NDArray[np.bool_]
    ) -> None:
        if not reference.any():
            self.reference_empty += 1
            self.falsely_found += bool(first.any())
            if not first.any() or self.pair.kind in ("method_reader", "method_mean"):
                return
        missed = not first.any()
        self.not_found += missed
        scores = {"dice": 0.0, "jaccard": 0.0, "not_found": float(missed)}
        if first.any() and reference.any():
            scores |= {"dice": dice(first, reference), "jaccard": jaccard(first, reference)}
            if grid.spacing_mm and (distances := surface_distances(first, reference, grid.spacing_mm)):
                scores |= asdict(distances)
        self.scores[item] = scores
        self.subjects.append(subject)

    @property
    def cells(self) -> Row:
        return {"structure": self.structure, "unit": self.unit, **self.pair.cells}

    @property
    def row(self) -> Row:
        row = self.cells | {"readings": len(self.scores), "subjects": len(set(self.subjects))}
        row |= {name: getattr(self, name) for name in ("not_found", "reference_empty", "falsely_found")}
        row |= self._mean("not_found_share", self.values("not_found"))
        for score in SCORES:
            values = self.values(score)
            known = values[np.isfinite(values)]
            row |= self._mean(score, values)
            row[f"{score}_sd"] = float(known.std(ddof=1)) if len(known) > 1 else None
            row[f"{score}_median"] = float(np.median(known)) if len(known) else None
        row |= self._mean("little_correction_share", (self.values("jaccard") >= LITTLE_CORRECTION).astype(float))
        return row | self._mean(
            "moderate_correction_share", (self.values("jaccard") >= MODERATE_CORRECTION).astype(float)
        )

    def _mean(self, name: str, values: Floats) -> Row:
        return dict(interval_cells({name: mean_by_subject(values, self.subjects)}))


def compare_shapes(
    methods: Sequence[Rater],
    readers: Sequence[Rater],
    subjects: Mapping[str, str],
    grid_of: Callable[[Item], MaskSpacing],
    progress: Progress | None = None,
) -> list[ShapeComparison]:
    """Every pair of raters on every structure that both outlined."""
    methods, readers = ([rater for rater in raters if rater.outlines] for raters in (methods, readers))
    pairs, raters = pair_up(methods, readers), (*methods, *readers)
    items = sorted({item for rater in raters for item in rater.outlines}, key=lambda item: item.order)
    found: dict[tuple[str, str, int], ShapeComparison] = {}
    for done, item in enumerate(items if pairs else (), 1):
        grid = grid_of(item)
        masks = {rater: rater.outlines[item]() for rater in raters if item in rater.outlines}
        for place, pair in enumerate(pairs):
            references = [masks[rater] for rater in pair.references if rater in masks]
            for structure, first in masks.get(pair.first, {}).items():
                if (reference := _reference(pair, references, structure)) is not None:
                    key = grid.unit, structure, place
                    comparison = found.setdefault(key, ShapeComparison(structure, grid.unit, pair))
                    comparison.add(item, subjects[item.file], grid, first, reference)
        if progress:
            progress(done, len(items))
    return [found[key] for key in sorted(found)]


def method_gap_rows(comparisons: Sequence[ShapeComparison]) -> Iterator[Row]:
    """How much one method's Dice exceeds another's, against the same reference on the same items."""
    judged = [each for each in comparisons if each.pair.kind in ("method_mean", "method_reader") and each.scores]
    for one, other in combinations(judged, 2):
        if (one.structure, one.unit, one.pair.references) == (other.structure, other.unit, other.pair.references):
            gaps = one.values("dice") - [other.scores.get(item, {}).get("dice", math.nan) for item in one.scores]
            owners = [subject for subject, gap in zip(one.subjects, gaps, strict=True) if math.isfinite(gap)]
            score = f"{one.structure} dice by {one.unit}"
            yield gap_row(score, one.pair, other.pair, mean_by_subject(gaps, one.subjects), owners)


def _reference(pair: Pair, references: Sequence[Masks], structure: str) -> NDArray[np.bool_] | None:
    """The mean of several outlines is what most of them enclose, so it takes three to have one."""
    masks = [each[structure] for each in references if structure in each]
    if len(pair.references) == 1:
        return masks[0] if masks else None
    return np.asarray(2 * np.sum(masks, axis=0, dtype=np.uint16) > len(masks)) if len(masks) > 2 else None
