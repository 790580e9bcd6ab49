"""MRI in the review app, through Chromium."""

import re
import threading
from dataclasses import replace

import numpy as np
import pytest
from browsing import type_into
from mri_folders import curve, exam_folder, found_unaided, tracked_folder, true_edge
from playwright.sync_api import expect
from results_folders import mri_study, run_here, table
from reviewing import LUMEN, WALL, Reader, review_command, served

from bladderwall.contours.outlines import from_mask
from bladderwall.errors import ScanError
from bladderwall.evaluation.shapes import jaccard
from bladderwall.pipeline import drafts
from bladderwall.results.database import Tracked
from bladderwall.results.records import Edit
from bladderwall.results.store import Store
from bladderwall.review.mri_views import source
from bladderwall.simulation.files import save_volume

MIDDLE = mri_study().start.slice
GROWTH = (0xFF, 0x7A, 0xC6)


def as_radiologists_see_it(points, study):
    """Points of a coronal slice, with the patient's right on the left and the head on top."""
    size = np.array(study.series.voxels.shape[:1:-1])
    runs_right, runs_up = study.series.affine[0, 0] > 0, study.series.affine[2, 1] > 0
    return np.where([runs_right, runs_up], size - 1 - points, points)


def outline(reader, points):
    """Click round points of a slice, while the whole of it fills the view, and press Enter."""
    reader.click(*reader.on_page(as_radiologists_see_it(points, mri_study()), (64, 64)))
    with reader.saving():
        reader.press("Enter")


def updated(reader):
    """Wait until a correction has reached the whole study."""
    expect(reader.page.locator("#tracking")).to_be_hidden()


def colourful(reader, canvas="#picture"):
    """How many pixels of a canvas are far from grey."""
    return np.count_nonzero(np.ptp(reader.shown(canvas)[0], axis=2) > 50)


def until(reader, holds):
    for _ in range(600):
        if holds():
            return
        reader.page.wait_for_timeout(100)
    pytest.fail("the page never showed it")


@pytest.fixture
def gate(monkeypatch):
    """Holds up the work in the background until it is set. With a `problem`, that work then fails."""
    opened, finished = threading.Event(), drafts._finished
    opened.problem = ""

    def held_up(*arguments):
        opened.wait(120)
        if opened.problem:
            raise ScanError(opened.problem)
        return finished(*arguments)

    monkeypatch.setattr(drafts, "_finished", held_up)
    return opened


def test_from_control_points_to_a_correction_in_the_table(tmp_path, new_page):
    study, scans, out = mri_study(), tmp_path / "scans", tmp_path / "kept"
    start = study.start
    scans.mkdir()
    # Stored upside down, so that the clicks only fall on the bladder if the app turns the slices the right way up.
    upside_down = np.diag([1.0, -1, 1, 1])
    save_volume(scans / "dce.nii.gz", study.series.voxels[..., ::-1, :], study.series.affine @ upside_down)

    run_here([scans], out)
    found_unaided(out, "no_bladder")

    with review_command(out) as link:
        ann = Reader(new_page(link))
        ann.sees("#study-note", "No bladder was found")
        ann.sees("#hint", "Click 6 to 12 points")
        slider = ann.page.get_by_label("Slice", exact=True)
        slider.press("Home")
        ann.sees("#position", "Slice 1 of 14")
        for _ in range(start.slice):
            ann.press("ArrowUp")
        ann.sees("#position", f"Slice {start.slice + 1} of 14 · Time point 1 of 3")
        ann.click(*ann.on_page(as_radiologists_see_it(from_mask(start.mask, 12), study), start.mask.shape))
        with ann.saving():
            ann.button("Finish")
        updated(ann)
        assert ann.values("Lumen volume")[0] == pytest.approx(study.lumen_ml[0], rel=0.3)

        ann.press("ArrowRight")
        ann.sees("#position", "Time point 2 of 3")
        first_ml = ann.values("Lumen volume")[0]
        with Store(out) as results:
            first = results.study(results.scan(1)).tracking.labels > 0
        ann.pull_down(WALL, 45)
    # The server was killed as soon as the correction was saved.

    with review_command(out) as link:
        bob = Reader(new_page(link), "Bob")
        bob.sees("#position", f"Slice {start.slice + 1} of 14 · Time point 2 of 3")
        updated(bob)
        corrected_ml = bob.values("Lumen volume")[0]
        assert corrected_ml != first_ml
        bob.sees("#history", "Outline · Ann")

    assert run_here([scans], out, redo=True) == ["dce.nii.gz"]
    [row] = [row for row in table(out, "curves") if (row["region"], row["time_point"]) == ("lumen", "1")]
    assert (float(row["volume_ml"]), row["counts"]) == (pytest.approx(corrected_ml, abs=0.06), "corrected")
    with Store(out) as results:
        counts = results.study(results.scan(1)).tracking.labels > 0
    assert jaccard(counts[0, start.slice, ::-1], start.mask) > 0.93
    assert counts[1, start.slice].sum() > 1.02 * first[1, start.slice].sum()
    assert (counts != first).any(axis=(2, 3)).sum() > 1, "the correction did not spread"


def test_a_lost_time_point_stands_out_and_a_baseline_alone_is_no_curve(tmp_path, new_page):
    with Store(out := tracked_folder(tmp_path)) as results:
        study = results.study(scan := results.scan(1))
        confidence = np.float32([[0.9], [0.9], [np.nan]]).repeat(14, axis=1)
        tracking = replace(study.tracking, confidence=confidence, status="doubtful", flags=("lost_tracking",))
        empty = np.array([0, np.nan, np.nan])
        curves = {name: replace(each, enhancement_percent=empty) for name, each in study.curves.items()}
        study = replace(study, tracking=tracking, curves=curves, flags=("lost_tracking",))
        results.edit(scan, Edit("Ann", "outline"), tracked=Tracked((), study))
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.sees("#study-note", "may be lost where the grid is orange")
        expect(ann.page.locator("#values th")).to_have_text(["Time point 1", "Corrected", "Automatic"])
        grid = ann.page.locator("#confidence").bounding_box()
        assert ann.drawn_in(WALL, "#confidence")[:, 1].min() > grid["y"] + 0.6 * grid["height"]
        assert not len(ann.drawn_in(WALL, "#enhancement-chart"))


@pytest.mark.parametrize(
    ("flag", "note", "is_drawn_again"),
    [("wall_changes", "both its edges", False), ("on_inner_edge", "outer edge", True)],
)
def test_a_doubt_of_the_wall_is_not_put_as_a_doubt_of_the_organ(tmp_path, new_page, flag, note, is_drawn_again):
    with Store(out := tracked_folder(tmp_path)) as results:
        study = results.study(scan := results.scan(1))
        study = replace(study, tracking=replace(study.tracking, status="doubtful", flags=(flag,)), flags=(flag,))
        results.edit(scan, Edit("Ann", "outline"), tracked=Tracked((), study))
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.sees("#study-note", note)
        ann.sees("#hint", "near the bladder's middle" if is_drawn_again else "Scroll")
        assert (len(ann.drawn_in(WALL, "#confidence")) > 1000) == is_drawn_again


def test_a_study_with_no_orientation_has_no_letters():
    series = mri_study().series
    assert [len(source(replace(series, flags=flags))["sides"]) for flags in ((), ("orientation_unknown",))] == [4, 0]


def test_a_doubtful_study_takes_an_outline_and_shows_nothing_stale_meanwhile(tmp_path, new_page, gate):
    found_unaided(out := tracked_folder(tmp_path), "doubtful")
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.sees("#study-note", "may not be the bladder")
        ann.sees("#rows", "Doubtful")
        assert len(ann.drawn_in(WALL, "#confidence")) > 1000
        ann.page.get_by_label("Slice", exact=True).fill(str(MIDDLE))
        ann.sees("#position", f"Slice {MIDDLE + 1} of")
        ann.press("d")
        until(ann, lambda: colourful(ann, "#surface") > 500)
        outline(ann, true_edge(0, MIDDLE, 10))
        ann.sees("#study-note", "Saved")
        assert ann.values("Lumen volume")[0] is None
        assert colourful(ann, "#surface") == 0
        expect(ann.page.locator("#volume-chart")).to_be_hidden()
        expect(ann.page.get_by_role("button", name="Accept")).to_be_disabled()

        gate.problem = "the drive has gone"
        gate.set()
        ann.sees("#study-note", "the drive has gone")
        gate.problem = ""
        with ann.saving():
            ann.press("t")
        updated(ann)
        ann.page.get_by_label("Time", exact=True).press("End")
        ann.sees("#position", "Time point 3")
        counts, automatic = ann.values("Lumen volume")
        assert counts == pytest.approx(mri_study().lumen_ml[2], rel=0.3)
        assert automatic < counts / 5
        assert colourful(ann, "#surface") > 500
        with ann.saving():
            ann.press("a")
    assert curve(out, "lumen")[2] == pytest.approx(counts, abs=0.06)


def test_no_bladder_says_what_it_erases_and_can_be_undone(tmp_path, new_page):
    with served(tracked_folder(tmp_path)) as link:
        ann = Reader(new_page(link))
        ann.sees("#position", f"Slice {MIDDLE + 1} of")
        [whole_ml] = ann.values("Lumen volume")
        for key in ("ArrowUp", "ArrowRight", "x"):
            ann.press(key)
        ann.sees("#question", re.compile(rf"erases the bladder on slices {MIDDLE + 2} to \d+ at time points 1 to 3"))
        ann.press("Escape")
        expect(ann.page.locator("#history li")).to_have_count(0)
        ann.press("x")
        ann.button("Erase")
        ann.sees("#history", "No bladder")
        assert len(ann.drawn_in(WALL)) == 0
        updated(ann)
        ann.press("ArrowLeft")
        ann.sees("#position", "Time point 1")
        assert ann.values("Lumen volume")[0] < 0.9 * whole_ml
        ann.press("Control+z")
        ann.sees("#toast", f"slice {MIDDLE + 2} at time point 2")
        ann.sees("#position", "Time point 2")
        assert len(ann.drawn_in(WALL)) > 100


def test_the_inner_edge_a_growth_and_regions_reach_the_tables(tmp_path, new_page):
    def draw_round(centre):
        ann.click(*centre + 22 * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)]))
        with ann.saving():
            ann.press("Enter")

    with served(out := tracked_folder(tmp_path)) as link:
        ann = Reader(new_page(link))
        ann.sees("#position", f"Slice {MIDDLE + 1} of")
        [thin_mm] = ann.values("Wall thickness")
        ann.press("i")
        ann.pull_down(LUMEN, -60)
        updated(ann)
        assert ann.values("Wall thickness")[0] > thin_mm

        inner = ann.drawn_in(LUMEN)
        ann.press("w")
        ann.sees("#hint", "round the growth")
        draw_round(inner[inner[:, 0].argmin()] + (15, 0))
        ann.press("2")
        draw_round(inner[inner[:, 0].argmax()] - (15, 0))
        updated(ann)
        assert np.ptp(ann.drawn_in(GROWTH)[:, 0]) > 0.9 * np.ptp(inner[:, 0]), "the second growth replaced the first"
        assert ann.values("Growth volume")[0] > 0

        ann.press("w")
        ann.sees("#hint", "muscle")
        draw_round(inner.min(axis=0) - 25)
        ann.page.get_by_label("What to correct").select_option(label="New region…")
        name = ann.page.get_by_label("Name", exact=True)
        type_into(name, "Dome")
        ann.press("Enter")
        type_into(name, "<b>fat")
        ann.press("Enter")
        ann.sees("#hint", "“<b>fat”")
        draw_round(inner.max(axis=0) + 25)
        updated(ann)
        assert ann.values("Muscle enhancement")[0] == ann.values("<b>fat enhancement")[0] == 0

        ann.press("b")
        type_into(ann.page.get_by_label("to", exact=True), "2")
        with ann.saving():
            ann.press("Enter")
        updated(ann)
        ann.sees("#baseline-text", "time points 1, 2, as a reader chose")
        assert ann.values("Wall enhancement")[0] < 0
        with ann.saving():
            ann.button("Remove “<b>fat” from every slice")
    assert {"growth", "muscle"} == {row["region"] for row in table(out, "curves")} & {"growth", "muscle", "<b>fat"}


def test_maps_lie_on_the_wall_and_the_surface_turns_plays_and_leads_to_its_slices(tmp_path, new_page):
    with served(tracked_folder(tmp_path)) as link:
        ann = Reader(new_page(link))
        ann.page.set_viewport_size({"width": 1093, "height": 530})
        ann.press("ArrowLeft")
        ann.sees("#position", "Time point 1")
        edge = ann.drawn_in(WALL)
        ann.press("h")
        assert colourful(ann) == 0
        for kind in ("subtraction", "enhancement", "thickness"):
            ann.press("v")
            expect(ann.page.get_by_label("Colours")).to_have_value(kind)
        until(ann, lambda: colourful(ann) > 2500)
        picture, corner = ann.shown()
        coloured = np.argwhere(np.ptp(picture[:-50], axis=2) > 50)[:, ::-1] + corner
        assert coloured.min(axis=0) == pytest.approx(edge.min(axis=0), abs=6)
        assert coloured[:, 0].max() == pytest.approx(edge[:, 0].max(), abs=6)

        ann.button("Surface")
        until(ann, lambda: colourful(ann, "#surface") > 5000)
        surface, box = ann.page.locator("#surface"), ann.page.locator("#surface").bounding_box()
        middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 - 17])
        slices = []
        for turn, side in ((-45, "the front"), (314, "behind")):
            ann.drag(middle, (turn, 0))
            expect(surface).to_have_attribute("aria-label", re.compile(side))
            before = ann.page.inner_text("#position")
            ann.click(middle)
            expect(ann.page.locator("#position")).not_to_have_text(before)
            slices.append(int(ann.page.inner_text("#position").split()[1]) - 1)
        forwards = np.sign(mri_study().series.affine[1, 2])
        assert forwards * (slices[0] - MIDDLE) >= 2 <= forwards * (MIDDLE - slices[1])

        small = colourful(ann, "#surface")
        ann.press("Space")
        ann.sees("#position", "Time point 3")
        ann.press("Space")
        ann.sees("#play-time", "Play")
        ann.page.get_by_label("Time", exact=True).press("End")
        ann.sees("#position", "Time point 3")
        assert colourful(ann, "#surface") > small
        for control in ann.page.locator("main :is(button, select, input):visible").all():
            place = control.bounding_box()
            assert place["x"] + place["width"] <= 1093 - 270
            assert place["y"] + place["height"] <= 530


def test_a_single_volume_has_no_word_of_time_or_enhancement(tmp_path, new_page):
    with served(tracked_folder(tmp_path, time_points=1)) as link:
        ann = Reader(new_page(link))
        ann.sees("#position", f"Slice {MIDDLE + 1} of 14")
        assert ann.values("Lumen volume") == [pytest.approx(mri_study().lumen_ml[0], rel=0.3)]
        ann.press("v")
        ann.press("d")
        expect(ann.page.get_by_label("Colours")).to_have_value("thickness")
        until(ann, lambda: colourful(ann, "#surface") > 5000)
        shown = " ".join(ann.page.inner_text(part) for part in ("#stage", "#guide", "#study", "#panel"))
        assert not re.findall(r"enhanc\w+|contrast|baseline|subtraction|\btimes?\b", shown.lower())


def test_an_exam_with_two_series_is_chosen_from_in_the_page(tmp_path, new_page):
    with served(exam_folder(tmp_path)) as link:
        ann = Reader(new_page(link))
        ann.page.locator("#unread").click()
        ann.sees("#notice", "holds 2 series")
        for button, name, shown in (("Choose the series", "2. ", "of 10"), ("Series…", "1. ", "of 14")):
            ann.button(button)
            ann.page.locator("#series").get_by_role("option", name=re.compile(f"^{name}")).click()
            ann.button("Measure this series")
            ann.sees("#position", shown)
        ann.press("Control+z")
        ann.sees("#position", "of 10")


def test_a_blind_reader_outlines_a_slice_and_sees_no_result(tmp_path, new_page):
    with served(out := tracked_folder(tmp_path)) as link:
        bob = Reader(new_page(link), "Bob", blind=True)
        bob.sees("#position", f"Slice {MIDDLE + 1} of")
        for key in "vdiwt":
            bob.press(key)
        assert colourful(bob) == 0
        outline(bob, true_edge(0, MIDDLE, 10))
        assert len(bob.drawn_in(WALL)) > 100
        assert len(bob.drawn_in(LUMEN)) == 0
        with bob.saving():
            bob.button("Done")
        for path in ("maps", "maps/thickness/0/7", "surface/0", "series"):
            refused = bob.page.request.get(f"{link}api/scans/1/{path}?reader=Bob&repeat=1")
            assert "blind reading" in refused.text()
    with Store(out) as results:
        assert (results.scan(1).edits, results.scan(1, reading=results.readings()[0]).accepted) == ((), True)


def test_a_study_that_could_not_be_tracked_says_why(tmp_path, new_page):
    series = mri_study().series
    save_volume(tmp_path / "mri.nii.gz", series.voxels, series.affine)
    save_volume(tmp_path / "start.nii.gz", np.zeros(series.voxels.shape[1:], np.uint8), series.affine)
    run_here([tmp_path / "mri.nii.gz"], tmp_path / "out", start=tmp_path / "start.nii.gz")
    with served(tmp_path / "out") as link:
        ann = Reader(new_page(link))
        ann.button("1 file could not be read")
        ann.sees("#study-note", "could not be followed")
        ann.sees("#study-note", "start.nii.gz")
