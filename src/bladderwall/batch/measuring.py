"""`Batch`: takes one run's inputs through the workers into the store, and sums up what became of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from bladderwall.batch.changes import Changes
from bladderwall.batch.matching import Matcher
from bladderwall.batch.plan import Request
from bladderwall.batch.saving import Entry, Saver
from bladderwall.batch.workers import Restart, Runner
from bladderwall.cohort.model import Cohort, occasion
from bladderwall.cohort.sorting import sorted_by_exam
from bladderwall.errors import ScanError, some_of
from bladderwall.labels import Labels, subject_key
from bladderwall.methods import Method
from bladderwall.pipeline.drafts import finished_if_possible
from bladderwall.pipeline.job import Finished, Job, Update, settings_hash
from bladderwall.reading.inputs import Input
from bladderwall.refresh import refresh
from bladderwall.results.records import Given, Outcome, Scan
from bladderwall.results.sources import locate
from bladderwall.results.store import Store
from bladderwall.ultrasound.ruler import Confirmation
from bladderwall.urodynamics.joining import Joiner
from bladderwall.vocabulary import Kind, Notify, Progress, Status

_ELSEWHERE = {"mri": "it is MRI: use `bladderwall track`", "ultrasound": "it is ultrasound: use `bladderwall measure`"}


@dataclass(frozen=True)
class Summary:
    """What became of one run's inputs.

    Example:
        >>> [scan.file for scan in bw.resume_batch("results").failed]
    """

    folder: Path
    scans: tuple[Scan, ...]
    """Those of the kind that was asked for, and the stray files."""
    unchanged: int
    """How many of them an earlier run had already done."""
    other_kind: int

    def __repr__(self) -> str:
        return f"Summary({str(self.folder)!r}, {dict(self.statuses)})"

    @property
    def statuses(self) -> Counter[Status]:
        """How many scans have each status."""
        return Counter(scan.status for scan in self.scans)

    @property
    def failed(self) -> list[Scan]:
        """The scans that could not be read or tracked. Each one's `outcome.message` says why."""
        return [scan for scan in self.scans if scan.automatic.status in ("failed", "needs_start")]


class Batch:
    """One run. With no methods it only lists its inputs."""

    def __init__(
        self,
        request: Request,
        results: Store,
        matcher: Matcher,
        methods: Mapping[Kind, Method],
        ruler: Confirmation | None,
        notify: Notify,
    ) -> None:
        self._request, self._results, self._matcher = request, results, matcher
        self._methods, self._ruler, self._notify = methods, ruler, notify
        self._saver, self._default = Saver(results), Method()
        self._entries: list[Entry] = []
        self._running: dict[Job, Entry] = {}
        self._changes = Changes()
        self._settled = self._unchanged = self._other_kind = 0

    def measure(self, runner: Runner, progress: Progress | None) -> tuple[Scan, ...]:
        """Save each input with its result. Unlike `run`, this looks at no other scan in the folder."""
        shares: dict[Job, float] = {}
        try:
            for event in runner.run(self._jobs(runner.cores)):
                if event and event.finished:
                    shares.pop(event.task, None)
                    self._finish(self._running.pop(event.task), event.value)
                elif event and isinstance(event.value, Update):
                    shares[event.task] = event.value.share
                    self._saver.add_frames(self._running[event.task], event.value.frames)
                elif event and isinstance(event.value, Restart):
                    self._saver.drop_frames(self._running[event.task])
                self._saver.flush(now=False)
                if progress:
                    progress(self._settled + sum(shares.values()), len(self._request.inputs))
        finally:
            self._saver.flush()
        return tuple(entry.scan for entry in self._entries)

    def run(self, runner: Runner, progress: Progress | None) -> Summary:
        self.measure(runner, progress)
        self._note_missing()
        self._saver.flush()
        for entry in self._entries:
            if entry.before and entry.before.given != entry.scan.given:
                self._changes.note(entry.before, entry.scan)
        self._sort_by_exam()
        for entry in self._entries if self._methods else ():
            entry.scan = finished_if_possible(self._results, entry.scan, self._notify)
        scans = tuple(entry.scan for entry in self._entries)
        is_labelled = any(scan.labels != Labels() for scan in scans)
        everything = self._all_scans() if is_labelled or any(scan.given.trace for scan in scans) else ()
        cohort, joiner = Cohort(everything if is_labelled else ()), Joiner(self._results, everything)
        for line in (*self._changes.lines(), *cohort.describe_visits(), *cohort.problems(), *joiner.problems(scans)):
            self._notify(line)
        refresh(self._results, scans)
        reported = tuple(entry.reported for entry in self._entries)
        return Summary(self._results.folder, reported, self._unchanged, self._other_kind)

    def _all_scans(self) -> Sequence[Scan]:
        return self._results.scans() if self._results.was_changed else self._matcher.stored

    def _jobs(self, cores: int) -> Iterator[Job]:
        """Match the inputs one by one as workers come free, and give a job for each that needs one."""
        threads = 0
        for found in self._request.inputs:
            entry = self._entry(found, before := self._match(found))
            self._bring_back(before, entry.scan)
            other_kind = bool(self._methods) and not self._wants(found)
            if other_kind and not entry.scan.id:
                entry.scan = replace(entry.scan, automatic=Outcome("skipped", _ELSEWHERE[str(found.kind)]))
            if entry.scan is not self._matcher.untouched.get(found.name):
                self._saver.register(entry)
            if other_kind:
                self._other_kind += 1
            else:
                self._entries.append(entry)
            if self._wants(found) and not self._is_done(entry):
                threads = threads or self._threads_for_each(cores)
                job = Job.of(self._results, entry.scan, entry.method, threads=threads)
                self._running[job] = entry
                yield job
            else:
                self._settled += 1
                self._unchanged += self._wants(found) and entry.scan.status != "skipped"
                self._saver.flush(now=False)

    def _match(self, found: Input) -> Scan:
        scan, displaced = self._matcher.match(found)
        if displaced and self._is_anothers(found, displaced):
            self._saver.register(Entry(self._matcher.kept(displaced), self._default, ""))
            self._changes.kept.append(scan.file)
        elif displaced:
            self._saver.set_aside(displaced)
            if displaced.edits:
                self._notify(f"{scan.file} has changed: its corrections are set aside until the old file is back")
            elif displaced.measured:
                self._changes.replaced.append(" of ".join(filter(None, (scan.file, displaced.labels.subject))))
        return scan

    def _bring_back(self, before: Scan, after: Scan) -> None:
        """A picture that replaced a subject's under an old manifest, and now proves another's, gives theirs back."""
        was = subject_key(before.given.labels.subject)
        if was and was != subject_key(after.given.labels.subject) and (old := self._matcher.written_over(before, was)):
            self._saver.register(Entry(self._matcher.kept(old), self._default, ""))
            self._changes.kept.append(after.file)

    def _is_anothers(self, found: Input, displaced: Scan) -> bool:
        """Whether a file with new pixels may be another scan, as against a better export of the same one."""
        if not (displaced.labels.subject and displaced.measured) or len(found.files) > 1:
            return False
        now = self._request.given(found, Given(), None).labels
        return not now.subject or len({occasion(labels) for labels in (now, displaced.given.labels)}) > 1

    def _sort_by_exam(self) -> None:
        new = [entry.scan for entry in self._entries if entry.scan.automatic.exam and not entry.scan.labels.subject]
        if not new or self._request.manifest:
            return
        with self._results.locked():
            scans, taken = self._results.scans(), list(self._results.subject_codes())
            changed = {scan.id: self._results.save(scan) for scan in sorted_by_exam(scans, new, taken)}
        for scan in scans:
            if scan.labels.subject and scan.id in changed:
                self._changes.note(scan, changed[scan.id])
        for entry in self._entries:
            entry.scan = changed.get(entry.scan.id, entry.scan)
        if subjects := {changed[scan.id].labels.subject for scan in new if scan.id in changed}:
            self._notify(f"Subjects and visits come from the DICOM headers, as codes. Subjects: {len(subjects)}.")

    def _wants(self, found: Input) -> bool:
        return found.kind in self._methods if found.kind else bool(self._methods)

    def _entry(self, found: Input, scan: Scan) -> Entry:
        before = scan
        if self._wants(found) and (given := self._request.given(found, scan.given, self._ruler)) != scan.given:
            scan = replace(scan, given=given)
        method = self._methods.get(found.kind, self._default) if found.kind else self._default
        return Entry(scan, method, settings_hash(scan, method), before)

    def _is_done(self, entry: Entry) -> bool:
        outcome = entry.scan.automatic
        return (
            outcome.settings_hash == entry.settings_hash
            and outcome.status != "failed"
            and not self._request.options.redo
        )

    def _threads_for_each(self, cores: int) -> int:
        """With fewer scans to do than cores, the spare cores work on the frames of each."""
        known = self._matcher.untouched
        to_do = (
            found
            for found in self._request.inputs
            if found.kind in self._methods
            and not (found.name in known and self._is_done(self._entry(found, known[found.name])))
        )
        return cores // max(1, len(list(islice(to_do, cores))))

    def _finish(self, entry: Entry, result: Finished | ScanError) -> None:
        if not isinstance(result, Finished):
            result = Finished(Outcome.of_error(result))
        outcome = replace(result.outcome, message=_without_name(result.outcome.message, entry.scan.file))
        if outcome.status in ("failed", "needs_start"):
            self._notify(f"{entry.scan.file}: {outcome.message}")
        self._saver.finish(entry, replace(result, outcome=outcome))
        self._settled += 1

    def _note_missing(self) -> None:
        """Earlier inputs that have gone keep their results, and are flagged. Those that never had any are dropped."""
        lost, unclaimed = [], self._matcher.unclaimed.values()
        # A zip that an earlier run could not enter has a row of its own.
        entered = {folder for found in self._request.inputs for folder in found.files[0].parents} if unclaimed else ()
        for scan in unclaimed:
            try:
                missing = (not scan.kind and scan.source.path in entered) or not locate(self._results, scan)
            except ScanError:
                missing = True
            if missing and scan.automatic.values is None and not scan.edits:
                self._saver.set_aside(scan)
            elif missing != scan.source.missing:
                flagged = replace(scan, source=replace(scan.source, missing=missing))
                self._saver.register(Entry(flagged, self._default, ""))
                if missing:
                    lost.append(scan.file)
        if lost:
            self._notify(f"{some_of(lost)}: no longer where measured; the results are kept, and flagged input_missing")


def _without_name(message: str, file: str) -> str:
    """A message on one line and without the file's name, which changes if the file moves."""
    if message.startswith(f"{file} "):
        message = f"it{message.removeprefix(file)}"
    return " ".join(message.removeprefix(f"{file}: ").split())
