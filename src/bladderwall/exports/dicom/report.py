"""DICOM measurement reports (TID 1500), with the outlines and caliper lines that viewers draw."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from bladderwall.contours.outlines import from_mask
from bladderwall.exports.dicom import terms
from bladderwall.exports.dicom.sources import SourceImage
from bladderwall.mri.records import GROWTH, GROWTH_REGION, LUMEN, REGIONS, WALL, Curve, Study
from bladderwall.results.records import Scan
from bladderwall.scans import PointsN2
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.vocabulary import Flag

_SERIES_NUMBER = 8999
_SEGMENTS = {"lumen": LUMEN, "wall": WALL, GROWTH_REGION: GROWTH}
_FINDINGS = {**dict.fromkeys(REGIONS, terms.WALL), "lumen": terms.LUMEN, GROWTH_REGION: terms.GROWTH}
_MRI_OUTLINE_POINTS = 64


def ultrasound_report(scan: Scan, source: SourceImage, frames: Sequence[FrameMeasurement]) -> Dataset:
    """For each frame and region, a group for the lumen and, where it was measured, one for the front wall."""
    groups = [group for measured in frames for group in _frame_groups(scan, source, measured)]
    return _report(scan, groups, [source.dataset])


def mri_report(
    scan: Scan, sources: Sequence[Sequence[SourceImage]], study: Study, segmentations: Mapping[int, Dataset]
) -> Dataset:
    """For each time point, a group for each region's curve, and one with the bladder's outline on each slice."""
    tracked = {name: generate_uid() for name in (*study.curves, "outline")}
    flags = [flag for flag in study.flags if flag != Flag.DOUBTFUL]  # only a study that counts is exported
    groups: list[Any] = []
    for time, segmentation in segmentations.items():

        def shared(name: str, own_flags: Sequence[str] = (), time: int = time) -> dict[str, Any]:
            context = sr.TimePointContext(str(time), time_point_order=time + 1)
            return {**_about(scan, name, (*flags, *own_flags), tracked[name]), "time_point_context": context}

        labels, time_s = study.tracking.labels[time], study.times_s[time] if study.times_s else None
        for name, curve in study.curves.items():
            measurements = [*_curve_at(curve, time), *_measured(terms.TIME, time_s, terms.SECONDS)]
            details = {**shared(name, curve.flags), "finding_type": _FINDINGS.get(name, terms.DRAWN_REGION)}
            if name not in _FINDINGS:  # a reader may draw anywhere
                del details["finding_sites"]
            if name in _SEGMENTS:
                series = sr.SourceSeriesForSegmentation(sources[time][0].dataset.SeriesInstanceUID)
                uids = segmentation.SOPClassUID, segmentation.SOPInstanceUID
                segment = sr.ReferencedSegment(*uids, _SEGMENTS[name], source_series=series)
                kind, details = (
                    sr.VolumetricROIMeasurementsAndQualitativeEvaluations,
                    {**details, "referenced_segment": segment},
                )
                groups.append(kind(measurements=measurements, **details))
            else:
                groups.append(sr.MeasurementsAndQualitativeEvaluations(measurements=measurements, **details))
        regions = [
            _region(outline, source, source.frame)
            for source, picture in zip(sources[time], labels, strict=True)
            if (outline := from_mask(picture > 0, _MRI_OUTLINE_POINTS)) is not None
        ]
        groups.append(
            sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
                referenced_regions=regions, finding_type=terms.BLADDER, **shared("outline")
            )
        )
    files = {source.dataset.SOPInstanceUID: source.dataset for volume in sources for source in volume}
    return _report(scan, groups, [*files.values(), *segmentations.values()])


def _curve_at(curve: Curve, time: int) -> Iterator[sr.Measurement]:
    for name, values, unit in (
        (terms.VOLUME, curve.volume_ml, terms.ML),
        (terms.WALL_THICKNESS, curve.thickness_mm, terms.MM),
        (terms.SIGNAL, curve.signal, terms.ARBITRARY),
        (terms.ENHANCEMENT, curve.enhancement_percent, terms.PERCENT),
        (terms.UNCORRECTED_ENHANCEMENT, curve.uncorrected_percent, terms.PERCENT),
        (terms.MUSCLE_RATIO, curve.muscle_ratio, terms.RATIO),
        (terms.DELTA_R1, curve.delta_r1_per_s, terms.PER_SECOND),
        (terms.CONCENTRATION, curve.concentration_mmol_l, terms.MMOL_L),
    ):
        yield from _measured(name, None if values is None else values[time], unit)


def _frame_groups(scan: Scan, source: SourceImage, measured: FrameMeasurement) -> Iterator[Any]:
    assert measured.outline is not None
    place = f"frame {measured.frame} region {measured.region}"
    flags = (*scan.regions[measured.region].flags, *measured.flags)
    area, unit = (measured.area_px, terms.PIXELS) if measured.area_mm2 is None else (measured.area_mm2, terms.MM2)
    yield sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        referenced_region=_region(measured.outline, source, measured.frame),
        finding_type=terms.LUMEN,
        measurements=[*_measured(terms.AREA, area, unit), *_measured(terms.TIME, measured.time_s, terms.SECONDS)],
        **_about(scan, f"lumen {place}", flags),
    )
    if wall := measured.wall:
        middle, image = wall.sites[1], _image(source, measured.frame)

        def line(ends: PointsN2 | None) -> list[sr.CoordinatesForMeasurement] | None:
            return None if ends is None else [sr.CoordinatesForMeasurement("POLYLINE", _corner_based(ends), image)]

        yield sr.MeasurementsAndQualitativeEvaluations(
            finding_type=terms.WALL,
            measurements=[
                *_measured(terms.WALL_THICKNESS, wall.bwt_mm, terms.MM, referenced_coordinates=line(middle.wall)),
                *_measured(
                    terms.DETRUSOR_THICKNESS, wall.dwt_mm, terms.MM, referenced_coordinates=line(middle.detrusor)
                ),
                *_measured(terms.DEPTH, wall.depth_mm, terms.MM),
            ],
            **_about(scan, f"wall {place}", flags),
        )


def _about(scan: Scan, name: str, flags: Sequence[str], tracking_uid: str | None = None) -> dict[str, Any]:
    """What every group says: what it is of, whether a person has accepted it, and why it may need care."""
    tracking = sr.TrackingIdentifier(uid=tracking_uid or generate_uid(), identifier=name)
    return {"tracking_identifier": tracking, **_site_and_notes(scan.verdict, tuple(flags))}


@lru_cache
def _site_and_notes(verdict: str, flags: tuple[str, ...]) -> dict[str, Any]:
    notes = [(terms.REVIEW, verdict), *((terms.FLAG, str(flag)) for flag in dict.fromkeys(flags))]
    return {
        "finding_sites": [sr.FindingSite(terms.BLADDER)],
        "qualitative_evaluations": [sr.QualitativeEvaluation(kind, terms.own_term(word)) for kind, word in notes],
    }


def _measured(name: Code, value: float | None, unit: Code, **details: Any) -> list[sr.Measurement]:
    """The measurement, or nothing for a value that was not measured."""
    return [] if value is None or not math.isfinite(value) else [sr.Measurement(name, float(value), unit, **details)]


def _region(outline: PointsN2, source: SourceImage, frame: int) -> sr.ImageRegion:
    return sr.ImageRegion("POLYLINE", _corner_based(np.vstack([outline, outline[:1]])), _image(source, frame))


def _image(source: SourceImage, frame: int) -> sr.SourceImageForRegion:
    dataset = source.dataset
    return sr.SourceImageForRegion(dataset.SOPClassUID, dataset.SOPInstanceUID, source.frame_numbers(frame))


def _corner_based(points: PointsN2) -> Any:
    """DICOM counts from the top left corner of the first pixel, not from its centre."""
    return np.maximum(points.astype(np.float64) + 0.5, 0)


def _report(scan: Scan, groups: Sequence[Any], evidence: Sequence[Dataset]) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(
        generate_uid(entropy_srcs=[terms.NAME]), name=terms.NAME, model_name=terms.version_of(scan)
    )
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=terms.IMAGING,
        imaging_measurements=groups,
    )
    # highdicom would copy and search the whole tree, which takes longer than all the rest. So it is added afterwards.
    items, content[0].ContentSequence = content[0].ContentSequence, []
    report = sr.ComprehensiveSR(
        evidence,
        content[0],
        is_complete=True,
        series_description="Bladder measurements, for research use",
        **terms.new_instance(_SERIES_NUMBER),
    )
    report.add_new("ContentSequence", "SQ", items)
    return report
