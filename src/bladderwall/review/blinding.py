"""What is particular to a blind reader: where they go on, which picture they read, and what they are not told."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from bladderwall.annotations.blind import Place, answers, given_place, scans_to_read
from bladderwall.errors import BladderwallError, QuestionError, ScanError, UsageError
from bladderwall.labels import reader_key
from bladderwall.results.records import Scan
from bladderwall.results.store import Store
from bladderwall.review.serving import JsonObject
from bladderwall.vocabulary import Action

_OUTLINES_ONLY_AFTER = 3
"""A reader who has finished this many scans and judged no wall in any is there to draw outlines."""
NOT_SHOWN = "This scan cannot be shown. Give its code to whoever runs the study: ordinary review tells them why."


def progress_of(results: Store, name: str) -> list[JsonObject]:
    """How far a reader has got in each blind reading that they have worked in."""
    passes = []
    for reading in results.readings():
        if reader_key(reading.reader) == reader_key(name):
            scans = scans_to_read(results, reading)
            if any(scan.edits for scan in scans):
                done = sum(scan.ruling is not None for scan in scans)
                passes.append({"repeat": reading.repeat, "done": done, "total": len(scans)})
    return passes


def detail(results: Store, scan: Scan) -> JsonObject:
    """The scan opens at the picture that every reader is `given`. Its `index` counts through the page's stack."""
    layout = scan.outcome.layout
    if layout is None or (scan.kind != "mri" and layout.frame_count == 1):
        return {}
    place = given_place(results, scan.id)
    index = place.frame * (layout.slices or 1) + (place.slice or 0)
    start = {"best_frame": place.frame} if place.slice is None else {"first_slice": (place.frame, place.slice)}
    return start | {"given": {"index": index, "text": f"Every reader reads {_named(place)}."}}


def check_finished(results: Store, scan: Scan, *, sure: bool) -> None:
    """Refuse to finish a scan whose given picture is unread, and ask about a wall that may have been forgotten."""
    said, place, layout = answers(results, scan), given_place(results, scan.id), scan.outcome.layout
    read = {answer.item.region for answer in said if answer.place == place}
    if not read:
        if scan.kind != "mri" and layout and layout.frame_count == 1:
            raise UsageError("draw the bladder, place the wall or say that there is no bladder first")
        raise UsageError(f"readers are compared on {_named(place)}, so read that too: B takes you there")
    if unread := [region for region in range(len(scan.regions)) if region not in read]:
        raise UsageError(f"view {unread[0] + 1} is not read yet: read it, or say that it shows no bladder")
    lacking = [answer for answer in said if answer.lacks_wall and answer.place == place]
    if lacking and not sure and not _draws_outlines_only(results, scan):
        view = f" in view {lacking[0].item.region + 1}" if len(scan.regions) > 1 else ""
        raise QuestionError(
            f"You have not measured the wall{view}. Go back to place it, or to say that it cannot be made out.",
            yes="Finish without the wall",
        )


def _draws_outlines_only(results: Store, scan: Scan) -> bool:
    scans = results.scans(reading=scan.reading)
    if any(edit.action == Action.CALIPERS for each in scans for edit in each.edits):
        return False
    wall_less = (each for each in scans if each.accepted and any(said.lacks_wall for said in answers(results, each)))
    return len(list(islice(wall_less, _OUTLINES_ONLY_AFTER))) == _OUTLINES_ONLY_AFTER


def _named(place: Place) -> str:
    if place.slice is None:
        return f"frame {place.frame + 1}"
    return f"slice {place.slice + 1} at time point {place.frame + 1}"


@contextmanager
def nameless(results: Store) -> Iterator[None]:
    """A block whose errors give codes in place of file names, which can tell a subject's group."""
    try:
        yield
    except (ScanError, OSError) as error:  # these may also name folders and series
        raise ScanError(NOT_SHOWN) from error
    except BladderwallError as error:
        codes = {scan.file: scan.code for scan in results.scans()}
        names = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, sorted(codes, key=len, reverse=True)))})(?!\w)")
        error.args = (names.sub(lambda found: codes.get(found[0], ""), error.message),)
        raise


def status(told: JsonObject) -> JsonObject:
    """The state of the work in the background, without its messages, which may name files or results."""
    task = told["task"]
    ending = "could not finish" if task and task["state"] == "failed" else "has finished"
    return {
        "task": task and task | {"message": f"{task['title']} {ending}.", "file": None, "offer": None},
        "tables_problem": "",
    }
