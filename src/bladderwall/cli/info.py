"""`bladderwall info`."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bladderwall.batch.listing import Found, info
from bladderwall.cli import say
from bladderwall.cli.printing import aligned, progress_bar
from bladderwall.vocabulary import Flag


def info_command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Files, or zips and folders to search in depth.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a list with an object for each scan.")] = False,
    write_manifest: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Draft a manifest, with coded subjects and visits.")
    ] = None,
) -> None:
    """List the scans in files and folders with their scale and times, and what was passed over and why."""
    with progress_bar("Reading") as progress:
        found = info(paths, write_manifest=write_manifest, progress=progress)
    scans, skipped, failed = found.scans, found.skipped, found.failed
    if as_json:
        print("[" + ",\n ".join(json.dumps(asdict(scan)) for scan in scans) + "]")
    elif scans:
        print(_table(scans), flush=True)
    for line in (*(f"skipped: {line}" for line in skipped), *(f"failed: {line}" for line in failed), *_advice(scans)):
        say(line)
    say(f"{len(scans)} scan{'s' * (len(scans) != 1)} found, {len(skipped)} passed over, {len(failed)} unreadable.")
    if write_manifest:
        say(f"Drafted {write_manifest}: check its subjects and visits, and fill in the rest.")
    if failed:
        raise typer.Exit(1)


def _table(scans: Sequence[Found]) -> str:
    parts = Counter(scan.file for scan in scans)
    rows = [("file", "kind", "size", "frames", "mm/pixel", "times", "notes")]
    rows += [_row(scan, is_one_of_several=parts[scan.file] > 1) for scan in scans]
    return aligned(rows)


def _row(scan: Found, *, is_one_of_several: bool) -> tuple[str, str, str, str, str, str, str]:
    notes = [*scan.flags]
    if scan.frequency_mhz:
        notes.insert(0, f"{scan.frequency_mhz:.1f} MHz")
    if is_one_of_several:
        notes.insert(0, f"region {scan.region}" if scan.series is None else f"series {scan.series}: {scan.description}")
    size = f"{scan.width} x {scan.height}" + (f" x {scan.slices} slices" if scan.slices else "")
    scale = " x ".join(dict.fromkeys(f"{round(size_mm, 5):.4g}" for size_mm in scan.mm_per_pixel or ())) or "unknown"
    times = "unknown" if scan.frames > 1 else ""
    if scan.times_s:
        is_short = scan.kind == "mri" and scan.frames <= 8
        times = ", ".join(f"{time:.4g}" for time in scan.times_s) if is_short else f"0 to {scan.times_s[-1]:.4g}"
        times += " s"
    return scan.file, scan.kind, size, str(scan.frames), scale, times, ", ".join(notes)


def _advice(scans: Sequence[Found]) -> list[str]:
    flags = {flag for scan in scans for flag in scan.flags}
    flags |= {Flag.NO_SCALE for scan in scans if scan.mm_per_pixel is None}
    lines = [f"{flag}: {flag.in_full}" for flag in Flag if flag in flags]
    if any(scan.series == 2 for scan in scans):
        lines.append("Where a study has several series, choose one with `track --series N`, or in the manifest.")
    return lines
