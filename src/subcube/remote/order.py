"""What a Dask worker is sent, and what it does with it.

Shared data is not a dependency of the task. Dask would send all tasks to the worker that holds it, drop the
other copies between rounds, and fail them when that worker dies. A worker that lacks a part says so instead,
and the client delivers it.
"""

import pickle
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
from distributed import get_worker
from distributed.utils import sync, thread_state

from subcube.errors import SubcubeError
from subcube.remote.job import Lost, Work
from subcube.remote.parcel import Parcel
from subcube.remote.watch import warnings_kept, watched


@dataclass(frozen=True)
class Lacking:
    """A worker's reply that it needs these parts first."""

    worker: str
    parts: list[str]


@dataclass(frozen=True)
class Order:
    """One Dask task: a call for each pickled item, on as many threads as the worker has.

    Attributes
    ----------
    name, job : str
        `job` names its calls, for `give_up` and `stop`.
    items : list of bytes
    parcel : Parcel
        Holds the `Work`.
    ledger : str, optional
        Where on the scheduler to note that the order has begun. It is then never begun again.
    """

    name: str
    job: str
    items: list[bytes]
    parcel: Parcel
    ledger: str | None

    def run(self) -> list[bytes] | Lacking:
        """Give for each item, pickled, its `Answer` or exception and the warnings that it logged."""
        worker, held = get_worker(), self.parcel.held()
        if parts := self.parcel.lacking(held):
            return Lacking(worker.address, parts)
        if self.ledger and (threads := sync(worker.loop, self._sign, worker)):
            return [_failure(Lost(threads == 1))] * len(self.items)
        with self.parcel.opened(held) as work:
            call = partial(self._call, work, dict(vars(thread_state)))
            if len(self.items) == 1:
                return [call(self.items[0])]
            with ThreadPoolExecutor(worker.state.nthreads) as pool:
                return list(pool.map(call, self.items))

    async def _sign(self, worker: Any) -> int:
        """Enter the order in the ledger. Give the threads of a worker that began it before, or 0."""
        place = [self.ledger, self.name]
        before = await worker.scheduler.get_metadata(keys=place, default=0)
        await worker.scheduler.set_metadata(keys=place, value=worker.state.nthreads)
        return before

    def _call(self, work: Work, context: dict[str, Any], item: bytes) -> bytes:
        def answer() -> bytes:
            vars(thread_state).update(context)  # so that the function can use `get_worker`
            with warnings_kept() as warnings:
                return cloudpickle.dumps((work.answer(pickle.loads(item)), warnings))

        try:
            return watched(answer, work.timeout, self.job)
        except (Exception, SystemExit) as error:
            return _failure(error)


def _failure(error: BaseException) -> bytes:
    trace = "".join(traceback.format_exception(error))
    if not isinstance(error, SubcubeError):
        error.add_note(f"On a worker:\n{trace}")
    if isinstance(error, Exception):
        with suppress(Exception):  # not every exception survives the journey
            pickle.loads(pickled := cloudpickle.dumps((error, [])))
            return pickled
    return pickle.dumps((RuntimeError(trace), []))
