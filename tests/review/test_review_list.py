"""The work list and the Study screen say what the tables do, without waiting for them to be written."""

import random
from dataclasses import replace

import pytest
from made_up_results import add_judged, add_scan, frame
from results_folders import run_here, save_picture, save_scans

import bladderwall as bw
from bladderwall.results.records import Edit
from bladderwall.results.store import Store
from bladderwall.review import study_views
from bladderwall.review.scan_views import detail, work_list


def made(quality, *, wall=True, bladder=True, doubtful=False, **where):
    each = replace(frame(**where), quality=quality)
    each = each if wall and bladder else replace(each, wall=None, flags=("no_wall",) if bladder else ())
    each = each if bladder else replace(each, outline=None, area_px=None, area_mm2=None)
    return each.doubted() if doubtful else each


def test_status_and_wall_are_those_of_files_csv(tmp_path):
    with bw.Results(tmp_path, create=True) as results:
        add_judged(results, "a", made(0.2, doubtful=True), made(0.9, region=1))
        add_judged(results, "b", made(0.2, doubtful=True), made(0.3, region=1, doubtful=True))
        add_judged(results, "c", made(0.1), made(0.7, index=1), made(0.8, index=2))
        add_judged(results, "d", made(0.6, wall=False))
        add_judged(results, "e", made(0.5, bladder=False), made(0.4, region=1, wall=False))
        cleared = add_judged(results, "f", made(0.9), made(0.25, region=1, doubtful=True))
        cleared = results.edit(cleared, Edit("Ann", "no bladder"), frames=[made(1.0, bladder=False)])
        assert (cleared.status, cleared.counts) == ("doubtful", False)
        add_judged(results, "g", made(0.6, wall=False), made(0.6, index=1))
        results.edit(add_judged(results, "h", made(0.6)), Edit("Ann", "calipers"), frames=[made(1.0, wall=False)])
        results.edit(add_judged(results, "i", made(0.6, wall=False)), Edit("Ann", "calipers"), frames=[made(1.0)])
        rows = work_list(results, None)
        assert [row["status"] for row in rows] == [row["status"] for row in results.table("files")]
        assert [row["name"] for row in rows if row["no_wall"]] == ["d", "e", "h"]
        assert [row["name"] for row in rows if row["doubtful"]] == ["a", "b", "f"]
        assert detail(results, bw.accept(results, cleared, reader="Ann"))["status"] == "ok"


def test_a_study_that_measure_left_to_track_waits_for_the_pages_button(tmp_path):
    run_here(
        [save_scans(tmp_path) / "mri.nii.gz", save_picture(tmp_path / "a.png")], tmp_path / "out", kind="ultrasound"
    )
    with Store(tmp_path / "out") as results:
        told = detail(results, results.scan("mri.nii.gz"))
    assert (told["status"], told["message"]) == ("pending", "")


def add_subjects(results):
    for subject in ("P1", "=P2", "003"):
        for visit in ("Week 4", "Week 12"):
            for view in ("transverse", "sagittal"):
                add_scan(results, f"{subject} {visit} {view}", subject=subject, visit=visit, view=view, stage="full")
    results.refresh()


def assert_as_in_the_table(visits, results):
    for row, expected in zip(visits.rows(), results.table("visits"), strict=True):
        for name, value in row.items():
            if isinstance(value, float):
                assert value == pytest.approx(expected[name], rel=1e-3)
            else:
                assert (value or None) == (expected[name] or None)


@pytest.mark.parametrize("seed", range(3))
def test_the_visits_are_those_of_the_table_after_any_edits(tmp_path, seed):
    labels = [{"subject": "p1"}, {"subject": "P9"}, {"visit": "Baseline"}, {"group": "A"}, {"stage": "voided"}]
    edits = [Edit("Ann", "labels", labels=each) for each in labels] + [Edit("Ann", "reject", verdict="rejected")]
    choose = random.Random(seed).choice
    with bw.Results(tmp_path, create=True) as results:
        add_subjects(results)
        visits = study_views.Visits(results)
        for _ in range(8):
            results.edit(choose(results.scans()), choose(edits))
            results.edit(choose(results.scans()), Edit("Ann", "outline"), frames=[frame(choose((60, 70, 90)))])
            assert_as_in_the_table(visits, results)


def test_only_the_subject_who_has_changed_is_worked_out(tmp_path, monkeypatch):
    def tables_of(results, cohort, real=study_views.tables_of):
        worked_out.extend(subject.name for subject in cohort.subjects)
        return real(results, cohort)

    monkeypatch.setattr(study_views, "tables_of", tables_of)
    with bw.Results(tmp_path, create=True) as results:
        add_subjects(results)
        visits, worked_out = study_views.Visits(results), []
        results.edit(results.scan(1), Edit("Ann", "outline"), frames=[frame(60)])
        assert visits.rows() == visits.rows()
        assert worked_out == ["P1"]


def test_a_table_that_a_spreadsheet_has_saved_does_not_stop_the_study_screen(tmp_path):
    with bw.Results(tmp_path, create=True) as results:
        add_subjects(results)
        path = tmp_path / "visits.csv"
        path.write_bytes(path.read_bytes().replace(b",", b";").replace(b".", b","))
        assert_as_in_the_table(study_views.Visits(results), results)
