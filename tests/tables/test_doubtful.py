"""A doubtful outline is offered everywhere, and counts nowhere until a reader accepts it."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_results import add_judged, frame, outcome

import bladderwall as bw
from bladderwall.results.records import Edit
from bladderwall.results.store import Store
from bladderwall.review.scan_views import work_list
from bladderwall.review.ultrasound_views import detail, shapes
from bladderwall.vocabulary import MEASURED

VISIT = {"subject": "p1", "stage": "voided"}


@pytest.fixture
def results(tmp_path):
    with bw.Results(tmp_path / "out", create=True) as results:
        yield results


def cells(results, table, *columns):
    return [tuple(row[column] for column in columns) for row in results.table(table)]


def test_its_values_stand_in_the_automatic_columns_until_it_is_accepted(results):
    add_judged(results, "t", frame(), view="transverse", **VISIT)
    scan = add_judged(results, "s", frame().doubted(), view="sagittal", **VISIT)
    for table in ("frames", "regions", "files"):
        assert cells(results, table, "status", "bwt_mm", "auto_bwt_mm", "counts")[0] == ("doubtful", None, 3, "none")
    [(volume_ml, automatic_ml, flags)] = cells(results, "volumes", "volume_ml", "auto_volume_ml", "flags")
    assert (volume_ml, flags) == (None, "doubtful")
    assert cells(results, "visits", "residual_ml", "flags") == [(None, "doubtful")]

    scan = bw.accept(results, scan, reader="Ann")
    assert scan.counts
    for table in ("frames", "regions", "files"):
        assert cells(results, table, "status", "bwt_mm", "flags", "counts")[0] == ("ok", 3, "", "accepted")
    assert cells(results, "visits", "residual_ml", "flags") == [(automatic_ml, "")]
    assert bw.undo(results, scan).status == "doubtful"
    assert cells(results, "visits", "residual_ml") == [(None,)]


def test_a_reader_is_shown_its_values_and_can_say_that_it_is_no_bladder(results):
    scan = add_judged(results, "a", frame().doubted())
    assert [row["doubtful"] for row in work_list(results, None)] == [True]
    [[shown]] = shapes(results, scan, range(1))
    assert (shown["counts"]["wall"]["bwt_mm"], shown["counts"]["flags"]) == (3, ("doubtful",))
    scan = results.edit(scan, Edit("Ann", "no bladder"), frames=[of_status("no_bladder")])
    assert (scan.status, scan.doubtful_regions) == ("no_bladder", ())
    assert cells(results, "files", "status", "flags") == [("no_bladder", "")]


def of_status(status, **place):
    if status == "no_bladder":
        return replace(frame(**place), outline=None, area_px=None, area_mm2=None, wall=None)
    return frame(**place).doubted() if status == "doubtful" else frame(**place)


@given(
    regions=st.integers(1, 2),
    marks=st.lists(
        st.tuples(st.sampled_from(MEASURED), st.sampled_from(["no_bladder", None, "no_bladder", None, "ok"])),
        min_size=4,
        max_size=4,
    ),
    accepted=st.booleans(),
)
def test_a_scan_has_the_best_status_of_its_frames_whatever_a_reader_did(tmp_path_factory, regions, marks, accepted):
    places = [{"index": number // regions, "region": number % regions} for number in range(4)]
    with Store(tmp_path_factory.mktemp("out"), create=True) as results, results.changing():
        scan = add_judged(results, "a", *(of_status(found, **at) for (found, _), at in zip(marks, places, strict=True)))
        said = [of_status(word, **at) for (_, word), at in zip(marks, places, strict=True) if word]
        scan = results.edit(scan, Edit("Ann", "outline"), frames=said)
        if accepted:
            scan = results.edit(scan, Edit("Ann", "accept", verdict="accepted"))
        tables = bw.build_tables(results)
        for name in ("frames", "regions", "files"):
            assert scan.status == min((row["status"] for row in tables[name].rows()), key=MEASURED.index)


def test_clearing_the_only_bladder_of_a_dual_screen_leaves_none_until_a_run_finds_another(results):
    scan = add_judged(results, "a", frame(), of_status("no_bladder", region=1))
    scan = results.edit(scan, Edit("Ann", "no bladder"), frames=[of_status("no_bladder")])
    assert (scan.status, scan.counts) == ("no_bladder", False)
    assert results.save(replace(scan, automatic=outcome(results, [frame(), frame(region=1)]))).status == "ok"


def test_a_clip_goes_by_most_of_its_outlines(results):
    def clip(*doubts):
        frames = (frame(bwt_mm=9 if doubt else 3, index=index) for index, doubt in enumerate(doubts))
        return [each.doubted() if doubt else each for each, doubt in zip(frames, doubts, strict=True)]

    scans = [add_judged(results, "mostly doubtful", *clip(1, 0, 1)), add_judged(results, "mostly sure", *clip(0, 0, 1))]
    assert cells(results, "files", "status", "frames_with_wall") == [("doubtful", 0), ("ok", 2)]
    for scan in scans:
        bw.accept(results, scan, reader="Ann")
    assert cells(results, "files", "status", "frames_with_wall", "bwt_mm") == [("ok", 3, 9), ("ok", 2, 3)]


def test_its_mask_goes_apart_and_the_report_leaves_it_out(results):
    add_judged(results, "sure.png", frame())
    scan = add_judged(results, "a.png", frame(bwt_mm=7.77).doubted())
    masks = bw.export(results, "masks")
    assert {path.relative_to(masks).as_posix() for path in masks.rglob("*.png")} == {
        "sure.png.png",
        "doubtful/a.png.png",
    }
    page = bw.report(results, figures="none").path.read_text("utf-8")
    assert "Doubtful until a reader accepts it" in page
    assert "7.77" not in page
    bw.accept(results, scan, reader="Ann")
    assert {path.name for path in bw.export(results, "masks").rglob("*.png") if path.parent == masks} == {
        "sure.png.png",
        "a.png.png",
    }


@pytest.mark.parametrize(("other_mm", "flags"), [(2.1, ""), (3.5, "views_disagree")])
def test_two_views_of_one_wall_must_agree(results, other_mm, flags):
    add_judged(results, "t", frame(bwt_mm=1.7), view="transverse", subject="p1")
    add_judged(results, "s", frame(bwt_mm=other_mm), view="sagittal", subject="p1")
    assert cells(results, "volumes", "flags") == cells(results, "visits", "flags") == [(flags,)]


def test_review_starts_at_a_doubtful_frame_and_no_wall_vouches_for_nothing(results, monkeypatch):
    scan = add_judged(results, "a", frame(index=0), *(frame(40, 30, index=index).doubted() for index in (1, 2)))
    assert detail(results, scan)["best_frame"] == 1
    monkeypatch.setattr("bladderwall.corrections.ultrasound._on_screen", lambda *_: (None, None, frame()))
    with pytest.raises(bw.UsageError, match="doubtful"):
        bw.correct_calipers(results, scan, None, frame=1, reader="Ann")
