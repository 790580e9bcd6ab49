"""The wall's error on real and simulated pictures, and whether the stated uncertainty tracks it."""

from collections import defaultdict

import numpy as np
from data_folder import data_parser, rows_of
from scipy.stats import spearmanr

import bladderwall as bw
from bladderwall.training.examples import reference_examples
from bladderwall.training.wall import doubts, split


def rms(errors):
    return float(np.sqrt(np.nanmean(np.square(errors))))


def in_words(errors):
    """An error is NaN where nothing was measured."""
    measured = np.array(errors)[np.isfinite(errors)]
    count = f"{len(measured)} of {len(errors)} measured"
    if not len(measured):
        return count
    return f"RMSE {rms(measured):.2f} mm, bias {measured.mean():+.2f}, scatter {measured.std():.2f}, {count}"


def value(frames, quantity="bwt_mm"):
    """That of a still's first view, or NaN."""
    return (frames and getattr(frames[0], quantity)) or np.nan


def against_readings(clinic):
    """Pictures with two or more readings of the wall. The table gives `bwt_mm` only where three agree."""
    readings = defaultdict(dict)
    for row in rows_of(clinic[0].path.parents[1] / "walls.csv"):
        readings[row["file"]][row["reader"]] = row["bwt_mm"]
    read = {each: [float(mm) for mm in readings[each.path.name].values() if mm] for each in clinic}
    pictures = [each for each in clinic if len(read[each]) >= 2 and each.number("mm_per_pixel")]
    agreed = np.array([each.number("bwt_mm") is not None for each in pictures])
    for method in ("paper", "auto"):
        results = [each.measure(method=method) for each in pictures]
        errors = np.array(list(map(value, results))) - [np.mean(read[each]) for each in pictures]
        print(f"clinic, {method}, three readings agree: {in_words(errors[agreed])}")
        print(f"clinic, {method}, two or more readings: {in_words(errors)}")
    stated = np.array([frames[0].wall.bwt_sd_mm for frames in results if np.isfinite(value(frames))])
    uncertainty(stated, errors[np.isfinite(errors)])
    unread = [each for each in clinic if readings[each.path.name] and not read[each]]
    given = np.isfinite([value(each.measure()) for each in unread]).sum()
    print(f"clinic, walls that no reading made out: {given} of {len(unread)} measured")


def uncertainty(stated, errors):
    trend = spearmanr(stated, np.abs(errors))
    print(f"stated uncertainty against error: Spearman {trend.statistic:.2f} (p {trend.pvalue:.4f})")
    print(f"errors within two stated SD: {(np.abs(errors) <= 2 * stated).mean():.0%} (ideal 95%)")
    for name, third in zip(("surest", "middle", "least sure"), np.array_split(stated.argsort(), 3), strict=True):
        print(f"  {name:10} third: stated {rms(stated[third]):.2f} mm, RMSE {rms(errors[third]):.2f} mm")


def against_sonographer(clinic):
    """Full bladders, whose wall the sonographer measured at the back or the side."""
    errors = [value(each.measure()) - mm for each in clinic if (mm := each.number("sonographer_mm"))]
    cells = (f"{error:+.2f} mm" if np.isfinite(error) else "not measured" for error in errors)
    print(f"clinic, against the sonographer's calipers: {', '.join(cells)}")


def set_aside(folder):
    """The part of the training set that the model did not learn from, and on which the thresholds were chosen."""
    errors, unread = defaultdict(list), []
    for example in split(reference_examples(folder))[1]:
        found_mm = value(list(bw.measure(bw.Clip.from_array(example.pixels, scale=example.scale))))
        if not example.wall.edges:
            unread.append(found_mm)
            continue
        outer, inner = example.wall.edges
        slope = np.polyfit(*((outer + inner) / 2).T, 1)[0]
        read_mm = (inner - outer)[:, 1].mean() * example.scale.y_mm / np.hypot(1, slope)
        errors["in doubt" if doubts(example) else "sound"].append(found_mm - read_mm)
    for name, each in errors.items():
        print(f"set aside, reading {name}: {in_words(each)}")
    print(f"set aside, walls that no reading made out: {np.isfinite(unread).sum()} of {len(unread)} measured")


def phantoms(data):
    for name, quantity in (("phantom-curved", "bwt_mm"), ("phantom-linear", "dwt_mm")):
        if errors := [value(each.measure(), quantity) - each.number(quantity) for each in data.pictures(name)]:
            print(f"{name}, {quantity}: {in_words(errors)}")
    if folder := data.find("ultrasound/phantom-cine"):
        truths = [float(row["bwt_mm"]) for row in rows_of(folder / "micromotion.csv")]
        errors = np.subtract([frame.bwt_mm or np.nan for frame in bw.measure(folder / "micromotion.dcm")], truths)
        print(f"phantom-cine, a swing of {np.ptp(truths):.1f} mm: {in_words(errors)}")


def simulated(probe, quantity, bands_mm, count):
    pairs = []
    for seed in range(1000, 1000 + count):
        scan = bw.simulate_still(seed, probe=probe)
        frames = list(bw.measure(bw.Clip.from_array(scan.pixels, scale=scan.scale)))
        pairs.append((getattr(scan, quantity), value(frames, quantity)))
    truths, found = np.reshape(pairs, (-1, 2)).T
    for low, high in bands_mm:
        errors = (found - truths)[(truths >= low) & (truths < high)]
        print(f"simulated {probe} probe, {quantity} from {low} to {high}: {in_words(errors)}")


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--simulated", type=int, default=300, help="pictures for each probe")
    options = parser.parse_args()
    if clinic := options.data.pictures("clinic"):
        against_readings(clinic)
        against_sonographer(clinic)
    if folder := options.data.find("ultrasound/train"):
        set_aside(folder)
    phantoms(options.data)
    simulated("curved", "bwt_mm", [(1.5, 3), (3, 7), (7, 12)], options.simulated)
    simulated("linear", "dwt_mm", [(0.5, 1), (1, 8)], options.simulated)


if __name__ == "__main__":
    main()
