"""Tracks and measures one MRI study."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from bladderwall.errors import ScanError, UsageError
from bladderwall.figures.mri import study_pictures
from bladderwall.mri.baseline import check_baseline
from bladderwall.mri.doubt import reasons
from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import Study
from bladderwall.mri.tracking import track_series, track_start
from bladderwall.pipeline.job import Finished, Job, Update
from bladderwall.reading.files import read
from bladderwall.reading.placing import flagged_for
from bladderwall.reading.start import read_start
from bladderwall.results.database import Tracked
from bladderwall.results.records import Layout, Outcome
from bladderwall.results.sources import given_series
from bladderwall.scans import Series, SliceOutline
from bladderwall.vocabulary import Cause, Flag

_MESSAGES = {
    "needs_start": ("the paper's method needs a start outline", "pass --start, or draw it in `bladderwall review`"),
    "no_bladder": ("no bladder was found", "if there is one, pass --start or outline a slice in `bladderwall review`"),
}
"""Each with its advice."""
_NOTES = (
    *(Flag.MERGED_SERIES, Flag.TIMES_UNKNOWN, Flag.STARTS_UNSTEADY, Flag.BASELINE_UNSTEADY),
    *(Flag.WALL_UNRESOLVED, Flag.READS_LOW, Flag.NO_SEQUENCE),
)
"""The flags that are also said at the end of a run."""
_WALL_NOTES = (Flag.NO_T1, Flag.T1_UNFIT, Flag.SIGNAL_SATURATED)
"""And those that say why the wall has no ΔR1."""


def track_input(job: Job, update: Callable[[Update], None]) -> Finished:
    given = job.given
    series = flagged_for(given_series(read(job.source, series=given.series), given), given.start)
    layout = Layout.of_series(series)
    update(Update(0.05))

    def progress(done: float, total: int) -> None:
        update(Update(0.8 * done / total))

    try:
        check_baseline(series, given.baseline)
        outlines = job.start or _start(given.start, series)
        if not outlines and job.method.name == "paper":
            message, advice = _MESSAGES["needs_start"]
            return Finished(Outcome("needs_start", message, layout, flags=series.flags, advice=advice))
        if job.start:
            tracking = track_series(series, outlines, method=job.method, progress=progress)
        else:
            outlines, tracking = track_start(series, outlines, method=job.method, progress=progress)
        study = measure_enhancement(series, tracking, baseline=given.baseline)
    except (ScanError, UsageError) as error:
        cause = error.cause if isinstance(error, ScanError) else Cause.OTHER
        # With its layout known, the study can still be opened and started in review.
        return Finished(Outcome("failed", error.message, layout, flags=series.flags, cause=cause, advice=error.advice))
    update(Update(0.9))
    confidence = tracking.confidence[np.isfinite(tracking.confidence)]
    message, advice = _MESSAGES.get(tracking.status) or (_doubts(study, given.start) or _notes(study), "")
    outcome = Outcome(
        status=tracking.status,
        message=message,
        advice=advice,
        layout=layout,
        provenance=job.method.provenance("mri"),
        quality=float(confidence.mean()) if confidence.size and tracking.status == "ok" else 0.0,
        flags=tuple(map(str, study.flags)),
    )
    return Finished(outcome, tracked=Tracked(outlines, study), pictures=study_pictures(series, study))


def _start(path: Path | None, series: Series) -> tuple[SliceOutline, ...]:
    try:
        return tuple(read_start(path, series)) if path else ()
    except ScanError as error:
        # Whatever is wrong with that file, the study's own is sound.
        raise ScanError(error.message, Cause.START_OUTLINE, advice=error.advice) from error


def _doubts(study: Study, start: Path | None) -> str:
    """The first reason, which may explain the rest. A start is named, since an earlier run may have given it."""
    if not (doubts := reasons(study.tracking)):
        return ""
    started = ". It was tracked from a start outline: give another, or drop all earlier options with --forget"
    return doubts[0].in_full + (started if start else "")


def _notes(study: Study) -> str:
    notes = [flag.in_full for flag in _NOTES if flag in study.flags]
    notes += [f"For the wall: {flag.in_full}" for flag in _WALL_NOTES if flag in study.curve("wall").flags]
    if unused := study.acquisition.t1_s.keys() - {name.casefold() for name in study.curves}:
        notes.append(f"A T1 was given for {', '.join(sorted(unused))}, but this study has no such region")
    return ". ".join(notes)
