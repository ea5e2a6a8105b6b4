"""`subcube predict`."""

import click

from subcube.cli.options import csv_output_option, json_option, sheet_option
from subcube.cli.output import say_table


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="TABLE")
@sheet_option
@click.option("--only", is_flag=True, help="Leave out the table's own columns.")
@click.option("--probabilities", is_flag=True, help="Add a column for the probability of each class.")
@csv_output_option
@json_option
def predict(
    model_path: str,
    path: str,
    sheet: str | None,
    only: bool,
    probabilities: bool,
    output: str | None,
    as_json: bool,
) -> None:
    """Print TABLE as CSV, with a last column `prediction`.

    Columns are matched by name, and every row is kept, in order.
    """
    from subcube.api.table import predict_table
    from subcube.io.frame import distinct
    from subcube.io.table import read_table
    from subcube.io.write import refuse_to_replace
    from subcube.models.file import load

    refuse_to_replace(output, model_path, path)
    model = load(model_path)
    wanted = [column.name for column in model.encoding.columns if column.bits]
    table = read_table(path, sheet=sheet, wanted=wanted)
    added = predict_table(model, table, probabilities)
    # Where the table has a `prediction` of its own, it is that one which gets another name.
    names = distinct([*added, *table])[len(added) :]
    columns = added if only else dict(zip(names, table.values(), strict=True)) | added
    say_table(columns, output, added if as_json else None)
