"""The words and the numbers that mean "no value"."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from snapline.tables.reading.table import MISSING

# Among words, these can be levels: `None` is a kind of garage and `Na` is sodium.
MISSING_AMONG_VALUES = frozenset(
    [word.lower() for word in MISSING]
    + ["none", "n.a.", "missing", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"]
    + ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!"]
)
# Beside these, `NA` is North America or Namibia.
PLACE_CODE = re.compile("[A-Z]{2}|AMER|ANZ|APAC|APJ|ASIA|EMEA|LATAM|MEA|MENA|ROW")

_SENTINEL = re.compile(
    r"-?(9+[6-8]?(\.9+)?|88+|77+|666+|1111+)|-\d0*|-999\.25"
    r"|-?(3276[78]|65535|214748364[78]|.*e\+[23]\d+)"
    r"|(0001|1753|1800|1900|1970)-01-01|1899-12-3[01]|(2[0-9]99|9999)-.*"
)


def is_missing(cell: str) -> bool:
    """Whether a tidy cell, among numbers or dates, stands for no value."""
    return len(cell) < 9 and cell.lower() in MISSING_AMONG_VALUES


def written(value: Any) -> str:
    is_date = isinstance(value, np.datetime64)
    return str(np.datetime_as_string(value, "auto")) if is_date else f"{value:.15g}"


def is_sentinel(value: Any) -> bool:
    """Whether people write it for a missing value, as they do -999 or 9999-12-31."""
    return bool(_SENTINEL.fullmatch(written(value)))


@dataclass(frozen=True)
class Range:
    """The least and greatest of some values, but for the `ends` that may be codes."""

    low: Any = None
    high: Any = None
    ends: Counter[Any] = field(default_factory=Counter)

    @classmethod
    def of(cls, values: NDArray[Any], is_varied: bool = False) -> Self:
        """Set aside sentinels and, where values are varied, any that repeats."""
        ends: Counter[Any] = Counter()
        while len(values):
            low, high = values.min(), values.max()
            odd = [
                end
                for end in {low, high}
                if is_sentinel(end)
                or (is_varied and not ends and end and _repeats(values, end))
            ]
            if not odd or len(ends) > 8:
                return cls(low, high, ends)
            for end in odd:
                ends[end] = len(values) - len(values := values[values != end])
        return cls(ends=ends)

    def __add__(self, other: "Range") -> "Range":
        limits = {self.low, self.high, other.low, other.high} - {None}
        low, high = min(limits, default=None), max(limits, default=None)
        return Range(low, high, self.ends + other.ends)

    @property
    def limits(self) -> list[Any]:
        """Return the values at and beyond both ends, in order."""
        return sorted({self.low, self.high, *self.ends} - {None})

    @np.errstate(over="ignore")
    def far_ends(self, spans: int) -> list[Any]:
        """Return the ends that lie this many ranges outside the other values."""
        if self.low is None:
            return []
        low, high = self.low, self.high
        for end in sorted(self.ends, key=lambda end: abs(end - self.low)):
            if max(low - end, end - high) <= spans * (high - low) or low == high:
                low, high = min(low, end), max(high, end)
        return [end for end in sorted(self.ends) if not low <= end <= high]

    def negative_codes(self) -> list[Any]:
        """Return the negative values, if all repeat and the others are not negative."""
        if not (isinstance(self.low, float) and 0 <= self.low < self.high):
            return []
        below = [end for end in self.ends if end < 0]
        return below if all(self.ends[end] > 1 for end in below) else []

    def sentinels(self) -> list[Any]:
        """Return the codes that repeat far out, or far below a column of positives."""
        found = {end for end in self.far_ends(3) if self.ends[end] > 1}
        below = self.negative_codes()
        # A round one, such as -100, may be a true loss.
        if all(end <= -99 and (end % 10 or -end > self.high) for end in below):
            found.update(below)
        return sorted(filter(is_sentinel, found))


def _repeats(values: NDArray[Any], end: Any) -> bool:
    return bool(np.count_nonzero(values == end) > 2)
