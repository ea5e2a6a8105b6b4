"""How sure a fit is of its coefficients and predictions."""

from dataclasses import dataclass

import numpy as np

from subcube.kernels.parity import Floats
from subcube.models.bits import BitMatrix, Term
from subcube.models.link import Link
from subcube.pursuit.design import Design
from subcube.pursuit.losses import Logistic, Loss
from subcube.pursuit.selection import WorkingSet, inverse
from subcube.pursuit.terms import to_tuples

_BATCH = 4096


@dataclass(frozen=True, eq=False)
class Posterior:
    """A Gaussian belief about the coefficients of the chosen terms.

    Attributes
    ----------
    terms : list of tuple
    coefficients, covariance : ndarray
    link : Link
    noise : float
        The variance of an output about the model, at known coefficients.
    inflation : float
        Scales predictive variances so that on average they match the error expected on new rows.
    """

    terms: list[Term]
    coefficients: Floats
    covariance: Floats
    link: Link
    noise: float = 0.0
    inflation: float = 1.0

    @classmethod
    def of(cls, found: WorkingSet, loss: Loss, outlook: float) -> "Posterior":
        """Describe `found`, which was fitted to the rows of `loss` or to a smoother of them."""
        rows, covariance, noise = loss.rows, found.covariance, outlook
        if found.loss is not loss:
            local = loss.around(rows.latent(found.terms, found.coefficients), 0)
            design = Design(rows, local.curvature, found.workers)
            packed = design.columns(found.terms)
            hessian = design.gram(packed, packed) / (1.0 if isinstance(loss, Logistic) else noise)
            hessian.flat[:: len(hessian) + 1] += 1 / found.prior_variances + 1e-11 * hessian[0, 0]
            covariance = inverse(hessian)
        noise = 0.0 if isinstance(loss, Logistic) else noise
        inflation = 1.0
        if noise:
            sample = BitMatrix.from_rows(found.rows.flags[:128])
            local_terms = cls(to_tuples(found.terms), found.coefficients, covariance, loss.link, noise)
            inflation = outlook / np.mean(local_terms.deviations(sample) ** 2)
        terms = to_tuples(np.r_[rows.positions, -1][found.terms])
        return cls(terms, found.coefficients, covariance, loss.link, noise, inflation)

    @property
    def errors(self) -> Floats:
        """The standard error of each coefficient."""
        return np.sqrt(np.abs(self.covariance.diagonal()))

    def deviations(self, bits: BitMatrix) -> Floats:
        """Give, for each row, the standard deviation of a new measurement about the prediction."""
        out = np.empty(bits.rows)
        for first in range(0, bits.rows, _BATCH):
            words = np.ascontiguousarray(bits.words[:, first // 64 : (first + _BATCH) // 64])
            signs = 2.0 * BitMatrix(words, min(_BATCH, bits.rows - first)).parities(self.terms).to_rows() - 1
            latent = signs @ self.coefficients
            spread = np.sqrt(np.abs(np.einsum("ij,ij->i", signs @ self.covariance, signs)))
            out[first : first + _BATCH] = (
                self.link.apply(latent + spread) - self.link.apply(latent - spread)
            ) / 2
        return np.sqrt(self.inflation * (out**2 + self.noise))
