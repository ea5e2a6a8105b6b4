"""Peeling: fit the terms found, and search what they leave over."""

from dataclasses import replace

import numpy as np

from subcube.kernels.parity import Floats, Ints
from subcube.learners.hashing.buckets import BucketSearch, coefficients, significant
from subcube.models.bits import BitMatrix, Term
from subcube.models.dataset import Dataset
from subcube.models.polynomial import Polynomial
from subcube.pursuit.engine import Fit, Settings, pursue
from subcube.workers import Workers

_PASSES = 12
_BUCKETS = 192


def residual(model: Polynomial, bits: BitMatrix, answers: Floats) -> Floats:
    """Give what `model` leaves of the answers, with failures and gross outliers set to 0."""
    rest = np.nan_to_num(answers - model.evaluate(bits))
    limit = 2.5 * np.quantile(np.abs(rest), 0.8)
    # Where the fit is exact on most rows, the others are all that there is to search.
    return np.where(np.abs(rest) > limit, 0, rest) if limit > 1e-6 * np.abs(rest).max() else rest


def tame(model: Polynomial, data: Dataset) -> Dataset:
    """Leave out the rows that `model` misses grossly."""
    return data.take(
        (residual(model, data.bits, data.target) != 0) | (model.evaluate(data.bits) == data.target)
    )


def peel(search: BucketSearch, data: Dataset, model: Polynomial) -> Polynomial:
    """Add the heavy terms of what `model` leaves over, until the hashings show no more."""
    terms = list(dict.fromkeys([(), *model.terms]))
    if not model.size:
        model = Polynomial({(): np.median(data.target)}, data.encoding)
    for _ in range(_PASSES):
        # The rows are nearly orthogonal, so a few averages bring the coefficients close enough to peel by.
        for _ in range(3):
            steps = coefficients(terms, data.bits, residual(model, data.bits, data.target))
            moved = {
                term: model.terms.get(term, 0.0) + 0.8 * step for term, step in zip(terms, steps, strict=True)
            }
            model = Polynomial(moved, data.encoding)
        heavy = dict.fromkeys(
            term
            for hashing in search.largest()
            for term in hashing.search(residual(model, hashing.bits, hashing.answers), _BUCKETS)
            if term not in model.terms
        )
        if not (new := significant(list(heavy), data.bits, residual(model, data.bits, data.target))):
            break
        terms += new
    return model


def aliases(model: Polynomial, data: Dataset, designs: Ints) -> set[Term]:
    """List the terms whose whole support is in the rows of one design; `designs` numbers them, 0 for none.

    Within a hashing, a term that is missing from a fit resembles others of its bucket far more than it would
    on random rows, and pursuit takes those in its place.
    """
    terms, rest = [term for term in model.terms if term], residual(model, data.bits, data.target)
    sizes = np.array([model.terms[term] for term in terms])
    weakest = np.ones(len(terms))
    for design in np.unique(designs[designs > 0]):
        if (others := designs != design).mean() > 0.2:
            elsewhere = 1 + coefficients(terms, data.bits, rest * others) / others.mean() / sizes
            weakest = np.minimum(weakest, elsewhere)
    return {term for term, share in zip(terms, weakest, strict=True) if share < 0.3}


def refit(model: Polynomial, data: Dataset, settings: Settings, workers: Workers) -> Fit:
    """Fit the terms of `model` again, dropping those that the rows do not support and adding none."""
    closed = replace(settings, link="none", smoothing=False, deadline=0.0)
    # Without a search, pursuit cannot tell outliers from the effects of missing terms. The residual can.
    data = tame(model, data)
    return pursue(data.bits, data.target, data.encoding, closed, start=model.terms, workers=workers)
