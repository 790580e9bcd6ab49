"""A still gets more looks only where two leave doubt, and the search covers only the rows that matter."""

from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bladderwall as bw
from bladderwall.models import Network
from bladderwall.ultrasound import lumen, wall
from bladderwall.ultrasound.strip import ROWS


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


@given(st.integers(0, ROWS - 1), st.integers(0, ROWS - 1))
def test_edges_that_the_network_puts_anywhere_give_a_band_within_the_limits(outer_row, inner_row):
    chances = np.full((2, 5, ROWS), 1e-9, np.float32)
    chances[0, :, outer_row] = chances[1, :, inner_row] = 1
    outer, inner = wall._search(chances, 4, 82)
    assert ((inner - outer >= 4) & (inner - outer <= 82) & (outer >= 0) & (inner < ROWS)).all()
    if 4 <= inner_row - outer_row <= 82:
        assert (abs(outer - outer_row) < 1).all() and (abs(inner - inner_row) < 1).all()
