"""Labels that a scan's path hints at. They are offered to a reader, and never applied unasked."""

import re
from functools import lru_cache
from pathlib import PurePosixPath

from bladderwall.cohort.harmless import is_harmless
from bladderwall.cohort.labels import view_named
from bladderwall.cohort.stages import Stage
from bladderwall.cohort.visits import is_understood

_SUBJECT = re.compile(r"(p|pt|pat|patient|s|sub|subj|subject|participant|case|id) ?\d+", re.I)
_NOBODY = re.compile(r"(usb|dcim|dicom|export|data|images|pictures|scans|us|ultrasound|mri)[\W\d_]*", re.I)
_MOST_WORDS = 3


def suggest(file: str) -> dict[str, str]:
    """The file's own name counts before its folders, and in each the longest run of words that means something."""
    path = PurePosixPath(re.sub(r"\.\w{3,4}(\.gz)?$", "", file))
    found: dict[str, str] = {}
    unread = []
    for part in path.parts[::-1]:
        words = re.split(r"[\s_-]+", part)
        own: dict[str, str] = {}
        while words:
            runs = (words[:count] for count in range(min(_MOST_WORDS, len(words)), 0, -1))
            run, meaning = next(((run, each) for run in runs if (each := _meaning(" ".join(run)))), (words[:1], {}))
            own, words = meaning | own, words[len(run) :]
        found = own | found
        if not own and part != path.name and not names_nobody(part):
            unread.append(part)
    return ({"subject": unread[0]} if unread else {}) | found


def names_nobody(folder: str) -> bool:
    """Whether a folder's name is that of a group, a visit, a stage, a view or a drive, and so not a subject's."""
    if meaning := _meaning(" ".join(re.split(r"[\s_-]+", folder))):
        return "subject" not in meaning
    return is_harmless(folder, words_only=True) or bool(_NOBODY.fullmatch(folder))


@lru_cache(maxsize=2**15)
def _meaning(words: str) -> dict[str, str]:
    if _SUBJECT.fullmatch(words):
        return {"subject": words.upper() if words[1:].isdecimal() else words}
    if (stage := Stage.of(words)).kind in ("full", "voided", "filling"):
        return {"stage": words if stage.kind == "filling" else stage.word}
    if len(words) > 2 and (view := view_named(words)):
        return {"view": view}
    # In a path, the `post` of `week 12 post void` belongs to the stage.
    is_visit = is_understood(words) and not re.fullmatch(r"\d+|.* (post|after)", words, re.I)
    return {"visit": words} if is_visit else {}
