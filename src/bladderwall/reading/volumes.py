"""An MRI study in NIfTI or NRRD, as one 4D file or a 3D file for each time point. Voxels are read when asked for."""

import bz2
import gzip
import io
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bladderwall.errors import NotAScanError, ScanError
from bladderwall.reading.failures import blaming, check_volumes, decoding
from bladderwall.reading.formats import identify
from bladderwall.reading.nrrd_header import read_nrrd_header
from bladderwall.reading.ordering import in_time_order, listed, names_tell_times
from bladderwall.reading.segments import Segment, painted, segments_in
from bladderwall.reading.sequences import are_one_sequence, read_sidecars
from bladderwall.reading.storage import open_file, size_of
from bladderwall.scans import Affine44, Series
from bladderwall.vocabulary import Cause, Flag

_MM = {"meter": 1000.0, "m": 1000.0, "cm": 10.0, "micron": 0.001, "um": 0.001}
_SECONDS = {"sec": 1.0, "s": 1.0, "msec": 1e-3, "ms": 1e-3, "usec": 1e-6, "min": 60.0}
_SHORTEST_STEP_S = 0.1
"""Converters write a gradient echo's repetition time, a few milliseconds, as the step between volumes."""
_MOST_DEFLATION = 1032
_SAME_PLACE_VOXELS = 0.5
"""A qform is stored less exactly than an sform."""
_TO_RAS = {
    "right-anterior-superior": (1, 1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "RAS": (1, 1, 1),
    "LAS": (-1, 1, 1),
}


@dataclass(frozen=True, eq=False)
class VolumeFile:
    """A 3D or 4D file, with its affine in RAS millimetres."""

    shape: tuple[int, int, int]
    """Slices, rows, columns."""
    time_points: int
    affine: Affine44
    times_s: tuple[float, ...] | None
    flags: tuple[str, ...]
    volumes: Callable[[], Iterator[NDArray[Any]]]
    """Each time point in turn."""
    segments: tuple[Segment, ...] = ()
    """Those of a 3D Slicer segmentation."""
    qform: Affine44 | None = None
    """As in `Series`."""

    def __post_init__(self) -> None:
        check_volumes(*self.shape[::-1], self.time_points)
        if not np.isfinite(self.affine).all() or not abs(np.linalg.det(self.affine)) > 1e-9:
            raise ScanError("is damaged: its header gives its voxels no size; export it again", Cause.DAMAGED)

    def shares_grid(self, other: "VolumeFile") -> bool:
        return self.shape == other.shape and np.allclose(self.affine, other.affine, atol=0.01)

    def is_mask(self) -> bool:
        """Whether it holds a few labels on a background of zeros, and not a signal."""
        has_labels = False
        for volume in self.volumes():
            labels = np.unique(volume[volume != 0])
            is_labels = len(labels) <= 1 or set(labels.tolist()) <= set(range(16))
            if not is_labels or volume.all():
                return False
            has_labels |= len(labels) > 0
        return has_labels


def open_volume(path: Path, values: Mapping[Segment, int] | None = None) -> VolumeFile:
    """Read the header. Of a Slicer segmentation, only the segments in `values` are read, each at its value there."""
    if (kind := identify(path)) not in ("nifti", "nrrd"):
        raise NotAScanError("is not a NIfTI or NRRD file")
    return _nrrd(path, values) if kind == "nrrd" else _nifti(path)


def _times(values: list[float], count: int) -> tuple[float, ...] | None:
    """A step of exactly one second is what ITK and Slicer write when nobody has set one."""
    if not (len(values) == count > 1 and np.isfinite(values).all()):
        return None
    steps = np.diff(values)
    is_sound = steps.min() >= _SHORTEST_STEP_S and (steps != 1).any()
    return tuple(round(value - values[0], 4) for value in values) if is_sound else None


@contextmanager
def _nifti_image(path: Path) -> Iterator[Any]:
    """nibabel's own `load` goes by the extension."""
    import nibabel

    logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)  # it prints each field that it repairs
    with open_file(path) as raw, decoding():
        is_packed = raw.read(2) == b"\x1f\x8b"
        raw.seek(0)
        file: Any = gzip.GzipFile(fileobj=raw) if is_packed else raw
        kind: Any = nibabel.Nifti2Image if file.read(8)[4:] == b"n+2\0" else nibabel.Nifti1Image
        file.seek(0)
        image: Any = kind.from_file_map(kind.make_file_map({"image": file}), mmap=False)
        claimed = math.prod(image.shape) * image.get_data_dtype().itemsize
        columns, rows, slices = (*image.shape, 1, 1)[:3]
        check_volumes(columns, rows, slices, math.prod(image.shape[3:]))
        if claimed + image.dataobj.offset > size_of(path) * (_MOST_DEFLATION if is_packed else 1):
            raise ScanError(
                "is truncated: it is too short for the voxels in its header; export or copy it again", Cause.DAMAGED
            )
        yield image


def _nifti(path: Path) -> VolumeFile:
    with _nifti_image(path) as image:
        header, shape = image.header, image.shape
        space_unit, time_unit = header.get_xyzt_units()
        to_mm = np.diag([*[_MM.get(space_unit, 1.0)] * 3, 1.0])
        affine = to_mm @ header.get_best_affine()
    if header.get_data_dtype().kind not in "iuf" or sum(size > 1 for size in shape[3:]) > 1:
        raise ScanError(
            "holds colour, complex or 5D voxels, which are not supported: export the magnitude in 4D", Cause.UNSUPPORTED
        )
    columns, rows, slices = (*shape, 1, 1)[:3]
    count = math.prod(shape[3:])
    qform = _other_qform(header, to_mm, (columns, rows, slices))
    step_s = float(header["pixdim"][4]) * _SECONDS.get(time_unit, 0.0)

    def volumes() -> Iterator[NDArray[Any]]:
        with _nifti_image(path) as image:
            voxels = image.dataobj.reshape((columns, rows, slices, count))
            for index in range(count):
                yield voxels[..., index].T

    flags: tuple[str, ...] = () if header["sform_code"] or header["qform_code"] else (Flag.ORIENTATION_UNKNOWN,)
    times_s = _times([index * step_s for index in range(count)], count)
    if qform is not None:
        flags = (Flag.TWO_POSITIONS,)
    return VolumeFile((slices, rows, columns), count, affine, times_s, flags, volumes, qform=qform)


def _other_qform(header: Any, to_mm: Affine44, size: tuple[int, int, int]) -> Affine44 | None:
    """The qform, if there is an sform too and some voxel lies elsewhere by it."""
    with suppress(Exception):  # nibabel refuses an unsound qform in several ways, and then no program drew by it
        qform, sform = header.get_qform(), header.get_sform()
        reach = abs(np.linalg.inv(qform) @ sform - np.eye(4))[:3] @ (*size, 1)
        if header["sform_code"] and header["qform_code"] and reach.max() > _SAME_PLACE_VOXELS:
            return np.asarray(to_mm @ qform)
    return None


@decoding()
def _nrrd(path: Path, values: Mapping[Segment, int] | None) -> VolumeFile:
    import nrrd

    with open_file(path) as file:
        header, voxels_at = read_nrrd_header(file), file.tell()
    sizes = [int(size) for size in header["sizes"]]
    if len(sizes) not in (3, 4) or {"data file", "datafile"} & set(header):
        raise ScanError("is not a 3D or 4D NRRD with its voxels in the same file: save it as one", Cause.UNSUPPORTED)
    if "space directions" in header:
        directions = np.array(header["space directions"], float)
    elif "spacings" in header:
        directions = np.diag(np.array(header["spacings"], float))
    else:
        raise ScanError("does not say how large its voxels are: export it again", Cause.DAMAGED)
    kinds = header.get("kinds") or ["domain"] * len(sizes)
    others = [a for a, kind in enumerate(kinds) if kind not in ("domain", "space") or np.isnan(directions[a]).any()]
    time_axis = (others or [3])[0] if len(sizes) == 4 else None
    space = [axis for axis in range(len(sizes)) if axis != time_axis]
    affine = np.eye(4)
    affine[:3, :3] = directions[np.ix_(space, [0, 1, 2] if "space directions" in header else space)].T
    affine[:3, 3] = header.get("space origin", np.zeros(3))[:3]
    # ITK, which writes most NRRD files, means LPS where it names no space.
    signs = _TO_RAS.get(header.get("space", "").removesuffix("-time"), (-1, -1, 1))
    affine[:3] *= np.array(signs)[:, None] * _MM.get(header.get("space units", ["mm"])[0], 1.0)
    # Slicer stores segments that overlap as layers, where a series would have its time points.
    segments = segments_in(header)
    is_layered = bool(segments)
    count = 1 if time_axis is None else sizes[time_axis]
    columns, rows, slices = (sizes[axis] for axis in space)
    check_volumes(columns, rows, slices, count)

    def volumes() -> Iterator[NDArray[Any]]:
        with open_file(path) as file, decoding():
            file.seek(voxels_at)
            _check_unpacked(file, header["encoding"], 8 * math.prod(sizes))
            voxels = nrrd.read_data(header, io.BytesIO(file.read()))  # any other file it reads by its descriptor
        stack = voxels.T[None] if time_axis is None else np.moveaxis(voxels, time_axis, 3).T
        if values:
            yield painted(stack, values)
        else:
            yield from stack.max(axis=0, keepdims=True) if is_layered else stack

    times_s = None if time_axis is None or is_layered else _times(_nrrd_times(header, time_axis, count), count)
    flags = () if "space directions" in header else (Flag.ORIENTATION_UNKNOWN,)
    return VolumeFile((slices, rows, columns), 1 if is_layered else count, affine, times_s, flags, volumes, segments)


def _nrrd_times(header: dict[str, Any], axis: int, count: int) -> list[float]:
    """Times as a Slicer multivolume, a Slicer sequence or a plain time axis states them, if it gives their unit."""
    if labels := header.get("MultiVolume.FrameLabels"):
        values, unit = labels.split(","), header.get("MultiVolume.FrameIdentifyingDICOMTagUnits", "")
    else:
        unit = (header.get("units") or [""] * 4)[axis]
        step = header.get("spacings", np.full(4, np.nan))[axis]
        values = header.get(f"axis {axis} index values", "").split() or np.arange(count) * step
    return [float(value) * _SECONDS[unit] for value in values] if unit in _SECONDS else []


def _check_unpacked(file: Any, encoding: str, most_bytes: int) -> None:
    """pynrrd unpacks all that follows the header, however much that is."""
    start = file.tell()
    if encoding in ("gzip", "gz", "bzip2", "bz2"):
        with gzip.open(file) if encoding.startswith("g") else bz2.open(file) as unpacked:
            if unpacked.seek(most_bytes + 1) > most_bytes:
                raise ScanError(
                    "is damaged: it unpacks to more voxels than its header says; export it again", Cause.DAMAGED
                )
    file.seek(start)


def open_study(files: Sequence[Path]) -> VolumeFile:
    """The study's headers, as if it were one 4D file."""
    if len(files) == 1:
        study = open_volume(files[0])
        if study.is_mask():
            raise NotAScanError("is a mask, not a scan")
    else:
        study = _joined(in_time_order(files))
    is_untimed = study.time_points > 1 and study.times_s is None
    return replace(study, flags=(*study.flags, Flag.TIMES_UNKNOWN)) if is_untimed else study


def holds_mask(path: Path) -> bool:
    """Whether `path` is a sound NIfTI or NRRD file of labels."""
    try:
        with blaming(path.name):
            return open_volume(path).is_mask()
    except ScanError:
        return False


def read_volumes(files: Sequence[Path], name: str) -> Series:
    """Read the voxels, one time point at a time."""
    study = open_study(files)
    voxels = np.empty((study.time_points, *study.shape), np.float32)
    for target, volume in zip(voxels, study.volumes(), strict=True):
        target[:] = volume
        target[~np.isfinite(target)] = 0
    return Series(name, voxels, study.affine, study.times_s, study.flags, study.qform, read_sidecars(files))


def _joined(files: Sequence[Path]) -> VolumeFile:
    parts = []
    for file in files:
        with blaming(f"holds {file.name}, which"):
            parts.append(open_volume(file))
    # Two sequences show one anatomy on one grid too, and their difference would pass for enhancement.
    if not (are_one_sequence(files) or names_tell_times(files)):
        raise ScanError(
            f"holds volumes that may be time points or different sequences ({listed(files)}): name time points "
            "t0, t1 and so on, and give each sequence its own folder",
            Cause.INCOMPLETE,
        )

    def volumes() -> Iterator[NDArray[Any]]:
        for file, part in zip(files, parts, strict=True):
            with blaming(f"holds {file.name}, which"):
                yield from part.volumes()

    return replace(parts[0], time_points=len(parts), flags=(*parts[0].flags, Flag.ORDER_ASSUMED), volumes=volumes)
