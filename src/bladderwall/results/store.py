"""`Store`: the user's work. Automatic results and corrections are kept apart, and every change is atomic."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import Self, TypeVar

from bladderwall.errors import ConflictError, ResultsError, UsageError
from bladderwall.labels import reader_key, subject_key
from bladderwall.locks import remove
from bladderwall.mri.records import Study
from bladderwall.results import current
from bladderwall.results import folder as files
from bladderwall.results.counting import at_present_scale, counting, weighed, with_status_left
from bladderwall.results.current import Outdated
from bladderwall.results.database import Database, Tracked, Values
from bladderwall.results.encoding import checked_json, from_json, pack_frame, round_trip, to_json
from bladderwall.results.lookup import SHARED, Lookup
from bladderwall.results.migration import migrate
from bladderwall.results.records import Edit, Reading, Scan
from bladderwall.results.steps import Steps
from bladderwall.results.watching import ExportWatch
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.ultrasound.timeseries import Tally, tally_regions
from bladderwall.vocabulary import Action, Flag

T = TypeVar("T")
_OF_READING = "scan = ? AND reader = ? AND repeat = ?"


class Store:
    """What a results folder stores. One object serves any number of threads."""

    def __init__(self, folder: Path | str, *, create: bool = False) -> None:
        self.folder = Path(folder).expanduser().resolve()
        if create:
            files.start(self.folder)
        files.check_format(self.folder)
        self._database = Database(self.folder / files.DATABASE)
        self.values = Values(self._database)
        self.steps = Steps(self._database)
        self.exports = ExportWatch(self, self._database)
        self.lookup = Lookup(self._database)
        self._marked_outdated = self.was_changed = False
        self._revised: set[int] = set()
        try:
            migrate(self._database, self.folder)
            if (self.folder / files.RECORDINGS).is_dir():
                self._recover_recordings()
        except BaseException:
            self._database.close()
            raise

    def _recover_recordings(self) -> None:
        """Finish what a killed live session left, unless one is running or the folder cannot be written to."""
        from bladderwall.results.recordings import seal_recordings, unsealed

        if unsealed(self):
            with suppress(ResultsError), files.only_run(self.folder, wait_s=0):
                seal_recordings(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def scans(self, *, reading: Reading | None = None) -> list[Scan]:
        """Every input, failed and skipped ones too, in the order in which they were first seen."""
        return self.lookup.where("NOT replaced", reading=reading)

    def scan(self, which: int | str | Path, *, reading: Reading | None = None, replaced_too: bool = False) -> Scan:
        """One scan as it now is, by its `file`, its code or its id."""
        if not isinstance(which, int):
            if found := self.lookup.named(name := Path(which).as_posix(), reading):
                return found[0]
            first = self.lookup.where("id = (SELECT min(id) FROM scans WHERE NOT replaced)")
            example = f", such as {first[0].file}" if first else ""
            raise UsageError(f"{self.folder} holds no scan {name}: name it as files.csv does{example}")
        if found := self.lookup.where("id = ? AND replaced <= ?", which, replaced_too, reading=reading):
            return found[0]
        raise UsageError(f"{self.folder} holds no scan number {which}")

    def replaced_scans(self) -> list[Scan]:
        """Scans whose file now holds other pixels. They return, corrections and all, if the old pixels do."""
        return self.lookup.where("replaced")

    def without_leftovers(self) -> tuple[list[Scan], list[Scan]]:
        """Delete the half-measured clips of a killed run, and give `scans` and `replaced_scans`. Needs `only_run`."""
        with self.locked():
            live, replaced = self.scans(), self.replaced_scans()
            for value_set in self.values.unheld() - {scan.automatic.values for scan in (*live, *replaced)}:
                self.values.release(value_set)
        return live, replaced

    def readings(self) -> list[Reading]:
        """Every blind pass that somebody has begun. A reader is one, however their name was spelled."""
        rows = self._database.rows("SELECT DISTINCT reader, repeat FROM readings WHERE repeat")
        passes = {(self.lookup.spellings(reader)[0], repeat) for reader, repeat in rows}
        return [Reading(*each) for each in sorted(passes)]

    def subject_codes(self) -> dict[str, str]:
        """The code that stands for each subject in whatever is passed on. A code is never given out twice."""
        first: dict[str, int] = {}
        rows = self._database.rows("SELECT id, name FROM subjects ORDER BY id")
        return {name: f"BW{first.setdefault(subject_key(name), number):03d}" for number, name in rows}

    def scans_of(self, subject: str) -> list[Scan]:
        """One subject's scans, however the name is spelled."""
        key = subject_key(subject)
        found = self.lookup.ever_of([name for name in self.subject_codes() if subject_key(name) == key])
        return [scan for scan in found if subject_key(scan.labels.subject) == key]

    def picture_path(self, scan: Scan, ending: str = "jpg") -> Path:
        """Where a scan's overlay is, or with `ending` another picture of it. Short, for Windows' sake."""
        return self.folder / "overlays" / f"{scan.code}_{re.sub(r'[^A-Za-z0-9_-]+', '_', scan.file)[-48:]}.{ending}"

    def remove_pictures(self, scan: Scan) -> None:
        for path in (self.picture_path(scan, ending) for ending in files.PICTURE_ENDINGS):
            with files.explained(path):
                remove(path)

    def frames(self, scan: Scan, *, automatic: bool = False) -> Iterator[FrameMeasurement]:
        """The measurements that count, by frame and then region, or with `automatic` the newest run's own."""
        if automatic:
            yield from (weighed(each, scan, automatic=True) for each in self.values.frames(scan.automatic.values))
        elif scan.outcome.values is None:
            yield from filter(None, (self.frame(scan, *key) for key in sorted(scan.corrections)))
        else:
            for measured in self.values.frames(scan.outcome.values):
                key = measured.frame, measured.region
                yield (key in scan.corrections and self.frame(scan, *key)) or counting(measured, scan)

    def frame(self, scan: Scan, frame: int, region: int = 0, *, automatic: bool = False) -> FrameMeasurement | None:
        """One of `frames`, or None if there is no such measurement."""
        edit = None if automatic else scan.corrections.get((frame, region))
        if edit is None:
            stored = self.values.frame((scan.automatic if automatic else scan.outcome).values, frame, region)
            return stored and (weighed(stored, scan, automatic=True) if automatic else counting(stored, scan))
        measured = self.values.frame(edit.values, frame, region)
        if measured is None or region >= len(scan.regions):
            return None
        if Flag.REPEATED_FRAME in measured.flags and scan.corrections.get((frame - 1, region)) is not edit:
            # It repeats the picture before it, but not the values, and a reader's values count.
            measured = replace(measured, flags=tuple(flag for flag in measured.flags if flag != Flag.REPEATED_FRAME))
        return at_present_scale(measured, scan, edit.drawn_at[region])

    def tallies(self, scan: Scan, *, automatic: bool = False, vouched: Collection[int] = ()) -> list[Tally]:
        """`frames` without their outlines, for each region. Those in `vouched` are as if they had been accepted."""
        frames = self.frames(scan, automatic=automatic)
        tallies = tally_regions(each.vouched() if each.region in vouched else each for each in frames)
        return [tallies[region] for region in range(len(scan.regions))]

    def tracked(self, scan: Scan, *, automatic: bool = False) -> Tracked | None:
        """The MRI result that counts with the outlines behind it, or with `automatic` the newest run's own."""
        if automatic:
            return self.values.tracked(scan.automatic.values)
        return self.values.tracked((scan.last_correction or scan.outcome).values)

    def study(self, scan: Scan, *, automatic: bool = False) -> Study | None:
        tracked = self.tracked(scan, automatic=automatic)
        return tracked.study if tracked else None

    def setting(self, name: str, kind: type[T]) -> T | None:
        """A choice that holds for the whole folder."""
        rows = self._database.rows("SELECT value FROM settings WHERE name = ?", name)
        return from_json(kind, rows[0][0]) if rows else None

    def forget(self, name: str) -> None:
        with self.locked():
            self._database.run("DELETE FROM settings WHERE name = ?", name)

    def remember(self, name: str, value: object) -> None:
        if self._database.rows("SELECT value FROM settings WHERE name = ?", name) != [(to_json(value),)]:
            with self.changing():
                self._database.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, to_json(value))

    @property
    def generation(self) -> int:
        """Goes up with every change that tables would show."""
        return int(self._database.rows("SELECT value FROM settings WHERE name = 'generation'")[0][0])

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A block in which nobody else writes, saved as a whole or not at all."""
        with self._database.transaction(write=True) as outermost:
            if outermost:
                self._marked_outdated, self._revised = False, set()
            yield
            if outermost and self._marked_outdated and (exports := self.exports.reachable()):
                scans = self.lookup.among(self._revised)
                for export in exports:
                    export.mark(scans, self.generation, self._revised)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """As `locked`, for changes that tables would show. They are marked as outdated first."""
        with self.locked():
            if not self._marked_outdated:
                current.mark_outdated(self.folder)
                self._marked_outdated = self.was_changed = True
            self._database.run("UPDATE settings SET value = value + 1 WHERE name = 'generation'")
            yield

    def outdated(self) -> list[Outdated]:
        """The tables, report, workbook, evaluation and exports, wherever they are, that need writing again."""
        return [*current.outdated_files(self.folder), *self.exports.outdated()]

    def save(self, scan: Scan, *, replaced: bool = False) -> Scan:
        """Store a scan's name, source, options and automatic result; with id 0, as a new scan. Edits are untouched."""
        names = ("file", "kind", "source", "given", "automatic")
        record, as_read = round_trip(Scan, {"id": 0} | {name: getattr(scan, name) for name in names})
        with self.changing():
            self._name_subject(scan.given.labels.subject)
            if scan.id:
                [(old, revision)] = self._database.rows("SELECT record, revision FROM scans WHERE id = ?", scan.id)
                if (old_values := self.lookup.read(scan.id, old).automatic.values) not in (scan.automatic.values, None):
                    self.values.release(old_values)
                statement = "UPDATE scans SET record = ?, revision = ?, replaced = ? WHERE id = ?"
                self._database.run(statement, record, revision + 1, replaced, scan.id)
                scan = with_status_left(replace(scan, revision=revision + 1, status_left=None), self.values)
            else:
                scan = replace(scan, id=self._database.run("INSERT INTO scans (record) VALUES (?)", record))
            self._revised.add(scan.id)
            self.lookup.read(scan.id, record, as_read)
            return scan

    def edit(
        self, scan: Scan, edit: Edit, *, frames: Sequence[FrameMeasurement] = (), tracked: Tracked | None = None
    ) -> Scan:
        """Save one step of a reader's work, with any corrected `frames` or MRI result. Gives the scan as it now is."""
        if not edit.reader.strip():
            raise UsageError("an edit needs its reader's name")
        if scan.reading and reader_key(edit.reader) != reader_key(scan.reading.reader):
            raise UsageError(f"this is {scan.reading.reader}'s blind reading, so {edit.reader} cannot add to it")
        with self._revising(scan) as where:
            time = datetime.now(UTC).isoformat(timespec="seconds")
            edit = replace(edit, time=time, step=edit.step or self.steps.name(), series=scan.given.series)
            if edit.action == Action.CURVES and tracked and tracked.study and not scan.corrected:
                # New curves for an accepted result take its place, and are no correction.
                self.values.hold(values := self.values.new(tracked=tracked))
                edit = replace(edit, seen=replace(scan.seen, values=values, flags=tracked.study.flags))
            elif frames or tracked:
                edit = replace(
                    edit,
                    values=self.values.new(frames=map(pack_frame, frames), tracked=tracked),
                    status=tracked.status if tracked else None,
                    frames=tuple((each.frame, each.region, each.outline is not None) for each in frames),
                    drawn_at=tuple(region.scale for region in scan.automatic.layout.regions)
                    if scan.automatic.layout
                    else (),
                )
                self.values.hold(edit.values)
            if edit.verdict == "accepted":
                edit = replace(edit, seen=scan.seen)
                self.values.hold(scan.outcome.values)
            self._name_subject(str(edit.labels.get("subject", "")))
            self._database.run(f"UPDATE edits SET state = 'dropped' WHERE {_OF_READING} AND state = 'undone'", *where)
            self._database.run("INSERT INTO edits VALUES (NULL, ?, ?, ?, 'done', ?)", *where, checked_json(Edit, edit))
            return self.scan(scan.id, reading=scan.reading)

    def finish_edit(self, scan: Scan, tracked: Tracked) -> None:
        """Put the whole result in place of the last correction's draft. That is no step, and no new revision."""
        with self.locked():
            draft = scan.last_correction
            if draft is None or self.scan(scan.id).last_correction != draft:
                raise ConflictError(f"{scan.file} has been corrected again")
            with self.changing():
                edit = replace(draft, values=self.values.new(tracked=tracked), status=tracked.status)
                self.values.hold(edit.values)
                statement = "UPDATE edits SET record = ? WHERE scan = ? AND json_extract(record, '$.values') = ?"
                self._database.run(statement, checked_json(Edit, edit), scan.id, draft.values)
                self._revised.add(scan.id)

    def undo(self, scan: Scan) -> Scan:
        return self._step(scan, "undo", "max", "done", "undone")

    def redo(self, scan: Scan) -> Scan:
        return self._step(scan, "redo", "min", "undone", "done")

    def add_time(self, scan: Scan, seconds: float) -> None:
        """Count time that a reader spent on a scan, in their blind reading or in ordinary review."""
        with self.locked():
            where = self._reading_row(scan)
            self._database.run(f"UPDATE readings SET spent_s = spent_s + ? WHERE {_OF_READING}", seconds, *where)

    def _step(self, scan: Scan, action: str, end: str, before: str, after: str) -> Scan:
        with self._revising(scan) as where:
            query = f"SELECT {end}(id) FROM edits WHERE {_OF_READING} AND state = ?"
            [(edit_id,)] = self._database.rows(query, *where, before)
            if edit_id is None:
                raise UsageError(f"there is nothing to {action} in {scan.file}")
            self._database.run("UPDATE edits SET state = ? WHERE id = ?", after, edit_id)
            return self.scan(scan.id, reading=scan.reading)

    @contextmanager
    def _revising(self, scan: Scan) -> Iterator[tuple[int, str, int]]:
        with self.locked():
            if self.scan(scan.id, reading=scan.reading).revision != scan.revision:
                way_out = "use the scan that the last correction gave, or load it again"
                raise ConflictError(f"{scan.file} has changed since it was loaded: {way_out}")
            where = self._reading_row(scan)
            if scan.reading:
                current.mark_evaluation_outdated(self.folder)
                self._database.run(f"UPDATE readings SET revision = revision + 1 WHERE {_OF_READING}", *where)
            else:
                with self.changing():
                    self._database.run("UPDATE scans SET revision = revision + 1 WHERE id = ?", scan.id)
                    self._revised.add(scan.id)
            yield where
            if not scan.reading and current.pictures_differ(scan, self.scan(scan.id)):
                self.remove_pictures(scan)

    def _reading_row(self, scan: Scan) -> tuple[int, str, int]:
        reading = scan.reading or SHARED
        where = scan.id, reading.reader, reading.repeat
        self._database.run("INSERT OR IGNORE INTO readings (scan, reader, repeat) VALUES (?, ?, ?)", *where)
        return where

    def _name_subject(self, subject: str) -> None:
        if subject:
            self._database.run("INSERT OR IGNORE INTO subjects (name) VALUES (?)", subject)


@contextmanager
def opened(results: Store | Path | str) -> Iterator[Store]:
    """An open folder as it is, or one that is opened for the block."""
    with nullcontext(results) if isinstance(results, Store) else Store(results) as store:
        yield store
