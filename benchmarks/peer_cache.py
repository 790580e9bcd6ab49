"""The peers take hours to train and run, so their weights and answers are kept between runs."""

import hashlib
import time
from pathlib import Path

import numpy as np

CACHE = Path.home() / ".cache" / "bladderwall-benchmarks"


def answer(name, load, *arrays):
    """What the method that `load` gives makes of the arrays, and the processor's seconds for it, loading aside."""
    key = hashlib.sha256(b"".join(str(each.shape).encode() + each.tobytes() for each in arrays)).hexdigest()[:20]
    path = CACHE / name / f"{key}.npz"
    if not path.exists():
        method, started = load(), time.process_time()
        found = method(*arrays)
        seconds = time.process_time() - started
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(unfinished := path.with_suffix(".part.npz"), found=found, seconds=seconds)
        unfinished.replace(path)
    with np.load(path) as kept:
        return kept["found"], float(kept["seconds"])
