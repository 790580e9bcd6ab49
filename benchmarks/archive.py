"""Times `bladderwall measure` on an archive of stills and on a long clip, each at two sizes, whole process.

python benchmarks/archive.py [--stills 2000] [--frames 3000]
"""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import psutil

from bladderwall.simulation.ultrasound import simulate_still

WIDTH, HEIGHT = 800, 600


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The most that the command and its workers held at once."""


def measure(*arguments):
    command = [sys.executable, "-m", "bladderwall", "measure", *map(str, arguments), "--mm-per-pixel", "0.25"]
    started, most = time.perf_counter(), 0
    with tempfile.TemporaryFile() as messages, psutil.Popen(command, stderr=messages) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                most = max(most, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.1)
        messages.seek(0)
        if process.returncode:
            sys.exit(messages.read().decode())
    return Cost(time.perf_counter() - started, most / 1e6)


def save_stills(folder, count, pictures):
    """JPEG files that all differ, a hundred to a folder."""
    for index in range(count):
        path = folder / f"{index // 100:03d}" / f"{index:05d}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        turn, which = divmod(index, len(pictures))
        cv2.imwrite(str(path), np.roll(pictures[which], (turn % 17, turn // 17 % 31), (0, 1)))
    return folder


def save_clip(path, count, picture):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 30, (WIDTH, HEIGHT), isColor=False)
    for shift in (10 * np.sin(np.arange(count)[:, None] / [4.7, 7.1])).round().astype(int):
        video.write(np.roll(picture, shift, (0, 1)))
    video.release()
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--stills", type=int, default=2000)
    parser.add_argument("--frames", type=int, default=3000)
    options = parser.parse_args()
    pictures = [cv2.resize(simulate_still(seed).pixels, (WIDTH, HEIGHT)) for seed in range(20)]
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        few = measure(save_stills(work / "few", options.stills // 10, pictures), "-o", work / "few-out")
        many = measure(save_stills(work / "many", options.stills, pictures), "-o", work / "many-out")
        again = measure(work / "many", "-o", work / "many-out")
        overlays = len(list((work / "many-out" / "overlays").glob("*.jpg")))
        short = measure(save_clip(work / "short.avi", options.frames // 10, pictures[0]), "-o", work / "short-out")
        long = measure(save_clip(work / "long.avi", options.frames, pictures[0]), "-o", work / "long-out")

    print(f"Simulated pictures of {WIDTH} x {HEIGHT} pixels, on {psutil.cpu_count()} cores")
    figures = [
        (f"stills a second, over {options.stills}", options.stills / many.seconds, ">=", 220),
        ("overlays written", overlays, ">=", options.stills),
        ("seconds for a run with nothing new", again.seconds, "<=", 5),
        ("time at ten times the stills, as a multiple", many.seconds / few.seconds, "<=", 10),
        ("time at ten times the frames, as a multiple", long.seconds / short.seconds, "<=", 10),
        (f"MB for {options.frames} frames ({short.megabytes:.0f} for a tenth)", long.megabytes, "<=", 600),
    ]
    for what, value, sign, target in figures:
        holds = value >= target if sign == ">=" else value <= target
        print(f"{'ok   ' if holds else 'SHORT'} {what}: {value:.1f} (target {sign} {target})")
    print(f"      MB for {options.stills} stills: {many.megabytes:.0f} ({few.megabytes:.0f} for a tenth)")


if __name__ == "__main__":
    main()
