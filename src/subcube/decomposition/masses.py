"""From the shape of a tree, and rows, to a distribution with uniform leaves."""

import math

import numpy as np

from subcube.models.bits import BitMatrix
from subcube.models.distribution import TreeDistribution
from subcube.models.encoding import Encoding
from subcube.models.splits import LEAF, Splits


def with_masses(splits: Splits, bits: BitMatrix, encoding: Encoding) -> TreeDistribution:
    """Give each leaf the share of the rows that reach it."""
    return TreeDistribution(splits, np.bincount(splits.route(bits), minlength=splits.size), encoding)


def with_smoothed_masses(
    splits: Splits, bits: BitMatrix, encoding: Encoding
) -> tuple[TreeDistribution, float]:
    """Add half a row to each side of every split. Returns the model and the rows' log-likelihood."""
    counts = np.bincount(splits.route(bits), minlength=splits.size)
    nodes = list(zip(splits.preorder, splits.children.tolist(), strict=True))
    rows, masses = [0] * len(nodes), [1.0] * len(nodes)
    for node, (variable, (off, on)) in reversed(list(enumerate(nodes))):
        rows[node] = int(counts[off]) if variable == LEAF else rows[off] + rows[on]
    for node, (variable, sides) in enumerate(nodes):
        for side in sides if variable != LEAF else ():
            masses[side] = masses[node] * (rows[side] + 0.5) / (rows[node] + 1)
    at_leaves = np.array(masses)[splits.variables == LEAF]
    free = bits.inputs - np.array(list(map(len, splits.paths)))
    return TreeDistribution(splits, at_leaves, encoding), counts @ (np.log(at_leaves) - free * math.log(2))
