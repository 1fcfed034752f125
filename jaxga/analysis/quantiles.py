"""Quantiles over runs, some of which may have failed or ended at infinity."""

from collections.abc import Sequence

import numpy as np

_STAND_IN = 1e307  # for infinity, which interpolation and subtraction would turn into NaN


def finite(values: np.ndarray, maximize: bool) -> np.ndarray:
    """Return the values with huge stand-ins for infinities; NaN counts as the worst of all."""
    worst = -2 * _STAND_IN if maximize else 2 * _STAND_IN
    return np.nan_to_num(values.astype(float), nan=worst, posinf=_STAND_IN, neginf=-_STAND_IN)


def restored(values: np.ndarray) -> np.ndarray:
    """Return infinity wherever a stand-in took part."""
    return np.where(np.abs(values) > _STAND_IN / 1e4, np.copysign(np.inf, values), values)


def quantiles(values: np.ndarray, levels: Sequence[float], maximize: bool) -> np.ndarray:
    """Return quantiles along the first axis."""
    return restored(np.quantile(finite(values, maximize), levels, axis=0))
