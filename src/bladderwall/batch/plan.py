"""What a batch is asked to do, checked before anything is written: its options, its inputs and what is said of each."""

import math
import secrets
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Self, assert_never, get_args

from bladderwall.acquisition import Acquisition, StatedT1
from bladderwall.batch.studies import check_one_study, with_study_settings
from bladderwall.batch.workers import TIMEOUT_S
from bladderwall.cohort.manifest import Manifest, ManifestRow, read_manifest
from bladderwall.errors import ScanError, UsageError
from bladderwall.labels import Labels
from bladderwall.methods import Method, MethodName, ModelPaths
from bladderwall.notebook import brief
from bladderwall.pipeline.job import SALT
from bladderwall.reading.files import check_has_series
from bladderwall.reading.inputs import Input, Paths, as_paths, find_inputs, volume_name
from bladderwall.reading.storage import is_file
from bladderwall.reading.times import as_time_points, as_times
from bladderwall.results.folder import is_results_folder
from bladderwall.results.records import Given, Scan
from bladderwall.results.sources import content_hash, found_again, note_home
from bladderwall.results.store import Store
from bladderwall.scale import PixelSize, Size
from bladderwall.tables import FORMULA_SETTING
from bladderwall.ultrasound.ruler import Confirmation
from bladderwall.ultrasound.volume import Formula
from bladderwall.urodynamics.joining import keep_trace
from bladderwall.urodynamics.trace import Trace, read_trace
from bladderwall.vocabulary import Kind, Notify

DEMO_SETTING = "demo"
_PATHS, _STARTS, _OCCASIONS = "paths", "starts", "occasions"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of the commands `measure` and `track`. What is left as None stays as an earlier run set it.

    Args:
        kind: `ultrasound` or `mri`, to skip inputs of the other kind. None takes both.
        manifest: A table of scales, subjects, visits and the like.
        method: `auto` or `paper`. Naming one also puts aside an earlier run's models.
        models: Those from `train`. They need a `kind`.
        mm_per_pixel: The scale of files that have none of their own.
        ruler_tick_mm: Read each scale from the depth ruler, whose ticks are this far apart.
        volume_formula: `ellipsoid`, `area`, or a coefficient.
        start: A file with the bladder's outer edge, for one MRI study.
        series: Which series, where an exam has several.
        times_s: Each time point's time.
        baseline: The time points before contrast, counted from 0. The default is the first that has settled.
        t1_s: T1 before contrast: the wall's, or each region's, as in `{"wall": 1.4, "lumen": 3.5}`.
        t1_map: A NIfTI or NRRD map of T1 before contrast, in seconds or milliseconds, for one MRI study.
        relaxivity: The agent's r1 at this field strength, in litres per millimole and second.
        pulse_sequence: `spoiled_gradient_echo` or `spin_echo`, in place of the file's, as are `tr_s`, `flip_deg`
            and `field_t`.
        jobs: How many cores to use. The default is all.
        scheduler: The address of a Dask cluster.
        timeout_s: Give up on a scan that makes no progress for this long.
        redo: Measure everything again. Scales, labels and corrections stay.
        forget: Drop what earlier runs' options and manifests said of these scans. Corrections stay.

    Example:
        >>> bw.Options(manifest="manifest.csv", mm_per_pixel=0.25)
    """

    kind: Kind | None = None
    manifest: Path | str | None = None
    method: MethodName | None = None
    models: ModelPaths = ()
    mm_per_pixel: Size | None = None
    ruler_tick_mm: float | None = None
    volume_formula: Formula | str | float | None = None
    start: Path | str | None = None
    series: str | int | None = None
    times_s: Sequence[float] | str | None = None
    baseline: Sequence[int] | int | str | None = None
    t1_s: StatedT1 | None = None
    t1_map: Path | str | None = None
    relaxivity: float | None = None
    pulse_sequence: str | None = None
    tr_s: float | None = None
    flip_deg: float | None = None
    field_t: float | None = None
    jobs: int | None = None
    scheduler: str | None = None
    timeout_s: float = TIMEOUT_S
    redo: bool = False
    forget: bool = False
    said: Given = field(init=False, repr=False, compare=False)
    """What these options say of each scan, in the form that is stored."""

    def __post_init__(self) -> None:
        if self.kind not in (None, *get_args(Kind)):
            raise UsageError(f"there is no kind {self.kind!r}: choose ultrasound or mri")
        for name, value in (("jobs", self.jobs), ("timeout", self.timeout_s), ("ruler-tick-mm", self.ruler_tick_mm)):
            if value is not None and not (isinstance(value, Real) and float(value) > 0):
                raise UsageError(f"--{name} must be a number above zero, not {value!r}")
        if self.ruler_tick_mm == math.inf:
            raise UsageError("--ruler-tick-mm must be a number of millimetres, not inf")
        if not isinstance(self.manifest, Path | str | None):
            raise UsageError("`manifest` is the path of a table: save yours as CSV or Excel first")
        if self.start and not is_file(Path(self.start)):
            raise UsageError(f"the start outline {self.start} does not exist")
        if self.t1_map and not is_file(Path(self.t1_map)):
            raise UsageError(f"the T1 map {self.t1_map} does not exist")
        if Method.of(self.method or "auto", self.models).models and self.kind is None:
            raise UsageError("a model is for ultrasound or for MRI: say which kind of scan to take")
        if self.volume_formula is not None:
            Formula.of(self.volume_formula)
        said = Given(
            option_size=None if self.mm_per_pixel is None else PixelSize.of(self.mm_per_pixel),
            start=Path(self.start) if self.start else None,
            series=None if self.series is None else str(self.series),
            times_s=None if self.times_s is None else as_times(self.times_s),
            baseline=None if self.baseline is None else as_time_points(self.baseline),
            acquisition=Acquisition.stated(
                pulse_sequence=self.pulse_sequence,
                tr_s=self.tr_s,
                flip_deg=self.flip_deg,
                field_t=self.field_t,
                t1_s=self.t1_s,
                relaxivity=self.relaxivity,
            ),
            t1_map=Path(self.t1_map) if self.t1_map else None,
        )
        object.__setattr__(self, "said", said)

    def __repr__(self) -> str:
        return brief(
            self, *(each.name for each in fields(self) if each.init and getattr(self, each.name) is not each.default)
        )


@dataclass(frozen=True)
class Request:
    """One call's inputs, with all that its options and its manifest say of them."""

    paths: tuple[Path, ...]
    out: Path
    options: Options
    inputs: Sequence[Input]
    manifest: Manifest | None
    rows: Mapping[str, ManifestRow]
    """By the input's name."""
    traces: Mapping[Path, tuple[str, Trace]]
    """Each with its hash."""
    occasions: Mapping[str, str]
    starts: tuple[Path, ...]
    """Start outlines and T1 maps, which often lie among the scans and are not scans themselves."""

    @classmethod
    def check(cls, paths: Paths, out: Path | str, options: Options, notify: Notify) -> Self:
        named, out = as_paths(paths), Path(out)
        _check_call(named, out, options)
        earlier = _Earlier.of(out, options)
        manifest = read_manifest(Path(options.manifest), earlier.folders) if options.manifest else None
        sayers: list[Given | ManifestRow] = [options.said, *(manifest.rows if manifest else ())]
        stated = (*earlier.starts, *(path for each in sayers for path in (each.start, each.t1_map)))
        starts = {path.resolve() for path in stated if path}
        occasions = {**earlier.occasions, **(manifest.occasions() if manifest else {})}
        inputs = _inputs(named, out, starts, occasions)
        rows = _rows(manifest, inputs, notify) if manifest else {}
        for name in ("start", "t1_map"):
            if getattr(options, name):
                check_one_study(inputs, rows, name)
        check_has_series(inputs, options.said.series)
        in_use = {volume_name(file.name) for each in inputs if each.format in ("nifti", "nrrd") for file in each.files}
        occasions = {name: whose for name, whose in occasions.items() if name in in_use or name in earlier.occasions}
        return cls(named, out, options, inputs, manifest, rows, _traces(rows, notify), occasions, tuple(sorted(starts)))

    def given(self, found: Input, earlier: Given, ruler: Confirmation | None) -> Given:
        """What is now known of one input: from its manifest row first, then the options, then what was said before."""
        given, row, said = earlier, self.rows.get(found.name), self.options.said
        if self.options.forget:  # codes from the headers were never said, and would not be given out again
            coded = Labels(subject=earlier.labels.subject, visit=earlier.labels.visit)
            given = Given(coded, from_header=True) if earlier.from_header else Given()
        if row and self.manifest:
            given = self._with_columns(given, found, row, self.manifest.headings, earlier.labels)
        match found.kind:
            case "ultrasound":
                return replace(given, option_size=said.option_size or given.option_size, ruler=ruler or given.ruler)
            case "mri":
                return with_study_settings(given, found, row, said)
            case None:
                return given
            case other:
                assert_never(other)

    def _with_columns(
        self, given: Given, found: Input, row: ManifestRow, columns: Collection[str], earlier: Labels
    ) -> Given:
        """A row changes only what the manifest has a column for."""
        given = replace(given, labels=row.over(given.labels))
        if "subject" in columns and given.from_header:  # a blank cell is no reason to lose the code
            coded = {name: getattr(given.labels, name) or getattr(earlier, name) for name in ("subject", "visit")}
            given = replace(given, labels=replace(given.labels, **coded))
        if row.stated.get("subject") or row.stated.get("visit"):
            given = replace(given, from_header=False)
        if "mm_per_pixel" in columns:
            given = replace(given, manifest_size=row.mm_per_pixel)
        if "trace_offset_s" in columns:
            given = replace(given, trace_offset_s=row.trace_offset_s)
        if "trace" in columns:
            sha256 = self.traces[row.trace][0] if row.trace else ""
            given = replace(given, trace=sha256, clock_s=self._clocks_s.get(found.name))
        return given

    @cached_property
    def _clocks_s(self) -> dict[str, float | None]:
        """Of the inputs that have a trace."""
        traced = {name for name, row in self.rows.items() if row.trace}
        return {found.name: _clock_s(found) for found in self.inputs if found.name in traced}

    def remember(self, results: Store, scans: Sequence[Scan]) -> None:
        """Store what holds for the whole folder. `scans` are those that it has so far."""
        remember_paths(results, self.paths, scans)
        results.remember(_STARTS, self.starts)
        results.remember(_OCCASIONS, self.occasions)
        for sha256, trace in self.traces.values():
            keep_trace(results, sha256, trace)
        if self.options.volume_formula is not None:
            results.remember(FORMULA_SETTING, Formula.of(self.options.volume_formula).name)


@dataclass(frozen=True)
class _Earlier:
    """What earlier runs into a results folder bring to finding the inputs."""

    occasions: Mapping[str, str] = field(default_factory=dict)
    starts: tuple[Path, ...] = ()
    folders: tuple[Path, ...] = ()
    """Where to look for the files that a manifest names, if it is a copy that the results folder keeps."""

    @classmethod
    def of(cls, out: Path, options: Options) -> Self:
        if not is_results_folder(out):
            return cls()
        with Store(out) as results:
            is_kept = options.manifest and Path(options.manifest).resolve().is_relative_to(results.folder)
            paths = remembered_paths(results, results.scans()) if is_kept else ()
            return cls(
                results.setting(_OCCASIONS, dict[str, str]) or {},
                results.setting(_STARTS, tuple[Path, ...]) or (),
                tuple(folder for path in paths for folder in (path.parent, path)),
            )


def _check_call(named: Sequence[Path], out: Path, options: Options) -> None:
    if not is_results_folder(out) and any(path.resolve() == out.resolve() for path in named):
        raise UsageError(f"the results cannot go into {out}, which holds the scans: name a new folder with -o")
    if options.models and options.kind:  # a wrong model file is refused before any scan is touched
        Method.of(options.method or "auto", options.models).provenance(options.kind)


def _inputs(named: Sequence[Path], out: Path, starts: Collection[Path], occasions: Mapping[str, str]) -> list[Input]:
    found = find_inputs(named, exclude=[out], occasions=occasions)
    inputs = [each for each in found if each.kind == "ultrasound" or each.path.resolve() not in starts]
    if not inputs:
        raise UsageError(f"there are no files to read in {', '.join(map(str, named)) or 'an empty list'}")
    return inputs


def _rows(manifest: Manifest, inputs: Sequence[Input], notify: Notify) -> dict[str, ManifestRow]:
    match = manifest.match(inputs)
    for line in (manifest.describe(), *match.warnings):
        notify(line)
    return match.rows


def _traces(rows: Mapping[str, ManifestRow], notify: Notify) -> dict[Path, tuple[str, Trace]]:
    traces = {}
    lines: dict[str, str] = {}
    for path in dict.fromkeys(row.trace for row in rows.values() if row.trace):
        trace, line = read_trace(path)
        traces[path] = content_hash([path]), trace
        lines.setdefault(line.removeprefix(path.name), line)  # one for each layout
    for line in lines.values():
        notify(line)
    return traces


def _clock_s(found: Input) -> float | None:
    """Moved by an amount that is not stored, since a time of day could help to say who was scanned."""
    from bladderwall.reading.dicom.identity import read_identity

    with suppress(ScanError):
        if found.is_dicom and (identity := read_identity(found.files[0])).clock_s is not None:
            return identity.clock_s + zlib.crc32(f"{identity.patient} {identity.exam}".encode())
    return None


def remember_paths(results: Store, named: Sequence[Path], scans: Sequence[Scan]) -> None:
    """Store where scans come from, and the salt with which their patients' numbers are masked."""
    paths = (*remembered_paths(results, scans), *(path.resolve() for path in named))
    note_home(results)
    results.remember(_PATHS, tuple(dict.fromkeys(paths)))
    results.remember(SALT, results.setting(SALT, str) or secrets.token_hex(16))


def remembered_paths(results: Store, scans: Sequence[Scan]) -> tuple[Path, ...]:
    """Every file and folder that a run on this results folder has named."""
    return tuple(found_again(results, path, scans) for path in results.setting(_PATHS, tuple[Path, ...]) or ())
