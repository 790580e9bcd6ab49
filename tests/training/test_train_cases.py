"""What `train` takes for a label, from masks, tables and review, and how it splits the subjects."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled_sets import SCANNER, middle_x, mri_set, still, ultrasound_set, wall_rows
from results_folders import run_here

from bladderwall.contours.outlines import from_mask
from bladderwall.corrections.history import accept, reject, undo
from bladderwall.corrections.mri import outline_slice
from bladderwall.corrections.ultrasound import correct_calipers, correct_outline
from bladderwall.errors import UsageError
from bladderwall.evaluation.shapes import dice
from bladderwall.results.records import Reading
from bladderwall.results.store import Store
from bladderwall.scans import SliceOutline
from bladderwall.training.custom.cases import deal_folds, digest, plan_rounds
from bladderwall.training.custom.collecting import collect_cases
from bladderwall.training.custom.recipes import without_bladder
from bladderwall.training.custom.request import ModelKind, TrainingData, Unmasked
from bladderwall.training.custom.scores import compare
from bladderwall.training.examples import from_simulation


def masked(folder, kind=ModelKind.LUMEN, **more):
    source = TrainingData(folder=folder / "images", masks=folder / "masks", manifest=folder / "manifest.csv")
    return collect_cases(replace(source, **more), kind, print)


def thickness_mm(example, first_edge=0):
    outer, inner = example.wall.edges[first_edge : first_edge + 2]
    return np.hypot(*(inner - outer).T).mean() * example.scale.x_mm


def test_scans_with_no_mask_are_skipped_or_taken_as_empty(tmp_path):
    ultrasound_set(tmp_path, 3)
    (tmp_path / "masks" / "1.png").unlink()
    (tmp_path / "images" / "notes.txt").write_text("no scan")
    assert [case.scan.file for case in masked(tmp_path, unmasked=Unmasked.SKIP)] == ["0.png", "2.png"]
    cases = masked(tmp_path, unmasked=Unmasked.NO_BLADDER)
    assert [case.informative for case in cases] == [True, False, True]
    assert np.array_equal(cases[2].data.lumen, still(2).lumen)
    assert np.array_equal(cases[2].data.pixels, still(2).pixels)


def test_masks_below_the_folder_are_no_scans(tmp_path):
    ultrasound_set(tmp_path, 2)
    cases = collect_cases(
        TrainingData(folder=tmp_path, masks=tmp_path / "masks", file_per_subject=True), ModelKind.LUMEN, print
    )
    assert [case.scan.file for case in cases] == ["images/0.png", "images/1.png"]


def test_a_clip_gives_the_frames_that_have_masks(tmp_path):
    ultrasound_set(tmp_path, 0)
    cv2.imwritemulti(str(tmp_path / "images" / "clip.tif"), [still(seed).pixels for seed in range(3)])
    cv2.imwrite(str(tmp_path / "masks" / "clip_2.png"), still(2).lumen.astype(np.uint8))
    [case] = masked(tmp_path, manifest=None, file_per_subject=True)
    assert case.frame == 2
    assert np.array_equal(case.data.pixels, still(2).pixels)


def test_every_form_of_wall_reading_gives_the_true_thickness(tmp_path):
    ultrasound_set(tmp_path, 5)
    lines = ["Wall readings", "File;Reader;X;Outer Y;Inner Y;detrusor_outer_y;detrusor_inner_y;BWT (mm);no wall"]
    for seed, reader, shifts, edges in ((0, "a", (-9, 0, 9), 2), (0, "b", (0,), 2), (1, "a", (0,), 4)):
        for x in middle_x(still(seed)) + np.array(shifts):
            rows = [f"{y:.2f}".replace(".", ",") for y in wall_rows(still(seed), x)[:edges]]
            lines.append(";".join([f"{seed}.png", reader, str(x), *rows]))
    lines += ["", f"2;a;;;;;;{still(2).bwt_mm:.2f}", "3.png;a;;;;;;;Yes", "4.png;a"]
    (tmp_path / "walls.csv").write_text("\n".join(lines))
    *read, unclear = masked(tmp_path, ModelKind.WALL, readings=tmp_path / "walls.csv")
    assert [thickness_mm(case.data) for case in read] == pytest.approx(
        [still(k).bwt_mm for k in (0, 0, 1, 2)], rel=0.04
    )
    assert thickness_mm(read[2].data, 2) == pytest.approx(still(1).dwt_mm, rel=0.04)
    for case, seed in zip(read, (0, 0, 1, 2), strict=True):
        for edge, truth in zip(case.data.wall.edges, range(4), strict=False):
            assert [y for _, y in edge] == pytest.approx([wall_rows(still(seed), x)[truth] for x, _ in edge], abs=1)
    assert (unclear.scan.file, unclear.data.wall.edges, unclear.informative) == ("3.png", [], False)


def test_only_what_a_reader_stands_by_is_learned_from_review(tmp_path):
    ultrasound_set(tmp_path, 8)
    source = TrainingData(folder=tmp_path / "out")
    run_here(
        [tmp_path / "images"], source.folder, kind="ultrasound", manifest=tmp_path / "manifest.csv", method="paper"
    )
    with pytest.raises(UsageError, match="nothing to learn from"):
        collect_cases(source, ModelKind.LUMEN, print)
    with Store(source.folder) as results:

        def outlined(scan):
            return correct_outline(
                results, scan, from_mask(still(scan.id - 1).lumen), reader=scan.reading.reader if scan.reading else "r"
            )

        scans, x = results.scans(), middle_x(still(0))
        ends = np.array([[x, y] for y in wall_rows(still(0), x)[:2]])
        correct_calipers(results, outlined(scans[0]), ends, reader="r")
        correct_outline(results, scans[1], None, reader="r")
        accept(results, scans[2], reader="r")
        reject(results, outlined(scans[3]), "blurred", reader="r")
        undo(results, outlined(scans[4]))
        outlined(results.scan(scans[5].id, reading=Reading("blind")))
        correct_calipers(results, scans[6], None, reader="r")

    lumens = collect_cases(source, ModelKind.LUMEN, print)
    found = [(case.scan.file, case.informative, case.uncorrected) for case in lumens]
    assert found == [("0.png", True, False), ("1.png", False, False), ("2.png", True, True)]
    assert dice(lumens[0].data.lumen, still(0).lumen) > 0.98
    walls = [case for case in collect_cases(source, ModelKind.WALL, print) if not case.uncorrected]
    assert [(case.scan.file, case.informative) for case in walls] == [("0.png", True), ("6.png", False)]
    assert thickness_mm(walls[0].data) == pytest.approx(np.ptp(ends[:, 1]) * SCANNER.pixel_mm, rel=0.01)


def test_a_corrected_mri_slice_is_learned_and_a_start_alone_is_not(tmp_path):
    studies = mri_set(tmp_path)
    run_here([tmp_path / "studies"], tmp_path / "out", kind="mri", method="paper")
    with Store(tmp_path / "out") as results:
        for scan, study in zip(results.scans(), studies, strict=True):
            started = outline_slice(results, scan, study.start, reader="r")
        later = SliceOutline(1, study.start.slice, study.labels[1, study.start.slice] > 0)
        outline_slice(results, started, later, reader="r")
    [case] = collect_cases(TrainingData(folder=tmp_path / "out", file_per_subject=True), ModelKind.EDGE_PICKER, print)
    assert case.scan.file == "study1.nii.gz"
    assert 10 < case.data.right.sum() <= 32


@given(st.lists(st.tuples(st.integers(0, 12), st.booleans())), st.integers(2, 5), st.integers(0, 9), st.booleans())
def test_no_subject_is_both_learned_and_held_out(drawn, folds, seed, every_fold):
    drawn += [(subject, True) for subject in range(folds + 1)]
    cases = [SimpleNamespace(subject=f"s{k}", fingerprints={f"f{k}"}, informative=full) for k, full in drawn]
    planned = plan_rounds(deal_folds(cases, folds, seed, known={"f0"}), folds, every_fold=every_fold)
    for each in planned:
        learned, held = ({cases[index].subject for index in part} for part in (each.learned, each.held_out))
        assert not learned & held
        assert "s0" in learned
        assert len(each.learned) + len(each.held_out) == len(cases)
    assert all(any(cases[index].informative for index in each.held_out) for each in planned[:folds])
    if every_fold:
        held = sorted(index for each in planned for index in each.held_out)
        assert held == [index for index, case in enumerate(cases) if case.subject != "s0"]


def test_two_spellings_of_one_subject_share_a_fold(tmp_path):
    ultrasound_set(tmp_path, 4)
    (tmp_path / "manifest.csv").write_text("file,subject\n0.png,P 1\n1.png,p1\n2.png,P 2\n3.png,P2\n")
    cases = masked(tmp_path)
    assert all(deal_folds(cases, 2, seed) in ([0, 0, 1, 1], [1, 1, 0, 0]) for seed in range(8))
    assert cases[0].fingerprints & cases[1].fingerprints


def test_one_pixel_changes_the_digest():
    example = from_simulation(still(0), "a")
    other = replace(example, lumen=example.lumen.copy())
    assert digest([example]) == digest([other])
    other.lumen[100, 100] ^= True
    assert digest([example]) != digest([other])


def test_a_painted_out_bladder_leaves_tissue():
    example = from_simulation(still(1), "a")
    emptied = without_bladder(example)
    assert not emptied.lumen.any()
    assert np.median(emptied.pixels[example.lumen]) > 60 > np.median(example.pixels[example.lumen])
    assert (emptied.pixels[example.lumen] > 0).mean() > 0.98


def test_measuring_badly_what_was_refused_before_counts_as_worse():
    before = [{"bwt_error_mm": 0.3, "missed_walls": 0.0}, {"bwt_error_mm": np.nan, "missed_walls": 1.0}]
    after = [{"bwt_error_mm": 0.2, "missed_walls": 0.0}, {"bwt_error_mm": 4.0, "missed_walls": 0.0}]
    error, missed = compare(before, after, ["a", "b"])
    assert (error.before, error.after, error.change.value) == pytest.approx((0.3, 2.1, -0.1))
    assert (error.worse, missed.worse) == (True, False)
