"""How one column of a table becomes numbers: the leaves of the tree of terms.

The fields of these classes are the `columns` of the model file: docs/model-file.md.
"""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct

from snapline.tables.columns import (
    Column,
    Floats,
    as_numbers,
    as_text,
    level_counts,
    numbers_in,
)
from snapline.tables.spellings import matching
from snapline.tables.terms.features import Feature
from snapline.tables.terms.remarks import Count
from snapline.tables.words import figure

# What a model file may hold: far beyond any table, and the range of datetime64[us].
Number = Annotated[float, Meta(gt=-1e250, lt=1e250)]
Days = Annotated[float, Meta(gt=-1.1e8, lt=1.1e8)]


class ColumnEncoder(Struct, tag_field="encoding", frozen=True):
    column: str

    @property
    def names(self) -> list[str]:
        """A name for each column of the feature."""
        return [self.column]

    def encode(self, column: Column) -> Feature:
        raise NotImplementedError

    def surprises(self, column: Column) -> list[Count]:
        """Say what new rows hold that the training rows did not prepare for."""
        return []


class FilledEncoder(ColumnEncoder, frozen=True):
    """A column that has a number in each row, or else takes the training median."""

    fill: Number
    flag_missing: bool  # training had missing values, so a term flags them
    low: Number
    high: Number

    @classmethod
    def learn(cls, name: str, column: Column) -> Self:
        values = np.sort(as_numbers(column))  # which is quicker than `np.median`
        present = values[~np.isnan(values)]
        has_missing = len(present) < len(values)
        present = present if len(present) else np.zeros(1)
        middle = len(present) // 2
        low, below, above, high = present[[0, ~middle, middle, -1]].tolist()
        return cls(name, (below + above) / 2, has_missing, low, high)

    def numbers(self, column: Column) -> Floats:
        """Return each row's number, or NaN."""
        return as_numbers(column)

    def encode(self, column: Column) -> Feature:
        missing = np.isnan(values := self.numbers(column))
        return Feature(
            np.where(missing, self.fill, values) if missing.any() else values
        )

    @property
    def usual_range(self) -> tuple[float, float]:
        """Beyond it, a value is far outside the training range."""
        margin = (self.high - self.low) / 2
        return self.low - margin, self.high + margin

    def surprises(self, column: Column) -> list[Count]:
        values, (low, high) = self.numbers(column), self.usual_range
        far = (values < low) | (values > high)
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


class NumberEncoder(FilledEncoder, tag="number", frozen=True):
    """The number itself."""


class DateEncoder(FilledEncoder, tag="date", frozen=True):
    """Days since 1970."""

    fill: Days
    low: Days
    high: Days

    def shown(self, value: float) -> str:
        return str(np.datetime64(int(value // 1), "D"))


class RankEncoder(FilledEncoder, tag="rank", frozen=True):
    """The position of the level in `order`, counted from 0."""

    order: list[str]

    def __post_init__(self) -> None:
        if not 0 <= self.fill < len(self.order):
            raise ValueError(f"the fill of `{self.column}` is no rank")

    @classmethod
    def in_order(cls, name: str, column: Column, order: list[str]) -> Self:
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

    def numbers(self, column: Column) -> Floats:
        text, key = as_text(column), matching(self.order)
        rank = {key(level): i for i, level in enumerate(self.order)}
        ranks = [rank.get(key(level), np.nan) for level in text.levels]
        return np.array([*ranks, np.nan])[text.codes]

    def surprises(self, column: Column) -> list[Count]:
        known = [*self.order, *[None] * self.flag_missing]
        stand_in = "missing" if self.flag_missing else f"`{self.shown(self.fill)}`"
        return [_unseen(self.column, column, known, stand_in)]

    def shown(self, value: float) -> str:
        return self.order[int(value)]


class LevelEncoder(ColumnEncoder, tag="levels", frozen=True):
    """An indicator for each level but the first, and one for the `pooled` levels.

    None is the level of missing values. The levels in `rare` are too few even for a
    pool, and count as `commonest`. So do unseen levels, where there is no pool.
    """

    levels: list[str | None]
    pooled: list[str | None]
    rare: list[str | None]
    commonest: str | None

    def __post_init__(self) -> None:
        if self.commonest not in self.levels:
            raise ValueError(f"the commonest level of `{self.column}` is unknown")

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

    @property
    def names(self) -> list[str]:
        return [
            f"{self.column} is missing" if level is None else f"{self.column}={level}"
            for level in self.levels[1:]
        ] + [f"{self.column} is rare"] * bool(self.pooled)

    def encode(self, column: Column) -> Feature:
        text, key = as_text(column), _keyed(self.levels + self.pooled + self.rare)
        slot = {key(level): i - 1 for i, level in enumerate(self.levels)}
        pool = len(self.levels) - 1
        other = pool if self.pooled else slot[key(self.commonest)]
        slots = np.array([slot.get(key(each), other) for each in [*text.levels, None]])
        return Feature.of_levels(slots[text.codes], pool + bool(self.pooled))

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
