"""Carries corrections through their MRI studies in the background, while the reader goes on."""

import threading
from contextlib import suppress
from dataclasses import replace

from bladderwall.errors import ResultsError
from bladderwall.pipeline.drafts import finish_draft
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.review.background import Background, BackgroundTask, explained
from bladderwall.review.serving import JsonObject
from bladderwall.vocabulary import Progress

_PAUSE_S = 0.6
"""Lets the page show a correction near its slice before the processor is taken for the rest."""


class Finisher:
    """It has a thread of its own, since a reader may correct one study while a long task measures the others."""

    def __init__(self, results: Store, background: Background) -> None:
        self._results, self._background = results, background
        self._states: dict[int, JsonObject] = {}
        self._wake = threading.Condition()
        self._asked = self._working = any(scan.status == "updating" for scan in results.scans())
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def take_up(self, scan: Scan) -> None:
        """Call this after whatever may have left a draft. If one has failed before, it is tried again."""
        if scan.status == "updating":
            with self._wake:
                self._asked = self._working = True
                self._states.pop(scan.id, None)
                self._wake.notify_all()

    def state(self, scan: Scan) -> JsonObject:
        """The `version` of its result. For a draft, also `done` and `total`, or the `problem` that stopped it."""
        if not self._working and scan.id not in self._states:
            self.take_up(scan)  # a script may have left it
        return {"version": (scan.last_correction or scan.outcome).values} | self._states.get(scan.id, {})

    def wait(self) -> None:
        """Until every draft has been finished or has failed."""
        with self._wake:
            self._wake.wait_for(lambda: not self._working)

    def before(self, task: BackgroundTask) -> BackgroundTask:
        """The same task, made to wait for the drafts, so that a report or an export leaves no study out."""

        def work(progress: Progress) -> str:
            self.wait()
            return task.work(progress)

        return replace(task, work=work)

    def close(self) -> None:
        """Finish what is owed first."""
        with self._wake:
            self._closing = True
            self._wake.notify_all()
        self._thread.join()

    def _serve(self) -> None:
        while self._await_work():
            with suppress(ResultsError):  # the page is told of that by every request
                for scan in self._results.scans():
                    if scan.status == "updating":
                        self._finish(scan.id)

    def _await_work(self) -> bool:
        with self._wake:
            self._working = self._asked
            self._wake.notify_all()
            self._wake.wait_for(lambda: self._asked or self._closing)
            self._wake.wait_for(lambda: self._closing, _PAUSE_S)
            asked, self._asked = self._asked, False
            return asked

    def _finish(self, scan_id: int) -> None:
        def progress(done: float, total: int) -> None:
            self._states[scan_id] = {"done": done, "total": total}

        try:
            progress(0, 0)
            finish_draft(self._results, self._results.scan(scan_id), progress)
            self._states.pop(scan_id, None)
            self._background.refresh_soon()
        except Exception as error:
            self._states[scan_id] = {"problem": explained(error)}
