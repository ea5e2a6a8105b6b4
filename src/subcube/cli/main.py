"""The `subcube` command.

Command modules import the library inside their functions, so that ``--help`` loads none of it.
"""

import gc
from importlib import import_module
from typing import Any

import click

from subcube.cli.output import progress
from subcube.errors import SubcubeError
from subcube.text import printable

# Each is a module of this package that defines a click command of the same name.
_COMMANDS = [
    "decompose",
    "explain",
    "fit",
    "learn",
    "optimize",
    "predict",
    "report",
    "sample",
    "show",
]


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"subcube.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress():
                return super().invoke(ctx)
        except SubcubeError as error:
            raise _BadInput(printable(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="subcube")
def main() -> None:
    """Learn a small, readable, noise-proof model of a function of yes/no inputs."""
    gc.set_threshold(50_000)  # imports make no garbage, yet the search for it takes a tenth of a short run
