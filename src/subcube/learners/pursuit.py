"""Pursuit on random queries."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from subcube.access.oracle import Oracle
from subcube.learners.base import RowLearner, random_rows
from subcube.learners.verdict import two_values
from subcube.models.base import Model
from subcube.models.bits import Term
from subcube.models.dataset import Dataset
from subcube.models.polynomial import Polynomial
from subcube.pursuit.engine import Settings, assemble, pursue_each
from subcube.pursuit.links import PROBABILITY
from subcube.workers import Workers


def _from_log_odds(data: Dataset, settings: Settings, workers: Workers) -> Polynomial:
    """Fit the probabilities that a model computes, whose digits tell as much near 0 and 1 as between them."""
    odds = replace(data, target=PROBABILITY.invert(data.target))
    (fit,) = pursue_each(odds, replace(settings, link="none"), workers)
    # The mean of a sigmoid over an uncertain argument is, very nearly, a flatter sigmoid.
    flatter = (1 + np.pi * fit.posterior.noise / 8) ** -0.5
    terms, errors = (
        {t: flatter * v for t, v in part.items()} for part in (fit.model.terms, fit.model.errors or {})
    )
    return Polynomial(terms, data.encoding, PROBABILITY, errors or None)


def fit_rows(data: Dataset, settings: Settings, workers: Workers, start: Iterable[Term] = ()) -> Model:
    """Fit a polynomial; or a classifier, to classes and to two values that no polynomial fits exactly."""
    pair = two_values(data.target) if data.classes is None and settings.loss == "auto" else None
    if pair is not None:
        (fit,) = pursue_each(data, replace(settings, link="none", smoothing=False), workers, start)
        if fit.exact and not fit.outliers:
            return fit.model
        data = replace(data, target=data.target == pair[1], classes=tuple(pair.tolist()))
        start = fit.model.terms
    fits = pursue_each(data, settings, workers, start)
    probabilities = data.classes is None and fits[0].model.link == PROBABILITY and settings.loss == "auto"
    if probabilities and not (fits[0].exact or settings.late):
        return _from_log_odds(data, settings, workers)
    return assemble(data, fits)


@dataclass(frozen=True)
class Pursuit(RowLearner):
    """Fits a sparse polynomial to random rows, with the engine and the options of `FourierRegressor`.

    It never chooses a row, so it suits a table as well as a black box, of which it spends the whole budget.

    Examples
    --------
    >>> import subcube as sc
    >>> result = sc.learn(lambda X: X[:, 1] ^ X[:, 4], inputs=20, budget=100, learner=Pursuit())
    >>> sorted(result.model.terms), result.queries
    ([(), (1, 4)], 100)
    """

    loss: str = "auto"
    max_terms: int | None = None
    max_degree: int | None = None
    link: str = "auto"

    def __post_init__(self) -> None:
        Settings(**vars(self))

    def fit(self, data: Dataset, *, seed: int, workers: Workers) -> Model:
        return fit_rows(data, Settings(seed=seed, **vars(self)), workers)

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        return fit_rows(
            random_rows(oracle, seed), Settings(seed=seed, deadline=oracle.deadline, **vars(self)), workers
        )
