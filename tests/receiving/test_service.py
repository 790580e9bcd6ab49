import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import made_files as made
import numpy as np
import pytest
from hospital import association, mri_series, receive_command, still, store
from made_up_results import add_scan
from mri_folders import MUSCLE
from results_folders import clip_frames, mri_study, run_command, run_here, table, views
from waiting import PATIENCE_S, eventually

import bladderwall as bw
from bladderwall.batch.saving import Saver
from bladderwall.receiving import measuring
from bladderwall.results.folder import is_current, only_run
from bladderwall.results.store import Store


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """One service for several tests, each of which sends an exam of its own."""
    home, lines = tmp_path_factory.mktemp("service"), []
    with (
        bw.receive(home / "inbox", home / "out", port=0, quiet_s=3600, jobs=1, notify=lines.append) as receiver,
        Store(home / "out") as results,
    ):

        def measured(*datasets):
            """Send, wait, and give the scans that are new."""
            last = max((scan.id for scan in results.scans()), default=0)
            assert store(receiver.port, *datasets) == [0] * len(datasets)
            assert receiver.wait(PATIENCE_S)
            return results.lookup.after(last)

        yield SimpleNamespace(
            receiver=receiver, results=results, inbox=home / "inbox", out=home / "out", lines=lines, measured=measured
        )


def test_a_still_and_a_clip_get_the_values_of_a_batch(service, tmp_path):
    datasets = {"still": still(), "clip": still(1, clip_frames(), FrameTime=100)}
    run_here([made.save(each, tmp_path / name) for name, each in datasets.items()], tmp_path / "out")
    with Store(tmp_path / "out") as batch:
        for name, dataset in datasets.items():
            [scan] = service.measured(dataset)
            walls = [frame.bwt_mm for frame in service.results.frames(scan)]
            assert (scan.status, name in scan.file) == ("ok", True)
            assert walls == pytest.approx([frame.bwt_mm for frame in batch.frames(batch.scan(name))], abs=1e-3)
    paths = service.out / "files.csv", service.out / "frames.csv"
    eventually(lambda: all(map(is_current, paths)) and len(table(service.out, "frames")) >= 5)


def test_a_repeat_is_not_measured_again(service):
    [scan] = service.measured(still(2))
    assert service.measured(still(2), still(2, StationName="forwarded")) == []
    assert service.results.scan(scan.id) == scan
    assert next(service.results.frames(scan)).bwt_mm == pytest.approx(views()[0].bwt_mm, abs=1.2)


def test_patients_and_days_become_codes_whose_key_stays_in_the_inbox(service):
    def exam(variant, patient, day):
        return still(variant, PatientID=patient, StudyDate=day, StudyInstanceUID=f"1.2.5.{patient[-1]}.{day}")

    first = service.measured(exam(10, "KEY-1", "20240305"), exam(11, "KEY-1", "20240305"))
    later = service.measured(exam(12, "KEY-1", "20240101")) + service.measured(exam(13, "=KEY-2", "20240305"))
    labels = [service.results.scan(scan.id).labels for scan in first + later]
    assert [each.visit for each in labels] == ["V2", "V2", "V1", "V1"]
    assert labels[0].subject == labels[1].subject == labels[2].subject != labels[3].subject

    def key():
        rows = table(service.inbox, "patients") if (service.inbox / "patients.csv").exists() else []
        return {row["subject"]: row["patient_id"] for row in rows}

    eventually(lambda: key().get(labels[3].subject) == "'=KEY-2")
    assert key()[labels[0].subject] == "KEY-1"
    for path in filter(lambda path: path.is_file(), service.out.rglob("*")):
        held = path.name.encode() + path.read_bytes()
        assert not [word for word in (b"KEY-1", b"ller^Zo", b"20240305", b"1.2.5.1") if word in held], path


def test_a_damaged_file_fails_alone(service):
    damaged = still(20)
    damaged.PixelData = damaged.PixelData[:1000]
    assert Counter(scan.status for scan in service.measured(damaged, still(21))) == {"failed": 1, "ok": 1}
    assert any("truncated" in line for line in service.lines)


def test_it_waits_for_another_run_and_does_not_repeat_its_work(service):
    with only_run(service.out, wait_s=PATIENCE_S, clear_up=False):
        assert store(service.receiver.port, still(30)) == [0]
        eventually(lambda: "another run" in service.receiver.problem)
    count = len(service.results.scans())
    assert service.receiver.wait(PATIENCE_S)
    assert (len(service.results.scans()), service.receiver.problem) == (count + 1, "")
    done = run_here([service.inbox / "scans"], service.out)
    assert [service.results.scan(name).status for name in done] == ["failed"] * len(done)
    assert service.measured(still(30)) == []


def test_results_that_cannot_be_saved_are_measured_once_they_can(service, monkeypatch):
    def full(*_):
        raise bw.ResultsError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Saver, "finish", full)
        assert store(service.receiver.port, still(40), still(41)) == [0, 0]
        eventually(lambda: "disk is full" in service.receiver.problem)
    assert service.receiver.wait(PATIENCE_S)
    assert [scan.status for scan in service.results.scans()[-2:]] == ["ok", "ok"]


def test_a_second_service_cannot_share_the_inbox(service, tmp_path):
    with pytest.raises(bw.ResultsError, match="another run"), bw.receive(service.inbox, tmp_path / "out", port=0):
        pass


def test_a_new_still_loads_as_few_scans_in_a_large_folder(service, monkeypatch):
    [last] = service.measured(still(50))
    with service.results.locked():
        for number in range(300):
            added = add_scan(service.results, f"{number}.dcm")
            automatic = replace(added.automatic, exam=last.automatic.exam)
            service.results.save(replace(added, given=last.given, automatic=automatic))
    database, steps = service.receiver._measuring._results._database, []
    monkeypatch.setattr(measuring.Measuring, "_tables_are_due", lambda _: False)
    database._connection.set_progress_handler(lambda: steps.append(1), 1)
    [scan] = service.measured(still(51))
    database._connection.set_progress_handler(None, 1)
    assert scan.labels == last.labels
    assert 0 < len(steps) < 1500  # one pass over the scans would take SQLite more than that


def test_mri_waits_for_its_last_series_also_over_a_restart_and_holds_up_no_still(tmp_path):
    inbox, out = tmp_path / "inbox", tmp_path / "out"
    with bw.receive(inbox, out, port=0, quiet_s=3600, jobs=1) as receiver, Store(out) as results:
        assert receiver.wait(PATIENCE_S)
        assert set(store(receiver.port, *mri_series(0), *mri_series(1), still())) == {0}
        eventually(lambda: receiver.measured)
        assert ([scan.kind for scan in results.scans()], receiver.wait(0.5)) == (["ultrasound"], False)
    with bw.receive(inbox, out, port=0, quiet_s=0.5, jobs=1) as receiver, Store(out) as results:
        for time_points, more in ((2, []), (3, mri_series(2))):
            assert not more or set(store(receiver.port, *more)) == {0}
            assert receiver.wait(PATIENCE_S)
            [study] = [scan for scan in results.scans() if scan.kind == "mri"]
            assert (study.outcome.layout.frame_count, study.labels.subject) == (time_points, "DCM001")
        study = bw.reject(results, study, reader="Ann", reason="moved")
        another_sequence = mri_series(0)[:3]
        for number, picture in enumerate(another_sequence):
            picture.EchoTime, picture.SeriesInstanceUID, picture.SOPInstanceUID = 90, "1.2.8", f"1.2.8.{number}"
        assert set(store(receiver.port, *another_sequence)) == {0}
        assert receiver.wait(PATIENCE_S)
        assert (results.scan(study.id).automatic, results.scan(study.id).rejected) == (study.automatic, True)
    assert (len(table(out, "files")), run_here([inbox / "scans"], out)) == (2, [])


def test_a_readers_work_on_a_study_goes_on_when_a_later_time_point_comes(tmp_path):
    inbox, out, truth, said = tmp_path / "inbox", tmp_path / "out", mri_study(), []
    drawn = bw.SliceOutline(1, truth.start.slice, np.roll(truth.labels[1, truth.start.slice] > 0, 2, axis=0))
    with bw.receive(inbox, out, port=0, quiet_s=0.5, jobs=1, notify=said.append) as receiver, Store(out) as results:

        def after(pictures):
            assert set(store(receiver.port, *pictures)) == {0}
            assert receiver.wait(PATIENCE_S)
            [study] = results.scans()
            return study

        study = bw.set_labels(results, after(mri_series(0) + mri_series(1)), {"subject": "P7"}, reader="Bob")
        study = bw.outline_slice(results, study, drawn, reader="Ann")
        bw.accept(results, bw.draw_region(results, study, "muscle", [MUSCLE], slice=7, reader="Ann"), reader="Ann")
        assert after(mri_series(2)[:5]).status == "failed"
        study = after(mri_series(2)[5:])
        assert (study.labels.subject, study.status, study.verdict) == ("P7", "ok", "unreviewed")
        assert {edit.reader for edit in study.edits} == {"Ann", "Bob"}
        assert np.array_equal(results.study(study).tracking.labels[1, drawn.slice] > 0, drawn.mask)
        assert len(results.study(study).enhancement("muscle")) == 3
        assert after(mri_series(2)).edits == study.edits
    assert sum("carried over" in line for line in said) == 1


def test_four_senders_and_a_kill_leave_each_still_measured_once(tmp_path):
    inbox, out = tmp_path / "inbox", tmp_path / "out"
    stills, answered, go_on = [still(variant) for variant in range(24)], set(), threading.Event()

    def sender(port, share):
        with association(port, stills) as link, suppress(RuntimeError):
            link.dimse_timeout = link.acse_timeout = 15  # pynetdicom can miss the kill, and wait for an answer
            for number, dataset in enumerate(share):
                if number == 2:
                    go_on.wait(PATIENCE_S)
                if link.is_established and link.send_c_store(dataset).get("Status") == 0:
                    answered.add(dataset.SOPInstanceUID)

    with receive_command(inbox, out, "--jobs", 1) as (process, port), ThreadPoolExecutor(4) as senders:
        for first in range(4):
            senders.submit(sender, port, stills[first::4])
        with Store(out) as results:
            early = eventually(lambda: {scan.id: scan.automatic for scan in results.scans() if scan.measured})
        go_on.set()
        eventually(lambda: len(answered) >= 12)
        process.kill()
    with bw.receive(inbox, out, port=0, jobs=1) as receiver:
        rest = [each for each in stills if each.SOPInstanceUID not in answered]
        assert not rest or set(store(receiver.port, *rest)) == {0}
        assert receiver.wait(PATIENCE_S)
    with Store(out) as results:
        assert {scan_id: results.scan(scan_id).automatic for scan_id in early} == early
        assert len({scan.source.pixels for scan in results.scans()}) == len(stills)
    assert Counter((row["status"], row["subject"]) for row in table(out, "frames")) == {("ok", "DCM001"): len(stills)}
    assert not list(inbox.glob(".partial*"))


@pytest.mark.parametrize(
    "options", [["--allow", "nobody"], ["--port", "70000"], ["--max-mb", "0"], ["--quiet-s", "-1"], ["--tls-key", "k"]]
)
def test_a_wrong_call_makes_no_folder(tmp_path, options):
    assert run_command("receive", tmp_path / "inbox", "-o", tmp_path / "out", "--port", 0, *options) == 2
    assert list(tmp_path.iterdir()) == []
