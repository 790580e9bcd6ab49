"""T1, the sequence and the relaxivity reach the tables from options, a manifest, a sidecar and a script."""

import json

import numpy as np
import pytest
from results_folders import by_file, mri_study, run_command, run_here, save_mri, scan_named, table

import bladderwall as bw
from bladderwall.simulation.files import save_volume

SEQUENCE = {"pulse_sequence": "spin_echo", "tr_s": 0.2, "flip_deg": 90}


@pytest.fixture
def scans(tmp_path):
    (tmp_path / "scans").mkdir()
    save_mri(tmp_path / "scans" / "a.nii.gz", tmp_path / "scans" / "start.nii.gz")
    return tmp_path / "scans"


def wall_of(out):
    return next(row for row in table(out, "studies") if row["region"] == "wall")


def expected_per_s(row, t1_s, tr_s=0.2):
    recovered = (1 + float(row["peak_percent"]) / 100) * (1 - np.exp(-tr_s / t1_s))
    return pytest.approx(-np.log(1 - recovered) / tr_s - 1 / t1_s, rel=1e-2)


def test_options_give_concentration_and_stay_for_later_runs(scans, tmp_path):
    out, options = tmp_path / "out", ("--pulse-sequence", "spin echo", "--tr-s", 0.2, "--flip-deg", 90, "--field-t", 3)
    assert run_command("track", scans, "-o", out, "--start", scans / "start.nii.gz", "--t1-s", 1.4, *options) == 0
    wall = wall_of(out)
    assert float(wall["delta_r1_per_s"]) == expected_per_s(wall, 1.4) and wall["concentration_mmol_l"] == ""
    assert run_here([scans], out) == []
    assert run_here([scans], out, relaxivity=4) == ["a.nii.gz"]
    assert float(wall_of(out)["concentration_mmol_l"]) == pytest.approx(float(wall["delta_r1_per_s"]) / 4, rel=1e-3)
    text = bw.report(out, figures="none").path.read_text("utf-8")
    assert "The sequence was spin echo (3 T, TR 200 ms, flip angle 90°)." in text and "relaxivity of 4 l/" in text


def test_a_manifest_names_a_map_and_a_sidecar_the_sequence_and_both_are_followed(scans, tmp_path):
    out, manifest, study = tmp_path / "out", tmp_path / "manifest.csv", mri_study()
    manifest.write_text(
        "file,subject,start,t1_map,baseline_time_points\na.nii.gz,p1,scans/start.nii.gz,scans/t1.nii,0\n"
    )
    lumen = bw.track(study.series, start=study.start).tracking.labels[0] == 1
    for t1_ms, tr_s in ((1400, 0.2), (1100, 0.2), (1100, 0.3)):
        save_volume(scans / "t1.nii", np.where(lumen, 3500, t1_ms).astype(np.float32), study.series.affine)
        (scans / "a.json").write_text(json.dumps({"ScanningSequence": "SE", "RepetitionTime": tr_s, "FlipAngle": 90}))
        run_here([scans], out, manifest=manifest)
        wall = wall_of(out)
        assert (wall["t1_source"], float(wall["delta_r1_per_s"])) == ("map", expected_per_s(wall, t1_ms / 1000, tr_s))
    assert "t1.nii" not in by_file(out)
    assert table(out, "visits")[0]["wall_delta_r1_per_s"] == wall["delta_r1_per_s"]
    (scans / "t1.nii").unlink()
    assert run_here([scans], out, manifest=manifest) == []


def test_a_run_says_why_the_wall_has_no_delta_r1(scans, tmp_path):
    out, said = tmp_path / "out", []
    run_here([scans], out, start=scans / "start.nii.gz", t1_s="bladder=1.4", **SEQUENCE)
    assert "wall=1.4" in by_file(out)["a.nii.gz"]["message"]
    run_here([scans], out, said.append, t1_s=1.4)
    assert "ΔR1" not in by_file(out)["a.nii.gz"]["message"]
    assert "Changed the T1 of 1 scan (a.nii.gz: bladder=1.4 to wall=1.4)." in said


def test_a_corrected_study_follows_a_new_t1(scans, tmp_path):
    out, study = tmp_path / "out", mri_study()
    run_here([scans], out, start=scans / "start.nii.gz", t1_s=1.4, **SEQUENCE)
    with bw.Results(out) as results:
        outline = bw.SliceOutline(1, study.start.slice, study.labels[1, study.start.slice] > 0)
        bw.outline_slice(results, scan_named(results, "a.nii.gz"), outline, reader="Ann")
    run_here([scans], out, t1_s=1.1)
    wall = wall_of(out)
    assert (wall["counts"], float(wall["delta_r1_per_s"])) == ("corrected", expected_per_s(wall, 1.1))


def test_a_script_gives_the_same_and_its_own_regions():
    simulated, corner = mri_study(), np.zeros((64, 64), bool)
    corner[30:34, 8:12] = True
    regions = [bw.RegionOutline("muscle", 0, 7, corner)]
    study = bw.track(simulated.series, start=simulated.start, regions=regions, t1_s={"Muscle": 1.2}, **SEQUENCE)
    assert study.curve("muscle").delta_r1_per_s[0] == pytest.approx(0, abs=1e-9)
    assert study.curve("wall").delta_r1_per_s is None and np.isfinite(study.curve("wall").muscle_ratio).all()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (("--t1-s", "1400"), "t1_s is in seconds"),
        (("--tr-s", "5"), "tr_s is in seconds"),
        (("--pulse-sequence", "epi"), "no pulse sequence 'epi'"),
        (("--t1-map", "none.nii"), "does not exist"),
    ],
)
def test_a_value_that_cannot_be_meant_is_refused_before_anything_is_written(scans, tmp_path, capsys, option, message):
    assert run_command("track", scans, "-o", tmp_path / "out", *option) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("counts", ["accepted", "corrected"])
def test_an_accepted_study_keeps_its_outlines_and_follows_new_times_and_a_t1(scans, tmp_path, counts):
    out = tmp_path / "out"
    run_here([scans], out, start=scans / "start.nii.gz", times_s=(0, 60, 120))
    slope = float(wall_of(out)["slope_percent_per_min"])
    with bw.Results(out) as results:
        scan = scan_named(results, "a.nii.gz")
        if counts == "corrected":
            scan = bw.remove_region(results, scan, "growth", reader="Ann")
        seen = results.study(bw.accept(results, scan, reader="Ann")).tracking.labels
    for _ in range(2):
        run_here([scans], out, method="paper", times_s=(0, 120, 240), t1_s=1.1, **SEQUENCE)
    wall = wall_of(out)
    assert (wall["review"], wall["reviewed_by"], wall["counts"]) == ("accepted", "Ann", counts)
    assert float(wall["slope_percent_per_min"]) == pytest.approx(slope / 2, rel=1e-2)
    assert float(wall["delta_r1_per_s"]) == expected_per_s(wall, 1.1)
    with bw.Results(out) as results:
        scan = scan_named(results, "a.nii.gz")
        assert np.array_equal(results.study(scan).tracking.labels, seen)
        assert [edit.action for edit in scan.edits].count("curves") == 1
        undone = bw.undo(results, scan)
        scan = bw.redo(results, undone)
        assert scan.accepted and not undone.accepted
        assert results.study(scan).times_s == (0, 120, 240)
        reopened = results.study(bw.reopen(results, scan, reader="Ann"))
        assert reopened.tracking.method == ("auto" if counts == "corrected" else "paper")


def test_a_doubtful_study_is_not_listed_as_sure(scans, tmp_path):
    corner = np.zeros(mri_study().labels.shape[1:], np.uint8)
    corner[7, 2:12, 2:12] = 1
    save_volume(tmp_path / "other.nii.gz", corner, mri_study().series.affine)
    run_here([scans / "a.nii.gz"], out := tmp_path / "out", start=tmp_path / "other.nii.gz")
    row = by_file(out)["a.nii.gz"]
    assert (row["status"], float(row["quality"])) == ("doubtful", 0)
