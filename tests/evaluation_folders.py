"""Results folders whose values are known exactly, for testing `evaluate`."""

import cv2
import numpy as np
import pytest
from results_folders import run_command, table

from bladderwall.labels import Labels
from bladderwall.methods import Provenance
from bladderwall.reading.inputs import find_inputs
from bladderwall.results.encoding import pack_frame
from bladderwall.results.records import Given, Layout, Outcome, Scan
from bladderwall.results.sources import describe
from bladderwall.results.store import Store
from bladderwall.scale import Scale
from bladderwall.scans import Box, Region
from bladderwall.ultrasound.records import Caliper, FrameMeasurement, Wall

HEIGHT, WIDTH, SCALE = 80, 100, Scale(0.5, 0.25)


def box_outline(left=20, right=60):
    """Encloses rows 20 to 59 and these columns, `right` excluded."""
    return np.array([[left, 20], [right, 20], [right, 60], [left, 60]], np.float32) - 0.5


def save_mask(path, left=20, right=60, value=255, shape=(HEIGHT, WIDTH)):
    mask = np.zeros(shape, np.uint8)
    mask[20:60, left:right] = value
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), mask)


def measured(bwt_mm, outline=None, frame=0, region=0):
    """A frame with a bladder and this wall; with False, one with no bladder."""
    if bwt_mm is False:
        return FrameMeasurement(region, frame, None, None, None, None, None, 1.0)
    outline = box_outline() if outline is None else outline
    site = Caliper(outline[:2], bwt_mm)
    wall = Wall(bwt_mm, 0.1, None, None, 20.0, (None, site, None), outline[:2], outline[:2]) if bwt_mm else None
    area_px = cv2.contourArea(outline)
    return FrameMeasurement(region, frame, None, outline, area_px, area_px * SCALE.x_mm * SCALE.y_mm, wall, 1.0)


def make_folder(out, scans, *, labels=None, provenance=None):
    """`scans` gives each file's frames, or None for one that failed. The pictures go to `scans` beside `out`."""
    folder = out.parent / "scans"
    for number, name in enumerate(scans):
        if not (folder / name).exists():
            save_mask(folder / name, value=100 + number)
    inputs = {found.name: found for found in find_inputs([folder])}
    with Store(out, create=True) as results, results.changing():
        for name, frames in scans.items():
            outcome = Outcome("failed")
            if frames:
                count = 1 + max(each.region for each in frames)
                boxes = [Box(k * WIDTH // count, 0, (k + 1) * WIDTH // count, HEIGHT) for k in range(count)]
                layout = Layout(
                    WIDTH, HEIGHT, len(frames) // count, tuple(Region(box, SCALE, "option") for box in boxes)
                )
                made = provenance or Provenance("1", "auto", {})
                outcome = Outcome(
                    "ok", layout=layout, provenance=made, values=results.values.new(frames=map(pack_frame, frames))
                )
            given = Given(labels[name] if labels else Labels(subject=name.split(".")[0].upper()))
            results.save(Scan(0, name, "ultrasound", describe(inputs[name], results.folder), given, outcome))
    return out


def run(*arguments):
    """The exit status of `bladderwall evaluate`."""
    return run_command("evaluate", *arguments)


def rows(path, **wanted):
    return [row for row in table(path.parent, path.stem) if wanted.items() <= row.items()]


def numbers(path, *columns, **wanted):
    """Some columns of the one row that matches."""
    [row] = rows(path, **wanted)
    return pytest.approx([float(row[column]) for column in columns], abs=1e-4)
