"""What the page is told about a scan: a row of the work list, and the whole of it once it is opened.

A blind reader's scan comes from the store without results. Here it also loses its name and labels, which can give
away the subject's group.
"""

import hashlib
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from bladderwall.cohort.model import labels_in_study
from bladderwall.labels import LABELS, reader_key
from bladderwall.reading.ordering import natural_key
from bladderwall.results.records import Reading, Scan
from bladderwall.results.sent import outdated_in_pacs
from bladderwall.results.store import Store
from bladderwall.review import blinding, mri_views, ultrasound_views
from bladderwall.review.serving import JsonObject
from bladderwall.vocabulary import EVERYDAY_FLAGS, Flag, Status

_WITHOUT_WALL = frozenset({Flag.NO_WALL, Flag.WALL_AT_LIMIT, Flag.NO_SCALE})
_walls_sought: WeakKeyDictionary[Store, dict[tuple[int, int], bool]] = WeakKeyDictionary()


def work_list(results: Store, reading: Reading | None) -> list[JsonObject]:
    """By name or, for a blind reading, in an order of its own that stays the same."""
    scans = results.scans(reading=reading)
    if reading is None:
        return rows(results, sorted(scans, key=lambda scan: natural_key(scan.file)))

    def lot(scan: Scan) -> bytes:
        return hashlib.sha256(f"{reading.reader} {reading.repeat} {scan.id}".encode()).digest()

    return rows(results, [scan for scan in sorted(scans, key=lot) if scan.outcome.layout])


def rows(results: Store, scans: Sequence[Scan]) -> list[JsonObject]:
    return [_row(results, scan) for scan in scans]


def shown_name(scan: Scan) -> str:
    return scan.code if scan.reading else scan.file


def _row(results: Store, scan: Scan) -> JsonObject:
    layout, status = scan.outcome.layout, _status(scan)
    return {
        "id": scan.id,
        "revision": scan.revision,
        "code": scan.code,
        "name": shown_name(scan),
        "subject": "" if scan.reading else scan.labels.subject,
        "kind": scan.kind,
        "frames": layout and layout.frame_count,
        "status": status,
        "doubtful": status == "doubtful" or bool(scan.doubtful_regions),
        "quality": scan.outcome.quality,
        "no_wall": status == "ok" and _lacks_wall(results, scan),
        "verdict": scan.verdict,
        "corrected": scan.corrected,
        "flagged": not EVERYDAY_FLAGS.issuperset(scan.outcome.flags),
        "unscaled": lacks_scale(scan),
    }


def _status(scan: Scan) -> Status:
    """A scan that `measure` left to `track`, or the reverse, is one that the page's Measure will do."""
    is_left = scan.kind and scan.status == "skipped" and not scan.automatic.settings_hash
    return "pending" if is_left else scan.status


def _lacks_wall(results: Store, scan: Scan) -> bool:
    """Whether no frame has a wall. Frames are slow to read, so the scales and the flags are asked first."""
    if scan.kind == "mri" or scan.reading:
        return False
    if not any(region.scale for region in scan.regions):
        return True
    is_as_measured = not scan.corrected and scan.outcome is scan.seen
    if is_as_measured and _WITHOUT_WALL.isdisjoint(scan.outcome.flags):
        return False
    known, key = _walls_sought.setdefault(results, {}), (scan.id, scan.revision)
    if key not in known:
        known[key] = not any(frame.wall for frame in results.frames(scan))
    return known[key]


def lacks_scale(scan: Scan) -> bool:
    return any(region.scale is None for region in scan.regions)


def detail(results: Store, scan: Scan) -> JsonObject:
    """`pixels` names the scan's pictures for the page's cache, and is None where there are none to show."""
    labels = labels_in_study(results, scan)
    [row] = rows(results, [scan])
    message = "" if row["status"] == "pending" else scan.outcome.message
    facts = row | {
        "message": message and f"{scan.file}: {message}",
        "labels": {} if scan.reading else {name: getattr(labels, name) for name in LABELS},
        "outdated_in": outdated_in_pacs(results, [scan]).get(scan.file, []),
        "has_trace": bool(scan.given.trace),
        "ruling": scan.ruling and {"reader": scan.ruling.reader, "reason": scan.ruling.reason},
        "history": [{"reader": edit.reader, "action": edit.action, "time": edit.time} for edit in scan.edits],
        "can_undo": bool(scan.edits),
        "can_redo": bool(scan.undone),
        "pixels": None,
    }
    if scan.outcome.layout is None:
        return facts | ({"message": blinding.NOT_SHOWN} if scan.reading else mri_views.unread_detail(results, scan))
    own = mri_views.detail(results, scan) if scan.kind == "mri" else ultrasound_views.detail(results, scan)
    own |= blinding.detail(results, scan) if scan.reading else {}
    return facts | own | {"pixels": f"{scan.id} {scan.source.sha256[:16]} {scan.given.series} {scan.given.times_s}"}


def readers(results: Store) -> list[str]:
    """Everybody who has worked here, so that they can sign in under the same name again."""
    names = [reading.reader for reading in results.readings()]
    names += [edit.reader for scan in results.scans() for edit in scan.edits]
    return sorted({reader_key(name): name for name in reversed(names)}.values(), key=natural_key)
