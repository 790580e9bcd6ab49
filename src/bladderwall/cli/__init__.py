"""The command line. Command NAME is the function `NAME_command`, whose module is imported only when it is run."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

from bladderwall.cli.wrong_values import PlainCommand
from bladderwall.errors import BladderwallError, UsageError
from bladderwall.version import __version__

COMMANDS = {
    "demo": "Simulate a few scans, measure them and write a report.",
    "info": "List the scans in files and folders, with their scale and times.",
    "measure": "Outline the bladder and measure its wall in ultrasound.",
    "track": "Follow the bladder through dynamic MRI and measure wall enhancement.",
    "review": "Check and correct results in the browser.",
    "report": "Write one HTML file with tables, pictures and methods.",
    "export": "Write masks, a workbook, DICOM or files for 3D Slicer.",
    "live": "Measure a running scanner, frame by frame.",
    "receive": "Take DICOM from a scanner or a PACS, and measure it as it comes.",
    "send": "Send accepted results to a PACS.",
    "train": "Fine-tune or train a model on your own scans.",
    "evaluate": "Compare results with one or more readers.",
}


_SHARED_MODULES = {"demo": "batch", "measure": "batch", "track": "batch", "report": "outputs", "export": "outputs"}


def say(message: str) -> None:
    """Print progress or a message for a person. Standard output is kept for data."""
    print(message, file=sys.stderr, flush=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bladderwall {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Measure the urinary bladder and its wall in ultrasound and dynamic MRI. For research use."""


def _command(name: str) -> Any:
    return getattr(import_module(f"bladderwall.cli.{_SHARED_MODULES.get(name, name)}"), f"{name}_command")


def _listed_only() -> None:
    """Stands in the help's list for a command that is not being run."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: 0 if all went well, 1 if a scan or the results folder failed, 2 for a wrong call."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it cannot hold every name
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    chosen = next((word for word in arguments if not word.startswith("-")), None)
    if chosen not in ("train", "review"):  # on matrices as small as ours, the threads of numpy's BLAS only spin
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # or else Python goes through every object once more before it ends
    for name, summary in COMMANDS.items():
        function = _command(name) if name == chosen else _listed_only
        app.command(name, cls=PlainCommand, short_help=summary)(function)
    try:
        app(arguments, prog_name="bladderwall")
    except (BladderwallError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
