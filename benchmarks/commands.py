"""Times every command and the main Python calls, whole process, on a small and a large simulated input.

python benchmarks/commands.py [--size small] [WORD...]

With words, it does only the steps whose names hold one. Those from `report` on need `measure stills` before them.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import psutil
import pydicom
from pydicom.encaps import encapsulate, generate_frames
from pydicom.uid import JPEGBaseline8Bit

import bladderwall as bw


@dataclass(frozen=True)
class Size:
    subjects: int
    """Each has two views at two visits."""
    frames: int
    """Of the grey clip. The colour clip, which joins the study, has a tenth as many."""
    slices: int
    time_points: int


SIZES = {"small": Size(1, 100, 12, 2), "large": Size(50, 3000, 26, 8)}
STEPS = {
    "--help": ["--help"],
    "measure --help": ["measure", "--help"],
    "demo": ["demo", "-o", "demo"],
    "info": ["info", "stills", "grey.dcm", "mri.nii.gz"],
    "measure one still": ["measure", "stills/0_0_transverse.dcm", "-o", "one"],
    "measure stills": ["measure", "stills", "--manifest", "manifest.csv", "-o", "out"],
    "measure stills again": ["measure", "stills", "-o", "out"],
    "measure grey clip": ["measure", "grey.dcm", "-o", "grey"],
    "measure colour clip": ["measure", "colour.dcm", "-o", "out"],
    "track": ["track", "mri.nii.gz", "-o", "out"],
    "report": ["report", "out"],
    **{f"export {kind}": ["export", "out", "--to", kind] for kind in ("masks", "excel", "slicer", "video")},
    "export dicom": ["export", "out", "--to", "dicom", "-o", "dicom"],
    "evaluate": ["evaluate", "out", "--masks", "truth"],
    "import bladderwall": "",
    "bw.read": "[frame.decode() is None for frame in bw.read('grey.dcm').frames()]",
    "bw.measure one still": "list(bw.measure('stills/0_0_transverse.dcm'))",
    "bw.measure grey clip": "bw.summarise(bw.measure('grey.dcm'))",
    "bw.volume": "bw.volume('stills/0_0_transverse.dcm', 'stills/0_0_sagittal.dcm')",
    "bw.track": "bw.track('mri.nii.gz')",
    "bw.Results.table": "list(bw.Results('out').table('frames'))",
}
"""A command's arguments, or a line of Python."""


def save_stills(work, subjects):
    people = [bw.simulate_views(seed) for seed in range(min(subjects, 5))]
    rows = ["file,subject,visit,view"]
    for folder in ("stills", "truth"):
        (work / folder).mkdir()
    for subject, visit in np.ndindex(subjects, 2):
        for view, scan in zip(("transverse", "sagittal"), people[subject % len(people)], strict=True):
            name, shift = f"{subject}_{visit}_{view}.dcm", (visit, subject // len(people))
            bw.save_ultrasound(path := work / "stills" / name, scan)
            save_as_jpeg(path, [np.roll(scan.pixels, shift, (0, 1))])
            cv2.imwrite(str(work / "truth" / f"{name}.png"), np.roll(scan.lumen, shift, (0, 1)) * np.uint8(255))
            rows.append(f"{name},P{subject},Visit {visit + 1},{view}")
    (work / "manifest.csv").write_text("\n".join(rows), encoding="utf-8")


def save_clips(work, count):
    scans = bw.simulate_clip(0, frames=10)
    for name, frames, tint in (("grey.dcm", count, None), ("colour.dcm", count // 10, (0.55, 0.8, 1.0))):
        bw.save_ultrasound(work / name, scans[:2], frame_time_s=1 / 30)
        pictures = [scan.pixels if tint is None else (scan.pixels[..., None] * tint).astype(np.uint8) for scan in scans]
        save_as_jpeg(work / name, (pictures[abs(frame % 18 - 9)] for frame in range(frames)))


def save_as_jpeg(path, pictures):
    """Give a DICOM file these frames, compressed as scanners do it, and an identifier of its own."""
    dataset, jpegs = pydicom.dcmread(path), []
    for picture in pictures:
        jpegs.append(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes())
    if picture.ndim == 3:
        dataset.SamplesPerPixel, dataset.PlanarConfiguration, dataset.PhotometricInterpretation = 3, 0, "YBR_FULL_422"
    dataset.file_meta.TransferSyntaxUID, dataset.SOPInstanceUID = JPEGBaseline8Bit, pydicom.uid.generate_uid()
    dataset.PixelData, dataset.NumberOfFrames = encapsulate(jpegs), len(jpegs)
    dataset.save_as(path, enforce_file_format=True)


def seconds(step, work):
    """On the clock, and on all processors together. Windows does not give the second."""
    python = ["-c", f"import bladderwall as bw; {step}"] if isinstance(step, str) else ["-m", "bladderwall", *step]
    started, before = time.perf_counter(), psutil.Process().cpu_times()
    done = subprocess.run([sys.executable, *python], cwd=work, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    after = psutil.Process().cpu_times()
    processor_s = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - started, processor_s


def clip_rate(path, clock_s):
    dataset = pydicom.dcmread(path)
    jpegs = list(generate_frames(dataset.PixelData, number_of_frames=dataset.NumberOfFrames))
    started = time.process_time()
    for jpeg in jpegs:
        cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    multiple = clock_s / (time.process_time() - started)
    size = f"{dataset.Columns} x {dataset.Rows}"
    return f"{len(jpegs) / clock_s:.0f} frames of {size} a second, {multiple:.2f} times one core's decoding"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--size", choices=SIZES)
    options = parser.parse_args()
    for size in [SIZES[options.size]] if options.size else SIZES.values():
        print(f"{4 * size.subjects} stills, {size.frames} frames, MRI of {size.slices} slices x {size.time_points}")
        with tempfile.TemporaryDirectory() as scratch:
            save_stills(work := Path(scratch), size.subjects)
            save_clips(work, size.frames)
            series = bw.simulate_study(
                0, slices=size.slices, slice_mm=96 / size.slices, time_points=size.time_points
            ).series
            bw.save_volume(work / "mri.nii.gz", series.voxels, series.affine)
            for name, step in STEPS.items():
                if any(word in name for word in options.words):
                    clock_s, processor_s = seconds(step, work)
                    print(f"  {name:<22}{clock_s:7.2f} s{processor_s:8.2f} s of processor time", flush=True)
                    if name == "measure grey clip":
                        print(f"    {clip_rate(work / 'grey.dcm', clock_s)}")


if __name__ == "__main__":
    main()
