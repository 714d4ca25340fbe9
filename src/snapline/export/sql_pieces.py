"""Build sqlglot's trees: names, literals, templates and look-ups."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp

Sql = Any  # a sqlglot expression

_MOST_BRANCHES = 40  # of one CASE, which an engine tries in turn
_DEEPEST = 4  # CASEs within each other, which SQLite's parser limits


def column(name: str, table: str | None = None) -> Sql:
    """With no table, SQLite would read the name of an absent column as a string."""
    if "\0" in name:
        raise ValueError(f"SQL cannot hold the null character in {name!r}.")
    return exp.column(name, table, quoted=True)


def literal(value: Any) -> Sql:
    if value is None or value != value:
        return exp.Null()
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, str):
        return _text(value)
    digits = str(abs(value))  # an exponent makes it a double, and not a decimal
    digits += "e0" * (isinstance(value, float) and "e" not in digits)
    number = exp.Literal(this=digits, is_string=False)
    return exp.Neg(this=number) if value < 0 else number


def _text(value: str) -> Sql:
    """What a backslash in a string means depends on a server's settings, so none is."""
    if "\0" in value:
        raise ValueError(f"SQL cannot hold the null character in {value!r}.")
    first: Sql
    first, *others = (
        exp.Chr(expressions=[literal(ord(part))]) if i % 2 else exp.Literal.string(part)
        for i, part in enumerate(re.split(r"([\\\x00-\x1f])", value))
        if part or not value
    )
    for other in others:
        first = exp.DPipe(this=first, expression=other)
    return exp.Paren(this=first) if others else first


def template(text: str, dialect: str = "", /, **given: Sql) -> Sql:
    """Parse SQL that holds no user's text, with copies of `given` for its `:names`."""
    whole = exp.Paren(this=_parsed(text, dialect).copy())
    for place in [*whole.find_all(exp.Placeholder)]:
        value = given[place.name].copy()
        is_operand = isinstance(place.parent, exp.Binary | exp.Neg)
        is_compound = isinstance(value, exp.Binary) or (
            isinstance(value, exp.Neg) and isinstance(place.parent, exp.Neg | exp.Sub)
        )
        place.replace(exp.Paren(this=value) if is_operand and is_compound else value)
    return whole.this.pop()


@cache
def _parsed(text: str, dialect: str) -> Sql:
    """Placeholders are parsed as columns, since not every dialect has them."""
    marked = sqlglot.parse_one(
        re.sub(r"(?<![\w']):([a-z]+)", r"place_\1", text), dialect
    )
    for name in [*marked.find_all(exp.Column)]:
        name.replace(exp.Placeholder(this=name.name.removeprefix("place_")))
    return marked


def case(
    branches: Sequence[tuple[Sql, Sql]], default: Sql = None, of: Sql = None
) -> Sql:
    if not branches:
        return default or exp.Null()
    ifs = [exp.If(this=condition, true=value) for condition, value in branches]
    default = None if isinstance(default, exp.Null) else default
    return exp.Case(this=of, ifs=ifs, default=default)


def is_among(value: Sql, options: Sequence[Any]) -> Sql:
    if len(options) == 1:
        return exp.EQ(this=value.copy(), expression=literal(options[0]))
    return exp.In(this=value.copy(), expressions=[*map(literal, options)])


def look_up(key: Sql, table: Mapping[Any, Any], default: Any, depth: int = 1) -> Sql:
    """Return CASEs that find a key's entry, in a few steps however many there are."""
    branches = []
    if None in table:
        branches.append((template(":x IS NULL", x=key), literal(table[None])))
    keys = [each for each in table if each is not None]
    if len({*table.values()}) <= _MOST_BRANCHES or depth == _DEEPEST:
        by_value = defaultdict(list)
        for each in keys:
            by_value[table[each]].append(each)
        branches += [(is_among(key, own), literal(v)) for v, own in by_value.items()]
    else:
        split = _by_letter if isinstance(keys[0], str) else _by_range
        for condition, own in split(key, keys):
            inner = {each: table[each] for each in own}
            branches.append((condition, look_up(key, inner, default, depth + 1)))
    return case(branches, literal(default))


def _by_range(key: Sql, keys: list[float]) -> list[tuple[Sql, list[Any]]]:
    keys, size = sorted(keys), max(-(-len(keys) // _MOST_BRANCHES), 10)
    runs = (keys[start : start + size] for start in range(0, len(keys), size))
    return [(template(":x <= :k", x=key, k=literal(run[-1])), run) for run in runs]


def _by_letter(key: Sql, keys: list[str]) -> list[tuple[Sql, list[Any]]]:
    """Split texts by their most varied letter, since engines sort them differently."""
    places = range(min(max(map(len, keys)), 100))
    at = max(places, key=lambda i: len({each[i : i + 1] for each in keys}))
    groups = defaultdict(list)
    for each in keys:
        groups[each[at : at + 1]].append(each)
    letter = template("SUBSTRING(:x, :i, 1)", x=key, i=literal(at + 1))
    return [(is_among(letter, [each]), own) for each, own in groups.items()]
