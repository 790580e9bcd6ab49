"""The SQLite file behind a results folder: its schema, its transactions, and the bulky sets of measured values."""

import sqlite3
import threading
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bladderwall.errors import ResultsError
from bladderwall.locks import cannot_lock
from bladderwall.mri.records import RegionOutline, Study
from bladderwall.results.encoding import FRAME_VERSION, PackedFrame, checked_json, from_json, unpack_frame
from bladderwall.results.folder import FORMAT
from bladderwall.scans import SliceOutline
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.vocabulary import Status

_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value)",
    "INSERT INTO settings VALUES ('generation', 0)",
    """CREATE TABLE scans (id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL,
        revision INTEGER NOT NULL DEFAULT 0, replaced INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE readings (id INTEGER PRIMARY KEY, scan INTEGER NOT NULL, reader TEXT NOT NULL,
        repeat INTEGER NOT NULL, revision INTEGER NOT NULL DEFAULT 0, spent_s REAL NOT NULL DEFAULT 0,
        UNIQUE (scan, reader, repeat))""",
    """CREATE TABLE edits (id INTEGER PRIMARY KEY, scan INTEGER NOT NULL, reader TEXT NOT NULL,
        repeat INTEGER NOT NULL, state TEXT NOT NULL, record TEXT NOT NULL)""",
    "CREATE INDEX edits_by_scan ON edits (scan)",
    "CREATE TABLE value_sets (id INTEGER PRIMARY KEY AUTOINCREMENT, held INTEGER NOT NULL DEFAULT 0, mri TEXT)",
    """CREATE TABLE frames (value_set INTEGER NOT NULL, frame INTEGER NOT NULL, region INTEGER NOT NULL,
        data BLOB NOT NULL, version INTEGER NOT NULL, PRIMARY KEY (value_set, frame, region))""",
    "CREATE TABLE subjects (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    f"PRAGMA user_version = {FORMAT}",
)
_WAIT_S = 60

_PAGE = 500
"""Frames are read this many at a time, which keeps memory flat and other processes' waits short."""


class Database:
    """One connection for all threads. It uses a rollback journal, since WAL does not work on network drives."""

    def __init__(self, path: Path) -> None:
        if cannot_lock(path):
            raise ResultsError(
                f"{path.parent} is on a drive that cannot lock files, where two programs at once would damage the "
                "results: keep them on this computer's own disk. Scans and exports can stay on that drive"
            )
        self._path = path
        self._lock = threading.RLock()
        with self._explained():
            self._connection = sqlite3.connect(path, _WAIT_S, isolation_level=None, check_same_thread=False)
            self._connection.execute("PRAGMA page_size = 16384")
        if not self._has_schema():
            with self.transaction(write=True):
                for statement in () if self._has_schema() else _SCHEMA:
                    self.run(statement)

    def _has_schema(self) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = 'scans'"))

    @property
    def format(self) -> int:
        """That of the tables and records. Format 1 did not state one."""
        return int(self.rows("PRAGMA user_version")[0][0]) or 1

    @staticmethod
    def is_read_only(error: ResultsError) -> bool:
        """Whether this error came from writing where nothing may be written."""
        return getattr(error.__cause__, "sqlite_errorname", "").startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN"))

    @contextmanager
    def copied(self) -> Iterator[None]:
        """Go on with a temporary copy, which can be changed within the block and only read after it."""
        with self._explained():
            copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            self._connection.backup(copy)
            self._connection.close()
            self._connection = copy
        with self.transaction(write=True):
            yield
        self.run("PRAGMA query_only = ON")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if "closed database" in str(error):
                raise ResultsError(f"{self._path.parent} has been closed: use it inside its `with` block") from error
            raise ResultsError(
                f"cannot use {self._path}: {error}. What was saved is untouched: put that right and try again"
            ) from error

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[bool]:
        """All or nothing. Inside another transaction it joins that one, and gives False."""
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield False
                return
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._connection:
                yield True

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._explained():
            return self._connection.execute(query, values).fetchall()

    def run(self, statement: str, *values: object) -> int:
        """Run one statement, and give the id of the row that it inserted."""
        with self._lock, self._explained():
            return self._connection.execute(statement, values).lastrowid or 0

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self._lock, self._explained():
            self._connection.executemany(statement, rows)


@dataclass(frozen=True, eq=False)
class Draft:
    """What a reader has said of an MRI study since its last whole result, with all of its drawn `regions`."""

    regions: tuple[RegionOutline, ...] = ()
    new_outlines: tuple[SliceOutline, ...] = ()
    track_again: bool = False


@dataclass(frozen=True, eq=False)
class Tracked:
    """An MRI result with every outline that people gave for it. A blind reader's has outlines alone."""

    outlines: tuple[SliceOutline, ...]
    study: Study | None
    draft: Draft | None = None
    """Stands in place of `study` until a correction has reached the whole of it."""

    @property
    def status(self) -> Status | None:
        return "updating" if self.draft else self.study.tracking.status if self.study else None


class Values:
    """Reads and writes value sets. Writing belongs inside `Store.changing`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def new(self, *, frames: Iterable[PackedFrame] = (), tracked: Tracked | None = None) -> int:
        value_set = self._database.run(
            "INSERT INTO value_sets (mri) VALUES (?)", tracked and checked_json(Tracked, tracked)
        )
        self.append(value_set, frames)
        return value_set

    def append(self, value_set: int, frames: Iterable[PackedFrame]) -> None:
        rows = ((value_set, *frame, FRAME_VERSION) for frame in frames)
        self._database.run_many("INSERT INTO frames VALUES (?, ?, ?, ?, ?)", rows)

    def hold(self, value_set: int | None) -> None:
        """Keep a set for good, because a reader made or accepted it."""
        self._database.run("UPDATE value_sets SET held = 1 WHERE id = ?", value_set)

    def release(self, value_set: int | None) -> None:
        """Delete a set, unless it is held."""
        if self._database.rows("SELECT 1 FROM value_sets WHERE id = ? AND NOT held", value_set):
            self._database.run("DELETE FROM value_sets WHERE id = ?", value_set)
            self._database.run("DELETE FROM frames WHERE value_set = ?", value_set)

    def unheld(self) -> set[int]:
        return {value_set for (value_set,) in self._database.rows("SELECT id FROM value_sets WHERE NOT held")}

    def frames(self, value_set: int | None, *, without: Container[tuple[int, int]] = ()) -> Iterator[FrameMeasurement]:
        """In order. Those whose (frame, region) is among `without` are passed over."""
        after = (-1, -1)
        while rows := self._database.rows(
            "SELECT frame, region, data, version FROM frames WHERE value_set = ? AND (frame, region) > (?, ?) "
            "ORDER BY frame, region LIMIT ?",
            *(value_set, *after, _PAGE),
        ):
            yield from (unpack_frame(*row[2:]) for row in rows if row[:2] not in without)
            if len(rows) < _PAGE:
                return
            after = rows[-1][:2]

    def frame(self, value_set: int | None, frame: int, region: int) -> FrameMeasurement | None:
        query = "SELECT data, version FROM frames WHERE value_set = ? AND frame = ? AND region = ?"
        rows = self._database.rows(query, value_set, frame, region)
        return unpack_frame(*rows[0]) if rows else None

    def tracked(self, value_set: int | None) -> Tracked | None:
        rows = self._database.rows("SELECT mri FROM value_sets WHERE id = ? AND mri IS NOT NULL", value_set)
        return from_json(Tracked, rows[0][0]) if rows else None
