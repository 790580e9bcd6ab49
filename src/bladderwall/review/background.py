"""Work that outlasts a request: tasks, one at a time, and the rewriting of tables in the pauses between edits."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from bladderwall.errors import BladderwallError, UsageError
from bladderwall.review.serving import JsonObject, offer, said
from bladderwall.vocabulary import Progress

_QUIET_S = 3.0
_LONGEST_QUIET_S = 30.0
_QUIET_PER_WORK = 15
"""Rewriting slows the page, so it waits for a pause in the editing this many times as long as it last took."""


@dataclass
class BackgroundTask:
    """`work` is given a function to report its progress to, and gives what to tell the reader at the end."""

    title: str
    work: Callable[[Progress], str] = field(repr=False)
    changes_scans: bool = False
    file: str | None = None
    """What it writes, if the browser can open that."""
    state: Literal["running", "done", "failed"] = "running"
    done: float = 0
    total: int = 0
    message: str = ""
    offer: str | None = None
    """The page's command that mends its failure."""
    stopping: bool = False

    def view(self) -> JsonObject:
        return {name: value for name, value in vars(self).items() if name != "work"}


class _Stopped(Exception):
    pass


class Background:
    """One thread, so that no two things write the same derived file."""

    def __init__(self, refresh: Callable[[], None]) -> None:
        self.task: BackgroundTask | None = None
        self.problem = ""
        """Why the last refresh failed."""
        self._refresh = refresh
        self._wake = threading.Condition()
        self._due: float | None = None
        self._quiet_s = _QUIET_S
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def start(self, task: BackgroundTask) -> None:
        with self._wake:
            if running := self._running:
                raise UsageError(f"wait until this has finished: {running.title}")
            self.task = task
            self._wake.notify()

    def stop(self) -> None:
        """Have the task end when it next reports progress."""
        if running := self._running:
            running.stopping = True

    def refresh_soon(self) -> None:
        with self._wake:
            self._due = time.monotonic() + self._quiet_s
            self._wake.notify()

    def close(self) -> None:
        """Stop any task, and do a refresh that is still owed."""
        self.stop()
        with self._wake:
            self._closing = True
            self._wake.notify()
        self._thread.join()
        if self._due is not None:
            self._refresh()

    @property
    def _running(self) -> BackgroundTask | None:
        return self.task if self.task and self.task.state == "running" else None

    def _serve(self) -> None:
        while True:
            with self._wake:
                wait_s = None if self._due is None else self._due - time.monotonic()
                if self._closing:
                    return
                if not (task := self._running):
                    if wait_s is None or wait_s > 0:
                        self._wake.wait(wait_s)
                        continue
                    self._due = None
            if task:
                self._run(task)
            else:
                self._refresh_now()

    def _run(self, task: BackgroundTask) -> None:
        def progress(done: float, total: int) -> None:
            if task.stopping:
                raise _Stopped
            task.done, task.total = done, total

        try:
            task.message, task.state = task.work(progress), "done"
        except _Stopped:
            task.message, task.file, task.state = "Stopped. What was done so far is saved.", None, "done"
        except Exception as error:
            task.offer = offer(error)
            task.message, task.file, task.state = explained(error), None, "failed"
        if task.changes_scans:
            self.refresh_soon()

    def _refresh_now(self) -> None:
        started = time.monotonic()
        try:
            self._refresh()
            self.problem = ""
        except Exception as error:
            self.problem = explained(error)
        self._quiet_s = min(_LONGEST_QUIET_S, max(_QUIET_S, _QUIET_PER_WORK * (time.monotonic() - started)))
        if self.problem:
            self.refresh_soon()


def explained(error: Exception) -> str:
    """The thread must outlive any failure, or later edits would never reach the tables."""
    if isinstance(error, BladderwallError | OSError):
        return said(error)
    logging.getLogger(__name__).error("unexpected failure", exc_info=error)
    return f"Something unexpected went wrong ({error!r}). The window that bladderwall runs in has the details."
