"""One scan gives the same values any way up, through a frame grabber and in a window. A photo gives none."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from results_folders import by_file, run_here, table, views

from bladderwall.corrections.history import accept
from bladderwall.corrections.ultrasound import correct_calipers, correct_outline, outline_at
from bladderwall.errors import ScanError
from bladderwall.methods import Method
from bladderwall.pipeline.ultrasound import prepare
from bladderwall.results.records import Given
from bladderwall.results.store import Store
from bladderwall.scale import Scale
from bladderwall.scans import Box, Clip
from bladderwall.simulation.capture import photographed
from bladderwall.simulation.ultrasound import simulate_still
from bladderwall.training.custom.collecting import reviewed_pictures
from bladderwall.ultrasound.records import rescaled
from bladderwall.ultrasound.ruler import find_ruler
from bladderwall.ultrasound.screen import find_screen
from bladderwall.ultrasound.upright import Upright
from bladderwall.vocabulary import Cause, Flag

PUT_PROBE_AT = {"bottom": np.flipud, "left": np.transpose, "right": lambda pixels: np.fliplr(pixels.T)}
each_side = pytest.mark.parametrize("probe", PUT_PROBE_AT)


def turned(pixels, probe):
    return np.ascontiguousarray(PUT_PROBE_AT[probe](pixels))


def measured(pixels, scale=None):
    prepared = prepare(Clip.from_array(pixels, scale=scale or views()[0].scale), Given())
    return list(prepared.measurer(Method()).run())


@cache
def plain():
    return measured(views()[0].pixels)[0]


def assert_like_plain(found):
    assert found.area_mm2 == pytest.approx(plain().area_mm2, rel=0.03)
    assert found.bwt_mm == pytest.approx(plain().bwt_mm, abs=0.2)
    assert found.wall_depth_mm == pytest.approx(plain().wall_depth_mm, abs=1)


@each_side
@given(x=st.integers(0, 6), y=st.integers(0, 4))
def test_points_and_boxes_follow_their_pixels(probe, x, y):
    pixels, upright = np.arange(35, dtype=np.uint8).reshape(5, 7), Upright(probe, 7, 5)
    point, box = np.float32([[x, y]]), Box(0, y, x + 1, 5)
    [(column, row)] = upright.points(point).astype(int)
    assert upright.picture(pixels)[row, column] == pixels[y, x]
    assert np.array_equal(upright.points_back(upright.points(point)), point)
    assert set(upright.box(box).crop(upright.picture(pixels)).flat) == set(box.crop(pixels).flat)
    assert upright.box_back(upright.box(box)) == box


@each_side
def test_a_turned_scan_gives_the_upright_values_on_its_own_grid(probe):
    pixels = turned(views()[0].pixels, probe)
    [found] = measured(pixels)
    assert_like_plain(found)
    upright = Upright.of(probe, pixels).measurement(found)
    assert upright.outline == pytest.approx(plain().outline, abs=0.01)
    assert upright.wall.sites[1].wall == pytest.approx(plain().wall.sites[1].wall, abs=0.01)


def test_a_sideways_scan_keeps_each_scale_with_its_axis():
    scan = views()[0]
    pixels = turned(cv2.resize(scan.pixels, None, fx=1, fy=1.5), "left")
    scale = Scale(scan.scale.y_mm / 1.5, scan.scale.x_mm)
    [found] = measured(pixels, scale)
    assert_like_plain(found)
    deeper = rescaled(found, scale, replace(scale, x_mm=2 * scale.x_mm), "left")
    assert deeper.wall_depth_mm == pytest.approx(2 * found.wall_depth_mm)


@each_side
def test_a_turned_ruler_gives_the_scale(probe):
    scan = views()[0]
    pixels = turned(scan.pixels, probe)
    [ruler] = prepare(Clip.from_array(pixels), Given()).rulers
    assert ruler.tick_mm(scan.scale) == pytest.approx(10, rel=0.01)
    assert ruler.tick_mm(ruler.scale(10, pixel_aspect=2)) == pytest.approx(10)
    assert all(tick.crop(pixels).max() >= 200 for tick in ruler.tick_boxes)
    assert len(ruler.ticks) == len(find_ruler(scan.pixels).ticks)


@each_side
def test_a_change_of_depth_is_seen_in_a_turned_clip(probe):
    pixels = views()[0].pixels
    zoom = np.array([[0.75, 0, pixels.shape[1] / 8], [0, 0.75, 10]])
    frames = [pixels] * 2 + [cv2.warpAffine(pixels, zoom, pixels.shape[::-1])] * 6
    first, *_, last = measured(np.stack([turned(frame, probe) for frame in frames]))
    assert first.area_mm2 and last.area_mm2 is None and Flag.DEPTH_CHANGED in last.flags


def test_a_clip_that_starts_blank_is_turned_all_the_same():
    pixels = turned(views()[0].pixels, "bottom")
    screen = find_screen(Clip.from_array(np.stack([0 * pixels] * 4 + [pixels] * 8)))
    assert [region.probe for region in screen.clip.regions] == ["bottom"]


@each_side
def test_a_turned_dual_screen_gives_the_upright_volume(probe, tmp_path):
    dual = np.hstack([view.pixels for view in views()])
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in" / "a.png"), dual)
    cv2.imwrite(str(tmp_path / "in" / "b.png"), turned(dual, probe))
    (tmp_path / "manifest.csv").write_text("file,subject,view\na.png,a,transverse\nb.png,b,transverse\n")
    run_here(
        [tmp_path / "in"], tmp_path / "out", mm_per_pixel=views()[0].scale.x_mm, manifest=tmp_path / "manifest.csv"
    )
    upright, other = (float(row["volume_ml"]) for row in table(tmp_path / "out", "volumes"))
    assert other == pytest.approx(upright, rel=0.01)


@each_side
def test_corrections_and_training_follow_the_turn(probe, tmp_path):
    cv2.imwrite(str(tmp_path / "scan.png"), turned(views()[0].pixels, probe))
    run_here([tmp_path / "scan.png"], tmp_path / "out", mm_per_pixel=views()[0].scale.x_mm)
    with Store(tmp_path / "out") as results:
        [scan] = results.scans()
        found = results.frame(scan, 0)
        scan = outline_at(results, scan, tuple(found.outline.mean(axis=0)), reader="ann")
        assert_like_plain(results.frame(scan, 0))
        scan = correct_outline(results, scan, found.outline, reader="ann")
        assert_like_plain(results.frame(scan, 0))
        ends = found.wall.sites[1].wall
        scan = correct_calipers(results, scan, ends[::-1], reader="ann")
        assert_like_plain(results.frame(scan, 0))
        assert results.frame(scan, 0).wall.sites[1].wall == pytest.approx(ends)
        accept(results, scan, reader="ann")
        [example] = (case.data for case in reviewed_pictures(results, walls=True))
    assert np.array_equal(example.pixels, views()[0].pixels)
    assert (example.lumen != views()[0].lumen).sum() < 0.1 * example.lumen.sum()
    assert np.mean(example.wall.edges, axis=1) == pytest.approx(plain().wall.sites[1].wall, abs=1)


def test_a_scan_that_may_be_upside_down_is_flagged_and_left_as_it_is(monkeypatch):
    monkeypatch.setattr("bladderwall.ultrasound.screen._THEN_UPRIGHT", 1.0)
    [region] = find_screen(Clip.from_array(turned(views()[0].pixels, "bottom"))).clip.regions
    assert (region.probe, region.flags) == ("top", (Flag.PROBE_SIDE_UNSURE,))


def test_a_frame_grabbers_black_changes_nothing():
    pixels = views()[0].pixels
    [found] = measured((pixels * 0.85 + np.random.default_rng(0).normal(20, 2.5, pixels.shape)).astype(np.uint8))
    assert_like_plain(found)


@pytest.mark.parametrize("level", [0, 50, 240])
def test_a_viewers_window_changes_nothing(level):
    [found] = measured(np.pad(views()[0].pixels, ((150, 100), (500, 300)), constant_values=level))
    assert_like_plain(found)


def test_a_photo_that_is_not_refused_for_sure_is_flagged():
    [found] = measured(photographed(np.random.default_rng(7), views()[0].pixels)[0])
    assert Flag.PERHAPS_PHOTO in found.flags


def test_a_photo_is_refused_by_name(tmp_path):
    photo, _ = photographed(np.random.default_rng(3), views()[0].pixels)
    with pytest.raises(ScanError, match="photo of a screen") as refusal:
        measured(photo)
    assert refusal.value.cause == Cause.PHOTO
    cv2.imwrite(str(tmp_path / "photo.png"), photo)
    run_here([tmp_path / "photo.png"], tmp_path / "out", mm_per_pixel=0.3)
    assert by_file(tmp_path / "out")["photo.png"]["status"] == "failed"
    assert not list(tmp_path.glob("out/overlays/*"))


def linear_regions(way):
    # The network takes the last of these for upside down, and the black urine's edge makes its field seem to spread.
    pictures = (linear_picture(seed)[::way].copy() for seed in (*range(30), 20136))
    return [region for picture in pictures for region in find_screen(Clip.from_array(picture)).clip.regions]


@cache
def linear_picture(seed):
    return simulate_still(seed, probe="linear").pixels


def test_upright_scans_from_a_linear_probe_are_never_turned():
    assert {region.probe for region in linear_regions(1)} == {"top"}


def test_upside_down_scans_from_a_linear_probe_are_turned_or_flagged():
    assert sum(region.probe == "top" and not region.flags for region in linear_regions(-1)) <= 3
