import io
import json
import os
import subprocess
import sys
import tarfile

import numpy as np
import polars as pl
import pytest

import subcube as sc
from subcube.api import fourier
from subcube.api.prepare import prepare
from subcube.io.table import read_table


@pytest.fixture
def frame(rng):
    a, b, site = rng.integers(2, size=120), rng.integers(2, size=120), rng.choice(list("ACW"), 120)
    extra = {f"z{i}": rng.integers(2, size=120) for i in range(3)}
    y = 10 + 4.0 * (a == b) + 3 * (site == "W")
    return pl.DataFrame({"id": [f"={i}" for i in range(120)], "a": a, "b": b, "site": site, **extra, "y": y})


@pytest.fixture
def table(tmp_path, frame):
    frame.write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


@pytest.fixture
def model(tmp_path, table, run):
    assert run("fit", table, "--target", "y", "-o", tmp_path / "m.json").exit_code == 0
    return tmp_path / "m.json"


def test_fit_says_what_it_read_and_found(run, frame):
    distinct = frame[2:].drop("id", "y").n_unique()
    text = frame.with_columns(y=pl.when(pl.int_range(120) > 1).then("y")).write_csv()
    lines = run("fit", "-", "--target", "Y", input=text).stdout.splitlines()
    assert lines[:2] == [
        f"Read 120 rows; dropped 2 with an empty target; {distinct} distinct inputs, with replicates; "
        "target y is a number.",
        "Encoded 5 two-valued columns, 1 column of levels as 8 yes/no inputs; set aside id (identifier).",
    ]
    assert [line.split("  ")[-1].strip() for line in lines[4:6]] == ["a * b", "site=W"]
    assert "held-out rows: 1.0000 (a constant answer scores" in lines[-1]


def test_the_score_is_of_unseen_inputs_and_the_model_of_all_rows(run, table, monkeypatch):
    seen, real = [], fourier.fit
    monkeypatch.setattr(fourier, "fit", lambda data, **options: seen.append(data) or real(data, **options))
    summary = json.loads(run("fit", table, "--target", "y", "--json").stdout)["summary"]
    train, whole = ([row.tobytes() for row in data.bits.to_rows()] for data in seen)
    assert len(whole) == summary["rows"] == 120
    assert sum(row not in train for row in whole) == summary["held_out"] == 120 - len(train) > 0


def test_held_out_targets_do_not_place_thresholds(tmp_path, rng):
    x = rng.random(500)
    pl.DataFrame({"x": x, "b": rng.choice(list("ABCDE"), 500), "y": 5.0 * (x > 0.37)}).write_csv(
        tmp_path / "t"
    )
    first = prepare(table := read_table(tmp_path / "t"), "y")
    assert (first.distinct, first.held.sum()) == (500, 100)
    table.cells["y"] = np.where(first.held, 50.0 * (x > 0.81), first.data.target)
    assert prepare(table, "y").data.encoding == first.data.encoding


def test_predict_matches_names_and_keeps_rows(run, model, frame):
    rows = frame.reverse().select(reversed(frame.columns)).rename({"a": " A", "y": "prediction"})
    out = pl.read_csv(io.StringIO(run("predict", model, "-", input=rows.write_csv()).stdout))
    assert out.columns[0] == "prediction (2)"
    assert out["id"].to_list() == [f"'{name}" for name in rows["id"]]
    assert out["prediction"].to_list() == sc.load(model).predict(rows).tolist()
    assert out["prediction"].to_numpy() == pytest.approx(rows["prediction"].to_numpy(), abs=1e-3)


@pytest.mark.parametrize("kind", ["fourier", "tree"])
@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes"), ("low", "=mid", "top")])
def test_classes(run, tmp_path, frame, kind, labels):
    y = pl.Series(labels).gather((frame["a"] + frame["b"]).clip(0, len(labels) - 1))
    frame.with_columns(y=y).write_csv(path := tmp_path / "t.csv")
    result = run("fit", path, "--target", "y", "--model", kind, "-o", tmp_path / "m")
    assert "held-out rows: 1.0000" in result.stdout
    assert json.loads(run("predict", tmp_path / "m", path, "--json").stdout) == {"prediction": y.to_list()}
    if kind == "fourier":
        out = pl.read_csv(
            io.StringIO(run("predict", tmp_path / "m", path, "--only", "--probabilities").stdout)
        )
        assert out.drop("prediction").sum_horizontal().to_numpy() == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,time\n0,1\n1,2\n", ["--target", "tme"], "no column 'tme'. Did you mean 'time'"),
        ("a,y\n0,1\n1,2\n", ["--ignore", "b"], "no column 'b'"),
        ("a,y\n0,1\n1,2\n", ["--ignore", "Y"], "leaves out the target"),
        ("a,y\n0,1\n1,2\n", ["--ignore", "a"], "no input column"),
        ("a,y\n0,1\n1,2\n", ["--max-depth", "2"], "does not apply"),
        ("a,y\n0,1\n1,2\n", ["--link", "cubic"], "`link` must be"),
        ("a,y\n0,1.5\n\n0,\n1,fast\n1,2\n", [], "Row 5 of column 'y' holds 'fast'"),
        ("a,y\n0,5%\n1,7%\n", [], "not a number"),
        ("a,y\n0,1\n1,-inf\n", [], "Row 3 of column 'y' is infinite"),
        ("a,b,y\n0,1,\n1,0,2\n0,,3\n1,1,4\n", [], "Row 4 of column 'b' is empty"),
        ("a,y\n0,1\n", [], "1 row"),
        ("a,y,y\n0,1,3\n1,2,5\n", [], "'y (1)' or 'y (2)'"),
        ("a,y\n0,\n1,NA\n", [], "2 with an empty target"),
        ("a,y\n0,cat\n1,cat\n", [], "one class"),
        ("a,y\n0,yes\n1,y\n", [], "one class"),
        ("a,y\n1,5\n1,7\n", [], "a (constant)"),
    ],
)
def test_bad_input(run, tmp_path, text, options, cause):
    result = run("fit", "-", "--target", "y", *options, "-o", tmp_path / "m", input=text)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert cause in result.stderr


def test_obvious_answers(run, tmp_path):
    text = "a,b,y\n0,0,7\n0,1,7\n1,,7\n1,1,7\n"
    result = run("fit", "-", "--target", "y", "--drop-incomplete", "-o", tmp_path / "m", input=text)
    assert "dropped 1 with an empty input" in result.stdout
    assert "No score" in result.stderr
    assert dict(sc.load(tmp_path / "m").terms) == {(): 7}
    assert "--target: 'a', 'b' or 'y'" in run("fit", "-", input=text).stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame.drop("b"), "no column 'b'"),
        (lambda frame: frame.with_columns(site=pl.lit("Q")), "Row 2 of column 'site' holds 'Q'"),
        (lambda frame: frame.with_columns(a=None), "Row 2 of column 'a' is empty"),
    ],
)
def test_bad_rows_to_predict(run, model, frame, change, cause):
    result = run("predict", model, "-", input=change(frame).write_csv())
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_predict_warns_of_a_constant_that_changes(run, tmp_path):
    text = "root,genotype,y\n1,000,1\n1,001,2\n1,010,3\n1,011,4\n"
    run("fit", "-", "--target", "y", "-o", tmp_path / "m", input=text)
    assert not run("predict", tmp_path / "m", "-", input=text).stderr
    assert "'root' and 'pos1'" in run("predict", tmp_path / "m", "-", input="root,genotype\n0,101\n").stderr


def test_labels_of_rows_and_of_replicates_are_set_aside(tmp_path):
    setting = np.arange(192) // 3
    labels = {"n": np.arange(192), "mutant": [f"m{i}" for i in setting], "dose": setting // 32}
    bits = {f"b{i}": (setting >> i) & 1 for i in range(5)}
    pl.DataFrame(labels | bits | {"y": setting}).write_csv(tmp_path / "t")
    table = read_table(tmp_path / "t")
    assert prepare(table, "y").data.encoding.set_aside == "n, mutant (identifier)"
    assert prepare(table, "y", keep=["n"], categories=["mutant"]).data.encoding.size > 64 + 15


def test_an_output_never_replaces_an_input(run, tmp_path, table, model):
    before = table.read_bytes(), model.read_bytes()
    (tmp_path / "soft").symlink_to(table)
    os.link(table, tmp_path / "hard")
    for output in (table, tmp_path / "soft", tmp_path / "hard"):
        assert "would replace" in run("fit", table, "--target", "y", "-o", output).stderr
    assert "would replace" in run("predict", model, table, "-o", model).stderr
    with table.open() as file:
        command = [sys.executable, "-m", "subcube", "predict", model, "-", "-o", table]
        assert b"would replace" in subprocess.run(command, stdin=file, capture_output=True).stderr
    assert (table.read_bytes(), model.read_bytes()) == before


def test_a_failed_write_leaves_the_old_file(run, tmp_path, table, model, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = model.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in run("fit", table, "--target", "y", "--max-terms", 2, "-o", model).stderr
    assert (model.read_bytes(), len(list(tmp_path.iterdir()))) == (before, 2)


def test_a_small_fit_loads_no_large_library(table):
    code = "import sys; from subcube.cli.main import main; main(standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, "fit", table, "--target", "y"], text=True)
    assert {"sklearn", "pandas", "polars", "narwhals", "numba"} & set(loaded.split()) == {"numba"}


def test_a_journal_is_a_table(run, tmp_path):
    def function(X):
        return 3.0 * (X[:, 0] == "-O2") + X[:, 1].astype(float)

    inputs = {"level": ["-O0", "-O1", "-O2"], **{name: [0, 1] for name in "abcd"}}
    sc.learn(function, inputs, budget=48, journal=tmp_path / "j")
    assert run("fit", tmp_path / "j", "-o", tmp_path / "m").exit_code == 0
    assert sc.load(tmp_path / "m").predict([["-O2", 1, 0, 0, 0]]) == pytest.approx([4], abs=1e-3)


def test_results_of_a_design_are_set_aside_but_a_covariate_is_not(tmp_path, rng):
    cube = (np.arange(256)[:, None] >> np.arange(8)) & 1
    y = 5 * cube[:, 0] + rng.normal(size=256)
    more = {"room": rng.normal(size=256), "elapsed": y + rng.normal(size=256), "y": y}
    pl.DataFrame(cube).with_columns(**more).write_csv(tmp_path / "t")
    table = read_table(tmp_path / "t")
    assert prepare(table, "y").data.encoding.set_aside.startswith("elapsed (measured")
    assert not prepare(table, "y", keep=["Elapsed"]).data.encoding.set_aside
    assert not prepare(table.without(["column_7"]), "y").data.encoding.set_aside


@pytest.mark.parametrize(
    ("name", "target", "rows", "inputs"),
    [
        ("fitness/Wu2016_GB1.csv.gz", "fitness", 149_361, 80),
        ("fitness/Skwara2023_Butyrate.csv", "fitness", 1561, 25),
        ("fitness/Phillips2021_CR6261_h1.csv", "fitness", 1887, 11),
        ("fitness/Bendixsen2019_hdv.csv", "fitness", 16_384, 14),
        ("software/x264_AllNumeric.csv", "PERF", 1152, 13),
        ("software/lrzip.csv", "Performance", 432, 18),
        ("logic/ex80.train.pla", None, 6400, 196),
        ("games/bike_local.npz", None, 4096, 12),
        ("trees/tic-tac-toe.txt", "x0", 958, 27),
    ],
)
def test_published_tables(data, name, target, rows, inputs):
    bits = prepare(read_table(data / name), target).data.bits
    assert (bits.rows, bits.inputs) == (rows, inputs)


def test_vp9(data, tmp_path):
    with tarfile.open(data / "software" / "VP9_measurements.tar.gz") as archive:
        (tmp_path / "t").write_bytes(archive.extractfile("measurements.csv").read())
    prepared = prepare(read_table(tmp_path / "t"), "UserTime")
    assert prepared.distinct == 216_000
    assert "ElapsedTime, Size, PSNR Avg, PSNR Ov (measured" in str(prepared)


@pytest.mark.parametrize("ignore", [[], ["counts", "red", "blue"]])
def test_the_poelwijk_workbook_is_its_csv(data, ignore):
    book = prepare(read_table(next(data.glob("fitness/Poelwijk*.xlsx")), ignore), "combined")
    text = prepare(read_table(data / "fitness" / "Poelwijk2019.csv"), "fitness")
    assert book.data.encoding.names == text.data.encoding.names
    assert np.array_equal(book.data.bits.words, text.data.bits.words)
    assert np.array_equal(book.held, text.held)
    assert book.data.target == pytest.approx(text.data.target, abs=1e-9)


def test_an_error_spells_out_control_characters(run):
    result = run("fit", "-", "--target", "y", input="a\x07b,y\n" + "1,2\n1,3\n" * 9)
    assert result.exit_code == 2 and "a\\x07b" in result.stderr and "\x07" not in result.stderr


def test_an_output_name_that_is_too_long_is_bad_input(run, tmp_path, table):
    result = run("fit", table, "--target", "y", "-o", tmp_path / ("m" * 300))
    assert result.exit_code == 2 and "Cannot write" in result.stderr


@pytest.mark.parametrize("kind", ["fourier", "tree"])
@pytest.mark.parametrize("cubes", ["100 1\n010 1\n001 1\n111 1", "11- 1\n1-1 1\n-11 1", "11111 1"])
def test_a_small_truth_table_is_reproduced(run, kind, cubes):
    inputs = cubes.index(" ")
    result = run("fit", "-", "--model", kind, input=f".i {inputs}\n.o 1\n{cubes}\n")
    assert result.stdout.endswith(f"right on all {2**inputs} rows.\n")


def test_a_truth_table_that_is_not_reproduced_says_so(run):
    result = run("fit", "-", "--model", "tree", "--max-depth", 1, input=".i 3\n.o 1\n111 1\n")
    assert result.stdout.endswith("wrong on 1 of its 8 rows.\n")


def test_samples_in_a_pla_file_without_a_type_are_pointed_out(run):
    assert ".type fr" in run("fit", "-", input=".i 3\n.o 1\n111 1\n010 0\n").stderr
    assert ".type fr" not in run("fit", "-", input=".i 3\n.o 1\n111 1\n").stderr


def test_outliers_are_reported_once(run, frame):
    text = frame.with_columns(y=pl.when(pl.int_range(120) % 30 > 0).then("y").otherwise(1e4)).write_csv()
    assert run("fit", "-", "--target", "y", input=text).stderr.count("outliers") == 1


def test_predict_scores_new_rows(run, model, frame):
    shifted = frame.with_columns(truth=pl.when(pl.int_range(120) > 0).then(pl.col("y") + 1)).write_csv()
    assert run("predict", model, "-", "--score", input=shifted).stdout.startswith("R^2 on 120 rows: 1.0000")
    found = json.loads(
        run("predict", model, "-", "--score", "--target", "truth", "--json", input=shifted).stdout
    )
    assert (found["rows"], found["score"]) == (119, pytest.approx(1 - 1 / frame["y"][1:].var(ddof=0)))
    assert "no column 'y'" in run("predict", model, "-", "--score", input=frame.drop("y").write_csv()).stderr


def test_predict_scores_classes(run, tmp_path):
    run("fit", "-", "-o", tmp_path / "and.json", input=".i 2\n.o 1\n11 1\n")
    result = run("predict", tmp_path / "and.json", "-", "--score", input=".i 2\n.o 1\n1- 1\n")
    assert result.stdout.startswith("Accuracy on 4 rows: 0.7500")


def test_a_misspelt_target_is_named_in_a_workbook_of_several_sheets(run, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["notes"])
    for row in (["a", "Fitness"], [0, 1.5], [1, 2.5]):
        (book["Data"] if "Data" in book else book.create_sheet("Data")).append(row)
    book.save(tmp_path / "b.xlsx")
    assert "Did you mean 'Fitness'" in run("fit", tmp_path / "b.xlsx", "--target", "Fitnes").stderr


def test_jobs_limits_the_threads_that_read(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,y\n0,0,1.5\n0,1,2.5\n1,0,3.5\n1,1,4.5\n")
    script = (
        "import subcube.cli.main, sys\n"
        "def spy(frame, event, _):\n"
        "    if event == 'call' and frame.f_code.co_name == 'read_table':\n"
        "        import polars, subcube.workers\n"
        "        sys.exit(f'{polars.thread_pool_size()} and {subcube.workers.ALL_CORES.count}')\n"
        "sys.setprofile(spy)\n"
        "subcube.cli.main.main(['fit', 't.csv', '--target', 'y', '--jobs', '7'])"
    )
    plain = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=plain, capture_output=True, text=True
    )
    assert done.stderr.strip() == "7 and 7"


def test_a_score_that_a_wild_value_spoils_is_explained(run, model, frame):
    wild = frame.with_columns(y=pl.when(pl.int_range(120) > 0).then("y").otherwise(1e4)).write_csv()
    result = run("predict", model, "-", "--score", input=wild)
    assert result.stdout.startswith("R^2 on 120 rows: -0.0")
    assert "1 of the 120 rows" in result.stderr and "R^2 is 1.0000" in result.stderr
    assert not run("predict", model, "-", "--score", input=frame.write_csv()).stderr
