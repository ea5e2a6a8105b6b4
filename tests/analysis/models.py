"""Random models for the tests of the analyses."""

from itertools import product

import numpy as np

import subcube as sc
from subcube.models.columns import Levels, Switch, Thresholds
from subcube.models.encoding import Encoding
from subcube.models.link import IDENTITY, Link

MIXED = Encoding(
    (
        Switch("lto"),
        Levels("codec", ("lz4", "xz", "zstd")),
        Thresholds("threads", (1.5, 3.0, 6.0), (1, 2, 4, 8)),
        Switch("cache"),
    )
)
MIXED_LEVELS = [(False, True), ("lz4", "xz", "zstd"), (1, 2, 4, 8), (False, True)]
MIXED_ROWS = np.array(list(product(*MIXED_LEVELS)), object)
KINDS = ["polynomial", "linked", "tree", "lifted", "lifted with links"]


def polynomial(rng, inputs, link=IDENTITY, terms=12, degree=None):
    n = Encoding.of(inputs).size
    sizes = rng.integers(0, (degree or n) + 1, terms)
    drawn = {tuple(sorted(rng.choice(n, size, replace=False).tolist())): rng.normal() for size in sizes}
    return sc.Polynomial(drawn, inputs, link)


def preorder(rng, free, depth):
    if not depth or not free or rng.random() < 0.15:
        return [-1]
    tested = int(rng.choice(sorted(free)))
    return [tested, *preorder(rng, free - {tested}, depth - 1), *preorder(rng, free - {tested}, depth - 1)]


def model(kind, rng, inputs):
    if kind in ("polynomial", "linked"):
        return polynomial(rng, inputs, Link("logit") if kind == "linked" else IDENTITY)
    splits = preorder(rng, set(range(Encoding.of(inputs).size)), 5 if kind == "tree" else 2)
    links = [Link("log"), Link("floor", low=0.0), IDENTITY] if "links" in kind else [IDENTITY]
    leaves = [
        rng.normal() if kind == "tree" else polynomial(rng, inputs, links[leaf % len(links)], terms=5)
        for leaf in range(splits.count(-1))
    ]
    return sc.Tree(splits, leaves, inputs)
