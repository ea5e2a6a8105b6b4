"""`subcube optimize`."""

import os
from pathlib import Path
from typing import Any

import click

from subcube.cli.options import COUNT, SECONDS, json_option, label_option
from subcube.cli.output import say, say_json


@click.command()
@click.argument("path", metavar="MODEL")
@click.option("--goal", type=click.Choice(["min", "max"]), default="max", show_default=True)
@click.option(
    "--constraints",
    metavar="RULES",
    help="A DIMACS or rules file, or an expression such as 'ssl -> not gzip'.",
)
@click.option("--top", type=COUNT, default=1, show_default=True, help="Inputs to find.")
@label_option
@click.option(
    "--extrapolate", is_flag=True, help="Allow inputs that break a rule which every fitted row obeyed."
)
@click.option("--time-limit", type=SECONDS, default=60.0, show_default=True, help="Seconds.")
@json_option
def optimize(path: str, constraints: str | None, as_json: bool, **options: Any) -> None:
    """Print the valid input at which a saved model is highest, or lowest."""
    from subcube.analysis.optimize import optimize as search
    from subcube.models.file import load

    is_file = constraints is not None and os.path.isfile(constraints)
    best = search(load(path), constraints=Path(str(constraints)) if is_file else constraints, **options)
    if as_json:
        first, *others = (
            {"input": found.settings, "value": found.value, "proved": found.proved, "bound": found.bound}
            for found in (best, *best.runners_up)
        )
        say_json({**first, "runners_up": others})
    else:
        say(str(best))
