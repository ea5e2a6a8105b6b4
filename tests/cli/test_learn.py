import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import subcube as sc
from subcube.access.command import Command
from subcube.access.inputs_file import read_inputs


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "inputs.txt").write_text("a\nb  # a remark\n\nsize: 1, 2, 4\n")
    return tmp_path


LEARN = ["learn", "--inputs", "inputs.txt", "--budget", 50]


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_command_is_learned_saved_and_journalled(run, jobs):
    command = ["--command", "echo building; echo $((3 * a * b + size))", "--journal", "j.jsonl"]
    result = json.loads(run(*LEARN, *command, "--jobs", jobs, "-o", "m.json", "--json").stdout)
    assert (result["status"], result["queries"], result["failed"]) == ("converged", 12, 0)
    assert sc.load("m.json").predict([[True, True, 4], [True, False, 2]]) == pytest.approx([7, 2])
    assert run("fit", "j.jsonl", "--target", "value").exit_code == 0


def test_a_function_is_loaded_from_the_working_folder(run, folder):
    (folder / "my_box.py").write_text("def score(X):\n    return 2.0 * X[:, 0] + X[:, 2]\n")
    result = run(*LEARN, "--function", "my_box:score")
    assert "Converged after 12 queries" in result.stdout


def test_failed_commands_are_counted_and_explained(run):
    command = "[ $a = 1 ] && { echo no licence >&2; exit 3; }; [ $b = 1 ] && echo oops || echo $size"
    result = run(*LEARN, "--command", command)
    assert "9 of them gave no value" in result.stdout
    assert "A query failed" in result.stderr
    assert run(*LEARN, "--command", "no-such-program-here").exit_code == 2


def test_names_and_levels_never_become_shell_text(folder):
    nasty = "$(touch hit); `touch hit` '\" *"
    names = [nasty, "-O", "--mode", "-g", "word"]
    Command("""printf '%s\\n' "$@" "$word" > seen; echo 1""", names)([[True, 2, nasty, False, nasty]])
    assert (folder / "seen").read_text().splitlines() == [nasty, "-O2", f"--mode={nasty}", nasty]
    assert not (folder / "hit").exists()
    assert Command("expr 1", ["+", "2"])([[True, True], [False, False]]).tolist() == [3, 1]


def _alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def _eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.02)
    return False


def test_a_timeout_ends_the_command_and_its_children(folder):
    assert np.isnan(Command("sleep 100 & echo $! > pid; wait", ["a"], timeout=1)([[True]])).all()
    assert _eventually(lambda: not _alive(int((folder / "pid").read_text())))


def test_wall_time_is_the_value_on_request():
    assert Command("sleep 0.05; echo words", ["a"], wall_time=True)([[True]])[0] >= 0.05


@pytest.mark.parametrize(("jobs", "ending"), [(1, signal.SIGTERM), (2, signal.SIGINT)])
def test_an_interrupt_ends_the_commands_and_records_no_false_failure(folder, jobs, ending):
    command = "[ $a = 1 ] && { sleep 0.5; echo $$ >> pids; exec sleep 100; }; echo 1"
    words = [sys.executable, "-m", "subcube", *LEARN, "--command", command, "--jobs", jobs, "--journal", "j"]
    process = subprocess.Popen(
        list(map(str, words)),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
    )
    try:
        assert _eventually(lambda: os.path.exists("pids") and os.path.getsize("pids"))
        process.send_signal(ending)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert _eventually(lambda: not any(map(_alive, (folder / "pids").read_text().split())))
    assert all('"y"' in line for line in (folder / "j").read_text().splitlines() if '"x"' in line)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--command", "touch hit", "--function", "a:b"],
        ["--function", "no_such_module:f"],
        ["--function", "math:pi"],
        ["--function", "math"],
        ["--function", "math:sin", "--wall-time"],
        ["--command", "touch hit", "-o", "no/such/folder.json"],
        ["--command", "touch hit", "-o", "j", "--journal", "j"],
        ["--command", "touch hit", "--journal", "inputs.txt"],
        ["--command", "touch hit", "--learner", "km"],
    ],
)
def test_bad_options_exit_2_before_any_query(run, folder, options):
    assert run(*LEARN, *options).exit_code == 2
    assert not (folder / "hit").exists()


@pytest.mark.parametrize(("text", "names"), [("echo 1", ["PATH"]), ("make | tail -1", ["-g"]), (" ", ["a"])])
def test_commands_that_would_go_wrong_silently_are_refused(text, names):
    with pytest.raises(sc.SubcubeError):
        Command(text, names)


@pytest.mark.parametrize(
    "text",
    [
        "-Wl,-O1\nn: 1, 2.5\nv: 01, 1.10",
        "\ufeff# flags\r\n -Wl,-O1 \r\n\r\nn : 1,2.5 # threads\r\nv:01,1.10\r\n",
        '{"-Wl,-O1": [false, true], "n": [1, 2.5], "v": ["01", "1.10"]}',
    ],
)
def test_the_inputs_file_is_read_as_typed(folder, text):
    (folder / "f").write_bytes(text.encode())
    assert read_inputs("f") == {"-Wl,-O1": [False, True], "n": [1, 2.5], "v": ["01", "1.10"]}


@pytest.mark.parametrize(
    "content", [b"a,b,c", b"-a -b", b"a\na", b"a: 1,,2", b"[1]", "a".encode("utf-16"), b'"a"']
)
def test_an_unclear_inputs_file_is_refused(folder, content):
    (folder / "f").write_bytes(content)
    with pytest.raises(sc.SubcubeError, match="f"):
        read_inputs("f")


def test_under_takes_an_expression_and_optimize_keeps_to_it(run):
    command = "echo $((a + b + size))"
    assert run(*LEARN, "--command", command, "--under", "a -> not b", "-o", "m.json").exit_code == 0
    best = json.loads(run("optimize", "m.json", "--json").stdout)["input"]
    assert (best["a"] + best["b"], best["size"]) == (1, 4)


def test_a_failed_query_shows_the_line_with_the_error(run):
    result = run(*LEARN, "--command", "echo 'x.c: Error: no file' >&2; echo terminated >&2; false")
    assert "(x.c: Error: no file)" in result.stderr
