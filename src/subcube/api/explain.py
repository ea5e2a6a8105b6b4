"""Explaining a black box: an interaction index from a budget of queries."""

import logging
from math import comb
from typing import Any

import numpy as np

from subcube.access.calls import Function
from subcube.access.domain import Domain, Inputs
from subcube.access.oracle import Oracle
from subcube.analysis import dense
from subcube.analysis.attributions import Interactions
from subcube.analysis.contrasts import Contrasts
from subcube.analysis.games.adaptive import adaptive
from subcube.analysis.games.posterior import fits_in_cube
from subcube.analysis.games.sparse import cross_fitted, recovered
from subcube.analysis.games.strata import cube, stratified
from subcube.analysis.games.weights import Estimate, Weights
from subcube.analysis.indices import Table, named
from subcube.analysis.interactions import collect, finish
from subcube.analysis.players import Players
from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.options import whole_number

log = logging.getLogger(__name__)

MAX_SETS = 2**20
LEAST_BUDGET = 16
_SURROGATE_PLAYERS, _SURROGATE_SETS = 128, 2**13


def explain(
    function: Function,
    inputs: Inputs,
    budget: int = 1024,
    index: str = "shapley",
    max_order: int = 1,
    seed: int = 0,
    *,
    time_limit: float | None = None,
    batch_size: int = 256,
    repeats: int = 1,
    journal: PathLike | None = None,
    executor: Any = None,
    timeout: float | None = None,
) -> Interactions:
    """Estimate an interaction index of a function by querying it.

    The values come with standard errors. They are exact if the budget covers every input that the index
    depends on. Shapley values, k-SII and Faith-Shap sum to f(all) - f(none) whatever the budget.

    Parameters
    ----------
    function : callable
        Takes a batch ``(rows, inputs)`` and returns ``(rows,)`` numbers. NaN means that it has no value.
    inputs : int, list of names, or mapping of names to two levels
        Of two levels, the first is "absent" and the second "present".
    budget : int
        The most rows that `function` is given.
    index, max_order
        As for `subcube.interactions`.
    seed, time_limit, batch_size, repeats, journal, executor, timeout
        As for `subcube.learn`.

    Returns
    -------
    Interactions

    Examples
    --------
    >>> found = explain(lambda X: 3.0 * (X[:, 0] & X[:, 1]) + X[:, 2], inputs=["a", "b", "c"])
    >>> {found.name(term): round(value, 9) for term, value in found.items()}
    {'a': 1.5, 'b': 1.5, 'c': 1.0}
    """
    chosen, order, seed = named(index), whole_number("max_order", max_order), whole_number("seed", seed, 0)
    domain = Domain(inputs)
    if not domain.is_cube:
        name = next(name for name, levels in domain.levels.items() if len(levels) > 2)
        raise SubcubeError(
            f"An explanation compares two levels of each input, and {name!r} has more. List only its absent "
            "and its present level, or learn a model and ask for that model's interactions."
        )
    n, top = domain.encoding.size, min(order, domain.encoding.size)
    if top > 32 or (sets := sum(comb(n, size) for size in range(top + 1))) > MAX_SETS:
        raise SubcubeError(f"That takes over {MAX_SETS:,} sets of inputs. Ask for a lower `max_order`.")
    needed = sets if chosen.law == "zero" else domain.size
    whole_number("budget", budget, whole_number("repeats", repeats) * min(needed, LEAST_BUDGET))
    contrasts, weights = Contrasts(Players(domain.encoding), chosen), Weights(chosen, n, top)
    run = f"seed={seed} explain {chosen.name} {top}"
    options: Any = {
        "time_limit": time_limit,
        "batch_size": batch_size,
        "repeats": repeats,
        "executor": executor,
        "timeout": timeout,
    }
    with Oracle(function, domain, budget, journal=journal, run=run, **options) as oracle:
        rng = np.random.default_rng([seed, 2])
        ends = oracle.ask(
            np.repeat([[False], [True]][: 1 if chosen.law == "zero" and top < n else 2], n, axis=1)
        )
        tables, errors = _exact(oracle, weights, contrasts, needed, rng), None
        if tables is None:
            tables, errors = _tables(_estimate(oracle, weights, rng, seed), weights)
    if oracle.failed:
        among = " The empty or the full input is among them." * bool(np.isnan(ends).any())
        log.warning(
            "%s of %s queries gave no value, and were estimated.%s", oracle.failed, oracle.queries, among
        )
    return collect(tables, errors, chosen, order, contrasts.names, queries=oracle.queries)


def _exact(
    oracle: Oracle, weights: Weights, contrasts: Contrasts, needed: int, rng: np.random.Generator
) -> list[Table] | None:
    """Ask about every input that has any weight, if the budget allows."""
    if needed > oracle.known + oracle.remaining:
        return None
    rows = cube(weights.n) if needed == 2**weights.n else stratified(weights, needed, rng).rows
    if oracle.cost(rows) > oracle.remaining:
        return None
    oracle.ask(rng.permutation(rows))  # so that a time limit leaves a fair sample
    if np.isnan(values := oracle.ask(rows)).any():
        return None
    if needed < 2**weights.n:
        return weights.tables(weights.apply(rows, weights.own_shares(rows), values))
    differences = dense.differences(values, list(range(weights.n)), contrasts, weights.index, weights.order)
    return finish(differences, weights.index, contrasts, values.var())


def _estimate(oracle: Oracle, weights: Weights, rng: np.random.Generator, seed: int) -> Estimate:
    if weights.n > _SURROGATE_PLAYERS or weights.count > _SURROGATE_SETS:
        return cross_fitted(oracle, weights, rng, seed)
    found = adaptive(oracle, weights, rng)
    return found if fits_in_cube(weights) else recovered(oracle, weights, seed) or found


def _tables(found: Estimate, weights: Weights) -> tuple[list[Table], list[Table]]:
    values, variances = found.values, found.variances
    if weights.index.contrast == "variance":
        spread = found.spread or np.inf
        scale = np.concatenate(
            [np.full(len(sets), (size > 0) / 4**size) for size, sets in enumerate(weights.sets)]
        )
        shares = scale * values**2 / spread
        variances = (scale / spread) ** 2 * (4 * values**2 * variances + 2 * variances**2)
        values, variances = shares, variances + (shares / spread) ** 2 * found.spread_variance
    return weights.tables(values), weights.tables(np.sqrt(variances))
