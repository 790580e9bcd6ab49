"""Each kind of model behind one face, by the recipes that made the shipped weights."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import nn

from bladderwall.errors import UsageError
from bladderwall.models import Network
from bladderwall.mri import paper
from bladderwall.scans import Box
from bladderwall.training import lumen, mri_picker, paper_unet, wall
from bladderwall.training.custom import scores
from bladderwall.training.custom.request import ModelKind, Plan
from bladderwall.training.examples import Example, simulated_examples
from bladderwall.training.loop import Progress, Schedule, fit, one_thread
from bladderwall.training.networks import load_weights
from bladderwall.ultrasound.scan_area import find_scan_area

_FINE_TUNING = Schedule(300, learning_rate=3e-4, weight_decay=0.0, freeze_statistics=True)
_CHECKPOINT_EVERY = 25
_LARGEST_SIDE = 2048

_SIMULATED = 80
_MOST_EMPTIED = 60
_WALL_SHARE = 0.04
"""Of the scan's height: what goes with the lumen, so that no bright wall is left behind."""
_REFLECTIONS = 8


@dataclass(frozen=True)
class TrainingRun:
    """One training run, which writes `model`."""

    model: Path
    start: Path | None
    schedule: Schedule
    subjects: Sequence[str]
    checkpoint: Path
    progress: Progress


class Recipe(Protocol):
    """Its data are `Example` for ultrasound and `paper.Examples` for MRI."""

    @property
    def score(self) -> Callable[[Network, Any], scores.Scores]: ...

    def new_network(self) -> nn.Module: ...

    def schedule(self, cases: int, *, fine_tuning: bool) -> Schedule: ...

    def train(self, data: Sequence[Any], job: TrainingRun) -> None: ...


def recipe_for(plan: Plan) -> Recipe:
    if plan.kind is ModelKind.PAPER_UNET:
        return _PaperUNet(paper_unet.SIDE if plan.side is None else plan.side)
    if plan.kind is ModelKind.EDGE_PICKER:
        return _Picker()
    return _Lumen() if plan.kind is ModelKind.LUMEN else _Wall()


def _started(recipe: Recipe, job: TrainingRun) -> Any:
    torch.manual_seed(job.schedule.seed)
    network = recipe.new_network()
    if job.start:
        load_weights(network, job.start)
    return network


def _schedule(steps: int, *, fine_tuning: bool) -> Schedule:
    return replace(_FINE_TUNING if fine_tuning else Schedule(steps), checkpoint_every=_CHECKPOINT_EVERY)


def _simulated(job: TrainingRun, **shares: float) -> Iterator[Example]:
    """Simulating a picture takes about as long as a step, so a short run is given no more of them than steps."""
    return simulated_examples(min(_SIMULATED, job.schedule.steps), **shares)


class _Lumen:
    score, new_network = staticmethod(scores.score_lumen), staticmethod(lumen.new_network)

    def schedule(self, cases: int, *, fine_tuning: bool) -> Schedule:
        return _schedule(lumen.STEPS, fine_tuning=fine_tuning)

    def train(self, data: Sequence[Example], job: TrainingRun) -> None:
        network = _started(self, job)
        if job.start:
            # With bladders alone from a scanner, the model would learn that all that looks like that scanner is one.
            emptied = (without_bladder(each) for each in data[:: 1 + len(data) // _MOST_EMPTIED] if each.lumen.any())
            simulated = _simulated(job, linear_share=0.2, empty_share=0.3)
            batches = lumen.LumenBatches([(data, 0.55), (emptied, 0.15), (simulated, 0.3)])
        else:
            batches = lumen.mixed_batches(data, most_simulated=job.schedule.steps)
        fit(network, batches, lumen.loss, job.schedule, checkpoint=job.checkpoint, progress=job.progress)
        lumen.save(network, job.model, job.subjects)


class _Wall:
    score, new_network = staticmethod(scores.score_wall), staticmethod(wall.new_network)

    def schedule(self, cases: int, *, fine_tuning: bool) -> Schedule:
        return _schedule(wall.STEPS, fine_tuning=fine_tuning)

    def train(self, data: Sequence[Example], job: TrainingRun) -> None:
        network = _started(self, job)
        if job.start:
            batches = wall.WallBatches([(data, 0.6), (_simulated(job, linear_share=0.35), 0.4)])
        else:
            batches = wall.mixed_batches(data, most_simulated=job.schedule.steps, as_given=True)
        fit(network, batches, wall.loss, job.schedule, checkpoint=job.checkpoint, progress=job.progress)
        wall.save(network, job.model, job.subjects)


@dataclass(frozen=True)
class _PaperUNet:
    side: int
    score = staticmethod(scores.score_lumen)

    def __post_init__(self) -> None:
        step = paper_unet.SIDE_STEP
        if self.side not in range(2 * step, _LARGEST_SIDE + 1, step):
            raise UsageError(f"--size must be a multiple of {step} from {2 * step} to {_LARGEST_SIDE}, not {self.side}")

    def new_network(self) -> nn.Module:
        return paper_unet.PaperUNet()

    def schedule(self, cases: int, *, fine_tuning: bool) -> Schedule:
        return paper_unet.schedule(cases)

    def train(self, data: Sequence[Example], job: TrainingRun) -> None:
        network, batches = _started(self, job), paper_unet.PaperBatches(data, side=self.side, seed=job.schedule.seed)
        fit(network, batches, paper_unet.loss, job.schedule, checkpoint=job.checkpoint, progress=job.progress)
        paper_unet.save(network, job.model, job.subjects, side=self.side)


class _Picker:
    score = staticmethod(scores.score_picker)

    def new_network(self) -> nn.Module:
        return mri_picker.EdgePicker()

    def schedule(self, cases: int, *, fine_tuning: bool) -> Schedule:
        rate = mri_picker.SCHEDULE.learning_rate
        return replace(mri_picker.SCHEDULE, learning_rate=rate / 10 if fine_tuning else rate)

    @one_thread()
    def train(self, data: Sequence[paper.Examples], job: TrainingRun) -> None:
        network = mri_picker.fit_picker(
            paper.Examples.joined(data),
            start=job.start,
            schedule=job.schedule,
            checkpoint=job.checkpoint,
            progress=job.progress,
        )
        mri_picker.save_picker(network, job.model, subjects=job.subjects)


def without_bladder(example: Example) -> Example:
    """The picture with its bladder painted over by the mirror image of the tissue round it."""
    pixels, (height, width) = example.pixels.copy(), example.pixels.shape
    area, field = find_scan_area(pixels, Box.whole(pixels)), np.zeros_like(pixels)
    cv2.fillConvexPoly(field, np.rint(area.hull).astype(np.int32), (1,))
    hole = (distance_transform_edt(~example.lumen) < _WALL_SHARE * area.box.height) & (field > 0)
    # Above the bladder lie the abdominal wall and the black of the probe's face, whose mirror image would be a pool.
    field[: hole.any(axis=1).argmax()] = 0
    for _ in range(_REFLECTIONS):
        tissue, at = (field > 0) & (pixels > 0) & ~hole, np.array(np.nonzero(hole))
        nearest = distance_transform_edt(~tissue, return_distances=False, return_indices=True)[:, hole]
        mirror = 2 * nearest - at
        source = mirror.clip(0, [[height - 1], [width - 1]])
        lands = tissue[tuple(source)] & (source == mirror).all(axis=0)
        pixels[tuple(at[:, lands])], hole[tuple(at[:, lands])] = pixels[tuple(source[:, lands])], False
    return replace(example, pixels=pixels, lumen=np.zeros_like(example.lumen))
