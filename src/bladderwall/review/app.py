"""The review app on one results folder, with its routes for the study as a whole."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, FastAPI, Query
from fastapi.responses import FileResponse, PlainTextResponse, Response

from bladderwall.batch.run import results_folder_for
from bladderwall.corrections.steps import next_step
from bladderwall.errors import BladderwallError
from bladderwall.labels import reader_key
from bladderwall.refresh import refresh
from bladderwall.results.folder import REDRAW, TABLES, is_current
from bladderwall.results.store import Store
from bladderwall.review import blinding, folders, network, scan_routes, scan_views, steps, study_views
from bladderwall.review.background import Background, BackgroundTask
from bladderwall.review.callers import Caller, OpenStudy, Sighted, Study
from bladderwall.review.edits import ManyEdits
from bladderwall.review.finisher import Finisher
from bladderwall.review.serving import answer, page_app, serving
from bladderwall.review.tasks import REPORT, WORKBOOK, TaskRequest
from bladderwall.tables import write_tables

_TABLE_FILES = tuple(f"{name}.csv" for name in TABLES)
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src '{}'"

_api = APIRouter(prefix="/api")


@dataclass(frozen=True)
class ReviewServer:
    """The app's `link`, which holds its token, and the results `folder` that it shows."""

    link: str
    folder: Path


@contextmanager
def serve_review(
    folder: Path | str, *, out: Path | str | None = None, blind: bool = False, port: int = 0
) -> Iterator[ReviewServer]:
    """Serve the review app on loopback for as long as a `with` block lasts.

    Args:
        folder: A results folder, or a folder of scans.
        out: For a folder of scans: where to keep the results, if not beside it.
        blind: Allow blind readings only.
        port: The default is any free one.

    Example:
        >>> with bw.serve_review("results") as server:
        ...     print(server.link)
    """
    with (
        Store(results_folder_for(Path(folder), None if out is None else Path(out))) as results,
        review_app(results, blind_only=blind) as app,
        serving(app, port=port) as link,
    ):
        yield ReviewServer(link, results.folder)


@contextmanager
def review_app(results: Store, *, blind_only: bool = False) -> Iterator[FastAPI]:
    """The app on an open results folder. When the block ends, the tables hold every edit."""
    app = page_app("review.html")
    for routes in (_api, scan_routes.api, network.api):
        app.include_router(routes)
    background = Background(partial(refresh, results))
    finisher = Finisher(results, background)
    app.state.study = OpenStudy(results, blind_only, background, finisher, study_views.Visits(results))
    app.state.network = network.Network(results, background)
    if results.setting(REDRAW, bool) or not all(is_current(results.folder / name) for name in _TABLE_FILES):
        background.refresh_soon()
    with closing(background), closing(finisher), closing(app.state.network):
        yield app


def running_task(app: FastAPI) -> str:
    """The title of what a `review_app` is doing in the background, if anything."""
    task: BackgroundTask | None = app.state.study.background.task
    return task.title if task and task.state == "running" else "Receiving" if app.state.network.receiver else ""


@_api.get("/study")
async def _study(study: Study) -> Response:
    folder = study.results.folder
    return answer({"name": folder.name, "folder": str(folder), "tables": TABLES, "blind_only": study.blind_only})


@_api.get("/readers")
def _readers(study: Study) -> Response:
    return answer(scan_views.readers(study.results))


@_api.get("/reader")
def _reader(study: Study, name: Annotated[str, Query(max_length=100)]) -> Response:
    known = {reader_key(each): each for each in scan_views.readers(study.results)}
    readings = blinding.progress_of(study.results, name)
    return answer({"name": known.get(reader_key(name), name.strip()), "readings": readings})


@_api.get("/scans")
def _scans(caller: Caller) -> Response:
    return answer(scan_views.work_list(caller.results, caller.reading))


@_api.get("/cohort")
def _cohort(caller: Sighted) -> Response:
    return answer(caller.study.visits.rows())


@_api.get("/cohort/subject")
def _subject(caller: Sighted, name: str) -> Response:
    return answer(study_views.subject(caller.results, name))


@_api.get("/labels")
def _labels(caller: Sighted) -> Response:
    return answer(study_views.labels(caller.results))


@_api.post("/scans/edits")
def _edit_many(caller: Sighted, request: ManyEdits) -> Response:
    request.apply(caller.results, caller.reader)
    caller.study.background.refresh_soon()
    return answer({})


@_api.post("/edits")
def _undo_or_redo(caller: Caller, request: steps.StepRequest) -> Response:
    results = caller.results
    step = next_step(results, request.way, reader=caller.reader, reading=caller.reading, sure=request.sure)
    told = steps.view(step)
    if len(step.scans) > 1:
        caller.study.background.start(task := steps.task(results, step, told["message"]))
        return answer(told | {"task": task.view()})
    step.take(results)
    caller.note_edit(caller.scan(step.scans[0].id))
    return answer(told)


@_api.get("/status")
async def _status(caller: Caller) -> Response:
    background = caller.study.background
    told = {"task": background.task and background.task.view(), "tables_problem": background.problem}
    return answer(blinding.status(told) if caller.reading else told)


@_api.post("/tasks")
def _start_task(caller: Caller, request: Annotated[TaskRequest, Body()]) -> Response:
    if request.kind != "measure":
        caller.refuse_blind()
    task = caller.study.finisher.before(request.task(caller.results, caller.reader))
    caller.study.background.start(task)
    return answer(task.view())


@_api.post("/tasks/stop")
async def _stop_task(caller: Caller) -> Response:
    caller.study.background.stop()
    return answer({})


@_api.get("/folders")
def _folders(caller: Sighted, path: str = "") -> Response:
    return answer(folders.listing(path))


@_api.get("/files")
def _files(caller: Sighted) -> Response:
    return answer(study_views.written(caller.results))


@_api.get("/files/{name}")
def _file(caller: Sighted, name: str) -> Response:
    """A table, the workbook or the report. The browser shows a refusal as it is, so that is plain text."""
    path = caller.results.folder / name
    if name not in (*_TABLE_FILES, WORKBOOK, REPORT) or path.is_symlink():
        return PlainTextResponse("There is no such file here.", 404)
    try:
        if name in _TABLE_FILES:
            caller.study.finisher.wait()
            write_tables(caller.results)
    except BladderwallError as error:
        return PlainTextResponse(error.message, 409)
    if not is_current(path):
        return PlainTextResponse(f"{name} does not hold the latest changes: write it again.", 409)
    if name == REPORT:
        from bladderwall.reports.surfaces import surface_script

        policy = _REPORT_POLICY.format(surface_script()[1])
        return FileResponse(path, media_type="text/html", headers={"Content-Security-Policy": policy})
    return FileResponse(path, media_type="application/octet-stream", filename=name)
