"""What a results folder says about each scan. These fields are the stored format: add to them, with a default."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from bladderwall.acquisition import Acquisition
from bladderwall.errors import NotAScanError, ScanError
from bladderwall.labels import Labels
from bladderwall.methods import Provenance
from bladderwall.notebook import brief
from bladderwall.scale import PixelSize, Scale, ScaleSource
from bladderwall.scans import Clip, ExamKey, Region, Series
from bladderwall.ultrasound.ruler import Confirmation, Ruler
from bladderwall.vocabulary import MEASURED, Action, Cause, Kind, Status, Verdict


@dataclass(frozen=True)
class Source:
    """Where a scan's pixels are, and what they were when it was measured."""

    path: Path
    files: tuple[Path, ...]
    format: str
    stamp: str
    """Changes with any file's size or time, so that an untouched input need not be read again."""
    sha256: str
    home: Path
    """Where the results folder was then, so that scans are found again after moving together with it."""
    missing: bool = False
    """Whether the last run looked for it in vain."""
    pixels: str = ""
    """A digest that stays the same when only the file's header or metadata changes."""


@dataclass(frozen=True)
class Given:
    """What options and the manifest said about a scan. A later run that says nothing keeps it."""

    labels: Labels = field(default_factory=Labels)
    manifest_size: PixelSize | None = None
    option_size: PixelSize | None = None
    ruler: Confirmation | None = None
    start: Path | None = None
    start_sha256: str = ""
    series: str | None = None
    times_s: tuple[float, ...] | None = None
    baseline: tuple[int, ...] | None = None
    from_header: bool = False
    """Whether the subject and the visit are codes that were worked out from DICOM headers."""
    trace: str = ""
    """The hash of its pressure trace, under which the folder keeps a copy."""
    trace_offset_s: float | None = None
    clock_s: float | None = None
    """When it was taken, by the scanner's clock, counted from a moment that is particular to its exam."""
    acquisition: Acquisition = field(default_factory=Acquisition)
    t1_map: Path | None = None
    sidecars_sha256: str = ""


@dataclass(frozen=True)
class Layout:
    """A scan's shape. For MRI the frames are time points, and there are slices but no regions."""

    width: int
    height: int
    frame_count: int
    regions: tuple[Region, ...] = ()
    pixel_aspect: float = 1.0
    frequency_mhz: float | None = None
    slices: int | None = None
    affine: tuple[tuple[float, ...], ...] | None = None
    rulers: tuple[Ruler | None, ...] = ()
    """For each region with no scale of its own, the depth ruler that could give it one."""

    @classmethod
    def of_clip(cls, clip: Clip, rulers: tuple[Ruler | None, ...] = ()) -> Self:
        shape = clip.width, clip.height, clip.frame_count
        return cls(*shape, clip.regions, clip.pixel_aspect, clip.frequency_mhz, rulers=rulers)

    @classmethod
    def of_series(cls, series: Series) -> Self:
        times, slices, height, width = series.voxels.shape
        return cls(width, height, times, slices=slices, affine=tuple(map(tuple, series.affine.tolist())))


@dataclass(frozen=True)
class Outcome:
    """What one automatic run made of a scan."""

    status: Status = "pending"
    message: str = ""
    layout: Layout | None = None
    provenance: Provenance | None = None
    quality: float | None = None
    """From 0 to 1, for ordering a work list: the mean over a clip's frames or a study's slices."""
    flags: tuple[str, ...] = ()
    """Every flag that any frame, or the study, carries."""
    settings_hash: str = field(default="", metadata={"alias": "recipe"})
    """A digest of all that decides the result, apart from the pixels."""
    values: int | None = None
    """Where the store keeps the frames or the study."""
    cause: Cause | None = None
    """Why it failed."""
    doubtful_regions: tuple[int, ...] = ()
    """None of their frames counts until the scan is accepted, and then all do."""
    exam: ExamKey | None = None
    advice: str = ""
    """The way out of what `message` says, where that names a command or an option."""

    def __repr__(self) -> str:
        return brief(self, "status", "message", "quality", "flags")

    @property
    def unscaled_regions(self) -> int:
        return sum(region.scale is None for region in self.layout.regions) if self.layout else 0

    def at_scales_of(self, newer: "Outcome") -> Self:
        """The same result, with each region's scale as a newer run of the same views has it, if it has one."""
        if self.layout is None or newer.layout is None or len(self.layout.regions) != len(newer.layout.regions):
            return self
        regions = tuple(
            old if new.scale in (old.scale, None) else replace(new, box=old.box, zooms=old.zooms, probe=old.probe)
            for old, new in zip(self.layout.regions, newer.layout.regions, strict=True)
        )
        return self if regions == self.layout.regions else replace(self, layout=replace(self.layout, regions=regions))

    @classmethod
    def of_error(cls, error: ScanError) -> Self:
        if isinstance(error, NotAScanError):
            return cls("skipped", error.message, advice=error.advice)
        return cls("failed", error.message, cause=error.cause, advice=error.advice)


@dataclass(frozen=True)
class ScaleChoice:
    """A scale that a reader set for one region."""

    region: int
    scale: Scale
    source: ScaleSource = "review"


@dataclass(frozen=True)
class Edit:
    """One step of a reader's work, which is undone as a whole. It changes only what it names."""

    reader: str
    action: Action
    labels: Mapping[str, str | float | None] = field(default_factory=dict)
    scales: tuple[ScaleChoice, ...] = ()
    verdict: Verdict | None = None
    reason: str = ""
    trace_offset_s: float | None = None
    place: tuple[int, int] | None = None
    """The time point and slice of an MRI outline."""
    baseline: tuple[int, ...] = ()
    chosen_series: str = ""
    time: str = ""
    """In UTC. This and the fields below are filled in by the store."""
    seen: Outcome | None = None
    """The automatic result that was on the screen. Accepting holds on to it, and new curves bring it up to date."""
    values: int | None = None
    frames: tuple[tuple[int, int, bool], ...] = ()
    """The frame and region of each correction, and whether it shows a bladder."""
    drawn_at: tuple[Scale | None, ...] = ()
    """Each region's scale when the frames were corrected."""
    status: Status | None = None
    """That of the MRI result in `values`."""
    series: str | None = ""
    """The scan's `Given.series` when the edit was made. Empty if that was not recorded."""
    step: str = ""
    """The same for edits that a reader made as one step, and undoes as one. Give an earlier edit's to join it."""

    @property
    def changes_values(self) -> bool:
        return self.values is not None or bool(self.scales or self.chosen_series)


@dataclass(frozen=True)
class Reading:
    """One reader's blind pass over the scans. A second pass by the same reader is `repeat` 2.

    Example:
        >>> results.scans(reading=bw.Reading("Ann"))
    """

    reader: str
    repeat: int = 1


@dataclass(frozen=True)
class Scan:
    """One input with its result and corrections, as they stood at `revision`.

    With a `reading`, it is that blind reader's view: no automatic result, and nobody else's edits.

    Example:
        >>> scan = results.scan("clip.dcm")
        >>> scan.status, scan.verdict, scan.labels.subject
    """

    id: int
    file: str
    kind: Kind | None
    source: Source
    given: Given = Given()
    automatic: Outcome = Outcome()
    edits: tuple[Edit, ...] = ()
    undone: tuple[Edit, ...] = ()
    """What redo would bring back, the next first."""
    revision: int = 0
    reading: Reading | None = None
    spent_s: float = 0.0
    settled_labels: Labels | None = None
    """Its labels as the whole study spells them. `Cohort` sets this, and it is never stored."""
    status_left: Status | None = None
    """The best status of its other frames, if a reader has only cleared some. It is found as the scan is loaded."""

    def __repr__(self) -> str:
        return brief(self, "code", "file", "kind", "status", "verdict", "corrected")

    @property
    def code(self) -> str:
        """Stands for the path in whatever is passed on. It survives re-runs and moves."""
        return f"F{self.id:04d}"

    @cached_property
    def ruling(self) -> Edit | None:
        """The accept or reject that is in force. Changing a value withdraws an acceptance.

        So do a first scale and another MRI series, which bring what the reader has not seen. New curves from the same
        outlines do not.
        """
        ruling = None
        for edit in self.edits:
            if edit.verdict:
                of_other_series = edit.verdict == "accepted" and edit not in self._edits_of_series()
                ruling = None if edit.verdict == "unreviewed" or of_other_series else edit
            elif edit.action == Action.CURVES:
                ruling = replace(ruling, seen=edit.seen) if ruling and edit.seen else ruling
            elif edit.changes_values and ruling and ruling.verdict == "accepted":
                ruling = None
        seen, newest = ruling.seen if ruling else None, self.automatic
        return None if seen and newest.values and seen.unscaled_regions > newest.unscaled_regions else ruling

    @property
    def verdict(self) -> Verdict:
        return self.ruling.verdict if self.ruling and self.ruling.verdict else "unreviewed"

    @property
    def accepted(self) -> bool:
        return self.verdict == "accepted"

    @property
    def rejected(self) -> bool:
        return self.verdict == "rejected"

    @property
    def measured(self) -> bool:
        """Whether it has a result, even if that is that there is no bladder."""
        return self.status in MEASURED

    @property
    def counts(self) -> bool:
        """Whether it has values for summaries and exports: it shows a bladder, and nobody rejected it."""
        return self.status == "ok" and not self.rejected

    @property
    def seen(self) -> Outcome:
        """The automatic result that was accepted, or else the newest, at the scale that it was measured with."""
        return self.ruling.seen if self.ruling and self.ruling.seen else self.automatic

    @cached_property
    def outcome(self) -> Outcome:
        """The automatic result that counts. A reader vouches for points on a picture, so its scale is the newest."""
        return self.seen.at_scales_of(self.automatic)

    @property
    def corrected(self) -> bool:
        return self.last_correction is not None

    @property
    def last_correction(self) -> Edit | None:
        return next(self._corrections_newest_first(), None)

    @property
    def last_whole_values(self) -> int | None:
        """Where the store keeps the newest MRI result that is more than a draft."""
        whole = (edit.values for edit in self._corrections_newest_first() if edit.status != "updating")
        return next(whole, self.outcome.values)

    @property
    def chosen_baseline(self) -> tuple[int, ...]:
        return next((edit.baseline for edit in self._edits_of_series() if edit.action == Action.BASELINE), ())

    def _corrections_newest_first(self) -> Iterator[Edit]:
        return (edit for edit in self._edits_of_series() if edit.values is not None and edit.action != Action.START)

    def _edits_of_series(self) -> Iterator[Edit]:
        """The newest first, without those that were made on another series of an MRI exam."""
        series = self.given.series
        for edit in reversed(self.edits):
            series = series if edit.series == "" else edit.series
            if (series or "1") == (self.given.series or "1"):
                yield edit

    @property
    def start(self) -> Edit | None:
        """The edit that holds an MRI start outline drawn in review."""
        return next((edit for edit in self._edits_of_series() if edit.action == Action.START), None)

    @cached_property
    def corrections(self) -> dict[tuple[int, int], Edit]:
        """The edit that counts for each corrected (frame, region)."""
        return {(frame, region): edit for edit in self.edits for frame, region, _ in edit.frames}

    @property
    def labels(self) -> Labels:
        """The manifest's labels, overruled by any that a reader set."""
        return self.settled_labels or self.own_labels

    @property
    def trace_offset_s(self) -> float | None:
        set_s = (edit.trace_offset_s for edit in self.edits[::-1] if edit.action == Action.TRACE)
        return next(set_s, self.given.trace_offset_s)

    @cached_property
    def own_labels(self) -> Labels:
        changes = {name: value for edit in self.edits for name, value in edit.labels.items()}
        return replace(self.given.labels, **changes) if changes else self.given.labels  # type: ignore[arg-type]

    @property
    def chosen_scales(self) -> tuple[ScaleChoice, ...]:
        return tuple({choice.region: choice for edit in self.edits for choice in edit.scales}.values())

    @property
    def regions(self) -> tuple[Region, ...]:
        return self.outcome.layout.regions if self.outcome.layout else ()

    @property
    def doubtful_regions(self) -> tuple[int, ...]:
        """Those that wait for a reader's word."""
        waiting = () if self.accepted else self.outcome.doubtful_regions
        is_still = self.outcome.layout and self.outcome.layout.frame_count == 1
        return tuple(region for region in waiting if not (is_still and (0, region) in self.corrections))

    def view(self, region: int) -> str:
        return view_of(self.labels.view, region, len(self.regions))

    @property
    def status(self) -> Status:
        """The outcome's status, once corrections are counted. In ultrasound that is the best of its frames'."""
        if self.kind == "mri":
            status = (self.last_correction.status or "ok") if self.last_correction else self.outcome.status
        elif any(self.corrected_bladders.values()):
            status = "ok"
        elif self.status_left:
            return self.status_left
        else:
            status = self.outcome.status
        return "ok" if self.accepted and status == "doubtful" else status

    @cached_property
    def corrected_bladders(self) -> dict[tuple[int, int], bool]:
        """Whether each corrected (frame, region) shows a bladder."""
        marks = (mark for edit in self.edits for mark in edit.frames)
        return {(frame, region): shown for frame, region, shown in marks if region < len(self.regions)}


def view_of(label: str, region: int, regions: int) -> str:
    """A region's view. The label of a dual-screen picture names its first half, and the second is the other plane."""
    if regions == 2 and region:
        return {"transverse": "sagittal", "sagittal": "transverse"}.get(label, "")
    return label if regions <= 2 else ""
