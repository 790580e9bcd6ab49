"""Tracking and enhancement on simulated studies that neither training nor the choice of thresholds saw."""

import argparse
from collections import defaultdict

import numpy as np

import bladderwall as bw
from bladderwall.evaluation.shapes import jaccard

ORIENTATIONS = ("coronal", "axial", "sagittal")
KINDS = {
    "filling, walls of 2 to 5 mm": lambda seed: scores(seed, "filling"),
    "intravenous, walls of 2 to 5 mm": lambda seed: scores(seed, "intravenous", wall_mm=2 + seed % 7 / 2),
    "intravenous, hard, walls of 2.5 mm": lambda seed: scores(seed, "intravenous", wall_mm=2.5, difficulty=0.8),
}


def scores(seed, protocol, **anatomy):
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
        **anatomy,
    )
    study, truth = (
        bw.track(simulated.series, start=None if seed % 2 else simulated.start),
        simulated.enhancement_percent,
    )
    if study.status != "ok":
        return {}
    reads_low = "reads_low" in study.flags
    halves = [study.enhancement(half) - truth[half] for half in ("anterior", "posterior")]
    return {
        "3D Jaccard": jaccard(study.tracking.labels > 0, simulated.labels > 0),
        "error in the lumen's volume": np.abs(study.curve("lumen").volume_ml / simulated.lumen_ml - 1).mean(),
        "worst wall error, points": np.nan if reads_low else worst(study.enhancement() - truth["wall"]),
        "with `reads_low`, last value over the truth": study.enhancement()[-1] / truth["wall"][-1]
        if reads_low and permeable
        else np.nan,
        "worst uncorrected error, points": worst(study.curve("wall").uncorrected_percent - truth["wall"]),
        "worst front or back error, points": worst(np.array(halves)),
    }


def worst(errors):
    """Of the values that were given after the baseline."""
    return np.fmax.reduce(np.abs(errors[..., 1:]), axis=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=40, help="of each kind")
    count = parser.parse_args().studies
    for kind, score in KINDS.items():
        figures = defaultdict(list)
        for seed in range(5000, 5000 + count):
            for name, value in score(seed).items():
                figures[name] += [value] if np.isfinite(value) else []
        print(f"{count} studies, {kind}")
        for name, given in figures.items():
            spread = f"median {np.median(given):.3f}, {min(given):.3f} to {max(given):.3f}; " if given else ""
            print(f"  {name}: {spread}given in {len(given)}")


if __name__ == "__main__":
    main()
