"""`bladderwall review`."""

import threading
from pathlib import Path
from typing import Annotated

import typer

from bladderwall.cli import say
from bladderwall.errors import UsageError
from bladderwall.review.app import serve_review
from bladderwall.review.serving import open_in_browser, serving, wait_until_stopped
from bladderwall.review.start import start_app


def review_command(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[OUT]", help="A results folder, or a folder of scans. Without it, a start page opens."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="For a folder of scans: where to keep the results."),
    ] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Allow blind readings only, for an observer study.")] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="[default: any free one]", show_default=False)
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the link in the browser.")] = True,
) -> None:
    """Check and correct results in the browser. Given scans, it starts a results folder beside them."""
    if folder:
        with serve_review(folder, out=out, blind=blind, port=port) as server:
            say(f"Results: {server.folder}\nReview them at this link, and press Ctrl+C here when you have finished:")
            _show(server.link, browser=browser)
            wait_until_stopped()
        return
    if out or blind:
        raise UsageError(f"{'--out' if out else '--blind'} needs a folder to review")
    quitting = threading.Event()
    with start_app(quitting) as app, serving(app, port=port) as link:
        say("bladderwall is at this link. Leave this window open, and press Quit on the page when you have finished:")
        _show(link, browser=browser)
        wait_until_stopped(quitting)


def _show(link: str, *, browser: bool) -> None:
    print(link, flush=True)
    if browser:
        open_in_browser(link)
