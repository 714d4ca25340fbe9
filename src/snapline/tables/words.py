"""Match the names that people type, and put names, lists and figures into words."""

import difflib
from collections.abc import Iterable, Sequence

from snapline.errors import counted as counted
from snapline.texts import folded as folded
from snapline.texts import loosely
from snapline.texts import spaced as spaced
from snapline.texts import tidy as tidy


def is_null(value: object) -> bool:
    """Whether Python, NumPy or pandas means no value by it."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>")


def match_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, int]:
    """Find each wanted name's position: as spelt, else whatever its case and spacing.

    >>> match_names(["loan_amount", "x", "absent"], ["X", "x", "Loan Amount"])
    {'loan_amount': 2, 'x': 1}
    """
    wanted = list(wanted)
    exact = {name: position for position, name in enumerate(names)}
    loose: dict[str, list[int]] = {}
    for name in exact.keys() - wanted:
        loose.setdefault(loosely(name), []).append(exact[name])
    found = {}
    for name in wanted:
        if name in exact:
            found[name] = exact[name]
        elif len(similar := loose.pop(loosely(name), [])) == 1:
            found[name] = similar[0]
    return found


def quoted(cell: str) -> str:
    """Show a cell in a message: short, on one line, and with no control codes."""
    return f"`{printable(cell[:60])}{'...' * (len(cell) > 60)}`"


def printable(text: str) -> str:
    """Keep a table's text from steering the terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def find(wanted: object, names: Sequence[str], what: str = "column") -> str:
    """Return the one of `names` that `wanted` means, or refuse and suggest one."""
    typed = str(wanted)
    if found := match_names([typed], names):
        return names[found[typed]]
    known = {folded(name): name for name in names}
    nearest = difflib.get_close_matches(folded(typed), known, n=1)
    hint = (
        f"Did you mean `{known[nearest[0]]}`?"
        if nearest
        else f"The choices are {listed(names, 20)}."
    )
    raise ValueError(f"There is no {what} `{typed}`. {hint}")


def listed(names: Iterable[object], most: int = 5, in_full: bool = False) -> str:
    """Quote the first few names.

    >>> listed("abcd", most=2)
    '`a`, `b` and 2 more'
    """
    shown = [f"`{printable(str(n))}`" if in_full else quoted(str(n)) for n in names]
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def figure(value: float, digits: int = 4) -> str:
    """Round for reading, with no exponent at everyday sizes.

    >>> figure(23456.78), figure(0.00123456), figure(2.5)
    ('23,457', '0.001235', '2.5')
    """
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"
