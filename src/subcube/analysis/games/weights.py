"""An index as a weighted sum of a game's values.

By symmetry, the weight that a set's value puts on a coalition depends only on three sizes: the set's, the
coalition's, and that of their overlap.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, binom, gammaln, xlogy

from subcube.analysis.indices import Index, Table
from subcube.kernels.parity import Floats

Rows = NDArray[np.bool_]

_SLAB = 2**22


class Estimate(NamedTuple):
    """The value of each set and its variance; then the game's own variance, and the variance of that."""

    values: Floats
    variances: Floats
    spread: float
    spread_variance: float


class Weights:
    """The weights of an index, for every set of up to `order` of `n` players, the empty one first.

    Attributes
    ----------
    sets : list of ndarray
        By size.
    log_counts : ndarray
        The logarithm of the number of coalitions of each size.
    importance : ndarray
        For each size, the Euclidean norm of a coalition's weights times the number of such coalitions.
    """

    def __init__(self, index: Index, n: int, order: int) -> None:
        self.index, self.n, self.order = index, n, order
        self.sets = [np.array(list(combinations(range(n), s)), np.int64) for s in range(order + 1)]
        self.count = sum(map(len, self.sets))
        sizes = np.arange(n + 1)
        self.log_counts = gammaln(n + 1) - gammaln(sizes + 1) - gammaln(n - sizes + 1)
        self._totals = [np.array([self._total(s, j) for j in range(s + 1)]) for s in range(order + 1)]
        squares = [
            binom(sizes, j) * binom(n - sizes, s - j) * total**2
            for s, totals in enumerate(self._totals)
            for j, total in enumerate(totals)
        ]
        self.importance = np.sqrt(np.sum(squares, axis=0))

    def _total(self, s: int, j: int) -> Floats:
        """By size: the weight of a coalition with j of a set of s, times the number of coalitions."""
        n, sizes, total = self.n, np.arange(self.n + 1), np.zeros(self.n + 1)
        for t in range(s, self.order + 1):
            share = 1.0 if t == s else self.index.share(s, t) if self.index.share else 0.0
            for i in range(t - s + 1 if share else 0):  # the coalition holds i of the t - s further players
                inside, outside = sizes - j - i, n - t - (sizes - j - i)
                fits = (inside >= 0) & (outside >= 0)
                inside, outside = inside[fits], outside[fits]
                if shape := self.index.shape(t):
                    chance = betaln(shape + inside, shape + outside) - betaln(shape, shape)
                else:
                    p = self.index.rule(t, 0)[0]
                    chance = xlogy(inside, p) + xlogy(outside, 1 - p)
                ways = binom(inside + i, i) * binom(outside + t - s - i, t - s - i)
                total[fits] += share * (-1) ** (t - j - i) * ways * np.exp(chance + self.log_counts[fits])
        return total

    def blocks(self, rows: Rows, shares: Floats) -> Iterator[Floats]:
        """Yield the ``(sets, rows)`` weights, some sets at a time. A row stands for a share of its size."""
        sizes, columns = rows.sum(axis=1), np.ascontiguousarray(rows.T).view(np.uint8)
        step = max(1, _SLAB // max(1, len(rows)))
        for sets, totals in zip(self.sets, self._totals, strict=True):
            by_overlap = totals[:, sizes] * shares
            for first in range(0, len(sets), step):
                overlaps = columns[sets[first : first + step]].sum(axis=1, dtype=np.uint8)
                yield np.take_along_axis(by_overlap, overlaps, axis=0)

    def own_shares(self, rows: Rows) -> Floats:
        """Give the shares of rows that stand for themselves alone."""
        return np.asarray(np.exp(-self.log_counts[rows.sum(axis=1)]))

    def apply(self, rows: Rows, shares: Floats, values: Floats) -> Floats:
        """Weigh `values` up, for every set."""
        return np.concatenate([block @ values for block in self.blocks(rows, shares)])

    def mean(self, rows: Rows, shares: Floats, values: Floats) -> float:
        """Average `values` over the cube."""
        return float((np.exp(self.log_counts - self.n * np.log(2))[rows.sum(axis=1)] * shares) @ values)

    def tables(self, values: Floats) -> list[Table]:
        """Sort a value for every set by size."""
        ends = np.cumsum([len(sets) for sets in self.sets])
        return list(zip(self.sets, np.split(values, ends[:-1]), strict=True))
