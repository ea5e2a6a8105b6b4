import subprocess
import sys

import numpy as np
import pytest

import subcube as sc
from benchmarks.tasks import noisy, poly
from subcube.access import journal
from tests.naive import Recorder, cube

SPARSE = poly(40, 0, terms=40).predict
NOISY = noisy(poly(40, 0, terms=4).predict, 0, sd=0.1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "answers.jsonl"


@pytest.mark.parametrize("function", [SPARSE, NOISY])
@pytest.mark.parametrize(("stop", "after", "repeats"), [(KeyboardInterrupt, 30, 1), (OSError, 210, 2)])
def test_the_same_call_resumes_to_the_same_model(path, function, stop, after, repeats):
    options = {"budget": 400 * repeats, "batch_size": 7, "repeats": repeats}
    whole, box = Recorder(function), Recorder(function, stop=stop, after=after)
    expected = sc.learn(whole, 40, **options)
    with pytest.raises(stop):
        sc.learn(box, 40, journal=path, **options)
    box.after = np.inf
    assert sc.learn(box, 40, journal=path, **options) == expected
    assert sorted(box.rows) == sorted(whole.rows)
    assert sc.learn(pytest.fail, 40, journal=path, **options) == expected


@pytest.mark.parametrize(("budget", "seed"), [(300, 0), (300, 1), (152, 1), (100, 0)])
def test_another_budget_reuses_every_answer(path, budget, seed):
    box = Recorder(NOISY)
    sc.learn(box, 40, 150, journal=path)
    result = sc.learn(box, 40, budget, journal=path, seed=seed)
    assert result.queries == len(box.rows) == len(set(box.rows)) == max(budget, 150)
    assert result.model.summary.rows + result.held_out == result.queries
    assert result.held_out >= 20
    assert result.error < 0.02


def test_a_killed_process_loses_only_its_batch_and_leaves_no_lock(path):
    script = f"""
import os, signal, subcube as sc
from tests.naive import cube
def f(X):
    if X[0, 0]:
        os.kill(os.getpid(), signal.SIGKILL)
    return X.sum(axis=1)
sc.Oracle(f, 4, 16, batch_size=4, journal={str(path)!r}).ask(cube(4))
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=__file__.rsplit("/tests/")[0]).returncode == -9
    box = Recorder(lambda X: X.sum(axis=1))
    with sc.Oracle(box, 4, 16, journal=path) as oracle:
        np.testing.assert_array_equal(oracle.ask(cube(4)), cube(4).sum(axis=1))
        assert len(box.rows) == 8
        rival = subprocess.run(
            [sys.executable, "-c", script], cwd=__file__.rsplit("/tests/")[0], capture_output=True
        )
    assert b"Another run is writing" in rival.stderr


def test_a_journal_cut_at_any_byte_gives_only_right_answers(path):
    def function(X):
        return X @ [1.125, 20.25]

    with sc.Oracle(function, 2, 4, journal=path) as oracle:
        oracle.ask(cube(2))
    content = path.read_bytes()
    for size in range(len(content)):
        path.write_bytes(content[:size])
        box = Recorder(function)
        with sc.Oracle(box, 2, 4, journal=path) as oracle:
            np.testing.assert_array_equal(oracle.ask(cube(2)), function(cube(2)))
        assert len(box.rows) == 4 - sum(b'"y"' in x and x.endswith(b"}") for x in content[:size].split(b"\n"))
        assert path.read_bytes() == content


@pytest.mark.parametrize("inputs", [4, ["x1", "x0", "x2"], {"x0": [0, 2], "x1": [0, 1], "x2": [0, 1]}])
def test_a_journal_of_other_inputs_is_refused_and_kept(path, inputs):
    with sc.Oracle(lambda X: X[:, 0], 3, 8, journal=path) as oracle:
        oracle.ask(cube(3))
    content = path.read_bytes()
    with pytest.raises(sc.SubcubeError, match="other inputs"):
        sc.learn(pytest.fail, inputs, journal=path)
    assert path.read_bytes() == content


HEADER = '{"format":"subcube-journal","version":1,"inputs":{"x0":[false,true]}}\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2", "not a subcube journal"),
        (HEADER.replace("1", "2"), "upgrade"),
        (HEADER + '{"x":"7","y":1}\n{"x":"1","y":1}\n', "Line 2"),
        (HEADER + 'oops\n{"x":"1","y":1}\n', "Line 2"),
    ],
)
def test_other_files_are_refused_and_kept(path, content, message):
    path.write_text(content)
    with pytest.raises(sc.SubcubeError, match=message):
        sc.learn(pytest.fail, 1, journal=path)
    assert path.read_text() == content


def test_version_1_stays_readable(path):
    path.write_text(
        '\ufeff{"format":"subcube-journal","version":1,"inputs":{"value":[false,true],"b":["p","q","r"]}}\r\n'
        '{"run":"any"}\r\n{"x":"12","y":0.5}\r\n\r\n{"x":[0,1]}\r\n{"x":"0'
    )
    table = journal.read_table(path)
    assert journal.is_journal(path)
    assert (table["value"].tolist(), table["b"].tolist()) == ([True, False], ["r", "q"])
    np.testing.assert_array_equal(table["value_"], [0.5, np.nan])


def test_many_levels_survive_the_journal(path):
    levels = {"size": list(range(0, 3000, 10)), "mode": ["a", "b"]}
    first = sc.learn(lambda X: X[:, 0] * 0.5, levels, 30, journal=path)
    assert sc.learn(pytest.fail, levels, 30, journal=path) == first
    table = journal.read_table(path)
    np.testing.assert_array_equal(table["size"] * 0.5, table["value"])


def test_failures_are_not_asked_again_unless_nothing_ever_worked(path):
    with pytest.raises(sc.SubcubeError, match="gave a value"):
        sc.learn(lambda X: np.full(len(X), np.nan), 3, journal=path)
    assert sc.learn(lambda X: np.where(X[:, 0], np.nan, 1.0 * X[:, 1]), 3, journal=path).failed == 4
    assert sc.learn(pytest.fail, 3, journal=path).failed == 4
