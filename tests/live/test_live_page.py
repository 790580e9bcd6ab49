"""The live page in Chromium."""

import urllib.error
import urllib.request
from urllib.parse import urljoin

import pytest
from browsing import browser, new_page, type_into  # noqa: F401
from live_scanners import MM, in_step, screens
from playwright.sync_api import expect
from waiting import eventually

from bladderwall.live.session import Live
from bladderwall.review.live import Board
from bladderwall.review.serving import serving

PAINTED = """(id) => {
  const canvas = document.getElementById(id);
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((red, at) => at % 4 === 0 && data[at + 2] - red > 100 && at / 4 > 20 * canvas.width).length;
}"""
"""How many pixels below a canvas's heading have the lumen's colour."""
NEXT_WRITTEN = """() => new Promise((resolve) => {
  const [written, write] = [[], CanvasRenderingContext2D.prototype.fillText];
  CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
    if (written.push(text) === 1) setTimeout(() => resolve(written), 200);
    write.call(this, text, ...place);
  };
})"""
"""The words on the curves when they are next painted."""


def test_the_page_shows_each_frame_takes_a_scale_and_never_leaves_old_numbers_standing(server, new_page):  # noqa: F811
    with Live(server.address) as session:
        board = Board(session, recording=False)
        with serving(board.app()) as link:
            page = new_page(link)
            expect(page.locator("#trouble")).to_have_text("Waiting for pictures.")
            with pytest.raises(urllib.error.HTTPError, match="403"):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(urljoin(link, "/api/newest"))

            board.show(in_step(server, session, screens(1))[0])
            expect(page.locator("#trouble")).to_contain_text("no scale")
            type_into(page.locator("#scale-text"), "<b>wide")
            page.press("#scale-text", "Enter")
            expect(page.locator("#refusal")).to_contain_text('"<b>wide" is no scale')
            type_into(page.locator("#scale-text"), str(MM))
            page.press("#scale-text", "Enter")
            expect(page.locator("#scale-text")).to_have_value("")

            def shows_its_values():
                [result] = in_step(server, session, screens(1))
                board.show(result)
                page.wait_for_timeout(100)
                wall = f"{result.measurements[0].bwt_mm:.2f} mm"
                return page.locator("dd").all_inner_texts()[::2] == [wall, f"{result.focus_mm:.0f} mm"]

            eventually(shows_its_values)
            eventually(lambda: page.evaluate(PAINTED, "picture") > 200 and page.evaluate(PAINTED, "area-curve"))
            expect(page.locator("#counts")).to_contain_text(f"{session.measured} measured · 0 dropped")
            expect(page.locator("#wall")).to_have_text("–")
            headings = {"wall – mm", "– cm²", "– mm"}
            eventually(lambda: headings <= set(page.evaluate(NEXT_WRITTEN)))
            now_s = max(int(text[:-2]) for text in page.evaluate(NEXT_WRITTEN) if text.endswith(" s"))
            assert now_s >= session.measured / 10 + 1
            expect(page.locator("#area-curve")).to_have_css("opacity", "0.35")
        expect(page.locator("#trouble")).to_have_text("The session has ended.")
