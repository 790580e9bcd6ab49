"""The simulated screens tell the truth, and the recipes for the screen and lettering models can learn from them."""

from functools import cache

import cv2
import numpy as np
import pytest
import torch

from bladderwall.simulation.fans import Fan
from bladderwall.simulation.lettering import Typesetter
from bladderwall.simulation.screens import simulate_screen
from bladderwall.training import lettering, screen
from bladderwall.training.loop import Schedule, fit, one_thread
from bladderwall.training.sweeps import reference_sweep, simulated_sweep


@cache
def sweeps():
    return [simulated_sweep(seed) for seed in range(2)]


def faces_and_fields(truths, turns):
    """The mean rows of the face and the field, in each upright truth that has both."""
    upright = (np.rot90(truth, count, axes=(1, 2)) > 0.5 for truth, count in zip(truths, turns, strict=True))
    return [[np.nonzero(each[layer])[0].mean() for layer in (1, 0)] for each in upright if each[1].any()]


def test_a_screens_turns_bring_its_probe_to_the_top():
    random = np.random.default_rng(0)
    typesetter = Typesetter(random, 10)
    screens = [simulate_screen(random, sweeps(), typesetter, side=200) for _ in range(120)]
    rows = faces_and_fields([each.truth.transpose(2, 0, 1) / 255 for each in screens], [each.turns for each in screens])
    assert all(face < field for face, field in rows)
    assert {each.views for each in screens} == {0, 1, 2} and {each.turns for each in screens} == {0, 1, 2, 3}
    assert all(each.truth[..., 2].any() == (each.views == 2) for each in screens)


def test_mirroring_and_turning_a_batch_keeps_its_labels_true():
    batches = screen.ScreenBatches(sweeps(), 30)
    for seed in range(8):
        _, truths, turns, _ = batches(np.random.default_rng(seed))
        assert all(face < field for face, field in faces_and_fields(truths, turns))


@pytest.mark.parametrize(
    ("network", "batches", "loss"),
    [
        (screen.new_network, screen.ScreenBatches, screen.loss),
        (lettering.new_network, lettering.LetteringBatches, lettering.loss),
    ],
)
def test_a_recipe_learns(network, batches, loss):
    torch.manual_seed(0)
    batch, losses = [each[:4] for each in batches(sweeps(), 4)(np.random.default_rng(0))], []
    with one_thread():
        fit(network(), lambda _: batch, loss, Schedule(12), progress=lambda *told: losses.append(told[2]))
    assert losses[-1] < 0.9 * losses[0]


def test_a_reference_picture_gives_back_its_sweep():
    bands = np.repeat(np.uint8([200, 100, 40, 150]), 100)[:, None].repeat(50, axis=1)
    pixels, _ = Fan(284, 80, 220, 0.52, 620).draw(bands, 568, 782)
    assert np.abs(cv2.resize(reference_sweep(pixels), (50, 400)).astype(int) - bands).mean() < 3
    assert reference_sweep(np.full((782, 568), 90, np.uint8)) is None
