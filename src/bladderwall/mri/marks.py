"""What people have said of a study: edges, and slices with no bladder. The later word overrules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import cv2
import numpy as np

from bladderwall.errors import ScanError
from bladderwall.mri import masks
from bladderwall.mri.records import RegionOutline
from bladderwall.scans import MaskHW, Series, SliceOutline
from bladderwall.vocabulary import Cause

Place: TypeAlias = tuple[int, int]
"""A time point and a slice."""

_SAME_LEVEL = 0.75
"""In radii. Outlines that are no further apart across the slices must overlap, if they are of one bladder."""


@dataclass(frozen=True, eq=False)
class Marks:
    """The outlines that stand. Those in `outer` are never empty."""

    outer: Mapping[Place, MaskHW]
    inner: Mapping[Place, MaskHW]
    empty: frozenset[Place]

    @classmethod
    def of(cls, series: Series, outlines: Sequence[SliceOutline]) -> Self:
        """From outlines in the order in which they were given."""
        for outline in outlines:
            check_outline(series, outline)
        kept = standing(series, outlines)
        outer = {(each.time_point, each.slice): each.mask != 0 for each in kept if each.mask.any()}
        inner = {(each.time_point, each.slice): each.lumen != 0 for each in kept if each.lumen is not None}
        return cls(outer, inner, frozenset({(each.time_point, each.slice) for each in kept} - outer.keys()))

    def rules_out(self, time: int, index: int) -> bool:
        """A mark of no bladder holds at every time point to which no outline of that slice is nearer."""
        nearest = [
            min((abs(at - time) for at, where in places if where == index), default=np.inf)
            for places in (self.empty, self.outer)
        ]
        return nearest[0] < nearest[1]


def standing(series: Series, outlines: Sequence[SliceOutline]) -> list[SliceOutline]:
    """Without those that a later one overrules: by taking its place, or by showing the bladder to be elsewhere."""
    by_place: dict[Place, SliceOutline] = {}
    for each in reversed(outlines):
        by_place.setdefault((each.time_point, each.slice), each)
    newest_first = list(by_place.values())
    drawn = [each for each in newest_first if each.mask.any()]
    if not drawn:
        return newest_first[::-1]
    # Outlines that overlap, seen along the slices, are of one organ.
    organs = cv2.connectedComponents(np.logical_or.reduce([each.mask != 0 for each in drawn]).astype(np.uint8))[1]
    on = {each: set(np.unique(organs[each.mask != 0]).tolist()) for each in drawn}
    bladder = set(on[drawn[0]])
    for _ in range(max(map(len, on.values()))):
        bladder.update(*(pieces for pieces in on.values() if pieces & bladder))
    rivals = [each for each in drawn if on[each] & bladder]
    overruled = [each for each in drawn if each not in rivals and any(_level(series, each, one) for one in rivals)]
    return [each for each in reversed(newest_first) if each not in overruled]


def _level(series: Series, first: SliceOutline, second: SliceOutline) -> bool:
    radius_mm = max(masks.width_mm(each.mask != 0, series.scale) for each in (first, second)) / 2
    return abs(first.slice - second.slice) * series.slice_step_mm <= _SAME_LEVEL * radius_mm


def check_outline(series: Series, outline: SliceOutline | RegionOutline) -> None:
    times, slices, rows, columns = series.voxels.shape
    if not (0 <= outline.time_point < times and 0 <= outline.slice < slices):
        raise ScanError(
            f"an outline lies on slice {outline.slice} of time point {outline.time_point}, but {series.name} has "
            f"{slices} slices and {times} time points, counted from 0: draw it on this series",
            Cause.START_OUTLINE,
        )
    for mask in (outline.mask, outline.lumen if isinstance(outline, SliceOutline) else None):
        if mask is not None and mask.shape != (rows, columns):
            raise ScanError(
                f"an outline's mask has the shape {mask.shape}, but the slices of {series.name} have "
                f"{(rows, columns)}: draw it on this series",
                Cause.START_OUTLINE,
            )
