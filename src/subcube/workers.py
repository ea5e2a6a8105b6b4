"""The one seam through which work is spread: local threads, or an executor that the user hands in."""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar

from subcube.errors import SubcubeError
from subcube.remote.job import IN_TASK, Job, ProcessJob, Work

T = TypeVar("T")

_WORTH_A_THREAD, _WORTH_A_TASK = 5e-4, 0.05  # seconds
_TASKS_A_SLOT = 8  # so that a slow worker, or the loss of one, holds up little


def _cores() -> int:
    # joblib tells each of its workers their share of the cores through this variable.
    if share := os.environ.get("NUMBA_NUM_THREADS"):
        return int(share)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def job_for(executor: Any) -> type[Job]:
    """Choose the kind of job that suits an executor."""
    # Neither module is imported for the check: if it is not loaded, the executor is not from it.
    dask, pools = sys.modules.get("distributed"), sys.modules.get("concurrent.futures.process")
    if dask and isinstance(executor, dask.Client | dask.cfexecutor.ClientExecutor):
        from subcube.remote.dask import DaskJob

        return DaskJob
    if not hasattr(executor, "submit") or isinstance(executor, type):
        raise SubcubeError(
            f"`executor` must be a Dask client or a concurrent.futures executor, not {executor!r}."
        )
    return ProcessJob if pools and isinstance(executor, pools.ProcessPoolExecutor) else Job


@dataclass(frozen=True)
class Workers:
    """Where independent tasks run. Inside a task of an executor, further tasks run one after another.

    Parameters
    ----------
    n_jobs : int, optional
        Local threads. None is every core that we may use; -1 is the same, -2 all but one, and so on.
    executor : optional
        A Dask client or a `concurrent.futures` executor, used in place of the local threads.

    Examples
    --------
    >>> with ThreadPoolExecutor(2) as pool:
    ...     Workers(executor=pool).map(pow, [1, 2, 3], 2)
    [1, 4, 9]
    """

    n_jobs: int | None = None
    executor: Any = None

    def __post_init__(self) -> None:
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise SubcubeError(
                f"n_jobs cannot be {self.n_jobs!r}: give a number of threads, or None for every core."
            )
        if self.executor is not None:
            job_for(self.executor)

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self.n_jobs,)  # an executor belongs to its process

    @property
    def count(self) -> int:
        """How many tasks run at once."""
        if IN_TASK.get():
            return 1
        if self.executor is not None:
            return job_for(self.executor).slots(self.executor)
        jobs = -1 if self.n_jobs is None else self.n_jobs
        return jobs if jobs > 0 else max(1, _cores() + 1 + jobs)

    def divide(self, seconds: float) -> "tuple[Workers, int]":
        """Say where to run work that takes one core `seconds`, and in how many equal tasks.

        Work that is done sooner than it is sent stays on the local threads.
        """
        if self.executor is not None and seconds >= 2 * _WORTH_A_TASK and not IN_TASK.get():
            slots, tasks = self.count, int(seconds / _WORTH_A_TASK)
            return self, min(tasks, slots * max(1, min(_TASKS_A_SLOT, tasks // slots // 4)))
        local = Workers(self.n_jobs)
        return local, min(local.count, 1 + int(seconds / _WORTH_A_THREAD))

    def map(self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> list[T]:
        """Return ``function(item, *shared)`` for each item, in order.

        `function` may run in another process, and again if that dies: define it at module level, and have
        it return its result without writing into `shared`, which goes to each worker once.
        """
        items = list(items)
        if len(items) <= 1 or IN_TASK.get() or (self.executor is None and self.count == 1):
            return [function(item, *shared) for item in items]
        if self.executor is None:
            with ThreadPoolExecutor(self.count) as pool:
                return list(pool.map(lambda item: function(item, *shared), items))
        job = job_for(self.executor)(self.executor, Work(function, shared))
        tasks = job.start(items)
        pending = set(tasks)
        try:
            while pending:
                for task in job.ended():
                    pending.remove(task)
                    job.result(task)
        finally:
            job.stop(pending)
        return [task.result().value for task in tasks]


SERIAL = Workers(1)
ALL_CORES = Workers()
