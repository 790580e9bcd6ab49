"""Gives one ultrasound input its regions and scales, and measures it.

Frames are handed on as they come, so memory does not grow with the clip.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

from bladderwall.columns import QUALITY
from bladderwall.errors import ScanError
from bladderwall.figures.pictures import clip_pictures
from bladderwall.methods import Method, Provenance
from bladderwall.pipeline.job import Finished, Job, Update
from bladderwall.reading.files import frame_at, read
from bladderwall.reading.inputs import Input
from bladderwall.results.encoding import PackedFrame, pack_frame
from bladderwall.results.records import Given, Layout, Outcome, ScaleChoice
from bladderwall.scale import Scale
from bladderwall.scans import Clip, Frame, GreyHW
from bladderwall.ultrasound.measuring import Measurer
from bladderwall.ultrasound.ruler import Ruler, find_ruler, scale_from_ruler
from bladderwall.ultrasound.scan_area import ScanArea
from bladderwall.ultrasound.screen import find_screen
from bladderwall.ultrasound.timeseries import Tally
from bladderwall.vocabulary import Cause

NO_SCALE = "it has no scale: pass --mm-per-pixel, give one in the manifest, or set it in `bladderwall review`"

_UPDATE_EVERY_S = 0.3


@dataclass(frozen=True)
class Prepared:
    """A clip that is ready to be measured."""

    clip: Clip
    first_areas: tuple[ScanArea | None, ...]
    rulers: tuple[Ruler | None, ...]
    message: str
    """Why a region has no scale, if one has none."""

    @property
    def layout(self) -> Layout:
        return Layout.of_clip(self.clip, self.rulers)

    def measurer(self, method: Method) -> Measurer:
        return Measurer(self.clip, method, self.first_areas, watch_depth=self.clip.frame_count > 1)


def measure_input(job: Job, update: Callable[[Update], None]) -> Finished:
    prepared = prepare(read_clip(job.source), job.given, job.chosen_scales)
    provenance = job.method.provenance("ultrasound")
    clip, measurer = prepared.clip, prepared.measurer(job.method)
    tallies, packed, sent = [Tally() for _ in clip.regions], list[PackedFrame](), time.monotonic()
    best_pixels: dict[int, GreyHW | None] = {}  # a video would be decoded all over again to reach its best frame
    for measured in measurer.run(job.threads):
        if time.monotonic() - sent > _UPDATE_EVERY_S:
            update(Update(measured.frame / clip.frame_count, tuple(packed)))
            packed, sent = [], time.monotonic()
        packed.append(pack_frame(measured))
        tallies[measured.region].add(measured)
        if tallies[measured.region].best is measured:
            best_pixels[measured.region] = measurer.pixels
    outcome = clip_outcome(tallies, Layout.of_clip(measurer.clip, prepared.rulers), provenance, prepared.message)
    if outcome.doubtful_regions and clip.frame_count > 1:  # it is drawn from the store, which holds all its values back
        return Finished(outcome, tuple(packed))
    pictures = clip_pictures(measurer.clip, tallies, job.given.labels.view, prepared.first_areas, best_pixels)
    return Finished(outcome, tuple(packed), pictures=pictures)


def clip_outcome(tallies: Sequence[Tally], layout: Layout, provenance: Provenance, message: str = "") -> Outcome:
    """What a clip's frames add up to, be they from a file or from a running scanner."""
    doubtful = tuple(region for region, tally in enumerate(tallies) if tally.is_doubtful)
    found = any(tally.statuses["ok"] and not tally.is_doubtful for tally in tallies)
    return Outcome(
        status="ok" if found else "doubtful" if doubtful else "no_bladder",
        message=message if found or doubtful else "",
        layout=layout,
        provenance=provenance,
        quality=fmean(tally.curves()[QUALITY.column].mean() for tally in tallies),
        flags=tuple({flag: None for tally in tallies for flag in tally.flags}),
        doubtful_regions=doubtful,
    )


def read_clip(source: Input) -> Clip:
    if not isinstance(clip := read(source), Clip):
        raise ScanError(f"{source.name} is not an ultrasound scan", Cause.UNSUPPORTED)
    return clip


def prepare(clip: Clip, given: Given, chosen_scales: Sequence[ScaleChoice] = ()) -> Prepared:
    """Find a clip's views, and offer each of them every scale that is known."""
    screen = find_screen(_keeping_first_frame(clip))
    clip = screen.clip.offered(given.manifest_size, "manifest")
    wanted = given.ruler or not given.option_size
    rulers = tuple(
        find_ruler(frame_at(clip, 0), region.box, probe=region.probe) if wanted and not region.scale else None
        for region in clip.regions
    )
    regions, message = list(clip.offered(given.option_size, "option").regions), ""
    chosen = {choice.region: choice for choice in chosen_scales}
    for index, (region, ruler) in enumerate(zip(regions, rulers, strict=True)):
        found = ruler and scale_from_ruler(ruler, [given.ruler] if given.ruler else [], clip.pixel_aspect)
        if choice := chosen.get(index):  # a reader's word, also where it is about the ruler
            regions[index] = replace(region.offered(choice.scale, "review"), scale_source=choice.source)
        elif isinstance(found, Scale):
            regions[index] = region.offered(found, "ruler")
        elif region.scale is None:
            regions[index] = replace(region, flags=(*region.flags, found.flag)) if found else region
            message = message or (f"it has no scale yet; {found.message}" if found else NO_SCALE)
    return Prepared(replace(clip, regions=tuple(regions)), screen.areas, rulers, message)


def _keeping_first_frame(clip: Clip) -> Clip:
    """The first frame is looked at for views, for a ruler, to be measured and to be drawn, but decoded once."""

    @cache
    def first() -> GreyHW:
        return frame_at(clip, 0)

    def frames() -> Iterator[Frame]:
        if clip.frame_count == 1:
            yield Frame(0, clip.times_s[0] if clip.times_s else None, first)
            return
        for frame in clip.frames():
            yield frame if frame.index else replace(frame, decode=first)

    return replace(clip, frames=frames)
