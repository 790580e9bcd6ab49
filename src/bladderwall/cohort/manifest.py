"""The manifest: what a user knows about each scan and its file does not say."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from bladderwall.acquisition import Acquisition
from bladderwall.cohort.labels import Stated, loose_key, stated_labels
from bladderwall.cohort.stages import Stage
from bladderwall.errors import UsageError
from bladderwall.labels import LABELS, Labels, subject_key
from bladderwall.reading.inputs import Input, volume_name
from bladderwall.reading.storage import exists
from bladderwall.reading.tables import InputRow, InputTable, read_table
from bladderwall.reading.times import as_time_points, parse_times
from bladderwall.scale import PixelSize

_OF_SEQUENCE = ("tr_s", "flip_deg", "field_t", "relaxivity")
COLUMNS = (
    *("file", *LABELS, "mm_per_pixel", "start", "series", "times_s", "trace", "trace_offset_s"),
    *("baseline_time_points", "t1_s", "t1_map", "pulse_sequence", *_OF_SEQUENCE),
)
_PER_PIXEL = ("mm/px", "mm/pix", "mm/pixel")
_OTHER_NAMES = {
    "file": ("file name", "path", "file path", "image", "image file", "image name", "picture", "scan", "scan file"),
    "subject": (
        *(
            f"{who} {what}"
            for what in ("id", "code", "number", "no", "")
            for who in ("subject", "patient", "participant")
        ),
        *("study id", "record id", "case id", "pt id", "pid", "case", "volunteer", "pt", "id", "mrn"),
    ),
    "visit": (
        *("time point", "visit name", "visit id", "visit number", "visit no", "session", "occasion"),
        *("visit date", "scan date", "study date", "exam date", "date of scan", "date", "week"),
    ),
    "group": (
        "group name",
        "study group",
        "treatment group",
        "arm",
        "study arm",
        "treatment arm",
        "cohort",
        "grp",
        "treatment",
    ),
    "view": ("plane", "scan plane", "image plane", "orientation"),
    "stage": (
        *("bladder state", "bladder status", "void status", "voiding status", "void state", "voiding state"),
        *(f"pre{joined}post {act}" for joined in ("/", " ", " or ") for act in ("void", "voiding", "micturition")),
        *("state", "phase"),
    ),
    "filling_ml": (
        "filling",
        "filling volume",
        "filling volume ml",
        "infused volume",
        "infused volume ml",
        "infused ml",
    ),
    "mm_per_pixel": (
        *(f"{what} {unit}" for what in ("", "scale", "resolution", "pixel size", "calibration") for unit in _PER_PIXEL),
        *(f"pixel {what} {unit}" for what in ("size", "spacing") for unit in ("mm", "")),
        *("mm per px", "mm px", "mm pixel", "scale"),
    ),
    "start": ("start outline",),
    "trace": ("trace file", "pressure trace"),
    "trace_offset_s": ("trace offset", "offset s", "trace time", "trace time s"),
}
"""For each column, the headings that stand for it. Where a table has several, the first of these is used."""
_SCALE_UNITS = re.compile(r"(px|pixels?) ?(/|per) ?[mc]m|[cµμu]m ?(/|per) ?(px|pixel)|pixel.*\b[cµμu]m\b", re.I)


@dataclass(frozen=True)
class ManifestRow:
    """One scan's row. A blank cell is "" or None."""

    file: str
    line: int
    mm_per_pixel: PixelSize | None = None
    stated: Stated = field(default_factory=dict)
    extra: Mapping[str, str] = field(default_factory=dict)
    start: Path | None = None
    series: str | None = None
    times_s: tuple[float, ...] | None = None
    trace: Path | None = None
    trace_offset_s: float | None = None
    baseline: tuple[int, ...] | None = None
    acquisition: Acquisition = field(default_factory=Acquisition)
    t1_map: Path | None = None

    def over(self, earlier: Labels) -> Labels:
        """`earlier`, changed only in the columns that the manifest has."""
        return replace(earlier, extra={**earlier.extra, **self.extra}, **self.stated)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Match:
    """Which row belongs to which input."""

    rows: dict[str, ManifestRow]
    """By the input's name."""
    unmatched: tuple[ManifestRow, ...]
    warnings: list[str]
    """A line for each unmatched row."""


@dataclass(frozen=True)
class Manifest:
    """A manifest as read from its file."""

    path: Path
    rows: tuple[ManifestRow, ...]
    headings: Mapping[str, str]
    """Each column's heading as it was typed."""

    @property
    def extra_columns(self) -> tuple[str, ...]:
        return tuple(column for column in self.headings if column not in COLUMNS)

    def describe(self) -> str:
        used = [
            k if typed.casefold() == k else f'"{typed}" as {k}' for k, typed in self.headings.items() if k in COLUMNS
        ]
        passed = f" Only passed through: {', '.join(self.extra_columns)}." if self.extra_columns else ""
        return f"{self.path.name}: used {', '.join(used)}.{passed}"

    def occasions(self) -> dict[str, str]:
        """Whose each row's file is, and from when. Volume files that differ in this are never joined."""
        labels = {volume_name(row.file): row.over(Labels()) for row in self.rows}
        return {name: f"{subject_key(own.subject)} {loose_key(own.visit)}" for name, own in labels.items()}

    def match(self, inputs: Sequence[Input]) -> Match:
        """Give each row to the one input that it names. A row that fits none, or several, is left unmatched."""
        exact = {_slashed(source.name): source for source in inputs}
        by_name = {row.line: exact[name] for row in self.rows if (name := _slashed(row.file)) in exact}
        loose = LooseNames(inputs, self.path.parent) if len(by_name) < len(self.rows) else None
        named_exactly = {source.name for source in by_name.values()}
        rows: dict[str, ManifestRow] = {}
        unmatched, warnings = [], []
        for row in self.rows:
            fits = [by_name[row.line]] if row.line in by_name or loose is None else loose.find(row.file)
            if row.line not in by_name:
                fits = [source for source in fits if len(fits) > 1 or source.name not in named_exactly]
            if len(fits) != 1:
                cause = f"could be {fits[0].name} or {fits[1].name}" if fits else "is not among the scans"
                unmatched.append(row)
                warnings.append(f"{self.path.name}, line {row.line}: {row.file} {cause}, so the row is not used")
                continue
            first = rows.setdefault(fits[0].name, row)
            if replace(row, file=first.file, line=first.line) != first:
                lines = f"lines {first.line} and {row.line}"
                raise UsageError(f"{self.path.name}, {lines} say different things of {fits[0].name}: keep one")
        return Match(rows, tuple(unmatched), warnings)


class LooseNames:
    """The other ways in which people name a scan: by its whole path or its end, in any case, without its extension."""

    def __init__(self, inputs: Sequence[Input], folder: Path) -> None:
        self._folder = folder.absolute()
        self._inputs: dict[str, list[Input]] = defaultdict(list)
        for source in inputs:
            for key in {_slashed(spelling).casefold() for spelling in self._spellings(source)}:
                self._inputs[key].append(source)

    @staticmethod
    def _spellings(source: Input) -> Iterator[str]:
        paths = [source.path]
        if source.kind == "mri" and len(source.files) == 1:
            paths.append(source.path.parent)
        elif source.format in ("nifti", "nrrd"):
            paths += source.files
        for name in (source.name, *(path.as_posix() for path in paths)):
            parts = PurePosixPath(name).parts
            for start in range(len(parts)):
                ending = str(PurePosixPath(*parts[start:]))
                yield ending
                if source.kind:
                    yield re.sub(r"\.[a-z]\w{1,4}(\.gz)?$", "", ending, flags=re.I)

    def find(self, typed: str) -> list[Input]:
        """The inputs that `typed` could mean. A relative path is tried from the table's own folder first."""
        beside = os.path.normpath(self._folder / _slashed(typed))
        return self._inputs.get(_slashed(beside).casefold()) or self._inputs.get(_slashed(typed).casefold(), [])


def read_manifest(path: Path, other_folders: Sequence[Path] = ()) -> Manifest:
    """Read and check every row, so that a mistake stops a run before it starts.

    A file that a row names is looked for from the manifest's own folder, and then from the `other_folders`.
    """
    table = read_table(path, known=COLUMNS, other_names=_OTHER_NAMES)
    if "stage" not in table.columns and (heading := _column_of_stages(table)):
        table = read_table(path, known=COLUMNS, other_names=_OTHER_NAMES | {"stage": (heading,)})
    extra = [column for column in table.columns if column not in COLUMNS]
    if "mm_per_pixel" not in table.columns and (other := next(filter(_SCALE_UNITS.search, extra), None)):
        raise UsageError(f'{path.name}: "{other}" is a scale in another unit: give millimetres per pixel, as mm/px')
    folders = (path.absolute().parent, *other_folders)
    rows = tuple(_parse(row, folders, extra) for row in table.rows)
    _refuse_shared_traces(rows, path)
    return Manifest(path, rows, table.headings)


def _column_of_stages(table: InputTable) -> str | None:
    """One that tells full bladders from emptied ones, under any heading. A bare pre or post may be of a treatment."""
    for column in (column for column in table.columns if column not in COLUMNS):
        words = {row.text(column) for row in table.rows if row.has(column)}
        if {Stage.of(word).kind for word in words} - {"filling"} == {"full", "voided"} and not all(
            re.fullmatch(r"\W*(pre|post|before|after)\W*", word, re.I) for word in words
        ):
            return column
    return None


def _refuse_shared_traces(rows: Sequence[ManifestRow], path: Path) -> None:
    """A cell that was filled down too far would give one person's pressures and compliance to another."""
    owners: dict[Path, tuple[str, int]] = {}
    for row in rows:
        if row.trace and (subject := subject_key(row.over(Labels()).subject)):
            owner, line = owners.setdefault(row.trace, (subject, row.line))
            if owner != subject:
                raise UsageError(
                    f"{path.name}, lines {line} and {row.line} give {row.trace.name} to two subjects: correct one"
                )


def _parse(row: InputRow, folders: Sequence[Path], extra_columns: Sequence[str]) -> ManifestRow:
    def path(column: str) -> Path | None:
        places = [folder / _slashed(row.text(column)) for folder in folders]
        return next(filter(exists, places), places[0]) if row.has(column) else None

    if not row.text("file"):
        raise row.error("the file is blank: name the scan, or delete the row")
    numbers = {column: row.number(column) for column in _OF_SEQUENCE}
    try:
        size = PixelSize.parse(row.text("mm_per_pixel")) if row.has("mm_per_pixel") else None
        times_s = parse_times(row.text("times_s")) if row.has("times_s") else None
        baseline = as_time_points(row.label("baseline_time_points")) if row.has("baseline_time_points") else None
        kind, t1_s = (row.text(column) if row.has(column) else None for column in ("pulse_sequence", "t1_s"))
        acquisition = Acquisition.stated(pulse_sequence=kind, t1_s=t1_s, **numbers)
    except UsageError as error:
        raise row.error(str(error)) from error
    return ManifestRow(
        file=row.text("file"),
        line=row.line,
        mm_per_pixel=size,
        stated=stated_labels(row),
        extra={column: row.text(column) for column in extra_columns},
        start=path("start"),
        series=row.label("series") if row.has("series") else None,
        times_s=times_s,
        trace=path("trace"),
        trace_offset_s=row.number("trace_offset_s"),
        baseline=baseline,
        acquisition=acquisition,
        t1_map=path("t1_map"),
    )


def _slashed(path: str) -> str:
    """A path as Windows, macOS or Linux would write it, in one spelling."""
    return unicodedata.normalize("NFC", path).strip('"').replace("\\", "/").removeprefix("./").rstrip("/")
