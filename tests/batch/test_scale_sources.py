import cv2
import pytest
from results_folders import VOLUME_ML, by_file, run_here, save_picture, scan_named, table, views
from ruler_scans import save_with_ruler

from bladderwall.corrections.rulers import confirm_ruler, scans_with_like_ruler, share_ruler
from bladderwall.results.store import Store
from bladderwall.scale import PixelSize
from bladderwall.simulation.files import save_ultrasound


@pytest.fixture
def scans(tmp_path):
    """Two zooms of one scanner, another scanner's ruler, and no ruler."""
    save_with_ruler(tmp_path / "scans" / "a.png", 32)
    save_with_ruler(tmp_path / "scans" / "b.png", 40)
    save_with_ruler(tmp_path / "scans" / "unlike.png", 32, (12, 5, 5))
    return save_picture(tmp_path / "scans" / "none.png").parent


def scales(out):
    return [round(float(row["mm_per_pixel_y"] or 0), 3) for row in by_file(out).values()]


def test_a_ruler_is_only_proposed_until_its_ticks_are_given_a_value(scans, tmp_path):
    out = tmp_path / "out"
    run_here([scans], out)
    assert scales(out) == [0, 0, 0, 0]
    assert "--ruler-tick-mm" in by_file(out)["a.png"]["message"]
    assert "--mm-per-pixel" in by_file(out)["none.png"]["message"]
    run_here([scans], out, ruler_tick_mm=8)
    assert scales(out) == [0.25, 0.2, 0, 0]
    assert "ruler_unconfirmed" in by_file(out, "frames")["unlike.png"]["flags"]
    assert run_here([scans], out, ruler_tick_mm=8) == []


def test_a_ruler_confirmed_in_review_is_offered_for_its_like_and_can_be_put_right(scans, tmp_path):
    run_here([scans], tmp_path / "out")
    with Store(tmp_path / "out") as results:
        for tick_mm in (10, 8):
            first = confirm_ruler(results, scan_named(results, "a.png"), tick_mm, reader="ann", sure=True)
            [like] = share_ruler(results, first, replace=True, reader="ann")
            assert like.regions[0].scale.y_mm == pytest.approx(tick_mm / 40, rel=0.005)
        assert scans_with_like_ruler(results, first) == []


def test_the_option_fills_in_and_only_the_manifest_overrules_a_files_scale(tmp_path):
    scans = save_picture(tmp_path / "scans" / "c.png").parent
    save_ultrasound(scans / "a.dcm", views()[:1])
    save_ultrasound(scans / "b.dcm", views()[1:])
    (tmp_path / "manifest.csv").write_text("file,mm_per_pixel\nb.dcm,0.4\n")
    run_here([scans], tmp_path / "out", manifest=tmp_path / "manifest.csv", mm_per_pixel=PixelSize(0.3))
    assert scales(tmp_path / "out") == [round(views()[0].scale.y_mm, 3), 0.4, 0.3]
    assert [row["scale_source"] for row in table(tmp_path / "out", "files")] == ["regions", "manifest", "option"]


def test_a_dual_screen_picture_gives_a_volume_with_no_manifest(tmp_path):
    cv2.imwrite(str(tmp_path / "both.png"), cv2.hconcat([view.pixels for view in views()]))
    run_here([tmp_path / "both.png"], tmp_path / "out", mm_per_pixel=PixelSize(views()[0].scale.x_mm))
    assert [row["region"] for row in table(tmp_path / "out", "frames")] == ["0", "1"]
    [row] = table(tmp_path / "out", "volumes")
    assert float(row["volume_ml"]) == pytest.approx(VOLUME_ML, rel=0.15)
