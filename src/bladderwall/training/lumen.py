"""The recipe for the lumen model."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits

from bladderwall.contours.outlines import to_mask
from bladderwall.scans import Box
from bladderwall.training.examples import Example, draw_chances, simulated_examples
from bladderwall.training.loop import Batch, Progress, Schedule, fit
from bladderwall.training.lumen_crops import Crop
from bladderwall.training.lumen_samples import MOSTLY_HAZE, MOSTLY_MUSCLE, Fronts, draw_sample
from bladderwall.training.networks import UNet, save_model
from bladderwall.ultrasound.lumen import SIZE, UNCALIBRATED, likeliest_pool, network_input

STEPS = 15_000
RIGHT_DICE = 0.9
"""An outline that overlaps its label this well needs no correction."""

_WIDTHS = (16, 32, 48, 64, 96)
_STAGES = (
    (Schedule(STEPS, learning_rate=5e-3, orthogonal=True), 128, MOSTLY_MUSCLE),
    (Schedule(8_000, learning_rate=2e-3, orthogonal=True, seed=1), SIZE, MOSTLY_MUSCLE),
    (Schedule(5_000, learning_rate=1.5e-3, orthogonal=True, seed=2), SIZE, MOSTLY_HAZE),
)
"""The shipped model first learns from smaller pictures, at half the cost of a step, and then at full size."""
_SIMULATED, _CALIBRATION_BATCHES = 700, 200
_MISS_WEIGHT = 1.5
"""Missing a bladder costs this many false ones: small ones after voiding matter most, and look like gallbladders."""


class LumenNetwork(UNet):
    """Gives the logits of the likeliest pool, one logit for whether it is a bladder, and its own calibration."""

    calibration: Tensor

    def __init__(self) -> None:
        super().__init__(1, 1, _WIDTHS, scores=1)
        self.pool_score = nn.Parameter(torch.zeros(_WIDTHS[-2] + _WIDTHS[-3]))
        self.register_buffer("calibration", torch.tensor(UNCALIBRATED))

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        levels, whole = self.features(pictures)
        logits, presence = self.heads(levels, whole)
        # A small bladder is lost in a mean over the picture, so the features where the pool lies count as well.
        fine = avg_pool2d(logits.detach()[..., ::4, ::4].sigmoid(), 2) + 1e-3
        means = [
            (level * weight).sum((2, 3)) / weight.sum((2, 3))
            for level, weight in ((levels[0], avg_pool2d(fine, 2)), (levels[1], fine))
        ]
        presence = presence + (torch.cat(means, 1) * self.pool_score).sum(1, keepdim=True)
        return logits, presence, self.calibration.clone()

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """Weights from earlier releases are those of a plain U-Net, and give here what they gave there."""
        state_dict.setdefault(f"{prefix}pool_score", torch.zeros_like(self.pool_score))
        state_dict.setdefault(f"{prefix}calibration", torch.tensor(UNCALIBRATED))
        super()._load_from_state_dict(state_dict, prefix, *rest)


def new_network() -> LumenNetwork:
    return LumenNetwork()


def save(network: UNet, path: Path, subjects: Sequence[str] = ()) -> None:
    save_model(network, path, role="lumen", input_shape=(2, 1, SIZE, SIZE), subjects=subjects)


def loss(outputs: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    """Cross-entropy and Dice for the pool, and cross-entropy for its being a bladder.

    Dark patches in other organs have no label, so nothing teaches the network to overlook a pool that it doubts.
    """
    (logits, presence, _), (pool, labelled, bladder) = outputs, targets
    chance = logits.sigmoid() * labelled
    dice = 2 * (chance * pool).sum((1, 2, 3)) / ((chance + pool).sum((1, 2, 3)) + 1)
    shares = torch.where(bladder > 0, 1.0, 0.3)
    outline = 2 * binary_cross_entropy_with_logits(logits, pool, labelled * shares[..., None, None])
    outline = outline + ((1 - dice) * shares[:, 0] * (pool.amax((1, 2, 3)) > 0.5)).mean()
    weight = torch.tensor(_MISS_WEIGHT, device=pool.device)
    return outline + 0.2 * binary_cross_entropy_with_logits(presence, bladder, pos_weight=weight)


class LumenBatches:
    """Draws augmented batches from sets of examples, each set with its share of the draws."""

    def __init__(self, sets: Sequence[tuple[Iterable[Example], float]], *, size: int = 16) -> None:
        crops = [([Crop.of(e.pixels, e.lumen, e.weight) for e in examples], share) for examples, share in sets]
        self._crops = [crop for members, _ in crops for crop in members]
        self._chances = draw_chances([([_weight(crop) for crop in members], share) for members, share in crops])
        self._size = size

    def __call__(self, random: np.random.Generator, side: int = SIZE, fronts: Fronts = MOSTLY_HAZE) -> Batch:
        """The pictures, their pools, where those are labelled, and whether each is a bladder."""
        drawn = random.choice(len(self._crops), (self._size, 2), p=self._chances)
        samples = [draw_sample(random, self._crops[k], self._crops[other], side, fronts) for k, other in drawn]
        return [
            np.stack([network_input(np.rint(sample.picture * 255)) for sample in samples])[:, None],
            np.stack([sample.pool for sample in samples])[:, None],
            np.stack([1 - sample.unlabelled for sample in samples])[:, None],
            np.array([[sample.bladder] for sample in samples], np.float32),
        ]


def _weight(crop: Crop) -> float:
    """Other organs and small bladders are drawn more often than full ones."""
    if crop.bladder is None:
        return 1.7 * crop.weight
    return crop.weight * (2.5 if crop.bladder.is_small else 1)


def mixed_batches(real: Iterable[Example], *, most_simulated: int = _SIMULATED) -> LumenBatches:
    """Real examples with the simulator's, in the shares that the shipped model learns from."""
    simulated = simulated_examples(min(_SIMULATED, most_simulated), linear_share=0.35, empty_share=0.3)
    return LumenBatches([(real, 0.87), (simulated, 0.13)])


def set_aside(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Those to learn from, and a tenth of the subjects. Those go in runs of five, as neighbours may be one person."""
    aside = {name for k, name in enumerate(sorted({each.subject for each in examples})) if k // 5 % 10 == 0}
    return [e for e in examples if e.subject not in aside], [e for e in examples if e.subject in aside]


def train_shipped(examples: Sequence[Example], model: Path, progress: Progress) -> None:
    """From random weights to a calibrated model."""
    learned, aside = set_aside(examples)
    batches, network = mixed_batches(learned), new_network()
    for number, (schedule, side, fronts) in enumerate(_STAGES, start=1):
        draw, checkpoint = partial(batches, side=side, fronts=fronts), model.with_suffix(f".{number}.checkpoint")
        fit(network, draw, loss, schedule, checkpoint=checkpoint, progress=progress)
    calibrate(network, LumenBatches([(aside, 1.0)]), _CALIBRATION_BATCHES)
    save(network, model)


def calibrate(network: LumenNetwork, batches: LumenBatches, count: int) -> None:
    """Fit the chance of a bladder, and of its outline being right, on `count` batches that it did not learn from."""
    evidence, bladder, dice = (np.array(column) for column in zip(*judged(network, batches, count, 0), strict=True))
    weights = [_logistic(evidence, bladder), _logistic(evidence[bladder], dice[bladder] >= RIGHT_DICE)]
    network.calibration.copy_(torch.from_numpy(np.array(weights)))


def judged(
    network: LumenNetwork, batches: LumenBatches, count: int, seed: int
) -> Iterator[tuple[NDArray[np.float32], bool, float]]:
    """For each sample, seen as a still: its likeliest pool's evidence, whether it is a bladder, and the Dice."""
    for step in range(count):
        pictures, pools, _, bladders = batches(np.random.default_rng([seed, step, 1]))
        with torch.no_grad():
            seen, mirrored = network(torch.from_numpy(pictures)), network(torch.from_numpy(pictures).flip(3))
        maps, presences = ((seen[0] + mirrored[0].flip(3)) / 2).numpy(), ((seen[1] + mirrored[1]) / 2).numpy()
        for logits, presence, truth, bladder in zip(maps, presences, pools > 0.5, bladders, strict=True):
            if pool := likeliest_pool(logits[0], presence.item(), Box(0, 0, SIZE, SIZE)):
                found = to_mask(pool.outline, SIZE, SIZE)
                yield pool.evidence, bool(bladder.item()), 2 * (found & truth).sum() / (found.sum() + truth.sum() + 1)


def _logistic(evidence: NDArray[np.float32], truth: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Logistic regression, with a light penalty that keeps the weights finite."""

    def cost(weights: NDArray[np.float64]) -> float:
        return float(np.logaddexp(0, np.where(truth, -1, 1) * (evidence @ weights)).sum() + 0.1 * weights @ weights)

    return np.asarray(minimize(cost, np.zeros(evidence.shape[1])).x)
