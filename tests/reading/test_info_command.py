import csv
import json

import made_files as made
import numpy as np
import pytest
from results_folders import run_command

from bladderwall.cohort.manifest import read_manifest
from bladderwall.reading.inputs import find_inputs


@pytest.fixture
def info(capsys):
    return lambda *arguments: (run_command("info", *arguments), *capsys.readouterr())


@pytest.fixture
def scans(tmp_path):
    folder = tmp_path / "scans"
    views = [made.region((0, 0, 63, 95)), made.region((64, 0, 127, 95), (0.01, 0.03))]
    made.save(made.ultrasound(np.stack([made.picture()] * 2), regions=views, FrameTime=40), folder / "[b]dual.dcm")
    made.save_mri(folder / "dce")
    save_picture(folder / "picture.jpg")
    (folder / "notes.txt").write_text("notes")
    return folder


def save_picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(made.jpeg(made.picture()))


def drafted(info, folder):
    path = folder.parent / "draft.csv"
    assert info(folder, "--write-manifest", path)[0] == 0
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return {row["file"]: (row["subject"], row["visit"]) for row in rows}


def test_json_has_an_object_for_each_scan_and_nothing_else(info, scans):
    status, out, err = info(scans, "--json")
    keys = ("file", "kind", "region", "frames", "slices", "mm_per_pixel", "times_s")
    assert [[scan[key] for key in keys] for scan in json.loads(out)] == [
        ["[b]dual.dcm", "ultrasound", 0, 2, None, [0.2, 0.2], [0, 0.04]],
        ["[b]dual.dcm", "ultrasound", 1, 2, None, [0.1, 0.3], [0, 0.04]],
        ["dce", "mri", None, 3, 4, [1.5, 2], [0, 60, 120]],
        ["picture.jpg", "ultrasound", 0, 1, None, None, None],
    ]
    assert status == 0
    assert "skipped: notes.txt is not a scan" in err


def test_the_table_shows_scales_and_times_and_no_identity(info, scans):
    _, out, err = info(scans)
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert any(line.startswith("[b]dual.dcm ultrasound 128 x 96 2 0.1 x 0.3 0 to 0.04 s region 1") for line in lines)
    assert "dce mri 8 x 6 x 4 slices 3 1.5 x 2 0, 60, 120 s" in lines
    assert "--mm-per-pixel" in err
    assert not any(secret in out + err for secret in ("Müller", "PID-77", "20240102"))


def test_an_unreadable_scan_gives_status_1_and_the_rest_is_listed(info, scans):
    (scans / "empty.dcm").touch()
    status, out, err = info(scans, "--json")
    assert (status, len(json.loads(out))) == (1, 4)
    assert "failed: empty.dcm is empty" in err


def test_a_draft_codes_subjects_and_visits_from_headers(info, tmp_path):
    for name, patient, day in (("a", "X", "20240301"), ("b", "Y", "20240101"), ("c", "X", "20231201")):
        made.save(made.ultrasound(PatientID=patient, StudyDate=day), tmp_path / "in" / name)
    save_picture(tmp_path / "in" / "d.jpg")
    expected = {"a": ("S001", "V2"), "b": ("S002", "V1"), "c": ("S001", "V1"), "d.jpg": ("", "")}
    assert drafted(info, tmp_path / "in") == expected


def test_a_draft_codes_them_from_folders_where_headers_do_not_say(info, tmp_path):
    folder = tmp_path / "in" / "export"
    for name in ("ann/week10/a.jpg", "ann/week2/a.jpg", "bob/a.jpg"):
        save_picture(folder / name)
    made.save(made.ultrasound(), folder / "bob" / "b.dcm")
    for name in ("cy", "di"):
        made.save(made.ultrasound(PatientID="Anonymous", PatientName=""), folder / name / "a.dcm")
    codes = [("S001", "V1"), ("S001", "V2"), ("S002", "V1"), ("S002", "V1"), ("S003", "V1"), ("S004", "V1")]
    assert list(drafted(info, folder.parent).values()) == codes


def test_a_draft_matches_its_scans_overrides_no_scale_and_holds_no_formula(info, scans):
    save_picture(scans / "=1+1.jpg")
    assert "'=1+1.jpg" in drafted(info, scans)
    match = read_manifest(scans.parent / "draft.csv").match(find_inputs([scans]))
    assert (len(match.rows), match.warnings) == (4, [])
    assert not any(row.mm_per_pixel for row in match.rows.values())


def test_a_draft_never_overwrites(info, scans, tmp_path):
    (tmp_path / "mine.csv").write_text("hours of work")
    status, _, err = info(scans, "--write-manifest", tmp_path / "mine.csv")
    assert (status, (tmp_path / "mine.csv").read_text()) == (2, "hours of work")
    assert "exists already" in err
