"""Subjects, visits and changes, from scans whose values a test chooses."""

import re

import pandas
import pytest
from made_up_results import add_scan, frame

import bladderwall as bw
from bladderwall.cohort.model import Cohort
from bladderwall.reports.dataset import Dataset
from bladderwall.reports.groups import compare_groups
from bladderwall.reports.listings import flagged
from bladderwall.reports.missing import missing_listing
from bladderwall.vocabulary import Flag


def rows(results, name):
    return list(bw.build_tables(results)[name].rows())


def add_pair(results, size=1.0, bwt_mm=3.0, flags=(), **labels):
    name = len(results.scans())
    return [
        add_scan(results, f"{name}{view}.png", frame(80 * size, 60 * size, bwt_mm, flags=own), view=view, **labels)
        for view, own in (("transverse", ()), ("sagittal", flags))
    ]


def test_other_spellings_and_other_words_still_make_one_visit(results):
    add_scan(results, "a.png", subject="P1", visit="Baseline", group="Control", view="transverse", stage="full")
    add_scan(
        results, "b.png", subject="p 1", visit="base line", group="control", view="sagittal", stage="before voiding"
    )
    add_pair(results, 0.5, subject="p1", visit="BASELINE", stage="Post")
    [visit] = rows(results, "visits")
    assert [visit[name] for name in ("subject", "subject_code", "visit", "group")] == [
        "P1",
        "BW001",
        "Baseline",
        "Control",
    ]
    assert visit["residual_ml"] == pytest.approx(visit["volume_ml"] / 8, rel=0.01)


def test_no_respelling_or_renaming_gives_a_code_another_meaning(results):
    first, second = (add_scan(results, f"{name}.png", subject=name) for name in ("P1", "P2"))
    bw.set_labels(results, first, {"subject": "p 1"}, reader="Ann")
    bw.set_labels(results, second, {"subject": "P3"}, reader="Ann")
    codes = results.subject_codes()
    assert (codes["P1"], codes["p 1"], codes["P2"]) == ("BW001", "BW001", "BW002")
    assert codes["P3"] not in ("BW001", "BW002")


def test_an_unknown_stage_is_named_and_never_counts_as_full(results):
    add_pair(results, subject="P1", stage="B")
    [visit] = rows(results, "visits")
    assert (visit["volume_ml"], visit["bwt_mm"], visit["volume_gap"]) == (None, None, "unknown_stage")
    assert '"B"' in next(Cohort.of(results).problems())


def test_a_group_belongs_to_the_subject(results):
    first, second = (add_scan(results, f"{group}.png", subject="P1", group=group) for group in ("control", "OAB"))
    assert [(row["group"], row["flags"]) for row in rows(results, "subjects")] == [("", "several_groups")]
    second = bw.reject(results, second, "Duplicate", reader="Ann")
    assert rows(results, "subjects")[0]["group"] == "control"
    bw.reopen(results, second, reader="Ann")
    first = bw.set_labels(results, first, {"group": "control"}, reader="Ann")
    assert {row["group"] for row in rows(results, "files")} == {"control"}
    bw.set_labels(results, bw.set_labels(results, first, {"group": "x"}, reader="Ann"), {"group": "BOO"}, reader="Ann")
    assert {row["group"] for row in rows(results, "files")} == {"BOO"}


def test_changes_count_from_the_baseline_and_only_from_it(results):
    for visit, size in (("Week 12", 0.8), ("Baseline", 1.0), ("Week 4", 0.9)):
        add_pair(results, size, subject="P1", visit=visit)
    for visit in ("Week 4", "Week 12"):
        add_pair(results, subject="P2", visit=visit)
    found = [row for row in rows(results, "changes") if row["quantity"] == "volume_ml"]
    assert [(row["subject"], row["visit"]) for row in found] == [("P1", "Week 4"), ("P1", "Week 12")]
    assert [row["change_percent"] for row in found] == pytest.approx([-27.1, -48.8], abs=0.2)
    assert rows(results, "subjects")[1]["flags"] == "no_baseline"


def test_one_view_gives_an_estimate_apart_from_the_volume(results):
    add_scan(results, "a.png", frame(70, 70), subject="P1", view="transverse", stage="full")
    [visit] = rows(results, "visits")
    assert (visit["volume_ml"], visit["volume_gap"], visit["residual_gap"]) == (None, "no_sagittal", "no_scan")
    assert visit["estimated_volume_ml"] == pytest.approx(3.1416 / 6 * 7**3, rel=0.01)


def test_a_rejected_scan_has_no_value_in_a_plain_column(results):
    bw.reject(results, add_scan(results, "a.png", filling_ml=200.0), "Duplicate", reader="Ann")
    for name in ("files", "regions", "frames"):
        [row] = rows(results, name)
        assert (row["bwt_mm"], row["area_mm2"], row["bwt_sd_mm"], row["auto_bwt_mm"], row["filling_ml"]) == (
            None,
            None,
            None,
            3,
            200,
        )
    assert rows(results, "profiles") == []


@pytest.mark.parametrize("typed", ["1,000", "-5", "lots"])
def test_a_filling_that_could_be_misread_is_refused(results, typed):
    with pytest.raises(bw.UsageError, match="filling_ml"):
        bw.set_labels(results, add_scan(results, "a.png"), {"filling_ml": typed}, reader="Ann")


def test_labels_from_a_data_frame_are_read_as_a_manifest_is(results):
    row = {"subject": pandas.NA, "visit": 1.0, "group": float("nan"), "view": "Sag", "filling_ml": "250 ml"}
    scan = bw.set_labels(results, add_scan(results, "a.png"), row, reader="Ann")
    assert scan.labels == bw.Labels(visit="1", view="sagittal", filling_ml=250)


@pytest.fixture
def trial(results):
    for number, (group, thinner_mm) in enumerate([("placebo", 0), ("placebo", 0.2), ("drug", 1), ("drug", 1.4)]):
        labels = {"subject": f"P{number}", "group": group, "extra": {"Age": str(50 + number)}}
        add_pair(results, bwt_mm=4 + number, visit="Baseline", **labels)
        add_pair(
            results, bwt_mm=4 + number - thinner_mm, visit="Week 12", flags=(Flag.CUT_BY_EDGE,) * (not number), **labels
        )
    add_scan(results, "alone.png", subject="P4", group="drug", visit="Baseline", view="sagittal")
    return results


def test_groups_are_compared_at_each_visit_and_in_their_change(trial):
    dataset = Dataset(trial)
    found = compare_groups(*map(dataset.rows, ("visits", "subjects", "changes")))
    walls = [
        (each.visit, each.is_change, each.differences[0].mean) for each in found if each.quantity.column == "bwt_mm"
    ]
    assert walls == [
        ("Baseline", False, pytest.approx(16 / 3 - 4.5)),
        ("Week 12", False, pytest.approx(0.9)),
        ("Week 12", True, pytest.approx(-1.1)),
    ]


def test_the_report_counts_what_each_group_lacks_and_can_leave_out_a_flag(trial):
    assert missing_listing(Dataset(trial)).rows[-2:] == [
        ("Volume", "Baseline", "drug", "1 of 3", "No transverse view: 1"),
        ("Volume", "Week 12", "drug", "1 of 3", "No such visit: 1"),
    ]
    visits = Dataset(trial, [Flag.CUT_BY_EDGE]).rows("visits")
    assert [row["volume_ml"] is None for row in visits[:4]] == [False, True, False, False]
    page = bw.report(trial, covariates="age", without="Cut by edge", figures="none").path.read_text("utf-8")
    assert "Left out for its flag: cut by edge" in page
    assert "Plot of covariate-1" in page
    assert "MRI" not in re.sub(r'base64,[^"]*', "", page.partition("<body>")[2])
    with pytest.raises(bw.UsageError, match="Age"):
        bw.report(trial, covariates="weight")


def test_a_good_scan_is_not_blamed_for_its_partner(results):
    add_pair(results, flags=(Flag.FRONT_WALL_ONLY,), subject="P1")
    assert [tally.codes for tally in flagged(Dataset(results))] == [("F0001+F0002", "F0002")]
