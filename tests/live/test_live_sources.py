"""A mocked capture device, a replayed file, and the command."""

import json
import queue
import threading
import time

import cv2
import numpy as np
import pytest
from live_scanners import MM, PATIENCE_S, screen, screens
from results_folders import clip_frames, run_command, table
from waiting import eventually

import bladderwall as bw
from bladderwall.errors import ScanError, UsageError
from bladderwall.live.feed import Feed, LivePicture
from bladderwall.live.session import Live
from bladderwall.scale import PixelSize
from bladderwall.simulation.files import save_ultrasound


class Grabber:
    """Stands in for `cv2.VideoCapture`. It gives what the test puts in `pictures`; None is a pulled plug."""

    def __init__(self):
        self.pictures, self.plugged, self.opened, self.released, self.asked = queue.Queue(), True, [], 0, {}
        self.threads = []

    def __call__(self, number):
        self.threads.append(threading.current_thread())
        self.opened.append(number)
        return self

    def isOpened(self):
        return self.plugged

    def set(self, name, value):
        self.asked[name] = value

    def read(self):
        pixels = self.pictures.get(timeout=PATIENCE_S)
        return (False, None) if pixels is None else (True, np.dstack([pixels] * 3))

    def release(self):
        self.released += 1


@pytest.fixture
def grabber(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", fake := Grabber())
    yield fake
    fake.pictures.put(None)


def grabbed(grabber, session, pictures):
    return [grabber.pictures.put(pixels) or next(session) for pixels in pictures]


def test_a_device_is_measured_until_its_depth_changes_and_is_opened_again_after_a_pulled_plug(grabber):
    said = []
    with Live("2@560x440", mm_per_pixel=PixelSize(MM), notify=said.append, seconds=PATIENCE_S) as session:
        [first] = grabbed(grabber, session, screens(1))
        grabber.plugged = False
        grabber.pictures.put(None)
        eventually(lambda: len(grabber.opened) > 2)
        assert "unplugged" in session.trouble
        grabber.plugged = True
        back, *zoomed = grabbed(grabber, session, [screen(), *screens(6, 1.2)])
        grabber.plugged = False
        grabber.pictures.put(None)
    assert first.measurements[0].bwt_mm == back.measurements[0].bwt_mm > 0
    assert all(each.measurements[0].area_mm2 is None and each.focus_mm is None for each in zoomed)
    assert "scale_in_doubt" in zoomed[0].measurements[0].flags
    assert "depth_changed" in zoomed[-1].measurements[0].flags
    assert any("the depth or zoom has changed" in line for line in said)
    assert set(grabber.opened) == {2} and grabber.released == len(grabber.opened)
    assert grabber.asked == {cv2.CAP_PROP_FRAME_WIDTH: 560, cv2.CAP_PROP_FRAME_HEIGHT: 440}


def test_a_device_is_opened_once_and_on_the_main_thread_where_macos_asks_for_permission(grabber):
    with Live(0, seconds=PATIENCE_S) as session:
        grabbed(grabber, session, screens(1))
        assert grabber.threads == [threading.main_thread()]
        grabber.plugged = False
        grabber.pictures.put(None)


def test_a_device_that_is_not_there_is_an_error(grabber, capsys):
    grabber.plugged = False
    assert run_command("live", "3", "--no-browser") == 1
    assert "capture device 3 cannot be opened" in capsys.readouterr().err
    assert grabber.threads == [threading.main_thread()]


def test_a_device_that_ignores_the_size_asked_for_is_an_error(grabber):
    with Live("0@1280x1024", seconds=PATIENCE_S) as session, pytest.raises(ScanError, match="gives 560x440"):
        grabbed(grabber, session, screens(1))


def test_a_picture_that_the_driver_may_have_stretched_is_never_taken_to_have_square_pixels(grabber):
    for one_number in ({"mm_per_pixel": MM}, {"ruler_tick_mm": 10}):
        with pytest.raises(UsageError, match="0@1280x1024"):
            Live(0, **one_number)
    with Live(0, seconds=PATIENCE_S) as session:
        with pytest.raises(UsageError, match="0@1280x1024"):
            session.set_scale(MM)
        session.set_scale((MM * 560 / 640, MM * 440 / 480))
        [stretched] = grabbed(grabber, session, [cv2.resize(screen(), (640, 480))])[0].measurements
        [true] = bw.measure(screen(), mm_per_pixel=MM)
        assert stretched.area_mm2 == pytest.approx(true.area_mm2, rel=0.03)
        grabber.plugged = False
        grabber.pictures.put(None)


def test_the_source_clock_counts_only_while_it_runs_sensibly():
    class Listed:
        name = "list"

        def pictures(self, stopping):
            for arrived_s, stamp_s in [(10.0, 50.0), (10.3, 50.1), (10.4, 50.1), (10.6, 9000.0), (10.7, 9000.25)]:
                yield LivePicture(screen, arrived_s, stamp_s)

    feed = Feed(Listed(), print)
    feed.start()
    eventually(lambda: feed.dropped == 4)
    assert feed.take(PATIENCE_S).time_s == pytest.approx(0.1 + 0.1 + 0.2 + 0.25)
    eventually(lambda: feed.ended)


@pytest.fixture
def clip(tmp_path):
    save_ultrasound(tmp_path / "clip.dcm", clip_frames(), frame_time_s=0.2)
    return tmp_path / "clip.dcm"


def test_a_replay_writes_json_lines_at_the_times_of_its_file(clip, tmp_path, capsys):
    assert run_command("live", clip, "--no-browser", "-o", tmp_path / "out", "--subject", "p1") == 0
    written = capsys.readouterr()
    lines = [json.loads(line) for line in written.out.splitlines()]
    assert lines[-1]["frame"] == 3 and len(lines) + lines[-1]["dropped"] == 4
    for line in lines:
        assert line["time_s"] == pytest.approx(0.2 * line["frame"])
        assert line["focus_mm"] == line["wall_depth_mm"] > 10
        assert line["bwt_mm"] == pytest.approx(clip_frames()[0].bwt_mm, abs=1)
    assert f"{len(lines)} frames measured" in written.err
    assert [(row["subject"], row["frames"]) for row in table(tmp_path / "out", "files")] == [("p1", str(len(lines)))]


def test_a_replay_never_runs_ahead_of_its_rate_and_can_loop(clip):
    started = time.perf_counter()
    with Live(clip, loop=True) as session:
        later = next(result for result in session if result.frame > 4)
        assert time.perf_counter() - started >= later.time_s == pytest.approx(0.2 * later.frame)


def test_a_clip_without_times_needs_a_rate(tmp_path):
    cv2.imwritemulti(str(tmp_path / "pages.tif"), screens(2))
    with pytest.raises(UsageError, match="--frame-rate"):
        Live(tmp_path / "pages.tif")
    with Live(tmp_path / "pages.tif", frame_rate=20) as session:
        assert list(session)[-1].time_s == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--send-back"], "needs an OpenIGTLink server"),
        (["--seconds", "0"], "above zero"),
        (["--frame-rate", "30"], "times of its own"),
        (["--mm-per-pixel", "wide"], "is no scale"),
    ],
)
def test_a_wrong_call_starts_nothing(clip, tmp_path, capsys, options, cause):
    assert run_command("live", clip, "--no-browser", "-o", tmp_path / "out", *options) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
