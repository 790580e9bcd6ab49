"""The lumen in real stills and clips, as `measure` gives it: overlap, verdicts, steadiness and volumes."""

from collections import Counter, defaultdict
from functools import cache

import numpy as np
from data_folder import OUTLINED, data_parser

import bladderwall as bw
from bladderwall.cli.printing import aligned
from bladderwall.contours.outlines import to_mask
from bladderwall.evaluation.shapes import dice
from bladderwall.ultrasound.volume import one_view_volume_ml


def by_measure(**options):
    """A method: from a picture to the mask of every outline that `measure` offers, the doubtful ones too."""

    def lumen(picture):
        mask = np.zeros(picture.grey().shape, bool)
        for frame in measured(picture, **options):
            if (outline := frame.vouched().outline) is not None:
                mask |= to_mask(outline, *mask.shape)
        return mask

    return lumen


@cache
def measured(picture, **options):
    return picture.measure(**options)


def compared(methods, sets):
    """A table of each method's mean Dice on each set's bladders, and how many of its other pictures it outlines.

    A method gives a mask, or None for a picture that it cannot be asked about.
    """
    groups = defaultdict(list)
    for name, pictures in sets.items():
        for picture in pictures:
            groups[name, picture.is_bladder].append(picture)
    keys = sorted(groups, key=lambda key: not key[1])
    rows = [["", *(f"{name}: {len(groups[name, is_it])} {'Dice' if is_it else 'others'}" for name, is_it in keys)]]
    rows += [[name, *(_score(method, groups[key]) for key in keys)] for name, method in methods.items()]
    return aligned(rows)


def _score(method, pictures):
    if pictures[0].is_bladder:
        return f"{np.mean([dice(method(each), each.lumen()) for each in pictures]):.3f}"
    masks = [mask for each in pictures if (mask := method(each)) is not None]
    return f"{sum(mask.any() for mask in masks)} outlined" if masks else "-"


def verdicts(name, pictures):
    """A dual screen counts by its surer view."""
    for kind, is_bladder in (("bladders", True), ("other pictures", False)):
        views = [{frame.status for frame in measured(each)} for each in pictures if each.is_bladder == is_bladder]
        order = ("ok", "doubtful", "no_bladder")
        counts = Counter(next((status for status in order if status in each), "refused") for each in views)
        if views:
            print(f"{name}, {len(views)} {kind}: {', '.join(f'{count} {status}' for status, count in counts.items())}")


def clips(videos, outlined):
    """An outlined frame is named after its clip and its number."""
    errors, references = [], {each.path.stem: each for each in outlined}
    for video in videos:
        areas = np.array([frame.area_px or np.nan for frame in video.measure()])
        step = np.nanquantile(np.abs(1 - areas[:-1] / areas[1:]), 0.95)
        found = f"a bladder in {np.isfinite(areas).sum()} of {len(areas)} frames"
        print(f"{video.path.name}: {found}; 95th centile step in area {step:.1%}")
        for number, area in enumerate(areas):
            if reference := references.get(f"{video.path.stem}_{number}"):
                errors.append(abs(area / reference.lumen().sum() - 1))
    if errors:
        print(f"clips, mean error in area on {len(errors)} outlined frames: {np.mean(errors):.1%}")


def volumes(clinic):
    """Against the volume that the scanner printed. A pair that is given no volume counts as the worst."""
    pairs, two_views, one_view = defaultdict(dict), [], []
    for picture in clinic:
        if picture.number("volume_ml"):
            pairs[picture.row["subject"]][picture.row["view"]] = picture
    for views in pairs.values():
        printed_ml = views["transverse"].number("volume_ml")
        try:
            two_views.append(bw.volume(views["transverse"].clip(), views["sagittal"].clip()).volume_ml / printed_ml - 1)
        except bw.ScanError:
            two_views.append(np.inf)
        estimates = [
            one_view_volume_ml(each.area_mm2, each.flags) for view in views.values() for each in measured(view)
        ]
        one_view += [estimate / printed_ml - 1 for estimate in estimates if estimate]
    for title, errors in (("two views", two_views), ("one view", one_view)):
        if errors:
            each = ", ".join(f"{error:+.0%}" for error in sorted(errors))
            print(f"volume from {title}: median error {np.median(np.abs(errors)):.1%} ({each})")


def main():
    data = data_parser(__doc__).parse_args().data
    sets = {name: data.pictures(name) for name in (*OUTLINED, "wild", "look-alikes")}
    if outlined := {name: [each for each in sets[name] if each.is_sure] for name in OUTLINED if sets[name]}:
        print(compared({"auto": by_measure()}, outlined))
    for name, pictures in sets.items():
        verdicts(name, pictures)
    clips(data.pictures("clips"), sets["clip-frames"])
    volumes(sets["clinic"])


if __name__ == "__main__":
    main()
