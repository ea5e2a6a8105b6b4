"""Input past a limit is refused, under a cap on memory and processor time."""

import gzip
import os
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest

import subcube as sc

resource = pytest.importorskip("resource")


def workbook(path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "y"
    book.save(path)


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def npz(path):
    with zipfile.ZipFile(path, "w") as archive, archive.open("X.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|b1", "fortran_order": False, "shape": (10**7, 10**6)}
        )


def nested(path):
    sc.Polynomial({}, 1).save(path)
    path.write_text(path.read_text().replace('"terms":[]', '"terms":' + "[" * 10**5 + "]" * 10**5))


def text(make):
    return lambda path: path.write_bytes(make())


CASES = {
    "bytes": ("fit", sparse(2**32 + 1), "limit of 4 GiB"),
    "packed rows": ("fit", text(lambda: gzip.compress(b"0,1\n" * 2**22) * 64), "50,000,000 rows"),
    "parquet rows": (
        "fit",
        lambda p: pl.select(y=pl.repeat(True, 50_000_001)).write_parquet(p),
        "50,000,000",
    ),
    "columns": ("fit", text(lambda: b"a," * 100_000 + b"y\n" + b"0," * 100_000 + b"1\n"), "limit of 100,000"),
    "blank lines": (
        "fit",
        text(lambda: b"a," * 999 + b"y\n" + b"0," * 999 + b"1\n" + b"1\n" * 10**6),
        "far short",
    ),
    "line": ("fit", text(lambda: b"a,y\n" + b"0," * 2**23 + b"1\n"), "16 MiB"),
    "levels": (
        "fit",
        text(lambda: b"a,y\n" + b"".join(b"k%d,5\n" % (i % 1001) for i in range(5000))),
        "1,001 levels",
    ),
    "length": (
        "fit",
        text(lambda: b"a,y\n" + b"01" * 5001 + b",5\n" + b"10" * 5001 + b",7\n"),
        "10,002 positions",
    ),
    "pla": ("fit", text(lambda: b".i 40\n.o 1\n" + b"-" * 40 + b" 1\n.e\n"), "2^40 rows"),
    "far cell": ("fit", workbook, "cells in a sheet"),
    "npz shape": ("fit", npz, "Cannot read"),
    "model size": ("show", sparse(2**33), "limit of 256 MiB"),
    "model nesting": ("show", nested, "not a usable"),
}


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(("command", "write", "cause"), CASES.values(), ids=CASES)
def test_refused(tmp_path, command, write, cause):
    write(path := tmp_path / "input")
    words = [sys.executable, "-m", "subcube", command, path, *["--target", "y"] * (command == "fit")]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    result = subprocess.run(words, capture_output=True, text=True, preexec_fn=cap, env=one_thread)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
