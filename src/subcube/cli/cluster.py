"""The option `--cluster`, for every command that can spread its work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from subcube.errors import SubcubeError

CONNECT_SECONDS = 10.0

cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Work on this Dask scheduler, such as tcp://127.0.0.1:8786."
)


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Give a client of the scheduler at `address`, or None without one. It never starts a cluster."""
    if address is None:
        yield None
        return
    remedy = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
    # Dask would fill in a missing host or port, and so reach something that the user did not name.
    host, _, port = (address := address.strip()).rpartition("://")[2].rpartition(":")
    if not (host and port.isascii() and port.isdigit() and 0 < int(port) < 2**16):
        raise SubcubeError(f"--cluster needs a host and a port, not {address!r}. {remedy}")
    try:
        from distributed import Client
    except ImportError as error:
        raise SubcubeError("--cluster needs Dask: pip install 'subcube[dask]'.") from error
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs the tracebacks of our errors
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="subcube")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise SubcubeError(f"Cannot reach a Dask scheduler at {address}: {error}. {remedy}") from error
    with client:
        yield client
