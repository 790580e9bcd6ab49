"""The recipe for the wall model, which scores every row of a straightened strip as each of four edges."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from bladderwall.contours.outlines import from_mask
from bladderwall.scale import Scale
from bladderwall.scans import GreyHW, PointsN2
from bladderwall.simulation.ultrasound_anatomy import Field, blotches
from bladderwall.training.augment import other_scanner, with_marks
from bladderwall.training.examples import Example, WallLabel, draw_chances, simulated_examples
from bladderwall.training.loop import Batch
from bladderwall.training.networks import UNet, save_model
from bladderwall.ultrasound.strip import (
    COLUMN_MM,
    COLUMN_MULTIPLE,
    OUTLINE_ROW,
    ROW_MM,
    ROWS,
    Strip,
    front_strip,
    network_input,
)
from bladderwall.ultrasound.wall import LABEL_BLUR_ROWS
from bladderwall.ultrasound.wall_checks import could_show_layers, is_heavy

STEPS = 9_000

_WIDTHS = (32, 32, 40, 64)
"""Strips vary in width, as they do in use. Narrow ones are cheaper to learn from."""
_EDGES, _SIMULATED = 4, 4000
_BEYOND_MM = 1.5
"""A reading holds this far beyond its outermost sites."""
_WEDGE_MM, _IN_URINE_MM = 0.9, 1.2
"""A reading is in doubt where its sites differ by this much, or its inner edge lies this far within the lumen."""
_FASCIA_SHARE, _ECHO_SHARE = 0.15, 0.15
"""How often a strip is given a fascia, and a reverberation."""
_ROW_INDEX = np.arange(ROWS, dtype=np.float32)[:, None]


def new_network() -> UNet:
    """Gives logits for the wall's outer and inner edge, the detrusor's two, `wall shows` and `layers show`."""
    return UNet(1, _EDGES + 2, (32, 48, 64))


def save(network: UNet, path: Path, subjects: Sequence[str] = ()) -> None:
    shape, free = (2, 1, ROWS, max(_WIDTHS)), {3: COLUMN_MULTIPLE}
    save_model(network, path, role="wall", input_shape=shape, free_axes=free, subjects=subjects)


def loss(outputs: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    """Cross-entropy down each labelled column, the error in thickness, and the two yes-or-no answers."""
    (maps,), (rows, answers) = outputs, targets
    log_chance = maps[:, :_EDGES].log_softmax(2)
    chance = log_chance.exp()
    index = torch.arange(ROWS, device=maps.device, dtype=torch.float32)[:, None]
    bump = (-0.5 * ((index - rows.nan_to_num()[:, :, None]) / LABEL_BLUR_ROWS) ** 2).softmax(2)
    places = _per_strip(-(bump * log_chance).sum(2), rows.isfinite())
    expected = (chance * index).sum(2)
    gaps = rows[:, 1::2] - rows[:, ::2]
    error_mm = (expected[:, 1::2] - expected[:, ::2] - gaps.nan_to_num()) * ROW_MM
    thickness = _per_strip((error_mm**2 + 0.01).sqrt(), gaps.isfinite())
    said = (maps[:, _EDGES:] * chance[:, 1:2].detach()).sum(2)
    wrong = binary_cross_entropy_with_logits(said, answers.nan_to_num(), reduction="none")
    return places + thickness + 0.3 * _per_strip(wrong, answers.isfinite())


def _per_strip(values: Tensor, known: Tensor) -> Tensor:
    """The mean over known columns, so that a reading at three sites weighs as much as a simulated wall."""
    return ((values * known).sum(2) / known.sum(2).clamp(min=4)).mean()


@dataclass(frozen=True, eq=False)
class _Case:
    pixels: GreyHW
    scale: Scale
    outline: PointsN2
    wall: WallLabel
    weight: float


class WallBatches:
    """Draws augmented strips from sets of examples, each set with its share of the draws."""

    def __init__(self, sets: Sequence[tuple[Iterable[Example], float]], *, size: int = 32) -> None:
        cases = [([case for example in examples if (case := _case(example))], share) for examples, share in sets]
        self._cases = [case for members, _ in cases for case in members]
        self._chances = draw_chances([([case.weight for case in members], share) for members, share in cases])
        self._size = size

    def __call__(self, random: np.random.Generator) -> Batch:
        columns, chosen = int(random.choice(_WIDTHS)), random.choice(len(self._cases), self._size, p=self._chances)
        drawn = [_augment(random, self._cases[k], columns) for k in chosen]
        return [np.stack(arrays) for arrays in zip(*drawn, strict=True)]


def mixed_batches(real: Sequence[Example], *, most_simulated: int = _SIMULATED, as_given: bool = False) -> WallBatches:
    """Real examples with the simulator's, in the shares that the shipped model learns from.

    Unless they are to be taken `as_given`, those that are set aside and those in doubt are left out.
    """
    if not as_given:
        real = [example for example in split(real)[0] if not doubts(example)]
    return WallBatches([(real, 0.45), (simulated_examples(min(_SIMULATED, most_simulated), linear_share=0.35), 0.55)])


def split(examples: Iterable[Example]) -> tuple[list[Example], list[Example]]:
    """The walls to learn from, and the fifth that is set aside to choose thresholds on.

    They go in runs of ten, because neighbouring files often show one person.
    """
    learned: list[Example] = []
    aside: list[Example] = []
    for index, example in enumerate(example for example in examples if example.wall):
        (aside if index // 10 % 5 == 2 else learned).append(example)
    return learned, aside


def doubts(example: Example) -> list[str]:
    """The reasons, if any, to think that a reading took a fascia or a reverberation for an edge."""
    outline = from_mask(example.lumen)
    if outline is None or example.scale is None or example.wall is None or not example.wall.edges:
        return []
    strip = front_strip(outline, example.scale, columns=48)
    outer, inner = (_crossings(strip, edge, example.scale) * ROW_MM for edge in example.wall.edges[:2])
    read = np.isfinite(inner - outer)
    if not read.any():
        return []
    thickness_mm = (inner - outer)[read]
    found = {
        "heavy": is_heavy(float(thickness_mm.mean()), outline, example.scale),
        "wedge": np.ptp(thickness_mm) > _WEDGE_MM,
        "in the urine": inner[read].mean() - OUTLINE_ROW * ROW_MM > _IN_URINE_MM,
    }
    return [reason for reason, holds in found.items() if holds]


def _case(example: Example) -> _Case | None:
    if example.wall is None or example.scale is None or (outline := from_mask(example.lumen)) is None:
        return None
    edges = []
    for edge in example.wall.edges:
        ends = edge[[0, -1]] - edge[[1, -2]]
        ends *= _BEYOND_MM / example.scale.x_mm / np.hypot(*ends.T)[:, None]
        line = np.vstack([edge[0] + ends[0], edge, edge[-1] + ends[1]]) if len(edge) < 16 else edge[::2]
        edges.append(line.astype(np.float32))
    # A simulated wall too thin to show its layers is the kind most easily taken for one layer of a thick wall.
    weight = example.weight * (2.5 if example.wall.layers_resolved is False else 1)
    return _Case(example.pixels, example.scale, outline, WallLabel(edges, example.wall.layers_resolved), weight)


def _augment(random: np.random.Generator, case: _Case, columns: int) -> tuple[Field, Field, Field]:
    exact = case.wall.layers_resolved is not None
    # Real walls that are stretched stand in for obstructed bladders, of which the training set has none.
    stretch = random.uniform(1.3, 2.3) if not exact and random.random() < 0.06 else np.exp(random.normal(0, 0.09))
    scale = Scale(case.scale.x_mm * np.exp(random.normal(0, 0.15)), case.scale.y_mm * stretch)
    # The lumen model's outline is not the label's: it lies a little off, tilts and waves.
    x_mm = (case.outline[:, 0] - case.outline[:, 0].mean()) * scale.x_mm
    off_mm = random.normal(0, 1.3 if random.random() < 0.3 else 0.5) + random.normal(0, 0.025) * x_mm
    off_mm += random.normal(0, 0.35) * np.sin(x_mm / random.uniform(3, 9) + random.uniform(0, 7))
    outline = case.outline + np.outer(off_mm, [0, 1 / scale.y_mm]).astype(np.float32)
    shift = int(random.integers(-24, 25) if exact and random.random() < 0.4 else random.integers(-9, 10))
    whole = front_strip(outline, scale, columns=columns + 48)
    window = np.arange(columns)[:: random.choice([-1, 1])] + 24 + shift
    strip = Strip(whole.origins[window], whole.steps[window], columns // 2, slice(None))
    rows, answers = np.full((_EDGES, columns), np.nan, np.float32), np.full((2, columns), np.nan, np.float32)
    for k, edge in enumerate(case.wall.edges):
        rows[k] = _crossings(strip, edge, scale)
    grey = strip.sample(case.pixels)
    lit = grey[OUTLINE_ROW - 30 : OUTLINE_ROW].mean(axis=0) > 2
    rows[:, (window < whole.front.start) | (window >= whole.front.stop) | ~lit] = np.nan
    read = np.isfinite(rows[0]) if case.wall.edges else np.abs(window - whole.middle) <= 5
    answers[0, read], answers[0, ~lit] = bool(case.wall.edges), 0
    # Where nobody read the layers, it is because a curved probe's pixels are too coarse to show them.
    if exact or not could_show_layers(case.scale):
        answers[1, read] = bool(case.wall.layers_resolved)
    if exact and random.random() < 0.6:
        grey = _with_decoys(random, grey, rows[0])
    if np.isfinite(rows[:2]).all(axis=0).any():
        outer, inner = _continued(rows[:2])
        if random.random() < _FASCIA_SHARE:
            grey = _with_fascia(random, grey, outer, inner)
        if random.random() < _ECHO_SHARE:
            grey = _with_reverberation(random, grey, inner)
    if random.random() < 0.04:
        grey, rows[:], answers[:] = _without_wall(random, grey), np.nan, 0
    grey = other_scanner(random, grey / np.float32(255), strength=random.choice([0.3, 0.8]))
    if random.random() < 0.04:
        grey = with_marks(random, grey)
    return network_input(grey * 255)[None], rows, answers


def _with_decoys(random: np.random.Generator, grey: Field, outer: Field) -> Field:
    """Bright and dark patches just outside the wall. Unlike a thick wall's layers, they do not run all along it."""
    patches = blotches(random, grey.shape, random.uniform(5, 12), grey.shape[1] / random.uniform(4, 12))
    outside = np.clip((np.nan_to_num(outer, nan=OUTLINE_ROW / 2) - _ROW_INDEX) / 4, 0, 1)
    return np.asarray(grey * (1 + random.uniform(0.04, 0.2) * patches * outside).clip(0), np.float32)


def _continued(edges: Field) -> Field:
    """The edges' rows in every column: beyond the columns that were read, they follow the outline."""
    known = np.flatnonzero(np.isfinite(edges).all(axis=0))
    return np.array([np.interp(np.arange(len(edge)), known, edge[known]) for edge in edges], np.float32)


def _from_rows(grey: Field, rows: Field) -> Field:
    """The strip with each cell taken from another row of its column."""
    columns = np.arange(grey.shape[1], dtype=np.float32)
    x, y = (np.ascontiguousarray(np.broadcast_to(each, grey.shape), np.float32) for each in (columns, rows))
    return np.asarray(cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), np.float32)


def _with_fascia(random: np.random.Generator, grey: Field, outer: Field, inner: Field) -> Field:
    """A line as bright as the wall that parts from it at a slant, as a fascia does over a wedge of fat."""
    columns = grey.shape[1]
    along_mm = (np.arange(columns) - columns * random.uniform(0.1, 0.5)) * COLUMN_MM
    gap_mm = np.maximum(along_mm * random.uniform(0.08, 0.25), 0)[:: random.choice([-1, 1])]
    line = np.exp(-0.5 * (((_ROW_INDEX - outer - 3) * ROW_MM + gap_mm) / random.uniform(0.35, 0.7)) ** 2)
    within = (outer - 1 <= _ROW_INDEX) & (inner + 1 >= _ROW_INDEX)
    brightness = (grey * within).max(axis=0) * random.uniform(0.8, 1.15)
    brightness = brightness * (1 + 0.08 * blotches(random, grey.shape, ROWS / 5, columns / 2.5))
    outside = np.clip((outer + 2 - _ROW_INDEX) / 3, 0, 1)
    return np.asarray(grey + np.maximum(brightness - grey, 0) * line * outside, np.float32)


def _with_reverberation(random: np.random.Generator, grey: Field, inner: Field) -> Field:
    """A fainter copy of the wall and the tissue above it, a little way into the urine."""
    echo = _from_rows(grey, _ROW_INDEX - random.uniform(1.2, 4.5) / ROW_MM)
    urine = grey[-12:].mean()
    in_urine = np.clip((_ROW_INDEX - inner) / 4, 0, 1)
    return np.asarray(grey + np.maximum(echo - urine, 0) * in_urine * random.uniform(0.12, 0.4), np.float32)


def _without_wall(random: np.random.Generator, grey: Field) -> Field:
    """Tissue that fades into urine with no edge: the strip's brightness by depth, blurred, on the urine's texture."""
    texture = np.pad(grey[-20:], [(ROWS - 20, 0), (0, 0)], "reflect")
    texture = (texture + 5) / (texture.mean(axis=1, keepdims=True) + 5) * random.normal(1, 0.06, grey.shape)
    fade = 1 / (1 + np.exp((np.arange(ROWS)[:, None] - OUTLINE_ROW + 8) / random.uniform(6, 20)))
    return np.asarray(texture * (grey[-20:].mean() + fade * grey[:OUTLINE_ROW].mean()), np.float32)


def _crossings(strip: Strip, line: PointsN2, scale: Scale) -> Field:
    """The row at which each column crosses a line, or NaN where it does not within the strip."""
    size = np.array([scale.x_mm, scale.y_mm * 1j], np.complex64)
    local = ((line @ size)[None] - (strip.origins @ size)[:, None]) / (strip.steps @ size)[:, None]
    row, aside = local.real + OUTLINE_ROW, local.imag
    crosses = (aside[:, :-1] * aside[:, 1:] <= 0) & (aside[:, :-1] != aside[:, 1:])
    share = aside[:, :-1] / np.where(crosses, aside[:, :-1] - aside[:, 1:], 1)
    found = np.where(crosses, row[:, :-1] + share * (row[:, 1:] - row[:, :-1]), np.inf)
    first = np.where(found >= 0, found, np.inf).min(axis=1)
    return np.asarray(np.where(first <= ROWS - 1, first, np.nan), np.float32)
