"""Which inputs may be suggested: the user's constraints, and where the model has support."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subcube.access.constraints import Constraints
from subcube.access.formula import Clause
from subcube.models.base import Model
from subcube.models.bits import BitMatrix
from subcube.models.cells import TRUTH, key, spell
from subcube.models.columns import Switch, Unused
from subcube.models.encoding import Encoding
from subcube.models.rules import broken


def _literals(encoding: Encoding) -> dict[str, int]:
    """Name the bits, and the yes/no columns that are set aside. The variable after the bits is "true"."""
    found = {}
    for part, span in encoding.layout:
        found.update({name: bit + 1 for name, bit in zip(part.bits, span, strict=True)})
        if isinstance(part, Unused) and len(part.values) == 2:
            twin, backwards = encoding.names.index(part.twin) + 1, Switch(part.name, *part.values[::-1])
            found.update(
                {part.name: -twin} if backwards.plain else {Switch(part.name, *part.values).bits[0]: twin}
            )
        elif isinstance(part, Unused) and part.values and key(spell(part.values[0])) in TRUTH:
            found[part.name] = (encoding.size + 1) * (1 if TRUTH[key(spell(part.values[0]))] else -1)
    return found


class Validity:
    """The rules that a suggested input obeys, beyond those of its groups and chains."""

    def __init__(self, model: Model, constraints: Any, extrapolate: bool) -> None:
        encoding = model.encoding
        self.inputs = encoding.size
        self.support: list[Clause] = []
        if not extrapolate:
            empty = [model.splits.paths[leaf] for leaf in getattr(model, "empty", ())]  # type: ignore[attr-defined]
            self.support = [*encoding.rules, *(tuple(-b - 1 if on else b + 1 for b, on in p) for p in empty)]
        self.constraints = None
        if constraints is not None:
            literals = _literals(encoding)
            inputs = encoding if len(literals) == self.inputs else list(literals)
            self.literals = np.array(list(literals.values()), np.int64)
            given = isinstance(constraints, Constraints)
            self.constraints = constraints.over(inputs) if given else Constraints(constraints, inputs)

    @cached_property
    def clauses(self) -> list[Clause]:
        """All the rules. Variable v is bit ``v - 1``; those past the bits are auxiliary."""
        if self.constraints is None:
            return self.support
        known, true = self.literals.tolist(), self.inputs + 1

        def moved(v: int) -> int:
            return -moved(-v) if v < 0 else known[v - 1] if v <= len(known) else v - len(known) + true

        return [*self.support, (true,), *(tuple(map(moved, clause)) for clause in self.constraints.clauses)]

    @property
    def bits(self) -> set[int]:
        """The bits that some rule reads."""
        return {abs(v) - 1 for clause in self.clauses for v in clause if abs(v) <= self.inputs}

    def allows(self, bits: BitMatrix) -> NDArray[np.bool_]:
        """Tell whether each row obeys every rule."""
        allowed = bits.valid.copy()
        for clause in self.support:
            allowed &= ~broken(clause, bits)
        flags = BitMatrix(allowed[None], bits.rows).column(0)
        if self.constraints is not None:
            rows = BitMatrix(np.vstack([bits.words, bits.valid]), bits.rows).to_rows()[flags]
            flags[flags] = self.constraints.allows(rows[:, np.abs(self.literals) - 1] ^ (self.literals < 0))
        return flags
