import json

import nibabel
import nrrd
import numpy as np
import pytest
from made_files import nifti

from bladderwall.errors import NotAScanError, ScanError
from bladderwall.reading.files import read
from bladderwall.reading.inputs import find_inputs
from bladderwall.reading.placing import flagged_for
from bladderwall.reading.start import read_labels, read_start
from bladderwall.scans import Series

VOXELS = np.random.default_rng(0).integers(20, 900, (3, 4, 20, 24)).astype(np.int16)
ONE_PERSON = VOXELS[0] + VOXELS // 4
OBLIQUE = np.array([[1.2, -1.2, 0, 10], [0.9, 1.6, 0, -20], [0, 0, 5, 30], [0, 0, 0, 1]])
LPS = np.diag([-1.0, -1, 1, 1]) @ OBLIQUE
SERIES = Series("study", VOXELS.astype(np.float32), OBLIQUE)
MASK = np.zeros(VOXELS.shape[1:], np.uint8)
MASK[2, 4:12, 6:18] = 1


def save_nrrd(path, array, directions=None, **more):
    directions = LPS[:3, :3].T if directions is None else directions
    space = {"space": "left-posterior-superior", "space directions": directions, "space origin": LPS[:3, 3]}
    nrrd.write(str(path), array, {**space, **more})
    return path


def save_curves(path, curves, system="LPS", kind="ClosedCurve"):
    affine = LPS if system == "LPS" else OBLIQUE
    markups = [
        {
            "type": kind,
            "coordinateSystem": system,
            "controlPoints": [{"position": (affine[:3] @ (*point, 1)).tolist()} for point in curve],
        }
        for curve in curves
    ]
    path.write_text(json.dumps({"markups": markups}))
    return path


def save_text(path, text):
    path.write_text(text)
    return path


def circle(index, radius=7):
    return [(12 + radius * np.cos(angle), 9 + radius * np.sin(angle), index) for angle in np.arange(6) * np.pi / 3]


@pytest.mark.parametrize(
    ("units", "step", "times_s", "mm"),
    [
        (("mm", "sec"), 30, (0, 30, 60), 1),
        (("meter", "msec"), 2500, (0, 2.5, 5), 1000),
        (("micron", "unknown"), 30, None, 0.001),
        (("mm", "sec"), 0.004, None, 1),
    ],
)
def test_nifti_units(tmp_path, units, step, times_s, mm):
    series = read(nifti(tmp_path / "a.nii.gz", VOXELS, np.diag([1 / mm] * 3 + [1]) @ OBLIQUE, units, step))
    assert np.array_equal(series.voxels, VOXELS)
    assert series.affine == pytest.approx(OBLIQUE, abs=1e-4)
    assert (series.times_s, "times_unknown" in series.flags) == (times_s, times_s is None)


@pytest.mark.parametrize(("sform", "qform", "x_mm"), [(1, 1, 10), (0, 1, -10), (0, 0, None)])
def test_sform_outranks_qform(tmp_path, sform, qform, x_mm):
    image = nibabel.Nifti1Image(VOXELS.T, None)
    image.set_qform(LPS, qform)
    image.set_sform(OBLIQUE, sform)
    (path := tmp_path / "no extension").write_bytes(image.to_bytes())
    series = read(path)
    assert "orientation_unknown" in series.flags if x_mm is None else series.affine[0, 3] == x_mm


def test_nifti_scaling_and_a_fifth_axis(tmp_path):
    image = nibabel.Nifti2Image((VOXELS.T / 7)[..., None, :], OBLIQUE, dtype=np.int16)
    image.to_filename(path := tmp_path / "a.nii")
    assert read(path).voxels == pytest.approx(VOXELS / 7, abs=0.01)


@pytest.mark.parametrize("axis", [0, 3])
def test_nrrd_in_lps_with_uneven_times(tmp_path, axis):
    times = {"MultiVolume.FrameLabels": "500,1500,9500", "MultiVolume.FrameIdentifyingDICOMTagUnits": "ms"}
    directions = np.insert(LPS[:3, :3].T, axis, np.nan, axis=0)
    series = read(save_nrrd(tmp_path / "a.nrrd", np.moveaxis(VOXELS.T, 3, axis), directions, **times))
    assert np.array_equal(series.voxels, VOXELS)
    assert series.affine == pytest.approx(OBLIQUE)
    assert series.times_s == (0, 1, 9)


@pytest.mark.parametrize("names", [("t8", "t9", "t10"), ("pre", "post_1", "post_2")])
def test_a_set_of_3d_volumes_is_one_study_without_its_mask(tmp_path, names):
    for name, volume in zip((*names, "start"), (*VOXELS, MASK), strict=True):
        nifti(tmp_path / "study" / f"{name}.nii.gz", volume)
    assert [source.name for source in find_inputs([tmp_path])] == ["study", "study/start.nii.gz"]
    assert np.array_equal(read(tmp_path / "study").voxels, VOXELS)
    with pytest.raises(NotAScanError, match="is a mask"):
        read(tmp_path / "study" / "start.nii.gz")


@pytest.mark.parametrize(("names", "cause"), [(("early", "late", "mid"), "order"), (("t1", "t2", "t4"), "number 3")])
def test_volumes_with_no_sure_order_or_a_gap_are_refused(tmp_path, names, cause):
    save_one_person(tmp_path, names)
    with pytest.raises(ScanError, match=cause):
        read(tmp_path)


@pytest.mark.parametrize("kept", [0, 200, 500])
@pytest.mark.parametrize("names", [("t0", "t1", "t2"), ("pre", "post1", "post2")])
def test_a_damaged_baseline_fails_its_study(tmp_path, kept, names):
    paths = [nifti(tmp_path / f"{name}.nii", volume) for name, volume in zip(names, VOXELS, strict=True)]
    paths[0].write_bytes(paths[0].read_bytes()[:kept])
    with pytest.raises(ScanError, match=rf"holds {names[0]}\.nii, which is"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("names", "voxels", "studies"),
    [
        (("001", "002", "003"), VOXELS, 3),
        (("bladder_t2_1", "bladder_t2_2", "bladder_t2_3"), VOXELS, 3),
        (("ann", "bob", "cy"), VOXELS, 3),
        (("001", "002", "003"), [*ONE_PERSON[:2], VOXELS[2]], 3),
        (("ann_t0", "ann_t1", "bob_t1"), VOXELS, 2),
        (("T1", "T2", "ADC"), ONE_PERSON, 3),
        (("a_T1w", "a_T2w", "a_flair"), ONE_PERSON, 3),
        (("t1_pre", "t1_post", "t2"), ONE_PERSON, 2),
        (("vibe_e1", "vibe_e2", "vibe_e3"), ONE_PERSON, 3),
        (("fa5", "fa10", "fa15"), ONE_PERSON, 3),
        (("pre", "t1", "t2"), ONE_PERSON, 1),
        (("pre", "t1w_post1", "t1w_post2"), ONE_PERSON, 1),
        (("patient1", "patient2", "patient3"), ONE_PERSON, 3),
    ],
)
def test_volumes_on_one_grid_are_joined_only_on_evidence(tmp_path, names, voxels, studies):
    for name, volume in zip(names, voxels, strict=True):
        nifti(tmp_path / f"{name}.nii", volume)
    assert len(find_inputs([tmp_path])) == studies
    assert len(find_inputs([tmp_path], occasions={name: name for name in names})) == 3


def save_one_person(folder, names, sidecars=()):
    for name, volume in zip(names, ONE_PERSON, strict=True):
        nifti(folder / f"{name}.nii", volume)
    for name, fields in zip(names, sidecars, strict=False):
        (folder / f"{name}.json").write_text(json.dumps(fields))


VIBE = {"EchoTime": 0.002, "RepetitionTime": 0.005, "ScanningSequence": "GR", "ImageType": ["ORIGINAL", "WATER"]}
NUMBERS = ("001", "002", "003")


@pytest.mark.parametrize(
    ("names", "sidecars"),
    [
        (("dce_1", "dce_2", "dce_3"), ()),
        (("vol0000", "vol0001", "vol0002"), ()),
        (("pre1", "pre2", "post1"), ()),
        (("5_pre", "6_post1", "7_post2"), ()),
        (NUMBERS, (VIBE, VIBE, VIBE | {"RepetitionTime": 0.0051})),
    ],
)
def test_names_or_sidecars_show_that_volumes_are_time_points(tmp_path, names, sidecars):
    save_one_person(tmp_path, names, sidecars)
    assert np.array_equal(read(tmp_path).voxels, ONE_PERSON)


@pytest.mark.parametrize(
    ("names", "sidecars", "cause"),
    [
        (NUMBERS, (), "time points or different sequences"),
        (("3fa2_1", "3fa2_2", "3fa2_3"), (), "time points or different sequences"),
        (("t1_vibe_4", "t1_vibe_5", "t1_vibe_6"), (), "time points or different sequences"),
        (NUMBERS, (VIBE, VIBE), "time points or different sequences"),
        (NUMBERS, (VIBE, VIBE, VIBE | {"ImageType": ["ORIGINAL", "FAT"]}), "time points or different sequences"),
        (NUMBERS, (VIBE, VIBE, VIBE | {"EchoTime": 0.09}), "as their sidecars show"),
        (("t0", "t1", "t2"), (VIBE, VIBE | {"ScanningSequence": "SE"}), "as their sidecars show"),
        (("t0", "t1", "t2"), ({"FlipAngle": 2}, {"FlipAngle": 15}), "flip angles of 2, 15"),
    ],
)
def test_one_person_s_sequences_are_never_taken_for_time_points(tmp_path, names, sidecars, cause):
    save_one_person(tmp_path, names, sidecars)
    with pytest.raises(ScanError, match=cause):
        read(tmp_path)
    assert np.array_equal(read(tmp_path / f"{names[1]}.nii").voxels, ONE_PERSON[1:2])


def test_a_time_step_of_exactly_one_was_never_set(tmp_path):
    series = read(nifti(tmp_path / "a.nii", VOXELS, units=("mm", "sec"), step=1))
    assert (series.times_s, series.flags) == (None, ("times_unknown",))


@pytest.mark.parametrize("again", [b"space:=right-anterior-superior", b"space: left-posterior-superior"])
@pytest.mark.parametrize("before", [b"\ndimension:", b"\n\n"])
def test_a_repeated_nrrd_field(tmp_path, again, before):
    path = save_nrrd(tmp_path / "a.nrrd", VOXELS[0].T)
    path.write_bytes(path.read_bytes().replace(before, b"\n" + again + before, 1))
    assert np.array_equal((series := read(path)).voxels, VOXELS[:1])
    assert series.affine == pytest.approx(OBLIQUE)


def with_forms(path, voxels, sform, qform):
    image = nibabel.Nifti1Image(voxels.T, sform)
    image.set_qform(qform, 1)
    image.to_filename(path)
    return path


@pytest.mark.parametrize("shift", [(2, 3, 1), (2.4, -1.3, 0.5)])
def test_a_mask_is_matched_by_the_form_that_it_shares_with_the_series(tmp_path, shift):
    series = read(with_forms(tmp_path / "a.nii", VOXELS, moved(shift=shift), OBLIQUE))
    assert "two_positions" in series.flags
    for own, mask in (
        (series, nifti(tmp_path / "by qform.nii", MASK, OBLIQUE)),
        (series, nifti(tmp_path / "by sform.nii", MASK, moved(shift=shift))),
        (series, nifti(tmp_path / "flipped.nii", MASK[..., ::-1], moved((-1, 1, 1), (23, 0, 0)))),
        (series, with_forms(tmp_path / "same.nii", MASK, moved(shift=shift), OBLIQUE)),
        (SERIES, tmp_path / "same.nii"),
    ):
        assert np.array_equal(read_labels(mask, own)[0], MASK)
        assert flagged_for(own, mask).flags.count("two_positions") == 1
    assert flagged_for(SERIES, tmp_path / "by qform.nii").flags == ()


def test_a_drawing_that_fits_both_forms_or_neither_is_refused_naming_them(tmp_path):
    whole, part = (
        read(with_forms(tmp_path / "a.nii", VOXELS, moved(shift=shift), OBLIQUE)) for shift in ((2, 3, 1), (2, 3, 0.7))
    )
    cropped = nifti(tmp_path / "cropped.nii", MASK[2:3], moved(shift=(0, 0, 2)))
    for drawing in (cropped, save_curves(tmp_path / "a.mrk.json", [circle(2)])):
        assert [outline.slice for outline in read_start(drawing, part)] == [2]
        with pytest.raises(ScanError, match="sform and qform differ"):
            read_start(drawing, whole)
    with pytest.raises(ScanError, match="sform and qform differ"):
        read_start(nifti(tmp_path / "elsewhere.nii", MASK, moved(shift=(0.5, 0, 0))), whole)


def test_volumes_on_different_grids_stay_apart(tmp_path):
    nifti(tmp_path / "patient1.nii", VOXELS[0])
    nifti(tmp_path / "patient2.nii", VOXELS[1], OBLIQUE)
    assert len(find_inputs([tmp_path])) == 2


def moved(matrix=(1, 1, 1), shift=(0, 0, 0)):
    return OBLIQUE @ nibabel.affines.from_matvec(np.diag(matrix).astype(float), shift)


def ring():
    hollow = MASK * 255
    hollow[2, 5:11, 7:17] = 0
    return hollow


def thin_slices():
    thin = np.zeros((20, *MASK.shape[1:]), np.uint8)
    thin[11] = MASK[2]
    return thin


MASKS = {
    "same grid": lambda folder: nifti(folder / "m.nii.gz", MASK, OBLIQUE),
    "flipped": lambda folder: nifti(folder / "m.nii", MASK[::-1, :, ::-1], moved((-1, 1, -1), (23, 0, 3))),
    "cropped": lambda folder: nifti(folder / "m.nii", MASK[2:3, 4:12, 6:18], moved(shift=(6, 4, 2))),
    "finer": lambda folder: nifti(folder / "m.nii", MASK.repeat(2, 2), moved((0.5, 1, 1), (-0.25, 0, 0))),
    "thin slices": lambda folder: nifti(folder / "m.nii", thin_slices(), moved((1, 1, 0.2))),
    "edge only": lambda folder: nifti(folder / "m.nii", ring(), OBLIQUE),
    "nrrd": lambda folder: save_nrrd(folder / "m.nrrd", MASK.T),
    "slicer layers": lambda folder: save_nrrd(
        folder / "m.seg.nrrd",
        np.stack([0 * MASK.T, MASK.T]),
        [[np.nan] * 3, *LPS[:3, :3].T],
        Segment0_ID="a",
        Segment1_ID="b",
    ),
}


@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_is_matched_through_its_affine(tmp_path, kind):
    (outline,) = read_start(MASKS[kind](tmp_path), SERIES)
    assert (outline.time_point, outline.slice) == (0, 2)
    assert np.array_equal(outline.mask, MASK[2])


def test_a_4d_mask_outlines_later_times_and_keeps_its_labels(tmp_path):
    labels = np.stack([MASK, 0 * MASK, 2 * MASK[::-1]])
    path = nifti(tmp_path / "m.nii", labels, OBLIQUE)
    assert [(outline.time_point, outline.slice) for outline in read_start(path, SERIES)] == [(0, 2), (2, 1)]
    assert np.array_equal(read_labels(path, SERIES), labels)


@pytest.mark.parametrize("system", ["LPS", "RAS"])
def test_slicer_curves_follow_the_spline_through_their_points(tmp_path, system):
    outlines = read_start(save_curves(tmp_path / "c.mrk.json", [circle(3), circle(1)], system), SERIES)
    assert [outline.slice for outline in outlines] == [1, 3]
    assert outlines[0].mask.sum() == pytest.approx(np.pi * 49, rel=0.07)
    assert np.argwhere(outlines[0].mask).mean(axis=0) == pytest.approx((9, 12), abs=0.2)


def coronal():
    across = 0 * MASK
    across[:, 8, 6:18] = 1
    return across


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: nifti(folder / "m.nii", 0 * MASK, OBLIQUE), "is empty"),
        (lambda folder: nifti(folder / "m.nii", MASK, moved(shift=(0, 0, 9))), "misses the volume"),
        (lambda folder: nifti(folder / "m.nii", coronal(), OBLIQUE), "across the series' slices"),
        (lambda folder: nifti(folder / "m.nii", VOXELS[0], OBLIQUE), "a scan, not a mask"),
        (lambda folder: folder / "absent.nii", "cannot be opened"),
        (lambda folder: save_text(folder / "c.json", "[1, 2]"), "no closed curve"),
        (
            lambda folder: save_text(folder / "c.json", '{"markups": [{"type": "ClosedCurve", "controlPoints": 3}]}'),
            "no closed curve",
        ),
        (lambda folder: save_curves(folder / "c.json", [circle(9)]), "misses the volume"),
        (lambda folder: save_curves(folder / "c.json", [circle(1)[:2]]), "needs at least 3"),
        (lambda folder: save_curves(folder / "c.json", [circle(1)], kind="Line"), "no closed curve"),
        (lambda folder: save_curves(folder / "c.json", [circle(0)[:3] + circle(3)[3:]]), "across the series' slices"),
    ],
)
def test_a_bad_start_says_what_is_wrong(tmp_path, make, cause):
    with pytest.raises(ScanError, match=f"^the start outline .*{cause}"):
        read_start(make(tmp_path), SERIES)
