"""`bladderwall measure`, `track` and `demo`, which each run a batch and say what became of it."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bladderwall.batch.workers import TIMEOUT_S, Workers
from bladderwall.cli import say
from bladderwall.cli.printing import progress_bar
from bladderwall.errors import some_of, with_advice
from bladderwall.vocabulary import Flag

if TYPE_CHECKING:
    from bladderwall.batch.measuring import Summary
    from bladderwall.batch.plan import Options
    from bladderwall.vocabulary import Status


Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, and folders to search in depth.")]
Out = Annotated[
    Path, typer.Option("--out", "-o", metavar="OUT", help="The results folder, new or from an earlier run.")
]
Manifest = Annotated[Path | None, typer.Option(metavar="CSV", help="A table of scales, subjects, visits and the like.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, help="How many cores to use. [default: all]")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster.")]
Timeout = Annotated[float, typer.Option(metavar="S", help="Give up on a scan that makes no progress for this long.")]
Redo = Annotated[bool, typer.Option("--redo", help="Do every scan again. Scales, labels and corrections stay.")]
Forget = Annotated[bool, typer.Option("--forget", help="Drop what earlier options and manifests said of these scans.")]

_WORDS: dict["Status", str] = {
    "ok": "measured",
    "doubtful": "doubtful until accepted in review",
    "no_bladder": "with no bladder",
    "needs_start": "waiting for a start outline",
    "updating": "with a correction that has yet to reach the whole study",
    "pending": "not yet measured",
    "failed": "failed",
    "skipped": "skipped",
}
_COMMONEST_NOTES = 5

_TRACK_TIMEOUT_S = 600.0
"""Reading thousands of slices from a network drive is one step, and a slow one."""


class MethodChoice(StrEnum):
    auto = "auto"
    paper = "paper"


MethodOption = Annotated[MethodChoice, typer.Option(help="The best method, or the published one.")]
BatchMethod = Annotated[
    MethodChoice | None,
    typer.Option(help="The best method, or the published one. [default: the folder's last, or auto]"),
]


def early_workers(kind: str, jobs: int | None, timeout_s: float, scheduler: str | None) -> Workers:
    """Start the first worker now, so that it loads its libraries while this process loads its own."""
    preloaded = f"bladderwall.pipeline.{kind}", f"bladderwall.reading.dicom.{kind}"
    return Workers(jobs, timeout_s=timeout_s, preloaded=() if scheduler else preloaded)


def run(paths: Sequence[Path], out: Path, options: "Options", workers: Workers) -> "Summary":
    from bladderwall.batch.run import run_batch

    if options.scheduler:  # Dask logs a lost connection as tracebacks, and we say it in a line
        logging.getLogger("distributed.batched").disabled = logging.getLogger("distributed.client").disabled = True
    with progress_bar("Tracking" if options.kind == "mri" else "Measuring") as progress:
        local = None if options.scheduler else workers
        try:
            summary = run_batch(paths, out, options, progress=progress, notify=say, workers=local)
        except KeyboardInterrupt:
            say("Stopped. What was finished is saved: run the same command to carry on and get the tables.")
            raise
    _describe(summary)
    return summary


def _describe(summary: "Summary") -> None:
    """Say what was done and where it is."""
    statuses = summary.statuses
    parts = [f"{statuses[status]} {words}" for status, words in _WORDS.items() if statuses[status]]
    unchanged = f" ({summary.unchanged} unchanged since the last run)" if summary.unchanged else ""
    say(f"{', '.join(parts) or 'No scans of this kind'}{unchanged}.")
    noted: dict[str, list[str]] = defaultdict(list)
    # What was said of a study no longer holds once a reader has corrected it.
    as_measured = [scan for scan in summary.scans if not (scan.kind == "mri" and scan.corrected)]
    for scan in (each for each in as_measured if each.status == each.outcome.status):
        if scan.status == "doubtful" and Flag.UNLIKELY_SCALE in scan.outcome.flags:
            noted[Flag.UNLIKELY_SCALE.in_full].append(scan.file)
        elif scan.outcome.message and (scan.status == "ok" or (scan.kind, scan.status) == ("mri", "doubtful")):
            noted[with_advice(scan.outcome.message, scan.outcome.advice)].append(scan.file)
        elif scan.status != "skipped" and scan.outcome.advice:  # the cause was said as it happened
            noted[scan.outcome.advice].append(scan.file)
    for note, files in sorted(noted.items(), key=lambda each: -len(each[1]))[:_COMMONEST_NOTES]:
        say(f"{some_of(files)}: {note}")
    flags = Counter(flag for scan in as_measured if scan.status == "ok" for flag in scan.outcome.flags)
    if flags:
        say(f"Scans with flags: {', '.join(f'{flag} {count}' for flag, count in flags.most_common())}.")
    if summary.other_kind:
        say(f"Passed over {summary.other_kind} of the other kind: `measure` takes ultrasound, and `track` takes MRI.")
    say(f"Tables: {summary.folder}\nPictures: {summary.folder / 'overlays'}")
    say(f'Check them with: bladderwall review "{summary.folder}"')


def finish(summary: "Summary") -> None:
    if summary.failed:
        raise typer.Exit(1)


def measure_command(
    paths: Paths,
    out: Out,
    manifest: Manifest = None,
    mm_per_pixel: Annotated[
        str | None, typer.Option(metavar="X[,Y]", help="The scale of files that have none of their own.")
    ] = None,
    ruler_tick_mm: Annotated[
        float | None,
        typer.Option(metavar="MM", help="Read each scale from the depth ruler, whose ticks are this far apart."),
    ] = None,
    volume_formula: Annotated[
        str | None, typer.Option(metavar="NAME", help="ellipsoid, area, or a coefficient. [default: ellipsoid]")
    ] = None,
    method: BatchMethod = None,
    model: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A lumen or wall model from `train`; one of each at most.")
    ] = None,
    video: Annotated[bool, typer.Option("--video", help="Also write an overlay video of each clip.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = TIMEOUT_S,
    redo: Redo = False,
    forget: Forget = False,
) -> None:
    """Outline the bladder and measure its front wall in every ultrasound still and clip.

    A second run on the same OUT does only what is new or changed.
    """
    with early_workers("ultrasound", jobs, timeout, scheduler) as workers:
        from bladderwall.batch.plan import Options

        options = Options(
            kind="ultrasound",
            manifest=manifest,
            method=method.value if method else None,
            models=model,
            mm_per_pixel=mm_per_pixel,
            ruler_tick_mm=ruler_tick_mm,
            volume_formula=volume_formula,
            scheduler=scheduler,
            timeout_s=timeout,
            redo=redo,
            forget=forget,
        )
        summary = run(paths, out, options, workers)
    layouts = [scan.outcome.layout for scan in summary.scans if scan.status == "ok"]
    if video and not any(layout and layout.frame_count > 1 for layout in layouts):
        say("No video was made, since no clip shows a bladder.")
    elif video:
        from bladderwall.exports import export

        say(f"Videos: {export(out, 'video', notify=say)}")
    finish(summary)


def track_command(
    paths: Paths,
    out: Out,
    start: Annotated[
        Path | None,
        typer.Option(
            metavar="OUTLINE",
            help="The bladder's outer edge on a slice: NIfTI, NRRD or .mrk.json. [default: searched for]",
        ),
    ] = None,
    manifest: Manifest = None,
    times: Annotated[str | None, typer.Option(metavar="S,...", help="Each time point's time, in seconds.")] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="N,...", help="The time points before contrast, from 0. [default: the first steady one]"),
    ] = None,
    series: Annotated[str | None, typer.Option(metavar="N", help="Which series, where an exam has several.")] = None,
    t1_s: Annotated[
        str | None, typer.Option(metavar="S", help="For R1: the wall's T1 before contrast, or wall=1.4,lumen=3.5.")
    ] = None,
    t1_map: Annotated[Path | None, typer.Option(metavar="FILE", help="Or a map of T1: NIfTI or NRRD.")] = None,
    relaxivity: Annotated[
        float | None, typer.Option(metavar="R1", help="For concentration: the agent's, in l/(mmol s).")
    ] = None,
    pulse_sequence: Annotated[
        str | None, typer.Option(metavar="NAME", help="spoiled_gradient_echo or spin_echo. [default: the file's]")
    ] = None,
    tr_s: Annotated[float | None, typer.Option(metavar="S", help="The repetition time. [default: the file's]")] = None,
    flip_deg: Annotated[float | None, typer.Option(metavar="DEG", help="The flip angle. [default: the file's]")] = None,
    field_t: Annotated[
        float | None, typer.Option(metavar="T", help="The field strength. [default: the file's]")
    ] = None,
    method: BatchMethod = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="A model from `train`.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = _TRACK_TIMEOUT_S,
    redo: Redo = False,
    forget: Forget = False,
) -> None:
    """Outline lumen and wall in MRI, and measure volumes, thickness and enhancement over time.

    A second run on the same OUT does only what is new or changed.
    """
    with early_workers("mri", jobs, timeout, scheduler) as workers:
        from bladderwall.batch.plan import Options

        options = Options(
            kind="mri",
            manifest=manifest,
            method=method.value if method else None,
            models=model,
            start=start,
            series=series,
            times_s=times,
            baseline=baseline,
            t1_s=t1_s,
            t1_map=t1_map,
            relaxivity=relaxivity,
            pulse_sequence=pulse_sequence,
            tr_s=tr_s,
            flip_deg=flip_deg,
            field_t=field_t,
            scheduler=scheduler,
            timeout_s=timeout,
            redo=redo,
            forget=forget,
        )
        summary = run(paths, out, options, workers)
    finish(summary)


def demo_command(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The results folder.")] = Path(
        "bladderwall-demo"
    ),
) -> None:
    """Simulate a study of two groups at two visits, with a clip and an MRI study; measure it; and write the report."""
    from bladderwall.batch.demo import demo

    with progress_bar("Simulating, measuring and reporting") as progress:
        summary = demo(out, progress=progress, notify=say)
    _describe(summary)
    say(f"Report: {summary.folder / 'report.html'}")
    finish(summary)
