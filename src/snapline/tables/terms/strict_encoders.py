"""A formula's encoders, which put nothing in the place of a value that they lack.

A missing value or an unseen level becomes NaN, and so does the row's prediction.
"""

from dataclasses import replace

import numpy as np

from snapline.tables.columns import Column, as_numbers, as_text, is_missing
from snapline.tables.spellings import matching
from snapline.tables.terms.encoders import (
    DateEncoder,
    FilledEncoder,
    LevelEncoder,
    NumberEncoder,
)
from snapline.tables.terms.features import Feature
from snapline.tables.terms.remarks import Count

UNPREDICTED = ", left without a prediction"


class StrictNumberEncoder(NumberEncoder, tag="strict_number", frozen=True):
    def encode(self, column: Column) -> Feature:
        return Feature(as_numbers(column))

    def surprises(self, column: Column) -> list[Count]:
        return _of_numbers(self, column)


class StrictDateEncoder(DateEncoder, tag="strict_date", frozen=True):
    def encode(self, column: Column) -> Feature:
        return Feature(as_numbers(column))

    def surprises(self, column: Column) -> list[Count]:
        return _of_numbers(self, column)


class StrictLevelEncoder(LevelEncoder, tag="strict_levels", frozen=True):
    def encode(self, column: Column) -> Feature:
        text, key = as_text(column), matching(self.levels)
        slot = {key(str(level)): i - 1 for i, level in enumerate(self.levels)}
        keys = [*map(key, text.levels), None]
        slots = np.array([slot.get(each or "", -1) for each in keys])
        values = np.array([1.0 if each in slot else np.nan for each in keys])
        codes = text.codes.astype(np.intp)  # or each look-up would convert them
        return Feature(values[codes], slots[codes], len(self.levels) - 1)

    def surprises(self, column: Column) -> list[Count]:
        (unseen,), missing = (
            super().surprises(column),
            missing_count(self.column, column),
        )
        levels = tuple(level for level in unseen.levels if level != "(missing)")
        count = unseen.count - missing.count
        return [
            replace(unseen, count=count, levels=levels, ending=UNPREDICTED),
            missing,
        ]


def _of_numbers(encoder: FilledEncoder, column: Column) -> list[Count]:
    far = FilledEncoder.surprises(encoder, column)[0]
    return [far, missing_count(encoder.column, column)]


def missing_count(name: str, column: Column) -> Count:
    count = int(is_missing(column).sum())
    return Count(f"`{name}` is missing in ", count, "row", UNPREDICTED)
