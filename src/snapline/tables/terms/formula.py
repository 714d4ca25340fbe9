"""What a model keeps of its formula, beside the terms. Its text is only ever shown."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import Struct

from snapline.tables.columns import Columns, is_missing, take_all
from snapline.tables.reading import Numbers, Table
from snapline.tables.terms.expressions import Expression


class Formula(Struct, frozen=True):
    """The `formula` of the model file.

    A row is complete if it has each of `columns`. `derived` are a target or an offset
    that is computed, and then stands in the table as a column of that name. `computed`
    are the factors that may have no value, as a logarithm may.
    """

    text: str
    columns: list[str]
    derived: dict[str, Expression] = {}
    computed: dict[str, Expression] = {}
    absorbed: list[list[str]] = []  # after `|`: for each fixed effect, its columns
    smooths: dict[str, int] = {}  # each s(x), and the most knots that it may have

    def sources(self, names: Iterable[str]) -> list[str]:
        """Return these columns, with each derived one replaced by what it reads."""
        return [
            source
            for name in names
            for source in (
                self.derived[name].leaves() if name in self.derived else [name]
            )
        ]

    def applied(self, table: Table) -> Table:
        """Add the derived columns that a table allows, and check its complete rows."""
        # y ~ 1 reads no column of new rows, and needs one to count them by.
        columns: Any = dict(table.columns) or {"": Numbers(np.zeros(table.n_rows))}
        for name, expression in (self.derived | self.computed).items():
            if not columns.keys() >= {*expression.leaves()}:
                continue  # new rows need no target
            values = expression.numbers(columns)
            if (is_void := np.isnan(values)).any():
                self._refuse(name, expression, table, is_void)
            if name in self.derived:
                columns[name] = Numbers(values)
        return replace(table, columns=columns)

    def _refuse(
        self, name: str, expression: Expression, table: Table, is_void: Any
    ) -> None:
        columns: Columns = dict(table.columns)
        for needed in columns.keys() & self.columns:
            is_void &= ~is_missing(columns[needed])
        if is_void.any():
            row = int(is_void.argmax())
            fault = expression.fault(take_all(columns, slice(row, row + 1)))
            raise ValueError(f"`{name}` has no value on {table.where(row)}: {fault}.")
