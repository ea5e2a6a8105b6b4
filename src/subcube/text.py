"""Users' text, made safe to show."""

from typing import Any

CONTROLS = {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), *range(127, 160))}
"""The escape for each control character but tab and line feed. A terminal would obey them."""


def printable(text: Any) -> str:
    r"""Spell out the control characters in a name.

    Examples
    --------
    >>> print(printable("bell\a"))
    bell\x07
    """
    return str(text).translate(CONTROLS)
