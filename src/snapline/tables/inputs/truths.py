"""Let new rows spell a two-valued column as true/false, yes/no or 1/0."""

from collections.abc import Sequence

from snapline.tables.terms.encoders import LevelEncoder, NumberEncoder, RankEncoder
from snapline.tables.terms.encoding import Encoder
from snapline.tables.words import folded

FALSE = ("false", "no", "f", "n", "0", "0.0")
TRUE = ("true", "yes", "t", "y", "1", "1.0")


def trained_values(encoder: Encoder) -> list[str]:
    """Return a column's levels, counting a range of 0 to 1 as two."""
    if isinstance(encoder, LevelEncoder):
        return [*filter(None, encoder.levels + encoder.pooled + encoder.rare)]
    if isinstance(encoder, RankEncoder):
        return encoder.order
    if isinstance(encoder, NumberEncoder) and (encoder.low, encoder.high) == (0, 1):
        return ["0", "1"]
    return []


def synonyms(levels: Sequence[str]) -> dict[str, str]:
    """Map each word for true or false to its level, if the levels are such a pair.

    >>> synonyms(["Yes", "No"])["1"], synonyms(["F", "M"])
    ('Yes', {})
    """
    if len(levels) == 2:
        for no, yes in (levels, levels[::-1]):
            if folded(no) in FALSE and folded(yes) in TRUE:
                return dict.fromkeys(FALSE, no) | dict.fromkeys(TRUE, yes)
    return {}
