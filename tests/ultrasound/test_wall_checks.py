import math

import numpy as np
import pytest

from bladderwall.scale import Scale
from bladderwall.scans import Box
from bladderwall.ultrasound.records import Caliper, Wall
from bladderwall.ultrasound.scene import SceneWatcher
from bladderwall.ultrasound.strip import OUTLINE_ROW, ROW_MM, ROWS
from bladderwall.ultrasound.wall import find_wall
from bladderwall.ultrasound.wall_checks import (
    could_show_layers,
    has_line_inside,
    is_believable,
    is_padded,
    outer_edge,
    thinnest_stretch_mm,
)


class DrawnWall:
    """Stands in for the network: a wall on the outline, whose thickness is a function of the distance along it."""

    def __init__(self, thickness_mm, log_odds):
        self.thickness_mm, self.log_odds = thickness_mm, log_odds

    def run(self, strips):
        along_mm = np.arange(strips.shape[3]) - strips.shape[3] / 2
        rows = np.arange(ROWS)[:, None]
        maps = np.zeros((1, 6, *strips.shape[2:]), np.float32)
        maps[:, 0] = -0.5 * ((rows - OUTLINE_ROW + self.thickness_mm(along_mm) / ROW_MM) / 1.2) ** 2
        maps[:, 1] = -0.5 * ((rows - OUTLINE_ROW) / 1.2) ** 2
        maps[:, 4], maps[:, 5] = self.log_odds, -9
        return [maps]


class DoubtingWall(DrawnWall):
    """A wall of 2.5 mm, with a chance beside the middle site that it is 10 mm, and perhaps a detrusor."""

    def __init__(self, *, beyond=1e-9, outer_rows=1.2, detrusor_rows=None):
        super().__init__(even(2.5), 9.0)
        self.beyond, self.outer_rows, self.detrusor_rows = beyond, outer_rows, detrusor_rows

    def run(self, strips):
        (maps,) = super().run(strips)
        out_rows = OUTLINE_ROW - np.arange(ROWS)[:, None]
        beside = np.abs(np.arange(strips.shape[3]) - strips.shape[3] / 2) > 7
        near, far = (
            -0.5 * ((out_rows - mm / ROW_MM) / self.outer_rows) ** 2 for mm in (self.thickness_mm(np.zeros(1)), 10)
        )
        maps[:, 0] = np.logaddexp(near, far + np.where(beside, math.log(self.beyond), -30))
        if self.detrusor_rows:
            maps[:, 2:4] = [-0.5 * ((out_rows - row) / self.detrusor_rows) ** 2 for row in (14, 3)]
            maps[:, 5] = 9
        return [maps]


def found(thickness_mm, *, radius_mm, log_odds=9.0, pixel_mm=0.2):
    network = DrawnWall(thickness_mm, log_odds)
    return found_by(network, radius_mm=radius_mm, pixel_mm=pixel_mm, bright_mm=thickness_mm(np.zeros(1))[0])


def found_by(network, *, radius_mm=25, pixel_mm=0.2, bright_mm=2.5, tissue=0.4, band=0.1, urine=0.1):
    """In a picture where what lies beyond `bright_mm` has the share `tissue` of the wall's brightness."""
    size = round(2.6 * radius_mm / pixel_mm)
    pixels = np.pad(np.random.default_rng(0).integers(60, 200, (size, size), np.uint8), 20)
    out_mm = np.hypot(*(np.indices(pixels.shape) - len(pixels) / 2)) * pixel_mm - radius_mm
    pixels = (pixels * np.select([out_mm < -3, out_mm < 0, out_mm < bright_mm], [urine, band, 1], tissue)).astype(
        np.uint8
    )
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    outline = len(pixels) / 2 + radius_mm / pixel_mm * np.column_stack([np.cos(angles), np.sin(angles)])
    area = SceneWatcher(Box(0, 0, len(pixels), len(pixels))).compare(pixels, None).area
    scale = Scale(pixel_mm, pixel_mm)
    return find_wall(network, pixels, outline.astype(np.float32), scale, area, mirrored=False)


def even(thickness_mm):
    return lambda along_mm: np.full_like(along_mm, thickness_mm)


def wedge(along_mm):
    return np.clip(4.2 + 0.14 * along_mm, 2, 6)


@pytest.mark.parametrize(("outer_rows", "band", "measured"), [(4, 0.1, True), (1.2, 0.55, True), (4, 0.55, False)])
def test_an_uncertain_wall_with_a_grey_band_inside_it_gets_no_number(outer_rows, band, measured):
    wall, _ = found_by(DoubtingWall(outer_rows=outer_rows), band=band)
    assert (wall is not None) == measured


@pytest.mark.parametrize(("behind", "measured"), [(0.65, True), (0.95, False)])
def test_a_wall_with_no_darker_urine_behind_it_gets_no_number(behind, measured):
    wall, _ = found_by(DoubtingWall(), band=behind, urine=behind)
    assert (wall is not None) == measured


@pytest.mark.parametrize(("thickness_mm", "measured"), [(2.5, True), (1.2, False)])
def test_a_wall_whose_uncertainty_is_most_of_its_thickness_gets_no_number(thickness_mm, measured):
    network = DoubtingWall(beyond=0.04)
    network.thickness_mm = even(thickness_mm)
    wall, _ = found_by(network, bright_mm=thickness_mm, tissue=0.8)
    assert (wall is not None) == measured


def test_an_even_wall_has_no_flag():
    wall, flags = found(even(2.5), radius_mm=45)
    assert (wall.bwt_mm, flags) == (pytest.approx(2.5, abs=0.05), ())


def test_a_wall_that_is_thinner_elsewhere_is_uncertain():
    wall, flags = found(wedge, radius_mm=30)
    assert wall.bwt_sd_mm > 0.5
    assert flags == ("wall_uncertain",)


def test_a_wedge_on_a_full_bladder_gets_no_number():
    assert found(wedge, radius_mm=45) == (None, ("no_wall",))


def test_a_thick_wall_on_a_full_bladder_must_be_very_clear():
    assert found(even(5.5), radius_mm=45, log_odds=2) == (None, ("no_wall",))
    assert found(even(5.5), radius_mm=45)[0].bwt_mm == pytest.approx(5.5, abs=0.05)
    assert found(even(5.5), radius_mm=25, log_odds=2)[0].bwt_mm == pytest.approx(5.5, abs=0.05)


def test_a_faint_edge_that_may_well_lie_further_out_gets_no_number():
    assert found_by(DoubtingWall(beyond=0.3))[1] == ()
    assert found_by(DoubtingWall(beyond=0.3), tissue=0.9) == (None, ("no_wall",))


def test_a_slight_chance_of_a_thicker_wall_counts_only_where_the_edge_is_faint():
    assert found_by(DoubtingWall(beyond=0.03))[1] == ()
    wall, flags = found_by(DoubtingWall(beyond=0.03), tissue=0.9)
    assert (wall.bwt_mm, flags) == (pytest.approx(2.5, abs=0.05), ("wall_uncertain",))


def test_an_edge_with_no_step_in_brightness_must_be_sure():
    assert found_by(DoubtingWall(), tissue=1)[1] == ()
    assert found_by(DoubtingWall(outer_rows=4))[1] == ("wall_uncertain",)
    assert found_by(DoubtingWall(outer_rows=4), tissue=1) == (None, ("no_wall",))


def test_no_columns_show_no_edge():
    assert not outer_edge(np.zeros((ROWS, 0)), np.zeros((2, 0)), np.zeros((0, ROWS))).is_seen(0.1)


def test_an_uncertain_detrusor_gets_no_number():
    assert found_by(DoubtingWall(detrusor_rows=1.2), pixel_mm=0.1)[0].dwt_mm == pytest.approx(1.65, abs=0.05)
    wall, flags = found_by(DoubtingWall(detrusor_rows=3.6), pixel_mm=0.1)
    assert (wall.dwt_mm, flags) == (None, ("layers_unresolved",))


def test_layers_are_missed_only_where_the_pixels_could_show_them():
    assert found(even(2.5), radius_mm=25, pixel_mm=0.08)[1] == ("layers_unresolved",)
    assert found(even(2.5), radius_mm=25, pixel_mm=0.2)[1] == ()
    assert could_show_layers(Scale(0.3, 0.1))
    assert not could_show_layers(Scale(0.1, 0.3))


@pytest.mark.parametrize(
    ("thickness_mm", "thinnest_mm", "clarity", "sharp", "believed"),
    [
        (2.5, math.inf, 4, True, True),
        (2.5, 2.5, 1, True, False),
        (2.5, 2.3, 4, False, True),
        (2.5, 1.7, 4, False, False),
        (4.5, math.inf, 4, True, False),
    ],
)
def test_a_site_is_judged_with_the_rest_of_its_wall(thickness_mm, thinnest_mm, clarity, sharp, believed):
    assert is_believable(thickness_mm, thinnest_mm, clarity=clarity, sharp=sharp, heavy=False) == believed


def test_the_thinnest_stretch_passes_over_columns_that_are_not_sure():
    thickness_mm = np.float32([1, 1, 1, 2, 2, 2, 4])
    sure = np.array([True, False, True, True, True, True, True])
    assert thinnest_stretch_mm(thickness_mm, sure, 3) == pytest.approx(5 / 3)
    assert thinnest_stretch_mm(thickness_mm, sure, 6) == math.inf
    assert thinnest_stretch_mm(thickness_mm, sure, 9) == math.inf


@pytest.mark.parametrize(("outside", "middle", "seen"), [(175, 200, False), (175, 120, True), (100, 200, True)])
def test_a_thick_wall_needs_a_step_outside_it_or_a_dark_layer(outside, middle, seen):
    grey = np.repeat(np.float32([outside, 200, middle, 200, 10]), [66, 10, 10, 10, 32])[:, None].repeat(9, axis=1)
    edge = outer_edge(grey, np.float32([[66] * 9, [96] * 9]), np.zeros((9, ROWS), np.float32))
    assert edge.is_seen(0.2) == seen


@pytest.mark.parametrize(("middle_mm", "sides_mm", "padded"), [(10, 6, True), (10, 9, False), (4, 2.4, False)])
def test_a_very_thick_wall_must_be_even(middle_mm, sides_mm, padded):
    thickness_mm = np.repeat([sides_mm, middle_mm, sides_mm], [8, 30, 8])
    assert is_padded(middle_mm, np.stack([0 * thickness_mm, thickness_mm / ROW_MM])) == padded


@pytest.mark.parametrize(("level", "lumen_end", "expected"), [(190, 280, True), (90, 280, False), (190, 130, False)])
def test_a_line_counts_if_it_is_as_bright_as_the_wall_and_has_lumen_behind_it(level, lumen_end, expected):
    pixels = np.repeat(np.uint8([100, 200, 20, level, 20]), [90, 10, 30, 8, 162])[:, None].repeat(200, axis=1)
    outer, inner = (np.float32([[x, y] for x in range(50, 151, 5)]) for y in (90, 100))
    wall = Wall(2, 0.1, None, None, 20, (None, Caliper(np.stack([outer[10], inner[10]]), 2), None), outer, inner)
    outline = np.float32([[10, 100], [190, 100], [190, lumen_end], [10, lumen_end]])
    assert has_line_inside(pixels, outline, wall, Scale(0.2, 0.2)) == expected
