"""What each interaction index is.

Make each player present with chance p, and let D(T, p) be the mean of the finite difference over the
players in T. Every index here first averages D(T, p) over p, by a law that may depend on the size of T,
and then hands a fixed share of each set's average down to its subsets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import comb
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.kernels.parity import Floats

Sets = NDArray[np.int64]
Table = tuple[Sets, Floats]
"""Sets of one size, a row each in rising order, and a value (or a row of values) for each."""

MAX_ENTRIES = 2**25


def check_entries(count: float) -> None:
    """Refuse a job that would list too many sets."""
    if count > MAX_ENTRIES:
        raise SubcubeError(f"That takes over {MAX_ENTRIES:,} sets of inputs. Ask for a lower `max_order`.")


def merged(tables: list[Table]) -> Table:
    """Add tables up. The sets of the result are distinct, and sorted."""
    sets, values = (np.concatenate(parts) for parts in zip(*tables, strict=True))
    if not sets.size:
        return sets[:1], values.sum(axis=0, keepdims=True)[: len(sets)]
    if (span := int(sets.max()) + 1) ** sets.shape[1] < 2**62:  # one integer sorts faster than a row
        keys = np.ravel_multi_index(tuple(sets.T), (span,) * sets.shape[1])[None]
    else:
        keys = sets.T[::-1]
    order = np.lexsort(keys) if len(keys) > 1 else keys[0].argsort()
    firsts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
    return sets[order[firsts]], np.add.reduceat(values[order], firsts)


@cache
def _gauss(count: int, shape: int) -> tuple[Floats, Floats]:
    """Give the Gauss rule for p ~ Beta(shape, shape), from the eigenvectors of its Jacobi matrix."""
    k, a = np.arange(1, count), shape - 1
    beside = np.sqrt(k * (k + 2 * a) / ((2 * k + 2 * a) ** 2 - 1))
    nodes, vectors = np.linalg.eigh(np.diag(beside, -1))
    return (1 + nodes) / 2, vectors[0] ** 2


@cache
def _bernoulli(k: int) -> Any:
    from fractions import Fraction

    return -sum(comb(k + 1, j) * _bernoulli(j) for j in range(k)) / Fraction(k + 1) if k else 1


def _faithful(s: int, t: int) -> float:
    return (-1) ** (t - s) * s * comb(t - 1, s) / ((t - 1 + s) * comb(2 * t - 2, t - 1 + s)) if s else 0.0


@dataclass(frozen=True)
class Index:
    """An interaction index.

    Attributes
    ----------
    name, title : str
    shapiq : tuple of str
        Its names in shapiq, at order 1 and above.
    law : {"uniform", "beta", "half", "zero"}
        Of p. "beta" is Beta(t, t) for a set of t players.
    share : callable, optional
        What a set of size t hands to each subset of size s, as ``share(s, t)``.
    contrast : {"game", "levels", "variance"}
        What a player's difference is: present minus absent, each level minus the reference level, or
        each direction in which the levels vary.
    """

    name: str
    title: str
    shapiq: tuple[str, str]
    law: Literal["uniform", "beta", "half", "zero"]
    share: Callable[[int, int], float] | None = None
    contrast: Literal["game", "levels", "variance"] = "game"

    @property
    def efficient(self) -> bool:
        """Whether the values sum to f(all) - f(none), whatever the order."""
        return self.share is not None and self.law != "half"

    def shape(self, size: int) -> int:
        """Give a such that p ~ Beta(a, a) for sets of this size, or 0 if p is fixed."""
        return {"uniform": min(size, 1), "beta": size}.get(self.law, 0)

    def rule(self, size: int, others: int) -> tuple[Floats, Floats]:
        """Give values of p, and weights that average D exactly for a set beside `others` other players."""
        if shape := self.shape(size):
            return _gauss(others // 2 + 1, shape)
        return np.array([0.5 if self.law == "half" else 0.0]), np.ones(1)

    def handed_down(self, tables: list[Table]) -> list[Table]:
        """Turn the averaged differences, listed by size from 0 up, into the index."""
        if self.share is None:
            return tables
        result = []
        for s, own in enumerate(tables):
            larger = [(t, tables[t], self.share(s, t)) for t in range(s + 1, len(tables))]
            larger = [(t, table, share) for t, table, share in larger if share and len(table[0])]
            check_entries(sum(comb(t, s) * len(table[0]) for t, table, _ in larger))
            parts = [
                (sets[:, list(places)], share * values)
                for t, (sets, values), share in larger
                for places in combinations(range(t), s)
            ]
            result.append(merged([own, *parts]) if parts else own)
        return result


def _bernoulli_share(s: int, t: int) -> float:
    return float(_bernoulli(t - s)) if s else 0.0


def _halving(s: int, t: int) -> float:
    return (-0.5) ** (t - s)


INDICES = {
    index.name: index
    for index in (
        Index("shapley", "Shapley values", ("SV", "k-SII"), "uniform", _bernoulli_share),
        Index("sii", "Shapley interaction index", ("SV", "SII"), "uniform"),
        Index("banzhaf", "Banzhaf values", ("BV", "BII"), "half"),
        Index("moebius", "Moebius coefficients", ("Moebius", "Moebius"), "zero"),
        Index("faith-shap", "Faith-Shap", ("FSII", "FSII"), "beta", _faithful),
        Index("faith-banzhaf", "Faith-Banzhaf", ("FBII", "FBII"), "half", _halving),
        Index("sobol", "Sobol indices", ("Fourier", "Fourier"), "half", contrast="variance"),
        Index("epistasis", "Background-averaged epistasis", ("BV", "BII"), "half", contrast="levels"),
        Index(
            "reference-epistasis", "Epistasis from the reference", ("Moebius",) * 2, "zero", contrast="levels"
        ),
    )
}
_ALIASES = {
    "sv": "shapley",
    "k-sii": "shapley",
    "ksii": "shapley",
    "bv": "banzhaf",
    "bii": "banzhaf",
    "mobius": "moebius",
    "möbius": "moebius",
    "fsii": "faith-shap",
    "fbii": "faith-banzhaf",
}


def named(name: str) -> Index:
    """Find an index by its name here, or by its name in shapiq."""
    key = str(name).lower().replace("_", "-")
    if (index := INDICES.get(_ALIASES.get(key, key))) is None:
        raise SubcubeError(f"There is no index {name!r}. Choose one of: {', '.join(INDICES)}.")
    return index
