"""Feeding damaged files to the table readers. Anything but a result or a `SubcubeError` is a fault."""

import gzip
import io
import logging
import random
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.common import print_table
from subcube.api.prepare import prepare
from subcube.errors import SubcubeError
from subcube.io.table import read_table
from subcube.io.write import csv_bytes
from subcube.models.encoding import Encoding

_TOKENS = [
    *(bytes([c]) for c in b",;\t|\n\r\"' -~#.012e\0\xff"),
    *b"yes no NA nan inf 1e999 1e308 -1e308 5e-324 1,5 1.234,5 1,234 0010 ACGT Total =1 y".split(),
    *b"pos1 x0 ``` \xef\xbb\xbf \xff\xfe \xc3\xa9".split(),
    *b".i .o .p .e .ilb .ob .type fr fdr r f 9 64 99999999999999999999".split(),
    b"-" * 12,
    b"\n\n",
]


def _text(rng: random.Random) -> bytes:
    kinds: list[Callable[[], object]] = [
        lambda: rng.choice("01"),
        lambda: rng.choice(["yes", "No"]),
        lambda: rng.choice("ACDW"),
        lambda: f"{rng.getrandbits(4):04b}",
        lambda: "".join(rng.choices("ACGT", k=3)),
        lambda: round(rng.gauss(0, 900), 2),
        lambda: rng.randrange(10**4),
    ]
    columns, separator = rng.choices(kinds, k=rng.randint(1, 5)), rng.choice(",;\t ")
    rows = [[f"c{i}" for i in range(len(columns))]] * rng.choice([0, 1, 1, 1, 2])
    rows += [[str(make()) for make in columns] for _ in range(rng.choice([1, 3, 12, 45]))]
    return "\n".join(map(separator.join, rows)).encode(rng.choice(["utf-8"] * 9 + ["utf-16"]))


def _pla(rng: random.Random) -> bytes:
    n, m, marks = rng.randint(0, 7), rng.randint(1, 3), rng.choice(["01", "01-"])
    cubes = [
        "".join([*rng.choices(marks, k=n), " ", *rng.choices(marks, k=m)]) for _ in range(rng.randrange(9))
    ]
    names = [".ilb " + " ".join("abcdefg"[:n])] * rng.randrange(2)
    kind = rng.choice(["f", "fd", "fr", "fdr", "r", "dr"])
    return "\n".join(
        [f".i {n}", f".o {m}", *names, f".type {kind}", f".p {len(cubes)}", *cubes, ".e"]
    ).encode()


def _binary(rng: random.Random) -> bytes:
    import openpyxl
    import polars as pl

    file, rows = io.BytesIO(), [[rng.randrange(2), rng.randrange(2), rng.random()] for _ in range(6)]
    if (form := rng.randrange(4)) == 0:
        rng.choice([np.savez, np.savez_compressed])(file, X=np.array(rows)[:, :2], y=np.array(rows)[:, 2])
    elif form == 1:
        pl.DataFrame(rows, orient="row").write_parquet(file)
    elif form == 2:
        book = openpyxl.Workbook()
        for row in [["a", "b", "y"], *rows]:
            book.active.append(row)
        book.save(file)
    else:
        file.write(gzip.compress(_text(rng)))
    return file.getvalue()


MAKERS = {"text": _text, "pla": _pla, "binary": _binary}


def damaged(form: str, seed: int) -> bytes:
    """Make a sound file, then insert, drop, repeat or overwrite a few runs of bytes."""
    rng = random.Random(seed)
    content = bytearray(MAKERS[form](rng))
    for _ in range(rng.choice([0, 1, 1, 2, 3, 8])):
        at, span = rng.randint(0, len(content)), rng.choice([0, 1, 1, 2, 9, 60])
        new = rng.choice([rng.choice(_TOKENS), rng.choice(_TOKENS), b"", content[at : at + span] * 2])
        content[at : at + span] = rng.randbytes(span % 9) if form == "binary" and span % 9 else new
    return bytes(content)


def attempt(path: Path) -> bool:
    """Take a file as far as bits, and tell whether it was accepted. What is accepted must be consistent."""
    try:
        table = read_table(path)
        csv_bytes(table)
        prepared = prepare(table, list(table)[-1])
    except SubcubeError:
        return False
    data = prepared.data
    stored = msgspec.json.decode(msgspec.json.encode(data.encoding), type=Encoding)
    assert stored == data.encoding, "the encoding changes in the model file"
    assert np.isfinite(data.target).all(), "the target is not finite"
    if not any(prepared.dropped.values()):
        assert np.array_equal(stored.encode(table).words, data.bits.words), "fit and predict differ"
    assert np.array_equal(stored.encode(stored.decode(data.bits)).words, data.bits.words), "decoding differs"
    return True


def _run(form: str, seconds: float = 600, seed: int = 0) -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("error", RuntimeWarning)
    started, cases, accepted, slowest, faults = time.process_time(), 0, 0, 0.0, {}
    with tempfile.TemporaryDirectory() as folder, suppress(KeyboardInterrupt):
        path = Path(folder, "table")
        while time.process_time() - started < seconds:
            path.write_bytes(damaged(form, seed + cases))
            before = time.process_time()
            try:
                accepted += attempt(path)
            except Exception as error:
                faults.setdefault(f"{type(error).__name__}: {error}"[:60], seed + cases)
            cases, slowest = cases + 1, max(slowest, time.process_time() - before)
    spent = time.process_time() - started
    header = ["CPU (s)", "Files", "Accepted", "Slowest (s)", "Faults, with the first seed of each"]
    print_table(
        f"Fuzzing: {form}", header, [[spent, f"{cases:,}", f"{accepted:,}", slowest, faults or "none"]]
    )


BENCHMARKS = {form: partial(_run, form) for form in MAKERS}
