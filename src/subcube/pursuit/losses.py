"""Losses, each as the weighted least-squares problem that matches it around the present fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import kl_div

from subcube.kernels.parity import Floats
from subcube.models.link import IDENTITY, Link, sigmoid
from subcube.pursuit.rows import Rows
from subcube.pursuit.terms import Terms

RESOLUTION = 1e-8
"""Residuals under this share of the target's spread count as rounding."""


def miss(residuals: Floats, weights: Floats) -> float:
    """Multiply the root mean square of the residuals by their mean size.

    That scales like the squared error, but a few huge rows do not decide it alone.
    """
    return float(
        np.sqrt(np.average(residuals**2, weights=weights)) * np.average(np.abs(residuals), weights=weights)
    )


def inlier_chances(values: Floats, residual: Floats, variance: Floats | float, density: float) -> Floats:
    """Give the chance that each value is not an outlier, which has this `density` anywhere.

    Other residuals follow Student's t, so that a row which is only hard to fit stays. Where most rows fit
    perfectly that is not enough, so no more rows are doubted than thrice the outliers to be expected.
    """
    inlier = 0.387 * (1 + residual**2 / (8 * variance)) ** -4.5 / np.sqrt(variance)
    chances = inlier / (inlier + density)
    most = int(min(2 + 3 * density * np.ptp(values) * len(values), len(values) / 3))
    return np.where(chances < np.partition(chances, most)[most], chances, 1.0)


class Local(NamedTuple):
    """A loss near one fit: per-row slope (downhill) and curvature, the noise variance, and its value."""

    gradient: Floats
    curvature: Floats
    noise: Any
    value: Callable[[Floats], Any]


@dataclass(eq=False)
class Loss(ABC):
    """How far latent values are from the rows' targets."""

    rows: Rows
    link: Link = IDENTITY

    def __post_init__(self) -> None:
        target = self.rows.target
        self.spread = np.sqrt(self.rows.mean((target - self.rows.mean(target)) ** 2))
        self.least = max(RESOLUTION * self.spread, 1e-14 * np.abs(target).max())

    @property
    def scale(self) -> float:
        """The usual size of the latent values."""
        return 2.0 if self.link.name in ("log", "logit") else self.spread

    def start(self) -> float:
        """Give the constant to start from."""
        return float(self.link.invert(np.array(self.rows.mean(self.rows.target))))

    def error(self, latent: Floats) -> float:
        """Give the mean squared error of the outputs."""
        return self.rows.mean((self.rows.target - self.link.apply(latent)) ** 2)

    def miss(self, terms: Terms, coefficients: Floats) -> float:
        """Judge a fit to other rows by its `miss` on these."""
        predicted = self.link.apply(self.rows.latent(terms, coefficients))
        return miss(self.rows.target - predicted, self.rows.weights)

    @abstractmethod
    def around(self, latent: Floats, size: int) -> Local:
        """Expand the loss around the latent values of a fit with `size` terms."""


class Squared(Loss):
    """Half the squared error. Under a log or logit link, the (convex) Poisson or binomial deviance."""

    def trust(self, residual: Floats) -> Floats | float:
        """Weigh each row by its residual."""
        return 1.0

    def residual(self, latent: Floats) -> Floats:
        """Give measured less predicted; a row above a floor pulls on the latent value even from below it."""
        target, link = self.rows.target, self.link
        if link.name in ("floor", "ceiling"):
            return np.where(link.censors(target), target - link.apply(latent), target - latent)
        return target - link.apply(latent)

    def around(self, latent: Floats, size: int) -> Local:
        residual, counts = self.residual(latent), self.rows.weights
        trust = self.trust(residual)
        weights, curved = counts * trust, self.link.name in ("log", "logit")
        slope = self.link.slope(latent)
        # Far out on a flat part of the link, the slope alone would call a huge step free.
        bend = np.maximum(slope, np.abs(residual) / 8) if curved else np.maximum(slope, residual != 0)
        freedom = max(0.05, 1 - size / max(1, counts[weights * bend > 0].sum()))
        noise = max(weights @ (trust * residual**2), counts.sum() * self.least**2) / max(
            weights @ bend, 1e-300
        )
        return Local(
            weights * residual, weights * bend, noise / freedom, lambda z: weights @ self.deviance(z)
        )

    def deviance(self, latent: Floats) -> Floats:
        """Give each row's loss: the integral of the residual, from a perfect fit to these latent values."""
        target, link = self.rows.target, self.link
        if link.name not in ("log", "logit"):
            return self.residual(latent) ** 2 / 2
        output = link.apply(latent)
        below = kl_div(target - link.low, np.maximum(output - link.low, 1e-300))
        return (
            below
            if link.name == "log"
            else below + kl_div(link.high - target, np.maximum(link.high - output, 1e-300))
        )


@dataclass(eq=False)
class Absolute(Squared):
    """The absolute error, rounded off within `rounding` times the median residual."""

    rounding: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self.spread = float(np.median(np.abs(self.rows.target - np.median(self.rows.target)))) or self.spread

    def start(self) -> float:
        return float(self.link.invert(np.array(np.median(self.rows.target))))

    def trust(self, residual: Floats) -> Floats:
        corner = max(self.rounding * float(np.median(np.abs(residual))), self.least)
        return corner / np.maximum(np.abs(residual), corner)


@dataclass(eq=False)
class Contaminated(Squared):
    """The squared error, each row weighed by the chance that it is not an outlier of this `density`."""

    density: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.chances = np.ones(len(self.rows))

    def trust(self, residual: Floats) -> Floats:
        for _ in range(3):
            variance = max(
                self.rows.mean(self.chances * residual**2) / self.rows.mean(self.chances), self.least**2
            )
            self.chances = inlier_chances(self.rows.target, residual, variance, self.density)
        return np.where(self.chances > 0.01, self.chances, 0.0)

    def error(self, latent: Floats) -> float:
        return float(
            np.average(self.residual(latent) ** 2, weights=self.rows.weights * (self.chances > 0.5) + 1e-300)
        )


class Logistic(Loss):
    """The log loss of a 0/1 target."""

    def miss(self, terms: Terms, coefficients: Floats) -> float:
        # No error is huge here, and the mean size of the errors would reward overconfidence.
        return self.error(self.rows.latent(terms, coefficients))

    def around(self, latent: Floats, size: int) -> Local:
        target, counts = self.rows.target, self.rows.weights
        chance = sigmoid(latent)
        # A row that is confidently wrong has next to no curvature, which would overrate what mends it.
        curvature = np.maximum(chance * (1 - chance), np.abs(target - chance) / 8)
        gradient = counts * (target - chance)
        return Local(
            gradient, counts * curvature, 1.0, lambda z: counts @ np.logaddexp(0, (1 - 2 * target) * z)
        )


@dataclass(eq=False)
class Imitation(Loss):
    """The squared distance to latent values that are known exactly; a term must gain `tolerance`."""

    tolerance: float = 0.0

    def around(self, latent: Floats, size: int) -> Local:
        target, weights = self.rows.target, self.rows.weights
        noise = max(self.tolerance, self.least**2)
        return Local(weights * (target - latent), weights, noise, lambda z: weights @ (target - z) ** 2 / 2)
