"""Ultrasound in the review app, through Chromium."""

import cv2
import numpy as np
import pytest
from browsing import type_into
from playwright.sync_api import expect
from results_folders import InProcess, by_file, run_command, table, views
from reviewing import LUMEN, WALL, Reader, review_command, served
from ruler_scans import HALVES, WHOLE, measured_with_rulers

from bladderwall.batch.run import run_batch
from bladderwall.contours.outlines import from_mask
from bladderwall.simulation.files import save_ultrasound


def test_from_a_folder_of_scans_to_a_correction_in_the_table(tmp_path, new_page):
    scans, out = tmp_path / "scans", tmp_path / "scans-results"
    scans.mkdir()
    save_ultrasound(scans / "a.dcm", views()[:1])
    save_ultrasound(scans / "b.dcm", views()[1:])

    with review_command(scans) as link:
        ann = Reader(new_page(link))
        ann.sees("#notice", "2 scans found")
        ann.button("Measure")
        ann.sees("#toast", "ready to review: 2")
        ann.open("a.dcm")
        [automatic_cm2] = ann.values("Area")
        ann.pull_down(LUMEN, 50)
        assert ann.values("Area")[0] > automatic_cm2 + 1
        ann.button("Place wall")
        with ann.saving():
            ann.click(*ann.on_page([(590, 240), (590, 260)], views()[0].pixels.shape))
        placed_mm = ann.values("Wall")[0]
        assert placed_mm == pytest.approx(20 * views()[0].scale.y_mm, rel=0.08)
        ann.page.mouse.move(0, 0)
        ann.pull_down(WALL, 15, "#magnifier")
        wall_mm, area_cm2 = ann.values("Wall")[0], ann.values("Area")[0]
        assert placed_mm + 0.2 < wall_mm < placed_mm + 3
        with ann.saving():
            type_into(ann.page.locator("#labels").get_by_label("Subject"), "p7")
            ann.press("Enter")
        with ann.saving():
            ann.page.locator("#labels [name=view]").select_option("transverse")
        ann.button("Accept")
        ann.sees("#name", "b.dcm")
        ann.looks()
        ann.button("Reject")
        ann.button("Wrong view")
        with ann.saving():
            ann.press("Enter")
        ann.sees("#progress-text", "2 of 2 scans reviewed")

    assert run_command("measure", scans, "-o", out, "--method", "paper") == 0

    with review_command(scans) as link:
        bob = Reader(new_page(link), "Bob")
        bob.open("a.dcm")
        bob.sees("#verdict", "Accepted by Ann")
        assert (bob.values("Wall")[0], bob.values("Area")[0]) == (wall_mm, area_cm2)
        bob.button("Report and export")
        with bob.page.expect_download() as download:
            bob.page.get_by_role("link", name="frames.csv").click()
        download.value.save_as(tmp_path / "frames.csv")

    row = by_file(tmp_path, "frames")["a.dcm"]
    assert float(row["bwt_mm"]) == pytest.approx(wall_mm, abs=0.006)
    assert float(row["area_mm2"]) == pytest.approx(100 * area_cm2, abs=6)
    assert float(row["auto_area_mm2"]) != pytest.approx(100 * area_cm2, abs=6)
    assert [row[name] for name in ("counts", "corrected_by", "review", "subject", "view")] == [
        *("corrected", "Ann", "accepted", "p7", "transverse")
    ]
    assert (by_file(out)["b.dcm"]["review"], by_file(out)["b.dcm"]["reason"]) == ("rejected", "Wrong view")


def test_a_missed_bladder_is_found_by_a_click_and_every_step_can_be_undone(out, new_page):
    lumen, scale = views()[0].lumen, views()[0].scale
    true_cm2 = lumen.sum() * scale.x_mm * scale.y_mm / 100
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("transverse.dcm")
        with ann.saving():
            ann.button("No bladder")
        assert ann.values("Area")[0] is None
        ann.button("Find bladder")
        with ann.saving():
            ann.click(ann.on_page(np.argwhere(lumen).mean(axis=0)[::-1], lumen.shape))
        assert ann.values("Area")[0] == pytest.approx(true_cm2, rel=0.15)
        with ann.saving():
            ann.press("Control+z")
        assert ann.values("Area")[0] is None
        with ann.saving():
            ann.press("Control+y")
        assert ann.values("Area")[0] == pytest.approx(true_cm2, rel=0.15)

        ann.press("a")
        expect(ann.page.locator("#name")).not_to_have_text("transverse.dcm")
        with ann.saving():
            ann.press("Control+z")
        ann.sees("#name", "transverse.dcm")
        ann.sees("#verdict", "Not reviewed")


def test_control_points_give_the_outline_that_was_clicked_unless_it_crosses_itself(out, new_page):
    lumen = views()[0].lumen
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("picture.png")
        places = ann.on_page(from_mask(lumen, 12), lumen.shape)
        ann.press("2")
        ann.click(*places[[0, 6, 3, 9]])
        ann.press("Enter")
        ann.sees("#toast", "crosses itself")
        ann.page.get_by_text("clip.dcm").click()
        ann.sees("#toast", "Finish what you are drawing")
        ann.press("Escape")
        ann.press("2")
        ann.click(*places)
        with ann.saving():
            ann.press("Enter")
        assert ann.values("Area")[0] == pytest.approx(lumen.sum(), rel=0.03)


def test_a_scale_is_set_by_two_clicks_or_from_the_ruler_for_all_like_it(tmp_path, new_page):
    (tmp_path / "scans").mkdir()
    for shift, name in enumerate("abc"):
        cv2.imwrite(str(tmp_path / "scans" / f"{name}.png"), np.roll(views()[0].pixels, shift, axis=1))
    run_batch([tmp_path / "scans"], tmp_path / "out", workers=InProcess())
    with served(tmp_path / "out") as link:
        ann = Reader(new_page(link))
        ann.open("a.png")
        ann.button("Set scale")
        ann.click(*ann.on_page([(100, 50), (100, 350)], views()[0].pixels.shape))
        type_into(ann.page.get_by_label("Distance"), "75,0")
        with ann.saving():
            ann.press("Enter")
        ann.open("b.png")
        type_into(ann.page.get_by_label("yellow dots"), "10")
        ann.sees("#ruler", "That makes the marked ticks span")
        ann.button("Confirm")
        ann.sees("#like-rulers", "1 other scan has a like ruler")
        ann.button("Use for all of them")
        ann.sees("#toast", "own ruler: 1. Every scan now has a scale")
    rows = by_file(tmp_path / "out")
    assert [rows[f"{name}.png"]["scale_source"] for name in "abc"] == ["review", "ruler", "ruler"]
    assert [float(rows[f"{name}.png"]["mm_per_pixel_y"]) for name in "abc"] == pytest.approx(
        [0.25, views()[0].scale.y_mm, views()[0].scale.y_mm], rel=0.01
    )


def test_each_half_of_a_dual_screen_is_corrected_by_itself(tmp_path, new_page):
    pixels = np.hstack([view.pixels for view in views()])
    cv2.imwrite(str(tmp_path / "dual.png"), pixels)
    run_batch([tmp_path / "dual.png"], tmp_path / "out", workers=InProcess())
    with served(tmp_path / "out") as link:
        ann = Reader(new_page(link))
        ann.open("dual.png")
        ann.button("Set scale")
        ann.click(*ann.on_page([(100, 50), (100, 550)], pixels.shape))
        type_into(ann.page.get_by_label("Distance"), "100")
        ann.page.get_by_label("same scale").check()
        ann.button("Set scale and measure")
        expect(ann.page.locator("#history li")).to_have_count(1)
        ann.button("View 2")
        with ann.saving():
            ann.button("No bladder")
    assert [row["status"] for row in table(tmp_path / "out", "frames")] == ["ok", "no_bladder"]
    scales = [float(row["mm_per_pixel_y"]) for row in table(tmp_path / "out", "regions")]
    assert scales == pytest.approx([0.2, 0.2], rel=0.01)


def test_a_clip_plays_and_its_curve_picks_the_frame_to_correct(out, new_page):
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("clip.dcm")
        chart = ann.page.locator("#area-chart").bounding_box()
        ann.click((chart["x"] + 2, chart["y"] + 30))
        ann.sees("#position", "Frame 1 of 4")
        first, _ = ann.shown()
        ann.press(" ")
        ann.page.wait_for_function("() => document.querySelector('#position').textContent.includes('Frame 3 of 4')")
        ann.button("Pause")
        ann.click((chart["x"] + chart["width"] - 2, chart["y"] + 30))
        ann.sees("#position", "Frame 4 of 4 · 0.30 s")
        assert (ann.shown()[0] != first).mean() > 0.05
        ann.press("ArrowLeft")
        ann.sees("#position", "Frame 3 of 4")
        ann.pull_down(LUMEN, 40)
    counts = [row["counts"] for row in table(out, "frames") if row["file"] == "clip.dcm"]
    assert counts == ["automatic", "automatic", "corrected", "automatic"]


def test_zoom_pan_and_window_change_the_view_and_nothing_else(out, new_page):
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("transverse.dcm")
        outline, (picture, corner) = ann.drawn_in(LUMEN), ann.shown()
        ann.drag(outline.mean(axis=0), (30, 20))
        assert ann.drawn_in(LUMEN).max(axis=0) == pytest.approx(outline.max(axis=0) + np.array([30, 20]), abs=2)
        ann.press("-")
        # By its width, since the wall's line hides the outline's top.
        assert np.ptp(ann.drawn_in(LUMEN)[:, 0]) == pytest.approx(0.8 * np.ptp(outline[:, 0]), rel=0.03)
        ann.press("f")
        ann.drag(corner + 100, (0, -80), "right")
        assert ann.shown()[0].mean() > picture.mean() + 20
        ann.press("f")
        ann.press("h")
        assert len(ann.drawn_in(LUMEN)) == 0
        ann.press("?")
        ann.sees("#help[open]", "Place wall calipers")
        expect(ann.page.locator("#history li")).to_have_count(0)


def test_an_unlikely_wall_or_bladder_counts_only_after_a_question(out, new_page):
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("transverse.dcm")
        automatic = ann.values("Wall"), ann.values("Area")
        for key, points, doubt in (("w", [(590, 100), (590, 658)], "mm thick"), ("3", [(590, 620)], "hardly darker")):
            for decline in ("Enter", "Escape"):
                ann.press(key)
                ann.click(*ann.on_page(points, views()[0].pixels.shape))
                ann.sees("#question[open]", doubt)
                ann.press(decline)
                ann.sees("#saved", "All changes saved")
                ann.press("Escape")
        assert (ann.values("Wall"), ann.values("Area")) == automatic
        ann.press("w")
        ann.click(*ann.on_page([(590, 160), (590, 263)], views()[0].pixels.shape))
        ann.button("Save it")
        ann.sees("#history", "Calipers")
        assert ann.values("Wall")[0] == pytest.approx(21.6, abs=0.6)


def test_a_stretch_is_marked_at_both_ends_and_left_out(out, new_page):
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("clip.dcm")
        for key in ("ArrowLeft",) * 3 + ("k", "Escape", "ArrowRight", "k", "ArrowRight"):
            ann.press(key)
        ann.sees("#hint", "frames 2 to 3")
        with ann.saving():
            ann.press("k")
        ann.sees("#flags", "left out")
    frames = [row for row in table(out, "frames") if row["file"] == "clip.dcm"]
    assert [bool(row["area_mm2"]) for row in frames] == [True, False, False, True]


def test_half_ticks_are_offered_their_own_value_with_the_size_that_follows(tmp_path, new_page):
    out = measured_with_rulers(tmp_path, plain=(50, WHOLE), zoomed=(32, HALVES))
    with served(out) as link:
        ann = Reader(page := new_page(link))
        ann.open("plain.png")
        ann.press("t")
        expect(ann.page.locator("#tick-mm")).to_be_focused()
        page.keyboard.type("10\n")
        ann.button("Only this scan")
        ann.open("zoomed.png")
        expect(page.get_by_label("yellow dots")).to_have_value("5")
        ann.sees("#ruler", "and the bladder 6.")
        ann.press("t")
        expect(ann.page.locator("#tick-mm")).to_be_focused()
        page.keyboard.type("10\n")
        ann.sees("#question[open]", "5 mm apart, not 10")
        ann.button("Go back")
        ann.sees("#saved", "All changes saved")
        ann.press("Escape")
        expect(page.locator("#ruler")).to_be_hidden()
        ann.press("t")
        expect(page.get_by_label("yellow dots")).to_have_value("5")
        with ann.saving():
            ann.press("Enter")
    assert float(by_file(out)["zoomed.png"]["mm_per_pixel_y"]) == pytest.approx(5 / 32, rel=0.01)
