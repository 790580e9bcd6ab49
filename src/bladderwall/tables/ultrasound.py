"""regions.csv, which sums up each region of each ultrasound scan, frames.csv, and profiles.csv."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, groupby

import numpy as np

from bladderwall.cohort.model import stage_of
from bladderwall.cohort.stages import Stage
from bladderwall.columns import AREA, DETRUSOR, OF_FRAME, STRAIN, WALL, WALL_DEPTH
from bladderwall.labels import LABELS
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.scale import Scale
from bladderwall.tables.cells import REVIEW, counts, joined, number, scan_cells
from bladderwall.tables.spreadsheet import Row
from bladderwall.ultrasound.records import Caliper, FrameMeasurement, Wall
from bladderwall.ultrasound.timeseries import ClipSummary, Curve, Spread
from bladderwall.ultrasound.volume import walls_differ
from bladderwall.urodynamics.joining import Joiner
from bladderwall.urodynamics.trace import CHANNELS
from bladderwall.vocabulary import Flag, Status, best_status

SITE_COLUMNS = tuple(each.variant(site) for each in (WALL, DETRUSOR) for site in ("left", "middle", "right", "mean"))
_MEASURED = tuple(each.column for each in OF_FRAME)
_TWINNED = tuple(each.column for each in OF_FRAME if each != WALL_DEPTH)
"""These have a twin with the automatic value."""
_LAYERS = (WALL, DETRUSOR)
_SPREAD = (AREA, *_LAYERS, STRAIN)
_MEDIANS = tuple(
    column for each in OF_FRAME for column in ((each.column, each.variant("sd")) if each in _LAYERS else (each.column,))
)
SUMMARY_COLUMNS = (
    *("mm_per_pixel_x", "mm_per_pixel_y", "scale_source", "ruler_step_px", "frequency_mhz"),
    *("frames", "frames_with_bladder", "frames_with_wall", "repeated_frames", "duration_s", "best_frame"),
    *(*_MEDIANS, "quality", "flags", *(each.variant("mean") for each in _LAYERS)),
    *(each.variant(end) for each in _SPREAD for end in ("low", "high")),
    *("micromotion", "micromotion_amplitude_mm", "micromotion_cycles_per_minute", "micromotion_p_value"),
    *("counts", *(f"auto_{name}" for name in _TWINNED)),
)
FRAME_COLUMNS = (
    *("file", "code", "region", "frame", "time_s", "status", *_MEASURED, "flags", "quality"),
    *(*(each.variant("sd") for each in _LAYERS), *SITE_COLUMNS, "strain_percent", "counts", "corrected_by"),
    *(*(f"auto_{name}" for name in ("status", *_TWINNED)), "review", "frequency_mhz", *LABELS, *CHANNELS),
)
REGION_COLUMNS = ("file", "code", "region", "status", *SUMMARY_COLUMNS, *REVIEW, *LABELS)
PROFILE_COLUMNS = ("file", "code", "region", "frame", "position_mm", "bwt_mm", "counts")
_PROFILE_STEP_MM = 2.0


@dataclass(frozen=True, eq=False)
class RegionSummary:
    """The numbers of one region. Its outlines stay in the store, apart from the best one."""

    scan: Scan
    region: int
    status: Status
    summary: ClipSummary
    automatic: ClipSummary | None
    best: FrameMeasurement | None
    times_s: Curve
    strain_percent: Curve | None
    flags: tuple[str, ...]
    infused_ml: float | None

    @property
    def scale(self) -> Scale | None:
        return self.scan.regions[self.region].scale

    @property
    def stage(self) -> Stage:
        """A scan that states none takes its filling from its pressure trace."""
        stated = stage_of(self.scan)
        return Stage.of("", self.infused_ml) if stated.kind == "unstated" else stated

    def median(self, name: str) -> float | None:
        return self.summary.median(name)

    @cached_property
    def cells(self) -> Row:
        """Those that files.csv and regions.csv share."""
        return _summary_cells(self)


def is_untouched(scan: Scan) -> bool:
    """Whether the values that count are those of the newest automatic run."""
    return not (scan.corrected or scan.automatic.doubtful_regions) and scan.outcome.values == scan.automatic.values


def summarise_regions(results: Store, scan: Scan, joiner: Joiner) -> Iterator[RegionSummary]:
    if scan.outcome.values is None or not scan.regions:
        return
    doubtful = scan.automatic.doubtful_regions
    newest = None if is_untouched(scan) else results.tallies(scan, automatic=True, vouched=doubtful)
    for index, (region, tally) in enumerate(zip(scan.regions, results.tallies(scan), strict=True)):
        summary = tally.summary()
        automatic = summary if newest is None else newest[index].summary() if newest[index].best else None
        curves = tally.curves()
        strain_percent = curves[STRAIN.column] if summary.frames > 1 else None
        moved = (Flag.PROBE_MOVED,) if summary.probe_moved else ()
        flags = tuple(dict.fromkeys((*region.flags, *tally.flags, *moved, *joiner.flags(scan, curves["time_s"]))))
        trace = joiner.trace(scan)
        infused = Spread.of(trace.at("infused_ml", joiner.times_s(scan, curves["time_s"]))) if trace else None
        yield RegionSummary(
            scan,
            index,
            best_status(+tally.statuses),
            summary,
            automatic,
            tally.best if tally.merit else None,
            curves["time_s"].copy(),
            strain_percent,
            flags,
            infused.median if infused else None,
        )


def wall_cells(wall: Wall | None) -> Row:
    """A wall's uncertainties, and its three sites with their mean, which needs all three."""
    if wall is None:
        return {}
    sites = (*_at_sites(wall.sites, "bwt_mm"), *_at_sites(wall.sites, "dwt_mm"))
    return dict(zip(SITE_COLUMNS, sites, strict=True), bwt_sd_mm=wall.bwt_sd_mm, dwt_sd_mm=wall.dwt_sd_mm)


def _at_sites(sites: Sequence[Caliper | None], name: str) -> list[float | None]:
    values = [getattr(site, name, None) for site in sites]
    measured = [value for value in values if value is not None]
    return [*values, sum(measured) / 3 if len(measured) == 3 else None]


def _summary_cells(each: RegionSummary) -> Row:
    summary, layout, best = each.summary, each.scan.outcome.layout, each.best
    assert layout
    ruler = layout.rulers[each.region] if layout.rulers else None
    row = wall_cells(best.wall if best else None) | {
        "region": each.region,
        "view": each.scan.view(each.region),
        "mm_per_pixel_x": each.scale.x_mm if each.scale else None,
        "mm_per_pixel_y": each.scale.y_mm if each.scale else None,
        "scale_source": layout.regions[each.region].scale_source,
        "ruler_step_px": ruler.step_px if ruler else None,
        "frequency_mhz": layout.frequency_mhz,
        "flags": joined(each.flags),
    }
    if each.status == "doubtful":
        row["counts"] = "none"
    for name in ("frames", "frames_with_bladder", "frames_with_wall", "repeated_frames", "duration_s", "best_frame"):
        row[name] = getattr(summary, name)
    row |= {name: each.median(name) for name in (*_MEASURED, "quality")}
    if each.automatic:
        row |= {f"auto_{name}": each.automatic.median(name) for name in _TWINNED}
    for quantity in _SPREAD:
        if summary.frames > 1 and (spread := summary.spreads[quantity.column]):
            row |= {quantity.variant("low"): spread.low, quantity.variant("high"): spread.high}
    if motion := summary.micromotion:
        row["micromotion"] = motion.verdict
        row |= {f"micromotion_{k}": getattr(motion, k) for k in ("amplitude_mm", "cycles_per_minute", "p_value")}
    return row


def region_rows(summaries: Sequence[RegionSummary]) -> Iterator[Row]:
    for each in summaries:
        yield scan_cells(each.scan) | each.cells | {"status": each.status}


def frame_rows(results: Store, summaries: Sequence[RegionSummary], joiner: Joiner) -> Iterator[Row]:
    for _, group in groupby(summaries, key=lambda each: each.scan.id):
        regions = list(group)
        scan = regions[0].scan
        assert scan.outcome.layout
        untouched = is_untouched(scan)
        shared: Row = scan_cells(scan) | {"frequency_mhz": scan.outcome.layout.frequency_mhz}
        of_region: list[Row] = [shared | {"region": each.region, "view": scan.view(each.region)} for each in regions]
        strains = [iter(() if each.strain_percent is None else each.strain_percent) for each in regions]
        region_flags = [region.flags for region in scan.regions]
        pressures = [_pressure_cells(each, joiner) for each in regions]
        for measured in results.frames(scan):
            frame, region = measured.frame, measured.region
            edit = scan.corrections.get((frame, region))
            row = of_region[region] | wall_cells(measured.wall) | next(pressures[region], {})
            row.update(
                frame=frame,
                time_s=measured.time_s,
                flags=joined(measured.flags + region_flags[region]),
                quality=measured.quality,
                strain_percent=number(next(strains[region], np.nan)),
                counts="none" if measured.candidate else counts(scan, corrected=edit is not None),
                corrected_by=edit.reader if edit else "",
            )
            automatic = measured if untouched else results.frame(scan, frame, region, automatic=True)
            row |= {name: getattr(measured, name) for name in ("status", *_MEASURED)}
            if automatic:
                values = automatic.vouched()
                row |= {f"auto_{name}": getattr(values, name) for name in _TWINNED} | {"auto_status": automatic.status}
            yield row


def _pressure_cells(each: RegionSummary, joiner: Joiner) -> Iterator[Row]:
    if trace := joiner.trace(each.scan):
        times_s = joiner.times_s(each.scan, each.times_s)
        for values in zip(*(trace.at(channel, times_s) for channel in CHANNELS), strict=True):
            yield dict(zip(CHANNELS, map(number, values), strict=True))


def profile_rows(summaries: Sequence[RegionSummary]) -> Iterator[Row]:
    """The best frame's wall at even steps, from where `bwt_mm` is measured to each end."""
    for each in summaries:
        best, scan = each.best, each.scan
        scale = scan.regions[each.region].at(best.frame).scale if best else None
        if scan.rejected or best is None or best.wall is None or scale is None or len(best.wall.outer) < 2:
            continue
        size = np.array([scale.x_mm, scale.y_mm])
        outer, inner = best.wall.outer * size, best.wall.inner * size
        middle = (outer + inner) / 2
        along_mm = np.concatenate([[0], np.hypot(*np.diff(middle, axis=0).T).cumsum()])
        along_mm -= along_mm[np.hypot(*(middle - best.wall.sites[1].wall.mean(axis=0) * size).T).argmin()]
        steps = np.arange(-int(-along_mm[0] / _PROFILE_STEP_MM), int(along_mm[-1] / _PROFILE_STEP_MM) + 1)
        positions_mm = steps * _PROFILE_STEP_MM
        thickness_mm = np.interp(positions_mm, along_mm, np.hypot(*(outer - inner).T))
        shared: Row = {"file": scan.file, "code": scan.code, "region": each.region, "frame": best.frame}
        shared["counts"] = counts(scan, corrected=(best.frame, each.region) in scan.corrections)
        for position_mm, bwt_mm in zip(positions_mm.tolist(), thickness_mm.tolist(), strict=True):
            yield dict(shared, position_mm=position_mm, bwt_mm=bwt_mm)


def views_disagree(views: Sequence[RegionSummary]) -> bool:
    """Whether the walls of some views of one bladder, at one filling, cannot all be right."""
    walls = [(each.median("bwt_mm"), each.best) for each in views if each.summary.frames_with_wall]
    known = [(mm, best.wall.bwt_sd_mm if best and best.wall else None) for mm, best in walls if mm is not None]
    return any(walls_differ(*first, *second) for first, second in combinations(known, 2))
