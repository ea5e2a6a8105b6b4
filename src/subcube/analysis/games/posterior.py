"""What a surrogate says of an index: the value of each set, and its variance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.analysis.games.strata import Sample, among, cube, places, sampling_variance, stratified
from subcube.analysis.games.surrogate import Surrogate
from subcube.analysis.games.weights import Estimate, Rows, Weights
from subcube.analysis.indices import merged
from subcube.analysis.products import leave_out, slabs
from subcube.kernels.parity import Floats

_MOST_IN_CUBE = 2**24  # weights, of all sets on all coalitions
_POOL, _LARGE_POOL, _PROBES = 3072, 32768, 512
_RIDGE = 1e-3


def fits_in_cube(weights: Weights) -> bool:
    """Tell whether sums over every coalition are affordable."""
    return max(weights.count, 128) << weights.n <= _MOST_IN_CUBE


class Posterior:
    """The index as a sum over a pool of coalitions: all of them if they are few, and else a sample.

    Attributes
    ----------
    pool : Sample
    means, slopes : ndarray
        Of the output over the pool. A row whose value is known has no slope.
    """

    def __init__(
        self, surrogate: Surrogate, weights: Weights, known: tuple[Rows, Floats], rng: np.random.Generator
    ) -> None:
        self.known, self.answers = known
        self.surrogate, self.weights, self.rng, n = surrogate, weights, rng, weights.n
        # A row's posterior variance is costly, so it is taken as a share of the prior's that depends on size.
        probes = stratified(weights, _PROBES, rng).rows
        probes = probes[self._is_new(probes)]
        sizes, shares = probes.sum(axis=1), surrogate.moments(probes)[1] / self._prior(probes)
        seen = np.unique(sizes)
        self._left = np.zeros(n + 1)
        if len(seen):
            self._left = np.interp(
                range(n + 1), seen, np.bincount(sizes, shares)[seen] / np.bincount(sizes)[seen]
            )
        self.whole = fits_in_cube(weights)
        if self.whole:
            self.pool = Sample(rows := cube(n), weights.own_shares(rows))
            duals = np.zeros((1, 2**n))
            duals[0, places(surrogate.rows)] = surrogate.duals
            self.means, self.slopes = self._outputs(rows, surrogate.times_cube(duals, rows)[0])
            self.means[places(self.known)], self.slopes[places(self.known)] = self.answers, 0
        else:
            self.pool = stratified(weights, _POOL, rng)
            self.means, self.slopes = self.predict(self.pool.rows)
            self.slopes *= self._is_new(self.pool.rows)

    def _is_new(self, rows: Rows) -> NDArray[np.bool_]:
        return ~among(rows, self.known)

    def _prior(self, rows: Rows) -> Floats:
        return np.asarray((self.surrogate.heights(rows) ** 2).sum(axis=0))

    def _outputs(self, rows: Rows, latent: Floats) -> tuple[Floats, Floats]:
        return self.surrogate.outputs(latent, self._left[rows.sum(axis=1)] * self._prior(rows))

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """Give the mean output of rows that were not fitted, and its slope."""
        return self._outputs(rows, self.surrogate.times(self.surrogate.duals, self.surrogate.rows, rows))

    def covariances(self, loads: Floats, rows: Rows) -> tuple[Floats, Floats]:
        """Give the prior covariance of sums over the pool with `rows` and, whitened, with the fitted rows."""
        surrogate, pool = self.surrogate, self.pool.rows
        if self.whole:
            spread = surrogate.times_cube(loads, pool)
            wanted, fitted = (
                spread if rows is pool else spread[:, places(rows)],
                spread[:, places(surrogate.rows)],
            )
        else:
            wanted, fitted = (surrogate.times(loads, pool, some) for some in (rows, surrogate.rows))
        return wanted, surrogate.whiten(fitted)

    def estimate(self, inflation: float) -> Estimate:
        """Give the values, with the process's own variances multiplied by `inflation`."""
        weights, centre = self.weights, float(np.median(self.surrogate.values))
        if self.whole:
            pool, means = self.pool, self.means - centre
            values, sampling = weights.apply(*pool, means), np.zeros(weights.count)
        else:
            pool = stratified(weights, _LARGE_POOL, self.rng)
            means = self.predict(pool.rows)[0] - centre
            values, sampling = self._sampled(pool, means, centre)
        variances = inflation * self._variances() + sampling
        unsure = self.slopes**2 * self._left[self.pool.rows.sum(axis=1)] * self._prior(self.pool.rows)
        spread = weights.mean(*pool, (means - values[0]) ** 2) + weights.mean(*self.pool, unsure)
        values[0] += centre
        by_sampling = 0.0 if self.whole else means.var() ** 2 * 2 / len(means)
        return Estimate(values, variances, spread, 4 * spread * variances[0] + by_sampling)

    def _variances(self) -> Floats:
        surrogate, pool, found = self.surrogate, self.pool, []
        own = surrogate.heights(pool.rows)[2] ** 2 * self.weights.own_shares(pool.rows) / pool.shares
        for block in self.weights.blocks(pool.rows, pool.shares * self.slopes):
            spread, whitened = self.covariances(block, pool.rows)
            left = np.einsum("ij,ij->i", block, spread) - (whitened**2).sum(axis=1)
            found.append(np.maximum(left, 0) + block**2 @ (own + surrogate.jitter))
        return np.concatenate(found)

    def _sampled(self, pool: Sample, means: Floats, centre: float) -> tuple[Floats, Floats]:
        """A fit by the smooth product alone has its index in closed form, so sample only what it misses."""
        surrogate, weights = self.surrogate, self.weights
        rows, values = surrogate.rows, surrogate.values - centre
        duals: Any = np.linalg.solve(surrogate.correlation(rows, rows) + _RIDGE * np.eye(len(rows)), values)

        def plain(some: Rows) -> Floats:
            return np.concatenate([products @ duals for _, products in surrogate.slabs(rows, some)])

        rest = (means - plain(pool.rows)) * self._is_new(pool.rows)
        known = weights.apply(
            self.known, weights.own_shares(self.known), self.answers - centre - plain(self.known)
        )
        return self._closed_form(duals) + known + weights.apply(*pool, rest), sampling_variance(
            weights, pool, rest
        )

    def _closed_form(self, duals: Floats) -> Floats:
        rows, index, n = self.surrogate.rows, self.weights.index, self.weights.n
        apart = np.exp(-self.surrogate.rates)
        absent, steps = np.where(rows, apart, 1), np.where(rows, 1 - apart, apart - 1)
        tables = []
        for size in range(self.weights.order + 1):
            # The product is close to the exponential of a line, so a few nodes are as good as all.
            chances, node_weights = index.rule(size, min(n - size, 24 + 2 * int((1 - apart).sum())))
            total = 0.0
            for slab in slabs(len(rows), n, len(chances), size):
                sets, rest = leave_out(
                    absent[slab, :, None] + steps[slab, :, None] * chances, node_weights, size
                )
                total += duals[slab] @ (rest * steps[slab][:, sets].prod(axis=2))
            tables.append(merged([(sets, np.asarray(total))]))
        return np.concatenate([values for _, values in index.handed_down(tables)])
