"""The options that describe a black box, for every command that queries one."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import click

from subcube.cli.cluster import cluster_option, connected
from subcube.cli.options import COUNT, SECONDS, seed_option
from subcube.errors import SubcubeError

_OPTIONS = [
    click.option("--command", metavar="CMD", help="A shell command whose last line of output is a number."),
    click.option("--function", metavar="MODULE:NAME", help="A Python function of a batch of rows."),
    click.option("--inputs", metavar="FILE", help="One input a line: `name`, or `name: level, level`."),
    click.option("--budget", type=COUNT, help="The most queries to make."),
    click.option("--journal", metavar="FILE", help="Keep every answer here, and resume from it."),
    click.option("--jobs", type=COUNT, default=1, show_default=True, help="Queries to run at once."),
    cluster_option,
    click.option("--repeats", type=COUNT, default=1, help="Measure each input this often; use the median."),
    click.option("--timeout", type=SECONDS, help="Seconds after which one query counts as failed."),
    click.option("--wall-time", is_flag=True, help="Take the seconds that a command runs as its value."),
    click.option("--time-limit", type=SECONDS, help="Seconds for the whole run."),
    click.option("--batch-size", type=COUNT, default=256, help="The most rows in one call of --function."),
    seed_option,
]


def black_box_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options; the command collects them with ``**options`` and hands them to `black_box`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def _load_function(reference: str, travels: bool) -> Any:
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise SubcubeError(f"--function takes MODULE:NAME, such as model:score, not {reference!r}.")
    folder, module = os.path.split(module.removesuffix(".py"))
    sys.path.insert(0, os.path.abspath(folder))
    try:
        function = getattr(loaded := import_module(module), name)
    except (ImportError, AttributeError, SyntaxError, TypeError) as error:
        raise SubcubeError(f"Cannot load {reference}: {error}.") from error
    if travels and os.path.dirname(loaded.__file__ or "") == os.path.abspath(folder):
        from cloudpickle import register_pickle_by_value

        register_pickle_by_value(loaded)  # workers may lack the file, or have imported an older version
    return function


@contextmanager
def black_box(
    *,
    command: str | None,
    function: str | None,
    inputs: str | None,
    budget: int | None,
    jobs: int,
    cluster: str | None,
    timeout: float | None,
    wall_time: bool,
    **arguments: Any,
) -> Iterator[dict[str, Any]]:
    """Turn the options into the arguments of `subcube.learn`, and leave no command running afterwards."""
    if (command is None) == (function is None):
        raise click.UsageError("Give the black box as either --command or --function.")
    if inputs is None or budget is None:
        raise click.UsageError("A black box needs --inputs and --budget.")
    if function is not None and wall_time:
        raise click.UsageError("--wall-time applies only to --command.")
    if cluster is not None and jobs > 1:
        raise click.UsageError("With --cluster, each thread of a worker runs a query: leave out --jobs.")

    from concurrent.futures import ThreadPoolExecutor

    from subcube.access.command import Command
    from subcube.access.inputs_file import read_inputs

    listed = read_inputs(inputs)
    arguments |= {"inputs": listed, "budget": budget}
    with ExitStack() as stack:
        if cluster is not None:
            arguments["executor"] = stack.enter_context(connected(cluster))
        elif jobs > 1:
            arguments["executor"] = stack.enter_context(ThreadPoolExecutor(jobs))
        if command is not None:
            runner = Command(command, list(listed), timeout, wall_time)
            stack.callback(runner.stop)
            # Commands have sessions of their own, so a signal that ends this process does not reach them.
            for ending in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(ending) == signal.SIG_DFL:
                    stack.callback(signal.signal, ending, signal.signal(ending, signal.default_int_handler))
            arguments |= {"function": runner, "batch_size": 1}
            if cluster is not None and timeout:
                arguments["timeout"] = float("inf")  # the command keeps its own time
        else:
            arguments |= {"function": _load_function(str(function), cluster is not None), "timeout": timeout}
        yield arguments
