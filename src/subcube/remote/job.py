"""One function and its shared data on a `concurrent.futures` executor."""

import math
import pickle
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from subcube.errors import SubcubeError
from subcube.remote.parcel import Parcel
from subcube.remote.watch import watched

IN_TASK = ContextVar("in_task", default=False)
"""Whether this code runs as a task. One that waited for further tasks could leave them no thread."""

_TICK = 0.5  # seconds between looks at the clock and the workers
_ASSUMED_SLOTS = 32


class Lost(Exception):
    """The worker died during a call. The argument tells whether it could run no other at the time."""


@dataclass(frozen=True)
class Answer:
    """What a call returned, and the seconds that it took."""

    value: Any
    seconds: float


Task = Future[Answer]


@dataclass(frozen=True)
class Work:
    """``function(item, *shared)``, given up on after `timeout` seconds. Queries are `paid` for."""

    function: Callable[..., Any]
    shared: tuple[Any, ...] = ()
    timeout: float = math.inf
    paid: bool = False

    def answer(self, item: Any) -> Answer:
        """Make the call in this thread, however long it takes."""
        started, outside = time.perf_counter(), IN_TASK.set(True)
        try:
            return Answer(self.function(item, *self.shared), time.perf_counter() - started)
        finally:
            IN_TASK.reset(outside)

    def __call__(self, item: Any) -> Answer:
        if self.timeout == math.inf:
            return self.answer(item)
        return watched(partial(self.answer, item), self.timeout)


class Job:
    """Starts tasks, and hands them back as they end."""

    can_give_up = False

    def __init__(self, executor: Any, work: Work) -> None:
        self.executor, self.work = executor, work
        self._ended: SimpleQueue[Task] = SimpleQueue()

    @staticmethod
    def slots(executor: Any) -> int:
        """Count the tasks that run at once."""
        return getattr(executor, "_max_workers", _ASSUMED_SLOTS)

    def start(self, items: Sequence[Any], brief: bool = False) -> list[Task]:
        """Start one task for each item. If all should end within seconds, they may travel together."""
        tasks = self._submit(items, brief)
        for task in tasks:
            task.add_done_callback(self._ended.put)
        return tasks

    def ended(self, seconds: float = math.inf) -> Iterator[Task]:
        """Yield the tasks that have ended since the last call, waiting a moment if there is none."""
        try:
            yield self._ended.get(timeout=max(0, min(seconds, _TICK)))
            while True:
                yield self._ended.get_nowait()
        except Empty:
            return

    def result(self, task: Task) -> Answer:
        """Give the answer of a task that has ended, or raise its error."""
        try:
            return task.result()
        except BrokenExecutor as error:
            raise SubcubeError(
                f"The executor is broken ({error}). Run again on a new one, or on Dask, which replaces "
                "workers that die."
            ) from error

    def withdraw(self, tasks: Collection[Task]) -> list[Task]:
        """Cancel the tasks that have not begun, and list the others."""
        return [task for task in tasks if not task.cancel()]

    def give_up(self, seconds: float, most: int) -> None:
        """End, with `Hung`, the `most` oldest tasks of each worker that have run for `seconds`."""

    def stop(self, tasks: Collection[Task]) -> None:
        """Cancel the tasks, and end those that have begun if this executor allows it."""
        self.withdraw(tasks)

    def close(self) -> None:
        """Tidy up after a round of tasks. More may follow."""

    def _submit(self, items: Sequence[Any], brief: bool) -> list[Task]:
        return [self.executor.submit(self.work, item) for item in items]


class ProcessJob(Job):
    """The pool's processes are on this machine, so each reads the shared data from a private folder, once."""

    def __init__(self, executor: Any, work: Work) -> None:
        super().__init__(executor, work)
        self._parcel, parts = Parcel.of(work, pickle.dumps)
        self._folder = tempfile.mkdtemp(prefix="subcube-")
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        for name, part in parts.items():
            Path(self._folder, name).write_bytes(part)

    def _submit(self, items: Sequence[Any], brief: bool) -> list[Task]:
        return [self.executor.submit(_from_folder, item, self._parcel, self._folder) for item in items]


def _from_folder(item: Any, parcel: Parcel, folder: str) -> Answer:
    held = parcel.held()
    with parcel.opened(
        held | {name: Path(folder, name).read_bytes() for name in parcel.lacking(held)}
    ) as work:
        return work(item)
