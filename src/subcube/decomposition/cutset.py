"""Trees with product or Chow-Liu leaves (cutset networks), in which each leaf leans on its ancestors.

A leaf's edges are chosen by the mutual information summed along its path, and its chances are shrunk
towards its parent's. Small leaves then cost little, so the tree can grow far deeper than usual.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.kernels import chow_liu
from subcube.kernels.packing import pack_rows
from subcube.kernels.parity import Floats, Ints, Words
from subcube.models.bits import BitMatrix
from subcube.models.distribution import TreeDistribution
from subcube.models.encoding import Encoding
from subcube.models.limits import within
from subcube.models.splits import Path
from subcube.search.driver import MAX_DEPTH as DEEPEST
from subcube.search.driver import search
from subcube.search.objective import Node, Objective

MAX_INPUTS = 8192

_STRENGTHS = (2.0, 8.0, 32.0, 128.0, 512.0)  # the rows that the parent's chances may be worth
_NEW_EDGE = 4.0  # nats by which a leaf's own choice of an edge flatters its score
_TRIED = 2
_FEWEST_ROWS = 20
_MOST_CHANCES = 2**21
_MOST_PAIRS_HELD = 2**28


@dataclass
class _Leaf:
    """A node fitted as a leaf. `score` is its leave-one-out log-likelihood, the choice of leaf included."""

    above: "_Leaf | None"
    rows: Ints
    words: Words
    free: NDArray[np.bool_]
    parents: Ints
    promise: NDArray[np.float32]
    pairs: Any
    evidence: Any
    tilt: float = 1.0
    strength: float = 1.0
    score: float = -math.inf
    chances: Any = None

    def inherited(self, parents: Ints) -> Floats:
        """Give the chances that the ancestors, from the root down, expect on these edges."""
        if (above := self.above) is None:
            return np.full((2, len(parents), 2, 2), 0.5)
        counts = chow_liu.edge_counts(above.words, len(above.rows), parents)
        return chow_liu.shrink(above.inherited(parents), counts, above.tilt, above.strength)

    def smooth(self, total: int) -> None:
        """Fit the chances, with the strength of prior that predicts left-out rows best."""
        priors = self.inherited(self.parents)
        counts = chow_liu.edge_counts(self.words, len(self.rows), self.parents)
        if self.above:
            self.tilt = chow_liu.common_tilt(priors, counts, self.free)
        for strength in _STRENGTHS[::-1] if self.above else (1.0,):
            chances = chow_liu.shrink(priors, counts, self.tilt, strength)
            score = chow_liu.left_out_score(chances, counts, self.free)
            score += len(self.rows) * math.log(len(self.rows) / total)
            if score <= self.score:
                break
            self.score, self.strength, self.chances = score, strength, chances[0, :, :, 1]

    def new_edges(self) -> int:
        """Count the edges that the node above does not have."""
        before = np.full(len(self.parents), -1) if self.above is None else self.above.parents
        reverse = before[self.parents] == np.arange(len(before))
        return int(np.count_nonzero((self.parents >= 0) & (before != self.parents) & ~reverse))


class _Cutset(Objective):
    """A leaf costs minus its leave-one-out log-likelihood; a node proposes its best split, if one pays."""

    def __init__(self, bits: BitMatrix, linked: bool) -> None:
        self.bits, self.linked, self.total = bits, linked, bits.rows
        self.points = np.array(bits.to_rows(), order="C").view(np.uint8)
        self.x_log_x = np.arange(bits.rows + 1.0) * np.log(np.arange(bits.rows + 1.0).clip(1))
        self.price = math.log(bits.inputs) + 1
        # The search goes depth first, so a limit on leaves has to come from their size.
        self.fewest = max(_FEWEST_ROWS, bits.rows * bits.inputs // _MOST_CHANCES, bits.rows // 2048)
        words = np.array(bits.words, order="C")
        root = self._fitted(None, np.arange(bits.rows), words, np.ones(bits.inputs, bool), _pairs(words))
        self.fits: dict[Path, _Leaf] = {(): root}
        self.flattery = self.price * root.new_edges()

    def _fitted(self, above: _Leaf | None, rows: Ints, words: Words, free: Any, pairs: Any) -> _Leaf:
        evidence = chow_liu.information(pairs, len(rows), self.x_log_x)
        ones = pairs.diagonal()
        promise = evidence.sum(axis=1) * (np.minimum(ones, len(rows) - ones) >= self.fewest)
        parents = np.full(len(free), -1)
        if self.linked:
            evidence += above.evidence if above else np.float32(-self.price)
            parents = chow_liu.spanning_forest(evidence, free)
        leaf = _Leaf(above, rows, words, free, parents, promise, pairs, evidence if self.linked else None)
        leaf.smooth(self.total)
        return leaf

    def _sides(self, leaf: _Leaf, variable: int) -> list[_Leaf]:
        on = self.points[leaf.rows, variable].view(bool)
        rows = [leaf.rows.compress(~on), leaf.rows.compress(on)]
        words = [pack_rows(self.points, side) for side in rows]
        free = leaf.free.copy()
        free[variable] = False
        small = int(len(rows[1]) < len(rows[0]))
        pairs = {small: _pairs(words[small])}
        pairs[1 - small] = leaf.pairs - pairs[small]
        sides = [self._fitted(leaf, rows[side], words[side], free, pairs[side]) for side in (0, 1)]
        sides[small].pairs = None  # it waits its turn, and counting again is cheap
        return sides

    def leaf(self, node: Node) -> float:
        return -self.fits[node.path].score

    def candidates(self, node: Node) -> list[int]:
        """Try the inputs that say most about the others, and propose the best if it gains."""
        leaf, best, choice = self.fits[node.path], self.price, None
        for variable in np.argsort(-leaf.promise, kind="stable")[: _TRIED if self.linked else 1].tolist():
            if leaf.promise[variable] > 0:
                leaf.pairs = _pairs(leaf.words) if leaf.pairs is None else leaf.pairs
                sides = self._sides(leaf, variable)
                flattery = _NEW_EDGE * sum(side.new_edges() for side in sides)
                if (gain := sides[0].score + sides[1].score - flattery - leaf.score) > best:
                    best, choice = gain, (variable, sides, flattery)
        leaf.pairs = leaf.evidence = None
        if choice is None:
            return []
        variable, sides, flattery = choice
        self.flattery += flattery
        for on, side in zip((False, True), sides, strict=True):
            self.fits[tuple(sorted((*node.path, (variable, on))))] = side
        return [variable]

    def worth_of_edges(self, leaves: list[_Leaf]) -> float:
        """Give the score that these leaves would lose as products."""
        lost = 0.0
        for leaf in leaves:
            none = np.full(len(leaf.free), -1)
            bare = _Leaf(leaf.above, leaf.rows, leaf.words, leaf.free, none, leaf.promise, None, None)
            bare.smooth(self.total)
            lost += leaf.score - bare.score
        return lost


def _pairs(words: Words) -> NDArray[np.int32]:
    return chow_liu.pair_counts(np.array(words.T, order="C"))


def cutset_network(
    bits: BitMatrix, encoding: Encoding, linked: bool, depth: int
) -> tuple[TreeDistribution, float, float]:
    """Fit a tree with Chow-Liu leaves if `linked`, or else with product leaves.

    Returns the model, an estimate of its log-likelihood on as many new rows, and the part of that which
    it owes to the edges in its leaves.
    """
    within(bits.inputs, MAX_INPUTS, "inputs for product or Chow-Liu leaves", "Use uniform leaves.")
    objective = _Cutset(bits, linked)
    depth = min(depth, DEEPEST, _MOST_PAIRS_HELD // bits.inputs**2)
    found = search(objective, objective.candidates, bits.inputs, depth, leaf_cost=objective.price, width=1)
    leaves = [objective.fits[tuple(sorted(path))] for path in found.splits.paths]
    masses, chances = [len(leaf.rows) for leaf in leaves], [leaf.chances for leaf in leaves]
    model = TreeDistribution(found.splits, masses, encoding, chances, [leaf.parents for leaf in leaves])
    edges = objective.worth_of_edges(leaves) - objective.flattery if linked else 0.0
    return model, objective.price - found.cost - objective.flattery, edges
