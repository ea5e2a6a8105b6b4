"""Learning a junta, any function of a few inputs, by queries.

Two rows that agree on the inputs found so far, but not in their answer, differ in a relevant input that is
still missing, and bisection between them names it. When no such pair is left, the answers are the table.
"""

from dataclasses import dataclass, replace

import numpy as np

from subcube.access.oracle import Oracle
from subcube.errors import SubcubeError
from subcube.learners import verdict
from subcube.learners.base import answered, require_cube, sparing_time
from subcube.learners.gf2 import binary
from subcube.learners.influence_tree import find_edges
from subcube.learners.tree_growth import Edge, grow
from subcube.models.dataset import Dataset
from subcube.models.splits import LEAF, Splits
from subcube.models.tree import Tree
from subcube.options import whole_number
from subcube.search.driver import search
from subcube.search.fitting import fill, objective_of
from subcube.workers import Workers

MAX_SIZE = 16

_FIRST_ROUND = 32
_EDGES = 4  # bisected at once
_LOOKS = 12  # expected at the rarest cell, before a missing input is ruled out


def _table(data: Dataset, relevant: list[int]) -> Tree:
    """Tabulate the answers over the relevant inputs, as a tree in which equal neighbours are merged."""
    splits = Splits([LEAF], 0)
    if relevant:
        objective = objective_of(replace(data, bits=data.bits.select(np.array(relevant))))
        splits = search(objective, objective.candidates, len(relevant), len(relevant), deadline=0).splits
    return fill(splits.renumbered(relevant, data.bits.inputs), data)


@dataclass(frozen=True)
class Junta:
    """Learns any function of a few inputs exactly, at a cost that grows with the logarithm of the others.

    If the answers are noisy, or depend on more inputs than the budget can tabulate, it fits a tree instead.

    Parameters
    ----------
    size : int
        Go on until a function of this many inputs could not have hidden one. It finds more if they show.

    Examples
    --------
    >>> import subcube as sc
    >>> rule = lambda X: X[:, 17] ^ (X[:, 400] & X[:, 999])
    >>> result = sc.learn(rule, inputs=1000, learner=Junta(size=4))
    >>> sorted(set(result.model.splits.preorder) - {-1}), result.queries < 500
    ([17, 400, 999], True)
    """

    size: int = 8

    def __post_init__(self) -> None:
        if whole_number("size", self.size) > MAX_SIZE:
            raise SubcubeError(f"A junta's `size` can be at most {MAX_SIZE}, not {self.size}.")

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Tree:
        require_cube(oracle, self)
        rng, deadline, oracle = np.random.default_rng(seed), oracle.deadline, sparing_time(oracle)
        most = min(MAX_SIZE, (oracle.known + oracle.remaining).bit_length())
        relevant: list[int] = []
        edges: list[Edge] = []
        settled = 0  # the rows known when the last input was found
        oracle.ask(oracle.fresh(_FIRST_ROUND, rng))
        while len(relevant) <= most:
            tree = _table(answered(oracle), relevant)
            values = oracle.history()[1]
            missed = verdict.misses(
                tree.evaluate(oracle.dataset().bits), values[values == values], values, False
            )
            if missed.any() and oracle.remaining:
                edges += find_edges(oracle.share(_EDGES * oracle.inputs.bit_length()), tree, rng)
                if len(found := sorted({variable for _, variable in edges})) > len(relevant):
                    relevant, settled = found, oracle.known
                    continue
            enough = max(_LOOKS * 2**self.size, 2 * 2 ** len(relevant))
            if not oracle.remaining or oracle.known >= settled + enough:
                if missed.any():
                    break
                return tree
            self._ask(
                oracle,
                relevant,
                min(max(_FIRST_ROUND, oracle.known - settled), settled + enough - oracle.known),
                rng,
            )
        oracle.ask(oracle.fresh(oracle.remaining, rng))
        # With every row known, nothing was left to bisect.
        if oracle.known == oracle.domain.size and oracle.inputs <= self.size + 2:
            return _table(answered(oracle), list(range(oracle.inputs)))
        return grow(answered(oracle), (6, self.size + 2), workers, edges=edges, deadline=deadline)

    @staticmethod
    def _ask(oracle: Oracle, relevant: list[int], count: int, rng: np.random.Generator) -> None:
        """Ask in the cells seen least, in pairs that differ in every other input."""
        goal, width = oracle.known + count, len(relevant)
        seen = np.bincount(oracle.history()[0][:, relevant] @ (1 << np.arange(width)), minlength=2**width)
        cells = np.resize(np.lexsort((rng.random(len(seen)), seen)), -(-count // 2))
        rows = oracle.domain.draw(len(cells), rng)
        pairs = np.array([rows, ~rows])
        pairs[:, :, relevant] = binary(cells, width)
        oracle.ask(pairs.reshape(-1, oracle.inputs))
        oracle.ask(oracle.fresh(goal - oracle.known, rng))
