import math
from pathlib import Path

import pytest
from made_up_results import add_scan, frame
from results_folders import by_file, table

from bladderwall import tables
from bladderwall.errors import ConflictError, ResultsError
from bladderwall.results.records import Edit, Reading
from bladderwall.tables import FORMULA_SETTING, build_tables, write_tables
from bladderwall.tables.spreadsheet import dump_csv
from bladderwall.ultrasound.volume import estimated_weight_g

FULL_ML = math.pi / 6 * 80 * 100 * 60 / 1000
ACCEPT = Edit("ann", "accept", verdict="accepted")
REJECT = Edit("ann", "reject", verdict="rejected", reason="blurred")


def rows(results, name):
    return list(build_tables(results)[name].rows())


def add_pair(results, name, size=1.0, bwt_mm=3.0, **labels):
    return [
        add_scan(results, f"{name}-{view}", frame(size * width_mm, size * 60, bwt_mm), view=view, **labels)
        for view, width_mm in (("transverse", 80), ("sagittal", 100))
    ]


def test_a_frame_row_shows_both_values_and_which_counts(results):
    scan = add_scan(results, "a", frame(time_s=0), frame(index=1, time_s=2))
    results.edit(scan, Edit("ann", "calipers"), frames=[frame(bwt_mm=4.5, index=1, time_s=2)])
    first, second = rows(results, "frames")
    assert (first["counts"], first["bwt_mm"], first["auto_bwt_mm"]) == ("automatic", 3, 3)
    assert (second["counts"], second["corrected_by"]) == ("corrected", "ann")
    assert (second["bwt_mm"], second["auto_bwt_mm"], second["strain_percent"]) == (4.5, 3, 50)
    [file] = rows(results, "files")
    assert (file["bwt_mm"], file["auto_bwt_mm"], file["micromotion"]) == (3.75, 3, "too_short")


def test_three_sites_their_mean_and_the_profile(results):
    add_scan(results, "a")
    [row] = rows(results, "frames")
    assert [row[f"bwt_{site}_mm"] for site in ("left", "middle", "right", "mean")] == pytest.approx([2.7, 3, 4.2, 3.3])
    assert row["dwt_mean_mm"] is None
    profile = {row["position_mm"]: row["bwt_mm"] for row in rows(results, "profiles")}
    assert list(profile) == list(range(-10, 11, 2))
    assert [profile[-10], profile[0], profile[10]] == pytest.approx([2.7, 3, 4.2], abs=0.01)


def test_views_pair_by_subject_with_no_visit_or_stage(results):
    add_pair(results, "a", subject="p1")
    [row] = rows(results, "volumes")
    assert [row["width_mm"], row["length_mm"], row["depth_mm"]] == pytest.approx([80, 100, 60], rel=0.01)
    assert row["volume_ml"] == pytest.approx(FULL_ML, rel=0.01)
    assert row["weight_g"] == pytest.approx(estimated_weight_g(FULL_ML, 3), rel=0.01)
    results.remember(FORMULA_SETTING, "0.72")
    assert rows(results, "volumes")[0]["volume_ml"] == pytest.approx(0.72 * 480, rel=0.01)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {}),
        ({"subject": "p1"}, {"subject": "p2"}),
        ({"subject": "p1", "visit": "1"}, {"subject": "p1", "visit": "2"}),
        ({"subject": "p1", "stage": "full"}, {"subject": "p1"}),
        ({"subject": "p1", "filling_ml": 100.0}, {"subject": "p1", "filling_ml": 200.0}),
        ({"subject": "p1"}, {"subject": "p1", "view": ""}),
    ],
)
def test_views_are_never_paired_by_guessing(results, first, second):
    add_scan(results, "a", **{"view": "transverse"} | first)
    add_scan(results, "b", **{"view": "sagittal"} | second)
    assert rows(results, "volumes") == []


@pytest.mark.parametrize(("chosen", "edit"), [(0, ACCEPT), (1, REJECT)])
def test_repeats_of_a_view_give_no_volume_until_a_reader_chooses(results, chosen, edit):
    repeats = (
        add_pair(results, "a", subject="p1")[0],
        add_scan(results, "b", frame(40), subject="p1", view="transverse"),
    )
    [row] = rows(results, "volumes")
    assert (row["volume_ml"], row["flags"]) == (None, "several_views")
    results.edit(repeats[chosen], edit)
    assert rows(results, "volumes")[0]["volume_ml"] == pytest.approx(FULL_ML, rel=0.01)


def test_a_dual_screen_picture_is_one_input_two_regions_and_a_volume(results):
    add_scan(results, "a", frame(100), frame(80, region=1), view="sagittal")
    assert [row["regions"] for row in rows(results, "files")] == [2]
    assert [row["view"] for row in rows(results, "regions")] == ["sagittal", "transverse"]
    [row] = rows(results, "volumes")
    assert [row["width_mm"], row["length_mm"]] == pytest.approx([80, 100], rel=0.01)


def test_a_corrected_outline_changes_the_volume(results):
    transverse, _ = add_pair(results, "a", subject="p1")
    results.edit(transverse, Edit("ann", "outline"), frames=[frame(40)])
    [row] = rows(results, "volumes")
    assert (row["volume_ml"] * 2, row["auto_volume_ml"]) == pytest.approx((FULL_ML, FULL_ML), rel=0.01)
    assert row["counts"] == "corrected"


def test_a_visit_has_residual_and_efficiency_and_keeps_its_stages_apart(results):
    add_pair(results, "a", subject="p1", stage="full")
    add_pair(results, "b", size=0.5, bwt_mm=6.0, subject="p1", stage="post-void")
    [row] = rows(results, "visits")
    assert (row["residual_ml"], row["voiding_efficiency_percent"]) == pytest.approx((FULL_ML / 8, 87.5), rel=0.01)
    assert (row["bwt_mm"], row["voided_bwt_mm"], row["frequency_mhz"]) == (3, 6, 5)


def test_voiding_in_steps_gives_a_volume_for_each_and_the_wall_at_the_fullest(results):
    add_pair(results, "a", size=0.5, bwt_mm=5.0, subject="p1", filling_ml=30.0)
    add_pair(results, "b", subject="p1", filling_ml=250.0)
    assert [row["filling_ml"] for row in rows(results, "volumes")] == [30, 250]
    assert [(row["bwt_mm"], row["filling_ml"]) for row in rows(results, "visits")] == [(3, 250)]


def test_summaries_leave_out_the_rejected_and_count_the_unreviewed(results):
    results.edit(add_scan(results, "a", frame(bwt_mm=9.0), subject="p1", visit="1"), REJECT)
    results.edit(add_scan(results, "b", frame(bwt_mm=2.0), subject="p1", visit="1"), ACCEPT)
    add_scan(results, "c", frame(bwt_mm=4.0), subject="p1", visit="2")
    assert [row["bwt_mm"] for row in rows(results, "visits")] == [2, 4]
    [row] = rows(results, "subjects")
    assert (row["bwt_mm"], row["scans"], row["unreviewed"], row["rejected"]) == (3, 3, 1, 1)
    assert [row["reason"] for row in rows(results, "files") if row["counts"] == "none"] == ["blurred"]


def test_the_manifests_own_columns_pass_through_and_overwrite_none_of_ours(results):
    add_scan(results, "=1+1.png", subject="Zoë", extra={"site": "@north", "bwt_mm": "7"})
    write_tables(results)
    for name in ("files", "frames", "visits", "subjects"):
        [row] = table(results.folder, name)
        assert (row["subject"], row["site"], row["bwt_mm"], row["manifest_bwt_mm"]) == ("Zoë", "'@north", "3", "7")
    assert list(by_file(results.folder)) == ["'=1+1.png"]


def test_a_change_takes_the_tables_out_of_use_until_they_are_written_again(results):
    scan = add_scan(results, "a")
    write_tables(results)
    results.edit(scan, REJECT)
    assert all(path.name.endswith(".outdated.csv") for path in results.folder.glob("*.csv"))
    write_tables(results)
    assert not list(results.folder.glob("*outdated*"))
    assert by_file(results.folder)["a"]["review"] == "rejected"


def test_a_table_that_somebody_has_worked_in_is_kept_each_time_and_no_other(results):
    scan, path = add_scan(results, "a"), results.folder / "files.csv"
    write_tables(results)
    for note, edit in (("first", REJECT), ("second", ACCEPT)):
        path.write_bytes(path.read_bytes() + note.encode())
        scan = results.edit(scan, edit)
        write_tables(results)
    write_tables(results, afresh=True)
    kept = {each.name: each.read_bytes().splitlines()[-1] for each in results.folder.glob("*edited*")}
    assert kept == {"files.edited1.csv": b"first", "files.edited2.csv": b"second"}
    assert by_file(results.folder)["a"]["review"] == "accepted"


def test_a_refused_edit_and_a_blind_one_leave_the_tables_in_use(results):
    stale = add_scan(results, "a")
    results.edit(stale, ACCEPT)
    write_tables(results)
    with pytest.raises(ConflictError):
        results.edit(stale, REJECT)
    results.edit(results.scan(stale.id, reading=Reading("ann")), REJECT)
    assert by_file(results.folder)["a"]["review"] == "accepted"


def test_a_table_that_excel_holds_open_is_marked_and_the_rest_are_written(results, monkeypatch):
    scan = add_scan(results, "a")
    write_tables(results)
    replace, note = Path.replace, results.folder / "frames.csv IS OUTDATED.txt"

    def as_on_windows(path, target):
        if "frames.csv" in (path.name, target.name):
            raise PermissionError(13, "The file is in use")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        results.edit(scan, Edit("ann", "calipers"), frames=[frame(bwt_mm=4.0)])
        with pytest.raises(ResultsError, match=r"frames\.csv.*close it"):
            write_tables(results)
    assert note.exists()
    assert by_file(results.folder)["a"]["bwt_mm"] == "4"
    write_tables(results)
    assert not note.exists()
    assert by_file(results.folder, "frames")["a"]["bwt_mm"] == "4"


def test_an_edit_made_while_the_tables_are_written_is_in_them(results, monkeypatch):
    waiting, dump = [add_scan(results, "a")], dump_csv

    def interrupted(*arguments):
        dump(*arguments)
        if waiting:
            results.edit(waiting.pop(), REJECT)

    monkeypatch.setattr(tables, "dump_csv", interrupted)
    write_tables(results)
    assert by_file(results.folder)["a"]["review"] == "rejected"
