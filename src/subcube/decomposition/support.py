"""Exact supports: of a table that lists the valid inputs, and of constraints."""

import math
import time

import numpy as np
from numpy.typing import NDArray

from subcube.access.constraints import Constraints
from subcube.decomposition.build_dt import TotalInfluence
from subcube.decomposition.influence import exact
from subcube.decomposition.masses import with_masses
from subcube.models.bits import BitMatrix
from subcube.models.distribution import TreeDistribution
from subcube.models.encoding import Encoding
from subcube.models.replicates import replicates
from subcube.models.splits import LEAF, MAX_DEPTH, Splits
from subcube.search.driver import MAX_DEPTH as DEEPEST
from subcube.search.driver import search
from subcube.search.objective import Node, Objective

_MOST_NODES = 2**18
_MOST_CELLS = 2**25
_MOST_LEAVES = 2**10


class _Below(Objective):
    """An objective seen from inside `start`, so that forced inputs can outrun the depth of one search."""

    scale = 1.0

    def __init__(self, whole: TotalInfluence, start: Node) -> None:
        self.whole, self.start, self.bits = whole, start, whole.bits

    def _inside(self, node: Node) -> Node:
        if not self.start.path:
            return node
        return Node(tuple(sorted(self.start.path + node.path)), self.start.rows & node.rows)

    def leaf(self, node: Node) -> float:
        return self.whole.leaf(self._inside(node))

    def floor(self, node: Node) -> float:
        return 0.0

    def candidates(self, node: Node) -> list[int]:
        return self.whole.candidates(self._inside(node))[:1]

    def grow(self, inputs: int, depth: int) -> tuple[list[int], float]:
        """Give the greedy tree under `start`, no deeper than `depth` from the root, and its cost."""
        room = min(depth, MAX_DEPTH) - len(self.start.path)
        found = search(self, self.candidates, inputs, min(room, DEEPEST), width=1)
        if found.cost < 1e-12 or min(room, inputs) <= DEEPEST or found.splits.size == 1:
            return list(found.splits.preorder), found.cost
        subtrees, cost = [], 0.0
        for node in self.start.leaves(found.splits, self.bits):
            below, left = [LEAF], self.whole.leaf(node)
            if left and not self.whole.exhausted:
                below, left = _Below(self.whole, node).grow(inputs, depth)
            subtrees.append(below)
            cost += left
        return found.splits.grafted(subtrees), cost


def listed_support(
    bits: BitMatrix, encoding: Encoding, depth: int, deadline: float
) -> TreeDistribution | None:
    """Cover exactly the rows, if they are a list of the valid inputs and not a sample; otherwise None.

    Independent draws from a small set repeat unevenly, and a sample of a large one has no short exact
    description. So a list is a table whose rows all occur equally often, and have few leaves or few rules.
    """
    counts = np.bincount(replicates(bits))
    if counts.min() < counts.max() or not _crowded(bits, counts[0]):
        return None
    pool = exact(bits)
    objective = TotalInfluence(pool.weighted, pool.bits, most=_MOST_NODES, deadline=deadline)
    preorder, cost = _Below(objective, Node((), pool.bits.valid)).grow(bits.inputs, depth)
    if cost > 0.1 / bits.rows:
        return None
    model = with_masses(Splits(preorder, bits.inputs), bits, encoding)
    few_rules = max(len(counts) // 8, min(len(counts), 2 * bits.inputs) * 3 // 4)
    few_rules += sum(math.comb(len(group), 2) + 1 for group in encoding.one_hot)
    short = model.size <= 0.4 * len(counts) or len(model.exclusions(few_rules)) < few_rules
    return model if short else None


def _crowded(bits: BitMatrix, copies: int) -> bool:
    """Tell quickly whether a typical row has another within two flips, as the rows of a list do."""
    if bits.rows * bits.inputs > _MOST_CELLS:
        return False
    signs = np.where(bits.to_rows(), np.float32(1), np.float32(-1))
    near = signs[:: -(-bits.rows // 32)] @ signs.T >= bits.inputs - 4
    return bool(np.median(near.sum(axis=1)) >= 2 * copies)


class _Invalid(TotalInfluence):
    """A leaf costs its divergence from uniform, which exact counts give."""

    def __init__(self, constraints: Constraints, least_mass: float, most: int, deadline: float) -> None:
        super().__init__(self._leanings, None, most=most, deadline=deadline)
        self.constraints, self.least_mass = constraints, least_mass
        self.whole = constraints.log_share(Node().subcube(constraints.inputs))

    def share_and_mass(self, node: Node) -> tuple[float, float]:
        log_share = self.constraints.log_share(node.subcube(self.constraints.inputs))
        return log_share, math.exp(log_share - len(node.path) * math.log(2) - self.whole)

    def leaf(self, node: Node) -> float:
        log_share, mass = self.share_and_mass(node)
        return -log_share * mass if mass else 0.0

    def _leanings(self, node: Node) -> NDArray[np.float64]:
        log_share, mass = self.share_and_mass(node)
        if log_share == 0 or mass <= self.least_mass:
            return np.zeros(self.constraints.inputs)
        plain, conditional = self.constraints.leanings(node.subcube(self.constraints.inputs))
        return np.asarray(plain + conditional / 1000)


def constrained_support(
    constraints: Constraints, depth: int, deadline: float
) -> tuple[TreeDistribution, float]:
    """Decompose constraints with exact masses, and give the total variation: 0 if no invalid row has mass.

    Where an exact tree would be too large, the lightest subcubes are left unsplit.
    """
    for least_mass in (0.0, 1 / _MOST_LEAVES):
        objective = _Invalid(constraints, least_mass, 2**17 if least_mass else 2**13, deadline)
        preorder, _ = _Below(objective, Node()).grow(constraints.inputs, depth)
        if not objective.exhausted or time.monotonic() > deadline:
            break
    splits = Splits(preorder, constraints.inputs)
    shares, masses = np.array([objective.share_and_mass(Node(path)) for path in splits.paths]).T
    return TreeDistribution(splits, masses, constraints.encoding), abs(float(masses @ np.expm1(shares)))
