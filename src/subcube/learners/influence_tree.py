"""The proper tree learner of Blanc, Lange, Qiao and Tan: the best tree over influential variables.

A small tree can be pruned until each of its nodes tests a variable that is influential there, and few
variables are, so the search need try only those. Influence is judged in two ways. Bisecting between two
rows with different answers finds an edge of the cube along which the function changes, in about log2(n)
queries. And the tree of one round tells, at no cost, which flips would change its own answer.
"""

from dataclasses import dataclass

import numpy as np

from subcube.access.oracle import Oracle
from subcube.learners import verdict
from subcube.learners.base import RowLearner, answered, sparing_time
from subcube.learners.tree_growth import Edge, grow
from subcube.models.dataset import Dataset
from subcube.models.tree import Tree
from subcube.options import whole_number
from subcube.workers import Workers

_FIRST_ROUND = 128
_CHALLENGES = 64


@dataclass(frozen=True)
class InfluenceTree(RowLearner):
    """Learns a decision tree by searching over the variables that are influential at each node.

    Parameters
    ----------
    max_depth : int
        The most tests on a path.

    Examples
    --------
    >>> import subcube as sc
    >>> gate = lambda X: np.where(X[:, 7], X[:, 100] ^ X[:, 200] ^ X[:, 300], 0)
    >>> result = sc.learn(gate, inputs=500, learner=InfluenceTree())
    >>> result.status, result.model.size
    ('converged', 9)
    """

    max_depth: int = 6

    def __post_init__(self) -> None:
        whole_number("max_depth", self.max_depth, 0)

    def fit(self, data: Dataset, *, seed: int, workers: Workers) -> Tree:
        return grow(data, [self.max_depth], workers)

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Tree:
        rng, deadline, oracle = np.random.default_rng(seed), oracle.deadline, sparing_time(oracle)
        tree: Tree | None = None
        edges: list[Edge] = []
        while True:
            size = max(_FIRST_ROUND, oracle.known)
            size = oracle.remaining if 1.5 * size > oracle.remaining else size
            goal = oracle.known + size
            oracle.ask(oracle.fresh(size // 2, rng))
            edges += find_edges(oracle.share(goal - oracle.known), tree, rng)
            oracle.ask(oracle.fresh(goal - oracle.known, rng))
            tree = grow(answered(oracle), [self.max_depth], workers, tree, edges, deadline)
            if not oracle.remaining:
                return tree
            # A constant may be a rare event that has yet to be seen.
            if tree.size > 1 and verdict.explains(tree, oracle):
                oracle.ask(oracle.fresh(max(_CHALLENGES, oracle.known // 4), rng))
                if verdict.explains(tree, oracle):
                    return tree


def find_edges(oracle: Oracle, tree: Tree | None, rng: np.random.Generator) -> list[Edge]:
    """Spend the budget on bisecting between rows that share a leaf of `tree` but not an answer."""
    data = oracle.dataset()
    count = oracle.remaining // oracle.inputs.bit_length()
    if not (oracle.domain.is_cube and data.bits.rows):
        return []
    leaves = [
        np.tile(rows, 4) for rows in (tree.splits.members(data.bits) if tree else [np.arange(data.bits.rows)])
    ]
    pairs = np.vstack([np.column_stack([rows, rng.permutation(rows)]) for rows in leaves])
    unlike = np.ptp(data.target[pairs], axis=1) > verdict.tolerance(data.target)
    chosen = rng.permutation(np.unique(pairs[unlike], axis=0))[:count]
    ends, answers = data.bits.to_rows()[chosen], data.target[chosen]
    # Each pair has its own order of the inputs, so that no input is favoured.
    orders = rng.permuted(np.tile(np.arange(oracle.inputs, dtype=np.int32), (len(ends), 1)), axis=1)
    for _ in range(oracle.inputs.bit_length()):
        differ = np.take_along_axis(ends[:, 0] ^ ends[:, 1], orders, axis=1)
        flips = np.empty_like(differ)
        np.put_along_axis(
            flips, orders, differ & (2 * differ.cumsum(axis=1) <= differ.sum(axis=1)[:, None]), axis=1
        )
        middle = ends[:, 0] ^ flips
        values = oracle.ask(middle)
        # The middle replaces the end that it is more like, which keeps the larger step.
        nearer = np.arange(len(ends)), np.abs(answers - values[:, None]).argmin(axis=1)
        ends[nearer], answers[nearer] = middle, values
        alive = ~np.isnan(values)
        ends, answers, orders = ends[alive], answers[alive], orders[alive]
    return [(row, int(np.argmax(row ^ other))) for row, other in ends]
