"""The wall as a coloured surface, in the form that `wall-surface.js` draws on the review page and in the report."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from bladderwall.figures.colours import ColourScale
from bladderwall.mri.maps import MapKind, map_kinds, voxel_map
from bladderwall.mri.mesh import outer_mesh
from bladderwall.mri.records import GROWTH, Study
from bladderwall.scans import Series
from bladderwall.vocabulary import Flag

_STEPS_PER_VOXEL = 16
_UNDER_SURFACE_MM = 5.0
"""A point shows the nearest voxel of wall, unless that is this much further away than the next slice."""


def surface_kinds(study: Study) -> tuple[MapKind, ...]:
    """What the surface can be coloured by. One slice makes no surface, and nor does a study with no bladder."""
    labels = study.tracking.labels
    solid = labels.shape[1] > 1 and labels.any()
    return tuple(kind for kind in map_kinds(study) if solid and kind != "subtraction")


def scale_view(scale: ColourScale) -> dict[str, Any]:
    return {"heading": scale.heading, "low": scale.low, "high": scale.high, "colours": _packed(scale.colours, "u1")}


def surface_frame(series: Series, study: Study) -> dict[str, Any]:
    """What holds at all time points, so that the bladder is seen to fill and to move."""
    covered = np.argwhere(study.tracking.labels.any(axis=0))[:, ::-1]
    centre, steps_mm = (covered.min(axis=0) + covered.max(axis=0)) / 2, series.affine[:3, :3].T
    return {
        "centre": centre.tolist(),
        "steps_mm": steps_mm.tolist(),
        "radius_mm": float(np.linalg.norm((covered - centre) @ steps_mm, axis=1).max() + series.slice_step_mm / 2),
        "steps_per_voxel": _STEPS_PER_VOXEL,
        "oriented": Flag.ORIENTATION_UNKNOWN not in study.flags,
    }


def surface_at(
    series: Series, study: Study, scales: Mapping[MapKind, ColourScale], time_point: int, *, points: int
) -> dict[str, Any]:
    """One time point's mesh, with each point's place on each of `scales`: from 1 to 255, or 0 for not measured."""
    labels = study.tracking.labels[time_point]
    voxel_mm = np.linalg.norm(series.affine[:3, :3], axis=0)[::-1]
    mesh = outer_mesh(labels > 0, voxel_mm, points=points)

    def nearest(values: NDArray[np.floating], reach_mm: float) -> NDArray[np.float64]:
        known = np.isfinite(values)
        _, found = KDTree(np.argwhere(known) * voxel_mm).query(mesh.points * voxel_mm, distance_upper_bound=reach_mm)
        return np.asarray(np.append(values[known], np.nan)[found], np.float64)

    levels = {}
    for kind, scale in scales.items():
        values = nearest(voxel_map(series, study, kind, time_point), _UNDER_SURFACE_MM + voxel_mm.max())
        share = ((values - scale.low) / (scale.high - scale.low)).clip(0, 1)
        levels[kind] = _packed(np.nan_to_num(1 + 254 * share), "u1")
    filled = np.flatnonzero(labels.any(axis=(1, 2))).tolist() or [0]
    growth = nearest(np.where(labels == GROWTH, np.float32(1), np.float32(np.nan)), _UNDER_SURFACE_MM)
    return {
        "points": _packed(mesh.points[:, ::-1] * _STEPS_PER_VOXEL, "<i2"),
        "quads": _packed(mesh.quads, "<u2"),
        "levels": levels,
        "growth": _packed(np.flatnonzero(np.isfinite(growth)), "<u2"),
        "slices": (filled[0], filled[-1]),
    }


def _packed(values: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(np.rint(values).astype(dtype).tobytes()).decode("ascii")
