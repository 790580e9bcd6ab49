"""Sorts DICOM scans that nobody has labelled into coded subjects and visits, by the exams that they come from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from bladderwall.labels import subject_key
from bladderwall.results.records import Scan


def sorted_by_exam(scans: Sequence[Scan], new: Sequence[Scan], taken: Sequence[str]) -> Iterator[Scan]:
    """The scans whose labels change: the `new` ones, and any whose visit gets another number by an earlier exam.

    A code is never one of the `taken` names, which subjects have had before.
    """
    used, waiting = set(map(subject_key, taken)), {scan.id for scan in new if not scan.labels.subject}
    codes = (code for number in count(1) if subject_key(code := f"DCM{number:03d}") not in used)
    patients: dict[str, list[tuple[Scan, int | None]]] = defaultdict(list)
    for scan in scans:
        if (exam := scan.automatic.exam) and (scan.labels.subject or scan.id in waiting):
            patients[exam.patient].append((scan, exam.day))
    for own in patients.values():
        named = {subject_key(scan.labels.subject): scan.labels.subject for scan, _ in own if scan.labels.subject}
        if len(named) > 1 or not any(scan.id in waiting for scan, _ in own):
            continue  # with several names, the header's number is not one person's
        subject = next(iter(named.values()), "") or next(codes)
        days = sorted({day for _, day in own if day is not None})
        stated = {day: scan.labels.visit for scan, day in own if scan.labels.subject and not _is_sorted(scan)}
        for scan, day in own:
            if scan.id in waiting or _is_sorted(scan):
                # Beside visits that a person named, V2 could be taken for one of theirs.
                number = "" if day is None else f"{'exam ' if stated else 'V'}{days.index(day) + 1}"
                labels = replace(scan.given.labels, subject=subject, visit=stated.get(day, number))
                if labels != scan.given.labels:
                    yield replace(scan, given=replace(scan.given, labels=labels, from_header=True))


def _is_sorted(scan: Scan) -> bool:
    return scan.given.from_header and scan.labels.visit == scan.given.labels.visit
