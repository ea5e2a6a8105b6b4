"""Where to cut a numeric column."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.models.columns import Thresholds

MAX_INTERVALS = 32
_SEARCHED = 2**15  # rows looked at for steps in the target


def _between(low: float, high: float) -> float:
    """Choose a number with few digits near the middle of two; it is at least `low` and under `high`."""
    middle, slack = low / 2 + high / 2, high / 8 - low / 8
    short = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next((cut for cut in short if abs(cut - middle) <= slack and low <= cut < high), low)


def _steps(numbers: NDArray[Any], target: NDArray[Any], weights: NDArray[Any], depth: int) -> list[float]:
    """Find the values, in sorted `numbers`, after which the mean target moves by more than chance allows."""
    total = weights.sum()
    if not depth or total < 16 or numbers[0] == numbers[-1]:
        return []
    centred = target - weights @ target / total
    left, sums = np.cumsum(weights)[:-1], np.cumsum(weights[:, None] * centred, axis=0)[:-1]
    # A step needs some rows on either side, or it would single out an outlier.
    allowed = (numbers[:-1] < numbers[1:]) & (left >= 5) & (total - left >= 5)
    gains = allowed * np.einsum("rk,rk->r", sums, sums) * total / np.maximum(left * (total - left), 1)
    best = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))
    if gains[best] * total <= 16 * (weights @ centred**2).sum() + 1e-12 * total:
        return []
    sides = (slice(best + 1), slice(best + 1, None))
    return [numbers[best], *(v for s in sides for v in _steps(numbers[s], target[s], weights[s], depth - 1))]


def learn_thresholds(
    name: str, numbers: NDArray[Any], target: NDArray[Any] | None = None, weights: NDArray[Any] | None = None
) -> Thresholds:
    """Cut between all neighbouring values if they are few, else at quantiles and where the target steps.

    Parameters
    ----------
    name : str
    numbers : ndarray
        Finite.
    target : ndarray, optional
        Floats, or integer classes. Rows with NaN or a class of -1 are not looked at.
    weights : ndarray, optional
        Positive; a weight of k counts as k copies of the row.

    Examples
    --------
    >>> learn_thresholds("threads", np.array([1, 2, 8, 2])).bits
    ('threads>1.5', 'threads>5')
    """
    numbers = numbers.astype(np.float64, copy=False)
    order = None if weights is None else np.argsort(numbers)
    ranked = np.sort(numbers) if order is None else numbers[order]
    mass = None if weights is None else np.cumsum(weights[order])

    def quantiles(shares: NDArray[Any]) -> NDArray[Any]:
        if mass is None:
            return ranked[np.ceil(shares * len(ranked) * (1 - 1e-12)).astype(np.intp) - 1]
        return ranked[np.searchsorted(mass, shares * mass[-1] * (1 - 1e-12))]

    rises = ranked[:-1] < ranked[1:]
    distinct = np.count_nonzero(rises) + 1
    if distinct <= MAX_INTERVALS:
        tops = ranked[:-1][rises]
    else:
        count = min(max(16, math.isqrt(distinct)), MAX_INTERVALS)
        tops = quantiles(np.arange(1, count) / count)
        if tops[-1] == ranked[-1]:  # a pile at the ceiling gets an interval of its own
            tops = np.minimum(tops, ranked[np.searchsorted(ranked, ranked[-1]) - 1])
        if target is not None:
            tops = np.append(tops, _target_steps(numbers, target, weights))
    ends = np.searchsorted(ranked, np.unique(tops), side="right")
    cuts = tuple(map(_between, ranked[ends - 1].tolist(), ranked[ends].tolist()))
    edges = np.array([0, *ends, len(ranked)])
    below = edges if mass is None else np.append(0, mass)[edges]
    medians = quantiles((below[:-1] + below[1:]) / (2 * below[-1])).tolist()
    values = tuple(int(value) if value.is_integer() and abs(value) < 2**53 else value for value in medians)
    if not cuts:
        return Thresholds(name, (medians[0],), values * 2)
    return Thresholds(name, cuts, values, coarse=bool(distinct > MAX_INTERVALS))


def _target_steps(numbers: NDArray[Any], target: NDArray[Any], weights: NDArray[Any] | None) -> list[float]:
    rows = np.arange(0, len(numbers), -(-len(numbers) // _SEARCHED))
    classes = target.dtype.kind != "f"
    rows = rows[target[rows] >= 0 if classes else ~np.isnan(target[rows])]
    if not len(rows):
        return []
    rows = rows[np.argsort(numbers[rows])]
    seen = target[rows, None]
    wanted = seen == np.unique(seen)[:32] if classes else seen / (np.abs(seen).max() or 1)
    return _steps(numbers[rows], wanted, np.ones(len(rows)) if weights is None else weights[rows], depth=2)
