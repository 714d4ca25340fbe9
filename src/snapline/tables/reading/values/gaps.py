"""The words that mean "no value"."""

import re
from collections.abc import Sequence

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT"]
) | {"NULL", "null", r"\N"}
# Among words, these can be levels: `None` is a kind of garage and `Na` is sodium.
MISSING_AMONG_VALUES = frozenset(
    [word.lower() for word in MISSING]
    + ["none", "n.a.", "missing", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"]
    + ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
)
PLACE_CODE = re.compile("[A-Z]{2}|AMER|ANZ|APAC|APJ|ASIA|EMEA|LATAM|MEA|MENA|ROW")


def is_missing(cell: str) -> bool:
    """Whether a tidy cell, among numbers or dates, stands for no value."""
    return cell.lower() in MISSING_AMONG_VALUES


def are_place_codes(cells: Sequence[str]) -> bool:
    """Whether `NA` beside these cells would be North America or Namibia.

    >>> are_place_codes(["EU", "APAC"]), are_place_codes(["YES", "NO"])
    (True, False)
    """
    return bool(cells) and all(map(PLACE_CODE.fullmatch, cells))
