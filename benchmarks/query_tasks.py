"""Black boxes that are not polynomials: a classifier's game, and a decision tree with flipped labels."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from benchmarks.tasks import noisy

Function = Callable[[Any], Any]


@cache
def _classifier(name: str) -> tuple[Any, Any, Any, Any]:
    import lightgbm
    from sklearn import datasets, model_selection

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    train, test, labels, truth = model_selection.train_test_split(X, y, random_state=0)
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, random_state=0).fit(train, labels)
    return model, train.mean(axis=0), test, truth


def game(name: str, seed: int) -> tuple[Function, int]:
    """Give a classifier's probability of one row's true class, with absent features at their mean."""
    model, means, test, truth = _classifier(name)
    row = np.random.default_rng(seed).integers(len(test))
    return lambda X: model.predict_proba(np.where(X, test[row], means))[:, truth[row]], len(means)


def decision_tree(n: int, depth: int, seed: int) -> Function:
    """Draw a complete tree that repeats no input on a path; sibling leaves are -1 and +1."""
    rng = np.random.default_rng([seed, n, depth])

    def grow(unused: list[int], left: int) -> Function:
        tested = unused[rng.integers(len(unused))]
        if left == 1:
            sign = rng.choice([-1.0, 1.0])
            return lambda X: np.where(X[:, tested], sign, -sign)
        off, on = (grow([i for i in unused if i != tested], left - 1) for _ in range(2))
        return lambda X: np.where(X[:, tested], on(X), off(X))

    return grow(list(range(n)), depth)


def flipped(clean: Function, n: int, seed: int, region: bool) -> Function:
    """Negate a tenth of the answers: at random, or all those nearest to one point in 13 of the inputs."""
    if not region:
        return noisy(clean, seed, flips=0.1)
    rng = np.random.default_rng([seed, 13])
    inputs, centre, weights = rng.choice(n, 13, replace=False), rng.random(13) < 0.5, rng.uniform(1, 2, 13)
    radius = np.quantile((rng.random((100_000, 13)) < 0.5) @ weights, 0.1)
    return lambda X: np.where((X[:, inputs] != centre) @ weights < radius, -1, 1) * clean(X)
