"""Video, through OpenCV's FFmpeg."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import cv2
import numpy as np

from bladderwall.errors import ScanError
from bladderwall.reading.failures import MAX_HELD_VIDEO_BYTES, check_pictures
from bladderwall.reading.formats import packet_bytes
from bladderwall.reading.grey import grey_from_bgr
from bladderwall.reading.storage import open_file, read_bytes, size_of
from bladderwall.scans import Box, Clip, Frame, Region
from bladderwall.vocabulary import Cause

# FFmpeg and OpenCV would each print their own lines about a damaged file, beside the one that names it.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

Video: TypeAlias = Path | bytes
"""A file on a disk, or a video's bytes. OpenCV ends the process if a file object raises, so it gets no other."""


def read_video(path: Path, name: str) -> Clip:
    """Each frame has its own time stamp, and is turned as a player would show it."""
    is_utf8 = str(path) == str(path).encode(errors="replace").decode()  # OpenCV can open no other name
    if path.is_file() and is_utf8:
        return clip_of(path, name)
    check_held(size_of(path))
    return clip_of(read_bytes(path), name)


def check_held(size: int) -> None:
    """Refuse a video that is too large to be held in memory."""
    if size > MAX_HELD_VIDEO_BYTES:
        raise ScanError(
            f"is too large: the limit for a video within another file is {MAX_HELD_VIDEO_BYTES >> 30} GB; unpack it",
            Cause.TOO_LARGE,
        )


def clip_of(video: Video, name: str) -> Clip:
    with open_file(video) if isinstance(video, Path) else io.BytesIO(video) as file:
        is_avi = file.read(4) == b"RIFF"
        _check_whole(file)
    with _opened(video) as capture:
        width, height = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        claimed, rate = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), capture.get(cv2.CAP_PROP_FPS)
        check_pictures(width, height, max(1, claimed))
        wide, tall = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
        if capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90:
            wide, tall = tall, wide  # OpenCV turns the picture, but not its sample aspect
    stamps_ms = _stamps_ms(video)
    if not stamps_ms:
        raise ScanError(
            "holds no frame that can be decoded: it is damaged, or its codec is not supported", Cause.DAMAGED
        )
    if is_avi and claimed == len(stamps_ms) and rate > 0:
        stamps_ms = [1000 * index / rate for index in range(claimed)]  # AVI has a fixed rate, and no stamps of its own
    if len(stamps_ms) > 2 and stamps_ms[-1] == 0:  # an MPEG-2 decoder gives the frame that it held back no stamp
        stamps_ms[-1] = 2 * stamps_ms[-2] - stamps_ms[-3]
    is_timed = len(stamps_ms) > 1 and all(earlier < later for earlier, later in pairwise(stamps_ms))
    times_s = tuple(round((stamp - stamps_ms[0]) / 1000, 6) for stamp in stamps_ms) if is_timed else None

    def frames() -> Iterator[Frame]:
        with _opened(video) as capture:
            for index in range(len(stamps_ms)):
                found, picture = capture.read()
                if not found:
                    raise ScanError(
                        f"is damaged: only {index} of its {len(stamps_ms)} frames decode; export it again",
                        Cause.DAMAGED,
                    )
                decode = partial(grey_from_bgr, np.asarray(picture, np.uint8))
                yield Frame(index, times_s[index] if times_s else None, decode)

    aspect = tall / wide if min(wide, tall) > 0 else 1.0
    return Clip(name, width, height, len(stamps_ms), (Region(Box(0, 0, width, height)),), frames, times_s, aspect)


@contextmanager
def _opened(video: Video) -> Iterator[cv2.VideoCapture]:
    source: Any = str(video) if isinstance(video, Path) else io.BytesIO(video)  # it has to outlive `release`
    capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    try:
        if not capture.isOpened():
            raise ScanError("cannot be opened as a video: it is damaged, or its codec is not supported", Cause.DAMAGED)
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()


def _stamps_ms(video: Video) -> list[float]:
    """Every frame's time stamp: from the packets, which is quick, if the decoder agrees on the first and the last."""
    with _opened(video) as packets:
        stamps = sorted(_grab_all(packets)) if packets.set(cv2.CAP_PROP_FORMAT, -1) else []
    with _opened(video) as capture:
        if stamps and len(set(stamps)) == len(stamps) and _next_is_at(capture, stamps[0]):
            capture.set(cv2.CAP_PROP_POS_MSEC, stamps[-1])
            if _next_is_at(capture, stamps[-1]):
                return stamps
    # A trimmed video keeps packets that are never shown.
    with _opened(video) as capture:
        return _grab_all(capture)


def _next_is_at(capture: cv2.VideoCapture, stamp_ms: float) -> bool:
    return capture.grab() and abs(capture.get(cv2.CAP_PROP_POS_MSEC) - stamp_ms) < 0.01


def _grab_all(capture: cv2.VideoCapture) -> list[float]:
    stamps = []
    while capture.grab():
        stamps.append(capture.get(cv2.CAP_PROP_POS_MSEC))
        check_pictures(1, 1, len(stamps))
    return stamps


def _check_whole(file: BinaryIO) -> None:
    """FFmpeg plays a truncated file as far as it goes, so compare its length with what its outer chunks claim."""
    size, position = file.seek(0, os.SEEK_END), file.seek(0)
    if packet := packet_bytes(file.read(1024)):
        position = -(-size // packet) * packet
    while position + 16 <= size:
        file.seek(position)
        head = file.read(16)
        if head.startswith(b"RIFF"):
            length = 8 + int.from_bytes(head[4:8], "little")
        elif head[4:8] in (b"ftyp", b"moov", b"moof", b"mdat", b"free", b"wide", b"skip"):
            short, _, long = struct.unpack(">I4sQ", head)
            length = long if short == 1 else short
        else:
            return
        if length < 8 or length == 8 + 0xFFFFFFFF:  # written as a stream, of unstated length
            return
        position += length
    if position > size:
        raise ScanError(
            f"is truncated: it has {size:,} of at least {position:,} bytes; export or copy it again", Cause.DAMAGED
        )
