"""Exact differences of a sum of products, in time that depends on its size and not on 2^n.

A parity is a product of one function for each of its players. So is the indicator of a leaf, and so is
a parity inside a leaf.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.analysis.contrasts import Contrast, Contrasts
from subcube.analysis.indices import Index, Sets, Table, check_entries, merged
from subcube.analysis.response import Piece
from subcube.kernels.parity import Floats

_SLAB = 2**21
_SIGN, _OFF, _ON = (-1.0, 1.0), (1.0, 0.0), (0.0, 1.0)  # what a bit contributes when it is off, and on


def leave_out(means: Floats, weights: Floats, size: int) -> tuple[Sets, Floats]:
    """For each product and each set of `size` of its factors, average the product of the others.

    `means` is ``(products, factors, nodes)``, and `weights` weighs the nodes. The result is the sets, and
    a ``(products, sets)`` matrix. Nothing is divided, since a factor may be 0.
    """
    count, factors, nodes = means.shape
    if size == 0:
        return np.empty((1, 0), np.int64), (means.prod(axis=1) @ weights)[:, None]
    after = np.ones((count, factors, nodes)) * weights
    after[:, :-1] *= np.cumprod(means[:, :0:-1], axis=1)[:, ::-1]
    # `before[k]` has a product of the factors so far for each way to leave k of them out.
    before = [np.ones((count, int(k == 0), nodes)) for k in range(size)]
    left: list[list[tuple[int, ...]]] = [[()], *[[] for _ in range(size)]]
    finished = []
    for i in range(factors):
        finished.append((before[-1] @ after[:, i, :, None])[..., 0])
        for k in range(size, 0, -1):
            left[k] += [(*places, i) for places in left[k - 1]]
            if k < size:
                before[k] = np.concatenate([before[k] * means[:, i, None], before[k - 1]], axis=1)
        before[0] = before[0] * means[:, i, None]
    return np.array(left[size], np.int64), np.concatenate(finished, axis=1)


def slabs(count: int, factors: int, nodes: int, size: int) -> Iterator[slice]:
    """Cut `count` products into slices that `leave_out` handles in little memory."""
    widest = max(comb(factors, k) for k in range(max(size, 2)))
    step = max(1, _SLAB // max(nodes * widest, comb(factors, size)))
    return (slice(first, first + step) for first in range(0, count, step))


class Products:
    """Plain polynomial pieces, as products of functions of one player each."""

    def __init__(self, pieces: list[Piece], contrasts: Contrasts) -> None:
        self.contrasts = contrasts
        owners = contrasts.players.owners.tolist()
        numbers: dict[Any, int] = {}
        by_length: dict[int, list[tuple[float, int, list[int]]]] = defaultdict(list)
        for leaf, piece in enumerate(pieces):
            tests = [(bit, _ON if on else _OFF) for bit, on in piece.path]
            for term, value in (piece.terms or {}).items():
                parts: dict[int, tuple[Any, ...]] = {}
                for bit, part in (*tests, *((bit, _SIGN) for bit in term)):
                    parts[owners[bit]] = (*parts.get(owners[bit], ()), (bit, part))
                functions = [numbers.setdefault(entry, len(numbers)) for entry in sorted(parts.items())]
                by_length[len(functions)].append((value, leaf, functions))
        self.groups = [
            (np.array(values), np.array(leaves), np.array(functions, np.int64))
            for values, leaves, functions in (zip(*group, strict=True) for group in by_length.values())
        ]
        self.owners = np.array([player for player, _ in numbers], np.int64)
        self.values = [self._tabulate(*entry) for entry in numbers]

    def _tabulate(self, player: int, parts: tuple[Any, ...]) -> tuple[float, ...]:
        players = self.contrasts.players
        if len(parts) == 1 and len(players.members[player]) == 1:
            return tuple(parts[0][1])
        levels = np.arange(players.counts[player])
        return tuple(
            np.prod([np.take(part, players.is_on(bit, levels)) for bit, part in parts], axis=0).tolist()
        )

    def work(self, order: int) -> float:
        """Count the sets that `differences` may have to list."""
        slots = np.diff(self.contrasts.starts)[self.owners].astype(float)
        return sum(
            comb(functions.shape[1], size) * float((slots[functions].mean(axis=1) ** size).sum())
            for _, _, functions in self.groups
            for size in range(1, min(order, functions.shape[1]) + 1)
        )

    def differences(self, index: Index, order: int) -> list[Table]:
        """Average the differences of the sets of up to `order` slots that share a product."""
        check_entries(sum(len(f) * comb(f.shape[1], k) for *_, f in self.groups for k in range(order + 1)))

        @cache
        def contrasted(contrast: Contrast, values: tuple[float, ...]) -> tuple[float, float, list[Any]]:
            steps = [(slot, step) for slot, step in enumerate((contrast.slots @ values).tolist()) if step]
            return float(contrast.absent @ values), float(contrast.present @ values), steps

        owners = self.owners.tolist()
        found = [contrasted(self.contrasts.each[p], v) for p, v in zip(owners, self.values, strict=True)]
        absent, present = np.array([entry[:2] for entry in found]).reshape(-1, 2).T
        counts = np.array([len(entry[2]) for entry in found], np.int64)
        slots, steps = np.array([step for entry in found for step in entry[2]]).reshape(-1, 2).T
        slots = slots.astype(np.int64) + np.repeat(np.array(self.contrasts.starts)[self.owners], counts)

        tables = []
        for size in range(order + 1):
            parts = [(np.empty((0, size), np.int64), np.empty(0))]
            for coefficients, _, functions in self.groups:
                if functions.shape[1] < size:
                    continue
                chances, weights = index.rule(size, functions.shape[1] - size)
                for slab in slabs(len(functions), functions.shape[1], len(chances), size):
                    some = functions[slab]
                    means = absent[some, None] + (present - absent)[some, None] * chances
                    places, rest = leave_out(means, weights, size)
                    values = (coefficients[slab, None] * rest).ravel()
                    parts.append((some[:, places].reshape(len(values), size), values))
            tables.append(_by_slot(*merged(parts), counts, slots, steps))
        return tables

    def mean_square(self) -> float:
        """Average the square of the sum, with each level as likely as the others."""
        members, owners = self.contrasts.players.members, self.owners.tolist()
        free = [v == _SIGN and len(members[p]) == 1 for p, v in zip(owners, self.values, strict=True)]
        # Leaves are disjoint, and parities that differ in a yes/no player are orthogonal.
        blocks: dict[Any, list[Any]] = defaultdict(list)
        for group in self.groups:
            for value, leaf, functions in zip(*(part.tolist() for part in group), strict=True):
                rest = {owners[f]: self.values[f] for f in functions if not free[f]}
                blocks[leaf, *(f for f in functions if free[f])].append((value, rest))
        return sum(_mean_square(*zip(*block, strict=True)) for block in blocks.values())


def _mean_square(coefficients: Any, products: Any) -> float:
    gram = np.outer(coefficients, coefficients)
    for player, some in {p: values for product in products for p, values in product.items()}.items():
        table = np.array([product.get(player, (1.0,) * len(some)) for product in products])
        gram *= table @ table.T / len(some)
    return float(gram.sum())


def _by_slot(sets: Sets, values: Floats, counts: NDArray[np.int64], slots: Sets, steps: Floats) -> Table:
    """Turn sets of functions into sets of slots: each function has `counts` non-zero `steps`."""
    starts = np.cumsum(counts) - counts
    for column in range(sets.shape[1]):
        copies = counts[sets[:, column]]
        check_entries(copies.sum())
        entries = np.repeat(starts[sets[:, column]] - np.cumsum(copies) + copies, copies) + np.arange(
            copies.sum()
        )
        sets, values = np.repeat(sets, copies, axis=0), np.repeat(values, copies) * steps[entries]
        sets[:, column] = slots[entries]
    return merged([(sets, values)])
