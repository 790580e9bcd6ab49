import errno
import io
import os
import shutil

import made_files as made
import numpy as np
import pydicom
import pytest
from hospital import still
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from bladderwall.errors import UsageError
from bladderwall.receiving.inbox import SPARE_BYTES, Inbox
from bladderwall.results.store import Store


def started(folder):
    inbox = Inbox(folder / "inbox")
    inbox.start(folder / "out")
    return inbox


@pytest.fixture
def inbox(tmp_path):
    return started(tmp_path)


def sent(dataset):
    pydicom.dcmwrite(file := io.BytesIO(), dataset, enforce_file_format=True)
    return [file.getvalue()]


def picture(pixels=None, **elements):
    return made.ultrasound(pixels, **{"SOPInstanceUID": "1.2.3.7"} | elements)


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".txt")


def test_each_kind_of_file_is_kept_byte_for_byte_in_its_place(inbox):
    cases = {
        "still": picture(),
        "clip": picture(np.stack([made.picture()] * 2), SOPInstanceUID="1.2.3.8"),
        "mri": made.mri_picture(0, 0),
        "other": made.dicom(uid.ComprehensiveSRStorage, "SR"),
    }
    for sort, dataset in cases.items():
        arrival = inbox.store(parts := sent(dataset))
        assert (arrival.sort, arrival.is_repeat, arrival.path.read_bytes()) == (sort, False, parts[0])
        assert arrival.path.is_relative_to(inbox.scans) == (sort != "other")
        assert inbox.store(parts).is_repeat
    assert len(files(inbox.folder)) == len(cases)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["../../x", "..\\x", "/x", "C:x", "CON", "", "."]) | st.text("./\\:a1", max_size=64))
def test_no_sent_value_shows_in_a_path(tmp_path_factory, value):
    inbox = started(home := tmp_path_factory.mktemp("names"))
    dataset = picture(PatientID=value, PatientName=value, StudyInstanceUID=value, SeriesInstanceUID=value)
    dataset.SOPInstanceUID = value.replace("\\", "") or "1"
    path = inbox.store(sent(dataset)).path
    assert files(home) == [path]
    assert inbox.name(path).translate(dict.fromkeys(b"0123456789abcdef")) == "/still-.m"


def test_a_copy_that_a_pacs_has_rewritten_is_kept_but_is_no_second_scan(inbox):
    first = inbox.store(sent(picture())).path
    implicit = picture(StationName="added")
    implicit.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    for copy in (implicit, made.compressed(picture(), uid.JPEGLosslessSV1, [made.lossless_jpeg(made.picture())])):
        arrival = inbox.store(parts := sent(copy))
        assert (arrival.is_repeat, arrival.sort, arrival.path.read_bytes()) == (True, "other", parts[0])
    assert files(inbox.scans) == [first]


def test_compressed_pixels_are_compared_however_they_are_cut_up(inbox):
    def packed(pixels, **options):
        return sent(made.compressed(picture(), uid.JPEGBaseline8Bit, [made.jpeg(pixels)], **options))

    inbox.store(packed(made.picture()))
    assert inbox.store(packed(made.picture(), fragments_per_frame=3, has_bot=False)).is_repeat
    assert not inbox.store(packed(made.picture()[::-1])).is_repeat


@pytest.mark.parametrize("other", [{"pixels": made.picture()[::-1].copy()}, {"PatientID": "PID-78"}])
def test_a_reused_uid_loses_no_picture(inbox, other):
    first, second = inbox.store(sent(picture())), inbox.store(sent(picture(**other)))
    assert (second.is_repeat, "Both are measured" in second.warning) == (False, True)
    assert inbox.store(sent(picture(**other))).is_repeat
    assert files(inbox.scans) == sorted([first.path, second.path])


def test_under_another_compression_only_the_same_picture_is_a_repeat(inbox):
    def as_jpeg(dataset):
        return sent(made.compressed(dataset, uid.JPEGBaseline8Bit, [made.jpeg(dataset.pixel_array)]))

    inbox.store(sent(still()))
    assert inbox.store(as_jpeg(still())).is_repeat
    assert inbox.store(as_jpeg(still(9, SOPInstanceUID=still().SOPInstanceUID))).sort == "still"

    damaged = still(1)
    damaged.PixelData = damaged.PixelData[:1000]
    inbox.store(sent(damaged))
    assert inbox.store(as_jpeg(still(1))).sort == "still"


def test_a_damaged_file_is_kept_among_the_scans(inbox):
    arrival = inbox.store([sent(picture())[0][:330]])
    assert files(inbox.scans) == [arrival.path]


def test_the_bytes_are_on_disk_before_the_file_has_its_name(inbox, monkeypatch):
    named_at_each_flush, flush = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (flush(file), named_at_each_flush.append(bool(files(inbox.scans)))))
    inbox.store(sent(picture()))
    assert named_at_each_flush[:2] == [False, True]


def test_a_full_disk_leaves_nothing_behind(inbox, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full)
        inbox.store(sent(picture()))
    nearly_full = shutil.disk_usage(inbox.folder)._replace(free=SPARE_BYTES)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="would be left"):
        patch.setattr(shutil, "disk_usage", lambda _: nearly_full)
        inbox.store(sent(picture()))
    assert files(inbox.folder) == []
    assert not inbox.store(sent(picture())).is_repeat


@pytest.mark.parametrize(("inbox", "out"), [("a", "a"), ("a/b", "a"), ("a", "a/b"), ("earlier/inbox", "a")])
def test_the_inbox_is_apart_from_all_results(tmp_path, inbox, out):
    Store(tmp_path / "earlier", create=True).close()
    with pytest.raises(UsageError, match="identity"):
        Inbox(tmp_path / inbox).start(tmp_path / out)
    assert not (tmp_path / inbox).exists()


def test_somebodys_own_folder_is_not_taken_over(tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / "patients.csv").write_text("mine")
    with pytest.raises(UsageError, match="not an inbox"):
        started(tmp_path)


if os.name == "posix":  # Windows has no such modes

    @pytest.mark.parametrize("exists", [False, True])
    def test_other_users_cannot_enter_the_inbox(tmp_path, exists):
        if exists:
            (tmp_path / "inbox").mkdir()
            (tmp_path / "inbox").chmod(0o755)
        assert started(tmp_path).folder.stat().st_mode & 0o777 == 0o700

    def test_a_folder_in_use_that_everybody_can_enter_is_refused_and_one_made_for_a_group_stays_so(tmp_path):
        (folder := tmp_path / "inbox").mkdir()
        (folder / "notes.txt").touch()
        folder.chmod(0o755)
        with pytest.raises(UsageError, match="every user"):
            started(tmp_path)
        folder.chmod(0o770)
        assert started(tmp_path).folder.stat().st_mode & 0o777 == 0o770
