"""The report: one HTML page about a model, with no script and nothing to fetch."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from html import escape
from importlib import resources
from math import comb
from typing import Any

from subcube.analysis.attributions import Interactions
from subcube.analysis.interactions import interactions
from subcube.analysis.optimize import optimize
from subcube.analysis.players import Players
from subcube.analysis.response import response
from subcube.errors import SubcubeError
from subcube.files import PathLike, write_atomically
from subcube.models import markup
from subcube.models.base import Label, Model
from subcube.models.cells import spell
from subcube.models.distribution import TreeDistribution
from subcube.models.markup import element
from subcube.models.polynomial import Polynomial
from subcube.report.canvas import matplotlib
from subcube.report.plots import plot_fit, plot_orders, plot_pairs, plot_terms
from subcube.report.tree_plot import plot_tree
from subcube.text import printable

log = logging.getLogger(__name__)

_LISTED = 200
_SOLVER_SECONDS = 2.0
_SAMPLED_SETS = 2000
_MOST_LEVELS = 5
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "subcube"}
_KINDS = {
    "polynomial": "A sparse polynomial",
    "classifier": "A polynomial classifier",
    "tree": "A decision tree",
}


def write_report(model: Model, path: PathLike | None = None, *, label: Label | None = None) -> str:
    """Make a self-contained HTML page about a model, and write it to `path` if one is given.

    For a classifier, the page explains the probability of `label`: by default, the last class.
    """
    matplotlib("figure")
    if isinstance(model, TreeDistribution):
        title, kind, sections = "Distribution of the inputs", "A tree distribution", list(_density(model))
    else:
        name, kind = response(model, label).name, _KINDS[model.kind]
        title = f"Model of {model.summary.target}" if model.summary else "Model"
        sections = list(_answers(model, name, label))
    extent = element("summary", "In full" if model.size <= _LISTED else "Its leading part")
    listing = f"<details{' open' * (model.size <= 30)}>{extent}{markup.model_html(model, _LISTED)}</details>"
    sections.append(f"<section><h2>The model</h2>{listing}</section>")
    style = resources.files(__package__).joinpath("page.css").read_text()
    rows = f", fitted to {model.summary.rows:,} rows" if model.summary and model.summary.rows else ""
    footer = (
        "Made by subcube. Every effect on this page is the model's, and no surer than its held-out score."
    )
    if model.kind in _KINDS and (model.encoding.rules or getattr(model, "empty", ())):
        footer += " The averages include combinations of inputs that never occur in the data."
    page = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(printable(title))}</title>
<style>{style}</style>
</head>
<body>
<header>{element("h1", title)}{element("p", f"{kind}{rows}.")}<dl>{"".join(_facts(model))}</dl></header>
<main>{"".join(sections)}</main>
{element("footer", footer)}
</body>
</html>
"""
    if path is not None:
        write_atomically(path, page.encode(errors="replace"))
    return page


def _facts(model: Model) -> Iterator[str]:
    summary, facts = model.summary, {}
    if summary is not None and summary.score is not None:
        facts[f"{summary.metric.replace('^2', '²')} on {summary.held_out:,} held-out rows"] = (
            f"{summary.score:.4g}"
        )
        if summary.baseline is not None:
            facts["A constant answer scores"] = f"{summary.baseline:.3g}"
    else:
        facts["Held-out score"] = "none"
    facts["Leaves" if hasattr(model, "splits") else "Terms"] = f"{model.size:,}"
    facts["Yes/no inputs"] = f"{model.inputs:,}"
    return (f"<div>{element('dt', name)}{element('dd', value)}</div>" for name, value in facts.items())


def _section(title: str, caption: str, body: str = "") -> str:
    return f"<section>{element('h2', title)}{element('p', caption)}{body}</section>"


def _figure(title: str, caption: str, draw: Callable[..., Any]) -> str:
    log.info("Drawing: %s", title)
    with matplotlib("style").context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph|Matplotlib currently does not support"
        )  # the browser sets the text
        figure, svg = matplotlib("figure").Figure(), io.StringIO()
        draw(ax=figure)
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    picture = f'<svg role="img" aria-label="{escape(title)}"' + svg.getvalue().split("<svg", 1)[1]
    return _section(title, caption, picture)


def _density(model: TreeDistribution) -> Iterator[str]:
    yield _figure(
        "The tree",
        "Each branch ends in the share of the rows that reach it. No row takes a branch that is not drawn.",
        partial(plot_tree, model),
    )
    rows = [
        (name, f"{chance:.1%}") for name, chance in zip(model.encoding.names, model.marginals(), strict=True)
    ]
    yield _section("How often each input is on", "Under the model.", _table(("Input", "On"), rows))


def _table(header: tuple[str, ...], rows: list[Any]) -> str:
    lines = ["".join(element("th", cell) for cell in header)]
    lines += ["".join(element("td", cell) for cell in row) for row in rows[:_LISTED]]
    rest = element("p", f"And {len(rows) - _LISTED:,} more.") if len(rows) > _LISTED else ""
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>{rest}"


def _answers(model: Model, name: str, label: Label | None) -> Iterator[str]:
    if model.summary and model.summary.measured:
        caption = (
            f"{len(model.summary.measured):,} held-out rows, predicted by a model that had not seen them."
        )
        yield _figure("Predicted against measured", caption, partial(plot_fit, model))
    if hasattr(model, "splits"):
        yield _figure("The tree", "Follow the branches down to a prediction.", partial(plot_tree, model))
    if isinstance(model, Polynomial) and model.degree:
        caption = "An input counts +1 when on and -1 when off, and * multiplies."
        if model.link.name != "none":
            caption += f" The sum of the terms gives {name} = {model.link.formula('sum')}."
        yield _figure("Leading terms", caption, partial(plot_terms, model))
    yield from _effects(model, label)
    if (found := _index(model, label, "sobol", 3, 2, 1)) is not None and any(found.values()):
        caption = f"What accounts for the variance of {found.target}, with every level as likely as another."
        yield _figure("Variance by order", caption, partial(plot_orders, found))
    with suppress(SubcubeError):  # the solver does not take every model
        yield _extremes(model, name, label)


def _effects(model: Model, label: Label | None) -> Iterator[str]:
    # The levels of one input would crowd out all the others, if it had many.
    levels = max(Players(model.encoding).counts, default=2)
    index = "epistasis" if levels <= _MOST_LEVELS else "sobol"
    if (found := _index(model, label, index, 1)) is not None:
        step = "from off to on" if levels == 2 else "from off, or from its first level, to the one named"
        caption = f"The change in {found.target} when an input goes {step}, averaged over the other inputs."
        if index == "sobol":
            caption = f"The share of the variance of {found.target} that each input accounts for by itself."
        caption += "" if found.exact else " The intervals are those of sampling the model, not of fitting it."
        yield _figure("Which inputs matter", caption, partial(plot_terms, found))
    if (found := _index(model, label, index, 2)) is not None:
        caption = f"What a pair adds to {found.target}, beyond its two inputs alone: red more, blue less."
        if index == "sobol":
            caption = f"The share of the variance of {found.target} that a pair adds to its two inputs alone."
        rounding = 1e-9 * max(map(abs, found.values()), default=0)
        if any(abs(value) > rounding for term, value in found.items() if term[1:]):
            yield _figure("Which inputs act together", caption, partial(plot_pairs, found))
        else:
            yield _section("Which inputs act together", "No pair does, on average over the other inputs.")


def _index(model: Model, label: Label | None, index: str, *orders: int) -> Interactions | None:
    """Compute an index at the first order that is affordable, on the output's scale if that is."""
    used = len(response(model, label).used)
    for order in orders:
        for scale in ("output", "latent") if comb(used, order) <= _SAMPLED_SETS else ("latent",):
            with suppress(SubcubeError):
                return interactions(model, index, order, label=label, scale=scale)
    return None


def _extremes(model: Model, name: str, label: Label | None) -> str:
    low, high = (optimize(model, goal, label=label, time_limit=_SOLVER_SECONDS) for goal in ("min", "max"))
    rows = [(name, f"{low.value:.4g}", f"{high.value:.4g}")]
    rows += [(column, spell(value), spell(high.settings[column])) for column, value in low.settings.items()]
    proof = (
        "Both are proved best" if low.proved and high.proved else "These are the best found, without a proof,"
    )
    caption = f"{proof} for the model. They are predictions: measure one before relying on it."
    return _section("Lowest and highest prediction", caption, _table(("", "Lowest", "Highest"), rows))
