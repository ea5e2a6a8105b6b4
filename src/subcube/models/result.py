"""What a run against a black box or a sampler returns."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from subcube.models.base import Model

Status = Literal["converged", "budget", "time"]

M = TypeVar("M", bound=Model, covariant=True)

_ENDINGS = {
    "converged": "Converged after {:,} queries.",
    "budget": "Not converged after {:,} queries: a larger budget may give a better model.",
    "time": "Not converged after {:,} queries: the time limit ended the run.",
}


@dataclass(frozen=True)
class Result(Generic[M]):
    """A model, what it cost, and how far to trust it.

    Attributes
    ----------
    model : Model
    queries : int
        Queries, or draws, that were paid for. Those read from a journal count too.
    status : {"converged", "budget", "time"}
        "converged" if the model passed its check; otherwise the limit that ended the run.
    error : float
        The `metric` on points that were not fitted; NaN if there were none.
    metric : str
        What `error` measures, such as "NMSE" or "share wrong".
    held_out : int
        The number of points behind `error`.
    failed : int
        Queries that gave no value. They are part of `queries`.
    """

    model: M
    queries: int
    status: Status
    error: float
    metric: str = "error"
    held_out: int = 0
    failed: int = 0

    def account(self) -> str:
        """Say how the run ended, and what the error is."""
        lines = [_ENDINGS[self.status].format(self.queries)]
        if self.failed:
            lines.append(f"{self.failed:,} of them gave no value, and were not fitted.")
        if self.held_out:
            lines.append(f"{self.metric} on {self.held_out:,} held-out points: {self.error:.4g}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return f"{self.model}\n{self.account()}"
