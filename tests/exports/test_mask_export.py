from dataclasses import replace

import cv2
import nibabel
import numpy as np
import pytest
from made_up_results import add_scan, frame

from bladderwall.errors import UsageError
from bladderwall.exports.masks import export_masks
from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import GROWTH, LUMEN, WALL, Tracking
from bladderwall.results.database import Tracked
from bladderwall.results.records import Edit, Layout, Outcome
from bladderwall.scans import Series


def lumen_px(path):
    mask = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    assert mask.shape == (300, 300)
    return (mask == 255).sum()


def test_stills_and_clips_get_the_masks_that_count(results):
    results.edit(add_scan(results, "a/still.png"), Edit("ann", "outline"), frames=[frame(40)])
    add_scan(results, "clip.mp4", frame(), replace(frame(index=1), outline=None))
    masks = export_masks(results)
    assert lumen_px(masks / "a/still.png.png") == pytest.approx(frame(40).area_px, rel=0.01)
    assert lumen_px(masks / "clip.mp4/0.png") == pytest.approx(frame().area_px, rel=0.01)
    assert lumen_px(masks / "clip.mp4/1.png") == 0


def test_stills_that_are_written_side_by_side_each_keep_their_own_mask(results, monkeypatch):
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 8)
    scans = {radius: add_scan(results, f"{radius}.png", frame(radius)) for radius in range(20, 80)}
    masks = export_masks(results)
    for radius in scans:
        assert lumen_px(masks / f"{radius}.png.png") == pytest.approx(frame(radius).area_px, rel=0.02)
    listed = {part.scan: list(part.files) for part in results.exports.watched("masks", None).parts()}
    assert listed == {scan.id: [f"{scan.file}.png"] for scan in scans.values()}


def test_a_second_export_removes_the_rejected_and_nothing_of_the_users(results):
    scan, _ = add_scan(results, "old/a.png"), add_scan(results, "b.png")
    masks = export_masks(results)
    (masks / "mine.png").write_text("mine")
    results.edit(scan, Edit("ann", "reject", verdict="rejected", reason="blurred"))
    assert sorted(path.name for path in export_masks(results).glob("[!.]*")) == ["b.png.png", "mine.png"]


def add_study(results, file, status="ok"):
    """A single volume whose first voxels are lumen, wall and growth."""
    labels = np.zeros((1, 3, 8, 8), np.uint8)
    labels[0, 0, 0, :3] = LUMEN, WALL, GROWTH
    series = Series(file, np.ones(labels.shape, np.float32), np.eye(4))
    study = measure_enhancement(series, Tracking(labels, np.ones((1, 3), np.float32), "auto", {}))
    values = None if status == "no_bladder" else results.values.new(tracked=Tracked((), study))
    outcome = Outcome(status, "", Layout.of_series(series), values=values)
    return results.save(replace(add_scan(results, file), kind="mri", automatic=outcome))


def test_a_study_repeats_no_ending_unless_two_would_share_a_name(results):
    for file in ("a.nii.gz", "b.NII", "c.nrrd", "series", "twin.nii", "twin.nii.gz"):
        add_study(results, file)
    stems = ["a", "b", "c.nrrd", "series", "twin.nii.gz", "twin.nii"]
    assert sorted(path.name for path in export_masks(results).glob("[!.]*")) == [f"{stem}.nii.gz" for stem in stems]


def test_a_doubtful_study_lies_apart_until_it_is_accepted_and_one_with_no_bladder_is_empty(results):
    doubtful, _ = add_study(results, "a.nii.gz", "doubtful"), add_study(results, "b.nii.gz", "no_bladder")
    masks = export_masks(results)
    labels, empty = (nibabel.load(masks / name).get_fdata() for name in ("doubtful/a.nii.gz", "b.nii.gz"))
    assert labels[:4, 0, 0, 0].tolist() == [1, 2, 3, 0] and not (masks / "a.nii.gz").exists()
    assert empty.shape == labels.shape == (8, 8, 3, 1) and not empty.any()
    results.edit(doubtful, Edit("ann", "accept", verdict="accepted"))
    assert sorted(path.name for path in export_masks(results).glob("[!.]*")) == ["a.nii.gz", "b.nii.gz"]


def test_a_file_that_no_export_wrote_is_not_overwritten(results, tmp_path):
    add_scan(results, "IM1")
    (tmp_path / "IM1.png").write_text("a scan")
    with pytest.raises(UsageError, match=r"IM1\.png"):
        export_masks(results, tmp_path)
    assert (tmp_path / "IM1.png").read_text() == "a scan"
