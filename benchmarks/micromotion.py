"""How often the micromotion test speaks on simulated thickness curves: still walls first, then swinging ones."""

import argparse

import numpy as np

from bladderwall.ultrasound.micromotion import BAND_PER_MIN, SIGNIFICANCE, measure_micromotion

RATE_HZ = 10


def correlated(random, count, memory_s):
    """Noise of unit variance that forgets over `memory_s`."""
    keep = np.exp(-1 / (RATE_HZ * memory_s))
    noise = random.normal(size=count)
    for k in range(1, count):
        noise[k] = keep * noise[k - 1] + np.sqrt(1 - keep**2) * noise[k]
    return noise


def wave(random, times_s, per_minute):
    return np.sin(2 * np.pi * (times_s * per_minute / 60 + random.random()))


def with_gaps(random, times_s):
    """The probe lifts, or the picture freezes, three times for 5 s."""
    lost = np.any([(times_s > start) & (times_s < start + 5) for start in random.uniform(0, times_s[-1], 3)], axis=0)
    return np.where(lost, np.nan, 0.1 * correlated(random, len(times_s), 0.4))


STILL_WALLS = {
    "white noise": lambda random, t: random.normal(0, 0.2, len(t)),
    "noise smoothed over frames": lambda random, t: 0.1 * correlated(random, len(t), 0.4),
    "wander over 3 s": lambda random, t: 0.15 * correlated(random, len(t), 3),
    "random walk": lambda random, t: random.normal(0, 0.02, len(t)).cumsum() + random.normal(0, 0.1, len(t)),
    "steady filling": lambda random, t: 2 / (1 + t / 60) + random.normal(0, 0.1, len(t)),
    "a sudden step": lambda random, t: 0.5 * (t > random.uniform(0, t[-1])) + random.normal(0, 0.1, len(t)),
    "breathing": lambda random, t: 0.3 * wave(random, t, random.uniform(9, 24)) + random.normal(0, 0.1, len(t)),
    "stray frames": lambda random, t: random.normal(0, 0.05, len(t)) + 2 * (random.random(len(t)) < 0.03),
    "gaps": with_gaps,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--seconds", type=float, default=85)
    options = parser.parse_args()
    times_s = np.arange(0, options.seconds, 1 / RATE_HZ)
    print(f"{'':28}false alarms (target {SIGNIFICANCE:.0%})   0.3 mm swing found   median error: amplitude, frequency")
    for name, still in STILL_WALLS.items():
        random, alarms, errors = np.random.default_rng(0), 0, []
        for _ in range(options.trials):
            bwt_mm, per_minute = 3 + still(random, times_s), random.uniform(*BAND_PER_MIN)
            alarms += measure_micromotion(times_s, bwt_mm).verdict == "present"
            found = measure_micromotion(times_s, bwt_mm + 0.15 * wave(random, times_s, per_minute))
            if found.verdict == "present":
                errors.append((abs(found.amplitude_mm - 0.15), abs(found.cycles_per_minute - per_minute)))
        error_mm, error_per_minute = np.median(errors, axis=0) if errors else (np.nan, np.nan)
        shares = f"{alarms / options.trials:12.1%}{len(errors) / options.trials:26.1%}"
        print(f"{name:28}{shares}{error_mm:18.3f} mm, {error_per_minute:.2f} a minute")


if __name__ == "__main__":
    main()
