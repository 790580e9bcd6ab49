"""Volumes, labels and markups that open aligned in 3D Slicer, in a folder for each scan under its study code."""

import io
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import DTypeLike, NDArray

from bladderwall.contours.outlines import from_mask, resample, to_mask
from bladderwall.exports.destination import Destination, export_scans, thread_count
from bladderwall.results.records import Scan
from bladderwall.results.sources import open_clip, open_series
from bladderwall.results.store import Store
from bladderwall.scale import Scale
from bladderwall.scans import Affine44, Clip, Frame, GreyHW, PointsN2, Region
from bladderwall.ultrasound.measuring import in_order
from bladderwall.ultrasound.privacy import echoes_only
from bladderwall.ultrasound.records import FrameMeasurement
from bladderwall.ultrasound.timeseries import frame_merit
from bladderwall.vocabulary import Notify

_SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
"""Slicer tells the format's version from this text, and does not fetch it."""
_CONTROL_POINTS = 32
_GZIP = 16 + zlib.MAX_WBITS


def export_slicer(results: Store, destination: Path | None = None, notify: Notify | None = None) -> Path:
    """Write every scan that shows a bladder and was not rejected."""

    def write(folder: Destination, scan: Scan) -> None:
        if scan.kind == "mri":
            _write_study(folder, results, scan)
            return
        clip = open_clip(results, scan)
        for index in range(len(clip.regions)):
            frames = [measured for measured in results.frames(scan) if measured.region == index]
            _write_region(folder, f"{scan.code}/{scan.code}-region{index}", clip, clip.regions[index], frames)

    return export_scans(results, "slicer", destination, write, notify, threaded=True)


def _write_study(folder: Destination, results: Store, scan: Scan) -> None:
    """A file for each time point, since Slicer opens 3D NIfTI everywhere and 4D only through a module."""
    series, study = open_series(results, scan), results.study(scan)
    assert study
    for time, (voxels, labels) in enumerate(zip(series.voxels, study.tracking.labels, strict=True)):
        stem = f"{scan.code}/{scan.code}-t{time:03d}"
        _write_volume(folder, f"{stem}.nii.gz", voxels, voxels.shape, np.float32, series.affine)
        _write_volume(folder, f"{stem}-label.nii.gz", labels, labels.shape, np.uint8, series.affine)
        curves = [
            _markup("ClosedCurve", f"bladder slice {index}", outline, index, series.affine)
            for index, picture in enumerate(labels)
            if (outline := from_mask(picture > 0, _CONTROL_POINTS)) is not None
        ]
        _write_markups(folder, f"{stem}.mrk.json", curves)


def _write_region(
    folder: Destination, stem: str, clip: Clip, region: Region, frames: Sequence[FrameMeasurement]
) -> None:
    """A clip's frames are the slices of one volume, and its markups are those of the best frame."""
    shown = {measured.frame: measured for measured in frames if measured.outline is not None}
    if not shown:
        return
    scales = {region.at(index).scale for index in shown}
    one_scale = scales.pop() if len(scales) == 1 else None
    scale = one_scale or Scale(1.0, clip.pixel_aspect)
    stem += "" if one_scale else "-pixels-not-mm"
    # Rows run to the patient's left and columns to the back, which Slicer's axial view shows upright.
    affine = np.diag([-scale.x_mm, -scale.y_mm, 1.0, 1.0])
    shape = clip.frame_count, clip.height, clip.width

    def picture(frame: Frame) -> GreyHW:
        return echoes_only(frame.decode(), [(region, shown.get(frame.index))])

    def labels() -> Iterator[NDArray[Any]]:
        for index in range(clip.frame_count):
            outline = shown[index].outline if index in shown else None
            yield np.zeros(shape[1:], np.uint8) if outline is None else to_mask(outline, *shape[1:])

    with ThreadPoolExecutor(threads := thread_count()) as pool:
        pictures = in_order(picture, clip.frames(), pool if clip.frame_count > 1 else None, 2 * threads)
        _write_volume(folder, f"{stem}.nii.gz", pictures, shape, np.uint8, affine)
    _write_volume(folder, f"{stem}-label.nii.gz", labels(), shape, np.uint8, affine)
    best = max(shown.values(), key=frame_merit)
    assert best.outline is not None
    markups = [_markup("ClosedCurve", "lumen", resample(best.outline, _CONTROL_POINTS), best.frame, affine)]
    for side, site in zip(("left", "middle", "right"), best.wall.sites if best.wall else (), strict=False):
        for name, ends in (("wall", site.wall), ("detrusor", site.detrusor)) if site else ():
            if ends is not None:
                markups.append(_markup("Line", f"{name} {side}", ends, best.frame, affine))
    _write_markups(folder, f"{stem}.mrk.json", markups)


def _write_volume(
    folder: Destination,
    name: str,
    slices: Iterable[NDArray[Any]],
    shape: tuple[int, ...],
    dtype: DTypeLike,
    affine: Affine44,
) -> None:
    """Slice by slice, so that a long clip is never in memory."""
    header: Any = (nibabel.Nifti1Header if max(shape) < 2**15 else nibabel.Nifti2Header)()  # type: ignore[no-untyped-call]
    header.set_data_shape(shape[::-1])
    header.set_data_dtype(dtype)
    header.set_xyzt_units("mm")
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    header.write_to(start := io.BytesIO())
    # Speckle never repeats, so it is faster to look only for runs.
    packer = zlib.compressobj(1, wbits=_GZIP, strategy=zlib.Z_RLE if dtype is np.uint8 else zlib.Z_DEFAULT_STRATEGY)
    with folder.writing(name) as path, path.open("wb") as file:
        file.write(packer.compress(start.getvalue()))
        file.writelines(packer.compress(np.asarray(picture, dtype).tobytes()) for picture in slices)
        file.write(packer.flush())


def _markup(kind: str, name: str, points: PointsN2, index: int, affine: Affine44) -> dict[str, Any]:
    voxels = np.column_stack([points, np.full(len(points), index), np.ones(len(points))])
    positions = (voxels @ affine[:3].T * (-1, -1, 1)).round(4).tolist()
    return {
        "type": kind,
        "name": name,
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "controlPoints": [{"position": position, "positionStatus": "defined"} for position in positions],
    }


def _write_markups(folder: Destination, name: str, markups: list[dict[str, Any]]) -> None:
    if markups:
        folder.write(name, json.dumps({"@schema": _SCHEMA, "markups": markups}).encode())
