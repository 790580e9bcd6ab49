"""Starts a web app on loopback, behind the guard, with the pages in `static/` and the JSON that they read."""

import json
import os
import secrets
import signal
import socket
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from numpy.typing import ArrayLike

from bladderwall.errors import BladderwallError, ConflictError, QuestionError, ScanError, UsageError
from bladderwall.review.guard import Guard, ticket_for
from bladderwall.scale import SCALE_SOURCES
from bladderwall.vocabulary import GAPS, STATUSES, Cause, Flag

_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
"""Stated here, because the Windows registry often calls a script plain text, which browsers refuse to run."""
_BUTTONS = {Cause.UNREACHABLE: "add-scans", Cause.CHANGED: "measure"}

JsonObject: TypeAlias = dict[str, Any]


def page_app(page: str) -> FastAPI:
    """An app that shows `static/<page>` at its root. A `BladderwallError` reaches the page as `{"detail": message}`."""
    app = FastAPI(openapi_url=None)
    files = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES}

    @app.get("/static/js/vocabulary.js")
    async def vocabulary() -> Response:
        words: JsonObject = {"FLAGS": {flag: flag.sentence for flag in Flag}, "STATUSES": STATUSES | {"ok": ""}}
        words |= {"SCALE_SOURCES": SCALE_SOURCES | {"option": "given for all scans with none"}, "GAPS": GAPS}
        lines = (f"export const {name} = {json.dumps(value)};" for name, value in words.items())
        return Response("\n".join(lines), media_type=_MEDIA_TYPES[".js"])

    @app.get("/static/{name:path}")
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name].read_bytes(), media_type=_MEDIA_TYPES[files[name].suffix])

    @app.get("/")
    async def root() -> Response:
        return await static(page)

    @app.exception_handler(BladderwallError)
    @app.exception_handler(OSError)
    async def explain(_: Request, error: BladderwallError | OSError) -> Response:
        yes = error.yes if isinstance(error, QuestionError) else None
        told = {"detail": said(error), "offer": offer(error), "yes": yes}
        return answer(told, 409 if isinstance(error, ConflictError) else 400)

    @app.exception_handler(RequestValidationError)
    async def explain_value(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return answer({"detail": f"{first['loc'][-1]}: {first['msg']}"}, 422)

    return app


def said(error: BladderwallError | OSError) -> str:
    """The cause, without any advice for the command line."""
    if isinstance(error, BladderwallError):
        return error.message
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def offer(error: Exception) -> str | None:
    """The page's command that mends an error."""
    return _BUTTONS.get(error.cause) if isinstance(error, ScanError) else None


@contextmanager
def serving(app: FastAPI, *, port: int = 0) -> Iterator[str]:
    """Serve `app` from a thread while the block lasts, and give its link. Port 0 is any free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UsageError(f"cannot listen on port {port}: {cause}. Name another, or leave --port out") from error
    # Connections inherit this. Without it every small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    config = uvicorn.Config(
        Guard(app, token=token, port=port),
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        try:
            yield f"http://127.0.0.1:{port}/{token}/"
        finally:
            server.should_exit = True
            thread.join()


def open_in_browser(link: str) -> None:
    """The browser gets a link that works once, since other users of the computer may read a program's arguments."""
    server, token, _ = link.rsplit("/", 2)
    # Some browsers keep the call waiting until they are closed.
    threading.Thread(target=webbrowser.open, args=(f"{server}/{ticket_for(token)}/",), daemon=True).start()


def wait_until_stopped(asked: threading.Event | None = None) -> None:
    """Return at Ctrl+C, at a request to terminate, or once `asked` is set. For the main thread."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while not (asked and asked.is_set()):
            time.sleep(0.2)  # on Windows, Ctrl+C does not end a wait for an event


def listed(values: ArrayLike | None, digits: int = 6) -> Any:
    """Nested lists of rounded numbers, with None for NaN, which JSON lacks."""
    if values is None:
        return None
    numbers = np.asarray(values, np.float64).round(digits)
    missing = ~np.isfinite(numbers)
    return (np.where(missing, np.array(None), numbers) if missing.any() else numbers).tolist()


def answer(data: object, status: int = 200) -> Response:
    """Quicker than FastAPI's own encoding, and in ASCII, which also carries a file name that is not valid text."""
    return Response(json.dumps(data, separators=(",", ":"), allow_nan=False), status, media_type="application/json")


def raw_bytes(data: bytes) -> Response:
    return Response(data, media_type="application/octet-stream")
