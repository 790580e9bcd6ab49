"""Runs the benchmarks that give the figures of docs/results.md, one after another, each in its own process."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

from data_folder import data_parser

GROUPS = {
    "accuracy": (
        "ultrasound_lumen",
        "ultrasound_wall",
        "lumen_calibration",
        "screens",
        "ruler",
        "finetune",
        "mri_accuracy",
        "mri_held_out",
    ),
    "peers": ("ultrasound_peers", "mri_peers"),
    "simulated": ("mri_simulated", "micromotion", "interval_coverage"),
    "speed": ("commands", "archive", "reading", "video", "review"),
    "soaks": ("live", "receiving", "windows"),
}
READ_DATA = GROUPS["accuracy"] + GROUPS["peers"]
SCRIPTS = [name for group in GROUPS.values() for name in group]


def main():
    parser = data_parser(__doc__)
    listed = "; ".join(f"{group} ({', '.join(names)})" for group, names in GROUPS.items())
    parser.add_argument("names", nargs="*", help=f"run only these groups or scripts: {listed}")
    options = parser.parse_args()
    names = [name for asked in options.names or GROUPS for name in GROUPS.get(asked, [asked])]
    if unknown := [name for name in names if name not in SCRIPTS]:
        parser.error(f"there is no benchmark {unknown[0]}: choose from {listed}")
    print(f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    failed = []
    for name in names:
        print(f"\n== {name}", flush=True)
        data = ["--data", options.data.folder] if options.data.folder and name in READ_DATA else []
        started = time.perf_counter()
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *data], check=False).returncode:
            failed.append(name)
        print(f"({time.perf_counter() - started:.0f} s)", flush=True)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
