"""The heredity prior over all 2^n terms at once: a Gaussian process, for tables of few rows.

The covariance of two rows is a product over the inputs in which they differ, which gives coefficient S a
prior variance proportional to the product of the rates of its inputs. Each input also has a tilt, which
lets the function vary more where that input is on than where it is off. Rates, tilts and noise are fitted
by marginal likelihood (Newton steps with the average information matrix); rows at a floor or ceiling,
and class labels, enter by expectation propagation.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from subcube.kernels.parity import Floats
from subcube.kernels.similarity import SHARPNESS, Nibbles, covariances, interpolate
from subcube.models.link import Link
from subcube.pursuit.ascent import Ascent
from subcube.pursuit.losses import inlier_chances
from subcube.pursuit.selection import inverse

_MOST_STEPS = 12
_FIRST_ROWS = 384
_MEAN_VARIANCE = 4.0
_RATE_SPREAD, _TILT_SPREAD = 1.05, 0.42  # prior deviations of a log rate about their mean, and of a tilt
_SHARED = {  # prior mean and precision of the logs of the parameters that belong to no input
    "signal": (0.5, 0.2),
    "latent noise": (-4.0, 0.05),
    "output noise": (-5.0, 0.05),
    "roughness": (-2.2, 1.0),
}
_NIBBLE = (np.arange(16)[:, None] >> np.arange(4)) & 1
_FLIPS = np.arange(16)[:, None] ^ np.arange(16)


def _nibbles(flags: NDArray[np.bool_]) -> Nibbles:
    octets = np.packbits(flags, axis=1, bitorder="little")
    return np.stack([octets & 15, octets >> 4], axis=2).reshape(len(flags), 2 * octets.shape[1])


def schedule(rows: int) -> list[tuple[int, int]]:
    """List how many rows to fit, and with how many steps: most steps are taken where they are cheap."""
    return [(rows, 8)] if rows <= _FIRST_ROWS else [*schedule(rows // 2), (rows, 2)]


class Smoother:
    """A Gaussian process on the latent scale of one link, fitted to a growing prefix of distinct rows.

    Attributes
    ----------
    held_out : ndarray
        For each row fitted so far, the latent value predicted from the others.
    """

    def __init__(
        self,
        flags: NDArray[np.bool_],
        target: Floats,
        weights: Floats,
        link: Link,
        *,
        labels: bool = False,
        outliers: float = 0.0,
    ) -> None:
        self.flags, self.link, self.labels, self.weights = flags, link, labels, weights / weights.mean()
        self.outliers, self.chances = outliers, np.ones(len(target))
        self.nibbles, self.means, self.inputs = _nibbles(flags), flags.mean(axis=0), flags.shape[1]
        # A row with a side says only that its latent value lies above (+1) or below (-1) its bound.
        if labels:
            self.side, self.bound, self.centre, self.unit = np.sign(target - 0.5), 0 * target, 0.0, 1.0
            self.flatness = 0 * target
        else:
            latent = link.invert(target)
            self.centre, self.unit = latent.mean(), latent.std()
            self.bound = (latent - self.centre) / self.unit
            self.side = link.censors(target) * (1.0 if link.name == "ceiling" else -1.0)
            steepness = link.slope(latent) ** 2 if link.name in ("log", "logit") else np.ones(len(target))
            self.flatness = np.where(self.side == 0, steepness.mean() / steepness, 0)
        self.values, self.doubt = self.bound + labels * self.side, labels * np.ones(len(target))

        n = self.inputs
        shared = np.array(list(_SHARED.values()))
        distance = max(1.0, 2 * self.means @ (1 - self.means))
        tilt = _TILT_SPREAD * min(1, 24 / n)  # tilts add up over the inputs, and many would memorise the rows
        precision = np.diag(np.r_[np.full(n, _RATE_SPREAD**-2), np.full(n, tilt**-2), shared[:, 1]])
        precision[:n, :n] -= 0.95 / n / _RATE_SPREAD**2
        self.ascent = Ascent(np.r_[np.full(n, np.log(0.5 / distance)), np.zeros(n), shared[:, 0]], precision)
        self.ascent.parameters[2 * n + 1] = -2.5  # plenty of noise keeps the first steps well behaved
        self.count = 0

    def fit(self, count: int, steps: int) -> None:
        """Fit the first `count` rows, after about `steps` improvements of the parameters."""
        count = min(count, len(self.flags))
        if 0 < self.count < count and self.side.any():
            new = np.arange(self.count, count)
            self._propagate(new, self._mean(self.flags[new]), np.full(len(new), np.median(self.variance)))
        self.count = count
        self.ascent.restart()
        for done in range(1, _MOST_STEPS + 1 if steps else 0):
            # Past the steps asked for, go on only while the gains are large.
            if self._iterate(improve=True) < (0.3 + count / 500 if done < steps else count / 50):
                break
        self._iterate(improve=False)

    def _scales(self, flags: NDArray[np.bool_]) -> Floats:
        return np.exp(self.log_signal / 2 + np.clip(flags @ self.tilts - self.means @ self.tilts, -5, 5))

    def _iterate(self, improve: bool) -> float:
        n, rows = self.inputs, slice(self.count)
        rates = np.exp(self.ascent.parameters[:n])
        self.log_signal = self.ascent.parameters[2 * n]
        latent_noise, output_noise, self.rough = np.exp(self.ascent.parameters[2 * n + 1 :])
        leverage = np.sqrt(rates / (1 + rates))  # an input that does not matter has no tilt
        self.tilts = self.ascent.parameters[n : 2 * n] * leverage
        nibbles = self.nibbles[rows]
        by_flip = np.exp(-np.r_[rates, np.zeros(4 * nibbles.shape[1] - n)].reshape(-1, 4) @ _NIBBLE.T)
        self.tables = np.stack(
            [table[_FLIPS].take(column, axis=1) for table, column in zip(by_flip, nibbles.T, strict=True)]
        )
        scales = self._scales(self.flags[rows])
        signal, slope = covariances(nibbles, self.tables, scales, self.rough)
        inner = latent_noise * scales**2 / np.exp(self.log_signal) / self.weights[rows]
        outer = output_noise * self.flatness[rows] / self.weights[rows]

        total = signal + _MEAN_VARIANCE
        total.flat[:: self.count + 1] += (
            inner + outer + self.doubt[rows] + 1e-10 * (signal.diagonal().max() + 10)
        )
        precision = inverse(total)
        duals, diagonal = precision @ self.values[rows], precision.diagonal().copy()
        self.duals, self.offset = duals * scales, _MEAN_VARIANCE * duals.sum()
        mean = self.values[rows] - duals / diagonal
        self.variance = np.maximum(1 / diagonal - self.doubt[rows], 1e-9)
        self.held_out = self._latent(mean)
        if self.outliers:
            values, density = self.values[rows], self.outliers * self.unit
            self.distrust(inlier_chances(values, values - mean, self.variance, density), self.variance)
        if not improve:
            return 0.0

        # Column p of `moves` is (dK/dp) duals, and traces[p] is trace(K^-1 dK/dp).
        x = self.flags[rows].astype(float)
        centred, fitted, sloped = x - self.means, signal @ duals, slope @ duals
        by_rate = -rates * (x * sloped[:, None] + slope @ (duals[:, None] * x) * (1 - 2 * x))
        by_tilt = centred * (fitted + 2 * inner * duals)[:, None] + signal @ (duals[:, None] * centred)
        moves = np.column_stack(
            [by_rate, by_tilt, fitted, inner * duals, outer * duals, (sloped - fitted) / (SHARPNESS - 1)]
        )
        slope *= precision
        explained = 1 - diagonal * (inner + outer + self.doubt[rows]) - _MEAN_VARIANCE * precision.sum(axis=1)
        traces = np.r_[
            -2 * rates * np.einsum("ij,ij->j", slope @ (1 - x), x),
            2 * (explained + diagonal * inner) @ centred,
            [
                explained.sum(),
                diagonal @ inner,
                diagonal @ outer,
                (slope.sum() - explained.sum()) / (SHARPNESS - 1),
            ],
        ]
        for by_parameter in (moves, traces):
            by_parameter[..., :n] += self.tilts / (2 + 2 * rates) * by_parameter[..., n : 2 * n]
            by_parameter[..., n : 2 * n] *= leverage
        gain = self.ascent.step((duals @ moves - traces) / 2, moves.T @ (precision @ moves) / 2)
        self._propagate(np.arange(self.count), mean, self.variance)
        return gain

    def distrust(self, chances: Floats, variance: Floats) -> None:
        """Add noise to the first rows, the more the likelier they are to be outliers."""
        rows = slice(len(chances))
        self.chances[rows], self.doubt[rows] = chances, variance * (1 / np.maximum(chances, 1e-12) - 1)

    def _propagate(self, rows: NDArray[np.int64], mean: Floats, variance: Floats) -> None:
        """Replace each bound with the noisy value that has the same effect on what the others say."""
        bounded = self.side[rows] != 0
        rows, mean, variance = rows[bounded], mean[bounded], variance[bounded]
        margin = np.clip(self.side[rows] * (mean - self.bound[rows]) / np.sqrt(variance), -30, 30)
        hazard = np.exp(-(margin**2) / 2 - log_ndtr(margin)) / np.sqrt(2 * np.pi)
        shrink = np.clip(hazard * (hazard + margin), 1e-6, 1 - 1e-6)
        self.doubt[rows] = variance * (1 - shrink) / shrink
        self.values[rows] = mean + self.side[rows] * np.sqrt(variance) / (hazard + margin)

    def _mean(self, flags: NDArray[np.bool_]) -> Floats:
        return self.offset + self._scales(flags) * interpolate(
            _nibbles(flags), self.tables, self.duals, self.rough
        )

    def _latent(self, mean: Floats) -> Floats:
        if self.labels:  # sigmoid(1.7 x) is within 0.01 of the normal distribution function
            return 1.7 * mean / np.sqrt(np.median(self.variance))
        latent = self.centre + self.unit * mean
        if self.link.name == "logit":  # the mean of a sigmoid over an uncertain argument is a flatter sigmoid
            latent /= np.sqrt(1 + np.pi * self.deviation**2 / 8)
        return latent

    def latent(self, flags: NDArray[np.bool_]) -> Floats:
        """Predict latent values."""
        return self._latent(self._mean(flags))

    @property
    def deviation(self) -> float:
        """The usual error of a predicted latent value."""
        return 1.0 if self.labels else float(self.unit * np.sqrt(np.median(self.variance)))
