"""Queries on an executor, and what becomes of those that hang or kill their worker."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from subcube.access.domain import Domain, Rows
from subcube.remote.job import Lost, Task, Work
from subcube.remote.watch import Hung
from subcube.workers import job_for

log = logging.getLogger(__name__)

PATIENCE = 30.0
"""The fewest seconds after which a call on a cluster counts as hung, if no timeout says otherwise."""

_TIMES_THE_SLOWEST = 50
_MOST_AVERAGED = 5  # rows, since a call of one may take as long as a call of many
_WAVES, _LEAST_TASKS = 4, 32
_BRIEF = 2.0  # seconds, below which a round is sent in as few tasks as will fill the workers
_SHOWN = 3

Take = Callable[[Rows, Any], bool]
"""Checks and keeps the answer to a batch, and tells whether it holds any value."""


class Spreader:
    """Asks about rows side by side, and hands over each batch of answers as soon as it is in.

    The rows of a batch that is lost or hangs are asked again singly. A row fails if it hangs by itself, or
    is lost again on a worker that runs nothing else. So no other row is blamed, and the answers are those
    of a function that returns NaN there.
    """

    def __init__(
        self, function: Any, domain: Domain, batch_size: int, executor: Any, timeout: float | None
    ) -> None:
        self.domain, self.executor = domain, executor
        self.job = job_for(executor)(executor, Work(function, (), timeout or math.inf, paid=True))
        self.batch_size = batch_size if self.job.work.timeout == math.inf else 1
        self._judges = timeout is None and self.job.can_give_up
        self._slowest, self._answered, self._hung, self._failed = 0.0, 0, 0, 0
        self._seconds, self._looked, self._warned = 0.0, 0.0, False

    def call(self, rows: Rows, take: Take, deadline: float) -> None:
        """Ask about `rows`, starting no batch after the `deadline`."""
        if not len(rows):
            return
        slots = self.job.slots(self.executor)
        brief = self._answered > 0 and self._seconds / self._answered * -(-len(rows) // slots) < _BRIEF
        # Several waves even out slow calls, and put answers on record sooner.
        tasks = max(1 if brief else max(_WAVES * slots, _LEAST_TASKS), -(-len(rows) // self.batch_size))
        batches = np.array_split(rows, min(len(rows), slots * -(-tasks // slots)))
        try:
            again = self._round(batches, take, deadline, 0, brief)
            for row in self._round([row[None] for batch in again for row in batch], take, deadline, 1):
                self._round([row], take, deadline, 2)
        finally:
            self.job.close()

    def _round(
        self, batches: list[Rows], take: Take, deadline: float, losses: int, brief: bool = False
    ) -> list[Rows]:
        """Run batches that have each been lost `losses` times, and list those to try again."""
        if not batches or time.monotonic() >= deadline:
            return []
        pending = dict(zip(self.job.start(list(map(self.domain.raw, batches)), brief), batches, strict=True))
        again: list[Rows] = []
        errors: list[Exception] = []
        closing, self._looked = False, time.monotonic()
        heard = self._looked

        def collect(task: Task) -> None:
            batch = pending.pop(task)
            try:
                answer = self.job.result(task)
                if take(batch, answer.value):
                    self._slowest = max(self._slowest, answer.seconds / min(len(batch), _MOST_AVERAGED))
                    self._seconds, self._answered = (
                        self._seconds + answer.seconds,
                        self._answered + len(batch),
                    )
            except (Hung, Lost) as mishap:
                self._hung += isinstance(mishap, Hung)
                if reason := _verdict(mishap, len(batch), losses):
                    self._fail(batch, reason)
                    take(batch, np.full(1, np.nan))
                else:
                    again.append(batch)
            except Exception as error:
                errors.append(error)

        try:
            while pending:
                for task in self.job.ended(math.inf if closing else deadline - time.monotonic()):
                    if task in pending:
                        heard = time.monotonic()
                        collect(task)
                # Batches that have begun are paid for, so they are waited for even after an error.
                if not closing and (closing := bool(errors) or time.monotonic() >= deadline):
                    pending = {task: pending[task] for task in self.job.withdraw(pending)}
                self._watch(len(pending), heard, time.monotonic() >= deadline)
        except BaseException:
            for task in [task for task in pending if task.done()]:
                collect(task)
            self.job.stop(pending)
            raise
        if errors:
            raise errors[0]
        return again

    def _watch(self, pending: int, heard: float, late: bool) -> None:
        """Give up on calls that take far longer than any which gave a value."""
        now = time.monotonic()
        if not (self._judges and pending) or now < self._looked + 1:
            return
        self._looked = now
        limit = max(PATIENCE / 6 if late and self._answered else PATIENCE, _TIMES_THE_SLOWEST * self._slowest)
        # If many calls are that slow, they are more likely the black box's way than a fault.
        allowed = pending if late else bool(self._answered) * 2 + self._answered // 10 - self._hung
        if allowed > 0:
            self.job.give_up(limit, allowed)
        elif now > heard + limit and not self._warned:
            self._warned = True
            log.warning("No answer for %.0f s. If queries can hang, give a timeout.", now - heard)

    def _fail(self, row: Rows, reason: str) -> None:
        self._failed += 1
        if self._failed <= _SHOWN:
            log.warning("A query failed: %s. %s", reason, _described(row, self.domain))


def _verdict(mishap: Hung | Lost, rows: int, losses: int) -> str | None:
    """Say why a row has failed, or give None if it deserves another try."""
    if isinstance(mishap, Hung):
        return f"it hung, or needs a timeout of over {mishap.args[0]:.3g} s" if rows == 1 else None
    return "it killed its worker" if losses + mishap.args[0] >= 2 else None


def _described(row: Rows, domain: Domain) -> str:
    """Name the input in a batch of one row."""
    on = [domain.encoding.names[bit] for bit in np.flatnonzero(row)]
    return f"Its input: {', '.join(on[:40]) or 'all off'}{', ...' * (len(on) > 40)}."
