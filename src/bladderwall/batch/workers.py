"""Runs tasks in worker processes that may crash or hang. It is quick to import, so that workers can start early."""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

from bladderwall.errors import ScanError
from bladderwall.vocabulary import Cause

TIMEOUT_S = 120.0
"""How long a scan may show no progress before its worker is stopped."""
_START_S = 120.0
"""What a new worker is allowed on top, until its first answer says that it is ready."""
_TICK_S = 0.25
_FEWEST_QUEUED, _MOST_QUEUED = 12, 24
"""Enough stills to keep a worker busy while the parent saves. Several drawn at once cost it less than one by one."""
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(16 << 20), "MALLOC_TRIM_THRESHOLD_": str(32 << 20)}
"""Otherwise glibc hands each picture's memory back to the system, and faults it in again for the next."""
_CRASHED = "it crashed its decoder twice: the file may be damaged, or memory ran out, or a library is at fault"
_NEVER_STARTED = "no worker process could be started for it, which is no fault of the file: install bladderwall again"
_ONE_THREAD = dict.fromkeys(
    (
        *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
        *("OPENCV_FOR_THREADS_NUM", "OPENCV_FFMPEG_THREADS"),
    ),
    "1",
)


class Task(Protocol):
    """Work that can be sent to another process."""

    @property
    def quick(self) -> bool:
        """Whether another task may wait behind it in the same worker."""

    def run(self, update: Callable[[Any], None]) -> object:
        """Do the work. Each call of `update` reaches the parent, and shows that the task is alive."""


@dataclass(frozen=True)
class Event:
    """An update from a task or, once `finished`, its result or a `ScanError`."""

    task: Any
    finished: bool
    value: Any


class Restart:
    """The update that says that a task starts again, so its earlier updates are void."""


@runtime_checkable
class Runner(Protocol):
    """Local workers, or a cluster."""

    @property
    def cores(self) -> int: ...

    def run(self, tasks: Iterator[Task]) -> Iterator[Event | None]:
        """Draw tasks as workers come free, and give their events. None comes whenever a moment passes without one."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self, preloaded: tuple[str, ...], answers: "queue.Queue[tuple[_Worker, Any]]") -> None:
        self.tasks: deque[Task] = deque()
        self.silent_s = -_START_S
        self.ready = self.stopped = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "bladderwall.batch.worker", *preloaded],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD | _KEEP_MEMORY | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        threading.Thread(target=self._listen, args=(answers,), daemon=True).start()

    def give(self, task: Task) -> None:
        assert self._process.stdin
        self.tasks.append(task)
        with suppress(OSError):  # the worker has died, which `_listen` reports
            pickle.dump(pickle.dumps(task), self._process.stdin)
            self._process.stdin.flush()

    def stop(self) -> None:
        assert self._process.stdin
        self.stopped = True
        self._process.kill()
        with suppress(OSError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # a process stuck on a dead network drive cannot be killed
            self._process.wait(5)

    def _listen(self, answers: "queue.Queue[tuple[_Worker, Any]]") -> None:
        assert self._process.stdout
        answer: object = True
        with self._process.stdout as stream:
            while answer and not self.stopped:
                try:
                    answer = pickle.load(stream)
                except Exception:  # a dying worker can leave any part of an answer
                    answer = None
                while not self.stopped:
                    with suppress(queue.Full):
                        answers.put((self, answer), timeout=_TICK_S)
                        break


class Workers:
    """Up to `cores` processes of one thread each. The first starts at once if there are modules to have `preloaded`."""

    def __init__(
        self, cores: int | None = None, *, timeout_s: float = TIMEOUT_S, preloaded: tuple[str, ...] = ()
    ) -> None:
        self.cores = cores or usable_cores()
        self._timeout_s, self._preloaded = timeout_s, preloaded
        self._answers: queue.Queue[tuple[_Worker, Any]] = queue.Queue(64)
        self._workers = [_Worker(preloaded, self._answers)] if preloaded else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._workers:
            self._workers.pop().stop()

    def run(self, tasks: Iterator[Task]) -> Iterator[Event | None]:
        again: deque[Task] = deque()
        crashed: list[Task] = []
        clock = time.monotonic()
        while True:
            runs_low = self._has_room(_FEWEST_QUEUED)
            while (
                runs_low and self._has_room(_MOST_QUEUED) and (task := again.popleft() if again else next(tasks, None))
            ):
                self._least_busy().give(task)
            if not any(worker.tasks for worker in self._workers):
                return
            try:
                worker, answer = self._answers.get(timeout=_TICK_S)
            except queue.Empty:
                yield None
            else:
                if answer and not worker.ready:
                    worker.ready, worker.silent_s = True, 0
                elif answer and not worker.stopped:
                    finished, value = answer
                    worker.silent_s = 0
                    yield Event(worker.tasks.popleft() if finished else worker.tasks[0], finished, value)
                elif not worker.stopped and (task := self._lose(worker, again)):
                    # The file may be innocent, so it gets one more try.
                    if any(task is other for other in crashed):
                        yield Event(task, True, ScanError(_CRASHED if worker.ready else _NEVER_STARTED, Cause.FAULT))
                    else:
                        crashed.append(task)
                        again.appendleft(task)
                        yield Event(task, False, Restart())
            # A long gap means that this process was busy or the computer asleep, which is no worker's fault.
            passed_s, clock = min(time.monotonic() - clock, 4 * _TICK_S), time.monotonic()
            for worker in [worker for worker in self._workers if worker.tasks]:
                worker.silent_s += passed_s
                if worker.silent_s > self._timeout_s:
                    found, advice = (
                        f"it made no progress for {self._timeout_s:g} s",
                        "if it is only slow, raise --timeout",
                    )
                    yield Event(self._lose(worker, again), True, ScanError(found, Cause.STALLED, advice=advice))

    def _has_room(self, queued: int) -> bool:
        return len(self._workers) < self.cores or any(
            len(worker.tasks) < queued and _can_take(worker) for worker in self._workers
        )

    def _least_busy(self) -> _Worker:
        if len(self._workers) < self.cores and all(worker.tasks for worker in self._workers):
            self._workers.append(_Worker(self._preloaded, self._answers))
        return min(filter(_can_take, self._workers), key=lambda worker: len(worker.tasks))

    def _lose(self, worker: _Worker, again: deque[Task]) -> Task | None:
        """Stop a worker, queue the tasks that were waiting in it, and give the one that it was doing."""
        worker.stop()
        self._workers.remove(worker)
        doing = worker.tasks.popleft() if worker.tasks else None
        again.extend(worker.tasks)
        return doing


def _can_take(worker: _Worker) -> bool:
    return not worker.tasks or worker.tasks[-1].quick
