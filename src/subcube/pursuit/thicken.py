"""The heredity prior on the working set, for tables with too many rows to smooth.

Real functions have many terms that are too small to be significant one by one, and together matter. Here
they come in shrunk: a term's prior variance is proportional to its parents' squared coefficients and to
the influence of the input that it adds. Rows held out choose the prior's strength, and when to stop.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from subcube.kernels.parity import Floats, Words
from subcube.models.link import Link
from subcube.pursuit.design import Design
from subcube.pursuit.found import Found
from subcube.pursuit.losses import Local, Logistic, Loss
from subcube.pursuit.neighbours import pulls
from subcube.pursuit.prior import Prior
from subcube.pursuit.rows import Rows
from subcube.pursuit.selection import WorkingSet, descend, inverse
from subcube.pursuit.terms import Terms, degrees, stack, top

log = logging.getLogger(__name__)

_TUNED_TERMS = 1200  # beyond which trying five strengths a round costs more than it gains
_WORTH_THE_SIZE = 0.95  # a smaller gain than this does not make up for a model that is harder to read
_WORTH = 0.02  # the least that a term may add to the fit, in units of the noise variance
_NEGLIGIBLE = 1e-4  # the share of the variance that a thousand terms must explain at least
_WORTH_OF_LABELS = 0.001  # labels that are all predicted rightly leave little for any term to gain
_AVERAGED_ROUNDS = 9
_MANY_ROWS = 3000  # from which no single row makes a term look sure
_TAILS = 3  # degrees of freedom of the prior
_PROGRESS = 0.985  # a round must leave no more than this share of the held-out error


class Strength(NamedTuple):
    """The prior's scale, and how far the terms of one degree count as alike (0 to 1)."""

    scale: float
    evenness: float

    def nearby(self) -> list["Strength"]:
        """List this strength and those one step away."""
        evens = {min(max(self.evenness + step, 0), 1) for step in (-0.5, 0.5)} - {self.evenness}
        scales = [self._replace(scale=self.scale * factor) for factor in (1, 2.5, 0.4)]
        return scales + [self._replace(evenness=even) for even in sorted(evens)]


_STRENGTH, _LABEL_STRENGTH = Strength(0.4, 0.5), Strength(8.0, 0.5)


@dataclass(frozen=True, eq=False)
class Thick:
    """A fit under the prior; `doubts` are the posterior variances of its coefficients."""

    terms: Terms
    coefficients: Floats
    doubts: Floats
    prior_variances: Floats
    strength: Strength
    freedom: float

    def inherited(self, prior: Prior, strength: Strength) -> Floats:
        """Give the prior variance of each child of the terms."""
        degree, squares = degrees(self.terms), self.coefficients**2 + self.doubts / 2
        squares[0] = squares[degree == 1].sum() + squares[1:].sum() / len(squares) + self.doubts[0]
        alike = (np.bincount(degree, squares) / np.maximum(np.bincount(degree), 1))[degree]
        squares = squares ** (1 - strength.evenness) * alike**strength.evenness
        influence = np.bincount(self.terms[self.terms >= 0], np.repeat(squares, degree), prior.space.inputs)
        rates = np.sqrt(influence + influence.mean() / 20)
        # Deviations add, so a term with all its parents in the model is favoured beyond their number.
        deviations = np.sqrt(squares[prior.ways[0]] * (rates / rates.sum())[prior.ways[1]])
        return np.asarray(strength.scale * np.bincount(prior.child_of, deviations) ** 2, np.float64)

    def own(self, prior: Prior, inherited: Floats) -> Floats:
        """Give the prior variance of each term, with heavy tails: a large coefficient is barely shrunk."""
        variances = (_TAILS * prior.lookup(inherited, prior.keys) + self.coefficients**2 + self.doubts) / (
            _TAILS + 1
        )
        variances[0] = np.inf
        return variances


class _Round:
    """One Hessian, and the fits that it gives under several strengths."""

    def __init__(self, fit: Thick, loss: Loss, sparse: WorkingSet, room: int) -> None:
        self.fit, self.loss, self.latent = fit, loss, loss.rows.latent(fit.terms, fit.coefficients)
        self.local: Local = loss.around(self.latent, int(fit.freedom))
        self.worth = _WORTH_OF_LABELS if isinstance(loss, Logistic) else _WORTH
        self.design = Design(loss.rows, self.local.curvature, sparse.workers)
        self.prior = prior = Prior(sparse.space, fit.terms)
        pull, norms = pulls(loss.rows, self.design, prior, fit.terms, self.local.gradient)
        spread = fit.inherited(prior, fit.strength) / self.local.noise
        worth = (pull * spread / (1 + spread * norms)) ** 2 * norms / self.local.noise
        worth[np.isin(prior.children, prior.keys)] = 0
        self.new = np.sort(top(worth, room))
        self.new = self.new[worth[self.new] > self.worth]
        self.terms = stack(fit.terms, prior.child_terms(fit.terms, self.new))
        self.packed: Words = self.design.columns(self.terms)
        self.hessian = self.design.gram(self.packed, self.packed) / self.local.noise

    def _precision(self, variances: Floats) -> Floats:
        matrix = self.hessian.copy()
        matrix.flat[:: len(matrix) + 1] += 1 / variances + 1e-11 * matrix[0, 0]
        return matrix

    def solve(self, strength: Strength) -> Thick:
        """Refit under one strength, by two steps with this round's Hessian."""
        inherited = self.fit.inherited(self.prior, strength)
        variances = np.r_[self.fit.own(self.prior, inherited), inherited[self.new]]
        factor = cho_factor(self._precision(variances).T, overwrite_a=True, check_finite=False)
        latent, coefficients = self.latent, np.r_[self.fit.coefficients, np.zeros(len(self.new))]
        for _ in range(2):
            local = self.loss.around(latent, 0)._replace(noise=self.local.noise)
            pull = self.design.correlate(self.packed, local.gradient) / local.noise - coefficients / variances
            step = cho_solve(factor, pull, check_finite=False)
            change = self.loss.rows.latent(self.terms, step)
            latent, coefficients, _ = descend(local, 1 / variances, latent, change, coefficients, step)
        return Thick(self.terms, coefficients, variances, variances, strength, 0.0)

    def pruned(self, fit: Thick, most: int) -> Thick:
        """Drop the terms that add least, and refit the others."""
        covariance = inverse(self._precision(fit.prior_variances))
        doubts, coefficients = covariance.diagonal(), fit.coefficients
        worth = np.r_[np.inf, (coefficients**2 / doubts)[1:]]
        stays = np.zeros(len(worth), bool)
        stays[top(worth, most)] = True
        stays &= worth > self.worth
        shift = covariance[np.ix_(stays, ~stays)] @ np.linalg.solve(
            covariance[np.ix_(~stays, ~stays)], coefficients[~stays]
        )
        freedom = float(np.sum(1 - doubts[stays] / fit.prior_variances[stays]))
        parts = (
            stack(fit.terms[stays]),
            coefficients[stays] - shift,
            doubts[stays],
            fit.prior_variances[stays],
        )
        return Thick(*parts, fit.strength, freedom)


def path(
    sparse: WorkingSet, link: Link, split: tuple[Rows, Rows], most: int
) -> Iterator[tuple[float, Thick]]:
    """Yield ever larger fits to the first part of the rows, each with its `Loss.miss` on the second."""
    training, testing = (replace(sparse.loss, rows=rows, link=link) for rows in split)
    # Terms owe something to the rows held out, so all that growth can reach is found again without them.
    plain = WorkingSet(training, sparse.settings, sparse.workers)
    start = sparse.orphans() | (
        sparse.sure() & (len(sparse.rows) >= _MANY_ROWS and not sparse.rows.has_rare_peaks)
    )
    plain.grow(min(most, len(sparse.terms) + 32), sparse.terms[1:][start], scan=False, rounds=10)
    strength = _LABEL_STRENGTH if isinstance(training, Logistic) else _STRENGTH
    doubts = np.abs(plain.covariance.diagonal())
    fit = Thick(plain.terms, plain.coefficients, doubts, plain.prior_variances, strength, len(plain.terms))
    yield testing.miss(fit.terms, fit.coefficients), fit
    while len(fit.terms) > 1 and sparse.settings.smoothing and not sparse.settings.late:
        step = _Round(fit, training, sparse, int(np.clip(0.7 * len(fit.terms), 128, max(128, most // 3))))
        tried = map(step.solve, fit.strength.nearby() if len(step.terms) < _TUNED_TERMS else [fit.strength])
        fit = step.pruned(min(tried, key=lambda each: testing.miss(each.terms, each.coefficients)), most)
        yield testing.miss(fit.terms, fit.coefficients), fit


def thicken(sparse: WorkingSet, most: int) -> Found:
    """Add shrunk terms to a sparse fit, if held-out rows gain by it."""
    loss, split = sparse.loss, sparse.rows.split()
    if split is None or len(sparse.terms) < 2:
        return sparse.found()
    fits = path(sparse, loss.link, split, most)
    least, best = plain, _ = next(fits)
    stalls, negligible = 0, _NEGLIGIBLE * loss.spread**2
    for miss, fit in fits:
        log.info("%d terms, error %.4g on rows held out", len(fit.terms), miss)
        stalls = 0 if miss < _PROGRESS * least - negligible * len(fit.terms) / 1000 else stalls + 1
        if not stalls:
            least, best = miss, fit
        if stalls >= (3 if len(fit.terms) < 500 else 2 if len(fit.terms) < 0.7 * most else 1):
            break
    if least > _WORTH_THE_SIZE * plain - 4e-3 * loss.spread**2 * isinstance(loss, Logistic):
        return sparse.found()
    testing = replace(loss, rows=split[1])
    # Near the least number of rows that it needs, selection fails without those held out, and proves nothing.
    flattery = sparse.outlook() / max(loss.error(sparse.latent), loss.least**2)
    if least > (1.5 if isinstance(loss, Logistic) else 4) * flattery * testing.miss(
        sparse.terms, sparse.coefficients
    ):
        return sparse.found()
    outlook = testing.error(testing.rows.latent(best.terms, best.coefficients))
    if isinstance(loss, Logistic):
        return Found(*_averaged(best, sparse, most), loss, outlook, loss.rows)
    step = _Round(best, loss, sparse, len(best.terms) // 3)
    best = step.pruned(step.solve(best.strength), min(most, len(best.terms) * 8 // 7))
    return Found(best.terms, best.coefficients, best.prior_variances, loss, outlook, loss.rows)


def _averaged(fit: Thick, sparse: WorkingSet, most: int) -> tuple[Terms, Floats, Floats]:
    """Carry on with all the rows, and average the rounds.

    Once labels are separated, each round swaps in terms for the few rows on the margin. Those differ from
    round to round, and what the rounds share predicts better than any one of them.
    """
    fit, size = replace(fit, strength=_LABEL_STRENGTH), min(most * 3 // 4 + 1, 3 * len(fit.terms))
    fits: list[Thick] = []
    while len(fits) < _AVERAGED_ROUNDS and not (fits and sparse.settings.late):
        step = _Round(fit, sparse.loss, sparse, size // 3)
        fit = step.pruned(step.solve(fit.strength), size)
        fits.append(fit)
        log.info("%d terms, round %d of %d", len(fit.terms), len(fits), _AVERAGED_ROUNDS)
    fits = fits[len(fits) // 3 :]
    terms = stack(*(each.terms for each in fits))
    _, first, which = np.unique(sparse.space.keys(terms), return_index=True, return_inverse=True)
    coefficients = np.bincount(which, np.concatenate([each.coefficients for each in fits])) / len(fits)
    kept = np.sort(top(np.r_[np.inf, np.abs(coefficients[1:])], most))  # the constant's key is 0
    return (
        terms[first[kept]],
        coefficients[kept],
        np.concatenate([each.prior_variances for each in fits])[first[kept]],
    )
