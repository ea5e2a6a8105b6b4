"""The oracle: the only way in which learners reach a black box."""

import logging
import time
from collections.abc import Iterable
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.access.calls import Caller, Function
from subcube.access.domain import Domain, Inputs, Rows
from subcube.access.journal import Journal
from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.models.bits import BitMatrix, row_keys
from subcube.models.dataset import Dataset
from subcube.models.encoding import Encoding
from subcube.options import seconds, whole_number

log = logging.getLogger(__name__)

Values = NDArray[np.float64]


def _keys(rows: Rows) -> list[bytes]:
    return row_keys(rows).tolist()


def _median(answers: list[float]) -> float:
    if len(answers) == 1:
        return answers[0]
    good = [answer for answer in answers if answer == answer]
    return float(np.median(good)) if good else np.nan


class Oracle:
    """A black box behind a budget and a memory.

    Use it in a ``with`` block if it has a journal.

    Parameters
    ----------
    function : callable
        Takes a batch ``(rows, inputs)`` and returns ``(rows,)`` numbers; NaN means no value.
    inputs : int, list of names, mapping of names to levels, or Domain
    budget : int
        The most rows that `function` is ever given, those in the journal included.
    time_limit : float, optional
        Seconds after which no more is asked.
    batch_size : int
        The most rows in one call.
    repeats : int
        How often each input is measured. Its value is the median.
    journal : path, optional
        A file that keeps every answer.
    executor : optional
        A Dask client or a `concurrent.futures` executor that runs the calls.
    timeout : float, optional
        Seconds after which a query has failed. With one, each call has one row.
    run : str
        Names all else that decides which queries are made. If the journal ends in the same run, that
        run's answers come to light only as they are asked for again, so that it takes the same course.
        All other answers are known from the start.

    Attributes
    ----------
    domain : Domain
        The valid rows, and how they are drawn.
    encoding : Encoding
        That of the models to build.
    deadline : float
        The `time.monotonic` at which the run should end; infinite if it has no limit.

    Examples
    --------
    >>> oracle = Oracle(lambda X: X.sum(axis=1), inputs=3, budget=2)
    >>> oracle.ask([[1, 1, 0], [1, 1, 0], [0, 0, 0], [1, 1, 1]]).tolist()
    [2.0, 2.0, 0.0, nan]
    >>> oracle.queries, oracle.remaining
    (2, 0)
    """

    def __init__(
        self,
        function: Function,
        inputs: Inputs | Domain,
        budget: int,
        *,
        time_limit: float | None = None,
        batch_size: int = 256,
        repeats: int = 1,
        journal: PathLike | None = None,
        executor: Any = None,
        timeout: float | None = None,
        run: str = "",
    ) -> None:
        if not callable(function):
            raise SubcubeError("The black box must be a function that takes a batch of rows.")
        seconds("timeout", timeout)
        self.domain = inputs if isinstance(inputs, Domain) else Domain(inputs)
        self.deadline = time.monotonic() + seconds("time_limit", time_limit)
        self.repeats = whole_number("repeats", repeats)
        self.budget = whole_number("budget", budget, self.repeats)
        self._caller = Caller(
            function, self.domain, whole_number("batch_size", batch_size), executor, timeout
        )
        self._answers: dict[bytes, list[float]] = {}
        self._spent = 0
        self._replay: dict[bytes, list[float]] = {}
        self._journal: Journal | None = None
        if journal is not None:
            self._open(journal, f"budget={budget} repeats={repeats} {run}".strip())

    @property
    def encoding(self) -> Encoding:
        return self.domain.encoding

    @property
    def inputs(self) -> int:
        """The number of bits in a row."""
        return self.domain.encoding.size

    @property
    def queries(self) -> int:
        """How many queries have been paid for."""
        return self._spent + sum(map(len, self._replay.values()))

    @property
    def failed(self) -> int:
        """How many queries gave no value."""
        return sum(a != a for answers in (*self._answers.values(), *self._replay.values()) for a in answers)

    @property
    def known(self) -> int:
        """How many different rows have been asked about."""
        return len(self._answers)

    @property
    def expired(self) -> bool:
        """Whether the time is up."""
        return time.monotonic() >= self.deadline

    @property
    def remaining(self) -> int:
        """How many new rows can be asked about: 0 once the budget, the time or the domain is used up."""
        affordable = max(0, self.budget - self._spent) // self.repeats
        return 0 if self.expired else min(affordable, self.domain.size - self.known)

    def partway(self, share: float) -> float:
        """Give the `time.monotonic` at which this positive share of the time that is left has passed."""
        now = time.monotonic()
        return now + share * (self.deadline - now)

    def ask(self, rows: ArrayLike) -> Values:
        """Give the value at each row of bits, paying only for rows not asked about before.

        A value is NaN if the query failed, or if the budget or the time did not reach that row.
        """
        return self._ask(self.domain.checked(rows), self.deadline)

    def is_new(self, rows: Rows) -> NDArray[np.bool_]:
        """Tell for each row whether it has yet to be asked about."""
        return np.array([key not in self._answers for key in _keys(rows)], bool)

    def cost(self, rows: Rows) -> int:
        """Count the different new rows: what `ask` would take from `remaining`."""
        return len({key for key in _keys(rows) if key not in self._answers})

    def fresh(self, count: int, rng: np.random.Generator) -> Rows:
        """Draw up to `count` different valid rows that are new and that the budget allows, without asking."""
        count = max(0, min(count, self.remaining))
        if count and (rows := self.domain.shuffled(self.known + count, rng)) is not None:
            return rows[self.is_new(rows)][:count]
        found: dict[bytes, None] = {}
        while len(found) < count:
            drawn = _keys(self.domain.draw(count - len(found), rng))
            found.update((key, None) for key in drawn if key not in self._answers)
        return self._rows(found)

    def history(self) -> tuple[Rows, Values]:
        """List every row asked about, oldest first, with its value, which may be NaN."""
        return self._rows(self._answers), np.array([_median(a) for a in self._answers.values()], np.float64)

    def dataset(self) -> Dataset:
        """Give every row that has a value, ready to fit."""
        rows, values = self.history()
        good = ~np.isnan(values)
        return Dataset(BitMatrix.from_rows(rows[good]), values[good], self.encoding)

    def share(self, count: int, *, deadline: float | None = None, without: Rows | None = None) -> "Share":
        """Make an oracle that may ask about `count` new rows, and pays for them through this one.

        It starts out knowing all that this one knows, except for the rows `without`.
        """
        rows, values = self.history()
        hidden = set() if without is None else set(_keys(without))
        shown = np.array([key not in hidden for key in self._answers], bool)
        return Share(self, self.domain, count, (rows[shown], values[shown]), deadline)

    def close(self) -> None:
        """Let go of the journal."""
        if self._journal is not None:
            self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, path: PathLike, run: str) -> None:
        self._journal = Journal(path, self.domain.levels, run)
        past = self._journal.contents
        if not len(past.values):
            return
        rows = self.domain.rows(past.positions)
        start = past.run_start if past.run == run else len(rows)
        self._remember(rows[:start], past.values[:start])
        for key, value in zip(_keys(rows[start:]), past.values[start:].tolist(), strict=True):
            self._replay.setdefault(key, []).append(value)
        log.info("Read %s answers from the journal.", f"{len(rows):,}")

    def _rows(self, keys: Iterable[bytes]) -> Rows:
        packed = np.frombuffer(b"".join(keys), np.uint8).reshape(-1, -(-self.inputs // 8))
        return np.unpackbits(packed, axis=1, count=self.inputs).view(bool)

    def _remember(self, rows: Rows, values: Values) -> None:
        for key, value in zip(_keys(rows), values.tolist(), strict=True):
            self._answers.setdefault(key, []).append(value)
        self._spent += len(rows)

    def _reveal(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            if answers := self._replay.pop(key, None):
                self._answers.setdefault(key, []).extend(answers)
                self._spent += len(answers)

    def _ask(self, rows: Rows, deadline: float) -> Values:
        keys = _keys(rows)
        order = list(dict.fromkeys(keys))
        before = self.known
        self._reveal(order)
        if any(len(self._answers.get(key, ())) < self.repeats for key in order):
            self._reveal(list(self._replay))  # nothing is left there unless the run has changed course
            self._buy(order, deadline)
        if self._caller.executor is not None or self._journal is not None:
            # Answers come in any order, but `history` must not depend on that.
            late = set(islice(reversed(self._answers), self.known - before))
            self._answers.update([(key, self._answers.pop(key)) for key in order if key in late])
        return np.array([_median(self._answers.get(key, [])) for key in keys], np.float64)

    def _buy(self, keys: list[bytes], deadline: float) -> None:
        lacking, left = {}, self.budget - self._spent
        for key in keys:
            if 0 < (count := self.repeats - len(self._answers.get(key, ()))) <= left:
                lacking[key] = count
                left -= count
        # One pass for each repeat, so that a slow spell of the machine does not hit all of an input's.
        for done in range(self.repeats):
            self._pay(self._rows(key for key, count in lacking.items() if count > done), deadline)

    def _pay(self, rows: Rows, deadline: float) -> None:
        self._caller.call(rows, self._keep, deadline)

    def _keep(self, rows: Rows, values: Values) -> None:
        if self._journal is not None:
            self._journal.append(self.domain.positions(rows), values)
        self._remember(rows, values)
        log.info("%s of at most %s queries", f"{self._spent:,}", f"{self.budget:,}")


class Share(Oracle):
    """Part of another oracle's budget, as an oracle of its own.

    To stand for part of the parent's inputs, such as a subcube's free ones, give it their `domain`
    and override `embed`.
    """

    def __init__(
        self,
        parent: Oracle,
        domain: Domain,
        count: int,
        known: tuple[Rows, Values],
        deadline: float | None = None,
    ) -> None:
        super().__init__(parent.ask, domain, 1)
        self.parent = parent
        self.deadline = parent.deadline if deadline is None else min(deadline, parent.deadline)
        self._remember(*known)
        self.budget = self._spent + max(0, count)

    @property
    def remaining(self) -> int:
        return min(super().remaining, self.parent.remaining)

    def embed(self, rows: Rows) -> Rows:
        """Turn this oracle's rows into the parent's."""
        return rows

    def _pay(self, rows: Rows, deadline: float) -> None:
        embedded = self.embed(rows)
        values = self.parent._ask(embedded, deadline)
        reached = ~self.parent.is_new(embedded)
        self._remember(rows[reached], values[reached])
