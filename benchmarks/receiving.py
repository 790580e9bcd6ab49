"""How soon a still sent to `bladderwall receive` is in the review page, and whether a kill loses or repeats any."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pydicom
from playwright.sync_api import sync_playwright
from pynetdicom import AE
from review import full_size, launch

import bladderwall as bw
from bladderwall.results.store import Store

HERE = "127.0.0.1"
SENDERS, PEOPLE, STILLS_PER_EXAM = 4, 8, 10
PATIENCE_S = 600


class Stills:
    """Simulated, each with other pixels and a UID of its own."""

    def __init__(self, folder):
        self._paths = [folder / f"{seed}.dcm" for seed in range(PEOPLE)]
        for seed, path in enumerate(self._paths):
            bw.save_ultrasound(path, full_size(bw.simulate_still(seed)))

    def __getitem__(self, number):
        dataset, exam = pydicom.dcmread(self._paths[number % PEOPLE]), number // STILLS_PER_EXAM
        dataset.PixelData = np.roll(dataset.pixel_array, divmod(number // PEOPLE, 32), axis=(0, 1)).tobytes()
        dataset.PatientID, dataset.StudyDate = f"P{exam}", "20240102"
        dataset.StudyInstanceUID, dataset.SOPInstanceUID = f"2.25.1{exam}", f"2.25.2{number}"
        return dataset


def send(port, datasets, stored):
    """Over one connection, for as long as it lasts. `stored` gains the UID of each that is answered so."""
    entity = AE("SCANNER")
    entity.add_requested_context(pydicom.uid.UltrasoundImageStorage, pydicom.uid.ExplicitVRLittleEndian)
    link = entity.associate(HERE, port, max_pdu=0)
    with suppress(RuntimeError):
        for dataset in datasets:
            if link.send_c_store(dataset).get("Status") == 0:
                stored.add(dataset.SOPInstanceUID)
    link.release()


@contextmanager
def service(folder):
    command = [sys.executable, "-m", "bladderwall", "receive", folder / "inbox", "-o", folder / "out", "--port", "0"]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stderr=log) as process:
        try:
            yield process, int(until(lambda: log.seek(0) or re.search(rb"port (\d+)", log.read()))[1])
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            sys.exit("the service has stalled")
        time.sleep(0.5)
    return value


def until_quiet(process):
    """Until the service and its workers have finished starting, or writing tables."""

    def busy_s():
        parent = psutil.Process(process.pid)
        return sum(sum(each.cpu_times()[:2]) for each in (parent, *parent.children()))

    def is_quiet():
        before_s = busy_s()
        time.sleep(3)
        return busy_s() - before_s < 0.15

    until(is_quiet)


def measured(results):
    return {scan.id: scan.automatic.values for scan in results.scans() if scan.measured}


def time_to_page(folder, process, port, stills, numbers):
    """From opening the connection until the page has the still with its result, and the service's processor time."""
    took_s = []
    with bw.serve_review(folder / "out") as server, sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.set_default_timeout(1000 * PATIENCE_S)
        page.goto(server.link)
        page.get_by_label("Your name or initials").fill("Ann")
        page.get_by_role("button", name="Start", exact=True).click()
        page.locator("#arrived").wait_for(state="attached")
        page.locator("#filter").select_option("All scans")
        until_quiet(process)
        own_s = sum(psutil.Process(process.pid).cpu_times()[:2])
        for number in numbers:
            dataset = stills[number]
            shown = page.locator("#name").text_content()
            started_s = time.perf_counter()
            send(port, [dataset], set())
            while not (page.locator("#arrived").is_visible() or page.locator("#name").text_content() != shown):
                time.sleep(0.02)
            took_s.append(time.perf_counter() - started_s)
            if page.locator("#arrived").is_visible():
                page.locator("#arrived").click()
            time.sleep(1 + number % 4)  # some come while the tables are being written
        own_s = sum(psutil.Process(process.pid).cpu_times()[:2]) - own_s
    return f"median {np.median(took_s):.2f} s, worst {max(took_s):.2f} s (target 2 s); {1000 * own_s / len(took_s):.0f}"


def send_all(senders, port, stills, numbers, stored):
    shares = (map(stills.__getitem__, numbers[first::SENDERS]) for first in range(SENDERS))
    return [senders.submit(send, port, share, stored) for share in shares]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stills", type=int, default=1000)
    parser.add_argument("--timed", type=int, default=10, help="how many to follow into the page, before and after")
    options = parser.parse_args()
    count, timed, stored = options.stills, options.timed, set()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(2 * SENDERS) as senders:
        folder = Path(name)
        stills, numbers = Stills(folder), range(timed, timed + count)
        with service(folder) as (process, port), Store(folder / "out") as results:
            at_first = time_to_page(folder, process, port, stills, range(timed))
            started_s = time.perf_counter()
            send_all(senders, port, stills, numbers, stored)
            while len(stored) < count // 2 and process.poll() is None:
                time.sleep(0.01)
            process.kill()
            process.wait()
            answered, before = len(stored), measured(results)
        with service(folder) as (process, port), Store(folder / "out") as results:
            again = [number for number in numbers if f"2.25.2{number}" not in stored]
            for sender in send_all(senders, port, stills, again, stored):
                sender.result()
            until(lambda: len(measured(results)) >= count + timed)
            took_s = time.perf_counter() - started_s
            until_quiet(process)
            scans, after = results.scans(), measured(results)
            copies = Counter(pydicom.dcmread(scan.source.path).SOPInstanceUID for scan in scans)
            frames = sum(1 for scan in scans for _ in results.frames(scan))
            at_last = time_to_page(folder, process, port, stills, range(count + timed, count + 2 * timed))

    once = sum(copies[f"2.25.2{number}"] == 1 for number in numbers)
    redone = sum(after.get(scan_id) != values for scan_id, values in before.items())
    print(f"{count:,} simulated stills from {SENDERS} senders, in {took_s:.0f} s with the restart")
    print(f"at the kill                  {answered:,} answered as stored, {len(before) - timed:,} measured")
    print(f"with exactly one result      {once:,} (target {count:,}); frames {frames - timed:,}")
    print(f"measured again after a kill  {redone} (target 0)")
    print(f"in the page, at first        {at_first} ms of the service's own processor time a still")
    print(f"in the page, after them all  {at_last} ms")
    if once != count or redone or len(after) != len(scans):
        sys.exit("not every still was measured exactly once")


if __name__ == "__main__":
    main()
