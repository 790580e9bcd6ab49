"""Puts a batch's results into the store, a few at a time and in the order in which they came."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from bladderwall.figures.pictures import save_pictures
from bladderwall.locks import move
from bladderwall.methods import Method
from bladderwall.pipeline.job import Finished, save_finished, settings_hash
from bladderwall.results.encoding import PackedFrame
from bladderwall.results.folder import PICTURE_ENDINGS
from bladderwall.results.records import Given, Outcome, Scan
from bladderwall.results.store import Store
from bladderwall.vocabulary import MEASURED, Cause

_SAVE_EVERY_S = 0.5
_MUST_FIT, _START = ("times_s", "baseline", "series"), ("start", "start_sha256")
_STUDY_SETTINGS = (*_MUST_FIT, *_START, "acquisition", "t1_map")
_BLAMED: dict[Cause | None, tuple[tuple[str, ...], str]] = {
    Cause.SETTING: (_MUST_FIT, "no new times, baseline or series are kept"),
    Cause.START_OUTLINE: (_START, "that start is not kept"),
}
"""The settings that a cause of failure points to, and what is said when they are dropped."""


@dataclass(eq=False)
class Entry:
    """One input on its way through a batch."""

    scan: Scan
    method: Method
    settings_hash: str
    before: Scan | None = None
    """The scan as it was until this run said anything of it."""
    values: int | None = None
    """The set that collects its frames. No scan points to it until the last has come."""
    refusal: Outcome | None = None
    """How its new settings failed, if they were dropped for that."""

    @property
    def reported(self) -> Scan:
        return replace(self.scan, automatic=self.refusal) if self.refusal else self.scan


class Saver:
    """Changes wait here and are saved together, since each transaction waits for the disk."""

    def __init__(self, results: Store) -> None:
        self._results = results
        self._waiting: list[Callable[[], object]] = []
        self._saved_at = time.monotonic()

    def flush(self, *, now: bool = True) -> None:
        if self._waiting and (now or time.monotonic() - self._saved_at > _SAVE_EVERY_S):
            waiting, self._waiting = self._waiting, []
            with self._results.changing():
                for change in waiting:
                    change()
            self._saved_at = time.monotonic()

    def register(self, entry: Entry) -> None:
        """Store an input's name, place and options, and leave its result as it is."""

        def change() -> None:
            scan = entry.scan
            if scan.id:
                stored = self._results.scan(scan.id, replaced_too=True)
                is_same = stored.source.sha256 == scan.source.sha256
                scan = replace(
                    scan, automatic=stored.automatic if is_same else replace(stored.automatic, settings_hash="")
                )
                self._move_pictures(stored, scan)
            entry.scan = self._results.save(scan)

        self._waiting.append(change)

    def set_aside(self, scan: Scan) -> None:
        """Take a scan out of the tables, with everything about it kept."""

        def change() -> None:
            self._results.save(self._results.scan(scan.id), replaced=True)
            save_pictures(self._results, scan, {})

        self._waiting.append(change)

    def add_frames(self, entry: Entry, frames: tuple[PackedFrame, ...]) -> None:
        def change() -> None:
            entry.values = entry.values or self._results.values.new()
            self._results.values.append(entry.values, frames)

        if frames:
            self._waiting.append(change)

    def drop_frames(self, entry: Entry) -> None:
        def change() -> None:
            self._results.values.release(entry.values)
            entry.values = None

        self._waiting.append(change)

    def finish(self, entry: Entry, finished: Finished) -> None:
        def change() -> None:
            scan = self._results.scan(entry.scan.id)
            if scan.edits != entry.scan.edits and settings_hash(scan, entry.method) != entry.settings_hash:
                # A reader gave it a new scale or start meanwhile, and has the result that goes with that.
                self._results.values.release(entry.values)
                return
            if finished.outcome.status == "failed" and scan.kind == "mri" and entry.before:
                scan, keeps_result = _without_wrong_settings(entry, scan, entry.before.given, finished.outcome)
                if keeps_result:
                    entry.scan = self._results.save(scan)
                    return
            entry.scan = save_finished(self._results, scan, finished, entry.settings_hash, entry.values)

        if finished.outcome.status in MEASURED:
            self.add_frames(entry, finished.frames)
        else:
            self.drop_frames(entry)
        self._waiting.append(change)

    def _move_pictures(self, old: Scan, new: Scan) -> None:
        for ending in PICTURE_ENDINGS if old.file != new.file else ():
            if (path := self._results.picture_path(old, ending)).exists():
                move(path, self._results.picture_path(new, ending))


def _without_wrong_settings(entry: Entry, scan: Scan, earlier: Given, failure: Outcome) -> tuple[Scan, bool]:
    """A failed study with the settings that are worth remembering, and whether it keeps the result that it had.

    One with no result yet drops only what cannot fit it: the rest still holds once a reader has helped it along.
    """
    blamed, advice = _BLAMED.get(failure.cause, ((), ""))
    has_result = scan.automatic.status in MEASURED and bool(scan.automatic.settings_hash)
    dropped = _STUDY_SETTINGS if has_result else blamed
    given = replace(scan.given, **{name: getattr(earlier, name) for name in dropped})
    if given != scan.given:
        advice = "the earlier result and settings stay" if has_result else advice
    elif any(getattr(given, name) for name in blamed):
        advice = "an earlier run gave that setting: give another, or drop it with --forget"
    else:
        return scan, False
    entry.refusal = replace(failure, advice="; ".join(filter(None, (failure.advice, advice))))
    return replace(scan, given=given), has_result
