"""`subcube decompose`."""

from typing import Any

import click

from subcube.cli.cluster import cluster_option, connected
from subcube.cli.options import (
    COUNT,
    SECONDS,
    category_option,
    columns_option,
    ignore_option,
    jobs_option,
    json_option,
    model_output_option,
    seed_option,
    sheet_option,
    top_option,
)
from subcube.cli.output import say, say_json
from subcube.cli.show import as_data
from subcube.errors import SubcubeError

_FRACTION = click.FloatRange(0, 1, min_open=True, max_open=True)


@click.command()
@click.argument("path", metavar="TABLE")
@ignore_option
@columns_option("--keep", text="Use this column, though it looks like an identifier or a measurement.")
@category_option
@sheet_option
@click.option(
    "--leaves",
    type=click.Choice(["auto", "uniform", "product", "chow-liu"]),
    help="Fit a smoothed density with these leaves, to score new rows. By default nothing is smoothed.",
)
@click.option("--max-depth", type=click.IntRange(min=0), help="The most tests on a path.")
@click.option("--method", metavar="NAME", help="BuildDT: exact, monotone or infest, or greedy-NAME.")
@click.option("--budget", type=COUNT, help="The most rows or draws to use.")
@click.option("--eps", type=_FRACTION, help="The total variation to aim at.  [default: 0.05]")
@click.option("--delta", type=_FRACTION, help="The chance of a false alarm.  [default: 0.05]")
@click.option("--time-limit", type=SECONDS, help="Seconds.")
@seed_option
@jobs_option
@cluster_option
@top_option("Leaves")
@model_output_option
@json_option
def decompose(path: str, leaves: str | None, output: str | None, as_json: bool, **given: Any) -> None:
    """Split the rows of a table into subcubes, each uniform, and print what never occurs.

    TABLE is any table that `subcube fit` reads, or a DIMACS file named *.cnf or *.dimacs.
    """
    from subcube.access.constraints import SUFFIXES, Constraints
    from subcube.api.decompose import decompose as decomposed
    from subcube.api.settings import settings_in
    from subcube.decomposition.density import fit_density
    from subcube.io.outputs import refuse_to_replace
    from subcube.io.table import read_table
    from subcube.workers import Workers

    refuse_to_replace(output, path)
    names = ("method", "budget", "eps", "delta", "time_limit")
    options = {name: given[name] for name in names if given[name] is not None}
    for name in options if leaves else ():
        raise SubcubeError(f"--{name.replace('_', '-')} does not apply with --leaves.")
    workers = Workers(given["jobs"], click.get_current_context().with_resource(connected(given["cluster"])))
    source: Any
    if path.lower().endswith(SUFFIXES):
        if leaves or given["ignore"] or given["keep"] or given["categories"]:
            raise SubcubeError("--leaves, --ignore, --keep and --category apply only to tables.")
        source = Constraints(path)
        encoding = source.encoding
    else:
        table = read_table(path, given["ignore"], sheet=given["sheet"], workers=workers)
        encoding, source = settings_in(table, given["keep"], given["categories"])
    depth, seed, jobs = given["max_depth"], given["seed"], given["jobs"]
    facts, ending = {}, []
    if leaves:
        model = fit_density(source, encoding, leaves, depth, seed=seed, workers=workers)
    else:
        result = decomposed(
            source, encoding, depth, seed=seed, n_jobs=jobs, executor=workers.executor, **options
        )
        model, ending = result.model, [result.account()]
        facts = {name: getattr(result, name) for name in ("queries", "status", "uniform", "held_out")}
    if output:
        model.save(output)
    if as_json:
        say_json(as_data(model) | facts | {"never": [cube.tolist() for cube in model.exclusions()]})
    else:
        say("\n".join([model.describe(given["top"]), *ending]))
