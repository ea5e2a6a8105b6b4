"""Linear algebra on one thread: threaded sums round differently, and one seed must give one model."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  # the controller sees only the libraries that are loaded
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_counting = threading.Lock()
_limit = ExitStack()
_inside = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. That is a setting of the process, so it lasts until the last caller leaves."""
    global _inside
    with _counting:
        if not _inside:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _inside += 1
    try:
        yield
    finally:
        with _counting:
            _inside -= 1
            if not _inside:
                _limit.close()
