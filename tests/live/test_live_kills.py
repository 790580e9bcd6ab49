"""Whenever a live session is killed, its recordings open, each with its own pictures, wherever the folder goes."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from live_scanners import MM, PATIENCE_S, in_step, screens
from results_folders import table
from waiting import eventually

from bladderwall.live import recording
from bladderwall.live.session import Live
from bladderwall.reading.files import frame_at, read
from bladderwall.results.cine import Cine, cut_back
from bladderwall.results.records import Layout
from bladderwall.results.sources import content_hash, open_clip
from bladderwall.results.store import Store
from bladderwall.review.ultrasound_views import FrameReader
from bladderwall.scans import Clip

SLOW_SAVES = """
import os, sys, time
from bladderwall.cli import main
from bladderwall.live import recording
from bladderwall.results.cine import Cine

def slowly(self, file, at_end, finish=Cine._finish):
    file.seek(self._end)
    file.write(at_end)
    file.flush()
    time.sleep(0.1)
    finish(self, file, at_end)
    time.sleep(0.1)

recording.SAVE_EVERY_S, Cine._finish = 0.05, slowly
main(sys.argv[1:])
"""
"""The command, with the moments at which its file and its store disagree drawn out to most of the time."""


def assert_each_has_its_own_pictures(results):
    scans, reader = results.scans(), FrameReader()
    assert len({scan.source.sha256 for scan in scans} - {""}) == len(scans) == 2
    firsts = [reader.read(scan.source.sha256, open_clip(results, scan), range(1))[0] for scan in scans]
    assert not np.array_equal(*firsts)


def assert_sealed(folder):
    with Store(folder) as results:
        assert_each_has_its_own_pictures(results)
        for scan in results.scans():
            clip, frames = open_clip(results, scan), list(results.frames(scan))
            assert clip.times_s == pytest.approx([frame.time_s for frame in frames], abs=1e-3) or len(frames) == 1
            assert clip.frame_count == len(frames) and frame_at(clip, len(frames) - 1).any()
            assert scan.source.sha256 == content_hash([folder / scan.file])


@pytest.mark.parametrize(("name", "seed"), [("SIGKILL", 0), ("SIGKILL", 4), ("SIGHUP", 0)])
def test_a_signal_after_a_change_of_spacing_leaves_a_folder_that_can_be_moved(server, tmp_path, name, seed):
    if not hasattr(signal, name):
        pytest.skip(f"this system has no {name}")
    out = tmp_path / "out"
    command = [sys.executable, "-c", SLOW_SAVES, "live", server.address, "--no-browser", "-o", out]
    with Store(out, create=True) as results, subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:

        def scan_until(condition, zoom):
            def show():
                server.show(screens(2, zoom)[round(10 * server.stamp_s) % 2], MM / zoom)
                time.sleep(0.05)
                return condition()

            eventually(show)

        try:
            eventually(server.is_connected)
            scan_until(results.scans, 1.0)
            scan_until(lambda: len(results.scans()) == 2, 0.8)
            until_s = time.monotonic() + random.Random(seed).uniform(0.2, 1)
            scan_until(lambda: time.monotonic() > until_s, 0.8)
            os.kill(process.pid, getattr(signal, name))
            assert process.wait(PATIENCE_S) == (0 if name == "SIGHUP" else -signal.SIGKILL)
        finally:
            process.kill()
    moved = shutil.copytree(out, tmp_path / "elsewhere" / "moved")
    shutil.rmtree(out)
    assert name != "SIGHUP" or len(table(moved, "files")) == 2
    assert_sealed(moved)


def test_recordings_can_be_told_apart_while_they_grow_and_those_with_no_hash_are_sealed(server, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "SAVE_EVERY_S", 0.01)
    with Live(server.address, out=tmp_path, seconds=PATIENCE_S) as session:
        in_step(server, session, screens(2), MM)
        in_step(server, session, screens(2, 0.8), MM / 0.8)
        with Store(tmp_path) as results:
            eventually(lambda: len(results.scans()) == 2)
            assert_each_has_its_own_pictures(results)
    with Store(tmp_path) as results:
        for scan in results.scans():
            results.save(replace(scan, source=replace(scan.source, sha256="", stamp="0123")))
    assert_sealed(tmp_path)


def test_a_cine_is_cut_back_whole_from_any_byte_of_an_addition(tmp_path):
    pictures = [np.full((8, 8), 20 * index, np.uint8) for index in range(6)]
    frames = [(index / 30, cv2.imencode(".jpg", each)[1].tobytes()) for index, each in enumerate(pictures)]
    path, layout = tmp_path / "a.dcm", Layout.of_clip(Clip.from_array(pictures[0]))
    cine = Cine(path, layout)
    cine.add(frames[:3])
    before = path.read_bytes()
    cine.add(frames[3:])
    after, times_s = path.read_bytes(), [time_s for time_s, _ in frames[:3]]
    torn_frames = [before + after[len(before) : end] for end in range(len(before), len(after), 97)]
    torn_headers = [after[:end] + before[end:-8] + after[len(before) - 8 :] for end in range(0, 1500, 37)]
    for torn in (*torn_frames, *torn_headers, after):
        path.write_bytes(torn)
        assert cut_back(path, 3) and path.stat().st_size == len(before)
        Cine(path, layout).restate(times_s)
        clip = read(path)
        assert clip.times_s == pytest.approx(times_s, abs=1e-3) and np.array_equal(frame_at(clip, 2), pictures[2])
    path.write_bytes(before[:-50])
    assert not cut_back(path, 3) and path.read_bytes() == before[:-50]
