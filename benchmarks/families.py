"""Seeded tree distributions to decompose. All but the first two have uniform marginals."""

from collections.abc import Callable

import numpy as np

import subcube as sc

Rule = Callable[[list[tuple[int, int]]], tuple[int, float] | None]


def _grown(rule: Rule, inputs: int) -> "sc.TreeDistribution":
    """Build the tree in which `rule` gives, for a path, the next input and the chance that it is on."""
    splits, masses = [], []

    def visit(path: list[tuple[int, int]], mass: float) -> None:
        if (split := rule(path)) is None:
            splits.append(-1)
            masses.append(mass)
            return
        splits.append(split[0])
        for on, share in enumerate((1 - split[1], split[1])):
            visit([*path, (split[0], on)], mass * share)

    visit([], 1.0)
    return sc.TreeDistribution(splits, masses, inputs)


def _unused(path: list[tuple[int, int]], inputs: int, rng: np.random.Generator) -> list[int]:
    return [int(v) for v in rng.permutation(inputs) if v not in dict(path)]


def random_tree(inputs: int, depth: int, seed: int) -> "sc.TreeDistribution":
    """A complete tree on random inputs, with branch probabilities uniform from 0.1 to 0.9."""
    rng = np.random.default_rng(seed)
    return _grown(
        lambda path: (_unused(path, inputs, rng)[0], rng.uniform(0.1, 0.9)) if len(path) < depth else None,
        inputs,
    )


def monotone(inputs: int, depth: int, seed: int) -> "sc.TreeDistribution":
    """A complete tree on random inputs whose density rises from leaf to leaf, and so with every input."""
    shape = random_tree(inputs, depth, seed)
    masses = np.sort(np.random.default_rng(seed).exponential(size=2**depth))
    return sc.TreeDistribution(shape.splits, masses, inputs)


def mux(
    inputs: int, depth: int, seed: int, even: int | None = None, size: float = 0.8
) -> "sc.TreeDistribution":
    """Half the levels split evenly; below them each branch has its own parity, of amplitude `size`."""
    rng, top = np.random.default_rng(seed), depth // 2 if even is None else even
    members: dict[tuple[tuple[int, int], ...], list[int]] = {}

    def rule(path: list[tuple[int, int]]) -> tuple[int, float] | None:
        if len(path) == depth:
            return None
        if len(path) < top:
            return _unused(path, inputs, rng)[0], 0.5
        variable = members.setdefault(tuple(path[:top]), _unused(path, inputs, rng))[len(path) - top]
        sign = np.prod([2 * on - 1 for _, on in path[top:]])
        return variable, 0.5 + size / 2 * sign * (len(path) == depth - 1)

    return _grown(rule, inputs)


def parity(inputs: int, depth: int, seed: int, size: float = 0.8) -> "sc.TreeDistribution":
    """The density 1 + size * (a product of `depth` inputs)."""
    return mux(inputs, depth, seed, 0, size)


FAMILIES = {
    "random": random_tree,
    "parity": parity,
    "mux": mux,
    "monotone": monotone,
    "weak": lambda inputs, depth, seed: parity(inputs, depth, seed, 0.2),
}
