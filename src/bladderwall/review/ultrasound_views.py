"""What the page is told about an ultrasound scan: its pictures, regions and curves, and the shapes on each frame."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple
from itertools import islice

from bladderwall.corrections.rulers import likely_tick_mm, takers
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.review.serving import JsonObject, listed
from bladderwall.scans import Clip, Frame, GreyHW
from bladderwall.ultrasound.privacy import echoes_only
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.ultrasound.timeseries import Spread, frame_merit
from bladderwall.urodynamics.joining import Joiner

_OPEN_CLIPS = 4


def source(clip: Clip) -> JsonObject:
    return {
        "width": clip.width,
        "height": clip.height,
        "pixel_aspect": clip.pixel_aspect,
        "times_s": clip.times_s,
        "window": (0, 255),
    }


def detail(results: Store, scan: Scan) -> JsonObject:
    """A blind reader gets no curves and no best frame."""
    regions = [_region(scan, index) for index in range(len(scan.regions))]
    if scan.reading:
        return {"regions": regions, "best_frame": None}
    tallies = results.tallies(scan, vouched=scan.doubtful_regions)
    joiner = Joiner.for_scan(results, scan)
    for region, tally in zip(regions, tallies, strict=True):
        curves = tally.curves()
        region["flags"] += joiner.flags(scan, curves["time_s"])
        wall = Spread.of(curves["bwt_mm"][curves.moving])
        columns = {"area": "area_mm2" if region["scale"] else "area_px", "bwt_mm": "bwt_mm", "dwt_mm": "dwt_mm"}
        region["curves"] = {name: listed(curves[column]) for name, column in columns.items()}
        region["bwt_mm"] = wall and wall.median
    if scan.doubtful_regions:  # accepting vouches for the doubtful frames, so the reader starts at one
        stored = results.values.frames(scan.outcome.values)
        doubted = (each.candidate for each in stored if each.candidate and each.region in scan.doubtful_regions)
        if shown := max(doubted, key=frame_merit, default=None):
            return {"regions": regions, "best_frame": shown.frame}
    best = max(tallies, key=lambda tally: tally.merit)
    return {"regions": regions, "best_frame": best.best.frame if best.best and best.merit else None}


def shapes(results: Store, scan: Scan, frames: range) -> list[list[JsonObject]]:
    """For each frame and region, what counts and, where a person changed it, the automatic result.

    A doubtful frame shows its values, beside its flag, since the reader is to judge them.
    """

    def both(frame: int, region: int) -> JsonObject:
        counts = results.frame(scan, frame, region)
        automatic = results.frame(scan, frame, region, automatic=True) if (frame, region) in scan.corrections else None
        scale = scan.regions[region].at(frame).scale
        seen = {
            name: each and shape(each.vouched(), each.flags)
            for name, each in (("counts", counts), ("automatic", automatic))
        }
        return seen | {"scale": scale and asdict(scale)}

    return [[both(frame, region) for region in range(len(scan.regions))] for frame in frames]


def shape(measured: FrameMeasurement, flags: Sequence[str]) -> JsonObject:
    """One measurement, with the calipers of its middle site."""
    wall = measured.wall
    return {
        "outline": listed(measured.outline, 2),
        "area_px": measured.area_px,
        "area_mm2": measured.area_mm2,
        "flags": flags,
        "wall": wall
        and {
            "bwt_mm": wall.bwt_mm,
            "bwt_sd_mm": wall.bwt_sd_mm,
            "dwt_mm": wall.dwt_mm,
            "dwt_sd_mm": wall.dwt_sd_mm,
            "outer": listed(wall.outer, 2),
            "inner": listed(wall.inner, 2),
            "site": {"wall": listed(wall.sites[1].wall), "detrusor": listed(wall.sites[1].detrusor)},
        },
    }


def _region(scan: Scan, index: int) -> JsonObject:
    region, layout = scan.regions[index], scan.outcome.layout
    ruler = layout.rulers[index] if layout and layout.rulers and not scan.reading else None
    return {
        "box": astuple(region.box),
        "scale": region.scale and asdict(region.scale),
        "scale_source": region.scale_source,
        "probe": region.probe,
        "flags": region.flags,
        "doubtful": index in scan.doubtful_regions,
        "ruler": ruler
        and {
            "ticks": listed(ruler.ticks),
            "step_px": ruler.step_px,
            "half_ticks": ruler.half_ticks,
            "scale_at_1_mm": layout and asdict(ruler.scale(1, layout.pixel_aspect)),
        },
        "corrected_frames": [frame for frame, of_region in scan.corrections if of_region == index],
    }


def likely_tick(results: Store, scan: Scan, region: int) -> float | None:
    rulers = scan.outcome.layout.rulers if scan.outcome.layout else ()
    ruler = rulers[region] if 0 <= region < len(rulers) else None
    return likely_tick_mm(results, scan, ruler) if ruler else None


def like_rulers(results: Store, scan: Scan) -> JsonObject:
    """How many scans could take their scale from what was said of this one's ruler."""
    found = takers(results, scan)
    scaled = sum(each.has_other_scale for each in found)
    return {"unscaled": len(found) - scaled, "scaled": scaled, "accepted": sum(each.scan.accepted for each in found)}


def for_blind_reader(results: Store, scan: Scan, clip: Clip, frame: int, pixels: GreyHW) -> GreyHW:
    """A frame without names or other lettering."""
    found = (results.frame(scan, frame, index, automatic=True) for index in range(len(clip.regions)))
    return echoes_only(pixels, zip(clip.regions, found, strict=True))


class FrameReader:
    """A video can only be read from its start, so each clip in use stays open at the next frame."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[tuple[str, int], Iterator[Frame]] = {}
        self._turns: dict[str, threading.Lock] = {}

    def read(self, key: str, clip: Clip, frames: range) -> list[GreyHW]:
        """`key` is the same for the same pixels."""
        with self._turns.setdefault(key, threading.Lock()):
            with self._lock:
                at = max((at for of, at in self._open if of == key and at <= frames.start), default=0)
                stream = self._open.pop((key, at)) if at else clip.frames()
            pictures = [frame.decode() for frame in islice(stream, frames.start - at, frames.stop - at)]
            if frames.stop < clip.frame_count:
                with self._lock:
                    self._open[key, frames.stop] = stream
                    if len(self._open) > _OPEN_CLIPS:
                        del self._open[next(iter(self._open))]
        return pictures
