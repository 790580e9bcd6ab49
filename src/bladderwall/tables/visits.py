"""visits.csv and subjects.csv: both modalities by subject. Rejected scans are counted, and weigh in no value."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median
from typing import TypeVar

from bladderwall.cohort.gaps import volume_gap, wall_gap
from bladderwall.cohort.model import Subject
from bladderwall.cohort.stages import Stage
from bladderwall.results.records import Scan
from bladderwall.tables.cells import agreed_cells, flags_of, is_rejected, joined
from bladderwall.tables.mri import OF_VISIT, walls
from bladderwall.tables.spreadsheet import Cell, Row
from bladderwall.tables.ultrasound import RegionSummary, views_disagree
from bladderwall.ultrasound.volume import measure_voiding, one_view_volume_ml
from bladderwall.urodynamics.joining import Joiner
from bladderwall.urodynamics.mechanics import compliance_ml_per_cmh2o
from bladderwall.vocabulary import Flag, Gap

T = TypeVar("T")
K = TypeVar("K")
_VALUES = (
    *("bwt_mm", "dwt_mm", "filling_ml", "frequency_mhz", "voided_bwt_mm"),
    *("volume_ml", "residual_ml", "voided_ml", "voiding_efficiency_percent", "weight_g", "compliance_ml_per_cmh2o"),
    *OF_VISIT,
)
CHANGING = tuple(name for name in _VALUES if name != "frequency_mhz")
_OF_PICTURE = (Flag.PERHAPS_PHOTO, Flag.PROBE_SIDE_UNSURE, Flag.DEPTH_CHANGED)
_COUNTS = ("scans", "unreviewed", "rejected", "not_measured")
_GAPS = ("volume_gap", "residual_gap", "bwt_gap", "estimated_volume_ml", "estimated_residual_ml")
ULTRASOUND_VISIT_COLUMNS = (*_VALUES[: -len(OF_VISIT)], *_GAPS)
VISIT_COLUMNS = (
    *("subject", "subject_code", "visit", "group", *_VALUES, "flags", *_COUNTS, "visit_code", "visit_order"),
    *_GAPS,
)
SUBJECT_COLUMNS = ("subject", "subject_code", "group", "visits", *_VALUES, "flags", *_COUNTS, "group_code")


def visit_rows(
    subjects: Sequence[Subject],
    summaries: Sequence[RegionSummary],
    volumes: Sequence[Row],
    studies: Sequence[Row],
    joiner: Joiner,
) -> list[Row]:
    def of_row(row: Row) -> tuple[str, str]:
        return str(row["subject"]), str(row["visit"])

    kept = (each for each in summaries if not each.scan.rejected)
    regions_of = _grouped(kept, lambda each: (each.scan.labels.subject, each.scan.labels.visit))
    volumes_of = _grouped(volumes, of_row)
    studies_of = _grouped((row for row in studies if not is_rejected(row)), of_row)
    rows = []
    for subject in subjects:
        for visit, scans in subject.visits.items():
            key = subject.name, visit.name
            flags = [flag for row in (*volumes_of[key], *walls(studies_of[key])) for flag in flags_of(row)]
            flags += [Flag.UNKNOWN_STAGE for each in regions_of[key] if each.stage.kind == "unknown"]
            row = _shared_cells(subject, scans) | {"visit": visit.name}
            row |= {"visit_code": visit.code, "visit_order": visit.order}
            row |= _thickness_cells(regions_of[key], flags) | _volume_cells(volumes_of[key], flags)
            if any(scan.kind != "mri" for scan in scans):
                row |= _gap_cells(row, scans, regions_of[key], volumes_of[key])
            row["compliance_ml_per_cmh2o"] = _compliance(scans, joiner, flags)
            for name, (region, column) in OF_VISIT.items():
                row[name] = _median(study[column] for study in studies_of[key] if study["region"] == region)
            rows.append(row | {"flags": joined((*flags, *subject.flags))})
    return rows


def subject_rows(subjects: Sequence[Subject], visits: Sequence[Row]) -> list[Row]:
    """Each value is the mean over the subject's visits."""
    visits_of, rows = _grouped(visits, lambda row: row["subject"]), []
    for subject in subjects:
        own = visits_of[subject.name]
        row = _shared_cells(subject, subject.scans) | {"visits": len(own)}
        for name in _VALUES:
            values = _numbers(visit[name] for visit in own)
            row[name] = fmean(values) if values else None
        rows.append(row | {"flags": joined(flag for visit in own for flag in flags_of(visit))})
    return rows


def count_cells(scans: Sequence[Scan]) -> Row:
    kept = [scan for scan in scans if not scan.rejected]
    measured = [scan for scan in kept if scan.measured]
    return {
        "scans": len(scans),
        "unreviewed": sum(scan.verdict == "unreviewed" for scan in measured),
        "rejected": len(scans) - len(kept),
        "not_measured": len(kept) - len(measured),
    }


def _shared_cells(subject: Subject, scans: Sequence[Scan]) -> Row:
    stating = [scan for scan in scans if not scan.rejected] or scans
    return agreed_cells(stating) | count_cells(scans) | {"subject": subject.name, "group": subject.group}


def _thickness_cells(regions: Sequence[RegionSummary], flags: list[str]) -> Row:
    full, voided = _regions_by_stage(regions)
    full, voided = ([each for each in stage if each.summary.frames_with_wall] for stage in (full, voided))
    flags += [Flag.DOUBTFUL for each in regions if each.status == "doubtful"]
    flags += [flag for each in regions for flag in each.flags if flag in _OF_PICTURE]
    flags += [Flag.WALL_UNCERTAIN for each in full if each.best and Flag.WALL_UNCERTAIN in each.best.flags]
    if views_disagree(full) or views_disagree(voided):
        flags.append(Flag.VIEWS_DISAGREE)
    layouts = [each.scan.outcome.layout for each in full]
    return {
        "bwt_mm": _median(each.median("bwt_mm") for each in full),
        "dwt_mm": _median(each.median("dwt_mm") for each in full),
        "filling_ml": _median(each.stage.filling_ml for each in full),
        "frequency_mhz": _median(layout.frequency_mhz for layout in layouts if layout),
        "voided_bwt_mm": _median(each.median("bwt_mm") for each in voided),
    }


def _volume_cells(volumes: Sequence[Row], flags: list[str]) -> Row:
    full, voided = ([row for row in stage if row.get("volume_ml")] for stage in _pairs_by_stage(volumes))
    full_ml, residual_ml = (_median(row["volume_ml"] for row in stage) for stage in (full, voided))
    cells: Row = {"volume_ml": full_ml, "residual_ml": residual_ml, "voided_ml": None}
    cells |= {"voiding_efficiency_percent": None, "weight_g": _median(row.get("weight_g") for row in full)}
    if full_ml is not None and residual_ml is not None and full[0]["stage"] == "full":
        voiding = measure_voiding(full_ml, residual_ml)
        cells |= {"voided_ml": voiding.voided_ml, "voiding_efficiency_percent": voiding.efficiency_percent}
        flags += voiding.flags
    return cells


def _compliance(scans: Sequence[Scan], joiner: Joiner, flags: list[str]) -> float | None:
    traces = {joiner.trace(scan) for scan in scans if not scan.rejected}
    fillings = [trace for trace in traces if trace and {"infused_ml", "pdet_cmh2o"} <= trace.channels.keys()]
    compliance = _median(map(compliance_ml_per_cmh2o, fillings))
    if fillings and compliance is None:
        flags.append(Flag.NO_COMPLIANCE)
    return compliance


def _gap_cells(row: Row, scans: Sequence[Scan], regions: Sequence[RegionSummary], volumes: Sequence[Row]) -> Row:
    cells: Row = {"bwt_gap": wall_gap(scans) if row["bwt_mm"] is None else None}
    stages = zip(("volume", "residual"), _pairs_by_stage(volumes), _regions_by_stage(regions), strict=True)
    for name, pairs, views in stages:
        if row[f"{name}_ml"] is None:
            flags = [flag for pair in pairs for flag in flags_of(pair)]
            cells[f"{name}_gap"] = gap = volume_gap(scans, flags, voided=name == "residual")
            if gap in (Gap.NO_SAGITTAL, Gap.NO_TRANSVERSE, Gap.NO_VIEW, Gap.REJECTED):
                bests = filter(None, (each.best for each in views))
                cells[f"estimated_{name}_ml"] = _median(one_view_volume_ml(each.area_mm2, each.flags) for each in bests)
    return cells


def _regions_by_stage(regions: Sequence[RegionSummary]) -> tuple[list[RegionSummary], list[RegionSummary]]:
    return _by_stage(regions, lambda each: each.stage)


def _pairs_by_stage(volumes: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    return _by_stage(volumes, lambda row: Stage.of(str(row["stage"]), _median([row.get("filling_ml")])))


def _by_stage(items: Sequence[T], stage: Callable[[T], Stage]) -> tuple[list[T], list[T]]:
    """Those of the bladder at its fullest, and those after voiding. The wall thins as it fills, so stages never mix."""
    kinds = _grouped(items, lambda item: stage(item).kind)
    fullest = kinds["full"] or kinds["filling"] or kinds["unstated"]
    fillings_ml = set(_numbers(stage(item).filling_ml for item in fullest))
    if len(fillings_ml) > 1:
        fullest = [item for item in fullest if stage(item).filling_ml == max(fillings_ml)]
    return fullest, kinds["voided"]


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> defaultdict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _numbers(cells: Iterable[Cell]) -> list[float]:
    return [cell for cell in cells if isinstance(cell, int | float)]


def _median(cells: Iterable[Cell]) -> float | None:
    values = _numbers(cells)
    return median(values) if values else None
