"""The best input of a lifted model can occur, even where no split helps to predict."""

import numpy as np
import pytest

import subcube as sc
from tests import naive

pytest.importorskip("oxidd")

VALID = sc.Constraints("x0 and x1 -> not x2; x3 xor x4; x5 -> x6 or x7", 10)
ROWS = naive.cube(10)[VALID.contains(naive.cube(10))]
UNDER = {
    "constraints": lambda: VALID,
    "distribution": lambda: sc.decompose(VALID).model,
    "list": lambda: ROWS,
    "sample": lambda: VALID.sample(3000, 0),
    "sampler": lambda: VALID.__call__,
}


def function(X):
    return X @ np.array([1, 2, 3, 1, 2, 3, -1, -2, 1, 1.0])


@pytest.mark.parametrize("kind", UNDER)
@pytest.mark.parametrize("source", ["queries", "table"])
def test_optimize_stays_in_the_support(kind, source, tmp_path):
    if source == "queries":
        model = sc.learn(function, 10, budget=80, under=UNDER[kind]()).model
    else:
        X = VALID.sample(80, 1)
        model = sc.LiftedRegressor(under=UNDER[kind]()).fit(X, function(X)).model_
    model.save(tmp_path / "model.json")
    best = sc.optimize(sc.load(tmp_path / "model.json")).input[None]
    assert VALID.contains(best)[0]
    assert function(best)[0] == function(ROWS).max()


@pytest.mark.parametrize("inputs", [3, 4, 7])
def test_once_every_valid_input_is_measured_the_model_is_exact(inputs, rng):
    valid, values = sc.Constraints("x0 -> x1", inputs), rng.normal(size=2**inputs)
    rows = naive.cube(inputs)[allowed := valid.contains(naive.cube(inputs))]
    result = sc.learn(lambda X: values[X @ 2 ** np.arange(inputs)[::-1]], inputs, budget=200, under=valid)
    assert (result.status, result.queries, result.error) == ("converged", valid.count, 0)
    assert result.model.predict(rows).tolist() == values[allowed].tolist()
    assert sc.optimize(result.model).value == values[allowed].max()
