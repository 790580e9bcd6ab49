"""A clip's overlay as a WebM video that plays at the clip's own rate, with its curves below."""

import io
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bladderwall.errors import ResultsError
from bladderwall.exports.destination import Destination, export_scans, thread_count
from bladderwall.figures.charts import sketch
from bladderwall.figures.clip import clip_chart
from bladderwall.figures.overlay import PictureHW3, draw_overlay
from bladderwall.reading.files import frame_at
from bladderwall.results.records import Scan
from bladderwall.results.sources import open_clip
from bladderwall.results.store import Store
from bladderwall.scans import Clip, Frame
from bladderwall.ultrasound.measuring import in_order
from bladderwall.ultrasound.privacy import area_to_show
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.vocabulary import Notify

_UNTIMED_RATE, _RATES = 10.0, (1.0, 30.0)
"""In frames a second."""
_CHART_PX = 330
_QUALITY = 75
_WEBP_HEADER_BYTES = 20

_Shown: TypeAlias = tuple[Frame, list[FrameMeasurement]]
"""A frame, and what was measured in each of its regions."""


def save_videos(
    results: Store,
    destination: Path | None = None,
    *,
    notify: Notify | None = None,
) -> Path:
    """Write a video of every clip that shows a bladder and was not rejected, and give their folder."""

    def write(folder: Destination, scan: Scan) -> None:
        if notify:
            notify(f"{scan.file} becomes {scan.code}.webm")
        _write_video(results, scan, folder)

    return export_scans(results, "video", destination, write, notify)


def _write_video(results: Store, scan: Scan, folder: Destination) -> None:
    clip = open_clip(results, scan)
    rate, starts = _timing(clip)
    draw, size = _drawing(results, scan, clip)
    shown = (each for each in _shown(results, scan, clip) if starts[each[0].index] < starts[each[0].index + 1])
    threads = thread_count()
    with folder.writing(f"{scan.code}.webm", ending=".webm") as partial, ThreadPoolExecutor(threads) as pool:
        writer = _open(partial, rate, size)
        try:
            for index, packet in in_order(lambda each: (each[0].index, _vp8(draw(each))), shown, pool, 2 * threads):
                for _ in range(starts[index], starts[index + 1]):
                    writer.write(packet)
        finally:
            writer.release()
        # OpenCV says nothing when the disk fills up. The length is written last.
        written = cv2.VideoCapture(str(partial), cv2.CAP_FFMPEG)
        count = written.get(cv2.CAP_PROP_FRAME_COUNT)
        written.release()
        if not abs(count - starts[-1]) <= 1:
            raise ResultsError(f"cannot write in {folder.folder}: check that there is room on the disk")


def _timing(clip: Clip) -> tuple[float, NDArray[np.int_]]:
    """A steady rate, and the video frame at which each of the clip's starts, followed by the video's length."""
    if clip.times_s is None:
        return _UNTIMED_RATE, np.arange(clip.frame_count + 1)
    steps_s = np.diff(clip.times_s)
    rate = round(float(np.clip(1 / np.median(steps_s[steps_s > 0]), *_RATES)), 2)
    starts = np.rint((np.array(clip.times_s) - clip.times_s[0]) * rate).astype(int)
    return rate, np.append(starts, starts[-1] + 1)


def _shown(results: Store, scan: Scan, clip: Clip) -> Iterator[_Shown]:
    measured = (list(regions) for _, regions in groupby(results.frames(scan), lambda each: each.frame))
    return zip(clip.frames(), measured, strict=False)


def _drawing(results: Store, scan: Scan, clip: Clip) -> tuple[Callable[[_Shown], PictureHW3], tuple[int, int]]:
    """What draws any frame, on any thread, and the width and height of its pictures."""
    tallies = results.tallies(scan)
    # One scan area for the whole video keeps the picture still and the banner out.
    areas = [
        area_to_show(frame_at(clip, tally.best.frame if tally.best else 0), region, tally.best)
        for tally, region in zip(tallies, clip.regions, strict=True)
    ]

    def overlay(frame: Frame, regions: list[FrameMeasurement]) -> PictureHW3:
        pixels = frame.decode()
        overlays = [
            draw_overlay(pixels, region.at(frame.index), measured, area=area, pixel_aspect=clip.pixel_aspect)
            for region, area, measured in zip(clip.regions, areas, regions, strict=True)
        ]
        return np.hstack(overlays)

    height, width = overlay(*next(_shown(results, scan, clip))).shape[:2]
    width -= width % 2
    chart = sketch(clip_chart(tallies), width, _CHART_PX)

    def draw(shown: _Shown) -> PictureHW3:
        frame = shown[0]
        below = chart.with_cursor(frame.index if frame.time_s is None else frame.time_s)
        return np.vstack([overlay(*shown)[:, :width], below])

    return draw, (width, height + _CHART_PX)


def _vp8(picture: PictureHW3) -> NDArray[np.uint8]:
    """A lossy WebP file is a header and a VP8 key frame. OpenCV's own VP8 encoder has no fast setting."""
    file = io.BytesIO()
    Image.frombytes("RGB", picture.shape[1::-1], picture, "raw", "BGR").save(file, "WEBP", quality=_QUALITY, method=0)
    return np.frombuffer(file.getvalue(), np.uint8, offset=_WEBP_HEADER_BYTES)[None]


def _open(path: Path, rate: float, size: tuple[int, int]) -> cv2.VideoWriter:
    """A writer that only wraps the key frames that it is given."""
    options = [cv2.VIDEOWRITER_PROP_RAW_VIDEO, 1, cv2.VIDEOWRITER_PROP_KEY_INTERVAL, 1]
    with _silenced():
        return cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"VP80"), rate, size, options)


@contextmanager
def _silenced() -> Iterator[None]:
    """OpenCV prints that VP8 "is not supported" whenever it opens a WebM file, and then writes it correctly."""
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)
