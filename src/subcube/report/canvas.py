"""What the plots share: Matplotlib, their axes, and labels that stay text."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from subcube.errors import SubcubeError
from subcube.text import printable

WIDTH = 4.6
"""Inches. At this width a figure's text is still readable when it fills a phone's screen."""

GREY = "#6b7280"
TEXT: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": 9}


def matplotlib(module: str) -> Any:
    """Import a module of Matplotlib."""
    try:
        return import_module(f"matplotlib.{module}")
    except ImportError as error:
        raise SubcubeError('Plots need Matplotlib: pip install "subcube[plot]"') from error


def axes(ax: Any, height: float) -> Any:
    """Give `ax` or, if it is None, new axes in a pyplot figure. If it is a figure, size it and add axes."""
    if ax is None:
        ax = matplotlib("pyplot").figure()
    if hasattr(ax, "set_size_inches"):
        ax.set_size_inches(WIDTH, height)
        ax.set_layout_engine("constrained")
        ax = ax.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)
    return ax


def short(text: Any, most: int = 30) -> str:
    """Make a name one line of at most `most` characters, keeping both of its ends."""
    line = " ".join(printable(text).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[-((most - 1) // 2) :]}"


def joined(names: Iterable[str], joint: str, most: int = 30) -> str:
    """Join names into at most two lines."""
    parts = list(names)
    if len(line := joint.join(map(short, parts))) <= most:
        return line
    half = (len(parts) + 1) // 2
    lines = [
        joint.join(short(name, max(8, most // half - 1)) for name in some)
        for some in (parts[:half], parts[half:])
    ]
    return f"{short(lines[0], most)}{joint.rstrip()}\n{short(lines[1], most)}"
