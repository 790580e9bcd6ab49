"""Locks on files: waiting out another program's, and telling a drive that has none."""

import secrets
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

PATIENCE_S = 5.0
_STEP_S = 0.05
_IMPATIENT_S = 60.0
_waited_in_vain: dict[Path, float] = {}
"""When, for each folder. A thousand files that stay out of reach must not cost a thousand waits."""


def patiently(action: Callable[[], T], path: Path) -> T:
    """Do something to a file, and try again while it is refused.

    On Windows a virus scanner, an indexer or a sync client holds each new file for a moment.
    """
    began = time.monotonic()
    while True:
        try:
            return action()
        except PermissionError:
            now = time.monotonic()
            if now < _waited_in_vain.get(path.parent, -_IMPATIENT_S) + _IMPATIENT_S:
                raise
            if now >= began + PATIENCE_S:
                _waited_in_vain[path.parent] = now
                raise
            time.sleep(_STEP_S)


def move(path: Path, target: Path) -> None:
    """`Path.replace`, patiently."""
    patiently(lambda: path.replace(target), target)


def remove(path: Path) -> None:
    """Delete a file if it is there, patiently."""
    patiently(lambda: path.unlink(missing_ok=True), path)


def cannot_lock(database: Path) -> bool:
    """Whether a database is on a drive without locks. Nothing is written unless it refuses even to be read."""
    return _is_refused(database, lambda each: each.execute("PRAGMA schema_version")) and lacks_locks(database.parent)


def lacks_locks(folder: Path) -> bool:
    """Whether a new file, which nobody else can be holding, cannot be locked. So it is on some network shares."""
    probe = folder / f".lock-{secrets.token_hex(4)}"
    try:
        return _is_refused(probe, lock)
    finally:
        with suppress(OSError):
            remove(probe)


def _is_refused(path: Path, use: Callable[[sqlite3.Connection], object]) -> bool:
    """SQLite answers alike for another program's lock and for a drive that has none."""
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
            use(connection)
    except sqlite3.Error as error:  # a folder that is read-only or full is another matter
        return "BUSY" in error.sqlite_errorname or "LOCK" in error.sqlite_errorname
    return False


def lock(connection: sqlite3.Connection) -> None:
    """Keep all others from an empty file until it is closed. The system drops the lock when a process dies."""
    connection.execute("PRAGMA journal_mode = OFF")
    connection.execute("BEGIN EXCLUSIVE")
