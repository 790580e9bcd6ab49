"""The labelled things to learn from, whose they are, and their folds. No subject is both learned and held out."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from bladderwall.annotations.catalogue import Catalogue
from bladderwall.annotations.masks import match_masks
from bladderwall.errors import UsageError, some_of
from bladderwall.labels import subject_key
from bladderwall.models import fingerprint
from bladderwall.results.records import Scan
from bladderwall.results.sources import open_clip
from bladderwall.results.store import Store
from bladderwall.scans import GreyHW, MaskHW
from bladderwall.training.custom.request import TrainingData, Unmasked
from bladderwall.training.examples import Example, WallLabel
from bladderwall.ultrasound.upright import Upright
from bladderwall.vocabulary import Kind

Data = TypeVar("Data", covariant=True)

MaskFiles = dict[int, Path | None]
"""A scan's mask files by frame. None stands for an empty mask."""


@dataclass(frozen=True, eq=False)
class Case(Generic[Data]):
    """One region of an ultrasound frame, or one MRI study."""

    scan: Scan
    data: Data
    frame: int | None = None
    region: int | None = None
    informative: bool = True
    """False if it only says that there is no bladder, or no wall, to be found."""
    uncorrected: bool = False
    """Whether the label is a model's own output, which a reader accepted as it was."""

    @property
    def subject(self) -> str:
        """One for all spellings that a study takes for one person. Without a name, the scan stands for its subject."""
        return subject_key(self.scan.labels.subject) or self.scan.source.sha256

    @property
    def fingerprints(self) -> set[str]:
        return {fingerprint(name) for name in (self.subject, self.scan.labels.subject, self.scan.source.sha256) if name}


def pictures(results: Store, scan: Scan, frames: Mapping[int, object]) -> Iterator[tuple[int, GreyHW]]:
    """Some of a clip's frames, in one pass."""
    for frame in islice(open_clip(results, scan).frames(), max(frames) + 1) if frames else ():
        if frame.index in frames:
            yield frame.index, frame.decode()


def picture_case(
    scan: Scan, frame: int, region: int, pixels: GreyHW, lumen: MaskHW, wall: WallLabel | None = None
) -> Case[Example]:
    """The case of one region, set upright. `lumen` is on the picture's own grid, and `wall` on the upright one."""
    upright = Upright.of(scan.regions[region].probe, pixels)
    view = upright.region(scan.regions[region].at(frame))
    box, scale = view.box, view.scale
    grey, mask = (box.crop(upright.picture(layer)) for layer in (pixels, lumen.astype(np.uint8)))
    if wall:
        wall = replace(wall, edges=[edge - np.array([box.left, box.top], np.float32) for edge in wall.edges])
    example = Example(scan.labels.subject, grey.copy(), scale, mask > 0, wall)
    return Case(scan, example, frame, region, informative=bool(wall.edges if wall else example.lumen.any()))


def check_subjects(cases: Sequence[Case[object]], *, file_per_subject: bool) -> None:
    """Refuse whatever could put one person among both the learned and the held-out subjects."""
    unnamed = list(dict.fromkeys(case.scan.file for case in cases if not case.scan.labels.subject))
    if unnamed and not file_per_subject:
        raise UsageError(
            f"no subject is given for {some_of(unnamed)}, and folds are split by subject: name them in a manifest "
            "or in review, or pass --file-per-subject if every such file is of another person"
        )
    firsts: dict[str, Case[object]] = {}
    for case in cases:
        if (first := firsts.setdefault(case.scan.source.sha256, case)).subject != case.subject:
            raise UsageError(f"{first.scan.file} and {case.scan.file} are the same scan under two subjects: keep one")


def digest(*values: object) -> str:
    """Changes with anything in these values, down to one pixel of an array."""
    hashed = hashlib.sha256()
    for part in _parts(values):
        hashed.update(hashlib.sha256(part).digest())
    return hashed.hexdigest()[:16]


def _parts(value: object) -> Iterator[bytes]:
    if isinstance(value, np.ndarray):
        yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
    elif is_dataclass(value):
        yield from _parts([getattr(value, each.name) for each in fields(value)])
    elif isinstance(value, list | tuple):
        yield f"{len(value)} items".encode()
        for item in value:
            yield from _parts(item)
    else:
        yield ascii(value).encode()


@dataclass(frozen=True)
class Round:
    """One training run, by the indices of its cases."""

    name: str
    learned: Sequence[int]
    held_out: Sequence[int]


def deal_folds(
    cases: Sequence[Case[object]], folds: int, seed: int, *, known: Collection[str] = ()
) -> list[int | None]:
    """Each case's fold. A subject that is `known` to the starting model cannot be held out, and has none."""
    seen = {case.subject for case in cases if not case.fingerprints.isdisjoint(known)}
    fresh = {case.subject for case in cases} - seen
    informative = fresh & {case.subject for case in cases if case.informative}
    if len(informative) < folds:
        new = " that the starting model has not learned from" if seen else ""
        way_out = f"label more, or pass --folds {len(informative)}" if len(informative) > 1 else "label more"
        raise UsageError(
            f"{folds} folds need {folds} labelled subjects{new}, and the labels hold {len(informative)}: {way_out}"
        )
    random = np.random.default_rng(seed)
    # Those with something to find are dealt first, so that every fold has some.
    order = [
        name for group in (informative, fresh - informative) for name in random.permutation(sorted(group)).tolist()
    ]
    fold_of = {subject: place % folds for place, subject in enumerate(order)}
    return [fold_of.get(case.subject) for case in cases]


def plan_rounds(fold_of: Sequence[int | None], folds: int, *, every_fold: bool) -> list[Round]:
    """The last round makes the model to keep: the one that was scored or, after every fold, one from all cases."""
    everything = range(len(fold_of))
    planned = [
        Round(
            f"fold {fold + 1} of {folds}",
            [index for index in everything if fold_of[index] != fold],
            [index for index in everything if fold_of[index] == fold],
        )
        for fold in range(folds if every_fold else 1)
    ]
    return [*planned, Round("all subjects", everything, ())] if every_fold else planned


def masked_scans(catalogue: Catalogue, source: TrainingData, kind: Kind) -> list[tuple[Scan, MaskFiles]]:
    """Each scan with its masks, once every mask has found its scan and every scan its mask."""
    assert source.masks
    masks: dict[str, MaskFiles] = defaultdict(dict)
    for path, scan, frame in match_masks(source.masks, catalogue):
        masks[scan.file][frame] = path
    scans = [
        scan
        for scan in catalogue.scans.values()
        if (scan.kind == kind or scan.file in masks) and scan.kind in (kind, None) and not scan.rejected
    ]
    bare = [scan.file for scan in scans if scan.file not in masks]
    if bare and source.unmasked is Unmasked.REFUSE:
        ways = "skip to leave them out"
        if kind == "ultrasound":
            ways += ", or --unmasked no-bladder if they show none"
        raise UsageError(f"{source.masks} holds no mask for {some_of(bare)}: add masks, or pass --unmasked {ways}")
    if source.unmasked is Unmasked.NO_BLADDER:
        masks |= {file: {0: None} for file in bare}
    scans = [scan for scan in scans if scan.file in masks]
    if unread := next((scan for scan in scans if not scan.outcome.layout), None):
        raise UsageError(f"cannot learn from {unread.file}: {unread.outcome.message or 'it has not been measured'}")
    return [(scan, masks[scan.file]) for scan in scans]
