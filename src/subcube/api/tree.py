"""Fitting an optimal tree to a table, with a given cost per leaf or one chosen by validation."""

import logging
import math
import time
from numbers import Real

import numpy as np

from subcube.errors import SubcubeError
from subcube.models.dataset import Dataset
from subcube.models.replicates import lists_every_input, replicates
from subcube.models.tree import Tree
from subcube.options import whole_number
from subcube.search.driver import Found, search
from subcube.search.fitting import fill, losses, objective_of
from subcube.workers import Workers

log = logging.getLogger(__name__)

DEFAULT_SECONDS = 30.0

_DEFAULT_DEPTHS = range(2, 7)
_ONE_SEARCH = 0.25  # estimated seconds, which set the default depth alike on every machine
_FOLDS = 5
_ENOUGH_ROWS = 4000  # held out, after which no more folds are run


def _amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise SubcubeError(f"`{name}` must be a finite number, 0 or more, not {value!r}.")
    return float(value)


def deadline_after(time_limit: float | None) -> float | None:
    """Check a time limit, and give the `time.monotonic` at which it runs out."""
    return None if time_limit in (None, math.inf) else time.monotonic() + _amount("time_limit", time_limit)


def optimal_tree(
    data: Dataset,
    max_depth: int,
    leaf_cost: float,
    least: int,
    deadline: float | None,
    workers: Workers,
    least_share: float = 0.0,
) -> tuple[Tree, Found]:
    """Minimise the summed loss plus `leaf_cost` for each leaf, until done, the deadline or Ctrl-C."""
    depth, price = whole_number("max_depth", max_depth, 0), _amount("leaf_cost", leaf_cost)
    least = min(whole_number("min_samples_leaf", least), data.bits.rows)
    objective = objective_of(data, least, min(_amount("min_weight_fraction_leaf", least_share), 1))
    found = search(
        objective,
        objective.candidates,
        data.bits.inputs,
        depth,
        leaf_cost=price,
        deadline=deadline,
        workers=workers,
        catch_interrupt=True,
    )
    return fill(found.splits, data), found


def warn_unless_optimal(found: Found) -> None:
    """Say that a search was cut short, and how far it got."""
    if not found.optimal:
        cause = "Interrupted" if found.interrupted else "Out of time"
        log.warning(
            "%s: this tree costs %.6g, and none costs under %.6g.", cause, found.cost, found.lower_bound
        )


def fit(
    data: Dataset,
    *,
    seed: int,
    workers: Workers,
    max_depth: int | None = None,
    leaf_cost: float | None = None,
    min_samples_leaf: int = 1,
    time_limit: float = DEFAULT_SECONDS,
) -> Tree:
    """Fit a tree. By default the size of the table sets the depth, and validation the cost per leaf."""
    deadline = deadline_after(time_limit) or math.inf
    if max_depth is None:
        objective = objective_of(data)
        max_depth = max((d for d in _DEFAULT_DEPTHS if objective.seconds(d) <= _ONE_SEARCH), default=2)
    if leaf_cost is None and data.classes and lists_every_input(data.bits):
        # Validation would prune whatever rests on few rows, though a truth table leaves nothing to guess.
        soon = (3 * time.monotonic() + deadline) / 4
        tree, found = optimal_tree(data, max_depth, 0, min_samples_leaf, soon, workers)
        if found.interrupted or not losses(tree, data).any():
            warn_unless_optimal(found)
            return tree
    if leaf_cost is None:
        halfway = (time.monotonic() + deadline) / 2
        leaf_cost, interrupted = _validate(data, max_depth, min_samples_leaf, seed, halfway, workers)
        deadline = time.monotonic() if interrupted else deadline
    log.info("Searching to depth %d, at a cost of %.4g for each leaf", max_depth, leaf_cost)
    tree, found = optimal_tree(data, max_depth, leaf_cost, min_samples_leaf, deadline, workers)
    warn_unless_optimal(found)
    return tree


def _validate(
    data: Dataset, depth: int, least: int, seed: int, deadline: float, workers: Workers
) -> tuple[float, bool]:
    """Give the cost per leaf that does best on held-out rows, and whether Ctrl-C cut the trials short."""
    whole = losses(optimal_tree(data, 0, 0, 1, None, workers)[0], data).sum()
    folds = replicates(data.bits, seed) % _FOLDS
    if whole == 0 or not folds.any():
        return 0.0, False
    # From a cost at which hardly any split pays, down to one at which nearly all do.
    smallest = whole / data.bits.rows / (2 if data.classes else 64)
    costs = np.geomspace(max(whole / 4, smallest), smallest, 9)
    runs = min(folds.max() + 1, math.ceil(_ENOUGH_ROWS * _FOLDS / data.bits.rows))
    parts = [(data.take(folds != fold), data.take(folds == fold)) for fold in range(runs)]
    scores = np.full(len(costs), math.inf)
    for position, cost in enumerate(costs):
        total = 0.0
        for fold, (train, test) in enumerate(parts):
            now, left = time.monotonic(), (len(costs) - position) * runs - fold
            share = cost * train.bits.rows / data.bits.rows
            tree, found = optimal_tree(
                train, depth, share, least, now + max(0, deadline - now) / left, workers
            )
            if found.interrupted:
                return float(costs[scores.argmin()]), True
            total += losses(tree, test).sum()
        scores[position] = total
        # Lower costs are the slowest to search, and only overfit more once two in a row have done worse.
        if position >= 2 and scores[position - 1 : position + 1].min() > 1.05 * scores.min():
            break
    return float(costs[scores.argmin()]), False
