"""The likeliest tree with uniform leaves, for given rows and given parities to look out for."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subcube.kernels.growth import grow
from subcube.models.bits import BitMatrix, Term, flatten
from subcube.models.splits import LEAF, MAX_DEPTH, Splits
from subcube.search.driver import MAX_DEPTH as DEEPEST
from subcube.search.driver import search
from subcube.search.objective import Node, Objective

_WORTH_A_RISK = 0.004  # of total variation
_CALL = 40_000  # the time of one call from Python, in operations on words


class Grown(NamedTuple):
    """A greedy tree: its gain in log-likelihood net of prices, its splits, and the rows met by each input."""

    gain: float
    preorder: NDArray[np.int64]
    uses: NDArray[np.float64]


class Likelihood(Objective):
    """A leaf costs minus the log-likelihood of its rows, were they uniform in it.

    Greedy growth is quick, but an input that it picks too early makes it repeat every subtree below. So
    `candidates` grows greedily under each of `width` inputs, and proposes the one that ends best.
    """

    bits: BitMatrix

    def __init__(self, bits: BitMatrix, parities: Sequence[Term], depth: int, price: float) -> None:
        self.bits, self.depth, self.price = bits, depth, price
        self.scale = float(bits.rows)
        self.least = min(price, math.log(bits.inputs) + 1)
        self.width, self.deadline = 0, math.inf
        # Sparse, wide rows need long chains of splits.
        self.most = min(max(2**13, bits.inputs**2), 2**16)
        self.layout = flatten(parities)
        columns = np.vstack([bits.words, bits.parities(parities).words]) if parities else bits.words
        self.columns = np.array(columns.T, order="C")
        self.in_parities = np.bincount(self.layout[1], minlength=bits.inputs) > 0

    def leaf(self, node: Node) -> float:
        rows = node.size
        return rows and -rows * math.log(rows * 2.0 ** len(node.path) / self.bits.rows)

    def greedy(self, node: Node) -> Grown:
        """Grow a tree under `node`. Where it would be too large, splits have to gain more."""
        free = np.ones(self.bits.inputs, bool)
        free[[variable for variable, _ in node.path]] = False
        start = (self.columns, *self.layout, node.rows, free, self.depth - len(node.path))
        while (grown := grow(*start, self.price, self.least, self.most))[0] < 0:
            self.price = self.least = 1.5 * self.price
        return Grown(*grown)

    def candidates(self, node: Node) -> list[int]:
        """Propose the one input, or none, under which greedy growth ends best."""
        plain = self.greedy(node)
        best, choice = plain.gain + 1e-6, int(plain.preorder[0])
        if node.size > self.price and time.monotonic() < self.deadline:
            fixed, whole = dict(node.path), self.leaf(node) - self.price
            ranked = np.argsort(-plain.uses - node.size * self.in_parities, kind="stable").tolist()
            for variable in [v for v in ranked if v not in fixed][: self.width]:
                sides = node.split(variable, self.bits)
                gain = whole + sum(self.greedy(side).gain - self.leaf(side) for side in sides)
                if gain > best:
                    best, choice = gain + 1e-6, variable
        return [] if choice == LEAF else [choice]


def likeliest(
    bits: BitMatrix,
    known: set[int],
    parities: Sequence[Term],
    depth: int,
    price: float,
    effort: float,
    deadline: float,
) -> tuple[Splits, float]:
    """Fit a tree, and give its gain in log-likelihood over one leaf, less `price` for each split.

    A greedy tree over all inputs adds its own to `known`. The search then rebuilds it over those alone,
    looking as far ahead as `effort`, in operations on words, allows.
    """
    everything = Likelihood(bits, parities, min(depth, MAX_DEPTH), price)
    grown = everything.greedy(Node((), bits.valid))
    known.update(np.flatnonzero(grown.uses + everything.in_parities).tolist())
    chosen, nodes = np.array(sorted(known), np.int64), len(grown.preorder) + 8
    per_candidate = nodes * ((len(chosen) + 8) * len(bits.valid) * math.log2(nodes) / 2 + 2 * _CALL)
    if len(chosen) > 1 and (width := int(effort / per_candidate)) >= 3 and everything.price == price:
        renamed = [tuple(np.searchsorted(chosen, parity).tolist()) for parity in parities]
        few = Likelihood(bits.select(chosen), renamed, min(depth, DEEPEST), price)
        few.width, few.deadline = width, deadline
        found = search(few, few.candidates, len(chosen), few.depth, leaf_cost=price, width=1)
        if price - found.cost >= grown.gain:
            return found.splits.renumbered(chosen, bits.inputs), price - found.cost
    return Splits(grown.preorder.tolist(), bits.inputs), grown.gain


def refined(splits: Splits, bits: BitMatrix, depth: int, price: float) -> Splits:
    """Split leaves once more, the more readily the more of the nodes at their depth are split already.

    Splitting a uniform leaf leaves it uniform, so a test of uniformity that the tree passed still stands.
    """
    leaves = np.bincount(list(map(len, splits.paths)))
    inner = np.zeros(len(leaves))
    for level in range(len(leaves) - 1, 0, -1):
        inner[level - 1] = (inner[level] + leaves[level]) / 2
    # The leaf in question does not count against itself.
    prices = price - np.clip(np.log((inner + 0.25) / np.maximum(leaves - 0.75, 0.25)) + 1, -2, 3)
    objective = Likelihood(bits, [], depth, price)
    subtrees = []
    for node in Node((), bits.valid).leaves(splits, bits):
        # A doubtful split is worth its risk only where missing it would move much of the mass.
        at_stake = math.sqrt(price * node.size / 2) / bits.rows
        own = max(prices[len(node.path)], 2.0 if at_stake > _WORTH_A_RISK else price + 2)
        objective.price = objective.least = own
        objective.depth = min(len(node.path) + 1, depth, MAX_DEPTH)
        subtrees.append(objective.greedy(node).preorder.tolist())
    return Splits(splits.grafted(subtrees), bits.inputs)
