"""Judging a model against the answers of a black box."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.access.domain import Rows
from subcube.access.oracle import Oracle, Values
from subcube.models.base import Model
from subcube.models.bits import BitMatrix

_PRECISION = 1e-5  # of the typical spread; single precision, which many models use, must count as exact
_DENSITIES = np.array([1, 0, 0.9, 0.1, 0.8, 0.2, 0.95, 0.05])[:, None]
EXTREMES = len(_DENSITIES)
PROBES = 48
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


def _missed(model: Model, oracle: Oracle) -> tuple[Rows, float]:
    rows, values = oracle.history()
    missed = misses(model.evaluate(BitMatrix.from_rows(rows)), values, values)
    return rows[missed], missed.sum() / max(1, np.count_nonzero(~np.isnan(values)))


def fits(model: Model, oracle: Oracle) -> bool:
    """Tell whether `model` reproduces every answer so far."""
    return _missed(model, oracle)[1] == 0


def suspects_outliers(model: Model, oracle: Oracle) -> bool:
    """Tell whether `model` misses some answers, and so few that they may be outliers."""
    numeric = two_values(oracle.history()[1]) is None
    return numeric and oracle.domain.is_cube and 0 < _missed(model, oracle)[1] <= _MOST_OUTLIERS


def explains(model: Model, oracle: Oracle) -> bool:
    """Tell whether `model` reproduces every answer so far, outliers apart.

    Missed answers are outliers if they are isolated: the rows next to them are missed no more often than
    any row. An effect that the model lacks would spoil the neighbours too. This asks up to `PROBES`
    queries or, if nothing is missed, `EXTREMES`.
    """
    missed, share = _missed(model, oracle)
    if not share:
        if oracle.domain.is_cube:
            # Uniform rows never show an effect that needs many inputs to be on at once, or off.
            oracle.ask(np.random.default_rng(0).random((EXTREMES, oracle.inputs)) < _DENSITIES)
        return fits(model, oracle)
    if not suspects_outliers(model, oracle):
        return False
    # The probes depend on the earliest misses alone, so a second test of the same model is free.
    probes = missed[np.arange(PROBES) % len(missed)]
    flipped = np.random.default_rng(0).integers(oracle.inputs, size=PROBES)
    probes[np.arange(PROBES), flipped] ^= True
    if oracle.cost(probes) > oracle.remaining:
        return False
    answers = oracle.ask(probes)
    spoiled = misses(model.evaluate(BitMatrix.from_rows(probes)), answers, oracle.history()[1]) | np.isnan(
        answers
    )
    return bool(spoiled.mean() <= share + 2.5 * np.sqrt(share * (1 - share) / PROBES))
