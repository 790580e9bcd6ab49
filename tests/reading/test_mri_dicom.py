import json
import shutil

import made_files as made
import nibabel
import numpy as np
import pytest
from made_files import mri_picture, save_mri
from pydicom import uid

from bladderwall.batch.listing import info
from bladderwall.errors import ScanError
from bladderwall.reading.files import read
from bladderwall.reading.inputs import find_inputs

MINUTES = (0, 60, 120)
STILL_CLOCK = {"AcquisitionTime": "100000"}


def in_order(series, times=3):
    """Whether each voxel is that of its own slice and time point."""
    return np.allclose(series.voxels[:, :, 5, 5], 100 * np.arange(times)[:, None] + np.arange(4) + 1, rtol=1e-5)


def own_series(time, index):
    return {"SeriesInstanceUID": f"1.2.8.{time}", "SeriesNumber": 10 + time, "SeriesDescription": f"dyn t={time}"}


def test_time_points_are_not_more_slices(tmp_path):
    series = read(save_mri(tmp_path))
    assert in_order(series)
    assert (series.times_s, series.flags) == (MINUTES, ())


def test_the_step_comes_from_positions_and_the_affine_is_ras(tmp_path):
    expected = [[-1.5, 0, 0, 10], [0, -2, 0, -20], [0, 0, 5, 30], [0, 0, 0, 1]]
    assert read(save_mri(tmp_path)).affine == pytest.approx(np.array(expected))


def test_an_oblique_voxel_lies_where_its_header_says(tmp_path):
    row, column = np.array([0.6, 0.8, 0]), np.array([0, 0, -1])
    series = read(save_mri(tmp_path, orientation=(*row, *column)))
    lps = (-10, 20, 30) + 2 * 5 * np.cross(row, column) + 1 * 1.5 * row + 3 * 2 * column
    assert (series.affine @ (1, 3, 2, 1))[:3] == pytest.approx(lps * (-1, -1, 1), abs=1e-3)
    assert series.voxels[0, 2, 0, 1] == 53


def test_a_series_for_each_time_point_is_merged_across_folders(tmp_path):
    for time, index in np.ndindex(3, 4):
        picture = mri_picture(time, index, **own_series(time, index), RepetitionTime=5 + time / 100)
        made.save(picture, tmp_path / "exam" / f"s{9 - time}" / f"{index}.dcm")
    assert [source.name for source in find_inputs([tmp_path])] == ["exam"]
    series = read(tmp_path)
    assert in_order(series)
    assert (series.times_s, series.flags) == (MINUTES, ("merged_series",))


def test_a_series_for_each_slice(tmp_path):
    assert in_order(read(save_mri(tmp_path, vary=lambda time, index: own_series(index, time))))


@pytest.mark.parametrize(
    "other",
    [
        {"ImageType": ["ORIGINAL", "PRIMARY", "P"]},
        {"ImageType": ["DERIVED", "PRIMARY", "SUB"]},
        {"SeriesDescription": "localizer", "orientation": (0, 1, 0, 0, 0, -1)},
        {"times": 1, "EchoTime": 90},
        {"times": 1, "FlipAngle": 2},
    ],
)
def test_other_pictures_under_the_same_uid_are_passed_over(tmp_path, other):
    save_mri(tmp_path, prefix="other", pixels=np.ones((6, 8), np.uint16), **other)
    assert in_order(read(save_mri(tmp_path)))
    assert len(info(tmp_path).skipped) == 1


@pytest.mark.parametrize(
    "other",
    [
        {"EchoTime": 4.6},
        {"ImageType": ["ORIGINAL", "PRIMARY", "FAT"], "SeriesNumber": 4},
        {"SeriesInstanceUID": "1.2.7", "SeriesNumber": 4},
        {"FrameOfReferenceUID": "1.2.7", "SeriesNumber": 4},
    ],
)
def test_several_dynamic_series_are_listed_to_choose_from(tmp_path, other):
    save_mri(save_mri(tmp_path), prefix="other", pixels=np.ones((6, 8), np.uint16), **other)
    with pytest.raises(ScanError, match=r"holds 2 series: \(1\) .*4 slices at 3 time points; \(2\) .*--series N"):
        read(tmp_path)
    assert in_order(read(tmp_path, series="1"))
    assert read(tmp_path, series="2").voxels.max() == 1
    with pytest.raises(ScanError, match='no series "3"'):
        read(tmp_path, series="3")


def test_phase_images_alone_are_listed_but_not_read(tmp_path):
    save_mri(tmp_path, ImageType=["ORIGINAL", "PRIMARY", "P"])
    assert [scan.frames for scan in info(tmp_path).scans] == [3]
    with pytest.raises(ScanError, match="only a phase image"):
        read(tmp_path)


def test_two_parts_of_one_run_can_be_joined(tmp_path):
    save_mri(tmp_path, times=4, vary=lambda time, index: own_series(time // 2, index))
    assert in_order(read(tmp_path, series="1+2"), times=4)


def test_a_baseline_on_other_slices_is_flagged(tmp_path):
    save_mri(tmp_path, times=1, prefix="pre", step_mm=4, SeriesInstanceUID="1.2.7")
    assert read(save_mri(tmp_path)).flags == ("similar_series_left_out",)


def test_trigger_time_is_a_clock_only_where_it_varies_at_one_slice(tmp_path):
    by_time = save_mri(tmp_path / "a", vary=lambda time, index: {"TriggerTime": 7000 * time + index}, **STILL_CLOCK)
    assert read(by_time).times_s == (0, 7, 14)
    by_slice = read(save_mri(tmp_path / "b", vary=lambda time, index: {"TriggerTime": 50 * index}, **STILL_CLOCK))
    assert in_order(by_slice)
    assert (by_slice.times_s, by_slice.flags) == (None, ("times_unknown", "order_assumed"))


def test_with_no_clock_the_temporal_index_outranks_the_instance_number(tmp_path):
    def counters(time, index):
        return {"TemporalPositionIdentifier": time + 1, "InstanceNumber": 50 - time}

    assert in_order(read(save_mri(tmp_path, vary=counters, **STILL_CLOCK)))


@pytest.mark.parametrize(
    "numbered",
    [
        lambda time: {"TemporalPositionIdentifier": time + 1},
        lambda time: {"AcquisitionNumber": time + 1},
        lambda time: {
            "TemporalPositionIdentifier": time + 1,
            "SeriesInstanceUID": f"1.2.{time}",
            "SeriesNumber": 9 - time,
        },
    ],
)
def test_sound_indices_outrank_a_clock_that_contradicts_them(tmp_path, numbered):
    clock = ("100800", "100000", "100400")
    series = read(made.save_mri(tmp_path, vary=lambda time, _: {"AcquisitionTime": clock[time], **numbered(time)}))
    assert series.voxels[:, 0, 0, 0].tolist() == [1, 101, 201]
    assert series.times_s is None
    assert {"clock_contradicts_order", "times_unknown"} <= set(series.flags)


def test_a_late_series_with_no_index_keeps_its_place_by_the_clock(tmp_path):
    late = {"SeriesInstanceUID": "1.2.9", "SeriesNumber": 9}
    series = read(made.save_mri(tmp_path, vary=lambda t, _: late if t == 2 else {"TemporalPositionIdentifier": t + 1}))
    assert (series.voxels[:, 0, 0, 0].tolist(), series.times_s) == ([1, 101, 201], (0, 60, 120))


@pytest.mark.parametrize("next_day", ["20240103", "20240102", ""])
def test_a_study_that_crosses_midnight(tmp_path, next_day):
    def clock(time, index):
        day = next_day if time or not next_day else "20240102"
        return {"AcquisitionTime": ("235930", "000030", "000130")[time], "AcquisitionDate": day}

    series = read(save_mri(tmp_path, vary=clock))
    assert in_order(series)
    assert series.times_s == MINUTES


def test_a_slope_for_each_slice(tmp_path):
    def stored(time, index):
        slope = 1 / (index + time + 1)
        pixels = np.full((6, 8), round((100 * time + index + 11) / slope), np.uint16)
        return {"pixels": pixels, "RescaleSlope": round(slope, 9), "RescaleIntercept": -10}

    assert in_order(read(save_mri(tmp_path, vary=stored)))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_philips_scale_slope_makes_series_comparable(tmp_path, syntax):
    for time, index in np.ndindex(3, 4):
        pixels = np.full((6, 8), (100 * time + index + 1) * (8 >> time), np.uint16)
        picture = mri_picture(time, index, pixels, **own_series(time, index), RescaleSlope=1.5 + time)
        picture.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(0x0E, "FL", 8 >> time)
        picture.file_meta.TransferSyntaxUID = syntax
        made.save(picture, tmp_path / f"{time}{index}")
    assert in_order(read(tmp_path))


def test_enhanced_with_time_varying_fastest(tmp_path):
    dataset = made.enhanced([mri_picture(time, index) for index, time in np.ndindex(4, 3)])
    series = read(made.save(dataset, tmp_path / "a.dcm"))
    assert in_order(series)
    assert series.times_s == MINUTES


def test_an_enhanced_file_for_each_time_point(tmp_path):
    for time in range(3):
        made.save(made.enhanced([mri_picture(time, index) for index in range(4)]), tmp_path / f"{5 - time}.dcm")
    assert in_order(read(tmp_path))


def test_philips_enhanced_keeps_its_times_in_a_private_element(tmp_path):
    pictures = [mri_picture(time, index, **STILL_CLOCK) for index, time in np.ndindex(4, 3)]
    dataset = made.enhanced(pictures, lambda number: {"TemporalPositionIndex": number % 3 + 1})
    dataset.Manufacturer = "Philips"
    for number, groups in enumerate(dataset.PerFrameFunctionalGroupsSequence):
        private = made.item()
        private.add_new(0x200510A0, "FL", 2.5 * (number % 3))
        groups.add_new(0x2005140F, "SQ", [private])
    assert read(made.save(dataset, tmp_path / "a.dcm")).times_s == (0, 2.5, 5)


@pytest.mark.parametrize("vary", [own_series, lambda time, index: {}])
@pytest.mark.parametrize(("lost", "named"), [("98-2", "slice 3 at time point 2"), ("99-0", "slice 1 at time point 1")])
def test_a_missing_picture_is_named(tmp_path, vary, lost, named):
    (save_mri(tmp_path, vary=vary) / lost).unlink()
    with pytest.raises(ScanError, match=f"4 slices at 3 time points, but lacks {named} "):
        read(tmp_path)


def test_a_slice_missing_at_every_time_is_named(tmp_path):
    for path in save_mri(tmp_path).glob("*-1"):
        path.unlink()
    with pytest.raises(ScanError, match="10 mm between slices 1 and 2"):
        read(tmp_path)


@pytest.mark.parametrize("counter", ["TemporalPositionIdentifier", "AcquisitionNumber"])
def test_a_missing_time_point_is_named(tmp_path, counter):
    for path in save_mri(tmp_path, times=5, vary=lambda time, index: {counter: time + 1}, **STILL_CLOCK).glob("97-*"):
        path.unlink()
    with pytest.raises(ScanError, match="lacks the one numbered 3"):
        read(tmp_path)


def test_a_gap_in_a_timed_study_keeps_its_true_times_and_is_flagged(tmp_path):
    for path in save_mri(tmp_path, times=4, vary=lambda time, index: {"AcquisitionNumber": time + 1}).glob("97-*"):
        path.unlink()
    series = read(tmp_path)
    assert (series.times_s, series.flags) == ((0, 60, 180), ("time_point_missing",))


def test_a_truncated_file_is_named(tmp_path):
    path = save_mri(tmp_path) / "98-1"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ScanError, match="holds 98-1, which is truncated"):
        read(tmp_path)


def test_a_copied_file_is_no_time_point_and_a_copied_folder_is_its_own_study(tmp_path):
    shutil.copy(save_mri(tmp_path / "a") / "99-0", tmp_path / "a" / "99-0 copy")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert [(source.name, in_order(read(source))) for source in find_inputs([tmp_path])] == [("a", True), ("b", True)]


def test_two_exams_in_one_folder_keep_their_names_when_a_third_arrives(tmp_path):
    save_mri(save_mri(tmp_path), prefix="b", StudyInstanceUID="1.2.30")
    names = {source.name for source in find_inputs([tmp_path])}
    save_mri(tmp_path, prefix="a", StudyInstanceUID="1.2.20")
    assert len(names) == 2
    assert names < {source.name for source in find_inputs([tmp_path])}


def test_real_files_from_several_makers(shared_data):
    folder = shared_data / "formats"
    for name, case in json.loads((folder / "expected.json").read_text()).items():
        if (expected := case["scan"])["kind"] == "mri":
            series = read(folder / name, series="1")
            assert series.voxels.shape[:2] == (expected["frames"], expected["slices"]), name
            assert [series.scale.x_mm, series.scale.y_mm] == pytest.approx(expected["mm_per_pixel"], rel=1e-4)
            if "times_s" in expected:
                assert series.times_s == pytest.approx(expected["times_s"]), name


@pytest.mark.parametrize("name", ["siemens_3d_dynamic", "siemens_sagittal_oblique"])
def test_dicom_agrees_with_its_conversion_by_dcm2niix(shared_data, name):
    ours, theirs = (
        nibabel.as_closest_canonical(nibabel.Nifti1Image(series.voxels.T, series.affine))
        for series in (read(shared_data / "formats" / path) for path in (f"mr/{name}", f"nifti/{name}.nii.gz"))
    )
    assert np.array_equal(ours.get_fdata(), theirs.get_fdata())
    assert ours.affine == pytest.approx(theirs.affine, abs=1e-3)
