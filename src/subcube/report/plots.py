"""Plots of a model's terms, interactions and fit. Each returns its Matplotlib axes."""

from collections import Counter
from typing import Any

import numpy as np

from subcube.analysis.attributions import Interactions
from subcube.analysis.interactions import interactions
from subcube.errors import SubcubeError
from subcube.models.base import Model
from subcube.models.markup import LOWERS, RAISES
from subcube.models.polynomial import Polynomial
from subcube.options import whole_number
from subcube.report.canvas import GREY, TEXT, axes, joined, matplotlib, short

_MOST_CLASSES = 12


def plot_terms(source: Polynomial | Interactions, top: int = 15, ax: Any = None) -> Any:
    """Draw the `top` largest coefficients of a polynomial, or values of an index, with 95% intervals."""
    top = whole_number("top", top)
    if isinstance(source, Interactions):
        values, terms, names, joint, title = source, source.largest(top), source.names, " & ", source.title
    elif isinstance(source, Polynomial):
        values, names, joint, title = source.terms, source.encoding.names, " * ", "Coefficient"  # type: ignore[assignment]
        terms = [term for term in values if term][:top]
    else:
        raise SubcubeError("Only a polynomial has terms. Plot the result of subcube.interactions(model).")
    terms = [term for term in terms if values[term]]
    labels, sizes = (
        [joined((names[i] for i in term), joint) for term in terms],
        [values[term] for term in terms],
    )
    ax = axes(ax, 0.7 + len(terms) * (0.32 if any("\n" in label for label in labels) else 0.22))
    ax.barh(range(len(terms)), sizes, 0.7, color=[RAISES if size > 0 else LOWERS for size in sizes])
    if any(reaches := [1.96 * (source.errors or {}).get(term, 0.0) for term in terms]):
        ax.errorbar(
            sizes, range(len(terms)), xerr=reaches, fmt="none", ecolor="black", elinewidth=1, capsize=2
        )
        title += ", 95% interval"
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(range(len(terms)), labels, **TEXT)
    ax.set_ylim(max(1, len(terms)) - 0.4, -0.6)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(title, loc="right", **TEXT)
    return ax


def plot_pairs(source: Model | Interactions, top: int = 16, ax: Any = None) -> Any:
    """Map the pair interactions of the `top` inputs that interact most. Of a model, its epistasis."""
    found = source if isinstance(source, Interactions) else interactions(source, "epistasis", 2)
    if found.max_order < 2:
        raise SubcubeError("These values hold no pairs. Compute them with max_order=2.")
    pairs = {term: value for term, value in found.items() if len(term) == 2 and value}
    strengths = np.zeros(len(found.names))
    for term, value in pairs.items():
        strengths[list(term)] += value**2
    count = min(whole_number("top", top), np.count_nonzero(strengths) or len(strengths))
    shown = np.sort(np.argsort(-strengths, kind="stable")[:count]).tolist()
    grid = np.array([[np.nan if i == j else found[i, j] for j in shown] for i in shown]).reshape(count, count)
    reach = np.nanmax(np.abs(np.append(grid, 0))) or 1.0
    colours = matplotlib("colors").LinearSegmentedColormap.from_list("signs", [LOWERS, "white", RAISES])
    ax = axes(ax, 4.0)
    mesh = ax.pcolormesh(grid, cmap=colours.with_extremes(bad="#e5e7eb"), vmin=-reach, vmax=reach)
    labels = [short(found.names[i], 20) for i in shown]
    ax.set_xticks(np.arange(count) + 0.5, labels, rotation=90, **TEXT)
    ax.set_yticks(np.arange(count) + 0.5, labels, **TEXT)
    ax.set_ylim(max(1, count), 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    scale = ax.figure.colorbar(mesh, ax=ax, aspect=30).ax
    scale.tick_params(labelsize=9)
    scale.set_ylim(0 if found.index == "sobol" else -reach, reach)
    return ax


def plot_orders(source: Model | Interactions, ax: Any = None) -> Any:
    """Draw the share of the variance due to sets of each size, for a model or its Sobol indices."""
    found = source if isinstance(source, Interactions) else interactions(source, "sobol", 3)
    if found.index != "sobol":
        raise SubcubeError("Variance by order needs a model, or its Sobol indices.")
    sizes = range(1, min(found.max_order, len(found.names)) + 1)
    shares = {str(size): sum(value for term, value in found.items() if len(term) == size) for size in sizes}
    if any(shares.values()) and found.max_order < len(found.names):
        shares[f"{found.max_order + 1} or more"] = max(0.0, 1 - sum(shares.values()))
    ax = axes(ax, 2.6)
    ax.bar_label(ax.bar(list(shares), list(shares.values()), 0.6, color=LOWERS), fmt="{:.1%}", **TEXT)
    ax.set_ylim(0, 1.08)
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.set_xlabel("Inputs that act together", **TEXT)
    ax.set_ylabel("Share of variance", **TEXT)
    return ax


def plot_fit(model: Model, X: Any = None, y: Any = None, ax: Any = None) -> Any:
    """Draw predicted against measured: for rows `X` and values `y`, or for the model's held-out rows.

    Classes are counted in a confusion matrix.
    """
    if X is not None and y is not None:
        measured, predicted = np.asarray(y).ravel(), model.predict(X)
    elif X is None and y is None and model.summary and model.summary.measured:
        measured, predicted = np.array(model.summary.measured), np.array(model.summary.predicted)
    else:
        raise SubcubeError("Give both X and y: only a model with a held-out score can do without them.")
    if len(measured) != len(predicted):
        raise SubcubeError(f"There are {len(measured):,} measured values for {len(predicted):,} predictions.")
    ax, target = axes(ax, 3.6), short(model.summary.target) if model.summary else ""
    if getattr(model, "classes", None) is not None or measured.dtype.kind not in "biuf":
        _confusion(ax, measured.tolist(), predicted.tolist())
    else:
        ax.scatter(measured, predicted, s=12, color=LOWERS, alpha=0.6, linewidths=0)
        ends = [min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])]
        ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0)
        ax.set(xlim=ends, ylim=ends)
        ax.locator_params(nbins=6)
    ax.set_xlabel(f"Measured {target}".strip(), **TEXT)
    ax.set_ylabel("Predicted", **TEXT)
    return ax


def _confusion(ax: Any, measured: list[Any], predicted: list[Any]) -> None:
    classes = sorted(
        (label for label, _ in Counter(measured + predicted).most_common(_MOST_CLASSES)), key=str
    )
    pairs = Counter(zip(measured, predicted, strict=True))
    counts = np.array([[pairs[truth, answer] for truth in classes] for answer in classes])
    ax.pcolormesh(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        ax.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour, **TEXT)
    labels, places = [short(label, 14) for label in classes], np.arange(len(classes)) + 0.5
    ax.set_xticks(places, labels, rotation=90 * (sum(map(len, labels)) > 36), **TEXT)
    ax.set_yticks(places, labels, **TEXT)
