"""Ties a stored scan to its input: a fingerprint of the files, and the way back to their pixels."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, cast

from bladderwall.errors import ScanError
from bladderwall.reading.files import read
from bladderwall.reading.formats import Format
from bladderwall.reading.inputs import Input
from bladderwall.reading.storage import exists, open_file, size_of, version_of
from bladderwall.reading.t1_maps import read_t1_map
from bladderwall.results.folder import RECORDINGS, moved
from bladderwall.results.records import Given, Scan, Source
from bladderwall.results.store import Store
from bladderwall.scans import Clip, Series
from bladderwall.vocabulary import Cause, Flag

GROWING = "growing"
"""The stamp of a live recording until it is sealed."""
_HOMES = "homes"
_PIXEL_DATA = b"\xe0\x7f\x10\x00"
_PIXELS_FOLLOW = {b"\xff\xd8": b"\xff\xda", b"\x89P": b"IDAT"}
"""What stands before the pixels in a JPEG and in a PNG file, by the file's first bytes."""
_HASHED_BYTES = 8 * 2**20


def stamp(files: Iterable[Path]) -> str:
    """A digest of the files' sizes and times. Empty if one cannot be reached."""
    try:
        facts = list(map(version_of, files))
    except (OSError, ScanError):
        return ""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def content_hash(files: Sequence[Path]) -> str:
    """The SHA-256 of one file, or of several files' hashes in sorted order. Empty if one cannot be read."""
    digests = []
    try:
        for path in files:
            with open_file(path) as file:
                digests.append(hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest())
    except (OSError, ScanError):
        return ""
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()


def describe(found: Input, home: Path) -> Source:
    """An input's fingerprint. The stamp is taken first, so that a file still being written is read again later."""
    return Source(
        found.path,
        found.files,
        found.format,
        stamp(found.files),
        content_hash(found.files),
        home,
        pixels=pixels_hash(found),
    )


def pixels_hash(found: Input) -> str:
    """Of the stored pixels, which are not decoded. Empty for a format in which they cannot be told from the rest."""
    if found.format not in ("ultrasound_dicom", "mri_dicom", "picture"):
        return ""
    digests = []
    try:
        for path in found.files:
            with open_file(path) as file:
                if (at := _pixels_at(file, found.format)) > 0:
                    file.seek(at)
                    digests.append(f"{size_of(path) - at} {hashlib.sha256(file.read(_HASHED_BYTES)).hexdigest()}")
    except (OSError, ScanError):
        return ""
    return hashlib.sha256("".join(sorted(digests)).encode()).hexdigest() if digests else ""


def _pixels_at(file: BinaryIO, kind: Format) -> int:
    """Where the marker before the pixels lies, or -1."""
    data = file.read(2)
    marker = _PIXELS_FOLLOW.get(data) if kind == "picture" else _PIXEL_DATA
    if marker and data == b"\xff\xd8":  # a JPEG's thumbnail is a JPEG too, and comes first
        return (data + file.read()).rfind(marker)
    while marker and (more := file.read(2**16)):
        data = data[-len(marker) :] + more
        if (at := data.find(marker)) >= 0:
            return file.tell() - len(data) + at
    return -1


def as_input(name: str, source: Source) -> Input:
    return Input(name, source.path, source.files, cast(Format, source.format))


def note_home(results: Store) -> None:
    """Remember where the folder is while it is given paths, for `found_again`."""
    results.remember(_HOMES, tuple(dict.fromkeys((*(results.setting(_HOMES, tuple[Path, ...]) or ()), results.folder))))


def found_again(results: Store, path: Path, scans: Sequence[Scan] = ()) -> Path:
    """A remembered path, or where it has been moved or copied with the results folder and any of `scans` below it."""
    scan = next((scan for scan in scans if scan.source.path.is_relative_to(path)), None)
    if scan and scan.source.home != results.folder:
        with suppress(ScanError):
            if locate(results, scan).path != scan.source.path:
                return moved(path, scan.source.home, results.folder)
    if exists(path):
        return path
    homes = results.setting(_HOMES, tuple[Path, ...]) or ()
    places = (moved(path, home, results.folder) for home in reversed(homes))
    return next(filter(exists, places), path)


def recording_path(results: Store, scan: Scan) -> Path | None:
    """The file of a recording that is not yet sealed, wherever the folder now is. Earlier releases gave it no hash."""
    source = scan.source
    is_unsealed = source.path.parent == source.home / RECORDINGS and (source.stamp == GROWING or not source.sha256)
    return results.folder / RECORDINGS / source.path.name if is_unsealed else None


def locate(results: Store, scan: Scan) -> Input:
    """A scan's input, sure to be what was measured: beside a moved or copied folder, or where it was."""
    if (recording := recording_path(results, scan)) and recording.is_file():
        return as_input(scan.file, replace(scan.source, path=recording, files=(recording,)))
    places = [scan.source]
    if scan.source.home != results.folder:
        path, *files = (
            moved(each, scan.source.home, results.folder) for each in (scan.source.path, *scan.source.files)
        )
        places.insert(0, replace(scan.source, path=path, files=tuple(files)))
    for place in places:
        now = stamp(place.files)
        if now and (now == place.stamp or _hash_at(place.files, now) == place.sha256):
            return as_input(scan.file, place)
    run = f"run `bladderwall {'track' if scan.kind == 'mri' else 'measure'}`"
    if any(stamp(place.files) for place in places):
        raise ScanError(f"{scan.file} has changed since it was measured", Cause.CHANGED, advice=f"{run} on it again")
    gone = f"{scan.file} has been moved or deleted since it was measured"
    raise ScanError(gone, Cause.UNREACHABLE, advice=f"{run} on where it is now")


def open_clip(results: Store, scan: Scan) -> Clip:
    """An ultrasound scan's pixels, with the regions and scales that its results have."""
    clip = _read_once(locate(results, scan), scan.source.sha256, None)
    if not isinstance(clip, Clip):
        raise ScanError(f"{scan.file} is not an ultrasound scan", Cause.UNSUPPORTED)
    return replace(clip, regions=scan.regions or clip.regions)


def open_series(results: Store, scan: Scan) -> Series:
    """An MRI study's voxels, with all that the user said of them."""
    found = _read_once(locate(results, scan), scan.source.sha256, scan.given.series)
    return given_series(found, given_now(results, scan))


def given_now(results: Store, scan: Scan) -> Given:
    """With any T1 map where it now is."""
    return replace(scan.given, t1_map=found_again(results, scan.given.t1_map)) if scan.given.t1_map else scan.given


def given_series(scan: Clip | Series, given: Given) -> Series:
    """With the times, the sequence and the T1 map that the user gave, in place of the file's own."""
    if not isinstance(scan, Series):
        raise ScanError(f"{scan.name} is not an MRI study", Cause.UNSUPPORTED)
    scan = replace(scan, acquisition=given.acquisition.over(scan.acquisition))
    if given.t1_map:
        scan = replace(scan, t1_source=partial(read_t1_map, given.t1_map, scan))
    if (times_s := given.times_s) is None:
        return scan
    if len(times_s) != len(scan.voxels):
        raise ScanError(
            f"{scan.name} has {len(scan.voxels)} time points, but {len(times_s)} times were given", Cause.SETTING
        )
    return replace(scan, times_s=times_s, flags=tuple(flag for flag in scan.flags if flag != Flag.TIMES_UNKNOWN))


@lru_cache(maxsize=2)
def _read_once(found: Input, _sha256: str, series: str | None) -> Clip | Series:
    """A reader works on one scan at a time, and should not wait for its file at every step."""
    return read(found, series=series)


@lru_cache(maxsize=256)
def _hash_at(files: tuple[Path, ...], _stamp: str) -> str:
    return content_hash(files)
