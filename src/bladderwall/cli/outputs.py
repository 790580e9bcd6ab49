"""`bladderwall report` and `export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bladderwall.cli import say
from bladderwall.cli.printing import progress_bar
from bladderwall.exports import export
from bladderwall.pipeline.drafts import finish_drafts


def report_command(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The results folder.")],
    figures: Annotated[
        str,
        typer.Option(
            metavar="WHICH", help="The scans that get SVG and TIFF files: some, all, none, or codes as in F0001,F0007."
        ),
    ] = "some",
    covariate: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A numeric column of the manifest to plot against. Repeatable."),
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="FLAG,...", help="Leave out scans and visits that have these flags.")
    ] = None,
    harmless: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A group, visit or reason to show as typed. Repeatable.")
    ] = None,
) -> None:
    """Write OUT/report.html: one file to print or pass on, with study codes in place of names and paths."""
    from bladderwall.reports.writing import report

    finish_drafts(out, say)
    with progress_bar("Drawing") as progress:
        written = report(
            out,
            figures=figures,
            covariates=covariate or (),
            without=without or (),
            harmless=harmless or None,
            progress=progress,
        )
    for note in written.notes:
        say(note)
    if written.notes:
        say("--figures chooses the scans that get figures, and --harmless shows a label as typed.")
    say(f"Report: {written.path}")
    if written.figures:
        say(f"Figures: {written.figures}")
    say("The key to its codes is in subjects.csv, visits.csv and files.csv, which are not for passing on.")


class TargetChoice(StrEnum):
    masks = "masks"
    excel = "excel"
    dicom = "dicom"
    slicer = "slicer"
    video = "video"


def export_command(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The results folder.")],
    to: Annotated[TargetChoice, typer.Option(help="What to write.")],
    destination: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="DIR", help="Where to, if not into OUT. DICOM needs it.")
    ] = None,
) -> None:
    """Write the values that count for other programs. Rejected scans are left out."""
    finish_drafts(out, say)
    say(f"Written: {export(out, to.value, destination, notify=say)}")
