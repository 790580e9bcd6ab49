"""The folder that an export goes to. All is written before anything is replaced, and then only its own files are."""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path
from typing import Self, assert_never

import cv2

from bladderwall.errors import ScanError, UsageError
from bladderwall.figures.clip import is_clip
from bladderwall.locks import move, remove
from bladderwall.results.current import EVERY_SCAN, Export, Part, Target, exported_state, file_digest, is_exported
from bladderwall.results.folder import PARTIAL, explained, only_run
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.vocabulary import Notify

_LONGEST_NAME_BYTES = 220


class Destination:
    """Collects new files out of sight, until `swap` puts them in the place of the earlier export's."""

    def __init__(self, export: Export, waiting_room: Path) -> None:
        self.folder, self._export, self._waiting_room = export.folder, export, waiting_room
        self._earlier = export.parts()
        self._earlier_digests: dict[str, set[str]] = defaultdict(set)
        for name, digest in (each for part in self._earlier for each in part.files.items()):
            self._earlier_digests[name].add(digest)
        self._parts: list[Part] = []
        self._files: dict[str, str] = {}
        self._waiting: dict[str, Path] = {}
        self._numbers = count()
        self._refuse_edited()

    @contextmanager
    def part(self, scan: int, state: str) -> Iterator[Self]:
        """Give a writer of one scan's files, which are exported whole or not at all. Each thread may have one."""
        writer = copy(self)
        writer._files = {}
        yield writer
        self._parts.append(Part(self._export.owner, scan, state, writer._files))

    @contextmanager
    def writing(self, name: str, *, ending: str = "") -> Iterator[Path]:
        """Give a path to write to, which becomes `name` in the swap. Without an `ending` it passes for nothing."""
        path = self._waiting_room / f"{PARTIAL}{next(self._numbers)}{ending}"
        if self._waiting.setdefault(name, path) != path:
            raise UsageError(f"two scans would both be exported as {name}: rename one, and measure again")
        self._refuse_strangers(name)
        with explained(self.folder / name):
            yield path
            self._files[name] = file_digest(path)

    def write(self, name: str, data: bytes) -> None:
        with self.writing(name) as path:
            path.write_bytes(data)

    def swap(self, failed: Collection[int] = ()) -> None:
        """Put the new files in place. The scans that `failed` keep what they had, and whatever may be theirs."""
        self._parts.sort(key=lambda part: part.scan)
        export, new = self._export, {name: None for part in self._parts for name in part.files}
        kept = [
            replace(part, files={name: digest for name, digest in part.files.items() if name not in new})
            for part in self._earlier
            if failed and (part.scan in failed or part.scan == EVERY_SCAN or part.owner != export.owner)
        ]
        self._refuse_edited()
        for name in new:
            self._refuse_strangers(name)
        with explained(self.folder):
            # Until the swap is over, the note stands and the listing knows both sets, so it can be cut short.
            export.write_note()
            export.save([*self._earlier, *self._parts])
            for name in new:
                with explained(path := self.folder / name):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    move(self._waiting[name], path)
            for name in self._earlier_digests.keys() - {name for part in kept for name in part.files}:
                self._remove_earlier(name, is_replaced=name in new)
            export.save([*kept, *self._parts])
            remove(export.note)

    def _remove_earlier(self, name: str, *, is_replaced: bool) -> None:
        path, aside = self.folder / name, self._export.outdated_path(name)
        with suppress(OSError, EOFError):  # it may be open in another program, and its name is warning enough
            if self._export.holds(aside) and file_digest(aside) in self._earlier_digests[name]:
                aside.unlink()
        if not is_replaced:
            if self._export.holds(path):
                remove(path)
            with suppress(OSError):  # only an empty folder can be removed
                for parent in Path(name).parents[:-1]:
                    (self.folder / parent).rmdir()

    def _refuse_edited(self) -> None:
        for name, digests in self._earlier_digests.items():
            if self._export.holds(path := self.folder / name) and file_digest(path) not in digests:
                raise UsageError(f"{path} was changed after it was exported: move it, or name a new folder with -o")

    def _refuse_strangers(self, name: str) -> None:
        if name not in self._earlier_digests and (path := self.folder / name).exists():
            raise UsageError(f"{path} is not from an earlier export: name a new folder with -o")


@contextmanager
def exporting(results: Store, target: Target, folder: Path | None) -> Iterator[Destination]:
    """Open a folder, or the results' own, for an export. The results keep watch over it from then on."""
    export = results.exports.watched(target, folder)
    waiting_room = export.folder / f".exporting-{target}"
    with explained(export.folder):
        waiting_room.mkdir(parents=True, exist_ok=True)
    with ExitStack() as afterwards, only_run(waiting_room):
        afterwards.callback(shutil.rmtree, waiting_room, ignore_errors=True)
        afterwards.callback(results.exports.mark, [export])  # a scan may fail, or be corrected meanwhile
        yield Destination(export, waiting_room)


def export_scans(
    results: Store,
    target: Target,
    folder: Path | None,
    write: Callable[[Destination, Scan], None],
    notify: Notify | None = None,
    *,
    threaded: bool = False,
) -> Path:
    """Export every scan that can be, and then raise if the input of any could not be read.

    If `threaded`, stills are written side by side. Longer scans are not, since a thread cannot be interrupted.
    """

    def attempt(scan: Scan) -> dict[int, ScanError]:
        try:
            with destination.part(scan.id, exported_state(scan, target)) as writer:
                write(writer, scan)
        except ScanError as error:
            return {scan.id: error}
        return {}

    scans, failures = scans_to_export(results.scans(), target), dict[int, ScanError]()
    with exporting(results, target, folder) as destination, ThreadPoolExecutor(thread_count()) as pool:
        for shared, run in groupby(scans, lambda scan: threaded and scan.kind != "mri" and not is_clip(scan)):
            for failure in pool.map(attempt, run) if shared else map(attempt, run):
                failures |= failure
        if len(failures) < len(scans):
            destination.swap(failures)
    if failures:
        first, *others = failures.values()
        if notify:
            for other in others:
                notify(other.message)
        kept = f"{len(failures)} of {len(scans)} scans were not exported, and their earlier files are kept"
        raise ScanError(f"{kept}: {first.message}", first.cause, advice=first.advice)
    return destination.folder


def thread_count() -> int:
    return max(cv2.getNumThreads(), 1)


def scans_to_export(scans: Sequence[Scan], target: Target) -> list[Scan]:
    """Those that belong in an export. With none, an error says why."""
    if chosen := [scan for scan in scans if is_exported(scan, target)]:
        return chosen
    raise UsageError(f"nothing was exported: {_why_none(scans, target)}")


def _why_none(scans: Sequence[Scan], target: Target) -> str:
    if not any(scan.measured for scan in scans):
        return "no scan has been measured"
    match target:
        case "dicom" if any(scan.counts for scan in scans):
            return "no scan with a bladder came as DICOM, so there is none to refer to; export to masks or slicer"
        case "video":
            return "no clip shows a bladder, apart from any that are doubtful or rejected"
        case "dicom" | "slicer":
            return "no scan shows a bladder, apart from any that are doubtful or rejected"
        case "masks" | "excel":
            return "every scan was rejected"
        case _:
            assert_never(target)


def short_enough(file: str) -> str:
    """`file`, unless its last part leaves no room for an ending."""
    folder, slash, name = file.rpartition("/")
    encoded = name.encode(errors="surrogateescape")
    if len(encoded) <= _LONGEST_NAME_BYTES:
        return file
    return f"{folder}{slash}{name[:50]}~{hashlib.sha256(encoded).hexdigest()[:8]}"
