"""`subcube report`."""

import click

from subcube.cli.options import label_option


@click.command()
@click.argument("path", metavar="MODEL")
@click.option("-o", "--output", metavar="PAGE.html", required=True, help="The page to write.")
@label_option
def report(path: str, output: str, label: str | None) -> None:
    """Write one self-contained HTML page about a saved model."""
    from subcube.io.outputs import refuse_to_replace
    from subcube.models.file import load
    from subcube.report.page import write_report

    refuse_to_replace(output, path)
    write_report(load(path), output, label=label)
