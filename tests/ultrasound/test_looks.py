"""A still gets more looks from each network only where the first two leave doubt."""

from collections import Counter

import cv2
import numpy as np
import pytest

import bladderwall as bw
from bladderwall.models import Network
from bladderwall.ultrasound import lumen, wall


@pytest.fixture
def looks(monkeypatch):
    counted, run = Counter(), Network.run

    def counting(network, inputs):
        counted[network.role] += len(inputs)
        return run(network, inputs)

    monkeypatch.setattr(Network, "run", counting)
    return counted


def test_a_clear_still_gets_two_looks_and_the_answer_of_six(looks, monkeypatch):
    scan = bw.simulate_views(3, volume_ml=200)[0]
    [quick] = bw.measure(scan.pixels, mm_per_pixel=scan.scale)
    assert (looks["lumen"], looks["wall"]) == (2, 2)
    monkeypatch.setattr(lumen, "_CLEARLY_RIGHT", (np.inf, np.inf))
    monkeypatch.setattr(wall, "_CLEAR_SD_MM", 0)
    [thorough] = bw.measure(scan.pixels, mm_per_pixel=scan.scale)
    assert (looks["lumen"], looks["wall"]) == (8, 8)
    assert quick.area_px == pytest.approx(thorough.area_px, rel=0.01)
    assert quick.bwt_mm == pytest.approx(thorough.bwt_mm, abs=0.08)


def test_a_wall_that_cannot_be_made_out_gets_all_six(looks):
    scan = bw.simulate_views(3, volume_ml=200)[0]
    list(bw.measure(cv2.GaussianBlur(scan.pixels, (0, 0), 6), mm_per_pixel=scan.scale))
    assert looks["wall"] >= 6
