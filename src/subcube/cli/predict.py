"""`subcube predict`."""

import click

from subcube.cli.options import csv_output_option, json_option, sheet_option
from subcube.cli.output import say, say_json, say_table


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="TABLE")
@sheet_option
@click.option("--only", is_flag=True, help="Leave out the table's own columns.")
@click.option("--probabilities", is_flag=True, help="Add a column for the probability of each class.")
@click.option(
    "--score", is_flag=True, help="Print R^2 or the accuracy on TABLE, in place of the predictions."
)
@click.option("--target", metavar="COLUMN", help="With --score: the true values, if under another name.")
@csv_output_option
@json_option
def predict(
    model_path: str,
    path: str,
    sheet: str | None,
    only: bool,
    probabilities: bool,
    score: bool,
    target: str | None,
    output: str | None,
    as_json: bool,
) -> None:
    """Print TABLE as CSV, with a last column `prediction`.

    Columns are matched by name, and every row is kept, in order.
    """
    from subcube.api.predict import predict_table, score_table
    from subcube.io.frame import distinct
    from subcube.io.outputs import refuse_to_replace
    from subcube.io.table import read_table
    from subcube.models.file import load

    if (score and (only or probabilities or output)) or (target and not score):
        raise click.UsageError("--target needs --score, which goes without --only, --probabilities and -o.")
    refuse_to_replace(output, model_path, path)
    model = load(model_path)
    wanted = [column.name for column in model.encoding.columns if column.bits]
    table = read_table(path, sheet=sheet, wanted=wanted)
    if score:
        found = score_table(model, table, target)
        if as_json:
            say_json(
                {name: getattr(found, name) for name in ("target", "rows", "metric", "score", "baseline")}
            )
        else:
            constant = f"a constant answer scores {found.baseline:.4f}"
            say(f"{found.metric} on {found.rows:,} rows: {found.score:.4f} ({constant})")
        return
    added = predict_table(model, table, probabilities)
    # Where the table has a `prediction` of its own, it is that one which gets another name.
    names = distinct([*added, *table])[len(added) :]
    columns = added if only else dict(zip(names, table.values(), strict=True)) | added
    say_table(columns, output, added if as_json else None)
