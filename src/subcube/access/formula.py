"""Boolean formulas, read from DIMACS files and from expressions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from subcube.errors import SubcubeError
from subcube.files import PathLike, read_text

Clause = tuple[int, ...]
"""Literals of which one at least holds: v if variable v, counted from 1, is on, and -v if it is off."""

MAX_VARIABLES = 20_000
MAX_BYTES = 2**26


@dataclass(frozen=True)
class Formula:
    """Clauses over named variables and over gates, which are numbered after them.

    A gate ``(is_xor, a, b)`` is the exclusive or, or else the conjunction, of two literals. `names` holds
    None for a variable that a DIMACS file leaves unnamed.
    """

    names: tuple[str | None, ...]
    clauses: tuple[Clause, ...]
    gates: tuple[tuple[bool, int, int], ...] = ()
    from_file: bool = False

    def as_clauses(self) -> list[Clause]:
        """Give the clauses, with those that tie each gate's variable to its value."""
        clauses = list(self.clauses)
        for g, (is_xor, a, b) in enumerate(self.gates, len(self.names) + 1):
            if is_xor:
                clauses += [(-g, a, b), (-g, -a, -b), (g, -a, b), (g, a, -b)]
            else:
                clauses += [(-g, a), (-g, b), (g, -a, -b)]
        return clauses


def read_formula(path: PathLike) -> Formula:
    """Read a file of DIMACS CNF, known by its name or its header, or else of an expression."""
    text = read_text(path, MAX_BYTES, "a file of constraints")
    if str(path).lower().endswith((".cnf", ".dimacs")) or re.search(r"(?m)(^|\r)[ \t]*p[ \t]+cnf\s", text):
        return _dimacs(text, path)
    try:
        return parse(text)
    except SubcubeError as error:
        raise SubcubeError(f"Cannot read {path}. {error}") from None


def _dimacs(text: str, path: PathLike) -> Formula:
    """A comment ``c 3 NAME`` names variable 3, as feature-model tools write it."""
    header: re.Match[str] | None = None
    names: dict[int, str] = {}
    clauses: list[Clause] = []
    literals: list[int] = []
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        if line == "%":  # the end mark of the SATLIB collection
            break
        if not line or line[0] == "c":
            if named := re.fullmatch(r"c\s+(\d{1,9})\$?\s+(.+)", line):
                names[int(named[1])] = named[2]
        elif header is None:
            if not (header := re.fullmatch(r"p\s+cnf\s+(\d{1,9})\s+(\d{1,9})", line)):
                raise SubcubeError(f"{path}, line {number}: expected the header 'p cnf VARIABLES CLAUSES'.")
        else:
            for word in line.split():
                if not re.fullmatch(r"[-+]?\d{1,9}", word) or abs(int(word)) > int(header[1]):
                    raise SubcubeError(
                        f"{path}, line {number}: {word[:40]!r} is not a literal from "
                        f"-{header[1]} to {header[1]}, the number of variables in the header."
                    )
                if int(word):
                    literals.append(int(word))
                else:
                    clauses.append(tuple(literals))
                    literals = []
    if header is None:
        raise SubcubeError(f"{path} is not a DIMACS file: it has no header 'p cnf VARIABLES CLAUSES'.")
    if literals:
        raise SubcubeError(f"{path}: the last clause does not end with 0, so the file may be cut short.")
    if len(clauses) != int(header[2]):
        raise SubcubeError(
            f"{path}: the header promises {header[2]} clauses, but there are {len(clauses)}. "
            "If the file is whole, correct the header."
        )
    if int(header[1]) > MAX_VARIABLES:
        raise SubcubeError(f"{path} is over the limit of {MAX_VARIABLES:,} variables.")
    return Formula(tuple(names.get(v) for v in range(1, int(header[1]) + 1)), tuple(clauses), (), True)


# Flags and levels, such as -funroll-loops, -O=s and threads>4, are names without quotes.
_NAME = r"(?:-{1,2}(?=[^\W\d]))?[\w.]+(?:(?:-|(?:=|!=|>|<=)-{0,2})[\w.]+)*"
_TOKEN = re.compile(
    r"""#[^\r\n]*|(<->|<=>|->|=>|&&|\|\||[&|^!~();])|"([^"]*)"|'([^']*)'|""" + rf"({_NAME})|(\S)"
)
_SPELLINGS = {
    **{"not": "!", "~": "!", "and": "&", "&&": "&", "xor": "^", "or": "|", "||": "|"},
    **{"implies": "->", "=>": "->", "iff": "<->", "<=>": "<->"},
}
_BINDING = {"(": 0, ";": 1, "<->": 2, "->": 3, "|": 4, "^": 5, "&": 6, "!": 7}


def _tokens(text: str) -> list[tuple[str, str]]:
    """List each operator as ``(operator, "")`` and each name as ``("", name)``."""
    tokens: list[tuple[str, str]] = []
    end = 0
    for match in _TOKEN.finditer(text):
        if match[0][0] == "#":
            continue
        symbol, double, single, word, stray = match.groups()
        if stray:
            raise SubcubeError(
                f"The expression has {stray!r} at character {match.end()}. Its operators are not, and, "
                "xor, or, -> and <->; put quotes around a name that has other signs in it."
            )
        if symbol or (word or "").lower() in _SPELLINGS:
            token = (_SPELLINGS.get((symbol or word).lower(), symbol), "")
        else:
            token = ("", word or double or single or "")
        # A new line separates two rules, unless an operator carries the first on.
        ended = tokens and tokens[-1][0] in ("", ")") and token[0] in ("", "(", "!")
        if ended and {"\r", "\n"} & set(text[end : match.start()]):
            tokens.append((";", ""))
        tokens.append(token)
        end = match.end()
    return tokens[:-1] if tokens[-1:] == [(";", "")] else tokens


def parse(text: str) -> Formula:
    """Read a Boolean expression; variables are numbered as they first appear.

    Examples
    --------
    >>> parse("gzip -> not lzo")
    Formula(names=('gzip', 'lzo'), clauses=((-3,),), gates=((False, 1, 2),), from_file=False)
    """
    tokens = _tokens(text)
    names = {name: v for v, name in enumerate(dict.fromkeys(n for op, n in tokens if not op), 1)}
    if len(names) > MAX_VARIABLES:
        raise SubcubeError(f"The expression is over the limit of {MAX_VARIABLES:,} variables.")
    gates: list[tuple[bool, int, int]] = []
    values: list[int] = []
    waiting: list[str] = []

    def reduce(binding: int) -> None:
        while waiting and _BINDING[waiting[-1]] >= binding:
            operator, b = waiting.pop(), values.pop()
            if operator == "!":
                values.append(-b)
                continue
            left, right, result = {"|": (-1, -1, -1), "->": (1, -1, -1), "<->": (1, 1, -1)}.get(
                operator, (1, 1, 1)
            )
            gates.append((operator in ("^", "<->"), left * values.pop(), right * b))
            values.append(result * (len(names) + len(gates)))

    wants_value = True
    for operator, name in tokens:
        if wants_value != (operator in ("", "(", "!")):
            lacking = "a name" if wants_value else "an operator"
            raise SubcubeError(f"The expression lacks {lacking} before {operator or name!r}.")
        if not operator:
            values.append(names[name])
        elif operator == ")":
            reduce(1)
            if not waiting:
                raise SubcubeError("The expression has a ')' that no '(' opens.")
            waiting.pop()
        else:
            if not wants_value:
                reduce(_BINDING[operator] + (operator == "->"))  # implication groups from the right
            waiting.append(operator)
        wants_value = operator not in ("", ")")
    if wants_value:
        raise SubcubeError("The expression ends where a name is expected.")
    reduce(1)
    if waiting:
        raise SubcubeError("The expression has a '(' that is never closed.")
    return Formula(tuple(names), ((values[0],),), tuple(gates))


def renumbered(clauses: Sequence[Clause], numbers: Sequence[int]) -> tuple[Clause, ...]:
    """Replace each variable v by ``numbers[v - 1]``."""
    return tuple(tuple(numbers[v - 1] if v > 0 else -numbers[-v - 1] for v in clause) for clause in clauses)
