"""The largest value of a polynomial on a subcube, as a mixed-integer programme for HiGHS."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_matrix

from subcube.access.formula import Clause
from subcube.analysis.players import Players
from subcube.errors import SubcubeError
from subcube.models.bits import Term
from subcube.models.splits import Path

Linear = tuple[tuple[int, float], ...]
"""Variables, each with its weight."""

_LARGEST_COST = 1e3  # HiGHS stops at an absolute gap of 1e-6, so small costs are scaled up
_OPTIMAL, _OUT_OF_TIME, _INFEASIBLE = 0, 1, 2


class Outcome(NamedTuple):
    """The best row found, if any; a bound on the polynomial; and whether the search was complete."""

    row: NDArray[np.bool_] | None
    bound: float
    proved: bool


def _negated(linear: Linear) -> Linear:
    return tuple((variable, -weight) for variable, weight in linear)


class Programme:
    """Binary variables for the bits, and a continuous one for each exclusive or that a term needs."""

    def __init__(
        self, terms: Mapping[Term, float], path: Path, players: Players, clauses: list[Clause]
    ) -> None:
        self.players, self.inputs = players, players.encoding.size
        self.binary = self.variables = max([1, self.inputs, *(abs(v) for clause in clauses for v in clause)])
        self.rows: list[tuple[Linear, float, float]] = []
        for group in players.encoding.groups:
            self.rows.append((tuple((bit, 1.0) for bit in group), 1, 1))
        chains = [(low + 1, -high - 1) for chain in players.encoding.chains for low, high in pairwise(chain)]
        for clause in (*clauses, *chains, *((bit + 1 if on else -bit - 1,) for bit, on in path)):
            self.require(clause)
        self._gates: dict[tuple[Linear, Linear], Linear] = {}
        self.constant, self.gains = 0.0, defaultdict[int, float](float)
        for term, value in terms.items():
            # A parity is its value with every input off, times 1 - 2 xor(inputs).
            self.constant += (off := value * (-1) ** len(term))
            for variable, weight in self._xor(term):
                self.gains[variable] -= 2 * off * weight

    def require(self, clause: Iterable[int]) -> None:
        """Ask that at least one literal holds."""
        linear = tuple((abs(v) - 1, float(np.sign(v))) for v in clause)
        self.rows.append((linear, 1 - sum(weight < 0 for _, weight in linear), np.inf))

    def _xor(self, term: Term) -> Linear:
        owners = self.players.owners
        result: Linear = ()
        for player, bits in groupby(sorted(term, key=owners.__getitem__), key=owners.__getitem__):
            # Within a group at most one bit is on, and within a chain the first few are: both are linear.
            step = 1.0 if player in self.players.exclusive else -1.0
            own = tuple((bit, step**rank) for rank, bit in enumerate(bits))
            result = self._gate(result, own) if result else own
        return result

    def _gate(self, a: Linear, b: Linear) -> Linear:
        if (a, b) not in self._gates:
            self._gates[a, b] = z = ((self.variables, 1.0),)
            self.variables += 1
            self.rows.append((a + b + z, -np.inf, 2))
            self.rows += [(x + y + _negated(w), 0, np.inf) for x, y, w in ((a, b, z), (a, z, b), (b, z, a))]
        return self._gates[a, b]

    def solve(self, seconds: float) -> Outcome:
        """Maximise, for up to `seconds`."""
        costs = np.zeros(self.variables)
        costs[list(self.gains)] = [-gain for gain in self.gains.values()]
        unit = np.abs(costs).max() / _LARGEST_COST or 1.0
        rows = [*self.rows, ((), 0, 0)]
        entries = np.array([(i, *entry) for i, row in enumerate(rows) for entry in row[0]]).reshape(-1, 3)
        places = entries[:, :2].T.astype(np.int32)
        matrix = csr_matrix((entries[:, 2], tuple(places)), shape=(len(rows), self.variables))
        options: dict[str, Any] = {"mip_rel_gap": 0.0} | ({"time_limit": seconds} if seconds < np.inf else {})
        found = milp(
            costs / unit,
            integrality=np.arange(self.variables) < self.binary,
            bounds=Bounds(0, 1),
            constraints=LinearConstraint(matrix, [row[1] for row in rows], [row[2] for row in rows]),
            options=options,
        )
        if found.status == _INFEASIBLE:
            return Outcome(None, -np.inf, True)
        if found.status not in (_OPTIMAL, _OUT_OF_TIME):
            raise SubcubeError(f"The solver failed on this model: {found.message}")
        bound = np.inf if found.mip_dual_bound is None else self.constant - unit * found.mip_dual_bound
        return Outcome(
            None if found.x is None else found.x[: self.inputs] > 0.5, bound, found.status == _OPTIMAL
        )
