import json

import pytest

import subcube as sc


@pytest.fixture
def model(tmp_path):
    terms = {(): 5.0, (0,): 2.0, (1,): 0.5, (0, 3): -1.0}
    sc.Polynomial(terms, {"cache": ["no", "yes"], "codec": ["lz4", "xz", "zstd"]}).save(
        tmp_path / "model.json"
    )
    return tmp_path / "model.json"


def test_explain_a_model_between_two_rows(run, model, tmp_path):
    (tmp_path / "from.csv").write_text("codec,cache\nxz,no\n")
    (tmp_path / "to.csv").write_text("codec,cache\nzstd,yes\n")
    found = run("explain", model, "--reference", tmp_path / "from.csv", "--at", tmp_path / "to.csv", "--json")
    values = {entry["inputs"][0]: entry["value"] for entry in json.loads(found.stdout)["values"]}
    assert values == pytest.approx({"cache": 4.0, "codec": 0.0})
    assert "cache & codec=zstd" in run("explain", model, "--index", "epistasis", "--max-order", 2).stdout


def test_explain_a_command(run, tmp_path):
    (tmp_path / "inputs").write_text("a\nb\n")
    options = ["--inputs", tmp_path / "inputs", "--budget", 9, "--journal", tmp_path / "journal", "--json"]
    found = json.loads(run("explain", "--command", "echo $((4 * a * b + a))", *options).stdout)
    assert (found["exact"], found["queries"]) == (True, 4)
    assert [(entry["inputs"], entry["value"]) for entry in found["values"]] == [(["a"], 3), (["b"], 2)]


def test_optimize_within_constraints(run, model, tmp_path):
    best = json.loads(run("optimize", model, "--top", 2, "--json").stdout)
    assert (best["input"], best["value"]) == ({"cache": "yes", "codec": "lz4"}, 8.5)
    assert best["runners_up"][0]["input"] == {"cache": "yes", "codec": "xz"}
    (tmp_path / "rules").write_text("c 1 cache\np cnf 1 1\n1 0\n")
    for rules in ("cache", tmp_path / "rules"):
        assert run("optimize", model, "--goal", "min", "--constraints", rules).stdout.startswith(
            "5.5 (proved"
        )


def test_report_writes_a_page_but_never_over_the_model(run, model, tmp_path):
    assert run("report", model, "-o", tmp_path / "page.html").exit_code == 0
    assert "codec=zstd" in (tmp_path / "page.html").read_text()
    assert run("report", model, "-o", model).exit_code == 2
    assert sc.load(model).size == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["explain"], "either a MODEL"),
        (["explain", "MODEL", "--index", "nope"], "no index"),
        (["explain", "MODEL", "--budget", "9"], "only to a black box"),
        (["optimize", "MODEL", "--constraints", "cache and not cache"], "contradict"),
        (["optimize", "MODEL", "--class", "a"], "no class label"),
        (["optimize", "absent.json"], "Cannot read"),
    ],
)
def test_bad_input_names_its_cause(run, model, arguments, cause):
    result = run(*(model if argument == "MODEL" else argument for argument in arguments))
    assert result.exit_code == 2
    assert cause in result.stderr
