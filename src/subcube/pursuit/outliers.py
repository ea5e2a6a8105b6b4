"""Telling gross outliers from rare large values: the inputs predict the latter, and not the former."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.parity import Floats
from subcube.pursuit.losses import Squared
from subcube.pursuit.rows import Rows
from subcube.pursuit.selection import WorkingSet
from subcube.pursuit.settings import Settings
from subcube.workers import Workers


def _percentiles(values: Floats) -> Floats:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(values))[which]


def _cut(values: Floats, expected: Floats, fence: float, scale: float) -> float:
    """Find the value above which rows look like a random draw of all rows, by their `expected` percentile."""
    order = np.argsort(-values, kind="stable")
    values, expected = values[order], expected[order]
    far, count = np.count_nonzero(values > fence), 0
    remoteness = np.clip(0.5 * np.log(np.maximum(values[:far] - np.median(values), 1e-300) / scale), 0, 2)
    for skipped in (far, None):
        # The highest genuine rows have percentiles with the density a u^(a - 1); outliers have uniform ones.
        first = count if skipped is None else skipped
        genuine = expected[first : first + max(8, len(values) // 12)]
        a = np.clip(-1 / np.log(genuine).mean(), 1, 8) if skipped is None else 4.0
        odds = np.r_[2, np.cumsum(remoteness - np.log(0.1 + 0.9 * a * expected[:far] ** (a - 1)))]
        count = int(odds.argmax())
    return values[count]


def gross(rows: Rows, settings: Settings, workers: Workers) -> NDArray[np.bool_]:
    """Mark the rows whose target is far from the rest, with nothing in their inputs to say why."""
    target = rows.target
    low, middle, high = np.quantile(target, [0.2, 0.5, 0.8])
    fences = low - 2 * (high - low), high + 2 * (high - low)
    if fences[0] <= target.min() and target.max() <= fences[1]:
        return np.zeros(len(rows), bool)
    ranked = Squared(replace(rows, target=_percentiles(target)))
    expected = _percentiles(WorkingSet(ranked, settings, workers).grow(64, scan=False, rounds=4).latent)
    scale = 2 * float(np.median(np.abs(target - middle)[target != middle]))
    above = target > _cut(target, expected, fences[1], scale)
    return above | (-target > _cut(-target, 1 - expected, -fences[0], scale))


def density(target: Floats, marked: NDArray[np.bool_]) -> float:
    """Estimate how densely outliers lie within the range of the other targets, from those outside it."""
    distance = np.median(np.abs(target[marked] - np.median(target)))
    return float(marked.mean() / (2 * distance))
