"""Every export of a study with a growth, of a single volume, and of a study that is in doubt."""

import shutil
from dataclasses import replace

import highdicom as hd
import made_files as made
import nibabel
import numpy as np
import pytest
import results_folders as folders
from dicom_validators import assert_valid

from bladderwall.acquisition import Acquisition
from bladderwall.batch.run import register
from bladderwall.corrections.history import accept
from bladderwall.errors import UsageError
from bladderwall.exports import export
from bladderwall.exports.dicom import terms
from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import GROWTH, LUMEN, WALL, RegionOutline, Tracking
from bladderwall.reading.files import read
from bladderwall.results.database import Tracked
from bladderwall.results.records import Layout, Outcome
from bladderwall.results.sources import locate
from bladderwall.results.store import Store
from bladderwall.vocabulary import Flag

VOXEL_ML = 2.0 * 1.5 * 5.0 / 1000
TAKEN = Acquisition("spoiled_gradient_echo", 0.005, 0.002, 15.0, 3.0, {"wall": 1.4, "growth": 3.0}, relaxivity=4.0)
COLUMNS = {
    "enhancement_percent": terms.ENHANCEMENT,
    "muscle_ratio": terms.MUSCLE_RATIO,
    "delta_r1_per_s": terms.DELTA_R1,
    "concentration_mmol_l": terms.CONCENTRATION,
}


def grown(times):
    """The labels of the first time points, with a growth of 32 voxels in the lumen at all but the second."""
    labels = folders.mri_study().labels[:times].clip(0, WALL)
    _, index, row, column = np.argwhere(labels[:1] == LUMEN).mean(axis=0).astype(int)
    labels[::2, index : index + 2, row : row + 4, column : column + 4] = GROWTH
    return labels


def measured(home, labels, *, status="ok", slices=slice(None), zipped=False):
    """A results folder with one DICOM study, which has these labels and a drawn muscle."""
    voxels = (folders.mri_study().series.voxels[: len(labels), slices].clip(0) * 100).astype(np.uint16)
    for time, index in np.ndindex(voxels.shape[:2]):
        made.save(made.mri_picture(time, index, voxels[time, index]), home / "mri" / f"{time}-{index}.dcm")
    register([shutil.make_archive(home / "mri", "zip", home / "mri") if zipped else home / "mri"], home / "out")
    results, labels, muscle = Store(home / "out"), labels[:, slices], np.zeros(labels.shape[2:], bool)
    muscle[10:14, 30:34] = True
    series = replace(read(locate(results, results.scan(1))), acquisition=TAKEN)
    flags = (Flag.DOUBTFUL,) if status == "doubtful" else ()
    tracking = Tracking(labels, np.ones(labels.shape[:2], np.float32), "auto", {}, flags, status)
    study = measure_enhancement(series, tracking, drawn=[RegionOutline("muscle", 0, 0, muscle)])
    outcome = Outcome(status, "", Layout.of_series(series), values=results.values.new(tracked=Tracked((), study)))
    results.save(replace(results.scan(1), automatic=outcome))
    return results


def voxels_of(path):
    return nibabel.load(path).get_fdata().T


def sheet(results, title):
    return folders.sheet_rows(export(results, "excel"), title)


def values(group):
    return {each.name.value: each.value for each in group.get_measurements()}


def flags_of(group):
    return {each.value.meaning for each in group.get_qualitative_evaluations(name=terms.FLAG)}


@pytest.mark.parametrize("times", [1, 3])
def test_a_growth_is_the_same_in_every_export_and_a_single_volume_has_no_enhancement(tmp_path, times):
    labels = grown(times)
    with measured(tmp_path, labels) as results:
        masks, slicer, dicom = (export(results, to, tmp_path / to) for to in ("masks", "slicer", "dicom"))
        rows = [row for row in sheet(results, "MRI curves") if row["region"] == "growth"]
    assert np.array_equal(voxels_of(masks / "mri.nii.gz"), labels)
    report = hd.sr.srread(dicom / "mri.sr.dcm").content
    groups = report.get_volumetric_roi_measurement_groups(finding_type=terms.GROWTH)
    for time, (own, row, group) in enumerate(zip(labels, rows, groups, strict=True)):
        assert np.array_equal(voxels_of(slicer / "F0001" / f"F0001-t{time:03d}-label.nii.gz"), own)
        segmentation = hd.seg.segread(dicom / f"mri.seg-{time:03d}.dcm")
        assert segmentation.get_segment_description(GROWTH).segmented_property_type == terms.GROWTH
        frames = segmentation.PerFrameFunctionalGroupsSequence
        numbers = np.array([each.SegmentIdentificationSequence[0].ReferencedSegmentNumber for each in frames])
        for label in (LUMEN, WALL, GROWTH):
            assert segmentation.pixel_array[numbers == label].sum() == (own == label).sum()
        assert group.referenced_segment.referenced_segment_numbers == [GROWTH]
        reported, volume_ml = values(group), (own == GROWTH).sum() * VOXEL_ML
        assert reported[terms.VOLUME.value] == pytest.approx(volume_ml) == row["volume_ml"]
        assert terms.WALL_THICKNESS.value not in reported and row["thickness_mm"] is None
        for column, term in COLUMNS.items():
            assert reported.get(term.value) == pytest.approx(row[column])
        assert (
            (row["enhancement_percent"] is None) == (row["concentration_mmol_l"] is None) == (times == 1 or time == 1)
        )
    drawn = report.get_image_measurement_groups(finding_type=terms.DRAWN_REGION)
    assert [group.finding_sites for group in drawn] == [[]] * times
    assert_valid(dicom.glob("*.dcm"))


def test_a_doubtful_study_gives_no_value_and_no_plain_file_until_it_is_accepted(tmp_path):
    labels, said = grown(3), []
    with measured(tmp_path, labels, status="doubtful") as results:
        masks = export(results, "masks", notify=said.append)
        assert np.array_equal(voxels_of(masks / "doubtful" / "mri.nii.gz"), labels) and "doubtful/" in said[0]
        assert not (masks / "mri.nii.gz").exists()
        for to in ("slicer", "dicom"):
            with pytest.raises(UsageError, match="doubtful"):
                export(results, to, tmp_path / to)
        rows = [row for row in sheet(results, "MRI curves") if row["region"] == "lumen"]
        assert [(row["volume_ml"], row["enhancement_percent"]) for row in rows] == [(None, None)] * 3
        assert all(row["auto_volume_ml"] and "doubtful" in row["flags"] for row in rows)
        assert {row["peak_percent"] for row in sheet(results, "MRI studies")} == {None}

        accept(results, results.scan(1), reader="ann")
        assert not [*masks.rglob("*.nii.gz")]
        assert [*export(results, "masks").rglob("*.nii.gz*")] == [masks / "mri.nii.gz"]
        assert len([*export(results, "slicer").rglob("*-label.nii.gz")]) == 3
        counting = [row["volume_ml"] for row in sheet(results, "MRI curves") if row["region"] == "lumen"]
        assert counting == [row["auto_volume_ml"] for row in rows]
        report = hd.sr.srread(export(results, "dicom", tmp_path / "dicom") / "mri.sr.dcm").content
    lumen = report.get_volumetric_roi_measurement_groups(finding_type=terms.LUMEN)
    assert [values(group)[terms.VOLUME.value] for group in lumen] == pytest.approx(counting)
    assert "doubtful" not in flags_of(lumen[0])


@pytest.mark.parametrize("case", ["one slice", "zipped", "emptied"])
def test_an_unusual_study_still_gives_valid_dicom_and_its_labels(tmp_path, case):
    labels, slices = grown(3), slice(7, 8) if case == "one slice" else slice(None)
    if case == "emptied":
        labels[1:] = 0
        labels[2, 7, 30, 30] = LUMEN
    with measured(tmp_path, labels, slices=slices, zipped=case == "zipped") as results:
        files = [*export(results, "dicom", tmp_path / "dicom").rglob("*.dcm")]
        [mask] = export(results, "masks").rglob("*.nii.gz")
        slicer = sorted(export(results, "slicer").rglob("*-label.nii.gz"))
    assert np.array_equal(voxels_of(mask), labels[:, slices])
    assert np.array_equal([*map(voxels_of, slicer)], labels[:, slices])
    assert len(files) == 1 + labels.any(axis=(1, 2, 3)).sum()
    assert_valid(files)
