"""Trains the shipped ultrasound models: `python -m bladderwall.training.shipped lumen|wall TRAIN_SET MODEL.onnx`.

`quantising.py` then turns each into the 8-bit model that is shipped.
"""

import sys
from pathlib import Path
from typing import Literal

import cv2
import torch
import typer

from bladderwall.training import lumen, wall
from bladderwall.training.examples import reference_examples
from bladderwall.training.loop import Schedule, fit


def main(role: Literal["lumen", "wall"], train_set: Path, model: Path, threads: int = 1) -> None:
    """Train from nothing on the reference set and the simulator. A killed run resumes from its checkpoint."""
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    examples = list(reference_examples(train_set))
    if role == "lumen":
        lumen.train_shipped(examples, model, print_progress)
        return
    batches, network = wall.mixed_batches(examples), wall.new_network()
    checkpoint = model.with_suffix(".checkpoint")
    fit(network, batches, wall.loss, Schedule(wall.STEPS), checkpoint=checkpoint, progress=print_progress)
    wall.save(network, model)


def print_progress(done: int, steps: int, loss: float) -> None:
    if done % 100 == 0:
        print(f"step {done} of {steps}: loss {loss:.3f}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    typer.run(main)
