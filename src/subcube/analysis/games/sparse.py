"""Indices of a game with many players, by way of a sparse polynomial."""

import numpy as np

from subcube.access.oracle import Oracle
from subcube.analysis.games.strata import Sample, allocation, answered, sampling_variance, stratified
from subcube.analysis.games.weights import Estimate, Rows, Weights
from subcube.analysis.interactions import interactions
from subcube.kernels.parity import Floats
from subcube.models.bits import BitMatrix
from subcube.models.polynomial import Polynomial
from subcube.pursuit.engine import Fit, Settings, pursue

_FOLDS = 4


def _fit(oracle: Oracle, rows: Rows, values: Floats, seed: int) -> Fit:
    settings = Settings(loss="squared", link="none", smoothing=False, seed=seed)
    return pursue(BitMatrix.from_rows(rows), values, oracle.encoding, settings)


def _index(model: Polynomial, weights: Weights) -> Floats:
    name = "banzhaf" if weights.index.contrast == "variance" else weights.index.name
    found = interactions(model, name, weights.order)
    return np.array(
        [
            found.baseline,
            *(found.stored.get(tuple(S), 0.0) for sets in weights.sets[1:] for S in sets.tolist()),
        ]
    )


def recovered(oracle: Oracle, weights: Weights, seed: int) -> Estimate | None:
    """Give the index of a small polynomial that reproduces every answer, if one is found."""
    rows, values = answered(oracle)
    fit = _fit(oracle, rows, values, seed)
    misses = fit.model.evaluate(BitMatrix.from_rows(rows)) - values
    if not fit.exact or 4 * fit.model.size > len(rows) or np.abs(misses).max() > 1e-9 * np.ptp(values):
        return None
    spread = sum(value**2 for term, value in fit.model.terms.items() if term)
    found = _index(fit.model, weights) - weights.apply(rows, weights.own_shares(rows), misses)
    return Estimate(found, np.full(weights.count, (1e-12 * np.ptp(values)) ** 2), spread, 0.0)


def cross_fitted(oracle: Oracle, weights: Weights, rng: np.random.Generator, seed: int) -> Estimate:
    """Fit polynomials to a stratified sample, and correct their index by their errors on rows left out."""
    count, earlier = oracle.remaining + 2, oracle.known  # the empty and full rows are known
    before = np.bincount(oracle.history()[0].sum(axis=1), minlength=weights.n + 1)
    oracle.ask(rng.permutation(stratified(weights, count, rng).rows))
    if (exact := recovered(oracle, weights, seed)) is not None:
        return exact
    rows, values = answered(oracle)
    sizes, own, bits = rows.sum(axis=1), weights.own_shares(rows), BitMatrix.from_rows(rows)
    due = allocation(weights, max(0, len(rows) - earlier) + 2)[sizes]
    sample = Sample(
        rows, 1 / np.where((due < 1) & (before[sizes] == 0) & (due > 0), due, np.bincount(sizes)[sizes])
    )
    # Where a size is taken whole, a row stands for itself, and no other can stand in for it.
    whole = own > 0.999 * sample.shares
    folds = np.where(whole, -1, np.arange(len(values)) % _FOLDS)
    models = [_fit(oracle, sample.rows[folds != k], values[folds != k], seed).model for k in range(_FOLDS)]
    predicted = np.array([model.evaluate(bits) for model in models])
    rest = values - np.where(whole, predicted.mean(axis=0), predicted[folds, np.arange(len(values))])
    indices = np.array([_index(model, weights) for model in models])
    found = indices.mean(axis=0) + weights.apply(sample.rows, sample.shares, rest * whole)
    change, noise = weights.apply(*sample, rest * ~whole), sampling_variance(weights, sample, rest)
    # With many sets the correction is mostly noise. Each size takes it as far as it exceeds that noise.
    doubts = []
    for (_, changes), (_, noises) in zip(weights.tables(change), weights.tables(noise), strict=True):
        excess = changes**2 - noises
        margin = max(excess.std(), np.sqrt(2) * noises.mean()) / np.sqrt(len(excess))
        doubt = max(excess.mean(), 0) + 2 * margin
        doubts.append(np.full(len(excess), doubt))
    trust = 1 / (1 + noise / np.maximum(np.concatenate(doubts), 1e-300))
    found += trust * change
    if weights.index.efficient:
        found[1 : 1 + weights.n] -= (trust * change)[1:].sum() / weights.n
    squares = (values - found[0]) ** 2
    spread = weights.mean(*sample, squares)
    variances = trust * noise + indices.var(axis=0)
    return Estimate(found, variances, spread, float(squares.var() / len(values)))
