"""`subcube explain`."""

from typing import TYPE_CHECKING, Any

import click

from subcube.cli.black_box import black_box, black_box_options
from subcube.cli.options import COUNT, json_option, label_option, top_option
from subcube.cli.output import say, say_json
from subcube.errors import SubcubeError

if TYPE_CHECKING:
    from subcube.analysis.attributions import Interactions


_INDICES = (
    "shapley, sii, banzhaf, moebius, faith-shap, faith-banzhaf, sobol, epistasis or reference-epistasis."
)


def _of_model(
    path: str, index: str, order: int, rows: dict[str, str | None], **options: Any
) -> "Interactions":
    from subcube.analysis.interactions import interactions
    from subcube.models.file import load

    model = load(path)
    for name, table_path in rows.items():
        if table_path is not None:
            from subcube.io.table import read_table

            options[name] = table = read_table(table_path)
            with table.locating():
                if (count := model.encoding.encode(table).rows) != 1:
                    raise SubcubeError(f"--{name} takes a table of one row, and {table_path} has {count:,}.")
    return interactions(model, index, order, **options)


@click.command()
@click.argument("path", metavar="[MODEL]", required=False)
@click.option("--index", default="shapley", show_default=True, metavar="NAME", help=_INDICES)
@click.option("--max-order", type=COUNT, default=1, show_default=True, help="Inputs in a set.")
@top_option("Values")
@click.option("--all", "everything", is_flag=True, help="Print every value.")
@click.option("--reference", metavar="TABLE", help="One row: the values that absent inputs take.")
@click.option("--at", metavar="TABLE", help="One row: the values that present inputs take.")
@label_option
@click.option("--latent", is_flag=True, help="Answer before the model's link, not on the output's scale.")
@black_box_options
@json_option
def explain(
    path: str | None,
    index: str,
    max_order: int,
    top: int,
    everything: bool,
    reference: str | None,
    at: str | None,
    label: str | None,
    latent: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Say which inputs matter, and which act together: in a saved model, or in a black box by querying it."""
    if (path is not None) == bool(options["command"] or options["function"]):
        raise click.UsageError("Give either a MODEL, or a black box with --command or --function.")
    if path is not None:
        if any(options[name] for name in ("inputs", "budget", "journal")):
            raise click.UsageError("--inputs, --budget and --journal apply only to a black box.")
        rows, scale = {"reference": reference, "at": at}, "latent" if latent else "output"
        found = _of_model(path, index, max_order, rows, label=label, scale=scale, seed=options["seed"])
    elif reference or at or label or latent:
        raise click.UsageError("--reference, --at, --class and --latent apply only to a MODEL.")
    else:
        with black_box(**options) as arguments:
            from subcube.api.explain import explain as run

            found = run(index=index, max_order=max_order, **arguments)
    if not as_json:
        say(found.describe(None if everything else top))
        return
    values = [
        {"inputs": [found.names[i] for i in term], "value": found[term], "error": found.errors[term]}
        for term in found.largest()
    ]
    facts = ("index", "max_order", "target", "names", "baseline", "exact", "queries")
    say_json({**{name: getattr(found, name) for name in facts}, "values": values})
