"""The edits that the page can send, each checked and then handed to `corrections`."""

from typing import Annotated, Literal, TypeAlias, TypedDict

from pydantic import BaseModel, Field

from bladderwall.corrections.history import accept, align_trace, checked_labels, redo, reject, reopen, set_labels, undo
from bladderwall.corrections.rulers import confirm_ruler
from bladderwall.corrections.ultrasound import (
    correct_calipers,
    correct_outline,
    leave_out_frames,
    outline_at,
    set_scale_by_distance,
)
from bladderwall.errors import ConflictError
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.review.blinding import check_finished
from bladderwall.review.edit_context import EditContext, Ends, Index, Line, Point, Text
from bladderwall.review.mri_edits import MriEdit

Millimetres: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class SimpleAction(BaseModel):
    action: Literal["accept", "reopen", "undo", "redo"]

    def apply(self, context: EditContext) -> Scan:
        if self.action in ("undo", "redo"):
            return (undo if self.action == "undo" else redo)(context.results, context.scan, wait=False)
        if self.action == "accept" and context.scan.reading:
            check_finished(context.results, context.scan, sure=context.sure)
        return (accept if self.action == "accept" else reopen)(context.results, context.scan, reader=context.reader)


class Reject(BaseModel):
    action: Literal["reject"]
    reason: Text

    def apply(self, context: EditContext) -> Scan:
        return reject(context.results, context.scan, self.reason, reader=context.reader)


class Label(BaseModel):
    action: Literal["labels"]
    labels: dict[str, Text | float | None]

    def apply(self, context: EditContext) -> Scan:
        return set_labels(context.results, context.scan, self.labels, reader=context.reader)


class AlignTrace(BaseModel):
    action: Literal["trace"]
    offset_s: float

    def apply(self, context: EditContext) -> Scan:
        return align_trace(context.results, context.scan, self.offset_s, reader=context.reader)


class _Where(TypedDict):
    frame: int
    region: int
    reader: str
    sure: bool


class _OfFrame(BaseModel):
    frame: Index
    region: Index

    def where(self, context: EditContext) -> _Where:
        return {"frame": self.frame, "region": self.region, "reader": context.reader, "sure": context.sure}


class Outline(_OfFrame):
    action: Literal["outline"]
    outline: Line | None

    def apply(self, context: EditContext) -> Scan:
        return correct_outline(context.results, context.scan, self.outline, **self.where(context))


class Find(_OfFrame):
    action: Literal["find"]
    point: Point

    def apply(self, context: EditContext) -> Scan:
        return outline_at(context.results, context.scan, self.point, **self.where(context))


class Calipers(_OfFrame):
    action: Literal["calipers"]
    wall: Ends | None
    detrusor: Ends | None

    def apply(self, context: EditContext) -> Scan:
        return correct_calipers(context.results, context.scan, self.wall, self.detrusor, **self.where(context))


class LeaveOut(BaseModel):
    action: Literal["leave_out"]
    first: Index
    last: Index
    region: Index

    def apply(self, context: EditContext) -> Scan:
        return leave_out_frames(
            context.results, context.scan, self.first, self.last, region=self.region, reader=context.reader
        )


class TwoClickScale(_OfFrame):
    action: Literal["scale"]
    frame: Index = 0
    ends: Ends
    length_mm: Millimetres
    every_view: bool = False

    def apply(self, context: EditContext) -> Scan:
        return set_scale_by_distance(
            context.results, context.scan, self.ends, self.length_mm, every_view=self.every_view, **self.where(context)
        )


class RulerScale(BaseModel):
    action: Literal["ruler"]
    tick_mm: Millimetres
    region: Index | None = None

    def apply(self, context: EditContext) -> Scan:
        return confirm_ruler(
            context.results, context.scan, self.tick_mm, region=self.region, reader=context.reader, sure=context.sure
        )


class EditRequest(BaseModel):
    """`revision` is that of the scan as the reader saw it."""

    revision: int
    sure: bool = False
    edit: (
        SimpleAction
        | Reject
        | Label
        | AlignTrace
        | Outline
        | Find
        | Calipers
        | LeaveOut
        | TwoClickScale
        | RulerScale
        | MriEdit
    ) = Field(discriminator="action")


class EditOfScan(BaseModel):
    id: int
    revision: int
    edit: SimpleAction | Label = Field(discriminator="action")


class ManyEdits(BaseModel):
    scans: list[EditOfScan]

    def apply(self, results: Store, reader: str) -> None:
        """All are saved, as one step, or none."""
        with results.changing(), results.steps.together():
            scans = [results.scan(each.id) for each in self.scans]
            for scan, each in zip(scans, self.scans, strict=True):
                if scan.revision != each.revision:
                    raise ConflictError(f"{scan.file} was changed elsewhere, so nothing was saved: look at it again")
                if isinstance(each.edit, Label):
                    checked_labels(each.edit.labels)
            for scan, each in zip(scans, self.scans, strict=True):
                each.edit.apply(EditContext(results, scan, reader, lambda *_: None))
