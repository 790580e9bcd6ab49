"""Scans put straight into a store, with shapes and thicknesses that a test chooses."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bladderwall.contours.outlines import area_px
from bladderwall.labels import Labels
from bladderwall.methods import Provenance
from bladderwall.pipeline.ultrasound import clip_outcome
from bladderwall.results.encoding import pack_frame
from bladderwall.results.records import Given, Layout, Outcome, Scan, Source
from bladderwall.scale import Scale
from bladderwall.scans import Box, Region
from bladderwall.ultrasound.records import Caliper, FrameMeasurement, Wall
from bladderwall.ultrasound.timeseries import tally_regions

SCALE = Scale(0.5, 0.5)


def frame(width_mm=80, height_mm=60, bwt_mm=3.0, *, index=0, region=0, time_s=None, flags=()):
    """An elliptical bladder at `SCALE`, whose wall is 10% thinner at the left site and 40% thicker at the right."""
    turn = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    outline = np.column_stack([150 + width_mm * np.cos(turn), 150 + height_mm * np.sin(turn)]).astype(np.float32)
    top = 150 - height_mm
    sites = tuple(
        Caliper(np.float32([[x, top - 2 * share * bwt_mm], [x, top]]), share * bwt_mm)
        for x, share in ((130, 0.9), (150, 1.0), (170, 1.4))
    )
    outer, inner = np.stack([site.wall for site in sites], axis=1)
    wall = Wall(bwt_mm, 0.2, None, None, top / 2, sites, outer, inner)
    area = area_px(outline)
    return FrameMeasurement(region, index, time_s, outline, area, area / 4, wall, 0.9, flags)


def outcome(results, frames, *, scale=SCALE, model="first"):
    regions = (Region(Box(0, 0, 300, 300), scale, "regions"),) * (1 + frames[-1].region)
    layout = Layout(300, 300, 1 + frames[-1].frame, regions, frequency_mhz=5.0)
    values = results.values.new(frames=map(pack_frame, frames))
    return Outcome("ok", "", layout, Provenance("0.1.0", "auto", {"lumen": model}), 0.9, values=values)


def add_scan(results, file, *frames, **labels):
    source = Source(Path(file), (Path(file),), "picture", "", file, results.folder)
    with results.changing():
        automatic = outcome(results, frames or [frame()])
        return results.save(Scan(0, file, "ultrasound", source, Given(Labels(**labels)), automatic))


def add_judged(results, file, *frames, **labels):
    """As `add_scan`, with the status, flags and quality that a run would give these frames."""
    scan = add_scan(results, file, *frames, **labels)
    made = scan.automatic
    judged = clip_outcome(list(tally_regions(frames).values()), made.layout, made.provenance)
    return results.save(replace(scan, automatic=replace(judged, values=made.values)))
