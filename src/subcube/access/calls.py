"""Calling the user's function: batches, an executor, and a check of what comes back."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.access.domain import Domain, Rows
from subcube.access.spread import Spreader
from subcube.errors import SubcubeError

Function = Callable[[Any], Any]
Keep = Callable[[Rows, NDArray[np.float64]], None]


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
    timeout: float | None = None
    _pace: float = field(default=np.inf, init=False)  # seconds per row, once that is known

    def __post_init__(self) -> None:
        if self.executor is None and (self.timeout or np.inf) < np.inf:
            self.executor = ThreadPoolExecutor(1)
        if self.executor is not None:
            self._spreader = Spreader(
                self.function, self.domain, self.batch_size, self.executor, self.timeout
            )

    def call(self, rows: Rows, keep: Keep, deadline: float) -> None:
        """Ask about `rows`, starting no batch after the `deadline`."""

        def take(batch: Rows, answer: Any) -> bool:
            keep(batch, values := _numbers(answer, len(batch)))
            return not np.isnan(values).all()

        if self.executor is not None:
            return self._spreader.call(rows, take, deadline)
        while len(rows) and (left := deadline - (started := time.monotonic())) > 0:
            # A batch cannot be interrupted, so it is sized to take half of the time that is left.
            size = (
                self.batch_size if left == np.inf else int(np.clip(left / 2 / self._pace, 1, self.batch_size))
            )
            batch, rows = rows[:size], rows[size:]
            take(batch, self.function(self.domain.raw(batch)))
            self._pace = max(1e-9, (time.monotonic() - started) / len(batch))
