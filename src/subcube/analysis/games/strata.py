"""Samples of coalitions, stratified by size."""

from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subcube.access.oracle import Oracle
from subcube.analysis.games.weights import Rows, Weights
from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.learners import base
from subcube.models.bits import row_keys

_LEAST_ANSWERS = 8


class Sample(NamedTuple):
    """Distinct coalitions, and the share of those of its size that each stands for."""

    rows: Rows
    shares: Floats


def cube(n: int) -> Rows:
    """List every coalition, with the last player moving fastest."""
    octets = np.arange(2**n, dtype=">u4").view(np.uint8).reshape(-1, 4)
    return np.ascontiguousarray(np.unpackbits(octets, axis=1)[:, 32 - n :]).view(bool)


def places(rows: Rows) -> NDArray[np.int64]:
    """Find rows in the `cube`."""
    return np.asarray(rows @ (1 << np.arange(rows.shape[1])[::-1]))


def among(rows: Rows, others: Rows) -> NDArray[np.bool_]:
    """Tell for each row whether it is one of the `others`."""
    return np.isin(row_keys(rows), row_keys(others))


def answered(oracle: Oracle) -> tuple[Rows, Floats]:
    """List the rows that have a value, and the values."""
    data = base.answered(oracle)
    if len(data.target) < min(_LEAST_ANSWERS, oracle.domain.size // 2):
        remedy = "Allow more time." if oracle.expired else "Mend the function, or raise the budget."
        raise SubcubeError(f"Only {len(data.target)} queries gave a value, too few for an estimate. {remedy}")
    return np.ascontiguousarray(data.bits.to_rows()), data.target


def _of_size(n: int, size: int, count: int, rng: np.random.Generator) -> Rows:
    if comb(n, size) <= 2 * count:
        members = np.array(list(combinations(range(n), min(size, n - size))), np.int64)
        rows = np.zeros((len(members), n), bool)
        np.put_along_axis(rows, members, True, axis=1)
        return rng.permutation(rows ^ (2 * size > n))[:count]
    rows = np.empty((0, n), bool)
    while len(rows) < count:
        rows = np.vstack([rows, rng.permuted(np.tile(np.arange(n) < size, (count - len(rows), 1)), axis=1)])
        rows = rows[np.sort(np.unique(row_keys(rows), return_index=True)[1])]
    return rows


def allocation(weights: Weights, count: int) -> Floats:
    """Share `count` draws among the sizes, in proportion to their importance.

    A size that has fewer coalitions than it is due is taken whole, as the empty and full ones always are
    if they have any weight.
    """
    wanted, due = weights.importance, np.zeros(weights.n + 1)
    room = np.exp(np.minimum(weights.log_counts, 40)).round() * (wanted > 1e-200)
    due[[0, -1]] = room[[0, -1]]
    while (unfilled := due < room).any():
        due[unfilled] = max(0, count - due[~unfilled].sum()) * wanted[unfilled] / wanted[unfilled].sum()
        if (due <= room).all():
            break
        due = np.minimum(due, room)
    return due


def stratified(weights: Weights, count: int, rng: np.random.Generator) -> Sample:
    """Draw `count` distinct coalitions by their `allocation`, and evenly within each size."""
    due = allocation(weights, count)
    # Systematic rounding gives each size what it is due on average.
    counts = np.diff(np.floor(np.r_[0, np.cumsum(due)].round(6) + rng.uniform(1e-6, 1 - 1e-6))).astype(int)
    parts = [_of_size(weights.n, size, int(some), rng) for size, some in enumerate(counts) if some]
    return Sample(np.vstack(parts), 1 / np.repeat(np.where(due < 1, due, counts), counts))


def sampling_variance(weights: Weights, sample: Sample, values: Floats) -> Floats:
    """Estimate, a little high, the variance of ``weights.apply(*sample, values)`` over samples."""
    unseen = np.maximum(1 - weights.own_shares(sample.rows) / sample.shares, 0)
    return np.concatenate([block**2 @ (unseen * values**2) for block in weights.blocks(*sample)])
