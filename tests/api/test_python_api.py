import pickle
import shutil
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas
import pytest
from made_up_results import add_scan
from PIL import Image
from results_folders import (
    by_file,
    clip_frames,
    mri_study,
    run_here,
    save_mri,
    save_picture,
    table,
    views,
)

import bladderwall as bw
from bladderwall.results.folder import TABLES
from bladderwall.simulation.files import save_ultrasound


def test_every_public_name_can_be_had():
    assert all(getattr(bw, name) for name in bw.__all__)
    with pytest.raises(AttributeError):
        bw.diagnose  # noqa: B018


def test_a_file_an_array_and_the_batch_give_one_answer(tmp_path):
    truth = views()[0]
    save_ultrasound(tmp_path / "a.dcm", [truth])
    [from_file] = bw.measure(bw.read(tmp_path / "a.dcm"))
    [from_grey] = bw.measure(truth.pixels, mm_per_pixel=truth.scale.x_mm)
    [from_colour] = bw.measure(np.dstack([truth.pixels] * 3), mm_per_pixel=(truth.scale.x_mm, truth.scale.y_mm))
    run_here([tmp_path / "a.dcm"], tmp_path / "out")
    in_table = float(by_file(tmp_path / "out", "frames")["a.dcm"]["bwt_mm"])
    assert [from_grey.bwt_mm, from_colour.bwt_mm, in_table] == pytest.approx([from_file.bwt_mm] * 3, abs=1e-3)
    assert from_file.bwt_mm == pytest.approx(truth.bwt_mm, abs=1.2)


def test_a_stack_with_no_scale_has_times_and_no_millimetres():
    frames = list(bw.measure(np.stack([each.pixels for each in clip_frames()]), times_s=np.arange(4) / 2))
    assert [(each.time_s, each.bwt_mm) for each in frames] == [(0, None), (0.5, None), (1, None), (1.5, None)]
    assert "no_scale" in frames[0].flags


def test_a_study_is_tracked_alike_from_files_and_from_arrays(tmp_path):
    truth = mri_study()
    save_mri(tmp_path / "a.nii.gz", tmp_path / "start.nii.gz")
    start = np.zeros(truth.labels.shape[1:], bool)
    start[truth.start.slice] = truth.start.mask
    from_files = bw.track(bw.read(tmp_path / "a.nii.gz"), start=str(tmp_path / "start.nii.gz"))
    from_arrays = bw.track(truth.series.voxels, affine=truth.series.affine, start=start)
    assert from_arrays.enhancement("anterior") == pytest.approx(from_files.enhancement("anterior"), abs=1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bw.measure(np.zeros((64, 64))), "uint8"),
        (lambda: bw.measure(np.zeros((64, 64), np.uint8), mm_per_pixel=0), "no scale"),
        (lambda: bw.measure(np.zeros((64, 64), np.uint8), method="best"), "no method"),
        (lambda: bw.measure(mri_study().series), "must be a `Clip`"),
        (lambda: bw.track(mri_study().series.voxels, start=mri_study().start), "affine"),
        (lambda: bw.track(mri_study().series, start=np.ones((3, 3))), "shape"),
        (lambda: bw.Options(jobs=0), "above zero"),
    ],
)
def test_a_wrong_call_is_refused_at_once(call, cause):
    with pytest.raises(bw.UsageError, match=cause):
        call()


@pytest.mark.parametrize("size", [0.25, (0.25, 0.25), "0,25", bw.PixelSize(0.25), bw.Scale(0.25, 0.25)])
def test_a_batch_takes_a_scale_in_every_form_and_its_folder_opens_again(tmp_path, size):
    run_here([save_picture(tmp_path / "a.png")], tmp_path / "out", mm_per_pixel=size)
    with bw.Results(tmp_path / "out") as results:
        assert results.scans()[0].regions[0].scale == bw.Scale(0.25, 0.25)


def test_a_record_that_could_not_be_read_back_is_not_saved(tmp_path):
    with bw.Results(tmp_path, create=True) as results:
        scan = add_scan(results, "a.dcm")
        with pytest.raises(bw.UsageError, match="option_size"):
            results.save(replace(scan, given=replace(scan.given, option_size=0.25)))
        assert results.scans()[0].given == scan.given


@pytest.fixture
def study(measured_once, tmp_path, monkeypatch):
    """Works in a folder with scans/, manifest.csv and out/."""
    monkeypatch.chdir(shutil.copytree(measured_once, tmp_path / "study"))


def test_tables_and_measurements_become_data_frames(study):
    with bw.Results("out") as results:
        stored = pandas.DataFrame(results.table("frames")).query("file == 'clip.dcm'")
        cells = [cell for name in TABLES for row in results.table(name) for cell in row.values()]
        with pytest.raises(bw.UsageError, match="visits"):
            results.table("visit")
    assert {type(cell) for cell in cells} == {str, int, float, type(None)}
    fresh = pandas.DataFrame(bw.measure("scans/clip.dcm"))
    assert fresh.bwt_mm.notna().any()
    np.testing.assert_allclose(fresh.bwt_mm.astype(float), stored.bwt_mm, atol=1e-3)


def test_a_volume_and_a_summary_are_those_of_the_tables(study):
    volume = bw.volume("scans/transverse.dcm", "scans/sagittal.dcm")
    assert volume.volume_ml == pytest.approx(float(table(Path("out"), "volumes")[0]["volume_ml"]), rel=1e-4)
    wall_mm = bw.summarise(bw.measure("scans/clip.dcm")).median("bwt_mm")
    assert wall_mm == pytest.approx(float(by_file(Path("out"))["clip.dcm"]["bwt_mm"]), rel=1e-4)
    with pytest.raises(bw.ScanError, match="needs a scale"):
        bw.volume("scans/picture.png", "scans/sagittal.dcm")


def test_a_correction_reaches_the_tables_when_the_folder_is_closed(study):
    with bw.Results("out") as results:
        scan = results.scan("picture.png")
        bw.set_labels(results, scan, {"subject": "p9"}, reader="Ann")
        with pytest.raises(bw.ResultsError, match="last correction"):
            bw.accept(results, scan, reader="Ann")
    assert by_file(Path("out"))["picture.png"]["subject"] == "p9"


def test_results_are_brief_at_a_prompt_pictured_in_a_notebook_and_can_be_pickled(study):
    [still] = bw.measure("scans/transverse.dcm")
    with bw.Results("out") as results:
        scan, mri = results.scan("clip.dcm"), results.study(results.scan("mri.nii.gz"))
        stored = results.frame(scan, 1)
        shown = [still, still.wall, scan, scan.outcome, mri, mri.curve("wall"), results, bw.info("scans")]
    shown += [bw.read("scans/clip.dcm"), bw.read("scans/mri.nii.gz"), bw.summarise([still]), bw.Options(jobs=1)]
    assert max(len(repr(each)) for each in shown) < 200
    for each in (still, stored, mri):
        [picture] = each._repr_mimebundle_().values()
        assert min(Image.open(BytesIO(picture)).size) > 200
    assert pickle.loads(pickle.dumps(still)).bwt_mm == still.bwt_mm


@pytest.mark.parametrize("size", [0.25, (0.25, 0.25), "0,25", bw.PixelSize(0.25), bw.Scale(0.25, 0.25)])
def test_a_scale_is_given_the_same_ways_everywhere(study, size):
    clip = bw.read("scans/picture.png")
    with bw.Results("out") as results:
        corrected = results.frame(bw.set_scale(results, results.scan("picture.png"), size, reader="Ann"), 0)
    for [still] in (bw.measure(clip, mm_per_pixel=size), bw.measure(clip.with_scale(size)), [corrected]):
        assert still.area_mm2 == pytest.approx(still.area_px / 16)


def test_numbers_from_numpy_and_pandas_correct_the_frame_that_they_name(study):
    square = [(150, 150), (300, 150), (300, 280), (150, 280)]
    with bw.Results("out") as results:
        scan = bw.correct_outline(results, results.scan("clip.dcm"), square, frame=np.int64(2), reader="Ann", sure=True)
        scan = bw.correct_outline(results, scan, None, frame=np.float64(1), region=np.int32(0), reader="Ann")
        assert results.frame(scan, np.int64(2)).area_px == pytest.approx(150 * 130, rel=0.02)
        assert [frame.status for frame in results.frames(results.scan(np.int64(scan.id)))][:3] == [
            "ok",
            "no_bladder",
            "ok",
        ]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda results, scan: bw.accept(results, "clip.dcm", reader="Ann"), "results.scan"),
        (lambda results, scan: bw.accept("results", scan, reader="Ann"), "open `bw.Results`"),
        (lambda results, scan: bw.reject(results, scan, np.nan, reader="Ann"), "`reason` must be text"),
        (lambda results, scan: results.frame(scan, 1.5), "whole number"),
        (lambda results, scan: results.scans(reading="Cy"), "Reading"),
        (lambda results, scan: bw.set_scale(results, scan, True, reader="Ann"), "mm_per_pixel"),
        (lambda results, scan: bw.correct_calipers(results, scan, [(5800, 9), (5800, 19)], reader="Ann"), "outside"),
        (
            lambda results, scan: bw.accept(results, results.scan(scan.id, reading=bw.Reading("Cy")), reader="Dee"),
            "Cy's",
        ),
        (lambda results, scan: bw.simulate_still(1, probe="convex"), "curved"),
        (lambda results, scan: bw.summarise("clip.dcm"), "measurements"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named_and_changes_nothing(study, call, cause):
    with bw.Results("out") as results:
        with pytest.raises(bw.UsageError, match=cause):
            call(results, results.scan("clip.dcm"))
        assert not results.was_changed


def test_a_copy_of_a_study_goes_on_with_its_own_scans(tmp_path):
    (tmp_path / "a/scans").mkdir(parents=True)
    bw.save_ultrasound(tmp_path / "a/scans/one.dcm", bw.simulate_still(1))
    bw.run_batch(tmp_path / "a/scans", tmp_path / "a/results", bw.Options(jobs=1))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    bw.save_ultrasound(tmp_path / "b/scans/two.dcm", bw.simulate_still(2))
    scans = bw.resume_batch(tmp_path / "b/results").scans
    assert [scan.source.path for scan in scans] == [tmp_path / "b/scans/one.dcm", tmp_path / "b/scans/two.dcm"]


def test_exported_masks_are_marked_as_outdated_until_they_are_exported_again(study):
    note = bw.export("out", "masks").with_name("masks IS OUTDATED.txt")
    with bw.Results("out") as results:
        bw.reject(results, results.scan("clip.dcm"), "Duplicate", reader="Ann")
    assert note.exists()
    bw.export("out", "masks")
    assert not note.exists()
