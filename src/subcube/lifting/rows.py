"""LiftLearner on labelled rows: one copy of a learner in each leaf, of a tree that has proved itself."""

import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from subcube.lifting.join import join
from subcube.lifting.validation import Fitter, HeldOutErrors, clearly_lower, fit_leaf, inside
from subcube.models.dataset import Dataset
from subcube.models.distribution import TreeDistribution
from subcube.models.splits import LEAF, Splits
from subcube.models.tree import Tree
from subcube.search.fitting import constant
from subcube.workers import Workers

log = logging.getLogger(__name__)

Decomposer = Callable[[], TreeDistribution]
"""Gives the distribution's tree, which takes time and is not always needed."""

_FEWEST_ROWS = 32
_MANY_ROWS = 30_000  # from here on, one fold is enough to go by
_SOLVED = 0.02  # of the error without a tree; with no more left, the search ends
_ROOTS = 2
_DEPTHS = (3, 6, 12)


def _one(leaf: tuple[Dataset, bool], fit: Fitter, usual: Any) -> Any:
    return fit_leaf(leaf[0], fit, usual, root=leaf[1])


def vacant(splits: Splits, data: Dataset, distribution: TreeDistribution | None) -> list[int]:
    """List the leaves that have neither a row nor any mass."""
    if distribution is None:
        return []
    paths = {
        path for path, mass in zip(distribution.splits.paths, distribution.masses, strict=True) if not mass
    }
    members = splits.members(data.bits)
    return [k for k, path in enumerate(splits.paths) if path in paths and not len(members[k])]


def lift(
    data: Dataset, splits: Splits, fit: Fitter, workers: Workers, distribution: TreeDistribution | None = None
) -> Tree:
    """Fit each leaf's rows, without the inputs that its path fixes, and join the models."""
    parts = zip(splits.paths, splits.members(data.bits), strict=True)
    leaves = workers.map(
        _one, [(inside(data, path, rows), not path) for path, rows in parts], fit, constant(data)
    )
    return join(splits, leaves, data, vacant(splits, data, distribution))


def lift_best(
    data: Dataset, decompose: Decomposer, fit: Fitter, seed: int, workers: Workers, deadline: float = np.inf
) -> Tree:
    """Lift over no tree, the distribution's or one grown for the labels, whichever is first clearly best."""
    whole = Splits([LEAF], data.bits.inputs)
    plain = lift(data, whole, fit, workers)
    if data.bits.rows < _FEWEST_ROWS or not data.bits.inputs or time.monotonic() > deadline:
        return plain
    errors = HeldOutErrors(data, fit, 3 if data.bits.rows < _MANY_ROWS else 1, seed, workers)
    best, least, distribution = whole, errors.plain, None
    if not 2 * errors.price < least.sum() < np.inf:
        return plain
    distribution = decompose()
    splits = errors.pruned(distribution.splits)
    if clearly_lower(errors.under(splits), least, 1.0):
        best, least = splits, errors.under(splits)
    shallower = errors.plain
    for depth in _DEPTHS:
        if least.sum() <= max(2 * errors.price, _SOLVED * errors.plain.sum()) or time.monotonic() > deadline:
            break
        splits = errors.grown(depth, _ROOTS if depth == _DEPTHS[0] else 1)
        found = errors.under(splits)
        log.info(
            "A tree of %d leaves for the labels errs by %.4g, against %.4g",
            splits.size,
            found.sum(),
            least.sum(),
        )
        # The same rows chose each of its splits, so the more it has, the more it must prove.
        if clearly_lower(found, least, 1 + np.sqrt(splits.size) / 2):
            best, least = splits, found
        if not clearly_lower(found, shallower, 2.0):
            break
        shallower = found
    return plain if best is whole else lift(data, best, fit, workers, distribution)
