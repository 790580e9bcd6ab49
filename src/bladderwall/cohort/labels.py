"""A scan's labels as people type them, in a manifest, a form or a script."""

import re
import unicodedata
from typing import TypeAlias

from bladderwall.cohort.stages import Stage
from bladderwall.reading.tables import InputRow

Stated: TypeAlias = dict[str, str | float | None]
"""Some of the fields of `Labels`, by name."""

_VIEWS = {
    "transverse": re.compile(r"t|tr[av]?|trans(vers(e|al))?|ts|ax(ial)?"),
    "sagittal": re.compile(r"s|(mid)?sag(g?itt?al)?|ls|long(itudinal)?"),
}


def loose_key(name: str) -> str:
    """The same for `Follow-up` and `follow up.`. A mark between digits, and a sign such as that of `OAB+`, count."""
    words = unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")
    return re.sub(r"(?<!\d)[\s_-]+(?=\w)|[\s_-]+(?=[^\W\d])|\s+(?!\d)", "", words)


def view_named(typed: str) -> str:
    """Empty if it names none."""
    letters = re.sub(r"[\W_]+|view|plane", "", loose_key(typed))
    return next((view for view, words in _VIEWS.items() if words.fullmatch(letters)), "")


def stated_labels(row: InputRow) -> Stated:
    """Those for which `row` has a cell, even a blank one."""
    stated: Stated = {name: row.label(name) if row.has(name) else "" for name in ("subject", "visit", "stage")}
    stated["group"] = row.label("group") if row.has("group") or row.text("group").casefold() == "none" else ""
    stated["view"] = view_named(row.text("view"))
    if row.has("view") and not stated["view"]:
        raise row.error(f'the view "{row.text("view")}" must be transverse, sagittal or blank')
    stated["filling_ml"] = filling_ml = row.number("filling_ml")
    if filling_ml is not None and filling_ml < 0:
        raise row.error(f"filling_ml cannot be {filling_ml:g}: it must be zero or more")
    stage = Stage.of(str(stated["stage"]))
    if stage.kind in ("full", "voided"):
        stated["stage"] = stage.word
    return {name: value for name, value in stated.items() if name in row.cells}
