"""A term is data: a small tree of known operations on encoded columns.

The fields of these classes are the `terms` of the model file: docs/model-file.md. To
add an operation, write its class and list it in `Term`.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from snapline.tables import limits
from snapline.tables.columns import Columns, Floats, is_missing
from snapline.tables.terms.encoders import (
    ColumnEncoder,
    Days,
    FilledEncoder,
    LevelEncoder,
    Number,
)
from snapline.tables.terms.expressions import Expression
from snapline.tables.terms.features import Feature

DAYS_A_YEAR = 365.25
NO_TERM = "(none)"
WEEKDAYS = ("Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

Encoders = Mapping[str, ColumnEncoder]


class Operation(Struct, tag_field="op", frozen=True):
    """A node of the tree. It makes one column of the design matrix, or several."""

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        raise NotImplementedError

    def names(self, encoders: Encoders) -> list[str]:
        raise NotImplementedError

    def leaves(self) -> Iterator[str]:
        """Name the columns that it reads."""
        raise NotImplementedError


class Leaf(Operation, frozen=True):
    column: str

    def leaves(self) -> Iterator[str]:
        yield self.column


class Value(Leaf, tag="value", frozen=True):
    """The column as its encoder gives it."""

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        return encoders[self.column].encode(columns[self.column])

    def names(self, encoders: Encoders) -> list[str]:
        return encoders[self.column].names


class IsMissing(Leaf, tag="is_missing", frozen=True):
    """1 where the column's value was filled in."""

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        if not isinstance(encoder := encoders[self.column], FilledEncoder):
            raise ValueError(f"no value of `{self.column}` is filled in")
        missing = np.isnan(encoder.numbers(columns[self.column]))
        return Feature.of_levels(missing.astype(np.intp) - 1, 1)

    def names(self, encoders: Encoders) -> list[str]:
        return [f"{self.column} is missing"]


class Function(Operation, frozen=True):
    """An operation on one number."""

    of: "Term"

    def apply(self, values: Floats) -> Feature:
        raise NotImplementedError

    def named(self, argument: str) -> list[str]:
        raise NotImplementedError

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        if not (argument := self.of.evaluate(encoders, columns)).is_single:
            raise ValueError(f"`{self.__struct_config__.tag}` needs one number")
        return self.apply(argument.values)

    def names(self, encoders: Encoders) -> list[str]:
        return self.named(*self.of.names(encoders))

    def leaves(self) -> Iterator[str]:
        return self.of.leaves()


class Shift(Function, tag="shift", frozen=True):
    origin: Number

    def apply(self, values: Floats) -> Feature:
        return Feature(values - self.origin)

    def named(self, argument: str) -> list[str]:
        sign = "-" if self.origin > 0 else "+"
        return [f"({argument} {sign} {abs(self.origin):.15g})"]


class Power(Function, tag="power", frozen=True):
    exponent: Annotated[int, Meta(ge=1, le=limits.DEGREE)]

    @np.errstate(over="ignore")
    def apply(self, values: Floats) -> Feature:
        return Feature(values**self.exponent)

    def named(self, argument: str) -> list[str]:
        return [f"{argument}^{self.exponent}"]


class Not(Function, tag="not", frozen=True):
    """1 where a comparison is false."""

    def apply(self, values: Floats) -> Feature:
        return Feature(1 - values)

    def named(self, argument: str) -> list[str]:
        return [f"not {argument}"]


class Years(Function, tag="years", frozen=True):
    since: Days

    def apply(self, values: Floats) -> Feature:
        return Feature((values - self.since) / DAYS_A_YEAR)

    def named(self, argument: str) -> list[str]:
        return [f"{argument} (years)"]


class Wave(Function, tag="wave", frozen=True):
    shape: Literal["sine", "cosine"]
    period: Literal["year", "day"]

    def apply(self, values: Floats) -> Feature:
        turns = values / (DAYS_A_YEAR if self.period == "year" else 1) % 1
        return Feature((np.sin if self.shape == "sine" else np.cos)(2 * np.pi * turns))

    def named(self, argument: str) -> list[str]:
        return [f"{argument} ({self.shape} of {self.period})"]


class Weekday(Function, tag="weekday", frozen=True):
    """An indicator for each day but Monday."""

    def apply(self, values: Floats) -> Feature:
        return Feature.of_levels(weekday(values) - 1, len(WEEKDAYS))

    def named(self, argument: str) -> list[str]:
        return [f"{argument} on {day}" for day in WEEKDAYS]


class Spline(Function, tag="spline", frozen=True):
    """A broken line, whose coefficients are its heights at the `knots`.

    It is flat beyond them. With a `period` it repeats, from a first knot at 0.
    """

    knots: Annotated[
        tuple[Number, ...], Meta(min_length=2, max_length=2 * limits.KNOTS)
    ]
    period: Number | None = None

    def __post_init__(self) -> None:
        if (np.diff(self.edges) <= 0).any() or (self.period and self.knots[0]):
            raise ValueError("the knots of a spline are out of order")

    @property
    def edges(self) -> tuple[float, ...]:
        return self.knots if self.period is None else (*self.knots, self.period)

    def apply(self, values: Floats) -> Feature:
        edges, x = self.edges, values % self.period if self.period else values
        places = np.interp(x, edges, np.arange(len(edges)))
        below = np.fmin(places, len(edges) - 2).astype(np.intp)  # fmin hides NaN
        above = (below + 1) % len(self.knots) if self.period else below + 1
        share = places - below
        hats, slots = np.array([1 - share, share]), np.array([below, above])
        return Feature(hats, slots, len(self.knots))

    def named(self, argument: str) -> list[str]:
        cycle = f", period={self.period:g}" if self.period else ""
        return [f"s({argument}{cycle})[{j + 1}]" for j in range(len(self.knots))]


class Product(Operation, tag="product", frozen=True):
    of: "Annotated[list[Term], Meta(min_length=2)]"

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        factors = (factor.evaluate(encoders, columns) for factor in self.of)
        return reduce(Feature.times, factors)

    def names(self, encoders: Encoders) -> list[str]:
        factors = (factor.names(encoders) for factor in self.of)
        return [*map(" * ".join, product(*factors))]

    def leaves(self) -> Iterator[str]:
        return (name for factor in self.of for name in factor.leaves())


class Interaction(Product, tag="interaction", frozen=True):
    """A formula's product. As in R, the first factor's levels vary fastest."""

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        return Product(self.of[::-1]).evaluate(encoders, columns)

    def names(self, encoders: Encoders) -> list[str]:
        factors = (factor.names(encoders) for factor in self.of[::-1])
        return [":".join(each[::-1]) for each in product(*factors)]


class AllLevels(Leaf, tag="all_levels", frozen=True):
    """An indicator for each level, the first included."""

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        later = encoders[self.column].encode(columns[self.column])
        if later.slots is None:
            raise ValueError(f"`{self.column}` has no levels")
        return Feature(later.values, later.slots + 1, later.n_slots + 1)

    def names(self, encoders: Encoders) -> list[str]:
        encoder = encoders[self.column]
        assert isinstance(encoder, LevelEncoder)
        return [f"{self.column}={encoder.levels[0]}", *encoder.names]


class Computed(Operation, tag="computed", frozen=True):
    """A formula's calculation, under the name that it has there."""

    name: str
    of: Expression

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        if not (values := self.of.numbers(columns)).ndim:
            raise ValueError(f"`{self.name}` uses no column")
        return Feature(values)

    def names(self, encoders: Encoders) -> list[str]:
        return [self.name]

    def leaves(self) -> Iterator[str]:
        return self.of.leaves()


class Orthogonal(Computed, tag="orthogonal", frozen=True):
    """The polynomial of degree len(centres) that was orthonormal in training."""

    centres: Annotated[list[Number], Meta(max_length=limits.DEGREE)]
    norms: list[Annotated[float, Meta(gt=0)]]

    def __post_init__(self) -> None:
        if len(self.norms) != len(self.centres) + 1:
            raise ValueError(f"`{self.name}` needs one more norm than centres")

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        x = super().evaluate(encoders, columns).values
        return Feature(recurrence(x, self.centres, self.norms) / self.norms[-1])


class Zero(Operation, tag="zero", frozen=True):
    """The one term of a formula that has none, as y ~ 1. It gets no estimate."""

    def evaluate(self, encoders: Encoders, columns: Columns) -> Feature:
        any_column = next(map(is_missing, columns.values()), ())
        return Feature(np.zeros(len(any_column)))

    def names(self, encoders: Encoders) -> list[str]:
        return [NO_TERM]

    def leaves(self) -> Iterator[str]:
        return iter(())


Term = (
    Value
    | IsMissing
    | Shift
    | Power
    | Not
    | Years
    | Wave
    | Weekday
    | Spline
    | Product
    | Interaction
    | AllLevels
    | Computed
    | Orthogonal
    | Zero
)
Cycle = Literal["year", "week", "day"]


@np.errstate(over="ignore", invalid="ignore")
def recurrence(x: Floats, centres: list[float], norms: list[float]) -> Floats:
    """Return the next orthogonal polynomial, not yet divided by its norm."""
    before, current = np.zeros(1), np.ones(len(x))
    for centre, norm in zip(centres, norms, strict=False):
        unit = current / norm
        before, current = unit, (x - centre) * unit - norm * before
    return current


def weekday(days: Floats) -> NDArray[np.intp]:
    """Monday is 0. 1970 began on a Thursday."""
    return (np.floor(days).astype(np.intp) + 3) % 7


def calendar_terms(name: str, since: float, cycles: Sequence[Cycle]) -> list[Term]:
    """Return a date's trend, and then its cycles."""
    date = Value(name)
    terms: list[Term] = [Years(date, since)]
    for cycle in cycles:
        if cycle == "week":
            terms.append(Weekday(date))
        else:
            terms += [Wave(date, "sine", cycle), Wave(date, "cosine", cycle)]
    return terms


def monomial(factors: Sequence[Term]) -> Term:
    """Multiply terms, of which those that repeat become powers.

    >>> monomial([Value("a"), Value("a")])
    Power(of=Value(column='a'), exponent=2)
    """
    powers = [t if n == 1 else Power(t, n) for t, n in Counter(factors).items()]
    return powers[0] if len(powers) == 1 else Product(powers)
