"""Let new rows spell levels otherwise: true as yes or 1, and a day with a time."""

import re
from collections.abc import Sequence

from snapline.tables.terms.encoders import LevelEncoder, NumberEncoder, RankEncoder
from snapline.tables.terms.encoding import Encoder
from snapline.tables.words import folded

FALSE = ("false", "no", "f", "n", "0", "0.0")
TRUE = ("true", "yes", "t", "y", "1", "1.0")
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)( 00:00:00)?")


def known_levels(encoder: Encoder | None) -> list[str | None] | None:
    """Return the levels that training had, or None for a column that has no levels."""
    if isinstance(encoder, LevelEncoder):
        return encoder.levels + encoder.pooled + encoder.rare
    if isinstance(encoder, RankEncoder):
        return [*encoder.order, *[None] * encoder.flag_missing]
    return None


def trained_values(encoder: Encoder) -> list[str]:
    """Return a column's levels, counting a range of 0 to 1 as two."""
    if levels := known_levels(encoder):
        return [*filter(None, levels)]
    if isinstance(encoder, NumberEncoder) and (encoder.low, encoder.high) == (0, 1):
        return ["0", "1"]
    return []


def synonyms(levels: Sequence[str]) -> dict[str, str]:
    """Map each word for true or false to its level, if the levels are such a pair.

    A day is spelt with its midnight in a dataframe, and without in a file.

    >>> synonyms(["Yes", "No"])["1"], synonyms(["F", "M"])
    ('Yes', {})
    """
    if len(levels) == 2:
        for no, yes in (levels, levels[::-1]):
            if folded(no) in FALSE and folded(yes) in TRUE:
                return dict.fromkeys(FALSE, no) | dict.fromkeys(TRUE, yes)
    days = [*filter(None, map(_DAY.fullmatch, levels))]
    others = {day[1] + " 00:00:00" * (not day[2]): day[0] for day in days}
    return {} if others.keys() & levels else others
