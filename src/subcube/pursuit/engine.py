"""The pursuit engine: from rows to a small polynomial."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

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
from subcube.pursuit.rows import Rows
from subcube.pursuit.selection import WorkingSet
from subcube.pursuit.settings import DEFAULTS, Settings
from subcube.pursuit.terms import Terms, from_tuples, to_tuples
from subcube.workers import ALL_CORES, Workers

__all__ = ["Fit", "Settings", "pursue"]

MAX_TERMS = 2048
_SMOOTHED_ROWS = 2500
DEBUG = {}


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted polynomial."""

    model: Polynomial
    exact: bool


def _loss(rows: Rows, link: Link, settings: Settings) -> Loss:
    return {"logistic": Logistic, "absolute": Absolute}.get(settings.loss, Squared)(rows, link)


def _search(rows: Rows, start: Terms, settings: Settings, workers: Workers) -> tuple[WorkingSet, Link]:
    most = min(settings.max_terms or MAX_TERMS, len(rows))
    sparse_most = min(most, max(2, int(rows.weights.sum() / 2)))
    first_most = min(sparse_most, max(min(max(32, len(rows) // 8), 256), 2 * len(start)))
    link = PROBABILITY if settings.loss == "logistic" else candidates(rows.target, settings.link)[0]
    if settings.loss == "auto" and (marked := outliers.gross(rows, settings, workers)).any():
        DEBUG["out"] = marked.mean()
        loss = Contaminated(rows.take(~marked), density=outliers.density(rows.target, marked))
        sparse = WorkingSet(loss, settings, workers).grow(first_most, start)
        rows, start = loss.rows.take(loss.chances > 0.5), sparse.terms
    sparse = WorkingSet(_loss(rows, link, settings), settings, workers).grow(first_most, start)
    if sparse.exact:
        return sparse, link
    small = len(rows) <= _SMOOTHED_ROWS
    if small or (settings.link == "auto" and settings.loss != "logistic"):
        smoothed = smooth(rows if small else rows.take(slice(1024)), settings)
        DEBUG.update(smoothed=smoothed, sparse=sparse.outlook(), rows=rows, sp=sparse)
        if small and smoothed.outlook < sparse.outlook():
            return distil(rows, smoothed, most, sparse.terms, settings, workers), smoothed.smoother.link
        if smoothed.smoother.link != link:
            linked = WorkingSet(_loss(rows, smoothed.smoother.link, settings), settings, workers)
            if linked.grow(first_most).outlook() < sparse.outlook():
                sparse = linked
    return sparse.grow(sparse_most) if len(sparse.terms) >= first_most else sparse, sparse.loss.link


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
    """Fit a sparse polynomial to rows."""
    values = np.asarray(target, np.float64)
    rows = Rows.of(bits, values, weights, encoding.factors, settings.seed)
    if np.ptp(values) == 0 or rows.inputs == 0:
        return Fit(Polynomial({(): rows.mean(rows.target)}, encoding), bool(np.ptp(values) == 0))
    place = dict(zip(rows.positions.tolist(), range(rows.inputs), strict=True))
    known = from_tuples([place[i] for i in term] for term in start if all(i in place for i in term))
    found, link = _search(rows, known, settings, workers)
    DEBUG["found"] = found
    terms = to_tuples(np.r_[rows.positions, -1][found.terms])
    return Fit(Polynomial(dict(zip(terms, found.coefficients, strict=True)), encoding, link), found.exact)
