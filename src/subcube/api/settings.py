"""The columns of a table that say which inputs occur, as opposed to what was measured there."""

import logging
from collections.abc import Sequence

from subcube.errors import SubcubeError
from subcube.io.frame import Table
from subcube.models.binarize import binarize
from subcube.models.bits import BitMatrix
from subcube.models.encoding import Encoding
from subcube.models.roles import is_coarse

log = logging.getLogger(__name__)


def settings_in(
    table: Table, keep: Sequence[str] = (), categories: Sequence[str] = ()
) -> tuple[Encoding, BitMatrix]:
    """Encode a table that has no target. Results and finely graded numbers are left out, unless kept."""
    keep, categories = ([c for name in names for c in table.matching(name)] for names in (keep, categories))
    measured = [name for name in table.outputs if name not in keep]
    with table.locating():
        encoding, bits = binarize(table.without(measured), categories=categories, keep=keep)
        fine = [c.name for c in encoding.columns if is_coarse(c)]
        if fine := [name for name in fine if name not in keep]:
            if len(measured := measured + fine) == len(table):
                raise SubcubeError("Every column looks like a measurement. Name those to use with --keep.")
            encoding, bits = binarize(table.without(measured), categories=categories, keep=keep)
    aside = [f"{name} (a measurement)" for name in measured] + [encoding.set_aside] * bool(encoding.set_aside)
    if aside:
        log.warning("Set aside: %s. See --keep.", ", ".join(aside))
    return encoding, bits
