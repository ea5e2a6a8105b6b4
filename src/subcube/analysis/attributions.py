"""`Interactions`: the value of each set of inputs under an index."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import combinations
from math import comb
from statistics import NormalDist
from typing import Any

import numpy as np

from subcube.analysis.indices import Table, named
from subcube.errors import SubcubeError
from subcube.models import markup
from subcube.models.bits import Term
from subcube.options import one_of


def by_set(tables: list[Table], positions: int) -> dict[Term, float]:
    """List tables of sets of one or more positions. Every single position is there, if only with 0."""
    found: dict[Term, float] = dict.fromkeys(zip(range(positions)), 0.0)
    for sets, values in tables:
        found.update(zip(zip(*sets.T.tolist(), strict=True), (values + 0.0).tolist(), strict=True))
    return found


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise SubcubeError(f"This needs {name}: pip install {name}") from error


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(Mapping[Term, float]):
    """A mapping from tuples of input positions to values.

    Iteration gives every single input, and the larger sets that can have a value. Any other set of up to
    `max_order` inputs reads as 0, and the empty set as `baseline`. A key may hold names for positions.

    Attributes
    ----------
    stored : dict
        The values that iteration gives.
    index : str
    max_order : int
    names : tuple of str
        The name of each position.
    baseline : float
        The value of the empty set: f(none) for the Shapley and Moebius families.
    errors : dict
        The standard error of each value; 0 where it is exact.
    exact : bool
    target : str
        What is explained.
    queries : int
        Those that a black box was paid for.
    """

    stored: dict[Term, float]
    index: str
    max_order: int
    names: tuple[str, ...]
    baseline: float
    _errors: dict[Term, float] | None = None
    target: str = "output"
    queries: int = 0

    @property
    def exact(self) -> bool:
        return self._errors is None

    @cached_property
    def errors(self) -> dict[Term, float]:
        return dict.fromkeys(self.stored, 0.0) | (self._errors or {})

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {key: i for i, name in enumerate(self.names) for key in (i, name)}

    def _term(self, key: Any) -> Term:
        members = key if isinstance(key, tuple | frozenset) else (key,)
        term = tuple(sorted({self._positions.get(member, -1) for member in members}))
        if -1 in term or not len(members) == len(term) <= self.max_order:
            raise KeyError(key)
        return term

    def __getitem__(self, key: Any) -> float:
        if key in self.stored:
            return self.stored[key]
        term = self._term(key)
        return self.stored.get(term, 0.0) if term else self.baseline

    def __contains__(self, key: Any) -> bool:
        return key in self.stored

    def __iter__(self) -> Iterator[Term]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def interval(self, key: Any, level: float = 0.95) -> tuple[float, float]:
        """Give the normal interval of a set's value."""
        if not 0 < level < 1:
            raise SubcubeError(f"`level` must lie between 0 and 1, not {level!r}.")
        reach = NormalDist().inv_cdf((1 + level) / 2) * self.errors.get(self._term(key), 0.0)
        return self[key] - reach, self[key] + reach

    def name(self, term: Term) -> str:
        """Write a set with the users' names."""
        return " & ".join(self.names[i] for i in term)

    def largest(self, count: int | None = None) -> list[Term]:
        """List the sets from the largest value down, whatever its sign."""
        terms, sizes = list(self.stored), np.abs(list(self.stored.values()))
        return [terms[i] for i in np.argsort(-sizes, kind="stable")[:count]]

    def to_frame(self, library: str = "pandas") -> Any:
        """Make a data frame of pandas or Polars: `inputs`, `order`, `value` and `error`, largest first."""
        one_of("library", library, ("pandas", "polars"))
        terms = self.largest()
        columns = {
            "inputs": self.name,
            "order": len,
            "value": self.__getitem__,
            "error": self.errors.__getitem__,
        }
        return _library(library).DataFrame({name: list(map(get, terms)) for name, get in columns.items()})

    def to_shapiq(self) -> Any:
        """Make shapiq's `InteractionValues`. Give `names` to its plots as ``feature_names``."""
        players, sizes = len(self.names), range(self.max_order + 1)
        terms: Any = [(), *self]
        if sum(comb(players, size) for size in sizes) <= 2**16:  # some of its plots need every set
            terms = [term for size in sizes for term in combinations(range(players), size)]
        return _library("shapiq").InteractionValues(
            values=np.array([self[term] for term in terms]),
            interaction_lookup={term: i for i, term in enumerate(terms)},
            index=named(self.index).shapiq[self.max_order > 1],
            max_order=self.max_order,
            min_order=0,
            n_players=players,
            estimated=not self.exact,
            estimation_budget=self.queries or None,
            baseline_value=self.baseline,
        )

    @property
    def title(self) -> str:
        """Name the index in words."""
        higher = self.index == "shapley" and self.max_order > 1
        if self.index.endswith("epistasis") and self.max_order == 1:
            return "Mean effects" if self.index == "epistasis" else "Effects at the reference"
        return f"Shapley interactions ({self.max_order}-SII)" if higher else named(self.index).title

    def describe(self, limit: int | None = None) -> str:
        """Put the `limit` largest values in words."""
        how = "exact" if self.exact else "estimated, ± one standard error"
        cost = f", from {self.queries:,} queries" if self.queries else ""
        base = "" if self.index == "sobol" else f"; baseline {self.baseline:.6g}"
        lines = [f"{self.title} of {self.target} ({how}{cost}){base}"]
        terms = self.largest()
        for term in terms[:limit]:
            error = "" if self.exact else f" ± {self.errors[term]:<8.2g}"
            lines.append(f"  {self[term]:>+10.4g}{error}  {self.name(term)}")
        if rest := terms[len(lines) - 1 :]:
            size = f"none larger than {abs(self[rest[0]]):.2g}" if self[rest[0]] else "all 0"
            lines.append(f"  and {len(rest):,} more, {size}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.describe(limit=20)

    def _repr_html_(self) -> str:
        head, *_, last = (self.describe(limit=20) + "\n" * (len(self) <= 20)).split("\n")
        rows = [(self.name(term), self[term], self.errors[term]) for term in self.largest(20)]
        return markup.block([markup.element("p", head), markup.bars(rows), markup.element("p", last)])
