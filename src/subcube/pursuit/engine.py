"""The pursuit engine: from rows to a small polynomial."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from subcube.blas import one_blas_thread
from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats, Ints
from subcube.models.bits import BitMatrix, Term
from subcube.models.classifier import PolynomialClassifier
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding
from subcube.models.link import IDENTITY
from subcube.models.polynomial import Polynomial
from subcube.pursuit import slabs
from subcube.pursuit.links import PROBABILITY
from subcube.pursuit.posterior import Posterior
from subcube.pursuit.rows import Rows
from subcube.pursuit.settings import DEFAULTS, Settings
from subcube.pursuit.strategy import Strategy
from subcube.pursuit.terms import from_tuples
from subcube.workers import ALL_CORES, Workers

__all__ = ["Fit", "Settings", "assemble", "pursue", "pursue_each"]

_LARGEST = 1e60  # beyond which squares of squares overflow


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted polynomial.

    Attributes
    ----------
    model : Polynomial
    posterior : Posterior
    exact : bool
        Whether it reproduces every row but the outliers, with rows to spare.
    outliers : float
        The share of the rows that was left out.
    """

    model: Polynomial
    posterior: Posterior
    exact: bool
    outliers: float = 0.0


def _constant(rows: Rows, settings: Settings) -> Posterior:
    value, link = rows.target[0], IDENTITY
    if settings.loss == "logistic":  # as if half a row had the other label
        value, link = (2 * value - 1) * np.log(2 * rows.weights.sum() + 1), PROBABILITY
    return Posterior([()], np.array([value]), np.zeros((1, 1)), link)


def _fit(
    bits: BitMatrix,
    values: Floats,
    weights: Floats | None,
    encoding: Encoding,
    settings: Settings,
    start: list[Term],
    workers: Workers,
    sampled: Ints | None,
) -> Fit:
    rows = Rows.of(*slabs.take(bits, values, weights, sampled), encoding.factors, settings.seed)
    if np.ptp(rows.target) == 0:
        posterior, exact, share = _constant(rows, settings), True, 0.0
    else:
        place = dict(zip(rows.positions.tolist(), range(rows.inputs), strict=True))
        known = from_tuples([place[i] for i in term] for term in start if all(i in place for i in term))
        with one_blas_thread():
            found = Strategy(rows, known, settings, workers).search()
            posterior, exact = Posterior.of(found, workers), found.exact
            share = float(1 - found.loss.rows.weights.sum() / rows.weights.sum())
            if sampled is not None and not (exact or share or settings.loss == "absolute"):
                posterior = slabs.refit(posterior, found, bits, values, weights, workers)
        if abs(posterior.coefficients[0]) < 10 * found.loss.least:
            posterior.coefficients[0] = 0.0
    coefficients = dict(zip(posterior.terms, posterior.coefficients, strict=True))
    errors = dict(zip(posterior.terms, posterior.errors, strict=True))
    return Fit(Polynomial(coefficients, encoding, posterior.link, errors), posterior, bool(exact), share)


def pursue(
    bits: BitMatrix,
    target: ArrayLike,
    encoding: Encoding,
    settings: Settings = DEFAULTS,
    *,
    weights: Floats | None = None,
    start: Iterable[Term] = (),
    workers: Workers = ALL_CORES,
) -> Fit:
    """Fit a sparse polynomial to rows.

    Parameters
    ----------
    bits : BitMatrix
    target : array, (rows,)
        Finite numbers; 0 or 1 for the logistic loss.
    encoding : Encoding
    settings : Settings
    weights : ndarray, optional
        Positive; a weight of k counts as k copies of the row.
    start : iterable of tuple
        Terms to begin with. They are dropped again unless the rows support them.
    workers : Workers

    Examples
    --------
    >>> rows = np.random.default_rng(0).random((200, 30)) < 0.5
    >>> fit = pursue(BitMatrix.from_rows(rows), rows[:, 3] ^ rows[:, 7] ^ rows[:, 20], Encoding.of(30))
    >>> {term: round(value, 6) for term, value in fit.model.terms.items()}, fit.exact
    ({(): 0.5, (3, 7, 20): 0.5}, True)
    """
    values = np.asarray(target, np.float64)
    if bits.rows == 0 or not max(values.max(), -values.min()) < _LARGEST or 0 < np.ptp(values) < 1 / _LARGEST:
        raise SubcubeError(
            "A fit needs rows with finite targets, from 1e-60 to 1e60 in size. Rescale the target."
        )
    fit = partial(_fit, bits, values, weights, encoding, settings, list(start), workers)
    sampled = slabs.sample(bits, settings.seed)
    result = fit(sampled)
    if sampled is not None and result.exact and not result.outliers:
        # What is exact on a sample may miss something rare, so look at the rest, and add the rows missed.
        missed = slabs.missed(result.model, bits, values, labels=settings.loss == "logistic")
        if len(missed):
            result = replace(fit(np.union1d(sampled, missed)), exact=False)
    return result


def pursue_each(
    data: Dataset, settings: Settings, workers: Workers = ALL_CORES, start: Iterable[Term] = ()
) -> list[Fit]:
    """Fit a numeric target, or each class against the rest (of two classes, only the second)."""
    targets, start = [data.target], list(start)
    if data.classes is not None:
        targets = [data.target == k for k in range(len(data.classes) == 2, len(data.classes))]
        settings = replace(settings, loss="logistic", link="auto")
    return [
        pursue(data.bits, target, data.encoding, settings, weights=data.weights, start=start, workers=workers)
        for target in targets
    ]


def assemble(data: Dataset, fits: list[Fit]) -> Polynomial | PolynomialClassifier:
    """Make one model of the results of `pursue_each`."""
    if data.classes is None:
        return fits[0].model
    return PolynomialClassifier(data.classes, [each.model for each in fits])
