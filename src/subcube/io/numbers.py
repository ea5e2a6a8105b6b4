"""Numbers written with a decimal comma, or with separators between thousands."""

import re
from collections.abc import Iterable, Sequence

from subcube.models.cells import Text

_GAPS = " '\u00a0\u202f\u2009\u2019"
_FORMS = {
    mark: re.compile(
        rf"[-+\u2212]?(([1-9][0-9]{{0,2}}([{other}{_GAPS}][0-9]{{3}})+|[0-9]+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"([eE][-+]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {mark: str.maketrans(mark, ".", other + _GAPS) for mark, other in (".,", ",.")}


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number under either convention."""
    return any(form.fullmatch(cell) for form in _FORMS.values())


def _evidence(cells: Iterable[str]) -> set[str]:
    readings = ([mark for mark, form in _FORMS.items() if form.fullmatch(cell.strip())] for cell in cells)
    return {marks[0] for marks in readings if len(marks) == 1}


def decimal_marks(columns: Sequence[Sequence[str]], semicolons: bool) -> list[str | None]:
    """Tell each column's decimal mark from some of its cells: None where they can be read both ways.

    Examples
    --------
    >>> decimal_marks([["1.234", "7"], ["0,5", "1,250"]], semicolons=True)
    [',', ',']
    >>> decimal_marks([["1,234", "7"]], semicolons=False)
    [None]
    """
    own = [_evidence(column) for column in columns]
    shared = set().union(*own)

    def choose(column: Sequence[str], seen: set[str]) -> str | None:
        if marks := seen or shared:
            return min(marks) if len(marks) == 1 else None
        return ("," if semicolons else None) if any("," in cell for cell in column) else "."

    return [choose(column, seen) for column, seen in zip(columns, own, strict=True)]


def plain_numbers(text: Text, mark: str | None) -> Text:
    """Rewrite a column's numbers in the form 1234.5. Without a `mark` they stay as they are."""
    if mark is None or (mark == "." and not re.search(f"[0-9][,{_GAPS}][0-9]", "\n".join(text.labels))):
        return text
    form, plain = _FORMS[mark], _PLAIN[mark]
    if mark == "," and any(not form.fullmatch(c.strip()) and is_number(c.strip()) for c in text.labels):
        return text  # both marks are in use after all, and the first comma will be refused
    return Text(
        text.codes, [c.strip().translate(plain) if form.fullmatch(c.strip()) else c for c in text.labels]
    )
