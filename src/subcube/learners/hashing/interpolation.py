"""Exact recovery of a sparse polynomial, in a few queries for each term.

On the points ``base + u @ shifts`` the function is a polynomial in u. Its terms are *buckets*: the sums of
the function's terms that have the same bit under every shift so far. Each further shift splits every bucket
into the part that it negates and the part that it leaves, so the buckets soon hold one term each, and their
bits then name the terms (`code`). A round must find the negated parts:

1. Most buckets go whole to one side, so a sum over many of them tells which went (`subset_sums`).
2. The other buckets are unknowns of a linear system, at one query each.
3. Terms that cancel hide their bucket until a shift parts them. The system's spare rows then show it.
"""

import logging
from contextlib import suppress

import numpy as np
from scipy import linalg

from subcube.access.oracle import Oracle
from subcube.kernels.hadamard import walsh_hadamard
from subcube.kernels.parity import Floats, Ints
from subcube.learners.gf2 import Flags, binary, xor_product
from subcube.learners.hashing.code import ShiftCode, naming_bits
from subcube.learners.hashing.subset_sums import capacity, the_subset
from subcube.learners.verdict import misses
from subcube.models.bits import BitMatrix, Term
from subcube.models.polynomial import Polynomial

log = logging.getLogger(__name__)

_EMPTY = 3e-6  # of the function's spread; a bucket under this holds only rounding
_TRUSTED, _CERTAIN = 6, 30  # spare bits after which a name is relied on, and after which it is beyond doubt
_MOST_UNKNOWNS = 2048
_SEARCH_WORK = 2**22
_CHECKS = 12


class _Stuck(Exception):
    """The function is not as sparse as it looked, has no value somewhere, or outlasted the budget."""


def _signs(points: Flags, signatures: Flags) -> Floats:
    return 1.0 - 2.0 * xor_product(points, signatures.T)


class Interpolation:
    """The state of one recovery: first `probe`, then, if that shows few terms, `finish`.

    Attributes
    ----------
    signatures : ndarray, (buckets, shifts read)
    values : ndarray
        The buckets that are not empty.
    names : list
        For each bucket, a term of low degree that has its signature, or None.
    """

    def __init__(self, oracle: Oracle, rng: np.random.Generator) -> None:
        self.oracle, self.rng = oracle, rng
        self.code = ShiftCode(oracle.inputs, rng)
        self.base, self._checks = oracle.domain.draw(1, rng)[0], oracle.domain.draw(_CHECKS, rng)
        self.signatures: Flags = np.zeros((0, 0), bool)
        self.values: Floats = np.zeros(0)
        self.names: list[Term | None] = []
        self.tolerance = 0.0

    @property
    def depth(self) -> int:
        """The number of shifts read."""
        return self.signatures.shape[1]

    @property
    def terms(self) -> float:
        """Estimate the number of terms, from the share of the probe's buckets that is empty."""
        size = 2**self.depth
        return float(-size * np.log(max(size - len(self.values), 1) / size))

    @property
    def cost(self) -> float:
        """Estimate the queries that `finish` needs, if the terms have about four inputs or fewer."""
        inputs, width = self.oracle.inputs, self.code.width
        if group := capacity(self.values, self.tolerance):
            return self.terms * (2.5 + max(0, min(inputs, 4 * width) - self.depth) * min(1, 2 / group))
        return (self.terms + 4) * (min(inputs, 2.5 * width + 5) - self.depth)

    def probe(self, limit: int) -> bool:
        """Hash the function into more and more buckets, and tell whether it is sparse: most stay empty.

        Noise, or a great many terms, leave none empty. That shows within `limit` queries.
        """
        with suppress(_Stuck):
            for depth in range(max(self.depth, min(4, self.oracle.inputs)), self.oracle.inputs + 1):
                size = 2**depth
                promising = len(self.values) <= 0.46 * size - 2 and self.cost < 1.5 * self.oracle.remaining
                if size > limit and not (self.depth and promising and size <= 4 * limit):
                    break
                self._hash(depth)
                enough = 0.75 if capacity(self.values, self.tolerance) else 0.4
                if len(self.values) <= enough * size or depth == self.oracle.inputs:
                    return True
        return False

    def finish(self) -> Polynomial:
        """Read the buckets until all have names, and give the terms found: all, unless it got stuck."""
        with suppress(_Stuck):
            most = 2 * self.terms + 16
            while len(self.values) <= most:
                if self.depth in self.code.lengths:
                    self._name()
                    if None not in self.names and self._holds(model := self._polynomial(-np.inf)):
                        return model
                    if self.depth == self.oracle.inputs or (self._spare_bits() >= _CERTAIN).all():
                        break
                self._split()
                log.info("%d terms after %d shifts", len(self.values), self.depth)
        return self._polynomial(_TRUSTED / 2)

    def _ask(self, points: Flags) -> Floats:
        while len(self.code.shifts) < points.shape[1]:
            self.code.reach(self.code.degree + 1)
        rows = self.base ^ xor_product(points, self.code.shifts[: points.shape[1]])
        if self.oracle.cost(rows) > self.oracle.remaining or np.isnan(values := self.oracle.ask(rows)).any():
            raise _Stuck
        return values

    def _hash(self, depth: int) -> None:
        answers = self._ask(binary(np.arange(2**depth), depth))
        buckets = walsh_hadamard(answers) / len(answers)
        floor = 1e-13 * np.abs(answers).max() + 1e-300
        empty = np.abs(buckets) <= _EMPTY * answers.std() + floor
        # The empty buckets show how coarsely the function rounds its answers.
        rounding = np.sqrt(len(answers) * np.mean(buckets[empty] ** 2)) if empty.any() else 0.0
        self.tolerance = 16 * (rounding + floor)
        full = np.flatnonzero(~empty)
        self.signatures, self.values, self.names = binary(full, depth), buckets[full], [None] * len(full)

    def _name(self) -> None:
        unnamed = [k for k, name in enumerate(self.names) if name is None]
        degree = self.code.degree - self.code.lengths[::-1].index(self.depth)
        for k, name in zip(unnamed, self.code.decode(self.signatures[unnamed], degree), strict=True):
            self.names[k] = name

    def _spare_bits(self) -> Floats:
        n = self.oracle.inputs
        return np.array([-np.inf if t is None else self.depth - naming_bits(n, len(t)) for t in self.names])

    def _polynomial(self, least_spare: float) -> Polynomial:
        terms = {
            name: value * (-1) ** np.count_nonzero(~self.base[list(name)])
            for name, value, spare in zip(self.names, self.values, self._spare_bits(), strict=True)
            if name is not None and spare >= least_spare
        }
        return Polynomial(terms, self.oracle.encoding)

    def _holds(self, model: Polynomial) -> bool:
        answers = self.oracle.ask(self._checks)
        predicted = model.evaluate(BitMatrix.from_rows(self._checks))
        return not misses(predicted, answers, self.oracle.history()[1], nearest=False).any()

    def _negated(self, points: Flags) -> Floats:
        """Evaluate, at points of the present subspace, the sum of the terms that the next shift negates."""
        shifted = self._ask(np.column_stack([points, np.ones(len(points), bool)]))
        return (_signs(points, self.signatures) @ self.values - shifted) / 2

    def _split(self) -> None:
        while len(self.code.shifts) <= self.depth:
            self.code.reach(self.code.degree + 1)
        shift = self.code.shifts[self.depth]
        expected = np.array([t is not None and shift[list(t)].sum() % 2 for t in self.names], bool)
        parts, unknown = expected * self.values, self._spare_bits() < _TRUSTED
        points = self._match(parts, unknown)
        if unknown.any() or not len(points):
            parts = self._solve(parts, unknown, points)
        # Rounding must not creep into a bucket that went whole to one side, though the solve magnifies it.
        parts = np.where(np.abs(parts - self.values) <= 4 * self.tolerance, self.values, parts)
        parts[np.abs(parts) <= 4 * self.tolerance] = 0
        values = np.r_[self.values - parts, parts]
        kept = np.flatnonzero(values)
        side, source = np.divmod(kept, len(parts))
        self.signatures = np.column_stack([self.signatures[source], side == 1])
        self.values = values[kept]
        self.names = [
            self.names[k] if k < len(expected) and expected[k] == s else None
            for k, s in zip(source, side, strict=True)
        ]

    def _match(self, parts: Floats, unknown: Flags) -> Flags:
        """Settle groups of buckets by their sums, in place, and give the points that were asked about."""
        group = capacity(self.values, self.tolerance)
        if group < 4:
            return np.zeros((0, self.depth), bool)
        level = int(np.ceil(np.log2(max(1, unknown.sum() / (0.7 * group)))))
        matched = np.zeros(len(parts), bool)
        while True:
            points = binary(np.arange(2**level), self.depth)
            homes = self.signatures[:, :level] @ (1 << np.arange(level))
            totals = walsh_hadamard(self._negated(points)) / 2**level
            totals -= np.bincount(homes[~unknown], parts[~unknown], 2**level)
            for home, total in enumerate(totals):
                members = np.flatnonzero((homes == home) & unknown)
                if len(members) <= group:
                    subset = the_subset(self.values[members], total, self.tolerance)
                    if subset is not None:
                        parts[members], unknown[members] = subset * self.values[members], False
                        matched[members] = True
                    else:  # a bucket has split, and it may be one whose name was relied on
                        unknown[(homes == home) & ~matched] = True
            if level == self.depth or 2**level >= unknown.sum() / 2:
                return points
            level += 1

    def _solve(self, parts: Floats, unknown: Flags, points: Flags) -> Floats:
        """Find the unknown parts by least squares, adding points until they fit with rows to spare."""
        count = int(unknown.sum())
        if count > _MOST_UNKNOWNS:
            raise _Stuck
        useful = len(np.unique(_signs(points, self.signatures[unknown]), axis=1).T) if len(points) else 0
        # Few unknowns, or points that crowd a small subspace, let a wrong solution pass more spare rows.
        spare = 1 if useful else max(3, 7 - count // 6, min(16, count**2 >> self.depth + 1))
        more = count - useful + spare
        for attempt in range(12 + count // 8):
            if len(points) + more > 0.7 * 2**self.depth:
                return self._transform()
            points = self._extend(points, more)
            signs, answers = _signs(points, self.signatures), self._negated(points)
            q, r = linalg.qr(signs[:, unknown])
            rest = q.T @ (answers - signs[:, ~unknown] @ parts[~unknown])
            if lacking := int(np.count_nonzero(np.abs(r.diagonal()) < 0.05)):
                more = lacking + attempt
                continue
            if np.abs(rest[count:]).max(initial=0) <= self.tolerance:
                parts[unknown] = linalg.solve_triangular(r[:count], rest[:count])
                return parts
            more = 4 + attempt
            if len(culprits := self._culprits(points, q[:, count:], rest[count:])):
                added = self._admit(culprits)
                parts, unknown = np.r_[parts, np.zeros(added)], np.r_[unknown, np.zeros(added, bool)]
                unknown |= (self.signatures[:, None] == culprits).all(axis=2).any(axis=1)
                count, more = int(unknown.sum()), 0
        raise _Stuck

    def _extend(self, points: Flags, more: int) -> Flags:
        listed = {point.tobytes(): point for point in points}
        while lacking := len(points) + more - len(listed):
            listed |= {point.tobytes(): point for point in self.rng.random((lacking, self.depth)) < 0.5}
        return np.array(list(listed.values()))

    def _transform(self) -> Floats:
        """Read the part of every bucket, empty or not, from every point."""
        cells = np.arange(2**self.depth)
        parts = walsh_hadamard(self._negated(binary(cells, self.depth))) / len(cells)
        self._admit(binary(cells[np.abs(parts) > self.tolerance], self.depth))
        return parts[self.signatures @ (1 << np.arange(self.depth))]

    def _culprits(self, points: Flags, spare: Floats, rest: Floats) -> Flags:
        """Find the few buckets, hidden or thought to be known, that explain what the spare rows left over."""
        if len(points) < min(self.depth, 20) + 8:
            return self.signatures[:0]
        among_known = _fewest(spare.T @ _signs(points, self.signatures), rest, self.tolerance)
        if len(among_known) or len(rest) << self.depth > _SEARCH_WORK:
            return self.signatures[among_known]
        cells = points @ (1 << np.arange(self.depth))
        columns = np.array([walsh_hadamard(np.bincount(cells, row, 2**self.depth)) for row in spare.T])
        return binary(_fewest(columns, rest, self.tolerance), self.depth)

    def _admit(self, signatures: Flags) -> int:
        new = signatures[~(signatures[:, None] == self.signatures).all(axis=2).any(axis=1)]
        self.signatures = np.vstack([self.signatures, new])
        self.values = np.r_[self.values, np.zeros(len(new))]
        self.names += [None] * len(new)
        return len(new)


def _fewest(columns: Floats, target: Floats, tolerance: float) -> Ints:
    """Pick columns greedily until they span `target` with rows to spare; pick none if that fails."""
    picked = []
    for _ in range(min((len(target) - 1) // 2, 2**24 // max(1, columns.size))):
        norms = np.einsum("ij,ij->j", columns, columns)
        picked.append(best := int(((target @ columns) ** 2 / np.where(norms > 1e-6, norms, np.inf)).argmax()))
        axis = columns[:, best] / np.sqrt(max(norms[best], 1e-6))
        target = target - axis * (axis @ target)
        if np.abs(target).max() <= tolerance:
            return np.array(picked)
        columns -= np.outer(axis, axis @ columns)
    return np.zeros(0, np.int64)
