"""Any learner, lifted: how it gets its rows, and what is then fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from subcube.access.oracle import Oracle
from subcube.learners import verdict
from subcube.learners.base import Learner, RowLearner, answered, sparing_time
from subcube.learners.default import Adaptive
from subcube.learners.pursuit import Pursuit
from subcube.lifting import design
from subcube.lifting.domain import occurring
from subcube.lifting.leafwise import Leafwise
from subcube.lifting.rows import Decomposer, lift_best
from subcube.lifting.shared import Shared
from subcube.lifting.validation import clearly_lower
from subcube.models.bits import BitMatrix
from subcube.models.dataset import Dataset
from subcube.models.distribution import TreeDistribution
from subcube.models.splits import LEAF
from subcube.models.tree import Tree
from subcube.pursuit.engine import Settings, pursue
from subcube.search.fitting import losses
from subcube.workers import Workers

_DESIGNED = 400  # rows; beyond them, choosing costs more time than it saves queries
_OFFERED = 600
_FIRST_ROUND = 16
_CHALLENGES = 32
_LEAFWISE = 1024  # the least budget at which the default learner tries each leaf on its own
_FOR_EACH_LEAF = 256


def chooses_rows(learner: Any) -> bool:
    """Tell whether a learner must be free to ask about any row of a subcube."""
    return bool(getattr(learner, "chooses_rows", not isinstance(learner, RowLearner | Adaptive)))


def fit_lifted(
    data: Dataset, learner: Any, decompose: Decomposer, seed: int, workers: Workers, deadline: float = np.inf
) -> Tree:
    """Lift a learner of labelled rows, or the default learner, over the tree that serves it best."""
    if isinstance(learner, Adaptive | Pursuit):
        return Shared(Settings(seed=seed, deadline=deadline, **vars(learner)), workers).best(data, decompose)
    fit = partial(learner.fit, seed=seed, workers=workers)
    return lift_best(data, decompose, fit, seed, workers, deadline)


def leaves_pool(learner: Learner, budget: int, decompose: Decomposer, uniform: Callable[[], bool]) -> bool:
    """Tell whether a run should choose its own rows in the leaves, and not keep to those known to occur.

    A learner that can do without does so only if the leaves are `uniform` for certain.
    """
    if isinstance(learner, Adaptive):
        return budget >= _LEAFWISE and uniform() and budget >= _FOR_EACH_LEAF * decompose().size
    return chooses_rows(learner) or (not isinstance(learner, Pursuit) and uniform())


@dataclass(frozen=True)
class Lifted:
    """A learner that works under the distribution of its oracle's `Occurring` domain.

    Attributes
    ----------
    learner : Learner
    sketch : callable
        Gives the top of the distribution's tree, for a fit to answers.
    leaves : TreeDistribution, optional
        With it, any row of a leaf that has mass may be asked about; without, only the domain's pool.
    """

    learner: Learner
    sketch: Decomposer
    leaves: TreeDistribution | None

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Tree:
        rng, default = np.random.default_rng(seed), isinstance(self.learner, Adaptive)
        if self.leaves is not None:
            leafwise = partial(
                Leafwise, distribution=self.leaves, learner=self.learner, seed=seed, workers=workers
            )
            if chooses_rows(self.learner):
                return leafwise(oracle).learn()
            glance = sparing_time(oracle).share(min(_DESIGNED, oracle.remaining // 8) * default)
            return _rounds(glance, rng, seed, workers) or self._compared(oracle, leafwise, rng, seed, workers)
        if not default:
            sparing_time(oracle).ask(oracle.fresh(self._most_rows(oracle) - oracle.known, rng))
        elif exact := _rounds(sparing_time(oracle), rng, seed, workers):
            return exact
        return self.fit(answered(oracle), seed, workers, oracle.deadline)

    def _most_rows(self, oracle: Oracle) -> int:
        """Ask a learner that has a limit how many rows it can fit. It may refuse the inputs outright."""
        return int(getattr(self.learner, "most_rows", lambda _: oracle.budget)(oracle.inputs))

    def fit(self, data: Dataset, seed: int, workers: Workers, deadline: float) -> Tree:
        """Fit answers to rows of the pool."""
        learner = self.learner
        if (
            isinstance(learner, Adaptive)
            and data.bits.rows <= _DESIGNED
            and data.bits.inputs <= design.MAX_INPUTS
        ):
            learner = Pursuit(link=design.link_for(data.bits.to_rows(), data.target, seed))
        return fit_lifted(data, learner, self.sketch, seed, workers, deadline)

    def _compared(
        self,
        oracle: Oracle,
        leafwise: Callable[[Oracle], Leafwise],
        rng: np.random.Generator,
        seed: int,
        workers: Workers,
    ) -> Tree:
        """Learn each leaf on its own. Where that leaves errors, try the other trees on the same answers."""
        asked = sparing_time(oracle)
        checks = asked.fresh(min(1024, asked.remaining // 16), rng)
        apart = leafwise(asked.share(asked.remaining - len(checks))).learn()
        if verdict.fits(apart, oracle):
            return apart
        data = answered(oracle)
        values = asked.ask(checks := checks[oracle.is_new(checks)])
        test = Dataset(BitMatrix.from_rows(checks), values, data.encoding).take(~np.isnan(values))
        if not losses(apart, test).any() or data.bits.rows > self._most_rows(oracle):
            return apart
        together = self.fit(data, seed, workers, oracle.deadline)
        return apart if clearly_lower(losses(apart, test), losses(together, test), 0) else together


def _rounds(oracle: Oracle, rng: np.random.Generator, seed: int, workers: Workers) -> Tree | None:
    """Ask about rows of the pool until the budget is spent, or a polynomial explains the answers."""
    quick = Settings(link="none", smoothing=False, seed=seed, deadline=oracle.deadline)
    terms: Any = ()
    domain = occurring(oracle)
    while len(oracle.fresh(1, rng)):
        data, designed = oracle.dataset(), oracle.known < _DESIGNED and oracle.inputs <= design.MAX_INPUTS
        count = max(_FIRST_ROUND - oracle.known, 6, oracle.known // 4) if designed else max(64, oracle.known)
        count = oracle.remaining if 1.5 * count > oracle.remaining else count
        if designed:
            rows, weights = domain.sample(oracle.known + _OFFERED, rng)
            new = np.flatnonzero(oracle.is_new(rows))[:_OFFERED]
            picked = design.informative(
                data.bits.to_rows(), data.target, rows[new], weights[new], count, seed
            )
            oracle.ask(rows[new[picked]])
        else:
            oracle.ask(oracle.fresh(count, rng))
        data = oracle.dataset()
        # A constant may be a rare event that has yet to be seen.
        if oracle.remaining < _CHALLENGES or len(np.unique(data.target)) < 2:
            continue
        fit = pursue(data.bits, data.target, data.encoding, quick, start=terms, workers=workers)
        terms = fit.model.terms
        if fit.exact and verdict.fits(fit.model, oracle):
            oracle.ask(oracle.fresh(max(_CHALLENGES, oracle.known // 4), rng))
            if verdict.fits(fit.model, oracle):
                return Tree([LEAF], [fit.model], data.encoding)
    return None
