"""Gopalan, Kalai and Klivans's agnostic learner: sparse L1 regression from sparse L2 regression.

A decision tree with t leaves is a polynomial whose coefficients have an L1 norm of at most t. The
polynomial in that ball with the least absolute error, cut at its best threshold, errs no more than the best
such tree.
"""

import logging
import time
from dataclasses import dataclass

import numpy as np

from subcube.access.oracle import Oracle
from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.learners.base import answered, require_cube, sparing_time
from subcube.learners.gf2 import Flags
from subcube.learners.l2 import BiasedProducts, Coefficients, HeavyParities, L2Learner
from subcube.learners.verdict import two_values
from subcube.models.base import Model
from subcube.models.classifier import PolynomialClassifier
from subcube.models.link import Link
from subcube.models.polynomial import Polynomial
from subcube.workers import Workers

log = logging.getLogger(__name__)

_FIRST_STEP = 0.7
_TERM_COST = 16  # nats
_RADII = (4.0, 8.0, 16.0, 32.0, 64.0, 128.0)


def project(coefficients: Coefficients, radius: float) -> Coefficients:
    """Give the nearest point of the L1 ball: every size less one cutoff, and 0 for those below it.

    Examples
    --------
    >>> project({(0,): 3.0, (1,): -2.0, (2,): 0.5}, radius=3.0)
    {(0,): 2.0, (1,): -1.0}
    """
    sizes = np.sort(np.abs(list(coefficients.values())))[::-1]
    cutoff = float(((sizes.cumsum() - radius) / np.arange(1, len(sizes) + 1)).max(initial=0))
    return {term: c - float(np.copysign(cutoff, c)) for term, c in coefficients.items() if abs(c) > cutoff}


def l1_regression(
    l2: L2Learner, target: Floats, radius: float, rounds: int, deadline: float = np.inf
) -> tuple[Coefficients, float]:
    """Minimise the mean absolute error over the L1 ball of any orthonormal basis, by projected descent.

    `l2` is all that it knows of the basis. Returns the best iterate, and its error.
    """
    coefficients: Coefficients = {}
    best = coefficients, np.inf
    for done in range(rounds + 1):
        gap = target - l2.evaluate(coefficients)
        best = min(best, (coefficients, float(np.abs(gap).mean())), key=lambda iterate: iterate[1])
        log.info("radius %g, round %d: absolute error %.4g", radius, done, best[1])
        if done == rounds or (done and time.monotonic() > deadline):
            break
        # The subgradient is a function, the sign of the gap. Only its heavy coefficients are needed:
        # the projection would cut the others off anyway.
        gradient = l2.learn(np.sign(gap))
        step = _FIRST_STEP / (1 + done) ** 0.75
        moved = {
            term: coefficients.get(term, 0.0) + step * gradient.get(term, 0.0)
            for term in coefficients | gradient
        }
        coefficients = project(moved, radius)
    return best


def best_threshold(scores: Floats, high: Flags) -> float:
    """Find the cut that leaves the fewest rows on the wrong side; the `high` rows belong above it."""
    distinct, which = np.unique(scores.round(12), return_inverse=True)
    wrong = np.r_[0, np.bincount(which, 2.0 * high - 1).cumsum()]
    edges = np.r_[distinct[0] - 1, distinct, distinct[-1] + 1]
    widest = int(np.argmax(np.where(wrong == wrong.min(), np.diff(edges), -1)))
    return float(edges[widest] + edges[widest + 1]) / 2


def _trim(l2: L2Learner, fitted: Coefficients, target: Floats, labels: bool) -> Coefficients:
    """Keep the largest terms, as many as pay for themselves: the descent leaves a litter of small ones."""
    ranked = sorted(fitted.items(), key=lambda entry: -abs(entry[1]))

    def cost(count: int) -> float:
        scores = l2.evaluate(dict(ranked[:count]))
        errors = (
            (scores > best_threshold(scores, target > 0)) != (target > 0)
            if labels
            else np.abs(scores - target)
        )
        return float(np.log(errors.sum() + 1) + _TERM_COST * count / len(target))

    counts = np.unique(np.geomspace(1, len(ranked) + 1, 48).astype(int))
    return dict(ranked[: min(counts.tolist(), key=cost)])


@dataclass(frozen=True)
class GopalanKalaiKlivans:
    """Learns nearly as well as the best small decision tree, even if an adversary has changed answers.

    A function with two values gives a classifier, and any other a polynomial. It spends the whole budget.

    Parameters
    ----------
    radius : float, optional
        The L1 norm allowed, for answers scaled to -1 and +1: the leaves of the trees to compete with. By
        default it doubles from 4 while that lowers the error.
    rounds : int
        Steps of descent.
    bias : float, optional
        Learn under inputs that are each on with this chance, in that distribution's own basis.

    Examples
    --------
    >>> import subcube as sc
    >>> tree = lambda X: np.where(X[:, 0], X[:, 5], X[:, 9])
    >>> sc.learn(tree, 12, budget=2000, learner=GopalanKalaiKlivans()).error
    0.0
    """

    radius: float | None = None
    rounds: int = 40
    bias: float | None = None

    def __post_init__(self) -> None:
        if not (
            (self.radius is None or self.radius > 0) and isinstance(self.rounds, int) and self.rounds > 0
        ):
            raise SubcubeError("GopalanKalaiKlivans needs a positive radius, and at least one round.")
        if self.bias is not None and not 0 < self.bias < 1:
            raise SubcubeError(f"The bias is a chance, strictly between 0 and 1, not {self.bias!r}.")

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        require_cube(oracle, self)
        rng, asked = np.random.default_rng(seed), sparing_time(oracle)
        l2 = HeavyParities(asked, rng) if self.bias is None else BiasedProducts(asked, rng, self.bias)
        answered(oracle)
        pair = two_values(l2.answers)
        centre = float(np.median(l2.answers) if pair is None else pair.mean())
        away = np.abs(l2.answers - centre)
        unit = float(np.median(away[away > 0])) if away.any() else 1.0
        target = (l2.answers - centre) / unit
        fitted = _trim(l2, self._descend(l2, target, oracle.deadline), target, pair is not None)
        terms = l2.parities(fitted)
        if pair is None:
            scaled = {term: unit * value for term, value in terms.items()}
            return Polynomial(scaled | {(): scaled.get((), 0.0) + centre}, oracle.encoding)
        terms[()] = terms.get((), 0.0) - best_threshold(l2.evaluate(fitted), l2.answers > centre)
        return PolynomialClassifier(pair.tolist(), [Polynomial(terms, oracle.encoding, Link("logit"))])

    def _descend(self, l2: L2Learner, target: Floats, deadline: float) -> Coefficients:
        best: tuple[Coefficients, float] = {}, np.inf
        for radius in _RADII if self.radius is None else [self.radius]:
            fitted, error = l1_regression(l2, target, radius, self.rounds, deadline)
            if error > 0.98 * best[1]:
                break
            best = fitted, error
            if sum(map(abs, fitted.values())) < 0.95 * radius:
                break
        return best[0]
