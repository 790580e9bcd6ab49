"""Live measuring against a real pyigtl server on loopback."""

import json
import socket
import struct
import sys

import numpy as np
import pyigtl
import pytest
from live_scanners import MM, PATIENCE_S, Server, in_step, screen, screens
from results_folders import views
from waiting import eventually

from bladderwall.errors import MissingExtraError, ScanError, UsageError
from bladderwall.live import link
from bladderwall.live.session import Live
from bladderwall.scale import Scale
from bladderwall.scans import Clip
from bladderwall.ultrasound.measuring import Measurer


def test_live_gives_what_measure_gives_for_the_same_frames(server):
    pictures = screens(4)
    with Live(server.address, seconds=PATIENCE_S) as session:
        results = in_step(server, session, pictures, MM)
    clip = Clip.from_array(np.stack(pictures), scale=Scale(MM, MM), times_s=(0, 0.1, 0.2, 0.3))
    for result, expected in zip(results, Measurer(clip).run(), strict=True):
        [measured] = result.measurements
        assert (measured.frame, measured.time_s) == (expected.frame, pytest.approx(expected.time_s, abs=1e-4))
        assert measured.bwt_mm == pytest.approx(expected.bwt_mm, abs=1e-3)
        assert measured.area_mm2 == pytest.approx(expected.area_mm2, rel=1e-4)
        assert result.focus_mm == pytest.approx(expected.wall_depth_mm, abs=1e-3)
    assert results[0].measurements[0].bwt_mm == pytest.approx(views()[0].bwt_mm, abs=1)
    assert session.dropped == 0


def test_the_newest_frame_wins_and_the_rest_are_counted(server):
    with Live(server.address, seconds=PATIENCE_S) as session:
        for pixels in [*screens(7), screen(turn=5)]:
            server.show(pixels, MM)
        eventually(lambda: session.dropped == 7)
        result = next(session)
    assert (result.frame, result.dropped, session.measured) == (7, 7, 1)
    assert np.array_equal(result.pixels, screen(turn=5))


@pytest.mark.parametrize("send_back", [True, False])
def test_lines_go_back_to_the_server_only_on_request(server, send_back):
    with Live(server.address, send_back=send_back, seconds=PATIENCE_S) as session:
        [result] = in_step(server, session, screens(1), MM)
        message = server.wait_for_message("bladderwall", PATIENCE_S if send_back else 0.3)
    if send_back:
        assert json.loads(message.string)["focus_mm"] == pytest.approx(result.focus_mm, abs=1e-3)
    else:
        assert message is None


def test_it_connects_again_and_time_keeps_running_forwards(server):
    said = []
    with Live(server.address, notify=said.append, seconds=PATIENCE_S) as session:
        before = in_step(server, session, screens(2), MM)[-1]
        server.stop()
        assert "closed the connection" in eventually(lambda: session.trouble)
        again = Server(server.port)
        try:
            again.stamp_s = 5.0
            [after] = in_step(again, session, screens(1), MM)
            eventually(lambda: not session.trouble)
        finally:
            again.stop()
    assert (after.frame, after.stretch.number) == (2, 1)
    assert 0 < after.time_s - before.time_s < PATIENCE_S
    assert sum("is sending pictures" in line for line in said) == 1


def test_a_server_that_falls_silent_is_connected_to_afresh(monkeypatch):
    monkeypatch.setattr(link, "SILENCE_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(PATIENCE_S)
        with Live(f"igtl://127.0.0.1:{silent.getsockname()[1]}") as session, silent.accept()[0], silent.accept()[0]:
            assert "silent" in session.trouble


def test_a_new_spacing_starts_a_new_stretch_but_a_wavering_one_does_not(server):
    with Live(server.address, seconds=PATIENCE_S) as session:
        first, wavering, zoomed = (
            in_step(server, session, [screen(zoom, turn=turn)], mm)[0]
            for turn, (zoom, mm) in enumerate([(1, MM), (1, MM * 1.0001), (0.8, MM / 0.8)])
        )
    assert [each.stretch.number for each in (first, wavering, zoomed)] == [0, 0, 1]
    assert zoomed.measurements[0].area_mm2 == pytest.approx(first.measurements[0].area_mm2, rel=0.06)


@pytest.mark.parametrize(("mm", "scale"), [(None, None), ((MM, 1.0), None), ((0.3, MM), Scale(0.3, MM))])
def test_a_spacing_of_one_millimetre_is_no_scale(server, mm, scale):
    with Live(server.address, seconds=PATIENCE_S) as session:
        [result] = in_step(server, session, screens(1), mm)
        assert ("no scale" in session.trouble) == (scale is None)
    assert result.stretch.clip.regions[0].scale == scale
    assert (result.measurements[0].area_mm2 is None) == (scale is None)


@pytest.mark.parametrize(
    "image",
    [lambda p: p, lambda p: np.dstack([p] * 3)[None], lambda p: (p.astype(np.uint16) * 257)[None]],
    ids=["two axes", "colour", "16 bits"],
)
def test_every_form_of_picture_gives_the_same_grey(server, image):
    with Live(server.address, seconds=PATIENCE_S) as session:
        server.send_message(pyigtl.ImageMessage(image(screen()), device_name="Image"), wait=False)
        assert np.array_equal(next(session).pixels, screen())


@pytest.mark.parametrize(("named", "turn"), [("", 0), ("/Second", 1)])
def test_only_the_flat_pictures_of_one_device_are_taken(server, named, turn):
    with Live(server.address + named, seconds=PATIENCE_S) as session:
        server.send_message(pyigtl.TransformMessage(device_name="Probe"), wait=False)
        server.send_message(pyigtl.ImageMessage(np.zeros((4, 4, 4), np.uint8), device_name="Volume"), wait=False)
        results = []
        for _ in range(2):
            server.show(screen(turn=0), device="First")
            server.show(screen(turn=1), device="Second")
            results.append(next(session))
    assert [each.frame for each in results] == [0, 1]
    assert all(np.array_equal(each.pixels, screen(turn=turn)) for each in results)


def header(size):
    return struct.pack(">H12s20sIIQQ", 1, b"IMAGE", b"Image", 0, 0, size, 0)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n" * 3, "not OpenIGTLink"),
        (header(2**40), "the limit is"),
        (header(9) + bytes(9), "damaged"),
    ],
)
def test_a_server_that_sends_nonsense_gets_a_clear_error(answer, cause):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        Live(f"igtl://127.0.0.1:{listener.getsockname()[1]}", seconds=PATIENCE_S) as session,
        listener.accept()[0] as connection,
    ):
        connection.sendall(answer)
        with pytest.raises(ScanError, match=cause):
            next(session)


def test_without_pyigtl_the_error_says_how_to_install_it(monkeypatch, server):
    monkeypatch.setitem(sys.modules, "pyigtl", None)
    monkeypatch.delitem(sys.modules, link.__name__)
    with pytest.raises(MissingExtraError, match=r"\[live\]"):
        Live(server.address)


@pytest.mark.parametrize("source", ["igtl://", "igtl://127.0.0.1:99999", "missing.mp4", "-1"])
def test_a_source_that_is_none_is_refused(source):
    with pytest.raises(UsageError, match="is no source"):
        Live(source)
