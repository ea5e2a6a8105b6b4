"""How the exhaustive scan numbers, cuts and ranks the parities of one degree, on any device.

The rank of a subset is its place among those of its size, sorted by last member, then by the one before.
A parity is cut into its lower inputs (left half) and its upper inputs (right half), which makes the scan
a matrix product. Left halves are numbered by rank, and right halves by the rank of their mirror image, so
that each right half joins the first few left ones (its reach), and later right halves reach less far.
A candidate's key is its score, shifted, plus its rank: a total order, which every device keeps to.
"""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from subcube.kernels.parity import Ints

MAX_CANDIDATES = 2**50
_MAX_ROWS = 2**20


@dataclass(frozen=True)
class Halves:
    """The parities of `degree` among `inputs` inputs, fewer than `MAX_CANDIDATES`.

    Examples
    --------
    >>> halves = Halves(5, 4)
    >>> halves.members(np.arange(3), 4).tolist()
    [[0, 1, 2, 3], [0, 1, 2, 4], [0, 1, 3, 4]]
    >>> [halves.reach(right) for right in range(halves.rights)]
    [3, 1, 1]
    """

    inputs: int
    degree: int

    @property
    def count(self) -> int:
        """The number of parities."""
        return comb(self.inputs, self.degree)

    @property
    def rights(self) -> int:
        """The number of right halves that leave room for a left one."""
        return comb(self.inputs - self.degree // 2, self.degree - self.degree // 2) if self.count else 0

    @property
    def shift(self) -> int:
        """The bits of a key that hold the rank."""
        return self.count.bit_length()

    @property
    def most_rows(self) -> int:
        """The most rows, in whole words, whose score fits in a key."""
        return min(_MAX_ROWS, 2 ** (63 - self.shift) - 64)

    @cached_property
    def choose(self) -> Ints:
        """``choose[k, m]`` is m choose k, held at the number of parities, which no rank reaches."""
        table = np.zeros((self.degree + 1, self.inputs + 1), np.int64)
        table[0] = 1
        for k in range(self.degree):
            table[k + 1, 1:] = np.minimum(table[k, :-1].cumsum(dtype=float), self.count)
        return table

    def members(self, ranks: Ints, size: int) -> Ints:
        """List the subsets of one size that have these ranks, each in rising order."""
        listed = np.empty((len(ranks), size), np.int64)
        for k in range(size, 0, -1):
            listed[:, k - 1] = np.searchsorted(self.choose[k], ranks, "right") - 1
            ranks = ranks - self.choose[k, listed[:, k - 1]]
        return listed

    def reach(self, right: int) -> int:
        """Count the left halves that one right half joins."""
        mirrored = self.members(np.array([right]), self.degree - self.degree // 2)
        return comb(self.inputs - 1 - int(mirrored[0, -1]), self.degree // 2)

    def best(self, keys: Ints, keep: int) -> tuple[Ints, Ints]:
        """Give the members and scores of the `keep` highest keys, best first; negative keys are blanks."""
        scores, ranks = np.divmod(np.sort(keys[keys >= 0])[::-1][:keep], 2**self.shift)
        return self.members(ranks, self.degree), scores
