"""What measuring ultrasound gives. Positions are in pixels of the whole picture; None means not measured."""

from dataclasses import dataclass, field, replace

import numpy as np

from bladderwall.notebook import Pictured, brief
from bladderwall.scale import Scale
from bladderwall.scans import PointsN2, ProbeSide, is_sideways
from bladderwall.vocabulary import Flag, Status


@dataclass(frozen=True, eq=False)
class Caliper:
    """One site on the front wall, square to it. Each pair of points runs from the outside inwards."""

    wall: PointsN2
    bwt_mm: float
    detrusor: PointsN2 | None = None
    dwt_mm: float | None = None

    def __repr__(self) -> str:
        return brief(self, "bwt_mm", "dwt_mm", "wall")


@dataclass(frozen=True, eq=False)
class Wall:
    """The front wall of one frame."""

    bwt_mm: float
    """At the middle of the bladder's width."""
    bwt_sd_mm: float | None
    """The standard uncertainty of `bwt_mm`. The paper's method and a person's calipers have none."""
    dwt_mm: float | None
    dwt_sd_mm: float | None
    depth_mm: float
    """From the skin to the middle of the wall."""
    sites: tuple[Caliper | None, Caliper, Caliper | None]
    """Left, middle and right in the picture, or from the top down in a sideways one. None where no wall shows."""
    outer: PointsN2
    inner: PointsN2
    """The visible front wall from left to right. `inner[k]` lies opposite `outer[k]`, square to the wall."""

    def __repr__(self) -> str:
        return brief(self, "bwt_mm", "bwt_sd_mm", "dwt_mm", "dwt_sd_mm", "depth_mm", "outer", "inner")


@dataclass(frozen=True, eq=False)
class FrameMeasurement(Pictured):
    """One region of one frame, with the values of frames.csv as attributes. A notebook shows it as its overlay.

    Example:
        >>> [still] = bw.measure("scans/transverse.dcm")
        >>> still.status, still.bwt_mm, still.outline.shape
    """

    region: int
    frame: int
    time_s: float | None
    outline: PointsN2 | None
    """The lumen's closed outline, or None where no bladder was found for sure."""
    area_px: float | None
    area_mm2: float | None
    wall: Wall | None
    quality: float
    """From 0 to 1: how far this frame's result, `no_bladder` included, can be trusted."""
    flags: tuple[str, ...] = ()
    candidate: "FrameMeasurement | None" = None
    """What a doubtful frame measures if a reader accepts its outline. Until then the frame itself has no values."""
    # These follow from the rest. They are fields so that a data frame has them as columns.
    status: Status = field(init=False)
    bwt_mm: float | None = field(init=False)
    dwt_mm: float | None = field(init=False)
    wall_depth_mm: float | None = field(init=False)

    def __post_init__(self) -> None:
        wall = self.wall
        vars(self).update(
            status="doubtful" if self.candidate else "no_bladder" if self.outline is None else "ok",
            bwt_mm=wall and wall.bwt_mm,
            dwt_mm=wall and wall.dwt_mm,
            wall_depth_mm=wall and wall.depth_mm,
        )

    def __repr__(self) -> str:
        return brief(self, "frame", "region", "status", "area_mm2", "bwt_mm", "dwt_mm", "flags")

    def doubted(self) -> "FrameMeasurement":
        """The same frame, with any outline and its values held back for a reader."""
        if self.outline is None:
            return self
        flags = (Flag.DOUBTFUL, *self.flags)
        return FrameMeasurement(self.region, self.frame, self.time_s, None, None, None, None, self.quality, flags, self)

    def vouched(self) -> "FrameMeasurement":
        """Undo `doubted`."""
        if self.candidate is None:
            return self
        flags = tuple(flag for flag in self.flags if flag != Flag.DOUBTFUL)
        return replace(self.candidate, frame=self.frame, time_s=self.time_s, flags=flags)


def rescaled(
    measured: FrameMeasurement, old: Scale | None, new: Scale | None, probe: ProbeSide = "top"
) -> FrameMeasurement:
    """`measured`, which was made at the scale `old`, at the scale `new`."""
    if old == new:
        return measured
    if measured.candidate:
        return rescaled(measured.vouched(), old, new, probe).doubted()
    flags = tuple(flag for flag in measured.flags if flag not in (Flag.NO_SCALE, Flag.UNLIKELY_SCALE))
    if new is None:
        return replace(measured, area_mm2=None, wall=None, flags=(*flags, Flag.NO_SCALE))
    if measured.area_px is not None:
        measured = replace(measured, area_mm2=measured.area_px * new.x_mm * new.y_mm)
    if old is None or measured.wall is None:
        unexplained = measured.outline is not None and not {Flag.NO_WALL, Flag.WALL_AT_LIMIT} & set(flags)
        return replace(measured, wall=None, flags=(*flags, Flag.NO_WALL) if unexplained else flags)
    return replace(measured, wall=_rescaled_wall(measured.wall, old, new, probe))


def _rescaled_wall(wall: Wall, old: Scale, new: Scale, probe: ProbeSide) -> Wall:
    def stretch(pair: PointsN2) -> float:
        step = pair[1] - pair[0]
        return float(np.hypot(*step * (new.x_mm, new.y_mm)) / np.hypot(*step * (old.x_mm, old.y_mm)))

    def caliper(site: Caliper) -> Caliper:
        factor = stretch(site.wall)
        return replace(site, bwt_mm=site.bwt_mm * factor, dwt_mm=site.dwt_mm and site.dwt_mm * factor)

    left, middle, right = wall.sites
    factor = stretch(middle.wall)
    return replace(
        wall,
        bwt_mm=wall.bwt_mm * factor,
        bwt_sd_mm=wall.bwt_sd_mm and wall.bwt_sd_mm * factor,
        dwt_mm=wall.dwt_mm and wall.dwt_mm * factor,
        dwt_sd_mm=wall.dwt_sd_mm and wall.dwt_sd_mm * factor,
        depth_mm=wall.depth_mm * (new.x_mm / old.x_mm if is_sideways(probe) else new.y_mm / old.y_mm),
        sites=(left and caliper(left), caliper(middle), right and caliper(right)),
    )
