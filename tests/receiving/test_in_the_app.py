import threading

import httpx
import pytest
from browsing import type_into
from hospital import HERE, free_port, mri_series, still, store
from playwright.sync_api import expect
from results_folders import table
from reviewing import Reader, choose_folder, cut_off, served
from waiting import PATIENCE_S

import bladderwall as bw
from bladderwall.review import network, recent, start
from bladderwall.review.serving import serving


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "user_state_path", lambda *_, **__: tmp_path / "state")


def test_from_the_start_page_to_a_pacs_with_no_terminal(tmp_path, new_page):
    port = free_port()
    with (
        start.start_app(threading.Event()) as app,
        serving(app) as link,
        bw.receive(tmp_path / "pacs", tmp_path / "unused", port=0, jobs=1) as pacs,
    ):
        page = new_page(link)
        page.set_viewport_size({"width": 1093, "height": 640})
        page.get_by_role("button", name="Receive from a scanner").click()
        choose_folder(page, tmp_path)
        reader, dialog = Reader(page), page.locator("#network")
        expect(dialog.get_by_label("Inbox")).to_have_value(str(tmp_path / "received-inbox"))
        type_into(dialog.get_by_label("Port", exact=True), str(pacs.port))
        reader.button("Start receiving")
        reader.sees("#network", "Name another port")
        type_into(dialog.get_by_label("Port", exact=True), str(port))
        reader.button("Start receiving")
        reader.sees("#network", f"Receiving as BLADDERWALL on port {port}")
        expect(dialog.get_by_role("button", name="Send 0 accepted scans")).to_be_disabled()

        assert store(port, still()) == [0]
        reader.sees("#network", "Files stored: 1. Scans measured: 1.")
        assert cut_off(page) == []
        reader.button("Close")
        reader.sees("#name", "still-")
        expect(page.get_by_label("Subject", exact=True)).to_have_value("DCM001")
        assert cut_off(page) == []
        reader.looks()
        with reader.saving():
            reader.press("a")

        reader.button("Receiving")
        type_into(dialog.get_by_label("PACS, as"), f"PACS@{HERE}:{pacs.port}")
        assert pacs.stored == 0
        reader.button("Send 1 accepted scan")
        reader.sees("#network", "Scans sent: 1.")
        assert pacs.stored == 2
        reader.button("Stop receiving")
        expect(dialog.get_by_role("button", name="Start receiving")).to_be_enabled()
        assert store(port, still(1)) == [None]

        page.reload()
        reader.sees("#name", "still-")
        expect(page.locator("#outdated-in")).to_be_hidden()
        with reader.saving():
            reader.press("Control+z")
        reader.sees("#outdated-in", f"PACS@{HERE}:{pacs.port}")
        assert cut_off(page) == []
        reader.button("Scanner and PACS")
        expect(dialog.get_by_label("Port", exact=True)).to_have_value(str(port))
        reader.button("Start receiving")
        reader.sees("#network", "Files stored: 0.")
        page.goto(link)
        reader.button("Quit")
        reader.sees("#question", "Receiving in received is under way")
        reader.button("Stop and quit")
        reader.sees("body", "has quit")
        assert store(port, still(1)) == [None]
    assert [row["status"] for row in table(tmp_path / "received", "files")] == ["ok"]


def test_an_open_page_shows_what_another_program_receives_and_keeps_the_readers_place(tmp_path, new_page):
    out = tmp_path / "out"
    with bw.receive(tmp_path / "inbox", out, port=0, quiet_s=0.5, jobs=1) as receiver, served(out) as link:
        reader = Reader(page := new_page(link))
        assert store(receiver.port, still()) == [0]
        reader.sees("#name", "still-")
        first = page.locator("#name").inner_text()
        assert store(receiver.port, still(1), still(2)) == [0, 0]
        reader.sees("#arrived", "2 new")
        expect(page.locator("#name")).to_have_text(first)
        page.locator("#arrived").click()
        expect(page.locator("#name")).not_to_have_text(first)
        expect(page.locator("#arrived")).to_be_hidden()

        for pictures in (mri_series(0) + mri_series(1), mri_series(2)):
            assert set(store(receiver.port, *pictures)) == {0}
            assert receiver.wait(PATIENCE_S)
            page.locator("#arrived").click()
            reader.sees("#name", "/mri")
            reader.sees("#progress-text", "of 4 scans")
        expect(page.get_by_role("listbox").get_by_role("option").filter(has_text="DCM001")).to_have_count(4)


def test_a_blind_reader_sees_and_starts_none_of_it(tmp_path):
    bw.Results(tmp_path / "out", create=True).close()
    with served(tmp_path / "out") as link, httpx.Client(base_url=f"{link}api/", trust_env=False) as client:
        for route in network.api.routes:
            [method], path = route.methods, route.path.removeprefix("/api/")
            body = {"inbox": str(tmp_path / "inbox"), "port": 0}
            answer = client.request(method, path, params={"reader": "Ann", "repeat": 1}, json=body)
            assert (answer.status_code, "blind" in answer.text) == (400, True), path
    assert not (tmp_path / "inbox").exists()
