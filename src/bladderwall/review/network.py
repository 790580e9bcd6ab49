"""The app's side of scanners and PACS: starting and stopping the service, sending results, and what has arrived."""

import hashlib
import threading
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import Response
from pydantic import BaseModel

from bladderwall.errors import ScanError, UsageError
from bladderwall.receiving.network import LOOPBACK, PORT, QUIET_S, TITLE, Tls
from bladderwall.results.store import Store
from bladderwall.review import scan_views
from bladderwall.review.background import Background, BackgroundTask
from bladderwall.review.callers import sighted
from bladderwall.review.folders import full_path, refuse_demo
from bladderwall.review.recent import keep, recall
from bladderwall.review.serving import JsonObject, answer
from bladderwall.review.tasks import some_lines
from bladderwall.vocabulary import Progress

if TYPE_CHECKING:
    from bladderwall.receiving.service import Receiver

_NOTES_KEPT = 4

api = APIRouter(prefix="/api", dependencies=[Depends(sighted)])


class _Certificates(BaseModel):
    tls: bool = False
    certificate: str = ""
    key: str = ""
    trusted: str = ""

    def encryption(self) -> Tls | None:
        typed = {"certificate": self.certificate, "key": self.key, "trusted": self.trusted}
        files = {name: full_path(text, Path) for name, text in typed.items() if text.strip()}
        return Tls(**files) if self.tls or files else None


class _Receiving(_Certificates):
    inbox: str
    port: int = PORT
    listen: str = LOOPBACK
    allow: str = ""
    quiet_s: float = QUIET_S


class _Sending(_Certificates):
    to: str = ""
    calling: str = TITLE
    again: bool = False


class _Settings(BaseModel):
    """What was last used with a study. It is kept with the user, so a study from elsewhere cannot name a PACS."""

    receiving: _Receiving
    sending: _Sending = _Sending()


class Network:
    """One study's service, which runs until it is stopped or the app closes."""

    def __init__(self, results: Store, background: Background) -> None:
        self.results, self.background = results, background
        self.receiver: Receiver | None = None
        self._settings_name = f"network-{hashlib.sha256(bytes(results.folder)).hexdigest()[:16]}.json"
        self._notes: deque[str] = deque(maxlen=_NOTES_KEPT)
        self._running, self._lock = ExitStack(), threading.Lock()

    def start(self, wanted: _Receiving) -> None:
        from bladderwall.receiving.service import receive

        refuse_demo(self.results)
        with self._lock:
            if self.receiver:
                raise UsageError("this study is receiving already")
            self._notes.clear()
            service = receive(
                full_path(wanted.inbox, Path),
                self.results.folder,
                port=wanted.port,
                listen=wanted.listen.strip(),
                allow=wanted.allow,
                tls=wanted.encryption(),
                quiet_s=wanted.quiet_s,
                notify=self._notes.append,
            )
            self.receiver = self._running.enter_context(service)
            self.remember(receiving=wanted)

    def close(self) -> None:
        with self._lock:
            self.receiver = None
            self._running.close()

    def view(self) -> JsonObject | None:
        if not (receiver := self.receiver):
            return None
        told = {"title": TITLE, "port": receiver.port, "counts": receiver.describe()}
        return told | {"problem": receiver.problem, "notes": list(self._notes.copy())}

    def settings(self) -> _Settings:
        try:
            return _Settings.model_validate_json(recall(self._settings_name))
        except ValueError:
            return _Settings(receiving=_Receiving(inbox=f"{self.results.folder}-inbox"))

    def remember(self, **used: BaseModel) -> None:
        keep(self._settings_name, self.settings().model_copy(update=used).model_dump_json())


async def _network(request: Request) -> Network:
    network: Network = request.app.state.network
    return network


Own = Annotated[Network, Depends(_network)]


@api.get("/network")
def _settings(network: Own) -> Response:
    return answer(network.settings().model_dump())


@api.post("/network/start")
def _start(network: Own, wanted: _Receiving) -> Response:
    network.start(wanted)
    return answer(network.view())


@api.post("/network/stop")
def _stop(network: Own) -> Response:
    network.close()
    return answer(network.view())


@api.post("/network/send")
def _send(network: Own, wanted: _Sending) -> Response:
    from bladderwall.receiving.sending import send

    tls = wanted.encryption()

    def work(progress: Progress) -> str:
        notes: list[str] = []
        sent = send(
            network.results,
            wanted.to,
            calling=wanted.calling.strip(),
            tls=tls,
            again=wanted.again,
            progress=progress,
            notify=notes.append,
        )
        told = some_lines([str(sent), *notes])
        if sent.failed:
            raise ScanError(told)
        return told

    network.background.start(task := BackgroundTask("Sending", work))
    network.remember(sending=wanted.model_copy(update={"again": False}))
    return answer(task.view())


@api.get("/arrivals")
def _arrivals(
    network: Own, generation: int = -1, after: Annotated[int, Query(ge=0, lt=2**63)] = 0, pending: str = ""
) -> Response:
    """If anything has changed, by whichever program: the scans after an id, and those that the page has as pending."""
    results, ids = network.results, [int(word) for word in pending.split() if word.isdecimal()]
    scans = results.lookup.after(after, ids) if (now := results.generation) != generation else []
    return answer({"generation": now, "rows": scan_views.rows(results, scans), "receiving": network.view()})
