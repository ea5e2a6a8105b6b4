"""Pricing the terms next to the model's own, which is where most new ones are found."""

import numpy as np

from subcube.kernels.parity import Floats
from subcube.pursuit.design import Design
from subcube.pursuit.losses import Local
from subcube.pursuit.prior import Prior
from subcube.pursuit.rows import Rows, packed_signs
from subcube.pursuit.terms import Terms, faces, stack, top


def pulls(rows: Rows, design: Design, prior: Prior, terms: Terms, gradient: Floats) -> tuple[Floats, Floats]:
    """Estimate, for the new part of each child, its product with the gradient and its squared norm."""
    sized = Design(rows, np.abs(gradient), design.threads)
    signed = sized.columns(terms) ^ packed_signs(gradient, sized.order) ^ sized.valid
    sums = sized.gram(signed, np.vstack([sized.words, sized.valid]))
    means = design.gram(design.valid[None], design.words)[0] / design.total
    # Where an input is mostly on or mostly off, a child is nearly its parent. Only the rest of it counts.
    pull = sums[prior.parent, prior.added] - means[prior.added] * sums[prior.parent, -1]
    novelty = np.log(np.maximum(1 - means**2, 1e-6))[prior.ways[1]]
    return pull, design.total * np.exp(np.maximum(np.bincount(prior.child_of, novelty, len(pull)), -12))


def neighbours(rows: Rows, design: Design, prior: Prior, terms: Terms, local: Local) -> Terms:
    """Shortlist the terms one input away from the model's."""
    pull, norms = pulls(rows, design, prior, terms, local.gradient)
    scores = pull**2 / (2 * local.noise * norms) - prior.child_cost()
    scores[np.isin(prior.children, prior.keys)] = -np.inf
    best = top(scores, int(np.clip(2 * len(terms), 128, 2000)))
    return stack(prior.child_terms(terms, best), faces(terms))
