"""The scans under evaluation: their names, subjects and grids, and which of them a model has learned from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bladderwall.annotations.raters import Item
from bladderwall.cohort.manifest import LooseNames
from bladderwall.errors import UsageError
from bladderwall.labels import subject_key
from bladderwall.methods import Provenance
from bladderwall.models import Network, fingerprint, shipped
from bladderwall.results.records import Scan
from bladderwall.results.sources import as_input
from bladderwall.results.store import Store


@dataclass(frozen=True)
class MaskSpacing:
    """What an item's masks lie on."""

    unit: str
    """`frame` for ultrasound, `slice` or `volume` for MRI."""
    spacing_mm: tuple[float, ...] | None


class Catalogue:
    """One or more results folders of the same scans. The first gives the subjects and the codes."""

    def __init__(self, folders: Sequence[Store]) -> None:
        self.folders = folders
        self.held = [
            {scan.file: scan for scan in results.scans() if scan.automatic.status != "skipped"} for results in folders
        ]
        if not self.held[0]:
            raise UsageError(f"{folders[0].folder} holds no scans: run `bladderwall measure` or `track` first")
        # A scan that one method failed to read may still have its shape and scale from another.
        self.scans = {
            file: next((held[file] for held in self.held if file in held and held[file].automatic.layout), scan)
            for file, scan in self.held[0].items()
        }

    def find(self, typed: str) -> list[Scan]:
        """The scans that a name could mean, be it a path, the end of one, a name without its extension, or a code."""
        if exact := self.scans.get(typed):
            return [exact]
        files = [found.name for found in self._names.find(typed)] or self._coded.get(typed.upper(), [])
        return [self.scans[file] for file in files]

    def one(self, typed: str) -> Scan:
        found = self.find(typed)
        if len(found) > 1:
            raise UsageError(f"{typed} could be {found[0].file} or {found[1].file}: add its folder or extension")
        if not found:
            example = next(iter(self.scans))
            raise UsageError(f"{typed} is not among the scans in {self.folders[0].folder}, such as {example}")
        return found[0]

    def subject(self, file: str) -> str:
        """Empty where it is not known."""
        return next((held[file].labels.subject for held in self.held if file in held and held[file].labels.subject), "")

    def resampling_units(self, files: Iterable[str]) -> dict[str, str]:
        """Each file's subject or, lacking one, the file itself."""
        return {file: self.subject(file).casefold() or f"file:{file}" for file in files}

    def subject_codes(self, files: Iterable[str]) -> dict[str, str]:
        """A study code for each resampling unit, since figures get passed on."""
        codes, units = self.folders[0].subject_codes(), self.resampling_units(files)
        return {units[file]: codes.get(self.subject(file), self.held[0][file].code) for file in sorted(units)}

    def check_same_scans(self, files: Iterable[str]) -> None:
        """Methods can be compared only on the very same pixels."""
        for file in sorted(files):
            for results, held in zip(self.folders, self.held, strict=True):
                scan = held.get(file)
                if scan is None or scan.automatic.status in ("pending", "needs_start"):
                    raise UsageError(f"{file} has not been measured in {results.folder}: measure or track it first")
                if scan.source.sha256 != self.held[0][file].source.sha256:
                    raise UsageError(f"{file} is another file in {results.folder} than in {self.folders[0].folder}")

    def grid(self, item: Item) -> MaskSpacing:
        layout = self.scans[item.file].automatic.layout
        if self.scans[item.file].kind != "mri":
            scale = layout.regions[item.region].at(item.frame or 0).scale if layout else None
            return MaskSpacing("frame", (scale.y_mm, scale.x_mm) if scale else None)
        if layout is None or layout.affine is None:
            return MaskSpacing("volume", None)
        x_mm, y_mm, z_mm = np.linalg.norm(np.array(layout.affine)[:3, :3], axis=0).tolist()
        return MaskSpacing("volume", (z_mm, y_mm, x_mm)) if item.slice is None else MaskSpacing("slice", (y_mm, x_mm))

    def learned_from(self, files: set[str]) -> set[str]:
        """The files whose subject, or whose very pixels, one of the models was trained on."""
        made = [held[file].automatic.provenance for held in self.held for file in files]
        models = {repr((each.models, each.model_files)): each for each in made if each}
        known = {mark for each in models.values() for mark in _training_subjects(each)}

        def marks(file: str) -> set[str]:
            names = self.subject(file), subject_key(self.subject(file)), self.scans[file].source.sha256
            return set(map(fingerprint, filter(None, names)))

        return {file for file in files if known & marks(file)}

    @cached_property
    def _names(self) -> LooseNames:
        return LooseNames([as_input(file, scan.source) for file, scan in self.scans.items()], Path())

    @cached_property
    def _coded(self) -> dict[str, list[str]]:
        return {scan.code: [file] for file, scan in self.held[0].items()}


def _training_subjects(provenance: Provenance) -> set[str]:
    own = {network.version: network for network in map(Network, filter(Path.is_file, provenance.model_files))}
    subjects: set[str] = set()
    for role, version in provenance.models.items():
        if version in own:
            subjects.update(own[version].subjects)
        elif len(own.keys() & set(provenance.models.values())) == len(provenance.model_files):
            subjects.update(shipped(role).subjects)
        else:
            raise UsageError(
                f"{' or '.join(map(str, provenance.model_files))} has been moved or changed since measuring, so the "
                "subjects that it learned from are not known: put it back, or pass --include-training-subjects"
            )
    return subjects


@contextmanager
def open_catalogue(folders: Sequence[Path]) -> Iterator[Catalogue]:
    """The scans of one or more results folders."""
    if not folders or len({folder.resolve() for folder in folders}) < len(folders):
        raise UsageError("name a results folder, or one for each method to compare, and none of them twice")
    with ExitStack() as stack:
        yield Catalogue([stack.enter_context(Store(folder)) for folder in folders])
