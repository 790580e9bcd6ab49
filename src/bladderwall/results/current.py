"""What is current. A change to the results first takes the names from all derived files that it makes untrue."""

import gzip
import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal, Self, TypeAlias, assert_never

from bladderwall.errors import ResultsError
from bladderwall.results import folder as files
from bladderwall.results.records import Scan

Target: TypeAlias = Literal["masks", "excel", "dicom", "slicer", "video"]
Product: TypeAlias = Literal["tables", "report", "evaluation"] | Target

DEFAULT_FOLDERS: dict[Target, str] = {"masks": "masks", "slicer": "slicer", "video": "videos"}
EVERY_SCAN = 0
"""In place of a scan's id, for files that any change makes outdated."""
_MAIN_FILES: dict[Product, tuple[str, ...]] = {
    "tables": tuple(f"{name}.csv" for name in files.TABLES),
    "report": ("report.html",),
    "excel": ("results.xlsx",),
    "evaluation": ("evaluation/notes.txt",),
}
_NOTE = """The results have changed since this was exported: export it again.
Files that no longer hold have "outdated" in their names, unless you have changed them or another program has them open.
"""


@dataclass(frozen=True)
class Outdated:
    """Something that was written from the results, and no longer says what they do."""

    product: Product
    path: Path
    """Its folder, or the name that its file has when it is current."""


def is_exported(scan: Scan, target: Target) -> bool:
    """Whether a scan belongs in an export of this kind."""
    match target:
        case "excel":
            return scan.measured
        case "masks":
            return scan.measured and not scan.rejected
        case "slicer":
            return scan.counts
        case "dicom":
            return scan.counts and scan.source.format.endswith("_dicom")
        case "video":
            layout = scan.outcome.layout
            return scan.counts and scan.kind == "ultrasound" and layout is not None and layout.frame_count > 1
        case _:
            assert_never(target)


def exported_state(scan: Scan, target: Target) -> str:
    """A digest of all that a scan's exported files show. Of the verdict, only DICOM says anything."""
    shown = _values(scan), scan.file, scan.verdict if target == "dicom" else ""
    return hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:16]


def pictures_differ(before: Scan, after: Scan) -> bool:
    """Whether an edit has changed what the scan's pictures show."""
    return (_values(before), before.labels.view) != (_values(after), after.labels.view)


def _values(scan: Scan) -> object:
    """Stands for a scan's outlines and measurements. A recording adds frames to the same set of values."""
    layout, changes = scan.outcome.layout, [edit.values for edit in scan.edits if edit.changes_values]
    return scan.outcome.values, layout and layout.frame_count, changes, scan.status, scan.doubtful_regions


def mark_outdated(home: Path) -> None:
    """Rename all that speaks of the results as a whole. What cannot be renamed gets a note beside it."""
    trace_plots = (path for path in home.glob("traces/F*.png") if path.stem[1:].isdigit())
    _rename([*(home / name for name in files.DERIVED), *trace_plots])
    mark_evaluation_outdated(home)


def mark_evaluation_outdated(home: Path) -> None:
    """It alone shows the blind readings too."""
    try:
        names = json.loads((home / "evaluation" / files.EVALUATION_LISTING).read_bytes())
    except (OSError, ValueError):
        return
    _rename(home / "evaluation" / Path(name).name for name in names)


def _rename(paths: Iterable[Path]) -> None:
    for path in filter(Path.exists, paths):
        renamed, note = files.outdated_names(path)
        try:
            path.replace(renamed)
        except OSError:
            if not note.exists():
                files.write_bytes(note, f"Close {path.name}, then run the command that made it again.\n".encode())


def outdated_files(home: Path) -> Iterator[Outdated]:
    """What `mark_outdated` has marked, and nothing has written again."""
    for product, names in _MAIN_FILES.items():
        paths = [home / name for name in names]
        if any(not files.is_current(path) and any(map(Path.exists, files.outdated_names(path))) for path in paths):
            yield Outdated(product, home if product == "tables" else paths[0])


@dataclass(frozen=True)
class Part:
    """The files that an export wrote for one scan: each name with its SHA-256."""

    owner: str
    scan: int
    state: str
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Export:
    """One kind of export in one folder. A listing in that folder says which files are its own, and what they show."""

    target: Target
    folder: Path
    home: Path
    """The results folder."""
    owner: str = ""
    """Tells this results folder's files from another's, in a folder that the user named."""

    @classmethod
    def at_home(cls, target: Target, home: Path) -> Self:
        return cls(target, home / DEFAULT_FOLDERS[target], home)

    @property
    def is_at_home(self) -> bool:
        return self.target in DEFAULT_FOLDERS and self.folder == self.home / DEFAULT_FOLDERS[self.target]

    @property
    def listing(self) -> Path:
        return self.folder / f".exported-{self.target}"

    @property
    def exists(self) -> bool:
        """False too for a folder that is out of reach."""
        return os.path.isfile(self.listing)  # noqa: PTH113

    @property
    def note(self) -> Path:
        """Stands beside a folder of the results' own, and inside any other."""
        return files.outdated_names(self.folder if self.is_at_home else self.folder / self.target)[1]

    def write_note(self) -> None:
        self.note.write_text(_NOTE, "utf-8")

    def parts(self) -> list[Part]:
        """What the listing holds, whoever owns it. A line that is a name and a hash does not say whose file it is."""
        try:
            lines = [json.loads(line) for line in self.listing.read_bytes().split(b"\n")[:-1]]
            parts = [Part(**line) for line in lines if isinstance(line, dict)]
            loose = dict(line for line in lines if isinstance(line, list))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (ValueError, TypeError) as error:
            raise ResultsError(f"{self.listing} is damaged: export to a new folder with -o") from error
        return [*parts, Part("", EVERY_SCAN, "", loose)] if loose else parts

    def save(self, parts: Iterable[Part]) -> None:
        files.write_bytes(self.listing, "".join(f"{json.dumps(asdict(part))}\n" for part in parts).encode())

    def holds(self, path: Path) -> bool:
        return path.is_file() and path.resolve().is_relative_to(self.folder)

    def outdated_path(self, name: str, number: int = 1) -> Path:
        """Programs gather files by their endings, but a PACS takes in DICOM under any name, so that is packed."""
        word = f"outdated{number}" if number > 1 else "outdated"
        if self.target == "excel":
            return (self.folder / name).with_suffix(f".{word}.xlsx")
        return self.folder / (f"{name}.{word}.gz" if self.target == "dicom" else f"{name}.{word}")

    def mark(self, scans: Sequence[Scan], generation: int, among: Collection[int] | None = None) -> None:
        """Rename the files that `scans` contradict. With `among`, only the scans of those ids have changed.

        A folder that cannot be reached or written to must not stop an edit. `refresh` tries it again.
        """
        with suppress(OSError, ResultsError):
            if (untrue := self.untrue(scans, generation, among)) is None:
                return
            with suppress(OSError):
                self.write_note()
            for name, digest in (each for part in untrue for each in part.files.items()):
                with suppress(OSError):
                    if self.holds(self.folder / name) and file_digest(self.folder / name) == digest:
                        self._put_aside(name)

    def untrue(self, scans: Sequence[Scan], generation: int, among: Collection[int] | None = None) -> list[Part] | None:
        """The parts that no longer hold, which are none if the export only lacks a scan. None if it is current."""
        parts = [part for part in self.parts() if part.owner == self.owner]
        now = {scan.id: exported_state(scan, self.target) for scan in scans if is_exported(scan, self.target)}
        if self.target == "excel":
            now = {EVERY_SCAN: str(generation)}
        asked = [part for part in parts if among is None or part.scan in among or part.scan == EVERY_SCAN]
        untrue = [part for part in asked if part.state != now.get(part.scan)]
        return untrue if untrue or (parts and now.keys() - {part.scan for part in parts}) else None

    def _put_aside(self, name: str) -> None:
        path, names = self.folder / name, (self.outdated_path(name, number) for number in count(1))
        aside = next(each for each in names if not each.exists())  # somebody may have worked in an outdated copy
        if self.target != "dicom":
            path.replace(aside)
            return
        aside.touch(path.stat().st_mode & 0o666)  # it names the patient as the file does
        with path.open("rb") as plain, gzip.open(aside, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed)
        path.unlink()


def file_digest(path: Path) -> str:
    """The SHA-256 of an exported file, which stays the same when it is put aside."""
    with gzip.open(path) if path.name.endswith(".outdated.gz") else path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
