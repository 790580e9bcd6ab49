"""A clip's area, thickness and strain over time, with the verdict on micromotion."""

from collections.abc import Sequence

import cv2
import numpy as np

from bladderwall.figures.charts import COLOURS, Chart, Line, Panel, sketch
from bladderwall.results.records import Scan
from bladderwall.ultrasound.micromotion import Micromotion
from bladderwall.ultrasound.timeseries import Tally
from bladderwall.vocabulary import Flag


def is_clip(scan: Scan) -> bool:
    return scan.kind == "ultrasound" and scan.outcome.layout is not None and scan.outcome.layout.frame_count > 1


def clip_chart(tallies: Sequence[Tally]) -> Chart:
    """The chart of a clip, from the tally of each of its regions. Frozen frames leave a gap."""
    regions = [tally.curves() for tally in tallies]
    timed = all(np.isfinite(curves["time_s"]).all() for curves in regions)
    scaled = all(np.isfinite(curves["area_mm2"]).any() for curves in regions if np.isfinite(curves["area_px"]).any())
    areas, walls, strains, notes = [], [], [], []
    for index, (tally, curves) in enumerate(zip(tallies, regions, strict=True)):
        x, shown = curves["time_s"] if timed else curves["frame"] + 1, np.where(curves.moving, 1.0, np.nan)
        which = f" in region {index}" if len(regions) > 1 else ""
        first, second = (COLOURS[(2 * index + step) % len(COLOURS)] for step in (0, 1))
        area = curves["area_mm2"] / 100 if scaled else curves["area_px"]
        areas.append(Line(f"lumen{which}", x, shown * area, first))
        walls.append(Line(f"whole wall{which}", x, shown * curves["bwt_mm"], first))
        if np.isfinite(curves["dwt_mm"]).any():
            walls.append(Line(f"detrusor{which}", x, shown * curves["dwt_mm"], second))
        strains.append(Line(f"wall{which}", x, shown * curves["strain_percent"], first))
        if micromotion := tally.summary().micromotion:
            notes.append(f"Micromotion{which}: {_finding(micromotion)}")
        if curves.probe_moved:
            notes.append(f"No strain{which}: the probe seems to have moved")
    largest = max(float(np.nan_to_num(line.y).max(initial=1)) for line in areas)
    what = "Area in view" if any(Flag.FRONT_WALL_ONLY in tally.flags for tally in tallies) else "Lumen area"
    panels = (
        Panel(f"{what} ({'cm²' if scaled else 'pixels'})", tuple(areas), least_span=largest / 10),
        Panel("Wall thickness (mm)", tuple(walls), least_span=0.5),
        Panel("Wall strain (%)", tuple(strains), least_span=10),
    )
    return Chart("Time (s)" if timed else "Frame", panels, tuple(notes))


def clip_curves_png(tallies: Sequence[Tally]) -> bytes:
    return cv2.imencode(".png", sketch(clip_chart(tallies), 760, 520).picture)[1].tobytes()


def _finding(found: Micromotion) -> str:
    """Numbers are given only for a rhythm that stands out, since otherwise they describe noise."""
    if found.verdict != "present" or found.p_value is None:
        return found.message
    chance = "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.3f}"
    return f"amplitude {found.amplitude_mm:.2f} mm at {found.cycles_per_minute:.1f} cycles a minute ({chance})"
