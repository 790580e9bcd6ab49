"""Tracking on the real volumes that the MRI network's recipe sets aside. Its settings are chosen on these figures."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from data_folder import data_parser

from bladderwall.evaluation.shapes import dice, jaccard
from bladderwall.methods import Method
from bladderwall.mri.records import GROWTH, LUMEN
from bladderwall.mri.tracking import track_series, track_start
from bladderwall.scans import Series, SliceOutline
from bladderwall.training.mri_labels import read_set, urine_within
from bladderwall.vocabulary import Flag


def series_of(volume):
    return Series(volume.name, volume.voxels[None].astype(np.float32), np.diag([-1, -1, volume.slice_mm, 1]))


def start_of(volume):
    index = int(volume.outlines.sum(axis=(1, 2)).argmax())
    return SliceOutline(0, index, volume.outlines[index])


def scores(volume, tracking):
    labels, others = tracking.labels[0], [index for index in volume.labelled if index != start_of(volume).slice]
    inside = np.flatnonzero(np.isin(labels, (LUMEN, GROWTH)).sum(axis=(1, 2)) > 30)
    return (
        jaccard(labels[others] > 0, volume.outlines[others]),
        len(inside) and max(abs(inside[0] - volume.first), abs(inside[-1] - volume.last)) <= 1,
        (labels[volume.growth] > 0).mean(),
        dice(labels == GROWTH, volume.growth),
    )


def report(title, volumes, trackings):
    overlap, ends, covered, growth = np.array([scores(*pair) for pair in zip(volumes, trackings, strict=True)]).T
    print(
        f"{title}: Jaccard {overlap.mean():.3f}, at worst {overlap.min():.3f}; ends within a slice {ends.mean():.0%}; "
        f"growth inside {covered.mean():.1%}; its median Dice {np.median(growth):.2f}; {statuses(trackings)}"
    )


def statuses(trackings):
    return dict(Counter(each.status for each in trackings))


def without_bladder(volume):
    """The slices beyond each end, and the part of the volume behind the bladder."""
    series, back = series_of(volume), np.flatnonzero(volume.outlines.any(axis=(0, 2)))[-1] + 15
    parts = np.s_[:, : max(volume.first - 2, 0)], np.s_[:, volume.last + 3 :], np.s_[:, :, back:]
    return [replace(series, voxels=series.voxels[part]) for part in parts if min(series.voxels[part].shape[1:]) > 2]


def lumen_of(volume):
    start = start_of(volume)
    picture = volume.voxels[start.slice].astype(np.float32)
    return replace(start, mask=urine_within(picture, start.mask, volume.growth[start.slice]))


def sweeps(volume, method):
    """Slices stand in for time points, from each outermost labelled slice to the middle."""
    series, middle = series_of(volume), np.mean(volume.labelled)
    for first in (volume.labelled[0], volume.labelled[-1]):
        order = np.arange(first, middle + 3, 1, int) if first < middle else np.arange(first, middle - 3, -1, int)
        order = order[(order >= volume.labelled[0]) & (order <= volume.labelled[-1])]
        run = replace(series, voxels=series.voxels[0, order, None])
        labels = track_series(run, [SliceOutline(0, 0, volume.outlines[first])], method=method).labels
        for picture, index in zip(labels[1:, 0], order[1:], strict=True):
            if index in volume.labelled:
                yield jaccard(picture > 0, volume.outlines[index])


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    if not (folder := options.data.find("mri/t2-train")):
        return
    volumes, method = read_set(folder)[1], Method.of("auto", options.model)
    report("No outline", volumes, [track_series(series_of(each), method=method) for each in volumes])
    for title, start in (("From one slice", start_of), ("From its lumen", lumen_of)):
        trackings = [track_start(series_of(each), [start(each)], method=method)[1] for each in volumes]
        report(title, volumes, trackings)
        print(f"  taken for a lumen: {sum(Flag.START_WAS_LUMEN in each.flags for each in trackings)} of {len(volumes)}")
    print(f"Slices as time points: Jaccard {np.mean([one for each in volumes for one in sweeps(each, method)]):.3f}")
    empty = [track_series(part, method=method) for each in volumes for part in without_bladder(each)]
    print(f"Parts with no bladder: {statuses(empty)}")


if __name__ == "__main__":
    main()
