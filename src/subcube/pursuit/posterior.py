"""How sure a fit is of its coefficients and predictions."""

from dataclasses import dataclass, replace

import numpy as np

from subcube.kernels.parity import Floats
from subcube.models.bits import BitMatrix, Term
from subcube.models.link import Link
from subcube.pursuit.design import Design
from subcube.pursuit.found import Found
from subcube.pursuit.losses import Logistic
from subcube.pursuit.selection import inverse
from subcube.pursuit.terms import to_tuples
from subcube.workers import Workers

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
    def of(cls, found: Found, workers: Workers) -> "Posterior":
        """Weigh the rows against the prior, around the coefficients found."""
        rows, link = found.loss.rows, found.loss.link
        labels = isinstance(found.loss, Logistic)
        local = found.loss.around(rows.latent(found.terms, found.coefficients), 0)
        design = Design(rows, local.curvature, workers)
        packed = design.columns(found.terms)
        # The rows' own residuals understate the noise; scale them up to the error expected on new rows.
        fitted = found.loss.error(rows.latent(found.terms, found.coefficients))
        noise = local.noise * (
            1 if labels or found.exact else max(1, found.outlook / max(fitted, found.loss.least**2))
        )
        hessian = design.gram(packed, packed) / noise
        hessian.flat[:: len(hessian) + 1] += 1 / found.prior_variances + 1e-11 * hessian[0, 0]
        posterior = cls(
            to_tuples(found.terms),
            found.coefficients,
            inverse(hessian),
            link,
            0.0 if labels else found.outlook,
        )
        if posterior.noise:
            variances = posterior.deviations(BitMatrix.from_rows(found.likely.flags[:128])) ** 2
            posterior = replace(posterior, inflation=found.outlook / variances.mean())
        return replace(posterior, terms=to_tuples(np.r_[rows.positions, -1][found.terms]))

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
