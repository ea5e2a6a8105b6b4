import io
import itertools
import json

import pandas as pd
import pytest

import subcube as sc


@pytest.fixture
def table(tmp_path):
    settings = itertools.product(["gzip", "lzo", "none"], ["no", "yes"], [1, 2, 4, 8], [0, 1], [0, 1])
    rows = [row for row in settings if row[:2] != ("none", "yes")]
    frame = pd.DataFrame(rows, columns=["codec", "verify", "threads", "log", "cache"])
    frame.assign(seconds=(frame.index * 37 % 101) / 7).to_csv(tmp_path / "runs.csv", index=False)
    return tmp_path / "runs.csv"


def test_the_rules_are_the_constraints_and_samples_obey_them(run, table, tmp_path):
    result = run("decompose", table, "-o", tmp_path / "model.json")
    assert "seconds (a measurement)" in result.stderr
    assert "Never:\n  codec=none and verify\nFrom 80" in result.stdout
    drawn = pd.read_csv(io.StringIO(run("sample", tmp_path / "model.json", "--count", 2000).stdout))
    valid = pd.read_csv(table).drop(columns="seconds")
    assert len(drawn) == 2000 and set(drawn.itertuples(False)) == set(valid.itertuples(False))


def test_json_and_smoothed_leaves(run, table):
    plain = json.loads(run("decompose", table, "--ignore", "seconds", "--json").stdout)
    assert (plain["kind"], plain["uniform"], plain["queries"]) == ("distribution", True, 80) and plain[
        "never"
    ]
    assert json.loads(run("decompose", table, "--leaves", "chow-liu", "--json").stdout)["never"] == []


def test_a_feature_model(run, tmp_path):
    pytest.importorskip("oxidd")
    (tmp_path / "fm.dimacs").write_text("c 1 tls\nc 2 net\np cnf 2 1\n-1 2 0\n")
    assert "Never:\n  tls and not net\n" in run("decompose", tmp_path / "fm.dimacs").stdout
    lines = run("sample", tmp_path / "fm.dimacs", "--count", 60).stdout.split()
    assert set(lines) == {"tls,net", "0,0", "0,1", "1,1"}


def test_bad_input(run, table, tmp_path):
    sc.Polynomial({}, 2).save(tmp_path / "other.json")
    for arguments, cause in [
        (["sample", tmp_path / "other.json"], "not a distribution"),
        (["decompose", table, "-o", table], "would replace"),
        (["decompose", table, "--method", "infest"], "needs a sampler"),
        (["decompose", table, "--leaves", "product", "--eps", "0.1"], "does not apply"),
    ]:
        result = run(*arguments)
        assert result.exit_code == 2 and cause in result.stderr
