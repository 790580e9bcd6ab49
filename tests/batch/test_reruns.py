"""A second run does only what is new or changed, and follows inputs that have moved."""

import os
import shutil
from importlib.resources import files

import numpy as np
import pytest
from results_folders import by_file, run_here, save_picture, scan_named

from bladderwall.batch.run import register, resume_batch
from bladderwall.corrections.history import accept
from bladderwall.corrections.ultrasound import correct_calipers
from bladderwall.errors import ScanError
from bladderwall.results.sources import open_clip
from bladderwall.results.store import Store
from bladderwall.scale import PixelSize

CALIPERS = np.float32([[590, 240], [590, 260]])


@pytest.fixture
def study(tmp_path):
    """Two measured pictures, of which a.png has its wall corrected to 5 mm."""
    scans, out = tmp_path / "study" / "scans", tmp_path / "study" / "out"
    save_picture(scans / "a.png")
    save_picture(scans / "b.png", 1)
    run_here([scans], out, mm_per_pixel=PixelSize(0.25))
    with Store(out) as results:
        correct_calipers(results, scan_named(results, "a.png"), CALIPERS, reader="ann")
    return scans, out


def corrected(out):
    return {file: row["code"] for file, row in by_file(out).items() if row["bwt_mm"] == "5"}


def test_only_what_is_new_is_done_and_the_scale_is_remembered(study):
    scans, out = study
    os.utime(scans / "a.png", (0, 0))
    save_picture(scans / "c.png", 2)
    assert run_here([scans], out) == ["c.png"]
    assert [row["scale_source"] for row in by_file(out).values()] == ["option", "option", ""]
    written = (out / "frames.csv").stat().st_mtime_ns
    assert run_here([scans], out) == []
    assert (out / "frames.csv").stat().st_mtime_ns == written
    assert corrected(out) == {"a.png": "F0001"}


def test_another_method_or_model_does_all_again_and_keeps_the_correction(study, tmp_path):
    scans, out = study
    model = tmp_path / "mine.onnx"
    model.write_bytes((files("bladderwall.models") / "lumen.onnx").read_bytes())
    for options in ({"method": "paper"}, {"method": "paper", "models": (model,), "kind": "ultrasound"}):
        assert run_here([scans], out, **options) == ["a.png", "b.png"]
        assert run_here([scans], out, **options) == []
    assert by_file(out)["b.png"]["models"].startswith("lumen:")
    assert corrected(out) == {"a.png": "F0001"}


def test_new_labels_need_no_measuring_and_a_new_scale_does(study, tmp_path):
    scans, out = study
    (tmp_path / "manifest.csv").write_text("file,subject,mm_per_pixel\na.png,p1,\nb.png,p2,0.3\nc.png,p3,\n")
    lines = []
    assert run_here([scans], out, lines.append, manifest=tmp_path / "manifest.csv") == ["b.png"]
    assert [(row["subject"], row["mm_per_pixel_x"]) for row in by_file(out).values()] == [("p1", "0.25"), ("p2", "0.3")]
    assert "c.png" in lines[1]
    run_here([scans], out)
    assert [row["subject"] for row in by_file(out).values()] == ["p1", "p2"]
    (tmp_path / "manifest.csv").write_text("file,subject\na.png,p2\n")
    run_here([scans], out, manifest=tmp_path / "manifest.csv")
    assert [(row["subject"], row["mm_per_pixel_x"]) for row in by_file(out).values()] == [("p2", "0.25"), ("p2", "0.3")]


def test_forgetting_drops_options_and_keeps_corrections(study):
    scans, out = study
    assert run_here([scans], out, forget=True) == ["a.png", "b.png"]
    assert [(row["bwt_mm"], row["flags"].count("no_scale")) for row in by_file(out).values()] == [("", 1), ("", 1)]
    run_here([scans], out, mm_per_pixel=PixelSize(0.25))
    assert corrected(out) == {"a.png": "F0001"}


def test_a_moved_and_renamed_input_keeps_its_code_result_and_correction(study, tmp_path):
    scans, out = study
    moved = scans.rename(tmp_path / "elsewhere")
    (moved / "a.png").rename(moved / "z.png")
    assert run_here([moved], out) == []
    assert (list(by_file(out)), corrected(out)) == (["b.png", "z.png"], {"z.png": "F0001"})
    assert {f"overlays/{path.name}" for path in (out / "overlays").iterdir()} == {
        r["overlay"] for r in by_file(out).values()
    }


def test_corrections_follow_the_pixels_when_two_files_swap_names(study):
    scans, out = study
    (scans / "a.png").rename(scans / "spare")
    (scans / "b.png").rename(scans / "a.png")
    (scans / "spare").rename(scans / "b.png")
    assert run_here([scans], out) == []
    assert (list(by_file(out)), corrected(out)) == (["a.png", "b.png"], {"b.png": "F0001"})


def test_a_changed_input_is_measured_afresh_and_its_corrections_wait_for_the_old_pixels(study):
    scans, out = study
    save_picture(scans / "a.png", 9)
    lines = []
    assert run_here([scans], out, lines.append, mm_per_pixel=PixelSize(0.25)) == ["a.png"]
    assert corrected(out) == {}
    assert "input_changed" in by_file(out)["a.png"]["flags"]
    assert "a.png has changed" in lines[0]
    save_picture(scans / "a.png")
    assert run_here([scans], out) == []
    assert (list(by_file(out)), corrected(out)) == (["a.png", "b.png"], {"a.png": "F0001"})


def test_a_deleted_input_keeps_its_results_and_is_flagged(study):
    scans, out = study
    (scans / "a.png").unlink()
    run_here([scans], out)
    assert corrected(out) == {"a.png": "F0001"}
    assert "input_missing" in by_file(out)["a.png"]["flags"]
    with Store(out) as results, pytest.raises(ScanError, match="moved or deleted"):
        open_clip(results, scan_named(results, "a.png"))


def test_another_folders_file_of_the_same_name_is_another_scan_and_a_copy_too(study, tmp_path):
    scans, out = study
    other = save_picture(tmp_path / "other" / "a.png", 5).parent
    shutil.copy(scans / "a.png", other / "copy.png")
    run_here([other], out)
    assert (list(by_file(out)), corrected(out)) == (["a.png", "b.png", "copy.png", "other/a.png"], {"a.png": "F0001"})
    assert run_here([other], out) == run_here([scans], out) == []
    assert len(by_file(out)) == 4


def test_scans_are_found_again_after_moving_together_with_the_results(study, tmp_path):
    moved = (tmp_path / "study").rename(tmp_path / "moved")
    with Store(moved / "out") as results:
        assert open_clip(results, scan_named(results, "a.png")).frame_count == 1


def test_a_deleted_overlay_is_drawn_again_without_measuring(study):
    scans, out = study
    shutil.rmtree(out / "overlays")
    assert run_here([scans], out) == []
    assert all((out / row["overlay"]).exists() for row in by_file(out).values())


def test_registering_lists_the_inputs_and_resuming_measures_them(tmp_path):
    scans, out = save_picture(tmp_path / "scans" / "a.png").parent, tmp_path / "scans" / "out"
    register([scans], out)
    assert by_file(out)["a.png"]["status"] == "pending"
    assert resume_batch(out).statuses == {"ok": 1}
    assert resume_batch(out).unchanged == 1


def test_a_scan_that_was_accepted_with_no_scale_gets_its_wall_with_its_first(tmp_path):
    save_picture(tmp_path / "scans" / "a.png")
    run_here([tmp_path / "scans"], out := tmp_path / "out")
    with Store(out) as results:
        accept(results, results.scan("a.png"), reader="Ann")
    run_here([tmp_path / "scans"], out, mm_per_pixel=PixelSize.of(0.25))
    assert by_file(out)["a.png"]["review"] == "unreviewed"
    assert float(by_file(out)["a.png"]["bwt_mm"]) > 1
