"""The working-set loop: refit, drop the terms that no longer pay, price candidates, add those that do."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from subcube.kernels.parity import Floats, Ints, correlate
from subcube.kernels.similarity import mirror
from subcube.kernels.stepwise import backward, forward
from subcube.models.link import IDENTITY
from subcube.pursuit.design import Design
from subcube.pursuit.found import Found
from subcube.pursuit.losses import Local, Loss
from subcube.pursuit.neighbours import neighbours
from subcube.pursuit.prior import Prior, Space, usual_squares, variances
from subcube.pursuit.scanner import Scanner
from subcube.pursuit.settings import Settings
from subcube.pursuit.terms import CONSTANT, NO_TERMS, Terms, stack, top
from subcube.workers import Workers

log = logging.getLogger(__name__)

_ROUNDS = 80
_LARGE = 200  # terms
_DEPENDENT = 1e-6  # share of a column left after projection, under which it repeats the others
_GRUDGE = 1.5  # added to a term's cost each time that it is dropped, so that the loop cannot cycle


def inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix, in place."""
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    inverted = lapack.dpotri(factor, overwrite_c=True)[0].T
    mirror(inverted)
    return inverted


def descend(
    local: Local, ridge: Floats, latent: Floats, change: Floats, coefficients: Floats, step: Floats
) -> tuple[Floats, Floats, float]:
    """Take as much of a step as lowers the loss. Returns the latent values, coefficients and gain."""

    def objective(size: float) -> float:
        with np.errstate(over="ignore"):
            return float(
                local.value(latent + size * change) / local.noise
                + ridge @ (coefficients + size * step) ** 2 / 2
            )

    before = objective(0)
    for size in 0.5 ** np.arange(12):
        if (gain := before - objective(size)) >= 0:
            return latent + size * change, coefficients + size * step, gain
    return latent, coefficients, 0.0


@dataclass(eq=False)
class WorkingSet:
    """A polynomial being fitted. Term 0 is the constant.

    Attributes
    ----------
    covariance : ndarray
        Of the coefficients, as of the last refit.
    costs : ndarray
        What it takes to name each term but the constant, in nats.
    """

    loss: Loss
    settings: Settings
    workers: Workers

    def __post_init__(self) -> None:
        self.rows = self.loss.rows
        self.space = Space(self.rows.factors, self.settings.max_degree)
        self.terms, self.coefficients = CONSTANT, np.array([self.loss.start()])
        self.latent = np.full(len(self.rows), self.coefficients[0])
        self.prior_variances = np.array([np.inf])
        self.usual = usual_squares(CONSTANT, np.ones(1), self.loss.scale)
        self.dropped = self.space.keys(NO_TERMS)
        self.design: Design | None = None
        self.scanner = Scanner(self.rows, self.settings, self.workers)
        self.prior = Prior(self.space, self.terms)
        self.refit(1)

    def refit(self, most: int, prune: bool = True) -> float:
        """Take one damped Newton step, then drop terms. Returns the gain of the step, in nats."""
        self.local = local = self.loss.around(self.latent, len(self.terms))
        if self.design is None or not np.array_equal(self.design.source, local.curvature):
            self.design = Design(self.rows, local.curvature, self.workers)
        design, noise = self.design, local.noise
        packed = design.columns(self.terms)
        ridge = 1 / self.prior_variances
        hessian = design.gram(packed, packed)
        hessian.flat[:: len(hessian) + 1] += noise * ridge + 1e-11 * design.total
        self.covariance = inverse(hessian)
        self.covariance *= noise
        pull = design.correlate(packed, local.gradient) / noise - ridge * self.coefficients
        step = self.covariance @ pull
        change = self.rows.latent(self.terms, step)
        self.latent, self.coefficients, gain = descend(
            local, ridge, self.latent, change, self.coefficients, step
        )

        if not np.array_equal(self.prior.keys, self.space.keys(self.terms)):
            self.prior = Prior(self.space, self.terms)
        costs = self.prior.cost(self.terms, inside=True)
        if prune:
            stays, lost = backward(self.covariance, self.coefficients, ridge, costs - 0.3, most)
            if len(lost):
                self.dropped = np.sort(np.r_[self.dropped, self.prior.keys[~stays]])
                self.covariance = self.covariance[stays][:, stays] - lost[:, stays].T @ lost[:, stays]
                self.terms, self.coefficients = self.terms[stays], self.coefficients[stays]
                packed, costs = packed[stays], costs[stays]
                self.latent = self.rows.latent(self.terms, self.coefficients)
                self.prior = Prior(self.space, self.terms)
        self.packed, self.costs = packed, costs[1:]
        squares = self.coefficients**2 + np.abs(self.covariance.diagonal())
        self.usual = usual_squares(self.terms, squares, self.loss.scale)
        self.prior_variances = np.r_[np.inf, variances(self.terms, self.usual, squares)[1:]]
        return gain

    def adopt(
        self, terms: Terms, coefficients: Floats, prior_variances: Floats, steps: int = 3
    ) -> "WorkingSet":
        """Take over a fit to other rows, and refit it to these."""
        self.terms, self.coefficients, self.prior_variances = terms, coefficients.copy(), prior_variances
        self.latent = self.rows.latent(terms, coefficients)
        self.settle(steps, 1.0)
        return self

    def settle(self, steps: int = 30, tolerance: float = 0.01) -> None:
        """Refit the present terms until they stop moving."""
        for _ in range(steps):
            if self.refit(len(self.terms), prune=False) < tolerance:
                break

    def add(self, candidates: Terms, local: Local, most: int, free: bool = False) -> int:
        """Add up to `most` candidates that gain more than they cost or, if `free`, that are independent."""
        assert self.design is not None
        design, noise = self.design, local.noise
        keys, first = np.unique(self.space.keys(candidates), return_index=True)
        new = self.space.allows(candidates[first]) & ~np.isin(keys, self.prior.keys)
        candidates, keys = candidates[first[new]], keys[new]
        if len(candidates) == 0 or most <= 0:
            return 0
        grudges = np.searchsorted(self.dropped, keys, "right") - np.searchsorted(self.dropped, keys)
        cost = np.full(len(keys), -100.0) if free else self.prior.cost(candidates, False) + _GRUDGE * grudges
        ridge = 1 / variances(candidates, self.usual)

        packed = design.columns(candidates)
        overlap = design.gram(packed, self.packed)
        projection = overlap @ self.covariance
        projection /= self.local.noise
        unsettled = (
            design.correlate(self.packed, local.gradient) - noise * self.coefficients / self.prior_variances
        )
        pull = (design.correlate(packed, local.gradient) - projection @ unsettled) / noise
        least = _DEPENDENT * design.total / noise
        norms = (design.total - np.einsum("ij,ij->i", overlap, projection)) / noise
        gains = np.where(norms > least, pull**2 / (2 * (np.abs(norms) + ridge)) - cost, -np.inf)
        if gains.max() <= 0:
            return 0
        # A term can start to pay once another is in, so those that nearly pay go along.
        best = np.argsort(-gains, kind="stable")[: min(2 * np.count_nonzero(gains > 0) + 16, 3 * most)]
        gram = (design.gram(packed[best], packed[best]) - overlap[best] @ projection[best].T) / noise
        picked = best[forward(gram, pull[best], ridge[best], cost[best], least, min(most, len(best)))]
        self.terms = stack(self.terms, candidates[picked])
        self.coefficients = np.r_[self.coefficients, np.zeros(len(picked))]
        expected = pull[picked] / (np.abs(norms[picked]) + ridge[picked])
        self.prior_variances = np.r_[
            self.prior_variances, variances(candidates[picked], self.usual, expected**2)
        ]
        return len(picked)

    def _shortlists(self, local: Local, scan: bool) -> Iterator[Terms]:
        assert self.design is not None
        near = neighbours(self.rows, self.design, self.prior, self.terms, local)
        yield stack(near, self.scanner.runners_up)
        if scan:
            yield from self.scanner.search(local.gradient, local.value(self.latent))

    def grow(
        self,
        most: int,
        start: Terms = NO_TERMS,
        scan: bool = True,
        rounds: int = _ROUNDS,
        trickle: float = 0.0,
    ) -> "WorkingSet":
        """Add and drop terms until none pays, `most` are in, or a round adds under the share `trickle`."""
        if self.add(start, self.loss.around(self.latent, len(self.terms)), len(self.rows) - 1, free=True):
            self.settle(3, 1.0)
            self.refit(most)
        best, stalls, settled = np.inf, 0, True
        for _ in range(rounds):
            size = len(self.terms)
            local = self.loss.around(self.latent, size)
            added = 0
            if not (self.exact or self.settings.late):
                room = min(max(size, 32), most + max(min(most, 48), most // 4) - size, len(self.rows) - size)
                added = next(
                    filter(
                        None, (self.add(c, local, room) for c in self._shortlists(local, scan and settled))
                    ),
                    0,
                )
            gain = self.refit(most)
            # Under a link, one Newton step may be far from enough, and another costs less than pricing.
            for _ in range(4 * (self.loss.link != IDENTITY)):
                if gain > 10 + len(self.terms):
                    gain = self.refit(most)
            value = self.local.value(self.latent)
            log.info("%d terms, error %.4g", len(self.terms), self.loss.error(self.latent))
            # A large model that only creeps on is dense, and its small terms are better left to shrinkage.
            stalls = (
                stalls + 1
                if len(self.terms) >= min(most, _LARGE) and value > (0.98 if size >= _LARGE else 0.997) * best
                else 0
            )
            previous, best = best, min(best, value)
            if trickle and _LARGE < len(self.terms) < (1 + trickle) * size and value > 0.8 * previous:
                break
            # A scan is dear, so it waits until refitting alone has stopped gaining.
            idle, settled = settled and not added, bool(added) or gain < 0.5 + size / 100
            if stalls >= 2 + 2 * (len(self.terms) < most) or (idle and settled and len(self.terms) == size):
                break
        return self

    @property
    def exact(self) -> bool:
        """Whether nothing is left to explain but rounding and outliers."""
        return self.loss.error(self.latent) <= (10 * self.loss.least) ** 2

    def gains(self) -> Floats:
        """Give what each term but the constant adds to the log likelihood."""
        return (self.coefficients**2 / (2 * np.abs(self.covariance.diagonal())))[1:]

    def orphans(self) -> NDArray[np.bool_]:
        """Tell which terms, after the constant, have no parent in the model."""
        return np.asarray(self.prior.lookup(self.prior.parents, self.prior.keys)[1:] == 0)

    def sure(self) -> NDArray[np.bool_]:
        """Tell which terms, after the constant, any large part of the rows would have chosen as well."""
        return self.gains() > 2 * self.costs + 12

    def sure_terms(self) -> Terms:
        """List the terms that are `sure`."""
        return self.terms[1:][self.sure()]

    def outlook(self) -> float:
        """Estimate the mean squared error on new rows, counting as luck what the marginal terms gained."""
        count = self.rows.weights.sum()
        freedom = max(0.05, 1 - len(self.terms) / count)
        gains = self.gains()
        luck = np.minimum(gains, self.costs + 2) @ (gains < self.costs + 8)
        return self.loss.error(self.latent) / freedom**2 * np.exp(min(2 * luck / count, 50))

    def leading_inputs(self, count: int) -> Ints:
        """List at most `count` inputs: those in use, and those most correlated with the residual."""
        residual = np.zeros(64 * len(self.rows.bits.valid))
        residual[: len(self.rows)] = self.local.gradient
        scores = np.abs(correlate(self.rows.bits.words, residual))
        scores[self.terms[self.terms >= 0]] = np.inf
        return np.sort(top(scores, count))

    def found(self) -> Found:
        """Hand over the fit."""
        fit = self.terms, self.coefficients, self.prior_variances
        return Found(*fit, self.loss, self.outlook(), self.rows, self.exact)
