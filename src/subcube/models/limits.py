"""The largest tables that we take. Each limit is far above real use."""

from subcube.errors import SubcubeError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 2**31
MAX_LEVELS = 1_000
MAX_LENGTH = 10_000
MAX_INPUTS = 200_000
MAX_BITS = 2**34


def within(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse a `count` of `what` that is over its `limit`."""
    if count > limit:
        raise SubcubeError(f"There are {count:,} {what}, over the limit of {limit:,}. {remedy}")


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too large, before it is built."""
    within(columns, MAX_COLUMNS, "columns", "Keep only those that may matter.")
    within(rows, MAX_ROWS, "rows", "Use a sample of them.")
    within(rows * columns, MAX_CELLS, "cells", "Use fewer rows or columns.")
