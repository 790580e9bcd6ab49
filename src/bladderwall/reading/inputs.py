"""Finding the inputs under the paths that a user names: their names, and which MRI files belong together."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import TypeAlias

from bladderwall.errors import NotAScanError, ScanError, UsageError
from bladderwall.reading.failures import blaming
from bladderwall.reading.formats import Format, identify
from bladderwall.reading.joining import volume_sets, whose
from bladderwall.reading.ordering import natural_key
from bladderwall.reading.storage import below, entries, exists, is_folder
from bladderwall.vocabulary import Kind

Paths: TypeAlias = Path | str | Iterable[Path | str]
RESULTS_MARKER = "bladderwall.json"
"""A folder that holds this file is a results folder, whose pictures and masks are no inputs."""
_WILDCARD = re.compile(r"[*?]")


@dataclass(frozen=True)
class FileGroup:
    """Files that are read as one."""

    path: Path
    files: tuple[Path, ...]
    label: str = ""
    """Tells apart studies that share a folder."""


def dicom_studies(files: Sequence[Path]) -> list[FileGroup]:
    """One study for each exam, however its files are spread over folders."""
    from bladderwall.reading.dicom.header import read_header, text

    exams: dict[str, dict[Path, str]] = defaultdict(dict)
    for file in files:
        try:
            with blaming(file.name):
                dataset = read_header(file, last_tag=0x0020000E).dataset
        except ScanError:
            exams[str(file)][file] = ""  # read alone, it reports its own damage
            continue
        exam = text(dataset, "PatientID") + (text(dataset, "StudyInstanceUID") or str(file.parent))
        exams[exam][file] = " ".join(text(dataset, key) for key in ("SeriesInstanceUID", "SOPInstanceUID"))
    return _labelled([(exam, copy) for exam, images in exams.items() for copy in _copies(images)])


def _copies(images: dict[Path, str]) -> Iterator[list[Path]]:
    """The exam whole, or each folder by itself where folders hold copies of the same images."""
    depth = len(_common(list(images)).parts)
    folders: dict[tuple[str, ...], dict[Path, str]] = defaultdict(dict)
    for file, image in images.items():
        folders[file.parent.parts[: depth + 1]][file] = image
    holders = Counter(image for folder in folders.values() for image in set(folder.values()) if image.strip())
    if max(holders.values(), default=1) == 1:
        yield list(images)
    else:
        for folder in folders.values():
            yield from _copies(folder)


def volume_name(path: str) -> str:
    """A volume file's own name, without its endings."""
    return re.sub(r".*[/\\]|\.(nii|nii\.gz|nrrd)$", "", path.strip('"').casefold())


def volume_studies(files: Sequence[Path], occasions: Mapping[str, str]) -> list[FileGroup]:
    """One study for each 4D file, and one for a folder's 3D files that prove to be time points. Masks stay apart.

    So do the files of different people or visits: by `occasions`, or by such a word as `patient2` in their names.
    """
    folders: dict[tuple[Path, object], list[Path]] = defaultdict(list)
    for file in files:
        name = volume_name(file.name)
        folders[file.parent, occasions.get(name) or whose(name)].append(file)
    return _labelled(
        [(group[0].name, group) for members in folders.values() for group in map(sorted, volume_sets(members))]
    )


def _common(files: Sequence[Path]) -> Path:
    try:
        return Path(os.path.commonpath(files))
    except ValueError:  # on different drives
        return files[0].parent


def _labelled(groups: Sequence[tuple[str, list[Path]]]) -> list[FileGroup]:
    """A label comes from the study itself, so that it stays the same when others are added."""
    paths = [_common(files) for _, files in groups]
    sharing = Counter(paths)
    labels = [f"study-{hashlib.sha256(os.fsencode(key)).hexdigest()[:6]}" for key, _ in groups]
    return [
        FileGroup(path, tuple(files), label if sharing[path] > 1 else "")
        for path, label, (_, files) in zip(paths, labels, groups, strict=True)
    ]


@dataclass(frozen=True)
class Input:
    """One file, or the files of one MRI study."""

    name: str
    """The `file` column: unique among the inputs, with / between folders."""
    path: Path
    """The file, or the folder that holds a study's files."""
    files: tuple[Path, ...]
    format: Format

    @property
    def is_dicom(self) -> bool:
        return self.format in ("ultrasound_dicom", "mri_dicom")

    @property
    def kind(self) -> Kind | None:
        """None for a file that is no scan or cannot be read. Reading it raises the reason."""
        if self.format == "other":
            return None
        return "mri" if self.format in ("mri_dicom", "nifti", "nrrd") else "ultrasound"


def as_paths(paths: Paths) -> tuple[Path, ...]:
    """One path or several, as a script gives them. Wildcards are expanded, since no shell on Windows does it."""
    named = (Path(path).expanduser() for path in ([paths] if isinstance(paths, Path | str) else paths))
    return tuple(found for path in named for found in _expanded(path))


def _expanded(path: Path) -> list[Path]:
    """What fits `*`, `?` and `**`, or else the path itself. Brackets are common in names, so they are no wildcard."""
    if not _WILDCARD.search(str(path)) or exists(path):
        return [path]
    found = [Path(path.anchor)]
    for part in path.parts[bool(path.anchor) :]:
        found = [each for folder in found for each in _fitting(folder, part)]
    return list(filter(exists, found)) or [path]


def _fitting(folder: Path, pattern: str) -> list[Path]:
    """As in a shell, but in any case of letters, within zips too, and never a results folder."""
    if not (is_folder(folder) or _format(folder) == "zip"):
        return []
    if not _WILDCARD.search(pattern):
        return [folder / pattern]
    if pattern == "**":
        folders = [folder, *(path for path, is_a_folder in below(folder) if is_a_folder)]
        results = [path for path in folders if exists(path / RESULTS_MARKER)]
        return [path for path in folders if not any(map(path.is_relative_to, results))]
    plain = pattern.casefold().replace("[", "[[]")
    names = (name for name, _ in entries(folder) if name.startswith(".") == pattern.startswith("."))
    paths = (folder / name for name in names if fnmatch(name.casefold(), plain))
    return [path for path in paths if not os.path.isfile(path / RESULTS_MARKER)]  # noqa: PTH113


def find_inputs(
    paths: Sequence[Path], *, exclude: Sequence[Path] = (), occasions: Mapping[str, str] | None = None
) -> list[Input]:
    """Every file in and below `paths`, in natural order, with MRI files gathered into studies."""
    if missing := [str(path) for path in paths if not exists(path)]:
        raise UsageError(f"there is no such file or folder: {', '.join(missing)}")
    roots = [Path(os.path.normpath(path.absolute())) for path in paths]
    entered = {path.resolve() for path in exclude} - {root.resolve() for root in roots}
    depths: dict[Path, int] = {}
    by_format: dict[Format, list[Path]] = defaultdict(list)
    for root in roots:
        if (root / RESULTS_MARKER).is_file():
            raise UsageError(f"{root.name} is a results folder: name the folder of scans")
        for file, kind in _walk(root, entered, within=is_folder(root)):
            if file not in depths:
                depths[file] = max(1, len(file.parts) - len(root.parts))
                by_format[kind].append(file)

    found: list[tuple[Format, FileGroup]] = []
    for kind, files in by_format.items():
        if kind == "mri_dicom":
            found += [(kind, study) for study in dicom_studies(files)]
        elif kind in ("nifti", "nrrd"):
            found += [(kind, study) for study in volume_studies(files, occasions or {})]
        else:
            found += [(kind, FileGroup(file, (file,))) for file in files]

    names = _names([study for _, study in found], depths)
    inputs = [Input(name, study.path, study.files, kind) for name, (kind, study) in zip(names, found, strict=True)]
    return sorted(inputs, key=lambda source: natural_key(source.name))


def _walk(path: Path, entered: set[Path], *, within: bool) -> Iterator[tuple[Path, Format]]:
    """A file, or the files `within` a folder or a zip, and any folder that cannot be listed.

    Links are followed, each target once.
    """
    if not within and (kind := _format(path)) != "zip":
        yield path, kind
        return
    if (real := path.resolve()) in entered:
        return
    entered.add(real)
    try:
        names = entries(path)
    except (OSError, ScanError):
        yield path, "other"
        return
    if (RESULTS_MARKER, False) in names:
        return
    for name, is_a_folder in names:
        if not (is_a_folder and name.startswith((".", "__MACOSX"))):
            yield from _walk(path / name, entered, within=is_a_folder)


def _format(file: Path) -> Format:
    try:
        with blaming(file.name):
            return identify(file)
    except NotAScanError:
        return "other"
    except ScanError:
        # A damaged volume may be one time point of a study, which must then fail with it.
        name = file.name.lower()
        return "nifti" if name.endswith((".nii", ".nii.gz")) else "nrrd" if name.endswith(".nrrd") else "other"


def _names(studies: Sequence[FileGroup], depths: dict[Path, int]) -> list[str]:
    """Each path below the folder that was named, with parent folders added until no two are the same."""
    routes, lengths = [], []
    for study in studies:
        drive, *folders = study.path.parts
        label = [study.label] if study.label else []
        routes.append([drive.strip("\\/:").replace("\\", "/") or "root", *folders, *label])
        first = study.files[0]
        lengths.append(max(1, depths[first] - len(first.parts) + len(study.path.parts)) + len(label))
    while True:
        names = ["/".join(route[-length:]) for route, length in zip(routes, lengths, strict=True)]
        alike = defaultdict(list)
        for index, name in enumerate(names):
            alike[name.casefold()].append(index)  # Windows would write both results to one place
        clashing = [
            index
            for group in alike.values()
            if len(group) > 1 and len({"/".join(routes[index]).casefold() for index in group}) > 1
            for index in group
            if lengths[index] < len(routes[index])
        ]
        if not clashing:
            return [name.encode(errors="backslashreplace").decode().replace("\\udc", "%") for name in names]
        for index in clashing:
            lengths[index] += 1
