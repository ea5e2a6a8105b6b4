"""A Gaussian process for a game, on the latent scale of a link.

Its covariance adds a smooth product over players, a rough one, a part of its own for each coalition, and
a curve in the coalition's size. Games behave differently when nearly empty or full, and that is where
Shapley values look, so the height of each part depends on the size too.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from subcube.analysis.games.weights import Rows
from subcube.kernels.parity import Floats
from subcube.models.link import Link
from subcube.pursuit.ascent import Ascent

_SHARPNESS = 8  # the rough product is the smooth one to this power
_MEAN_VARIANCE = 4.0
_RATE_SPREAD, _TILT_SPREAD = 0.8, 0.5  # prior deviations of a log rate about their mean, and of a tilt
_SLAB = 2**17
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


def _product(rows: Rows, exponents: Floats) -> Floats:
    closeness: Any = np.column_stack([rows, np.ones(len(rows))]) @ exponents
    return np.asarray(np.exp(np.maximum(closeness, -60, out=closeness), out=closeness))


def _sharpened(smooth: Floats, out: Floats | None = None) -> Floats:
    rough = np.square(smooth, out=out)
    return np.square(np.square(rough, out=rough), out=rough)


class Surrogate:
    """A process whose parameters are fitted by marginal likelihood, and kept from one fit to the next.

    Attributes
    ----------
    rows, values : ndarray
        Those of the last fit.
    duals : ndarray
        The inverse covariance of `rows` times their standardised latent values.
    error : float
        The mean squared error of predicting each value from the others.
    """

    def __init__(self, n: int) -> None:
        self.n = n
        sizes = np.arange(n + 1)
        lean = np.log((sizes + 0.5) / (n - sizes + 0.5)) / np.log(2 * n + 1)
        self._basis = np.column_stack([np.ones(n + 1), lean, 2 * lean**2 - 0.5, sizes == 0, sizes == n])
        self._curves = np.array([np.exp(-2 * np.abs(lean[:, None] - lean)), np.diag(sizes == 0)])
        # Log rates, tilts, five log heights for each of three parts, and the log heights of the two curves.
        heights = np.outer([0.0, -2.0, -3.0], np.eye(5)[0]).ravel()
        expected = np.r_[np.full(n, -np.log(n)), np.zeros(n), heights, -1.0, -1.0]
        by_part = [[2.0, 1.0, 1.0, ends, ends] for ends in (0.01, 0.01, 3.0)]
        rate_spread = _RATE_SPREAD * max(1.0, np.log(n) / np.log(16))  # of many players, few matter much
        spreads = np.r_[np.full(n, rate_spread), np.full(n, _TILT_SPREAD), np.ravel(by_part), 1.4, 1.4]
        precision = np.diag(spreads**-2.0)
        precision[:n, :n] -= 0.9 / n / rate_spread**2  # the rates move together more freely than apart
        self._ascent = Ascent(expected, precision)
        self._unpack()

    def _unpack(self) -> None:
        n, parameters = self.n, self._ascent.parameters
        self.rates = np.exp(parameters[:n])
        self._leverage = np.sqrt(self.rates / (1 + self.rates))  # a player that does not matter has no tilt
        self._tilts = parameters[n : 2 * n] * self._leverage
        self._by_size = self._basis @ parameters[2 * n : -2].reshape(3, -1).T
        self._weighted_curves = np.exp(2 * parameters[-2:, None, None]) * self._curves
        self._curve = _MEAN_VARIANCE + self._weighted_curves.sum(axis=0)

    def heights(self, rows: Rows) -> Floats:
        """Give the prior deviation of the smooth, the rough and the own part, ``(3, rows)``."""
        tilt = np.clip(rows @ self._tilts - self._tilts.sum() / 2, -5, 5)
        return np.asarray(np.exp(tilt + self._by_size[rows.sum(axis=1)].T))

    def correlation(self, left: Rows, right: Rows) -> Floats:
        """Give the smooth product: each player in which two rows differ costs a factor exp(-rate)."""
        return _product(left, self._exponents(right))

    def slabs(self, left: Rows, right: Rows) -> Iterator[tuple[slice, Floats]]:
        """Yield parts of `right` with their `correlation` to `left`, of a size that stays in the cache."""
        exponents, step = self._exponents(left), max(16, _SLAB // len(left))
        for first in range(0, len(right), step):
            yield slice(first, first + step), _product(right[first : first + step], exponents)

    def _exponents(self, rows: Rows) -> Floats:
        return np.vstack([self.rates[:, None] * (2.0 * rows.T - 1), -self.rates @ rows.T])

    def _products(self, left: Rows, right: Rows) -> tuple[Floats, Floats]:
        smooth = self.correlation(left, right)
        rough = _sharpened(smooth)
        for part, ours, theirs in zip((smooth, rough), self.heights(left), self.heights(right), strict=False):
            part *= ours[:, None]
            part *= theirs
        return smooth, rough

    def covariance(self, left: Rows, right: Rows) -> Floats:
        """Give the prior covariance of two lists of rows, without each coalition's own part."""
        smooth, rough = self._products(left, right)
        smooth += rough
        smooth += self._curve[:, right.sum(axis=1)][left.sum(axis=1)]
        return smooth

    def times(self, vectors: Floats, left: Rows, right: Rows) -> Floats:
        """Compute ``vectors @ covariance(left, right)`` in little memory."""
        # Heights and the curve factor out of the sum, which leaves a few passes over each slab.
        ours, theirs = self.heights(left), self.heights(right)
        smooth, rough = vectors * ours[0], vectors * ours[1]
        total = (vectors @ self._curve[left.sum(axis=1)])[..., right.sum(axis=1)]
        for part, products in self.slabs(left, right):
            total[..., part] += smooth @ products.T * theirs[0, part]
            total[..., part] += rough @ _sharpened(products, products).T * theirs[1, part]
        return np.asarray(total)

    def times_cube(self, vectors: Floats, cube: Rows) -> Floats:
        """Compute ``times(vectors, cube, cube)`` for all coalitions in order, as Kronecker products."""
        by_size = np.eye(self.n + 1)[cube.sum(axis=1)]
        total = vectors @ by_size @ self._curve @ by_size.T
        for heights, power in zip(self.heights(cube), (1, _SHARPNESS), strict=False):
            part = vectors * heights
            for first in range(0, self.n, 4):
                rates = self.rates[first : first + 4]
                some = cube[: 2 ** len(rates), -len(rates) :]
                matrix = np.exp(-power * (some[:, None] ^ some) @ rates)
                part = part.reshape(len(vectors), len(matrix), -1).swapaxes(1, 2) @ matrix
            total += part.reshape(total.shape) * heights
        return np.asarray(total)

    def fit(self, rows: Rows, values: Floats, link: Link, steps: int) -> None:
        """Fit distinct rows, after up to `steps` improvements of the parameters."""
        self.rows, self.values, self.link = rows, values, link
        latent = link.invert(values)
        self.centre = float(np.median(latent))
        self.unit = 1.3 * float(np.mean(np.abs(latent - self.centre))) or 1.0
        standard, sizes = (latent - self.centre) / self.unit, rows.sum(axis=1)
        for left in range(steps, -1, -1):
            smooth, rough = self._products(rows, rows)
            own = self.heights(rows)[2] ** 2
            total = smooth + rough + self._curve[:, sizes][sizes]
            self.jitter = 1e-10 * total.diagonal().max()
            total.flat[:: len(rows) + 1] += own + self.jitter
            self._factor = cholesky(total.T, lower=True, overwrite_a=True, check_finite=False)
            self.duals = cho_solve((self._factor, True), standard, check_finite=False)
            lower = lapack.dpotri(self._factor, lower=True)[0]
            if left:
                self._improve(smooth, rough, own, lower + np.tril(lower, -1).T)
        held_out = link.apply(latent - self.unit * self.duals / lower.diagonal())
        self.error = float(np.mean((held_out - values) ** 2))

    def whiten(self, across: Floats) -> Floats:
        """Turn covariances with the fitted rows into vectors whose products are the covariance explained.

        The inverse itself would lose every digit of what is left, once the fit is nearly exact.
        """
        return np.asarray(solve_triangular(self._factor, across.T, lower=True, check_finite=False).T)

    def moments(self, rows: Rows) -> tuple[Floats, Floats]:
        """Give the posterior mean and variance of the standardised latent value at rows not fitted."""
        across = self.covariance(rows, self.rows)
        prior = (self.heights(rows) ** 2).sum(axis=0) + self._curve.diagonal()[rows.sum(axis=1)]
        return across @ self.duals, np.maximum(
            prior - (self.whiten(across) ** 2).sum(axis=1), 0
        ) + self.jitter

    def outputs(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Give the mean output for normal latent values, and the typical slope of the output by them."""
        nodes = self.centre + self.unit * (mean + _NODES[:, None] * np.sqrt(variance))
        chances = _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
        return chances @ self.link.apply(nodes), self.unit * np.sqrt(chances @ self.link.slope(nodes) ** 2)

    def _improve(self, smooth: Floats, rough: Floats, own: Floats, precision: Floats) -> None:
        """Step by average information. A parameter's move is dK duals, and its trace that of K^-1 dK."""
        n, duals = self.n, self.duals[:, None]
        x, sizes = self.rows.astype(float), self.rows.sum(axis=1)
        slope = smooth + _SHARPNESS * rough
        by_rate = -self.rates * (x * (slope @ duals) + slope @ (duals * x) * (1 - 2 * x))
        rate_traces = -2 * self.rates * np.einsum("ij,ij->j", (slope * precision) @ (1 - x), x)
        features = np.hstack([x - 0.5, self._basis[sizes]])
        moves = [features * (part @ duals) + part @ (duals * features) for part in (smooth, rough)]
        moves.append(2 * own[:, None] * duals * features)
        traces = [2 * np.einsum("ij,ij->i", part, precision) @ features for part in (smooth, rough)]
        traces.append(2 * own * precision.diagonal() @ features)
        by_size = np.eye(n + 1)[sizes]
        by_curve = by_size @ (2 * self._weighted_curves @ (self.duals @ by_size)).T
        curve_traces = 2 * (self._weighted_curves * (by_size.T @ precision @ by_size)).sum(axis=(1, 2))

        def joined(rates: Floats, parts: list[Floats], curves: Floats) -> Floats:
            tilts = sum(part[..., :n] for part in parts)
            rates = rates + self._tilts / (2 + 2 * self.rates) * tilts
            return np.hstack([rates, tilts * self._leverage, *(part[..., n:] for part in parts), curves])

        every = joined(by_rate, moves, by_curve)
        gradient = (self.duals @ every - joined(rate_traces, traces, curve_traces)) / 2
        self._ascent.step(gradient, every.T @ (precision @ every) / 2)
        self._unpack()
