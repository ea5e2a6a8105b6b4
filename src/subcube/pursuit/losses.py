"""Losses, each as the weighted least-squares problem that matches it around the present fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from subcube.kernels.parity import Floats
from subcube.models.link import IDENTITY, Link, sigmoid
from subcube.pursuit.rows import Rows

RESOLUTION = 1e-8
"""Residuals under this share of the target's spread count as rounding."""


class Local(NamedTuple):
    """A loss near one fit: per-row slope (downhill) and curvature, the noise variance, and its value."""

    gradient: Floats
    curvature: Floats
    noise: float
    value: Callable[[Floats], float]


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

    @abstractmethod
    def around(self, latent: Floats, size: int) -> Local:
        """Expand the loss around the latent values of a fit with `size` terms."""


class Squared(Loss):
    """Half the squared error of the output, through the link (Gauss-Newton)."""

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
        slope = np.where(self.link.censors(self.rows.target), self.link.slope(latent), 1.0)
        if self.link.name in ("log", "logit"):
            slope = self.link.slope(latent)
        # Far out on a flat part of the link, the slope alone would call a huge step free.
        bend = slope**2 + (np.abs(residual) * slope / 4 if self.link.name in ("log", "logit") else 0)
        pull, curvature, weights = trust * slope * residual, counts * trust * bend, counts * trust
        freedom = max(0.05, 1 - size / max(1, counts @ (curvature > 0)))
        noise = max(counts @ pull**2 / max(curvature.sum(), 1e-300) / freedom, self.least**2)
        return Local(counts * pull, curvature, noise, lambda z: weights @ self.residual(z) ** 2 / 2)


@dataclass(eq=False)
class Absolute(Squared):
    """The absolute error, rounded off within `rounding` times the median residual (reweighted least squares)."""

    rounding: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self.spread = float(np.median(np.abs(self.rows.target - np.median(self.rows.target)))) or self.spread

    def start(self) -> float:
        return float(self.link.invert(np.median(self.rows.target)))

    def trust(self, residual: Floats) -> Floats:
        corner = max(self.rounding * float(np.median(np.abs(residual))), self.least)
        return corner / np.maximum(np.abs(residual), corner)


@dataclass(eq=False)
class Contaminated(Squared):
    """The squared error of the rows that are not outliers, each weighed by the chance that it is not.

    Outliers have the `density` given at each row, whatever its inputs. The other residuals are judged by
    Student's t with 4 degrees of freedom, so that a row which is only hard to fit keeps its weight.
    """

    density: Floats | float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.chances = np.ones(len(self.rows))

    def trust(self, residual: Floats) -> Floats:
        for _ in range(3):
            variance = max(
                self.rows.mean(self.chances * residual**2) / self.rows.mean(self.chances), self.least**2
            )
            inlier = 0.375 * (1 + residual**2 / (4 * variance)) ** -2.5 / np.sqrt(variance)
            self.chances = inlier / (inlier + self.density)
        return np.where(self.chances > 0.01, self.chances, 0.0)

    def error(self, latent: Floats) -> float:
        return float(
            np.average(self.residual(latent) ** 2, weights=self.rows.weights * (self.chances > 0.5) + 1e-300)
        )


class Logistic(Loss):
    """The log loss of a 0/1 target."""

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
