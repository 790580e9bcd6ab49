"""The outlines that count, as masks on each input's own grid."""

import gzip
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bladderwall.contours.outlines import to_mask
from bladderwall.exports.destination import Destination, export_scans, short_enough
from bladderwall.mri.records import Study
from bladderwall.results.records import Layout, Scan
from bladderwall.results.store import Store
from bladderwall.ultrasound.records import FrameMeasurement

_NIFTI_ENDING = re.compile(r"(?<=[^/])\.nii(\.gz)?$", re.IGNORECASE)


def export_masks(results: Store, destination: Path | None = None) -> Path:
    """Write all masks but those of rejected scans. A frame with no bladder gets a black one; doubtful ones go apart."""
    stems = Counter(_stem(scan).casefold() for scan in results.scans() if scan.kind == "mri")

    def write(folder: Destination, scan: Scan) -> None:
        layout = scan.outcome.layout
        assert layout
        if scan.kind == "mri":
            name = short_enough(scan.file if stems[_stem(scan).casefold()] > 1 else _stem(scan))
            below = "doubtful/" if scan.status == "doubtful" else ""
            folder.write(f"{below}{name}.nii.gz", _nifti(results.study(scan), layout))
        else:
            _write_frames(folder, short_enough(scan.file), results.frames(scan), layout)

    return export_scans(results, "masks", destination, write, threaded=True)


def _stem(scan: Scan) -> str:
    """A study's name, less an ending that its mask's name would repeat."""
    return _NIFTI_ENDING.sub("", scan.file)


def _write_frames(folder: Destination, name: str, frames: Iterable[FrameMeasurement], layout: Layout) -> None:
    for frame, regions in groupby(frames, key=lambda measured: measured.frame):
        path, own = f"{name}.png" if layout.frame_count == 1 else f"{name}/{frame}.png", list(regions)
        candidates = [measured.candidate for measured in own if measured.candidate]
        if candidates:
            folder.write(f"doubtful/{path}", _png(candidates, layout))
        if not candidates or any(measured.outline is not None for measured in own):
            folder.write(path, _png(own, layout))


def _png(regions: Sequence[FrameMeasurement], layout: Layout) -> bytes:
    mask = np.zeros((layout.height, layout.width), np.uint8)
    for measured in regions:
        if measured.outline is not None:
            mask[to_mask(measured.outline, layout.height, layout.width)] = 255
    return cv2.imencode(".png", mask)[1].tobytes()


def _nifti(study: Study | None, layout: Layout) -> bytes:
    import nibabel

    shape = layout.frame_count, layout.slices or 1, layout.height, layout.width
    labels = study.tracking.labels if study else np.zeros(shape, np.uint8)
    image: Any = nibabel.Nifti1Image(labels.T, np.array(layout.affine))  # type: ignore[no-untyped-call]
    steps_s = np.diff((study and study.times_s) or ())
    even = steps_s.size > 0 and np.allclose(steps_s, steps_s[0], rtol=0.01)
    image.header.set_zooms((*image.header.get_zooms()[:3], steps_s[0] if even else 0))
    image.header.set_xyzt_units("mm", "sec" if even else "unknown")
    return gzip.compress(image.to_bytes(), 3, mtime=0)
