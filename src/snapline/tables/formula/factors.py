"""Read one factor of a formula, such as `age`, `C(region)` or `I(age**2)`.

Python's parser gives the shape of a call, and only the shapes below are translated.
"""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from snapline.tables import limits
from snapline.tables.terms.expressions import (
    FUNCTIONS,
    Amount,
    Arithmetic,
    Call,
    Constant,
    Expression,
)
from snapline.tables.terms.slopes import is_comparison
from snapline.tables.words import find, listed

WHOLE_FACTORS = ("C", "poly", "s", "offset")
KNOTS = 40  # of s(x), unless it says otherwise
_OPERATORS: dict[type, Any] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_SYNONYMS = {"factor": "C", "as.factor": "C", "ln": "log"}
_SYNONYMS |= {
    f"{module}.{name}": name for module in ("np", "numpy") for name in FUNCTIONS
}
# As in R, a name may hold dots, and be a word that Python keeps for itself.
_NAME = re.compile(
    r"""`([^`]+)`|"[^"]*"|'[^']*'|(?<![\w.])((?:[^\W\d]|\.(?!\d))[\w.]*)"""
)


@dataclass(frozen=True)
class Factor:
    """A `column` is numeric or categorical as the table has it. `C` makes `levels`."""

    kind: Literal["column", "levels", "number", "poly", "smooth", "offset"]
    of: Expression
    label: str = field(compare=False)
    degree: int = 0
    knots: int = field(default=0, compare=False)

    @classmethod
    def of_column(cls, name: str) -> "Factor":
        return cls("column", Amount(name), name)

    @property
    def columns(self) -> list[str]:
        return [*dict.fromkeys(self.of.leaves())]


class CallReader:
    """Translates the text of one call. `names` are the table's columns."""

    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text, self.names = text, names
        self.label = " ".join(text.replace("`", "").split())
        self.words: list[str] = []

    def factor(self) -> Factor:
        """Raises SyntaxError where Python cannot parse the call."""
        code = _NAME.sub(self._stand_in, self.text).replace("^", "**")
        call = ast.parse(" ".join(code.split()), mode="eval").body
        function = self._function(call) if isinstance(call, ast.Call) else None
        if isinstance(call, ast.Call) and function == "poly":
            found = self._poly(call)
        elif isinstance(call, ast.Call) and function == "s":
            found = self._smooth(call)
        elif isinstance(call, ast.Call) and function == "C":
            found = self._levels(call)
        elif isinstance(call, ast.Call) and function == "offset":
            found = Factor("offset", self._argument(call), self.label)
        else:
            found = Factor("number", self._expression(call), self.label)
        if not found.columns:
            raise ValueError(f"`{self.label}` uses no column.")
        return found

    def _stand_in(self, match: re.Match[str]) -> str:
        if match.lastindex is None:  # a string, which is refused later
            return match[0]
        self.words.append(match[match.lastindex])
        return f" _{len(self.words) - 1} "

    def _typed(self, node: ast.AST | str) -> str:
        code = node if isinstance(node, str) else ast.unparse(node)
        words = {f"_{i}": word for i, word in enumerate(self.words)}
        return re.sub(r"\b_\d+\b", lambda match: words.get(match[0], match[0]), code)

    def _function(self, call: ast.Call) -> str:
        name, known = self._typed(call.func), [*WHOLE_FACTORS, "I", *FUNCTIONS]
        if name in known:
            return name
        hint = f"It has {listed(known, 20)}."
        if name in _SYNONYMS:
            hint = f"Write `{_SYNONYMS[name]}`."
        raise ValueError(f"A formula has no function `{name}`. {hint}")

    def _argument(self, call: ast.Call, hint: str = "") -> Expression:
        if len(call.args) != 1 or call.keywords:
            name = self._function(call)
            raise ValueError(f"In `{self.label}`, `{name}` takes one argument.{hint}")
        return self._expression(call.args[0])

    def _levels(self, call: ast.Call) -> Factor:
        column = self._argument(call, " Choose the first level with --reference.")
        if is_comparison(column):  # which has levels as it is
            return Factor("number", column, self.label)
        if not isinstance(column, Amount):
            raise ValueError(f"In `{self.label}`, `C` takes the name of a column.")
        return Factor("levels", column, column.column)

    def _poly(self, call: ast.Call) -> Factor:
        arguments = [*call.args, *(each.value for each in call.keywords)]
        keywords = [self._typed(each.arg or "") for each in call.keywords]
        match arguments:
            case [of, ast.Constant(int(degree))] if keywords in ([], ["degree"]):
                if 1 <= degree <= limits.DEGREE:
                    label = f"poly({self._typed(of)}, {degree})"
                    return Factor("poly", self._expression(of), label, degree)
        raise ValueError(
            f"In `{self.label}`, `poly` takes a column and a degree from 1 to "
            f"{limits.DEGREE}. For raw powers, write x + I(x**2)."
        )

    def _smooth(self, call: ast.Call) -> Factor:
        match call.args, [(self._typed(k.arg or ""), k.value) for k in call.keywords]:
            case [of], []:
                knots = KNOTS
            case [of], [("k", ast.Constant(int(knots)))] if 3 <= knots <= limits.KNOTS:
                pass
            case _:
                raise ValueError(
                    f"In `{self.label}`, `s` takes one column, and perhaps the most "
                    f"knots, from k=3 to k={limits.KNOTS}."
                )
        label = f"s({self._typed(of)})"
        return Factor("smooth", self._expression(of), label, knots=knots)

    def _expression(self, node: ast.expr) -> Expression:
        match node:
            case ast.Name():
                return Amount(find(self._typed(node), self.names))
            case ast.Constant(int(value) | float(value)) if value < limits.MAGNITUDE:
                return Constant(float(value))
            case ast.UnaryOp(ast.UAdd(), of):
                return self._expression(of)
            case ast.UnaryOp(ast.USub(), of):
                return Arithmetic("-", Constant(0.0), self._expression(of))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                if symbol := _OPERATORS.get(type(sign)):
                    return Arithmetic(symbol, *map(self._expression, (left, right)))
            case ast.Call():
                function: Any = self._function(node)
                if function in WHOLE_FACTORS:
                    raise ValueError(
                        f"In `{self.label}`, `{function}` cannot be part of a "
                        "calculation."
                    )
                argument = self._argument(node)
                return argument if function == "I" else Call(function, argument)
        raise ValueError(
            f"A formula cannot compute `{self._typed(node)}`. It computes with "
            f"columns, numbers and {' '.join(_OPERATORS.values())}"
        )
