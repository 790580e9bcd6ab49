"""Small folders of simulated scans with their labels, as a user would hand them to `train`."""

from functools import cache

import cv2
import numpy as np

from bladderwall.simulation.files import save_volume
from bladderwall.simulation.mri import simulate_study
from bladderwall.simulation.ultrasound import simulate_still
from bladderwall.simulation.ultrasound_scanner import UltrasoundScanner

SCANNER = UltrasoundScanner(2.5, 50, 0.55, 140, 360, 0.5, 1.5, 1, 0, 55, 24, 1.2)


@cache
def still(seed):
    return simulate_still(seed, scanner=SCANNER)


def ultrasound_set(folder, count=6, *, each_subject=2):
    """images/K.png, masks/K.png and manifest.csv. Gives the arguments that name them."""
    lines = ["file,subject,mm_per_pixel"]
    for name in ("images", "masks"):
        (folder / name).mkdir()
    for seed in range(count):
        cv2.imwrite(str(folder / "images" / f"{seed}.png"), still(seed).pixels)
        cv2.imwrite(str(folder / "masks" / f"{seed}.png"), still(seed).lumen * np.uint8(255))
        lines.append(f"{seed}.png,Patient {seed // each_subject},{SCANNER.pixel_mm:.5f}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return [folder / "images", "--masks", folder / "masks", "--manifest", folder / "manifest.csv"]


def mri_set(folder, count=2):
    """studies/K.nii.gz and masks/K.nii.gz. Gives the simulated studies."""
    studies = [simulate_study(k, time_points=3, size=64, slices=14, pixel_mm=2.2, slice_mm=7) for k in range(count)]
    for seed, study in enumerate(studies):
        for name, array in (("studies", study.series.voxels), ("masks", np.minimum(study.labels, 2))):
            (folder / name).mkdir(exist_ok=True)
            save_volume(folder / name / f"study{seed}.nii.gz", array, study.series.affine)
    return studies


def wall_rows(scan, x):
    """Where a column of the picture first meets the wall's outer and inner edge, and the detrusor's."""
    rows = []
    for edge in scan.edges:
        start, end = edge, np.roll(edge, -1, axis=0)
        crosses = (start[:, 0] <= x) != (end[:, 0] <= x)
        start, step = start[crosses], (end - start)[crosses]
        rows.append(float((start[:, 1] + (x - start[:, 0]) * step[:, 1] / step[:, 0]).min()))
    return rows


def middle_x(scan):
    columns = np.flatnonzero(scan.lumen.any(axis=0))
    return int(columns[0] + columns[-1]) // 2
