"""urodynamics.csv: each frame that has a place in a pressure trace, with the wall's mechanics there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from bladderwall.labels import LABELS
from bladderwall.results.store import Store
from bladderwall.tables.cells import number, scan_cells
from bladderwall.tables.spreadsheet import Row
from bladderwall.tables.ultrasound import RegionSummary
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.urodynamics import mechanics
from bladderwall.urodynamics.joining import Joiner
from bladderwall.urodynamics.trace import CHANNELS, Floats
from bladderwall.vocabulary import Flag

_MEASURED = ("area_mm2", "bwt_mm", "perimeter_mm")
COLUMNS = (
    *("file", "code", "region", "frame", "trace", "trace_time_s", *CHANNELS, *_MEASURED),
    *("tension_n", "stress_kpa", "perimeter_strain_percent", "review", *LABELS),
)


def by_trace(summaries: Sequence[RegionSummary]) -> dict[str, list[RegionSummary]]:
    """The regions that count in each trace, which is named by the code of its first scan."""
    found = defaultdict(list)
    for each in summaries:
        if each.scan.given.trace:
            found[each.scan.given.trace].append(each)
    return {min(each.scan.code for each in own): [r for r in own if not r.scan.rejected] for own in found.values()}


def rows(results: Store, summaries: Sequence[RegionSummary], joiner: Joiner) -> Iterator[Row]:
    for code, regions in by_trace(summaries).items():
        views = defaultdict(list)
        for each in regions:
            # Perimeters are compared within one plane, so scans that name none are kept apart.
            views[each.scan.view(each.region) or (each.scan.id, each.region)].append(each)
        for own in views.values():
            yield from (row | {"trace": code} for row in _rows_of_view(results, own, joiner))


def _rows_of_view(results: Store, regions: Sequence[RegionSummary], joiner: Joiner) -> Iterator[Row]:
    heads: list[Row] = []
    parts, moved = [], []
    for each in regions:
        frames = [
            (frame.frame, _numbers(each, frame)) for frame in results.frames(each.scan) if frame.region == each.region
        ]
        shared: Row = scan_cells(each.scan) | {"region": each.region, "view": each.scan.view(each.region)}
        heads += [dict(shared, frame=frame) for frame, _ in frames]
        parts.append(np.array([numbers for _, numbers in frames], np.float64))
        parts[-1][:, 0] = joiner.times_s(each.scan, parts[-1][:, 0])
        moved += [Flag.PROBE_MOVED in each.flags] * len(frames)
    numbers, trace = np.concatenate(parts), joiner.trace(regions[0].scan)
    order = np.argsort(numbers[:, 0], kind="stable")[: np.isfinite(numbers[:, 0]).sum()]
    if trace is None:
        return
    curves: dict[str, Floats] = dict(zip(("trace_time_s", *_MEASURED), numbers[order].T, strict=True))
    curves |= {channel: trace.at(channel, curves["trace_time_s"]) for channel in CHANNELS}
    curves["tension_n"] = mechanics.tension_n(curves["pves_cmh2o"], curves["area_mm2"])
    curves["stress_kpa"] = mechanics.stress_kpa(curves["tension_n"], curves["perimeter_mm"], curves["bwt_mm"])
    steady_mm = np.where(np.array(moved)[order], np.nan, curves["perimeter_mm"])
    curves["perimeter_strain_percent"] = mechanics.perimeter_strain_percent(
        steady_mm, curves["infused_ml"], mechanics.capacity_ml(trace)
    )
    for place, index in enumerate(order):
        yield heads[index] | {name: number(curve[place]) for name, curve in curves.items()}


def _numbers(each: RegionSummary, frame: FrameMeasurement) -> tuple[float | None, ...]:
    """A frame's time, area, wall and perimeter. Only a whole bladder has the area and the perimeter."""
    scale = each.scan.regions[each.region].at(frame.frame).scale
    if Flag.REPEATED_FRAME in frame.flags:
        return frame.time_s, None, None, None
    if frame.outline is None or scale is None or {Flag.FRONT_WALL_ONLY, Flag.CUT_BY_EDGE} & set(frame.flags):
        return frame.time_s, None, frame.bwt_mm, None
    steps_mm = (np.roll(frame.outline, 1, axis=0) - frame.outline) * (scale.x_mm, scale.y_mm)
    return frame.time_s, frame.area_mm2, frame.bwt_mm, float(np.hypot(*steps_mm.T).sum())
