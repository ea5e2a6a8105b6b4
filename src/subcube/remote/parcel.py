"""Data that many tasks share, cut into parts that a worker receives once and keeps for a while."""

import hashlib
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from subcube.errors import SubcubeError

IDLE_SECONDS = 120.0
"""How long a worker keeps a part that no task uses."""

_SMALL = 2**14  # bytes that cost less to send with every task than to ask for
_LARGE = 2**22  # bytes of arrays, above which only the latest opened parcel is kept

_kept: dict[str, tuple[Any, float]] = {}
_copies: set[str] = set()
_keeping = threading.Lock()
_opening = threading.Lock()


def keep(parts: Mapping[str, Any]) -> None:
    """Store parts in this process, or renew their lease."""
    with _keeping:
        if parts and not _kept:
            threading.Thread(target=_expire, daemon=True).start()
        _kept.update((name, (part, time.monotonic())) for name, part in parts.items())


def _expire() -> None:
    # A client may be killed, so workers cannot count on being told what to forget.
    while True:
        time.sleep(IDLE_SECONDS / 8)
        with _keeping:
            for name in [name for name, (_, used) in _kept.items() if used + IDLE_SECONDS < time.monotonic()]:
                del _kept[name]
            if not _kept:
                return


def _forget_copies() -> None:
    with _keeping:
        for name in _copies.intersection(_kept):
            del _kept[name]
            _copies.remove(name)


@dataclass(frozen=True)
class Parcel:
    """Names a pickled value and its large arrays. Those are named by content, so later parcels reuse them.

    Examples
    --------
    >>> parcel, parts = Parcel.of({"rows": np.arange(10_000)}, pickle.dumps)
    >>> parcel.lacking(parcel.held()) == list(parts)
    True
    >>> with parcel.opened(parts) as value:
    ...     int(value["rows"].sum())
    49995000
    >>> again, _ = Parcel.of([np.arange(10_000)], pickle.dumps)
    >>> again.lacking(again.held())
    []
    """

    name: str
    arrays: tuple[str, ...]
    small: bytes | None

    @classmethod
    def of(cls, value: Any, dumps: Callable[..., bytes]) -> "tuple[Parcel, dict[str, Any]]":
        """Make a parcel, and the parts that a worker needs to open it."""
        arrays: list[tuple[str, memoryview]] = []

        def inline(buffer: pickle.PickleBuffer) -> bool:
            if (view := buffer.raw()).nbytes > _SMALL:
                arrays.append((hashlib.sha256(view).hexdigest(), view))
            return view.nbytes <= _SMALL

        try:
            pickled = dumps(value, protocol=5, buffer_callback=inline)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise SubcubeError(
                f"Cannot send the work to another process: {error}. Define the function in a module that "
                "the workers can import, or use threads."
            ) from error
        small = len(pickled) <= _SMALL
        parcel = cls(uuid.uuid4().hex, tuple(name for name, _ in arrays), pickled if small else None)
        return parcel, dict[str, Any](arrays) | ({} if small else {f"{parcel.name}.pickle": pickled})

    @property
    def _needs(self) -> list[str]:
        return [*dict.fromkeys(self.arrays), *[f"{self.name}.pickle"] * (self.small is None)]

    def held(self) -> dict[str, Any]:
        """Give the parts that this process has."""
        with _keeping:
            return {name: _kept[name][0] for name in (self.name, *self._needs) if name in _kept}

    def lacking(self, held: Mapping[str, Any]) -> list[str]:
        """List the parts that are needed besides those `held`."""
        return [] if self.name in held else [name for name in self._needs if name not in held]

    @contextmanager
    def opened(self, parts: Mapping[str, Any]) -> Iterator[Any]:
        """Give the value, which all tasks of this process share."""
        with _opening:
            held = {**parts, **self.held()}
            if self.name not in held:
                _forget_copies()
                # Tasks may write to their arrays, and kernels need them aligned: the parts stay as they came.
                buffers = [np.frombuffer(held[name], np.uint8).copy() for name in self.arrays]
                if sum(map(len, buffers)) > _LARGE:
                    _copies.add(self.name)
                try:
                    held[self.name] = pickle.loads(self.small or held[f"{self.name}.pickle"], buffers=buffers)
                except (ImportError, AttributeError) as error:
                    raise SubcubeError(
                        f"A worker cannot load the work: {error}. Install the same packages there as here."
                    ) from error
            keep(held)
        try:
            yield held[self.name]
        finally:
            keep(held)
