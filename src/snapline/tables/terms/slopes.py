"""The derivative of a term in one column, by the chain rule down its tree."""

from functools import reduce

import numpy as np

from snapline.tables.columns import Columns, Floats
from snapline.tables.terms import tree
from snapline.tables.terms.expressions import Amount, Arithmetic, Call, Expression
from snapline.tables.terms.features import Feature


@np.errstate(all="ignore")
def slope(
    term: tree.Term, name: str, encoders: tree.Encoders, columns: Columns
) -> Feature:
    """Differentiate a term that reads the column `name`, which holds numbers.

    A date's place in the year, week or day is held fixed, and so is a comparison.
    """
    if isinstance(term, tree.Product):
        # The first factor's levels vary fastest in one kind, and slowest in the other.
        factors = term.of[:: -1 if isinstance(term, tree.Interaction) else 1]
        values = [factor.evaluate(encoders, columns) for factor in factors]
        parts = [
            reduce(Feature.times, [*values[:i], own, *values[i + 1 :]])
            for i, factor in enumerate(factors)
            if name in factor.leaves()
            for own in [slope(factor, name, encoders, columns)]
        ]
        total = sum(part.values for part in parts)
        return Feature(total, parts[0].slots, parts[0].n_slots)

    value = term.evaluate(encoders, columns)
    if isinstance(term, tree.Spline):
        assert value.slots is not None
        x, knots = term.of.evaluate(encoders, columns).values, np.array(term.knots)
        rise = ((x >= knots[0]) & (x <= knots[-1])) / np.diff(knots)[value.slots[0]]
        rise *= slope(term.of, name, encoders, columns).values
        return Feature(np.array([-rise, rise]), value.slots, value.n_slots)
    found: Floats | float
    match term:
        case tree.Value():
            found = 1.0
        case tree.IsMissing() | tree.Wave() | tree.Weekday() | tree.Not():
            found = 0.0
        case tree.Shift(of):
            found = slope(of, name, encoders, columns).values
        case tree.Years(of):
            found = slope(of, name, encoders, columns).values / tree.DAYS_A_YEAR
        case tree.Power(of, exponent):
            outer = exponent * of.evaluate(encoders, columns).values ** (exponent - 1)
            found = outer * slope(of, name, encoders, columns).values
        case tree.Orthogonal(_, of, centres, norms):
            outer = _of_polynomial(of.numbers(columns), centres, norms)
            found = outer * expression_slope(of, name, columns)
        case tree.Computed(_, of):
            found = expression_slope(of, name, columns)
        case _:
            raise ValueError(f"`{term.names(encoders)[0]}` has no slope in `{name}`.")
    return Feature(np.zeros(len(value.values)) + found, value.slots, value.n_slots)


def _of_polynomial(x: Floats, centres: list[float], norms: list[float]) -> Floats:
    """Differentiate `tree.recurrence`, step by step."""
    before, current = np.zeros(1), np.zeros(len(x))
    for degree, centre in enumerate(centres):
        norm = norms[degree]
        value, unit = tree.recurrence(x, centres[:degree], norms) / norm, current / norm
        before, current = unit, value + (x - centre) * unit - norm * before
    return current / norms[-1]


def expression_slope(node: Expression, name: str, columns: Columns) -> Floats | float:
    if name not in node.leaves():
        return 0.0
    if isinstance(node, Amount):
        return 1.0
    values = [each.numbers(columns) for each in node.arguments]
    total: Floats | float = 0.0
    for position, argument in enumerate(node.arguments):
        if name in argument.leaves():
            inner = expression_slope(argument, name, columns)
            outer = _partial(node, position, values)
            total = total + np.where(inner == 0, 0, outer * inner)
    return total


def _partial(node: Expression, position: int, values: list[Floats]) -> Floats | float:
    """Return the derivative in one argument."""
    a, b = values[0], values[-1]
    match node, position:
        case Call("log"), _:
            return 1 / a
        case Call("log1p"), _:
            return 1 / (1 + a)
        case Call("exp"), _:
            return np.exp(a)
        case Call("sqrt"), _:
            return 0.5 / np.sqrt(a)
        case Call("abs"), _:
            return np.sign(a)
        case Arithmetic("+"), _:
            return 1.0
        case Arithmetic("-"), _:
            return -1.0 if position else 1.0
        case Arithmetic("*"), _:
            return a if position else b
        case Arithmetic("/"), _:
            return -a / b / b if position else 1 / b
        case Arithmetic("**"), _:
            return a**b * np.log(a) if position else b * a ** (b - 1)
        case _ if is_comparison(node):
            return 0.0
    raise ValueError(f"The slope of {type(node).__name__} is not known.")


def is_comparison(node: Expression) -> bool:
    return isinstance(node, Arithmetic) and node.operator[0] in "<>=!"
