"""The best valid inputs of a model: by trying all of them if they are few, and otherwise by HiGHS."""

import heapq
import logging
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube import options
from subcube.analysis.anneal import anneal
from subcube.analysis.players import Players
from subcube.analysis.response import Response, response
from subcube.analysis.validity import Validity
from subcube.errors import SubcubeError
from subcube.models.base import Label, Model
from subcube.models.bits import BitMatrix
from subcube.models.cells import spell
from subcube.models.encoding import Encoding

log = logging.getLogger(__name__)

MAX_ENUMERATED = 2**24
_AT_ONCE = 2**20

Rows = list[NDArray[np.bool_]]


@dataclass(frozen=True, eq=False)
class Optimum:
    """A best input.

    Attributes
    ----------
    input : ndarray
        One raw row, as `model.predict` takes them.
    value : float
        The model's prediction there or, for a classifier, the probability of the class.
    settings : dict
        The same row, by column name.
    proved : bool
        False only if the time limit ended the search.
    bound : float
        No valid input, other than those ranked above this one, has a better value.
    runners_up : tuple of Optimum
        The next best, in order.
    """

    input: NDArray[Any]
    value: float
    settings: dict[str, Any]
    proved: bool
    bound: float
    runners_up: tuple["Optimum", ...] = ()

    def __str__(self) -> str:
        proof = "proved best" if self.proved else f"not proved best: the best may reach {self.bound:.6g}"
        lines = [f"{self.value:.6g} ({proof})", *(f"  {k} = {spell(v)}" for k, v in self.settings.items())]
        for other in self.runners_up:
            changes = (f"{k} = {spell(v)}" for k, v in other.settings.items() if v != self.settings[k])
            lines.append(f"{other.value:.6g} with {', '.join(changes)}")
        return "\n".join(lines)


def optimize(
    model: Model,
    goal: str = "max",
    constraints: Any = None,
    *,
    top: int = 1,
    label: Label | None = None,
    extrapolate: bool = False,
    time_limit: float | None = 60.0,
) -> Optimum:
    """Find the valid input at which a model is highest, or lowest.

    Every category has exactly one level. The input also keeps to the rules that the fitted rows all
    obeyed, and stays out of the leaves of a lifted model in which no input occurs.

    Parameters
    ----------
    model : Polynomial, Tree or classifier
    goal : {"max", "min"}
    constraints : Constraints, expression or path of a DIMACS file, optional
    top : int
        How many inputs to find. Any two differ in an input that the model uses.
    label : optional
        The class whose probability is the objective. By default, the last.
    extrapolate : bool
        Whether to allow inputs that break the fitted rows' rules, or lie in an empty leaf.
    time_limit : float, optional
        Seconds for the solver, after which the best input so far is given without a proof.

    Returns
    -------
    Optimum

    Examples
    --------
    >>> from subcube import Polynomial
    >>> model = Polynomial({(0,): 2.0, (1,): 1.0, (0, 1): -1.5}, inputs=["cache", "ssd"])
    >>> print(optimize(model, top=2))
    2.5 (proved best)
      cache = True
      ssd = False
    1.5 with ssd = True
    >>> optimize(model, "min").input.tolist()
    [False, False]
    """
    options.one_of("goal", goal, ("max", "min"))
    seconds = options.seconds("time_limit", time_limit)
    function, sign, top = response(model, label), 1 if goal == "max" else -1, options.whole_number("top", top)
    players, validity = Players(model.encoding), Validity(model, constraints, extrapolate)
    size = players.combinations(players.of(function.used | validity.bits))
    rows: Rows = []
    bound, listable = np.inf, size <= MAX_ENUMERATED
    if size > _AT_ONCE and not (listable and any(piece.terms is None for piece in function.pieces)):
        # The solver is instant on a sparse model, and far slower than enumeration on a dense one.
        rows, bound = _solve(
            function, sign, players, validity, top, min(seconds, 1.0) if listable else seconds
        )
    if listable and bound > -np.inf:
        rows, bound = _enumerate(function, sign, players, validity, top), -np.inf
    if bound > -np.inf:
        rows = _improved(rows, function, sign, players, validity)
    if not rows and bound > -np.inf:
        raise SubcubeError("The solver found no valid input in time. Allow it a longer time limit.")
    if not rows:
        hint = (
            " where the model has support. Relax them, or allow it to extrapolate" if validity.support else ""
        )
        raise SubcubeError(f"No input obeys the constraints{hint}.")
    values = function.evaluate(BitMatrix.from_rows(np.array(rows))).tolist()
    ranked = sorted(zip(rows, values, strict=True), key=lambda entry: -sign * entry[1])[:top]
    found = [_optimum(model.encoding, row, v, sign * max(bound, sign * v)) for row, v in ranked]
    if not found[-1].proved:
        log.warning("The time limit ended the search before it had a proof.")
    return replace(found[0], runners_up=tuple(found[1:]))


def _optimum(encoding: Encoding, row: NDArray[np.bool_], value: float, bound: float) -> Optimum:
    settings = {name: column.tolist()[0] for name, column in encoding.decode(row[None]).items()}
    alike = len(set(map(type, settings.values()))) == 1
    return Optimum(
        np.array(list(settings.values()), None if alike else object), value, settings, bound == value, bound
    )


def _improved(rows: Rows, function: Response, sign: int, players: Players, validity: Validity) -> Rows:
    """Add what annealing finds, from the solver's best row or else from the first level of everything."""
    plain = players.encode([], [], 1)
    if not (starts := rows or list(plain.to_rows()[validity.allows(plain)])):
        return []
    found = anneal(starts[0], function, sign, players, validity)
    return starts if any((found == row).all() for row in starts) else [*starts, found]


def _enumerate(function: Response, sign: int, players: Players, validity: Validity, top: int) -> Rows:
    used = players.of(function.used)
    others = sorted(set(players.of(validity.bits)) - set(used))
    scores = np.concatenate(
        [
            np.where(validity.allows(bits), sign * function.evaluate(bits), -np.inf)
            for bits in players.everything(used + others)
        ]
    ).reshape(players.combinations(used), -1)
    best = scores.max(axis=1)
    least = np.partition(best, -min(top, len(best)))[-min(top, len(best))]
    chosen = np.r_[np.flatnonzero(best > least), np.flatnonzero((best == least) & (best > -np.inf))][:top]
    return list(
        players.rows(used + others, chosen * scores.shape[1] + scores[chosen].argmax(axis=1)).to_rows()
    )


def _solve(
    function: Response, sign: int, players: Players, validity: Validity, top: int, seconds: float
) -> tuple[Rows, float]:
    """Search the pieces, the most promising first. Also bound the signed value of all that is unsearched."""
    from subcube.analysis.programme import Programme

    pieces, deadline = function.pieces, time.monotonic() + seconds
    if any(piece.terms is None for piece in pieces):
        raise SubcubeError(
            f"{function.name} is not a function of one polynomial, and its inputs have over "
            f"{MAX_ENUMERATED:,} combinations. For a class among three or more, optimize its polynomial."
        )
    used = [bit for player in players.of(function.used) for bit in players.members[player]]
    signed = [{term: sign * value for term, value in (piece.terms or {}).items()} for piece in pieces]

    def cost(leaf: int, latent: float) -> float:
        return float(-sign * pieces[leaf].link.apply(np.array(sign * latent)))

    # An entry is a leaf's best remaining row or, before that is known, a bound on it.
    waiting: list[tuple[float, bool, int, Any]] = [
        (cost(leaf, sum(abs(v) if term else v for term, v in terms.items())), True, leaf, None)
        for leaf, terms in enumerate(signed)
    ]
    heapq.heapify(waiting)
    programmes: dict[int, Programme] = {}
    rows: Rows = []
    unsearched = -np.inf
    while waiting and len(rows) < top:
        least, _, leaf, row = heapq.heappop(waiting)
        if row is not None:
            rows.append(row)
            programmes[leaf].require(-bit - 1 if row[bit] else bit + 1 for bit in used)
            heapq.heappush(waiting, (least, True, leaf, None))
        elif (seconds := deadline - time.monotonic()) <= 0:
            unsearched = max(unsearched, -least)
        else:
            log.info("Searching for input %d of %d", len(rows) + 1, top)
            if leaf not in programmes:
                programmes[leaf] = Programme(signed[leaf], pieces[leaf].path, players, validity.clauses)
            row, bound, proved = programmes[leaf].solve(seconds)
            if not proved:
                unsearched = max(unsearched, -max(least, cost(leaf, bound)))
            if row is not None:
                value = function.evaluate(BitMatrix.from_rows(row[None]))[0]
                heapq.heappush(waiting, (-sign * value, False, leaf, row))
    return rows, unsearched
