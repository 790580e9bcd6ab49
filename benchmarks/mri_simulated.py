"""Tracking and enhancement on simulated studies that neither training nor the choice of thresholds saw."""

import argparse
from collections import defaultdict

import numpy as np

import bladderwall as bw
from bladderwall.evaluation.shapes import jaccard

ORIENTATIONS = ("coronal", "axial", "sagittal")


def scores(seed, protocol):
    """The figures of one study, every other one with no outline. An error is NaN where no value counts."""
    permeable = protocol == "intravenous" or seed % 4 < 2
    simulated = bw.simulate_study(
        seed,
        protocol=protocol,
        orientation=ORIENTATIONS[seed % 3],
        permeable=permeable,
        time_points=3,
        size=96,
        slices=26,
    )
    study, truth = (
        bw.track(simulated.series, start=None if seed % 2 else simulated.start),
        simulated.enhancement_percent,
    )
    if study.status != "ok":
        return {}
    halves = [study.enhancement(half) - truth[half] for half in ("anterior", "posterior")]
    return {
        "3D Jaccard": jaccard(study.tracking.labels > 0, simulated.labels > 0),
        "error in the lumen's volume": np.abs(study.curve("lumen").volume_ml / simulated.lumen_ml - 1).mean(),
        "worst wall error, points": worst(study.enhancement() - truth["wall"]),
        "the same, uncorrected": worst(study.curve("wall").uncorrected_percent - truth["wall"]),
        "worst front or back error, points": worst(np.array(halves)),
    }


def worst(errors):
    """Of the values that were given after the baseline."""
    return np.fmax.reduce(np.abs(errors[..., 1:]), axis=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=40, help="of each protocol")
    count = parser.parse_args().studies
    for protocol in ("filling", "intravenous"):
        figures = defaultdict(list)
        for seed in range(5000, 5000 + count):
            for name, value in scores(seed, protocol).items():
                figures[name] += [value] if np.isfinite(value) else []
        print(f"{count} studies, {protocol}")
        for name, given in figures.items():
            spread = f"median {np.median(given):.3f}, {min(given):.3f} to {max(given):.3f}; " if given else ""
            print(f"  {name}: {spread}given in {len(given)}")


if __name__ == "__main__":
    main()
