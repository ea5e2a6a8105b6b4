"""The shape of a decision tree: its splits, without anything at the leaves."""

import operator
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.errors import SubcubeError
from subcube.kernels.prediction import find_leaves
from subcube.models.bits import BitMatrix
from subcube.models.encoding import Encoding
from subcube.models.subcube import FREE

LEAF = -1
"""Stands for a leaf in a list of splits."""

MAX_DEPTH = 1024

Path = tuple[tuple[int, bool], ...]
"""The inputs that lead to a node, each with its value."""


class Splits:
    """A partition of the cube into subcubes, as flat arrays.

    Parameters
    ----------
    preorder : sequence of int
        The input that the root tests, then the whole of its off side, then the whole of its on side,
        with `LEAF` (-1) for each leaf. Leaves are numbered in this order.
    inputs : int

    Attributes
    ----------
    variables : ndarray
        `preorder`, as an array.
    children : ndarray
        For each node, the positions of its off and on sides; a leaf has its own number twice.
    paths : tuple
        For each leaf, the ``(input, value)`` pairs from the root down.

    Examples
    --------
    >>> splits = Splits([2, LEAF, 0, LEAF, LEAF], inputs=3)
    >>> splits.subcubes.tolist()
    [[-1, -1, 0], [0, -1, 1], [1, -1, 1]]
    >>> splits.route(BitMatrix.from_rows([[1, 1, 0], [1, 0, 1]])).tolist()
    [0, 2]
    """

    def __init__(self, preorder: Iterable[int], inputs: int) -> None:
        self.preorder = tuple(map(operator.index, preorder))
        self.inputs = inputs
        children = [[0, 0] for _ in self.preorder]
        paths: list[Path] = []
        waiting: list[tuple[int, Path]] = [(0, ())]
        for node, variable in enumerate(self.preorder):
            if not waiting:
                raise SubcubeError("The list of splits goes on after the tree's last leaf.")
            parent, path = waiting.pop()
            if path:
                children[parent][path[-1][1]] = node
            if variable == LEAF:
                children[node] = [len(paths)] * 2
                paths.append(path)
            elif not 0 <= variable < inputs or (variable, False) in path or (variable, True) in path:
                raise SubcubeError(
                    f"A path must test distinct inputs from 0 to {inputs - 1}, not {variable}."
                )
            elif len(path) == MAX_DEPTH:
                raise SubcubeError(f"A tree can be at most {MAX_DEPTH} splits deep.")
            else:
                waiting += [(node, (*path, (variable, on))) for on in (True, False)]
        if waiting:
            raise SubcubeError("The list of splits ends before the tree's last leaf.")
        self.variables = np.array(self.preorder, np.int64)
        self.children = np.array(children, np.int64)
        self.variables.flags.writeable = self.children.flags.writeable = False
        self.paths = tuple(paths)

    @property
    def size(self) -> int:
        """The number of leaves."""
        return len(self.paths)

    @property
    def depth(self) -> int:
        """The most splits on any path."""
        return max(map(len, self.paths))

    @cached_property
    def subcubes(self) -> NDArray[np.int8]:
        """The subcube of each leaf, ``(leaves, inputs)``."""
        subcubes = np.full((self.size, self.inputs), FREE, np.int8)
        for subcube, path in zip(subcubes, self.paths, strict=True):
            for variable, on in path:
                subcube[variable] = on
        subcubes.flags.writeable = False
        return subcubes

    def free(self, leaf: int) -> NDArray[np.intp]:
        """List, in rising order, the inputs that a leaf leaves open."""
        return np.delete(np.arange(self.inputs), [variable for variable, _ in self.paths[leaf]])

    def renumbered(self, positions: ArrayLike, inputs: int) -> "Splits":
        """Give the same tree among more `inputs`, of which its own are at these `positions`."""
        return Splits(np.append(np.asarray(positions, np.int64), LEAF)[self.variables], inputs)

    def grafted(self, subtrees: Iterable[Iterable[int]]) -> list[int]:
        """Give the preorder of this tree with each leaf replaced by a subtree, itself in preorder."""
        each = iter(subtrees)
        return [v for variable in self.preorder for v in (next(each) if variable == LEAF else [variable])]

    def members(self, bits: BitMatrix) -> list[NDArray[np.intp]]:
        """For each leaf, list the positions of the rows that reach it."""
        leaves = self.route(bits).astype(np.min_scalar_type(self.size))  # narrow, for a radix sort
        ends = np.bincount(leaves, minlength=self.size).cumsum()
        return np.split(leaves.argsort(kind="stable"), ends[:-1])

    def route(self, bits: BitMatrix) -> NDArray[np.intp]:
        """Give the number of the leaf that each row reaches."""
        return find_leaves(np.ascontiguousarray(bits.words), bits.rows, self.variables, self.children)

    def rules(self, encoding: Encoding, outcome: Callable[[int], str], limit: int | None = None) -> list[str]:
        """Write a rule for each of the first `limit` leaves; `outcome` words a leaf, given its number."""
        lines = []
        for leaf, path in enumerate(self.paths[:limit]):
            condition = " and ".join(encoding.literal(variable, on) for variable, on in path)
            lines.append(f"  {'if ' + condition if path else 'always'}: {outcome(leaf)}")
        if rest := self.size - len(lines):
            lines.append(f"  and {rest} more")
        return lines

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Splits) and (self.preorder, self.inputs) == (other.preorder, other.inputs)

    def __hash__(self) -> int:
        return hash(self.preorder)

    def __repr__(self) -> str:
        return f"Splits({list(self.preorder)}, inputs={self.inputs})"
