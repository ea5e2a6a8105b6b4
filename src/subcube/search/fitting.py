"""From a dataset to the objective that scores its trees, and from splits to a `Tree`."""

import numpy as np

from subcube.models.dataset import Dataset
from subcube.models.splits import Splits
from subcube.models.tree import Tree
from subcube.search.tables import Errors, SquaredErrors


def objective_of(data: Dataset, least: int = 1, least_share: float = 0.0) -> Errors | SquaredErrors:
    """Give the summed loss on `data`, with the limits on a leaf that `Errors` describes."""
    if data.classes is None:
        return SquaredErrors(data.bits, data.target, data.weights, least)
    return Errors(data.bits, data.target, data.weights, least, least_share)


def fill(splits: Splits, data: Dataset) -> Tree:
    """Put in each leaf the mean, or the share of each class, of the rows that reach it. Some must."""
    leaves = []
    for rows in splits.members(data.bits):
        target, weights = data.target[rows], None if data.weights is None else data.weights[rows]
        if data.classes is None:
            # Measured from one of its values, a constant leaf comes out exact.
            leaves.append(target[0] + np.average(target - target[0], weights=weights))
        else:
            leaves.append(np.bincount(target, weights, len(data.classes)))
    return Tree(splits, leaves, data.encoding, data.classes)


def losses(tree: Tree, data: Dataset) -> float:
    """Sum the weighted squared errors, or the weights of the rows whose class is missed."""
    if data.classes is None:
        each = (tree.evaluate(data.bits) - data.target) ** 2
    else:
        each = tree.probabilities(data.bits).argmax(axis=1) != data.target
    return float(each.sum() if data.weights is None else each @ data.weights)
