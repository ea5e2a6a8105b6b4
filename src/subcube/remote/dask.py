"""Jobs on a Dask cluster: the client's side."""

import asyncio
import logging
import math
import pickle
import time
import uuid
from asyncio import run_coroutine_threadsafe
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from typing import Any

import cloudpickle
import distributed
from distributed.client import ClosedClientError

from subcube.errors import SubcubeError
from subcube.remote.job import Answer, Job, Task, Work
from subcube.remote.order import Lacking, Order
from subcube.remote.parcel import Parcel, keep
from subcube.remote.watch import give_up, stop

log = logging.getLogger(__name__)

DESERTED_SECONDS = 300.0
"""How long to wait for new workers, once all have gone."""

_LOOK_SECONDS = 2.0
_GONE = "The Dask scheduler has gone, or has cancelled the work. Run again: a journal resumes where it ended."


def _client(executor: Any) -> tuple[Any, dict[str, Any]]:
    """Give the client, and the options that `Client.get_executor` was given."""
    client, options = getattr(executor, "_client", executor), getattr(executor, "_kwargs", {})
    if client.status != "running" or client.asynchronous:
        raise SubcubeError("The Dask client is closed, cut off or asynchronous. Give a running one.")
    return client, {name: value for name, value in options.items() if name != "pure"}


def _threads(executor: Any) -> dict[str, int]:
    try:
        return _client(executor)[0].nthreads()
    except OSError as error:
        raise SubcubeError(_GONE) from error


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
        self._name = uuid.uuid4().hex
        self._ledger = f"subcube-{self._name}" if work.paid else None
        self._orders: dict[Task, tuple[str, Future[Any]]] = {}
        self._deliveries: dict[str, asyncio.Task[float]] = {}
        self._looked, self._staffed, self._warned = time.monotonic(), math.inf, False

    @staticmethod
    def slots(executor: Any) -> int:
        """Count the threads of the workers; with none yet, ask for enough that an adaptive cluster grows."""
        return sum(_threads(executor).values()) or Job.slots(None)

    def ended(self, seconds: float = math.inf) -> Iterator[Task]:
        for task in super().ended(seconds):
            self._orders.pop(task, None)
            self._looked = self._staffed = time.monotonic()
            yield task
        if time.monotonic() > self._looked + _LOOK_SECONDS:
            self._look()

    def withdraw(self, tasks: Collection[Task]) -> list[Task]:
        begun: dict[str, int] = {}
        if self._ledger and tasks and self.client.status == "running":
            with suppress(OSError):
                begun = self.client.get_metadata(self._ledger, None) or {}
        for name, followed in filter(None, map(self._orders.get, tasks)):
            if name not in begun:
                followed.cancel()
        return [task for task in tasks if not task.cancelled()]

    def give_up(self, seconds: float, most: int) -> None:
        self._tell(give_up, self._name, seconds, most)

    def stop(self, tasks: Collection[Task]) -> None:
        if tasks:
            for _, followed in filter(None, map(self._orders.get, tasks)):
                followed.cancel()
            self._tell(stop, self._name)
            self._name = uuid.uuid4().hex

    def _tell(self, *call: Any) -> None:
        if self.client.status == "running":
            with suppress(OSError):  # a worker that is stuck would never reply
                self.client.run(*call, on_error="ignore", callback_timeout=2)

    def close(self) -> None:
        if self._ledger and self.client.status == "running":
            with suppress(OSError):
                self.client.set_metadata(self._ledger, {})

    def _look(self) -> None:
        self._looked = time.monotonic()
        if self.client.status != "running":
            raise SubcubeError(_GONE)
        if _threads(self.executor):
            self._staffed = self._looked
        elif self._looked > self._staffed + DESERTED_SECONDS:
            raise SubcubeError(
                f"The cluster has had no worker for {DESERTED_SECONDS:g} s. Start workers that are restarted "
                "when they die, as `dask worker` does, and run again: a journal resumes where it ended."
            )
        elif not self._warned:
            self._warned = True
            log.warning("The cluster has no workers. Waiting for one.")

    def _send(self, orders: list[Order]) -> list[Any]:
        # Never named by content, or a repeated measurement would be answered from the first.
        keys = [f"subcube-{uuid.uuid4().hex}" for _ in orders]
        try:
            return self.client.map(Order.run, orders, key=keys, pure=False, **self._options)
        except ClosedClientError as error:
            raise SubcubeError(_GONE) from error

    def _submit(self, items: Sequence[Any], brief: bool) -> list[Task]:
        _client(self.executor)
        self._looked = time.monotonic()
        self._staffed = self._looked if self._staffed < math.inf else math.inf
        tasks = [Task() for _ in items]
        step = self._order_count(len(items), brief)
        pickled = list(map(cloudpickle.dumps, items))
        orders = [
            Order(uuid.uuid4().hex, self._name, pickled[k::step], self._parcel, self._ledger)
            for k in range(step)
        ]
        for k, (order, future) in enumerate(zip(orders, self._send(orders), strict=True)):
            followed = run_coroutine_threadsafe(self._follow(order, future), self.client.loop.asyncio_loop)
            self._orders.update(dict.fromkeys(tasks[k::step], (order.name, followed)))
            followed.add_done_callback(partial(_settle, tasks[k::step]))
        return tasks

    def _order_count(self, items: int, brief: bool) -> int:
        """Give each item a Dask task or, if scheduling those would take long beside them, each worker one."""
        threads = list(_threads(self.executor).values()) if brief and not self._options else []
        return min(items, len(threads)) if len(set(threads)) == 1 and threads[0] > 1 else items

    async def _follow(self, order: Order, future: Any) -> list[bytes]:
        sent = time.monotonic()
        while True:
            try:
                reply = await future
            except CancelledError as error:  # asyncio would take it for our own cancelling
                raise SubcubeError(_GONE) from error
            except distributed.KilledWorker as error:
                # Dask also blames the tasks that only waited on those workers. The ledger knows better.
                if not self._ledger:
                    raise SubcubeError(
                        "Several workers died on the same task, most likely for lack of memory. Give each "
                        "more, or fewer threads."
                    ) from error
                reply = None
            finally:
                future.release()
            if isinstance(reply, Lacking):
                last = self._deliveries.get(reply.worker)
                if last is None or (last.done() and last.result() < sent):
                    last = self._deliveries[reply.worker] = asyncio.create_task(self._deliver(reply))
                await asyncio.shield(last)
            elif reply is not None:
                return reply
            sent, [future] = time.monotonic(), self._send([order])

    async def _deliver(self, lacking: Lacking) -> float:
        parts = {name: bytes(self._parts[name]) for name in lacking.parts}
        await self.client.run(keep, parts, workers=[lacking.worker], on_error="ignore")
        return time.monotonic()


def _settle(tasks: list[Task], followed: Future[list[bytes]]) -> None:
    for place, task in enumerate(tasks):
        if followed.cancelled():
            task.cancel()
            continue
        if isinstance(followed.exception(), OSError):
            task.set_exception(SubcubeError(_GONE))
            continue
        try:
            outcome, warnings = pickle.loads(followed.result()[place])
        except Exception as error:
            outcome, warnings = error, []
        for warning in warnings:
            log.warning("%s", warning)
        (task.set_result if isinstance(outcome, Answer) else task.set_exception)(outcome)
