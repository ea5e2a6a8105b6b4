"""What a caller may ask of the engine."""

import math
import time
from dataclasses import dataclass
from typing import get_args

from subcube.kernels.scan_cuda import require_gpu
from subcube.models.link import LinkName
from subcube.options import one_of, whole_number

LOSSES = ("auto", "squared", "absolute", "logistic")
LINKS = ("auto", *get_args(LinkName))
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class Settings:
    """Options of a fit.

    Attributes
    ----------
    loss : {"auto", "squared", "absolute", "logistic"}
        "auto" is the squared loss, less the rows that prove to be gross outliers.
        "logistic" needs a 0/1 target.
    max_terms : int, optional
        The most terms, the constant included.
    max_degree : int, optional
        The most inputs in a term.
    scan_degree : int, optional
        Try every term up to this degree, whatever the time. By default, a budget of work decides.
    link : {"auto", "none", "log", "logit", "floor", "ceiling"}
    smoothing : bool
        Whether a fit may keep terms that are not significant one by one, for the sake of its predictions.
        Without it, and with the link "none", a fit is selection alone, and several times faster.
    device : {"cpu", "cuda"}
        Where the exhaustive scan runs. A GPU has a larger budget of work.
    seed : int
    deadline : float
        The `time.monotonic` reading at which to stop adding terms.
    """

    loss: str = "auto"
    max_terms: int | None = None
    max_degree: int | None = None
    scan_degree: int | None = None
    link: str = "auto"
    smoothing: bool = True
    device: str = "cpu"
    seed: int = 0
    deadline: float = math.inf

    def __post_init__(self) -> None:
        for name, allowed in (("loss", LOSSES), ("link", LINKS), ("device", DEVICES)):
            one_of(name, getattr(self, name), allowed)
        whole_number("seed", self.seed, 0)
        for name, least in (("max_terms", 1), ("max_degree", 0), ("scan_degree", 1)):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), least)
        if self.device == "cuda":
            require_gpu()

    @property
    def late(self) -> bool:
        """Whether the deadline has passed."""
        return time.monotonic() > self.deadline


DEFAULTS = Settings()
