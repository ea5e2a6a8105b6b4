"""Kushilevitz and Mansour's learner: find the heavy Fourier coefficients, whatever their degree."""

from dataclasses import dataclass

import numpy as np

from subcube.access.oracle import Oracle
from subcube.errors import SubcubeError
from subcube.learners import verdict
from subcube.learners.base import answered, require_cube, sparing_time
from subcube.learners.hashing.buckets import BucketSearch
from subcube.learners.hashing.peeling import peel, refit, residual
from subcube.models.polynomial import Polynomial
from subcube.pursuit.engine import Settings
from subcube.workers import Workers


@dataclass(frozen=True)
class KushilevitzMansour:
    """Finds every coefficient above a threshold by the Goldreich-Levin search, and fits those.

    It hashes the terms into twice as many buckets at each stage, with all queries shared among them, until
    the fit is exact, no bucket can still hold a heavy term, or the budget is spent.

    Parameters
    ----------
    threshold : float
        The least size of a heavy coefficient, in standard deviations of the function.
    delta : float
        The chance of stopping early although a heavy one is left.

    Examples
    --------
    >>> import subcube as sc
    >>> parity = sc.Polynomial({tuple(range(0, 64, 3)): 1.0}, inputs=64)
    >>> result = sc.learn(parity.predict, 64, budget=2000, learner=KushilevitzMansour())
    >>> list(result.model.terms) == list(parity.terms), result.status
    (True, 'converged')
    """

    threshold: float = 0.02
    delta: float = 0.05

    def __post_init__(self) -> None:
        if not (self.threshold >= 0 and 0 < self.delta < 1):
            raise SubcubeError("KushilevitzMansour needs a threshold of at least 0, and 0 < delta < 1.")

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Polynomial:
        require_cube(oracle, self)
        settings = Settings(seed=seed)
        oracle, rng = sparing_time(oracle), np.random.default_rng(seed)
        search, model = BucketSearch(oracle, rng), Polynomial({}, oracle.encoding)
        size = 4 * min(oracle.inputs + 1, 128)
        while True:
            known = oracle.known
            grown = search.extend(size)
            if not grown or (
                oracle.known == known and size > known
            ):  # the last rows of the budget or the cube
                oracle.ask(oracle.fresh(min(size, oracle.remaining), rng))
            data = answered(oracle)
            fit = refit(peel(search, data, model), data, settings, workers)
            model, size = fit.model, 2 * size
            if not oracle.remaining or (fit.exact and model.degree and verdict.fits(model, oracle)):
                return model
            if grown:
                last = search.hashings[-1]
                bound = last.heaviest(residual(model, last.bits, last.answers), self.delta)
                cleaned = model.evaluate(data.bits) + residual(model, data.bits, data.target)
                if bound < self.threshold * cleaned.std():
                    return model
