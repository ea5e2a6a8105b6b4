"""A bounded cache that threads can share."""

from collections.abc import Hashable
from typing import Any


class Cache:
    """Keeps at most `capacity` entries, and forgets the half that was used least recently.

    A copy sent to another process starts empty.

    Examples
    --------
    >>> cache = Cache(4)
    >>> for number in range(5):
    ...     cache.put(number, -number)
    >>> cache.get(0), cache.get(4)
    (None, -4)
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._young: dict[Hashable, Any] = {}
        self._old: dict[Hashable, Any] = {}

    def get(self, key: Hashable) -> Any:
        """Give the value stored under `key`, or None."""
        value = self._young.get(key)
        if value is None and (value := self._old.get(key)) is not None:
            self.put(key, value)
        return value

    def put(self, key: Hashable, value: Any) -> None:
        """Store a value other than None."""
        if 2 * len(self._young) >= self.capacity:
            self._old, self._young = self._young, {}
        self._young[key] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self.capacity,)
