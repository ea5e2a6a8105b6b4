"""`learn`: from a black box to a small model of it."""

from functools import partial
from typing import Any

from subcube.access.calls import Function
from subcube.access.domain import Inputs
from subcube.access.oracle import Oracle
from subcube.api.checked_run import learn_from
from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.learners.base import Learner
from subcube.learners.default import Adaptive
from subcube.models.base import Model
from subcube.models.result import Result
from subcube.options import whole_number
from subcube.workers import Workers


def learn(
    function: Function,
    inputs: Inputs,
    budget: int = 4096,
    learner: Learner | None = None,
    under: Any = None,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    batch_size: int = 256,
    repeats: int = 1,
    journal: PathLike | None = None,
    executor: Any = None,
    timeout: float | None = None,
) -> Result[Model]:
    """Learn a small model of a function by querying it.

    Parameters
    ----------
    function : callable
        Takes a batch ``(rows, inputs)`` and returns ``(rows,)`` numbers. NaN means that it has no value
        there. The batch holds booleans or, if `inputs` gives other levels, those levels as objects.
    inputs : int, list of names, or mapping of names to levels
    budget : int
        The most rows that `function` is given, those that measure the error included.
    learner : Learner, optional
        One of `subcube.learners`, or your own. The default adapts to the function.
    under : rows, sampler, TreeDistribution or Constraints, optional
        The inputs that really occur; by default all are equally likely. The learner is lifted to them, the
        model is a `Tree`, and the error is measured under them.
    seed : int
    time_limit : float, optional
        Seconds. A call of `function` that has begun is never cut short.
    batch_size : int
        The most rows in one call of `function`.
    repeats : int
        How often to measure each input, for noisy timings. Each counts as a query; the median is fitted.
    journal : path, optional
        A file that keeps every answer. The same call resumes from it, and a larger budget builds on it.
    executor : optional
        A Dask client or a `concurrent.futures` executor, for the calls of `function` and large searches.
    timeout : float, optional
        Seconds after which a query has failed. With one, each call of `function` has one row.

    Returns
    -------
    Result
        The model, the queries paid for, the error on points that were not fitted, and the status:
        "converged" only if the model reproduces the answers, the held-out ones too.

    Examples
    --------
    >>> result = learn(lambda X: 3.0 * (X[:, 2] ^ X[:, 17]) + X[:, 5], inputs=40)
    >>> result.status, result.queries < 400
    ('converged', True)
    >>> {term: round(value, 6) for term, value in result.model.terms.items()}
    {(): 2.0, (2, 17): -1.5, (5,): 0.5}
    """
    learner = Adaptive() if learner is None else learner
    if isinstance(learner, type) or not isinstance(learner, Learner):
        raise SubcubeError(
            "`learner` must be an object with a method `learn`, such as subcube.learners.Pursuit()."
        )
    seed = whole_number("seed", seed, 0)
    # The default repr holds an address, which would make every run look like another one.
    name = type(learner).__name__ if type(learner).__repr__ is object.__repr__ else repr(learner)
    connect = partial(
        Oracle,
        function,
        budget=budget,
        time_limit=time_limit,
        batch_size=batch_size,
        repeats=repeats,
        journal=journal,
        executor=executor,
        timeout=timeout,
    )
    run, workers = f"seed={seed} {name}", Workers(executor=executor)
    if under is not None:
        from subcube.api.learn_under import learn_under  # lifting is slow to import, and seldom wanted

        return learn_under(connect, inputs, budget, learner, under, run, seed, workers)
    with connect(inputs, run=run) as oracle:
        return learn_from(oracle, learner, seed=seed, workers=workers)
