"""The options that several commands share."""

from typing import Any

import click

COUNT = click.IntRange(min=1)
SECONDS = click.FloatRange(min=0, min_open=True)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, for programs.")
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
jobs_option = click.option("--jobs", type=int, help="Threads to use.  [default: every core]")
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
