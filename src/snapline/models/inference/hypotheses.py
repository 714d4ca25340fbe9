"""Read linear hypotheses, such as "school = 0, union = 2 * married", and test them.

The names in the text are replaced by numbered symbols, and Python's parser gives the
tree of what is left. Only its arithmetic is followed: nothing is ever run.
"""

import ast
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import linalg

from snapline.arrays import Array
from snapline.errors import name_columns
from snapline.models.inference.estimates import Estimates

# For each name, the places in the flattened `theta` that it may stand for.
Places = Mapping[str, Sequence[int]]

_TOKEN = re.compile(r"\w+|\S")
_NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?(?!\w)")
_SIGN = re.compile(r"==?|[-+*/(),]")
_QUOTED = re.compile("`([^`]*)`")
_EXAMPLE = (
    'Write linear equations, such as "a = 0, b = 2 * c", with odd names in `...`.'
)


def restrictions(text: str, terms: Places, groups: Places, size: int) -> Array:
    """Return a row for each equation: factors on `size` terms, then a constant.

    A term with several places, one for each class, gives an equation for each. The
    name of one of `groups`, alone, says that all its terms are zero.

    >>> terms = {"a": [0], "b": [1], "a * b": [2]}
    >>> restrictions("a = 2 * (b - 1), a * b", terms, {}, 3)
    array([[ 1., -2.,  0.,  2.],
           [ 0.,  0.,  1.,  0.]])
    """
    if not isinstance(text, str):
        raise TypeError(f"A hypothesis is text, not {type(text).__name__}. {_EXAMPLE}")
    names: list[str] = []
    source = " ".join(_symbols(text, [*terms], [*groups], names))
    rows: list[Array] = []
    try:
        for clause in ast.parse(f"[{source}]", mode="eval").body.elts:  # type: ignore[attr-defined]
            if isinstance(clause, ast.Name) and _name(clause, names) in groups:
                places = groups[_name(clause, names)]
                rows += [np.eye(1, size + 1, place)[0] for place in places]
            else:
                rows += [*_equations(clause, names, terms, size)]
    except (SyntaxError, RecursionError, MemoryError):
        rows = []
    if not rows or not np.isfinite(rows).all():
        raise ValueError(f"Cannot read the hypothesis {text[:200]!r}. {_EXAMPLE}")
    return np.array(rows)


def _symbols(
    text: str, terms: list[str], groups: list[str], names: list[str]
) -> Iterator[str]:
    """Yield signs, numbers and symbols, adding each symbol's name to `names`.

    The longest name is taken, however it is spaced, unless it is only a number.
    """
    known = [*dict.fromkeys(terms + groups)]
    spellings = {(*_TOKEN.findall(name),): name for name in known}
    sizes = sorted({*map(len, spellings)} - {0}, reverse=True)
    tokens, exact, end = [*_TOKEN.finditer(text)], {*known}, 0
    words = [token[0] for token in tokens]
    for i, token in enumerate(tokens):
        if (start := token.start()) < end:
            continue
        runs = (tuple(words[i : i + size]) for size in sizes)
        run = next((each for each in runs if each in spellings), ())
        stop = tokens[i + len(run) - 1].end() if run else start
        plain = _NUMBER.match(text, start) or _SIGN.match(text, start)
        if plain and plain.end() >= stop and text not in exact:
            end, word = plain.end(), plain[0]
            yield (
                "==" if word == "=" else word if _SIGN.match(word) else f"{float(word)}"
            )
            continue
        if run:
            name, end = text[start:stop], stop
        elif quoted := _QUOTED.match(text, start):
            name, end = quoted[1], quoted.end()
        elif re.match(r"\w", token[0]):
            name = re.split(r",|\s[-+*/=]|=\s|=[-0-9.]+$", text[start:])[0].strip()
            raise _unknown(name, terms, known)
        elif token[0] == "[" and names:  # as in statsmodels' `region[T.west]`
            level = text[start + 1 :].partition("]")[0].removeprefix("T.")
            raise _unknown(f"{names[-1]}[{level}]", terms, terms)
        else:
            raise ValueError(f"A hypothesis cannot hold {token[0]!r}. {_EXAMPLE}")
        spelt = spellings.get((*_TOKEN.findall(name),))
        if spelt is None:
            raise _unknown(name, terms, known)
        names.append(name if name in exact else spelt)
        yield f"t{len(names) - 1}"


def _unknown(name: str, terms: Sequence[str], known: Sequence[str]) -> ValueError:
    folded = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f"The terms are {name_columns(range(len(terms)), terms) or 'none'}."
    if nearest:
        hint = f"Did you mean `{folded[nearest[0]]}`?"
    return ValueError(f"There is no term `{name[:200]}`. {hint}")


def _name(node: ast.Name, names: list[str]) -> str:
    if not node.id.startswith("t"):  # a number too large to be finite
        raise SyntaxError
    return names[int(node.id[1:])]


def _equations(clause: ast.expr, names: list[str], terms: Places, size: int) -> Array:
    def linear(node: ast.expr) -> Array:
        """Return factors and a constant: one row, or one for each class."""
        match node:
            case ast.Constant(float(value)):
                return value * np.eye(1, size + 1, size)
            case ast.Name() if (name := _name(node, names)) in terms:
                if not terms[name]:
                    raise ValueError(f"Several terms have the name `{name}`.")
                return np.vstack([np.eye(1, size + 1, at) for at in terms[name]])
            case ast.Name():
                own = [term for term in terms if _name(node, names) in term]
                raise ValueError(
                    f"`{_name(node, names)}` is not one term. Test it alone, or name "
                    f"its terms: {name_columns(range(len(own)), own)}."
                )
            case ast.UnaryOp(sign, operand):
                return (-1 if isinstance(sign, ast.USub) else 1) * linear(operand)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                factor = -1 if isinstance(sign, ast.Sub) else 1
                return linear(left) + factor * linear(right)
            case ast.BinOp(left, ast.Mult() | ast.Div() as sign, right):
                a, b = linear(left), linear(right)
                if not b[:, :-1].any():
                    return a / b[0, -1] if isinstance(sign, ast.Div) else a * b[0, -1]
                if isinstance(sign, ast.Mult) and not a[:, :-1].any():
                    return a[0, -1] * b
        raise SyntaxError

    sides = [clause, ast.Constant(0.0)]
    if isinstance(clause, ast.Compare):
        sides = [clause.left, *clause.comparators]
    with np.errstate(all="ignore"):
        rows = np.vstack([a - b for a, b in pairwise(map(linear, sides))])
    if not rows[:, :-1].any(1).all():
        raise ValueError(f"An equation must hold a term. {_EXAMPLE}")
    return rows


def wald_test(
    estimates: Estimates, rows: Array, names: Sequence[str], level: float
) -> dict[str, Any]:
    """Test `restrictions`, leaving out those that follow from the others.

    `names` has one for each of `theta`.
    """
    if estimates.is_exact:
        raise ValueError("The residuals are only rounding, so nothing can be tested.")
    involved = rows[:, :-1].any(0)
    if lacking := np.flatnonzero(involved & ~estimates.has_error.ravel()).tolist():
        raise ValueError(
            f"There is no standard error for {name_columns(lacking, names)}, and so no "
            "test. The notes of the summary say why."
        )
    rows = _independent(rows, estimates)
    gradients = estimates.centred(rows[:, :-1])
    gaps = gradients @ estimates.theta.ravel() + rows[:, -1]
    found = estimates.wald(gaps, estimates.parts(gradients))
    if np.isnan(found["statistic"]):
        raise ValueError(
            f"These standard errors cannot test {len(rows):,} restrictions together: "
            "their covariance is singular, as it is with too few clusters. Test fewer."
        )
    if len(rows) == 1:
        figures = estimates.figures(gaps, estimates.errors_of(gradients), level)
        found = {key: each.item() for key, each in figures.items()} | found
    return found


def in_words(test: dict[str, Any]) -> str:
    """Put the result of `wald_test` as a paper would."""
    freedom = ", ".join(f"{n}" for n in (test["df"], test["denominator_df"]) if n)
    text = "{distribution}({freedom}) = {statistic:.6g}, p-value {p_value:.3g}"
    if "estimate" in test:
        text += "\nLeft less right: {estimate:.6g}, std error {std_error:.6g}, "
        text += "95% interval {low:.6g} to {high:.6g}"
    return text.format(freedom=freedom, **test)


def _independent(rows: Array, estimates: Estimates) -> Array:
    """Drop repeats. Softmax terms that add up to zero make one class a repeat."""
    factors = rows[:, :-1].reshape(len(rows), *estimates.theta.shape)
    if len(estimates.theta) > 1 and estimates.has_error.any(1).all():
        factors = factors - factors.mean(1, keepdims=True)
    factors = factors.reshape(len(rows), -1)
    sizes = np.abs(rows[:, :-1]).max(1)
    factors, constants = (
        factors[:, factors.any(0)] / sizes[:, None],
        rows[:, -1] / sizes,
    )
    upper, order = linalg.qr(factors.T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(upper.diagonal()) > 1e-12)
    ordered = constants[order]
    solution = linalg.solve_triangular(upper[:rank, :rank], ordered[:rank], trans="T")
    if not np.allclose(solution @ upper[:rank], ordered, 0, 1e-9 * abs(ordered).max()):
        raise ValueError("The equations of the hypothesis contradict each other.")
    if not rank:
        raise ValueError("The hypothesis holds whatever the data.")
    return rows[np.sort(order[:rank])]
