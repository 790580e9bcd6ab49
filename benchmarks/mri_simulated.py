"""Tracking and enhancement on simulated filling studies that training never saw."""

import argparse
from collections import defaultdict

import numpy as np

import bladderwall as bw
from bladderwall.evaluation.shapes import jaccard

ORIENTATIONS = ("coronal", "axial", "sagittal")


def scores(seed):
    """Whether the wall is flagged as unresolved, and the figures. An error is NaN where no value was given."""
    simulated = bw.simulate_study(
        seed, orientation=ORIENTATIONS[seed % 3], permeable=seed % 2 == 0, time_points=3, size=96, slices=26
    )
    study, truth = bw.track(simulated.series, start=simulated.start), simulated.enhancement_percent
    halves = [study.enhancement(half) - truth[half] for half in ("anterior", "posterior")]
    return bw.Flag.WALL_UNRESOLVED in study.flags, {
        "3D Jaccard": jaccard(study.tracking.labels > 0, simulated.labels > 0),
        "error in the lumen's volume": np.abs(study.curve("lumen").volume_ml / simulated.lumen_ml - 1).mean(),
        "worst wall error, points": np.abs(study.enhancement() - truth["wall"]).max(),
        "the same, uncorrected": np.abs(study.curve("wall").uncorrected_percent - truth["wall"]).max(),
        "worst front or back error, points": np.abs(halves).max(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=24)
    groups = defaultdict(list)
    for is_flagged, figures in map(scores, range(1000, 1000 + parser.parse_args().studies)):
        groups["flagged wall_unresolved" if is_flagged else "with a resolved wall"].append(figures)
    for title, studies in groups.items():
        print(f"{len(studies)} studies {title}")
        for name in studies[0]:
            given = [each[name] for each in studies if np.isfinite(each[name])]
            spread = f"median {np.median(given):.3f}, {min(given):.3f} to {max(given):.3f}; " if given else ""
            print(f"  {name}: {spread}empty in {len(studies) - len(given)}")


if __name__ == "__main__":
    main()
