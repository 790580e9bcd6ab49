import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from made_up_results import add_scan, frame, outcome

from bladderwall.errors import ConflictError, ResultsError, UsageError
from bladderwall.results.records import Edit, Reading
from bladderwall.results.store import Store
from bladderwall.scale import Scale


def thickness(results, scan, **options):
    return [measured.bwt_mm for measured in results.frames(scan, **options)]


def corrected(results, scan, bwt_mm, index=0):
    return results.edit(
        scan,
        Edit(scan.reading.reader if scan.reading else "ann", "calipers"),
        frames=[frame(bwt_mm=bwt_mm, index=index)],
    )


def run_again(results, scan, *frames, **options):
    with results.changing():
        results.save(replace(scan, automatic=outcome(results, frames, model="second", **options)))
    return results.scan(scan.id)


def test_a_correction_counts_and_leaves_the_automatic_value_alone(results):
    scan = corrected(results, add_scan(results, "a", frame(), frame(index=1)), 5.0, index=1)
    with Store(results.folder) as reopened:
        assert thickness(reopened, reopened.scan(scan.id)) == [3, 5]
        assert thickness(reopened, scan, automatic=True) == [3, 3]
    assert scan.corrections[1, 0].reader == "ann"


def test_a_correction_survives_a_new_model(results):
    scan = corrected(results, add_scan(results, "a", frame(), frame(index=1)), 5.0)
    scan = run_again(results, scan, frame(bwt_mm=2.0), frame(bwt_mm=2.0, index=1))
    assert thickness(results, scan) == [5, 2]


def test_a_correction_follows_a_new_scale(results):
    scan = corrected(results, add_scan(results, "a"), 5.0)
    [measured] = results.frames(run_again(results, scan, frame(), scale=Scale(0.5, 1.0)))
    assert measured.bwt_mm == pytest.approx(10) == measured.wall.sites[1].bwt_mm
    assert measured.area_mm2 == pytest.approx(measured.area_px / 2)


def test_accepting_freezes_what_was_seen_until_it_is_withdrawn(results):
    scan = results.edit(add_scan(results, "a"), Edit("ann", "accept", verdict="accepted"))
    scan = run_again(results, scan, frame(bwt_mm=2.0))
    results.without_leftovers()
    assert (thickness(results, scan), thickness(results, scan, automatic=True)) == ([3], [2])
    scan = results.undo(scan)
    assert thickness(results, scan) == [2]
    assert thickness(results, results.redo(scan)) == [3]


def test_changing_a_value_withdraws_an_acceptance_and_a_label_does_not(results):
    scan = results.edit(add_scan(results, "a"), Edit("ann", "accept", verdict="accepted"))
    scan = results.edit(scan, Edit("ann", "labels", labels={"subject": "p1"}))
    assert (scan.verdict, scan.labels.subject) == ("accepted", "p1")
    assert corrected(results, scan, 4.0).verdict == "unreviewed"


def test_undo_and_redo_walk_the_history_and_a_new_edit_ends_the_redo(results):
    scan = results.undo(results.undo(corrected(results, corrected(results, add_scan(results, "a"), 4.0), 5.0)))
    assert thickness(results, scan) == [3]
    scan = results.redo(scan)
    assert thickness(results, scan) == [4]
    scan = corrected(results, scan, 6.0)
    with pytest.raises(UsageError, match="nothing to redo"):
        results.redo(scan)
    assert thickness(results, results.undo(scan)) == [4]


def test_of_several_tabs_with_one_revision_only_one_writes(results):
    scan = add_scan(results, "a")

    def tab(bwt_mm):
        with Store(results.folder) as own:
            try:
                return corrected(own, scan, bwt_mm) and bwt_mm
            except ConflictError:
                return None

    with ThreadPoolExecutor(4) as pool:
        saved = list(filter(None, pool.map(tab, [4.0, 5.0, 6.0, 7.0])))
    assert thickness(results, results.scan(scan.id)) == saved


def test_values_that_changed_behind_the_screen_cannot_be_accepted(results):
    seen = add_scan(results, "a")
    run_again(results, seen, frame(bwt_mm=2.0))
    with pytest.raises(ConflictError):
        results.edit(seen, Edit("ann", "accept", verdict="accepted"))


def test_blind_readings_see_and_change_nothing_else(results):
    scan = corrected(results, add_scan(results, "a"), 4.0)
    first, second = (results.scan(scan.id, reading=Reading("bo", repeat)) for repeat in (1, 2))
    assert (thickness(results, first), first.outcome.quality, first.edits) == ([], None, ())
    results.add_time(corrected(results, first, 7.0), 12.5)
    results.add_time(first, 0.5)
    first = results.scan(scan.id, reading=Reading("bo"))
    assert (thickness(results, first), first.spent_s) == ([7], 13)
    assert thickness(results, results.scan(scan.id, reading=second.reading)) == []
    assert thickness(results, results.scan(scan.id)) == [4]
    assert results.readings() == [Reading("bo", 1)]


def test_a_change_that_fails_halfway_leaves_nothing(results):
    with pytest.raises(ZeroDivisionError), results.changing():
        add_scan(results, "a", subject="p1")
        raise ZeroDivisionError
    assert (results.scans(), results.subject_codes(), results.values.unheld()) == ([], {}, set())


def test_frames_come_in_order_past_the_end_of_a_page(results):
    frames = [replace(frame(region=k % 2), frame=k // 2) for k in range(1002)]
    found = [(each.frame, each.region) for each in results.frames(add_scan(results, "a", *frames))]
    assert found == [divmod(k, 2) for k in range(1002)]


def test_subject_codes_stay_as_subjects_are_added(results):
    add_scan(results, "a", subject="zoe")
    before = results.subject_codes()
    add_scan(results, "b", subject="abe")
    assert results.subject_codes() == before | {"abe": "BW002"}


@pytest.mark.parametrize("name", ["sub/é.png", "F0001", "undecodable\udce9.png"])
def test_a_scan_is_found_by_its_name_or_its_code_without_reading_the_others(results, name):
    (results.folder / "recordings").mkdir()
    add_scan(results, name if name != "F0001" else "a")
    other = add_scan(results, "b")
    with closing(sqlite3.connect(results.folder / "results.sqlite")) as database, database:
        database.execute("UPDATE scans SET record = json_set(record, '$.kind', 'unread') WHERE id = ?", (other.id,))
    with Store(results.folder) as reopened:
        assert reopened.scan(name).id == 1


def test_a_newer_format_is_refused_untouched(tmp_path):
    (tmp_path / "bladderwall.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(ResultsError, match=r"format 3.*update bladderwall"):
        Store(tmp_path, create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["bladderwall.json"]


def test_somebody_elses_table_is_never_taken_over(tmp_path):
    (tmp_path / "subjects.csv").write_text("mine")
    with pytest.raises(UsageError, match=r"subjects\.csv"):
        Store(tmp_path, create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["subjects.csv"]


@pytest.mark.skipif(os.name == "nt", reason="modes say nothing of other users")
def test_a_new_folder_is_closed_to_users_outside_its_group(tmp_path):
    Store(tmp_path / "new", create=True).close()
    assert (tmp_path / "new").stat().st_mode & 0o707 == 0o700


def test_a_damaged_database_is_reported_and_left_alone(tmp_path):
    Store(tmp_path, create=True).close()
    (tmp_path / "results.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(ResultsError, match=r"results\.sqlite"):
        Store(tmp_path)
    assert (tmp_path / "results.sqlite").read_bytes() == b"not a database" * 100
