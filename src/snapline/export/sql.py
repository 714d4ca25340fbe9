"""Write a program as one SQL query. A user's text enters it only as a sqlglot node.

Each named step is a column of a common table expression, which reads the one before.
"""

import math
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from sqlglot import Dialects, ErrorLevel, UnsupportedError, exp

from snapline.errors import callers_level
from snapline.export import sql_inputs
from snapline.export.program import (
    Apply,
    Curve,
    Input,
    Lookup,
    Named,
    Node,
    Program,
    identifier,
)
from snapline.export.sql_pieces import Sql, case, column, literal, look_up, template

TESTED = "duckdb", "sqlite", "postgres"
DIALECTS = sorted(each.value for each in Dialects if each.value not in ("", "prql"))
_ROWS = "input"  # the table's alias
_LONGEST_RUN = 40  # of operands or branches, since engines limit a tree's depth

# The functions of `runtime`. PostgreSQL refuses an underflow, and engines differ in
# what they do outside a function's domain, so each is guarded.
_FUNCTIONS = {
    "+": ":x + :y",
    "-": ":x - :y",
    "*": ":x * :y",
    "fill": "COALESCE(:x, :y)",
    "is_missing": "CASE WHEN :x IS NULL THEN 1 ELSE 0 END",
    "finite": "CASE WHEN ABS(:x) <= 1.797e308 THEN :x END",
    "divide": "CAST(:x AS DOUBLE) / NULLIF(:y, 0)",
    "power": "CASE WHEN (:x > 0 OR :y >= 0 AND :x = 0 OR :x < 0 AND :y = FLOOR(:y)) "
    "THEN POWER(:x, :y) END",
    "is_below": "CASE WHEN :x < :y THEN 1 WHEN :x >= :y THEN 0 END",
    "is_at_least": "CASE WHEN :x >= :y THEN 1 WHEN :x < :y THEN 0 END",
    "is_equal": "CASE WHEN :x = :y THEN 1 WHEN :x <> :y THEN 0 END",
    "log": "CASE WHEN :x > 0 THEN LN(:x) END",
    "log1p": "CASE WHEN ABS(:x) < 1e-8 THEN :x WHEN :x > -1 THEN LN(1 + :x) END",
    "exp": "CASE WHEN :x < -700 THEN 0 WHEN :x > 709.78 THEN :infinity "
    "ELSE EXP(:x) END",
    "sqrt": "CASE WHEN :x >= 0 THEN SQRT(:x) END",
    "absolute": "ABS(:x)",
    "floor": "FLOOR(:x)",
    "modulo": ":x - :y * FLOOR(:x / :y)",
    "sine": f"SIN({math.tau}e0 * (:x - FLOOR(:x)))",
    "cosine": f"COS({math.tau}e0 * (:x - FLOOR(:x)))",
    "clip": "CASE WHEN :x < :y THEN :y WHEN :x > :z THEN :z ELSE :x END",
    "sigmoid": "CASE WHEN :x < -700 THEN 0 WHEN :x > 40 THEN 1 "
    "ELSE 1 / (1 + EXP(-:x)) END",
    "log_sigmoid": "CASE WHEN :x < -40 THEN :x WHEN :x > 40 THEN 0 "
    "ELSE -LN(1 + EXP(-:x)) END",
}


def query(program: Program, dialect: str, table: str, keep: Sequence[str]) -> str:
    """Return a SELECT of the columns to `keep`, and then the program's outputs."""
    dialect = {"postgresql": "postgres"}.get(dialect.lower(), dialect.lower())
    if dialect not in DIALECTS:
        raise ValueError(
            f"There is no dialect `{dialect}`. The tested ones are "
            f"{', '.join(TESTED)}. The others are "
            f"{', '.join(each for each in DIALECTS if each not in TESTED)}."
        )
    _check_names([*keep, *program.outputs], dialect)
    writer = _Writer(dialect, keep)
    for step in program.steps():
        writer.define(step)
    outputs = {name: writer.sql(node) for name, node in program.outputs.items()}
    try:
        text = writer.select(outputs, table).sql(
            dialect,
            copy=False,
            pretty=True,
            max_text_width=120,
            unsupported_level=ErrorLevel.RAISE,
        )
    except UnsupportedError as error:
        raise ValueError(
            f"The model cannot be written for {dialect}: {error}"
        ) from None
    title = f"-- A linear model, exported by snapline for {dialect}.\n"
    if dialect not in TESTED:
        note = f"The dialect {dialect} is untested. Compare its results with `predict`."
        warnings.warn(note, stacklevel=callers_level())
        title += f"-- {note}\n"
    return f"{title}{text}\n"


def _check_names(names: list[str], dialect: str) -> None:
    """PostgreSQL cuts a name to 63 bytes."""
    seen: dict[bytes, str] = {}
    for name in names:
        if (key := name.encode()[: 63 if dialect == "postgres" else None]) in seen:
            raise ValueError(
                f"The query's columns {seen[key]!r} and {name!r} would have one name."
            )
        seen[key] = name


class _Writer:
    def __init__(self, dialect: str, keep: Sequence[str]) -> None:
        self.dialect, self.keep = dialect, keep
        self.taken = {name.lower() for name in keep}
        self.names: dict[Node, str] = {}
        self.columns = {name: column(name, _ROWS) for name in keep}
        self.depths = dict.fromkeys(keep, 0)

    def define(self, step: Input | Named) -> None:
        if isinstance(step, Input):
            cell = column(step.column, _ROWS)
            name, value = step.column, sql_inputs.read(step, cell, self.dialect)
            if step.reader == "level" and step.options.get("matching") != "exact":
                if step.options.get("numeric"):
                    value = self._hoisted(f"{name} digits", value)
                    value = sql_inputs.as_whole_number(value)
                value = sql_inputs.without_period(self._hoisted(f"{name} text", value))
        else:  # PostgreSQL would keep a sum of literals as a decimal
            name, value = step.name, template("CAST(:x AS DOUBLE)", x=self.sql(step.of))
        self.names[step] = self._hoisted(name, value).name

    def sql(self, node: Node) -> Sql:
        match node:
            case Input() | Named():
                return column(self.names[node])
            case Lookup(of, table, default):
                if isinstance(of, Input) and of.reader == "level":
                    table = sql_inputs.spellings(of, table)
                return look_up(self._simple(of), table, default)
            case Curve(of, knots, values):
                return _curve(self._simple(of), knots, values)
            case Apply("sum", terms):
                return _chained(exp.Add, [*map(self.sql, terms)])
            case Apply("greatest", values):
                return _greatest([*map(self.sql, values)])
            case Apply("argmax", values):
                each = [*map(self._simple, values)]
                top = self._hoisted("greatest", _greatest([v.copy() for v in each]))
                return case([(v, literal(k)) for k, v in enumerate(each)], of=top)
            case Apply(function, arguments):
                text, given = _FUNCTIONS[function], {}
                for name, argument in zip("xyz", arguments, strict=False):
                    repeats = text.count(f":{name}") > 1
                    given[name] = (self._simple if repeats else self.sql)(argument)
                return template(text, infinity=self._infinity(), **given)
        return literal(node)

    def select(self, outputs: dict[str, Sql], table: str) -> exp.Select:
        """Each layer passes on the columns that a later one reads."""
        outputs = {name: column(name) for name in self.keep} | outputs
        layers = [outputs]
        for depth in reversed(range(max(self.depths.values(), default=0) + 1)):
            wanted = {name for each in layers[0].values() for name in _reads(each)}
            layer = {
                name: value if self.depths[name] == depth else column(name)
                for name, value in self.columns.items()
                if name in wanted
            }
            layers.insert(0, layer)
        source, steps = _table(table), []
        for count, layer in enumerate(layers[:-1], 1):
            name = exp.to_identifier(f"snapline_{count}")
            step = self._fenced(_select(layer, source))
            steps.append(exp.CTE(this=step, alias=exp.TableAlias(this=name)))
            source = exp.Table(this=name.copy())
        whole = _select(outputs, source)
        whole.set("with_", exp.With(expressions=steps))
        return whole

    def _fenced(self, select: exp.Select) -> exp.Select:
        """Keep an engine from computing a step again at each place that reads it."""
        if self.dialect == "sqlite":
            select = select.limit(-1, copy=False)
        is_fenced = self.dialect in ("sqlite", "postgres")
        return select.offset(0, copy=False) if is_fenced else select

    def _simple(self, node: Node) -> Sql:
        """Return a column or a literal, which is cheap to repeat."""
        is_simple = isinstance(node, int | float | Input | Named)
        return self.sql(node) if is_simple else self._hoisted("step", self.sql(node))

    def _hoisted(self, wanted: str, value: Sql) -> Sql:
        self.taken.add(name := identifier(wanted, self.taken))
        self.columns[name] = value
        self.depths[name] = max((self.depths[n] + 1 for n in _reads(value)), default=0)
        return column(name)

    def _infinity(self) -> Sql:
        is_sqlite = self.dialect == "sqlite"
        return template("9e999" if is_sqlite else "CAST('Infinity' AS DOUBLE)")


def _reads(value: Sql) -> set[str]:
    """Name the earlier steps that an expression reads."""
    return {each.name for each in value.find_all(exp.Column) if not each.table}


def _select(columns: dict[str, Sql], source: Sql) -> exp.Select:
    listed = [
        value
        if value == column(name)
        else exp.Alias(this=value, alias=column(name).this)
        for name, value in columns.items()
    ]
    return exp.Select(expressions=listed).from_(source, copy=False)


def _table(name: str) -> Sql:
    if len(parts := name.split(".")) > 3 or not all(parts):
        raise ValueError(
            f"{name!r} is no table's name. Give `table`, `schema.table` or "
            "`catalog.schema.table`, without quotes."
        )
    quoted = (column(part).this for part in reversed(parts))
    alias = exp.TableAlias(this=column(_ROWS).this)
    return exp.Table(
        **dict(zip(["this", "db", "catalog"], quoted, strict=False)), alias=alias
    )


def _runs(items: list[Any]) -> list[list[Any]]:
    return [items[i : i + _LONGEST_RUN] for i in range(0, len(items), _LONGEST_RUN)]


def _chained(operator: type[exp.Binary], operands: list[Sql]) -> Sql:
    if len(operands) > _LONGEST_RUN:
        runs: list[Sql] = [
            exp.Paren(this=_chained(operator, r)) for r in _runs(operands)
        ]
        return _chained(operator, runs)
    whole, *others = operands
    for other in others:
        whole = operator(this=whole, expression=other)
    return whole


def _greatest(values: list[Sql]) -> Sql:
    if len(values) > _LONGEST_RUN:
        return _greatest([*map(_greatest, _runs(values))])
    first, *others = values
    return (
        exp.Greatest(this=first, expressions=others, ignore_nulls=True)
        if others
        else first
    )


def _curve(x: Sql, knots: Sequence[float], values: Sequence[float]) -> Sql:
    branches = [(template(":x <= :k", x=x, k=literal(knots[0])), literal(values[0]))]
    for (left, low), (right, high) in pairwise(zip(knots, values, strict=True)):
        slope = literal((high - low) / (right - left))
        line = template(
            ":a + :b * (:x - :k)", a=literal(low), b=slope, x=x, k=literal(left)
        )
        branches.append((template(":x < :k", x=x, k=literal(right)), line))
    last = template(":x >= :k", x=x, k=literal(knots[-1]))
    return case([*branches, (last, literal(values[-1]))])
