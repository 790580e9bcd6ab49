import json

import nibabel
import numpy as np

import bladderwall as bw
from bladderwall.evaluation.shapes import jaccard
from bladderwall.mri.records import LUMEN, REGIONS
from bladderwall.mri.tracking import track_series
from bladderwall.reading.files import read
from bladderwall.reading.start import read_start


def test_real_t2_slices_are_followed(shared_data):
    overlaps = []
    for case in sorted((shared_data / "mri" / "sweeps").iterdir()):
        series = read(case / "series.nii.gz")
        labels = track_series(series, read_start(case / "start.nii.gz", series)).labels
        overlaps.append(jaccard(labels[1:] > 0, np.asarray(nibabel.load(case / "truth.nii.gz").dataobj).T[1:] > 0))
    assert np.mean(overlaps) > 0.965


def test_a_real_exams_baseline_is_steady_and_its_wall_enhances(shared_data):
    study = bw.track(next((shared_data / "mri" / "dce").glob("*/series")))
    assert study.baseline[0] == 1
    assert "baseline_has_contrast" not in study.flags
    assert study.status == "ok" and tuple(study.curves) == REGIONS
    assert [name for name, curve in study.curves.items() if "no_enhancement" in curve.flags] == ["lumen"]
    assert np.isfinite(study.enhancement()[1:]).all()


def test_a_tall_bladder_is_followed_up_its_narrow_part(shared_data):
    case = shared_data / "mri" / "t2-train" / "c1-100"
    labels = bw.track(case / "series.nii.gz", start=case / "start.nii.gz").tracking.labels[0]
    last = json.loads((case / "case.json").read_text(encoding="utf-8"))["last"]
    assert abs(np.flatnonzero((labels == LUMEN).any(axis=(1, 2)))[-1] - last) <= 1
