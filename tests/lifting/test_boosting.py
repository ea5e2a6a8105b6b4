import numpy as np
import pytest

import subcube as sc
from benchmarks import lifting_tasks as tasks
from subcube.learners import KushilevitzMansour, LowDegree


class Unreliable:
    """Learns the function half of the time."""

    def learn(self, oracle, *, seed, workers):
        rng = np.random.default_rng(seed)
        assert not oracle.known, "a run saw the test, or another run's rows"
        oracle.ask(oracle.fresh(oracle.remaining, rng))
        return sc.Polynomial({(int(rng.integers(2)),): 1.0}, oracle.encoding)


def failures(learner):
    results = (sc.learn(lambda X: 2.0 * X[:, 0] - 1, 30, 200, learner, seed=seed) for seed in range(100))
    return sum(result.error > 0.1 for result in results)


def test_boosting_makes_failure_rare():
    assert failures(Unreliable()) > 35
    assert failures(sc.Boosted(Unreliable(), delta=0.05)) <= 5


@pytest.mark.parametrize(("delta", "failure", "runs"), [(0.5, 0.5, 2), (0.05, 0.5, 6), (0.05, 5 / 6, 21)])
def test_the_counts_meet_their_bounds(delta, failure, runs):
    boosted = sc.Boosted(Unreliable(), 0.1, delta, failure)
    assert boosted.runs == runs and failure**runs <= delta / 2 < failure ** (runs - 1)
    assert runs * 2 * np.exp(-2 * boosted.test_points * (0.1 / 20) ** 2) <= delta / 2  # Hoeffding


def test_a_boosted_learner_is_lifted_like_any_other():
    function, distribution = tasks.parity_per_leaf(0)
    X = distribution.sample(2000, 1)
    model = sc.learn(function, 30, 20_000, sc.Boosted(KushilevitzMansour()), distribution).model
    assert model.predict(X) == pytest.approx(function(X))
    y = X[:, 0] & X[:, 7]
    assert sc.LiftedClassifier(sc.Boosted(LowDegree(2), delta=0.5)).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("options", [{"learner": LowDegree}, {"eps": 0}, {"delta": 1}, {"failure": "often"}])
def test_bad_options_are_refused(options):
    with pytest.raises(sc.SubcubeError):
        sc.Boosted(**{"learner": LowDegree()} | options)
