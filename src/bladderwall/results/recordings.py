"""Seals the recordings of live sessions that have ended, however they ended."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bladderwall.errors import ScanError
from bladderwall.reading.files import read
from bladderwall.results.records import Layout, Scan
from bladderwall.results.sources import GROWING, content_hash, recording_path, stamp
from bladderwall.results.store import Store
from bladderwall.scans import Clip


def unsealed(results: Store) -> list[tuple[Scan, Path]]:
    """The recordings that are still growing, or were when their session was killed."""
    return [(scan, path) for scan in results.lookup.without_hash(GROWING) if (path := recording_path(results, scan))]


def seal_recordings(results: Store) -> None:
    """Make each file hold just the frames that were saved, and give its scan the file's hash. Needs `only_run`."""
    from bladderwall.results.cine import Cine, cut_back  # opening a folder should not wait for pydicom

    for scan, path in unsealed(results):
        layout = scan.automatic.layout
        if layout is None or not path.is_file():
            continue
        if cut_back(path, layout.frame_count) and not _is_whole(path, layout):
            times_s = [each.time_s or 0.0 for each in results.frames(scan, automatic=True) if each.region == 0]
            Cine(path, layout).restate(times_s)
        place = replace(scan.source, path=path, files=(path,), home=results.folder)
        results.save(replace(scan, source=replace(place, stamp=stamp([path]), sha256=content_hash([path]))))


def _is_whole(path: Path, layout: Layout) -> bool:
    with suppress(ScanError):
        return isinstance(clip := read(path), Clip) and clip.frame_count == layout.frame_count
    return False
