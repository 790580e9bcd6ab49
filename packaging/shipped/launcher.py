"""The zip's way in. matplotlib's cache of fonts goes beside the user's settings, so that one folder holds all."""

import os
from pathlib import Path

from bladderwall.cli import main

cache = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local", "bladderwall", "Cache")
os.environ["MPLCONFIGDIR"] = str(cache / "matplotlib")
main()
