"""Spending a budget in rounds: fit the surrogate, query where that helps most, and fit it again."""

import logging
from itertools import pairwise

import numpy as np

from subcube.access.oracle import Oracle
from subcube.analysis.games.design import choose
from subcube.analysis.games.posterior import Posterior
from subcube.analysis.games.strata import Sample, among, answered, sampling_variance, stratified
from subcube.analysis.games.surrogate import Surrogate
from subcube.analysis.games.weights import Estimate, Rows, Weights
from subcube.blas import one_blas_thread
from subcube.kernels.parity import Floats
from subcube.models.link import IDENTITY, Link

log = logging.getLogger(__name__)

MOST_FITTED = 2048
_ROUNDS = 3
_LEAST_CORRECTION = 128
_FIRST_SHARE, _RANDOM_SHARE = 0.25, 0.2


def _links(values: Floats) -> dict[str, Link]:
    """Name the links that suit the values seen."""
    low, high = float(values.min()), float(values.max())
    margin, links = 0.02 * (high - low), {"none": IDENTITY}
    if low > 0 and high < 1:
        links["probability"] = Link("logit")
    elif low > 0 and high > 2 * low:
        links["log"] = Link("log")
    # A pile of values at a bound is no curve that flattens out, and would make the process too sure.
    if low - margin < low and high < high + margin and np.mean((values == low) | (values == high)) < 0.1:
        links["bounded"] = Link("logit", low - margin, high + margin)
    return links


def adaptive(oracle: Oracle, weights: Weights, rng: np.random.Generator) -> Estimate:
    """Estimate an index from what the oracle knows and all that it can still ask."""
    total = min(oracle.known + oracle.remaining, MOST_FITTED)
    first = max(min(total, 32), int(_FIRST_SHARE * total))
    oracle.ask(rng.permutation(stratified(weights, first, rng).rows))
    while not np.ptp(values := answered(oracle)[1]):
        if not len(more := _random(oracle, weights, min(oracle.known, oracle.remaining), rng).rows):
            return Estimate(np.r_[values[0], np.zeros(weights.count - 1)], np.zeros(weights.count), 0.0, 0.0)
        oracle.ask(more)
    racing: dict[str, Surrogate] = {}
    surprises = []
    sizes = np.geomspace(min(first, total), total, _ROUNDS + 1).round().astype(int).tolist()
    for turn, (size, following) in enumerate(pairwise([*sizes, 0])):
        known = answered(oracle)
        with one_blas_thread():
            racing = _race(racing, *_weightiest(*known, weights, max(size, 256), rng), max(1, 3 - turn))
            posterior = Posterior(next(iter(racing.values())), weights, known, rng)
        if (count := min(following - oracle.known, oracle.remaining)) > 0:
            surprises.append(_round(oracle, posterior, count))
    # The variances grow by as much as the surrogate was surprised in its last rounds.
    inflation = float(np.exp(np.mean(np.log(np.maximum(surprises[-2:] or [1.0], 1.0)))))
    with one_blas_thread():
        found = posterior.estimate(inflation)
    return _corrected(found, posterior, oracle)


def _race(racing: dict[str, Surrogate], rows: Rows, values: Floats, kept: int) -> dict[str, Surrogate]:
    """Fit a surrogate under each link that is still in the race, and keep the best, in order."""
    log.info("Fitting the surrogate to %s queries", f"{len(rows):,}")
    links, steps = _links(values), 6 if len(rows) < 500 else 2
    if not (racing := {name: racing[name] for name in racing if name in links}):
        racing, steps = {name: Surrogate(rows.shape[1]) for name in links}, 12
    for name, surrogate in racing.items():
        surrogate.fit(rows, values, links[name], steps)
    return dict(sorted(racing.items(), key=lambda entry: entry[1].error)[:kept])


def _weightiest(
    rows: Rows, values: Floats, weights: Weights, count: int, rng: np.random.Generator
) -> tuple[Rows, Floats]:
    """Keep `count` rows, where a journal holds more: the extreme values, and others by their weight."""
    loads = weights.importance[rows.sum(axis=1)] * weights.own_shares(rows)
    ranks = rng.exponential(size=len(rows)) / np.maximum(loads, 1e-200)
    ranks[[values.argmin(), values.argmax()]] = 0
    kept = np.sort(np.argsort(ranks)[:count])
    return rows[kept], values[kept]


def _random(oracle: Oracle, weights: Weights, count: int, rng: np.random.Generator) -> Sample:
    rows, shares = stratified(weights, count + oracle.known, rng)
    new = rng.permutation(np.flatnonzero(oracle.is_new(rows)))[:count]
    return Sample(rows[new], shares[new])


def _round(oracle: Oracle, posterior: Posterior, count: int) -> float:
    """Ask about `count` rows. Give their squared errors over those that the surrogate expected."""
    surrogate, weights = posterior.surrogate, posterior.weights

    def surprise(rows: Rows, shares: Floats, values: Floats) -> float:
        mean, variance = surrogate.moments(rows)
        outputs, slopes = surrogate.outputs(mean, variance)
        loads = weights.importance[rows.sum(axis=1)] ** 2 * shares * weights.own_shares(rows)
        loads[np.isnan(values)] = 0
        expected = loads @ (slopes**2 * variance)
        return float(loads @ np.nan_to_num(values - outputs) ** 2 / expected) if expected else 1.0

    # Some rows are random, since chosen ones never test the places where the surrogate is sure.
    drawn = _random(oracle, weights, int(_RANDOM_SHARE * count), posterior.rng)
    with one_blas_thread():
        chosen = choose(posterior, count - len(drawn.rows), np.vstack([oracle.history()[0], drawn.rows]))
    values = oracle.ask(np.vstack([chosen, drawn.rows]))
    first = surprise(chosen, weights.own_shares(chosen), values[: len(chosen)])
    return (first + surprise(*drawn, values[len(chosen) :])) / 2


def _corrected(found: Estimate, posterior: Posterior, oracle: Oracle) -> Estimate:
    """Spend a budget past what the surrogate can hold on an unbiased estimate of its error."""
    weights, rng, left = posterior.weights, posterior.rng, oracle.remaining
    if left < _LEAST_CORRECTION:
        return found
    # Rows that are already known cost nothing, so the sample can be larger than the budget.
    sample = stratified(weights, left, rng)
    for _ in range(3):
        larger = stratified(weights, len(sample.rows) + int(0.9 * (left - oracle.cost(sample.rows))), rng)
        sample = larger if oracle.cost(larger.rows) <= left else sample
    oracle.ask(rng.permutation(sample.rows))  # so that a time limit leaves a fair sample
    new = ~among(sample.rows, posterior.known)
    rest = (oracle.ask(sample.rows) - posterior.predict(sample.rows)[0]) * new
    missing, rest = np.isnan(rest).mean(), np.nan_to_num(rest)
    noise = sampling_variance(weights, sample, rest) + missing * found.variances
    # One share for all sets keeps their sum as it is.
    trust = (1 - missing) * found.variances.sum() / (found.variances.sum() + noise.sum() + 1e-300)
    values = found.values + trust * weights.apply(*sample, rest)
    return found._replace(values=values, variances=(1 - trust) ** 2 * found.variances + trust**2 * noise)
