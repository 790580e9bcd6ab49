"""How reading fails: the limits on what a file may claim, and errors that name the file.

Each limit is checked on the header, before any memory is set aside.
"""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from bladderwall.errors import BladderwallError, ScanError
from bladderwall.vocabulary import Cause

MAX_FRAME_PIXELS = 25_000_000
MAX_FRAMES = 250_000
MAX_TIME_POINTS = 5_000
MAX_VOXELS = 1_000_000_000
MAX_INFLATED_BYTES = 256 * 2**20
"""For what has to be unpacked whole: a deflated DICOM file, or a workbook."""
MAX_TEXT_BYTES = 32 * 2**20
MAX_TABLE_CELLS = 5_000_000
MAX_HELD_VIDEO_BYTES = 2 * 2**30
"""For a video within a zip or a DICOM file, which is held in memory."""
MAX_ZIP_FILES = 250_000
MAX_ZIP_NAME = 500
MAX_ZIP_DEPTH = 2
MAX_ZIP_RATIO = 200
"""What a zip may unpack to, over its own size. Scans come nowhere near it."""

_FAULTS = (AssertionError, AttributeError, ImportError, NameError, TypeError)
"""These speak of a program's mistake, or of libraries that do not fit together, sooner than of a file."""


def check_pictures(width: int, height: int, count: int = 1) -> None:
    """Refuse a clip of `count` pictures that is empty or past a limit."""
    if min(width, height, count) < 1:
        raise ScanError(f"is damaged: it claims {count} pictures of {width} x {height} pixels", Cause.DAMAGED)
    if width * height > MAX_FRAME_PIXELS:
        raise ScanError(
            f"is too large: it claims {width} x {height} pixels, and the limit is {MAX_FRAME_PIXELS:,}", Cause.TOO_LARGE
        )
    if count > MAX_FRAMES:
        raise ScanError(
            f"is too long: it claims {count:,} frames, and the limit is {MAX_FRAMES:,}; split it", Cause.TOO_LARGE
        )


def check_volumes(width: int, height: int, slices: int, time_points: int) -> None:
    """Refuse an MRI study that is empty or past a limit."""
    check_pictures(width, height, min(slices, time_points) if min(slices, time_points) < 1 else slices * time_points)
    if time_points > MAX_TIME_POINTS:
        raise ScanError(
            f"is too long: it claims {time_points:,} time points, and the limit is {MAX_TIME_POINTS:,}", Cause.TOO_LARGE
        )
    if (voxels := width * height * slices * time_points) > MAX_VOXELS:
        raise ScanError(
            f"is too large: it claims {voxels:,} voxels, and the limit is {MAX_VOXELS:,}; crop it", Cause.TOO_LARGE
        )


def as_scan_error(error: Exception, name: str = "it") -> ScanError:
    """An exception that nobody raised on purpose. It is no evidence against the file."""
    if isinstance(error, MemoryError):
        return ScanError(f"{name} needs more memory than this computer has free", Cause.TOO_LARGE)
    if _is_of_the_system(error):
        return ScanError(f"{name} cannot be opened: {getattr(error, 'strerror', error)}", Cause.UNREACHABLE)
    return ScanError(
        f"{name} met a fault in bladderwall or a library ({type(error).__name__}: {_detail(error)}). "
        "The file may be sound: please report this",
        Cause.FAULT,
    )


@contextmanager
def decoding() -> Iterator[None]:
    """Around a call that parses a file's bytes and does little else. Only there is an exception a sign of damage."""
    try:
        yield
    except (BladderwallError, MemoryError, *_FAULTS):
        raise
    except Exception as error:  # each decoder has its own exceptions
        if _is_of_the_system(error):
            raise
        raise ScanError(
            f"cannot be decoded, and is probably damaged or truncated ({_detail(error)}): export it again",
            Cause.DAMAGED,
        ) from error


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put `name` before a reader's own message ("is truncated: ..."), and make any other exception a `ScanError`."""
    try:
        yield
    except BladderwallError as error:
        named = copy(error)
        named.args = (f"{name} {error.message}",)
        raise named from error
    except Exception as error:
        raise as_scan_error(error, name) from error


def _is_of_the_system(error: Exception) -> bool:
    """Decoders raise OSError too: with no number, or by seeking to a position that a damaged file gave them."""
    return isinstance(error, OSError) and (error.filename is not None or error.errno not in (None, errno.EINVAL))


def _detail(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
