"""curves.csv, with a row for each MRI study, region and time point, and studies.csv, which sums each curve up."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, fields

from bladderwall.labels import LABELS
from bladderwall.mri.records import GROWTH_REGION, Curve, Statistics, Study, ValuesT
from bladderwall.mri.statistics import peak_time_point
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.tables.cells import REVIEW, joined, number, scan_cells
from bladderwall.tables.spreadsheet import Row
from bladderwall.tables.ultrasound import is_untouched
from bladderwall.vocabulary import Flag

_LABELS = tuple(label for label in LABELS if label != "view")
_CURVES = (
    *("volume_ml", "signal", "enhancement_percent"),
    *("uncorrected_signal", "uncorrected_percent", "sensitivity_points", "thickness_mm"),
    *("muscle_ratio", "delta_r1_per_s", "concentration_mmol_l"),
)
_AUTOMATIC = ("volume_ml", "enhancement_percent", "thickness_mm", "delta_r1_per_s", "concentration_mmol_l")
_AT_PEAK = ("muscle_ratio", "delta_r1_per_s", "concentration_mmol_l")
_AUTOMATIC_SUMMARY = ("peak_percent", "last_volume_ml", "last_thickness_mm")
_ACQUISITION = ("pulse_sequence", "tr_s", "te_s", "flip_deg", "field_t", "relaxivity")
CURVE_COLUMNS = (
    *("file", "code", "time_point", "time_s", "region", *_CURVES, "doubtful_slices", "flags", "status"),
    *("counts", *(f"auto_{name}" for name in _AUTOMATIC), "review", *_LABELS),
)
STUDY_COLUMNS = (
    *("file", "code", "region", *(each.name for each in fields(Statistics))),
    *("first_volume_ml", "last_volume_ml", "first_thickness_mm", "last_thickness_mm"),
    *("uncorrected_peak_percent", *_AT_PEAK, "t1_s", "t1_source", *_ACQUISITION),
    *("time_points", "baseline", "doubtful_slices", "flags", "status"),
    *("counts", "corrected_by", *(f"auto_{name}" for name in _AUTOMATIC_SUMMARY), *REVIEW, *_LABELS),
)
OF_VISIT = {
    **{f"{region}_peak_percent": (region, "peak_percent") for region in ("wall", "anterior", "posterior")},
    "wall_delta_r1_per_s": ("wall", "delta_r1_per_s"),
    "wall_concentration_mmol_l": ("wall", "concentration_mmol_l"),
    "wall_muscle_ratio": ("wall", "muscle_ratio"),
    "mri_lumen_ml": ("lumen", "last_volume_ml"),
    "mri_wall_mm": ("wall", "last_thickness_mm"),
    "growth_ml": (GROWTH_REGION, "last_volume_ml"),
}
"""Each of MRI's columns in visits.csv, with the region and the column of studies.csv that it is the median of."""


def walls(studies: Iterable[Row]) -> list[Row]:
    """One row for each study. Its flags are the study's, whereas those of another region may be its own alone."""
    return [row for row in studies if row["region"] == "wall"]


def _studies(results: Store, scans: Sequence[Scan]) -> Iterator[tuple[Row, Study, Study | None]]:
    """Each study's shared cells, the newest values, which count if its status is `ok`, and the automatic ones."""
    for scan in scans:
        if scan.kind == "mri" and scan.status != "no_bladder" and (study := results.study(scan)):
            shared = scan_cells(scan) | {"status": scan.status}
            shared["corrected_by"] = scan.last_correction.reader if scan.last_correction else ""
            yield shared, study, study if is_untouched(scan) else results.study(scan, automatic=True)


def _regions(shared: Row, study: Study) -> Iterator[tuple[str, Row, Curve | None]]:
    """Each region's own cells, and its curve if that counts."""
    counts = shared["status"] == "ok"
    flags = [flag for flag in study.flags if flag != Flag.DOUBTFUL] + ([] if counts else [Flag.DOUBTFUL])
    for region, curve in study.curves.items():
        yield region, shared | {"region": region, "flags": joined((*flags, *curve.flags))}, curve if counts else None


def curve_rows(results: Store, scans: Sequence[Scan]) -> Iterator[Row]:
    for shared, study, automatic in _studies(results, scans):
        doubtful, regions = [time for time, _ in study.tracking.doubtful_slices], list(_regions(shared, study))
        for time in range(len(study.tracking.labels)):
            moment: Row = {"time_point": time, "time_s": study.times_s[time] if study.times_s else None}
            for region, row, curve in regions:
                row = row | moment | {"doubtful_slices": doubtful.count(time)}
                if curve:
                    row |= {name: _at(getattr(curve, name), time) for name in _CURVES}
                if automatic and region in automatic.curves:
                    row |= {f"auto_{name}": _at(getattr(automatic.curves[region], name), time) for name in _AUTOMATIC}
                yield row


def study_rows(results: Store, scans: Sequence[Scan]) -> Iterator[Row]:
    """Every row has a cell for each value, since the visits are worked out from these."""
    for shared, study, automatic in _studies(results, scans):
        shared |= {name: getattr(study.acquisition, name) for name in _ACQUISITION}
        shared |= {"time_points": len(study.tracking.labels), "doubtful_slices": len(study.tracking.doubtful_slices)}
        shared["baseline"] = " ".join(map(str, study.baseline)) if study.is_dynamic else None
        for region, row, curve in _regions(shared, study):
            row = dict.fromkeys(STUDY_COLUMNS) | row | (_summary(study, curve) if curve else {})
            if automatic and region in automatic.curves:
                summary = _summary(automatic, automatic.curves[region])
                row |= {f"auto_{name}": summary[name] for name in _AUTOMATIC_SUMMARY}
            yield row


def _summary(study: Study, curve: Curve) -> Row:
    row: Row = asdict(curve.statistics) | {"t1_s": curve.t1_s, "t1_source": curve.t1_source}
    first = study.baseline[0] if Flag.STARTS_UNSTEADY in study.flags else 0
    for name in ("volume_ml", "thickness_mm"):
        row |= {f"first_{name}": _at(getattr(curve, name), first), f"last_{name}": _at(getattr(curve, name), -1)}
    start, peak = study.baseline[-1], curve.peak_time_point if study.is_dynamic else 0
    row["uncorrected_peak_percent"] = _at(curve.uncorrected_percent, peak_time_point(curve.uncorrected_percent, start))
    return row | {name: _at(getattr(curve, name), peak) for name in _AT_PEAK}


def _at(values: ValuesT | None, time: int | None) -> float | None:
    return None if values is None or time is None or time >= len(values) else number(values[time])
