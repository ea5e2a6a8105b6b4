"""Provably optimal decision trees, as scikit-learn estimators."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight

from subcube.api.tree import deadline_after, optimal_tree, warn_unless_optimal
from subcube.errors import SubcubeError
from subcube.estimators.base import TableEstimator
from subcube.models.dataset import Dataset
from subcube.workers import Workers


class _OptimalTree(TableEstimator):
    def __init__(
        self,
        max_depth: int = 3,
        leaf_cost: float = 0,
        min_samples_leaf: int = 1,
        time_limit: float | None = None,
        *,
        n_jobs: int | None = None,
        executor: Any = None,
    ) -> None:
        self.max_depth = max_depth
        self.leaf_cost = leaf_cost
        self.min_samples_leaf = min_samples_leaf
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.executor = executor

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find `model_` for an array or data frame. Ctrl-C keeps the best tree so far."""
        deadline = deadline_after(self.time_limit)
        data = self._weighted(self._dataset(X, y, sample_weight))
        self.model_, found = optimal_tree(
            data,
            self.max_depth,
            self.leaf_cost,
            self.min_samples_leaf,
            deadline,
            Workers(self.n_jobs, self.executor),
            getattr(self, "min_weight_fraction_leaf", 0.0),
        )
        self.is_optimal_, self.cost_, self.lower_bound_ = found.optimal, found.cost, found.lower_bound
        warn_unless_optimal(found)
        return self

    def _weighted(self, data: Dataset) -> Dataset:
        return data


class OptimalTreeRegressor(RegressorMixin, _OptimalTree):
    """The tree with the least weighted sum of squared errors plus cost of leaves; among those, the smallest.

    Parameters
    ----------
    max_depth : int
        The most tests on a path.
    leaf_cost : float
        A leaf is added only if it lowers the summed loss by more than this.
    min_samples_leaf : int
        The fewest rows in a leaf, whatever their weights.
    time_limit : float, optional
        Seconds, after which the best tree so far is kept. It is never worse than the greedy tree.
    n_jobs : int, optional
        Threads; by default, every core.
    executor : optional
        A Dask client or a `concurrent.futures` executor, for the root's candidates.

    Attributes
    ----------
    model_ : Tree
    is_optimal_ : bool
        Whether the search ran to its end.
    cost_ : float
        The summed loss, plus `leaf_cost` for each leaf.
    lower_bound_ : float
        No tree within the limits costs less.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((200, 10)) < 0.5
    >>> print(OptimalTreeRegressor().fit(X, np.where(X[:, 3], 5.0, X[:, 7])).model_)
    output, by a tree of 3 leaves
      if not x3 and not x7: 0
      if not x3 and x7: 1
      if x3: 5
    """

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Give the mean of each row's leaf."""
        bits = self._encode(X)
        return self.model_.evaluate(bits)


class OptimalTreeClassifier(ClassifierMixin, _OptimalTree):
    """The tree with the least weight of wrong rows plus cost of leaves; among those, the smallest.

    It has the parameters and attributes of `OptimalTreeRegressor`, and these.

    Parameters
    ----------
    class_weight : mapping or "balanced", optional
        Multiplies the weight of each row by that of its class, 1 if it is not listed. "balanced" gives every
        class the same total.
    min_weight_fraction_leaf : float
        The least share of the total weight in a leaf.

    Attributes
    ----------
    classes_ : ndarray

    Examples
    --------
    >>> X = np.random.default_rng(0).random((200, 10)) < 0.5
    >>> tree = OptimalTreeClassifier(max_depth=4).fit(X, X[:, 2] ^ X[:, 5])
    >>> tree.model_.size, tree.cost_, tree.is_optimal_
    (4, 0.0, True)
    """

    _ruled_columns = 64  # with more, the search for rules takes longer than that for a shallow tree

    def __init__(
        self,
        max_depth: int = 3,
        leaf_cost: float = 0,
        min_samples_leaf: int = 1,
        time_limit: float | None = None,
        *,
        class_weight: Any = None,
        min_weight_fraction_leaf: float = 0.0,
        n_jobs: int | None = None,
        executor: Any = None,
    ) -> None:
        super().__init__(max_depth, leaf_cost, min_samples_leaf, time_limit, n_jobs=n_jobs, executor=executor)
        self.class_weight = class_weight
        self.min_weight_fraction_leaf = min_weight_fraction_leaf

    def _weighted(self, data: Dataset) -> Dataset:
        if self.class_weight is None:
            return data
        try:
            factors = compute_class_weight(
                self.class_weight,
                classes=self.classes_,
                y=self.classes_[data.target],
                sample_weight=data.weights,
            )
        except ValueError as error:
            raise SubcubeError(str(error)) from error
        if not (np.isfinite(factors) & (factors >= 0)).all() or not factors.any():
            raise SubcubeError("Each class_weight must be finite and not negative, and one must be positive.")
        weights = factors[data.target] * (1.0 if data.weights is None else data.weights)
        return replace(data, weights=weights).take(weights > 0)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Give each class's share of the weight in each row's leaf."""
        bits = self._encode(X)
        return self.model_.probabilities(bits)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the heaviest class in each row's leaf."""
        bits = self._encode(X)
        return self.classes_.take(self.model_.choices(bits))
