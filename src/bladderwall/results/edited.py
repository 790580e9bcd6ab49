"""Keeps a table or workbook that somebody has worked in, when the results are about to write it again."""

from itertools import count
from pathlib import Path

from bladderwall.locks import move
from bladderwall.results.current import file_digest
from bladderwall.results.folder import outdated_names, write_bytes

_LISTING = ".written"
"""A line for each file as it was written: its SHA-256, a space and its name."""


def keep_if_edited(path: Path, new: Path) -> None:
    """Call this under the results' lock, before `new` takes the place of `path` and of its outdated copy."""
    listing = path.with_name(_LISTING)
    lines = listing.read_text("ascii", "replace").splitlines() if listing.exists() else []
    known = [line for line in lines if line.endswith(f" {path.name}")]
    # The old files stay listed beside the new one, since replacing them can fail.
    written = [line for line in lines if line not in known] + [f"{file_digest(new)} {path.name}"]
    for old in filter(Path.exists, (path, outdated_names(path)[0])):
        if (line := f"{file_digest(old)} {path.name}") in known or not known:
            written.append(line)
        else:
            names = (path.with_suffix(f".edited{number}{path.suffix}") for number in count(1))
            move(old, next(name for name in names if not name.exists()))
    write_bytes(listing, "".join(f"{line}\n" for line in written).encode())
