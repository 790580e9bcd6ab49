"""A manifest for the user to finish, with codes for the subjects and visits that headers or folders reveal."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from pathlib import Path, PurePosixPath

from bladderwall.cohort.manifest import COLUMNS
from bladderwall.cohort.suggestions import names_nobody
from bladderwall.errors import UsageError
from bladderwall.reading.dicom.identity import Identity, read_identity
from bladderwall.reading.inputs import Input
from bladderwall.reading.ordering import natural_key
from bladderwall.tables.spreadsheet import write_csv


def check_free(path: Path) -> None:
    """Refuse to draft over a file, which may be a manifest that took hours to fill in."""
    if path.exists():
        raise UsageError(f"{path} exists already: give the draft another name")
    if path.suffix.lower() != ".csv":
        raise UsageError(f"the draft is a CSV file, so {path.name} must end in .csv")


def write_manifest_template(scans: Sequence[Input], path: Path) -> None:
    """Write a row for each scan. The scale is left blank, since a manifest's would override the file's own."""
    subjects: dict[str, str] = {}
    exams: dict[str, set[str]] = defaultdict(set)
    identities = _identities(scans)
    for who in identities:
        if who.patient:
            subjects.setdefault(who.patient, f"S{len(subjects) + 1:03d}")
            exams[who.patient] |= {who.exam} - {""}
    visits = {
        (patient, exam): f"V{number}"
        for patient, own in exams.items()
        for number, exam in enumerate(sorted(own, key=natural_key), 1)
    }
    rows = [
        {"file": scan.name, "subject": subjects.get(who.patient), "visit": visits.get((who.patient, who.exam))}
        for scan, who in zip(scans, identities, strict=True)
    ]
    check_free(path)
    write_csv(path, COLUMNS, rows)


def _identities(scans: Sequence[Input]) -> list[Identity]:
    """From the header; or else from the folders, read as subject/visit/..., and the DICOM files that they hold."""
    stated = [read_identity(scan.files[0]) if scan.is_dicom else Identity() for scan in scans]
    folders = _folders(scans)
    patients: dict[tuple[str, ...], set[str]] = defaultdict(set)
    exams: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for who, folder in zip(stated, folders, strict=True):
        if who.patient:
            patients[folder[:1]].add(who.patient)
            exams[folder[:2]].add(who.exam)

    def from_folders(who: Identity, folder: tuple[str, ...]) -> Identity:
        known, dated = patients[folder[:1]], exams[folder[:2]]
        if not folder or len(known) > 1:
            return Identity()  # such a folder is not one person's
        exam = who.exam or (next(iter(dated)) if len(dated) == 1 else "".join(folder[1:2]))
        return Identity(next(iter(known), f"folder {folder[0]}"), exam)

    return [who if who.patient else from_folders(who, folder) for who, folder in zip(stated, folders, strict=True)]


def _folders(scans: Sequence[Input]) -> list[tuple[str, ...]]:
    """Each scan's folders, less those that all share and any first ones that name a group or a visit."""
    names = [PurePosixPath(scan.name) for scan in scans]
    folders = [
        (name.parent if scan.path in scan.files else name).parts for scan, name in zip(scans, names, strict=True)
    ]
    shared = sum(1 for _ in takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False)))
    return [tuple(dropwhile(names_nobody, folder[shared:])) for folder in folders]
