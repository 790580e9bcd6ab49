"""Whose scan it is and of what, and when two spellings name one person."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache


@dataclass(frozen=True)
class Labels:
    """Whose scan it is, and of what. An empty text means not known.

    Example:
        >>> bw.Labels(subject="P07", stage="full")
    """

    subject: str = ""
    visit: str = ""
    group: str = ""
    view: str = ""
    stage: str = ""
    filling_ml: float | None = None
    extra: Mapping[str, str] = field(default_factory=dict)
    """The manifest's other columns."""


LABELS = tuple(each.name for each in fields(Labels) if each.name != "extra")


def reader_key(name: str) -> str:
    """What two spellings of one reader's name share: all but letter case, width, spacing and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


@lru_cache(maxsize=8192)
def subject_key(name: str) -> str:
    """The same for `P 1` and `p1`. A space between letters or between digits counts, or Ann A would be Anna."""
    words = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"(?<=\d) (?!\d)|(?<!\d) (?=\d)|(?<=[\W_]) | (?=[\W_])", "", words)
