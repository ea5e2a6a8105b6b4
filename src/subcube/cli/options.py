"""The options that several commands share."""

import os
from functools import partial
from typing import Any

import click

COUNT = click.IntRange(min=1)
SECONDS = click.FloatRange(min=0, min_open=True)

_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")


def _limit_threads(context: click.Context, _option: click.Parameter, jobs: int | None) -> int | None:
    """Hold the libraries to ``--jobs`` too. They read these variables on import, which is still to come."""
    if jobs is None:
        return None
    if jobs < 1:
        from subcube.workers import Workers  # only here, since it imports NumPy

        jobs = Workers(jobs).count
    for name in _THREAD_LIMITS:
        if name not in os.environ:
            os.environ[name] = str(jobs)
            context.call_on_close(partial(os.environ.pop, name))
    return jobs


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, for programs.")
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
jobs_option = click.option(
    "--jobs", type=int, callback=_limit_threads, help="Threads to use.  [default: every core]"
)
sheet_option = click.option("--sheet", metavar="NAME", help="The sheet of a workbook, or matrix of an .npz.")
label_option = click.option("--class", "label", metavar="LABEL", help="Of a classifier; by default its last.")
model_output_option = click.option("-o", "--output", metavar="MODEL", help="Save the model to this file.")
csv_output_option = click.option("-o", "--output", metavar="FILE", help="Write the CSV to this file.")


def top_option(what: str) -> Any:
    """Make ``--top``, for a command that prints a list of `what`."""
    return click.option("--top", type=COUNT, default=20, show_default=True, help=f"{what} to print.")


def columns_option(*names: str, text: str) -> Any:
    """Make an option that names a column, and may be repeated."""
    return click.option(*names, metavar="COLUMN", multiple=True, help=f"{text} May be repeated.")


ignore_option = columns_option("--ignore", text="Leave out this column.")
category_option = columns_option(
    "--category", "categories", text="Give each value of this column a level of its own."
)
