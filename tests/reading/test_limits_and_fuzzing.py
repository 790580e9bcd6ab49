import gzip
import json
import struct
import tracemalloc
import zipfile
import zlib

import cv2
import made_files as made
import nibabel
import nrrd
import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from bladderwall.cohort.manifest import read_manifest
from bladderwall.errors import BladderwallError, ScanError
from bladderwall.reading.dicom import header as dicom_header
from bladderwall.reading.files import read
from bladderwall.reading.start import read_start
from bladderwall.scans import Clip, Series

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

SMALL = np.ascontiguousarray(made.picture()[::8, ::8])
VOXELS = np.arange(240, dtype=np.int16).reshape(2, 3, 5, 8)
SERIES = Series("study", VOXELS.astype(np.float32), np.diag([1.5, 2.0, 5.0, 1.0]))


def read_through(path):
    scan = read(path)
    return made.pictures_of(scan) if isinstance(scan, Clip) else scan


def png_claiming(path, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    data = cv2.imencode(".png", SMALL)[1].tobytes()
    path.write_bytes(data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:])


def jpeg_claiming_more_than_its_header(path):
    stream = made.jpeg(SMALL).replace(struct.pack(">BHH", 8, *SMALL.shape), struct.pack(">BHH", 8, 30000, 30000))
    made.save(made.compressed(made.ultrasound(SMALL), uid.JPEGBaseline8Bit, [stream]), path)


def nifti_claiming(path, shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    path.write_bytes(gzip.compress(header.binaryblock + bytes(100)))


def nrrd_claiming(path, sizes, data=b""):
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {sizes}\nspacings: 1 1 1\nencoding: gzip\n\n"
    path.write_bytes(header.encode() + gzip.compress(data, 1))


CLAIMS = {
    "dicom pixels": (lambda path: made.save(made.ultrasound(Rows=60000, Columns=60000), path), "too large"),
    "dicom frames": (lambda path: made.save(made.ultrasound(NumberOfFrames=10**9), path), "too long"),
    "dicom absent frames": (lambda path: made.save(made.ultrasound(NumberOfFrames=10**5), path), "1 of its 100000"),
    "dicom stream": (jpeg_claiming_more_than_its_header, "not of the 16 x 12 pixels"),
    "png": (lambda path: png_claiming(path, 6000), "too large"),
    "png past pillow's limit": (lambda path: png_claiming(path, 60000), "too large"),
    "nifti": (lambda path: nifti_claiming(path, (2000, 2000, 100, 100)), "too large"),
    "nifti time points": (lambda path: nifti_claiming(path, (2, 2, 2, 30000)), "too long"),
    "nifti absent voxels": (lambda path: nifti_claiming(path, (900, 900, 900)), "truncated"),
    "nrrd": (lambda path: nrrd_claiming(path, "4000 4000 4000"), "too large"),
    "nrrd absent voxels": (lambda path: nrrd_claiming(path, "900 900 900"), "damaged"),
    "nrrd surplus": (lambda path: nrrd_claiming(path, "4 4 4", bytes(20 * 2**20)), "unpacks to more"),
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_file_that_claims_too_much_is_refused_in_little_memory(tmp_path, claim):
    make, cause = CLAIMS[claim]
    make(path := tmp_path / "scan")
    tracemalloc.start()
    try:
        with pytest.raises(ScanError, match=f"^scan .*{cause}"):
            read_through(path)
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def test_deflated_dicom_stops_inflating_at_the_limit(tmp_path, monkeypatch):
    dataset = made.ultrasound(np.zeros((2000, 2000), np.uint8))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    monkeypatch.setattr(dicom_header, "MAX_INFLATED_BYTES", 2**20)
    with pytest.raises(ScanError, match="inflates past 1 MB"):
        read(made.save(dataset, tmp_path / "a.dcm"))


def cine():
    return made.ultrasound(np.stack([SMALL] * 3), regions=[made.region((0, 0, 15, 11))], FrameTime=40)


def rle(path):
    (dataset := cine()).compress(uid.RLELossless)
    made.save(dataset, path)


def avi(path):
    writer = cv2.VideoWriter(str(path), cv2.CAP_OPENCV_MJPEG, cv2.VideoWriter.fourcc(*"MJPG"), 10, (16, 12), False)
    for _ in range(3):
        writer.write(SMALL)
    writer.release()


def workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["file", "subject"])
    book.save(path)


def curve(path):
    points = [{"position": [-x, -y, 5]} for x, y in ((1, 1), (9, 1), (9, 7), (1, 7))]
    path.write_text(json.dumps({"markups": [{"type": "ClosedCurve", "controlPoints": points}]}))


def enhanced(path):
    made.save(made.enhanced([made.mri_picture(time, index) for time, index in np.ndindex(2, 2)]), path)


def zipped(path):
    avi(video := path.with_name("a.avi"))
    made.zipped(path, {"a.avi": video.read_bytes()}, zipfile.ZIP_STORED)


def start(path):
    return read_start(path, SERIES)


SAMPLES = {
    "cine.dcm": (lambda path: made.save(cine(), path), read_through),
    "jpeg.dcm": (
        lambda path: made.save(made.compressed(cine(), uid.JPEGBaseline8Bit, [made.jpeg(SMALL)] * 3), path),
        read_through,
    ),
    "rle.dcm": (rle, read_through),
    "enhanced.dcm": (enhanced, read_through),
    **dict.fromkeys(
        ("a.png", "a.jpg", "a.bmp", "a.tif"), (lambda path: Image.fromarray(SMALL).save(path), read_through)
    ),
    "a.avi": (avi, read_through),
    "a.zip": (zipped, read_through),
    "a.igs.mha": (lambda path: made.plus_recording(path, [SMALL] * 3), read_through),
    "a.igs.nrrd": (lambda path: made.plus_recording(path, [SMALL] * 3, packed=True), read_through),
    "a.nii": (lambda path: made.nifti(path, VOXELS), read_through),
    "a.nii.gz": (lambda path: made.nifti(path, VOXELS), read_through),
    "a.nrrd": (lambda path: nrrd.write(str(path), VOXELS.T, {"spacings": [1, 1, 2, 9]}), read_through),
    "mask.nii": (lambda path: made.nifti(path, (VOXELS[0] > 100).astype(np.uint8)), start),
    "a.mrk.json": (curve, start),
    "m.csv": (lambda path: path.write_text('file,mm_per_pixel,filling_ml\na,"0.2,0.3",250\n'), read_manifest),
    "m.xlsx": (workbook, read_manifest),
}
PATCHES = st.sampled_from([b"\xff\xff\xff\xff", b"\0\0\0\0", b"\xff\x7f", b"-1"]) | st.binary(min_size=1, max_size=4)


@pytest.fixture(scope="module", params=SAMPLES)
def sample(request, tmp_path_factory):
    make, reader = SAMPLES[request.param]
    make(path := tmp_path_factory.mktemp("fuzz") / request.param)
    assert reader(path)
    return path, path.read_bytes(), reader


@settings(max_examples=60)
@given(changes=st.lists(st.tuples(st.integers(0, 10**6), PATCHES), min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused_in_one_line_that_names_it(sample, changes):
    path, original, reader = sample
    data = bytearray(original)
    for position, patch in changes:
        at = position * 7919 % len(data)
        data[at : at + len(patch)] = patch
    path.write_bytes(data)
    try:
        reader(path)
    except BladderwallError as error:
        assert path.stem in str(error)
        assert "\n" not in str(error)
        assert "fault in bladderwall" not in str(error)


@pytest.mark.parametrize("sample", sorted(SAMPLES.keys() - {"m.csv"}), indirect=True)  # any start of a CSV is a table
@given(share=st.floats(0, 0.9))
def test_a_truncated_scan_is_never_read_as_whole(sample, share):
    path, original, reader = sample
    path.write_bytes(original[: int(share * len(original))])
    with pytest.raises(BladderwallError, match=path.name):
        reader(path)
