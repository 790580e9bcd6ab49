"""Results folders that hold one small MRI study, and the ways in which a run can leave it."""

from dataclasses import replace

import made_files
import numpy as np
from results_folders import mri_study, run_here, save_mri, table

from bladderwall.contours.outlines import from_mask
from bladderwall.mri.enhancement import measure_enhancement
from bladderwall.mri.records import Tracking
from bladderwall.results.database import Tracked
from bladderwall.results.sources import open_series
from bladderwall.results.store import Store
from bladderwall.simulation.files import save_volume

MUSCLE = np.array([(1.5, 25.5), (7.5, 25.5), (7.5, 35.5), (1.5, 35.5)])


def tracked_folder(folder, time_points=3):
    """folder/out, with the study tracked from its start outline."""
    scan, series = folder / "scans" / "mri.nii.gz", mri_study().series
    scan.parent.mkdir()
    save_mri(scan, folder / "start.nii.gz")
    save_volume(scan, series.voxels[:time_points], series.affine)
    run_here([scan.parent], folder / "out", start=folder / "start.nii.gz")
    return folder / "out"


def exam_folder(folder):
    """folder/out, with a DICOM exam whose two series are the study and its middle slices."""
    for number, voxels in enumerate((mri_study().series.voxels, mri_study().series.voxels[:2, 2:-2]), 1):
        own = {"SeriesInstanceUID": f"1.2.8.{number}", "SeriesNumber": number, "SeriesDescription": f"run {number}"}
        for time, index in np.ndindex(voxels.shape[:2]):
            pixels = (4000 * voxels[time, index] / voxels.max()).clip(0).astype(np.uint16)
            elements = own | {"PixelSpacing": [2.2, 2.2], "RepetitionTime": 5 * number**3}
            picture = made_files.mri_picture(time, index, pixels, step_mm=7, **elements)
            made_files.save(picture, folder / "scans" / "exam" / f"{number}-{time}-{index}.dcm")
    run_here([folder / "scans"], folder / "out")
    return folder / "out"


def found_unaided(out, status):
    """Put in a result as a search with no outline could leave it: the bladder, a thing in the corner, or nothing."""
    with Store(out) as results, results.changing():
        [scan] = results.scans()
        labels = np.zeros_like(mri_study().labels)
        if status == "ok":
            labels = mri_study().labels
        elif status == "doubtful":
            labels[..., :16, :16] = mri_study().labels[..., ::4, ::4]
        confidence = np.where(labels.any(axis=(2, 3)), np.float32(0.9), np.float32(np.nan))
        tracking = Tracking(labels, confidence, "auto", {}, status=status)
        study = measure_enhancement(open_series(results, scan), tracking)
        values = results.values.new(tracked=Tracked((), study))
        results.save(replace(scan, automatic=replace(scan.automatic, status=status, values=values)))


def true_edge(time_point, index, points=24, label=None):
    labels = mri_study().labels[time_point, index]
    return from_mask(labels == label if label else labels > 0, points)


def curve(out, region, column="volume_ml"):
    return [float(row[column] or "nan") for row in table(out, "curves") if row["region"] == region]
