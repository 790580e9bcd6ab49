"""The benchmarks' one command reaches every script, and their scores mean what the manual says."""

import argparse
import importlib
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import bladderwall as bw

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


def test_the_one_command_runs_every_script_and_each_that_the_results_name(module):
    run, texts = module("run"), {path.stem: path.read_text("utf-8") for path in BENCHMARKS.glob("*.py")}
    scripts = {name for name, text in texts.items() if "__main__" in text} - {"run"}
    assert set(run.SCRIPTS) == scripts
    assert set(run.READ_DATA) == {name for name in scripts if "data_parser(" in texts[name]}
    page = (BENCHMARKS.parent / "docs" / "results.md").read_text("utf-8")
    assert set(re.findall(r"(\w+)\.py", page)) - {"run"} <= scripts


def test_a_set_that_is_present_is_scored_and_an_absent_one_is_named(tmp_path):
    scan, folder = bw.simulate_still(1), tmp_path / "ultrasound" / "handheld"
    for name, picture in (("images", scan.pixels), ("masks", scan.lumen * np.uint8(255))):
        (folder / name).mkdir(parents=True)
        cv2.imwrite(str(folder / name / "a.png"), picture)
    (folder / "cases.csv").write_text("file,organ,grade\na.png,bladder,A\n")
    command = [sys.executable, BENCHMARKS / "run.py", "--data", tmp_path, "ultrasound_lumen"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"auto +0\.9\d\d", printed)
    assert "handheld, 1 bladders: 1 ok" in printed
    assert "Left out: the figures from ultrasound/clinic" in printed


def test_a_mistyped_data_folder_is_refused(module, tmp_path):
    with pytest.raises(argparse.ArgumentTypeError, match="is not a folder"):
        module("data_folder").Data.named(tmp_path / "nowhere")


def test_a_peer_answers_once_for_the_same_pictures(module, monkeypatch, tmp_path):
    cache, asked = module("peer_cache"), []
    monkeypatch.setattr(cache, "CACHE", tmp_path)

    def peer(picture):
        asked.append(picture)
        return picture > 0

    for picture in (np.eye(2), np.eye(2), 1 - np.eye(2)):
        assert np.array_equal(cache.answer("peer", lambda: peer, picture)[0], picture > 0)
    assert len(asked) == 2
