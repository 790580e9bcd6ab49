from dataclasses import replace

import nibabel
import numpy as np
import pytest
from mri_folders import exam_folder
from results_folders import (
    InProcess,
    by_file,
    mri_study,
    run_command,
    run_here,
    save_mri,
    save_picture,
    scan_named,
    table,
)

from bladderwall.batch.plan import Options
from bladderwall.batch.run import run_batch
from bladderwall.corrections.history import redo, undo
from bladderwall.corrections.mri import outline_slice
from bladderwall.errors import UsageError
from bladderwall.figures import mri as figures
from bladderwall.mri.records import REGIONS
from bladderwall.pipeline import mri as mri_job
from bladderwall.reading.files import read
from bladderwall.results.store import Store
from bladderwall.scans import SliceOutline
from bladderwall.simulation.files import save_volume
from bladderwall.simulation.mri import simulate_study


@pytest.fixture
def scans(tmp_path, monkeypatch):
    """A study with its start outline beside it. In this process its pictures, which are slow, are left blank."""
    for module in (figures, mri_job):
        monkeypatch.setattr(module, "study_pictures", lambda *_: {"montage.png": b""})
    (tmp_path / "scans").mkdir()
    save_mri(tmp_path / "scans" / "a.nii.gz", tmp_path / "scans" / "start.nii.gz")
    return tmp_path / "scans"


def wall_curve(out, column):
    return [float(row[column]) for row in table(out, "curves") if row["region"] == "wall"]


def test_track_writes_curves_pictures_and_masks_on_the_inputs_grid(scans, tmp_path):
    out = tmp_path / "out"
    truth = simulate_study(46, time_points=3, size=64, slices=14, pixel_mm=2.2, slice_mm=7, wall_mm=6.5)  # has a growth
    save_mri(scans / "a.nii.gz", scans / "start.nii.gz", truth)
    options = "--start", scans / "start.nii.gz", "--times", "0,30,90", "--baseline", "1"
    assert run_command("track", scans, "-o", out, *options) == 0
    assert list(by_file(out)) == ["a.nii.gz"]
    assert [row["region"] for row in table(out, "studies")] == [*REGIONS, "growth"]
    assert wall_curve(out, "time_s") == [0, 30, 90]
    assert wall_curve(out, "enhancement_percent")[1] == 0
    assert len(list((out / "overlays").glob("*.png"))) == 4

    assert run_command("export", out, "--to", "masks") == 0
    mask = nibabel.load(out / "masks" / "a.nii.gz")
    labels = np.asarray(mask.dataobj).T
    assert np.allclose(mask.affine, truth.series.affine, atol=1e-3)
    assert (labels.shape, set(np.unique(labels))) == (truth.labels.shape, {0, 1, 2, 3})
    assert np.array_equal(labels[0, truth.start.slice] > 0, truth.start.mask)


def test_studies_that_cannot_be_tracked_say_why_and_the_rest_carry_on(scans, tmp_path):
    series = mri_study().series
    for k, name in enumerate("bcd", 1):
        save_volume(scans / f"{name}.nii.gz", series.voxels + k, series.affine)
    save_volume(tmp_path / "empty.nii.gz", np.zeros(series.voxels.shape[1:], np.uint8), series.affine)
    save_picture(scans / "e.png")
    rows = "a.nii.gz,scans/start.nii.gz,\nb.nii.gz,empty.nii.gz,\nc.nii.gz,,\nd.nii.gz,scans/start.nii.gz,0 10\n"
    (tmp_path / "manifest.csv").write_text(f"file,start,times_s\n{rows}")
    run_here([scans], tmp_path / "out", kind="mri", manifest=tmp_path / "manifest.csv")
    found = table(tmp_path / "out", "files")
    assert [row["status"] for row in found] == ["ok", "failed", "ok", "failed", "skipped"]
    for row, cause in zip(found[1:], ("empty", "", "3 time points, but 2", "bladderwall measure"), strict=True):
        assert cause in row["message"]
    assert run_here([scans], tmp_path / "out", kind="ultrasound") == ["e.png"]
    assert by_file(tmp_path / "out")["a.nii.gz"]["status"] == "ok"


def test_a_study_outlasts_its_start_file(scans, tmp_path):
    run_here([scans], tmp_path / "out", start=scans / "start.nii.gz")
    volumes_ml = wall_curve(tmp_path / "out", "volume_ml")
    (scans / "start.nii.gz").unlink()
    assert run_here([scans], tmp_path / "out") == []
    assert run_here([scans], tmp_path / "out", times_s=(0, 5, 10)) == ["a.nii.gz"]
    assert wall_curve(tmp_path / "out", "volume_ml") == volumes_ml


def test_one_start_for_several_studies_is_a_wrong_call(scans, tmp_path):
    save_volume(scans / "b.nii.gz", mri_study().series.voxels, mri_study().series.affine)
    with pytest.raises(UsageError, match=r"a\.nii\.gz, b\.nii\.gz"):
        run_here([scans], tmp_path / "out", start=scans / "start.nii.gz")
    assert not (tmp_path / "out").exists()


def test_a_start_and_a_correction_made_in_review_outlast_a_run_with_another_baseline(scans, tmp_path):
    out, truth = tmp_path / "out", mri_study()
    run_here([scans / "a.nii.gz"], out)
    fix = SliceOutline(2, truth.start.slice, np.roll(truth.labels[2, truth.start.slice] > 0, 2, axis=0))
    with Store(out) as results:
        scan = outline_slice(results, scan_named(results, "a.nii.gz"), truth.start, reader="ann")
        assert (scan.status, scan.corrected) == ("ok", True)
        assert not undo(results, scan).corrected
        outline_slice(results, redo(results, results.scan(scan.id)), fix, reader="ann")
        assert run_here([scans / "a.nii.gz"], out) == []
        run_here([scans / "a.nii.gz"], out, baseline=(1,))
        assert np.array_equal(results.study(results.scan(scan.id)).tracking.labels[2, fix.slice] > 0, fix.mask)
    assert {row["counts"] for row in table(out, "curves")} == {"corrected"}
    assert wall_curve(out, "enhancement_percent")[1] == 0
    assert wall_curve(out, "volume_ml") != wall_curve(out, "auto_volume_ml")


@pytest.mark.parametrize("wrong", [{"times_s": "0,5"}, {"baseline": 9}])
def test_a_setting_that_does_not_fit_loses_nothing_and_is_not_remembered(scans, tmp_path, wrong):
    out, start, said = tmp_path / "out", scans / "start.nii.gz", []
    run_here([scans], out, start=start, **wrong)
    with Store(out) as results:
        assert results.scan(1).outcome.cause == "setting"
    run_here([scans], out)
    assert by_file(out)["a.nii.gz"]["status"] == "ok"
    run_here([scans], out, times_s="0,30,90", baseline=1)
    before = table(out, "curves")
    [failed] = run_batch([scans], out, Options(t1_s=1.4, **wrong), notify=said.append, workers=InProcess()).failed
    assert "earlier result and settings stay" in failed.outcome.advice and "Changed" not in "".join(said)
    assert table(out, "curves") == before and run_here([scans], out) == []


@pytest.mark.parametrize("fault", ["empty", "damaged"])
def test_a_start_that_cannot_be_used_is_not_remembered(scans, tmp_path, fault):
    out, start, series = tmp_path / "out", tmp_path / "wrong.nii.gz", mri_study().series
    save_volume(start, np.zeros(series.voxels.shape[1:], np.uint8), series.affine)
    if fault == "damaged":
        start.write_bytes((scans / "start.nii.gz").read_bytes()[:-40])
    [failed] = run_batch([scans / "a.nii.gz"], out, Options(start=start, baseline=1), workers=InProcess()).failed
    assert failed.outcome.cause == "start_outline" and "not kept" in failed.outcome.advice
    run_here([scans / "a.nii.gz"], out)
    assert by_file(out)["a.nii.gz"]["status"] == "ok"
    assert wall_curve(out, "enhancement_percent")[1] == 0


def test_a_wrong_setting_that_the_folder_holds_already_names_the_way_out(scans, tmp_path):
    run_here([scans], out := tmp_path / "out", start=scans / "start.nii.gz")
    with Store(out) as results:
        results.save(replace(scan := results.scan(1), given=replace(scan.given, times_s=(0, 5))))
    [failed] = run_batch([scans], out, workers=InProcess()).failed
    assert "--forget" in failed.outcome.advice and by_file(out)["a.nii.gz"]["status"] == "ok"


def test_a_series_that_is_not_there_is_not_remembered(scans, tmp_path):
    out = exam_folder(tmp_path)
    run_here([scans], out, series=2)
    before = table(out, "curves")
    assert run_here([scans], out, series=9) == ["exam"]
    assert table(out, "curves") == before and run_here([scans], out) == []


def test_a_series_cannot_be_chosen_in_a_file_that_holds_one(scans, tmp_path):
    with pytest.raises(UsageError, match="no series 'water'"):
        run_here([scans], tmp_path / "out", series="water")
    with pytest.raises(UsageError, match="no series 2"):
        read(scans / "a.nii.gz", series=2)
    assert read(scans / "a.nii.gz", series=1).name == "a.nii.gz"


def test_a_run_says_why_a_study_is_doubtful_until_it_is_corrected(scans, tmp_path, capsys):
    study, out = mri_study(), tmp_path / "out"
    corner = np.zeros(study.labels.shape[1:], np.uint8)
    corner[study.start.slice, 2:10, 2:10] = 1
    save_volume(tmp_path / "corner.nii.gz", corner, study.series.affine)
    run_here([scans], out, start=tmp_path / "corner.nii.gz")
    run_command("track", scans, "-o", out)
    said = capsys.readouterr().err
    assert "another organ" in said and "--forget" in said
    with Store(out) as results:
        assert outline_slice(results, scan_named(results, "a.nii.gz"), study.start, reader="Ann").status == "ok"
    run_command("track", scans, "-o", out)
    said = capsys.readouterr().err
    assert "1 measured" in said and "organ" not in said and "bladder_elsewhere" not in said
