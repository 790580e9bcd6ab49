"""What the SOURCE of `bladderwall live` stands for: a capture device, a replayed clip, or an OpenIGTLink server."""

import itertools
import re
import threading
import time
from collections.abc import Generator
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import cv2
import numpy as np

from bladderwall.errors import ScanError, UsageError
from bladderwall.live.feed import LivePicture, LiveSource, SourceLostError
from bladderwall.reading.files import read
from bladderwall.reading.grey import grey_from_bgr
from bladderwall.scans import Clip

_DEVICE = re.compile(r"(?:/dev/video)?(\d{1,3})(?:@(\d{2,4})x(\d{2,4}))?")
_LINK = re.compile(r"igtl://(\[[0-9a-f:]+\]|[\w.-]+)(?::(\d{1,5}))?(?:/(.*))?", re.IGNORECASE)


class Device:
    """It is read without pause, so that nothing waits in its driver. It states no scale."""

    def __init__(self, number: int, size: tuple[int, int] | None = None) -> None:
        self.name, self._number, self._size = f"capture device {number}", number, size
        self._opened: cv2.VideoCapture | None = None

    def open(self) -> None:
        """Open it for the first time. macOS asks the user's permission only if this is done on the main thread."""
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # it would complain at every try
        self._opened = cv2.VideoCapture(self._number)
        if not self._opened.isOpened():  # also while macOS is still asking
            raise ScanError(
                f"{self.name} cannot be opened: check that it is plugged in and that no other program is using it, or "
                "try another number. If the system asks whether the camera may be used, allow that and start again"
            )

    def pictures(self, stopping: threading.Event) -> Generator[LivePicture, None, None]:
        capture, self._opened = self._opened or cv2.VideoCapture(self._number), None
        try:
            if not capture.isOpened():
                raise SourceLostError("it cannot be opened")
            if self._size:
                capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._size[0])
                capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._size[1])
            while not stopping.is_set():
                found, colour = capture.read()
                if not found:
                    raise SourceLostError("it was unplugged or has no signal")
                height, width = colour.shape[:2]
                if self._size and (width, height) != self._size:
                    raise ScanError(f"{self.name} gives {width}x{height} pixels, and cannot give the size asked for")
                now = time.perf_counter()
                yield LivePicture(partial(grey_from_bgr, np.asarray(colour, np.uint8)), now, now)
        finally:
            capture.release()

    def check_square_pixels(self) -> None:
        """Unless a size is asked for, many drivers stretch the scanner's screen to a shape of their own."""
        if not self._size:
            raise UsageError(
                f"{self.name} may stretch the picture, which would make the millimetres wrong: name the size of the "
                f"scanner's screen, as in {self._number}@1280x1024, or give a scale for both x and y"
            )


class Replay:
    """Each frame arrives when it is due, whether or not the one before has been taken."""

    def __init__(self, path: Path, *, frame_rate: float | None = None, loop: bool = False) -> None:
        clip = read(path)
        if not isinstance(clip, Clip) or clip.frame_count < 2:
            raise UsageError(f"{path.name} is not an ultrasound clip: use `bladderwall measure` or `track` for it")
        if clip.times_s is not None and frame_rate is not None:
            raise UsageError(f"{path.name} has frame times of its own: leave --frame-rate out")
        if clip.times_s is not None:
            self._times_s = clip.times_s
        elif frame_rate is not None:
            self._times_s = tuple(index / frame_rate for index in range(clip.frame_count))
        else:
            raise UsageError(f"{path.name} has no frame times: give its --frame-rate")
        self.name, self._clip, self._loop = clip.name, clip, loop

    def pictures(self, stopping: threading.Event) -> Generator[LivePicture, None, None]:
        round_s = self._times_s[-1] * len(self._times_s) / (len(self._times_s) - 1)
        started = None
        for turn in itertools.count() if self._loop else range(1):
            for frame in self._clip.frames():
                started = started or time.perf_counter()
                time_s = turn * round_s + self._times_s[frame.index]
                if stopping.wait(started + time_s - time.perf_counter()):
                    return
                yield LivePicture(frame.decode, started + time_s, time_s, file=self._clip)


def open_source(source: str | Path, *, frame_rate: float | None = None, loop: bool = False) -> LiveSource:
    """A device by its number, a server by its igtl:// address, or a clip by its path. Nothing is connected to yet."""
    text = str(source)
    device, link = _DEVICE.fullmatch(text) if isinstance(source, str) else None, _LINK.fullmatch(text)
    if (device or link) and (loop or frame_rate is not None):
        raise UsageError("--loop and --frame-rate are for replaying a file")
    if device:
        return Device(int(device[1]), (int(device[2]), int(device[3])) if device[2] else None)
    if link and 0 < int(link[2] or 1) < 2**16:
        from bladderwall.live.link import PORT, Link

        return Link(link[1].strip("[]"), int(link[2] or PORT), unquote(link[3] or ""))
    if not Path(source).is_file():
        raise UsageError(
            f"{text} is no source: give a capture device's number such as 0, an address such as "
            "igtl://localhost:18944, or the path of a clip"
        )
    return Replay(Path(source), frame_rate=frame_rate, loop=loop)
