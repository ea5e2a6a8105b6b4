"""The inputs that really occur, as the domain of an oracle."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.access.domain import Domain, Inputs, Rows
from subcube.access.oracle import Oracle
from subcube.errors import SubcubeError
from subcube.models.binarize import binarize
from subcube.models.bits import BitMatrix, as_bools
from subcube.models.encoding import Encoding
from subcube.models.replicates import replicates

Allows = Callable[[Rows], NDArray[np.bool_]]
"""Tells which rows of bits can occur."""


class Occurring(Domain):
    """A domain whose random rows come from a pool: the user's rows, or draws from the user's sampler.

    Parameters
    ----------
    inputs : int, list of names, or mapping of names to levels
    drawn : BitMatrix
        The pool. A row is drawn as often as it is listed.
    allows : callable, optional
        Tells which rows can occur, where that is known.
    rules : tuple of clauses
        What is known to hold of them.

    Attributes
    ----------
    size : int
        The rows in the pool, until whoever asks about others too raises it.
    encoding : Encoding
        With the one-hot groups and the rules that the pool shows, for the fit and for `subcube.optimize`.
    """

    def __init__(
        self,
        inputs: Inputs,
        drawn: BitMatrix,
        allows: Allows | None = None,
        rules: tuple[tuple[int, ...], ...] = (),
    ) -> None:
        super().__init__(inputs)
        self._any_bits, self._allows, self.is_cube = self.is_cube, allows, False
        _, firsts, counts = np.unique(replicates(drawn), return_index=True, return_counts=True)
        pool = np.ascontiguousarray(drawn.to_rows())[firsts]
        if not (valid := self.allows(pool)).any():
            raise SubcubeError("No row of `under` gives every input exactly one of its levels.")
        self.pool, self.counts, self.size = pool[valid], counts[valid], int(valid.sum())
        seen, single = binarize(self.pool)[0], {span[0] for _, span in self.encoding.layout if len(span) == 1}
        groups = tuple(group for group in seen.one_hot if single.issuperset(group))
        rules = rules if allows and rules else tuple(dict.fromkeys(rules + seen.rules))
        self.encoding = Encoding(self.encoding.columns, groups, self.encoding.named, rules)

    def allows(self, rows: Rows) -> NDArray[np.bool_]:
        """Tell which rows are not known to be impossible."""
        valid = (
            np.ones(len(rows), bool)
            if self._any_bits
            else (self.rows(self.positions(rows)) == rows).all(axis=1)
        )
        if self._allows is not None and valid.any():
            valid[valid] = self._allows(rows[valid])
        return valid

    def checked(self, rows: ArrayLike) -> Rows:
        bits = as_bools(rows)
        if bits.shape[1] != self.encoding.size or not self.allows(bits).all():
            raise SubcubeError("The learner asked about an input that cannot occur.")
        return bits

    def draw(self, count: int, rng: np.random.Generator) -> Rows:
        return self.pool[rng.choice(len(self.pool), count, p=self.counts / self.counts.sum())]

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Rows, NDArray[np.float64]]:
        """Draw until `count` different rows have shown, or all. Give also the weight that each stands for."""
        # Sorting by exponential clocks gives the order in which independent draws would first show each row.
        clocks = rng.exponential(size=len(self.pool)) / self.counts
        first = np.argpartition(clocks, min(count, len(clocks) - 1))[:count]
        first = first[np.argsort(clocks[first])]
        chances = -np.expm1(-self.counts[first] * clocks[first[-1]]) if count < len(clocks) else 1.0
        return self.pool[first], self.counts[first] / chances

    def shuffled(self, count: int, rng: np.random.Generator) -> Rows:
        return self.sample(count, rng)[0]


def occurring(oracle: Oracle) -> Occurring:
    """Give the domain of an oracle that was made with one."""
    assert isinstance(oracle.domain, Occurring)
    return oracle.domain
