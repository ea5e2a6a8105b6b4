"""Confidence boosting: run a learner that often fails several times, and keep the model that tests best."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from subcube.access.oracle import Oracle
from subcube.errors import SubcubeError
from subcube.learners import verdict
from subcube.learners.base import Learner, RowLearner
from subcube.lifting.learner import chooses_rows
from subcube.models.base import Model
from subcube.models.bits import BitMatrix
from subcube.models.dataset import Dataset
from subcube.models.replicates import replicates
from subcube.options import fraction
from subcube.search.fitting import losses
from subcube.workers import Workers

log = logging.getLogger(__name__)

_TEST_SHARE = 5  # the test may take one part in so many of the rows


@dataclass(frozen=True)
class Boosted(RowLearner):
    """Turns a learner that reaches an error of `eps` only sometimes into one that nearly always does.

    The runs share the budget equally, and none sees another's rows. If each succeeds with its part, and the
    budget covers `test_points`, the model kept errs by at most ``1.1 * eps`` with a chance of ``1 - delta``.
    The test takes at most a fifth of the budget; with fewer points it tells the runs apart less finely.

    Parameters
    ----------
    learner : Learner
    eps : float
        The share wrong that counts as a success.
    delta : float
        The chance of failure to reach.
    failure : float
        The chance that one run fails.

    Examples
    --------
    >>> from subcube.learners import LowDegree
    >>> boosted = Boosted(LowDegree(1), eps=0.1, delta=0.05)
    >>> boosted.runs, boosted.test_points
    (6, 123476)
    """

    learner: Learner
    eps: float = 0.05
    delta: float = 0.05
    failure: float = 0.5

    def __post_init__(self) -> None:
        if isinstance(self.learner, type) or not isinstance(self.learner, Learner):
            raise SubcubeError("Boosted needs a learner, such as subcube.learners.LowDegree().")
        for name in ("eps", "delta", "failure"):
            fraction(name, getattr(self, name))

    @property
    def runs(self) -> int:
        """So many that all fail with a chance of at most ``delta / 2``."""
        return math.ceil(math.log(2 / self.delta) / math.log(1 / self.failure) - 1e-9)

    @property
    def test_points(self) -> int:
        """Enough to measure every run's error to ``eps / 20``, but for a chance of ``delta / 2``."""
        return math.ceil(200 * math.log(4 * self.runs / self.delta) / self.eps**2)

    @property
    def chooses_rows(self) -> bool:
        """Whether the learner must be free to ask about any row."""
        return chooses_rows(self.learner) or not isinstance(self.learner, RowLearner)

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        rng, given = np.random.default_rng([seed, 4]), oracle.known

        def part(count: int, parts: int) -> Oracle:
            return oracle.share(
                count, deadline=oracle.partway(1 / parts), without=oracle.history()[0][given:]
            )

        rows = oracle.fresh(min(self.test_points, oracle.remaining // _TEST_SHARE), rng)
        values, bits = part(len(rows), _TEST_SHARE).ask(rows), BitMatrix.from_rows(rows)
        bits, values = bits.take(~np.isnan(values)), values[~np.isnan(values)]
        each = max(1, oracle.remaining // self.runs)
        models, errors = [], []
        for run, own_seed in enumerate(rng.integers(2**31, size=self.runs).tolist()):
            models.append(self.learner.learn(part(each, self.runs - run), seed=own_seed, workers=workers))
            errors.append(verdict.error(models[-1].evaluate(bits), values, oracle.history()[1])[1])
            log.info("run %d of %d: error %.4g on %d points", run + 1, self.runs, errors[-1], len(values))
            if not errors[-1] > 1e-12 or not oracle.remaining:
                break
        return models[int(np.argmin(errors))]

    def fit(self, data: Dataset, *, seed: int, workers: Workers) -> Model:
        if not isinstance(self.learner, RowLearner):
            raise SubcubeError(f"{type(self.learner).__name__} needs queries, so it cannot fit a table.")
        numbers = replicates(data.bits, seed)
        tested = min(self.test_points, (numbers.max() + 1) // _TEST_SHARE)
        if not tested or numbers.max() + 1 - tested < self.runs:
            return self.learner.fit(data, seed=seed, workers=workers)
        parts = (data.take((numbers >= tested) & (numbers % self.runs == run)) for run in range(self.runs))
        models = (self.learner.fit(part, seed=seed + run, workers=workers) for run, part in enumerate(parts))
        test = data.take(numbers < tested)
        return min(models, key=lambda model: losses(model, test).sum())
