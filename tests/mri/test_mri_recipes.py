import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from mri_studies import study

from bladderwall.evaluation.shapes import jaccard
from bladderwall.models import Network, shipped
from bladderwall.mri import paper
from bladderwall.mri.records import LUMEN
from bladderwall.training import mri_outline, mri_picker, mri_samples
from bladderwall.training.loop import Schedule
from bladderwall.training.mri_edges import sharpened
from bladderwall.training.mri_labels import RealVolume, guessed, taught


@pytest.fixture(autouse=True)
def few_scenes(monkeypatch):
    monkeypatch.setattr(mri_samples, "_SCENES_IN_USE", 4)
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def sparse():
    """A simulated volume labelled as the real ones are, and its full labels."""
    simulated = study(protocol="t2", orientation="axial", time_points=1, size=128, pixel_mm=1.0)
    labels, voxels = simulated.labels[0], simulated.series.voxels[0]
    first, last = np.flatnonzero((labels == LUMEN).any(axis=(1, 2)))[[0, -1]].tolist()
    outlines = np.zeros(labels.shape, bool)
    outlines[first + 3 : last - 2 : 4] = labels[first + 3 : last - 2 : 4] > 0
    grey = (255 * voxels / voxels.max()).astype(np.uint8)
    return RealVolume("simulated", grey, outlines, outlines & False, 4.0, first, last, False), labels


def test_filled_in_labels_are_right_where_they_are_sure(sparse):
    volume, labels = sparse
    guess, lesson = guessed(volume), taught(volume, shipped("mri_outline"))
    assert ((guess.outer_mm < 0) == (labels > 0))[guess.sure].mean() > 0.999
    assert jaccard(guess.inner_mm[volume.labelled] < 0, labels[volume.labelled] == LUMEN) > 0.95
    assert jaccard(lesson.outer_mm < 0, labels > 0) > 0.92
    assert np.flatnonzero((lesson.inner_mm < 0).any(axis=(1, 2)))[[0, -1]].tolist() == [volume.first, volume.last]


def test_edges_that_were_drawn_too_far_in_are_corrected(sparse):
    volume, labels = sparse
    filled = taught(volume, shipped("mri_outline"))
    shrunk = replace(filled, outer_mm=filled.outer_mm + 1, inner_mm=filled.inner_mm + 1.5)
    mended, wide = sharpened(shrunk, shipped("mri_outline")), volume.labelled
    for edge, truth in (("outer_mm", labels[wide] > 0), ("inner_mm", labels[wide] == LUMEN)):
        before, after = (jaccard(getattr(each, edge)[wide] < 0, truth) for each in (shrunk, mended))
        assert after > max(before + 0.02, 0.94), (edge, before, after)


def test_the_outline_recipe_resumes_and_writes_a_model_that_tracking_takes(tmp_path, sparse):
    recipe, brief = mri_outline.RECIPE, {"schedule": Schedule(2, orthogonal=True)}
    for draft in ("new-round-1", "new-teacher"):
        for suffix in (".onnx", ".npz"):
            shutil.copy(shipped("mri_outline").path.with_suffix(suffix), tmp_path / f"{draft}{suffix}")
    resumed = replace(recipe, drafts=recipe.drafts[:1], final=replace(recipe.final, **brief))
    mri_outline.train_outline_network([sparse[0]], tmp_path / "new.onnx", resumed)
    assert Network(tmp_path / "new.onnx").role == "mri_outline"


def test_the_picker_learns_and_is_saved_as_it_is(tmp_path):
    examples = paper.examples(study().series, study().labels)
    features = examples.features
    taught = paper.Examples(features, features[:, 1] > 5, examples.points)
    network = mri_picker.fit_picker(taught, schedule=Schedule(150, learning_rate=0.05))
    mri_picker.save_picker(network, tmp_path / "picker.onnx")
    scores = paper.scores(Network(tmp_path / "picker.onnx"), features)
    assert scores == pytest.approx(network.scores(features), abs=1e-4)
    assert ((scores > 0.5) == taught.right).mean() > 0.95
