"""Compliance, and the wall's tension, stress and strain as Nagle et al. define them (J Biomech 2017;61:232)."""

import numpy as np

from bladderwall.urodynamics.trace import PA_PER_CMH2O, Floats, Trace

REFERENCE_SHARE = 0.1
"""Strain counts from the perimeter at this share of capacity."""
_NEAR_REFERENCE = 0.025
_WINDOW_S = 10.0
_FILLED = 0.98
"""Filling ends at this share of all that was infused, since the scale drifts on during a void."""
_VOID_CMH2O = 15.0
_LEAST_FILL_ML, _LEAST_RISE_CMH2O = 10.0, 1.0
"""Over less, compliance would be mostly noise."""
_CONTRACTION_CMH2O, _STEEPER, _LOOK_BACK_S = 1.5, 2.0, (30.0, 60.0)
"""A last climb that is this much more than so many times the earlier slope would give may be a contraction."""
_SLOPE_OVER_S = 60.0
"""The earlier slope is that of so long a stretch, or that since the start if it is steeper."""


def tension_n(pves_cmh2o: Floats, area_mm2: Floats) -> Floats:
    """Vesical pressure times the lumen's area."""
    return pves_cmh2o * PA_PER_CMH2O * area_mm2 / 1e6


def stress_kpa(tension: Floats, perimeter_mm: Floats, bwt_mm: Floats) -> Floats:
    """Tension over the wall's area, which is estimated as if the whole wall were as thick as its front."""
    return 1000 * tension / (perimeter_mm * bwt_mm + np.pi * bwt_mm**2)


def perimeter_strain_percent(perimeter_mm: Floats, infused_ml: Floats, capacity_ml: float) -> Floats:
    """For one view, in order of time. All NaN unless it was pictured at, or either side of, a tenth of capacity."""
    known = np.flatnonzero(np.isfinite(perimeter_mm + infused_ml))
    if not known.size or capacity_ml < _LEAST_FILL_ML:
        return np.full_like(perimeter_mm, np.nan)
    filling = known[: infused_ml[known].argmax() + 1]
    shares = infused_ml[filling] / capacity_ml
    near = filling[np.abs(shares - REFERENCE_SHARE) <= _NEAR_REFERENCE]
    if near.size:
        reference_mm = np.median(perimeter_mm[near])
    else:
        reference_mm = np.interp(REFERENCE_SHARE, shares, perimeter_mm[filling], np.nan, np.nan)
    return np.asarray(100 * (perimeter_mm / reference_mm - 1))


def capacity_ml(trace: Trace) -> float:
    """All that was infused, or 0 if the trace does not say."""
    return float(np.nan_to_num(trace.channels.get("infused_ml", ())).max(initial=0))


def compliance_ml_per_cmh2o(trace: Trace) -> float | None:
    """The volume gained over the detrusor pressure gained, from the first 10 s of filling to the last."""
    infused_ml, pdet_cmh2o = (trace.at(channel, trace.times_s) for channel in ("infused_ml", "pdet_cmh2o"))
    known = np.isfinite(infused_ml + pdet_cmh2o)
    if not known.any():
        return None
    times_s, infused_ml, pdet_cmh2o = trace.times_s[known], infused_ml[known], pdet_cmh2o[known]
    end = int((infused_ml >= _FILLED * infused_ml.max()).argmax())
    start = end - int(infused_ml[end::-1].argmin())
    paused = infused_ml <= np.interp(times_s - _WINDOW_S, times_s, infused_ml)
    straining = (paused & (pdet_cmh2o > pdet_cmh2o[end] + _VOID_CMH2O))[start:end]
    if np.diff(times_s[start : end + 1])[straining].sum() > _WINDOW_S / 2:
        return None  # a void between two fills
    window_s = min(_WINDOW_S, (times_s[end] - times_s[start]) / 3)

    def level(from_s: float) -> tuple[float, float]:
        window = (times_s >= from_s) & (times_s <= from_s + window_s)
        if not window.any():
            return np.nan, np.nan
        return float(np.median(infused_ml[window])), float(np.median(pdet_cmh2o[window]))

    (first_ml, first), (last_ml, last) = level(times_s[start]), level(times_s[end] - window_s)
    for before_s in times_s[end] - window_s - np.array(_LOOK_BACK_S):
        before_ml, before = level(before_s)
        earlier = (first_ml, first), level(max(before_s - _SLOPE_OVER_S, times_s[start]))
        slopes = [(before - cmh2o) / (before_ml - ml) for ml, cmh2o in earlier if before_ml - ml >= _LEAST_FILL_ML]
        if slopes and last - before > _CONTRACTION_CMH2O + _STEEPER * max(*slopes, 0) * (last_ml - before_ml):
            return None
    fill_ml, rise = last_ml - first_ml, last - first
    return fill_ml / rise if fill_ml >= _LEAST_FILL_ML and rise >= _LEAST_RISE_CMH2O else None
