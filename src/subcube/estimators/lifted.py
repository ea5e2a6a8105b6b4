"""Lifting as scikit-learn estimators: one copy of an estimator or a learner in each leaf of a tree."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from subcube.api import lifted
from subcube.errors import SubcubeError
from subcube.estimators.base import TableEstimator, seed_of
from subcube.learners.base import Learner
from subcube.models.dataset import Dataset
from subcube.workers import Workers


@dataclass(frozen=True)
class _Copies:
    """Fits a new copy of an estimator to the bits of a dataset."""

    estimator: Any
    seed: int

    def __call__(self, data: Dataset) -> Any:
        copy = clone(self.estimator)
        unseeded = [
            k for k, value in copy.get_params().items() if k.endswith("random_state") and value is None
        ]
        copy.set_params(**dict.fromkeys(unseeded, self.seed))
        y = data.target if data.classes is None else np.array(data.classes)[data.target]
        copy.fit(data.bits.to_rows(), y, **({} if data.weights is None else {"sample_weight": data.weights}))
        # One of ours is kept as its model, which can be printed and saved.
        return copy.model_ if isinstance(copy, TableEstimator) else copy


class _Lifted(TableEstimator):
    def __init__(
        self,
        estimator: Any = None,
        under: Any = None,
        random_state: Any = None,
        *,
        n_jobs: int | None = None,
        executor: Any = None,
    ) -> None:
        self.estimator = estimator
        self.under = under
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.executor = executor

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn `model_` from an array or data frame."""
        data, inner, seed = self._dataset(X, y, sample_weight), self.estimator, seed_of(self.random_state)
        options = {"seed": seed, "workers": Workers(self.n_jobs, self.executor), "under": self.under}
        if isinstance(inner, type) or not (
            inner is None or isinstance(inner, Learner) or hasattr(inner, "get_params")
        ):
            raise SubcubeError(
                "`estimator` must be a scikit-learn estimator or a learner, such as learners.LowDegree()."
            )
        if inner is None or isinstance(inner, Learner):
            self.model_ = lifted.fit(data, learner=inner, **options)
            return self
        if is_classifier(inner) != is_classifier(self):
            kind = "classifier" if is_classifier(self) else "regressor"
            raise SubcubeError(f"{type(self).__name__} needs a {kind}, which {type(inner).__name__} is not.")
        if data.weights is not None and not has_fit_parameter(inner, "sample_weight"):
            raise SubcubeError(f"{type(inner).__name__} takes no sample_weight. Leave it out.")
        self.model_ = lifted.fit_with(data, _Copies(inner, seed), **options)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict with the model of each row's leaf."""
        bits = self._encode(X)
        predicted = self.model_.evaluate(bits)
        return predicted.astype(self.classes_.dtype) if is_classifier(self) else predicted


class LiftedRegressor(RegressorMixin, _Lifted):
    """A tree with a copy of a regressor in each leaf, where that beats one copy for all rows.

    Held-out rows choose among no tree, the decomposition of the inputs' distribution, and a tree grown for
    the target.

    Parameters
    ----------
    estimator : estimator or learner, optional
        Any scikit-learn estimator, or one of `subcube.learners` that needs only labelled rows. It is given
        the yes/no inputs that its leaf leaves free. By default the leaves share one sparse polynomial, and
        each keeps the corrections that its rows support.
    under : rows, sampler, TreeDistribution or Constraints, optional
        The distribution to decompose, such as unlabelled rows. By default, that of the rows fitted.
    random_state : int, optional
        None is the same as 0. It also seeds an `estimator` that has no seed.
    n_jobs : int, optional
        Threads; by default, every core.
    executor : optional
        A Dask client or a `concurrent.futures` executor, to fit leaves on.

    Attributes
    ----------
    model_ : Tree
        It has one leaf if lifting did not help.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.random.default_rng(0).random((400, 10)) < 0.5
    >>> y = np.where(X[:, 0], 2.0 * X[:, 1] + X[:, 2], -3.0 * X[:, 1] - X[:, 2])
    >>> fitted = LiftedRegressor(LinearRegression()).fit(X, y)
    >>> fitted.model_.splits.preorder, round(fitted.score(X, y), 6)
    ((0, -1, -1), 1.0)
    """


class LiftedClassifier(ClassifierMixin, _Lifted):
    """A tree with a copy of a classifier in each leaf. The parameters are those of `LiftedRegressor`.

    Attributes
    ----------
    model_ : Tree
    classes_ : ndarray

    Examples
    --------
    >>> from subcube.learners import LowDegree
    >>> X = np.random.default_rng(0).random((600, 10)) < 0.5
    >>> y = np.where(X[:, 0], X[:, 1], X[:, 2] ^ X[:, 3])
    >>> LiftedClassifier(LowDegree(degree=2)).fit(X, y).score(X, y)
    1.0
    """

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give the probability of each class."""
        bits = self._encode(X)
        return np.asarray(self.model_.probabilities(bits))
