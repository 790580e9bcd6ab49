"""The log of what each PACS has taken, and which of that no longer holds. Nothing can be withdrawn from a PACS."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from bladderwall.results.current import exported_state
from bladderwall.results.folder import explained
from bladderwall.results.records import Scan
from bladderwall.results.store import Store

_LOG = "sent.jsonl"


@dataclass(frozen=True)
class Delivery:
    """One scan, by its code, that a PACS has taken whole."""

    to: str
    scan: str
    state: str
    file: str = ""
    """The scan's name at the time. It is part of `state`, but a PACS is not told it."""

    @classmethod
    def of(cls, scan: Scan, to: str) -> Self:
        return cls(to, scan.code, exported_state(scan, "dicom"), scan.file)

    def holds_for(self, scan: Scan) -> bool:
        return self.state == exported_state(replace(scan, file=self.file or scan.file), "dicom")


def deliveries(home: Path) -> Iterator[Delivery]:
    """The oldest first."""
    path = home / _LOG
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError, TypeError):  # a kill may have cut a line short
            yield Delivery(**json.loads(line))


@contextmanager
def noting(home: Path, delivery: Delivery) -> Iterator[None]:
    """Note a delivery if the block ends well. The log is opened first, so that nothing goes that cannot be noted."""
    with explained(home / _LOG), (home / _LOG).open("a", encoding="utf-8") as log:
        yield
        log.write(f"\n{json.dumps(asdict(delivery))}")


def outdated_in_pacs(results: Store, scans: Sequence[Scan]) -> dict[str, list[str]]:
    """By the `file` of any of these scans, each PACS whose newest results of it are not those that count now.

    That covers the results of a scan that it has replaced, as when an MRI series has grown.
    """
    if not (sent := list(deliveries(results.folder))):
        return {}
    now = {scan.file: scan for scan in scans if not scan.reading}
    files = {scan.code: scan.file for scan in (*results.replaced_scans(), *scans) if scan.file in now}
    newest = {(files[each.scan], each.to): each for each in sent if each.scan in files}
    outdated: dict[str, list[str]] = {}
    for (file, pacs), delivery in newest.items():
        if not delivery.holds_for(now[file]):
            outdated.setdefault(file, []).append(pacs)
    return outdated
