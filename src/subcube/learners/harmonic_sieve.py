"""Jackson's learner of DNF formulas: boost parities that the search of Kushilevitz and Mansour finds.

Under any weighting of the inputs, some parity has a correlation of 1 / (2s + 1) with a DNF of s terms. That
parity is a heavy coefficient of the weight times the function, so it can be found while the weights stay
bounded. The model is a vote among the parities found.
"""

import logging
import time
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from subcube.access.oracle import Oracle
from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.learners.base import answered, require_cube, sparing_time
from subcube.learners.l2 import Coefficients, HeavyParities
from subcube.learners.verdict import two_values
from subcube.models.base import Model
from subcube.models.classifier import PolynomialClassifier
from subcube.models.link import Link, sigmoid
from subcube.models.polynomial import Polynomial
from subcube.options import whole_number
from subcube.workers import Workers

log = logging.getLogger(__name__)

_GLANCE = 32
_PATIENCE = 8


@dataclass(frozen=True)
class HarmonicSieve:
    """Learns a DNF formula, or any vote among a few parities, by queries. It spends the whole budget.

    Parameters
    ----------
    rounds : int
        The most rounds of boosting. Each gives a vote to every heavy parity, not only the heaviest.

    Examples
    --------
    >>> import subcube as sc
    >>> dnf = lambda X: X[:, 0] & X[:, 5] | X[:, 7] & ~X[:, 9] & X[:, 12]
    >>> sc.learn(dnf, inputs=16, budget=3000, learner=HarmonicSieve()).error
    0.0
    """

    rounds: int = 100

    def __post_init__(self) -> None:
        whole_number("rounds", self.rounds)

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        require_cube(oracle, self)
        rng, asked = np.random.default_rng(seed), sparing_time(oracle)
        asked.ask(asked.fresh(min(_GLANCE, asked.remaining // 4), rng))
        if len(np.unique(oracle.dataset().target)) > 2:
            raise SubcubeError("HarmonicSieve needs a function with two values. Use the default learner.")
        parities = HeavyParities(asked, rng)
        answered(oracle)
        if (classes := two_values(parities.answers)) is None:  # one value, or a third that showed too late
            return Polynomial(parities.learn(parities.answers), oracle.encoding)
        labels = np.where(parities.answers == classes[1], 1.0, -1.0)
        votes: Coefficients = {}
        margins, wrong = np.zeros(len(labels)), [len(labels)] * _PATIENCE
        for done in range(self.rounds):
            weak = parities.learn(labels * sigmoid(-margins))
            agreement = labels * parities.evaluate(weak)
            if not (size := np.abs(agreement).max()):
                break
            step = _best_step(margins, agreement / size) / size
            votes = {term: votes.get(term, 0.0) + step * value for term, value in weak.items()}
            margins += step * agreement
            wrong.append(int(np.sum(margins <= 0)))
            log.info("round %d: %d parities, %d rows wrong", done + 1, len(votes), wrong[-1])
            stalled = min(wrong[-_PATIENCE:]) > 0.99 * min(wrong[:-_PATIENCE])
            if not wrong[-1] or stalled or time.monotonic() > oracle.deadline:
                break
        return PolynomialClassifier(classes.tolist(), [Polynomial(votes, oracle.encoding, Link("logit"))])


def _best_step(margins: Floats, change: Floats) -> float:
    """Minimise the logistic loss, whose slopes are the bounded weights, along one direction."""

    def loss(step: float) -> float:
        return float(np.logaddexp(0, -margins - step * change).sum())

    return float(minimize_scalar(loss, bounds=(0, 16), method="bounded", options={"xatol": 0.05}).x)
