"""Put the classes of an ordered target in their order."""

import re
from collections.abc import Sequence
from typing import Any

_POLES = [
    ("disagree", "agree", "strongly"),
    ("dissatisfied", "satisfied", "very"),
    ("unlikely", "likely", "very"),
]


def _two_sided(low: str, high: str, most: str) -> list[str]:
    """Return a Likert scale of up to seven points, with each name for its middle."""
    degrees = ["somewhat ", "", f"{most} "]
    middle = ["neutral", f"neither {high} nor {low}", f"neither {low} nor {high}"]
    return [each + low for each in degrees[::-1]] + middle + [d + high for d in degrees]


SCALES = [
    scale.split(", ")
    for scale in (
        "none, very low, low, med, medium, mid, moderate, high, very high",
        "none, mild, moderate, severe",
        "very small, small, med, medium, big, large, very large",
        "xxs, xs, s, m, l, xl, xxl",
        "very poor, poor, fair, average, good, very good, excellent",
        "po, fa, ta, gd, ex",
        "never, rarely, sometimes, often, usually, always",
    )
] + [_two_sided(*poles) for poles in _POLES]


def in_order(labels: Sequence[Any], declared: Sequence[Any] | None) -> list[int] | None:
    """Return the positions of the labels from lowest to highest, if that is known.

    The order is the `declared` one, that of the numbers, or that of a familiar scale.

    >>> in_order(["High", "Low", "Medium"], None), in_order(["red", "tan"], None)
    ([1, 2, 0], None)
    """
    if declared is not None:
        if absent := [label for label in labels if label not in declared]:
            raise ValueError(f"The order {[*declared]} lacks {absent[0]!r}.")
        return _ranked([declared.index(label) for label in labels])
    if not any(isinstance(label, str) for label in labels):
        return _ranked(labels)
    words = [" ".join(re.split(r"[\s_]+", each.strip().casefold())) for each in labels]
    if len({*words}) < len(words):
        return None
    try:
        return _ranked([*map(float, words)])
    except ValueError:
        scale = next((each for each in SCALES if {*words} <= {*each}), None)
        return _ranked([*map(scale.index, words)]) if scale else None


def _ranked(keys: Sequence[Any]) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__)
