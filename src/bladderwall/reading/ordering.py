"""The order in which people expect names, and what a volume file's name says of its place in time."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from bladderwall.errors import ScanError
from bladderwall.vocabulary import Cause

BASELINE = re.compile(r"(?<![a-z])(?:pre|precontrast|baseline|native)(?![a-z])", re.I)
TIME_POINT = re.compile(
    rf"{BASELINE.pattern}|(?<![a-z])(?:t|tp|time|time.?point|dyn|dynamic|ph|phase|frame|post)[ _-]?\d+"
    r"|\d+[ _-]?(?:s|sec|min)(?![a-z])|(?<![a-z])post(?![a-z])",
    re.I,
)
_COUNTED = re.compile(rf"{BASELINE.pattern}[ _-]?\d*|(?<![a-z])(?:dce[ _-]?\d+|vol\d{{4}})|{TIME_POINT.pattern}", re.I)
"""With those that may count people as well as times, such as `pre2` and `dce_2`. FSL splits a series into vol0000..."""


def natural_key(text: str) -> list[tuple[str, int]]:
    """A sort key that puts s2 before s10."""
    return [(words, int(number or -1)) for words, number in re.findall(r"(\D*)(\d{0,30})", text.casefold())]


def skipped_number(numbers: Sequence[float]) -> int | None:
    """The first number missing from a count that mostly rises by one. Every third of a count skips nothing."""
    steps = [after - before for before, after in pairwise(numbers)]
    if not steps or min(steps) < 1 or 2 * steps.count(1) < len(steps):
        return None
    return next((int(before) + 1 for before, step in zip(numbers, steps, strict=False) if step > 1), None)


def numbered(names: Sequence[str]) -> bool:
    """Whether names differ in nothing but their numbers."""
    return len({re.sub(r"\d+", "0", name.casefold()) for name in names}) == 1


def names_tell_times(files: Sequence[Path]) -> bool:
    """Whether each name has a time of its own. A bare number may as well count an exam's sequences."""
    times = {tuple(_COUNTED.findall(file.name.casefold())) for file in files}
    return len(times) == len(files) and all(times)


def time_key(file: Path) -> tuple[bool, list[tuple[str, int]]]:
    """A sort key: by the numbers in the name, after any file that is named as the baseline."""
    return not BASELINE.search(file.name), natural_key(file.name)


def in_time_order(files: Sequence[Path]) -> list[Path]:
    """Refuses names that give no order, and a count with a gap."""
    ordered = sorted(files, key=time_key)
    baseline = [file.name for file in ordered if BASELINE.search(file.name)]
    later = [file.name for file in ordered[len(baseline) :]]
    for names in filter(None, (baseline, later)):
        if not numbered(names):
            raise ScanError(
                f"holds volumes whose order in time is not clear ({listed(ordered)}): name them t0, t1 and so on,"
                " and move any others elsewhere",
                Cause.INCOMPLETE,
            )
        numbers = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
        for count in zip(*numbers, strict=True):
            if (skipped := skipped_number(count)) is not None:
                raise ScanError(
                    f"has {len(files)} volumes, and lacks number {skipped}: add it, or renumber the rest",
                    Cause.INCOMPLETE,
                )
    return ordered


def listed(files: Sequence[Path]) -> str:
    """The first few names, for a message."""
    return ", ".join(file.name for file in files[:6])
