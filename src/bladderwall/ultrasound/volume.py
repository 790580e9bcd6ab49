"""Bladder volume from a transverse and a sagittal outline, and the quantities that follow from it."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bladderwall.contours.outlines import area_px, resample
from bladderwall.errors import UsageError
from bladderwall.notebook import brief
from bladderwall.scale import Scale
from bladderwall.scans import PointsN2, ProbeSide, is_sideways
from bladderwall.vocabulary import Flag

ELLIPSOID = math.pi / 6
"""The coefficient that scanners use."""
COEFFICIENT_RANGE = (0.3, 1.0)
"""The share of the box around it that a bladder can fill."""
WALL_DENSITY_G_PER_ML = 0.957
DUAL_SCREEN_TOLERANCE = 0.10
"""How far a volume may depend on which half is called transverse, when nobody has said."""
SHARED_DEPTH_TOLERANCE = 0.25
"""How far the front-to-back extents of two views of one bladder at one filling may differ."""

_CALIPER_SD_MM = 0.3
"""For a wall that states no uncertainty. Two readings of one wall differ by about √2 times this."""
_HARMLESS_GAP_MM = 0.5
_POINTS = 256
_REMEMBERED = 8192
"""Tables are worked out again after each correction, and nearly all outlines are then the same."""
_LEVEL, _PLUMB = np.array([1.0, 0.0]), np.array([0.0, 1.0])


@dataclass(frozen=True)
class Formula:
    """`coefficient` times the three diameters or, with no coefficient, the area formula.

    Example:
        >>> bw.Formula(0.72).name
    """

    coefficient: float | None = ELLIPSOID

    def __post_init__(self) -> None:
        low, high = COEFFICIENT_RANGE
        if self.coefficient is not None and not low <= self.coefficient <= high:
            raise UsageError(f"a volume coefficient of {self.coefficient} is outside {low} to {high}")

    @classmethod
    def of(cls, formula: "Formula | str | float") -> "Formula":
        return formula if isinstance(formula, Formula) else cls.parse(str(formula))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what a user types: `ellipsoid`, `area`, or a coefficient such as `0.72`."""
        word = text.strip().casefold()
        if word in ("ellipsoid", "area"):
            return cls(ELLIPSOID if word == "ellipsoid" else None)
        try:
            return cls(float(word.replace(",", ".")))
        except ValueError:
            raise UsageError(f"{text!r} is no volume formula: give ellipsoid, area or a number such as 0.72") from None

    @property
    def name(self) -> str:
        """The text that `parse` reads back."""
        if self.coefficient is None:
            return "area"
        return "ellipsoid" if self.coefficient == ELLIPSOID else f"{self.coefficient:g}"


@dataclass(frozen=True, eq=False)
class View:
    """The lumen in one plane, with the flags of its frame."""

    outline: PointsN2
    scale: Scale | None
    flags: tuple[str, ...] = ()
    probe: ProbeSide = "top"


@dataclass(frozen=True, eq=False)
class Diameter:
    """A chord of the lumen. Its two `ends` are in pixels of its own picture."""

    length_mm: float
    ends: PointsN2 = field(repr=False)


@dataclass(frozen=True, eq=False)
class Volume:
    """`width` lies in the transverse view, `length` and `depth` in the sagittal one.

    Example:
        >>> found = bw.volume("scans/transverse.dcm", "scans/sagittal.dcm")
        >>> found.volume_ml, found.width.length_mm, found.flags
    """

    volume_ml: float
    formula: str
    width: Diameter
    length: Diameter
    depth: Diameter
    flags: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return brief(self, "volume_ml", "formula", "flags")


@dataclass(frozen=True)
class NoVolume:
    """Why two views give no volume: a word for the `flags` column, and a sentence for the user."""

    flag: str
    message: str


def transverse_width(outline: PointsN2, scale: Scale, probe: ProbeSide = "top") -> Diameter:
    """The widest chord across the middle beam."""
    return _width(np.asarray(outline, np.float32).tobytes(), scale, probe)


@lru_cache(maxsize=_REMEMBERED)
def _width(outline: bytes, scale: Scale, probe: ProbeSide) -> Diameter:
    points = _in_mm(np.frombuffer(outline, np.float32).reshape(-1, 2), scale)
    return _diameter(_longest_chord_along(points, _PLUMB if is_sideways(probe) else _LEVEL), scale)


def sagittal_diameters(outline: PointsN2, scale: Scale) -> tuple[Diameter, Diameter]:
    """Length and depth: the longest chord, and the longest at right angles to it."""
    return _length_and_depth(np.asarray(outline, np.float32).tobytes(), scale)


@lru_cache(maxsize=_REMEMBERED)
def _length_and_depth(outline: bytes, scale: Scale) -> tuple[Diameter, Diameter]:
    points = _in_mm(np.frombuffer(outline, np.float32).reshape(-1, 2), scale)
    squares, ones = (points**2).sum(axis=1), np.ones(len(points))
    distances = np.column_stack([points, squares, ones]) @ np.vstack([-2 * points.T, ones, squares])  # squared
    ends = points[list(np.unravel_index(distances.argmax(), distances.shape))]
    x, y = (ends[1] - ends[0]) / math.dist(*ends)
    return _diameter(ends, scale), _diameter(_longest_chord_along(points, np.array([-y, x])), scale)


def measure_volume(transverse: View, sagittal: View, formula: Formula | None = None) -> Volume | NoVolume:
    """The volume of the bladder that both views show, by the scanner's formula unless another is given."""
    formula, flags = formula or Formula(), transverse.flags + sagittal.flags
    if transverse.scale is None or sagittal.scale is None:
        return NoVolume(Flag.NO_SCALE, "a volume needs a scale for both views")
    if Flag.FRONT_WALL_ONLY in flags:
        return NoVolume(Flag.FRONT_WALL_ONLY, "a volume needs the whole bladder in both views")
    if min(len(view.outline) for view in (transverse, sagittal)) < 3 or not (
        area_px(transverse.outline) and area_px(sagittal.outline)
    ):
        return NoVolume(Flag.NO_BLADDER, "a volume needs an outline that encloses an area in both views")

    width = transverse_width(transverse.outline, transverse.scale, transverse.probe)
    length, depth = sagittal_diameters(sagittal.outline, sagittal.scale)
    if formula.coefficient is None:
        # The planes meet along the beam, so the transverse view's depth is their shared axis however the bladder tilts.
        areas_mm4 = _area_mm2(transverse.outline, transverse.scale) * _area_mm2(sagittal.outline, sagittal.scale)
        volume_mm3 = 8 * areas_mm4 / (3 * math.pi * _front_to_back_mm(transverse, transverse.scale))
    else:
        volume_mm3 = formula.coefficient * width.length_mm * length.length_mm * depth.length_mm
    cut = (Flag.CUT_BY_EDGE,) if Flag.CUT_BY_EDGE in flags else ()
    return Volume(volume_mm3 / 1000, formula.name, width, length, depth, cut)


def measure_dual_screen(first: View, second: View, formula: Formula | None = None) -> Volume | NoVolume:
    """The volume from a dual-screen picture whose views nobody has named, with the width drawn in the first half.

    There is one only if the halves can be one bladder at one filling, and it hardly matters which is transverse.
    """
    one_way, other_way = measure_volume(first, second, formula), measure_volume(second, first, formula)
    if isinstance(one_way, NoVolume):
        return one_way
    assert isinstance(other_way, Volume) and first.scale and second.scale
    way_out = "set the view of each half in review"
    depths_mm = _front_to_back_mm(first, first.scale), _front_to_back_mm(second, second.scale)
    if min(depths_mm) < (1 - SHARED_DEPTH_TOLERANCE) * max(depths_mm):
        found = f"the halves are {depths_mm[0]:.0f} and {depths_mm[1]:.0f} mm deep, so they may show two fillings"
        return NoVolume(Flag.VIEWS_NOT_STATED, f"{found}: {way_out}")
    volumes_ml = one_way.volume_ml, other_way.volume_ml
    if max(volumes_ml) > (1 + DUAL_SCREEN_TOLERANCE) * min(volumes_ml):
        found = f"the volume is {volumes_ml[0]:.0f} or {volumes_ml[1]:.0f} ml, depending on which half is transverse"
        return NoVolume(Flag.VIEWS_NOT_STATED, f"{found}: {way_out}")
    return replace(one_way, flags=(*one_way.flags, Flag.VIEWS_NOT_STATED))


@dataclass(frozen=True)
class Voiding:
    """One void. Where the bladder holds more afterwards than before, only the residual is known."""

    residual_ml: float
    voided_ml: float | None
    efficiency_percent: float | None
    flags: tuple[str, ...] = ()


def measure_voiding(full_ml: float, residual_ml: float) -> Voiding:
    """What was voided between the two volumes, and its share of the first."""
    if residual_ml > full_ml or full_ml <= 0:
        return Voiding(residual_ml, None, None, (Flag.RESIDUAL_ABOVE_FULL,))
    return Voiding(residual_ml, full_ml - residual_ml, 100 * (full_ml - residual_ml) / full_ml)


def one_view_volume_ml(area_mm2: float | None, flags: tuple[str, ...]) -> float | None:
    """A rough volume: that of a ball with this cross-section. None unless the whole bladder is in view."""
    if area_mm2 is None or Flag.FRONT_WALL_ONLY in flags or Flag.CUT_BY_EDGE in flags:
        return None
    return 4 / 3 * area_mm2 * math.sqrt(area_mm2 / math.pi) / 1000


def walls_differ(first_mm: float, first_sd_mm: float | None, second_mm: float, second_sd_mm: float | None) -> bool:
    """Whether two views' thicknesses lie over two standard deviations apart, and by enough to matter."""
    sds_mm = (_CALIPER_SD_MM if sd_mm is None else sd_mm for sd_mm in (first_sd_mm, second_sd_mm))
    return abs(first_mm - second_mm) > max(2 * math.hypot(*sds_mm), _HARMLESS_GAP_MM)


def estimated_weight_g(volume_ml: float, bwt_mm: float) -> float:
    """The weight of a spherical shell of thickness `bwt_mm` around `volume_ml`."""
    inner_radius_cm = math.cbrt(3 * volume_ml / (4 * math.pi))
    return WALL_DENSITY_G_PER_ML * (4 / 3 * math.pi * (inner_radius_cm + bwt_mm / 10) ** 3 - volume_ml)


def _in_mm(outline: PointsN2, scale: Scale) -> NDArray[np.float64]:
    return resample(outline * np.array([scale.x_mm, scale.y_mm], np.float32), _POINTS).astype(np.float64)


def _area_mm2(outline: PointsN2, scale: Scale) -> float:
    return area_px(outline) * scale.x_mm * scale.y_mm


def _front_to_back_mm(view: View, scale: Scale) -> float:
    beam = _LEVEL if is_sideways(view.probe) else _PLUMB
    return _diameter(_longest_chord_along(_in_mm(view.outline, scale), beam), scale).length_mm


def _diameter(ends_mm: NDArray[np.float64], scale: Scale) -> Diameter:
    return Diameter(math.dist(*ends_mm), (ends_mm / (scale.x_mm, scale.y_mm)).astype(np.float32))


def _longest_chord_along(points: NDArray[np.float64], direction: NDArray[np.float64]) -> NDArray[np.float64]:
    """The ends of the longest line in `direction` from one side of a closed outline to the other."""
    axes = np.array([direction, [-direction[1], direction[0]]])
    along, across = axes @ points.T
    next_along, next_across = np.roll(along, -1), np.roll(across, -1)
    low, high = np.minimum(across, next_across), np.maximum(across, next_across)
    # A polygon's longest chord passes through a corner, so only lines through corners are tried.
    lines, sides = np.divmod(np.flatnonzero((across[:, None] >= low) & (across[:, None] <= high)), len(points))
    rise = (next_across - across)[sides]
    share = (across[lines] - across[sides]) / np.where(rise == 0, np.inf, rise)
    meets = along[sides] + share * (next_along - along)[sides]
    starts = np.searchsorted(lines, np.arange(len(points)))  # each line meets at least the side at its own corner
    first, last = np.minimum.reduceat(meets, starts), np.maximum.reduceat(meets, starts)
    line = (last - first).argmax()
    return np.asarray([[first[line], across[line]], [last[line], across[line]]] @ axes)
