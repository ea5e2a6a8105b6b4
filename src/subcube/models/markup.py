"""Models as HTML, for notebooks and the report. Users' text is escaped, and styles are inline."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from subcube.text import printable

RAISES, LOWERS = "#c2532b", "#2b6cb0"

_CELL = "padding:2px 8px;text-align:"
# Notebooks run MathJax over their outputs, and would take a name with dollar signs for a formula.
_NO_MATH = 'class="tex2jax_ignore mathjax_ignore"'


def element(tag: str, text: Any, style: str = "") -> str:
    """Wrap text, which stays text.

    Examples
    --------
    >>> element("p", "a < b")
    '<p>a &lt; b</p>'
    """
    content = escape(printable(text)).replace("$", "<span>$</span>")
    return f'<{tag} style="{style}">{content}</{tag}>' if style else f"<{tag}>{content}</{tag}>"


def bars(rows: Sequence[tuple[str, float, float | None]]) -> str:
    """Make a table of names, values and standard errors, with a bar for each value."""
    largest, lines = max((abs(value) for _, value, _ in rows), default=0) or 1.0, []
    for name, value, error in rows:
        width, number = 50 * abs(value) / largest, f"{value:+.4g}" + (f" ± {error:.2g}" if error else "")
        left, colour = (50, RAISES) if value > 0 else (50 - width, LOWERS)
        bar = (
            f'<div style="margin-left:{left:.1f}%;width:{width:.1f}%;height:.7em;background:{colour}"></div>'
        )
        cells = element("td", name, _CELL + "left") + element(
            "td", number, _CELL + "right;white-space:nowrap"
        )
        lines.append(f'<tr>{cells}<td style="width:20%;min-width:3em">{bar}</td></tr>')
    return f"<table>{''.join(lines)}</table>"


def block(parts: Iterable[str]) -> str:
    """Join pieces of HTML."""
    return f'<div {_NO_MATH} style="overflow-wrap:anywhere">{"".join(parts)}</div>'


def score(summary: Any) -> str:
    """Put a model's held-out score in words; empty if it has none."""
    if summary is None or summary.score is None:
        return ""
    baseline = "" if summary.baseline is None else f" (a constant answer scores {summary.baseline:.4f})"
    rows = f"{summary.held_out:,} held-out row{'s' * (summary.held_out != 1)}"
    return f"{summary.metric} on {rows}: {summary.score:.4f}{baseline}"


def model_html(model: Any, limit: int | None) -> str:
    """Show a model's `limit` leading terms as a table with bars, or else its description."""
    head, *lines = model.describe(limit).split("\n")
    if not hasattr(model, "terms"):
        return block([element("p", head), element("pre", "\n".join(lines), "white-space:pre-wrap")])
    terms, errors = list(model.terms.items())[:limit], model.errors or {}
    constant = [element("p", f"The constant is {value:.6g}.") for term, value in terms if not term]
    table = bars([(model.name(term), value, errors.get(term)) for term, value in terms if term])
    rest = [element("p", lines[-1].strip())] if len(terms) < model.size else []
    return block([element("p", head), *constant, table, *rest])
