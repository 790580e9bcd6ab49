"""The files of a results folder: its format marker, atomic writes, and the names of outdated files."""

import json
import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from bladderwall.errors import ResultsError, UsageError
from bladderwall.locks import lacks_locks, lock, move, remove
from bladderwall.reading.inputs import RESULTS_MARKER

FORMAT = 2
REDRAW = "redraw"
"""The setting that says that the stored pictures were drawn by older rules, and may show a name."""
DATABASE = "results.sqlite"
TABLES = {
    "files": "Each input, with its status and main values",
    "regions": "Each ultrasound view: a dual screen has two",
    "frames": "Each ultrasound frame",
    "profiles": "The wall's thickness at every 2 mm along it",
    "volumes": "Each pair of views, with diameters and volume",
    "visits": "Each subject's visits: volume, residual and wall",
    "subjects": "Each subject's means over the visits",
    "curves": "MRI volume and enhancement at each time point",
    "studies": "Each MRI study, summed up by region",
    "changes": "The change from the first visit to each later one",
    "urodynamics": "Each frame that has pressures, with mechanics",
}
"""What each one holds."""
DERIVED = (
    *(f"{name}.csv" for name in TABLES),
    "filling.png",
    "results.xlsx",
    "report.html",
    "report-figures",
)
"""What stops being true when a result or a correction changes."""
PICTURE_ENDINGS = ("jpg", "curves.png", "montage.png", "colour.png", "map.png")
EVALUATION_LISTING = "evaluation.json"
RECORDINGS = "recordings"
PARTIAL = ".partial"


def moved(path: Path, old_home: Path, home: Path) -> Path:
    """What lies as far from `home` as `path` did from `old_home`. Those two may be another system's paths."""
    try:
        return (home / os.path.relpath(path, old_home)).resolve()
    except ValueError:  # on Windows there is no way from one drive to another
        return path


def is_results_folder(folder: Path) -> bool:
    return (folder / RESULTS_MARKER).is_file()


def stated_format(folder: Path) -> int:
    try:
        return int(json.loads((folder / RESULTS_MARKER).read_bytes())["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise ResultsError(f"{folder / RESULTS_MARKER} is damaged: restore it from a copy") from error


def check_format(folder: Path) -> None:
    """Refuse, before anything is touched, a folder that this release cannot read."""
    if not is_results_folder(folder):
        raise UsageError(f"{folder} is not a results folder", advice="make one with `bladderwall measure` or `track`")
    if (found := stated_format(folder)) > FORMAT:
        raise ResultsError(f"{folder} has format {found}, and this release reads up to {FORMAT}: update bladderwall")


def start(folder: Path) -> None:
    """Make `folder` a results folder, unless that would overwrite somebody's files."""
    if is_results_folder(folder):
        return
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file: name a folder for the results")
    taken = [name for name in (*DERIVED, DATABASE, "overlays", "masks") if (folder / name).exists()]
    if taken and not is_results_folder(folder):  # asked again, since another run may have just started it
        raise UsageError(f"{folder} already holds {taken[0]} and is not a results folder: name a new folder")
    with explained(folder):
        folder.mkdir(0o770, parents=True, exist_ok=True)  # paths and labels may name patients
    mark_format(folder)


def mark_format(folder: Path) -> None:
    write_bytes(folder / RESULTS_MARKER, json.dumps({"format": FORMAT}).encode(), durable=True)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into an error for the user."""
    try:
        yield
    except OSError as error:
        raise ResultsError(
            f"cannot write {path}: {error.strerror or error}. What was saved is safe: put that right and try again"
        ) from error


def partial_path(path: Path) -> Path:
    """A short name beside `path`, with the same endings, under which to write it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{PARTIAL}{secrets.token_hex(4)}{''.join(path.suffixes[-2:])[-12:]}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, which becomes `path` in one step once the block has ended well."""
    with explained(path):
        partial = partial_path(path)
        try:
            yield partial
            move(partial, path)
        except BaseException:
            remove(partial)
            raise
    if path.name in DERIVED:
        drop_outdated(path)


def write_bytes(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Write a whole file or nothing. A `durable` one also outlasts a power cut."""
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def outdated_names(path: Path) -> tuple[Path, Path]:
    """What a derived file is called once it is outdated, and the note that stands beside it if it keeps its name."""
    return path.with_suffix(f".outdated{path.suffix}"), path.with_name(f"{path.name} IS OUTDATED.txt")


def is_current(path: Path) -> bool:
    """Whether a derived file exists and still says what the data does."""
    return path.exists() and not outdated_names(path)[1].exists()


def drop_outdated(path: Path) -> None:
    """Remove the outdated copy of a file that has now been written afresh."""
    for old in outdated_names(path):
        with suppress(OSError):  # the old copy may be open in Excel, and its name is warning enough
            remove(old)


@contextmanager
def only_run(folder: Path, *, wait_s: float = 1, clear_up: bool = True) -> Iterator[None]:
    """Keep other runs out, and clear up after a killed one."""
    try:
        connection = sqlite3.connect(folder / ".lock", timeout=wait_s, isolation_level=None, check_same_thread=False)
    except sqlite3.OperationalError as error:
        raise ResultsError(f"cannot write in {folder}: {error}") from error
    with closing(connection):
        try:
            lock(connection)
        except sqlite3.OperationalError as error:
            if not lacks_locks(folder):  # an export may go to such a drive, though the results may not
                raise ResultsError(
                    f"another run is writing to {folder}: wait for it, or name another folder"
                ) from error
        places = ("", "overlays", RECORDINGS) if clear_up else ()
        for partial in (path for below in places for path in (folder / below).glob(f"{PARTIAL}*")):
            with suppress(OSError):
                partial.unlink()
        yield
