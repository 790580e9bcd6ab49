import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
from evaluation_folders import box_outline, make_folder, measured, numbers, rows, run, save_mask

from bladderwall.corrections.history import accept
from bladderwall.corrections.ultrasound import correct_calipers, correct_outline
from bladderwall.labels import Labels
from bladderwall.methods import Provenance
from bladderwall.models import ROLE_KEY, SUBJECTS_KEY, Network, fingerprint, shipped
from bladderwall.results.records import Edit, Reading
from bladderwall.results.store import Store

WALLS_MM = {"a.png": 2.0, "b.png": 3.0, "c.png": 4.0, "d.png": 5.0, "e.png": 6.0, "f.png": None}


@pytest.fixture
def out(tmp_path):
    return make_folder(tmp_path / "out", {name: [measured(bwt_mm)] for name, bwt_mm in WALLS_MM.items()})


def table(folder, text, name="readings.csv"):
    (folder / name).write_text(text, "utf-8")
    return "--table", folder / name, "--no-figures"


def three_readers():
    """Ann reads 0.2 mm thick, Bob 0.4 thin and Cy 0.1 thin; Ann's repeat is 0.3 thinner than her first."""
    passes = (("Ann", 1, 0.2), ("Bob", 1, -0.4), ("Cy", 1, -0.1), ("ann", 2, -0.1))
    lines = (f"{file},{who},{k},{(mm or 3) + off:.1f}\n" for who, k, off in passes for file, mm in WALLS_MM.items())
    return "file,reader,repeat,bwt_mm\n" + "".join(lines)


def test_every_pair_of_readers_their_mean_and_repeats(out, tmp_path, capsys):
    assert run(out, *table(tmp_path, three_readers())) == 0
    path = out / "evaluation/agreement.csv"
    assert numbers(path, "bias", "rmse", "readings", "not_measured_share", comparison="method_mean") == [
        0.1,
        0.1,
        5,
        1 / 6,
    ]
    assert numbers(path, "bias", comparison="method_reader", reference="Ann") == [-0.2]
    assert numbers(path, "bias", "readings", rater="Ann", reference="Bob") == [0.6, 6]
    assert numbers(path, "bias", comparison="reader_mean", rater="Ann") == [0.3]
    assert numbers(path, "bias", comparison="reader_others", rater="Ann") == [0.45]
    assert numbers(path, "bias", comparison="repeat") == [-0.3]
    assert numbers(path, "icc_consistency", comparison="all_readers") == [1]
    assert len(rows(path, comparison="reader_reader")) == 3
    assert "readers' mean" in capsys.readouterr().out


def test_a_table_as_people_type_it_gives_the_same(out, tmp_path):
    run(
        out,
        *table(tmp_path, "file,reader,bwt_mm\na.png,Ann,2.5\nb.png,Ann,3.1\nc.png,Ann,4\n"),
        "-o",
        tmp_path / "clean",
    )
    typed = (
        "Wall study\n\nFile;Observer;BWT (mm)\nA.PNG;Ann;2,500\n;;\nscans\\b; ann ;3,1 mm\nF0003;Ａｎｎ.;4\nd;Ann;n/a\n"
    )
    assert run(out, *table(tmp_path, typed), "-o", tmp_path / "typed") == 0
    assert (tmp_path / "typed/agreement.csv").read_bytes() == (tmp_path / "clean/agreement.csv").read_bytes()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,bwt_mm\nz.png,2", "line 2: z.png is not among the scans"),
        ("file,ann,bob\na.png,2,3", "has none of the columns"),
        ("file,bwt_mm\na.png,thick", '"thick" is not a number'),
        ("file,bwt_mm\na.png,0", "cannot be 0"),
        ("file,bwt_mm\na.png,2\nA,3", "another bwt_mm for a.png on line 2"),
        ("file,reader,bwt_mm\na.png,,2", "the reader is blank"),
        ("file,repeat,bwt_mm\na.png,1.5,2", "repeat must be a whole number"),
        ("file,bwt_mm\n,(cm)\na.png,0.3", 'line 2: bwt_mm cannot be in "(cm)"'),
        ("file,bwt_mm\na.png,", "holds no measurements"),
    ],
)
def test_a_wrong_table_is_refused_before_anything_is_written(out, tmp_path, capsys, text, message):
    assert run(out, *table(tmp_path, text)) == 2
    assert message in capsys.readouterr().err
    assert not (out / "evaluation").exists()


def test_masks_give_overlap_distances_misses_and_false_finds(tmp_path):
    found = {"a.png": [measured(2)], "b.png": [measured(False)], "c.png": [measured(2)], "d.png": None}
    out = make_folder(tmp_path / "out", found)
    save_mask(tmp_path / "ann/a.png", 30, 70)
    save_mask(tmp_path / "ann/b.png.png", value=1)
    save_mask(tmp_path / "ann/c_mask.png", value=0)
    save_mask(tmp_path / "ann/d.bmp")
    assert run(out, "--masks", tmp_path / "ann") == 0
    folder = out / "evaluation"
    assert numbers(folder / "overlap_by_scan.csv", "dice", "jaccard", "hausdorff_mm", file="a.png") == [0.75, 0.6, 5]
    counts = "readings", "not_found", "falsely_found", "dice", "hausdorff_mm"
    assert numbers(folder / "overlap.csv", *counts, reference="ann") == [3, 2, 1, 0.25, 5]
    assert numbers(folder / "agreement.csv", "bias", "not_measured", quantity="area_mm2") == [0, 1]
    for name in ("overlap_lumen_by_frame", "jaccard", "outlines", "outlines_zoomed", "bland_altman_area_mm2"):
        assert all((folder / f"ultrasound_{name}.{ending}").stat().st_size > 2000 for ending in ("png", "svg", "tiff"))
    assert "a.png" not in (folder / "ultrasound_outlines.svg").read_text("utf-8")


def test_three_readers_outlines_vote_and_a_name_given_twice_is_a_repeat(out, tmp_path):
    given = []
    for folder, (name, left) in enumerate((("ann", 10), ("bob", 20), ("cy", 30), ("ann", 20))):
        save_mask(tmp_path / str(folder) / "a.png", left, left + 40)
        given += ["--masks", f"{name}={tmp_path / str(folder)}"]
    assert run(out, *given, "--no-figures") == 0
    assert numbers(out / "evaluation/overlap.csv", "dice", comparison="method_mean") == [1]
    assert numbers(out / "evaluation/overlap.csv", "dice", comparison="repeat") == [0.75]


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ({"z.png": {}}, "z is not among the scans"),
        ({"a.png": {"shape": (70, 100)}}, "is 100 x 70 pixels, but a.png is 100 x 80"),
        ({"a.png": {"value": 7}}, "unknown label value 7"),
        ({"a.jpg": {"left": 21}}, "without lossy compression"),
        ({"a.png": {}, "a.bmp": {}}, "both masks of a.png"),
        ({"a.png/3.png": {}}, "has no frame 3"),
        ({}, "there is no folder"),
    ],
)
def test_wrong_masks_are_refused(out, tmp_path, capsys, masks, message):
    for name, look in masks.items():
        save_mask(tmp_path / "ann" / name, **look)
    assert run(out, "--masks", tmp_path / "ann") == 2
    assert message in capsys.readouterr().err


def test_other_label_values_can_be_named(out, tmp_path, capsys):
    save_mask(tmp_path / "ann/a.png", value=7)
    assert run(out, "--masks", tmp_path / "ann", "--labels", "7=Lumen", "--no-figures") == 0
    assert numbers(out / "evaluation/overlap.csv", "dice") == [1]
    assert run(out, "--masks", tmp_path / "ann", "--labels", "7=urine") == 2
    assert "cannot use '7=urine'" in capsys.readouterr().err


def test_clips_by_frame_or_median_and_screens_by_region(tmp_path, capsys):
    clip = [measured(bwt_mm, frame=k) for k, bwt_mm in enumerate((2, 3, 7))]
    screen = [measured(2, box_outline(10, 40)), measured(5, box_outline(60, 90), region=1)]
    out = make_folder(tmp_path / "out", {"clip.png": clip, "screen.png": screen})
    save_mask(tmp_path / "ann/clip.png/2.png")
    save_mask(tmp_path / "ann/screen.png", 60, 90)
    text = "file,frame,region,bwt_mm\nclip,,,1\nclip,2,,1\nscreen,,1,1\n"
    assert run(out, "--masks", tmp_path / "ann", *table(tmp_path, text)) == 0
    assert [row["value"] for row in rows(out / "evaluation/agreement_by_scan.csv", quantity="bwt_mm")] == [
        "3",
        "7",
        "5",
    ]
    assert numbers(out / "evaluation/overlap.csv", "dice", "readings", "falsely_found") == [1, 2, 1]
    assert run(out, *table(tmp_path, "file,bwt_mm\nscreen,2")) == 2
    assert "give the region" in capsys.readouterr().err


def test_a_volume_counts_once_under_either_view(tmp_path):
    labels = {"t.png": Labels("p", view="transverse"), "s.png": Labels("p", view="sagittal")}
    out = make_folder(tmp_path / "out", {name: [measured(2)] for name in labels}, labels=labels)
    assert run(out, *table(tmp_path, "file,volume_ml\nt.png,3\ns.png,3\n")) == 0
    [row] = rows(out / "evaluation/agreement_by_scan.csv")
    assert float(row["value"]) == pytest.approx(np.pi / 6 * 20 * 500**0.5 * 125**0.5 / 1000, rel=0.02)


def test_method_against_method(out, tmp_path, capsys):
    thicker = {name: [measured((bwt_mm or 3) + 1, box_outline(30, 70))] for name, bwt_mm in WALLS_MM.items()}
    paper = make_folder(tmp_path / "other", thicker, provenance=Provenance("1", "paper", {}))
    assert run(out, paper, "--no-figures") == 0
    assert numbers(out / "evaluation/agreement.csv", "bias", quantity="bwt_mm", rater="auto", reference="paper") == [-1]
    assert numbers(out / "evaluation/overlap.csv", "dice", comparison="method_method") == [0.75]

    save_mask(tmp_path / "ann/a.png")
    assert run(out, paper, "--masks", tmp_path / "ann", *table(tmp_path, three_readers())) == 0
    gaps = out / "evaluation/methods.csv"
    assert numbers(gaps, "difference", "difference_high", score="bwt_mm rmse", reference="readers' mean") == [-1, -1]
    assert numbers(gaps, "difference", score="lumen dice by frame") == [0.25]

    save_mask(tmp_path / "scans/a.png", value=9)
    assert run(out, make_folder(tmp_path / "changed", thicker)) == 2
    assert run(out, make_folder(tmp_path / "fewer", {"b.png": [measured(2)]})) == 2
    errors = capsys.readouterr().err
    assert "a.png is another file" in errors
    assert "a.png has not been measured" in errors


def test_corrections_count_only_on_request(out, tmp_path):
    with Store(out) as results:
        scan = results.edit(results.scan(1), Edit("ann", "calipers"), frames=[measured(2.5, box_outline(30, 70))])
        accept(results, scan, reader="ann")
        results.edit(results.scan(2), Edit("ann", "reject", verdict="rejected", reason="blurred"))
    readings, path = table(tmp_path, "file,bwt_mm\na,2.5\nb,3"), out / "evaluation/agreement.csv"
    run(out, *readings)
    assert numbers(path, "bias", "not_measured") == [-0.25, 0]
    run(out, *readings, "--corrected")
    assert numbers(path, "bias", "not_measured") == [0, 1]
    run(out, "--against-accepted", "--no-figures")
    assert numbers(out / "evaluation/overlap.csv", "dice", "little_correction_share") == [0.75, 0]
    assert "flatters" in (out / "evaluation/notes.txt").read_text("utf-8")


def test_blind_readings_and_the_time_saved(out):
    calipers = np.array([[40, 8], [40, 20]], np.float32)
    with Store(out) as results:
        a, b, unfinished = results.scans(reading=Reading("ann"))[:3]
        a = correct_outline(results, a, box_outline(30, 70), reader="ann", sure=True)
        b = correct_calipers(results, b, calipers, reader="ann")
        correct_calipers(results, unfinished, calipers, reader="ann")
        for scan in (a, b):
            results.add_time(accept(results, scan, reader="ann"), 50)
            results.add_time(accept(results, results.scan(scan.id), reader="bob"), 10)
    assert run(out, "--no-figures") == 0
    folder = out / "evaluation"
    assert numbers(folder / "overlap.csv", "dice", "readings", "reference_empty") == [0.75, 1, 0]
    assert numbers(folder / "agreement_by_scan.csv", "value", "reference_value", quantity="bwt_mm") == [3, 3]
    assert numbers(folder / "time.csv", "scans", "saved_percent") == [2, 80]


def test_subjects_that_the_model_learned_from_are_left_out(tmp_path, capsys):
    model, path = onnx.load(shipped("edge_picker").path), tmp_path / "tuned.onnx"
    onnx.helper.set_model_props(model, {ROLE_KEY: "lumen", SUBJECTS_KEY: json.dumps([fingerprint("p1")])})
    onnx.save(model, path)
    labels = {"a.png": Labels("P1"), "b.png": Labels("P2"), "c.png": Labels()}
    made = Provenance("1", "auto", {"lumen": Network(path).version}, (path,))
    out = make_folder(tmp_path / "out", {name: [measured(2)] for name in labels}, labels=labels, provenance=made)
    readings, scored = table(tmp_path, "file,bwt_mm\na,2\nb,2\nc,2"), out / "evaluation/agreement_by_scan.csv"
    assert run(out, *readings) == 0
    assert [row["file"] for row in rows(scored)] == ["b.png", "c.png"]
    said = capsys.readouterr().err
    assert "Left out 1 " in said
    assert "The subject of 1 of these scans is unknown" in said

    assert run(out, *table(tmp_path, "file,bwt_mm\na,2", "seen.csv")) == 2
    path.unlink()
    assert run(out, *readings) == 2
    assert "moved or changed" in capsys.readouterr().err
    assert run(out, *readings, "--include-training-subjects") == 0
    assert len(rows(scored)) == 3


def test_a_new_evaluation_replaces_the_old_and_nobody_elses_files(out, tmp_path, capsys):
    save_mask(tmp_path / "ann/a.png")
    run(out, "--masks", tmp_path / "ann", "--no-figures")
    (out / "evaluation/mine.txt").write_text("kept")
    readings = table(tmp_path, "file,bwt_mm\na,2", "agreement.csv")
    run(out, *readings)
    assert not (out / "evaluation/overlap.csv").exists()
    assert (out / "evaluation/mine.txt").exists()
    assert run(out, *readings, "-o", tmp_path) == 2
    assert "neither empty nor an earlier evaluation" in capsys.readouterr().err
    assert (tmp_path / "agreement.csv").read_text() == "file,bwt_mm\na,2"


def test_a_change_to_the_results_marks_the_evaluation_outdated(out, tmp_path):
    readings = table(tmp_path, "file,bwt_mm\na,2")
    run(out, *readings)
    with Store(out) as results:
        results.save(replace(results.scan(1), file="a.png"))
    assert not (out / "evaluation/agreement.csv").exists()
    run(out, *readings)
    assert [path.name for path in (out / "evaluation").glob("agreement.*")] == ["agreement.csv"]


def test_names_stay_text_and_moved_scans_cost_only_the_pictures(out, tmp_path):
    save_mask(tmp_path / "ann/a.png", 30, 70)
    shutil.rmtree(tmp_path / "scans")
    assert run(out, "--masks", f"@SUM($\\x$<b>)={tmp_path / 'ann'}") == 0
    assert rows(out / "evaluation/overlap.csv")[0]["reference"] == "'@SUM($\\x$<b>)"
    assert "not pictured" in (out / "evaluation/notes.txt").read_text("utf-8")


def test_with_nothing_to_compare_it_says_what_to_give(out, capsys):
    assert run(out) == 2
    assert "give --masks or --table" in capsys.readouterr().err
