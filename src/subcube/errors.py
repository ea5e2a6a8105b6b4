"""The error that bad input raises."""


class SubcubeError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""
