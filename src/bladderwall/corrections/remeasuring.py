"""Measures one scan again because of an edit, and saves the edit and the new result together or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bladderwall.batch.workers import usable_cores
from bladderwall.errors import ScanError
from bladderwall.methods import Method
from bladderwall.pipeline.job import Finished, Job, Update, method_of, save_finished, settings_hash
from bladderwall.results.encoding import PackedFrame
from bladderwall.results.records import Outcome, Scan
from bladderwall.results.sources import locate
from bladderwall.results.store import Store
from bladderwall.scans import SliceOutline
from bladderwall.vocabulary import Cause, Progress


@dataclass(frozen=True)
class NewResult:
    """A result that waits for its edit to be saved."""

    _results: Store
    _method: Method
    _finished: Finished

    @property
    def outcome(self) -> Outcome:
        return self._finished.outcome

    def save(self, edited: Scan) -> Scan:
        values = self._results.values.new(frames=self._finished.frames) if self._finished.frames else None
        return save_finished(self._results, edited, self._finished, settings_hash(edited, self._method), values)


@contextmanager
def measured_again(
    results: Store,
    scan: Scan,
    *,
    start: tuple[SliceOutline, ...] = (),
    progress: Progress | None = None,
) -> Iterator[NewResult]:
    """Measure `scan` as it will be after an edit, then open the transaction in which to save both."""
    method = method_of(results, scan)
    job = Job.of(results, scan, method, threads=usable_cores())
    frames: list[PackedFrame] = []

    def collect(update: Update) -> None:
        frames.extend(update.frames)
        if progress:
            progress(round(100 * update.share), 100)

    job = replace(job, source=locate(results, scan), start=start or job.start)
    try:
        finished = job.run(collect)
    except ScanError as error:
        if (scan.kind, scan.given.series, error.cause) != ("mri", None, Cause.INCOMPLETE):
            raise
        finished = Finished(Outcome.of_error(error))  # undoing the choice of a series leaves the exam waiting for one
    if start and finished.outcome.status == "failed":
        raise ScanError(finished.outcome.message, finished.outcome.cause or Cause.OTHER, advice=finished.outcome.advice)
    with results.changing():
        yield NewResult(results, method, replace(finished, frames=(*frames, *finished.frames)))
