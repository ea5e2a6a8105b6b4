"""What commands print: results to standard output, progress and warnings to standard error.

The library reports through `logging`: progress at level INFO, warnings at WARNING.
"""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, for programs.")

# Names come from users' files, and a terminal would obey the control characters in them.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), *range(127, 160))}


def say(text: str, *, err: bool = False) -> None:
    """Print text that may hold users' names and values."""
    click.echo(text.translate(_CONTROLS), err=err)


def say_json(value: Any) -> None:
    """Print one JSON document."""
    import msgspec

    click.echo(msgspec.json.encode(value))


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
