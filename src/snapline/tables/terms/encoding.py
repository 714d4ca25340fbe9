"""How a whole table becomes terms: its columns' encoders, and products of columns."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement
from math import comb, prod

import numpy as np
from msgspec import Struct

from snapline.tables import limits
from snapline.tables.columns import (
    Columns,
    Embedded,
    Ngrams,
    Vectors,
    as_numbers,
    as_text,
)
from snapline.tables.options import Options
from snapline.tables.terms.encoders import (
    DateEncoder,
    LevelEncoder,
    NumberEncoder,
    RankEncoder,
    VectorEncoder,
    level_name,
)
from snapline.tables.terms.features import Feature
from snapline.tables.terms.remarks import Count
from snapline.tables.terms.roles import Role
from snapline.tables.terms.vector_encoders import EmbeddingEncoder, NgramEncoder

Encoder = (
    NumberEncoder
    | DateEncoder
    | RankEncoder
    | LevelEncoder
    | VectorEncoder
    | EmbeddingEncoder
    | NgramEncoder
)

RARE_BELOW = 3  # rows
RARE_SHARE = 0.02  # in a tiny table, two rows are not rare


class Encoding(Struct, frozen=True):
    """The terms are those of each column in turn, then those of each product."""

    columns: list[Encoder]
    products: list[list[str]]

    def features(self, columns: Columns) -> list[Feature]:
        features, factors = [], {}
        multiplied = {name for product in self.products for name in product}
        for encoder in self.columns:
            features += encoder.features(columns[encoder.column])
            if encoder.column in multiplied:
                factors[encoder.column] = encoder.factor(columns[encoder.column])
        for product in self.products:
            powers = [_power(factors[name], n) for name, n in Counter(product).items()]
            features.append(reduce(Feature.times, powers))
        return features

    def references(self) -> dict[str, str]:
        """Return, for each level's term, the level that it is compared with."""
        return {
            term: level_name(encoder.levels[0])
            for encoder in self.columns
            if isinstance(encoder, LevelEncoder)
            for term in encoder.terms
        }

    def surprises(self, columns: Columns) -> list[Count]:
        return [
            surprise
            for encoder in self.columns
            for surprise in encoder.surprises(columns[encoder.column])
        ]


@np.errstate(over="ignore")
def _power(factor: Feature, exponent: int) -> Feature:
    if exponent == 1:
        return factor
    return Feature([f"{factor.terms[0]}^{exponent}"], factor.values**exponent)


@dataclass(frozen=True)
class Recipe:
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
    ) -> "Recipe":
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
            if isinstance(column, Vectors):
                return column.values.shape[1]
            return len(as_text(column).levels) if self.roles[name].has_levels else 1

        widths = {name: width(name) for name in self.roles}
        products = (prod(widths[name] for name in each) for each in self.products)
        return sum(widths.values()) + sum(products)

    def learn(self, columns: Columns) -> Encoding:
        return Encoding([self._encoder(n, columns) for n in self.roles], self.products)

    def _encoder(self, name: str, columns: Columns) -> Encoder:
        role, column = self.roles[name], columns[name]
        if role.has_levels:
            return LevelEncoder.learn(
                name, column, role.order, self.pool_below, role.reference
            )
        if role.order:
            return RankEncoder.learn(name, column, role.order)
        if role.kind == "date":
            return DateEncoder.learn(name, column)
        if isinstance(column, Embedded):
            return EmbeddingEncoder.learn(name, column)
        if isinstance(column, Ngrams):
            return NgramEncoder.learn(name, column, self.most_ngrams)
        if role.kind == "vectors":
            return VectorEncoder.learn(name, column)
        return NumberEncoder.learn(name, column)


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
