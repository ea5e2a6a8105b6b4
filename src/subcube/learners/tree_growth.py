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

_EXACT_LEVELS = 3  # the lowest, at which every input is tried
_WIDEST = 8
_SWEEPS = 5
_GUIDE_DEPTH = 8


class _Influential:
    """Ranks a node's inputs, taking in turn the best by the guide, by the edges and by greedy gain."""

    def __init__(self, objective: TableObjective, guide: Tree, edges: Sequence[Edge]) -> None:
        self.objective, bits = objective, objective.bits
        self.points = np.array([row for row, _ in edges], bool).reshape(len(edges), bits.inputs)
        self.flipped = np.array([variable for _, variable in edges], np.intp)
        # For each input, the rows at which flipping it changes the guide's answer by much.
        self.sensitive, words = np.zeros_like(bits.words), bits.words.copy()
        values = np.array([np.argmax(leaf) if guide.classes else leaf for leaf in guide.leaves], float)
        before = values[guide.splits.route(bits)]
        for variable in set(guide.splits.preorder) - {LEAF}:
            words[variable] ^= bits.valid
            after = values[guide.splits.route(BitMatrix(words, bits.rows))]
            self.sensitive[variable] = pack(
                np.abs(after - before) > (0 if guide.classes else before.std() / 2)
            )
            words[variable] ^= bits.valid

    def __call__(self, node: Node) -> list[int]:
        useful = np.asarray(self.objective.candidates(node), np.intp)
        inside = np.all([self.flipped >= 0, *(self.points[:, i] == on for i, on in node.path)], axis=0)
        guided = np.bitwise_count(self.sensitive[useful] & node.rows).sum(axis=1, dtype=np.int64)
        seen = (
            np.bincount(self.flipped[inside], minlength=len(self.sensitive))[useful] - 1
        )  # one may be noise
        ranks = [useful[np.argsort(-s, kind="stable")[: (s > 0).sum()]].tolist() for s in (seen, guided)]
        return [v for v in dict.fromkeys(chain(*zip_longest(*ranks, useful.tolist()))) if v is not None]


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
    return description(tree.size, losses(tree, data) / data.bits.rows, data, len(data.classes or ()))


def grow(
    data: Dataset,
    depths: Sequence[int],
    workers: Workers,
    start: Tree | None = None,
    edges: Sequence[Edge] = (),
    deadline: float | None = None,
    effort: int = 1024,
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
    objective.deepest = _EXACT_LEVELS
    best = fill(start.splits if start else Splits([LEAF], inputs), data)
    guide = fill(search(objective, objective.candidates, inputs, _GUIDE_DEPTH, deadline=0).splits, data)
    (length, price), (_, greedy_price) = _judge(best, data), _judge(guide, data)
    if start and price <= 2 * greedy_price:
        guide = best
    price = min(price, greedy_price)
    for depth in (min(depth, inputs, MAX_DEPTH) for depth in depths):
        width = max(1, min(_WIDEST, int(1e-9 + effort ** (1 / max(1, depth - _EXACT_LEVELS)) / 2)))
        for sweep in range(_SWEEPS):
            ranked = _Influential(objective, guide, edges)
            found = search(
                objective,
                ranked,
                inputs,
                depth,
                leaf_cost=price,
                width=width,
                deadline=deadline,
                workers=workers,
            )
            tree = fill(found.splits, data)
            shorter, price = _judge(tree, data)
            if shorter < length:
                best, length = tree, shorter
            elif sweep or guide is best:
                break
            guide = best if best.size > 1 else tree
            if not found.optimal:
                break
        guide = best
        if not losses(best, data) or (best.depth < depth - 1) or not found.optimal:
            break
    return best if pair is None else Tree(best.splits, pair[np.argmax(best.leaves, axis=1)], data.encoding)
