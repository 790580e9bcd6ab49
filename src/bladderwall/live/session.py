"""`Live`: measures the newest frame of a running source, with the same code as `measure`."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from bladderwall.errors import UsageError
from bladderwall.labels import Labels
from bladderwall.live.feed import Arrival, Feed
from bladderwall.live.result import LiveResult, Stretch
from bladderwall.live.scaling import Scaler
from bladderwall.live.sources import Device, open_source
from bladderwall.methods import Method, MethodName, ModelPaths
from bladderwall.results.encoding import checked_json
from bladderwall.scale import PixelSize, Size
from bladderwall.scans import Clip, GreyHW
from bladderwall.simulation.ultrasound import simulate_still
from bladderwall.ultrasound.depth import Setting
from bladderwall.ultrasound.measuring import Measurer
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.ultrasound.screen import find_screen
from bladderwall.vocabulary import Flag, Notify

if TYPE_CHECKING:
    from bladderwall.live.recording import Recorder

_WAIT_S = 0.2
"""Short, so that Ctrl+C gets through on Windows."""
_NO_SCALE = "there is no scale, so no millimetres: pass --mm-per-pixel or --ruler-tick-mm, or enter one on the page"


@dataclass(frozen=True, eq=False)
class _Current:
    """The stretch in hand, with the setting and the connection that it lasts for."""

    setting: Setting
    connection: int
    stretch: Stretch
    measurer: Measurer


class Live:
    """Enter it with `with`, and iterate over it for a `LiveResult` for each frame that was not dropped.

    Args:
        source: A capture device's number, an igtl:// address, or a clip's path.
        out: A results folder to record to.
        labels: Those of the recording.
        mm_per_pixel: The scale at the start, for a source that states none.
        ruler_tick_mm: Follow the depth ruler, whose ticks are this far apart at the start.
        method: `auto` or `paper`.
        models: A lumen or a wall model from `train`, or both.
        send_back: Send each line to the OpenIGTLink server.
        frame_rate: For a clip that has no times.
        loop: Replay a clip over and over.
        seconds: Stop after this long.
        notify: Given a line whenever the connection or the scale changes, on any thread.

    Example:
        >>> with bw.Live("scans/clip.dcm") as session:
        ...     depths_mm = [result.focus_mm for result in session]
    """

    def __init__(
        self,
        source: int | str | Path,
        *,
        out: Path | str | None = None,
        labels: Labels | None = None,
        mm_per_pixel: Size | None = None,
        ruler_tick_mm: float | None = None,
        method: MethodName = "auto",
        models: ModelPaths = None,
        send_back: bool = False,
        frame_rate: float | None = None,
        loop: bool = False,
        seconds: float | None = None,
        notify: Notify | None = None,
    ) -> None:
        for name, value in (("ruler-tick-mm", ruler_tick_mm), ("frame-rate", frame_rate), ("seconds", seconds)):
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"--{name} must be above zero, not {value}")
        opened = open_source(str(source) if isinstance(source, int) else source, frame_rate=frame_rate, loop=loop)
        self._send: Callable[[str, str], None] | None = getattr(opened, "send", None) if send_back else None
        if send_back and self._send is None:
            raise UsageError("--send-back needs an OpenIGTLink server as the source")
        checked_json(Labels, labels or Labels())  # or the recording would fail, after the scan has begun
        self.name, self._source, self._notify = opened.name, opened, notify or (lambda _: None)
        self._out, self._labels, self._seconds = out, labels or Labels(), seconds or math.inf
        self._method = Method.of(method, models)
        self._made = self._method.provenance("ultrasound")
        size = None if mm_per_pixel is None else self._checked(mm_per_pixel)
        if ruler_tick_mm and isinstance(opened, Device):
            opened.check_square_pixels()
        self._feed, self._scaler = Feed(opened, self._notify), Scaler(size, ruler_tick_mm, self._notify)
        self._current: _Current | None = None
        self._recorder: Recorder | None = None
        self._last: LiveResult | None = None
        self._closing: ExitStack | None = None
        self._until_s, self._stopped, self._blank = 0.0, False, False
        self.measured = 0

    @property
    def dropped(self) -> int:
        """Frames that a newer one replaced before they could be measured."""
        return self._feed.dropped

    @property
    def unrecorded(self) -> int:
        """Frames that were measured, but that the disk was too slow to record."""
        return self._recorder.missed if self._recorder else 0

    @property
    def trouble(self) -> str:
        """Why there are no pictures or no millimetres just now, or nothing."""
        if self._feed.trouble or not (now := self._current):
            return self._feed.trouble
        return "" if all(region.scale for region in now.stretch.clip.regions) else _lost_scale(now.setting)

    def set_scale(self, size: Size) -> None:
        """Give the scale of the picture as it is now, after a change of depth. Any thread may call this."""
        self._scaler.enter(self._checked(size))

    def stop(self) -> None:
        """End the iteration after the frame in hand. Any thread may call this."""
        self._stopped = True

    def __enter__(self) -> Self:
        if self._closing:
            raise UsageError("a live session runs once: make a new one")
        with ExitStack() as stack:
            if self._out is not None:
                from bladderwall.live.recording import recording

                self._recorder = stack.enter_context(recording(Path(self._out), self._labels, self._made))
                stack.callback(self._record_last)
            self._warm_up()
            if isinstance(self._source, Device):
                self._source.open()
            self._feed.start()
            stack.callback(self._feed.stop)
            self._closing, self._until_s = stack.pop_all(), time.perf_counter() + self._seconds
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._closing:
            self._closing.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> LiveResult:
        if self._closing is None:
            raise UsageError("a live session is entered first: write `with Live(...) as session:`")
        self._record_last()
        while not (self._stopped or self._feed.ended) and time.perf_counter() < self._until_s:
            if arrival := self._feed.take(_WAIT_S):
                self._last = result = self._measure(arrival)
                self.measured += 1
                if self._send:
                    for region, line in enumerate(result.json_lines()):
                        self._send(f"bladderwall-{region}" if region else "bladderwall", line)
                return result
        raise StopIteration

    def _checked(self, typed: Size) -> PixelSize:
        size = PixelSize.of(typed)
        if size.y_mm is None and isinstance(self._source, Device):
            self._source.check_square_pixels()
        return size

    def _record_last(self) -> None:
        """A frame is recorded once the caller has had it, so that recording adds nothing to its latency."""
        last, self._last = self._last, None
        if last and self._recorder:
            self._recorder.add(last)

    def _warm_up(self) -> None:
        """Load the models now, or the first second of frames would be dropped."""
        scan = simulate_still(0, probe="linear")
        clip = replace(Clip.from_array(scan.pixels, scale=scan.scale), frame_count=2)
        Measurer(clip, self._method).measure(scan.pixels, 0, 0.0)

    def _measure(self, arrival: Arrival) -> LiveResult:
        pixels = arrival.picture.decode()
        setting, fits = self._scaler.judge(arrival.picture, pixels)
        now = self._current
        if now and (now.setting is not setting or now.connection != arrival.connection):
            now = None
        if now is None or self._blank:  # a blank screen does not show how many views it has, or which way up
            stretch = self._new_stretch(arrival, pixels, setting)
            if now is None or stretch.clip.regions != now.stretch.clip.regions:
                now = _Current(setting, arrival.connection, stretch, Measurer(stretch.clip, self._method))
                self._current = now
                self._notify(f"{_described(stretch.clip)}{'; ' if self.trouble else ''}{self.trouble}")
        measurements = now.measurer.measure(pixels, arrival.number, arrival.time_s)
        measurements = measurements if fits else list(map(_without_millimetres, measurements))
        latency_s = time.perf_counter() - arrival.picture.arrived_s
        return LiveResult(tuple(measurements), pixels, now.stretch, arrival.dropped, latency_s)

    def _new_stretch(self, arrival: Arrival, pixels: GreyHW, setting: Setting) -> Stretch:
        # More than one frame, or it would be measured as a still.
        clip = replace(Clip.from_array(pixels, name=self.name), frame_count=2)
        if file := arrival.picture.file:
            clip = replace(clip, regions=file.regions, pixel_aspect=file.pixel_aspect, frequency_mhz=file.frequency_mhz)
        screen = find_screen(clip)
        clip, self._blank = screen.clip, not screen.has_echoes
        if setting.message:  # a replayed file's own scale is withdrawn like any other
            clip = replace(clip, regions=tuple(replace(each, scale=None, scale_source=None) for each in clip.regions))
        elif setting.scale and setting.source and _holds_for(setting, clip):
            clip = clip.offered(setting.scale, setting.source)
            clip = replace(clip, pixel_aspect=setting.scale.y_mm / setting.scale.x_mm)
        regions = tuple(replace(region, flags=(*region.flags, *setting.flags)) for region in clip.regions)
        number = self._current.stretch.number + 1 if self._current else 0
        return Stretch(number, replace(clip, regions=regions), setting.ruler)


def _holds_for(setting: Setting, clip: Clip) -> bool:
    """A file's regions each have their own scale, and two views side by side may each have their own depth."""
    return setting.source != "regions" and not (setting.source == "ruler" and len(clip.regions) > 1)


def _lost_scale(setting: Setting) -> str:
    if not setting.message:
        return _NO_SCALE
    return f"{setting.message}, so there are no millimetres: go back to that depth, or enter the new scale on the page"


def _without_millimetres(measured: FrameMeasurement) -> FrameMeasurement:
    if measured.candidate:
        return _without_millimetres(measured.vouched()).doubted()
    return replace(measured, area_mm2=None, wall=None, flags=(*measured.flags, Flag.SCALE_IN_DOUBT))


def _described(clip: Clip) -> str:
    scale = clip.regions[0].scale
    return f"pictures of {clip.width} x {clip.height} pixels" + (
        f", each {scale.x_mm:.4g} x {scale.y_mm:.4g} mm" if scale else ""
    )
