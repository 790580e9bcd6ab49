"""What a user does with the zip."""

import re

import cv2
import made_files as made
import nibabel
import numpy as np
import openpyxl
import pydicom
import pytest
from browsing import type_into
from hospital import still, store
from PIL import Image
from pinning import assert_table_is_pinned
from playwright.sync_api import expect
from results_folders import by_file, run_here, save_picture, save_scans, table, views
from waiting import eventually
from windows_pc import open_demo_report

from bladderwall.cli.outputs import TargetChoice

_NAME = "Zoë Łucja 膀"

_LOADS_ALL = """
import importlib, pkgutil, sys, bladderwall
for found in pkgutil.walk_packages(bladderwall.__path__, 'bladderwall.'):
    if not found.name.startswith(('bladderwall.training.', 'bladderwall.live.link')):
        importlib.import_module(found.name)
print(len(sys.modules), 'modules')
"""


def test_a_double_click_leads_to_the_demos_report_and_quit_ends_it(pc, new_page):
    window, link = pc.double_click()
    page = new_page(link)
    report = open_demo_report(page)
    out = pc.home / "Documents" / "bladderwall-demo"
    expect(report.locator("body")).to_contain_text(table(out, "files")[-1]["code"])
    assert report.evaluate("document.images.length && [...document.images].every((each) => each.naturalWidth)")
    assert_table_is_pinned(out / "volumes.csv")
    assert {row["status"] for row in table(out, "files")} == {"ok"}

    page.keyboard.press("Escape")
    type_into(page.locator("#search"), "clip")
    page.locator("#rows").get_by_text("clip.dcm").click()
    expect(page.locator("#name")).to_contain_text("clip.dcm")
    with page.expect_response("**/edits?*"):
        page.get_by_role("button", name="Accept", exact=True).click()
    page.get_by_role("button", name="Start page").click()
    page.get_by_role("button", name="Quit").click()
    assert "Traceback" not in window.ends_with(0)
    assert by_file(out)["clip.dcm"]["review"] == "accepted"
    assert pc.pythons() == []
    caches = {path.suffix for path in (pc.home / "AppData" / "Local" / "bladderwall" / "Cache").rglob("*")}
    assert ".json" in caches


def test_a_double_click_inside_the_zip_says_to_unzip_it(pc):
    (alone := pc.home / "Start bladderwall.cmd").write_bytes((pc.program / "Start bladderwall.cmd").read_bytes())
    assert "Extract All" in pc.run(file=alone, status=1)


def test_a_wrong_call_keeps_its_exit_status(pc):
    assert "no such" in pc.run("report", "no such", status=2)


def test_nothing_that_the_program_imports_was_pruned_or_comes_from_another_python(pc, monkeypatch):
    other = pc.home / "AppData" / "Roaming" / "Python" / "Python312" / "site-packages"
    other.mkdir(parents=True)
    for name in ("numpy.py", "usercustomize.py", "sitecustomize.py"):
        (other / name).write_text("import os; os._exit(7)")
    for name in ("PYTHONPATH", "PYTHONHOME"):
        monkeypatch.setitem(pc.environment, name, pc.path(other))
    monkeypatch.setitem(pc.environment, "MPLCONFIGDIR", pc.path(pc.home / "cache"))  # as the launcher does
    (script := pc.home / "loads_all.py").write_text(_LOADS_ALL)
    assert int(re.search(r"(\d+) modules", pc.run(script, file="python/python.exe"))[1]) > 1000


@pytest.fixture(scope="module")
def study(unzipped):
    """Measured by two workers. Each decoder that has code of its own for Windows gets a file."""
    pc = unzipped[0]
    scans = save_scans(pc.home / _NAME)
    lossless, jpeg_ls = still(1), still(2)
    frames = [made.lossless_jpeg(lossless.pixel_array)]
    made.save(made.compressed(lossless, pydicom.uid.JPEGLosslessSV1, frames), scans / f"{_NAME}.dcm")
    jpeg_ls.compress(pydicom.uid.JPEGLSLossless)
    made.save(jpeg_ls, scans / "jpeg-ls.dcm")
    pixels = views()[0].pixels
    video = cv2.VideoWriter(str(scans / "video.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, pixels.shape[::-1], False)
    for _ in range(3):
        video.write(pixels)
    video.release()
    for command in ("measure", "track"):
        pc.run(command, scans, "--manifest", scans.parent / "manifest.csv", "-o", scans.parent / "out", "--jobs", 2)
    return scans.parent


def test_a_batch_with_workers_gives_the_values_of_this_computer(pc, study, tmp_path):
    run_here([study / "scans"], tmp_path, manifest=study / "manifest.csv")
    found, expected = by_file(study / "out"), by_file(tmp_path)
    assert {name: row["status"] for name, row in found.items()} == {n: row["status"] for n, row in expected.items()}
    assert (len(found), [name for name, row in found.items() if row["status"] == "failed"]) == (8, [])
    for name, column in (("frames", "bwt_mm"), ("frames", "area_mm2"), ("curves", "enhancement_percent")):
        there, here = ([float(row[column] or 0) for row in table(out, name)] for out in (study / "out", tmp_path))
        assert any(here)
        assert there == pytest.approx(here, rel=0.01, abs=0.05)


_EXPORTS = {
    "masks": (f"{_NAME}.dcm.png", lambda path: np.max(Image.open(path)) == 255),
    "excel": ("results.xlsx", lambda path: openpyxl.load_workbook(path)["Scans"].max_row > 8),
    "dicom": (f"{_NAME}.dcm.seg.dcm", lambda path: pydicom.dcmread(path).pixel_array.any()),
    "slicer": ("*-t000-label.nii.gz", lambda path: nibabel.load(path).get_fdata().max() >= 2),
    "video": ("*.webm", lambda path: cv2.VideoCapture(str(path)).read()[0]),
}


@pytest.mark.parametrize("kind", [each.value for each in TargetChoice])
def test_each_export_can_be_read(pc, study, kind):
    pattern, is_sound = _EXPORTS[kind]
    pc.run("export", study / "out", "--to", kind, "-o", study / kind)
    assert is_sound(next((study / kind).rglob(pattern)))


def test_after_a_kill_the_workers_end_and_a_second_run_does_the_rest(pc):
    folder, count = pc.home / "killed", 40
    for number in range(count):
        save_picture(folder / "scans" / f"{number}.png", number - count // 2)
    command = ("measure", pc.path(folder / "scans" / "*.png"), "--mm-per-pixel", 0.3, "-o", folder / "out", "--jobs", 2)
    pc.start("bladderwall.cmd", *command)
    eventually(lambda: any(folder.glob("out/overlays/[!.]*.jpg")) and len(pc.pythons()) == 3)
    next(each for each in pc.pythons() if "launcher" in each.cmdline()).kill()
    eventually(lambda: not pc.pythons())
    assert len(list(folder.glob("out/overlays/[!.]*.jpg"))) < count
    pc.run(*command)
    assert [row["status"] for row in table(folder / "out", "files")] == ["ok"] * count
    assert len(table(folder / "out", "frames")) == count
    assert not list(folder.rglob(".partial*"))


def test_a_scan_that_is_sent_is_measured(pc):
    service = pc.start("bladderwall.cmd", "receive", "inbox", "-o", "received", "--port", 0)
    assert store(int(service.says(r"port (\d+)\.")[1]), still()) == [0]
    assert service.says(r"Files stored: (\d+). Scans measured: 1")[1] == "1"
