"""A small simulated study, measured from its files just as a real one would be."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from bladderwall.batch.measuring import Summary
from bladderwall.batch.plan import DEMO_SETTING, Options
from bladderwall.batch.run import run_batch
from bladderwall.batch.workers import usable_cores
from bladderwall.errors import UsageError
from bladderwall.reports.writing import report
from bladderwall.results.store import Store
from bladderwall.simulation.files import save_ultrasound, save_volume
from bladderwall.simulation.mri import simulate_study
from bladderwall.simulation.ultrasound import simulate_clip, simulate_views
from bladderwall.tables.spreadsheet import Row, write_csv
from bladderwall.vocabulary import Notify, Progress

_COLUMNS = ("File name", "Patient ID", "Visit", "Group", "Plane", "Stage", "mm/px", "Age", "start", "times_s")
_VISITS = ("Baseline", "Week 12")
_LATER_WALL = {"Placebo": 1.0, "Treatment": 0.75}
"""The wall's bulk at the second visit, as a share of the first."""
_SUBJECTS = 6
_WALL_AT_300_ML_MM = 3.0


def demo(
    out: Path | str = "bladderwall-demo", *, progress: Progress | None = None, notify: Notify | None = None
) -> Summary:
    """Simulate a study of two groups at two visits, with a clip and an MRI study; measure it; and write the report.

    Args:
        out: The results folder, which also gets the scans and their manifest.
        progress: Given the steps done and their number.
        notify: Given a line for each thing worth saying.

    Example:
        >>> bw.demo("demo").statuses
    """

    def phase(number: int) -> Progress:
        return lambda done, total: progress(number + done / total, 3) if progress else None

    scans, manifest = _simulate_scans(Path(out), phase(0))
    if notify:
        notify(f"Simulated scans: {scans.resolve()}")
    summary = run_batch(scans, out, Options(manifest=manifest), progress=phase(1), notify=notify)
    report(out, covariates="Age", progress=phase(2))
    return summary


def _simulate_scans(out: Path, progress: Progress) -> tuple[Path, Path]:
    """Make `out` a results folder with simulated scans inside it, and give their folder and their manifest."""
    with Store(out, create=True) as results:
        if results.scans() and not results.setting(DEMO_SETTING, bool):
            raise UsageError(f"{out} holds real results, which simulated ones must not join: name a new folder")
        results.remember(DEMO_SETTING, True)
    folder = out / "scans"
    folder.mkdir(exist_ok=True)
    rows: list[Row] = []
    with ThreadPoolExecutor(usable_cores()) as pool:
        clip, study = pool.submit(_simulate_clip, folder), pool.submit(_simulate_study, folder)
        subjects = pool.map(lambda number: list(_simulate_subject(folder, number)), range(1, _SUBJECTS + 1))
        for done, subject in enumerate(subjects, 1):
            rows += subject
            progress(done, _SUBJECTS)
    first = {name: rows[0][name] for name in ("Patient ID", "Visit", "Group")}
    write_csv(out / "manifest.csv", _COLUMNS, [*rows, clip.result(), first | study.result()])
    return folder, out / "manifest.csv"


def _simulate_clip(folder: Path) -> Row:
    frames = simulate_clip(12, probe="linear", frames=86, frame_time_s=1.0, swing_mm=0.4)
    save_ultrasound(folder / "clip.dcm", frames, frame_time_s=1.0)
    return {"File name": "clip.dcm"}


def _simulate_study(folder: Path) -> Row:
    study = simulate_study(0, time_points=6, wall_mm=4)
    series, start = study.series, np.zeros(study.labels.shape[1:], np.uint8)
    start[study.start.slice] = study.start.mask
    save_volume(folder / "mri.nii.gz", series.voxels, series.affine)
    save_volume(folder.parent / "start.nii.gz", start, series.affine)
    times_s = " ".join(f"{time_s:g}" for time_s in series.times_s or ())
    return {"File name": "mri.nii.gz", "start": "start.nii.gz", "times_s": times_s}


def _simulate_subject(folder: Path, number: int) -> Iterator[Row]:
    """Two views before and after voiding, at each visit. The wall keeps its bulk, so it thins as the bladder fills."""
    random, group = np.random.default_rng(number), list(_LATER_WALL)[number % 2]
    age = int(random.integers(45, 80))
    wall_mm = _WALL_AT_300_ML_MM * (1 + (age - 60) / 100 + random.normal(0, 0.05))
    for visit, bulk in zip(_VISITS, (1.0, _LATER_WALL[group]), strict=True):
        volumes_ml = {"Pre-void": random.uniform(280, 330), "Post-void": bulk**2 * random.uniform(130, 170)}
        for stage, volume_ml in volumes_ml.items():
            views = simulate_views(number, volume_ml=volume_ml, wall_mm=bulk * wall_mm * (300 / volume_ml) ** (2 / 3))
            for view, scan in zip(("transverse", "sagittal"), views, strict=True):
                name = f"P{number} {visit} {stage} {view}.jpg".lower().replace(" ", "_")
                Image.fromarray(scan.pixels).save(folder / name, quality=92)
                cells = (name, f"P{number}", visit, group, view, stage, scan.scale.x_mm, age)
                yield dict(zip(_COLUMNS, cells, strict=False))
