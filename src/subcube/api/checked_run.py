"""One run of a learner: keep back queries for a check, spend the rest, and judge the model."""

import logging
import math
import time

import numpy as np

from subcube.access.domain import Rows
from subcube.access.oracle import Oracle
from subcube.errors import SubcubeError
from subcube.learners import verdict
from subcube.learners.base import Learner, answered
from subcube.models.base import Model, Summary
from subcube.models.bits import BitMatrix
from subcube.models.result import Result, Status
from subcube.workers import Workers

log = logging.getLogger(__name__)

_LEAST_EVIDENCE = 16  # held-out points without which no model counts as converged
_MOST_HELD_OUT = 1024


def learn_from(
    oracle: Oracle, learner: Learner, *, seed: int, workers: Workers, held_share: int | None = None
) -> Result[Model]:
    """Run `learner` on `oracle`, and check its model on rows that it did not see.

    With `held_share`, at most one row in so many is kept back, even if the budget covers every row.
    """
    rng = np.random.default_rng([seed, 1])
    late = oracle.partway(0.7)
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
    drawn = oracle.fresh(wanted - len(hidden), rng)
    oracle.share(len(drawn), deadline=oracle.partway(1 / 8)).ask(drawn)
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
