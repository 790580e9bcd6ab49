"""`receive`: the storage service, its inbox and the measuring of what arrives, started and stopped as one."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from bladderwall.errors import UsageError
from bladderwall.receiving.inbox import Inbox
from bladderwall.receiving.listener import listening
from bladderwall.receiving.measuring import Measuring
from bladderwall.receiving.network import LOOPBACK, MAX_CONNECTIONS, MAX_MB, PORT, QUIET_S, Listening, Tls
from bladderwall.results.folder import only_run
from bladderwall.results.store import Store
from bladderwall.vocabulary import Notify

_SAY_AGAIN_S = 60.0


class Receiver:
    """A running service, from `receive`: its `port`, and how many files it has `stored` and `repeats` it was sent.

    Example:
        >>> with bw.receive("inbox", "received", port=0) as receiver:
        ...     print(receiver.port, receiver.stored, receiver.measured)
    """

    def __init__(self, inbox: Inbox, measuring: Measuring, notify: Notify) -> None:
        self.port = self.stored = self.repeats = 0
        self._inbox, self._measuring, self._notify = inbox, measuring, notify
        self._counting = threading.Lock()

    def __repr__(self) -> str:
        return f"Receiver(port={self.port}, stored={self.stored}, measured={self.measured}, waiting={self.waiting})"

    @property
    def measured(self) -> int:
        """How many scans have had a result, or a reason for none, since it started."""
        return self._measuring.measured

    @property
    def waiting(self) -> int:
        """How many stills, clips and MRI studies are stored and not yet measured."""
        return self._measuring.waiting

    @property
    def problem(self) -> str:
        """Why measuring has to wait, such as a full disk. Empty if it need not."""
        return self._measuring.problem

    def wait(self, timeout_s: float | None = None) -> bool:
        """Wait until all that is stored has been measured. False if the time ran out first."""
        return self._measuring.wait(timeout_s)

    def describe(self) -> str:
        """The counts, in a line."""
        counts = {"Repeats": self.repeats, "Waiting": self.waiting}
        more = "".join(f" {words}: {count:,}." for words, count in counts.items() if count)
        return f"Files stored: {self.stored:,}. Scans measured: {self.measured:,}.{more}"

    def _keep(self, parts: Sequence[bytes | memoryview]) -> None:
        arrival = self._inbox.store(parts)
        self._measuring.add(arrival)  # a repeat too, since an attempt that failed at its last step left it unmeasured
        with self._counting:
            self.repeats += arrival.is_repeat
            self.stored += not arrival.is_repeat
        if arrival.warning:
            self._notify(arrival.warning)


@contextmanager
def receive(
    inbox: Path | str,
    out: Path | str,
    *,
    port: int = PORT,
    listen: str = LOOPBACK,
    allow: Sequence[str] | str = (),
    tls: Tls | None = None,
    quiet_s: float = QUIET_S,
    max_mb: float = MAX_MB,
    max_connections: int = MAX_CONNECTIONS,
    jobs: int | None = None,
    notify: Notify | None = None,
) -> Iterator[Receiver]:
    """Take scans from a scanner or a PACS, and measure them as they come, for as long as a `with` block lasts.

    Args:
        inbox: The folder that keeps the files as they were sent, with the patients' identity.
        out: The results folder, new or from an earlier run.
        port: 0 is any free one.
        listen: One of this computer's IP addresses. Any but loopback needs `allow`.
        allow: The IP addresses or networks of the senders.
        tls: Take encrypted connections only.
        quiet_s: An MRI study is taken up once nothing of it has come for this long.
        max_mb: The largest file.
        max_connections: How many may be open at once.
        jobs: How many cores to use. The default is all.
        notify: Given a line for each sender that is refused, each scan that fails, and each warning.

    Example:
        >>> with bw.receive("inbox", "received", port=0, notify=print) as receiver:
        ...     print("Send to port", receiver.port)
    """
    where = Listening.of(listen, port, allow, max_mb, max_connections)
    context = tls.for_receiving() if tls else None
    if not quiet_s >= 0:
        raise UsageError(f"the quiet time must be a number of seconds, not {quiet_s!r}")
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs must be a number above zero, not {jobs!r}")
    kept, out, notify = Inbox(Path(inbox).expanduser().resolve()), Path(out).expanduser().resolve(), _seldom(notify)
    kept.start(out)
    with ExitStack() as stack:
        stack.enter_context(only_run(kept.folder))
        results = stack.enter_context(Store(out, create=True))
        measuring = stack.enter_context(closing(Measuring(kept, results, quiet_s=quiet_s, jobs=jobs, notify=notify)))
        receiver = Receiver(kept, measuring, notify)
        receiver.port = stack.enter_context(listening(where, context, receiver._keep, notify))
        yield receiver


def _seldom(notify: Notify | None) -> Notify:
    """A sender that is refused tries again and again, and the same line once a minute is enough."""
    said: set[str] = set()
    since_s, lock = time.monotonic(), threading.Lock()

    def say(line: str) -> None:
        nonlocal since_s
        with lock:
            if time.monotonic() > since_s + _SAY_AGAIN_S:
                said.clear()
                since_s = time.monotonic()
            if notify and line not in said:
                said.add(line)
                notify(line)

    return say
