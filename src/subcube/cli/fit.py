"""`subcube fit`."""

import ctypes
import sys
from typing import Any

import click

from subcube.cli.cluster import cluster_option, connected
from subcube.cli.options import (
    COUNT,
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
from subcube.cli.show import as_data, in_words
from subcube.errors import SubcubeError

# The options that each kind of model takes.
_MODELS = {
    "fourier": ("max_terms", "max_degree", "scan_degree", "loss", "link", "device"),
    "tree": ("max_depth", "leaf_cost", "min_samples_leaf", "time_limit"),
    "lifted": ("max_terms", "max_degree", "loss", "link"),
}


def _trim_heap() -> None:
    """Have glibc give back what the threads that read the table have freed, which the fit cannot reuse."""
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


@click.command()
@click.argument("path", metavar="TABLE")
@click.option(
    "--target", metavar="COLUMN", help="The column to predict. PLA, .npz and journals have a default."
)
@ignore_option
@columns_option("--keep", text="Use this column, though it looks like an identifier or a result.")
@category_option
@click.option("--drop-incomplete", is_flag=True, help="Leave out rows with an empty input.")
@sheet_option
@click.option(
    "--task",
    type=click.Choice(["auto", "regression", "classification"]),
    default="auto",
    help="By default a target of text, 0/1 or -1/+1 is classified.",
)
@click.option("--model", "kind", type=click.Choice(list(_MODELS)), default="fourier", show_default=True)
@click.option("--max-terms", type=COUNT, help="Fourier: the most terms.")
@click.option("--max-degree", type=click.IntRange(min=0), help="Fourier: the most inputs in a term.")
@click.option("--scan-degree", type=COUNT, help="Fourier: try every term up to this degree.")
@click.option("--loss", metavar="NAME", help="Fourier: auto, squared or absolute.")
@click.option("--link", metavar="NAME", help="Fourier: auto, none, log, logit, floor or ceiling.")
@click.option("--device", metavar="NAME", help="Fourier: cpu or cuda.")
@click.option("--max-depth", type=click.IntRange(min=0), help="Tree: the most tests on a path.")
@click.option("--leaf-cost", type=click.FloatRange(min=0), help="Tree: the penalty for each leaf.")
@click.option("--min-samples-leaf", type=COUNT, help="Tree: the fewest rows in a leaf.")
@click.option("--time-limit", type=click.FloatRange(min=0), help="Tree: seconds for each of the two fits.")
@seed_option
@jobs_option
@cluster_option
@top_option("Terms or leaves")
@model_output_option
@json_option
def fit(path: str, target: str | None, kind: str, output: str | None, as_json: bool, **given: Any) -> None:
    """Fit a model to a table, and score it on held-out rows.

    TABLE is CSV, TSV, Parquet, Excel, .npz, PLA or a query journal, gzipped or not; - is standard input.
    It may also be a folder of Parquet files, which need not fit in memory.
    """
    from subcube.api.prepare import prepare
    from subcube.api.scoring import truth_table_verdict
    from subcube.api.table import fit_table
    from subcube.io.outputs import refuse_to_replace
    from subcube.io.table import read_table
    from subcube.pursuit.settings import Settings
    from subcube.workers import Workers

    options = {name: given[name] for names in _MODELS.values() for name in names if given[name] is not None}
    for name in options.keys() - _MODELS[kind]:
        raise SubcubeError(f"--{name.replace('_', '-')} does not apply to --model {kind}.")
    if kind != "tree":
        Settings(**options)  # refuses a wrong option before a large table is read
    refuse_to_replace(output, path)
    workers = Workers(given["jobs"], click.get_current_context().with_resource(connected(given["cluster"])))
    table = read_table(path, sheet=given["sheet"], wanted=[target] if target else [], workers=workers)
    target = target and table.named(target)
    if target and target not in table.without(given["ignore"]):
        raise SubcubeError(f"--ignore leaves out the target, {target!r}.")
    reading = {name: given[name] for name in ("task", "categories", "keep", "drop_incomplete", "seed")}
    prepared = prepare(table.without(given["ignore"]), target, workers=workers, **reading)
    del table  # the bits are a fraction of its size
    _trim_heap()
    say(str(prepared), err=as_json)
    model = fit_table(prepared, kind, seed=given["seed"], workers=workers, **options)
    if output:
        model.save(output)
    if as_json:
        say_json(as_data(model) | {"dropped": prepared.dropped, "encoding": model.encoding})
    else:
        say(f"{in_words(model, given['top'])}\n{truth_table_verdict(model, prepared.data)}".rstrip("\n"))
