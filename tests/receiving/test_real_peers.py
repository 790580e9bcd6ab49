"""Both directions against programs that share no code with pynetdicom."""

import io
import os
import subprocess
from collections import Counter

import made_files as made
import pydicom
import pytest
from hospital import HERE, certificate, mri_series, orthanc, program, receive_command, still, storescu
from pydicom import uid
from results_folders import clip_frames, run_command, table
from waiting import PATIENCE_S, eventually

import bladderwall as bw
from bladderwall.contours.outlines import to_mask


def test_orthanc_sends_an_exam_and_files_its_accepted_results_with_it(tmp_path):
    out = tmp_path / "out"
    with (
        orthanc(tmp_path / "orthanc") as pacs,
        bw.receive(tmp_path / "inbox", out, port=0, quiet_s=1, jobs=1) as receiver,
        bw.Results(out) as results,
    ):
        for dataset in (still(), still(1, clip_frames(), FrameTime=100), *mri_series(0), *mri_series(1)):
            pacs.call("instances", made.save(dataset, tmp_path / "upload.dcm").read_bytes())
        held = set(pacs.call("instances"))
        assert pacs.forward(receiver.port)["FailedInstancesCount"] == 0
        assert receiver.wait(PATIENCE_S)
        scans = results.scans()
        assert Counter(scan.outcome.layout.frame_count for scan in scans) == {1: 1, 4: 1, 2: 1}
        assert set(pacs.call("instances")) == held

        [scan] = [bw.accept(results, scan, reader="Ann") for scan in scans if "still" in scan.file]
        assert run_command("send", out, "--to", pacs.address) == 0
        assert run_command("send", out, "--to", pacs.address, "--again") == 0
        assert run_command("send", out, "--to", pacs.address, "--again", "--calling", "UNKNOWN") == 1
        new = (pacs.call(f"instances/{each}/file") for each in set(pacs.call("instances")) - held)
        segmentation, report = sorted(map(pydicom.dcmread, map(io.BytesIO, new)), key=lambda each: each.Modality)
        assert (len(pacs.call("patients")), len(pacs.call("studies"))) == (1, 2)
        frame = results.frame(scan, 0)
        assert (segmentation.pixel_array == to_mask(frame.outline, *segmentation.pixel_array.shape)).all()
        numbers = [float(each.value) for each in report.iterall() if each.keyword == "NumericValue"]
        assert pytest.approx(frame.bwt_mm, abs=0.01) in numbers

        # A PACS that forwards everything sends the results back too, and nothing may come of that.
        assert pacs.forward(receiver.port)["FailedInstancesCount"] == 0
        assert receiver.wait(PATIENCE_S)
        assert [each.automatic for each in results.scans()] == [each.automatic for each in scans]
        assert (receiver.stored, receiver.repeats) == (len(held) + 2, len(held))


def test_storescu_sends_each_kind_of_compression_to_the_command_over_tls(tmp_path):
    (own, own_key), (scanner, scanner_key) = certificate(tmp_path, "own"), certificate(tmp_path, "scanner")
    jpeg, runs = still(1), still(2)
    made.compressed(jpeg, uid.JPEGBaseline8Bit, [made.jpeg(jpeg.pixel_array)])
    runs.compress(uid.RLELossless, encoding_plugin="pydicom", generate_instance_uid=False)
    sendings = {"-xy": jpeg, "-xr": runs, "-xi": still(3), "-xb": still(4), "-xd": still(5)}
    tls = ["--tls-cert", own, "--tls-key", own_key, "--tls-ca", scanner]
    with receive_command(tmp_path / "inbox", tmp_path / "out", "--jobs", 1, *tls) as (process, port):
        for option, dataset in sendings.items():
            file = made.save(dataset, tmp_path / "sent.dcm")
            sent = storescu(port, "-R", option, "+tls", scanner_key, scanner, "+cf", own, file)
            assert sent.returncode == 0, sent.stderr
        assert storescu(port, file).returncode != 0
        with bw.Results(tmp_path / "out") as results:
            eventually(lambda: sum(scan.measured for scan in results.scans()) == len(sendings))
        if os.name == "nt":  # where ending a process gives it no chance to write its tables
            return
        process.terminate()
        assert "Files stored: 5. Scans measured: 5." in process.communicate(timeout=PATIENCE_S)[1].splitlines()[-1]
        assert process.returncode == 0
    walls = [float(row["bwt_mm"]) for row in table(tmp_path / "out", "frames")]
    assert walls == pytest.approx([walls[0]] * len(sendings), abs=0.3)
    syntaxes = {pydicom.dcmread(path).file_meta.TransferSyntaxUID for path in (tmp_path / "inbox").rglob("*.dcm")}
    assert {uid.JPEGBaseline8Bit, uid.RLELossless, uid.ImplicitVRLittleEndian} <= syntaxes


def test_real_makers_files_arrive_as_the_scans_that_they_were(shared_data, tmp_path):
    def scans(paths):
        return {(scan.width, scan.height, scan.frames, scan.mm_per_pixel) for scan in bw.info(paths).scans}

    # DCMTK cannot read the iU22's file. Some of the others are one picture in two encodings.
    files = [path for path in (shared_data / "formats" / "us").glob("*.dcm") if "iu22" not in path.name]
    files = [path for path in files if path.read_bytes()[128:132] == b"DICM"]
    with bw.receive(tmp_path / "inbox", tmp_path / "out", port=0, jobs=1) as receiver:
        command = [program("dcmsend"), "--decompress-never", HERE, str(receiver.port), *files]
        subprocess.run(command, check=True, timeout=PATIENCE_S)
        assert receiver.stored + receiver.repeats == len(files) > 5
    assert scans(tmp_path / "inbox" / "scans") == scans(files)
