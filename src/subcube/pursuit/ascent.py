"""Newton steps on a marginal likelihood, for the parameters of a Gaussian process."""

import numpy as np

from subcube.kernels.parity import Floats
from subcube.pursuit.selection import inverse


class Ascent:
    """Parameters with a normal prior, of mean `expected` and inverse covariance `precision`.

    Attributes
    ----------
    parameters : ndarray
    freedom : float
        How many of them the data determined, as of the last step.
    """

    def __init__(self, expected: Floats, precision: Floats) -> None:
        self.expected, self.precision, self.parameters = expected, precision, expected.copy()
        self.freedom = 0.0
        self.restart()

    def restart(self) -> None:
        """Allow full steps again, as when the data have changed."""
        self.reach, self.last = np.full(len(self.expected), 1.5), np.zeros(len(self.expected))

    def step(self, gradient: Floats, information: Floats) -> float:
        """Take a step, damping each parameter that would move beyond its reach; give the expected gain."""
        gradient = gradient - self.precision @ (self.parameters - self.expected)
        damping = np.full(len(gradient), 0.1)
        for _ in range(4):
            spread = inverse(information + self.precision + np.diag(damping + 1e-9 * information.diagonal()))
            step = spread @ gradient
            excess = np.abs(step) / self.reach
            if excess.max() <= 1.2:
                break
            damping += np.maximum(1.1 * excess - 1, 0) / spread.diagonal()
        step /= max(1, excess.max() / 1.5)
        self.reach = np.where(step * self.last < 0, 0.6 * self.reach, np.minimum(1.2 * self.reach, 1.5))
        self.parameters, self.last = self.parameters + step, step
        self.freedom = float(np.sum(spread * information))
        return float(step @ gradient) / 2
