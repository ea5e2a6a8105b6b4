"""Checks of the options that many functions take."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from subcube.errors import SubcubeError


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Check an option that counts something."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SubcubeError(f"`{name}` must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def seconds(name: str, value: Any) -> float:
    """Check a limit on time. None is no limit, and gives infinity."""
    if value is not None and not (isinstance(value, Real) and float(value) > 0):
        raise SubcubeError(f"`{name}` must be a positive number of seconds, not {value!r}.")
    return math.inf if value is None else float(value)


def fraction(name: str, value: Any) -> float:
    """Check a chance or an error to aim at."""
    if not (isinstance(value, Real) and 1e-12 <= float(value) < 1):
        raise SubcubeError(f"`{name}` must lie between 0 and 1, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Sequence[str]) -> None:
    """Check an option that is a word."""
    if value not in choices:
        raise SubcubeError(f"`{name}` must be one of {', '.join(choices)}, not {value!r}.")
