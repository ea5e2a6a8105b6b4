"""The one seam through which work is spread: local threads, or an executor that the user hands in."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from subcube.errors import SubcubeError

T = TypeVar("T")


def _cores() -> int:
    # joblib tells each of its workers their share of the cores through this variable.
    if share := os.environ.get("NUMBA_NUM_THREADS"):
        return int(share)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """Where independent tasks run.

    Parameters
    ----------
    n_jobs : int, optional
        Local threads. None is every core that we may use; -1 is the same, -2 all but one, and so on.
    executor : optional
        A `concurrent.futures` executor, used in place of the local threads.
    """

    n_jobs: int | None = None
    executor: Any = None

    def __post_init__(self) -> None:
        if self.n_jobs == 0:
            raise SubcubeError("n_jobs cannot be 0: give a number of threads, or None for every core.")

    @property
    def count(self) -> int:
        """How many tasks run at once."""
        jobs = -1 if self.n_jobs is None else self.n_jobs
        return jobs if jobs > 0 else max(1, _cores() + 1 + jobs)

    def map(self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> list[T]:
        """Return ``function(item, *shared)`` for each item, in order.

        `function` may run in another process: define it at module level, and have it return its
        result without writing into `shared`.
        """
        items = list(items)
        if self.executor is not None:
            return [task.result() for task in [self.executor.submit(function, i, *shared) for i in items]]
        if min(self.count, len(items)) <= 1:
            return [function(item, *shared) for item in items]
        with ThreadPoolExecutor(self.count) as pool:
            return list(pool.map(lambda item: function(item, *shared), items))


SERIAL = Workers(1)
ALL_CORES = Workers()
