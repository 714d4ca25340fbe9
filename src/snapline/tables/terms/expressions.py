"""Arithmetic on a table's columns, as data: what a formula has inside a function.

The fields of these classes are part of the model file: docs/model-file.md.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from snapline.tables.columns import Column, Columns, Floats, as_numbers, numbers_in
from snapline.tables.reading import Text
from snapline.tables.terms.encoders import Number
from snapline.tables.words import figure, listed

FUNCTIONS = {name: getattr(np, name) for name in ("log", "log1p", "exp", "sqrt", "abs")}
DOMAINS = {"log": "above 0", "log1p": "above -1", "sqrt": "of 0 or more"}
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
TRUTHS = {"false": "0", "true": "1"}


class Node(Struct, tag_field="op", frozen=True):
    """One number for each row. It is NaN where a value is missing, or none exists."""

    @property
    def arguments(self) -> "tuple[Expression, ...]":
        return ()

    def apply(self, *values: Floats) -> Any:
        raise NotImplementedError

    def refusal(self, *values: float) -> str:
        """Say why these arguments have no result."""
        raise NotImplementedError

    @np.errstate(all="ignore")
    def numbers(self, columns: Columns) -> Floats:
        found = self.apply(*(each.numbers(columns) for each in self.arguments))
        is_infinite = np.isinf(found)
        return np.where(is_infinite, np.nan, found) if is_infinite.any() else found

    def leaves(self) -> Iterator[str]:
        """Name the columns that it reads."""
        return (name for each in self.arguments for name in each.leaves())

    def fault(self, row: Columns) -> str:
        """Say which step leaves one complete row without a number."""
        values = [each.numbers(row).item() for each in self.arguments]
        for argument, value in zip(self.arguments, values, strict=True):
            if np.isnan(value):
                return argument.fault(row)
        return self.refusal(*values)


class Amount(Node, tag="amount", frozen=True):
    """A column's number. A date is days since 1970, and true is 1."""

    column: str

    def numbers(self, columns: Columns) -> Floats:
        return amounts(self.column, columns[self.column])

    def leaves(self) -> Iterator[str]:
        yield self.column


class Constant(Node, tag="constant", frozen=True):
    value: Number

    def apply(self, *values: Floats) -> Any:
        return np.float64(self.value)


class Call(Node, tag="call", frozen=True):
    function: Literal["log", "log1p", "exp", "sqrt", "abs"]
    of: "Expression"

    @property
    def arguments(self) -> "tuple[Expression, ...]":
        return (self.of,)

    def apply(self, *values: Floats) -> Any:
        return FUNCTIONS[self.function](*values)

    def refusal(self, *values: float) -> str:
        if domain := DOMAINS.get(self.function):
            return (
                f"{self.function} needs a number {domain}, not {figure(values[0], 6)}"
            )
        return f"{self.function}({figure(values[0], 6)}) is too large"


class Arithmetic(Node, tag="arithmetic", frozen=True):
    """A comparison is 1 where it holds, and otherwise 0."""

    operator: Literal["+", "-", "*", "/", "**", "<", "<=", ">", ">=", "==", "!="]
    left: "Expression"
    right: "Expression"

    @property
    def arguments(self) -> "tuple[Expression, ...]":
        return self.left, self.right

    def apply(self, *values: Floats) -> Any:
        found = OPERATORS[self.operator](*values)
        is_power = self.operator == "**" and not np.ndim(values[1]) and values[1] != 0
        if is_power or self.operator in ("+", "-", "*", "/"):  # which keep a NaN
            return found
        return np.where(np.isnan(np.add(*values)), np.nan, found)  # NaN ** 0 is 1

    def refusal(self, *values: float) -> str:
        left, right = (figure(value, 6) for value in values)
        return f"({left}) {self.operator} ({right}) is not a finite number"


Expression = Amount | Constant | Call | Arithmetic


def amounts(name: str, column: Column) -> Floats:
    """Return a column's numbers, even if it was read as levels."""
    if not isinstance(column, Text):
        return as_numbers(column)
    numbers = numbers_in([TRUTHS.get(each.lower(), each) for each in column.levels])
    if numbers is None:
        words = [level for level in column.levels if not numbers_in([level])]
        raise ValueError(
            f"The formula computes with `{name}`, which holds text: {listed(words, 3)}."
        )
    return np.array([*numbers, np.nan])[column.codes]
