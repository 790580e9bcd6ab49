"""The page round the picture: its ways out, its dialogs, and a low screen."""

import shutil
from dataclasses import replace
from urllib.parse import urlsplit

import cv2
import numpy as np
from browsing import type_into
from playwright.sync_api import expect
from results_folders import by_file, run_here, save_picture, table, views
from reviewing import Reader, choose_folder, cut_off, served

from bladderwall.corrections.ultrasound import correct_calipers
from bladderwall.results.store import Store
from bladderwall.review.serving import page_app, serving


def test_scans_that_were_moved_are_found_by_a_button_and_keep_their_work(tmp_path, new_page):
    scans, out = save_picture(tmp_path / "scans" / "a.png").parent, tmp_path / "out"
    run_here([scans], out, method="paper")
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("a.png")
        with ann.saving():
            ann.button("Accept")
        save_picture(shutil.move(scans, tmp_path / "moved") / "b.png", 1)
        ann.page.reload()
        ann.sees("#notice", "moved or deleted")
        expect(ann.page.locator("#notice")).not_to_contain_text("bladderwall")
        ann.page.locator("#bar").get_by_role("button", name="Measure").click()
        ann.sees("#toast", "no longer where they were")
        ann.page.locator("#toast").get_by_role("button", name="Find the scans…").click()
        choose_folder(ann.page, tmp_path / "moved")
        ann.sees("#question", "moved: 2")
        ann.button("Add and measure")
        ann.sees("#progress-text", "1 of 2 scans")
        ann.sees("#toast", "ready to review")
        ann.open("a.png")
        expect(ann.page.locator("#notice")).to_be_hidden()
    assert {file: row["review"] for file, row in by_file(out).items()} == {"a.png": "accepted", "b.png": "unreviewed"}


def test_the_reports_link_outlasts_the_dialog_but_not_a_change(out, new_page):
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("transverse.dcm")
        ann.press("e")
        ann.sees("#tables", "Each ultrasound frame")
        ann.page.get_by_label("Figures for print").select_option("none")
        type_into(ann.page.get_by_label("Labels that name nobody"), "Zorvex; Site 0,5")
        ann.press("Enter")
        report = ann.page.get_by_role("link", name="Open the report")
        expect(report).to_be_visible()
        ann.page.reload()
        ann.open("transverse.dcm")
        ann.press("e")
        expect(report).to_be_visible()
        expect(ann.page.get_by_label("Labels that name nobody")).to_have_value("Zorvex; Site 0,5")
        ann.press("Escape")
        with ann.saving():
            ann.press("x")
        ann.press("e")
        ann.sees("#results", "Out of date: write it again")
        expect(report).to_have_count(0)


def test_a_stale_tab_says_to_open_the_new_link(out, new_page):
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("transverse.dcm")
        expect(ann.page.locator("#stale")).to_be_hidden()
    expect(ann.page.get_by_text("open its new link")).to_be_visible()
    with serving(page_app("review.html"), port=urlsplit(link).port), ann.page.expect_response("**/edits?*"):
        ann.press("x")
    ann.sees("#toast", "that was not done")
    expect(ann.page.get_by_text("open its new link")).to_be_visible()


def test_a_low_screen_cuts_nothing_off_and_esc_closes_every_form(out, new_page):
    with Store(out) as results:
        correct_calipers(results, results.scan("sagittal.dcm"), None, reader="Bob")
    with served(out) as link:
        page = new_page(link)
        page.set_viewport_size({"width": 1093, "height": 530})
        ann = Reader(page)
        for name in ("mri.nii.gz", "picture.png", "clip.dcm", "transverse.dcm"):
            ann.open(name)
            assert cut_off(page) == [], name
        for key, dialog in (("r", "reject"), ("e", "results"), ("s", "cohort"), ("?", "help"), (None, "folders")):
            ann.press(key) if key else ann.button("Add scans")
            expect(page.locator(f"#{dialog}")).to_be_visible()
            assert cut_off(page) == [], dialog
            ann.press("Escape")
            expect(page.locator("dialog[open]")).to_have_count(0)
        subject = page.locator("#labels").get_by_label("Subject")
        type_into(subject, "half typ")
        ann.press("Escape")
        expect(subject).to_have_value("p1")
        expect(subject).not_to_be_focused()
        page.get_by_label("Order").select_option("By name")
        page.get_by_label("Show", exact=True).select_option("No wall")
        expect(page.locator("#rows .path")).to_have_text(["picture.png", "sagittal.dcm"])
        ann.open("sagittal.dcm")
        with ann.saving():
            ann.button("Accept")
        ann.sees("#name", "picture.png")
        ann.open("sagittal.dcm")
        ann.sees("#ruling", "Reopen")
        assert cut_off(page) == []
    assert by_file(out)["transverse.dcm"]["subject"] == "p1"


def test_a_key_just_after_a_form_closes_is_a_command(out, new_page):
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.open("transverse.dcm")
        ann.press("r")
        expect(ann.page.locator("#reject input")).to_be_focused()
        # Both happen before the next frame, which real keys do only now and then.
        ann.page.evaluate("""() => {
            document.querySelector("#reject").close();
            document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: "e", bubbles: true }));
        }""")
        expect(ann.page.locator("#results")).to_be_visible()


def test_a_dual_screen_opens_at_its_doubtful_half_which_counts_once_accepted(tmp_path, new_page):
    cv2.imwrite(str(tmp_path / "dual.png"), np.hstack([view.pixels for view in views()]))
    run_here([tmp_path / "dual.png"], out := tmp_path / "out")
    with Store(out) as results:
        scan = results.scan(1)
        results.save(replace(scan, automatic=replace(scan.automatic, doubtful_regions=(1,))))
    with served(out) as link:
        ann = Reader(new_page(link))
        ann.sees("#rows", "Partly doubtful")
        expect(ann.page.get_by_role("button", name="View 2: doubtful")).to_have_attribute("aria-pressed", "true")
        ann.button("View 1")
        ann.sees("#hint", "View 2 is doubtful")
        with ann.saving():
            ann.button("No bladder")
        ann.sees("#rows", "Doubtful until")
        with ann.saving():
            ann.button("Accept")
        expect(ann.page.locator("#rows, #regions").get_by_text("doubtful")).to_have_count(0)
    assert [row["status"] for row in table(out, "regions")] == ["no_bladder", "ok"]


def test_a_click_on_the_open_scan_leaves_it_as_it_is_and_the_next_key_acts(out, new_page):
    with served(out) as link:
        ann = Reader(page := new_page(link))
        ann.open("transverse.dcm")
        ann.press("h")
        ann.sees("#hint", "The lines are hidden")
        held = []
        page.route("**/api/scans/*", lambda route: held.append(route))  # a second load would never end
        page.get_by_role("option", selected=True).filter(has_text="transverse.dcm").click()
        with page.expect_response("**/edits?*", timeout=20_000):
            ann.press("x")
        ann.sees("#rows", "corrected")
