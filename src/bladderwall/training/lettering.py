"""The recipe for the lettering model: `python -m bladderwall.training.lettering TRAIN_SET MODEL.onnx`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
import typer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bladderwall.scans import GreyHW
from bladderwall.simulation.capture import captured
from bladderwall.simulation.fans import Fan, Sweep, varied
from bladderwall.simulation.lettering import Typesetter, draw_marks, write_over
from bladderwall.training.loop import Batch, Schedule, fit
from bladderwall.training.networks import save_model
from bladderwall.training.shipped import print_progress
from bladderwall.training.sweeps import all_sweeps
from bladderwall.ultrasound.lettering import CELL, STRIDE, network_input

STEPS, SCANS = 16_000, 3000
_PATCH = 128


class LetteringNetwork(nn.Module):
    """Log odds of lettering for each cell. It sees about 70 pixels round a cell, so any size of picture will do."""

    def __init__(self) -> None:
        super().__init__()
        widths, strides = (1, 16, 16, 16, 32, 32, 32, 32), (2, 2, 1, 2, 1, 1, 1)
        layers: list[nn.Module] = []
        for (inputs, outputs), stride in zip(pairwise(widths), strides, strict=True):
            layers += [
                nn.Conv2d(inputs, outputs, 2 + stride, stride, 1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(True),
            ]
        self.layers = nn.Sequential(*layers, nn.Conv2d(widths[-1], 4, 1), nn.PixelShuffle(STRIDE // CELL))

    def forward(self, pictures: Tensor) -> tuple[Tensor]:
        return (self.layers(pictures),)


def new_network() -> LetteringNetwork:
    return LetteringNetwork()


def save(network: nn.Module, path: Path) -> None:
    save_model(network, path, role="lettering", input_shape=(2, 1, _PATCH, _PATCH), free_axes={2: STRIDE, 3: STRIDE})


def loss(outputs: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    return 10 * binary_cross_entropy_with_logits(outputs[0], targets[0])


class LetteringBatches:
    """Draws a stock of scans once, then writes on patches of them."""

    def __init__(self, sweeps: Sequence[Sweep], count: int) -> None:
        random = np.random.default_rng(0)
        self._typesetter = Typesetter(random, 2 * count)
        self._scans = []
        for _ in range(count):
            side = int(random.integers(256, 720))
            sweep = varied(
                random, sweeps[int(random.integers(len(sweeps)))], rows=round(side * random.uniform(0.6, 1.1))
            )
            fan = Fan.random(random, side, side)
            exact = replace(fan, x=np.float64(fan.x))  # these large fans are drawn in double precision
            self._scans.append(exact.draw(sweep, side, side)[0])

    def __call__(self, random: np.random.Generator) -> Batch:
        patches, truths = zip(*(self._patch(random) for _ in range(16)), strict=True)
        return [network_input(np.stack(patches)[:, None]), np.stack(truths)[:, None] * np.float32(1 / 255)]

    def _patch(self, random: np.random.Generator) -> tuple[GreyHW, GreyHW]:
        scan = self._scans[random.integers(len(self._scans))]
        # The near field's bright, broken layers are the most like letters, so the top is drawn most.
        top, left = (np.array([random.random() ** 1.5, random.beta(2, 2)]) * (len(scan) - _PATCH)).astype(int)
        patch = scan[top : top + _PATCH, left : left + _PATCH]
        patch = np.asarray(cv2.convertScaleAbs(patch, alpha=random.uniform(0.7, 1.5)), np.uint8)
        patch = np.ascontiguousarray(np.rot90(patch, random.choice(4, p=[0.8, 0.05, 0.1, 0.05])))
        if random.random() < 0.25:
            draw_marks(random, patch, random.uniform(6, 20))
        truth = np.zeros_like(patch)
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            for box in write_over(random, patch, self._typesetter):
                box.crop(truth)[:] = 255
        cells = cv2.resize(truth, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
        patch, turns = captured(random, patch, noise=6), random.choice(4, p=[0.76, 0.08, 0.08, 0.08])
        flip = random.choice([1, -1], p=[0.9, 0.1])
        return np.rot90(patch, turns)[::flip], np.rot90(np.asarray(cells, np.uint8), turns)[::flip]


def main(train_set: Path, model: Path, steps: int = STEPS, scans: int = SCANS) -> None:
    """Train from nothing, on one thread. A killed run resumes from its checkpoint."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    network, batches = new_network(), LetteringBatches(all_sweeps(train_set)[0], scans)
    schedule = Schedule(steps, learning_rate=5e-3)
    fit(network, batches, loss, schedule, checkpoint=model.with_suffix(".checkpoint"), progress=print_progress)
    save(network, model)


if __name__ == "__main__":
    typer.run(main)
