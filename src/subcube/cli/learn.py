"""`subcube learn`."""

import os
from typing import Any

import click

from subcube.cli.black_box import black_box, black_box_options
from subcube.cli.output import json_option, say, say_json
from subcube.cli.show import as_data
from subcube.errors import SubcubeError

# Each names a class of `subcube.learners`.
_LEARNERS = {
    "auto": "Adaptive",
    "pursuit": "Pursuit",
}


def _check_output(path: str, others: list[str | None]) -> None:
    """Fail now, and not after the queries are paid for."""
    target = os.path.realpath(path)
    if target in [os.path.realpath(other) for other in others if other]:
        raise SubcubeError(f"The model would overwrite {path}. Give it a file of its own.")
    if os.path.isdir(target) or not os.access(os.path.dirname(target), os.W_OK):
        raise SubcubeError(f"Cannot write {path}. Name a file in a folder that exists and is writable.")


@click.command()
@black_box_options
@click.option("--learner", type=click.Choice(list(_LEARNERS)), default="auto", show_default=True)
@click.option("-o", "--output", metavar="MODEL", help="Save the model to this file.")
@json_option
def learn(learner: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Learn a model of a command or a Python function by querying it.

    An input whose name could be a variable's reaches the command as that environment variable. Any other,
    such as -funroll-loops, reaches it as an argument, in the place of "$@" or else at the end.
    """
    if output:
        _check_output(output, [options["journal"], options["inputs"]])
    with black_box(**options) as arguments:
        from subcube import learners
        from subcube.api.learn import learn as run

        result = run(learner=getattr(learners, _LEARNERS[learner])(), **arguments)
    if as_json:
        say_json({**vars(result), **as_data(result.model)})
    else:
        say(str(result))
    if output:
        result.model.save(output)
