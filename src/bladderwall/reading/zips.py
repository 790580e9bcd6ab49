"""What a zip holds. A file in it is unpacked as far as it is read, and never to a place that has a name."""

import io
import os
import threading
import weakref
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path, PureWindowsPath
from tempfile import SpooledTemporaryFile
from typing import IO, Any, BinaryIO

from bladderwall.errors import ScanError
from bladderwall.reading.failures import (
    MAX_INFLATED_BYTES,
    MAX_ZIP_DEPTH,
    MAX_ZIP_FILES,
    MAX_ZIP_NAME,
    MAX_ZIP_RATIO,
    decoding,
)
from bladderwall.vocabulary import Cause

_IN_MEMORY_BYTES = 64 * 2**20
_CHUNK_BYTES = 2**16
_ENCRYPTED = 0x1


class Zip:
    """A zip's files and folders, each by a path that runs through the zip as through a folder."""

    def __init__(self, path: Path, file: BinaryIO, packed_bytes: int, depth: int = 1) -> None:
        if depth > MAX_ZIP_DEPTH:
            raise ScanError(f"is a zip {depth} deep, and the limit is {MAX_ZIP_DEPTH}: unpack it", Cause.TOO_LARGE)
        with decoding():
            self.packed = zipfile.ZipFile(file)
        infos = [info for info in self.packed.infolist() if not info.filename.endswith(("/", "\\"))]
        _check_readable(infos)
        _check_size(infos, MAX_ZIP_RATIO * packed_bytes + (MAX_INFLATED_BYTES if depth == 1 else 0))
        self.depth, self.lock = depth, threading.Lock()  # its members share one position in `file`
        self.members: dict[Path, Member] = {}
        self.folders: dict[Path, set[tuple[str, bool]]] = defaultdict(set, {path: set()})
        """The names in each folder, and whether each is a folder itself."""
        for info in infos:
            folder, (*folders, name) = path, _parts(info.filename)
            for part in folders:
                self.folders[folder].add((part, True))
                folder /= part
            name = self._free_name(folder, name)
            self.folders[folder].add((name, False))
            self.members[folder / name] = Member(self, info)

    def _free_name(self, folder: Path, name: str) -> str:
        """A zip can hold several files of one name."""
        if folder / name not in self.members:
            return name
        names = (f"({number}) {name}" for number in count(len(self.folders[folder]) + 1))
        return next(name for name in names if folder / name not in self.members)


@dataclass(frozen=True, eq=False)
class Member:
    """One file in a zip."""

    holder: Zip
    info: zipfile.ZipInfo

    def open(self) -> BinaryIO:
        return reader(_unpacked(self).read, self.info.file_size)


def reader(read_at: Callable[[int, int], bytes], size: int) -> BinaryIO:
    """A file whose bytes come from `read_at(start, length)`."""
    return io.BufferedReader(_Reader(read_at, size))


class _Reader(io.RawIOBase):
    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self._read_at, self._size, self._position = read_at, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("a position lies before the start of the file")
        self._position = position
        return position

    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._position)) or b""

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._position)
        data = self._read_at(self._position, length) if length > 0 else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Unpacked:
    """As much of a member as has been read. A zip can only be read forwards, and frames are read in any order.

    What outgrows memory goes to a temporary file that the system removes when this process ends, even by a kill.
    """

    def __init__(self, member: Member) -> None:
        self._member = member
        self._stream: IO[bytes] | None = None
        self._kept = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._kept.close)

    def read(self, start: int, length: int) -> bytes:
        with self._member.holder.lock:
            try:
                self._unpack_to(start + length)
            except BaseException:
                self._stream = None  # the next reader starts afresh, and meets the same damage
                self._kept.truncate(0)
                raise
            self._kept.seek(start)
            return self._kept.read(length)

    def _unpack_to(self, end: int) -> None:
        while self._kept.seek(0, os.SEEK_END) < end:
            with decoding():
                self._stream = self._stream or self._member.holder.packed.open(self._member.info)
                chunk = self._stream.read(_CHUNK_BYTES)
            if not chunk:
                raise ScanError("is truncated within its zip: download or export the zip again", Cause.DAMAGED)
            self._kept.write(chunk)


@lru_cache(maxsize=2)
def _unpacked(member: Member) -> _Unpacked:
    return _Unpacked(member)


def _parts(name: str) -> list[str]:
    """Windows programs write either slash."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if len(name) > MAX_ZIP_NAME:
        raise ScanError(f"holds a name of {len(name):,} letters, and the limit is {MAX_ZIP_NAME}", Cause.TOO_LARGE)
    # Windows drops the dots and spaces at the end of a name.
    climbs = any(not part.strip(". ") or PureWindowsPath(part).drive for part in parts)
    if climbs or not parts or name.startswith(("/", "\\")):
        raise ScanError(f"holds a name that leads out of the zip, {name[:80]!r}: export it again", Cause.DAMAGED)
    return parts


def _check_readable(infos: list[zipfile.ZipInfo]) -> None:
    if any(info.flag_bits & _ENCRYPTED for info in infos):
        raise ScanError("is a zip with a password, which is not supported: unpack it", Cause.UNSUPPORTED)
    # With the other methods, zipfile sets no bound on what one read unpacks to.
    if any(info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in infos):
        raise ScanError(
            "is a zip packed otherwise than by deflate, as Windows packs over 2 GB, which is not supported: unpack it",
            Cause.UNSUPPORTED,
        )


def _check_size(infos: list[zipfile.ZipInfo], most_bytes: int) -> None:
    if len(infos) > MAX_ZIP_FILES:
        raise ScanError(
            f"is too large: it holds {len(infos):,} files, and the limit is {MAX_ZIP_FILES:,}", Cause.TOO_LARGE
        )
    if (size := sum(info.file_size for info in infos)) > most_bytes:
        raise ScanError(
            f"is too large: it unpacks to {size >> 20:,} MB, and the limit is {MAX_ZIP_RATIO} times its own size",
            Cause.TOO_LARGE,
        )
