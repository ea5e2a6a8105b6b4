"""Learning a black box under the inputs that really occur."""

from collections.abc import Callable
from dataclasses import replace
from hashlib import blake2b
from typing import Any

import numpy as np

from subcube.access.domain import Domain, Inputs
from subcube.access.oracle import Oracle
from subcube.api.checked_run import learn_from
from subcube.api.under import Under
from subcube.learners.base import Learner
from subcube.learners.default import Adaptive
from subcube.lifting.learner import Lifted, leaves_pool
from subcube.lifting.lookup import Lookup, denoises
from subcube.models.base import Model
from subcube.models.result import Result
from subcube.options import whole_number
from subcube.workers import Workers

_HELD_SHARE = 10  # one query in so many measures the error
_WORTH_REFITTING = 2500  # queries; with more, those held out are too small a share to matter


def learn_under(
    connect: Callable[..., Oracle],
    inputs: Inputs,
    budget: int,
    learner: Learner,
    given: Any,
    run: str,
    seed: int,
    workers: Workers,
) -> Result[Model]:
    """Do what `subcube.learn` does with `under`. ``connect(inputs, run=)`` makes the oracle."""
    under = Under(given, Domain(inputs).encoding, seed)
    domain = under.domain(inputs, whole_number("budget", budget))
    pool = blake2b(np.packbits(domain.pool).tobytes() + domain.counts.tobytes(), digest_size=6).hexdigest()
    with connect(domain, run=f"{run} under={pool}") as oracle:
        under.deadline = oracle.deadline
        free = leaves_pool(learner, budget // oracle.repeats, under.distribution, under.uniform)
        lifted = Lifted(learner, under.sketch, under.distribution() if free else None)
        if free:
            domain.size = max(domain.size, under.support())
        # A journal may hold rows from elsewhere, which leave no fewer of these to ask about.
        domain.size += oracle.known - int(
            np.count_nonzero(domain.allows(oracle.history()[0]) if free else ~oracle.is_new(domain.pool))
        )
        result = learn_from(
            oracle, lifted, seed=seed, workers=workers, held_share=None if free else _HELD_SHARE
        )
        if free or result.status != "budget" or not result.held_out or oracle.known > _WORTH_REFITTING:
            return result
        # Queries are dear here, so those that measured the error are fitted too, as a table's rows are.
        model = lifted.fit(data := oracle.dataset(), seed, workers, oracle.deadline)
        complete = under.allows is not None and oracle.known == domain.size >= under.support()
        if complete and isinstance(learner, Adaptive) and not denoises(model, data):
            return learn_from(oracle, Lookup(), seed=seed, workers=workers)
        return replace(result, model=model.with_summary(result.model.summary))
