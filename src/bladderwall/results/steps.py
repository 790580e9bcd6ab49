"""The order of the edits across all scans, and which of them were made as one step."""

import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bladderwall.labels import reader_key
from bladderwall.results.database import Database
from bladderwall.results.records import Reading


@dataclass(frozen=True)
class Entry:
    """One edit's place in the history. A later edit has a higher `number`."""

    number: int
    scan: int
    done: bool
    step: str
    reader: str
    action: str


class Steps:
    """Names each step as it is made, and reads the history back."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._open = threading.local()

    def name(self) -> str:
        """That of the step to which an edit made now belongs."""
        return getattr(self._open, "name", "") or secrets.token_hex(8)

    @contextmanager
    def together(self) -> Iterator[None]:
        """All that this thread edits in the block is one step, however many scans it changes."""
        outer, self._open.name = getattr(self._open, "name", ""), self.name()
        try:
            yield
        finally:
            self._open.name = outer

    def entries(self, reading: Reading | None) -> list[Entry]:
        """What can be undone or redone in a blind reading, or else in ordinary review, the oldest first."""
        rows = self._database.rows(
            "SELECT id, scan, reader, state, json_extract(record, '$.step'), json_extract(record, '$.reader'), "
            "json_extract(record, '$.action') FROM edits WHERE repeat = ? "
            "AND scan IN (SELECT id FROM scans WHERE NOT replaced) ORDER BY id",
            reading.repeat if reading else 0,
        )
        own = reader_key(reading.reader if reading else "")
        # As in `Store.scans`: of work on one scan under two spellings of a name, the later is the reader's.
        spelled = {scan: filed for _, scan, filed, *_ in rows if reader_key(filed) == own}
        return [
            Entry(number, scan, state == "done", step or str(number), reader, action)
            for number, scan, filed, state, step, reader, action in rows
            if spelled.get(scan) == filed and state != "dropped"
        ]

    def drop(self, entries: Iterable[Entry]) -> None:
        """Put undone edits out of the reach of redo."""
        with self._database.transaction(write=True):
            statement = "UPDATE edits SET state = 'dropped' WHERE id = ? AND state = 'undone'"
            self._database.run_many(statement, [(entry.number,) for entry in entries])
