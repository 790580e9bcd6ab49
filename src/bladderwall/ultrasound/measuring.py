"""Measures a clip frame by frame. Files and live sources go through the same steps."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import TypeVar

from bladderwall.errors import ScanError
from bladderwall.methods import Method
from bladderwall.scans import Clip, Frame, GreyHW, PointsN2, Region
from bladderwall.ultrasound import paper
from bladderwall.ultrasound.depth import ClipDepth
from bladderwall.ultrasound.frame import judged, with_bladder, without_bladder, without_wall
from bladderwall.ultrasound.lumen import LumenFollower, LumenPrediction, predict_lumen
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.ultrasound.scan_area import ScanArea
from bladderwall.ultrasound.scene import SceneChange, SceneWatcher
from bladderwall.ultrasound.strip import Strip, StripRC
from bladderwall.ultrasound.strip_pool import StripPool
from bladderwall.ultrasound.upright import Upright
from bladderwall.ultrasound.wall_follower import WallFollower
from bladderwall.vocabulary import Cause, Flag

A = TypeVar("A")
B = TypeVar("B")


@dataclass(eq=False)
class _FrameWork:
    """One region of one frame, set upright and filled in step by step."""

    decoded: GreyHW
    """The whole frame, as it was read."""
    pixels: GreyHW
    region: Region
    change: SceneChange
    result: FrameMeasurement
    held: bool
    """The values of the frame before stand."""
    prediction: LumenPrediction | None = None
    outline: PointsN2 | None = None
    doubtful: bool = False
    is_bladder: bool = False
    pooled: tuple[Strip, StripRC] | None = None


class Measurer:
    """Measures the frames of one clip, given in order. Only `run` reads the clip itself."""

    def __init__(
        self,
        clip: Clip,
        method: Method | None = None,
        first_areas: Sequence[ScanArea | None] = (),
        *,
        watch_depth: bool = False,
    ) -> None:
        self.clip, self._method = clip, method or Method()
        """Its regions gain each change of depth as it is found."""
        self.pixels: GreyHW | None = None
        """The frame whose measurement was given last."""
        self._depth = ClipDepth(clip) if watch_depth else None
        # A still has no neighbouring frames to lean on, so its mirror image serves as a second look.
        self._thorough = clip.frame_count == 1
        self._uprights = [Upright(region.probe, clip.width, clip.height) for region in clip.regions]
        self._scenes = self._new_scenes(first_areas)
        self._lumens = [LumenFollower() for _ in clip.regions]
        self._strips = [StripPool() for _ in clip.regions]
        self._walls = [WallFollower() for _ in clip.regions]
        self._latest: dict[int, FrameMeasurement] = {}

    def measure(self, pixels: GreyHW, frame: int, time_s: float | None) -> list[FrameMeasurement]:
        """A measurement for each region of the next frame."""
        return list(self._stream([Frame(frame, time_s, lambda: pixels)]))

    def run(self, threads: int = 1) -> Iterator[FrameMeasurement]:
        """Every region of every frame, in order. The results do not depend on `threads`."""
        if threads == 1 or self.clip.frame_count == 1:
            yield from self._stream(self.clip.frames())
            return
        with ThreadPoolExecutor(threads) as pool:
            yield from self._stream(self.clip.frames(), pool, ahead=min(10 * threads, 30))

    def _stream(
        self, frames: Iterable[Frame], pool: Executor | None = None, ahead: int = 0
    ) -> Iterator[FrameMeasurement]:
        """The heavy steps may run on `pool`, `ahead` frames early; those that remember the past run here, in order."""
        decoded = in_order(lambda frame: (frame, frame.decode()), frames, pool, ahead)
        started = (work for frame, pixels in decoded for work in self._start(frame, pixels))
        outlined = map(self._follow_lumen, _unless_held(self._predict, started, pool, ahead))
        for work in _unless_held(self._measure, outlined, pool, ahead):
            self.pixels = work.decoded
            yield self._uprights[work.result.region].measurement_back(self._follow_wall(work))

    def _new_scenes(self, first_areas: Sequence[ScanArea | None] = ()) -> list[SceneWatcher]:
        boxes = [upright.box(region.box) for upright, region in zip(self._uprights, self.clip.regions, strict=True)]
        return [SceneWatcher(box, area) for box, area in zip_longest(boxes, first_areas)]

    def _start(self, frame: Frame, pixels: GreyHW) -> Iterator[_FrameWork]:
        if pixels.shape != (self.clip.height, self.clip.width):
            size = f"{pixels.shape[1]} x {pixels.shape[0]}"
            raise ScanError(
                f"frame {frame.index} is {size} pixels, not {self.clip.width} x {self.clip.height}", Cause.DAMAGED
            )
        if self._depth and self._depth.see(frame.index, pixels):
            regions = tuple(replace(region, zooms=self._depth.zooms) for region in self.clip.regions)
            self.clip, self._scenes = replace(self.clip, regions=regions), self._new_scenes()
        for index, upright in enumerate(self._uprights):
            region, picture = upright.region(self.clip.regions[index].at(frame.index)), upright.picture(pixels)
            empty = without_bladder(index, region, frame.index, frame.time_s)
            change = self._scenes[index].compare(picture, frame.time_s)
            held = change.repeated or (change.steady and self._method.lumen is not None)
            yield _FrameWork(pixels, picture, region, change, empty, held)

    def _predict(self, work: _FrameWork) -> None:
        area, network = work.change.area, self._method.lumen
        if network and work.change.outline_share:
            work.prediction = predict_lumen(network, work.pixels, area, mirrored=self._thorough)
        elif not network:
            scale = work.region.scale
            work.outline, quality = paper.find_lumen(work.pixels, area, scale) or (None, 1.0)
            work.result = replace(work.result, quality=quality)

    def _follow_lumen(self, work: _FrameWork) -> _FrameWork:
        if self._method.lumen:
            lumen = self._lumens[work.result.region].follow(work.change, work.prediction)
            work.outline, work.result = lumen.outline, replace(work.result, quality=lumen.quality)
            work.doubtful, work.is_bladder = lumen.doubtful, lumen.is_bladder
        if self._method.wall:
            work.pooled = self._strips[work.result.region].add(
                work.change, work.pixels, work.outline, work.region.scale
            )
        return work

    def _measure(self, work: _FrameWork) -> None:
        if work.outline is not None:
            region, area = work.region, work.change.area
            work.result = with_bladder(
                work.result,
                work.pixels,
                region,
                area,
                work.outline,
                self._method,
                thorough=self._thorough,
                pooled=work.pooled,
            )

    def _follow_wall(self, work: _FrameWork) -> FrameMeasurement:
        result = work.result
        if work.held:
            self._walls[result.region].wait(work.change)
            latest = self._latest[result.region]
            flags = (*latest.flags, Flag.REPEATED_FRAME) if work.change.repeated else latest.flags
            return replace(latest, frame=result.frame, time_s=result.time_s, flags=flags)
        wall = self._walls[result.region].follow(work.change, result.wall)
        if result.wall and not wall:
            result = without_wall(result)
        self._latest[result.region] = judged(
            replace(result, wall=wall), doubtful=work.doubtful, is_bladder=work.is_bladder
        )
        return self._latest[result.region]


def _unless_held(
    step: Callable[[_FrameWork], None], works: Iterable[_FrameWork], pool: Executor | None, ahead: int
) -> Iterator[_FrameWork]:
    """Each once the step has filled it in. Handing a held frame to another thread would cost more than the frame."""
    for work, done in _early(((work, None if work.held else _begun(step, work, pool)) for work in works), ahead):
        if done:
            done()
        yield work


def in_order(step: Callable[[A], B], items: Iterable[A], pool: Executor | None, ahead: int) -> Iterator[B]:
    """Like `Executor.map`, which would take in a whole clip at once, but holding only `ahead` items."""
    return (done() for done in _early((_begun(step, item, pool) for item in items), ahead))


def _begun(step: Callable[[A], B], item: A, pool: Executor | None) -> Callable[[], B]:
    """A call that gives the step's result."""
    return pool.submit(step, item).result if pool else partial(step, item)


def _early(items: Iterable[A], ahead: int) -> Iterator[A]:
    """The same items, each taken `ahead` items before it is given."""
    waiting: deque[A] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > ahead:
            yield waiting.popleft()
    yield from waiting
