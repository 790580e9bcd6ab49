"""The start page, from which studies are made and opened. Each open study is the review app, below the same link."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Depends, FastAPI, Request
from fastapi.responses import Response
from platformdirs import user_documents_path
from pydantic import BaseModel

from bladderwall.batch.plan import remembered_paths
from bladderwall.batch.run import register, results_beside
from bladderwall.errors import BladderwallError, QuestionError, UsageError
from bladderwall.results.folder import is_results_folder, partial_path
from bladderwall.results.store import Store
from bladderwall.review import folders
from bladderwall.review.app import review_app, running_task
from bladderwall.review.recent import forget_study, recent_studies, remember_study
from bladderwall.review.serving import answer, page_app
from bladderwall.version import __version__

_api = APIRouter(prefix="/api")


class _Studies:
    """The open studies. They stay open until the end, so that each tab goes on working."""

    def __init__(self, app: FastAPI, quitting: threading.Event) -> None:
        self.quitting = quitting
        self.demo_lock = threading.Lock()
        self.demo_share = 0.0
        self._app, self._own_routes = app, len(app.routes)
        self._open: dict[Path, FastAPI] = {}
        self._stack, self._lock = ExitStack(), threading.Lock()

    def open(self, folder: Path) -> Response:
        """Answers with the study's address, counted from the start page's."""
        if not is_results_folder(folder):
            raise UsageError(f"there is no study in {folder}: it has been moved, or its drive is not connected")
        folder = folder.resolve()
        with self._lock:
            if folder not in self._open:
                self._open[folder] = self._stack.enter_context(review_app(self._stack.enter_context(Store(folder))))
                self._app.mount(f"/studies/{len(self._open)}", self._open[folder])
            remember_study(folder)
            return answer({"address": f"studies/{list(self._open).index(folder) + 1}/"})

    def running(self) -> list[str]:
        with self._lock:
            return [f"{task} in {folder.name}" for folder, app in self._open.items() if (task := running_task(app))]

    def close(self) -> None:
        """Afterwards every study's tables hold every edit."""
        with self._lock:
            del self._app.routes[self._own_routes :]
            self._open.clear()
            self._stack.close()


@contextmanager
def start_app(quitting: threading.Event) -> Iterator[FastAPI]:
    """`quitting` is set when the page asks to quit."""
    app = page_app("start.html")
    app.include_router(_api)
    app.state.studies = studies = _Studies(app, quitting)
    try:
        yield app
    finally:
        quitting.set()
        studies.close()


async def _studies(request: Request) -> _Studies:
    studies: _Studies = request.app.state.studies
    return studies


Studies = Annotated[_Studies, Depends(_studies)]
PathText = Annotated[str, Body(embed=True)]


class _NewStudy(BaseModel):
    scans: str
    out: str
    sure: bool = False


@_api.get("/start")
def _start() -> Response:
    recent = [{"name": folder.name, "path": str(folder)} for folder in recent_studies()]
    return answer({"version": __version__, "recent": recent})


@_api.get("/folders")
def _folders(path: str = "") -> Response:
    return answer(folders.listing(path))


@_api.post("/open")
def _open(studies: Studies, path: PathText) -> Response:
    return studies.open(folders.full_path(path, Path))


@_api.post("/forget")
def _forget(path: PathText) -> Response:
    forget_study(Path(path))
    return _start()


@_api.post("/scans")
def _look_at_scans(path: PathText) -> Response:
    scans = folders.full_path(path, Path)
    out = _suggested_results(scans)
    return answer({"scans": str(scans), "count": folders.count_scans(scans, out), "out": str(out)})


def _suggested_results(scans: Path) -> Path:
    """Beside the scans or, where nothing can be written there, as on a CD, in a new folder among the documents."""
    with suppress(OSError):
        if scans.name:
            if not is_results_folder(beside := results_beside(scans)):
                (trial := partial_path(beside)).mkdir()
                trial.rmdir()
            return beside
    return _unused(user_documents_path(), f"{scans.name or 'bladderwall'}-results")


def _unused(folder: Path, name: str) -> Path:
    """That name in `folder`, numbered if it is taken."""
    paths = (folder / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())


@_api.post("/new")
def _new(studies: Studies, request: _NewStudy) -> Response:
    scans, out = (folders.full_path(text, Path).resolve() for text in (request.scans, request.out))
    if out == scans:
        raise UsageError("the results need a folder of their own, apart from the scans")
    if is_results_folder(out):
        with Store(out) as results:
            folders.refuse_demo(results)
            if not (request.sure or scans in remembered_paths(results, results.scans())):
                raise QuestionError(f"{out} holds a study of other scans. Add these to it?", yes="Add them")
    elif out.is_dir() and any(out.iterdir()) and not request.sure:
        raise QuestionError(f"{out} holds other files. Put the results among them?", yes="Put them there")
    return studies.open(register([scans], out).folder)


@_api.post("/empty")
def _empty(studies: Studies, path: PathText) -> Response:
    """A study for a scanner to send to, in a new folder within `path`."""
    folder = _unused(folders.full_path(path, Path), "received")
    Store(folder, create=True).close()
    return studies.open(folder)


@_api.post("/demo")
def _demo(studies: Studies) -> Response:
    from bladderwall.batch.demo import demo

    def progress(done: float, total: int) -> None:
        if studies.quitting.is_set():
            raise UsageError("the demo was stopped")
        studies.demo_share = done / total

    folder = (user_documents_path() / "bladderwall-demo").resolve()
    with studies.demo_lock:
        if not (folder in recent_studies() and is_results_folder(folder)):
            demo(folder, progress=progress)
        return studies.open(folder)


@_api.get("/demo")
async def _demo_progress(studies: Studies) -> Response:
    return answer(studies.demo_share)


@_api.post("/quit")
def _quit(studies: Studies, sure: Annotated[bool, Body(embed=True)] = False) -> Response:
    if (running := studies.running()) and not sure:
        raise QuestionError(f"{running[0]} is under way. What is done so far is saved.", yes="Stop and quit")
    try:
        studies.close()
    except BladderwallError as error:
        return answer({"problem": error.message})
    finally:
        studies.quitting.set()
    return answer({"problem": ""})
