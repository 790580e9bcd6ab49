"""A reader's corrections of an MRI study, through the public functions."""

import shutil

import numpy as np
import pytest
from mri_folders import MUSCLE, curve, exam_folder, found_unaided, tracked_folder, true_edge
from results_folders import by_file, mri_study, run_command, run_here

import bladderwall as bw
from bladderwall.contours.outlines import to_mask
from bladderwall.corrections.mri_drafts import Version, erased_by, sketch
from bladderwall.evaluation.shapes import jaccard
from bladderwall.mri.records import GROWTH, LUMEN
from bladderwall.pipeline.drafts import finish_draft
from bladderwall.refresh import refresh
from bladderwall.results.sources import open_series

MIDDLE = mri_study().start.slice
ANN = {"reader": "Ann"}


@pytest.fixture(scope="module")
def tracked_once(tmp_path_factory):
    return tracked_folder(tmp_path_factory.mktemp("tracked")).parent


@pytest.fixture
def out(tracked_once, tmp_path):
    return shutil.copytree(tracked_once, tmp_path / "study") / "out"


@pytest.fixture
def results(out):
    with bw.Results(out) as results:
        yield results


def labels_of(results, scan):
    return results.study(scan).tracking.labels


def shrunk(line, share):
    return line.mean(axis=0) + share * (line - line.mean(axis=0))


@pytest.mark.parametrize("status", ["doubtful", "no_bladder"])
def test_one_outline_brings_every_time_point_to_the_bladder(out, results, status):
    found_unaided(out, status)
    scan = bw.draw_slice(results, results.scan(1), [true_edge(0, MIDDLE)], slice=MIDDLE, **ANN)
    assert scan.status == "ok"
    assert results.study(scan).curve("lumen").volume_ml == pytest.approx(mri_study().lumen_ml, rel=0.3)
    assert not labels_of(results, scan)[..., :8, :8].any()
    assert bw.undo(results, scan).status == status


def test_touching_up_the_end_of_a_bladder_that_was_found_unaided_keeps_its_middle(out, results):
    found_unaided(out, "ok")
    areas = np.count_nonzero(mri_study().labels[0], axis=(1, 2))
    end, widest = int(np.flatnonzero(areas)[0]), areas.argmax()
    study = results.study(bw.draw_slice(results, results.scan(1), [shrunk(true_edge(0, end), 0.7)], slice=end, **ANN))
    unaided = bw.track(open_series(results, results.scan(1))).tracking.labels
    assert np.array_equal(study.tracking.labels[:, widest] > 0, unaided[:, widest] > 0)
    assert study.tracking.confidence[0, widest] < 1


def test_a_region_does_not_vouch_for_a_doubtful_study(out, results):
    found_unaided(out, "doubtful")
    assert bw.draw_region(results, results.scan(1), "muscle", [MUSCLE], slice=MIDDLE, **ANN).status == "doubtful"


def test_a_draft_counts_nowhere_and_is_finished_by_whatever_comes_next(out, results):
    scan = bw.accept(results, results.scan(1), **ANN)
    scan = bw.draw_slice(results, scan, [true_edge(1, MIDDLE)], time_point=1, slice=MIDDLE, wait=False, **ANN)
    refresh(results)
    assert (scan.status, scan.verdict, results.study(scan)) == ("updating", "unreviewed", None)
    assert (by_file(out)["mri.nii.gz"]["status"], curve(out, "lumen")) == ("updating", [])
    with pytest.raises(bw.UsageError, match="no result to accept"):
        bw.accept(results, scan, **ANN)

    assert "yet to reach the whole study" in bw.report(results).path.read_text("utf-8")

    copy = shutil.copytree(out.parent, out.parent.with_name("copy")) / "out"
    run_here([out.parent / "scans"], out)
    assert len(curve(out, "lumen")) == 3
    assert run_command("export", copy, "--to", "masks") == 0
    assert (copy / "masks" / "mri.nii.gz").exists()


def test_corrections_in_a_row_end_as_they_would_one_by_one(results):
    def correct(wait):
        scan = results.scan(1)
        scan = bw.draw_slice(results, scan, [true_edge(2, MIDDLE)], time_point=2, slice=MIDDLE, wait=wait, **ANN)
        scan = bw.draw_region(results, scan, "muscle", [MUSCLE], slice=MIDDLE, wait=wait, **ANN)
        return finish_draft(results, bw.choose_baseline(results, scan, [0, 1], wait=wait, **ANN))

    scan = correct(wait=False)
    hurried = results.study(scan)
    assert bw.undo(results, scan).status == "ok", "undo did not finish the draft that it came back to"
    bw.undo(results, bw.undo(results, results.scan(1)))
    patient = results.study(correct(wait=True))
    assert np.array_equal(hurried.tracking.labels, patient.tracking.labels)
    assert hurried.baseline == patient.baseline == (0, 1)
    assert hurried.enhancement("muscle") == pytest.approx(patient.enhancement("muscle"))


def test_a_result_that_was_overtaken_is_not_saved(results):
    first = bw.draw_slice(results, results.scan(1), [true_edge(1, MIDDLE)], slice=MIDDLE, wait=False, **ANN)

    def undo_meanwhile(*_):
        if results.scan(1).edits:
            bw.undo(results, results.scan(1), wait=False)

    scan = finish_draft(results, first, undo_meanwhile)
    assert (scan.corrected, scan.status, [edit.status for edit in scan.undone]) == (False, "ok", ["updating"])


def test_the_sketch_shows_each_outline_at_once(results):
    scan, lines = results.scan(1), {index: shrunk(true_edge(1, index), 0.8) for index in (MIDDLE, MIDDLE + 1)}
    for index, line in lines.items():
        scan = bw.draw_slice(results, scan, [line], time_point=1, slice=index, wait=False, **ANN)
    [labels] = sketch(Version.of(results, scan), 1).labels
    assert all(np.array_equal(labels[index] > 0, to_mask(line, 64, 64)) for index, line in lines.items())


def test_no_bladder_erases_what_was_announced_at_every_time_point(results):
    scan = results.scan(1)
    before = labels_of(results, scan).any(axis=(2, 3))
    announced = erased_by(results, scan, 1, MIDDLE + 2)
    after = labels_of(results, bw.draw_slice(results, scan, [], time_point=1, slice=MIDDLE + 2, **ANN)).any(axis=(2, 3))
    assert np.array_equal(before & ~after, announced)
    assert announced[:, MIDDLE + 2].all()
    assert not after[:, MIDDLE + 2 :].any()
    assert after[:, MIDDLE + 1].all()


def test_an_inner_edge_is_kept_also_when_the_outer_edge_moves(results):
    scan, inner = results.scan(1), shrunk(true_edge(0, MIDDLE, label=LUMEN), 0.8)
    thin_mm = results.study(scan).curve("wall").thickness_mm[0]
    scan = bw.draw_region(results, scan, "lumen", [inner], slice=MIDDLE, **ANN)
    assert results.study(scan).curve("wall").thickness_mm[0] > thin_mm
    scan = bw.draw_slice(results, scan, [shrunk(true_edge(0, MIDDLE), 1.05)], slice=MIDDLE, **ANN)
    assert jaccard(labels_of(results, scan)[0, MIDDLE] == LUMEN, to_mask(inner, 64, 64)) > 0.97


def test_a_growth_and_regions_outlast_tracking_again_and_can_be_removed(out, results):
    edge = true_edge(0, MIDDLE)
    growth = shrunk(edge, 0.3) + 0.65 * (edge[0] - edge.mean(axis=0))
    scan = bw.draw_region(results, results.scan(1), "Growth", [growth], slice=MIDDLE, **ANN)
    scan = bw.draw_region(results, scan, "Fat", [MUSCLE], slice=MIDDLE, **ANN)
    scan = bw.track_again(results, bw.draw_region(results, scan, "fat", [MUSCLE], slice=MIDDLE + 1, **ANN), **ANN)
    refresh(results)
    assert (labels_of(results, scan)[:, MIDDLE] == GROWTH).any(axis=(1, 2)).all()
    assert min(curve(out, "growth")) > 0
    assert curve(out, "Fat") == pytest.approx([2 * 60 * 2.2**2 * 7 / 1000] * 3, rel=0.01)
    scan = bw.remove_region(results, bw.remove_region(results, scan, "growth", **ANN), "FAT", **ANN)
    assert not {"growth", "Fat"} & set(results.study(scan).curves)


def test_a_readers_baseline_overrules_the_runs_until_it_is_withdrawn(out, results):
    bw.choose_baseline(results, results.scan(1), 1, **ANN)
    run_here([out.parent / "scans"], out, baseline=[0, 1])
    assert curve(out, "wall", "enhancement_percent")[1] == 0
    assert results.study(bw.choose_baseline(results, results.scan(1), None, **ANN)).baseline == (0, 1)


def test_a_corrected_study_follows_a_later_runs_settings_once(out, results):
    bw.draw_region(results, results.scan(1), "muscle", [MUSCLE], slice=MIDDLE, **ANN)
    for _ in range(2):
        assert run_command("track", out.parent / "scans", "-o", out, "--relaxivity", 4.5) == 0
    scan = results.scan(1)
    assert [edit.action for edit in scan.edits] == ["region", "curves"]
    assert (results.study(scan).acquisition.relaxivity, "muscle" in results.study(scan).curves) == (4.5, True)


def test_what_cannot_be_done_is_explained_and_saves_nothing(results):
    scan, blind = results.scan(1), results.scan(1, reading=bw.Reading("Ann"))
    pieces = [shrunk(true_edge(0, MIDDLE), 0.3), MUSCLE]
    refusals = [
        ("lies on the bladder", lambda: bw.draw_region(results, scan, "growth", [MUSCLE], slice=MIDDLE, **ANN)),
        ("lies on the bladder", lambda: bw.draw_region(results, scan, "growth", pieces, slice=MIDDLE, **ANN)),
        ("overlaps the bladder", lambda: bw.draw_region(results, scan, "Muscle", pieces, slice=MIDDLE, **ANN)),
        ("lies outside", lambda: bw.draw_region(results, scan, "lumen", [MUSCLE], slice=MIDDLE, **ANN)),
        ("choose another name", lambda: bw.draw_region(results, scan, "Dome", [MUSCLE], slice=MIDDLE, **ANN)),
        ("must lie on", lambda: bw.draw_region(results, scan, "muscle", [MUSCLE], slice=14, **ANN)),
        ("list of outlines", lambda: bw.draw_slice(results, scan, MUSCLE, slice=MIDDLE, **ANN)),
        ("nobody has drawn", lambda: bw.remove_region(results, scan, "muscle", **ANN)),
        ("before the last", lambda: bw.choose_baseline(results, scan, [1, 2], **ANN)),
        ("no series", lambda: bw.choose_series(results, scan, 2, **ANN)),
        ("blind reading", lambda: bw.track_again(results, blind, **ANN)),
    ]
    for words, call in refusals:
        with pytest.raises(bw.UsageError, match=words):
            call()
    assert results.scan(1).edits == ()


def test_an_acceptance_holds_for_its_own_series_alone(tmp_path):
    with bw.Results(exam_folder(tmp_path)) as results:
        bw.accept(results, bw.choose_series(results, results.scan(1), 1, **ANN), **ANN)
        for series, expected in (("2", (False, 10)), ("1", (True, 14))):
            run_here([tmp_path / "scans"], results.folder, series=series)
            assert (results.scan(1).accepted, labels_of(results, results.scan(1)).shape[1]) == expected


def test_each_series_keeps_its_own_corrections(tmp_path):
    with bw.Results(exam_folder(tmp_path)) as results:
        with pytest.raises(bw.ScanError, match="no series"):
            bw.choose_series(results, results.scan(1), 3, **ANN)
        scan = bw.choose_series(results, results.scan(1), 1, **ANN)
        scan = bw.draw_slice(results, scan, [true_edge(0, MIDDLE)], slice=MIDDLE, **ANN)
        scan = bw.draw_region(results, scan, "muscle", [MUSCLE], slice=MIDDLE, **ANN)
        scan = bw.choose_series(results, scan, 2, **ANN)
        assert (scan.outcome.layout.slices, scan.corrected) == (10, False)
        assert run_here([tmp_path / "scans"], results.folder) == []
        scan = bw.undo(results, results.scan(1))
        assert labels_of(results, scan).shape[:2] == (3, 14)
        assert "muscle" in results.study(scan).curves
        scan = bw.choose_series(results, bw.redo(results, scan), 1, **ANN)
        assert "muscle" in results.study(scan).curves
        while scan.edits:
            scan = bw.undo(results, scan)
        assert (scan.status, scan.given.series) == ("failed", None)
