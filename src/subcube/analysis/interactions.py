"""Interaction indices of a model: in closed form, from a table of all its values, or by sampling."""

from typing import Any

import numpy as np

from subcube.analysis import dense
from subcube.analysis.attributions import Interactions, by_set
from subcube.analysis.contrasts import Contrasts
from subcube.analysis.indices import Index, Table, merged, named
from subcube.analysis.parities import parity_index
from subcube.analysis.players import Players
from subcube.analysis.products import Products
from subcube.analysis.response import Response, response
from subcube.analysis.sampled import BATCHES, Sampler
from subcube.kernels.parity import Floats
from subcube.models.base import Label, Model
from subcube.options import whole_number

MAX_TABULATED = 2**20


def interactions(
    model: Model,
    index: str = "shapley",
    max_order: int = 1,
    *,
    reference: Any = None,
    at: Any = None,
    label: Label | None = None,
    scale: str = "output",
    samples: int | None = None,
    seed: int = 0,
) -> Interactions:
    """Say which inputs of a model matter, and which act together.

    A category, a group of one-hot columns or a number with several thresholds counts as one input, so
    the model is only ever read at rows that can exist.

    Parameters
    ----------
    model : Polynomial, Tree or classifier
    index : str
        "shapley" (k-SII above order 1), "sii", "banzhaf", "moebius", "faith-shap", "faith-banzhaf",
        "sobol", "epistasis" (averaged over backgrounds) or "reference-epistasis".
    max_order : int
        The most inputs in a set.
    reference : row, optional
        The raw values that absent inputs take. By default: off, or the first level.
    at : row, optional
        The raw values that present inputs take. By default: each of the others, with equal weight.
    label : optional
        The class whose probability is explained. By default, the last.
    scale : {"output", "latent"}
        Whether to answer after the model's link, or before it.
    samples : int, optional
        Random backgrounds to use where the answer cannot be exact.
    seed : int

    Returns
    -------
    Interactions

    Examples
    --------
    >>> from subcube import Polynomial
    >>> model = Polynomial({(0,): 1.0, (1,): 0.25, (0, 1, 2): 1.5}, inputs=["a", "b", "c"])
    >>> print(interactions(model))
    Shapley values of output (exact); baseline -2.75
              +3  a
            +1.5  b
              +1  c
    >>> interactions(model, "moebius", max_order=2)["a", "b"]
    -6.0
    """
    chosen, order = named(index), whole_number("max_order", max_order)
    samples = None if samples is None else whole_number("samples", samples)
    function = response(model, label, scale)
    encoding, (first, *others) = model.encoding, function.pieces
    plain = function.linear and not (others or encoding.groups or encoding.chains)
    if plain and reference is None and at is None:
        tables = parity_index(first.terms or {}, chosen, order)
        return collect(tables, None, chosen, order, encoding.names, target=function.name)
    contrasts = Contrasts(Players(encoding), chosen, reference, at)
    players = contrasts.players
    used = players.of(function.used)
    top, size = min(order, len(used)), players.combinations(used)
    errors = None
    if function.linear and (products := Products(function.pieces, contrasts)).work(top) <= _cheap(size):
        tables = products.differences(chosen, top)
        variance = _variance(function, contrasts, tables[0][1].sum()) if chosen.name == "sobol" else 0.0
        tables = finish(tables, chosen, contrasts, variance)
    elif size <= MAX_TABULATED:
        values = np.concatenate([function.evaluate(bits) for bits in players.everything(used)])
        tables = finish(
            dense.differences(values, used, contrasts, chosen, top), chosen, contrasts, values.var()
        )
    else:
        tables, errors = _sample(
            Sampler(function, contrasts, chosen, top, samples, whole_number("seed", seed, 0))
        )
    return collect(tables, errors, chosen, order, contrasts.names, target=function.name)


def collect(
    tables: list[Table],
    errors: list[Table] | None,
    index: Index,
    order: int,
    names: tuple[str, ...],
    **facts: Any,
) -> Interactions:
    """Make the result from tables by size, from 0 up."""
    spread = None if errors is None else by_set(errors[1:], len(names))
    baseline = float(tables[0][1].sum())
    return Interactions(by_set(tables[1:], len(names)), index.name, order, names, baseline, spread, **facts)


def _cheap(combinations: int) -> float:
    """Say how much work in closed form is no worse than listing every combination."""
    return max(2**18, 4 * combinations) if combinations <= MAX_TABULATED else np.inf


def _variance(function: Response, contrasts: Contrasts, mean: float) -> float:
    # The mean comes off first, or a large one would swamp the variance in rounding.
    centred = [
        p._replace(terms={**t, (): t.get((), 0.0) - mean}) for p in function.pieces for t in [p.terms or {}]
    ]
    variance = Products(centred, contrasts).mean_square()
    return variance if variance > (1e-14 * mean) ** 2 else 0.0


def finish(tables: list[Table], index: Index, contrasts: Contrasts, variance: Any) -> list[Table]:
    """Turn averaged differences into the index. Only Sobol indices use the `variance`."""
    if index.contrast != "variance":
        return index.handed_down(tables)
    return _shares([(sets, values**2) for sets, values in tables], contrasts, variance)


def _shares(squares: list[Table], contrasts: Contrasts, variance: Any) -> list[Table]:
    owners, scale = contrasts.owners(), 1 / np.where(variance > 0, variance, np.inf)
    shares = [merged([(owners[sets], values * scale)]) for sets, values in squares[1:]]
    return [(squares[0][0], 0 * squares[0][1]), *shares]


def _sample(sampler: Sampler) -> tuple[list[Table], list[Table] | None]:
    index, batches = sampler.index, sampler.differences()
    floors: list[Any] = [0.0] * len(batches)

    def outputs(chance: float) -> Floats:
        return sampler.response.evaluate(sampler.backgrounds(chance)).reshape(BATCHES, -1)

    if index.contrast == "variance":
        # A batch times the mean of the others has no bias as a square, and half of that square's scatter.
        squares = [(sets, v * (v.sum(axis=1, keepdims=True) - v) / (BATCHES - 1)) for sets, v in batches]
        spread = ((values := outputs(0.5)) - values.mean()) ** 2
        drift = spread.mean(axis=1) / max(spread.mean(), 1e-300)
        shares = _shares(squares, sampler.contrasts, spread.mean())
        # The square of a difference near 0 is unsure by the square of its error, which the scatter misses.
        doubts: Any = [(sets, np.sqrt(2) * v.var(axis=1) / BATCHES) for sets, v in batches]
        floors = [v for _, v in _shares(doubts, sampler.contrasts, spread.mean())]
        batches = [(sets, 2 * v - v.mean(axis=1, keepdims=True) * drift) for sets, v in shares]
    else:
        batches = index.handed_down(batches)
    if index.efficient:
        # The sum is known far better than its parts: each single input takes a share of the gap.
        gap = (outputs(1.0) - outputs(0.0)).mean(axis=1) - sum(v.sum(axis=0) for _, v in batches[1:])
        doubts = batches[1][1].var(axis=1, keepdims=True) + 1e-300
        batches[1] = (batches[1][0], batches[1][1] + doubts / doubts.sum() * gap)
    errors = [
        (sets, np.hypot(v.std(axis=1, ddof=1) / np.sqrt(BATCHES), floor))
        for (sets, v), floor in zip(batches, floors, strict=True)
    ]
    return [(sets, v.mean(axis=1)) for sets, v in batches], None if sampler.exact else errors
