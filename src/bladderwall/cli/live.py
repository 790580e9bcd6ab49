"""`bladderwall live`."""

import gc
import os
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bladderwall.cli import batch, say

if TYPE_CHECKING:
    from bladderwall.live.session import Live
    from bladderwall.review.live import Board

Label = Annotated[str, typer.Option(metavar="TEXT", help="A label for the recording.", show_default=False)]


def live_command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="A capture device's number, igtl://HOST[:PORT][/DEVICE], or a clip to replay."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="OUT", help="Record to this results folder.")
    ] = None,
    mm_per_pixel: Annotated[
        str | None, typer.Option(metavar="X[,Y]", help="The scale at the start, for a source that states none.")
    ] = None,
    ruler_tick_mm: Annotated[
        float | None,
        typer.Option(metavar="MM", help="Follow the depth ruler, whose ticks are this far apart at the start."),
    ] = None,
    send_back: Annotated[bool, typer.Option("--send-back", help="Send each line to the OpenIGTLink server.")] = False,
    subject: Label = "",
    visit: Label = "",
    group: Label = "",
    stage: Label = "",
    method: batch.MethodOption = batch.MethodChoice.auto,
    model: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A lumen or wall model from `train`.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", help="Stop after this long.")] = None,
    frame_rate: Annotated[float | None, typer.Option(metavar="FPS", help="For a clip that has no times.")] = None,
    loop: Annotated[bool, typer.Option("--loop", help="Replay the clip over and over.")] = False,
    browser: Annotated[bool, typer.Option(help="Open the page in the browser.")] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The page's port; 0 is any free one.")] = 0,
) -> None:
    """Measure a running scanner, and write a JSON line for each frame. Ctrl+C stops it."""
    from bladderwall.labels import Labels
    from bladderwall.live.session import Live
    from bladderwall.review.live import Board
    from bladderwall.review.serving import open_in_browser, serving

    session = Live(
        source,
        out=out,
        labels=Labels(subject.strip(), visit.strip(), group.strip(), stage=stage.strip().lower()),
        mm_per_pixel=mm_per_pixel,
        ruler_tick_mm=ruler_tick_mm,
        method=method.value,
        models=model,
        send_back=send_back,
        frame_rate=frame_rate,
        loop=loop,
        seconds=seconds,
        notify=say,
    )
    board = Board(session, recording=out is not None)
    with ExitStack() as stack:
        link = stack.enter_context(serving(board.app(), port=port))
        say(f"Watch at {link}\n{f'Recording to {out}' if out else 'Not recording: name a folder with -o'}.")
        if browser:
            open_in_browser(link)
        # A signal only asks the session to stop, so that it cannot cut short the saving of the recording.
        for number in _stop_signals():
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: session.stop()))
        gc.freeze()  # a full collection over all that has been imported takes longer than a frame
        stack.callback(gc.unfreeze)
        with session:
            _write_lines(session, board)
    unrecorded = f", {session.unrecorded:,} not recorded since the disk was too slow" if session.unrecorded else ""
    say(f"{session.measured:,} frames measured, {session.dropped:,} dropped{unrecorded}.")
    if not session.measured:
        raise typer.Exit(1)
    if out:
        say(f'Check the recording with: bladderwall review "{out}"')


def _stop_signals() -> list[signal.Signals]:
    """Ctrl+C, a request to end, and the closing of the terminal, unless `nohup` has asked to outlast that."""
    closing = [each for each in signal.Signals if each.name in ("SIGHUP", "SIGBREAK")]
    return [signal.SIGINT, signal.SIGTERM, *(each for each in closing if signal.getsignal(each) != signal.SIG_IGN)]


def _write_lines(session: "Live", board: "Board") -> None:
    for result in session:
        try:
            print(*result.json_lines(), sep="\n", flush=True)
        except OSError:  # whatever read the lines has gone. Python would fail again on flushing at exit
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            session.stop()
        board.show(result)
