"""Each release_N.zip holds a results folder of simulated scans with what that release added to format 2.

Its tables lie beside it. If this fails, change the code and never the archive.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from html import unescape
from pathlib import Path

import pytest
from results_folders import by_file, table

import bladderwall as bw
from bladderwall.mri.records import GROWTH
from bladderwall.results.database import Tracked
from bladderwall.results.encoding import from_json, to_json
from bladderwall.results.records import Edit, Reading, Scan
from bladderwall.results.sources import content_hash, open_clip
from bladderwall.results.store import Store
from bladderwall.tables import write_tables

STORED = {
    "files": ("file", "code", "status", "mm_per_pixel_x", "scale_source", "area_mm2", "bwt_mm", "counts", "review"),
    "frames": ("file", "frame", "time_s", "area_mm2", "bwt_mm", "auto_bwt_mm", "flags", "counts", "corrected_by"),
    "curves": ("file", "time_point", "region", "volume_ml", "thickness_mm", "muscle_ratio", "concentration_mmol_l"),
    "studies": ("file", "region", "peak_percent", "t1_s", "t1_source", "pulse_sequence", "tr_s", "field_t", "baseline"),
    "visits": ("subject", "subject_code", "visit", "group", "bwt_mm", "mri_lumen_ml", "growth_ml"),
}


def of_releases(*releases):
    """Tests that name none are of 0.3.0."""
    return pytest.mark.parametrize("out", releases, indirect=True)


@pytest.fixture
def out(tmp_path, request):
    shutil.unpack_archive(Path(__file__).with_name(f"release_{getattr(request, 'param', '0_3_0')}.zip"), tmp_path)
    return tmp_path / "out"


@pytest.fixture
def results(out):
    with Store(out) as results:
        yield results


def assert_kept(then, now):
    """A later release may add fields, and nothing else."""
    if isinstance(then, dict) and "dtype" in then:
        assert (now["dtype"], now["shape"]) == (then["dtype"], then["shape"])
    elif isinstance(then, dict):
        for name, value in then.items():
            assert_kept(value, now[name])
    elif isinstance(then, list):
        for pair in zip(then, now, strict=True):
            assert_kept(*pair)
    else:
        assert now == then


@of_releases("0_3_0", "0_4_0")
@pytest.mark.parametrize(
    ("kind", "query"),
    [
        (Scan, "SELECT record FROM scans"),
        (Edit, "SELECT record FROM edits"),
        (Tracked, "SELECT mri FROM value_sets WHERE mri IS NOT NULL"),
    ],
)
def test_no_field_of_any_record_is_lost(out, kind, query):
    with closing(sqlite3.connect(out / "results.sqlite")) as database:
        records = [text for (text,) in database.execute(query)]
    assert records
    for text in records:
        assert_kept(json.loads(text), json.loads(to_json(from_json(kind, text))))


@of_releases("0_3_0", "0_4_0")
def test_its_tables_read_as_they_were_written(results, tmp_path):
    write_tables(results)
    for name, columns in STORED.items():
        then, now = ([[row[key] for key in columns] for row in table(at, name)] for at in (tmp_path, results.folder))
        assert now == then != []


def test_a_draft_still_waits_with_all_that_its_reader_said(results):
    scan = results.scan("draft.nii.gz")
    draft = results.tracked(scan).draft
    assert (scan.status, scan.last_correction.place, draft.track_again) == ("updating", (1, 8), True)
    assert [(each.region, each.mask.sum()) for each in draft.regions] == [("muscle", 60)]
    assert [(each.time_point, each.slice) for each in draft.new_outlines] == [(1, 8)]
    assert results.undo(results.undo(scan)).status == "ok"


def test_a_study_keeps_its_regions_its_growth_its_inner_edge_and_its_settings(results):
    scan = results.scan("mri.nii.gz")
    tracked = results.tracked(scan)
    assert [each.region for each in tracked.study.drawn_regions] == ["muscle", "growth", "my own"]
    assert (tracked.study.tracking.labels[0, 7] == GROWTH).any()
    assert any(each.lumen is not None and each.lumen.any() for each in tracked.outlines)
    assert (scan.chosen_baseline, scan.given.t1_map.name, scan.given.acquisition.relaxivity) == ((0,), "t1.nii.gz", 4.5)
    assert len(results.tracked(results.scan(scan.id, reading=Reading("Bo"))).outlines) == 1


def test_each_series_keeps_its_own_edits_and_a_shared_ruler_is_one_step(results):
    exam = results.scan("exam")
    assert ([edit.series for edit in exam.edits], exam.given.series, exam.corrected) == ([None, "1", "1"], "2", False)
    shared = [entry for entry in results.steps.entries(None) if entry.action == "like ruler"]
    assert (len(shared), len({entry.step for entry in shared})) == (2, 1)


def test_the_recording_of_a_killed_session_is_sealed(results):
    scan = results.scan("recordings/live-0001.dcm")
    assert scan.source.sha256 == content_hash([results.folder / scan.file])
    assert open_clip(results, scan).frame_count == 2


def test_its_export_is_current_until_a_scan_in_it_changes(results, tmp_path):
    assert "slicer" not in [each.product for each in results.outdated()]
    results.undo(results.scan("clip.dcm"))
    assert [path.name for path in (tmp_path / "sent" / "F0005").iterdir()] == ["F0005-region0.mrk.json.outdated"]


def test_it_can_be_reported_without_its_scans(results):
    page = bw.report(results, figures="none").path.read_text("utf-8")
    assert bw.Flag.LEFT_OUT.sentence in page and "my own" not in page


@of_releases("0_4_0")
def test_a_failure_keeps_its_advice_and_a_swamped_wall_its_uncorrected_curve(results, tmp_path):
    failed = results.scan("exam").outcome
    assert ("--series" in failed.advice, "--series" in failed.message) == (True, False)
    write_tables(results)
    assert by_file(results.folder)["exam"]["message"] == by_file(tmp_path)["exam"]["message"]
    [wall] = [row for row in table(results.folder, "studies") if row["region"] == "wall"]
    assert (wall["peak_percent"], wall["uncorrected_peak_percent"]) == ("", "157.684")
    assert bw.Flag.WALL_UNRESOLVED.sentence in unescape(bw.report(results, figures="none").path.read_text("utf-8"))
