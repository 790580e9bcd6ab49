"""Takes what has arrived through small batches, which look only at the scans that they concern."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from bladderwall.batch.matching import Matcher
from bladderwall.batch.measuring import Batch
from bladderwall.batch.plan import Options, Request, remember_paths
from bladderwall.batch.workers import TIMEOUT_S, Workers, usable_cores
from bladderwall.errors import BladderwallError, ScanError
from bladderwall.methods import Method
from bladderwall.pipeline.job import Job, remembered_method
from bladderwall.reading.inputs import Input, find_inputs
from bladderwall.receiving.carrying import carry_work_over
from bladderwall.receiving.inbox import Arrival, Inbox
from bladderwall.receiving.studies import sort_by_exam, with_later_series
from bladderwall.refresh import refresh
from bladderwall.results.folder import only_run
from bladderwall.results.records import Given, Scan
from bladderwall.results.store import Store
from bladderwall.vocabulary import Kind, Notify, Progress

_KINDS: tuple[Kind, ...] = ("ultrasound", "mri")
_STILL_WORKERS = 2
_MOST_AT_ONCE = 64
_SLOW_TIMEOUT_S = 5 * TIMEOUT_S
_TICK_S = 0.25
_RETRY_S = 2.0
_GRACE_S = 10.0
"""How long what has arrived may still take, once the service is asked to stop."""
_TABLES_AFTER_S = 2.0
_REST_PER_WORK = 10
"""Tables are written whole, so each writing is followed by a rest this many times as long."""


class _Stopped(Exception):
    pass


class _Queue:
    """The files, and the folders of MRI, that wait for one set of workers, each with the time from which it is due."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self.waiting: dict[Path, float] = {}
        self.running = 0

    def due(self) -> list[Path]:
        now = time.monotonic()
        return list(islice((path for path, due_s in self.waiting.items() if due_s <= now), _MOST_AT_ONCE))


class Measuring:
    """One thread. Stills have workers of their own, and go ahead while a clip, a study or the tables are in work."""

    def __init__(self, inbox: Inbox, results: Store, *, quiet_s: float, jobs: int | None, notify: Notify) -> None:
        self.measured = 0
        self.problem = ""
        """Why nothing can be measured just now."""
        self._inbox, self._results, self._quiet_s, self._notify = inbox, results, quiet_s, notify
        cores = jobs or usable_cores()
        self._stills = _Queue(Workers(min(cores, _STILL_WORKERS)))
        self._others = _Queue(Workers(cores, timeout_s=_SLOW_TIMEOUT_S))
        self._changed = threading.Condition()
        self._caught_up = self._holds_folder = False
        self._retry_s = self._rested_s = 0.0
        self._tables_due_s: float | None = None
        self._stop_s: float | None = None
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return sum(len(queue.waiting) + queue.running for queue in (self._stills, self._others))

    def add(self, arrival: Arrival) -> None:
        with self._changed:
            if arrival.sort == "mri":
                self._others.waiting[arrival.path.parent] = time.monotonic() + self._quiet_s
            elif arrival.sort != "other":
                (self._stills if arrival.sort == "still" else self._others).waiting[arrival.path] = 0
            self._changed.notify_all()

    def wait(self, timeout_s: float | None) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._is_idle() or self._stop_s is not None, timeout_s)
            return self._is_idle()

    def close(self) -> None:
        """Whatever is still waiting after a short while is found again at the next start."""
        with self._changed:
            self._stop_s = time.monotonic() + _GRACE_S
            self._changed.notify_all()
        self._thread.join()
        _Tables(self._inbox.folder, self._results.folder).run(lambda _: None)

    def _is_idle(self) -> bool:
        return self._caught_up and not self.waiting

    def _serve(self) -> None:
        with self._stills.workers, self._others.workers, suppress(_Stopped):
            while not self._caught_up and self._pause(lambda: True):
                with self._surviving():
                    self._catch_up()
            while self._pause(lambda: bool(self._stills.due() or self._others.due() or self._tables_are_due())):
                self._measure(self._stills, self._check_stop)
                self._measure(self._others, self._meanwhile)
                if self._tables_are_due():
                    self._write_tables()

    def _pause(self, has_work: Callable[[], bool]) -> bool:
        """Wait until there is work to do. False when it is time to stop."""
        with self._changed:
            while time.monotonic() < self._retry_s or not has_work():
                if self._stop_s is not None:
                    return False
                self._changed.wait(_TICK_S)
        self._check_stop()
        return True

    def _check_stop(self, *_: float) -> None:
        if self._stop_s is not None and time.monotonic() > self._stop_s:
            raise _Stopped

    def _stop_if_done(self) -> None:
        self._check_stop()
        if self._stop_s is not None and not self.waiting:
            raise _Stopped

    def _meanwhile(self, *_: float) -> None:
        self._check_stop()
        self._measure(self._stills, self._check_stop)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """A full disk, or another run on the folder, only delays the work."""
        try:
            yield
            self.problem = ""
        except _Stopped:
            raise
        except Exception as error:
            cause = error.message if isinstance(error, BladderwallError) else error
            problem = f"Measuring waits, and what arrives is still stored: {cause}"
            if problem != self.problem:
                self._notify(problem)
                if not isinstance(error, BladderwallError | OSError):
                    logging.getLogger(__name__).exception("unexpected failure")
            self.problem, self._retry_s = problem, time.monotonic() + _RETRY_S

    @contextmanager
    def _holding_folder(self) -> Iterator[None]:
        """Held only while there is work, so that a batch or a manifest can have the folder in between."""
        with ExitStack() as stack:
            if not self._holds_folder:
                stack.enter_context(only_run(self._results.folder, wait_s=_TICK_S, clear_up=False))
                self._holds_folder = True
                stack.callback(setattr, self, "_holds_folder", False)
            yield

    def _catch_up(self) -> None:
        """The one look at the whole inbox. It is the inbox, and no list, that says what a kill left undone."""
        results, inbox, workers = self._results, self._inbox, self._stills.workers
        with only_run(results.folder, wait_s=_TICK_S):
            results.lookup.index()
            stored, replaced = results.without_leftovers()
            remember_paths(results, [inbox.scans], stored)
            scans = self._batch(find_inputs([inbox.scans]), stored, replaced, (), workers, self._check_stop)
        for arrival in inbox.unfinished(scans):
            self.add(arrival)
        method, self._tables_due_s = remembered_method(results, "ultrasound"), 0
        for _ in workers.run(iter([_WarmUp(method) for _ in range(workers.cores)])):
            self._stop_if_done()
        with self._changed:
            self._caught_up = True
            self._changed.notify_all()

    def _measure(self, queue: _Queue, progress: Progress) -> None:
        with self._changed:
            paths = queue.due() if time.monotonic() >= self._retry_s else []
            for path in paths:
                del queue.waiting[path]
            queue.running = len(paths)
        if not paths:
            return
        try:
            with self._surviving(), self._holding_folder():
                self._measure_now(paths, queue.workers, progress)
                paths = []
        finally:
            if paths:
                queue.workers.close()  # they may be in the middle of jobs that nobody waits for
            with self._changed:
                queue.waiting, queue.running = dict.fromkeys(paths, 0.0) | queue.waiting, 0
                self._tables_due_s = time.monotonic() + _TABLES_AFTER_S
                self._changed.notify_all()

    def _measure_now(self, paths: Sequence[Path], workers: Workers, progress: Progress) -> None:
        inputs = [found for path in paths for found in self._inbox.inputs(path)]
        places = {*paths, *(file for found in inputs for file in found.files)}
        known = self._results.lookup.known_as([found.name for found in inputs], places)
        scans = self._batch(inputs, known, (), _KINDS, workers, progress)
        carry_work_over(self._results, scans, self._notify)
        before = {scan.id: scan.automatic for scan in known}
        self.measured += sum(scan.automatic != before.get(scan.id) for scan in scans)

    def _batch(
        self,
        inputs: Sequence[Input],
        known: Sequence[Scan],
        replaced: Sequence[Scan],
        kinds: Sequence[Kind],
        workers: Workers,
        progress: Progress,
    ) -> Sequence[Scan]:
        """Match inputs to the `known` scans, and measure those of these kinds that need it."""
        results = self._results
        request = Request((), results.folder, Options(), inputs, None, {}, {}, {}, ())
        matcher = Matcher(inputs, with_later_series(results, known, inputs), replaced, results.folder, keep_names=True)
        methods = {kind: remembered_method(results, kind) for kind in kinds}
        scans = Batch(request, results, matcher, methods, None, self._notify).measure(workers, progress)
        sort_by_exam(results, scans)
        return scans

    def _tables_are_due(self) -> bool:
        due_s = self._tables_due_s
        return due_s is not None and self._stop_s is None and time.monotonic() >= max(due_s, self._rested_s)

    def _write_tables(self) -> None:
        """In a worker, where it holds up no still."""
        started_s, self._tables_due_s, took = time.monotonic(), None, None
        for event in self._others.workers.run(iter([_Tables(self._inbox.folder, self._results.folder)])):
            took = event.value if event and event.finished else took
            self._stop_if_done()
            self._meanwhile()
        now_s = time.monotonic()
        if isinstance(took, ScanError) and self._tables_due_s is None:  # or else it is new scans that upset it
            self._notify(f"The tables are not up to date: {took.message}")
            self._tables_due_s = now_s + _TABLES_AFTER_S
        self._rested_s = now_s + _REST_PER_WORK * (took if isinstance(took, float) else now_s - started_s)


@dataclass(frozen=True, eq=False)
class _WarmUp:
    """Has a worker load its models and libraries, so that the first still is as quick as the rest."""

    method: Method
    quick: bool = False

    def run(self, update: Callable[[None], None]) -> None:
        from bladderwall.simulation.files import save_ultrasound
        from bladderwall.simulation.ultrasound import simulate_still

        with TemporaryDirectory() as folder:
            save_ultrasound(path := Path(folder, "simulated.dcm"), simulate_still(0))
            Job(find_inputs([path])[0], Given(), self.method, salt="any").run(lambda _: None)


@dataclass(frozen=True, eq=False)
class _Tables:
    """Brings the tables and the inbox's key up to date, and gives the seconds that this took."""

    inbox: Path
    out: Path
    quick: bool = False

    def run(self, update: Callable[[None], None]) -> float:
        started_s = time.monotonic()
        with Store(self.out) as results:
            try:
                refresh(results)
            finally:
                Inbox(self.inbox).write_key(results.scans())
        return time.monotonic() - started_s
