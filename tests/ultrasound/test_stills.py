from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

import bladderwall as bw
from bladderwall.contours.outlines import from_mask, to_mask
from bladderwall.errors import UsageError
from bladderwall.evaluation.shapes import dice
from bladderwall.methods import Method
from bladderwall.models import shipped
from bladderwall.scale import Scale
from bladderwall.scans import Clip
from bladderwall.simulation.ultrasound import simulate_still, simulate_views
from bladderwall.ultrasound.frame import with_calipers, with_outline, with_outline_at
from bladderwall.ultrasound.measuring import Measurer
from bladderwall.ultrasound.screen import find_screen


@cache
def plain_scan():
    return simulate_views(3, volume_ml=200)[0]


def measure(pixels, scale, settings=None):
    (result,) = Measurer(Clip.from_array(pixels, scale=scale), settings).run()
    return result


def region_of(scan):
    return Clip.from_array(scan.pixels, scale=scan.scale).regions[0]


def layered_disc(wall_mm, mm=0.2):
    """A clean round bladder with one bright wall and even tissue round it, in a rectangle of speckle."""
    random, (rows, columns) = np.random.default_rng(0), np.mgrid[:600, :600]
    beyond_mm = np.hypot(rows - 300, columns - 300) * mm - 28
    speckle = cv2.resize(random.normal(0, 20, (200, 60)), (600, 600)) * (beyond_mm > 12)
    pixels = np.select([beyond_mm < 0, beyond_mm < wall_mm], [20, 220], 110) + speckle + random.normal(0, 3, rows.shape)
    return np.pad(pixels.astype(np.uint8), 40), Scale(mm, mm)


def test_simulated_bladders_are_outlined_and_their_walls_measured():
    scans = [simulate_still(seed) for seed in range(16)]
    results = [measure(scan.pixels, scan.scale) for scan in scans]
    pairs = zip(results, scans, strict=True)
    overlaps = [dice(to_mask(r.vouched().outline, *s.pixels.shape), s.lumen) for r, s in pairs]
    errors = [r.bwt_mm - s.bwt_mm for r, s in zip(results, scans, strict=True) if r.wall]
    assert np.mean(overlaps) > 0.96
    assert len(errors) >= 14
    assert np.sqrt(np.mean(np.square(errors))) < 0.3


def test_an_obstructed_wall_is_measured_beyond_the_papers_limit():
    scan = next(scan for scan in map(simulate_still, range(100)) if scan.bwt_mm > 10)
    assert measure(scan.pixels, scan.scale).bwt_mm == pytest.approx(scan.bwt_mm, rel=0.1)


def test_a_linear_probe_gives_the_detrusor_at_three_sites():
    scans = [scan for seed in range(10) if (scan := simulate_still(seed, probe="linear")).layers_resolved]
    results = [(measure(scan.pixels, scan.scale), scan) for scan in scans]
    layered = [(result, scan) for result, scan in results if result.dwt_mm]
    assert len(layered) >= 0.8 * len(scans)
    for result, scan in layered:
        assert result.dwt_mm == pytest.approx(scan.dwt_mm, abs=0.2)
        assert "front_wall_only" in result.flags
    assert sum(all(site and site.dwt_mm for site in result.wall.sites) for result, _ in layered) >= len(layered) / 2


def test_a_reverberation_under_the_wall_is_not_taken_for_its_inner_edge(shared_data):
    (result,) = bw.measure(bw.read(shared_data / "ultrasound/phantom-linear/images/210.dcm"))
    assert (result.bwt_mm, result.dwt_mm) == pytest.approx((4.28, 2.83), abs=0.25)


def test_an_outline_that_takes_in_a_dark_detrusor_is_doubtful():
    scan = simulate_still(103510)
    result = measure(scan.pixels, scan.scale)
    assert result.status == "doubtful"
    assert "line_in_lumen" in result.flags


@pytest.mark.parametrize("slip", [lambda mm: mm / 10, lambda mm: 1 / mm], ids=["centimetres", "pixels a millimetre"])
def test_a_scale_that_was_typed_in_another_unit_makes_the_result_doubtful(slip):
    scan = plain_scan()
    (result,) = bw.measure(scan.pixels, mm_per_pixel=min(slip(scan.scale.x_mm), 5))
    assert (result.status, result.area_mm2) == ("doubtful", None)
    assert "unlikely_scale" in result.flags


def test_a_nearly_empty_bladder_is_no_reason_to_doubt_the_scale():
    scan = plain_scan()
    region = Clip.from_array(scan.pixels).regions[0].offered(scan.scale, "option")
    small = np.argwhere(scan.lumen).mean(axis=0)[::-1] + np.array([(0, 0), (8, 0), (8, 5), (0, 5)]) / scan.scale.x_mm
    assert "unlikely_scale" not in with_outline(scan.pixels, region, measure(scan.pixels, None), small, Method()).flags


@pytest.mark.parametrize("seed", [20033, 22933, 22869], ids=["reverberation", "bright reverberation", "no layers"])
def test_a_thick_wall_whose_edge_misleads_gets_its_true_thickness_or_none(seed):
    scan = simulate_still(seed)
    assert measure(scan.pixels, scan.scale).bwt_mm in (None, pytest.approx(scan.bwt_mm, abs=1))


def test_a_detrusor_thinner_than_the_pulse_is_left_empty():
    scan = next(scan for scan in map(simulate_still, range(100)) if scan.dwt_mm < 0.7 and scan.frequency_mhz < 3.2)
    result = measure(scan.pixels, scan.scale)
    assert result.dwt_mm is None
    assert "layers_unresolved" not in result.flags


@pytest.mark.parametrize("stretch", [(1.5, 1.0), (1.0, 1.4), (0.7, 0.7)])
def test_the_shape_of_the_pixels_does_not_change_the_result(stretch):
    scan = plain_scan()
    pixels = cv2.resize(scan.pixels, None, fx=stretch[0], fy=stretch[1], interpolation=cv2.INTER_AREA)
    plain = measure(scan.pixels, scan.scale)
    result = measure(pixels, Scale(scan.scale.x_mm / stretch[0], scan.scale.y_mm / stretch[1]))
    assert result.area_mm2 == pytest.approx(plain.area_mm2, rel=0.02)
    assert result.bwt_mm == pytest.approx(plain.bwt_mm, abs=0.2)


def test_a_tilted_wall_is_measured_square_to_itself():
    scan = plain_scan()
    turn = cv2.getRotationMatrix2D(np.argwhere(scan.lumen).mean(axis=0)[::-1].tolist(), 30, 1)
    result = measure(cv2.warpAffine(scan.pixels, turn, scan.pixels.shape[::-1]), scan.scale)
    across, down = result.wall.sites[1].wall[1] - result.wall.sites[1].wall[0]
    assert abs(across) > 0.15 * down
    assert np.hypot(across, down) * scan.scale.x_mm == pytest.approx(result.bwt_mm, rel=0.01)
    assert result.bwt_mm == pytest.approx(scan.bwt_mm, abs=0.25)


def test_depth_runs_from_the_skin_to_the_middle_of_the_wall():
    pixels, scale = layered_disc(3)
    assert measure(pixels, scale, Method("paper")).wall_depth_mm == pytest.approx(60 - 28 - 1.5, abs=1)


def test_without_a_scale_there_are_no_millimetres():
    result = measure(plain_scan().pixels, None)
    assert result.area_px == pytest.approx(plain_scan().lumen.sum(), rel=0.05)
    assert (result.area_mm2, result.wall, result.flags) == (None, None, ("no_scale",))


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((400, 500), np.uint8),
        np.full((400, 500), 255, np.uint8),
        np.random.default_rng(0).integers(0, 256, (400, 500), np.uint8),
        np.ones((1, 1), np.uint8),
        np.ones((3, 900), np.uint8),
        simulate_still(5, bladder=False).pixels,
    ],
)
def test_pictures_without_a_bladder_say_so(pixels):
    assert measure(pixels, Scale(0.2, 0.2)).status == "no_bladder"
    # The paper's method outlines something in any picture that is not blank.
    assert measure(pixels, Scale(0.2, 0.2), Method("paper")).status == ("ok" if np.ptp(pixels) else "no_bladder")


def test_a_bladder_cut_by_the_edge_is_flagged_and_keeps_its_values():
    scan = plain_scan()
    columns = np.flatnonzero(scan.lumen.any(axis=0))
    cut = measure(scan.pixels[:, : columns[len(columns) * 3 // 4]], scan.scale)
    assert "cut_by_edge" in cut.flags
    assert cut.area_mm2 > 0
    assert "cut_by_edge" not in measure(scan.pixels, scan.scale).flags


def test_a_wall_that_is_blurred_away_is_not_measured():
    scan = plain_scan()
    blurred = cv2.GaussianBlur(scan.pixels, (0, 0), 5 / scan.scale.y_mm)
    result = with_outline(blurred, region_of(scan), measure(blurred, None), from_mask(scan.lumen), Method())
    assert result.bwt_mm is None
    assert "no_wall" in result.flags


@pytest.mark.parametrize("wall_mm", [2, 3.4, 6])
def test_the_papers_method_recovers_a_clean_wall(wall_mm):
    result = measure(*layered_disc(wall_mm), Method("paper"))
    assert result.area_mm2 == pytest.approx(np.pi * 28**2, rel=0.02)
    assert result.bwt_mm == pytest.approx(wall_mm, abs=0.3)


def test_the_papers_search_at_its_limit_gives_no_number():
    result = measure(*layered_disc(7), Method("paper"))
    assert result.bwt_mm is None
    assert "wall_at_limit" in result.flags


def test_two_views_side_by_side_are_measured_apart():
    views = simulate_views(4)
    clip = find_screen(Clip.from_array(np.hstack([view.pixels for view in views]), scale=views[0].scale)).clip
    for result, view in zip(Measurer(clip).run(), views, strict=True):
        assert result.area_px == pytest.approx(view.lumen.sum(), rel=0.06)
    assert len(find_screen(Clip.from_array(views[0].pixels)).clip.regions) == 1


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_click_outlines_the_bladder_round_it(method):
    scan = plain_scan()
    point = tuple(np.argwhere(scan.lumen).mean(axis=0)[::-1])
    missed = replace(measure(scan.pixels, scan.scale), outline=None, wall=None)
    found = with_outline_at(scan.pixels, region_of(scan), missed, point, Method(method))
    assert dice(to_mask(found.outline, *scan.pixels.shape), scan.lumen) > 0.9


def test_calipers_replace_the_wall_and_must_make_sense():
    scan = plain_scan()
    arguments = scan.pixels, region_of(scan), measure(scan.pixels, scan.scale)
    wall, detrusor = np.float32([[300, 150], [306, 158]]), np.float32([[302, 152], [302, 156]])
    placed = with_calipers(*arguments, wall, detrusor)
    assert (placed.bwt_mm, placed.dwt_mm) == pytest.approx((10 * scan.scale.x_mm, 4 * scan.scale.x_mm))
    assert "no_wall" in with_calipers(*arguments, None, None).flags
    with pytest.raises(UsageError, match="cannot be thicker"):
        with_calipers(*arguments, detrusor, wall)


def test_models_are_told_apart_by_their_role(tmp_path):
    lumen, wall = shipped("lumen").path, shipped("wall").path
    assert Method.of("auto", [wall, lumen]).lumen.path == lumen
    with pytest.raises(UsageError, match="both lumen"):
        Method.of("auto", [lumen, lumen]).provenance("ultrasound")
    (tmp_path / "notes.onnx").write_text("not a model")
    with pytest.raises(UsageError, match="not an ONNX model"):
        Method.of("auto", [tmp_path / "notes.onnx"]).provenance("ultrasound")


@pytest.mark.parametrize("ink", [230, 0])
def test_lettering_on_the_wall_is_not_measured_as_the_wall(ink):
    scan = simulate_still(1)
    clean = measure(scan.pixels, scan.scale)
    x, y = clean.wall.sites[1].wall[0].astype(int).tolist()
    written = cv2.putText(scan.pixels.copy(), "SMITH JANE 12/03/1961", (x - 90, y + 6), 0, 0.55, ink, 1, cv2.LINE_AA)
    assert {"no_wall", "text_on_wall"} <= set(measure(written, scan.scale).flags)
