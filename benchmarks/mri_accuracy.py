"""Outlines and enhancement in MRI, as `track` gives them, from one outlined slice and from none."""

import json
from dataclasses import replace

import numpy as np
from data_folder import data_parser, rows_of

import bladderwall as bw
from bladderwall.evaluation.shapes import dice, jaccard
from bladderwall.mri.records import GROWTH, LUMEN, WALL

LEAST_URINE_PX = 30
"""A slice with no more than this lies beyond the bladder's end."""
LARGEST_SHIFT_PX = 7


def outer_edges(study):
    """The reference for the whole bladder. It is empty on a slice that was not labelled."""
    return study.labels("outlines", "truth") > 0


def outer_jaccard(study, masks):
    """On the labelled pictures other than the start: all of a volume's at once, or the mean over time points."""
    drawn = outer_edges(study)
    scored = drawn.any(axis=(2, 3))
    scored[0, study.start.slice] = False
    times = np.flatnonzero(scored.any(axis=1))
    return np.mean([jaccard(masks[time, scored[time]], drawn[time, scored[time]]) for time in times])


def tracked(series, start):
    """The labels, which are empty if the study is refused."""
    try:
        return bw.track(series, start=start).tracking.labels
    except bw.ScanError as error:
        print(f"{series.name} is refused: {error}")
        return np.zeros(series.voxels.shape, np.uint8)


def both_ways(name, studies):
    """Prints the outer edge's overlap from one slice and with no outline, and gives the labels of each way."""
    for way, is_given in (("from one slice", True), ("with no outline", False)):
        found = [tracked(study.series, study.start if is_given else None) for study in studies]
        overlaps = [outer_jaccard(study, labels > 0) for study, labels in zip(studies, found, strict=True)]
        print(f"{name}, {len(studies)} cases, {way}: Jaccard {np.mean(overlaps):.3f}, at worst {min(overlaps):.3f}")
        yield zip(studies, found, strict=True)


def t2(studies):
    for pairs in both_ways("t2", studies):
        ends, growths = 0, []
        for study, labels in pairs:
            facts = json.loads((study.folder / "case.json").read_text(encoding="utf-8"))
            slices = np.flatnonzero(np.isin(labels[0], (LUMEN, GROWTH)).sum(axis=(1, 2)) > LEAST_URINE_PX)
            ends += len(slices) and np.allclose(slices[[0, -1]], (facts["first"], facts["last"]), rtol=0, atol=1)
            growths.append(dice(labels == GROWTH, study.labels("tumour") > 0))
        print(f"  both ends within one slice in {ends}; growths' median Dice {np.median(growths):.2f}")


def stacks(studies):
    for pairs in both_ways("stacks", studies):
        scores = []
        for study, labels in pairs:
            labelled = outer_edges(study).any(axis=(2, 3))
            found, drawn = labels[labelled], study.labels("truth")[labelled]
            scores.append((dice(found == LUMEN, drawn == LUMEN), dice(found >= WALL, drawn >= WALL)))
        print("  3D Dice of the lumen {:.3f}, and of the wall with any growth {:.3f}".format(*np.mean(scores, axis=0)))


def sweeps(studies):
    overlaps, walls = [], []
    for study in studies:
        labels = tracked(study.series, study.start)
        overlaps.append(outer_jaccard(study, labels > 0))
        later = zip(labels[1:], study.labels("truth")[1:], strict=True)
        walls += [dice(found >= WALL, drawn == WALL) for found, drawn in later if GROWTH not in drawn]
    print(f"sweeps, {len(studies)} cases: Jaccard {np.mean(overlaps):.3f}, at worst {min(overlaps):.3f}")
    print(f"  Dice of the wall, on slices with no tumour, {np.mean(walls):.3f}")


def filling(studies):
    for study in studies:
        truth, drawn = json.loads((study.folder / "truth.json").read_text(encoding="utf-8")), study.labels("truth")
        lumen = drawn[0] == LUMEN
        starts = {"from one slice": study.start, "from a mask of the lumen": lumen, "with no outline": None}
        for way, start in starts.items():
            found = bw.track(study.series, start=start)
            overlap = np.mean(list(map(jaccard, found.tracking.labels > 0, drawn > 0)))
            volume = np.abs(found.curve("lumen").volume_ml / truth["lumen_ml"] - 1).mean()
            wall, front, back = (
                np.abs(found.enhancement(region) - truth[f"{name}_percent"]).max()
                for region, name in (("wall", "wall"), ("anterior", "front"), ("posterior", "back"))
            )
            print(f"{study.folder.name}, {way}: 3D Jaccard {overlap:.3f}; error in the lumen's volume {volume:.1%}")
            print(f"  worst error in enhancement: wall {wall:.1f} points, front or back {max(front, back):.1f}")


def dce(studies):
    """This bladder keeps still while contrast arrives, so each time point is shifted by a known number of rows."""
    for study in studies:
        series, start = study.series, study.start
        shifts = np.rint(np.linspace(0, LARGEST_SHIFT_PX, len(series.voxels))).astype(int)
        voxels = np.stack([np.roll(volume, shift, axis=1) for volume, shift in zip(series.voxels, shifts, strict=True)])
        followed = tracked(replace(series, voxels=voxels), start)[:, start.slice] > 0
        lowest = min(map(jaccard, followed, (np.roll(start.mask, shift, axis=0) for shift in shifts)))
        unaided = jaccard(tracked(series, None)[0, start.slice] > 0, start.mask)
        print(f"dce: lowest Jaccard with the shifted outline {lowest:.3f}; Jaccard with no outline {unaided:.3f}")


def osipi(folder):
    """At the tolerances of OSIPI's own tests. The prostate's table is in milliseconds, and QIBA's R1 is per ms."""

    def table(name):
        for row in rows_of(folder / f"{name}_data.csv"):
            yield {key: np.array(text.split(), float) for key, text in row.items() if key != "label"}

    voxels = [(row["s"], row["FA"], row["TR"][0] / 1000, 1000 / row["T1 nonlinear"]) for row in table("t1_prostate")]
    voxels += [(row["s"], row["FA"], row["TR"][0], 1000 * row["R1"]) for row in table("t1_quiba")]
    fits = [np.allclose(1 / bw.fit_t1(s, flip_deg=flip, tr_s=tr), r1, 0.05, 0.05) for s, flip, tr, r1 in voxels]
    curves = []
    for row in table("SI2Conc"):
        names = {"t1_s": "T1base", "flip_deg": "FA", "tr_s": "TR", "relaxivity": "r1"}
        settings = {name: row[column].item() for name, column in names.items()}
        baseline = row["s"][1 : int(row["numbaselinepts"].item())].mean()  # the reference skips the first sample
        curves.append(
            np.allclose(bw.concentration(row["s"], baseline_signal=baseline, **settings), row["conc"], 1e-5, 1e-5)
        )
    print(f"osipi, within tolerance: {sum(fits)} of {len(fits)} T1 values, {sum(curves)} of {len(curves)} curves")


def main():
    data = data_parser(__doc__).parse_args().data
    for score in (t2, stacks, sweeps, filling, dce):
        if studies := data.studies(score.__name__):
            score(studies)
    if folder := data.find("mri/osipi"):
        osipi(folder)


if __name__ == "__main__":
    main()
