"""`subcube sample`."""

import click

from subcube.cli.output import json_option, say_json
from subcube.errors import SubcubeError


@click.command()
@click.argument("path", metavar="MODEL")
@click.option("--count", type=click.IntRange(min=1), default=10, show_default=True, help="Rows to draw.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("-o", "--output", metavar="FILE", help="Write the CSV to this file.")
@json_option
def sample(path: str, count: int, seed: int, output: str | None, as_json: bool) -> None:
    """Print random rows as CSV.

    MODEL is a file from `subcube decompose`, or a DIMACS file named *.cnf or *.dimacs, whose solutions
    are then drawn uniformly.
    """
    from subcube.access.constraints import SUFFIXES, Constraints
    from subcube.files import write_atomically
    from subcube.io.write import csv_bytes, csv_chunks, refuse_to_replace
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
    if output:
        write_atomically(output, csv_bytes(columns))
    if as_json:
        say_json({name: values.tolist() for name, values in columns.items()})
    elif not output:
        for chunk in csv_chunks(columns):
            click.echo(chunk, nl=False)
