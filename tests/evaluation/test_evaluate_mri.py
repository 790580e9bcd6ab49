import nibabel
import nrrd
import numpy as np
import pytest
from evaluation_folders import numbers, rows, run

from bladderwall.annotations.blind import Place, given_place
from bladderwall.corrections.history import accept
from bladderwall.corrections.mri import outline_slice
from bladderwall.errors import ScanError
from bladderwall.methods import Provenance
from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import Tracking
from bladderwall.reading.inputs import find_inputs
from bladderwall.reading.start import read_start
from bladderwall.results.database import Tracked
from bladderwall.results.records import Layout, Outcome, Reading, Scan
from bladderwall.results.sources import describe
from bladderwall.results.store import Store
from bladderwall.scans import SliceOutline
from bladderwall.simulation.mri import simulate_study
from bladderwall.training.loop import Schedule
from bladderwall.training.picker_experiment import OutlinedStudy, run_experiment


def small_study(seed):
    """With lumen and wall alone."""
    study = simulate_study(seed, time_points=3, size=64, slices=14, pixel_mm=2.2, slice_mm=7)
    study.labels[study.labels == 3] = 2
    return study


@pytest.fixture(scope="module")
def study():
    return small_study(0)


def save_volume(path, values, affine):
    path.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values.T, affine), path)
    return path.parent


@pytest.fixture
def out(tmp_path, study):
    """A study whose tracking is the truth moved by one column."""
    series, labels = study.series, np.roll(study.labels, 1, axis=3)
    [found] = find_inputs([save_volume(tmp_path / "scans/dce.nii.gz", series.voxels, series.affine)])
    tracked = Tracked((study.start,), measure_enhancement(series, Tracking(labels, np.ones((3, 14), "f4"), "auto", {})))
    layout = Layout(64, 64, 3, slices=14, affine=tuple(map(tuple, series.affine.tolist())))
    with Store(tmp_path / "out", create=True) as results, results.changing():
        outcome = Outcome("ok", "", layout, Provenance("1", "auto", {}), values=results.values.new(tracked=tracked))
        results.save(Scan(0, found.name, "mri", describe(found, results.folder), automatic=outcome))
    return tmp_path / "out"


def test_masks_are_scored_by_slice_and_in_3d_through_their_own_affine(out, study, tmp_path):
    mirrored = study.series.affine @ np.array([[-1, 0, 0, 63], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    assert run(out, "--masks", save_volume(tmp_path / "ann/dce.nii.gz", study.labels[..., ::-1], mirrored)) == 0
    path, whole = out / "evaluation/overlap.csv", study.labels > 0
    dice = np.mean([(each & np.roll(each, 1, axis=2)).sum() / each.sum() for each in whole])
    assert numbers(path, "dice", "hausdorff_mm", "readings", structure="bladder", unit="volume") == [dice, 2.2, 3]
    assert numbers(path, "readings", structure="bladder", unit="slice") == [whole.any(axis=(2, 3)).sum() - 1]
    assert {row["structure"] for row in rows(path)} == {"bladder", "lumen", "wall"}
    assert numbers(out / "evaluation/agreement.csv", "readings", quantity="volume_ml") == [3]
    assert (out / "evaluation/mri_outlines_zoomed.png").exists()


@pytest.mark.parametrize("steps", [(-1, 1), (-1, 0, 1), range(-7, 1)], ids=["apart", "the middle", "one half"])
def test_a_few_outlined_slices_are_not_taken_for_a_volume(out, study, tmp_path, capsys, steps):
    sparse, slices = np.zeros_like(study.labels), [max(study.start.slice + step, 0) for step in steps]
    sparse[2, slices] = study.labels[2, slices] > 0
    masks = "--masks", save_volume(tmp_path / "ann/dce.nii", sparse, study.series.affine), "--no-figures"
    assert run(out, *masks) == 2
    assert "--labels 1=bladder" in capsys.readouterr().err
    assert run(out, *masks, "--labels", "1=bladder") == 0
    assert [(row["structure"], row["unit"], row["readings"]) for row in rows(out / "evaluation/overlap.csv")] == [
        ("bladder", "slice", str(sparse.any(axis=(2, 3)).sum()))
    ]


def test_unknown_labels_and_masks_from_elsewhere_are_refused(out, study, tmp_path, capsys):
    labels, far = study.labels.copy(), study.series.affine.copy()
    labels[1, 7, 30, 30], far[:3, 3] = 4, 2000
    assert run(out, "--masks", save_volume(tmp_path / "ann/dce.nii", labels, study.series.affine)) == 2
    assert "unknown label value 4" in capsys.readouterr().err
    assert run(out, "--masks", save_volume(tmp_path / "bob/dce.nii", study.labels, far)) == 2
    assert "dce.nii" in capsys.readouterr().err


def save_segments(path, study, segments, *, layered=False):
    """As 3D Slicer does: each segment gets the next value, or with `layered` a layer of its own."""
    header = {"space": "right-anterior-superior", "space origin": study.series.affine[:3, 3]}
    layers = np.zeros((len(segments), *study.labels.shape[1:]), np.uint8)
    for k, (name, mask) in enumerate(segments.items()):
        layer, value = (k, 1) if layered else (0, k + 1)
        layers[layer][mask] = value
        fields = {"ID": f"Segment_{k + 1}", "Name": name, "Layer": layer, "LabelValue": value}
        header |= {f"Segment{k}_{field}": str(text) for field, text in fields.items()}
    directions = [[np.nan] * 3] * layered + study.series.affine[:3, :3].T.tolist()
    path.parent.mkdir(exist_ok=True)
    nrrd.write(
        str(path), layers.transpose(0, 3, 2, 1) if layered else layers[0].T, header | {"space directions": directions}
    )
    return path


def corner(study):
    mask = np.zeros(study.labels.shape[1:], bool)
    mask[5:9, :6, :6] = True
    return mask


@pytest.mark.parametrize("layered", [False, True])
def test_slicer_segments_go_by_their_names(out, study, tmp_path, layered):
    tracked = np.roll(study.labels[0], 1, axis=2)
    drawn = {"Bladder wall": tracked > 0, "urine": tracked == 1, "Rectal wall": corner(study)}
    masks = save_segments(tmp_path / "ann/dce.seg.nrrd", study, drawn, layered=layered).parent
    assert run(out, "--masks", masks, "--labels", "1=lumen,2=wall", "--no-figures") == 0
    scores = {row["structure"]: row["dice"] for row in rows(out / "evaluation/overlap.csv", unit="volume")}
    assert scores == {"bladder": "1", "lumen": "1", "wall": "1"}


def test_a_segment_whose_name_says_nothing_must_be_explained(out, study, tmp_path, capsys):
    tracked = np.roll(study.labels[0], 1, axis=2)
    drawn = {"Segment_1": tracked == 2, "Segment_2": tracked == 1}
    masks = "--masks", save_segments(tmp_path / "ann/dce.seg.nrrd", study, drawn).parent, "--no-figures"
    assert run(out, *masks) == 2
    assert "a segment named 'Segment_1'" in capsys.readouterr().err
    assert run(out, *masks, "--labels", "Segment_1=wall,2=lumen") == 0
    assert numbers(out / "evaluation/overlap.csv", "dice", structure="lumen", unit="volume") == [1]


def test_a_wall_and_a_tumour_with_no_lumen_are_not_taken_for_the_bladder(out, study, tmp_path):
    drawn = {"Tumour": corner(study), "wall": np.roll(study.labels[0], 1, axis=2) == 2}
    assert run(out, "--masks", save_segments(tmp_path / "ann/dce.seg.nrrd", study, drawn).parent, "--no-figures") == 0
    scores = {row["structure"]: row["dice"] for row in rows(out / "evaluation/overlap.csv", unit="volume")}
    assert scores == {"wall": "1", "growth": "0.0"}
    assert not (out / "evaluation/agreement.csv").exists()


@pytest.mark.parametrize(("own", "other"), [("urinary_bladder", "aorta"), ("Segment_1", "Prostate"), ("ROI", "rectum")])
def test_a_start_outline_leaves_out_the_segments_of_other_things(study, tmp_path, own, other):
    path = save_segments(tmp_path / "start.seg.nrrd", study, {other: corner(study), own: study.labels[0] > 0})
    outlines = read_start(path, study.series)
    assert outlines
    assert all((each.mask == (study.labels[0, each.slice] > 0)).all() for each in outlines)


def test_a_start_outline_of_a_tumour_alone_is_refused(study, tmp_path):
    with pytest.raises(ScanError, match="no segment of the bladder, only 'tumor'"):
        read_start(save_segments(tmp_path / "start.seg.nrrd", study, {"tumor": corner(study)}), study.series)


def test_blind_readers_are_given_a_slice_through_the_bladder(out, study):
    with Store(out) as results:
        given = given_place(results, 1)
        assert given.frame == 1
        assert study.labels[1, given.slice].any()
        drawn = SliceOutline(2, 3, study.start.mask)
        accept(results, outline_slice(results, results.scan(1, reading=Reading("a")), drawn, reader="a"), reader="a")
        assert given_place(results, 1) == Place(2, 3)


def test_blind_slices_and_typed_volumes(out, study, tmp_path, capsys):
    with Store(out) as results:
        drawn = SliceOutline(2, 7, np.roll(study.labels[2, 7], 1, axis=1) > 0)
        scan = outline_slice(results, results.scan(1, reading=Reading("ann")), drawn, reader="ann")
        accept(results, scan, reader="ann")
        volume_ml = results.study(results.scan(1)).curves["lumen"].volume_ml[1]
    (table := tmp_path / "bob.csv").write_text(f"file,Time point,volume_ml\ndce,1,{volume_ml - 5}")
    assert run(out, "--table", table, "--no-figures") == 0
    assert numbers(out / "evaluation/overlap.csv", "dice", "readings") == [1, 1]
    assert numbers(out / "evaluation/agreement.csv", "bias", reference="bob") == [5]
    table.write_text("file,volume_ml\ndce,100")
    assert run(out, "--table", table) == 2
    assert "give its time_point" in capsys.readouterr().err


def test_the_edge_picker_needs_three_subjects(out, study, tmp_path, capsys):
    masks = save_volume(tmp_path / "ann/dce.nii", study.labels, study.series.affine)
    assert run(out, "--masks", masks, "--edge-picker") == 2
    assert "only 1 can be used" in capsys.readouterr().err
    assert run("--edge-picker", "--simulated", 5) == 2


def test_the_edge_pickers_experiment():
    made = [small_study(seed) for seed in range(4)]
    studies = [OutlinedStudy(f"S{k % 3}", lambda each=each: (each.series, each.labels)) for k, each in enumerate(made)]
    experiment = run_experiment(studies, schedule=Schedule(100, learning_rate=0.02))
    tables = experiment.tables()
    assert sorted(row["part"] for row in tables["split"]) == ["test", "training", "validation"]
    by_key = {(row["hidden_nodes"], row["part"]): row for row in tables["edge_picker"]}
    for hidden in (10, 20):
        whole = by_key[hidden, "all"]
        assert whole["candidates"] == sum(by_key[hidden, row["part"]]["candidates"] for row in tables["split"])
        assert whole["accuracy"] == pytest.approx(
            (whole["true_positive"] + whole["true_negative"]) / whole["candidates"]
        )
        assert by_key[hidden, "training"]["area_under_roc"] > 0.55
        assert 0.5 < whole["jaccard"] < 1
    drawn = dict(experiment.figures())
    assert {"roc", "confusion_10_nodes", "confusion_20_nodes"} < set(drawn)
    assert sum(name.startswith("steps_") for name in drawn) == 3
