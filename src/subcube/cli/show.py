"""`subcube show`."""

from typing import TYPE_CHECKING, Any

import click

from subcube.cli.options import json_option, top_option
from subcube.cli.output import say, say_json

if TYPE_CHECKING:
    from subcube.models.base import Model


def in_words(model: "Model", limit: int | None) -> str:
    """Describe a model and, where it has one, its held-out score."""
    from subcube.models.markup import score

    return f"{model.describe(limit)}\n{score(model.summary)}".rstrip("\n")


def as_data(model: "Model") -> dict[str, Any]:
    """Describe a model for ``--json``."""
    return {
        "kind": model.kind,
        "size": model.size,
        "inputs": model.encoding.names,
        "model": model.to_record(),
        "summary": model.summary,
    }


@click.command()
@click.argument("path", metavar="MODEL")
@top_option("Terms or leaves")
@click.option("--all", "everything", is_flag=True, help="Print every term or leaf.")
@json_option
def show(path: str, top: int, everything: bool, as_json: bool) -> None:
    """Print a saved model in words."""
    from subcube.models.file import load

    model = load(path)
    if as_json:
        say_json(as_data(model))
    else:
        say(in_words(model, None if everything else top))
