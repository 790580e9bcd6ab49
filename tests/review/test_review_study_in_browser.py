"""The Study screen and the pressure trace, worked with real keys and clicks."""

import numpy as np
import pytest
from browsing import type_into
from playwright.sync_api import expect
from results_folders import by_file, run_here, table
from reviewing import Reader, served

import bladderwall as bw


def test_a_gap_is_shown_and_mended_and_views_are_swapped(out, new_page):
    width_mm = float(table(out, "volumes")[0]["width_mm"])
    with served(out) as link:
        reader = Reader(page := new_page(link))
        reader.press("s")
        page.locator("#subjects .visit").first.click()
        reader.sees("#visit", f"width {width_mm:.0f} mm")
        expect(page.locator("#visit img").first).to_have_js_property("complete", True)
        assert page.locator("#visit img").first.evaluate("picture => picture.naturalWidth") > 0
        page.locator("#visit figure", has_text="sagittal.dcm").get_by_label("View").select_option("")
        reader.sees("#subjects", "estimated from one view")
        page.locator("#visit figure", has_text="sagittal.dcm").get_by_label("View").select_option("sagittal")
        reader.sees("#visit", f"width {width_mm:.0f} mm")
        for stage, shown in (("post", "No sagittal view"), ("Pre", "Volume")):
            type_into(page.locator("#visit figure", has_text="sagittal.dcm").get_by_label("Stage"), stage)
            with page.expect_response("**/cohort/subject?*"):
                reader.press("Enter")
            reader.sees("#subjects", shown)
            expect(page.locator("#visit-stages")).to_have_js_property("inert", False)
        reader.button("Swap views")
        expect(page.locator("#visit figure").first).to_contain_text("sagittal.dcm")
        page.locator("#visit figure").first.get_by_role("button", name="Open").click()
        reader.sees("#name", "sagittal.dcm")
    assert table(out, "volumes")[0]["transverse_file"] == "sagittal.dcm"


def test_many_scans_are_labelled_at_once_or_not_at_all(out, new_page, tmp_path):
    (tmp_path / "more.csv").write_text("Image;Patient;Arm\npicture.png;<b>P9;Control\n")
    with served(out) as link:
        reader = Reader(page := new_page(link))
        reader.button("Study")
        reader.button("Label scans")
        type_into(page.get_by_label("Find scans"), ".dcm")
        reader.sees("#labels-counts", "0 of 3 scans")
        page.get_by_label("Choose all").check()
        type_into(page.get_by_label("New visit"), "Week 4")
        type_into(page.get_by_label("New filling"), "1,000")
        reader.press("Enter")
        reader.sees("#toast", "could be 1 or 1000")
        expect(page.locator("#labels-page")).to_have_js_property("inert", False)
        type_into(page.get_by_label("New filling"), "250")
        reader.press("Enter")
        expect(page.locator("#label-rows tr", has_text="Week 4")).to_have_count(3)
        page.get_by_label("Manifest").set_input_files(tmp_path / "more.csv")
        reader.sees("#cohort-note", '"Patient" as subject')
        reader.sees("#subjects", "<b>P9")
    files = by_file(out)
    assert [files["clip.dcm"][name] for name in ("visit", "filling_ml")] == ["Week 4", "250"]
    assert (files["picture.png"]["group"], files["picture.png"]["filling_ml"]) == ("Control", "")


def test_a_clip_is_dragged_into_line_with_its_trace(out, new_page):
    (out.parent / "trace.csv").write_text("Time,Pdet\n" + "".join(f"{second},{second}\n" for second in range(101)))
    (out.parent / "traced.csv").write_text("file,trace\nclip.dcm,trace.csv\n")
    run_here([out.parent / "scans"], out, manifest=out.parent / "traced.csv")
    with served(out) as link:
        reader = Reader(page := new_page(link))
        reader.open("clip.dcm")
        reader.press("j")
        expect(page.get_by_label("The scan starts at")).to_have_value("0")
        box = page.locator("#trace-plot").bounding_box()
        reader.drag(np.array([box["x"] + 5, box["y"] + 40]), (0.4 * box["width"], 0))
        with reader.saving():
            reader.button("Save")
    first = next(row for row in table(out, "frames") if row["file"] == "clip.dcm")
    assert float(first["pdet_cmh2o"]) == pytest.approx(40, abs=0.3)


def test_a_visit_says_why_its_views_disagree_and_gives_both_walls(out, new_page):
    with bw.Results(out) as results:
        scan = results.scan("sagittal.dcm")
        outer, inner = results.frame(scan, 0, 0).wall.sites[1].wall
        bw.correct_calipers(results, scan, [inner + 3 * (outer - inner), inner], reader="Bob", sure=True)
    with served(out) as link:
        reader = Reader(page := new_page(link))
        reader.press("s")
        page.locator("#subjects .visit", has_text="views disagree").press("Enter")
        reader.sees("#visit", "width")
        assert "differ in wall thickness by more than their uncertainties allow" in page.inner_text("#visit")
        for file in ("transverse.dcm", "sagittal.dcm"):
            wall_mm = float(by_file(out)[file]["bwt_mm"])
            expect(page.locator("#visit figure", has_text=file)).to_contain_text(f"wall {wall_mm:.2f} mm")
