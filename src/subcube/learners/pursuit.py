"""Pursuit on random queries."""

from dataclasses import dataclass

from subcube.learners.base import RowLearner
from subcube.models.base import Model
from subcube.models.dataset import Dataset
from subcube.workers import Workers


@dataclass(frozen=True)
class Pursuit(RowLearner):
    """Fits a sparse polynomial to random rows."""

    def fit(self, data: Dataset, *, seed: int, workers: Workers) -> Model:
        from subcube.pursuit.engine import Settings, pursue

        return pursue(data.bits, data.target, data.encoding, Settings(seed=seed), workers=workers).model
