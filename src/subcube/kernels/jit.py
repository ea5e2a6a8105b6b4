"""How kernels are compiled, and the bit intrinsics that they share.

Numba's cache does not notice a change to a callee in another file, so a kernel calls only kernels of
its own file and the intrinsics here.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic, overload, register_jitable

log = logging.getLogger(__name__)

# Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
_MATH = {"reassoc", "contract", "nsz"}
_OPTIONS: dict[str, Any] = {"fastmath": _MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Cache(FunctionCache):
    """Loads machine code without first importing the compiler, which is half the time of a short command."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, without the GIL, and keep the result on disk."""
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        compiled._cache = _Cache(function)
    return compiled


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that only kernels call. It compiles sooner, and not anew for each constant argument."""
    return register_jitable(**_OPTIONS)(function)


def popcount(word: Any) -> int:
    """Count the set bits of a `uint64`, as an `int64`."""
    return int(word).bit_count()


def trailing_zeros(word: Any) -> int:
    """Give the position of the lowest set bit of a non-zero `uint64`, as an `int64`."""
    return (int(word) & -int(word)).bit_length() - 1


def _ctpop(_context: Any, _word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _c, builder, _s, args: builder.ctpop(args[0])


def _cttz(_context: Any, _word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _c, builder, _s, args: builder.cttz(args[0], cgutils.false_bit)


def _compile_as(function: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    native: Any = intrinsic(instruction)
    overload(function)(lambda word: lambda word: native(word))


_compile_as(popcount, _ctpop)
_compile_as(trailing_zeros, _cttz)


class _CompileNotice(event.Listener):
    """Explain the pause of the first-ever run, once."""

    said = False

    def on_start(self, started: event.Event) -> None:
        function = started.data["dispatcher"].py_func
        if not self.said and function.__module__.startswith("subcube."):
            self.said = True
            log.warning("subcube is compiling its kernels for this processor; later runs skip this step.")

    def on_end(self, _ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
