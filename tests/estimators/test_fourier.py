import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import subcube as sc
from subcube.models.link import sigmoid


@parametrize_with_checks([sc.FourierRegressor(), sc.FourierClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline(rng):
    X = rng.random((200, 6)) < 0.5
    pipeline = make_pipeline(StandardScaler(), sc.FourierRegressor())
    search = GridSearchCV(pipeline, {"fourierregressor__max_degree": [1, 2]}, cv=3).fit(X, X[:, 0] ^ X[:, 3])
    assert search.best_params_ == {"fourierregressor__max_degree": 2}
    assert search.best_score_ == pytest.approx(1)


def test_numbers_get_thresholds_and_categories_get_levels(rng):
    frame = pd.DataFrame(
        {"threads": rng.integers(1, 9, 400), "codec": rng.choice(["av1", "h264", "vp9"], 400)}
    )
    y = 10.0 * (frame.threads > 4) * (frame.codec == "vp9")
    fitted = sc.FourierRegressor().fit(frame, y)
    assert np.allclose(fitted.predict(frame[["codec", "threads"]]), y)
    assert "threads>4.5 * codec=vp9" in str(fitted.model_).replace(">4 ", ">4.5 ")


def test_three_classes_of_numeric_columns():
    assert cross_val_score(sc.FourierClassifier(), *load_iris(return_X_y=True), cv=3).mean() > 0.9


@pytest.mark.parametrize("rows", [600, 5000])
def test_probabilities_are_close_to_the_true_ones(rows, rng):
    errors, scores = [], []
    for _ in range(8):
        X = rng.random((rows, 20)) < 0.5
        truth = sigmoid(sc.Polynomial({(): -0.5, (0,): 1, (2,): 0.7, (0, 5): -1}, 20).predict(X))
        fitted = sc.FourierClassifier().fit(X, rng.random(rows) < truth)
        chances, deviations = fitted.predict_proba(X, return_std=True)
        errors.append(np.abs(chances[:, 1] - truth))
        scores.append(errors[-1] / deviations[:, 1])
    assert np.mean(errors) < 1.5 / np.sqrt(rows)
    assert 0.5 < np.mean(scores) < 1.2  # 0.8 for normal errors


def test_weights_decide_between_rows_that_disagree(rng):
    X = np.tile(rng.random((100, 5)) < 0.5, (2, 1))
    y = np.r_[X[:100, 0], X[:100, 1]]
    fitted = sc.FourierClassifier().fit(X, y, sample_weight=np.repeat([9, 1], 100))
    assert np.array_equal(fitted.predict(X), X[:, 0])


def test_labels_from_a_small_tree_are_reproduced_on_unseen_rows(rng):
    def label(X):
        return np.where(
            X[:, 0], np.where(X[:, 1], X[:, 2] ^ X[:, 3], X[:, 4] & X[:, 5]), X[:, 6] | X[:, 7] & X[:, 8]
        )

    X, fresh = rng.random((2, 600, 40)) < 0.5
    assert sc.FourierClassifier().fit(X, label(X)).score(fresh, label(fresh)) == 1
