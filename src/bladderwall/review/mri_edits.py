"""The edits of an MRI study that the page can send. Each is saved at once, and `Finisher` does the rest."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from bladderwall.corrections.mri import (
    choose_baseline,
    choose_series,
    draw_region,
    draw_slice,
    remove_region,
    track_again,
)
from bladderwall.corrections.mri_drafts import erased_by
from bladderwall.errors import QuestionError
from bladderwall.results.records import Scan
from bladderwall.review.edit_context import EditContext, Index, Line, Text
from bladderwall.review.mri_views import check_place


class Slice(BaseModel):
    """The bladder's outer edge on one slice, or with `region` that region's."""

    action: Literal["slice"]
    time_point: Index
    slice: Index
    outlines: list[Line]
    region: Text = ""

    def apply(self, context: EditContext) -> Scan:
        results, scan, time_point, index = context.results, context.scan, self.time_point, self.slice
        if self.region:
            lines, name = self.outlines, self.region
            return draw_region(
                results, scan, name, lines, time_point=time_point, slice=index, reader=context.reader, wait=False
            )
        if not (self.outlines or context.sure or scan.last_whole_values is None or scan.reading):
            self._ask_before_erasing(context)
        return draw_slice(
            results,
            scan,
            self.outlines,
            time_point=time_point,
            slice=index,
            progress=context.progress,
            reader=context.reader,
            wait=False,
        )

    def _ask_before_erasing(self, context: EditContext) -> None:
        check_place(context.scan, self.time_point, self.slice)
        erased = erased_by(context.results, context.scan, self.time_point, self.slice)
        if erased is None:
            raise QuestionError(
                f"This erases slice {self.slice + 1} and the slices beyond it, through time, and the study is then "
                "tracked again from the outlines that remain. Does this slice hold no bladder?",
                yes="Erase",
            )
        if erased.sum() > erased[self.time_point, self.slice]:
            what = _numbered("slice", erased.any(axis=0))
            when = f" at {_numbered('time point', erased.any(axis=1))}" if len(erased) > 1 else ""
            raise QuestionError(f"This erases the bladder on {what}{when}. Does this slice hold none?", yes="Erase")


class RemoveRegion(BaseModel):
    action: Literal["remove-region"]
    region: Text

    def apply(self, context: EditContext) -> Scan:
        return remove_region(context.results, context.scan, self.region, reader=context.reader, wait=False)


class TrackAgain(BaseModel):
    action: Literal["track-again"]

    def apply(self, context: EditContext) -> Scan:
        return track_again(context.results, context.scan, reader=context.reader, wait=False)


class Baseline(BaseModel):
    action: Literal["baseline"]
    time_points: Annotated[list[Index], Field(max_length=1000)] | None

    def apply(self, context: EditContext) -> Scan:
        return choose_baseline(context.results, context.scan, self.time_points, reader=context.reader, wait=False)


class ChooseSeries(BaseModel):
    action: Literal["series"]
    series: Text

    def apply(self, context: EditContext) -> Scan:
        return choose_series(
            context.results, context.scan, self.series, progress=context.progress, reader=context.reader
        )


MriEdit: TypeAlias = Slice | RemoveRegion | TrackAgain | Baseline | ChooseSeries


def _numbered(noun: str, chosen: ArrayLike) -> str:
    """As in "slices 1 to 3 and 7", counted from 1."""
    numbers = np.flatnonzero(chosen) + 1
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    words = " and ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{noun}{'s' * (len(numbers) > 1)} {words}"
