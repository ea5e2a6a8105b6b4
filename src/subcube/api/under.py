"""What `under=` may be: rows, a sampler, a tree distribution or constraints, read in a model's own inputs."""

import codecs
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from subcube.access.constraints import SUFFIXES, Constraints
from subcube.access.domain import Inputs, Rows
from subcube.access.journal import is_journal
from subcube.access.sampler import Draws
from subcube.api.decompose import decompose
from subcube.errors import SubcubeError
from subcube.lifting.domain import Allows, Occurring
from subcube.models.base import Model
from subcube.models.bits import BitMatrix
from subcube.models.distribution import TreeDistribution
from subcube.models.encoding import Encoding
from subcube.models.file import load
from subcube.models.result import Result
from subcube.models.rules import MAX_RULES, MAX_SEARCHED, Clause, broken
from subcube.models.subcube import FREE

_OPERATOR = re.compile(r"[-=]>|[&|^!;]|(^|[\s(])(not|and|or|xor|implies|iff)[\s(]", re.IGNORECASE)
_FEWEST_DRAWS = 8192
_SKETCH_DEPTH = 12
_SKETCH_DRAWS = 2**15
_MOST_DRAWS = 2**20
_MOST_CELLS = 2**28


def _is_json(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # a pipe can be read only once
        return False
    with open(path, "rb") as file:
        return file.read(64).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")


@contextmanager
def read_under(path: str) -> Iterator[Any]:
    """Read constraints, a saved distribution or a table. Inside the block, errors name the table's lines."""
    if path.lower().endswith(SUFFIXES) or (_OPERATOR.search(path) and not os.path.exists(path)):
        yield Constraints(path)
    elif _is_json(path) and not is_journal(path):
        if not isinstance(model := load(path), TreeDistribution):
            raise SubcubeError(
                f"{path} holds a {model.kind}. --under takes a model from `subcube decompose`."
            )
        yield model
    else:
        from subcube.io.table import read_table  # its libraries are slow to import

        try:
            table = read_table(path)
        except SubcubeError as error:
            raise SubcubeError(f"{error} If it holds constraints, end its name in .rules or .cnf.") from None
        with table.locating():
            yield table


class Under:
    """The distribution of the inputs.

    Parameters
    ----------
    given : rows, callable, TreeDistribution or Constraints
        Or the result of `subcube.decompose`, or a fitted `subcube.TreeDensity`.
    encoding : Encoding
    seed : int
    n_jobs : int, optional

    Attributes
    ----------
    deadline : float
        The decomposition takes at most a quarter of the time that is left until then.
    """

    def __init__(self, given: Any, encoding: Encoding, seed: int, n_jobs: int | None = None) -> None:
        self.encoding, self.seed, self.n_jobs, self.deadline = encoding, seed, n_jobs, np.inf
        self.allows: Allows | None = None
        source = given.model if isinstance(given, Result) else getattr(given, "model_", given)
        if isinstance(source, str | os.PathLike | Model) and not isinstance(source, TreeDistribution):
            raise SubcubeError(
                "`under` must be rows, a sampler, a TreeDistribution or Constraints. For a formula or a CNF "
                "file, pass subcube.Constraints(it); for a saved distribution, subcube.load(it)."
            )
        if isinstance(source, Constraints):
            source = source.over(encoding) if encoding.named or source.inputs != encoding.size else source
            self.allows = source.allows
        elif isinstance(source, TreeDistribution):
            source = self._aligned(source)
        elif not callable(source):
            source = self._encoded(source)
        self.source: Any = source

    def _encoded(self, rows: Any) -> BitMatrix:
        try:
            bits = rows if isinstance(rows, BitMatrix) else self.encoding.encode(rows)
        except SubcubeError as error:
            error.args = (
                (f"`under` does not match the inputs. {error}",)
                if type(error) is SubcubeError
                else error.args
            )
            raise
        if not bits.rows:
            raise SubcubeError("`under` has no rows.")
        return bits

    def _aligned(self, model: TreeDistribution) -> Any:
        ours, theirs = self.encoding, model.encoding
        if ours.names == theirs.names or not (ours.named and theirs.named):
            if ours.size != theirs.size:
                raise SubcubeError(f"`under` has {theirs.size} yes/no inputs, but there are {ours.size}.")
            self.allows = lambda rows: np.isfinite(model.evaluate(BitMatrix.from_rows(rows)))
            return model

        # Its bits are in another order, or mean other things, so the two meet in the users' values.
        def allows(rows: Rows) -> Any:
            return np.isfinite(model.log_prob(ours.decode(rows)))

        self.allows = allows
        return self._encoded(model.sample_table(4 * _FEWEST_DRAWS, self.seed))

    def _decomposed(self, **limits: Any) -> tuple[TreeDistribution, bool]:
        if isinstance(self.source, TreeDistribution):
            return self.source, self.source.leaves == "uniform"
        left = None if self.deadline == np.inf else max(1e-3, (self.deadline - time.monotonic()) / 4)
        known = isinstance(self.source, Constraints)
        options = {"seed": self.seed, "time_limit": left, "n_jobs": self.n_jobs, **limits}
        found = decompose(self.source, None if known else self.encoding, **options)
        return found.model, known and bool(found.uniform)

    @cached_property
    def _whole(self) -> tuple[TreeDistribution, bool]:
        return self._decomposed()

    @cached_property
    def _top(self) -> TreeDistribution:
        return self._decomposed(max_depth=_SKETCH_DEPTH, budget=_SKETCH_DRAWS)[0]

    def distribution(self) -> TreeDistribution:
        """Decompose it in full, to ask in its leaves."""
        return self._whole[0]

    def sketch(self) -> TreeDistribution:
        """Decompose it as far as a fit to labelled rows can use."""
        return self._top

    def uniform(self) -> bool:
        """Tell whether its leaves are uniform for certain. A test cannot show that all their rows occur."""
        return isinstance(self.source, Constraints | TreeDistribution) and self._whole[1]

    def support(self) -> int:
        """Count the rows in the leaves that have mass, or those that the constraints allow."""
        if isinstance(self.source, Constraints):
            return self.source.count
        model = self.distribution()
        paths = zip(model.splits.paths, model.masses, strict=True)
        return sum(2 ** (model.inputs - len(path)) for path, mass in paths if mass)

    def rules(self, seen: BitMatrix) -> tuple[Clause, ...]:
        """Give clauses that rule out what never occurs, for `subcube.optimize`; the rows `seen` do occur.

        A model needs them beside its empty leaves, since it keeps only the splits that help to predict.
        """
        if isinstance(self.source, Constraints):
            return self.source.rules
        if self.encoding.size > MAX_SEARCHED and not isinstance(self.source, TreeDistribution):
            return ()
        few = isinstance(self.source, BitMatrix) and self.source.rows <= _FEWEST_DRAWS
        never = (self.distribution() if few else self.sketch()).exclusions(MAX_RULES)
        clauses = (
            tuple(int(i + 1) * (-1 if cube[i] else 1) for i in np.flatnonzero(cube != FREE)) for cube in never
        )
        return tuple(clause for clause in clauses if not broken(clause, seen).any())

    def domain(self, inputs: Inputs, budget: int) -> Occurring:
        """Make the domain of an oracle, with enough rows in its pool for a budget."""
        drawn = self.source
        if not isinstance(drawn, BitMatrix):
            count = min(max(_FEWEST_DRAWS, 3 * budget), _MOST_CELLS // self.encoding.size, _MOST_DRAWS)
            drawn = Draws(drawn, self.encoding.size, np.random.default_rng([self.seed, 5]), count).plain(
                count
            )
        return Occurring(inputs, drawn, self.allows, self.rules(drawn))
