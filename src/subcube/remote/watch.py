"""Calls that can be given up on.

Python cannot kill a thread. So a watched call runs in one of its own, which can be left behind, and the
worker's thread is free for the next task.
"""

import contextvars
import ctypes
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any


class Hung(Exception):
    """A call was given up on. The argument is the seconds that it had run."""


@dataclass(eq=False)
class _Call:
    name: str = ""
    started: float = field(default_factory=time.monotonic)
    over: threading.Event = field(default_factory=threading.Event)
    cleanups: list[Callable[[], None]] = field(default_factory=list)


_handling = threading.Lock()
_running: dict[_Call, None] = {}  # oldest first
_stopped: set[str] = set()
_current: contextvars.ContextVar[_Call] = contextvars.ContextVar("call")


def watched(call: Callable[[], Any], timeout: float = math.inf, name: str = "") -> Any:
    """Return ``call()``, or raise `Hung` after `timeout` seconds or once `give_up` is told its `name`.

    Examples
    --------
    >>> watched(lambda: 1 + 1, timeout=60)
    2
    """
    state, outcome = _Call(name), list[tuple[Any, BaseException | None]]()

    def run() -> None:
        _current.set(state)
        try:
            outcome.append((call(), None))
        except BaseException as error:
            outcome.append((None, error))
        state.over.set()

    thread = threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True)
    _running[state] = None
    try:
        if name not in _stopped:
            thread.start()
            state.over.wait(min(timeout, threading.TIMEOUT_MAX))
    finally:
        del _running[state]
        if abandoned := not outcome:
            # This ends a loop in Python. A thread that is blocked in a library stays so, at no cost.
            ending = ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ending)
            for cleanup in list(state.cleanups):
                cleanup()
    if abandoned:
        raise Hung(time.monotonic() - state.started)
    value, error = outcome[0]
    if error is not None:
        raise error
    return value


def give_up(name: str, seconds: float, most: int | None = None) -> None:
    """Give up on the `most` oldest calls of this `name` that have run in this process for `seconds`."""
    for state in [state for state in list(_running) if state.name == name][:most]:
        if time.monotonic() >= state.started + seconds:
            state.over.set()


def stop(name: str) -> None:
    """Give up on every call of this `name`, those still to come included."""
    _stopped.add(name)
    give_up(name, 0)


@contextmanager
def if_given_up(cleanup: Callable[[], None]) -> Iterator[None]:
    """Have `cleanup` run if the watched call around this block is given up on."""
    cleanups = _current.get(_Call()).cleanups
    cleanups.append(cleanup)
    try:
        yield
    finally:
        cleanups.remove(cleanup)


@contextmanager
def warnings_kept() -> Iterator[list[str]]:
    """Collect the library's warnings in this thread, for a client that cannot see a worker's log."""
    said: list[str] = []
    thread, logger = threading.get_ident(), logging.getLogger("subcube")

    class Keeper(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                said.append(record.getMessage())

    # A new list, since other threads may be going through the old one.
    with _handling:
        logger.handlers = [*logger.handlers, keeper := Keeper(logging.WARNING)]
    try:
        yield said
    finally:
        with _handling:
            logger.handlers = [handler for handler in logger.handlers if handler is not keeper]
