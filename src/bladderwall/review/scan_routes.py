"""The review app's routes for one scan: looking at it, and editing it."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query
from fastapi.responses import FileResponse, Response

from bladderwall.corrections.mri_drafts import Version
from bladderwall.errors import ConflictError, UsageError
from bladderwall.mri.maps import MapKind
from bladderwall.results.records import Scan
from bladderwall.results.sources import open_clip, open_series
from bladderwall.review import mri_maps, mri_views, scan_views, trace_views, ultrasound_views
from bladderwall.review.callers import Caller, Sighted
from bladderwall.review.edit_context import EditContext
from bladderwall.review.edits import EditRequest
from bladderwall.review.serving import answer, raw_bytes

_MOST_FRAMES = 32

api = APIRouter(prefix="/api/scans/{scan_id}")


async def _frame_run(
    first: Annotated[int, Query(ge=0)] = 0, count: Annotated[int, Query(ge=1, le=_MOST_FRAMES)] = 1
) -> range:
    return range(first, first + count)


FrameRun = Annotated[range, Depends(_frame_run)]


@api.get("")
def _detail(caller: Caller, scan_id: int) -> Response:
    return answer(scan_views.detail(caller.results, caller.scan(scan_id)))


@api.get("/source")
def _source(caller: Caller, scan_id: int) -> Response:
    scan = caller.scan(scan_id)
    if scan.kind == "mri":
        return answer(mri_views.source(open_series(caller.results, scan)))
    return answer(ultrasound_views.source(open_clip(caller.results, scan)))


@api.get("/overlay")
def _overlay(caller: Sighted, scan_id: int) -> Response:
    scan = caller.scan(scan_id)
    path = caller.results.picture_path(scan, "montage.png" if scan.kind == "mri" else "jpg")
    return FileResponse(path) if path.is_file() and not path.is_symlink() else Response(status_code=204)


@api.post("/edits")
def _edit(caller: Caller, scan_id: int, request: EditRequest) -> Response:
    study, scan = caller.study, caller.scan(scan_id)
    if scan.revision != request.revision:  # the store checks this too, but only after the work is done
        raise ConflictError("this scan was changed elsewhere since you opened it: look at it again")

    def progress(done: float, total: int) -> None:
        study.progress[scan_id] = {"done": done, "total": total}

    try:
        edited = request.edit.apply(EditContext(study.results, scan, caller.reader, progress, request.sure))
    finally:
        study.progress.pop(scan_id, None)
    caller.note_edit(edited)
    return answer(scan_views.detail(study.results, edited))


@api.get("/progress")
def _progress(caller: Caller, scan_id: int) -> Response:
    return answer(caller.study.progress.get(scan_id) or caller.study.finisher.state(caller.scan(scan_id)))


@api.post("/time")
def _time(caller: Caller, scan_id: int, seconds: Annotated[float, Body(embed=True, ge=0, le=3600)]) -> Response:
    caller.results.add_time(caller.scan(scan_id), seconds)
    return answer({})


@api.get("/frames")
def _frames(caller: Caller, scan_id: int, run: FrameRun) -> Response:
    """Grey bytes: nothing is lost, and on loopback they cost less than any encoding."""
    scan = caller.scan(scan_id)
    clip = open_clip(caller.results, scan)
    frames = _within(run, scan)
    pictures = caller.study.frames.read(scan.source.sha256, clip, frames)
    if scan.reading:
        pictures = [
            ultrasound_views.for_blind_reader(caller.results, scan, clip, *each)
            for each in zip(frames, pictures, strict=False)
        ]
    return raw_bytes(b"".join(each.tobytes() for each in pictures))


@api.get("/shapes")
def _shapes(caller: Caller, scan_id: int, run: FrameRun) -> Response:
    scan = caller.scan(scan_id)
    return answer(ultrasound_views.shapes(caller.results, scan, _within(run, scan)))


@api.get("/like-rulers")
def _like_rulers(caller: Sighted, scan_id: int) -> Response:
    return answer(ultrasound_views.like_rulers(caller.results, caller.scan(scan_id)))


@api.get("/likely-tick")
def _likely_tick(caller: Sighted, scan_id: int, region: int = 0) -> Response:
    return answer(ultrasound_views.likely_tick(caller.results, caller.scan(scan_id), region))


@api.get("/trace")
def _trace(caller: Sighted, scan_id: int) -> Response:
    return answer(trace_views.alignment(caller.results, caller.scan(scan_id)))


@api.get("/slices/{time_point}/{index}")
def _slice(caller: Caller, scan_id: int, time_point: int, index: int) -> Response:
    return raw_bytes(mri_views.levels(open_series(caller.results, caller.scan(scan_id)), time_point, index))


@api.get("/outlines/{time_point}/{index}")
def _outlines(caller: Caller, scan_id: int, time_point: int, index: int) -> Response:
    return answer(mri_views.outlines(Version.of(caller.results, caller.scan(scan_id)), time_point, index))


@api.get("/series")
def _series(caller: Sighted, scan_id: int) -> Response:
    return answer(mri_views.series_names(caller.results, caller.scan(scan_id)))


def _version(caller: Sighted, scan_id: int) -> Version:
    return Version.of(caller.results, caller.scan(scan_id))


Coloured = Annotated[Version, Depends(_version)]


@api.get("/maps")
def _legend(version: Coloured) -> Response:
    return answer(mri_maps.legend(version))


@api.get("/maps/{kind}/{time_point}/{index}")
def _map(version: Coloured, kind: MapKind, time_point: int, index: int) -> Response:
    return raw_bytes(mri_maps.colours(version, kind, time_point, index))


@api.get("/surface/{time_point}")
def _surface(version: Coloured, time_point: int) -> Response:
    return answer(mri_maps.surface(version, time_point))


def _within(run: range, scan: Scan) -> range:
    count = scan.outcome.layout.frame_count if scan.outcome.layout else 0
    if run.start >= count:
        raise UsageError(f"{scan.code} has no frame {run.start}")
    return range(run.start, min(run.stop, count))
