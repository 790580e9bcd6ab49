"""Keeps a local server to the one browser that was given its link."""

import hashlib
import os
import secrets
import socket
import sys
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # pictures can show a patient's name, so the browser must not keep them on disk
}
_ESTABLISHED = "01"


def ticket_for(token: str) -> str:
    """It leads our own user to the token once, and the token cannot be worked out from it."""
    return hashlib.sha256(token.encode()).hexdigest()[:32]


class Guard:
    """Serves `app` below `/<token>/`, to its own pages alone.

    The token is in the path and not in a cookie, since browsers hand a cookie to every port of the same host.
    """

    def __init__(self, app: ASGIApp, *, token: str, port: int) -> None:
        self._app = app
        self._root = f"/{token}"
        self._ticket: str | None = f"/{ticket_for(token)}/"
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app_for(scope)({**scope, "root_path": self._root}, receive, send_guarded)

    def _app_for(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if host not in self._hosts:
            return _refusal("bladderwall answers only at the address that it printed when it started.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal("bladderwall answers only its own pages.")
        is_ticket = self._ticket and secrets.compare_digest(scope["path"].encode(), self._ticket.encode())
        if is_ticket and not _may_be_from_another_user(scope):
            self._ticket = None
            return RedirectResponse(f"{self._root}/", 303)
        root = "/".join(scope["path"].split("/")[:2])
        if not secrets.compare_digest(root.encode(), self._root.encode()):
            return _refusal(
                "This link is out of date, or not whole. Open the one that bladderwall printed when it last started."
            )
        return self._app


def _may_be_from_another_user(scope: Scope) -> bool:
    """On Linux every user can read the ticket among the browser's arguments, and could be quicker than the browser.

    Windows shows a program's arguments to its own user alone, and on macOS the link is not passed as one.
    """
    if sys.platform != "linux":
        return False
    try:
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text("ascii").splitlines()]
    except OSError:
        return True
    client, server = (
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (scope["client"], scope["server"])
    )
    return not any(each[1:4] == [client, server, _ESTABLISHED] and each[7] == str(os.geteuid()) for each in sockets)


def _refusal(reason: str) -> PlainTextResponse:
    return PlainTextResponse(reason, 403)
