"""Write a program as a Python module. A user's text enters it only through `repr`."""

import builtins
import dis
import inspect
import keyword
import math
import re
import textwrap
from collections.abc import Iterable, Iterator
from types import CodeType, ModuleType
from typing import Any

from snapline import texts
from snapline.export import runtime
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

_MODULE = '''\
"""A linear model, exported by snapline. It needs only the standard library.

`predict(record)` takes a dict with a value for each of COLUMNS, or None for a missing
one. Numbers are in the model's own units, and dates are ISO text or date objects.
"""

from __future__ import annotations

{imports}

{constants}


def predict(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the prediction and any probabilities, which are None if there is none."""
{body}
    return {{name: value if value == value else None for name, value in found.items()}}


{library}
'''
_LIBRARY = vars(texts) | vars(runtime)
_LOCALS = "record", "found", "predict", "columns", "classes"
_WIDTH = 88


def module(program: Program) -> str:
    writer, steps = _Writer(), program.steps()
    lines = [f"record = {writer.call('matched', 'record', 'COLUMNS')}"]
    lines += map(writer.assignment, steps)
    found = (f"{k!r}: {writer.code(node)}" for k, node in program.outputs.items())
    lines.append(f"found = {_listed('{', found, '}', is_long=True)}")
    columns = dict.fromkeys(step.column for step in steps if isinstance(step, Input))
    constants = [f"COLUMNS = {_literal([*columns])}"]
    constants += [f"CLASSES = {_literal([*program.classes])}"] * bool(program.classes)
    library = _with_dependencies(writer.functions)
    modules = {name for name, each in library.items() if isinstance(each, ModuleType)}
    modules |= {"functools", "math"}  # for a decorator, and for NaN in the tables
    imports = [f"import {name}" for name in sorted(modules)]
    imports += ["from collections.abc import Collection, Mapping, Sequence"]
    imports += ["from typing import Any"]
    sources = [_source(each) for each in library.values() if callable(each)]
    words = [f"{k} = {_literal(v)}" for k, v in library.items() if k.isupper()]
    return (
        _MODULE.format(
            imports="\n".join(imports),
            constants="\n".join([*constants, *writer.tables, *words]),
            body=_indented("\n".join(lines)),
            library="\n\n\n".join(sources),
        ).rstrip()
        + "\n"
    )


class _Writer:
    def __init__(self) -> None:
        self.names: dict[Node, str] = {}
        self.taken = {*keyword.kwlist, *dir(builtins), *_LOCALS}
        self.taken |= {name.lower() for name in _LIBRARY}
        self.tables: list[str] = []
        self.functions: dict[str, None] = {}

    def assignment(self, step: Input | Named) -> str:
        if isinstance(step, Named):
            name, code = step.name, self.code(step.of)
        else:
            options = (f"{k}={_literal(v)}" for k, v in step.options.items())
            name = step.column
            code = self.call(step.reader, "record", repr(name), *options)
        self.names[step] = self._new_name(name)
        return f"{self.names[step]} = {code}"

    def code(self, node: Node) -> str:
        match node:
            case Input() | Named():
                return self.names[node]
            case Lookup(of, table, default):
                name = self._table(f"by_{self.names.get(of, 'position')}", table)
                return f"{name}.get({self.code(of)}, {_literal(default)})"
            case Curve(of, knots, values):
                name = self._table(
                    f"curve_of_{self.names.get(of, '')}", (knots, values)
                )
                return self.call("curve", self.code(of), f"*{name}")
            case Apply("sum", terms):  # the compiler refuses a very long a + b + ...
                return _listed("sum([", map(self.code, terms), "])", len(terms) > 3)
            case Apply("+" | "-" | "*" as operator, (left, right)):
                return f"{self._operand(left)} {operator} {self._operand(right)}"
            case Apply(function, arguments):
                return self.call(function, *map(self.code, arguments))
        return _literal(node)

    def _operand(self, node: Node) -> str:
        is_infix = isinstance(node, Apply) and not node.function.isidentifier()
        return f"({self.code(node)})" if is_infix else self.code(node)

    def call(self, function: str, *arguments: str) -> str:
        self.functions[function] = None
        return _listed(f"{function}(", arguments, ")")

    def _table(self, wanted: str, content: Any) -> str:
        name = self._new_name(wanted).upper()
        self.tables.append(f"{name} = {_literal(content)}")
        return name

    def _new_name(self, wanted: str) -> str:
        self.taken.add(name := identifier(wanted, self.taken))
        return name


def _literal(value: Any) -> str:
    match value:
        case dict():
            pairs = (f"{_literal(k)}: {_literal(v)}" for k, v in value.items())
            return _listed("{", pairs, "}")
        case list():
            return _listed("[", map(_literal, value), "]")
        case (only,):
            return f"({_literal(only)},)"
        case tuple():
            return _listed("(", map(_literal, value), ")")
        case float() if not math.isfinite(value):
            return re.sub("inf|nan", r"math.\g<0>", str(value))
        case float() | str():  # which may be NumPy's
            return repr(float(value) if isinstance(value, float) else str(value))
    return repr(value)


def _listed(start: str, items: Iterable[str], end: str, is_long: bool = False) -> str:
    """Put the items on one line if they fit, and otherwise on a line each."""
    items = [*items]
    line = f"{start}{', '.join(items)}{end}"
    if len(line) < _WIDTH - 24 and "\n" not in line and not is_long:
        return line
    return "\n".join([start, *(_indented(f"{item},") for item in items), end])


def _indented(code: str) -> str:
    return textwrap.indent(code, "    ")


def _with_dependencies(names: Iterable[str]) -> dict[str, Any]:
    """Return these functions, and the functions, modules and constants they read."""
    found, waiting = {}, [*names]
    for name in waiting:
        if name in _LIBRARY and name not in found:
            found[name] = _LIBRARY[name]
            if callable(found[name]):
                waiting += _globals_read(inspect.unwrap(found[name]).__code__)
    return found


def _globals_read(code: CodeType) -> Iterator[str]:
    yield from (
        i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL"
    )
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_read(inner)


def _source(function: Any) -> str:
    """Return a function's source, without the examples in its docstring."""
    return re.sub(r'(?s)\n\n +>>> .*?"""', '"""', inspect.getsource(function)).rstrip()
