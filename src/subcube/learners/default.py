"""The default learner."""

from dataclasses import dataclass

from subcube.learners.pursuit import Pursuit


@dataclass(frozen=True)
class Adaptive(Pursuit):
    """Chooses its queries and its model to suit the function."""
