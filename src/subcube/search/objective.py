"""What the tree search is given: an objective over subcubes, and a source of candidate variables."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.parity import Words
from subcube.models.bits import BitMatrix, unpack
from subcube.models.splits import LEAF, Path, Splits
from subcube.models.subcube import FREE

TIE = 2.0**-40
"""The share of an objective's scale, plus the cost per leaf, by which costs may differ and still tie."""

_NO_ROWS = np.zeros(0, np.uint64)


class Node(NamedTuple):
    """A subcube that the search is looking at.

    Attributes
    ----------
    path : tuple
        The fixed ``(input, value)`` pairs, sorted by input.
    rows : ndarray
        Which of the objective's `bits` lie inside, packed. Empty if it has none.
    """

    path: Path = ()
    rows: Words = _NO_ROWS

    @property
    def size(self) -> int:
        """The number of rows inside."""
        return int(np.bitwise_count(self.rows).sum())

    def members(self) -> NDArray[np.intp]:
        """List the positions of the rows inside."""
        return np.flatnonzero(unpack(self.rows, 64 * len(self.rows)))

    def subcube(self, inputs: int) -> NDArray[np.int8]:
        """Write the node as a row of 0, 1 and `FREE`."""
        subcube = np.full(inputs, FREE, np.int8)
        for variable, on in self.path:
            subcube[variable] = on
        return subcube

    def split(self, variable: int, bits: BitMatrix | None) -> tuple["Node", "Node"]:
        """Give the off and on sides of a split."""
        on = self.rows if bits is None else self.rows & bits.words[variable]
        return (
            Node(tuple(sorted((*self.path, (variable, False)))), self.rows ^ on),
            Node(tuple(sorted((*self.path, (variable, True)))), on),
        )

    def leaves(self, splits: Splits, bits: BitMatrix | None) -> Iterator["Node"]:
        """Yield the leaves of a tree whose root is this node."""
        waiting = [self]
        for variable in splits.preorder:
            node = waiting.pop()
            if variable == LEAF:
                yield node
            else:
                waiting += node.split(variable, bits)[::-1]


class Solution(NamedTuple):
    """The best subtree, as the `preorder` of `Splits`, and its cost; or None, and a lower bound."""

    cost: float
    preorder: tuple[int, ...] | None = None


Candidates = Sequence[int] | Callable[[Node], Sequence[int]]
"""The inputs that a node may split on: one list for all, or a function that lists them best first."""


class Objective(ABC):
    """A cost that adds up over leaves. Only `leaf` is needed; the rest makes the search faster.

    Attributes
    ----------
    bits : BitMatrix, optional
        Rows for the search to route, so that each node knows which of them it holds.
    scale : float, optional
        The size of typical costs, by default that of one leaf at the root. Trees whose costs differ by
        less than about 1e-12 of it tie.
    row_cost : float
        If finite, a promise that adding a row to a node never lowers the cost of its best subtree, nor
        raises it by more than this. Solving one node then bounds those that share most of its rows.
    """

    bits: BitMatrix | None = None
    scale: float | None = None
    row_cost: float = math.inf

    @abstractmethod
    def leaf(self, node: Node) -> float:
        """Give the cost of making `node` a leaf: infinite if it may not be one."""

    def floor(self, node: Node) -> float:
        """Bound from below the summed `leaf` costs of any tree under `node`."""
        return -math.inf

    def key(self, node: Node) -> Hashable:
        """Name the node for the cache; nodes with one name must have the same best subtrees."""
        return node.path

    def solve(self, node: Node, depth: int, price: float, upper: float, seconds: float) -> Solution | None:
        """Solve the lowest levels at once, or return None to have the search split the node.

        Parameters
        ----------
        node : Node
        depth : int
            The splits left on each path, 1 or more.
        price : float
            To be added to the cost for each leaf. It is positive, so that the smallest tree wins a tie.
        upper : float
            If no subtree costs less, a lower bound of at least `upper` will do in place of the best one.
        seconds : float
            About how long the call may take, since the search cannot stop inside it.
        """
        return None
