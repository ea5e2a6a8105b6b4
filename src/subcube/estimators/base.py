"""What every scikit-learn estimator here shares: from (X, y, sample_weight) to a `Dataset`, and back."""

import copy
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from subcube.errors import SubcubeError
from subcube.models.binarize import binarize
from subcube.models.bits import BitMatrix
from subcube.models.cells import BadCell, as_numbers, finite, native
from subcube.models.dataset import Dataset
from subcube.models.frames import Columns, as_cells, as_matrix, is_frame
from subcube.models.rules import MAX_SEARCHED
from subcube.options import whole_number
from subcube.workers import Workers

log = logging.getLogger(__name__)


def seed_of(random_state: Any) -> int:
    """Turn a `random_state` into a seed. None is 0, so that a fit is repeatable by default."""
    if random_state is None or isinstance(random_state, int | np.integer):
        return whole_number("random_state", int(random_state or 0), 0)
    return int(check_random_state(random_state).randint(2**31))


def _is_table(X: Any) -> bool:
    """Tell named columns from a matrix. One of SciPy's sparse formats is a dictionary too."""
    return is_frame(X) or (isinstance(X, Mapping) and not hasattr(X, "toarray"))


def _weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    weights = np.asarray(sample_weight, np.float64)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise SubcubeError(f"sample_weight has the shape {weights.shape}, but there are {rows} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise SubcubeError("Each sample_weight must be finite and not negative.")
    if not weights.any():
        raise SubcubeError("Every sample_weight is zero. At least one weight must be positive.")
    return weights


class TableEstimator(BaseEstimator):
    """Base of the estimators. `fit` calls `_dataset` and sets `model_`; prediction calls `_encode`."""

    model_: Any
    _ruled_columns = MAX_SEARCHED  # the widest table in which to look for rules

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # An executor cannot be copied: a pickle goes without, and a clone shares it.
        state = super().__getstate__()
        return state | {"executor": None} if "executor" in state else state

    def __sklearn_clone__(self) -> Any:
        clone = BaseEstimator.__sklearn_clone__(copy.copy(self))
        return clone.set_params(executor=self.executor) if hasattr(self, "executor") else clone

    def _dataset(self, X: Any, y: Any = None, sample_weight: Any = None) -> Dataset:
        """Check and encode the training rows, leaving out those of weight 0.

        Sets `n_features_in_`, `feature_names_in_` and, for a classifier, `classes_`. Where the estimator
        needs no target, `y` is ignored and the dataset's is all zeros.
        """
        try:
            X = X if _is_table(X) else self._matrix(X)
            table = Columns(X)
            target = self._target(y, table.rows) if self.__sklearn_tags__().target_tags.required else None
        except ValueError as error:
            raise SubcubeError(str(error)) from error
        self.n_features_in_ = len(table)
        self.__dict__.pop("feature_names_in_", None)
        if table.names is not None:
            self.feature_names_in_ = np.array(table.names, object)

        weights, kept = None if sample_weight is None else _weights(sample_weight, table.rows), None
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            weights, target = weights[kept], None if target is None else target[kept]
            names = table.names
            X = as_matrix(X)[kept] if names is None else {n: table[i][kept] for i, n in enumerate(names)}
        classes = None
        if target is not None and is_classifier(self):
            self.classes_, target = np.unique(target, return_inverse=True)
            classes = native(self.classes_)
        try:
            workers = Workers(getattr(self, "n_jobs", None))
            encoding, bits = binarize(
                X, target, weights, rules=len(table) <= self._ruled_columns, workers=workers
            )
        except BadCell as error:
            name, row, problem = error.args
            raise BadCell(name, row if kept is None else int(kept[row]), problem) from None
        if encoding.set_aside:
            log.warning("Set aside %s.", encoding.set_aside)
        return Dataset(bits, np.zeros(bits.rows) if target is None else target, encoding, classes, weights)

    def _matrix(self, X: Any) -> NDArray[Any]:
        options: dict[str, Any] = {"dtype": None, "accept_sparse": True, "ensure_all_finite": False}
        return as_matrix(check_array(X, estimator=self, **options))

    def _target(self, y: Any, rows: int) -> NDArray[Any]:
        if y is None:
            raise SubcubeError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        target = column_or_1d(y, warn=True)
        if len(target) != rows:
            raise SubcubeError(f"X and y have inconsistent numbers of samples: {rows} and {len(target)}.")
        if not is_classifier(self):
            return finite("y", as_numbers("y", as_cells(target)).astype(np.float64, copy=False))
        if target.dtype == object and not all(isinstance(label, str) for label in target):
            if any(label is None or label != label for label in target):
                raise SubcubeError("y has empty or NaN labels. Leave out those rows.")
            if any(isinstance(label, str) for label in target):
                raise SubcubeError("y mixes text and numbers. Give labels of one type.")
        check_classification_targets(finite("y", target))
        return target

    def _encode(self, X: Any) -> BitMatrix:
        """Encode rows for the fitted model. A data frame's columns are matched by name."""
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if not _is_table(X):
            X = as_matrix(X)
            if X.shape[1] != self.n_features_in_:
                raise SubcubeError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
        return self.model_.encoding.encode(X)
