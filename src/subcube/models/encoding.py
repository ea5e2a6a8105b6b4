"""How users' columns become yes/no inputs, and the way back."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from subcube.errors import SubcubeError
from subcube.models.bits import BitMatrix, as_bools
from subcube.models.cells import Value, find, native
from subcube.models.columns import Column, Levels, Part, Positions, Switch, Thresholds, Unused, spans
from subcube.models.frames import Columns, as_matrix, is_frame
from subcube.models.limits import MAX_INPUTS, within
from subcube.models.shortcut import FEW_ROWS, Shortcut


def _declared(name: str, levels: Iterable[Any]) -> Column:
    if isinstance(levels, str | bytes | set | frozenset) or not isinstance(levels, Iterable):
        raise SubcubeError(f"Give the levels of {name!r} as a list, not as {levels!r}.")
    values = native(levels)
    if not all(isinstance(value, Value) for value in values):
        raise SubcubeError(f"Each level of {name!r} must be a string, a number, a boolean or None.")
    if len(values) == 1:
        return Unused(name, "constant", values)
    if len(values) != 2:
        return Levels(name, values)
    backwards = Switch(name, values[1], values[0])
    return backwards if backwards.plain else Switch(name, *values)


class Encoding(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """The map from raw columns to bits. `subcube.models.binarize.binarize` learns one from a table.

    Attributes
    ----------
    columns : tuple
        In the table's order; their bits follow one another.
    one_hot : tuple of tuple of int
        Sets of two-valued columns, given by their bits, of which exactly one is on.
    named : bool
        Whether a data frame's columns are matched by name, and not by position.
    rules : tuple of tuple of int
        Clauses that every fitted row obeyed, as in DIMACS. Only `subcube.optimize` keeps to them.

    Examples
    --------
    >>> encoding = Encoding.of({"level": ["-O0", "-O1", "-O2"], "lto": ["no", "yes"]})
    >>> encoding.names, encoding.groups
    (('level=-O0', 'level=-O1', 'level=-O2', 'lto'), ((0, 1, 2),))
    >>> rows = encoding.encode([["-O1", "yes"]]).to_rows()
    >>> rows.tolist()
    [[False, True, False, True]]
    >>> {name: values.tolist() for name, values in encoding.decode(rows).items()}
    {'level': ['-O1'], 'lto': ['yes']}
    """

    columns: tuple[Column, ...]
    one_hot: tuple[tuple[int, ...], ...] = ()
    named: bool = True
    rules: tuple[tuple[int, ...], ...] = ()

    def __post_init__(self) -> None:
        within(self.size, MAX_INPUTS, "yes/no inputs", "Use fewer columns or levels.")
        for name, count in Counter(column.name for column in self.columns).most_common(1):
            if count > 1:
                raise SubcubeError(f"{count} inputs are named {name!r}. Give each a name of its own.")
        members = [bit for group in self.one_hot for bit in group]
        single = {span[0] for _, span in self.layout if len(span) == 1}
        if len(single.intersection(members)) < len(members) or any(len(g) < 2 for g in self.one_hot):
            raise SubcubeError("A one-hot group needs two or more two-valued columns, none in another group.")
        if not all(0 < abs(v) <= self.size for rule in self.rules for v in rule):
            raise SubcubeError("A rule mentions an input that does not exist.")
        if not {p.twin for p, _ in self.layout if isinstance(p, Unused) and p.values[1:]} <= set(self.names):
            raise SubcubeError("A column is set aside as the copy of an input that does not exist.")

    @classmethod
    def of(cls, inputs: "int | Sequence[str] | Mapping[str, Iterable[Any]] | Encoding") -> "Encoding":
        """Describe inputs given as a count, as names, or as a mapping of names to levels.

        Of two levels the second is "on", unless they are a yes and a no.
        """
        if isinstance(inputs, Encoding):
            return inputs
        if isinstance(inputs, int | np.integer) and inputs >= 0:
            within(int(inputs), MAX_INPUTS, "yes/no inputs", "Use fewer.")
            return cls(tuple(Switch(f"x{i}") for i in range(inputs)), named=False)
        names = list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [None]
        if not all(isinstance(name, str) for name in names):
            raise SubcubeError(
                "Give the inputs as a count, a list of names, or a mapping of names to levels."
            )
        if isinstance(inputs, Mapping):
            return cls(tuple(_declared(str(name), levels) for name, levels in inputs.items()))
        return cls(tuple(Switch(str(name)) for name in names))

    @cached_property
    def layout(self) -> tuple[tuple[Part, range], ...]:
        """Each column, or each position of a sequence, with its bits."""
        parts = [part for c in self.columns for part in (c.sites if isinstance(c, Positions) else (c,))]
        return tuple(zip(parts, spans(parts), strict=True))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """What each bit says when it is on: ``cache``, ``site39=W`` or ``threads>4``."""
        return tuple(name for part, _ in self.layout for name in part.bits)

    @cached_property
    def size(self) -> int:
        """The number of bits."""
        return len(self.names)

    @cached_property
    def plain(self) -> bool:
        """Whether bit i is column i and every column is yes/no, so that raw rows are rows of bits."""
        return all(isinstance(column, Switch) and column.plain for column in self.columns)

    @property
    def factors(self) -> NDArray[np.int64]:
        """For each bit, a number from 0 up that it shares with the rest of its group or chain."""
        leaders = np.arange(self.size)
        for members in (*self.groups, *self.chains):
            leaders[list(members)] = min(members)
        return np.unique(leaders, return_inverse=True)[1].astype(np.int64)

    @cached_property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """The sets of bits of which exactly one is on: the levels of a category, and one-hot columns."""
        levels = [tuple(span) for part, span in self.layout if isinstance(part, Levels)]
        return tuple(sorted([*levels, *self.one_hot]))

    @cached_property
    def chains(self) -> tuple[tuple[int, ...], ...]:
        """The thresholds of each number that has several: a bit is on only if those before it are."""
        return tuple(tuple(span) for part, span in self.layout if isinstance(part, Thresholds) and span[1:])

    @property
    def set_aside(self) -> str:
        """The columns that have no bits, with the reasons, in words; "" if there are none."""
        unused = [column for column in self.columns if isinstance(column, Unused)]
        reasons: dict[str, list[str]] = {}
        for column in unused[:50]:
            reasons.setdefault(column.reason, []).append(column.name)
        parts = [f"{', '.join(names)} ({reason})" for reason, names in reasons.items()]
        return ", ".join(parts) + f" and {len(unused) - 50:,} more" * (len(unused) > 50)

    @cached_property
    def _negations(self) -> tuple[str, ...]:
        used = [(part, span) for part, span in self.layout if not isinstance(part, Unused)]
        return tuple(part.negation(bit) for part, span in used for bit in range(len(span)))

    def literal(self, bit: int, on: bool) -> str:
        """Say in words that a bit is on, or off."""
        return self.names[bit] if on else self._negations[bit]

    @cached_property
    def _shortcut(self) -> Shortcut:
        return Shortcut(self.columns)

    def encode(self, X: Any) -> BitMatrix:
        """Turn raw columns into bits: an array, a data frame, or a mapping of names to columns."""
        if isinstance(X, np.ndarray) or not (isinstance(X, Mapping) or is_frame(X)):
            X = as_matrix(X)
            packs_well = self.plain and (X.dtype.kind == "b" or len(X) > FEW_ROWS)
            if not packs_well and (bits := self._shortcut.of_array(X)):
                return bits
            if self.plain and X.dtype.kind in "biuf" and X.shape[1] == self.size:
                try:
                    return BitMatrix.from_rows(X)
                except SubcubeError:
                    bits = self._encode(Columns(X))  # names the cell at fault, if one is
                    if len({column.off for column in self.columns if isinstance(column, Switch)}) == 1:
                        raise
                    return bits
        elif bits := self._shortcut.of_frame(X):
            return bits
        return self._encode(Columns(X))

    def _encode(self, table: Columns) -> BitMatrix:
        used = [column for column in self.columns if not isinstance(column, Unused)]
        if table.names is not None and (self.named or {column.name for column in used} <= set(table.names)):
            places = find((column.name for column in used), table.names)
        else:
            places = self._places(len(table))
        words = [column.encode(table[place]) for column, place in zip(used, places, strict=True)]
        return BitMatrix(np.concatenate([np.empty((0, -(-table.rows // 64)), np.uint64), *words]), table.rows)

    def _places(self, width: int) -> list[int]:
        # An array may hold every column, or lack the identifiers and repeated text, or lack all set aside.
        for least in (0, 1, 3):
            given = [c for c in self.columns if not isinstance(c, Unused) or len(c.values) >= least]
            if len(given) == width:
                return [place for place, column in enumerate(given) if not isinstance(column, Unused)]
        raise SubcubeError(f"The model has {len(self.columns)} input columns, but these rows have {width}.")

    def decode(self, bits: BitMatrix | NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Turn ``(rows, size)`` bits into the users' values, one array for each column, by name.

        Each group should have one bit on. A number gets a typical value of its interval. Columns that
        are set aside are left out, except constants and two-valued copies.
        """
        flags = bits.to_rows() if isinstance(bits, BitMatrix) else as_bools(bits)
        if flags.shape[1] != self.size:
            raise SubcubeError(f"The model has {self.size} inputs, but these rows have {flags.shape[1]}.")

        def values(part: Part, span: range) -> NDArray[Any] | None:
            if not isinstance(part, Unused):
                return part.decode(flags[:, span.start : span.stop])
            if len(part.values) == 2:
                return Switch(part.name, *part.values).decode(flags[:, [self.names.index(part.twin)]])
            return np.full(len(flags), part.values[0]) if part.values else None

        parts = (values(*entry) for entry in self.layout)
        table = {}
        for column in self.columns:
            if isinstance(column, Positions):
                sites = [next(parts) for _ in column.sites]
                letters = [np.full(len(flags), "?") if site is None else site.astype(str) for site in sites]
                table[column.name] = np.array(list(map(column.join, zip(*letters, strict=True))), str)
            elif (decoded := next(parts)) is not None:
                table[column.name] = decoded
        return table
