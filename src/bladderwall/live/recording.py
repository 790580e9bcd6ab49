"""Records a live session into a results folder: a scan for each stretch, saved about once a second."""

import itertools
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2

from bladderwall.errors import ResultsError
from bladderwall.labels import Labels
from bladderwall.live.result import LiveResult
from bladderwall.methods import Provenance
from bladderwall.pipeline.ultrasound import clip_outcome
from bladderwall.refresh import refresh
from bladderwall.results.cine import Cine
from bladderwall.results.encoding import PackedFrame, pack_frame
from bladderwall.results.folder import RECORDINGS, only_run
from bladderwall.results.recordings import seal_recordings
from bladderwall.results.records import Given, Layout, Scan, Source
from bladderwall.results.sources import GROWING
from bladderwall.results.store import Store
from bladderwall.scans import GreyHW
from bladderwall.ultrasound.privacy import echoes_only
from bladderwall.ultrasound.timeseries import Tally

SAVE_EVERY_S = 1.0
_MOST_WAITING = 300
"""Frames. A disk that falls further behind than this loses frames, since measuring never waits for it."""
_JPEG_QUALITY = 95
_TIME_BYTES = 10


class Recorder:
    """Writes on a thread of its own."""

    def __init__(self, results: Store, labels: Labels, provenance: Provenance) -> None:
        self._results, self._labels, self._provenance = results, labels, provenance
        self._waiting: queue.SimpleQueue[LiveResult | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="live recording", daemon=True)
        self._error: Exception | None = None
        self.missed = 0
        """Frames that were measured, but that the disk was too slow for."""
        self._thread.start()

    def add(self, result: LiveResult) -> None:
        """Raises what stopped the recording, such as a full disk, so that a session never goes on unrecorded."""
        if self._error:
            raise self._error
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put(result)
        else:
            self.missed += 1

    def finish(self) -> None:
        self._waiting.put(None)
        self._thread.join()
        if self._error:
            raise self._error

    def _run(self) -> None:
        try:
            self._record()
        except Exception as error:  # raised on the session's thread
            self._error = error

    def _record(self) -> None:
        take, saved_s = None, time.monotonic()
        while True:
            try:
                result = self._waiting.get(timeout=SAVE_EVERY_S)
            except queue.Empty:
                pass
            else:
                if take and not (result and take.takes(result)):
                    take.save()
                    take = None
                if result is None:
                    return
                take = take or _Take(self._results, result, self._labels, self._provenance)
                take.add(result)
            if take and time.monotonic() - saved_s >= SAVE_EVERY_S:
                take.save()
                saved_s = time.monotonic()


@contextmanager
def recording(out: Path, labels: Labels, provenance: Provenance) -> Iterator[Recorder]:
    """Record while the block lasts, then write the tables and pictures."""
    with Store(out, create=True) as results, only_run(results.folder):
        recorder = Recorder(results, labels, provenance)
        try:
            yield recorder
        finally:
            try:
                recorder.finish()
            finally:
                seal_recordings(results)
            refresh(results, [scan for scan in results.scans() if scan.file.startswith(f"{RECORDINGS}/")])


class _Take:
    """One scan while it is being recorded. Its frames and times count from its own first."""

    def __init__(self, results: Store, first: LiveResult, labels: Labels, provenance: Provenance) -> None:
        self._results, self._stretch, self._start_s = results, first.stretch, first.time_s
        clip, taken = first.stretch.clip, {scan.file for scan in results.scans()}
        names = (f"{RECORDINGS}/live-{number:04d}.dcm" for number in itertools.count(1))
        name = next(name for name in names if name not in taken and not (results.folder / name).exists())
        self._layout, self._provenance = Layout.of_clip(clip), provenance
        self._cine = Cine(path := results.folder / name, self._layout)
        source = Source(path, (path,), "ultrasound_dicom", GROWING, "", results.folder)
        self._scan = Scan(0, name, "ultrasound", source, Given(labels))
        self._pictures: list[tuple[float, bytes]] = []
        self._frames: list[PackedFrame] = []
        self._tallies = [Tally() for _ in clip.regions]

    def takes(self, result: LiveResult) -> bool:
        return result.stretch is self._stretch and self._cine.room_bytes > _TIME_BYTES * (len(self._pictures) + 1)

    def add(self, result: LiveResult) -> None:
        frame, time_s = self._cine.count + len(self._pictures), round(result.time_s - self._start_s, 6)
        jpeg = cv2.imencode(".jpg", _without_banner(result), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
        self._pictures.append((time_s, jpeg.tobytes()))
        for measured in result.measurements:
            self._frames.append(pack_frame(replace(measured, frame=frame, time_s=time_s)))
            self._tallies[measured.region].add(measured)

    def save(self) -> None:
        if not self._pictures:
            return
        results, scan = self._results, self._scan
        with results.changing():
            if scan.id and results.scan(scan.id).automatic.values != scan.automatic.values:
                raise ResultsError(f"{scan.file} was measured again while it was being recorded: start `live` again")
            self._cine.add(self._pictures)
            values = scan.automatic.values or results.values.new()
            results.values.append(values, self._frames)
            layout = replace(self._layout, frame_count=self._cine.count)
            outcome = replace(clip_outcome(self._tallies, layout, self._provenance), values=values)
            source = replace(scan.source, sha256=self._cine.digest)
            self._scan = results.save(replace(scan, source=source, automatic=outcome))
        self._pictures, self._frames = [], []


def _without_banner(result: LiveResult) -> GreyHW:
    """The scan areas in their places, and the ruler's ticks so that a scale can be set later. All else is black."""
    kept = echoes_only(result.pixels, zip(result.stretch.clip.regions, result.measurements, strict=True))
    ruler = result.stretch.ruler
    for tick in ruler.tick_boxes if ruler else ():
        tick.crop(kept)[:] = tick.crop(result.pixels)
    return kept
