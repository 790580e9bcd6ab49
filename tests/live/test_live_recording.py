"""A recording is an ordinary scan of a results folder, and outlasts a kill or a full disk."""

import errno
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from live_scanners import MM, PATIENCE_S, in_step, screen, screens
from results_folders import clip_frames, run_here, save_picture, table
from waiting import eventually

from bladderwall.corrections.history import accept
from bladderwall.corrections.ultrasound import set_scale
from bladderwall.errors import ResultsError
from bladderwall.labels import Labels
from bladderwall.live import recording
from bladderwall.live.session import Live
from bladderwall.reading.files import frame_at, read
from bladderwall.reports.writing import report
from bladderwall.results import cine
from bladderwall.results.records import Layout
from bladderwall.results.sources import content_hash, open_clip
from bladderwall.results.store import Store
from bladderwall.scale import Scale
from bladderwall.scans import Clip
from bladderwall.simulation.files import save_ultrasound


def test_each_stretch_becomes_a_scan_that_can_be_reviewed_and_reported(server, tmp_path):
    out = tmp_path / "out"
    with Live(server.address, out=out, labels=Labels(subject="Jane Doe"), seconds=PATIENCE_S) as session:
        live = in_step(server, session, screens(3), MM) + in_step(server, session, screens(2, 0.8), MM / 0.8)
    rows = table(out, "frames")
    assert [(row["code"], row["frame"]) for row in rows] == [("F0001", k) for k in "012"] + [("F0002", k) for k in "01"]
    assert [float(row["bwt_mm"]) for row in rows] == pytest.approx([r.measurements[0].bwt_mm for r in live], abs=1e-3)
    run_here([save_picture(tmp_path / "later.png")], out)
    with Store(out) as results:
        first, second, _ = results.scans()
        clip = open_clip(results, first)
        assert clip.times_s == (0, 0.1, 0.2)
        assert read(second.source.path).regions[0].scale.x_mm == pytest.approx(MM / 0.8)
        assert np.abs(frame_at(clip, 1).astype(int) - screen(turn=1))[100:300, 220:340].mean() < 2
        assert first.source.sha256 == content_hash(first.source.files) and not first.source.missing
        assert accept(results, first, reader="ann").verdict == "accepted"
        assert 'id="F0002"' in report(results, figures="none").path.read_text("utf-8")


def test_the_banner_is_not_recorded_but_the_ruler_is_so_a_scale_can_follow(server, tmp_path):
    with Live(server.address, out=tmp_path, seconds=PATIENCE_S) as session:
        in_step(server, session, screens(2, ruler=True))
    with Store(tmp_path) as results:
        [scan] = results.scans()
        pixels = frame_at(open_clip(results, scan), 0)
        assert screen()[:32].max() == 255 and pixels[:32].max() < 5
        assert pixels[50, 540:552].min() > 200
        assert results.frame(scan, 0).bwt_mm is None
        assert results.frame(set_scale(results, scan, Scale(MM, MM), reader="ann"), 0).bwt_mm > 1


def test_a_long_stretch_goes_on_in_a_new_file(server, tmp_path, monkeypatch):
    monkeypatch.setattr(cine, "MAX_TIMES_BYTES", 25)
    with Live(server.address, out=tmp_path, seconds=PATIENCE_S) as session:
        in_step(server, session, screens(8), MM)
    counts = [int(row["frames"]) for row in table(tmp_path, "files")]
    assert len(counts) > 1 and sum(counts) == 8


def test_a_cine_is_a_whole_dicom_file_after_every_addition_up_to_its_limit(tmp_path):
    pixels = np.full((8, 8), 90, np.uint8)
    jpeg = cv2.imencode(".jpg", pixels)[1].tobytes()
    file = cine.Cine(tmp_path / "a.dcm", Layout.of_clip(Clip.from_array(pixels, scale=Scale(0.2, 0.3))))
    for count in (1, 2, 21_000):
        file.add([(index / 30, jpeg + b"\0" * (index % 2)) for index in range(file.count, count)])
        clip = read(file.path)
        assert clip.frame_count == count == pydicom.dcmread(file.path).NumberOfFrames
        assert np.array_equal(frame_at(clip, count - 1), pixels)
    assert clip.times_s[-1] == pytest.approx(20_999 / 30, abs=1e-3) and file.room_bytes > 0
    assert (clip.regions[0].scale.x_mm, clip.pixel_aspect) == pytest.approx((0.2, 1.5))


def test_a_full_disk_stops_the_session_and_keeps_what_was_saved(server, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "SAVE_EVERY_S", 0.01)
    opened = Path.open

    def full(path, mode="r", *rest, **options):
        if mode == "r+b":
            raise OSError(errno.ENOSPC, "No space left on device")
        return opened(path, mode, *rest, **options)

    monkeypatch.setattr(Path, "open", full)
    session = Live(server.address, out=tmp_path, seconds=PATIENCE_S).__enter__()
    with pytest.raises(ResultsError, match="No space left"):
        in_step(server, session, screens(1000))
    with pytest.raises(ResultsError, match="No space left"):
        session.__exit__()
    with Store(tmp_path) as results:
        [scan] = results.scans()
        assert open_clip(results, scan).frame_count == len(list(results.frames(scan))) > 0


def test_a_killed_session_keeps_its_recording_and_the_next_adds_to_it(tmp_path):
    clip, out = tmp_path / "clip.dcm", tmp_path / "out"
    save_ultrasound(clip, clip_frames())
    with Store(out, create=True) as results:
        command = [sys.executable, "-m", "bladderwall", "live", clip, "--loop", "--no-browser", "-o", out]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                eventually(results.scans)
                with pytest.raises(ResultsError, match="another run"), Live(clip, out=out):
                    pass
            finally:
                process.kill()
        with Live(clip, out=out) as session:
            assert list(session)
        killed, later = results.scans()
        assert (killed.file, later.file) == ("recordings/live-0001.dcm", "recordings/live-0002.dcm")
        assert open_clip(results, killed).frame_count >= len(list(results.frames(killed))) > 0
        assert results.picture_path(killed).exists()
