"""Judging a model against the answers of a black box."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.access.oracle import Oracle, Values
from subcube.models.base import Model
from subcube.models.bits import BitMatrix

_PRECISION = 1e-5  # of the typical spread; single precision, which many models use, must count as exact
_PROBES = 48
_MOST_OUTLIERS = 0.3


def two_values(values: Values) -> NDArray[np.float64] | None:
    """Give the low and the high answer of a function that has just two."""
    distinct = np.unique(values[~np.isnan(values)])
    return distinct if len(distinct) == 2 else None


def tolerance(values: Values) -> float:
    """How far a prediction may be from one of `values`, and still count as equal to it."""
    distinct = np.unique(values[~np.isnan(values)])
    if not len(distinct):
        return 0.0
    centre = np.median(distinct)
    return float(_PRECISION * np.median(np.abs(distinct - centre)) + 1e-12 * abs(centre))


def misses(predicted: NDArray[Any], values: Values, among: Values, nearest: bool = True) -> NDArray[np.bool_]:
    """Mark the values that are not reproduced, given all the answers `among` which they are.

    Where the function has two values, a prediction counts as the `nearest` one. NaN is never a miss.
    """
    pair = two_values(among) if nearest else None
    limit = tolerance(among) if pair is None else np.nextafter((pair[1] - pair[0]) / 2, 0)
    return ~(np.abs(predicted - values) <= limit) & ~np.isnan(values)


def error(predicted: NDArray[Any], values: Values, among: Values) -> tuple[str, float]:
    """Name and measure the error: the share wrong if the function has two values, or else the NMSE."""
    if two_values(among) is not None:
        return "share wrong", float(misses(predicted, values, among).mean()) if len(values) else np.nan
    if not len(values):
        return "NMSE", np.nan
    unit = np.nanmax(np.abs(among)) or 1.0
    spread = np.nanvar(among / unit)
    if spread == 0:
        return "NMSE", np.inf if misses(predicted, values, among).any() else 0.0
    return "NMSE", float(np.mean(((predicted - values) / unit) ** 2) / spread)


def explains(model: Model, oracle: Oracle) -> bool:
    """Tell whether `model` reproduces every answer so far, outliers apart.

    Missed answers are outliers if they are isolated: the rows next to them are missed no more often than
    any row. An effect that the model lacks would spoil the neighbours too. This test asks a few queries.
    """
    rows, values = oracle.history()
    missed = misses(model.evaluate(BitMatrix.from_rows(rows)), values, values)
    if not missed.any():
        return True
    share = missed.sum() / np.count_nonzero(~np.isnan(values))
    if share > _MOST_OUTLIERS or two_values(values) is not None or not oracle.domain.is_cube:
        return False
    # The probes depend on the earliest misses alone, so a second test of the same model is free.
    probes = rows[np.resize(np.flatnonzero(missed), _PROBES)]
    flipped = np.random.default_rng(0).integers(oracle.inputs, size=_PROBES)
    probes[np.arange(_PROBES), flipped] ^= True
    if oracle.cost(probes) > oracle.remaining:
        return False
    answers = oracle.ask(probes)
    spoiled = misses(model.evaluate(BitMatrix.from_rows(probes)), answers, values) | np.isnan(answers)
    return bool(spoiled.mean() <= share + 2.5 * np.sqrt(share * (1 - share) / _PROBES))
