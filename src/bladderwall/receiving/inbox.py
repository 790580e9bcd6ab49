"""The folder that keeps what was sent. Every name in it is a fixed word or a digest, so no sender chooses a path."""

import errno
import filecmp
import hashlib
import os
import shutil
import stat
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeAlias

import cv2
import numpy as np
from pydicom.encaps import generate_fragments, parse_basic_offsets
from pydicom.uid import UID

from bladderwall.errors import NotAScanError, ScanError, UsageError
from bladderwall.locks import move, patiently, remove
from bladderwall.reading.dicom.header import Header, integer, read_header, text
from bladderwall.reading.failures import blaming
from bladderwall.reading.files import frame_at, read
from bladderwall.reading.formats import identify
from bladderwall.reading.inputs import Input, find_inputs
from bladderwall.results.folder import explained, is_results_folder, partial_path, write_bytes
from bladderwall.results.records import Scan
from bladderwall.results.sources import content_hash
from bladderwall.scans import Clip
from bladderwall.tables.spreadsheet import Row, write_csv

Sort: TypeAlias = Literal["still", "clip", "mri", "other"]

SPARE_BYTES = 256 * 2**20
"""What is left free on the disk, so that the results of what was stored can still be saved."""
_MARKER = "bladderwall-inbox.txt"
_NOTICE = "This folder holds DICOM files as they were sent, with the patients' names and numbers. Do not pass it on.\n"
_SCANS, _OTHER, _REPEATS, _KEY = "scans", "other", "repeats", "patients.csv"
_KEY_COLUMNS = {
    "patient_id": "PatientID",
    "patient_name": "PatientName",
    "study_date": "StudyDate",
    "accession": "AccessionNumber",
}
_CHUNK_BYTES = 2**20
_COMPRESSION_GREY = 20
"""JPEG at quality 50 changes 99% of a scan's pixels by less than this. Other speckle changes more."""


@dataclass(frozen=True)
class Arrival:
    """A file that is safe on disk."""

    path: Path
    sort: Sort
    is_repeat: bool = False
    warning: str = ""


class Inbox:
    """`scans/` has a folder for each exam. `other/` keeps what is no scan, and `repeats/` other copies of a picture."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.scans = folder, folder / _SCANS
        self._naming = threading.Lock()

    def start(self, out: Path) -> None:
        """Make the folder, unless it would mix with results or with somebody's files."""
        folder = self.folder
        if out.is_relative_to(folder) or any(up == out or is_results_folder(up) for up in (folder, *folder.parents)):
            raise UsageError(
                "the inbox holds patients' identity and results do not: name two folders, neither inside the other"
            )
        if folder.is_file():
            raise UsageError(f"{folder} is a file: name a folder for the inbox")
        if not (folder / _MARKER).exists():
            if taken := [name for name in (_SCANS, _OTHER, _REPEATS, _KEY) if (folder / name).exists()]:
                raise UsageError(f"{folder} already holds {taken[0]} and is not an inbox: name a new folder")
            with explained(folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
                self._keep_others_out()
            write_bytes(folder / _MARKER, _NOTICE.encode(), durable=True)
        with explained(self.scans):
            self.scans.mkdir(exist_ok=True)

    def _keep_others_out(self) -> None:
        """A folder that was made for a group stays so. On Windows, modes say nothing of other users."""
        if os.name == "nt" or not self.folder.stat().st_mode & stat.S_IRWXO:
            return
        if any(self.folder.iterdir()):
            raise UsageError(f"every user of this computer can enter {self.folder}: name a new folder for the inbox")
        with suppress(PermissionError):  # a mounted drive may have one mode for all that is on it
            self.folder.chmod(0o700)

    def store(self, parts: Sequence[bytes | memoryview]) -> Arrival:
        """Keep a DICOM file so that it outlasts a power cut, or raise an OSError. Nothing is ever written over."""
        if shutil.disk_usage(self.folder).free < sum(map(len, parts)) + SPARE_BYTES:
            raise OSError(errno.ENOSPC, f"less than {SPARE_BYTES >> 20} MB would be left on the disk")
        partial = partial_path(self.folder / "new.dcm")
        try:
            with partial.open("xb") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            with self._naming:
                arrival = self._place(partial)
                if not arrival.path.exists():
                    arrival.path.parent.mkdir(parents=True, exist_ok=True)
                    move(partial, arrival.path)
            self._keep_name(arrival.path)
            return arrival
        finally:
            remove(partial)

    def _place(self, new: Path) -> Arrival:
        """Where a file belongs. If there is one there already, it has the same bytes."""
        header, sort = _header(new), _sort(new)
        exam = _digest(text(header.dataset, "StudyInstanceUID") if header else "")
        if sort == "other":
            path = self.folder / _OTHER / exam / f"{_digest(content_hash([new]))}.dcm"
            return Arrival(path, sort, path.exists())
        instance = (header and text(header.dataset, "SOPInstanceUID")) or content_hash([new])
        path = self.scans / exam / ("mri" if sort == "mri" else "") / f"{sort}-{_digest(instance)}.dcm"
        first, number = path, 1
        while path.exists():
            if filecmp.cmp(path, new, shallow=False):
                return Arrival(path, sort, is_repeat=True)
            if _same_picture(_header(path), header, sort):
                copy = self.folder / _REPEATS / exam / f"{path.stem}-{_digest(content_hash([new]))}.dcm"
                return Arrival(copy, "other", is_repeat=True)
            path = first.with_stem(f"{first.stem}-{(number := number + 1)}")
        warning = (
            f"{self.name(path)} has the UID of {first.name}, but another patient or other pixels. Both are measured: "
            "if one is wrong, reject it in review."
        )
        return Arrival(path, sort, warning=warning if number > 1 else "")

    def _keep_name(self, path: Path) -> None:
        """Flush a file's name too. Windows does that with the file, and other systems with each folder above it."""
        if os.name == "nt":
            patiently(lambda: _flush(path, os.O_RDWR), path)
            return
        for folder in (up for up in path.parents if up.is_relative_to(self.folder)):
            try:
                _flush(folder, os.O_RDONLY)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # on a network share, the server sees to names
                    raise

    def name(self, path: Path) -> str:
        return path.relative_to(self.scans).as_posix()

    def inputs(self, path: Path) -> list[Input]:
        """A still, a clip, or the studies in an exam's MRI folder. None if somebody has removed them."""
        found = find_inputs([path]) if path.exists() else []
        return [replace(each, name=f"{self.name(path.parent)}/{each.name}") for each in found]

    def unfinished(self, scans: Iterable[Scan]) -> Iterator[Arrival]:
        """Those of the inbox's scans that a batch would measure."""
        for scan in scans:
            if scan.automatic.status == "failed" or not scan.automatic.settings_hash:
                path = scan.source.files[0]
                yield Arrival(path, "mri" if scan.kind == "mri" else "still" if "still" in path.name else "clip")

    def write_key(self, scans: Iterable[Scan]) -> None:
        """Say who each coded subject is. This stays in the inbox, as the results hold no identity."""
        exams: dict[tuple[str, str, str], Path] = {}
        for scan in scans:
            if scan.source.path.is_relative_to(self.scans) and not scan.source.missing:
                folder = self.name(scan.source.path).partition("/")[0]
                exams.setdefault((scan.labels.subject, scan.labels.visit, folder), scan.source.files[0])
        coded = ("subject", "visit", "folder")
        rows = (dict(zip(coded, codes, strict=True)) | _identity(exams[codes]) for codes in sorted(exams))
        write_csv(self.folder / _KEY, (*coded, *_KEY_COLUMNS), rows)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _digest(value: str) -> str:
    return hashlib.sha256(value.encode(errors="replace")).hexdigest()[:12]


def _header(path: Path) -> Header | None:
    with suppress(ScanError), blaming(path.name):
        return read_header(path)
    return None


@lru_cache(maxsize=2**16)
def _identity(path: Path) -> Row:
    header = _header(path)
    return {column: text(header.dataset, key) for column, key in _KEY_COLUMNS.items()} if header else {}


def _sort(path: Path) -> Sort:
    """A file that cannot be read goes among the scans, so that the results say what is wrong with it."""
    try:
        with blaming(path.name):
            if identify(path) == "mri_dicom":
                return "mri"
            return "clip" if integer(read_header(path).dataset, "NumberOfFrames") > 1 else "still"
    except NotAScanError:
        return "other"
    except ScanError:
        return "still"


def _same_picture(old: Header | None, new: Header | None, sort: Sort) -> bool:
    """Of two files with one UID. A PACS adds elements and changes the compression, and some programs reuse UIDs."""
    if not (old and new):
        return False
    if any(text(old.dataset, key) != text(new.dataset, key) for key in ("PatientID", "SeriesInstanceUID")):
        return False
    if any(
        integer(old.dataset, key, 1) != integer(new.dataset, key, 1) for key in ("Rows", "Columns", "NumberOfFrames")
    ):
        return False
    try:
        with blaming(new.path.name):
            if _encoding(old) == _encoding(new):
                return _pixels_digest(old) == _pixels_digest(new)
            return sort == "mri" or _look_alike(old.path, new.path)  # an MRI series has room for each slice once
    except ScanError:
        return False


def _look_alike(*paths: Path) -> bool:
    """Whether the first frames of two files differ by no more than compression explains."""
    frames = [frame_at(clip, 0) for clip in map(read, paths) if isinstance(clip, Clip)]
    return len(frames) == 2 and bool(np.percentile(cv2.absdiff(*frames), 99) <= _COMPRESSION_GREY)


def _encoding(header: Header) -> tuple[UID | bool, str]:
    """The stored pixels of two files can be compared only if this is the same."""
    syntax = header.syntax if header.syntax.is_encapsulated else header.syntax.is_little_endian
    return syntax, text(header.dataset, "PhotometricInterpretation") + text(header.dataset, "PlanarConfiguration")


def _pixels_digest(header: Header) -> bytes:
    if header.pixels_at is None:
        return b""
    digest = hashlib.sha256()
    with header.open() as file:
        file.seek(header.pixels_at)
        if header.syntax.is_encapsulated:
            parse_basic_offsets(file)
            chunks = generate_fragments(file)
        else:
            length = header.pixels_length
            chunks = (file.read(min(_CHUNK_BYTES, length - at)) for at in range(0, length, _CHUNK_BYTES))
        for chunk in chunks:
            digest.update(chunk)
    return digest.digest()
