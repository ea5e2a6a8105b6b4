"""`subcube sample`."""

import click

from subcube.cli.options import COUNT, csv_output_option, json_option, seed_option
from subcube.cli.output import say_table
from subcube.errors import SubcubeError


@click.command()
@click.argument("path", metavar="MODEL")
@click.option("--count", type=COUNT, default=10, show_default=True, help="Rows to draw.")
@seed_option
@csv_output_option
@json_option
def sample(path: str, count: int, seed: int, output: str | None, as_json: bool) -> None:
    """Print random rows as CSV.

    MODEL is a file from `subcube decompose`, or a DIMACS file named *.cnf or *.dimacs, whose solutions
    are then drawn uniformly.
    """
    from subcube.access.constraints import SUFFIXES, Constraints
    from subcube.io.outputs import refuse_to_replace
    from subcube.models.distribution import TreeDistribution
    from subcube.models.file import load

    refuse_to_replace(output, path)
    if path.lower().endswith(SUFFIXES):
        constraints = Constraints(path)
        columns = constraints.encoding.decode(constraints.sample(count, seed))
    elif isinstance(model := load(path), TreeDistribution):
        columns = model.sample_table(count, seed)
    else:
        raise SubcubeError(f"{path} holds a {model.kind}, not a distribution. `subcube decompose` makes one.")
    say_table(columns, output, columns if as_json else None)
