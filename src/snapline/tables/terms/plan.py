"""Which terms a table gets, and how their encoders are learned from training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb, prod

import numpy as np

from snapline.tables import limits
from snapline.tables.columns import (
    Column,
    Columns,
    Embedded,
    Floats,
    Ngrams,
    Vectors,
    as_numbers,
    as_text,
)
from snapline.tables.options import Options
from snapline.tables.terms import tree
from snapline.tables.terms.encoders import (
    DateEncoder,
    LevelEncoder,
    NumberEncoder,
    RankEncoder,
)
from snapline.tables.terms.encoding import Encoder, Encoding
from snapline.tables.terms.roles import Role
from snapline.tables.terms.vector_encoders import (
    EmbeddingEncoder,
    NgramEncoder,
    VectorEncoder,
)

RARE_BELOW = 3  # rows
RARE_SHARE = 0.02  # in a tiny table, two rows are not rare
ROWS_FOR_CYCLES = 100


@dataclass(frozen=True)
class TermPlan:
    """What is settled before validation. The rest is learned from training rows."""

    roles: dict[str, Role]
    products: list[list[str]]
    pool_below: int
    most_ngrams: int  # for each column of text

    @classmethod
    def of(
        cls,
        roles: dict[str, Role],
        columns: Columns,
        n_rows: int,
        n_scores: int,
        options: Options,
    ) -> "TermPlan":
        products = _polynomial(roles, columns, options.degree)
        for pair in options.interact:
            _check_interaction(list(pair), roles, columns)
            if sorted(pair) not in map(sorted, products):
                products.append(list(pair))
        usual = min(RARE_BELOW, int(np.ceil(RARE_SHARE * n_rows)))
        pool_below = usual if options.pool_below is None else options.pool_below
        texts = sum(isinstance(column, Ngrams) for column in columns.values())
        ngrams = min(limits.NGRAMS, limits.NGRAM_COEFFICIENTS // n_scores)
        return cls(roles, products, pool_below, ngrams // max(1, texts))

    def count_terms(self, columns: Columns) -> int:
        """Count the terms roughly, as if no level were pooled and no value missing."""

        def width(name: str) -> int:
            if isinstance(column := columns[name], Ngrams):
                return min(column.values.shape[1], self.most_ngrams)
            if isinstance(column, Embedded):
                return column.values.shape[1]
            if isinstance(column, Vectors):
                return len(np.unique(column.values.indices))
            return len(as_text(column).levels) if self.roles[name].has_levels else 1

        widths = {name: width(name) for name in self.roles}
        products = (prod(widths[name] for name in each) for each in self.products)
        return sum(widths.values()) + sum(products)

    def learn(self, columns: Columns, known: Mapping[str, Encoder] = {}) -> Encoding:
        """Learn an encoder for each column that has no `known` one."""
        encoders, terms, factors = [], [], {}
        for name in self.roles:
            encoder = known.get(name) or self._encoder(name, columns[name])
            own: list[tree.Term] = [tree.Value(name)]
            if isinstance(encoder, DateEncoder):
                cycles = _cycles(as_numbers(columns[name]))
                own = tree.calendar_terms(name, encoder.low, cycles)
            factors[name] = own[0]
            if isinstance(encoder, NumberEncoder) and (origin := _origin(encoder)):
                factors[name] = tree.Shift(own[0], origin)
            if getattr(encoder, "flag_missing", False):
                own.append(tree.IsMissing(name))
            encoders.append(encoder)
            terms += own
        for names in self.products:
            terms.append(tree.monomial([factors[name] for name in names]))
        return Encoding(encoders, terms)

    def settled(self, encoding: Encoding) -> dict[str, Encoder]:
        """Return the encoders that give the same terms whatever rows they saw."""
        multiplied = {name for names in self.products for name in names}
        return {
            name: encoder
            for name, encoder in encoding.encoders.items()
            if isinstance(encoder, NumberEncoder)
            and not (encoder.flag_missing or name in multiplied)
        }

    def _encoder(self, name: str, column: Column) -> Encoder:
        role = self.roles[name]
        if role.has_levels:
            return LevelEncoder.learn(
                name, column, role.order, self.pool_below, role.reference
            )
        if role.order:
            return RankEncoder.in_order(name, column, role.order)
        if role.kind == "date":
            return DateEncoder.learn(name, column)
        if isinstance(column, Embedded):
            return EmbeddingEncoder.learn(name, column)
        if isinstance(column, Ngrams):
            return NgramEncoder.learn(name, column, self.most_ngrams)
        if isinstance(column, Vectors):
            return VectorEncoder.learn(name, column)
        return NumberEncoder.learn(name, column)


def _origin(encoder: NumberEncoder) -> float:
    """Powers of numbers far from zero, such as years, are nearly collinear."""
    low, high = encoder.low, encoder.high
    if not 0 < 2 * (high - low) < max(low, -high):
        return 0.0
    return float(round((low + high) / 2, 1 - int(np.log10(high - low) // 1)))


def _cycles(days: Floats) -> list[tree.Cycle]:
    """List the cycles of the calendar that these dates cover."""
    if len(days := days[~np.isnan(days)]) < ROWS_FOR_CYCLES:
        return []
    months = days.astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.intp) % 12
    span, weekdays = np.ptp(days), np.bincount(tree.weekday(days))
    seen: dict[tree.Cycle, object] = {
        "year": span >= 360 and np.count_nonzero(np.bincount(months)) >= 8,
        "week": span >= 14 and np.count_nonzero(weekdays) >= 5,
        "day": span >= 1 and np.ptp(days % 1) > 0.1,
    }
    return [cycle for cycle in seen if seen[cycle]]


def _polynomial(
    roles: dict[str, Role], columns: Columns, degree: int
) -> list[list[str]]:
    """List the powers and products of the numeric columns, from the second degree."""
    if degree == 1:
        return []
    names = [name for name, role in roles.items() if role.is_number]
    if not names:
        raise ValueError("--degree needs a numeric column, and the model has none.")
    if (terms := comb(len(names) + degree, degree) - 1) > limits.POLYNOMIAL_TERMS:
        raise ValueError(
            f"--degree {degree} on {len(names)} numeric columns makes {terms:,} terms, "
            f"and the limit is {limits.POLYNOMIAL_TERMS:,}. Lower the degree, --drop "
            "columns, or name the products that you want with --interact."
        )
    # A column with k distinct values has nothing new to say beyond the power k - 1.
    distinct = {}
    for name in names:
        values = as_numbers(columns[name])
        distinct[name] = len(np.unique(values[~np.isnan(values)]))
    return [
        list(product)
        for size in range(2, degree + 1)
        for product in combinations_with_replacement(names, size)
        if all(product.count(name) < distinct[name] for name in product)
    ]


def _check_interaction(
    pair: list[str], roles: dict[str, Role], columns: Columns
) -> None:
    terms = 1
    for name in pair:
        if name not in roles:
            raise ValueError(f"--interact names `{name}`, which is not in the model.")
        if roles[name].kind == "vectors":
            raise ValueError(f"--interact cannot take `{name}`: it is many numbers.")
        if roles[name].has_levels:
            terms *= len(as_text(columns[name]).levels)
            if pair[0] == pair[1]:
                raise ValueError(
                    f"The levels of `{name}` cannot interact with themselves."
                )
    if terms > limits.LEVELS:
        raise ValueError(
            f"The interaction of `{pair[0]}` and `{pair[1]}` makes {terms:,} terms, "
            f"and the limit is {limits.LEVELS:,}."
        )
