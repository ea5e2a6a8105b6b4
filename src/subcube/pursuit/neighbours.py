"""Pricing the terms next to the model's own, which is where most new ones are found."""

import numpy as np

from subcube.kernels.parity import Floats
from subcube.pursuit.design import Design
from subcube.pursuit.prior import Prior
from subcube.pursuit.rows import Rows, packed_signs
from subcube.pursuit.terms import Terms, faces, stack, top


def neighbours(
    rows: Rows, design: Design, prior: Prior, terms: Terms, gradient: Floats, noise: float
) -> Terms:
    """Shortlist the terms one input away from the model's."""
    sized = Design(rows, np.abs(gradient), design.threads)
    signed = sized.columns(terms) ^ packed_signs(gradient, sized.order) ^ sized.valid
    sums = sized.gram(signed, np.vstack([sized.words, sized.valid]))
    means = design.gram(design.valid[None], design.words)[0] / design.total
    # Where an input is mostly on or mostly off, a child is nearly its parent. Only the rest of it counts.
    pull = sums[prior.parent, prior.added] - means[prior.added] * sums[prior.parent, -1]
    novelty = np.log(np.maximum(1 - means**2, 1e-6))[prior.ways[1]]
    norms = design.total * np.exp(np.maximum(np.bincount(prior.child_of, novelty, len(pull)), -12))
    scores = pull**2 / (2 * noise * norms) - prior.child_cost()
    scores[np.isin(prior.children, prior.keys)] = -np.inf
    best = top(scores, int(np.clip(2 * len(terms), 128, 2000)))
    return stack(np.column_stack([terms[prior.parent[best]], prior.added[best]]), faces(terms))
