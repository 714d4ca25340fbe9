"""A formula's fixed effects: their levels in a table, and what a model keeps."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from snapline.tables.columns import Column, Columns, Floats, is_missing, spelled, take
from snapline.tables.reading import Numbers, Text
from snapline.tables.terms.encoders import Number
from snapline.tables.terms.remarks import MOST_LEVELS, Count
from snapline.tables.terms.strict_encoders import UNPREDICTED, missing_count
from snapline.tables.words import spaced

Codes = NDArray[np.intp]


class FixedEffect(Struct, frozen=True, dict=True):
    """One of the model file's `fixed_effects`. `levels` has a list for each column.

    A level whose rows were all singletons or separated has an effect of None.
    """

    columns: list[str]
    levels: list[list[int | float | str]]
    effects: list[Number | None]

    @classmethod
    def of(
        cls, names: list[str], columns: Columns, codes: Codes, effects: Floats
    ) -> Self:
        """`effects` are listed by code, with NaN where there is no estimate."""
        present, levels = _levels([columns[name] for name in names], codes)
        effects = effects[present]
        listed: list[Any] = effects.tolist()
        for level in np.flatnonzero(np.isnan(effects)).tolist():
            listed[level] = None
        return cls(names, levels, listed)

    @property
    def n_levels(self) -> int:
        """Count those that have an estimate."""
        return len(self.effects) - self.effects.count(None)

    @property
    def name(self) -> str:
        return "^".join(self.columns)

    def suits(self, kinds: dict[str, str]) -> bool:
        """Whether each effect has a level of its own, in columns of these kinds."""
        types: dict[str, set] = {"number": {int, float}, "date": {str}, "text": {str}}
        return (
            len(self.levels) == len(self.columns) > 0
            and all(
                len(own) == len(self.effects)
                and {*map(type, own)} <= types.get(kinds.get(name, ""), set())
                for name, own in zip(self.columns, self.levels, strict=True)
            )
            and len(self._by_key) == len(self.effects) > 0
        )

    def by_level(self) -> dict[Any, float]:
        """The level of several columns is a tuple."""
        pairs = zip(_joined(self.levels), self.effects, strict=True)
        return {level: effect for level, effect in pairs if effect is not None}

    @cached_property
    def pairs(self) -> dict[str, list[str]]:
        """The levels of each column that has two, which may be true and false."""
        distinct = zip(self.columns, map(set, self.levels), strict=True)
        return {name: [*map(str, own)] for name, own in distinct if len(own) == 2}

    @cached_property
    def _by_key(self) -> dict[Any, float | None]:
        return dict(zip(_keys(self.levels), self.effects, strict=True))

    def look_up(self, columns: Columns, fill: float) -> tuple[Floats, list[Count]]:
        """Return each row's effect: `fill` for an unseen level, and NaN for none."""
        own = [columns[name] for name in self.columns]
        is_complete = ~np.any([*map(is_missing, own)], axis=0)
        own = [take(each, np.flatnonzero(is_complete)) for each in own]
        codes = level_codes(own)
        present, levels = _levels(own, codes)
        sizes = np.bincount(codes)
        found = np.array([self._by_key.get(k, np.inf) for k in _keys(levels)], float)

        def count(is_chosen: NDArray, kind: str, ending: str) -> Count:
            first = np.flatnonzero(is_chosen)[: MOST_LEVELS + 1].tolist()
            shown = ("^".join(spelled(each[i]) for each in levels) for i in first)
            n_rows = int(sizes[present[is_chosen]].sum())
            return Count(f"`{self.name}` has ", n_rows, "row", kind, (*shown,), ending)

        by_code, effects = np.zeros(len(sizes)), np.full(len(is_complete), np.nan)
        by_code[present] = np.where(is_unseen := np.isinf(found), fill, found)
        effects[is_complete] = by_code[codes]
        return effects, [
            count(is_unseen, " with an unseen level", ", given the average effect"),
            count(np.isnan(found), " with a level that the fit dropped", UNPREDICTED),
        ]


def add_up(
    every: Sequence[FixedEffect], columns: Columns, fill: float = 0.0
) -> tuple[Floats | None, list[Count]]:
    """Return each row's sum of effects, if there are any, and count the surprises."""
    if not every:
        return None, []
    effects, counts = zip(*(each.look_up(columns, fill) for each in every), strict=True)
    names = dict.fromkeys(name for each in every for name in each.columns)
    missing = [missing_count(name, columns[name]) for name in names]
    return np.sum(effects, axis=0), [*chain(*counts), *missing]


def level_codes(columns: Sequence[Column]) -> Codes:
    """Number the combinations in complete rows. Some numbers may go unused."""
    cells = (each.codes if isinstance(each, Text) else each.values for each in columns)
    codes, *others = map(_numbered, cells)
    for other in others:
        codes = _numbered(codes * (other.max(initial=0) + 1) + other)
    return codes


@np.errstate(over="ignore")
def _numbered(values: NDArray) -> Codes:
    """Whole numbers that lie close together, as ids mostly do, need no sorting."""
    if values.dtype.kind in "if" and len(values):
        low, high = values.min(), values.max()
        if high - low < 2 * len(values) and abs(low) < 2**53:
            codes = values.astype(np.intp)
            if values.dtype.kind == "i" or (codes == values).all():
                return np.subtract(codes, int(low), out=codes) if low else codes
    return np.unique(values, return_inverse=True)[1]


def _levels(columns: list[Column], codes: Codes) -> tuple[Codes, list[list[Any]]]:
    """Return the codes that occur, and each column's value for them."""
    rows = np.full(codes.max(initial=-1) + 1, -1)
    rows[codes] = np.arange(len(codes))
    present = np.flatnonzero(rows >= 0)
    return present, [_values(take(each, rows[present])) for each in columns]


def _values(column: Column) -> list[Any]:
    """Return the cells as JSON can hold them."""
    if isinstance(column, Text):
        return [column.levels[code] for code in column.codes.tolist()]
    values: NDArray = column.values
    if not isinstance(column, Numbers):
        return np.datetime_as_string(values, "auto").tolist()
    is_whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return (values.astype(np.int64) if is_whole else values).tolist()


def _joined(levels: Sequence[list[Any]]) -> list[Any]:
    return levels[0] if len(levels) == 1 else [*zip(*levels, strict=True)]


def _keys(levels: Sequence[list[Any]]) -> list[Any]:
    """Texts that differ only in spacing are one level, as they were in the fit."""
    return _joined(
        [[spaced(v) if isinstance(v, str) else v for v in each] for each in levels]
    )
