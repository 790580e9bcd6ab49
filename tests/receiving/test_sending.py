import shutil
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import made_files as made
import pytest
from hospital import HERE, certificate, free_port, mri_series, still
from pydicom import uid
from pynetdicom import AE, evt
from results_folders import by_file, mri_study, run_command, run_here, save_picture

import bladderwall as bw
from bladderwall.results.folder import is_current
from bladderwall.results.sent import outdated_in_pacs


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    home = tmp_path_factory.mktemp("sending")
    for variant, name in enumerate("abc"):
        made.save(still(variant), home / "scans" / f"{name}.dcm")
    save_picture(home / "scans" / "picture.png")
    run_here([home / "scans"], home / "out")
    return home


@pytest.fixture
def results(measured, tmp_path):
    with bw.Results(shutil.copytree(measured, tmp_path / "study") / "out") as results:
        yield results


def accept(results, *names):
    return [bw.accept(results, results.scan(name), reader="Ann") for name in names]


@contextmanager
def pacs(answer=lambda dataset: 0, classes=(uid.SegmentationStorage, uid.ComprehensiveSRStorage), tls=None):
    def take(event):
        if not (status := answer(event.dataset)):
            seen.files.append(event.dataset)
        return status

    entity, seen = AE("PACS"), SimpleNamespace(files=[])
    entity.require_called_aet = True
    for each in classes:
        entity.add_supported_context(each)
    server = entity.start_server((HERE, 0), block=False, ssl_context=tls, evt_handlers=[(evt.EVT_C_STORE, take)])
    seen.address = f"PACS@{HERE}:{server.server_address[1]}"
    try:
        yield seen
    finally:
        entity.shutdown()


def test_only_what_is_accepted_is_sent_and_only_once(results):
    lines = []
    with pacs() as seen:
        with pytest.raises(bw.UsageError, match="accepted"):
            bw.send(results, seen.address)
        accept(results, "a.dcm", "picture.png")
        bw.reject(results, results.scan("b.dcm"), reader="Ann", reason="shadow")
        results.refresh()
        assert bw.send(results, seen.address, notify=lines.append) == bw.Sent(sent=["a.dcm"])
        assert bw.send(results, seen.address) == bw.Sent(had=["a.dcm"])
    assert [(each.Modality, each.PatientID) for each in seen.files] == [("SEG", "PID-77"), ("SR", "PID-77")]
    assert "did not come as DICOM: 1" in lines[0]
    assert is_current(results.folder / "files.csv")
    with pacs() as another:
        assert bw.send(results, another.address).sent == ["a.dcm"]


def test_a_refusal_costs_one_scan_and_the_next_attempt_makes_no_second_copy(results):
    accept(results, "a.dcm", "b.dcm")
    answers = iter([0, 0xA700])
    with pacs(lambda _: next(answers, 0)) as seen:
        first = bw.send(results, seen.address)
        assert (first.sent, "A700" in first.failed["a.dcm"]) == (["b.dcm"], True)
        assert bw.send(results, seen.address) == bw.Sent(sent=["a.dcm"], had=["b.dcm"])
        assert bw.send(results, seen.address, again=True).sent == ["a.dcm", "b.dcm"]
    assert (len(seen.files), len({each.SOPInstanceUID for each in seen.files})) == (9, 4)


def test_a_correction_is_sent_as_new_once_accepted_and_the_old_copy_is_spoken_of(results):
    [scan, _], lines = accept(results, "a.dcm", "b.dcm"), []
    with pacs() as seen:
        bw.send(results, seen.address)
        outline = results.frame(scan, 0).outline
        bw.correct_outline(results, scan, outline + 1, reader="Ann")
        assert bw.send(results, seen.address, notify=lines.append).sent == []
        accept(results, "a.dcm")
        assert bw.send(results, seen.address).sent == ["a.dcm"]
    assert len({each.SOPInstanceUID for each in seen.files}) == 6
    assert "a.dcm. What was sent of them stays in the PACS" in lines[0]


def test_what_a_pacs_holds_is_outdated_by_a_change_until_that_is_undone_or_sent(results):
    def outdated():
        return outdated_in_pacs(results, results.scans())

    def flagged():
        return [name for name, row in by_file(results.folder).items() if "outdated_in_pacs" in row["flags"]]

    a, b = accept(results, "a.dcm", "b.dcm")
    with pacs() as seen:
        bw.send(results, seen.address)
        assert outdated() == {}
        bw.correct_outline(results, a, results.frame(a, 0).outline + 1, reader="Ann")
        b = bw.reject(results, b, reader="Ann", reason="shadow")
        assert outdated() == {"a.dcm": [seen.address], "b.dcm": [seen.address]}
        bw.undo(results, b)
        assert outdated_in_pacs(results, [results.scan("b.dcm")]) == {}
        accept(results, "a.dcm")
        results.refresh()
        assert flagged() == ["a.dcm"]
        bw.send(results, seen.address)
    assert (outdated(), flagged()) == ({}, [])


def test_a_new_name_outdates_nothing_but_a_scan_that_takes_anothers_place_does(results):
    a, b = accept(results, "a.dcm", "b.dcm")
    with pacs() as seen:
        bw.send(results, seen.address)
        results.save(replace(a, file="renamed.dcm"))
        assert bw.send(results, seen.address) == bw.Sent(had=["renamed.dcm", "b.dcm"])
        bw.send(results, seen.address, again=True)
        assert len({each.SOPInstanceUID for each in seen.files}) == 4
        results.save(b, replaced=True)
        results.save(replace(results.scan("c.dcm"), file="b.dcm"))
        assert outdated_in_pacs(results, results.scans()) == {"b.dcm": [seen.address]}
        accept(results, "b.dcm")
        bw.send(results, seen.address)
    assert outdated_in_pacs(results, results.scans()) == {}


def test_an_mri_report_refers_to_the_segmentations_that_were_sent(tmp_path):
    for number, picture in enumerate(mri_series(0) + mri_series(1)):
        made.save(picture, tmp_path / "mri" / f"{number}.dcm")
    start = 0 * mri_study().labels[0]
    start[mri_study().start.slice] = mri_study().start.mask
    made.nifti(tmp_path / "start.nii.gz", start, bw.read(tmp_path / "mri").affine)
    run_here([tmp_path / "mri"], tmp_path / "out", start=tmp_path / "start.nii.gz")
    with bw.Results(tmp_path / "out") as results, pacs() as seen:
        accept(results, "mri")
        bw.send(results, seen.address)
    *segmentations, report = seen.files
    named = {each.value for each in report.iterall() if each.keyword == "ReferencedSOPInstanceUID"}
    assert len(segmentations) == 2
    assert {each for each in named if not each.startswith("1.2.9.")} == {each.SOPInstanceUID for each in segmentations}


def test_each_way_in_which_a_pacs_can_fail_is_named(results, capsys):
    def said(address):
        return run_command("send", results.folder, "--to", address), capsys.readouterr().err

    accept(results, "a.dcm")
    with pacs(classes=[uid.ComprehensiveSRStorage]) as seen, pacs(lambda _: 0xA700) as full:
        cases = {
            seen.address: (1, "does not take Segmentation"),
            seen.address.replace("PACS", "OTHER"): (1, "refused the connection"),
            f"PACS@{HERE}:{free_port()}": (1, "does not answer"),
            full.address: (1, "Not sent: 1"),
            f"PACS@{HERE}": (2, "does not name a PACS"),
            seen.address.replace("PACS", "A" * 17): (2, "no AE title"),
        }
        for address, (status, words) in cases.items():
            found, text = said(address)
            assert (found, words in text) == (status, True), text
    assert seen.files == []


def test_with_tls_nothing_goes_to_a_pacs_that_is_not_trusted(results, tmp_path):
    accept(results, "a.dcm")
    (own, key), (other, _) = certificate(tmp_path, "pacs"), certificate(tmp_path, "other")
    with pacs(tls=bw.Tls(certificate=own, key=key).for_receiving()) as seen:
        for options in (["--tls"], ["--tls-ca", other]):
            assert (run_command("send", results.folder, "--to", seen.address, *options), seen.files) == (1, [])
        assert run_command("send", results.folder, "--to", seen.address, "--tls-ca", own) == 0
    assert len(seen.files) == 2
