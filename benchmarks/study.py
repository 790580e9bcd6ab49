"""How long a large study's tables and its Study screen take."""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import bladderwall as bw
from bladderwall.results.encoding import pack_frame


def large_study(folder, subjects):
    """One measured pair of views, stored again for every subject, visit and stage."""
    for view, scan in zip(("transverse", "sagittal"), bw.simulate_views(1), strict=True):
        bw.save_ultrasound(folder / f"{view}.dcm", scan)
    bw.run_batch(folder, folder / "out", bw.Options(jobs=1))
    random = np.random.default_rng(0)
    with bw.Results(folder / "out") as results:
        with results.changing():
            for scan in results.scans():
                [frame] = results.frames(scan)
                for number, visit, stage in product(range(subjects), ("Baseline", "Week 12"), ("full", "voided")):
                    labels = bw.Labels(f"P{number}", visit, "AB"[number % 2], scan.file.removesuffix(".dcm"), stage)
                    frames = [pack_frame(replace(frame, outline=frame.outline + np.float32(random.random())))]
                    outcome = replace(scan.automatic, values=results.values.new(frames=frames))
                    name, given = f"{number} {visit} {stage} {scan.file}", replace(scan.given, labels=labels)
                    copy = results.save(replace(scan, id=0, file=name, given=given, automatic=outcome))
                    shutil.copy(results.picture_path(scan), results.picture_path(copy))
        started = time.perf_counter()
        results.refresh()
        print(f"Tables of {8 * subjects:,} scans: {time.perf_counter() - started:.1f} s")
    return folder / "out"


def time_screen(out, subjects):
    with bw.serve_review(out) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
        page.goto(server.link)
        page.get_by_label("Your name or initials").click()
        page.keyboard.type("Ann")
        page.get_by_role("button", name="Start", exact=True).click()
        page.locator("#name:not(:empty)").wait_for()
        page.wait_for_timeout(2000)
        steps = {
            f"Study screen of {subjects} subjects (target 1 s)": ("#bar [data-command=study]", "#subjects .visit"),
            "One visit": ("#subjects .visit", "#visit figure"),
        }
        for title, (button, shown) in steps.items():
            started = time.perf_counter()
            page.locator(button).first.click()
            page.locator(shown).first.wait_for()
            print(f"{title}: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=500)
    count = parser.parse_args().subjects
    with tempfile.TemporaryDirectory() as scratch:
        time_screen(large_study(Path(scratch), count), count)
