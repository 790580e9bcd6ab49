"""The report and the workbook say what the results folder does."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
import pytest
from browsing import browser  # noqa: F401
from made_up_results import add_scan, frame
from PIL import Image
from results_folders import by_file, run_command, scan_named, sheet_rows, table

from bladderwall.errors import ResultsError, UsageError
from bladderwall.exports import excel
from bladderwall.reports import figures as gallery
from bladderwall.reports.dataset import Dataset
from bladderwall.reports.methods import describe_methods
from bladderwall.reports.writing import report, write_report
from bladderwall.results.records import Edit
from bladderwall.results.store import Store


def rows_of(path):
    """The cells of every table row."""
    return [re.findall(r"<t[dh][^>]*>(.*?)</t", row) for row in re.findall(r"<tr>(.*?)</tr>", path.read_text("utf-8"))]


def test_the_command_writes_both_modalities_with_figures_for_print(out, browser):  # noqa: F811
    files = by_file(out)
    clip, mri = files["clip.dcm"]["code"], files["mri.nii.gz"]["code"]
    assert run_command("report", out, "--figures", f"{clip}, {mri.lower()}") == 0
    figures = out / "report-figures"
    names = {f"{clip}-overlay", f"{clip}-curves", "groups"}
    names |= {f"{mri}-{name}" for name in ("montage", "colour", "curves", "map")}
    assert {path.name for path in figures.iterdir()} == {f"{name}.{kind}" for name in names for kind in ("svg", "tiff")}
    with Image.open(figures / f"{clip}-overlay.tiff") as tiff:
        assert (tiff.mode, tiff.info["dpi"], tiff.width) == ("RGB", (300, 300), 2100)
    for name in (f"{clip}-overlay", f"{mri}-montage"):
        texts = ElementTree.parse(figures / f"{name}.svg").getroot().itertext()
        assert any(re.fullmatch(r"\d+ mm", text) for text in texts)

    page, asked = browser.new_page(viewport={"width": 680, "height": 900}), []
    page.on("request", lambda request: asked.append(request.url))
    page.emulate_media(media="print")
    page.goto((out / "report.html").as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 100)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert (page.locator(f"#{clip} img").count(), page.locator(f"#{mri} img").count()) == (2, 4)
    text = page.inner_text("body")
    assert f"{float(table(out, 'visits')[0]['volume_ml']):.0f}" in text and "Unreviewed: 5 of 5 scans" in text
    assert all(version.split(":")[1] in text for row in files.values() for version in row["models"].split())
    assert "doi:10.3390/s20154175" in text and "doi:10.2741/4876" in text


def test_the_workbook_joins_both_modalities_under_the_same_codes(out):
    assert run_command("export", out, "--to", "excel") == 0
    joined, expected = sheet_rows(out / "results.xlsx", "Visits"), table(out, "visits")
    assert [row["subject"] for row in joined] == sorted(row["subject_code"] for row in expected)
    both = next(row for row in joined if row["subject"] == expected[0]["subject_code"])
    for column in ("bwt_mm", "volume_ml", "wall_peak_percent"):
        assert both[column] == pytest.approx(float(expected[0][column]), rel=1e-4)
    difference = both["anterior_peak_percent"] - both["posterior_peak_percent"]
    assert both["front_minus_back_points"] == pytest.approx(difference, abs=1e-3)
    assert len(sheet_rows(out / "results.xlsx", "Frames")) == len(table(out, "frames"))


def test_scans_that_have_gone_still_get_a_report(out):
    with Store(out) as results:
        scan = scan_named(results, "transverse.dcm")
        results.save(replace(scan, source=replace(scan.source, files=(out / "gone.dcm",))))
        written = report(results, figures=scan.code)
    assert "has been moved or deleted" in written.notes[0]
    assert f'alt="Outline and wall, {scan.code}"' in written.path.read_text("utf-8")


def test_rejected_scans_count_in_nothing_and_corrections_do(results):
    for number, (group, bwt_mm) in enumerate([("control", 1), ("control", 2), ("control", 3), ("BOO", 5), ("BOO", 6)]):
        add_scan(results, f"{number}.png", frame(bwt_mm=bwt_mm), subject=f"p{number}", group=group)
    corrected = add_scan(results, "5.png", frame(bwt_mm=2), subject="p5", group="BOO")
    results.edit(corrected, Edit("ann", "calipers"), frames=[frame(bwt_mm=7)])
    for name in "67":
        rejected = add_scan(results, f"{name}.png", frame(bwt_mm=11), subject="p0", group="control")
        results.edit(rejected, Edit("ann", "reject", verdict="rejected", reason="Not a bladder"))
    path = write_report(results, figures="none").path
    rows = rows_of(path)
    assert ["Whole wall (mm)", "BOO − control", "4.00", "1.73 to 6.27"] in rows
    assert ["Whole wall (mm)", "BOO", "3", "6.00 (1.00)", "6.00 (5.50 to 6.50)"] in rows
    assert ["Rejected in review: Not a bladder", "2", "F0007, F0008"] in rows
    assert 'id="F0007"' not in path.read_text("utf-8")
    [groups] = sheet_rows(excel.export_excel(results), "Groups")
    assert (groups["difference"], groups["low_95"]) == (4, pytest.approx(1.733, abs=1e-3))


def test_the_methods_describe_and_cite_only_what_was_used(results):
    add_scan(results, "a.png")
    methods = describe_methods(Dataset(results), [])
    text = " ".join(methods.sentences)
    assert "In 1 ultrasound scan," in text and "lumen model first" in text and "were not reviewed" in text
    assert not re.search("MRI|Volume|Detrusor|Groups", text)
    assert re.findall(r"\[\w+\]", text) == ["[1]"] and [each[:5] for each in methods.references] == ["Akkus"]


def test_the_methods_say_in_how_many_scans_the_wall_was_placed_by_hand(results):
    results.edit(add_scan(results, "a.png"), Edit("Ann", "outline"), frames=[frame(70)])
    assert "by hand" not in " ".join(describe_methods(Dataset(results), []).sentences)
    results.edit(add_scan(results, "b.png"), Edit("Ann", "calipers"), frames=[frame(bwt_mm=4)])
    assert "In 1 scan, a reader placed the wall's calipers by hand." in describe_methods(Dataset(results), []).sentences


def test_a_clips_caption_says_how_many_frames_gave_its_wall(results):
    add_scan(results, "clip", frame(), *(replace(frame(index=index), wall=None) for index in (1, 2)))
    assert "from the 1 of 3 frames that have a wall" in write_report(results, figures="none").path.read_text("utf-8")


def test_one_reader_is_one_however_the_name_was_typed(results):
    for reader in ("Ann B", "ann b."):
        results.edit(add_scan(results, f"{reader}.png"), Edit(reader, "accept", verdict="accepted"))
    dataset = Dataset(results)
    assert [row["reviewed_by"] for row in dataset.rows("files")] == ["R1", "R1"]
    assert "1 reader accepted 2" in " ".join(describe_methods(dataset, []).sentences)


def test_a_covariate_that_is_no_number_is_named(results):
    add_scan(results, "a.png", subject="p1", extra={"Sex": "F"})
    with pytest.raises(UsageError, match='Sex cannot be plotted against: "F"'):
        Dataset(results).covariate("sex")


def test_a_report_is_never_left_looking_current_when_it_is_not(results):
    add_scan(results, "a.png", subject="p1", group="a")
    scan = add_scan(results, "b.png", subject="p2", group="b")
    first = write_report(results)
    (first.figures / "mine.txt").write_text("kept")

    def reject(*_):
        results.edit(results.scan(scan.id), Edit("ann", "reject", verdict="rejected", reason="Duplicate"))

    with pytest.raises(ResultsError, match="changed meanwhile"):
        write_report(results, progress=reject)
    assert not first.path.exists() and not first.figures.exists()
    assert write_report(results).path.exists()
    assert [path.name for path in results.folder.glob("report*/*")] == ["mine.txt"]


def test_a_large_study_gets_small_pictures_and_no_sheet_of_frames(out, monkeypatch):
    with Store(out) as results:
        full = report(results, figures="none").path.stat().st_size
        monkeypatch.setattr(gallery, "MOST_AT_FULL_SIZE", {"ultrasound": 1, "mri": 0})
        monkeypatch.setattr(excel, "MOST_FRAME_ROWS", 3)
        assert report(results, figures="none").path.stat().st_size < full / 2
        assert "Frames" not in openpyxl.load_workbook(excel.export_excel(results)).sheetnames


def test_wrong_calls_get_one_line(results, tmp_path, capsys):
    assert run_command("report", tmp_path) == run_command("report", results.folder) == 2
    add_scan(results, "a.png")
    assert run_command("report", results.folder, "--figures", "F0009") == 2
    not_results, empty, unknown = capsys.readouterr().err.splitlines()
    assert "not a results folder" in not_results and "has been measured" in empty and "'F0009'" in unknown


def test_a_workbook_elsewhere_replaces_only_an_earlier_export(results, tmp_path):
    add_scan(results, "a.png")
    path = excel.export_excel(results, tmp_path)
    assert excel.export_excel(results, tmp_path) == path == tmp_path / "results.xlsx"
    path.write_bytes(b"my own work")
    with pytest.raises(UsageError, match="was changed"):
        excel.export_excel(results, tmp_path)
    assert path.read_bytes() == b"my own work"


def test_a_workbook_that_somebody_has_worked_in_is_kept(results):
    add_scan(results, "a.png")
    excel.export_excel(results)
    book = openpyxl.load_workbook(path := excel.export_excel(results))
    book.create_sheet("My notes")
    book.save(path)
    add_scan(results, "b.png")
    assert "My notes" not in openpyxl.load_workbook(excel.export_excel(results)).sheetnames
    [kept] = results.folder.glob("*edited*")
    assert "My notes" in openpyxl.load_workbook(kept).sheetnames
