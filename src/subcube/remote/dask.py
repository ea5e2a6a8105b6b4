"""Jobs on a Dask cluster.

Shared data is not a dependency of the tasks. Dask would send them all to the worker that holds it, drop the
other copies between rounds, and fail them when that worker dies. A worker that lacks a part says so instead,
and the client delivers it.
"""

import asyncio
import logging
import math
import pickle
import time
import uuid
from collections.abc import Collection, Coroutine, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
import distributed
from distributed.utils import sync, thread_state

from subcube.errors import SubcubeError
from subcube.remote.job import Answer, Job, Lost, Task, Work
from subcube.remote.parcel import Parcel, keep
from subcube.remote.watch import Hung, give_up, warnings_kept, watched

log = logging.getLogger(__name__)

DESERTED_SECONDS = 300.0
"""How long to wait for new workers, once all have gone."""

_LOOK_SECONDS = 2.0
_GONE = "The Dask scheduler has gone, or has cancelled the work. Run again: a journal resumes where it ended."


@dataclass(frozen=True)
class _Lacking:
    worker: str
    parts: list[str]


@dataclass(frozen=True)
class _Done:
    answer: Answer
    warnings: list[str]


@dataclass(frozen=True)
class _Order:
    """One task, as a worker gets it. The scheduler never unpickles the item or the shared data."""

    name: str
    item: bytes
    parcel: Parcel
    ledger: str | None

    def __call__(self) -> _Done | _Lacking | Lost | Hung:
        worker, held = distributed.get_worker(), self.parcel.held()
        if parts := self.parcel.lacking(held):
            return _Lacking(worker.address, parts)
        if self.ledger and (threads := sync(worker.loop, self._sign, worker)):
            return Lost(threads == 1)
        context = dict(vars(thread_state))

        def call() -> _Done:
            vars(thread_state).update(context)  # so that the function can use `get_worker`
            with warnings_kept() as warnings:
                return _Done(work.answer(pickle.loads(self.item)), warnings)

        with self.parcel.opened(held) as work:
            try:
                return watched(call, work.timeout, self.name)
            except Hung as hung:
                return hung

    async def _sign(self, worker: Any) -> int:
        """Note on the scheduler that the call begins. Give the threads of a worker that began it before."""
        place = [self.ledger, self.name]
        before = await worker.scheduler.get_metadata(keys=place, default=0)
        await worker.scheduler.set_metadata(keys=place, value=worker.state.nthreads)
        return before


def _run(order: _Order) -> Any:
    return order()


def _client(executor: Any) -> tuple[Any, dict[str, Any]]:
    """Give the client, and the options that `Client.get_executor` was given."""
    client, options = getattr(executor, "_client", executor), getattr(executor, "_kwargs", {})
    if client.status != "running" or client.asynchronous:
        raise SubcubeError("The Dask client is closed, cut off or asynchronous. Give a running one.")
    return client, {name: value for name, value in options.items() if name != "pure"}


class DaskJob(Job):
    """Tasks on a Dask cluster, which runs again those of a worker that dies.

    Work that is `paid` for is not run again unasked, since it may be what killed the worker: it ends with
    `Lost`.
    """

    can_give_up = True

    def __init__(self, executor: Any, work: Work) -> None:
        super().__init__(executor, work)
        self.client, self._options = _client(executor)
        self._parcel, self._parts = Parcel.of(work, cloudpickle.dumps)
        self._ledger = f"subcube-{uuid.uuid4().hex}" if work.paid else None
        self._names: dict[Task, str] = {}
        self._deliveries: dict[str, asyncio.Task[float]] = {}
        self._looked, self._staffed, self._warned = time.monotonic(), math.inf, False

    @staticmethod
    def slots(executor: Any) -> int:
        """Count the threads of the workers; with none yet, ask for enough that an adaptive cluster grows."""
        try:
            return sum(_client(executor)[0].nthreads().values()) or Job.slots(None)
        except OSError as error:
            raise SubcubeError(_GONE) from error

    def ended(self, seconds: float = math.inf) -> Iterator[Task]:
        for task in super().ended(seconds):
            self._names.pop(task, None)
            self._looked = self._staffed = time.monotonic()
            yield task
        if time.monotonic() > self._looked + _LOOK_SECONDS:
            self._look()

    def withdraw(self, tasks: Collection[Task]) -> list[Task]:
        begun: dict[str, int] = {}
        if self._ledger and tasks and self.client.status == "running":
            with suppress(OSError):
                begun = self.client.get_metadata(self._ledger, None) or {}
        if not self._ledger:
            self.give_up(tasks, 0)
        return [task for task in tasks if self._names.get(task) in begun or not task.cancel()]

    def give_up(self, tasks: Collection[Task], seconds: float) -> None:
        if names := [self._names[task] for task in tasks if task in self._names]:
            sent = self._spawn(self._tell(names, seconds))
            with suppress(TimeoutError):  # a worker that is stuck would never reply
                sent.result(timeout=1)

    def close(self) -> None:
        if self._ledger and self.client.status == "running":
            with suppress(OSError):
                self.client.set_metadata(self._ledger, {})

    def _look(self) -> None:
        self._looked = time.monotonic()
        try:
            if self.client.status != "running":
                raise SubcubeError(_GONE)
            workers = self.client.nthreads()
        except OSError as error:
            raise SubcubeError(_GONE) from error
        if workers:
            self._staffed = self._looked
        elif self._looked > self._staffed + DESERTED_SECONDS:
            raise SubcubeError(
                f"The cluster has had no worker for {DESERTED_SECONDS:g} s. Start workers that are restarted "
                "when they die, as `dask worker` does, and run again: a journal resumes where it ended."
            )
        elif not self._warned:
            self._warned = True
            log.warning("The cluster has no workers. Waiting for one.")

    def _spawn(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self.client.loop.asyncio_loop)

    def _send(self, orders: list[_Order]) -> list[Any]:
        # Never by content, or a repeated measurement would be answered from the first.
        keys = [f"subcube-{uuid.uuid4().hex}" for _ in orders]
        return self.client.map(_run, orders, key=keys, pure=False, **self._options)

    def _submit(self, items: Sequence[Any]) -> list[Task]:
        _client(self.executor)
        self._looked = time.monotonic()
        self._staffed = self._looked if self._staffed < math.inf else math.inf
        orders = [_Order(uuid.uuid4().hex, cloudpickle.dumps(i), self._parcel, self._ledger) for i in items]
        tasks = [self._spawn(self._follow(*pair)) for pair in zip(orders, self._send(orders), strict=True)]
        self._names.update(zip(tasks, (order.name for order in orders), strict=True))
        return tasks

    async def _follow(self, order: _Order, future: Any) -> Answer:
        sent = time.monotonic()
        while True:
            try:
                outcome = await future
            except distributed.KilledWorker as error:
                # Dask also blames the tasks that only waited on those workers. The ledger knows better.
                if not self._ledger:
                    raise SubcubeError(
                        "Several workers died on the same task, most likely for lack of memory. Give each "
                        "more, or fewer threads."
                    ) from error
                outcome = None
            except CancelledError as error:
                raise SubcubeError(_GONE) from error
            finally:
                future.release()
            if isinstance(outcome, _Done):
                for warning in outcome.warnings:
                    log.warning("%s", warning)
                return outcome.answer
            if isinstance(outcome, Exception):
                raise outcome
            if isinstance(outcome, _Lacking):
                last = self._deliveries.get(outcome.worker)
                if last is None or (last.done() and last.result() < sent):
                    last = self._deliveries[outcome.worker] = asyncio.create_task(self._deliver(outcome))
                await asyncio.shield(last)
            sent, [future] = time.monotonic(), self._send([order])

    async def _deliver(self, lacking: _Lacking) -> float:
        parts = {name: bytes(self._parts[name]) for name in lacking.parts}
        await self.client.run(keep, parts, workers=[lacking.worker], on_error="ignore")
        return time.monotonic()

    async def _tell(self, names: list[str], seconds: float) -> None:
        with suppress(OSError, AttributeError):  # the latter from a client that has closed
            await self.client.run(give_up, names, seconds, on_error="ignore")
