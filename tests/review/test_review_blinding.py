"""A blind reader's way through the page: the given picture, Done, coming back, and messages with no names."""

import httpx
import pytest
from browsing import type_into
from playwright.sync_api import expect
from results_folders import run_here, save_picture, scan_named, views
from reviewing import Reader, served

from bladderwall.contours.outlines import from_mask
from bladderwall.corrections.history import accept, reject
from bladderwall.corrections.ultrasound import correct_outline
from bladderwall.errors import QuestionError, ScanError, UsageError
from bladderwall.results.records import Reading
from bladderwall.results.store import Store
from bladderwall.review.blinding import NOT_SHOWN, check_finished, nameless
from bladderwall.vocabulary import Flag

SQUARE = [(150, 150), (300, 150), (300, 280), (150, 280)]


def named(out, file):
    with Store(out) as results:
        return scan_named(results, file)


def test_no_wall_needs_no_calipers_and_done_asks_about_a_forgotten_wall(out, new_page):
    first, second, lumen = named(out, "sagittal.dcm"), named(out, "transverse.dcm"), views()[0].lumen
    with served(out, blind_only=True) as link:
        ann = Reader(new_page(link), blind=True)
        ann.open(second.code)
        ann.click(*ann.on_page(from_mask(lumen, 12), lumen.shape))
        with ann.saving():
            ann.press("Enter")
        ann.press("a")
        ann.sees("#question", "You have not measured the wall")
        ann.button("Go back")
        ann.sees("#progress-text", "0 of 5")
        ann.button("Done")
        ann.button("Finish without the wall")
        ann.sees("#progress-text", "1 of 5")

        ann.open(first.code)
        with ann.saving():
            ann.press("o")
        ann.sees("#flags", "could not be made out")
        ann.button("Done")
        ann.sees("#progress-text", "2 of 5")
    with Store(out) as results:
        assert Flag.NO_WALL in results.frame(results.scan(first.id, reading=Reading("Ann")), 0).flags


@pytest.mark.parametrize(("file", "given"), [("clip.dcm", "frame"), ("mri.nii.gz", "slice")])
def test_a_reader_must_read_the_given_picture(out, new_page, file, given):
    with served(out) as link:
        ann = Reader(new_page(link), blind=True)
        ann.open(named(out, file).code)
        ann.sees("#given", f"Every reader reads {given}")
        opened_at, back = ann.page.inner_text("#position"), ann.page.locator("[data-command=given]")
        expect(back).to_be_hidden()
        ann.press("ArrowLeft")
        expect(back).to_be_visible()
        with ann.saving():
            ann.press("x")
        ann.button("Done")
        ann.sees("#toast", f"compared on {given}")
        ann.press("b")
        expect(ann.page.locator("#position")).to_have_text(opened_at)
        with ann.saving():
            ann.press("x")
        ann.button("Done")
        ann.sees("#progress-text", "1 of 5")


def test_a_returning_reader_goes_on_blind_and_never_lands_in_finished_work(out, new_page):
    def sign_in(page, offered):
        type_into(page.get_by_label("Your name or initials"), "ann")
        page.keyboard.press("Enter")
        expect(page.get_by_role("radio", name=offered)).to_be_checked()
        page.keyboard.press("Enter")

    with Store(out) as results, served(out) as link:
        first, *others = results.scans(reading=Reading("Ann"))
        reject(results, first, "blurred", reader="Ann")
        sign_in(page := new_page(link), "Go on with blind reading 1: 1 of 5 done")
        expect(page.locator("#reader")).to_have_text("Ann, blind reading 1")
        expect(page.locator("#progress-text")).to_contain_text("1 of 5")

        for scan in others:
            reject(results, scan, "blurred", reader="Ann")
        page.reload()
        sign_in(page, "Start blind reading 2")
        expect(page.locator("#reader")).to_have_text("Ann, blind reading 2")
        expect(page.locator("#progress-text")).to_contain_text("0 of 5")


def test_a_reader_who_only_draws_outlines_is_asked_three_times(out):
    with Store(out) as results:
        for file, frame in (("transverse.dcm", 0), ("sagittal.dcm", 0), ("clip.dcm", 2)):
            scan = results.scan(file, reading=Reading("Ann"))
            scan = correct_outline(results, scan, SQUARE, frame=frame, reader="Ann", sure=True)
            with pytest.raises(QuestionError):
                check_finished(results, scan, sure=False)
            scan = accept(results, scan, reader="Ann")
        check_finished(results, scan, sure=False)


def test_no_message_names_a_file(tmp_path):
    kept, gone = (save_picture(tmp_path / "scans" / f"patient {k}.png", k) for k in (1, 2))
    (tmp_path / "scans/patient 3.png").write_bytes(kept.read_bytes()[:500])
    run_here([tmp_path / "scans"], tmp_path / "out", method="paper")
    gone.unlink()
    asking = {"params": {"reader": "Ann", "repeat": 1}, "trust_env": False, "timeout": 120}
    with served(tmp_path / "out") as link, httpx.Client(base_url=f"{link}api/", **asking) as client:
        assert client.get("scans/2/source").json()["detail"] == client.get("scans/3").json()["message"] == NOT_SHOWN
        for edit in ({"action": "undo"}, {"action": "outline", "frame": 0, "region": 7, "outline": None}):
            told = client.post("scans/1/edits", json={"revision": 0, "edit": edit}).json()["detail"]
            assert "F0001" in told
            assert "patient" not in told


def test_a_question_keeps_its_kind_and_loses_its_names(out):
    with Store(out) as results:
        with pytest.raises(QuestionError) as asked, nameless(results):
            raise QuestionError("Is clip.dcm right?")
        assert asked.value.question == f"Is {scan_named(results, 'clip.dcm').code} right?"
        with pytest.raises(UsageError, match=r"^a clip$"), nameless(results):
            raise UsageError("a clip")
        with pytest.raises(ScanError, match=f"^{NOT_SHOWN}$"), nameless(results):
            (out / "patient 1.png").read_bytes()
