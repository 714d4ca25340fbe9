"""How one column becomes terms of the model.

The fields of these classes are the `columns` of the model file: docs/model-file.md.
"""

from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from snapline.tables.columns import (
    Column,
    Floats,
    Vectors,
    as_numbers,
    as_text,
    level_counts,
    numbers_in,
)
from snapline.tables.spellings import matching
from snapline.tables.terms.features import Feature, indicator
from snapline.tables.terms.remarks import Count
from snapline.tables.words import figure

DAYS_A_YEAR = 365.25
WEEKDAYS = ("Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
ROWS_FOR_CYCLES = 100

Cycle = Literal["year", "week", "day"]


class ColumnEncoder(Struct, tag_field="encoding", frozen=True):
    column: str

    def features(self, column: Column) -> list[Feature]:
        raise NotImplementedError

    def factor(self, column: Column) -> Feature:
        """Return what stands for the column in powers and interactions."""
        return self.features(column)[0]

    def surprises(self, column: Column) -> list[Count]:
        """Say what new rows hold that the training rows did not prepare for."""
        return []


class _Filled(ColumnEncoder, frozen=True):
    """A column that has a number in each row, or else takes the training median."""

    fill: float
    flag_missing: bool
    low: float
    high: float

    @staticmethod
    def _measure(values: Floats) -> tuple[float, bool, float, float]:
        present = values[~np.isnan(values)]
        has_gaps = len(present) < len(values)
        present = present if len(present) else np.zeros(1)
        median = float(np.median(present))
        return median, has_gaps, float(present.min()), float(present.max())

    def _numbers(self, column: Column) -> Floats:
        return as_numbers(column)

    def _of_filled(self, values: Floats) -> list[Feature]:
        return [Feature([self.column], values)]

    def features(self, column: Column) -> list[Feature]:
        values = self._numbers(column)
        missing = np.isnan(values)
        filled = np.where(missing, self.fill, values) if missing.any() else values
        flag = [indicator(f"{self.column} is missing", missing)] * self.flag_missing
        return self._of_filled(filled) + flag

    def surprises(self, column: Column) -> list[Count]:
        values, margin = self._numbers(column), (self.high - self.low) / 2
        far = (values < self.low - margin) | (values > self.high + margin)
        span = f"{self.shown(self.low)} to {self.shown(self.high)}"
        missing = 0 if self.flag_missing else int(np.isnan(values).sum())
        has = f"`{self.column}` has "
        return [
            Count(
                has, int(far.sum()), "value", f" far outside the training range, {span}"
            ),
            Count(has, missing, "missing value", f", taken as {self.shown(self.fill)}"),
        ]

    def shown(self, value: float) -> str:
        return figure(value, 5)


class NumberEncoder(_Filled, tag="number", frozen=True):
    """The number itself. Its powers and products are measured from `origin`."""

    origin: float

    @classmethod
    def learn(cls, name: str, column: Column) -> Self:
        fill, flag, low, high = cls._measure(as_numbers(column))
        # Powers of numbers far from zero, such as years, are nearly collinear.
        span, origin = high - low, 0.0
        if 0 < 2 * span < max(low, -high):
            origin = float(round((low + high) / 2, 1 - int(np.log10(span) // 1)))
        return cls(name, fill, flag, low, high, origin)

    def factor(self, column: Column) -> Feature:
        sign = "-" if self.origin > 0 else "+"
        shifted = f"({self.column} {sign} {abs(self.origin):.15g})"
        values = self.features(column)[0].values - self.origin
        return Feature([shifted if self.origin else self.column], values)


class DateEncoder(_Filled, tag="date", frozen=True):
    """A trend in years, and the calendar's cycles. Its numbers are days since 1970."""

    cycles: list[Cycle]

    @classmethod
    def learn(cls, name: str, column: Column) -> Self:
        days = as_numbers(column)
        fill, flag, low, high = cls._measure(days)
        days = days[~np.isnan(days)]
        weekdays = np.bincount(_weekday(days))
        seen: dict[Cycle, object] = {
            "year": high - low >= 360
            and np.count_nonzero(np.bincount(_month(days))) >= 8,
            "week": high - low >= 14 and np.count_nonzero(weekdays) >= 5,
            "day": high - low >= 1 and np.ptp(days % 1) > 0.1,
        }
        cycles = [cycle for cycle in seen if seen[cycle]]
        return cls(name, fill, flag, low, high, cycles * (len(days) >= ROWS_FOR_CYCLES))

    def _of_filled(self, values: Floats) -> list[Feature]:
        name = self.column
        features = [Feature([f"{name} (years)"], (values - self.low) / DAYS_A_YEAR)]
        for cycle in self.cycles:
            if cycle == "week":
                terms = [f"{name} on {day}" for day in WEEKDAYS]
                ones = np.ones(len(values))
                features.append(Feature(terms, ones, _weekday(values) - 1))
            else:
                angle = (
                    2 * np.pi * (values / (DAYS_A_YEAR if cycle == "year" else 1) % 1)
                )
                features.append(Feature([f"{name} (sine of {cycle})"], np.sin(angle)))
                features.append(Feature([f"{name} (cosine of {cycle})"], np.cos(angle)))
        return features

    def shown(self, value: float) -> str:
        return str(np.datetime64(int(value // 1), "D"))


def _weekday(days: Floats) -> NDArray[np.intp]:
    """Monday is 0. 1970 began on a Thursday."""
    return (np.floor(days).astype(np.intp) + 3) % 7


def _month(days: Floats) -> NDArray[np.intp]:
    months = days.astype(np.int64).astype("M8[D]").astype("M8[M]")
    return months.astype(np.intp) % 12


class RankEncoder(_Filled, tag="rank", frozen=True):
    """The position of the level in `order`, counted from 0."""

    order: list[str]

    @classmethod
    def learn(cls, name: str, column: Column, order: list[str]) -> Self:
        text, rows = as_text(column), np.zeros(len(order))
        *counts, missing = level_counts(text).tolist()
        key = matching(order)
        rank = {key(level): i for i, level in enumerate(order)}
        for level, count in zip(text.levels, counts, strict=True):
            rows[rank[key(level)]] += count
        n = int(rows.sum())
        middle = np.searchsorted(rows.cumsum(), [(n - 1) // 2, n // 2], "right")
        fill = float(middle.sum() // 2) if n else 0.0
        return cls(name, fill, missing > 0, 0.0, len(order) - 1.0, order)

    def _numbers(self, column: Column) -> Floats:
        return _ranks(column, self.order)

    def surprises(self, column: Column) -> list[Count]:
        known = [*self.order, *[None] * self.flag_missing]
        stand_in = "missing" if self.flag_missing else self._median
        return [_unseen(self.column, column, known, stand_in)]

    @property
    def _median(self) -> str:
        return f"`{self.shown(self.fill)}`"

    def shown(self, value: float) -> str:
        return self.order[int(value)]


def _ranks(column: Column, order: list[str]) -> Floats:
    text, key = as_text(column), matching(order)
    rank = {key(level): i for i, level in enumerate(order)}
    ranks = [rank.get(key(level), np.nan) for level in text.levels]
    return np.array([*ranks, np.nan])[text.codes]


class LevelEncoder(ColumnEncoder, tag="levels", frozen=True):
    """An indicator for each level but the first, and one for the `pooled` levels.

    None is the level of missing values. The levels in `rare` are too few even for a
    pool, and count as `commonest`. So do unseen levels, where there is no pool.
    """

    levels: list[str | None]
    pooled: list[str | None]
    rare: list[str | None]
    commonest: str | None

    @classmethod
    def learn(
        cls,
        name: str,
        column: Column,
        order: list[str] | None,
        pool_below: int,
        reference: str | None = None,
    ) -> Self:
        text = as_text(column)
        counts = dict(
            zip([*text.levels, None], level_counts(text).tolist(), strict=True)
        )
        present = [level for level in counts if counts[level]]
        commonest = max(present, key=lambda level: counts[level])
        enough = min(pool_below, counts[commonest])
        named = [each for each in present if reference and each == reference]
        kept = [each for each in present if counts[each] >= enough or each in named]
        rare = [each for each in present if counts[each] < enough and each not in named]
        if order:
            position: dict[str | None, int] = {each: i for i, each in enumerate(order)}
            kept.sort(key=lambda level: position.get(level, len(order)))
        elif numbers_in(text.levels):
            kept.sort(key=lambda level: np.inf if level is None else float(level))
        else:
            first = max(kept, key=lambda level: (level is not None, counts[level]))
            kept.sort(key=lambda level: level != first)
        kept.sort(key=lambda level: level not in named)
        if sum(counts[level] for level in rare) < enough:
            return cls(name, kept, [], rare, commonest)
        return cls(name, kept, rare, [], commonest)

    def features(self, column: Column) -> list[Feature]:
        text, key = as_text(column), _keyed(self.levels + self.pooled + self.rare)
        slot = {key(level): i - 1 for i, level in enumerate(self.levels)}
        other = len(self.levels) - 1 if self.pooled else slot[key(self.commonest)]
        slots = np.array([slot.get(key(each), other) for each in [*text.levels, None]])
        return [Feature(self.terms, np.ones(len(text.codes)), slots[text.codes])]

    @property
    def terms(self) -> list[str]:
        return [
            f"{self.column} is missing" if level is None else f"{self.column}={level}"
            for level in self.levels[1:]
        ] + [f"{self.column} is rare"] * bool(self.pooled)

    def surprises(self, column: Column) -> list[Count]:
        stand_in = "rare" if self.pooled else f"`{level_name(self.commonest)}`"
        known = self.levels + self.pooled + self.rare
        return [_unseen(self.column, column, known, stand_in)]


def level_name(level: str | None) -> str:
    return "(missing)" if level is None else level


def _keyed(known: list[str | None]) -> Callable[[str | None], str | None]:
    key = matching(known)
    return lambda level: None if level is None else key(level)


def _unseen(name: str, column: Column, known: list[str | None], stand_in: str) -> Count:
    text, key = as_text(column), _keyed(known)
    keys = {key(level) for level in known}
    counts = zip([*text.levels, None], level_counts(text).tolist(), strict=True)
    unseen = {level_name(each): n for each, n in counts if n and key(each) not in keys}
    return Count(
        f"`{name}` has ",
        sum(unseen.values()),
        "row",
        " with an unseen level",
        tuple(unseen),
        f", taken as {stand_in}",
    )


class VectorEncoder(ColumnEncoder, tag="vectors", frozen=True):
    """The `width` numbers of each row as they are, named by position from `first`."""

    width: int
    first: int

    @classmethod
    def learn(cls, name: str, column: Column) -> Self:
        assert isinstance(column, Vectors)
        return cls(name, column.values.shape[1], column.first)

    def features(self, column: Column) -> list[Feature]:
        assert isinstance(column, Vectors)
        return [
            Feature([str(self.first + i) for i in range(self.width)], column.values)
        ]
