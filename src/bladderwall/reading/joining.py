"""Which 3D files belong together, as the time points of one study. Sharing a grid is no evidence of that."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bladderwall.errors import ScanError
from bladderwall.reading.failures import blaming
from bladderwall.reading.ordering import BASELINE, TIME_POINT, numbered, time_key
from bladderwall.reading.volumes import VolumeFile, open_volume

_WHOSE = re.compile(r"(?<![a-z])(?:(?:sub|subj|subject|pat|patient|pt|participant|case|id|ses|visit)[ _-]?\d+|p\d\d+)")
_SEQUENCE = re.compile(
    r"(?<![a-z])(t2(?:w|star|fs|tse)?|flair|stir|pdw?|adc|dwi|t1.?map|(?:b|e|echo|fa|flip)\d+)"
    r"(?![a-z\d])"
)
"""Any but T1, which a dynamic series is whether it says so or not."""
_T_NUMBER = re.compile(r"(?<![a-z])t(\d+)(?![a-z\d])")
_SIDE_PX, _BLUR_PX, _SLICES = 64, 1.5, 5
_SAME_PERSON = 0.55
"""The correlation of detail is over 0.75 from one time point to the next, and under 0.45 between two people."""


def whose(name: str) -> tuple[str, ...]:
    """The words of a name in lower case that tell its person or visit, such as `patient2`."""
    return tuple(_WHOSE.findall(name))


def volume_sets(files: list[Path]) -> list[list[Path]]:
    """The files of each study, among those of one folder, person and visit. A mask or a 4D file stands alone."""
    if len(files) == 1:
        return [files]
    sets: list[tuple[VolumeFile, list[Path]]] = []
    alone, damaged = [], []
    for file in sorted(files, key=time_key):
        try:
            with blaming(file.name):
                volume = open_volume(file)
                is_alone = volume.time_points > 1 or volume.is_mask()
        except ScanError:
            damaged.append(file)
            continue
        if is_alone:
            alone.append([file])
        elif members := next((members for first, members in sets if first.shares_grid(volume)), None):
            members.append(file)
        else:
            sets.append((volume, [file]))
    studies = [study for _, members in sets for study in _studies_on_one_grid(members, damaged)]
    for file in damaged:
        # It fails the study that it is named after, which would otherwise go on short of a time point.
        kin = [members for members in studies if _is_time_point_of(file, members)]
        if kin:
            kin[0].append(file)
        else:
            alone.append([file])
    return studies + alone


def _studies_on_one_grid(files: Sequence[Path], damaged: Sequence[Path]) -> list[list[Path]]:
    """Sequences stay apart. They show one anatomy, and their difference would pass for enhancement."""
    times = {"t2"} if _t_counts_time([file.name.casefold() for file in (*files, *damaged)]) else set()
    sequences: dict[frozenset[str], list[Path]] = defaultdict(list)
    for file in files:
        sequences[frozenset(_SEQUENCE.findall(file.name.casefold())) - times].append(file)
    return [study for members in sequences.values() for study in _studies(members)]


def _is_time_point_of(file: Path, study: Sequence[Path]) -> bool:
    """By its name alone: it is numbered like the others, or is the baseline that they lack."""
    is_baseline = bool(BASELINE.search(file.name)) and not any(BASELINE.search(each.name) for each in study)
    return len(study) > 1 and (is_baseline or numbered([study[-1].name, file.name]))


def _t_counts_time(names: Sequence[str]) -> bool:
    """By themselves, t1 and t2 are two sequences. They are times beside t0 or t3, or after a file named `pre`."""
    numbers = {int(number) for name in names for number in _T_NUMBER.findall(name)}
    has_baseline = any(BASELINE.search(name) and not _T_NUMBER.search(name) for name in names)
    return bool(numbers - {1, 2}) or (has_baseline and numbers == {1, 2})


def _studies(files: Sequence[Path]) -> list[list[Path]]:
    """All the files, if each shows the anatomy of the one before. Else those whose names differ only in a time."""
    named: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        named[TIME_POINT.sub("*", file.name.casefold())].append(file)
    if len(named) > 1 and _show_one_person(files):
        return [list(files)]
    return list(named.values())


def _show_one_person(files: Sequence[Path]) -> bool:
    try:
        return all(before @ after > _SAME_PERSON for before, after in pairwise(_details(files)))
    except ScanError:
        return False


def _details(files: Sequence[Path]) -> Iterator[NDArray[np.float64]]:
    """The edges in a few slices of each, as a vector of length 1."""
    import cv2

    for file in files:
        with blaming(file.name):
            volume = next(open_volume(file).volumes())
        edges = []
        for picture in volume[np.linspace(0, len(volume) - 1, _SLICES + 2)[1:-1].round().astype(int)]:
            levels = np.nan_to_num(picture.astype(np.float32), posinf=0, neginf=0)
            small = np.sqrt(abs(cv2.resize(levels, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)))
            edges.append(small - cv2.GaussianBlur(small, (0, 0), _BLUR_PX))
        yield np.ravel(edges) / (np.linalg.norm(edges) or 1)
