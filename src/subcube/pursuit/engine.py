"""The pursuit engine: from rows to a small polynomial.

1. Gross outliers are found and left out (`outliers`).
2. Terms are chosen while they are significant (`selection`). If they explain the rows exactly, that is all.
3. Otherwise the link is chosen by smoothing the rows under the heredity prior (`links`, `smoother`).
4. With few rows, the smoother usually predicts better than the significant terms do, and is then turned
   into a polynomial (`distil`). With many, selection carries on under that link.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.models.bits import BitMatrix, Term
from subcube.models.encoding import Encoding
from subcube.models.link import IDENTITY, Link
from subcube.models.polynomial import Polynomial
from subcube.pursuit import outliers
from subcube.pursuit.distil import distil
from subcube.pursuit.links import PROBABILITY, candidates, smooth
from subcube.pursuit.losses import Absolute, Contaminated, Logistic, Loss, Squared
from subcube.pursuit.posterior import Posterior
from subcube.pursuit.rows import Rows
from subcube.pursuit.selection import WorkingSet
from subcube.pursuit.settings import DEFAULTS, Settings
from subcube.pursuit.terms import Terms, from_tuples
from subcube.workers import ALL_CORES, Workers

__all__ = ["Fit", "Settings", "pursue"]

MAX_TERMS = 2048
_SMOOTHED_ROWS = 2500
_LINK_ROWS = 1024
_LARGEST = 1e60
DEBUG = {}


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


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def _loss(rows: Rows, link: Link, settings: Settings) -> Loss:
    kinds: dict[str, type[Loss]] = {"logistic": Logistic, "absolute": Absolute}
    return kinds.get(settings.loss, Squared)(rows, link)


def _search(rows: Rows, start: Terms, settings: Settings, workers: Workers) -> tuple[WorkingSet, Loss, float]:
    """Return the terms found, the loss on the rows kept, and the squared error to expect on new rows."""
    most = min(settings.max_terms or MAX_TERMS, len(rows))
    sparse_most = min(most, max(2, int(rows.weights.sum() / 2)))
    first_most = min(sparse_most, max(min(max(32, len(rows) // 8), 256), 2 * len(start)))
    if settings.loss == "auto" and (marked := outliers.gross(rows, settings, workers)).any():
        mixed = Contaminated(rows.take(~marked), density=outliers.density(rows.target, marked))
        start = WorkingSet(mixed, settings, workers).grow(first_most, start).terms
        rows = mixed.rows.take(mixed.chances > 0.5)
    link = PROBABILITY if settings.loss == "logistic" else candidates(rows.target, settings.link)[0]
    sparse = WorkingSet(_loss(rows, link, settings), settings, workers).grow(first_most, start)
    small = len(rows) <= _SMOOTHED_ROWS and settings.loss != "absolute" and settings.smoothing
    if not sparse.exact and (small or (settings.link == "auto" and settings.loss != "logistic")):
        smoothed = smooth(rows if small else rows.take(slice(_LINK_ROWS)), settings)
        DEBUG.update(smoothed=smoothed, sparse=sparse.outlook(), rows=rows, sp=sparse)
        loss = _loss(rows, smoothed.smoother.link, settings)
        if small and smoothed.outlook < sparse.outlook():
            return distil(rows, smoothed, most, sparse.terms, settings, workers), loss, smoothed.outlook
        if loss.link != link:
            sparse = min(sparse, WorkingSet(loss, settings, workers).grow(first_most), key=WorkingSet.outlook)
    if len(sparse.terms) >= first_most:
        sparse.grow(sparse_most)
    return sparse, sparse.loss, sparse.outlook()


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
    if bits.rows == 0 or not np.abs(values).max() < _LARGEST or 0 < np.ptp(values) < 1 / _LARGEST:
        raise SubcubeError(
            f"A fit needs rows whose targets are finite, and between 1e-60 and {_LARGEST} in size."
        )
    rows = Rows.of(bits, values, weights, encoding.factors, settings.seed)
    place = dict(zip(rows.positions.tolist(), range(rows.inputs), strict=True))
    known = from_tuples([place[i] for i in term] for term in start if all(i in place for i in term))
    if np.ptp(values) == 0:
        count, link = rows.weights.sum(), PROBABILITY if settings.loss == "logistic" else IDENTITY
        value = (2 * values[0] - 1) * np.log(2 * count + 1) if settings.loss == "logistic" else values[0]
        posterior, exact, kept = Posterior([()], np.array([value]), np.zeros((1, 1)), link), True, rows
    else:
        # Threaded linear algebra rounds differently, and one seed must give one model.
        with _blas().limit(limits=1, user_api="blas"):
            found, loss, outlook = _search(rows, known, settings, workers)
            posterior, exact, kept = (
                Posterior.of(found, loss, outlook),
                found.exact and found.loss is loss,
                loss.rows,
            )
        DEBUG["found"] = found
        if exact and abs(posterior.coefficients[0]) < loss.least:
            posterior.coefficients[0] = 0.0
    coefficients, errors = (
        dict(zip(posterior.terms, v, strict=True)) for v in (posterior.coefficients, posterior.errors)
    )
    model = Polynomial(coefficients, encoding, posterior.link, errors)
    return Fit(model, posterior, exact, float(1 - kept.weights.sum() / rows.weights.sum()))
