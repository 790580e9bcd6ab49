"""What a request to the review app works on, and who makes it: an ordinary reader or a blind one."""

from collections.abc import AsyncIterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Query, Request

from bladderwall.errors import UsageError
from bladderwall.results.records import Reading, Scan
from bladderwall.results.store import Store
from bladderwall.review.background import Background
from bladderwall.review.blinding import nameless
from bladderwall.review.finisher import Finisher
from bladderwall.review.serving import JsonObject
from bladderwall.review.study_views import Visits
from bladderwall.review.ultrasound_views import FrameReader


@dataclass(frozen=True)
class OpenStudy:
    """What all requests share."""

    results: Store
    blind_only: bool
    background: Background
    finisher: Finisher
    visits: Visits
    frames: FrameReader = field(default_factory=FrameReader)
    progress: dict[int, JsonObject] = field(default_factory=dict)
    """Of the edits that are being saved, by scan."""


@dataclass(frozen=True)
class _Caller:
    """One request's reader, with their blind reading if they are in one."""

    study: OpenStudy
    reader: str
    reading: Reading | None

    @property
    def results(self) -> Store:
        return self.study.results

    def scan(self, scan_id: int) -> Scan:
        return self.results.scan(scan_id, reading=self.reading)

    def refuse_blind(self) -> None:
        if self.reading:
            raise UsageError("results are hidden in a blind reading")

    def note_edit(self, scan: Scan) -> None:
        """Have a draft carried through, and the tables written again."""
        self.study.finisher.take_up(scan)
        if not self.reading:
            self.study.background.refresh_soon()


async def _open_study(request: Request) -> OpenStudy:
    study: OpenStudy = request.app.state.study
    return study


Study = Annotated[OpenStudy, Depends(_open_study)]


async def _caller(
    study: Study,
    reader: Annotated[str, Query(max_length=100)] = "",
    repeat: Annotated[int, Query(ge=0, le=99)] = 0,
) -> AsyncIterator[_Caller]:
    if study.blind_only and not repeat:
        raise UsageError("this review allows blind readings only")
    with nameless(study.results) if repeat else nullcontext():
        yield _Caller(study, reader, Reading(reader, repeat) if repeat else None)


Caller = Annotated[_Caller, Depends(_caller)]


async def sighted(caller: Caller) -> _Caller:
    """The dependency of a route that is closed to blind readers."""
    caller.refuse_blind()
    return caller


Sighted = Annotated[_Caller, Depends(sighted)]
