"""`Constraints`: the uniform distribution over the solutions of a formula."""

import logging
import os
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subcube.access.bdd import compile_formula, implied_clauses
from subcube.access.formula import Clause, Formula, parse, read_formula, renumbered
from subcube.errors import SubcubeError
from subcube.files import PathLike
from subcube.kernels.diagram import leanings, log_shares, walk
from subcube.models.encoding import Encoding
from subcube.models.leaves import coin_flips, repeated
from subcube.models.rules import MAX_RULES
from subcube.models.subcube import as_subcubes

log = logging.getLogger(__name__)

SUFFIXES = (".cnf", ".dimacs", ".rules")


class Constraints:
    """The valid inputs of a system, and a sampler that is exactly uniform over them.

    Parameters
    ----------
    formula : str or path
        An expression with ``not``, ``and``, ``xor``, ``or``, ``->``, ``<->`` and brackets, in which ``;``
        or a new line separates rules. Or a file of that or of DIMACS CNF: a `Path`, or a name that ends
        in .rules, .cnf or .dimacs.
    inputs : int, names or Encoding, optional
        The inputs to lay the solutions out on; by default the formula's own variables. See `over`.

    Attributes
    ----------
    encoding : Encoding

    Examples
    --------
    >>> valid = Constraints("gzip xor lzo; encrypt -> gzip")
    >>> valid.encoding.names, valid.count
    (('gzip', 'lzo', 'encrypt'), 3)
    >>> valid.contains([[1, 0, 1], [0, 1, 1]]).tolist()
    [True, False]
    >>> valid([[-1, 1, -1]], np.random.default_rng(0)).tolist()
    [[False, True, False]]
    """

    def __init__(self, formula: PathLike | Formula, inputs: Any = None) -> None:
        if isinstance(formula, str) and not formula.lower().endswith(SUFFIXES):
            formula = parse(formula)
        elif isinstance(formula, str | os.PathLike):
            formula = read_formula(formula)
        elif not isinstance(formula, Formula):
            raise SubcubeError("Constraints takes an expression, or the path of a DIMACS or rules file.")
        self._given = formula
        if inputs is None:
            inputs = [name or f"x{v}" for v, name in enumerate(formula.names)]
        self.encoding = Encoding.of(inputs)
        self._formula, self._positions = _aligned(formula, self.encoding)
        self._nodes, self._root = compile_formula(self._formula, self._positions)
        if self._root == 0:
            raise SubcubeError("The constraints contradict each other: no input satisfies them all.")

    def over(self, inputs: Any) -> "Constraints":
        """Lay the same constraints out on other inputs, such as a model's `encoding`.

        Variables are matched by name or, where a file names none, by position. Inputs that the formula
        does not mention are free. A variable of a file that is not among the inputs may take any value
        that helps; in an expression, it is an error. Each column of levels or numbers takes one value.
        """
        return self if Encoding.of(inputs) == self.encoding else Constraints(self._given, inputs)

    @property
    def inputs(self) -> int:
        """The number of yes/no inputs."""
        return self.encoding.size

    @cached_property
    def count(self) -> int:
        """The exact number of solutions."""
        counts = [0, 2**self.inputs]
        for _, off, on in self._nodes[2:].tolist():
            counts.append((counts[off] + counts[on]) // 2)
        return counts[self._root]

    @cached_property
    def clauses(self) -> tuple[Clause, ...]:
        """The formula as clauses: v says that input ``v - 1`` is on, and -v that it is off.

        Variables past `inputs` are auxiliary: an input is valid if some values of them satisfy every clause.
        """
        spare = iter(range(self.inputs + 1, 2**62))
        positions = [*self._positions, *[-1] * len(self._formula.gates)]
        return renumbered(self._formula.as_clauses(), [p + 1 if p >= 0 else next(spare) for p in positions])

    @cached_property
    def rules(self) -> tuple[Clause, ...]:
        """The same as `clauses`, without auxiliary variables, as a model's encoding keeps them."""
        if all(abs(v) <= self.inputs for clause in self.clauses for v in clause):
            return self.clauses
        rules = implied_clauses(self._formula, self._positions, MAX_RULES)
        if len(rules) == MAX_RULES:
            log.warning("A model cannot hold all of these constraints: give them to `optimize` again.")
        return tuple(rules)

    def contains(self, X: Any) -> NDArray[np.bool_]:
        """Tell whether each row satisfies the constraints."""
        return self.allows(self.encoding.encode(X).to_rows())

    def allows(self, points: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Do what `contains` does, for rows that are already encoded."""
        at = np.full(len(points), self._root)
        while len(moving := np.flatnonzero(at > 1)):
            at[moving] = self._nodes[at[moving], 1 + points[moving, self._nodes[at[moving], 0]]]
        return np.asarray(at == 1)

    def log_share(self, subcube: ArrayLike) -> float:
        """The logarithm of the share of a subcube that is valid: 0 if all of it is, ``-inf`` if none."""
        return float(log_shares(self._nodes, self._one(subcube))[self._root])

    def leanings(self, subcube: ArrayLike) -> NDArray[np.float64]:
        """Two lower bounds on each input's influence in a subcube that has solutions: the size of its bias,
        and its mean bias given the inputs above it in the diagram, which sees through parities."""
        fixed = self._one(subcube)
        return np.abs(leanings(self._nodes, self._root, fixed, log_shares(self._nodes, fixed)))

    def sample(self, count: int, seed: Any = None, given: ArrayLike | None = None) -> NDArray[np.bool_]:
        """Draw `count` solutions, independently and uniformly, from the whole cube or `given` one subcube."""
        return self(repeated(count, self.inputs, given), np.random.default_rng(seed))

    def __call__(self, subcubes: ArrayLike, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Draw one solution in each subcube."""
        asked = np.array(as_subcubes(subcubes, self.inputs), order="C", ndmin=2)
        points = coin_flips(asked, rng)
        if (row := walk(self._nodes, self._root, asked, points, rng)) >= 0:
            raise SubcubeError(f"Subcube {row} holds no solution of the constraints.")
        return points

    def __repr__(self) -> str:
        return f"<Constraints on {self.inputs} inputs, in a diagram of {len(self._nodes) - 2} nodes>"

    def _one(self, subcube: ArrayLike) -> NDArray[np.int8]:
        return np.array(as_subcubes(subcube, self.inputs)).reshape(self.inputs)


def _aligned(formula: Formula, encoding: Encoding) -> tuple[Formula, list[int]]:
    """Find each variable's position among the inputs, and add the rules of columns that have several bits."""
    where = {name: i for i, name in enumerate(encoding.names)}
    names = [name or f"x{v}" for v, name in enumerate(formula.names)]
    if len(set(names)) < len(names):
        raise SubcubeError("The file gives two variables the same name: rename one.")
    positions = [where.get(name, -1) for name in names]
    # A name such as codec=lz4 may say that a bit is off. It is left open, and tied to that bit below.
    denials = {encoding.literal(bit, False): bit for bit in range(encoding.size)}
    denied = {v: denials[name] for v, name in enumerate(names, 1) if name in denials and name not in where}
    absent = [name for name in names if name not in where and name not in denials]
    from_file = formula.from_file
    if from_file and (not any(formula.names) or not encoding.named):
        if len(names) != encoding.size:
            raise SubcubeError(
                f"The file has {len(names)} variables and there are {encoding.size} inputs. To match them "
                "by name, name the inputs, and give the file a comment such as 'c 1 NAME' for each variable."
            )
        positions, denied = list(range(len(names))), {}
    elif absent and (not from_file or len(absent) == len(names)):
        near = list(dict.fromkeys([*get_close_matches(absent[0], where), *where]))
        raise SubcubeError(
            f"The constraints mention {absent[0]!r}, which is not one of the inputs: {_some(near)}."
        )
    elif absent:
        log.warning("These variables are not among the inputs, and may take any value: %s.", _some(absent))

    # The levels that the formula leaves out become new variables, which moves its gates along.
    needed = {bit for column in (*encoding.groups, *encoding.chains, denied.values()) for bit in column}
    extra = sorted(needed - set(positions))
    count, positions = len(positions), positions + extra
    numbers = [v + len(extra) * (v > count) for v in range(1, count + len(formula.gates) + 1)]
    clauses = list(renumbered(formula.clauses, numbers))
    variable = {position: v for v, position in enumerate(positions, 1)}
    for v, bit in denied.items():
        clauses += [(v, variable[bit]), (-v, -variable[bit])]
    for group in encoding.groups:
        levels = tuple(variable[bit] for bit in group)
        clauses += [levels, *((-a, -b) for a, b in combinations(levels, 2))]
    clauses += [
        (variable[low], -variable[high]) for chain in encoding.chains for low, high in pairwise(chain)
    ]
    operands = renumbered([gate[1:] for gate in formula.gates], numbers)
    gates = tuple((gate[0], a, b) for gate, (a, b) in zip(formula.gates, operands, strict=True))
    return Formula((*formula.names, *[None] * len(extra)), tuple(clauses), gates, from_file), positions


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
