"""Every kind of MRI study is right in the tables and the report, whose surface can be turned and clicked."""

import re
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from browsing import browser  # noqa: F401
from mri_studies import ball
from playwright.sync_api import expect
from results_folders import InProcess, by_file, scan_named, table

import bladderwall as bw
from bladderwall.figures.mri import colour_plate, curves_chart, map_plate, montage_plate, study_pictures
from bladderwall.methods import Method
from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import GROWTH, LUMEN
from bladderwall.pipeline import mri as pipeline
from bladderwall.pipeline.job import Finished
from bladderwall.reports.dataset import Dataset
from bladderwall.reports.plots import summary_figures
from bladderwall.results.database import Tracked
from bladderwall.results.records import Edit, Layout, Outcome

TIMES_S = (0, 60, 120)


def dynamic(level=450, status="ok"):
    series, tracking = ball([300, level, 400], [150] * 3, times_s=TIMES_S)
    labels = tracking.labels * (status != "no_bladder")
    return series, replace(tracking, labels=labels, status=status)


def thin():
    return ball([300, 400, 450], [150, 2000, 3000], times_s=TIMES_S, wall_mm=1.5)


def unoriented():
    series, tracking = dynamic()
    return replace(series, flags=(bw.Flag.ORIENTATION_UNKNOWN,)), tracking


@pytest.fixture
def folder_of(tmp_path, monkeypatch):
    """Makes a results folder of studies with known labels, each of a subject who is named as its file."""

    def make(drawn=(), **studies):
        def track_input(job, _):
            series, tracking = studies[job.source.name.removesuffix(".nii")]
            study = measure_enhancement(series, tracking, drawn=drawn)
            outcome = Outcome(tracking.status, "", Layout.of_series(series), Method().provenance("mri"), 1, study.flags)
            return Finished(outcome, tracked=Tracked((), study), pictures=study_pictures(series, study))

        monkeypatch.setattr(pipeline, "track_input", track_input)
        for name, (series, _) in studies.items():
            bw.save_volume(tmp_path / f"{name}.nii", series.voxels, series.affine)
        (tmp_path / "m.csv").write_text("file,subject\n" + "".join(f"{name}.nii,{name}\n" for name in studies))
        paths = [tmp_path / f"{name}.nii" for name in studies]
        bw.run_batch(paths, tmp_path / "out", bw.Options(manifest=tmp_path / "m.csv"), workers=InProcess())
        return tmp_path / "out"

    return make


def words_of(out):
    page = bw.report(out, figures="none").path.read_text("utf-8")
    return re.sub(r"\s+", " ", re.sub(r"<(script|style|ol).*?</\1>|<[^>]*>", " ", page, flags=re.S))


def test_doubtful_and_empty_studies_count_nowhere_until_one_is_accepted(folder_of):
    out = folder_of(a=dynamic(), b=dynamic(900, "doubtful"), c=dynamic(600, "no_bladder"))
    files, visits = by_file(out), table(out, "visits")
    assert [row["status"] for row in files.values()] == ["ok", "doubtful", "no_bladder"]
    assert [row["counts"] for row in files.values()] == ["automatic", "none", "automatic"]
    assert files["b.nii"]["flags"] == "doubtful" and (out / files["b.nii"]["overlay"]).is_file()
    for name, column in (("curves", "enhancement_percent"), ("studies", "peak_percent")):
        rows = table(out, name)
        assert {row["file"] for row in rows if row[column]} == {"a.nii"}
        assert {row["file"] for row in rows if row[f"auto_{column}"]} == {"a.nii", "b.nii"}
    found = [(bool(row["wall_peak_percent"]), bool(row["mri_lumen_ml"]), row["flags"]) for row in visits]
    assert found == [(True, True, ""), (False, False, "doubtful"), (False, False, "")]
    words = words_of(out)
    assert "Doubtful until a reader accepts it 1 F0002" in words and "No bladder found 1 F0003" in words
    assert "2 of 3 Doubtful until accepted: 1; No bladder found: 1" in words and " 200 " not in words
    with bw.Results(out) as results:
        bw.accept(results, scan_named(results, "b.nii"), reader="Ann")
    assert (float(table(out, "visits")[1]["wall_peak_percent"]), table(out, "visits")[1]["flags"]) == (
        pytest.approx(200, abs=3),
        "",
    )


def test_the_report_counts_only_what_it_shows(folder_of):
    out = folder_of(a=dynamic(), b=dynamic(900, "doubtful"), c=thin(), d=unoriented())
    words = words_of(out)
    assert "The values of 2 subjects carry flags" in words
    assert "In 3 MRI studies" in words and "leave out 1 MRI study," in words
    with bw.Results(out) as results:
        panels = summary_figures(Dataset(results), [], [])["enhancement"].axes
    assert [(axes.get_title()[-5:], len(axes.lines)) for axes in panels] == [("n = 2", 2), ("n = 1", 1), ("n = 1", 1)]


def test_a_thin_wall_says_everywhere_why_it_has_no_corrected_enhancement(folder_of):
    series, tracking = thin()
    chart = curves_chart(study := measure_enhancement(series, tracking))
    assert [panel.limits is None for panel in chart.panels[:2]] == [False, True]
    for lines in (chart.notes, map_plate(study).caption, colour_plate(series, study).caption):
        assert "too thin" in " ".join(lines)
    assert "too thin" not in " ".join(curves_chart(measure_enhancement(*dynamic())).notes)
    words = words_of(out := folder_of(a=thin()))
    assert "Subject Peak (%) Uncorrected peak (%)" in words and "Uncorrected values include spill" in words
    meanings = dict(openpyxl.load_workbook(bw.export(out, "excel"))["Flags"].values)
    assert "too thin" in meanings["wall_unresolved"]


def test_a_study_with_no_orientation_is_given_no_directions(folder_of, browser):  # noqa: F811
    series, tracking = unoriented()
    flat = map_plate(study := measure_enhancement(series, tracking))
    assert not (flat.strips[0].columns or flat.strips[0].rows)
    for plate in (flat, montage_plate(series, study), colour_plate(series, study)):
        assert "no orientation" in plate.caption[-1] and "at the top" not in plate.caption[-1]
    page = browser.new_page()
    page.goto(bw.report(folder_of(a=unoriented()), figures="none").path.as_uri())
    expect(page.locator(".surface canvas").first).to_have_attribute("aria-label", re.compile("an unknown side"))


def test_a_corrected_study_is_not_left_out_for_a_flag_that_the_correction_took_back(folder_of):
    series, tracking = dynamic()
    with bw.Results(folder_of(a=(series, replace(tracking, flags=(bw.Flag.LOST_TRACKING,))))) as results:
        assert Dataset(results, [bw.Flag.LOST_TRACKING]).excluded == {"F0001": "lost_tracking"}
        results.edit(
            results.scan(1), Edit("Ann", "outline"), tracked=Tracked((), measure_enhancement(series, tracking))
        )
        assert results.table("files")[0]["flags"] == ""
        assert Dataset(results, [bw.Flag.LOST_TRACKING]).excluded == {}


def test_a_single_volume_has_volumes_and_thickness_and_no_word_of_contrast(folder_of):
    out = folder_of(a=ball([300], [2000]))
    [visit] = table(out, "visits")
    assert (float(visit["mri_lumen_ml"]), float(visit["mri_wall_mm"])) == pytest.approx((65.4, 5), rel=0.04)
    assert sorted(path.name.split(".")[-2] for path in (out / "overlays").iterdir()) == ["colour", "map", "montage"]
    words = words_of(out)
    assert "Thickness (mm)" in words and not re.search("contrast|enhanc|baseline|peak", words, re.I)


def test_a_wall_that_takes_nothing_up_has_no_skewness_and_shows_its_uncorrected_peak(folder_of):
    words = words_of(folder_of(a=ball([300] * 3, [150, 900, 1200], times_s=TIMES_S)))
    assert "Uncorrected peak (%)" in words and not re.search("Skewness|Excess kurtosis|Time to peak", words)


def test_a_growth_and_drawn_regions_are_listed_and_no_typed_name_is_passed_on(folder_of):
    series, tracking = dynamic()
    tracking.labels[:, 14:18, 44:, 28:36] += np.uint8(GROWTH - LUMEN) * (tracking.labels[:, 14:18, 44:, 28:36] == LUMEN)
    mask = np.pad(np.ones((4, 4), bool), (0, 60))
    out = folder_of([bw.RegionOutline(name, 0, 15, mask) for name in ("muscle", "Quist's node")], a=(series, tracking))
    assert [row["region"] for row in table(out, "studies")][-3:] == ["growth", "muscle", "Quist's node"]
    assert float(table(out, "visits")[0]["growth_ml"]) > 0.5
    written = bw.report(out)
    with zipfile.ZipFile(bw.export(out, "excel")) as book:
        texts = [book.read(name).decode() for name in book.namelist()]
    texts += [path.read_text("utf-8") for path in (written.path, *written.figures.glob("*.svg"))]
    assert not any("Quist" in text for text in texts)
    assert all(f"<td>{name}</td>" in written.path.read_text("utf-8") for name in ("growth", "muscle", "[region 1]"))


def test_the_surface_turns_plays_and_leads_to_a_slice_with_no_network(folder_of, browser):  # noqa: F811
    page, faults = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith(("data:", "file:")) or faults.append(request.url))
    page.on("console", lambda line: faults.append(line.text))
    page.on("pageerror", faults.append)
    page.goto(bw.report(folder_of(a=dynamic()), figures="none").path.as_uri())
    solid, place = page.locator(".surface canvas").first, page.locator(".surface output")
    solid.scroll_into_view_if_needed()
    expect(solid).to_have_attribute("aria-label", re.compile("from the front"))
    expect(place).to_have_text("Slice 17 of 32 at 60 s")
    size = solid.bounding_box()
    solid.click(position={"x": size["width"] / 2, "y": size["height"] / 4})
    expect(place).to_have_text(re.compile(r"Slice 2[4-8] of 32"))
    for _ in range(5):
        solid.press("ArrowDown")
    expect(solid).to_have_attribute("aria-label", re.compile("from above"))
    page.get_by_role("button", name="Play").click()
    expect(place).not_to_contain_text("at 60 s")
    assert faults == []
