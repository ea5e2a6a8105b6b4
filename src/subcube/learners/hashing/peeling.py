"""Peeling: fit the terms found, and search what they leave over."""

from collections.abc import Iterable

import numpy as np

from subcube.kernels.parity import Floats
from subcube.learners.hashing.buckets import BucketSearch, significant
from subcube.models.bits import BitMatrix, Term
from subcube.models.dataset import Dataset
from subcube.models.polynomial import Polynomial
from subcube.pursuit.engine import Fit, Settings, pursue
from subcube.workers import Workers

_PASSES = 8
_BUCKETS = 192


def residual(model: Polynomial, bits: BitMatrix, answers: Floats) -> Floats:
    """Give what `model` leaves of the answers, with failures and gross outliers set to 0."""
    rest = np.nan_to_num(answers - model.evaluate(bits))
    limit = 2.5 * np.quantile(np.abs(rest), 0.8)
    # Where the fit is exact on most rows, the others are all that there is to search.
    return np.where(np.abs(rest) > limit, 0, rest) if limit > 1e-6 * np.abs(rest).max() else rest


def peel(
    search: BucketSearch, data: Dataset, settings: Settings, start: Iterable[Term], workers: Workers
) -> Fit:
    """Fit `data`, offering pursuit the heavy terms of the residual until it takes no more of them."""
    fit = pursue(data.bits, data.target, data.encoding, settings, start=start, workers=workers)
    offered: set[Term] = set()
    for _ in range(_PASSES):
        if fit.exact or settings.late:
            break
        offered.update(fit.model.terms)
        heavy = dict.fromkeys(
            term
            for hashing in search.largest()
            for term in hashing.search(residual(fit.model, hashing.bits, hashing.answers), _BUCKETS)
            if term not in offered
        )
        new = significant(list(heavy), data.bits, residual(fit.model, data.bits, data.target))
        if not new:
            break
        offered.update(new)
        start = [*fit.model.terms, *new]
        fit = pursue(data.bits, data.target, data.encoding, settings, start=start, workers=workers)
        if not any(term in fit.model.terms for term in new):
            break
    return fit
