"""Undo and redo along one reader's own steps, whichever scans they changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from bladderwall.corrections.history import redo, undo
from bladderwall.errors import QuestionError, UsageError
from bladderwall.labels import reader_key
from bladderwall.results.records import Edit, Reading, Scan
from bladderwall.results.steps import Entry
from bladderwall.results.store import Store
from bladderwall.vocabulary import Action, Progress

Way: TypeAlias = Literal["undo", "redo"]


@dataclass(frozen=True)
class Step:
    """One step of a reader's, about to be undone or redone."""

    way: Way
    scans: tuple[Scan, ...]
    counts: tuple[int, ...]
    """How many edits of each scan go with it."""
    edit: Edit
    """Its first edit of the first scan."""
    kept: int
    """On how many more scans it stays as it is, because somebody has worked on them since."""
    forsaken: tuple[Entry, ...]
    """What the reader had undone before making this step, to which redo does not lead back."""

    def take(self, results: Store, progress: Progress | None = None) -> None:
        results.steps.drop(self.forsaken)
        for done, (scan, count) in enumerate(zip(self.scans, self.counts, strict=True)):
            if progress:
                progress(done, len(self.scans))
            for _ in range(count):
                scan = (undo if self.way == "undo" else redo)(results, scan, wait=False)


def next_step(results: Store, way: Way, *, reader: str, reading: Reading | None = None, sure: bool = False) -> Step:
    """What undo or redo comes to next. Passing over a step that somebody else has built on needs `sure`."""
    history = _History(results.steps.entries(reading), reader)
    newest = next((name for name in reversed(history.steps) if history.reach(name, "undo")), None)
    names = list(history.steps)
    place = -1 if newest is None else names.index(newest)
    name = newest if way == "undo" else next((n for n in names[max(place, 0) :] if history.reach(n, "redo")), None)
    built_on = [entry for later in names[place + 1 :] for entry in history.steps[later] if entry.done]
    if way == "undo" and built_on and not (sure and name):
        scan = results.scan(built_on[-1].scan, reading=reading)
        stays = f"{scan.edits[-1].reader} has changed {scan.file} since you did, so your step there stays"
        if name is None:
            raise UsageError(f"{stays}, and you have no other to undo")
        raise QuestionError(f"{stays}. Undo your step before that one?", yes="Undo that")
    if name is None:
        raise UsageError(f"you have nothing to {way}")
    reach = history.reach(name, way)
    scans = tuple(results.scan(scan_id, reading=reading) for scan_id in reach)
    edits = [edit for edit in (scans[0].edits if way == "undo" else scans[0].undone) if edit.action != Action.CURVES]
    return Step(
        way,
        scans,
        tuple(reach.values()),
        edits[-reach[scans[0].id] if way == "undo" else 0],
        len({entry.scan for entry in history.steps[name] if entry.done == (way == "undo")}) - len(scans),
        history.undone_in(names[:place]) if way == "undo" else (),
    )


class _History:
    def __init__(self, entries: Sequence[Entry], reader: str) -> None:
        self.steps: dict[str, list[Entry]] = defaultdict(list)
        """The reader's own, in the order in which they were begun. New curves follow from an edit, and are none."""
        self._of_scan: dict[int, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._of_scan[entry.scan].append(entry)
            if reader_key(entry.reader) == reader_key(reader) and entry.action != Action.CURVES:
                self.steps[entry.step].append(entry)

    def reach(self, name: str, way: Way) -> Mapping[int, int]:
        """The scans on which a step is the next to go this way, and how many edits of each that takes."""
        counts = {}
        for scan in dict.fromkeys(entry.scan for entry in self.steps[name]):
            stack = [e for e in self._of_scan[scan] if e.done == (way == "undo") and e.action != Action.CURVES]
            stack = stack[::-1] if way == "undo" else stack
            count = max((place + 1 for place, entry in enumerate(stack) if entry.step == name), default=0)
            if count and all(entry.step == name for entry in stack[:count]):
                counts[scan] = count
        return counts

    def undone_in(self, names: Sequence[str]) -> tuple[Entry, ...]:
        """The undone edits of these steps, with any that were made on top of them."""
        first: dict[int, int] = {}
        for entry in (entry for name in names for entry in self.steps[name] if not entry.done):
            first.setdefault(entry.scan, entry.number)
        return tuple(e for scan, number in first.items() for e in self._of_scan[scan] if e.number >= number)
