"""Read a formula into terms. formulaic parses it, and is handed no text to evaluate."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import prod
from typing import Any

from formulaic.errors import FormulaParsingError
from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.algos.tokens_to_ast import tokens_to_ast
from formulaic.parser.types import ASTNode, OrderedSet, Token

from snapline.tables import limits
from snapline.tables.formula.factors import CallReader, Factor
from snapline.tables.words import find, printable

INTERCEPT, NO_INTERCEPT, OTHERS = "1", "0", "."
_OPERATOR = re.compile(r"[~|]|[^~|]+")
_OF_TERMS = re.compile(r"[+-]+|[:*/^]|\*\*|in")
_MARK = "\N{RIGHT DOUBLE WIGGLY FENCE}"  # where formulaic's messages point


@dataclass(frozen=True)
class ParsedFormula:
    """Each of `terms` is a product of factors. As in R, lower orders come first."""

    text: str
    response: Factor
    terms: list[tuple[Factor, ...]]
    offsets: list[Factor]
    has_intercept: bool
    absorbed: list[list[str]]  # after `|`: for each fixed effect, its columns

    @property
    def factors(self) -> list[Factor]:
        return [*dict.fromkeys(chain(*self.terms))]

    @property
    def columns(self) -> list[str]:
        """All that it reads."""
        read = (each.columns for each in (self.response, *self.factors, *self.offsets))
        return [*dict.fromkeys(chain(*read, *self.absorbed))]


def parse(
    text: str, names: Sequence[str], spoken_for: Collection[str] = ()
) -> ParsedFormula:
    """Read a formula for a table with these columns. `.` omits those `spoken_for`.

    >>> found = parse("y ~ a * log(b) - 1 | c^a", ["y", "a", "b", "c"])
    >>> [":".join(factor.label for factor in term) for term in found.terms]
    ['a', 'log(b)', 'a:log(b)']
    >>> found.has_intercept, found.absorbed
    (False, [['c', 'a']])
    """
    try:
        return _Parser(text, names).formula(spoken_for)
    except FormulaParsingError as error:
        reason, _, context = str(error).partition("\n\n")
        place = context.find(_MARK)
        if reason.startswith(("Formula ended", "Could not find matching")):
            reason = "A bracket or a quote lacks its partner."
        elif reason.startswith("Operator"):
            reason = "This operator lacks a term beside it."
        raise _syntax_error(text, len(text) if place < 0 else place, reason) from None
    except (RecursionError, MemoryError):
        raise ValueError("The formula is nested too deeply.") from None


def _syntax_error(text: str, place: int, reason: str) -> ValueError:
    start = max(place - 60, 0)
    shown, pointer = printable(text[start : place + 20]), " " * (place - start) + "^"
    return ValueError(
        f"The formula cannot be read at character {place + 1}. {reason}\n"
        f"  {shown}\n  {pointer}"
    )


class _Parser:
    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text, self.names = text, names
        self.others: list[str] = []  # what `.` stands for
        # formulaic knows each factor only by a key.
        self.keys: dict[Factor, str] = {}

    def formula(self, spoken_for: Collection[str]) -> ParsedFormula:
        left, right, after = self._parts()
        response, absorbed = self._response(left), self._absorbed(after)
        taken = {*response.columns, *chain(*absorbed), *spoken_for}
        self.others = [name for name in self.names if name not in taken]
        found = [[f.expr for f in term.factors] for term in self._expanded(right)]
        has_intercept = self._has_intercept(right)
        factors = {key: factor for factor, key in self.keys.items()}
        terms: list[tuple[Factor, ...]] = []
        offsets: list[Factor] = []
        for keys in sorted(found, key=len):
            term = tuple(factors[key] for key in keys if key in factors)
            if any(factor.kind == "offset" for factor in term):
                if len(term) > 1:
                    raise ValueError("An offset() cannot be part of an interaction.")
                offsets += term
            elif len(term) > 1 and any(factor.kind == "smooth" for factor in term):
                raise ValueError(
                    "An s() cannot be part of an interaction. --curves finds pairs."
                )
            elif response in term:
                raise ValueError(f"`{response.label}` is on both sides of the formula.")
            elif term:
                terms.append(term)
        return ParsedFormula(
            self.text, response, terms, offsets, has_intercept, absorbed
        )

    def _tokens(self) -> Iterator[Token]:
        """Cut `~` and `|` from any operator that follows, as in `y ~ -1`."""
        for token in tokenize(self.text):
            if token.kind is not Token.Kind.OPERATOR:
                yield token
                continue
            for symbol in _OPERATOR.findall(token.token):
                start = self.text.index(symbol[0], token.source_start)
                yield token.copy_with_attrs(token=symbol, source_start=start)
                token.source_start = start + 1

    def _parts(self) -> tuple[list[Token], list[Token], list[Token]]:
        """Return what comes before `~`, after it, and after any `|`."""
        parts: list[list[Token]] = [[]]
        marks: list[Token] = []
        for token in self._tokens():
            if not _is(token, "~", "|"):
                parts[-1].append(token)
            elif token.token == "|" and _depth(parts[-1]) > 0:
                reason = "There are no random effects. Fixed ones come last: y ~ a | b."
                raise self._error(token, reason)
            elif parts[-1] and token.token == "~| "[len(marks)]:
                marks.append(token)
                parts.append([])
            else:
                raise self._error(token, "The form is target ~ terms | fixed effects.")
        if not marks:
            reason = "It needs a `~` after the target, as in y ~ a + b."
            raise _syntax_error(self.text, len(self.text), reason)
        if not parts[-1]:
            raise self._error(marks[-1], f"Nothing follows `{marks[-1].token}`.")
        return parts[0], parts[1], parts[2] if len(marks) > 1 else []

    def _response(self, tokens: list[Token]) -> Factor:
        response = self._factor(tokens[0])
        if len(tokens) > 1:
            reason = "The target is one column. Put any arithmetic inside I()."
            raise self._error(tokens[1], reason)
        if response.kind == "levels":
            raise self._error(tokens[0], "For classes, add --task classification.")
        if response.kind in ("poly", "smooth", "offset"):
            function = response.label.partition("(")[0]
            raise self._error(tokens[0], f"The target cannot be {function}().")
        return response

    def _absorbed(self, tokens: list[Token]) -> list[list[str]]:
        reason = "After `|` come columns, joined by `+`, or by `^` to combine them."
        effects: list[list[str]] = [[]]
        for position, token in enumerate(tokens):
            if position % 2:
                if not _is(token, "+", "^") or token is tokens[-1]:
                    raise self._error(token, reason)
                effects += [[]] * (token.token == "+")
            elif (factor := self._factor(token)).kind in ("column", "levels"):
                effects[-1] = [*dict.fromkeys(effects[-1] + factor.columns)]
            else:
                raise self._error(token, reason)
        return [*{frozenset(each): each for each in effects if each}.values()]

    def _factor(self, token: Token) -> Factor:
        if token.kind is Token.Kind.NAME:
            return Factor.of_column(find(token.token, self.names))
        if token.kind is not Token.Kind.PYTHON:
            raise self._error(token, f"Expected a column, not `{token.token}`.")
        if self.text[token.source_start] == "{":
            raise self._error(token, "Put arithmetic inside I(), not in braces.")
        try:
            return CallReader(token.token, self.names).factor()
        except SyntaxError:
            reason = f"What `{token.token}` holds is not a calculation."
            raise self._error(token, reason) from None

    def _has_intercept(self, tokens: list[Token]) -> bool:
        """As in R, the last of `+ 1`, `- 1` and `+ 0` decides."""
        has_intercept, depth = True, 0
        symbols = ["+", *(token.token for token in tokens), "+"]
        for before, token, after in zip(symbols, tokens, symbols[2:], strict=False):
            depth += _depth([token])
            is_value = token.kind is Token.Kind.VALUE and before not in ("**", "^")
            if is_value and token.token in (INTERCEPT, NO_INTERCEPT):
                if depth or (before + after).strip("+-"):
                    reason = "Add or subtract the intercept alone, outside brackets."
                    raise self._error(token, reason)
                has_intercept = (token.token == INTERCEPT) != before.count("-") % 2
        return has_intercept

    def _expanded(self, tokens: list[Token]) -> Any:
        """Return the set of terms. The intercept gives a leading `-` a left side."""
        start = [Token(INTERCEPT, kind="value")]
        if not re.fullmatch("[+-]+", tokens[0].token) or not _is(tokens[0]):
            start.append(Token("+", kind="operator"))
        keyed = [*map(self._keyed, [None, *tokens], tokens)]
        return self._terms(tokens_to_ast(start + keyed, DefaultOperatorResolver()))

    def _keyed(self, before: Token | None, token: Token) -> Token:
        follows_term = before and not _is(before) and not _is_bracket(before, "(")
        if _is(token):
            if not _OF_TERMS.fullmatch(token.token):
                raise self._error(token, f"There is no operator `{token.token}`.")
            return token
        if _is_bracket(token, ")"):
            return token
        if follows_term:
            raise self._error(
                token,
                "An operator such as `+` is missing. A name with spaces or signs goes "
                "in backticks.",
            )
        if before and _is(before, "**", "^"):
            if not re.fullmatch("[1-9]", token.token) or token.kind.value != "value":
                raise self._error(token, "A power of terms is from 1 to 9.")
            return token
        if _is_bracket(token, "(") or (
            token.kind is Token.Kind.VALUE
            and token.token in (INTERCEPT, NO_INTERCEPT, OTHERS)
        ):
            return token
        return token.copy_with_attrs(token=self._key(self._factor(token)), kind="name")

    def _key(self, factor: Factor) -> str:
        return self.keys.setdefault(factor, f"f{len(self.keys)}")

    def _terms(self, node: Any) -> Any:
        """Apply the operators, each only once its result is known to be affordable."""
        later = []
        while isinstance(node, ASTNode):  # a long sum leans to the left
            later.append(node)
            node = node.args[0]
        terms = node.to_terms()
        if node.token == OTHERS:
            keys = (self._key(Factor.of_column(name)) for name in self.others)
            terms = OrderedSet(
                t for k in keys for t in Token(k, kind="name").to_terms()
            )
        for each in reversed(later):
            arguments = [terms, *map(self._terms, each.args[1:])]
            self._check(each, arguments)
            terms = each.operator.to_terms(*arguments)
        return terms

    def _check(self, node: Any, arguments: list[Any]) -> None:
        symbol, size = node.operator.symbol, prod(map(len, arguments))
        if symbol in ("+", "-"):
            return
        if symbol in ("**", "^"):
            power = node.args[1]
            if size == 1 or isinstance(power, ASTNode):
                raise self._error(
                    next(token for token in self._tokens() if _is(token, symbol)),
                    f"`{symbol}` crosses a sum of terms with itself. For a power of a "
                    "column, write I(x**2).",
                )
            size **= int(power.token)
        if not size:
            raise ValueError(f"In the formula, one side of `{symbol}` has no terms.")
        if size > limits.LEVELS:
            raise ValueError(f"The formula makes over {limits.LEVELS:,} terms.")

    def _error(self, token: Token, reason: str) -> ValueError:
        return _syntax_error(self.text, token.source_start or 0, reason)


def _is(token: Token, *symbols: str) -> bool:
    """Whether it is an operator: one of these, if any are given."""
    return token.kind is Token.Kind.OPERATOR and token.token in (
        symbols or [token.token]
    )


def _depth(tokens: list[Token]) -> int:
    return sum(_is_bracket(token, "(") - _is_bracket(token, ")") for token in tokens)


def _is_bracket(token: Token, bracket: str) -> bool:
    return token.kind is Token.Kind.CONTEXT and token.token == bracket
