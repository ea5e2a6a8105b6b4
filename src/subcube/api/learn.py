"""Learning a black box: keep back queries for a check, run a learner on the rest, and judge its model."""

import logging
import math
import time
from functools import partial
from typing import Any

import numpy as np

from subcube.access.calls import Function
from subcube.access.domain import Inputs, Rows
from subcube.access.oracle import Oracle, whole_number
from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.learners import verdict
from subcube.learners.base import Learner, answered
from subcube.learners.default import Adaptive
from subcube.models.base import Model, Summary
from subcube.models.bits import BitMatrix
from subcube.models.result import Result, Status
from subcube.workers import Workers

log = logging.getLogger(__name__)

_LEAST_EVIDENCE = 16  # held-out points without which no model counts as converged
_MOST_HELD_OUT = 1024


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
        from subcube.api.learn_under import learn_under  # it builds on this module

        return learn_under(connect, inputs, budget, learner, under, run, seed, workers)
    with connect(inputs, run=run) as oracle:
        return learn_from(oracle, learner, seed=seed, workers=workers)


def learn_from(
    oracle: Oracle, learner: Learner, *, seed: int, workers: Workers, held_share: int | None = None
) -> Result[Model]:
    """Run `learner` on `oracle`, and check its model on rows that it did not see.

    With `held_share`, at most one row in so many is kept back, even if the budget covers every row.
    """
    rng = np.random.default_rng([seed, 1])
    late = time.monotonic() + 0.7 * (oracle.deadline - time.monotonic())
    total = oracle.known + oracle.remaining
    wanted = min(2 * math.isqrt(total), total // (held_share or 5), _MOST_HELD_OUT)
    wanted *= total < oracle.domain.size or held_share is not None
    hidden = _hold_out_first(oracle, wanted, rng)
    while True:
        before = oracle.known
        share = oracle.share(oracle.remaining - max(0, wanted - len(hidden)), without=hidden)
        model = learner.learn(share, seed=seed, workers=workers)
        if not isinstance(model, Model) or model.inputs != oracle.inputs:
            raise SubcubeError("A learner must return a subcube model with the oracle's encoding.")
        count = wanted - (oracle.known - share.known)
        # A model that may pass leaves the verdict the queries that it will want.
        if verdict.fits(model, share) and oracle.domain.is_cube:
            count = min(count, max(oracle.remaining - verdict.EXTREMES, _LEAST_EVIDENCE))
        elif verdict.fits(model, share):
            count = max(count, _LEAST_EVIDENCE)
        elif wanted >= verdict.PROBES + 2 * _LEAST_EVIDENCE and verdict.suspects_outliers(model, share):
            count = min(count, oracle.remaining - verdict.PROBES)
        oracle.ask(oracle.fresh(count, rng))
        result = _judge(model, oracle, share, late)
        # A learner that stopped early on a fit which the check refutes goes on, knowing the check's rows.
        if result.status != "budget" or oracle.remaining <= 2 * wanted or not verdict.fits(model, share):
            break
        if oracle.known == before:
            break
        hidden = hidden[:0]
    if result.failed:
        log.warning("%s of %s queries gave no value.", f"{result.failed:,}", f"{result.queries:,}")
    return result


def _hold_out_first(oracle: Oracle, wanted: int, rng: np.random.Generator) -> Rows:
    """Set rows aside before the learner runs, if time or budget may be short afterwards."""
    rows, _ = oracle.history()
    hidden = rows[len(rows) - max(0, wanted - oracle.remaining) :]
    if oracle.deadline == np.inf:
        return hidden
    now = time.monotonic()
    drawn = oracle.fresh(wanted - len(hidden), rng)
    oracle.share(len(drawn), deadline=now + (oracle.deadline - now) / 8).ask(drawn)
    return np.vstack([hidden, drawn[~oracle.is_new(drawn)]])


def _judge(model: Model, oracle: Oracle, fitted: Oracle, late: float) -> Result[Model]:
    answered(oracle)
    rows, values = oracle.history()
    # Once every input has been asked about, the error over all of them is the true error.
    complete = fitted.known == oracle.domain.size
    held = (fitted.is_new(rows) | complete) & ~np.isnan(values)
    predicted = model.evaluate(BitMatrix.from_rows(rows[held]))
    metric, error = verdict.error(predicted, values[held], values)
    # Learners stop asking ahead of the deadline, so as to have time to fit.
    status: Status = "time" if oracle.expired or (oracle.remaining and time.monotonic() > late) else "budget"
    if (oracle.known == oracle.domain.size or held.sum() >= _LEAST_EVIDENCE) and verdict.explains(
        model, oracle
    ):
        status = "converged"
    summary = Summary(
        "output",
        fitted.known,
        int(held.sum()),
        metric,
        error if np.isfinite(error) else None,
        measured=tuple(values[held][:_MOST_HELD_OUT].tolist()),
        predicted=tuple(predicted[:_MOST_HELD_OUT].tolist()),
    )
    return Result(
        model.with_summary(summary), oracle.queries, status, error, metric, summary.held_out, oracle.failed
    )
