"""Calling the user's function: batches, an executor, and a check of what comes back."""

import time
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.access.domain import Domain, Rows
from subcube.errors import SubcubeError

Function = Callable[[Any], Any]
Keep = Callable[[Rows, NDArray[np.float64]], None]

_TASKS = 128  # an executor gets about this many batches at a time, so that all of its workers have some


def _numbers(answer: Any, count: int) -> NDArray[np.float64]:
    expected = f"The function must return {count} numbers, one per row, with the shape ({count},)"
    try:
        values = np.asarray(answer)
        if values.dtype.kind in "cmMSUV":
            raise TypeError(f"its values have the type {values.dtype}")
        values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise SubcubeError(f"{expected}, but {error}.") from error
    if values.shape != (count,):
        raise SubcubeError(f"{expected}, but it returned {'None' if answer is None else values.shape}.")
    return np.where(np.isfinite(values), values, np.nan)


@dataclass
class Caller:
    """Runs a function on rows, and hands over each batch of answers as soon as it is in."""

    function: Function
    domain: Domain
    batch_size: int
    executor: Any = None
    _pace: float = field(default=np.inf, init=False)  # seconds per row, once that is known

    def call(self, rows: Rows, keep: Keep, deadline: float) -> None:
        """Ask about `rows`, starting no batch after the `deadline`."""
        if self.executor is not None:
            return self._spread(rows, keep, deadline)
        while len(rows) and (left := deadline - (started := time.monotonic())) > 0:
            # A batch cannot be interrupted, so it is sized to take half of the time that is left.
            size = (
                self.batch_size if left == np.inf else int(np.clip(left / 2 / self._pace, 1, self.batch_size))
            )
            batch, rows = rows[:size], rows[size:]
            keep(batch, _numbers(self.function(self.domain.raw(batch)), len(batch)))
            self._pace = max(1e-9, (time.monotonic() - started) / len(batch))

    def _spread(self, rows: Rows, keep: Keep, deadline: float) -> None:
        if time.monotonic() >= deadline:
            return
        size = int(np.clip(len(rows) // _TASKS, 1, self.batch_size))
        pending: dict[Future[Any], Rows] = {}

        def collect(task: Future[Any]) -> None:
            batch = pending.pop(task)
            keep(batch, _numbers(task.result(), len(batch)))

        try:
            for first in range(0, len(rows), size):
                batch = rows[first : first + size]
                pending[self.executor.submit(self.function, self.domain.raw(batch))] = batch
            for task in as_completed(pending, None if deadline == np.inf else deadline - time.monotonic()):
                collect(task)
        except BaseException as stop:
            started = [task for task in pending if not task.cancel()]
            # Batches that have started are paid for: wait for them, unless the user wants out now.
            finishing = as_completed(started) if isinstance(stop, Exception) else filter(Future.done, started)
            for task in finishing:
                if task.exception() is None:
                    collect(task)
            if not (isinstance(stop, TimeoutError) and time.monotonic() >= deadline):
                raise
