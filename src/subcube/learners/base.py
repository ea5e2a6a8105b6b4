"""The one interface of learners."""

from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np

from subcube.access.oracle import Oracle
from subcube.errors import SubcubeError
from subcube.models.base import Model
from subcube.models.dataset import Dataset
from subcube.workers import Workers


@runtime_checkable
class Learner(Protocol):
    """Anything that turns an oracle into a model. Learners hold their options, and no state.

    Examples
    --------
    >>> import subcube as sc
    >>> class Mean:
    ...     def learn(self, oracle, *, seed, workers):
    ...         values = oracle.ask(oracle.fresh(20, np.random.default_rng(seed)))
    ...         return sc.Polynomial({(): np.nanmean(values)}, oracle.encoding)
    >>> dict(sc.learn(lambda X: np.full(len(X), 3.0), inputs=10, learner=Mean()).model.terms)
    {(): 3.0}
    """

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        """Query `oracle`, and return a model with its encoding.

        Stop when `oracle.remaining` is 0, or sooner. The caller keeps back its own queries to measure
        the error and to decide whether the run has converged.
        """
        ...


class RowLearner(ABC):
    """A learner that needs only labelled rows, and so serves for tables as well as for black boxes."""

    @abstractmethod
    def fit(self, data: Dataset, *, seed: int, workers: Workers) -> Model:
        """Fit rows that are already labelled."""

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        """Spend the budget on random rows, and fit them."""
        return self.fit(random_rows(oracle, seed), seed=seed, workers=workers)


def sparing_time(oracle: Oracle) -> Oracle:
    """Give the same oracle with an earlier deadline, which leaves time to fit the last answers."""
    if oracle.deadline == np.inf:
        return oracle
    return oracle.share(oracle.remaining, deadline=oracle.partway(0.8))


def answered(oracle: Oracle) -> Dataset:
    """Give the rows that have a value, of which there must be some."""
    data = oracle.dataset()
    if not data.bits.rows:
        raise SubcubeError(
            f"None of the {oracle.known:,} queries gave a value, so there is nothing to fit. "
            "Check that the black box returns a number."
            if oracle.known
            else "The budget or the time limit allowed no query to fit. Raise it."
        )
    return data


def random_rows(oracle: Oracle, seed: int) -> Dataset:
    """Spend the budget on random rows, and give all that have a value."""
    sparing_time(oracle).ask(oracle.fresh(oracle.remaining, np.random.default_rng(seed)))
    return answered(oracle)


def require_cube(oracle: Oracle, learner: object) -> None:
    """Refuse, before any query, a domain in which `learner` could not choose its own rows."""
    if not oracle.domain.is_cube:
        raise SubcubeError(
            f"{type(learner).__name__} needs inputs of two levels each. Use the default learner."
        )
