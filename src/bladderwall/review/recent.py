"""What this user last did, such as the studies that they opened. It is kept in the user's own folders."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from bladderwall.errors import ResultsError
from bladderwall.results.encoding import from_json, to_json
from bladderwall.results.folder import write_bytes

_STUDIES = "recent.json"
_STUDIES_KEPT = 12


def recall(name: str) -> bytes:
    """Empty if nothing was kept under this name."""
    try:
        return _path(name).read_bytes()
    except OSError:
        return b""


def keep(name: str, text: str) -> None:
    with suppress(OSError, ResultsError):  # the app works also where nothing can be remembered
        _path(name).parent.mkdir(0o700, parents=True, exist_ok=True)  # a path can hold a patient's name
        write_bytes(_path(name), text.encode())


def recent_studies() -> tuple[Path, ...]:
    """The newest first. One that is out of reach stays, since its drive may come back."""
    try:
        return from_json(tuple[Path, ...], recall(_STUDIES).decode())
    except (ValueError, ResultsError):
        return ()


def remember_study(folder: Path) -> None:
    keep(_STUDIES, to_json([folder, *(each for each in recent_studies() if each != folder)][:_STUDIES_KEPT]))


def forget_study(folder: Path) -> None:
    keep(_STUDIES, to_json([each for each in recent_studies() if each != folder]))


def _path(name: str) -> Path:
    return user_state_path("bladderwall", appauthor=False) / name
