"""Finding the inputs that matter by conditional draws: many are freed at once, and each shows its bias."""

import math

import numpy as np
from numpy.typing import NDArray

from subcube.access.sampler import Draws
from subcube.models.bits import BitMatrix
from subcube.models.splits import Splits
from subcube.models.subcube import FREE

# A member of a parity of k inputs shows when it is the only one freed, most often at a share of 1 / k.
_SHARES_FREED = np.array([1 / 4, 1 / 2, 1 / 4, 1 / 8])
_BIASES = np.array([0.08, 0.15, 0.3, 0.5, 0.7, 0.9])
_SHARES_BIASED = np.array([1, 0.3, 0.1, 0.03])


def probe(draws: Draws, count: int, rows: BitMatrix, splits: Splits) -> NDArray[np.float64]:
    """Spend up to `count` draws near `rows`, inside their leaves, and weigh each input's bias there.

    Returns
    -------
    ndarray, (inputs, alternatives)
        Log likelihood ratios against a fair coin, for several sizes and frequencies of bias. Those of
        several calls add up; `e_values` sums them up.
    """
    repeats = min(count, max(24, min(math.isqrt(count), 1024)))
    if not repeats:
        return np.zeros((rows.inputs, len(_BIASES) * len(_SHARES_BIASED)))
    anchors = rows.take(draws.rng.integers(rows.rows, size=count // repeats))
    freed = draws.rng.random((anchors.rows, rows.inputs)) < np.resize(_SHARES_FREED, anchors.rows)[:, None]
    freed &= splits.subcubes[splits.route(anchors)] == FREE
    heads = draws.counts(np.where(freed, np.int8(FREE), anchors.to_rows()), repeats)

    ones = np.arange(repeats + 1)[:, None, None]
    one_way = ones * np.log1p(_BIASES[:, None]) + (repeats - ones) * np.log1p(-_BIASES[:, None])
    either_way = np.logaddexp(one_way, one_way[::-1]) - math.log(2)
    with np.errstate(divide="ignore"):
        ratios = np.logaddexp(np.log1p(-_SHARES_BIASED), np.log(_SHARES_BIASED) + either_way)
    evidence = np.zeros((rows.inputs, ratios[0].size))
    for free, counts in zip(freed, heads, strict=False):
        evidence[free] += ratios.reshape(repeats + 1, -1)[counts[free]]
    return evidence


def e_values(evidence: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give each input's log e-value: that of a fair one ever passes log(1 / p) with chance p at most."""
    return np.asarray(np.logaddexp.reduce(evidence, axis=1) - math.log(evidence.shape[1]))
