"""Ehrenfeucht and Haussler's learner: a tree of least rank that agrees with every row.

A leaf has rank 0. A split has the higher rank of its sides, or one more if they are equal, so a tree of t
leaves has rank at most log2(t). If a tree of some rank exists, one exists after any split, which is why the
search never has to undo a split of which one side had a lower rank.
"""

import logging
import time
from dataclasses import dataclass

import numpy as np

from subcube.access.oracle import Oracle
from subcube.kernels.parity import Words
from subcube.learners.base import RowLearner, random_rows
from subcube.learners.gf2 import Flags, binary
from subcube.learners.tree_growth import grow
from subcube.models.bits import pack
from subcube.models.dataset import Dataset
from subcube.models.splits import LEAF, MAX_DEPTH, Splits
from subcube.models.tree import Tree
from subcube.options import whole_number
from subcube.search.fitting import fill
from subcube.workers import Workers

log = logging.getLogger(__name__)

_MOST_WORK = 2**30  # words, with each node counted as at least `_NODE`
_NODE = 2**13
_FALLBACK_DEPTHS = (6, 8)

Preorder = tuple[int, ...]


class _Finder:
    """The recursion, on packed sets of rows. Targets are told apart by the bits of their numbers."""

    def __init__(self, data: Dataset, deadline: float) -> None:
        codes = np.unique(data.target, return_inverse=True)[1]
        flags = binary(codes, int(codes.max()).bit_length()).T
        self.planes = np.vstack([data.bits.valid, pack(flags)])
        self.columns = np.vstack([data.bits.valid, data.bits.words])
        self.failed: set[tuple[int, int]] = set()
        self.work, self.deadline = 0, deadline

    def _choices(self, rows: Words) -> tuple[list[int], Flags] | None:
        """Rank the inputs that split the rows by Gini's impurity, and tell which of their sides are pure."""
        self.work += max(_NODE, self.columns.size * len(self.planes))
        sums = np.bitwise_count((self.planes & rows)[:, None] & self.columns).sum(axis=2, dtype=np.int64)
        sides = np.array([sums[:, :1] - sums, sums])
        mixed = (sides[:, 1:] * (sides[:, :1] - sides[:, 1:])).sum(axis=1) / np.maximum(sides[:, 0], 1)
        if not mixed[1, 0]:
            return None
        useful = np.flatnonzero(sides[:, 0].all(axis=0))
        useful = useful[np.argsort(mixed[:, useful].sum(axis=0), kind="stable")]
        return (useful - 1).tolist(), mixed[:, useful].T == 0

    def find(self, rows: Words, rank: int, room: int = MAX_DEPTH) -> Preorder | None:
        """Give a consistent tree of at most this rank (1 or more), if there is one and time allows."""
        key = hash(rows.tobytes()), rank
        if key in self.failed or self.work > _MOST_WORK or time.monotonic() > self.deadline:
            return None
        before: Preorder = ()
        after: Preorder = ()
        for depth in range(room):
            if (choices := self._choices(rows)) is None:
                return (*before, LEAF, *after)
            variables, pure = choices
            for k in np.flatnonzero(pure.any(axis=1) | (rank > 1)):
                variable = variables[k]
                sides = rows & ~self.columns[variable + 1], rows & self.columns[variable + 1]
                off, on = (
                    (LEAF,) if done else self.find(side, rank - 1, room - depth - 1) if rank > 1 else None
                    for side, done in zip(sides, pure[k], strict=True)
                )
                if off and on:
                    return (*before, variable, *off, *on, *after)
                if off or on:
                    before, after, rows = (
                        (*before, variable, *(off or ())),
                        (*(on or ()), *after),
                        sides[not on],
                    )
                    break
            else:
                break
        self.failed.add(key)
        return None


@dataclass(frozen=True)
class EhrenfeuchtHaussler(RowLearner):
    """Learns a small decision tree from noise-free rows of any distribution, with no queries of its own.

    Its time grows as ``inputs ** (2 * rank)``. If it finds no tree that agrees with every row, within
    `max_rank` and a fixed amount of work, it gives the tree that `InfluenceTree` fits.

    Parameters
    ----------
    max_rank : int

    Examples
    --------
    >>> import subcube as sc
    >>> gate = lambda X: np.where(X[:, 3], X[:, 8], X[:, 11] & X[:, 12])
    >>> sc.learn(gate, inputs=20, budget=500, learner=EhrenfeuchtHaussler()).status
    'converged'
    """

    max_rank: int = 4

    def __post_init__(self) -> None:
        whole_number("max_rank", self.max_rank)

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Tree:
        return self._fit(random_rows(oracle, seed), workers, oracle.deadline)

    def fit(self, data: Dataset, *, seed: int, workers: Workers) -> Tree:
        return self._fit(data, workers, np.inf)

    def _fit(self, data: Dataset, workers: Workers, deadline: float) -> Tree:
        finder = _Finder(data, deadline)
        for rank in range(1, min(self.max_rank, data.bits.rows.bit_length()) + 1):
            if preorder := finder.find(data.bits.valid, rank):
                return fill(Splits(preorder, data.bits.inputs), data)
        log.info("Found no tree of low rank that agrees with every row; fitting one that errs.")
        return grow(data, _FALLBACK_DEPTHS, workers, deadline=deadline)
