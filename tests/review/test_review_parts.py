"""The review server's parts that need no results folder."""

import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from waiting import eventually

from bladderwall.errors import ResultsError, UsageError
from bladderwall.review import background
from bladderwall.review.background import Background, BackgroundTask
from bladderwall.review.mri_views import display_axes
from bladderwall.review.ultrasound_views import FrameReader
from bladderwall.scans import Clip

TOWARDS = {"R": (1, 0, 0), "L": (-1, 0, 0), "A": (0, 1, 0), "P": (0, -1, 0), "S": (0, 0, 1), "I": (0, 0, -1)}


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from((-1, 1))] * 3), st.floats(-0.3, 0.3))
def test_each_side_of_the_screen_is_where_its_letter_says(order, signs, tilt):
    affine = np.eye(4)
    affine[:3, :3] = (np.eye(3) + tilt * np.eye(3, k=1))[:, order] * signs * (0.8, 1.6, 4.0)
    axes, sides = display_axes(affine)
    assert sides in ("RLAP", "RLSI", "APSI")
    assert np.abs(axes).reshape(2, 2).sum(axis=1) == pytest.approx(np.linalg.norm(affine[:3, :2], axis=0))
    for letter, on_screen in zip(sides, [(-1, 0), (1, 0), (0, -1), (0, 1)], strict=True):
        in_patient = affine[:3, :2] @ np.linalg.solve(np.reshape(axes, (2, 2)).T, on_screen)
        assert in_patient @ TOWARDS[letter] > 0.9


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 19), st.integers(1, 5)), max_size=20))
def test_any_sequence_of_reads_gives_the_frames_asked_for(reads):
    stacks = np.arange(40, dtype=np.uint8).reshape(2, 20, 1, 1)
    reader = FrameReader()
    for which, first, count in reads:
        frames = range(first, min(20, first + count))
        assert np.array_equal(reader.read(str(which), Clip.from_array(stacks[which]), frames), stacks[which][frames])


def test_one_task_runs_at_a_time_and_can_be_stopped():
    worker = Background(lambda: None)

    def endless(progress):
        while True:
            progress(1, 2)
            time.sleep(0.01)

    worker.start(task := BackgroundTask("Counting", endless))
    eventually(lambda: task.total == 2)
    with pytest.raises(UsageError, match="Counting"):
        worker.start(BackgroundTask("Another", endless))
    worker.stop()
    eventually(lambda: task.state == "done")
    assert task.message.startswith("Stopped")
    worker.start(broken := BackgroundTask("Dividing", lambda _: str(1 / 0), file="report.html"))
    eventually(lambda: broken.state == "failed")
    assert broken.file is None
    worker.close()


def test_a_table_held_open_is_reported_and_written_once_it_is_free(monkeypatch):
    monkeypatch.setattr(background, "_QUIET_S", 0.01)
    closed = threading.Event()

    def refresh():
        if not closed.is_set():
            raise ResultsError("close it in Excel")

    worker = Background(refresh)
    worker.refresh_soon()
    eventually(lambda: worker.problem == "close it in Excel")
    closed.set()
    eventually(lambda: not worker.problem)
    worker.close()
