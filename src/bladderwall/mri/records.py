"""What tracking an MRI study gives. In arrays NaN means not measured, and elsewhere None does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bladderwall.acquisition import Acquisition
from bladderwall.errors import UsageError
from bladderwall.methods import MethodName
from bladderwall.notebook import Pictured, brief
from bladderwall.scans import LabelsTZYX, MaskHW, MaskZYX

LUMEN = 1
WALL = 2
GROWTH = 3
"""A growth on the wall. It is a region, and never a diagnosis."""
REGIONS = ("lumen", "wall", "anterior", "posterior", "left", "right", "dome", "base")
"""Those of every study. A growth, and whatever a reader draws, follow them."""
GROWTH_REGION = "growth"
MUSCLE_REGION = "muscle"
"""The name under which a drawn region is the reference muscle."""
LOW_CONFIDENCE = 0.5
"""A slice below this confidence needs a look."""
FINEST_WALL_PX = 2.0
"""Any thinner wall is outlined about this thick too, with urine or fat."""
_LONGEST_NAME = 40

ValuesT: TypeAlias = NDArray[np.float64]
"""One value for each time point."""
T1Source: TypeAlias = Literal["stated", "map", "flip_angles"]
TrackingStatus: TypeAlias = Literal["ok", "doubtful", "no_bladder"]


@dataclass(frozen=True, eq=False)
class Tracking:
    """Where the lumen and the wall are at every time point."""

    labels: LabelsTZYX
    """On the series' own grid: `LUMEN` (with the catheter and any air), `WALL`, `GROWTH`, and 0 outside."""
    confidence: NDArray[np.float32]
    """From 0 to 1 for each time point and slice: 1 where a person drew the outline, NaN where there is no bladder."""
    method: MethodName
    models: Mapping[str, str]
    """The version of each network that was used, by its role."""
    flags: tuple[str, ...] = ()
    status: TrackingStatus = "ok"
    """`doubtful` outlines may not be a bladder's, and count once a reader accepts them. `no_bladder` has no labels."""

    def __repr__(self) -> str:
        return brief(self, "labels", "method", "status")

    @property
    def doubtful_slices(self) -> list[tuple[int, int]]:
        """The (time point, slice) of every outline that needs a look."""
        return [(int(time), int(index)) for time, index in np.argwhere(self.confidence < LOW_CONFIDENCE)]


@dataclass(frozen=True, eq=False)
class RegionOutline:
    """A named region as a reader drew it on one slice. An empty mask says that the slice holds none of it then.

    It stays where it was drawn, and holds at every time point to which no other outline of that region and slice is
    nearer. Those named `GROWTH_REGION` are only kept: the growth that is measured is that of `Tracking.labels`.

    Example:
        >>> bw.RegionOutline("muscle", time_point=0, slice=7, mask=np.zeros((64, 64), bool))
    """

    region: str
    time_point: int
    slice: int
    mask: MaskHW

    def __post_init__(self) -> None:
        name = self.region
        if not name or name != name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
            raise UsageError(f"{name!r} cannot name a region: give up to {_LONGEST_NAME} characters, on one line")
        if name.casefold() in REGIONS:
            raise UsageError(f"every study has a region named {name.casefold()!r}: choose another name")
        if name.casefold() in (GROWTH_REGION, MUSCLE_REGION):
            object.__setattr__(self, "region", name.casefold())

    def __repr__(self) -> str:
        return brief(self, "region", "time_point", "slice", "mask")


def region_mask(outlines: Sequence[RegionOutline], region: str, time_point: int, shape: Sequence[int]) -> MaskZYX:
    """Where a drawn region is at one time point. Of two outlines that are equally near in time, the earlier holds."""
    mask = np.zeros(shape, np.bool_)
    for outline in sorted(outlines, key=lambda each: (-abs(each.time_point - time_point), -each.time_point)):
        if outline.region == region:
            mask[outline.slice] = outline.mask
    return mask


@dataclass(frozen=True)
class Statistics:
    """One corrected curve in a few numbers. Those that need times are None without them."""

    peak_percent: float | None = None
    time_to_peak_s: float | None = None
    slope_percent_per_min: float | None = None
    area_percent_min: float | None = None
    skewness: float | None = None
    kurtosis: float | None = None
    sensitivity_points: float | None = None
    """The most that the curve moves, at any time point, if the outline is one voxel off."""


@dataclass(frozen=True, eq=False)
class Curve:
    """One region over time. `signal` and `enhancement_percent` are corrected for spill from its neighbours."""

    region: str
    volume_ml: ValuesT
    thickness_mm: ValuesT
    """NaN for all but the wall and its halves."""
    signal: ValuesT
    enhancement_percent: ValuesT
    uncorrected_signal: ValuesT
    uncorrected_percent: ValuesT
    sensitivity_points: ValuesT
    """How far `enhancement_percent` moves if the outline is one voxel further in or out, whichever is more."""
    statistics: Statistics
    flags: tuple[str, ...] = ()
    """Why this region lacks a value that another may have."""
    muscle_ratio: ValuesT | None = None
    """`signal` over that of the reference muscle at the same time point, where one was drawn."""
    t1_s: float | None = None
    """Before contrast."""
    t1_source: T1Source | None = None
    delta_r1_per_s: ValuesT | None = None
    """The rise in 1 / T1, where the sequence and `t1_s` are known."""
    concentration_mmol_l: ValuesT | None = None
    """Where the relaxivity is known too."""

    def __repr__(self) -> str:
        return brief(self, "region", "volume_ml", "thickness_mm", "enhancement_percent")

    @property
    def peak_time_point(self) -> int | None:
        """That of `statistics.peak_percent`, where there is one."""
        peak = self.statistics.peak_percent
        return None if peak is None else int(np.nanargmin(np.abs(self.enhancement_percent - peak)))


@dataclass(frozen=True, eq=False)
class WallMap:
    """Corrected enhancement and thickness by direction from the bladder's centre, in patient coordinates."""

    enhancement_percent: NDArray[np.float64]
    """(time points, latitudes, longitudes)."""
    latitude_edges_deg: NDArray[np.float64]
    """From -90 at the base to 90 at the dome."""
    longitude_edges_deg: NDArray[np.float64]
    """From -180 to 180: 0 is anterior, 90 the patient's left, -90 the right, and both ends posterior."""
    thickness_mm: NDArray[np.float64] | None = None
    """In the shape of `enhancement_percent`."""

    def __repr__(self) -> str:
        return brief(self, "enhancement_percent")


@dataclass(frozen=True, eq=False)
class Study(Pictured):
    """A tracked and measured MRI study. A notebook shows it as its outlines over time.

    Example:
        >>> study = bw.track("scans/mri.nii.gz", start="start.nii.gz")
        >>> study.enhancement("anterior"), study.curve("lumen").volume_ml
    """

    name: str
    times_s: tuple[float, ...] | None
    baseline: tuple[int, ...]
    """The time points whose mean signal is S₀."""
    tracking: Tracking
    curves: Mapping[str, Curve]
    """One for each of `REGIONS`, then for a growth if there is one, then for each drawn region."""
    wall_map: WallMap
    flags: tuple[str, ...] = ()
    """The series' flags, the tracking's, and those of the measurement."""
    drawn_regions: tuple[RegionOutline, ...] = ()
    acquisition: Acquisition = field(default_factory=Acquisition)

    def __repr__(self) -> str:
        return brief(self, "name", "baseline", "tracking", "flags")

    @property
    def is_dynamic(self) -> bool:
        """False for a single volume, which has volumes and thicknesses but no enhancement."""
        return len(self.tracking.labels) > 1

    @property
    def status(self) -> TrackingStatus:
        """That of the automatic result. Look at a `doubtful` study before using its values."""
        return self.tracking.status

    def curve(self, region: str) -> Curve:
        """A region's signal, enhancement, volume and thickness over time, and its `statistics`."""
        if region not in self.curves:
            raise UsageError(f"there is no region {region!r}: choose one of {', '.join(self.curves)}")
        return self.curves[region]

    def enhancement(self, region: str = "wall") -> ValuesT:
        """The region's corrected enhancement at each time point, in percent."""
        return self.curve(region).enhancement_percent
