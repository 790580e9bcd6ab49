import gzip
import json
import os
import shutil
from dataclasses import replace

import highdicom as hd
import made_files as made
import nibabel
import numpy as np
import pydicom
import pytest
import results_folders as folders
from dicom_validators import assert_valid

from bladderwall.batch.plan import Options
from bladderwall.batch.run import run_batch
from bladderwall.contours.outlines import to_mask
from bladderwall.corrections.history import reject
from bladderwall.errors import ScanError, UsageError
from bladderwall.exports import export
from bladderwall.exports.dicom import export_dicom, terms
from bladderwall.exports.slicer import export_slicer
from bladderwall.reading.files import read
from bladderwall.reading.start import read_start
from bladderwall.results.store import Store

BANNER_ROWS = 31


def save_ultrasound(path, frames):
    """With a banner above the scan, and a number of pixels that is no multiple of 8."""
    pixels = np.pad(np.stack([frame.pixels for frame in frames]), ((0, 0), (BANNER_ROWS, 0), (0, 1)))
    pixels[:, 4:12, 10:90:4] = 255
    box = (0, BANNER_ROWS, pixels.shape[2] - 1, pixels.shape[1] - 1)
    regions = [made.region(box, (frames[0].scale.x_mm / 10, frames[0].scale.y_mm / 10))]
    if len(frames) > 1:
        pixels[1] = 0
    timing = {"FrameTime": 100} if len(frames) > 1 else {}
    made.save(made.ultrasound(pixels.squeeze(), regions=regions, **timing), path)


def save_mri(scans):
    """The same study as a series for each time point, and as one Enhanced file."""
    study = folders.mri_study()
    voxels, spacing = study.series.voxels, [study.series.scale.y_mm, study.series.scale.x_mm]
    voxels = (voxels.clip(0) * 3000 / voxels.max()).astype(np.uint16)
    geometry = {"step_mm": study.series.slice_step_mm, "PixelSpacing": np.round(spacing, 4).tolist()}
    pictures = [
        made.mri_picture(time, index, voxels[time, index], SeriesInstanceUID=f"1.2.9.{time}", **geometry)
        for index, time in np.ndindex(voxels.shape[1::-1])
    ]
    for number, picture in enumerate(pictures):
        made.save(picture, scans / "classic" / f"{number}.dcm")
    enhanced = made.enhanced(pictures)
    enhanced.StudyInstanceUID = "1.2.3.44"
    start = np.zeros(voxels.shape[1:], np.uint8)
    start[study.start.slice] = study.start.mask
    made.nifti(scans.parent / "start.nii.gz", start, read(made.save(enhanced, scans / "enhanced.dcm")).affine)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("exports")
    scans = folders.save_picture(home / "scans" / "picture.png").parent
    save_ultrasound(scans / "still.dcm", folders.views()[:1])
    save_ultrasound(scans / "cine.dcm", folders.clip_frames())
    save_mri(scans)
    (home / "manifest.csv").write_text("file,start\nclassic,start.nii.gz\nenhanced.dcm,start.nii.gz\n")
    run_batch([scans], home / "out", Options(manifest=home / "manifest.csv", jobs=1))
    with Store(home / "out") as results:
        export_dicom(results, home / "dicom")
        export_slicer(results, home / "slicer")
    return home


@pytest.fixture
def results(home):
    with Store(home / "out") as results:
        yield results


@pytest.fixture
def copy(home, tmp_path):
    shutil.copytree(home, tmp_path / "copy")
    with Store(tmp_path / "copy" / "out") as results:
        yield results


def outlined(results, name):
    return [frame for frame in results.frames(folders.scan_named(results, name)) if frame.outline is not None]


def value(group, name):
    return group.get_measurements(name=name)[0].value


def test_every_file_passes_the_validators(home):
    files = sorted((home / "dicom").glob("*.dcm"))
    assert len(files) == 2 * 2 + 2 * (3 + 1)
    assert_valid(files)


def test_files_carry_the_identity_of_their_source(home):
    for file in (home / "dicom").glob("[sc]*.dcm"):
        dataset = pydicom.dcmread(file)
        assert (dataset.PatientName, dataset.PatientID, dataset.StudyInstanceUID) == (
            "Müller^Zoë",
            "PID-77",
            made.STUDY,
        )


@pytest.mark.parametrize("name", ["still.dcm", "cine.dcm"])
def test_ultrasound_reads_back_equal(home, results, name):
    frames, source = outlined(results, name), pydicom.dcmread(home / "scans" / name)
    segmentation = pydicom.dcmread(home / "dicom" / f"{name}.seg.dcm")
    masks = segmentation.pixel_array.reshape(-1, source.Rows, source.Columns)
    assert np.array_equal(masks, [to_mask(frame.outline, source.Rows, source.Columns) for frame in frames])
    references = [
        g.DerivationImageSequence[0].SourceImageSequence[0] for g in segmentation.PerFrameFunctionalGroupsSequence
    ]
    assert {reference.ReferencedSOPInstanceUID for reference in references} == {source.SOPInstanceUID}
    numbers = [reference.get("ReferencedFrameNumber") for reference in references]
    assert numbers == ([1, 3, 4] if name == "cine.dcm" else [None])

    report = hd.sr.srread(home / "dicom" / f"{name}.sr.dcm").content
    for group, frame in zip(report.get_planar_roi_measurement_groups(), frames, strict=True):
        assert value(group, terms.AREA) == pytest.approx(frame.area_mm2)
        assert group.roi.value[:-1] - 0.5 == pytest.approx(frame.outline, abs=1e-3)
    walls = [frame.wall for frame in frames if frame.wall]
    assert walls
    for group, wall in zip(report.get_image_measurement_groups(), walls, strict=True):
        assert value(group, terms.WALL_THICKNESS) == pytest.approx(wall.bwt_mm)
        line = group.get_measurements(name=terms.WALL_THICKNESS)[0].referenced_coordinates[0]
        assert line.value - 0.5 == pytest.approx(wall.sites[1].wall, abs=1e-3)


@pytest.mark.parametrize("name", ["classic", "enhanced.dcm"])
def test_mri_reads_back_equal(home, results, name):
    study = results.study(folders.scan_named(results, name))
    sources = {each.SOPInstanceUID: each for each in map(pydicom.dcmread, (home / "scans").rglob("*.dcm"))}
    voxels = read(home / "scans" / name).voxels
    for time, labels in enumerate(study.tracking.labels):
        segmentation, found = pydicom.dcmread(home / "dicom" / f"{name}.seg-{time:03d}.dcm"), np.zeros_like(labels)
        for groups, mask in zip(segmentation.PerFrameFunctionalGroupsSequence, segmentation.pixel_array, strict=True):
            index = round((groups.PlanePositionSequence[0].ImagePositionPatient[2] - 30) / 7)
            found[index] += mask * groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
            reference = groups.DerivationImageSequence[0].SourceImageSequence[0]
            pictures = sources[reference.ReferencedSOPInstanceUID].pixel_array.reshape(-1, *mask.shape)
            assert np.array_equal(pictures[reference.get("ReferencedFrameNumber", 1) - 1], voxels[time, index])
        assert np.array_equal(found, labels)
    report = hd.sr.srread(home / "dicom" / f"{name}.sr.dcm").content
    walls = report.get_volumetric_roi_measurement_groups(finding_type=terms.WALL)
    assert [value(group, terms.ENHANCEMENT) for group in walls] == pytest.approx(study.enhancement("wall"))
    lumens = report.get_volumetric_roi_measurement_groups(finding_type=terms.LUMEN)
    assert [value(group, terms.VOLUME) for group in lumens] == pytest.approx(study.curve("lumen").volume_ml)
    outlines = report.get_volumetric_roi_measurement_groups(finding_type=terms.BLADDER)
    assert [len(group.roi) for group in outlines] == study.tracking.labels.any(axis=(2, 3)).sum(axis=1).tolist()


@pytest.mark.parametrize("inside", [False, True])
def test_dicom_never_goes_into_the_results_folder(results, inside):
    with pytest.raises(UsageError, match="identity"):
        export_dicom(results, results.folder / "dicom" if inside else None)


def test_a_new_export_drops_the_rejected_and_goes_on_past_a_lost_input_which_keeps_its_files(copy):
    home, said = copy.folder.parent, []
    for name in ("classic", "enhanced.dcm"):
        reject(copy, folders.scan_named(copy, name), "moved", reader="a")
    scan = folders.scan_named(copy, "cine.dcm")
    copy.save(replace(scan, source=replace(scan.source, files=(home / "gone.dcm",), home=copy.folder)))
    with pytest.raises(ScanError, match=r"cine\.dcm has been moved"):
        export_dicom(copy, home / "dicom", said.append)
    expected = [f"{name}.dcm.{ending}.dcm" for name in ("cine", "still") for ending in ("seg", "sr")]
    assert sorted(file.name for file in (home / "dicom").glob("[!.]*")) == expected
    assert "did not come as DICOM: 1 of 3" in said[0]


@pytest.mark.parametrize("target", ["dicom", "slicer"])
def test_an_unplugged_drive_of_scans_leaves_the_last_export_as_it_was(home, tmp_path, target):
    with Store(shutil.copytree(home / "out", tmp_path / "out")) as results:
        for scan in results.scans():
            results.save(replace(scan, source=replace(scan.source, files=(tmp_path / "gone",))))
        folder = shutil.copytree(home / target, tmp_path / target)
        before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        with pytest.raises(ScanError, match="earlier files are kept"):
            export(results, target, folder)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_outdated_dicom_is_packed_so_that_no_pacs_takes_it_in(copy):
    folder, scan = copy.folder.parent / "dicom", folders.scan_named(copy, "still.dcm")
    before = (folder / "still.dcm.sr.dcm").read_bytes()
    reject(copy, scan, "moved", reader="a")
    assert [pydicom.misc.is_dicom(file) for file in folder.glob("still*")] == [False, False]
    assert gzip.decompress((folder / "still.dcm.sr.dcm.outdated.gz").read_bytes()) == before
    assert (folder / "cine.dcm.sr.dcm").exists() and not any((folder.parent / "slicer" / scan.code).glob("*.nii.gz"))
    assert {each.product for each in copy.outdated()} == {"tables", "dicom", "slicer"}


@pytest.mark.skipif(os.name == "nt", reason="modes say nothing of other users")
def test_other_users_cannot_read_dicom_that_names_a_patient(copy, tmp_path):
    new, desktop, team = (tmp_path / name for name in ("new", "desktop", "team"))
    for folder, mode in ((desktop, 0o755), (team, 0o770)):
        folder.mkdir()
        folder.chmod(mode)
    for folder in (new, desktop, team):
        export(copy, "dicom", folder)
    reject(copy, folders.scan_named(copy, "still.dcm"), "moved", reader="a")
    assert [folder.stat().st_mode & 0o777 for folder in (new, desktop, team)] == [0o700, 0o755, 0o770]
    assert {file.stat().st_mode & 0o777 for file in desktop.glob("*.dcm*")} == {0o600}
    (team / "usual").touch()
    assert {file.stat().st_mode for file in team.glob("*.dcm*")} == {(team / "usual").stat().st_mode}


def test_the_cavity_and_the_wall_are_the_bladders(home):
    segments = pydicom.dcmread(home / "dicom" / "classic.seg-000.dcm").SegmentSequence
    assert [each.SegmentedPropertyTypeCodeSequence[0].CodeValue for each in segments[:2]] == ["48367006", "393006"]


def test_an_export_overwrites_neither_an_edited_file_nor_a_strangers(copy, tmp_path):
    edited = next((copy.folder.parent / "slicer").rglob("*.mrk.json"))
    edited.write_text("my work")
    with pytest.raises(UsageError, match="was changed"):
        export_slicer(copy, copy.folder.parent / "slicer")
    stranger = tmp_path / "other" / edited.parent.name / edited.name
    stranger.parent.mkdir(parents=True)
    stranger.write_text("my work")
    with pytest.raises(UsageError, match="not from an earlier export"):
        export_slicer(copy, tmp_path / "other")
    assert edited.read_text() == stranger.read_text() == "my work"


def test_slicer_mri_lies_on_the_series(home, results):
    scan, series = folders.scan_named(results, "classic"), read(home / "scans" / "classic")
    stem, labels = home / "slicer" / scan.code / f"{scan.code}-t002", results.study(scan).tracking.labels[2]
    for ending, expected in ((".nii.gz", series.voxels[2]), ("-label.nii.gz", labels)):
        image = nibabel.load(f"{stem}{ending}")
        assert np.array_equal(image.get_fdata().T, expected)
        assert image.get_sform() == pytest.approx(series.affine, abs=1e-4)
        assert image.get_qform() == pytest.approx(series.affine, abs=1e-4)
    drawn = np.zeros_like(labels, bool)
    for outline in read_start(stem.with_suffix(".mrk.json"), series):
        drawn[outline.slice] = outline.mask
    assert (drawn & (labels > 0)).sum() / (drawn | (labels > 0)).sum() > 0.97


def test_slicer_ultrasound_is_aligned_and_has_no_banner(home, results):
    scan, frames = folders.scan_named(results, "cine.dcm"), outlined(results, "cine.dcm")
    stem = home / "slicer" / scan.code / f"{scan.code}-region0"
    volume, labels = nibabel.load(f"{stem}.nii.gz"), nibabel.load(f"{stem}-label.nii.gz")
    pictures, masks = volume.get_fdata().T, labels.get_fdata().T
    assert pictures[:, BANNER_ROWS:].any() and not pictures[:, :BANNER_ROWS].any()
    assert np.array_equal(volume.affine, labels.affine)
    markups = {each["name"]: each for each in json.loads(stem.with_suffix(".mrk.json").read_text())["markups"]}
    ends = np.array([point["position"] for point in markups["wall middle"]["controlPoints"]])
    frame = next(frame for frame in frames if frame.frame == ends[0, 2])
    assert np.linalg.norm(ends[0] - ends[1]) == pytest.approx(frame.bwt_mm, abs=0.05)
    curve = np.array([point["position"] for point in markups["lumen"]["controlPoints"]]) * (-1, -1, 1)
    outline = nibabel.affines.apply_affine(np.linalg.inv(labels.affine), curve)[:, :2]
    assert (to_mask(outline, *masks.shape[1:]) != masks[frame.frame]).sum() < 0.03 * masks[frame.frame].sum()


def test_slicer_says_in_the_name_when_there_is_no_scale(home, results):
    code = folders.scan_named(results, "picture.png").code
    assert all("pixels-not-mm" in file.name for file in (home / "slicer" / code).iterdir())
