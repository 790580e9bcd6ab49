"""The recipe for the shipped MRI outline network, which learns from real T2 volumes and the simulator together.

Run it as `python -m bladderwall.training.mri_outline T2_SET OUT.onnx`. It resumes from the files beside that one.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor, from_numpy, manual_seed, nn
from torch.optim.swa_utils import update_bn

from bladderwall.methods import MRI_ROLES
from bladderwall.models import Network
from bladderwall.mri.windows import CHANNELS, SIDE_PX
from bladderwall.training.loop import Batch, Progress, Schedule, fit
from bladderwall.training.mri_edges import sharpened
from bladderwall.training.mri_labels import Filled, RealVolume, guessed, read_set, taught
from bladderwall.training.mri_samples import Mix, Sampler
from bladderwall.training.networks import UNet, load_weights, save_model

WIDTHS = (32, 48, 64, 80, 96)
BATCH = 16


@dataclass(frozen=True)
class Round:
    """One run of the training loop."""

    schedule: Schedule
    mix: Mix


@dataclass(frozen=True)
class Recipe:
    """The rounds, in the order in which they run."""

    drafts: tuple[Round, ...]
    """Each goes on from the network of the one before, which also fills in the unlabelled slices for it."""
    teacher: Round
    """Goes on from the last draft with simulated T2 alone, and then corrects the real volumes' edges."""
    final: Round
    """Goes on from the last draft, with the corrected edges."""


RECIPE = Recipe(
    drafts=(
        Round(Schedule(3000, 6e-3, seed=0, orthogonal=True), Mix(simulated=0.4, real=0.6, repainted=0)),
        Round(Schedule(5000, 4e-3, seed=1, orthogonal=True), Mix(simulated=0.3, real=0.48, repainted=0.22)),
        Round(Schedule(11000, 3e-3, seed=2, orthogonal=True), Mix(simulated=0.42, real=0.44, repainted=0.14)),
        Round(Schedule(6000, 1.2e-3, seed=3, orthogonal=True), Mix(simulated=0.52, real=0.36, repainted=0.12)),
    ),
    teacher=Round(Schedule(2500, 3e-3, seed=4, orthogonal=True), Mix(1, 0, 0, protocols=(1, 0, 0))),
    final=Round(Schedule(13000, 2e-3, seed=5, orthogonal=True), Mix(0.54, 0.35, 0.11, protocols=(0.34, 0.46, 0.2))),
)


def train_outline_network(
    volumes: Sequence[RealVolume], path: Path, recipe: Recipe = RECIPE, *, progress: Progress | None = None
) -> None:
    """Train from random weights, and write the model to `path`."""
    draft = None
    for number, each in enumerate(recipe.drafts, start=1):
        model = path.with_stem(f"{path.stem}-round-{number}")
        if not model.exists():
            filled = [taught(volume, Network.shared(draft)) if draft else guessed(volume) for volume in volumes]
            train_round(filled, each, model, start=draft, progress=progress)
        draft = model
    assert draft
    teacher = path.with_stem(f"{path.stem}-teacher")
    if not teacher.exists():
        train_round([], recipe.teacher, teacher, start=draft, progress=progress)
    corrected = [sharpened(taught(volume, Network.shared(draft)), Network.shared(teacher)) for volume in volumes]
    train_round(corrected, recipe.final, path, start=draft, progress=progress)


def train_round(
    volumes: Sequence[Filled], plan: Round, path: Path, *, start: Path | None, progress: Progress | None = None
) -> None:
    """Train from random weights, or from the model `start`."""
    schedule, sampler = plan.schedule, Sampler(volumes, plan.mix, plan.schedule.seed)
    manual_seed(schedule.seed)
    network = UNet(CHANNELS, 3, WIDTHS)
    if start:
        load_weights(network, start)

    def draw(rng: np.random.Generator) -> Batch:
        return sampler.draw(rng, first=_step_of(rng) * BATCH, count=BATCH)

    fit(network, draw, _loss, schedule, checkpoint=path.with_suffix(".checkpoint"), progress=progress)
    # Batches this small leave noisy running statistics, which would move every edge by a fraction of a pixel.
    batches = (
        draw(np.random.default_rng([schedule.seed, schedule.steps + k]))[0] for k in range(schedule.steps // 100 + 1)
    )
    update_bn(map(from_numpy, batches), network)
    save_model(network, path, role=MRI_ROLES["auto"], input_shape=(2, CHANNELS, SIDE_PX, SIDE_PX))


def _step_of(rng: np.random.Generator) -> int:
    """The loop seeds each step's generator with (seed, step), which also holds after a resume."""
    sequence = rng.bit_generator.seed_seq
    assert isinstance(sequence, np.random.SeedSequence)
    return int(np.asarray(sequence.entropy)[1])


def _loss(outputs: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    # Cross-entropy keeps the outputs probabilities, from which each slice's confidence is read. The root keeps the few
    # slices that nobody could outline from drowning out the precision wanted on the rest.
    logits, (truth, sure) = outputs[0].contiguous(), targets
    whole, lumen, growth = nn.functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").unbind(1)
    errors = ((whole + lumen) * sure[:, 0] + growth).mean((1, 2)) / 2
    # A small growth has too few pixels to count in that, so its overlap counts too.
    found, wanted = logits[:, 2].sigmoid(), truth[:, 2]
    missed = 1 - 2 * (found * wanted).sum((1, 2)) / ((found + wanted).sum((1, 2)) + 1)
    return (4 * (errors + 0.003).sqrt() + 0.4 * missed * (wanted.sum((1, 2)) > 12)).mean()


def _print_progress(done: int, total: int, loss: float) -> None:
    if done % 100 == 0:
        print(f"step {done} of {total}: loss {loss:.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("t2_set", type=Path)
    parser.add_argument("path", type=Path)
    options = parser.parse_args()
    train_outline_network(read_set(options.t2_set)[0], options.path, progress=_print_progress)
