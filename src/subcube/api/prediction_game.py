"""One prediction of a fitted estimator, as a function of which features are known."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike

from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats
from subcube.models.bits import as_bools
from subcube.options import whole_number

_CELLS = 2**22  # handed to the estimator at once


def _dense(rows: Any) -> Any:
    return rows.toarray() if hasattr(rows, "toarray") else rows


class PredictionGame:
    """The mean prediction when present features come from `row`, and absent ones from the background.

    Parameters
    ----------
    estimator : object
        Fitted, with scikit-learn's methods; a pipeline will do. Of a classifier without `predict_proba`,
        such as an SVM, the game explains `decision_function`.
    row : sequence, mapping or one row of a data frame
    background : array or data frame
        Typical rows, in the form that the estimator takes.
    label : optional
        The class whose probability is explained. By default, the likeliest at `row`.
    samples : int
        The most background rows to use. They are drawn once, so the game has no noise.
    seed : int

    Attributes
    ----------
    inputs : list of str
        The features' names, for `subcube.explain`.

    Examples
    --------
    >>> import subcube as sc
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.array([[0.0, 0.0], [2.0, 0.0], [1.0, 3.0]])
    >>> game = PredictionGame(LinearRegression().fit(X, X @ [5, 1]), row=[3.0, 0.0], background=X)
    >>> [round(value, 6) for value in sc.explain(game, game.inputs).values()]
    [10.0, -1.0]
    """

    def __init__(
        self,
        estimator: Any,
        row: Any,
        background: Any,
        *,
        label: Any = None,
        samples: int = 100,
        seed: int = 0,
    ) -> None:
        if not hasattr(estimator, "predict"):
            raise SubcubeError("`estimator` must be a fitted model with a method `predict`.")
        table: Any = nw.from_native(background, eager_only=True, pass_through=True)
        self._framed = isinstance(table, nw.DataFrame)
        if self._framed:
            # The frame may still hold the target, or have its columns in another order.
            fitted = list(getattr(estimator, "feature_names_in_", ()))
            table = table.select(fitted) if fitted and set(fitted) <= set(table.columns) else table
        else:
            table = np.atleast_2d(_dense(table))
        if len(table.shape) != 2 or not all(table.shape) or np.ndim(background) == 0:
            raise SubcubeError("`background` must be an array or a data frame, with one row or more.")
        self._columns = list(table.columns) if self._framed else [f"x{i}" for i in range(table.shape[1])]
        self.inputs = list(map(str, self._columns))
        kept = np.random.default_rng(seed).permutation(len(table))[: whole_number("samples", samples)]
        self.estimator, self._row = estimator, self._values(_dense(row))
        self._background = table[np.sort(kept)].to_native() if self._framed else table[np.sort(kept)]
        self.label = self._position = None
        if hasattr(estimator, "classes_") or hasattr(estimator, "predict_proba"):
            chances = self._scores(self._mixed(np.ones((1, len(self.inputs)), bool)))[0]
            classes = np.asarray(estimator.classes_).tolist()
            if label is not None and label not in classes:
                raise SubcubeError(f"The estimator has no class {label!r}; its classes are {classes}.")
            self._position = int(np.argmax(chances)) if label is None else classes.index(label)
            self.label = classes[self._position]
        elif label is not None:
            raise SubcubeError("`label` is for classifiers, and this estimator has no `classes_`.")

    def _scores(self, X: Any) -> Any:
        """Give a column for each class."""
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(X)
        if not hasattr(self.estimator, "decision_function"):
            raise SubcubeError(
                "To explain a class, the estimator needs `predict_proba` or `decision_function`."
            )
        scores = self.estimator.decision_function(X)
        return np.c_[-scores, scores] if scores.ndim == 1 else scores

    def _values(self, row: Any) -> list[Any]:
        frame = nw.from_native(row, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame) and len(frame) == 1:
            row = dict(zip(frame.columns, frame.row(0), strict=True))
        elif hasattr(row, "to_dict") and np.ndim(row) == 1:  # a row of a pandas frame
            row = row.to_dict()
        if isinstance(row, Mapping) and self._framed:
            if absent := [name for name in self._columns if name not in row]:
                raise SubcubeError(f"`row` lacks the feature {absent[0]!r}.")
            return [row[name] for name in self._columns]
        values = np.array(list(row.values()) if isinstance(row, Mapping) else row, object).ravel().tolist()
        if len(values) != len(self._columns):
            raise SubcubeError(
                f"`row` must be one row of {len(self._columns)} features, not {len(values)} values."
            )
        return values

    def _mixed(self, coalitions: Any) -> Any:
        count = len(self._background)
        present, others = np.repeat(coalitions, count, axis=0), np.tile(np.arange(count), len(coalitions))
        if not self._framed:
            row = np.array(self._row, object if self._background.dtype == object else None)
            return np.where(present, row, self._background[others])
        frame = nw.maybe_reset_index(nw.from_native(self._background, eager_only=True)[others])
        columns = []
        for name, value, on in zip(self._columns, self._row, present.T, strict=True):
            column = frame.get_column(name)
            if column.dtype.is_integer() and isinstance(value, float):
                column, value = (
                    (column, int(value)) if value.is_integer() else (column.cast(nw.Float64), value)
                )
            columns.append(column.scatter(np.flatnonzero(on), value) if on.any() else column)
        return frame.select(columns).to_native()

    def __call__(self, coalitions: ArrayLike) -> Floats:
        """Give the value of each row of flags."""
        flags = as_bools(coalitions)
        if flags.shape[1] != len(self.inputs):
            raise SubcubeError(f"The game has {len(self.inputs)} inputs, not {flags.shape[1]}.")
        step, means = max(1, _CELLS // (len(self._background) * len(self.inputs))), [np.empty(0)]
        for first in range(0, len(flags), step):
            X = self._mixed(flags[first : first + step])
            numbers = self._position is None
            outputs = self.estimator.predict(X) if numbers else self._scores(X)[:, self._position]
            if np.size(outputs) != len(X):
                raise SubcubeError("The estimator has several outputs. Explain one at a time.")
            means.append(np.asarray(outputs, np.float64).reshape(-1, len(self._background)).mean(axis=1))
        return np.concatenate(means)
