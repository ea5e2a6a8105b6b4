"""Trees and datasets: the objective that scores splits, the leaves that fill them, and their losses."""

from typing import Any

import numpy as np

from subcube.kernels.parity import Floats
from subcube.models.base import Model
from subcube.models.dataset import Dataset
from subcube.models.splits import Splits
from subcube.models.tree import Tree
from subcube.search.tables import Errors, SquaredErrors


def objective_of(data: Dataset, least: int = 1, least_share: float = 0.0) -> Errors | SquaredErrors:
    """Give the summed loss on `data`, with the limits on a leaf that `Errors` describes."""
    if data.classes is None:
        return SquaredErrors(data.bits, data.target, data.weights, least)
    return Errors(data.bits, data.target, data.weights, least, least_share)


def constant(data: Dataset, rows: Any = slice(None)) -> Any:
    """Give the best leaf that ignores the inputs: the mean of some rows, or the weight of each class."""
    target, weights = data.target[rows], None if data.weights is None else data.weights[rows]
    if data.classes is not None:
        return np.bincount(target, weights, len(data.classes))
    # Measured from one of its values, a constant leaf comes out exact.
    return float(target[0] + np.average(target - target[0], weights=weights))


def fill(splits: Splits, data: Dataset) -> Tree:
    """Put in each leaf the `constant` of the rows that reach it. Some must."""
    return Tree(
        splits, [constant(data, rows) for rows in splits.members(data.bits)], data.encoding, data.classes
    )


def losses(leaf: Any, data: Dataset) -> Floats:
    """Give each row's weighted squared error or, for classes, its weight if it is wrong."""
    labels = None if data.classes is None else np.array(data.classes)
    if isinstance(leaf, Model):
        predicted = leaf.evaluate(data.bits)
    elif hasattr(leaf, "predict"):
        predicted = np.ravel(leaf.predict(data.bits.to_rows()))
    else:
        predicted = leaf if labels is None else labels[np.argmax(leaf)]
    each = (predicted - data.target) ** 2 if labels is None else predicted != labels[data.target]
    return np.asarray(each * (1.0 if data.weights is None else data.weights))
