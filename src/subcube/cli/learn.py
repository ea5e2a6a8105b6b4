"""`subcube learn`."""

from contextlib import ExitStack
from typing import Any

import click

from subcube.cli.black_box import black_box, black_box_options
from subcube.cli.options import json_option, model_output_option
from subcube.cli.output import say, say_json
from subcube.cli.show import as_data

# Each names a class of `subcube.learners`.
_LEARNERS = {
    "auto": "Adaptive",
    "pursuit": "Pursuit",
    "km": "KushilevitzMansour",
    "gkk": "GopalanKalaiKlivans",
    "tree": "InfluenceTree",
    "low-degree": "LowDegree",
    "l1": "L1Regression",
    "eh": "EhrenfeuchtHaussler",
    "junta": "Junta",
    "parity": "Parity",
    "sieve": "HarmonicSieve",
}


@click.command()
@black_box_options
@click.option("--learner", type=click.Choice(list(_LEARNERS)), default="auto", show_default=True)
@click.option(
    "--under",
    metavar="TABLE|MODEL|RULES",
    help="The inputs that occur: a table, a distribution, a .cnf or .rules file, or an expression.",
)
@model_output_option
@json_option
def learn(learner: str, under: str | None, output: str | None, as_json: bool, **options: Any) -> None:
    """Learn a model of a command or a Python function by querying it.

    An input whose name could be a variable's reaches the command as that environment variable. Any other,
    such as -funroll-loops, reaches it as an argument, in the place of "$@" or else at the end.
    """
    from subcube.io.outputs import refuse_to_replace

    refuse_to_replace(output, options["journal"], options["inputs"], under)
    with black_box(**options) as arguments, ExitStack() as stack:
        from subcube import learners
        from subcube.api.learn import learn as run

        if under is not None:
            from subcube.api.under import read_under

            arguments["under"] = stack.enter_context(read_under(under))
        result = run(learner=getattr(learners, _LEARNERS[learner])(), **arguments)
    if as_json:
        say_json({**vars(result), **as_data(result.model)})
    else:
        say(str(result))
    if output:
        result.model.save(output)
