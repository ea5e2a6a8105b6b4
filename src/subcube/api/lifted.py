"""Fitting a lifted model to a table."""

from dataclasses import replace
from typing import Any

from msgspec import structs

from subcube.api.under import Under
from subcube.errors import SubcubeError
from subcube.learners.base import RowLearner
from subcube.learners.default import Adaptive
from subcube.learners.pursuit import Pursuit
from subcube.lifting.learner import fit_lifted
from subcube.lifting.rows import lift_best
from subcube.lifting.validation import Fitter
from subcube.models.dataset import Dataset
from subcube.models.tree import Tree
from subcube.workers import Workers


def fit(
    data: Dataset, *, seed: int, workers: Workers, learner: Any = None, under: Any = None, **options: Any
) -> Tree:
    """Lift a learner of labelled rows; by default pursuit, with the `options` of `Pursuit`.

    `under` is the distribution to decompose, by default that of the table's own rows.
    """
    learner = Pursuit(**options) if learner is None else learner
    if not isinstance(learner, RowLearner | Adaptive):
        raise SubcubeError(
            f"{type(learner).__name__} needs queries, so it cannot fit a table. Use subcube.learn."
        )
    data, occurring = _under(data, under, seed, workers)
    return fit_lifted(data, learner, occurring.sketch, seed, workers)


def fit_with(data: Dataset, fitter: Fitter, *, seed: int, workers: Workers, under: Any = None) -> Tree:
    """Lift any function that fits rows, such as one that wraps another library's estimator."""
    data, occurring = _under(data, under, seed, workers)
    return lift_best(data, occurring.sketch, fitter, seed, workers)


def _under(data: Dataset, under: Any, seed: int, workers: Workers) -> tuple[Dataset, Under]:
    """Read `under`, and have the data's encoding keep what it rules out."""
    occurring = Under(data.bits if under is None else under, data.encoding, seed, workers.n_jobs)
    if under is not None and (rules := occurring.rules(data.bits)):
        data = replace(data, encoding=structs.replace(data.encoding, rules=rules))
    return data, occurring
