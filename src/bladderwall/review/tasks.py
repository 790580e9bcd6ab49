"""The long tasks behind the page's buttons: measuring, loading a manifest, the report and the exports."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal, TypeAlias

from pydantic import Base64Bytes, BaseModel, Field

from bladderwall.batch.measuring import Summary
from bladderwall.batch.plan import remembered_paths
from bladderwall.batch.run import register, resume_batch
from bladderwall.corrections.rulers import share_ruler
from bladderwall.errors import QuestionError, ScanError
from bladderwall.exports import Target, export
from bladderwall.reading.storage import exists
from bladderwall.results.store import Store
from bladderwall.review.background import BackgroundTask
from bladderwall.review.folders import count_scans, full_path, refuse_demo
from bladderwall.review.mri_views import unread_detail
from bladderwall.review.scan_views import lacks_scale
from bladderwall.vocabulary import MEASURED, Cause, Notify, Progress

REPORT = "report.html"
WORKBOOK = "results.xlsx"
_MANIFEST_LINES = 10
_NOTHING_NEW = "Nothing is new or changed."


class Measure(BaseModel):
    kind: Literal["measure"]

    def task(self, results: Store, _reader: str) -> BackgroundTask:
        return BackgroundTask("Measuring", lambda progress: _measure(results, progress), changes_scans=True)


class AddScans(BaseModel):
    """It also finds scans again that have been moved there."""

    kind: Literal["add"]
    path: str
    sure: bool = False

    def task(self, results: Store, _reader: str) -> BackgroundTask:
        path = full_path(self.path, Path)
        refuse_demo(results)
        if not self.sure:
            count = count_scans(path, results.folder)
            question = f"Scans in {path}: {count:,}. Measure them in this study? Those that it has keep their work."
            raise QuestionError(question, yes="Add and measure")

        def work(progress: Progress) -> str:
            register([path], results.folder)
            return _measure(results, progress)

        return BackgroundTask("Measuring", work, changes_scans=True)


def _measure(results: Store, progress: Progress) -> str:
    if not remembered_paths(results, results.scans()):  # as in a folder of live recordings
        return _NOTHING_NEW
    summary = _resume(results, progress)
    statuses = summary.statuses
    done = sum(statuses[status] for status in (*MEASURED, "needs_start"))
    is_new = len(summary.scans) - statuses["skipped"] > summary.unchanged
    unchosen = sum(bool(unread_detail(results, scan)) for scan in summary.scans if scan.status == "failed")
    counts = {
        "Scans ready to review": done if is_new else 0,
        "MRI studies that need a first outline from you": statuses["needs_start"],
        "MRI exams that wait for you to choose a series, listed under “Not read”": unchosen,
        "Files that could not be read": statuses["failed"] - unchosen,
    }
    found = [f"{what}: {count}." for what, count in counts.items() if count]
    return " ".join(found if is_new else [_NOTHING_NEW, *found])


def _resume(results: Store, progress: Progress, manifest: Path | None = None, notify: Notify | None = None) -> Summary:
    if not any(map(exists, remembered_paths(results, results.scans()))):
        raise ScanError("the scans are no longer where they were", Cause.UNREACHABLE)
    return resume_batch(results.folder, manifest=manifest, progress=progress, notify=notify)


class LoadManifest(BaseModel):
    kind: Literal["manifest"]
    name: str
    content: Base64Bytes

    def task(self, results: Store, _reader: str) -> BackgroundTask:
        def work(progress: Progress) -> str:
            lines: list[str] = []
            with TemporaryDirectory(prefix=".manifest", dir=results.folder) as folder:
                path = Path(folder, re.sub(r"[^\w .()-]+|^\.+", "_", self.name)[-80:] or "manifest")
                path.write_bytes(self.content)
                _resume(results, progress, path, lines.append)
            return some_lines(lines, _MANIFEST_LINES)

        return BackgroundTask("Loading the manifest", work, changes_scans=True)


class Rulers(BaseModel):
    kind: Literal["rulers"]
    scan: int
    replace: bool = False

    def task(self, results: Store, reader: str) -> BackgroundTask:
        def work(progress: Progress) -> str:
            accepted = {scan.id for scan in results.scans() if scan.accepted}
            scan = results.scan(self.scan)
            changed = share_ruler(results, scan, replace=self.replace, progress=progress, reader=reader)
            reopened = sum(each.id in accepted for each in changed)
            left = sum(lacks_scale(each) and not each.rejected for each in results.scans())
            parts = [
                f"Scans that took a scale from their own ruler: {len(changed)}.",
                f"Accepted before, and now to be looked at again: {reopened}." if reopened else "",
                f"Still with no scale: {left}." if left else "Every scan now has a scale.",
            ]
            return " ".join(filter(None, parts))

        return BackgroundTask("Measuring with the ruler", work, changes_scans=True)


class WriteReport(BaseModel):
    kind: Literal["report"]
    figures: Literal["some", "all", "none"] = "some"
    harmless: list[str] | None = None

    def task(self, results: Store, _reader: str) -> BackgroundTask:
        def work(progress: Progress) -> str:
            from bladderwall.reports.writing import report

            written = report(results, figures=self.figures, harmless=self.harmless, progress=progress)
            figures = f" Its figures are in {written.figures}." if written.figures else ""
            return some_lines([f"The report is written.{figures}", *written.notes])

        return BackgroundTask("Writing the report", work, file=REPORT)


class Export(BaseModel):
    kind: Target
    destination: str = ""

    def task(self, results: Store, _reader: str) -> BackgroundTask:
        destination = full_path(self.destination, Path) if self.kind == "dicom" else None

        def work(_: Progress) -> str:
            notes: list[str] = []
            folder = export(results, self.kind, destination, notify=notes.append)
            return some_lines([f"Written to {folder}.", *notes])

        return BackgroundTask("Exporting", work, file=WORKBOOK if self.kind == "excel" else None)


TaskRequest: TypeAlias = Annotated[
    Measure | AddScans | LoadManifest | Rulers | WriteReport | Export, Field(discriminator="kind")
]


def some_lines(lines: list[str], most: int = 4) -> str:
    """As many as the page has room for."""
    return "\n".join(lines if len(lines) <= most else [*lines[:most], f"And {len(lines) - most} more."])
