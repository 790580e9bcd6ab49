"""The work on one scan, as it travels to a worker and back. Only the worker imports the code that measures."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, assert_never

from bladderwall.errors import ScanError
from bladderwall.figures.pictures import save_pictures
from bladderwall.labels import Labels
from bladderwall.methods import Method
from bladderwall.reading.inputs import Input
from bladderwall.reading.storage import exists, size_of
from bladderwall.results.database import Tracked
from bladderwall.results.encoding import PackedFrame, to_json
from bladderwall.results.records import Given, Outcome, ScaleChoice, Scan
from bladderwall.results.sources import as_input, found_again, given_now
from bladderwall.results.store import Store
from bladderwall.scans import SliceOutline
from bladderwall.vocabulary import Kind

SALT = "salt"
_QUICK_BYTES = 4_000_000


@dataclass(frozen=True)
class Update:
    """How far a job has come, with the frames that it has measured since the last update."""

    share: float
    frames: tuple[PackedFrame, ...] = ()


@dataclass(frozen=True, eq=False)
class Finished:
    """A job's outcome, the frames that no update carried, and its pictures by the ending of their names."""

    outcome: Outcome
    frames: tuple[PackedFrame, ...] = ()
    tracked: Tracked | None = None
    pictures: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Job:
    """Measure or track one input."""

    source: Input
    given: Given
    method: Method
    chosen_scales: tuple[ScaleChoice, ...] = ()
    start: tuple[SliceOutline, ...] = ()
    """Outlines drawn in review, which overrule a start file, or those of a start file that has gone."""
    threads: int = 1
    salt: str = ""
    """The folder's own, with which a patient's number is masked."""

    @classmethod
    def of(cls, results: Store, scan: Scan, method: Method, *, threads: int = 1) -> Self:
        drawn = results.values.tracked(scan.start.values) if scan.start else None
        if drawn is None and scan.given.start and not exists(scan.given.start):
            drawn = results.tracked(scan, automatic=True) if scan.given.start_sha256 else None
        source = as_input(scan.file, scan.source)
        return cls(
            source,
            given_now(results, scan),
            method,
            scan.chosen_scales,
            drawn.outlines if drawn else (),
            threads,
            results.setting(SALT, str) or "",
        )

    @cached_property
    def quick(self) -> bool:
        try:
            return self.source.format in ("picture", "ultrasound_dicom") and size_of(self.source.path) < _QUICK_BYTES
        except (OSError, ScanError):
            return True

    def run(self, update: Callable[[Update], None]) -> Finished:
        finished = self._measure(update)
        if not (self.salt and self.source.is_dicom):
            return finished
        from bladderwall.reading.dicom.identity import read_identity

        exam = read_identity(self.source.files[0]).masked(self.salt)
        return replace(finished, outcome=replace(finished.outcome, exam=exam))

    def _measure(self, update: Callable[[Update], None]) -> Finished:
        match self.source.kind:
            case "mri":
                from bladderwall.pipeline.mri import track_input

                return track_input(self, update)
            case "ultrasound" | None:  # reading a file of no kind raises what is wrong with it
                from bladderwall.pipeline.ultrasound import measure_input

                return measure_input(self, update)
            case other:
                assert_never(other)


def save_finished(results: Store, scan: Scan, finished: Finished, settings: str, frames: int | None) -> Scan:
    """Make a job's result the scan's automatic one. `frames` is the set that holds them, if it is ultrasound."""
    values = results.values.new(tracked=finished.tracked) if finished.tracked else frames
    exam = finished.outcome.exam or scan.automatic.exam  # de-identifying a file leaves it the same patient's
    outcome = replace(finished.outcome, settings_hash=settings, values=values, exam=exam)
    scan = results.save(replace(scan, automatic=outcome))
    # The pictures of a scan that a reader has worked on are drawn afterwards, from the values that count.
    edited = scan.corrected or scan.accepted or scan.labels.view != scan.given.labels.view
    save_pictures(results, scan, {} if edited else finished.pictures)
    return scan


def remembered_method(results: Store, kind: Kind) -> Method:
    """That of the folder's last run on this kind of scan."""
    return _with_models_found(results, results.setting(f"method {kind}", Method) or Method())


def remember_method(results: Store, kind: Kind, method: Method) -> None:
    results.remember(f"method {kind}", method)


def method_of(results: Store, scan: Scan) -> Method:
    """That which made a scan's newest result."""
    made = scan.automatic.provenance
    if made is None:
        return remembered_method(results, scan.kind or "ultrasound")
    return _with_models_found(results, Method(made.method, made.model_files))


def _with_models_found(results: Store, method: Method) -> Method:
    return Method(method.name, tuple(found_again(results, path) for path in method.models))


def settings_hash(scan: Scan, method: Method) -> str:
    """A digest of all that measuring `scan` would depend on, apart from its pixels. By it a run tells what is done."""
    # Of the labels only the view matters, since it decides which diameters the overlay shows.
    deciding = replace(scan.given, labels=Labels(view=scan.given.labels.view), start=None, from_header=False)
    deciding = replace(deciding, trace="", trace_offset_s=None, clock_s=None, t1_map=None)
    parts = method.identity, scan.kind, deciding, scan.chosen_scales, scan.start and scan.start.values
    return hashlib.sha256(to_json(parts).encode()).hexdigest()[:16]
