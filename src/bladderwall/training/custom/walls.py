"""A front wall's label from the few places at which somebody measured it, in review or in a table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bladderwall.annotations.catalogue import Catalogue
from bladderwall.annotations.masks import read_lumen
from bladderwall.annotations.tables import PLACE_COLUMNS, frame_of, reader_of, region_of, scan_of
from bladderwall.contours.outlines import from_mask
from bladderwall.errors import UsageError
from bladderwall.labels import reader_key
from bladderwall.reading.tables import InputRow, read_table
from bladderwall.results.records import Scan
from bladderwall.scale import Scale
from bladderwall.scans import GreyHW, MaskHW, PointsN2
from bladderwall.training.custom.cases import Case, masked_scans, picture_case, pictures
from bladderwall.training.custom.request import TrainingData, Unmasked
from bladderwall.training.examples import Example, WallLabel
from bladderwall.ultrasound.records import Caliper
from bladderwall.ultrasound.strip import OUTLINE_ROW, ROW_MM, ROWS, front_strip
from bladderwall.ultrasound.wall import THICKEST_MM

_REACH_MM = 2.0
"""A lone site stands for this much wall on either side."""
_ROOM_MM = 1.0

_WALL, _DETRUSOR = ("outer_y", "inner_y"), ("detrusor_outer_y", "detrusor_inner_y")
_COLUMNS = (*PLACE_COLUMNS, *_WALL, *_DETRUSOR, "bwt_mm", "no_wall")
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


@dataclass(frozen=True, eq=False)
class Front:
    """The front of a lumen's outline. Places and directions are complex numbers, in mm."""

    places: np.typing.NDArray[np.complex64]
    inward: np.typing.NDArray[np.complex64]
    middle: int
    scale: Scale

    @classmethod
    def of(cls, outline: PointsN2, scale: Scale) -> Self:
        strip, size = front_strip(outline, scale).front_only(), np.array([scale.x_mm, 1j * scale.y_mm])
        return cls(strip.origins @ size, strip.steps @ size / ROW_MM, strip.middle, scale)

    def caliper(self, bwt_mm: float) -> Caliper:
        """A thickness laid off outwards from the outline, at the middle of the bladder's width."""
        inner = self.places[self.middle]
        return Caliper(self._pixels(np.array([inner - bwt_mm * self.inward[self.middle], inner])), bwt_mm)

    def across_mm(self, ends: PointsN2) -> float:
        """How far apart two points are, square to the wall."""
        return float((np.diff(self._mm(ends))[0] / self.inward[self._column(ends)]).real)

    def holds(self, ends: PointsN2) -> bool:
        """Whether a caliper lies within the strip that the wall model looks at."""
        column = self._column(ends)
        local = (self._mm(ends) - self.places[column]) / self.inward[column]
        rows = OUTLINE_ROW + local.real / ROW_MM
        return bool(abs(local.imag.mean()) <= _ROOM_MM and rows.min() >= 0 and rows.max() < ROWS)

    def label(self, sites: Sequence[Caliper]) -> WallLabel:
        """Edges through the sites, each turned square to the outline. No sites: no wall can be made out."""
        sites = sorted({self._column(site.wall): site for site in sites}.values(), key=lambda site: site.wall[0, 0])
        if not sites:
            return WallLabel()
        wall = self._edges([(site.wall, site.bwt_mm) for site in sites])
        layers = [(site.detrusor, site.dwt_mm) for site in sites if site.detrusor is not None and site.dwt_mm]
        return WallLabel([*wall, *self._edges(layers)], layers_resolved=True) if layers else WallLabel(wall)

    def _edges(self, sites: Sequence[tuple[PointsN2, float]]) -> list[PointsN2]:
        middles = np.array([self._mm(ends).mean() for ends, _ in sites])
        inward = self.inward[[self._column(ends) for ends, _ in sites]]
        half = inward * [thickness_mm / 2 for _, thickness_mm in sites]
        if len(sites) == 1:
            middles = middles + 1j * inward * [_REACH_MM, -_REACH_MM]
        return [self._pixels(middles - half), self._pixels(middles + half)]

    def _column(self, ends: PointsN2) -> int:
        return int(np.abs(self.places - self._mm(ends).mean()).argmin())

    def _mm(self, points: PointsN2) -> np.typing.NDArray[np.complex128]:
        return np.asarray(points @ np.array([self.scale.x_mm, 1j * self.scale.y_mm]))

    def _pixels(self, places: np.typing.NDArray[np.complex128]) -> PointsN2:
        return np.column_stack([places.real / self.scale.x_mm, places.imag / self.scale.y_mm]).astype(np.float32)


def read_walls(catalogue: Catalogue, source: TrainingData) -> Iterator[Case[Example]]:
    """A case for each reader of each picture. The table says which scans count, so the others need no mask."""
    rows = _rows_by_frame(catalogue, source)
    masked = masked_scans(catalogue, replace(source, unmasked=Unmasked.SKIP), "ultrasound")
    masks = {scan.file: own for scan, own in masked}
    for file, frames in sorted(rows.items()):
        scan = catalogue.scans[file]
        if scan.rejected:
            continue
        for frame, read in frames.items():
            if frame not in masks.get(file, ()):
                raise read[0].error(f"{source.masks} holds no mask for this picture of {file}: the wall is found by it")
        for frame, pixels in pictures(catalogue.folders[0], scan, frames):
            path = masks[file][frame]
            assert path
            lumen, readings = read_lumen(path, scan, source.legend), defaultdict(list)
            for row in frames[frame]:
                readings[region_of(row, scan), reader_key(reader_of(row))].append(row)
            for (region, _), own in sorted(readings.items()):
                yield _wall_case(scan, frame, region, pixels, lumen, own)


def _rows_by_frame(catalogue: Catalogue, source: TrainingData) -> dict[str, dict[int, list[InputRow]]]:
    assert source.readings
    table = read_table(source.readings, known=_COLUMNS)
    if not ({"x", *_WALL} <= set(table.columns) or "bwt_mm" in table.columns):
        raise UsageError(f"{source.readings.name} needs the columns x, outer_y and inner_y, or the column bwt_mm")
    rows: dict[str, dict[int, list[InputRow]]] = defaultdict(lambda: defaultdict(list))
    for row in table.rows:
        if not (_says_no_wall(row) or any(map(row.has, (*_WALL, "bwt_mm")))):
            continue
        scan = scan_of(row, catalogue)
        frame = frame_of(row, scan) if scan.outcome.layout else 0
        if frame is None:
            raise row.error(f"{scan.file} is a clip: give the frame, counted from 0")
        rows[scan.file][frame].append(row)
    return rows


def _says_no_wall(row: InputRow) -> bool:
    said = row.text("no_wall").casefold()
    if row.has("no_wall") and said not in (*_YES, *_NO):
        raise row.error(f'no_wall "{said}" must be yes, no or blank')
    return said in _YES


def _wall_case(
    scan: Scan, frame: int, region: int, pixels: GreyHW, lumen: MaskHW, rows: Sequence[InputRow]
) -> Case[Example]:
    box, scale = scan.regions[region].box, scan.regions[region].at(frame).scale
    if (probe := scan.regions[region].probe) != "top":
        found = f"{scan.file} has its probe at the {probe}, and a table of walls needs it at the top"
        raise rows[0].error(f"{found}: place its calipers in `bladderwall review`")
    if scale is None:
        raise rows[0].error(f"{scan.file} has no scale: pass --mm-per-pixel, or give one in the manifest")
    outline = from_mask(lumen[box.top : box.bottom, box.left : box.right])
    if outline is None:
        raise rows[0].error(f"the mask of {scan.file} is empty, so there is no bladder whose wall this could be")
    front = Front.of(outline + np.array([box.left, box.top], np.float32), scale)
    measured = [row for row in rows if not _says_no_wall(row)]
    if measured and len(measured) < len(rows):
        raise rows[0].error(f"{scan.file} has both a reading and no_wall: keep one, or name each row's reader")
    placed = [_caliper(row, front) for row in measured if any(map(row.has, _WALL))]
    if measured and not placed:
        placed = [front.caliper(float(np.mean([_checked(row, row.number("bwt_mm") or 0) for row in measured])))]
    return picture_case(scan, frame, region, pixels, lumen, front.label(placed))


def _caliper(row: InputRow, front: Front) -> Caliper:
    wall = _ends(row, _WALL)
    if not front.holds(wall):
        raise row.error("x, outer_y and inner_y are not on the front of the mask: give them in pixels of the picture")
    caliper = Caliper(wall, _checked(row, front.across_mm(wall)))
    if not any(map(row.has, _DETRUSOR)):
        return caliper
    detrusor = _ends(row, _DETRUSOR)
    if detrusor[0, 1] < wall[0, 1] or detrusor[1, 1] > wall[1, 1]:
        raise row.error("the detrusor must lie between outer_y and inner_y")
    return replace(caliper, detrusor=detrusor, dwt_mm=front.across_mm(detrusor))


def _ends(row: InputRow, columns: tuple[str, str]) -> PointsN2:
    x, outer, inner = map(row.number, ("x", *columns))
    if x is None or outer is None or inner is None:
        raise row.error(f"x, {columns[0]} and {columns[1]} belong together: fill in all three")
    if outer >= inner:
        raise row.error(f"{columns[0]} {outer:g} must be less than {columns[1]} {inner:g}: rows count from the top")
    return np.array([[x, outer], [x, inner]], np.float32)


def _checked(row: InputRow, bwt_mm: float) -> float:
    if not 0 < bwt_mm <= THICKEST_MM:
        raise row.error(f"a wall cannot be learned at {bwt_mm:.3g} mm, only up to {THICKEST_MM:g}: check the scale")
    return bwt_mm
