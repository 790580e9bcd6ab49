"""Sorts an exam's pictures into stacks of one contrast, and arranges a stack as a grid of slices by time points."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import TypeAlias

import numpy as np

from bladderwall.errors import ScanError, some_of
from bladderwall.reading.dicom.mri_planes import DAY_S, Plane
from bladderwall.reading.failures import check_volumes
from bladderwall.reading.ordering import skipped_number
from bladderwall.reading.sequences import SAME_TIMING
from bladderwall.scans import Affine44
from bladderwall.vocabulary import Cause, Flag

_SAME_SLICE_MM = 0.2

Clock: TypeAlias = Callable[[Plane], float]

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_AGAIN = "copy or export the whole series again"


@dataclass(frozen=True, eq=False)
class Stack:
    """Pictures that may be the time points of one volume."""

    planes: list[Plane]

    @cached_property
    def slices(self) -> list[list[Plane]]:
        """The pictures at each position, along the normal."""
        normal = self.planes[0].normal
        slices: list[list[Plane]] = []
        for plane in sorted(self.planes, key=lambda plane: float(plane.position @ normal)):
            if not slices or (plane.position - slices[-1][0].position) @ normal > _SAME_SLICE_MM:
                slices.append([])
            slices[-1].append(plane)
        return slices

    @property
    def time_points(self) -> int:
        return max(map(len, self.slices))

    @property
    def series_count(self) -> int:
        return len({plane.series_uid for plane in self.planes})

    def holds_slices_of(self, other: "Stack") -> bool:
        normal = self.planes[0].normal
        own, others = (np.array([planes[0].position @ normal for planes in stack.slices]) for stack in (self, other))
        return bool((abs(own - others[:, None]).min(axis=1) <= _SAME_SLICE_MM).all())

    def describe(self) -> str:
        """Enough to choose by, with no free text from the header."""
        plane = self.planes[0]
        first, last = (pick(plane.series_number for plane in self.planes) for pick in (min, max))
        words = sorted(plane.contrast.kind - {"ORIGINAL", "PRIMARY", "NONE", "OTHER", "M", "ND", "DIS2D", "NORM"})
        return ", ".join(
            [
                f"scanner series {first}" + (f" to {last}" if last > first else ""),
                ("sagittal", "coronal", "axial")[int(abs(plane.normal).argmax())],
                f"TE {plane.contrast.echo_ms:g} ms",
                *([" ".join(words).lower()] if words else []),
                f"{len(self.slices)} slices at {self.time_points} time point{'s' * (self.time_points > 1)}",
            ]
        )


def stacks_of(planes: Sequence[Plane]) -> list[Stack]:
    """Split on contrast and geometry first, then join the series that continue one another."""
    groups: list[list[Plane]] = []
    for plane in sorted(planes, key=lambda plane: (plane.series_number, plane.contrast.echo_ms, plane.instance_number)):
        group = next((g for g in reversed(groups) if same_contrast(g[0], plane) and same_grid(g[0], plane)), None)
        if group is None:
            groups.append([plane])
        else:
            group.append(plane)
    return [stack for group in groups for stack in _join_series(group)]


def same_contrast(a: Plane, b: Plane) -> bool:
    one, other = a.contrast, b.contrast
    timings = ("echo_ms", "repetition_ms", "flip_degrees", "inversion_ms")
    return (one.kind, one.sequence, a.unfit) == (other.kind, other.sequence, b.unfit) and all(
        math.isclose(getattr(one, key), getattr(other, key), rel_tol=SAME_TIMING) for key in timings
    )


def same_grid(a: Plane, b: Plane) -> bool:
    """Whether two pictures lie squarely one behind the other."""
    sideways_mm = abs(a.orientation.reshape(2, 3) @ (b.position - a.position)).max()
    return bool(
        a.frame_of_reference == b.frame_of_reference
        and all(math.isclose(*sizes, rel_tol=1e-4) for sizes in zip(a.shape, b.shape, strict=True))
        and abs(a.orientation - b.orientation).max() < 2e-3
        and sideways_mm < min(a.shape[2:]) / 2
    )


def _join_series(planes: list[Plane]) -> Iterator[Stack]:
    by_uid: dict[str, list[Plane]] = defaultdict(list)
    for plane in planes:
        by_uid[plane.series_uid].append(plane)
    series = [Stack(members) for members in by_uid.values()]
    whole = Stack(planes)
    if len(whole.slices) > 1 and all(len(stack.slices) == 1 for stack in series):
        yield whole  # a series for each slice, or for each picture
        return
    # A series that lacks a slice joins the others, so that the gap is reported and its time point is not dropped.
    runs: list[list[Stack]] = []
    for stack in sorted(series, key=lambda stack: -len(stack.slices)):
        run = next((run for run in runs if run[0].holds_slices_of(stack)), None)
        if run is None:
            runs.append([stack])
        else:
            run.append(stack)
    for run in runs:
        if sum(stack.time_points > 1 for stack in run) > 1:
            yield from run  # two dynamic series may be one run or two, which only the user knows
        else:
            yield Stack([plane for stack in run for plane in stack.planes])


@dataclass(frozen=True, eq=False)
class Arrangement:
    """`planes[t][z]` is slice z at time point t."""

    planes: list[tuple[Plane, ...]]
    affine: Affine44
    times_s: tuple[float, ...] | None
    flags: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """Time points, slices, rows, columns."""
        rows, columns = self.planes[0][0].shape[:2]
        return len(self.planes), len(self.planes[0]), int(rows), int(columns)


def arrange(stack: Stack) -> Arrangement:
    """Order each slice's pictures in time, and refuse a grid with a hole in it."""
    rows, columns = stack.planes[0].shape[:2]
    check_volumes(int(columns), int(rows), len(stack.slices), stack.time_points)
    slices = [sorted(planes, key=_counted_order) for planes in stack.slices]
    affine = _affine(slices)
    if stack.time_points == 1:
        return Arrangement([tuple(planes[0] for planes in slices)], affine, None, ())

    if index := _sound_index(stack):
        slices = [sorted(planes, key=index) for planes in slices]
    flags = [Flag.MERGED_SERIES] if stack.series_count > 1 else []
    clock = _clock(slices)
    if clock and index and any(sorted(planes, key=clock) != planes for planes in slices):
        clock = None
        flags.append(Flag.CLOCK_CONTRADICTS_ORDER)
    if clock:
        slices = [sorted(planes, key=clock) for planes in slices]
    _check_complete(slices, clock)
    planes = list(zip(*slices, strict=True))
    times_s = None
    if clock:
        starts = [min(map(clock, volume)) for volume in planes]
        times_s = tuple(round(start - starts[0], 4) for start in starts)
    else:
        flags += [Flag.TIMES_UNKNOWN, Flag.ORDER_ASSUMED]
    skipped = skipped_number([plane.temporal_index or plane.acquisition_number or 0 for plane in slices[0]])
    if skipped is not None and not clock:
        raise ScanError(
            f"has {len(planes)} time points, and lacks the one numbered {skipped}: {_AGAIN}", Cause.INCOMPLETE
        )
    return Arrangement(planes, affine, times_s, (*flags, *([Flag.TIME_POINT_MISSING] if skipped is not None else [])))


def _counted_order(plane: Plane) -> tuple[float, ...]:
    counters = (plane.temporal_index, plane.acquisition_number)
    return (plane.series_number, *(counter or 0 for counter in counters), plane.instance_number, plane.frame)


def _sound_index(stack: Stack) -> Clock | None:
    """The scanner's own count of the time points, if it gives each picture of a slice another number.

    A temporal index may run through several series. An acquisition number means nothing beyond its own.
    """
    for name in ("temporal_index", "acquisition_number")[: 2 if stack.series_count == 1 else 1]:
        index = attrgetter(name)
        if all(len(set(map(index, planes)) - {None}) == len(planes) for planes in stack.slices):
            return index
    return None


def _clock(slices: Sequence[list[Plane]]) -> Clock | None:
    """The first clock that gives each picture of a slice its own time. `slices` are in counted order."""
    planes = [plane for members in slices for plane in members]
    moments = [plane.acquired_s for plane in planes if plane.acquired_s is not None]
    is_dated = len(moments) == len(planes)
    # Some scanners keep the first day's date after midnight.
    latest = max(moments, default=0.0)
    wraps = is_dated and DAY_S * 5 / 6 < latest - min(moments) < DAY_S and latest // DAY_S == min(moments) // DAY_S

    def acquired(plane: Plane) -> float:
        moment = plane.acquired_s if is_dated and plane.acquired_s else 0.0
        return moment + DAY_S * (wraps and moment < latest - DAY_S / 2)

    def offset(plane: Plane) -> float:
        return acquired(plane) + (plane.offset_s or 0.0)

    if all(len(set(map(acquired, members))) == len(members) for members in slices):
        return acquired
    # A gated scan's TriggerTime counts from each heartbeat, and so does not rise with the pictures' numbers.
    if all(plane.offset_s is not None for plane in planes) and all(
        offset(a) < offset(b) for members in slices for a, b in pairwise(members)
    ):
        return offset
    fullest = max(slices, key=len)
    fullest = sorted(fullest, key=acquired)
    if acquired(fullest[0]) < acquired(fullest[-1]):
        for a, b in pairwise(fullest):
            if acquired(a) == acquired(b) and a.series_uid != b.series_uid:
                pair = f"scanner series {a.series_number} and {b.series_number}"
                raise ScanError(
                    f"has two pictures of one slice and time, in {pair}: move one series elsewhere", Cause.INCOMPLETE
                )
    return None


def _check_complete(slices: Sequence[list[Plane]], clock: Clock | None) -> None:
    fullest = max(slices, key=len)
    holes = [
        f"slice {index + 1} at {_missing_time(planes, fullest, clock)}"
        for index, planes in enumerate(slices)
        if len(planes) < len(fullest)
    ]
    if holes:
        listed = some_of(holes, 4)
        found = f"{len(slices)} slices at {len(fullest)} time points"
        raise ScanError(f"has {found}, but lacks {listed} (counting from 1): {_AGAIN}", Cause.INCOMPLETE)


def _missing_time(planes: Sequence[Plane], fullest: Sequence[Plane], clock: Clock | None) -> str:
    """The time points that a slice lacks, by its pictures' counters or else by their nearest times."""
    labels = [(plane.series_uid, plane.temporal_index, plane.acquisition_number) for plane in (*fullest, *planes)]
    expected, held = labels[: len(fullest)], labels[len(fullest) :]
    if len(set(expected)) == len(expected) and set(held) <= set(expected):
        present = {expected.index(label) for label in held}
    elif clock:
        times = np.array([clock(plane) for plane in fullest])
        present = {int(abs(times - clock(plane)).argmin()) for plane in planes}
    else:
        return f"{len(fullest) - len(planes)} of the time points"
    absent = [str(index + 1) for index in range(len(fullest)) if index not in present]
    return f"time point {' and '.join(absent[:3])}" + (" and others" if len(absent) > 3 else "")


def _affine(slices: Sequence[list[Plane]]) -> Affine44:
    """The step comes from the slices' positions. SliceThickness leaves out the gap."""
    first = slices[0][0]
    steps = np.diff([planes[0].position @ first.normal for planes in slices])
    if len(steps) and np.ptp(steps) > 0.05 * steps.min() + 0.02:
        gap = int(steps.argmax())
        raise ScanError(
            f"has {len(slices)} slices {steps.min():.3g} mm apart, but {steps.max():.3g} mm between slices {gap + 1}"
            f" and {gap + 2} (counting from 1), so one is missing: {_AGAIN}",
            Cause.INCOMPLETE,
        )
    step_mm = steps.mean() if len(steps) else abs(first.step_mm or 0)
    if not step_mm:
        raise ScanError("has one slice and does not say how thick it is: export it again", Cause.INCOMPLETE)
    affine = np.eye(4)
    axes = (first.orientation[:3] * first.shape[3], first.orientation[3:] * first.shape[2], first.normal * step_mm)
    affine[:3] = np.column_stack([*axes, first.position])
    return LPS_TO_RAS @ affine
