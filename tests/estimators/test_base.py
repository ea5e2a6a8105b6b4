import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.estimator_checks import parametrize_with_checks

from subcube.estimators.base import TableEstimator
from subcube.models.polynomial import Polynomial


class Ridge(TableEstimator):
    """The least that an estimator on the base can be."""

    def fit(self, X, y, sample_weight=None):
        data = self.data_ = self._dataset(X, y, sample_weight)
        rows = np.c_[np.ones(data.bits.rows), data.bits.to_rows()]
        weighted = rows.T * (1 if data.weights is None else data.weights)
        target = data.target if data.classes is None else np.eye(len(data.classes))[data.target]
        self.coef_ = np.linalg.solve(weighted @ rows + np.eye(len(weighted)), weighted @ target)
        self.model_ = Polynomial({}, data.encoding)
        return self

    def _scores(self, X):
        return self._encode(X).to_rows() @ self.coef_[1:] + self.coef_[0]


class Regressor(RegressorMixin, Ridge):
    def predict(self, X):
        return self._scores(X)


class Classifier(ClassifierMixin, Ridge):
    def predict(self, X):
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]


@parametrize_with_checks([Regressor(), Classifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_mapping_of_columns_is_a_table(rng):
    from subcube import OptimalTreeRegressor

    columns = {name: rng.random(40) < 0.5 for name in "abc"}
    fitted = OptimalTreeRegressor().fit(columns, 2.0 * columns["a"])
    assert fitted.score(dict(reversed(columns.items())), 2.0 * columns["a"]) == 1
