"""Fitting a tree to a black box's answers, by a search that tries each node's influential inputs.

Each tree guides the next search. Even a greedy tree with the wrong root depends most on the inputs that
belong at the top, so a few searches put them there. Trees are compared by the length of a description
of the tree and of its errors, which sets the cost per leaf from the noise, with no rows held out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from subcube.learners.verdict import two_values
from subcube.models.bits import BitMatrix, pack
from subcube.models.dataset import Dataset
from subcube.models.splits import LEAF, Splits
from subcube.models.tree import Tree
from subcube.search.driver import MAX_DEPTH, search
from subcube.search.fitting import fill, losses, objective_of
from subcube.search.objective import Node
from subcube.search.tables import TableObjective
from subcube.workers import Workers

Edge = tuple[NDArray[np.bool_], int]
"""A row, and an input whose flip changes the function there."""

EFFORT = 512

_EXACT_LEVELS = 3  # the lowest, at which every input is tried
_SHORTLIST = 79
_WIDEST = 8
_SWEEPS = 5
_GUIDE_DEPTH = 8


def _in_turn(*rankings: Sequence[int]) -> list[int]:
    """Merge rankings: the first of each, then the second of each, and so on."""
    return [each for each in dict.fromkeys(chain(*zip_longest(*rankings))) if each is not None]


def _leaders(scores: NDArray[np.int64]) -> NDArray[np.intp]:
    return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]


class _Influential:
    """Ranks a node's inputs, taking in turn the best by the edges, by the guide and by greedy gain.

    It keeps a `shortlist` of the inputs, in which the `objective` and the rankings number them. A tree
    that has proved to need many inputs asks for more `room`.
    """

    def __init__(
        self, data: Dataset, whole: TableObjective, guide: Tree, edges: Sequence[Edge], room: int
    ) -> None:
        bits, used = data.bits, sorted(set(guide.splits.preorder) - {LEAF})
        self.points = np.array([row for row, _ in edges], bool).reshape(len(edges), bits.inputs)
        self.flipped = np.array([variable for _, variable in edges], np.intp)
        # For each input, the rows at which flipping it changes the guide's answer by much.
        self.sensitive, words = np.zeros_like(bits.words), bits.words.copy()
        values = np.array([np.argmax(leaf) if guide.classes else leaf for leaf in guide.leaves], float)
        before = values[guide.splits.route(bits)]
        for variable in used:
            words[variable] ^= bits.valid
            after = values[guide.splits.route(BitMatrix(words, bits.rows))]
            self.sensitive[variable] = pack(
                np.abs(after - before) > (0 if guide.classes else before.std() / 2)
            )
            words[variable] ^= bits.valid

        self.shortlist, self.objective = np.arange(bits.inputs), whole
        if bits.inputs > _SHORTLIST:
            route = guide.splits.route(bits)
            leaves = [Node(path, pack(route == leaf)) for leaf, path in enumerate(guide.splits.paths)]
            gains = _in_turn(
                *(whole.candidates(leaf)[:_SHORTLIST] for leaf in leaves if whole.leaf(leaf) > 0)
            )
            guided = np.bitwise_count(self.sensitive).sum(axis=1, dtype=np.int64)
            ranked = _in_turn(_leaders(np.bincount(self.flipped)).tolist(), _leaders(guided).tolist(), gains)
            self.shortlist = np.sort(np.array(ranked[: max(_SHORTLIST, room)], np.intp))
            self.objective = objective_of(replace(data, bits=bits.select(self.shortlist)))
        self.objective.deepest = _EXACT_LEVELS

    def __call__(self, node: Node) -> list[int]:
        useful = np.asarray(self.objective.candidates(node), np.intp)
        inputs, fixed = self.shortlist[useful], [(self.shortlist[i], on) for i, on in node.path]
        inside = np.all([self.flipped >= 0, *(self.points[:, i] == on for i, on in fixed)], axis=0)
        seen = (
            np.bincount(self.flipped[inside], minlength=len(self.sensitive))[inputs] - 1
        )  # one may be noise
        guided = np.bitwise_count(self.sensitive[inputs] & node.rows).sum(axis=1, dtype=np.int64)
        return _in_turn(useful[_leaders(seen)].tolist(), useful[_leaders(guided)].tolist(), useful.tolist())


def description(size: int, loss: float, data: Dataset, classes: int) -> tuple[float, float]:
    """Give the nats that describe the targets by a model, and the summed loss that one more part must save.

    The model has `size` leaves or terms. Its mean `loss` is the share wrong, or the squared error if there
    are 0 `classes`.
    """
    rows, part = data.bits.rows, math.log(2 * data.bits.inputs + 2)
    loss *= rows / max(rows - size, rows / 2)
    if not classes:
        variance = loss + 1e-20 * float(data.target.var()) + 1e-300
        return size * part + rows / 2 * math.log(variance), 2 * part * variance
    others = max(1, classes - 1)
    wrong = min(max(loss, 1e-5), others / (others + 1))
    entropy = -wrong * math.log(wrong / others) - (1 - wrong) * math.log(1 - wrong)
    return size * part + rows * entropy, part / math.log(others * (1 / min(wrong, 0.2) - 1))


def _judge(tree: Tree, data: Dataset) -> tuple[float, float]:
    loss = losses(tree, data).mean()
    length, price = description(tree.size, loss, data, len(data.classes or ()))
    if data.classes is None and tree.size > max(1, data.bits.rows / 20) and loss > 1e-12 * data.target.var():
        # Memorising which of two humps a noisy value lies in seems to gain much, but not on the ranks.
        ranks = replace(data, target=ndtri((np.argsort(np.argsort(data.target)) + 0.5) / data.bits.rows))
        if description(tree.size, losses(fill(tree.splits, ranks), ranks).mean(), ranks, 0)[0] > 0:
            return math.inf, price
    return length, price


def grow(
    data: Dataset,
    depths: Sequence[int],
    workers: Workers,
    start: Tree | None = None,
    edges: Sequence[Edge] = (),
    deadline: float | None = None,
    effort: int = EFFORT,
) -> Tree:
    """Fit a tree. To a numeric target with two values, it answers one of the two.

    Parameters
    ----------
    data : Dataset
    depths : sequence of int
        Rising limits; the next is tried if the best tree so far still errs.
    workers : Workers
    start : Tree, optional
        A tree grown on some of these rows, to improve on.
    edges : sequence
    deadline : float, optional
    effort : int
        About how many nodes one search may solve exactly, which sets the candidates for each node above.
    """
    pair = two_values(data.target) if data.classes is None else None
    if pair is not None:
        data = replace(data, target=(data.target == pair[1]).astype(np.intp), classes=(0, 1))
    if data.weights is not None:
        data = replace(data, weights=data.weights / data.weights.mean())
    objective, inputs = objective_of(data), data.bits.inputs
    best = fill(start.splits if start else Splits([LEAF], inputs), data)
    guide = fill(search(objective, objective.candidates, inputs, _GUIDE_DEPTH, deadline=0).splits, data)
    (length, price), (_, greedy_price) = _judge(best, data), _judge(guide, data)
    if start and price <= 2 * greedy_price:
        guide = best
    price = min(price, greedy_price)
    for depth in (min(depth, inputs, MAX_DEPTH) for depth in depths):
        width = max(1, min(_WIDEST, int(1e-9 + effort ** (1 / max(1, depth - _EXACT_LEVELS)) / 2)))
        for sweep in range(_SWEEPS):
            ranked = _Influential(data, objective, guide, edges, room=2 * len(set(best.splits.preorder)))
            found = search(
                ranked.objective,
                ranked,
                len(ranked.shortlist),
                depth,
                leaf_cost=price,
                width=width,
                deadline=deadline,
                workers=workers,
            )
            tree = fill(found.splits.renumbered(ranked.shortlist, inputs), data)
            shorter, price = _judge(tree, data)
            if shorter < length:
                best, length = tree, shorter
            elif sweep or guide is best:
                break
            guide = best if best.size > 1 else tree
            if not found.optimal:
                break
        guide = best
        if not losses(best, data).any() or (best.depth < depth - 1) or not found.optimal:
            break
    return best if pair is None else Tree(best.splits, pair[np.argmax(best.leaves, axis=1)], data.encoding)
