"""Matching the names that people type, and putting counts and lists into words."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from snapline.errors import counted as counted
from snapline.tables.reading.words import match_names, quoted


def folded(name: str) -> str:
    """Return `name` without what people ignore: case, spacing and a closing period.

    >>> folded(" Rent ") == folded("rent") == folded("rent.")
    True
    """
    plain = " ".join(unicodedata.normalize("NFC", name).casefold().split())
    return plain.removesuffix(".") or plain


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
    shown = [_quoted_in_full(str(n)) if in_full else quoted(str(n)) for n in names]
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _quoted_in_full(name: str) -> str:
    return "`" + "".join(c if c.isprintable() else " " for c in name) + "`"


def figure(value: float, digits: int = 4) -> str:
    """Round for reading, with no exponent at everyday sizes.

    >>> figure(23456.78), figure(0.00123456), figure(2.5)
    ('23,457', '0.001235', '2.5')
    """
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"
