"""What a decomposition returns."""

from dataclasses import dataclass

from subcube.models.distribution import TreeDistribution
from subcube.models.result import Result


@dataclass(frozen=True)
class Decomposition(Result[TreeDistribution]):
    """A tree distribution, the draws or rows it took, and whether its leaves are uniform.

    Attributes
    ----------
    uniform : bool or None
        Whether the leaves passed a test of uniformity on `held_out` draws that played no part in choosing
        them, or are uniform by construction. None if there were too few draws to test.
    error : float
        The total variation from the source. From draws, it is what noise in the masses is expected to
        cause, and NaN unless the leaves are `uniform`. From exact influences, it is an upper bound.
    """

    uniform: bool | None = None

    def account(self) -> str:
        fresh = f"a test of uniformity on {self.held_out:,} fresh draws"
        if self.uniform is None:
            verdict = "Too few fresh draws were left to test whether the leaves are uniform."
        elif self.uniform:
            verdict = f"The leaves pass {fresh}." if self.held_out else "The leaves are uniform, exactly."
        else:
            failure = f"fail {fresh}" if self.held_out else "are not all uniform"
            verdict = f"The leaves {failure}: this tree is only an approximation."
        if self.error != 0 and not self.model.masses.all() and self.queries:
            verdict += '\n"Never" means in none of the draws.'
        ending = "\nThe time limit ended the run." if self.status == "time" else ""
        return (f"From {self.queries:,} draws. " if self.queries else "") + verdict + ending
