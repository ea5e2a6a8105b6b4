"""The exact tree of a function whose value is known at every input that can occur."""

import numpy as np

from subcube.access.oracle import Oracle
from subcube.models.dataset import Dataset
from subcube.models.splits import LEAF
from subcube.models.tree import Tree
from subcube.workers import Workers


def denoises(tree: Tree, data: Dataset) -> bool:
    """Tell whether the answers are a small model plus noise, which is a better account than they are."""
    size = sum(getattr(leaf, "size", 1) for leaf in tree.leaves)
    unexplained = np.mean((tree.evaluate(data.bits) - data.target) ** 2)
    return 4 * size <= data.bits.rows and bool(unexplained < 0.7 * data.target.var())


class Lookup:
    """A learner that asks nothing more, and splits the answers until each leaf has one value."""

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Tree:
        data = oracle.dataset()
        flags, splits, leaves = data.bits.to_rows(), [], []
        waiting = [np.arange(len(flags))]
        while waiting:
            rows = waiting.pop()
            values, on = data.target[rows], flags[rows].sum(axis=0)
            sizes = on * (len(rows) - on)
            if not np.ptp(values) or not sizes.any():
                splits.append(LEAF)
                leaves.append(float(values[0]))
                continue
            gains = ((values - values.mean()) @ flags[rows]) ** 2 / np.maximum(sizes, 1)
            splits.append(best := int(np.argmax(np.where(sizes > 0, gains, -1))))
            waiting += [rows[flags[rows, best]], rows[~flags[rows, best]]]
        return Tree(splits, leaves, data.encoding)
