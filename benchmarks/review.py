"""How quickly each screen of the review app answers, in Chromium, on a small and a large folder of simulated scans.

Beside the time on the clock stands the processor time of the server and of the page, which other work hardly changes.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from bladderwall.batch.plan import Options
from bladderwall.batch.run import run_batch
from bladderwall.review.recent import remember_study
from bladderwall.scale import Scale
from bladderwall.simulation.files import save_ultrasound, save_volume
from bladderwall.simulation.mri import simulate_study
from bladderwall.simulation.ultrasound import simulate_clip, simulate_still

WIDTH, HEIGHT = 1068, 880
FRAMES_PER_S = 30
PEOPLE = 8
OF_A_SUBJECT = [
    ",".join(each) for each in product(("Baseline", "Week 12"), ("full", "voided"), ("transverse", "sagittal"))
]

# Runs in the page: the time from the next key, click or release until `holds` is true of a screen that is painted.
TIME_UNTIL = """([event, holds]) => {
  const test = eval(holds);
  window.timed = new Promise((done) => addEventListener(event, ({ timeStamp }) => {
    const look = () => (test() ? setTimeout(() => done(performance.now() - timeStamp)) : requestAnimationFrame(look));
    requestAnimationFrame(look);
  }, { once: true, capture: true }));
}"""
# Runs in each new page: the time from the start of its load until it shows a list, and until it shows a scan.
TIME_LOAD = """window.shown = Object.fromEntries(["#recent li", "#rows li", "#name:not(:empty)"].map((selector) => [
  selector,
  new Promise((done) => {
    const look = () => (document.querySelector(selector) ? done(performance.now()) : setTimeout(look, 5));
    look();
  }),
]))"""
WATCH_PLAYING = """async (seconds) => {
  const seen = [];
  for (const end = performance.now() + 1000 * seconds; performance.now() < end; ) {
    await new Promise(requestAnimationFrame);
    const frame = Number(document.querySelector("#position").textContent.split(" ")[1]);
    if (frame !== seen.at(-1)?.[0]) seen.push([frame, performance.now() / 1000]);
  }
  return seen.slice(1);
}"""
ON_THE_OUTLINE = """() => {
  const canvas = document.querySelector("#picture");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let at = data.length - 4;
  while (at > 0 && data[at] - data[at + 2] < 120) at -= 4;
  const { left, top } = canvas.getBoundingClientRect();
  return [left + ((at / 4) % canvas.width), top + Math.floor(at / 4 / canvas.width)];
}"""


def launch(playwright):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("chromium is not on PATH")
    return playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


def full_size(scan):
    height, width = scan.pixels.shape
    scale = Scale(scan.scale.x_mm * width / WIDTH, scan.scale.y_mm * height / HEIGHT)
    return replace(scan, pixels=cv2.resize(scan.pixels, (WIDTH, HEIGHT)), scale=scale)


def make_study(folder, stills, clip_s):
    scans = folder / "scans"
    scans.mkdir(parents=True)
    people = [full_size(simulate_still(seed)) for seed in range(PEOPLE)]
    rows = ["file,subject,visit,stage,view,mm_per_pixel,start", "mri.nii.gz,mri,,,,,start.nii.gz"]
    for number in range(stills):
        still, shift = people[number % PEOPLE], divmod(number // PEOPLE, 16)
        cv2.imwrite(str(scans / f"{number:04d}.jpg"), np.roll(still.pixels, shift, axis=(0, 1)))
        subject, place = divmod(number, len(OF_A_SUBJECT))
        rows.append(
            f'{number:04d}.jpg,s{subject},{OF_A_SUBJECT[place]},"{still.scale.x_mm:.4f},{still.scale.y_mm:.4f}",'
        )
    frames = [full_size(frame) for frame in simulate_clip(0, frames=10)] * (clip_s * FRAMES_PER_S // 10)
    save_ultrasound(scans / "clip.dcm", frames, frame_time_s=1 / FRAMES_PER_S)
    study = simulate_study(0, time_points=8, size=160, slices=26)
    start = np.zeros(study.labels.shape[1:], np.uint8)
    start[study.start.slice] = study.start.mask
    save_volume(scans / "mri.nii.gz", study.series.voxels, study.series.affine)
    save_volume(folder / "start.nii.gz", start, study.series.affine)
    (folder / "manifest.csv").write_text("\n".join(rows), encoding="utf-8")
    run_batch([scans], folder / "out", Options(manifest=folder / "manifest.csv"))


class Timer:
    """Works one page, and prints a line for each thing that it times."""

    def __init__(self, page, server):
        self.page, self._server = page, psutil.Process(server.pid)
        self._tools = page.context.new_cdp_session(page)
        self._tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    @contextmanager
    def line(self, what, target_ms, *, loads=False):
        """The block adds its times to the list that it is given. A page that `loads` counts its work from zero."""
        times_ms, before = [], self._busy_ms()
        yield times_ms
        server_ms, page_ms = (self._busy_ms() - before * (1, not loads)) / (
            len(times_ms),
            1 if loads else len(times_ms),
        )
        middle, worst = statistics.median(times_ms), max(times_ms)
        print(
            f"{what:<28}{middle:7.0f}{worst:7.0f}{target_ms:7}{len(times_ms):6}{server_ms:8.0f}{page_ms:6.0f}",
            flush=True,
        )

    def until(self, event, holds, act):
        self.page.evaluate(TIME_UNTIL, [event, f"() => {holds}"])
        act()
        return self.page.evaluate("timed")

    def click_until(self, button, shown):
        holds = f'document.querySelector("{shown}")?.checkVisibility()'
        return self.until("click", holds, self.page.locator(button).first.click)

    def key_until_changed(self, key, selector):
        holds = f'document.querySelector("{selector}").textContent !== "{self.page.text_content(selector)}"'
        return self.until("keydown", holds, lambda: self.page.keyboard.press(key))

    def open_scan(self, name):
        self.page.get_by_label("Search").fill(name)
        holds = f'document.querySelector("#name").textContent.includes("{name}")'
        return self.until("keydown", holds, lambda: self.page.keyboard.press("Enter"))

    def _busy_ms(self):
        metrics = {each["name"]: each["value"] for each in self._tools.send("Performance.getMetrics")["metrics"]}
        return 1000 * np.array([sum(self._server.cpu_times()[:2]), metrics["TaskDuration"]])


def time_opening(timer, link):
    page = timer.page
    page.add_init_script(TIME_LOAD)
    with timer.line("The start page", 1000, loads=True) as times:
        page.goto(link)
        times.append(page.evaluate("shown['#recent li']"))
    with timer.line("A study asks who is reading", 1000, loads=True) as times:
        started = time.perf_counter()
        page.locator("#recent button").first.click()
        page.get_by_label("Your name or initials").fill("benchmark")
        times.append(1000 * (time.perf_counter() - started))
    with timer.line("Its list and first scan", 1000) as times:
        times.append(timer.key_until_changed("Enter", "#name"))
    with timer.line("The list, on a reload", 1000, loads=True) as times:
        for _ in range(3):
            page.reload()
            times.append(page.evaluate("shown['#rows li']"))
            page.evaluate("shown['#name:not(:empty)']")


def time_study(timer, when):
    with timer.line(f"Study, {when}", 1000) as times:
        timer.page.evaluate("document.querySelector('#subjects').replaceChildren()")
        times.append(timer.click_until("#bar [data-command=study]", "#subjects .visit"))


def time_visit_and_labels(timer):
    with timer.line("One visit", 1000) as times:
        times.append(timer.click_until("#subjects tr:last-child .visit", "#visit figure"))
    timer.page.keyboard.press("Escape")
    with timer.line("Label scans", 1000) as times:
        times.append(timer.click_until("#show-labels", "#label-rows tr"))


def time_stills(timer, what, key, count):
    """A reader who takes most of a second over each scan. The page accepts none that it has only just shown."""
    with timer.line(what, 100) as times:
        for _ in range(count):
            timer.page.wait_for_timeout(800)
            times.append(timer.key_until_changed(key, "#name"))


def time_clip(timer, clip_s):
    page = timer.page
    with timer.line("A clip opens", 500) as times:
        times.append(timer.open_scan("clip.dcm"))
    page.get_by_label("Frame", exact=True).fill("0")
    page.wait_for_timeout(500)
    page.keyboard.press(" ")
    frames, times_s = np.array(page.evaluate(WATCH_PLAYING, 0.9 * clip_s)).T
    page.keyboard.press(" ")
    advanced = (np.diff(frames) % (clip_s * FRAMES_PER_S)).sum()
    rate, share = advanced / np.ptp(times_s), (len(frames) - 1) / advanced
    print(f"It plays at {rate:.1f} of {FRAMES_PER_S} frames/s, and {share:.0%} of them are shown")


def time_mri(timer):
    with timer.line("An MRI study opens", 500) as times:
        times.append(timer.open_scan("mri.nii.gz"))
    with timer.line("The next slice", 100) as times:
        times += [timer.key_until_changed(key, "#position") for key in ["ArrowUp"] * 3 + ["ArrowDown"] * 3]


def time_mri_corrections(timer):
    """Each is timed to its new lines on the screen. The processor's times include the rest of the study."""
    page = timer.page
    timer.open_scan("mri.nii.gz")
    with timer.line("An MRI correction", 500) as times:
        for _ in range(3):
            timer.key_until_changed("ArrowRight", "#position")
            page.wait_for_timeout(1500)
            x, y = page.evaluate(ON_THE_OUTLINE)
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x, y + 20, steps=2)
            saved = f'document.querySelectorAll("#history li").length > {page.locator("#history li").count()}'
            times.append(timer.until("pointerup", saved, page.mouse.up))
            page.wait_for_selector("#tracking", state="hidden")


def time_screens(page, scans, clip_s):
    command = [sys.executable, "-m", "bladderwall", "review", "--no-browser"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            timer = Timer(page, server)
            print(f"\n{f'{scans:,} scans, in ms':<28} median  worst target times  server  page")
            with timer.line("The command gives its link", 1000) as times:
                link = server.stdout.readline().strip()
                times.append(1000 * (time.perf_counter() - started))
            time_opening(timer, link)
            time_study(timer, "with current tables")
            time_visit_and_labels(timer)
            page.keyboard.press("Escape")
            time_clip(timer, clip_s)
            time_mri(timer)
            timer.open_scan(".jpg")
            time_stills(timer, "The next still", "n", min(10, scans // 3))
            time_stills(timer, "Accept, and the next still", "a", min(10, scans // 3))
            time_study(timer, "just after an edit")
            page.keyboard.press("Escape")
            time_mri_corrections(timer)
        finally:
            server.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, nargs="+", default=[18, 1000], help="the size of each folder")
    parser.add_argument("--clip-s", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="make the folders here, or use those that are here")
    options = parser.parse_args()
    print(f"Ultrasound of {WIDTH} x {HEIGHT} px. `server` and `page` are processor times.")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ["XDG_STATE_HOME"] = scratch  # the start page lists these folders, and not the user's own
        browser = launch(playwright)
        for scans in options.scans:
            folder = (options.keep or Path(scratch)) / str(scans)
            if not (folder / "out").exists():
                make_study(folder, scans - 2, options.clip_s)
            remember_study(shutil.copytree(folder / "out", Path(scratch) / f"reviewed-{scans}"))
            with browser.new_page(viewport={"width": 1440, "height": 860}) as page:
                page.set_default_timeout(120_000)
                time_screens(page, scans, options.clip_s)


if __name__ == "__main__":
    main()
