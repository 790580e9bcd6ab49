"""What the review server gives out, and what it refuses."""

import json
import re
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from results_folders import InProcess, by_file, clip_frames, run_command, save_picture, scan_named, views
from reviewing import served

from bladderwall.batch.run import run_batch
from bladderwall.results.store import Store
from bladderwall.review.app import review_app

SQUARE = [[100, 100], [200, 100], [200, 200], [100, 200]]


@contextmanager
def api(out, *, blind_only=False, **who):
    with (
        served(out, blind_only=blind_only) as link,
        httpx.Client(base_url=f"{link}api/", params={"reader": "Ann"} | who, trust_env=False, timeout=120) as client,
    ):
        yield client


def path_of(out, file):
    with Store(out) as results:
        return f"scans/{scan_named(results, file).id}"


def edit(client, path, *, sure=True, **fields):
    body = {"revision": client.get(path).json()["revision"], "edit": fields, "sure": sure}
    return client.post(f"{path}/edits", content=json.dumps(body), headers={"Content-Type": "application/json"})


def test_frames_arrive_exactly_in_any_order(out):
    path = path_of(out, "clip.dcm")
    with api(out) as client:
        for first, count in ((0, 2), (2, 1), (1, 1), (3, 4), (2, 2)):
            expected = np.stack([frame.pixels for frame in clip_frames()[first : first + count]])
            assert client.get(f"{path}/frames", params={"first": first, "count": count}).content == expected.tobytes()
        assert "no frame 4" in client.get(f"{path}/frames", params={"first": 4}).json()["detail"]


def test_bad_edits_are_explained_and_change_nothing(out):
    still, study = path_of(out, "transverse.dcm"), path_of(out, "mri.nii.gz")
    here, far = {"frame": 0, "region": 0}, [[-50, -50], [-90, -50], [-90, -90]]
    refusals = [
        (still, "at least 3", dict(action="outline", outline=SQUARE[:2], **here)),
        (still, "less than", dict(action="outline", outline=[*SQUARE, [float("inf"), 1]], **here)),
        (still, "enclose some", dict(action="outline", outline=far, **here)),
        (still, "no frame 9", {"action": "outline", "outline": SQUARE, "frame": 9, "region": 0}),
        (still, "no ultrasound region 3", {"action": "find", "point": [1, 1], "frame": 0, "region": 3}),
        (still, "thicker than", dict(action="calipers", wall=[[9, 9], [9, 12]], detrusor=SQUARE[:2], **here)),
        (still, "too close", {"action": "scale", "region": 0, "ends": [[1, 1], [1, 4]], "length_mm": 10}),
        (still, "no scanner", {"action": "scale", "region": 0, "ends": SQUARE[:2], "length_mm": 1e6}),
        (still, "give a reason", {"action": "reject", "reason": " "}),
        (still, "nothing to undo", {"action": "undo"}),
        (still, "not an MRI", {"action": "slice", "time_point": 0, "slice": 0, "outlines": []}),
        (study, "none of the slice", {"action": "slice", "time_point": 0, "slice": 0, "outlines": [far]}),
        (study, "must lie on", {"action": "slice", "time_point": 0, "slice": 99, "outlines": []}),
    ]
    with api(out) as client:
        for path, words, fields in refusals:
            refused = edit(client, path, **fields)
            assert refused.status_code in (400, 422)
            assert words in refused.json()["detail"]
        assert client.get(still).json()["history"] == client.get(study).json()["history"] == []


def test_a_blind_reader_is_sent_no_result_name_or_banner(out):
    still, study = path_of(out, "transverse.dcm"), path_of(out, "mri.nii.gz")
    with api(out) as client:
        assert edit(client, still, action="outline", frame=0, region=0, outline=SQUARE).is_success
        time_point, index = client.get(study).json()["first_slice"]
        assert client.get(f"{study}/outlines/{time_point}/{index}").json()["outer"]
    with api(out, reader="Bob", repeat=1) as client:
        told = client.get("scans").text + client.get(still).text + client.get(study).text
        assert not any(secret in told for secret in ("Ann", ".dcm", "p1", "bwt_mm", "volume_ml", '"quality":0'))
        [[shapes]] = client.get(f"{still}/shapes").json()
        assert {name for name, value in shapes.items() if value} == {"scale"}
        assert not any(client.get(f"{study}/outlines/{time_point}/{index}").json().values())
        shown = np.frombuffer(client.get(f"{still}/frames").content, np.uint8).reshape(views()[0].pixels.shape)
        hidden = shown != views()[0].pixels
        assert hidden[:30].any()
        assert hidden[views()[0].lumen].mean() < 0.01
        assert edit(client, still, action="find", frame=0, region=0, point=[200, 200]).is_client_error
        assert client.get("files/frames.csv").is_client_error
        assert client.post("tasks", json={"kind": "report"}).is_client_error


def test_a_blind_outline_on_mri_comes_back_as_drawn_and_spreads_nowhere(out):
    study, square = path_of(out, "mri.nii.gz"), [[19.5, 9.5], [39.5, 9.5], [39.5, 29.5], [19.5, 29.5]]
    with api(out, reader="Bob", repeat=1) as client:
        assert edit(client, study, action="slice", time_point=1, slice=6, outlines=[square]).json()["drawn"] == [[1, 6]]
        [drawn] = np.array(client.get(f"{study}/outlines/1/6").json()["outer"])
        assert [*drawn.min(axis=0), *drawn.max(axis=0)] == pytest.approx([19.5, 9.5, 39.5, 29.5], abs=0.3)
        assert client.get(f"{study}/outlines/1/7").json()["outer"] == []
        assert client.get(study, params={"repeat": 2}).json()["drawn"] == []


def test_with_blind_only_nobody_can_look_at_the_results(out):
    with api(out, blind_only=True) as client:
        for path in ("scans", "scans/1", "scans/1/shapes", "files/files.csv", "files", "folders"):
            assert "blind readings only" in client.get(path).json()["detail"]
        assert client.get("scans", params={"repeat": 2}).is_success
        assert not client.get("folders", params={"repeat": 2}).is_success
        assert not client.post("tasks", params={"repeat": 2}, json={"kind": "add", "path": str(out.parent)}).is_success


def test_every_route_is_closed_to_a_blind_reader_but_those_named_here(out):
    of_scan = ("", "/source", "/edits", "/progress", "/time", "/frames", "/shapes", "/slices/0/0", "/outlines/0/0")
    of_study = ("study", "readers", "reader", "scans", "edits", "status", "tasks", "tasks/stop")
    with Store(out) as results, review_app(results) as app:
        routes = [(method, path) for path, methods in app.openapi()["paths"].items() for method in methods]
    with api(out, repeat=1) as client:
        still_open = set()
        for method, path in routes:
            filled = re.sub(r"{\w+}", "0", path.replace("{scan_id}", "1")).removeprefix("/api/")
            if path.startswith("/api/") and "hidden in a blind" not in client.request(method, filled).text:
                still_open.add(filled)
    assert still_open == {*of_study, *(f"scans/1{ending}" for ending in of_scan)}


def test_only_current_tables_and_reports_are_handed_out(out):
    (out.parent / "private.txt").write_text("not part of the study")
    (out / "report.html").write_text("from before the edit")
    with api(out) as client:
        for name in ("results.sqlite", "..%2Fprivate.txt", "..%5Cprivate.txt"):
            assert client.get(f"files/{name}").status_code == 404
        assert "default-src 'none'" in client.get("files/report.html").headers["content-security-policy"]
        edit(client, path_of(out, "clip.dcm"), action="reject", reason="blurred")
        assert "write it again" in client.get("files/report.html").text
        assert "blurred" in client.get("files/files.csv").text
        assert "not a full path" in client.post("tasks", json={"kind": "dicom", "destination": "here"}).text


def test_a_scan_whose_file_has_gone_says_so_and_can_still_be_rejected(tmp_path):
    picture, out = save_picture(tmp_path / "scans" / "a.png"), tmp_path / "out"
    run_batch([picture], out, workers=InProcess())
    picture.unlink()
    with api(out) as client:
        assert "moved or deleted" in client.get("scans/1/source").json()["detail"]
        assert edit(client, "scans/1", action="reject", reason="lost").is_success
    assert by_file(out)["a.png"]["review"] == "rejected"


def test_a_folder_with_nothing_to_review_is_refused_and_left_alone(tmp_path, capsys):
    (tmp_path / "letters").mkdir()
    (tmp_path / "letters" / "note.txt").write_text("no scan")
    assert run_command("review", tmp_path / "letters") == 2
    assert "neither results nor scans" in capsys.readouterr().err
    assert run_command("review", tmp_path / "absent") == 2
    assert [path.name for path in tmp_path.iterdir()] == ["letters"]
