from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from subcube.kernels import scan
from subcube.kernels.halves import MAX_CANDIDATES, Halves
from subcube.models.bits import pack
from subcube.workers import Workers
from tests import naive


def check(X, signs, degree, keep, workers=1):
    members, scores = scan.best_parities(pack(X.T), pack(signs), len(X), degree, keep, Workers(workers))
    assert (members.tolist(), scores.tolist()) == naive.best_parities(X, signs, degree, keep)


@pytest.mark.parametrize("rows", [63, 64, 65])
@pytest.mark.parametrize("inputs", [63, 64, 65])
def test_word_edges(rng, rows, inputs):
    check(rng.random((rows, inputs)) < 0.5, rng.random(rows) < 0.5, 2, 300)


@given(st.integers(1, 600), st.integers(1, 12), st.integers(1, 8), st.integers(1, 400), st.floats(0, 1))
def test_any_shape_and_bias(rows, inputs, degree, keep, bias):
    rng = np.random.default_rng([rows, inputs])
    check(rng.random((rows, inputs)) < bias, rng.random(rows) < bias, degree, keep)


@pytest.mark.parametrize("workers", [1, 2, 7])
@pytest.mark.parametrize(("inputs", "degree"), [(40, 3), (21, 4), (17, 5)])
def test_ties_fall_one_way_for_any_number_of_workers(rng, monkeypatch, workers, inputs, degree):
    monkeypatch.setattr(scan, "_WORDS_A_SECOND", 1)
    check(rng.random((5, inputs)) < 0.5, rng.random(5) < 0.5, degree, 700, workers)


def test_every_candidate_is_scanned_once(rng):
    members, _ = scan.best_parities(pack(rng.random((70, 9)) < 0.5), pack(np.ones(9, bool)), 9, 3, 10**5)
    assert sorted(members.tolist()) == list(map(list, combinations(range(70), 3)))


@pytest.mark.parametrize("sign", [False, True])
def test_a_planted_parity_of_either_sign_wins(rng, sign):
    X = rng.random((5000, 90)) < 0.5
    signs = (naive.parity(X, (0, 63, 64, 89)) > 0) ^ sign
    members, scores = scan.best_parities(pack(X.T), pack(signs), 5000, 4, 1)
    assert (members.tolist(), scores.tolist()) == ([[0, 63, 64, 89]], [5000])


@pytest.mark.parametrize(("inputs", "degree"), [(3, 2), (1000, 5), (12_000, 4), (53, 26), (200, 198)])
def test_the_highest_key_fits(inputs, degree):
    halves = Halves(inputs, degree)
    assert halves.count == comb(inputs, degree) < MAX_CANDIDATES
    key = np.array([(halves.most_rows << halves.shift) + halves.count - 1], np.int64)
    members, scores = halves.best(key, 1)
    assert members.tolist() == [list(range(inputs - degree, inputs))]
    assert scores[0] == halves.most_rows >= 4096
