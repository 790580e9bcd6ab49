"""Loads scans with their edits: all of them, or a few at a cost that hardly grows with the folder."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from bladderwall.errors import UsageError
from bladderwall.labels import reader_key
from bladderwall.results.counting import with_status_left
from bladderwall.results.database import Database, Values
from bladderwall.results.encoding import from_json, to_json
from bladderwall.results.records import Edit, Outcome, Reading, Scan
from bladderwall.scans import ExamKey

SHARED = Reading("", 0)
"""Where the edits that count are filed, as against a blind reader's."""
_FILE, _PATH, _STAMP, _HASH, _PATIENT, _DAY = (
    f"json_extract(record, '$.{field}')"
    for field in (
        "file",
        "source.path",
        "source.stamp",
        "source.sha256",
        "automatic.exam.patient",
        "automatic.exam.day",
    )
)
_INDEXES = {"file": _FILE, "path": _PATH, "patient": f"{_PATIENT}, {_DAY}"}
_AMONG = "IN (SELECT value FROM json_each(?))"


class Lookup:
    """Every answer is the same without `index`, only slower."""

    def __init__(self, database: Database) -> None:
        self._database, self._values = database, Values(database)
        self._parsed: dict[int, tuple[str, Scan]] = {}
        """Each scan's last record, as text and as read. Reading it costs far more than fetching it."""

    def index(self) -> None:
        """SQLite keeps these up to date, whichever release writes to the folder."""
        for name, columns in _INDEXES.items():
            self._database.run(f"CREATE INDEX IF NOT EXISTS scans_by_{name} ON scans ({columns}) WHERE NOT replaced")

    def after(self, scan_id: int, others: Collection[int] = ()) -> list[Scan]:
        """The scans that came after one, with some `others` by their ids."""
        either = "SELECT id FROM scans WHERE id > ? UNION SELECT value FROM json_each(?)"
        return self.where(f"NOT replaced AND id IN ({either})", scan_id, to_json([*others]))

    def among(self, ids: Collection[int]) -> list[Scan]:
        return self.where(f"NOT replaced AND id {_AMONG}", to_json([*ids]))

    def named(self, name: str, reading: Reading | None) -> list[Scan]:
        """By file or by code."""
        either = f"{_FILE} {_AMONG} OR printf('F%04d', id) {_AMONG}"
        return self.where(f"NOT replaced AND ({either})", *[to_json([name])] * 2, reading=reading)

    def known_as(self, names: Collection[str], paths: Collection[Path]) -> list[Scan]:
        """The scans that have one of these names, or whose input is at one of these paths."""
        either = " UNION ".join(f"SELECT id FROM scans WHERE NOT replaced AND {key} {_AMONG}" for key in (_FILE, _PATH))
        return self.where(f"id IN ({either})", to_json([*names]), to_json([*paths]))

    def ever_of(self, subjects: Collection[str]) -> list[Scan]:
        """The scans to which a manifest or any edit has given one of these subjects."""
        edited = f"SELECT scan FROM edits WHERE json_extract(record, '$.labels.subject') {_AMONG}"
        either = f"json_extract(scans.record, '$.given.labels.subject') {_AMONG} OR id IN ({edited})"
        return self.where(f"NOT replaced AND ({either})", *[to_json([*subjects])] * 2)

    def of_patient(self, patient: str) -> list[Scan]:
        return self.where(f"NOT replaced AND {_PATIENT} = ?", patient)

    def before(self, scan_id: int, exam: ExamKey) -> Scan | None:
        """The last earlier scan of the same patient and day."""
        last = f"SELECT max(id) FROM scans WHERE NOT replaced AND {_PATIENT} = ? AND {_DAY} IS ? AND id < ?"
        return next(iter(self.where(f"id = ({last})", exam.patient, exam.day, scan_id)), None)

    def without_hash(self, stamp: str) -> list[Scan]:
        """The scans whose input has no hash, or has this stamp in place of one."""
        return self.where(f"NOT replaced AND ({_STAMP} = ? OR {_HASH} = '')", stamp)

    def spellings(self, reader: str) -> list[str]:
        """Those of a blind reader's name that the folder holds, the earliest first, or else the name itself."""
        rows = self._database.rows("SELECT reader FROM readings WHERE repeat GROUP BY reader ORDER BY min(id)")
        return [name for (name,) in rows if reader_key(name) == reader_key(reader)] or [reader]

    def where(self, condition: str, *values: object, reading: Reading | None = None) -> list[Scan]:
        """The scans whose rows meet an SQL condition, in the order in which they were first seen."""
        if reading and (reading.repeat < 1 or not reading.reader.strip()):
            raise UsageError("a blind reading needs a reader's name and a repeat of 1 or more")
        whose = f"scan IN (SELECT id FROM scans WHERE {condition}) AND repeat = ? AND reader {_AMONG}"
        fetch = self._database.rows
        with self._database.transaction(write=False):
            names = self.spellings(reading.reader) if reading else [SHARED.reader]
            asked = (*values, (reading or SHARED).repeat, to_json(names))
            rows = fetch(f"SELECT id, record, revision FROM scans WHERE {condition} ORDER BY id", *values)
            edits = fetch(f"SELECT scan, reader, state, record FROM edits WHERE {whose} ORDER BY id", *asked)
            passes = fetch(f"SELECT scan, reader, revision, spent_s FROM readings WHERE {whose}", *asked)
        # Where a folder holds work on one scan under two spellings of a name, the later work is the reader's.
        spelled = {scan_id: name for scan_id, name, _, _ in edits}
        history = defaultdict(list)
        for scan_id, name, state, record in edits:
            history[scan_id, name, state].append(from_json(Edit, record))
        progress = {(scan_id, name): (revision, spent_s) for scan_id, name, revision, spent_s in passes}
        scans = []
        for scan_id, record, revision in rows:
            stored, name = self.read(scan_id, record), spelled.get(scan_id, names[0])
            own_revision, spent_s = progress.get((scan_id, name), (0, 0.0))
            scan = Scan(
                *(scan_id, stored.file, stored.kind, stored.source, stored.given),
                automatic=_blind(stored.automatic) if reading else stored.automatic,
                edits=tuple(history.get((scan_id, name, "done"), ())),
                undone=tuple(history.get((scan_id, name, "undone"), ())),
                revision=own_revision if reading else revision,
                reading=reading and Reading(name, reading.repeat),
                spent_s=spent_s,
            )
            scans.append(with_status_left(scan, self._values) if scan.edits else scan)
        return scans

    def read(self, scan_id: int, record: str, as_read: Scan | None = None) -> Scan:
        """What a scan's record holds. One who has just read it can give that, to be remembered."""
        known = self._parsed.get(scan_id)
        if known is None or known[0] != record:
            known = self._parsed[scan_id] = record, as_read or from_json(Scan, record)
        return known[1]


def _blind(outcome: Outcome) -> Outcome:
    """All that a blind reader may know of an outcome: the scan's shape and scale."""
    return outcome if outcome.layout is None else Outcome("pending", layout=outcome.layout)
