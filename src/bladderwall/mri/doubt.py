"""How far a finished track can be trusted: the slices that need a look, and the flags."""

import itertools

import numpy as np
from numpy.typing import NDArray

from bladderwall.mri import masks
from bladderwall.mri.marks import Marks
from bladderwall.mri.records import FINEST_WALL_PX, LOW_CONFIDENCE, LUMEN, WALL, Tracking
from bladderwall.scans import LabelsTZYX
from bladderwall.vocabulary import Flag

OF_THE_START = (Flag.BLADDER_UNSURE, Flag.BLADDER_ELSEWHERE, Flag.ON_INNER_EDGE)
"""Doubts of the outline from which the study was tracked."""
_SUSPECT = 0.6 * LOW_CONFIDENCE
_MOST_DOUBTFUL_SHARE = 0.25
_MOST_LAST_SLICE = 0.75
"""A bladder tapers, so one whose last slice has this share of its widest goes on beyond the outlines."""
_MOST_VOLUME_CHANGE = 2.5
"""From one time point to the next, as a ratio. Faster filling or voiding is more likely a lost outline."""
_MOST_WALL_CHANGE = 1.7
"""A wall keeps its volume as it stretches. One that seems to grow by more has most likely taken in the fat."""
_MOST_THICK_WALL_CHANGE = 1.4
"""The same among the time points at which it is thick enough for its outlines to follow it."""


def reasons(tracking: Tracking) -> list[Flag]:
    """The flags that make a track doubtful, each before those that it may explain. The paper's method has none."""
    doubts = (*OF_THE_START, Flag.LOST_TRACKING, Flag.WALL_CHANGES) if tracking.method == "auto" else ()
    return [flag for flag in doubts if flag in tracking.flags]


def areas_px(labels: LabelsTZYX) -> NDArray[np.intp]:
    """For each time point and slice."""
    return np.array([[np.count_nonzero(picture) for picture in volume] for volume in labels])


def tempered(
    confidence: NDArray[np.float32], labels: LabelsTZYX, marks: Marks, unrecognised: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Lowered where the track is `unrecognised` as a bladder, or disagrees with the rest of the study or its reader."""
    areas = areas_px(labels)
    suspect = unrecognised.copy()
    volumes = areas.sum(axis=1)
    # Of the two sides of a jump, the one that is not believed is that without the newest outline.
    stretches = np.concatenate([[0], np.cumsum(_differ(volumes[:-1], volumes[1:]))])
    anchor = list(marks.outer)[-1][0] if marks.outer else int(volumes.argmax())
    vouched = np.isin(stretches, [stretches[anchor], *(stretches[time] for time, _ in marks.outer)])
    suspect[~vouched & _differ(volumes, volumes[anchor])] = True
    if marks.outer:
        drawn = np.logical_or.reduce(list(marks.outer.values()))
        suspect[[not volume.max(axis=0)[drawn].any() for volume in labels]] = True
    for time, index in np.argwhere(areas > 0.5 * areas.max(axis=1, keepdims=True)).tolist():
        # The bladder may have grown into a slice that was marked as empty at another time.
        beside = [(time, at) for at in (index - 1, index + 1)]
        suspect[time, index] |= any(place not in marks.empty and marks.rules_out(*place) for place in beside)
    result = np.nan_to_num(confidence, nan=1)
    result[suspect] = np.minimum(result[suspect], _SUSPECT)
    for place in marks.outer:
        result[place] = 1
    return np.where(areas > 0, result, np.nan).astype(np.float32)


def flags(labels: LabelsTZYX, confidence: NDArray[np.float32]) -> tuple[str, ...]:
    areas = areas_px(labels)
    volumes = areas.sum(axis=1)
    doubtful = (areas * (confidence < LOW_CONFIDENCE)).sum(axis=1) >= _MOST_DOUBTFUL_SHARE * volumes
    single = labels.shape[1] == 1
    walls = [np.count_nonzero(volume > LUMEN) for volume in labels]
    swells = not single and max(walls) > _MOST_WALL_CHANGE * min(walls)
    edges = [labels[..., [0, -1]], labels[..., [0, -1], :]] + ([] if single else [labels[:, [0, -1]]])
    smaller, larger = np.minimum(areas[:, 1:], areas[:, :-1]), np.maximum(areas[:, 1:], areas[:, :-1])
    ends_abruptly = (smaller == 0) & (larger > _MOST_LAST_SLICE * areas.max(axis=1, keepdims=True))
    raised = {
        Flag.LOST_TRACKING: doubtful.any() or swells or _differ(volumes[:-1], volumes[1:]).any(),
        Flag.CUT_BY_EDGE: any(edge.any() for edge in edges),
        Flag.SINGLE_SLICE: single,
        Flag.SLICES_MISSING: ends_abruptly.any(),
    }
    return tuple(flag for flag, holds in raised.items() if holds)


def wall_changes(labels: LabelsTZYX) -> bool:
    """Whether the wall's outlines take in fat or urine, or leave out much of it, at some time points."""
    widest = (volume[areas.argmax()] for volume, areas in zip(labels, areas_px(labels), strict=True))
    is_thick = [masks.wall_thickness_px(picture) >= FINEST_WALL_PX for picture in widest]
    # Neither a growth that changes, nor one that is taken for wall at times, is a change of the wall.
    counts = [(np.sum(each == WALL), np.sum(each > LUMEN)) for each in itertools.compress(labels, is_thick)]
    if labels.shape[1] == 1 or len(counts) < 2:
        return False
    walls, odd = np.sort(counts, axis=0), len(counts) // 10  # a long series is not given up for one bad time point
    return bool(np.all(walls[-1 - odd] > _MOST_THICK_WALL_CHANGE * walls[odd]))


def lost_times(labels: LabelsTZYX, confidence: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The time points with no slice to be trusted, and a volume unlike that of the nearest one that has some."""
    volumes, is_trusted = areas_px(labels).sum(axis=1), (confidence >= LOW_CONFIDENCE).any(axis=1)
    if not len(trusted := np.flatnonzero(is_trusted)):
        return np.zeros(len(labels), np.bool_)
    nearest = trusted[np.abs(np.arange(len(labels))[:, None] - trusted).argmin(axis=1)]
    return _differ(volumes, volumes[nearest])


def _differ(first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether volumes, in voxels, are too unlike to follow one another."""
    return np.asarray(np.abs(np.log((first + 1) / (second + 1))) > np.log(_MOST_VOLUME_CHANGE))
