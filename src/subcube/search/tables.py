"""Objectives over the rows of a table, whose lowest four levels are solved by compiled code."""

import math
from abc import abstractmethod
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.kernels import subtrees
from subcube.kernels.lanes import LANES
from subcube.kernels.parity import Floats
from subcube.models.bits import BitMatrix, pack, row_keys
from subcube.models.splits import LEAF, Splits
from subcube.search.cache import Cache
from subcube.search.objective import TIE, Node, Objective, Solution

_MOST_SUMS = 2**24  # in the table of pairs that the compiled solver holds three times for each level
_LONGEST_KEY = 32  # words of rows; larger nodes are named by their path
_MOST_COMPARED = 2**17  # words of the table, above which looking for repeated rows is not worth its time
_SAMPLED = 128  # rows in the first sample, which is tried in nodes eight times as large
_VECTORS_A_SECOND = 1e9


class TableObjective(Objective):
    """A loss that is never negative, and that follows from a few sums over a leaf's rows.

    Parameters
    ----------
    bits : BitMatrix
    groups : ndarray
        ``(groups, rows)`` flags that sort the rows into classes.
    values : ndarray or None
    loss : Loss
        Both as `subcube.kernels.subtrees` describes them.
    """

    bits: BitMatrix
    deepest = 4
    """The most levels that are solved at once, over all inputs."""

    def __init__(
        self, bits: BitMatrix, groups: NDArray[np.bool_], values: Floats | None, loss: subtrees.Loss
    ) -> None:
        self.bits, self._values, self._loss = bits, values, loss
        self.row_cost, self._bounds = loss.row_cost, Cache(2)
        self._masks = pack(groups).view(np.int32)
        self._like = np.empty(0, np.int32 if values is None else np.float64)
        self._index = np.arange(bits.rows, dtype=np.int32)
        self._words = np.zeros((2 * len(bits.valid), (bits.inputs // LANES + 1) * LANES), np.int32)
        self._words[:, 0] = bits.valid.view(np.int32)
        self._words[:, 1 : bits.inputs + 1] = np.ascontiguousarray(bits.words).view(np.int32).T

    @abstractmethod
    def _costs(self, sums: Floats) -> Floats:
        """Cost leaves from their ``(channels, leaves)`` sums, less what their rows cost in any tree."""

    def _impurities(self, sums: Floats) -> Floats:
        """Score leaves as a greedy tree would."""
        return self._costs(sums)

    @abstractmethod
    def _conflicts(self, repeats: NDArray[np.intp]) -> Floats:
        """Give each row's loss if every distinct input, as numbered, had its own leaf."""

    def key(self, node: Node) -> Hashable:
        return node.rows.tobytes() if len(node.rows) <= _LONGEST_KEY else node.path

    def floor(self, node: Node) -> float:
        return 0.0 if self._unavoidable is None else float(self._unavoidable[node.members()].sum())

    @cached_property
    def _unavoidable(self) -> Floats | None:
        """Each row's share of the loss from rows that no tree can tell apart, if there is any."""
        if not 0 < self.bits.words.size <= _MOST_COMPARED:
            return None
        distinct, numbers = np.unique(row_keys(self.bits.to_rows()), return_inverse=True)
        losses = self._conflicts(numbers) if len(distinct) < self.bits.rows else np.zeros(0)
        return losses if losses.any() else None

    def _gather(self, node: Node) -> tuple[Any, Any, Any]:
        return subtrees.gather(self._words, self._index, self._masks, node.rows.view(np.int32))

    def _survey(self, node: Node) -> tuple[float, Floats, NDArray[np.int32]]:
        """Give the cost of the node's rows in any tree, then their sums and counts for every column."""
        words, ends, index = self._gather(node)
        sums = np.empty((self._loss.channels, words.shape[1] // LANES, 1, LANES), self._like.dtype)
        offset = subtrees.tally(words, ends, index, self._values, self._loss, sums)
        counts = np.empty(words.shape[1], np.int32)
        subtrees.count_columns(words, ends[-1], counts)
        columns = self.bits.inputs + 1
        flat = sums.reshape(len(sums), -1)[:, :columns].astype(np.float64)
        if self._values is None:
            flat, offset = np.array([counts[:columns] - flat[0], counts[:columns] + flat[0]]) / 2, 2 * offset
        return offset, flat, counts[:columns]

    def _useful(self, node: Node, counts: NDArray[np.int32]) -> NDArray[np.intp]:
        """List the inputs worth splitting on: one of each set that splits the rows alike."""
        words, ends, _ = self._gather(node)
        kept = subtrees.distinct(words, ends[-1], len(counts))[1][1:]
        return kept[np.minimum(counts[kept], counts[0] - counts[kept]) >= self._loss.least] - 1

    def _scores(self, node: Node, score: Any) -> tuple[float, NDArray[np.intp], Floats]:
        offset, sums, counts = self._survey(node)
        variables = self._useful(node, counts)
        if self._loss.least_weight:
            weights = sums[: len(sums) - self._loss.counted].sum(axis=0)
            variables = variables[
                np.minimum(weights, weights[0] - weights)[variables + 1] >= self._loss.least_weight
            ]
        on = sums[:, variables + 1]
        return offset, variables, score(on) + score(sums[:, :1] - on)

    def candidates(self, node: Node) -> list[int]:
        """List the inputs worth splitting on, in the order that a greedy tree ranks them."""
        _, variables, scores = self._scores(node, self._impurities)
        return variables[np.argsort(scores, kind="stable")].tolist()

    def leaf(self, node: Node) -> float:
        offset, sums, _ = self._survey(node)
        return offset + float(self._costs(sums[:, :1])[0])

    def solve(self, node: Node, depth: int, price: float, upper: float, seconds: float) -> Solution | None:
        tie = TIE * ((self.scale or 1.0) + price)
        if depth == 1:
            offset, variables, costs = self._scores(node, self._costs)
            leaf, split = self.leaf(node) + price, offset + costs.min(initial=math.inf) + 2 * price
            if split >= leaf - tie / 2:
                return Solution(leaf, (LEAF,))
            return Solution(split, (int(variables[np.argmax(costs <= costs.min() + tie / 2)]), LEAF, LEAF))
        if depth > self.deepest:
            return None
        words, ends, index = self._gather(node)
        words, kept = subtrees.distinct(words, ends[-1], self.bits.inputs + 1)
        # Two levels at once are worth a longer wait, since splitting them is far slower.
        slow = self._effort(len(words), len(kept), depth) > seconds * (4 if depth == 2 else 1)
        if slow or len(kept) ** 2 * self._loss.channels > _MOST_SUMS:
            return None
        plan, shared = np.zeros(2**depth - 1, np.int64), self._shared_bounds(node, depth, price)
        known = np.full((2, len(kept)), -math.inf) if shared is None else shared[0].take(kept, axis=1)
        loss = self._loss._replace(price=price)
        cost = subtrees.solve(
            words, ends, index, len(kept), self._values, self._like, loss, depth, upper, tie, known, plan
        )
        if shared is not None:
            shared[1][:, kept] = known
        return Solution(cost, _preorder((kept[plan] - 1).tolist()) if cost < upper else None)

    def _shared_bounds(self, node: Node, depth: int, price: float) -> tuple[Floats, Floats] | None:
        """For a child of the root, give what its siblings found of its sides, and where to add to that.

        Splitting on a and then b leads where b and then a does, so this halves the work.
        """
        columns = self.bits.inputs + 1
        if len(node.path) != 1 or depth < 3 or 4 * columns**2 > _MOST_SUMS:
            return None
        if (bounds := self._bounds.get((depth, price))) is None:
            self._bounds.put((depth, price), bounds := np.full((2, columns, 2, columns), -math.inf))
        variable, on = node.path[0]
        return bounds[int(on), variable + 1], bounds[:, :, int(on), variable + 1]

    def seconds(self, depth: int) -> float:
        """Estimate, alike on every machine, how long a whole search takes if nothing is pruned."""
        return self._effort(len(self._words), len(self.candidates(Node((), self.bits.valid))) + 1, depth)

    def _effort(self, words: int, columns: int, depth: int) -> float:
        pairs = columns * (columns + LANES) * self._loss.channels
        each_word, each_pair = (1, 4) if self._values is None else (2 + 6 * bool(self._loss.summed), 12)
        vectors = pairs / LANES * (each_word * words / 2 ** (depth - 1) + each_pair) + 500
        nodes = math.prod(2 * max(1, columns - fixed) / (fixed + 1) for fixed in range(depth - 2))
        return vectors * nodes / 2 / _VECTORS_A_SECOND


def _preorder(plan: list[int]) -> tuple[int, ...]:
    if not plan or plan[0] == LEAF:
        return (LEAF,)
    half = len(plan) // 2 + 1
    return (plan[0], *_preorder(plan[1:half]), *_preorder(plan[half:]))


def _checked(total: float) -> float:
    """Refuse a scale at which the solver's products would overflow or vanish."""
    if total and not 1e-40 < total < 1e40:
        raise SubcubeError("The target or the weights are too large or too small to work with. Rescale them.")
    return float(total)


def _with_spare_row(*columns: Any) -> Floats:
    """Stack the values that the kernels read, and a row of zeros for the padding of each last word."""
    values = np.zeros((len(columns[0]) + 1, len(columns)))
    values[:-1] = np.transpose(columns)
    return values


class Errors(TableObjective):
    """The summed weight of the rows that are not in their leaf's heaviest class.

    Parameters
    ----------
    bits : BitMatrix
    target : ndarray
        Each row's class, numbered from 0.
    weights : ndarray, optional
    least : int
        The fewest rows in a leaf.
    least_share : float
        The least share of the total weight in a leaf.
    """

    def __init__(
        self,
        bits: BitMatrix,
        target: NDArray[Any],
        weights: Floats | None = None,
        least: int = 1,
        least_share: float = 0.0,
    ) -> None:
        classes, free = max(2, int(target.max()) + 1), least == 1 and not least_share
        each = np.ones(bits.rows) if weights is None else weights
        values = None
        if weights is not None or classes > 2 or not free:
            values = _with_spare_row(*[each] * (1 if weights is None else 2))
        loss = subtrees.Loss(
            subtrees.ERRORS,
            summed=int(weights is not None),
            channels=1 if values is None else classes + (least > 1),
            counted=least > 1,
            least=float(least),
            least_weight=float(least_share * each.sum() * (1 - TIE)),
            row_cost=float(each.max()) if free else math.inf,
        )
        super().__init__(bits, target == np.arange(classes)[:, None], values, loss)
        self.scale, self._classes = _checked(each.sum()), classes
        self._target, self._weights = target, each
        self._sample = pack(np.arange(bits.rows) % (1 + bits.rows // _SAMPLED) == 0)

    def solve(self, node: Node, depth: int, price: float, upper: float, seconds: float) -> Solution | None:
        # Once a tree without errors is known, a few hard rows are enough to show that none is smaller.
        hopeful = depth > 2 and upper < self.row_cost < math.inf and node.size > 8 * _SAMPLED
        while hopeful and (
            part := super().solve(Node((), node.rows & self._sample), depth, price, upper, seconds / 4)
        ):
            if part.preorder is None:
                return part
            hopeful = self._refute(node, Splits(part.preorder, self.bits.inputs))
        return super().solve(node, depth, price, upper, seconds)

    def _refute(self, node: Node, splits: Splits) -> bool:
        """Add to the sample a row of each class that it lacks in a leaf; tell whether there were any."""
        sample = before = self._sample
        for leaf in node.leaves(splits, self.bits):
            for rows in self._masks.view(np.uint64) & leaf.rows:
                if rows.any() and not (rows & sample).any():
                    sample, word = sample.copy(), np.flatnonzero(rows)[0]
                    sample[word] |= rows[word] ^ (rows[word] & (rows[word] - np.uint64(1)))
        self._sample = self._sample | sample
        return sample is not before

    def _conflicts(self, repeats: NDArray[np.intp]) -> Floats:
        cells, cell = np.unique(repeats * self._classes + self._target, return_inverse=True)
        by_weight = np.lexsort((-np.bincount(cell, self._weights), cells // self._classes))
        heaviest = by_weight[np.diff(cells[by_weight] // self._classes, prepend=-1) > 0]
        return np.where(np.isin(cell, heaviest), 0.0, self._weights)

    def _costs(self, sums: Floats) -> Floats:
        return -sums[: self._classes].max(axis=0)

    def _impurities(self, sums: Floats) -> Floats:
        """Give Gini's impurity."""
        sums = sums[: self._classes]
        return -(sums**2).sum(axis=0) / np.maximum(sums.sum(axis=0), TIE * (self.scale or 1))


class SquaredErrors(TableObjective):
    """The weighted sum of squared distances from each leaf's mean; see `Errors` for the parameters."""

    def __init__(
        self, bits: BitMatrix, target: Floats, weights: Floats | None = None, least: int = 1
    ) -> None:
        each = np.ones(bits.rows) if weights is None else weights
        spread, total = _checked(float(target.max()) - float(target.min())), _checked(each.sum())
        centred = target - target[0]  # first, so that a constant target becomes exactly zero
        centred = centred - np.average(centred, weights=each)
        squares = each * centred**2
        summed = [centred] if weights is None else [each * centred, each]
        counted = weights is None or least > 1
        lightest = max(float(each.min()) / 2, TIE * total / 16)
        row_cost = float(each.max()) * spread**2 if least == 1 else math.inf
        loss = subtrees.Loss(
            subtrees.SQUARES,
            summed=len(summed),
            channels=len(summed) + counted,
            counted=counted,
            least=float(least),
            lightest=lightest,
            row_cost=row_cost,
        )
        super().__init__(bits, np.ones((1, bits.rows), bool), _with_spare_row(*summed, squares), loss)
        self.scale = float(squares.sum()) or 1.0
        self._target, self._weights = centred, each

    def _conflicts(self, repeats: NDArray[np.intp]) -> Floats:
        means = np.bincount(repeats, self._weights * self._target) / np.bincount(repeats, self._weights)
        return self._weights * (self._target - means[repeats]) ** 2

    def _costs(self, sums: Floats) -> Floats:
        return -(sums[0] ** 2) / np.maximum(sums[1], self._loss.lightest)
