"""Pursuit on random queries."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from subcube.access.oracle import Oracle
from subcube.learners.base import RowLearner, answered, sparing_time
from subcube.learners.verdict import two_values
from subcube.models.base import Model
from subcube.models.bits import Term
from subcube.models.classifier import PolynomialClassifier
from subcube.models.dataset import Dataset
from subcube.pursuit.engine import Settings, pursue
from subcube.workers import Workers


def fit_rows(data: Dataset, settings: Settings, workers: Workers, start: Iterable[Term] = ()) -> Model:
    """Fit a polynomial; or a classifier, to classes and to two values that no polynomial fits exactly."""
    start = list(start)
    if data.classes is None:
        pair = two_values(data.target) if settings.loss == "auto" else None
        plain = settings if pair is None else replace(settings, link="none", smoothing=False)
        fit = pursue(
            data.bits, data.target, data.encoding, plain, weights=data.weights, start=start, workers=workers
        )
        if pair is None or fit.exact:
            return fit.model
        data, start = (
            replace(data, target=data.target == pair[1], classes=tuple(pair.tolist())),
            list(fit.model.terms),
        )
    assert data.classes is not None
    logistic = replace(settings, loss="logistic", link="auto")
    fits = [
        pursue(
            data.bits,
            data.target == k,
            data.encoding,
            logistic,
            weights=data.weights,
            start=start,
            workers=workers,
        )
        for k in range(len(data.classes) == 2, len(data.classes))
    ]
    return PolynomialClassifier(data.classes, [fit.model for fit in fits])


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
        sparing_time(oracle).ask(oracle.fresh(oracle.remaining, np.random.default_rng(seed)))
        return fit_rows(
            answered(oracle), Settings(seed=seed, deadline=oracle.deadline, **vars(self)), workers
        )
