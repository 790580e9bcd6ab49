"""An MRI exam in DICOM: which of its series can be tracked, and the voxels of the one chosen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from bladderwall.errors import ScanError
from bladderwall.reading.dicom.mri_flips import read_flip_series, split_flip_series
from bladderwall.reading.dicom.mri_planes import Plane, read_planes
from bladderwall.reading.dicom.mri_sequence import read_acquisition
from bladderwall.reading.dicom.mri_stacks import Arrangement, Stack, arrange, same_contrast, same_grid, stacks_of
from bladderwall.reading.dicom.pixels import Pixels
from bladderwall.reading.failures import blaming
from bladderwall.reading.storage import read_bytes
from bladderwall.scans import Series, VolumesTZYX
from bladderwall.vocabulary import Cause, Flag


@dataclass(frozen=True, eq=False)
class Exam:
    """The stacks of one DICOM study."""

    candidates: list[Stack]
    """The dynamic stacks or, if there are none, the static ones. The user's `series` counts them from 1."""
    others: list[Stack]
    for_t1: list[Plane]
    """The pictures at several flip angles."""

    def grid(self, series: str | None = None) -> Arrangement:
        """The only candidate, or the one numbered `series`. "1+2" joins two that are parts of one run."""
        numbers = [str(number) for number in range(1, len(self.candidates) + 1)]
        wanted = re.split(r"[\s+,;]+", series.strip()) if series else numbers
        if not set(wanted) <= set(numbers) or (series is None and len(numbers) > 1):
            listed = "; ".join(f"({n}) {stack.describe()}" for n, stack in zip(numbers, self.candidates, strict=True))
            problem = f'has no series "{series}". It holds' if series else f"holds {len(numbers)} series:"
            raise ScanError(
                f"{problem} {listed}. Choose one",
                Cause.SETTING if series else Cause.INCOMPLETE,
                advice="use --series N or the manifest's series column",
            )
        stacks = [self.candidates[int(number) - 1] for number in dict.fromkeys(wanted)]
        first = stacks[0].planes[0]
        if not all(same_contrast(first, stack.planes[0]) and same_grid(first, stack.planes[0]) for stack in stacks):
            raise ScanError(
                f"cannot join series {series}, which differ in sequence or geometry: choose one", Cause.SETTING
            )
        planes = [plane for stack in stacks for plane in stack.planes]
        for plane in planes:
            _pixels(plane)
        grid = arrange(Stack(planes))
        # The baseline may be among those left out, if the slices were moved after it.
        if any(same_contrast(first, stack.planes[0]) for stack in self.others):
            return replace(grid, flags=(*grid.flags, Flag.SIMILAR_SERIES_LEFT_OUT))
        return grid


def read_exam(files: Sequence[Path]) -> Exam:
    """Read every header, and no pixels."""
    planes: list[Plane] = []
    originals: dict[str, Path] = {}
    for file in files:
        with blaming(f"holds {file.name}, which"):
            own = read_planes(file)
            original = originals.setdefault(own[0].image_uid, file) if own else file
            if original == file or read_bytes(original) != read_bytes(file):
                planes += own
    if not planes:
        raise ScanError(
            "holds MRI pictures with no position in the patient: export the original series", Cause.INCOMPLETE
        )
    stacks, for_t1 = split_flip_series(stacks_of(planes))
    fit = [stack for stack in stacks if not stack.planes[0].unfit] or stacks
    candidates = [stack for stack in fit if stack.time_points > 1] or fit
    return Exam(candidates, [stack for stack in stacks if stack not in candidates], for_t1)


def read_mri_dicom(files: Sequence[Path], name: str, series: str | None) -> Series:
    """Decode the chosen stack, with every picture rescaled to the same units."""
    grid = (exam := read_exam(files)).grid(series)
    if unfit := grid.planes[0][0].unfit:
        raise ScanError(f"holds only {unfit}, which cannot show enhancement: add the dynamic series", Cause.UNSUPPORTED)
    first = grid.planes[0][0]
    found = Series(name, _decode(grid), grid.affine, grid.times_s, grid.flags, acquisition=read_acquisition(first))
    flips = cache(partial(read_flip_series, exam.for_t1, first, found, _decode))
    return replace(found, t1_source=flips) if exam.for_t1 else found


def _decode(grid: Arrangement) -> VolumesTZYX:
    has_slope = {bool(plane.philips_slope) for volume in grid.planes for plane in volume}
    if len(has_slope) > 1:
        raise ScanError(
            "has Philips' scale slope in only some pictures, so they cannot be compared: export it again",
            Cause.INCOMPLETE,
        )
    voxels = np.empty(grid.shape, np.float32)
    for volume, planes in zip(voxels, grid.planes, strict=True):
        for picture, plane in zip(volume, planes, strict=True):
            with blaming(f"holds {plane.path.name}, which"):
                picture[:] = _pixels(plane).decode(plane.frame) * plane.slope + plane.intercept
            if plane.philips_slope:
                # Philips' displayed values are scaled for each series; these are the values before that.
                picture /= plane.slope * plane.philips_slope
    return voxels


def _pixels(plane: Plane) -> Pixels:
    if isinstance(plane.pixels, ScanError):
        raise ScanError(f"holds {plane.path.name}, which {plane.pixels}", plane.pixels.cause)
    return plane.pixels
