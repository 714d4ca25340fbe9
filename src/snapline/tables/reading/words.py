"""Tidy names and cells, and know the words that mean "no value"."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

MISSING = frozenset(
    [
        "",
        "?",
        "NA",
        "N/A",
        "n/a",
        "#N/A",
        "<NA>",
        "NaN",
        "nan",
        "NaT",
        "NULL",
        "null",
        r"\N",
    ]
)
# Among words, these can be levels: `None` is a kind of garage and `Na` is sodium.
MISSING_AMONG_VALUES = frozenset(
    [word.lower() for word in MISSING]
    + ["none", "n.a.", "missing", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"]
    + ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
)
PLACE_CODE = re.compile("[A-Z]{2}|AMER|ANZ|APAC|APJ|ASIA|EMEA|LATAM|MEA|MENA|ROW")


def tidy(cell: str) -> str:
    """Remove the differences that cannot be seen: padding, and how accents are stored.

    >>> tidy(" New\\N{NO-BREAK SPACE}York ")
    'New York'
    """
    if not cell.isascii():
        cell = re.sub("[\ufeff\u200b]", "", re.sub("[\xa0\u2009\u202f]", " ", cell))
        cell = unicodedata.normalize("NFC", cell)
        if re.fullmatch("[ -~\uff01-\uff5e\u3000]+", cell):  # typed in full width
            cell = unicodedata.normalize("NFKC", cell)
    return cell.strip()


def is_missing(cell: str) -> bool:
    """Whether a tidy cell, among numbers or dates, stands for no value."""
    return cell.lower() in MISSING_AMONG_VALUES


def are_place_codes(cells: Sequence[str]) -> bool:
    """Whether `NA` beside these cells would be North America or Namibia.

    >>> are_place_codes(["EU", "APAC"]), are_place_codes(["YES", "NO"])
    (True, False)
    """
    return bool(cells) and all(map(PLACE_CODE.fullmatch, cells))


def match_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, int]:
    """Find each wanted name's position: as spelt, else whatever its case and spacing.

    >>> match_names(["loan_amount", "x", "absent"], ["X", "x", "Loan Amount"])
    {'loan_amount': 2, 'x': 1}
    """
    wanted = list(wanted)
    exact = {name: position for position, name in enumerate(names)}
    loose: dict[str, list[int]] = {}
    for name in exact.keys() - wanted:
        loose.setdefault(_key(name), []).append(exact[name])
    found = {}
    for name in wanted:
        if name in exact:
            found[name] = exact[name]
        elif len(similar := loose.pop(_key(name), [])) == 1:
            found[name] = similar[0]
    return found


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def quoted(cell: str) -> str:
    """Show a cell in a message: short, on one line, and with no control codes."""
    shown = "".join(c if c.isprintable() else " " for c in cell[:60])
    return f"`{shown}...`" if len(cell) > 60 else f"`{shown}`"
