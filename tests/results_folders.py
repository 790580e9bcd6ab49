"""Small simulated scans on disk, the results folders made from them, and their tables."""

import csv
from functools import cache

import cv2
import numpy as np
import openpyxl
import pytest

from bladderwall.batch.plan import Options
from bladderwall.batch.run import run_batch
from bladderwall.batch.workers import Event
from bladderwall.cli import main
from bladderwall.errors import ScanError
from bladderwall.simulation.files import save_ultrasound, save_volume
from bladderwall.simulation.mri import simulate_study
from bladderwall.simulation.ultrasound import simulate_clip, simulate_views

VOLUME_ML = 250.0
MANIFEST = """file,subject,visit,group,view,stage,start,site
transverse.dcm,p1,1,A,transverse,full,,north
sagittal.dcm,p1,1,A,sagittal,full,,north
clip.dcm,p2,1,B,,,,south
mri.nii.gz,p1,1,A,,,start.nii.gz,north
"""


@cache
def views():
    return simulate_views(1, volume_ml=VOLUME_ML)


@cache
def clip_frames():
    return simulate_clip(3, frames=4)


@cache
def mri_study():
    return simulate_study(0, time_points=3, size=64, slices=14, pixel_mm=2.2, slice_mm=7, wall_mm=6.5)


class InProcess:
    """Runs a batch's tasks here and now, which spares a test the start of a worker."""

    cores = 1

    def __init__(self):
        self.done = []

    def run(self, tasks):
        for task in tasks:
            self.done.append(task.source.name)
            updates = []
            try:
                result = task.run(updates.append)
            except ScanError as error:
                result = error
            yield from (Event(task, False, update) for update in updates)
            yield Event(task, True, result)


def run_here(paths, out, notify=None, **options):
    """Run a batch in this process, and give the names of the inputs that it had to work on."""
    runner = InProcess()
    run_batch(paths, out, Options(**options), notify=notify, workers=runner)
    return runner.done


def without_ruler(pixels):
    pixels = pixels.copy()
    pixels[:, -24:] = pixels[-1, -1]
    return pixels


def save_picture(path, variant=0):
    """A PNG of a bladder, with no scale and no ruler. Each variant has other pixels."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", np.roll(without_ruler(views()[0].pixels), variant, axis=1))[1].tobytes())
    return path


def save_mri(path, start_path, study=None):
    study = study or mri_study()
    start = np.zeros(study.labels.shape[1:], np.uint8)
    start[study.start.slice] = study.start.mask
    save_volume(path, study.series.voxels, study.series.affine)
    save_volume(start_path, start, study.series.affine)


def save_scans(folder):
    """folder/scans with a pair of views, a clip, a picture with no scale and an MRI study; and folder/manifest.csv."""
    scans = save_picture(folder / "scans" / "picture.png").parent
    save_ultrasound(scans / "transverse.dcm", views()[:1])
    save_ultrasound(scans / "sagittal.dcm", views()[1:])
    save_ultrasound(scans / "clip.dcm", clip_frames())
    save_mri(scans / "mri.nii.gz", folder / "start.nii.gz")
    (folder / "manifest.csv").write_text(MANIFEST)
    return scans


def measured_folder(folder):
    """folder/out, made from `save_scans`. A copy of `folder` works as well as the original."""
    run_batch([save_scans(folder)], folder / "out", Options(manifest=folder / "manifest.csv"), workers=InProcess())
    return folder / "out"


def table(out, name):
    with (out / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def by_file(out, name="files"):
    return {row["file"]: row for row in table(out, name)}


def scan_named(results, file):
    return next(scan for scan in results.scans() if scan.file == file)


def run_command(*arguments):
    """The exit status of a command run in this process."""
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code


def sheet_rows(path, title):
    headings, *rows = openpyxl.load_workbook(path)[title].values
    return [dict(zip(headings, row, strict=True)) for row in rows]
