import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import subcube as sc
from benchmarks.tasks import noisy, poly
from subcube.learners.hashing.buckets import BucketSearch, significant
from subcube.learners.hashing.code import ShiftCode
from subcube.learners.hashing.interpolation import Interpolation
from subcube.learners.hashing.subset_sums import capacity, the_subset
from tests import naive


@pytest.mark.parametrize(("n", "degree"), [(1, 1), (3, 2), (12, 1), (12, 2), (16, 2), (16, 3), (9, 9)])
def test_every_signature_decodes_as_by_enumeration(n, degree, rng):
    code = ShiftCode(n, rng)
    code.reach(degree)
    signatures = naive.cube(len(code.shifts))
    named = naive.terms_by_signature(code.shifts, n if code.complete else degree)
    assert code.decode(signatures, code.degree) == [named.get(tuple(row)) for row in signatures.tolist()]


@given(st.sampled_from([31, 63, 64, 65, 300, 10_000]), st.integers(0, 30), st.integers(0, 99))
def test_a_term_of_any_degree_is_named_by_its_bits(n, degree, seed):
    rng = np.random.default_rng(seed)
    code, term = ShiftCode(n, rng), tuple(sorted(rng.choice(n, degree, replace=False).tolist()))
    code.reach(max(1, degree))
    assert code.decode(code.signatures([term]), code.degree) == [term]


@given(st.lists(st.integers(-40, 40), max_size=7), st.integers(-40, 40))
def test_the_subset_is_that_of_enumeration(values, total):
    values = np.array(values, float)
    matches = [row.tolist() for row in naive.cube(len(values)) if row @ values == total]
    found = the_subset(values, total, 1e-9)
    assert (None if found is None else found.tolist()) == (matches[0] if len(matches) == 1 else None)


def test_sums_are_trusted_only_as_far_as_the_digits_go(rng):
    values = rng.normal(size=50)
    assert capacity(values, 1e-11) >= 20
    assert 2 <= capacity(values.round(4), 1e-11) <= 8
    assert capacity(np.sign(values), 1e-11) == capacity(values[:5], 1e-11) == 0


@pytest.mark.parametrize(
    ("n", "options", "precision", "most"),
    [
        (100, {}, float, 600),
        (10_000, {}, float, 800),
        (1000, {}, np.float32, 1200),
        (100, {"unit": True}, float, 2000),
        (64, {"terms": 20, "degrees": (10, 30)}, float, 400),
        (300, {"terms": 3, "degrees": (100, 200)}, float, 3500),
    ],
)
def test_interpolation_is_exact(n, options, precision, most, rng):
    truth = poly(n, 11, **options)
    exact = Interpolation(sc.Oracle(lambda X: truth.predict(X).astype(precision), n, most), rng)
    assert exact.probe(256)
    assert dict(exact.finish().terms) == pytest.approx(dict(truth.terms), abs=1e-4)


def test_the_probe_gives_up_on_noise_within_its_limit(rng):
    oracle = sc.Oracle(noisy(poly(50, 0, terms=3).predict, 0, sd=0.01), 50, 4096)
    assert not Interpolation(oracle, rng).probe(100)
    assert oracle.queries == 64


def test_buckets_hold_the_signed_sums_of_their_terms(rng):
    truth = poly(10, 0, terms=12)
    search = BucketSearch(sc.Oracle(truth.predict, 10, 1000), rng)
    search.extend(100)
    hashing = search.hashings[0]
    corners = hashing.bits.to_rows()[::8]
    expected = np.zeros((8, 11))
    for term, value in truth.terms.items():
        expected[np.bitwise_xor.reduce([hashing.labels[i] for i in term])] += value * naive.parity(
            corners, term
        )
    np.testing.assert_allclose(hashing.buckets(hashing.answers), expected, atol=1e-12)
    assert hashing.heaviest(hashing.answers, 0.05) >= max(map(abs, truth.terms.values()))


def test_noise_holds_no_significant_term(rng):
    search = BucketSearch(sc.Oracle(lambda X: rng.normal(size=len(X)), 40, 3000), rng)
    search.extend(3000)
    hashing = search.hashings[0]
    offered = list(hashing.search(hashing.answers, 64))
    assert offered
    assert significant(offered, hashing.bits, hashing.answers) == []
