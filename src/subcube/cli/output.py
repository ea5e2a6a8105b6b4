"""What commands print: results to standard output, progress and warnings to standard error.

The library reports through `logging`: progress at level INFO, warnings at WARNING.
"""

import logging
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from subcube.text import printable


def say(text: str, *, err: bool = False) -> None:
    """Print text that may hold users' names and values."""
    click.echo(printable(text), err=err)


def say_json(value: Any) -> None:
    """Print one JSON document."""
    import msgspec

    click.echo(msgspec.json.encode(value))


def say_table(columns: Mapping[str, Any], output: str | None, data: Mapping[str, Any] | None) -> None:
    """Write columns as CSV to `output`, or else print them. Any `data` is printed in their place, as JSON."""
    from subcube.files import write_atomically
    from subcube.io.write import csv_bytes, csv_chunks

    if output:
        write_atomically(output, csv_bytes(columns))
    if data is not None:
        say_json({name: values.tolist() for name, values in data.items()})
    elif not output:
        for chunk in csv_chunks(columns):
            click.echo(chunk, nl=False)


class _Progress(logging.Handler):
    """Stays silent on short runs, then prints the latest step every few seconds."""

    def __init__(self) -> None:
        super().__init__()
        self.started = self.shown = time.monotonic()
        self.pause = 2.0 if sys.stderr.isatty() else 5.0

    def emit(self, record: logging.LogRecord) -> None:
        now = time.monotonic()
        if record.levelno >= logging.WARNING:
            say(record.getMessage(), err=True)
        elif now - self.shown >= self.pause:
            self.shown = now
            say(f"[{now - self.started:4.0f} s] {record.getMessage()}", err=True)


@contextmanager
def progress() -> Iterator[None]:
    """Show the library's progress and warnings while a command runs."""
    logger, handler = logging.getLogger("subcube"), _Progress()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
