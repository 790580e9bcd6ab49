"""The report's pictures of scans: within the page, and as files for a journal."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import chain, zip_longest

from matplotlib.figure import Figure
from PIL import Image

from bladderwall.columns import DETRUSOR, FILLING, FREQUENCY, WALL
from bladderwall.errors import UsageError
from bladderwall.figures.clip import clip_chart, is_clip
from bladderwall.figures.mri_print import anatomy_figures, stored_figures
from bladderwall.figures.style import plot_chart
from bladderwall.figures.ultrasound import overlay_figure
from bladderwall.locks import remove
from bladderwall.reading.files import frame_at
from bladderwall.reports.dataset import Dataset
from bladderwall.reports.listings import flag_words
from bladderwall.results.folder import drop_outdated, explained, is_current
from bladderwall.results.records import Scan
from bladderwall.results.sources import open_clip, open_series
from bladderwall.results.store import Store
from bladderwall.tables.spreadsheet import Row

MOST_PICTURED = 1200
"""Scans beyond this many are listed without pictures, so that a browser can still open the file."""
MOST_AT_FULL_SIZE = {"ultrasound": 120, "mri": 30}
_ENDINGS = {
    "ultrasound": {"jpg": "Outline and wall", "curves.png": "Area, thickness and strain over time"},
    "mri": {
        "montage.png": "Outlines",
        "colour.png": "Maps on the anatomy",
        "curves.png": "Curves",
        "map.png": "The wall laid flat",
    },
}
_OF_ANATOMY = ("montage.png", "colour.png")
"""As PNG files these would take three times the room."""
_SMALL_PX = {"ultrasound": 480, "mri": 720}

PRINT_FOLDER = "report-figures"
SOME = 6
"""How many scans get figures unless more are asked for. Each takes about a second and several megabytes."""
_OURS = re.compile(
    r"(groups|changes|covariate-\d+|filling|enhancement|F\d{4,}-(overlay|montage|colour|curves|map|trace))\.(svg|tiff)"
)


@dataclass(frozen=True)
class EmbeddedPicture:
    """`uri` holds the picture itself."""

    uri: str
    width: int
    height: int
    about: str


@dataclass(frozen=True)
class Card:
    code: str
    labels: str
    values: str
    notes: str
    pictures: tuple[EmbeddedPicture, ...]


def embedded(data: bytes, about: str, *, most_width: int | None = None, as_jpeg: bool = False) -> EmbeddedPicture:
    """A PNG or JPEG file as it is, or as a JPEG, or shrunk to `most_width`."""
    with Image.open(BytesIO(data)) as image:
        kind, size = str(image.format).lower(), image.size
        if most_width:
            image.thumbnail((most_width, 2 * most_width), Image.Resampling.BICUBIC, reducing_gap=1)
        if most_width or as_jpeg:
            smaller = BytesIO()
            image.convert("RGB").save(
                smaller, "jpeg", quality=70 if most_width else 88, subsampling=2 if most_width else 0
            )
            data, kind, size = smaller.getvalue(), "jpeg", image.size
    return EmbeddedPicture(f"data:image/{kind};base64,{base64.b64encode(data).decode()}", *size, about)


def cards(dataset: Dataset, rows: Sequence[Row], kind: str) -> Iterator[Card]:
    """One for each row of the files table, made as the page is written."""
    most_width = _SMALL_PX[kind] if len(rows) > MOST_AT_FULL_SIZE[kind] else None
    for row in rows[:MOST_PICTURED]:
        scan, pictures = dataset.scans[str(row["code"])], []
        for ending, about in _ENDINGS[kind].items():
            try:
                data = dataset.results.picture_path(scan, ending).read_bytes()
                pictures.append(
                    embedded(data, f"{about}, {scan.code}", most_width=most_width, as_jpeg=ending in _OF_ANATOMY)
                )
            except OSError:  # a still has no curves, and a scan whose file has gone has no pictures
                continue
        labels = " · ".join(str(row[name]) for name in ("subject", "group", "visit", "stage", "view") if row[name])
        known = (each for each in (WALL, DETRUSOR, FILLING, FREQUENCY) if row[each.column] is not None)
        values = ", ".join(f"{each.name.lower()} {each.shown(row[each.column])} {each.unit}" for each in known)
        if values and kind == "ultrasound" and (frames := int(row["frames"] or 0)) > 1:
            values += f"; from the {int(row['frames_with_wall'] or 0):,} of {frames:,} frames that have a wall"
        notes = filter(None, (str(row["review"]), "corrected" if scan.corrected else "", *flag_words(row)))
        yield Card(scan.code, labels, values, ", ".join(notes), tuple(pictures))


def chosen_scans(scans: Sequence[Scan], choice: str) -> list[Scan]:
    """Those of `scans` that `choice` names: some, all, none, or codes with commas between."""
    match choice:
        case "all" | "none":
            return list(scans) if choice == "all" else []
        case "some":
            kinds = ([scan for scan in scans if (scan.kind, is_clip(scan)) == kind] for kind in _kinds(scans))
            return list(filter(None, chain.from_iterable(zip_longest(*kinds))))[:SOME]
    by_code, codes = {scan.code: scan for scan in scans}, re.findall(r"[^\s,;]+", choice.upper())
    if unknown := [code for code in codes or [choice] if code not in by_code]:
        raise UsageError(
            f"figures are for some, all, none, or codes of scans in the report such as F0001,F0007, not {unknown[0]!r}"
        )
    return [by_code[code] for code in dict.fromkeys(codes)]


def scan_figures(results: Store, scan: Scan) -> Iterator[tuple[str, Figure]]:
    """Each figure of one scan with the name of its files. Those that need its input, which may have gone, come last."""
    if study := results.study(scan):
        yield from ((f"{scan.code}-{name}", figure) for name, figure in stored_figures(study))
        series = open_series(results, scan)
        yield from ((f"{scan.code}-{name}", figure) for name, figure in anatomy_figures(series, study))
        return
    tallies = results.tallies(scan)
    if is_clip(scan):
        yield f"{scan.code}-curves", plot_chart(clip_chart(tallies), rows=(1, 1, 1))
    clip = open_clip(results, scan)
    best = (tally.best for tally in tallies)
    views = [
        (frame_at(clip, m.frame), clip.regions[m.region].at(m.frame), m) for m in best if m and m.outline is not None
    ]
    if views:
        yield f"{scan.code}-overlay", overlay_figure(views, pixel_aspect=clip.pixel_aspect)


def clear_figures(results: Store, chosen: Sequence[Scan]) -> None:
    """Remove the figures of earlier reports, and nothing that a person has put beside them.

    The current figures of a chosen scan stay until they are drawn again, since its input may be out of reach.
    """
    current = results.folder / PRINT_FOLDER
    kept = {scan.code for scan in chosen if is_current(current)}
    for folder in (current, results.folder / f"{PRINT_FOLDER}.outdated"):
        for path in folder.glob("*"):
            if _OURS.fullmatch(path.name) and not (folder == current and path.name.split("-")[0] in kept):
                with explained(path):
                    remove(path)
        with suppress(OSError):
            folder.rmdir()
    drop_outdated(current)


def _kinds(scans: Sequence[Scan]) -> dict[tuple[str | None, bool], None]:
    """Stills, clips and MRI studies take turns, so that a few figures show each."""
    return dict.fromkeys((scan.kind, is_clip(scan)) for scan in scans)
