"""The picture of a tree: a line for each branch, so that long names and deep trees fit a narrow page."""

from typing import Any

import numpy as np

from subcube.errors import SubcubeError
from subcube.models.base import Model
from subcube.models.markup import LOWERS, RAISES
from subcube.models.splits import Path
from subcube.options import whole_number
from subcube.report.canvas import GREY, TEXT, axes, short

_BARS = 0.68  # where the bars begin, across the axes


def _outcome(model: Any, leaves: list[int]) -> tuple[str, float | None]:
    """Word the end of a branch, and give a number for its bar."""
    if hasattr(model, "masses"):
        return f"{100 * model.masses[leaves].sum():.3g}%", model.masses[leaves].sum()
    if len(leaves) > 1:
        return f"{len(leaves):,} leaves", None
    held = model.leaves[leaves[0]]
    if isinstance(held, float):
        return f"{held:.4g}", held
    if isinstance(held, tuple):
        return f"{short(model.classes[np.argmax(held)], 9)} {max(held):.0%}", max(held)
    if isinstance(held, Model):
        return f"{held.size:,} term{'s' * (held.size != 1)}", None
    return short(type(held).__name__, 14), None


def plot_tree(model: Model, top: int = 32, ax: Any = None) -> Any:
    """Draw a tree or a tree distribution, as deep as `top` leaves' room allows, without its empty leaves."""
    splits, top = getattr(model, "splits", None), max(2, whole_number("top", top))
    if splits is None:
        raise SubcubeError(f"Only a tree can be drawn as one, and this is a {type(model).__name__}.")
    empty = set(
        np.flatnonzero(model.masses == 0) if hasattr(model, "masses") else getattr(model, "empty", ())
    )
    occupied = [(leaf, path) for leaf, path in enumerate(splits.paths) if leaf not in empty]

    def nodes(depth: int) -> dict[Path, list[int]]:
        found: dict[Path, list[int]] = {}
        for leaf, path in occupied:
            for length in range(min(depth, len(path)) + 1):
                found.setdefault(path[:length], []).append(leaf)
        return found

    depth = 1
    while depth < splits.depth and len(nodes(depth + 1)) < 2 * top:
        depth += 1
    below = nodes(depth)
    lines, inner = {path: line for line, path in enumerate(below)}, {path[:-1] for path in below if path}
    outcomes = {path: _outcome(model, leaves) for path, leaves in below.items() if path not in inner}
    reach = max((abs(size) for _, size in outcomes.values() if size), default=1.0)
    ax, indent = axes(ax, 0.2 + 0.2 * len(lines)), min(0.045, 0.3 / depth)
    for path, line in lines.items():
        x = indent * len(path)
        if path:
            ax.plot(
                [x - 0.7 * indent] * 2 + [x - 0.1 * indent],
                [lines[path[:-1]] + 0.45, line, line],
                color=GREY,
                lw=0.8,
            )
        label = model.encoding.literal(*path[-1]) if path else "all rows"
        ax.text(x, line, short(label, int(58 * (_BARS - x))), va="center", **TEXT)
        if path in outcomes:
            words, size = outcomes[path]
            ax.axhspan(line - 0.45, line + 0.45, x, color="#f3f4f6", linewidth=0, zorder=0)
            ax.text(1, line, words, va="center", ha="right", **TEXT)
            if size:
                colour = RAISES if size > 0 else LOWERS
                ax.barh(
                    line, (1 - _BARS) * abs(size) / reach, 0.9, _BARS, color=colour, alpha=0.35, linewidth=0
                )
    ax.set(xlim=(0, 1), ylim=(len(lines) - 0.5, -0.5))
    ax.set_axis_off()
    return ax
