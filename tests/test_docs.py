"""The tutorials run and print what they show, the reference is complete, and links resolve."""

import contextlib
import io
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import subcube as sc
from subcube.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
TUTORIALS = sorted((ROOT / "docs" / "tutorials").glob("*.md"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(?<![\w.])[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?(?!\w)")


def run_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def run_shell(code, run):
    """Run a block's `subcube` lines in this process, which saves a start-up for each, and the rest in sh."""
    printed = ""
    for part in filter(str.strip, re.split(r"(?m)^(subcube .*)$", code.replace("\\\n", ""))):
        if part.startswith("subcube "):
            result = run(*shlex.split(part)[1:])
            assert result.exit_code == 0, result.output
            printed += result.output
        else:
            printed += subprocess.check_output(["sh", "-ec", part], text=True)
    return printed


def reads_as(shown, printed):
    """Tell whether two lines have the same words, and numbers that are close."""
    words = [NUMBER.sub("#", line).split() for line in (shown, printed)]
    numbers = [[float(n.replace(",", "")) for n in NUMBER.findall(line)] for line in (shown, printed)]
    return words[0] == words[1] and numbers[0] == pytest.approx(numbers[1], rel=0.15, abs=0.03)


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_prints_what_it_shows(page, run, tmp_path, monkeypatch):
    if page.stem == "gcc" and not (shutil.which("gcc") and shutil.which("size")):
        pytest.skip("it needs gcc and size")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    blocks, names, printed = BLOCK.findall(page.read_text("utf-8")), {}, ""
    assert "output" in dict(blocks)
    for language, code in blocks:
        if language == "python":
            printed = run_python(code, names)
        elif language == "sh":
            printed = run_shell(code, run)
        elif language == "output":
            assert code
            for shown in set(map(str.strip, code.splitlines())) - {"..."}:
                assert any(reads_as(shown, line) for line in printed.splitlines()), f"{shown}\n\n{printed}"
        else:
            assert language == "text"  # output that depends on the machine


def test_the_reference_lists_exactly_the_public_names_and_commands():
    rows = re.findall(r"(?m)^\| `([^`]+)` \|.*\]\(.*\|$", (ROOT / "docs" / "reference.md").read_text("utf-8"))
    listed = [re.match(r"subcube \w+|[\w.]+", row)[0] for row in rows]
    public = [
        *(f"sc.{name}" for name in sc.__all__ if name != "learners"),
        *(f"sc.learners.{name}" for name in sc.learners.__all__),
        *(f"subcube {name}" for name in main.list_commands(None)),
    ]
    assert sorted(listed) == sorted(public)


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """Name each heading as GitHub does."""
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken, pages = [], [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
    for page in pages:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert len(pages) > len(TUTORIALS) > 0
    assert not broken
