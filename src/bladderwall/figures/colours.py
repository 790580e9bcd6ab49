"""How an MRI study's maps are coloured, the same in the report and on the review page."""

import math
from dataclasses import dataclass
from typing import Literal, assert_never

import cv2
import numpy as np
from numpy.typing import NDArray

from bladderwall.mri.maps import MapKind
from bladderwall.mri.records import GROWTH_REGION, Study
from bladderwall.scans import Series

LEAST_PERCENT = 25.0
"""Scales reach at least this far, so that the noise of a wall that takes nothing up looks like noise."""
_LEAST_THICKNESS_MM = 6.0
_LEAST_SUBTRACTION = 0.5
"""As a share of the wall's signal at the baseline."""
_FADING = (0.12, 0.4)
"""Between these shares of a scale that fades, its colour comes to hide the anatomy."""
_LEVELS = np.arange(256, dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class ColourScale:
    """One scale serves all time points of a study. Values beyond an end take that end's colour."""

    heading: str
    low: float
    high: float
    colours: NDArray[np.uint8]
    """256 rows of red, green and blue, from `low` to `high`."""
    fades: bool = False
    """Whether low values let the anatomy through."""

    def paint(self, values: NDArray[np.floating]) -> NDArray[np.uint8]:
        """The values as RGBA, along a new last axis. NaN is transparent."""
        level = np.nan_to_num((values - self.low) / (self.high - self.low)).clip(0, 1)
        opacity = np.interp(level, _FADING, (0, 255)) if self.fades else 255
        alpha = np.where(np.isnan(values), 0, opacity).astype(np.uint8)
        return np.concatenate([self.colours[np.rint(255 * level).astype(np.uint8)], alpha[..., None]], axis=-1)


def colour_scale(series: Series, study: Study, kind: MapKind) -> ColourScale:
    """Subtraction is scaled for the wall, so a lumen that fills with contrast lies beyond its end."""
    if kind != "subtraction":
        return wall_scale(study, kind)
    wall = study.curve("wall").signal
    first = wall[list(study.baseline)].mean()
    gains = [2 * (wall - first), [_LEAST_SUBTRACTION * first]]
    if GROWTH_REGION in study.curves:
        gains.append(1.25 * (study.curve(GROWTH_REGION).signal - study.curve(GROWTH_REGION).signal[study.baseline[0]]))
    high = float(np.nan_to_num(np.concatenate(gains)).max()) or float(np.ptp(series.voxels[0])) or 1.0
    return ColourScale("Signal gained since the baseline", 0.0, high, _colours(cv2.COLORMAP_INFERNO), fades=True)


def wall_scale(study: Study, kind: Literal["enhancement", "thickness"]) -> ColourScale:
    match kind:
        case "enhancement":
            values = study.wall_map.enhancement_percent.ravel()
            if GROWTH_REGION in study.curves:
                values = np.append(values, study.enhancement(GROWTH_REGION))
            high = _rounded_up(values, LEAST_PERCENT, step=25)
            return ColourScale("Corrected enhancement (%)", 0.0, high, _colours(cv2.COLORMAP_PLASMA))
        case "thickness":
            high = _rounded_up(2 * study.curve("wall").thickness_mm, _LEAST_THICKNESS_MM, step=2)
            return ColourScale("Wall thickness (mm)", 0.0, high, _colours(cv2.COLORMAP_VIRIDIS))
        case _:
            assert_never(kind)


def _rounded_up(values: NDArray[np.float64], least: float, *, step: int) -> float:
    return float(step * math.ceil(values[np.isfinite(values)].max(initial=least) / step))


def _colours(colour_map: int) -> NDArray[np.uint8]:
    return np.asarray(cv2.applyColorMap(_LEVELS[:, None], colour_map)[:, 0, ::-1], np.uint8)
