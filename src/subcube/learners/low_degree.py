"""Linial, Mansour and Nisan's learner: estimate every Fourier coefficient of low degree by an average."""

from dataclasses import dataclass

import numpy as np

from subcube.access.oracle import Oracle
from subcube.kernels.parity import Floats
from subcube.learners.base import RowLearner
from subcube.learners.hashing.buckets import coefficients
from subcube.learners.scores import Terms, count_terms, from_scores, low_degree_terms
from subcube.models.base import Model
from subcube.models.dataset import Dataset
from subcube.models.limits import MAX_ROWS
from subcube.models.replicates import replicates
from subcube.options import whole_number
from subcube.pursuit.engine import Settings, pursue
from subcube.workers import Workers

MAX_TERMS = 2_000_000

_SLAB = 2**27  # bits of parity columns held at once


@dataclass(frozen=True)
class LowDegree(RowLearner):
    """Learns a function whose Fourier weight lies at low degree, such as a majority, from uniform rows.

    Averages within the noise count as 0. They estimate coefficients only if the rows are uniform, so
    other rows call for lifting. For a numeric target, least squares then refines the terms.

    Parameters
    ----------
    degree : int

    Examples
    --------
    >>> import subcube as sc
    >>> sc.learn(lambda X: X[:, :5].sum(axis=1) > 2, inputs=30, learner=LowDegree(degree=1)).error
    0.0
    """

    degree: int = 2

    def __post_init__(self) -> None:
        whole_number("degree", self.degree, 0)

    def most_rows(self, inputs: int) -> int:
        """Tell how many rows it can fit, refusing too many inputs before any is paid for."""
        count_terms(inputs, self.degree, MAX_TERMS)
        return MAX_ROWS

    def learn(self, oracle: Oracle, *, seed: int, workers: Workers) -> Model:
        self.most_rows(oracle.inputs)
        return super().learn(oracle, seed=seed, workers=workers)

    def fit(self, data: Dataset, *, seed: int, workers: Workers) -> Model:
        terms, step = low_degree_terms(data.bits.inputs, self.degree, MAX_TERMS), _SLAB // data.bits.rows + 1
        weights = np.ones(data.bits.rows) if data.weights is None else data.weights
        noise = np.sqrt(2 * np.log(2 * len(terms)) / max(weights.sum(), len(weights)))
        if data.bits.rows == 2**data.bits.inputs == replicates(data.bits).max() + 1 and not np.ptp(weights):
            noise = 1e-9  # over the whole cube, the averages are the coefficients

        def heavy(values: Floats) -> Terms:
            weighted = values * weights / weights.mean()
            parts = [
                coefficients(terms[k : k + step], data.bits, weighted) for k in range(0, len(terms), step)
            ]
            means = np.concatenate(parts)
            # With nothing above the noise, the sign of the constant is still the best answer.
            kept = np.flatnonzero(np.abs(means) > noise * np.sqrt(np.mean(weighted * values)))
            return {terms[k]: means[k] for k in (kept if len(kept) else [0])}

        def score(target: Floats, labels: bool) -> Terms:
            if labels:
                return heavy(target)
            settings = Settings("squared", max_degree=self.degree, link="none", smoothing=False, seed=seed)
            start = heavy(target - np.average(target, weights=weights))
            return pursue(
                data.bits, target, data.encoding, settings, weights=data.weights, start=start, workers=workers
            ).model.terms

        return from_scores(data, score)
