"""A model as one tree of arithmetic, from a record's values to its prediction.

Every node is one number, or one level. NaN is a missing number, as NULL is in SQL, and
None is a missing level. Nodes are compared by identity, so that a shared one is
computed once.
"""

import math
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, eq=False)
class Input:
    """A column, as the function `reader` of `runtime` gives it with these `options`."""

    column: str
    reader: Literal["number", "date", "level"]
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Named:
    """A step that is used more than once, or deserves a name."""

    name: str
    of: "Node"


@dataclass(frozen=True, eq=False)
class Apply:
    """`function` is `sum`, one of `+ - *`, or the name of a function of `runtime`."""

    function: str
    of: "Sequence[Node]"


@dataclass(frozen=True, eq=False)
class Lookup:
    """The entry of `table` for a level or a number, or else `default`."""

    of: "Node"
    table: Mapping[Any, Any]
    default: Any = math.nan


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight lines between `values` at `knots`, flat beyond the ends."""

    of: "Node"
    knots: Sequence[float]
    values: Sequence[float]


Node = float | Input | Named | Apply | Lookup | Curve


@dataclass(frozen=True)
class Program:
    """`outputs` has `prediction`, and then any probabilities."""

    outputs: dict[str, Node]
    classes: Sequence[Any] = ()

    def steps(self) -> list[Input | Named]:
        """List the inputs, and then each named step after those that it reads."""
        found: dict[Input | Named, None] = {}

        def visit(node: Node) -> None:
            if isinstance(node, int | float) or node in found:
                return
            if not isinstance(node, Input):
                for argument in node.of if isinstance(node, Apply) else [node.of]:
                    visit(argument)
            if isinstance(node, Input | Named):
                found[node] = None

        for output in self.outputs.values():
            visit(output)
        return sorted(found, key=lambda step: isinstance(step, Named))


def apply(function: str, *of: Node) -> Apply:
    return Apply(function, of)


def total(terms: Iterable[Node]) -> Node:
    first, *others = terms
    return apply("sum", first, *others) if others else first


def times(left: Node, right: Node) -> Node:
    return right if left == 1 else left if right == 1 else apply("*", left, right)


def identifier(name: str, taken: Container[str]) -> str:
    """Return a name that is safe in any language, and not yet taken.

    >>> identifier("2nd Flr (m2)", {"x_2nd_flr_m2"})
    'x_2nd_flr_m2_2'
    """
    plain = "_".join(re.findall("[a-z0-9]+", name.lower()))[:40]
    found = plain = plain if plain[:1].isalpha() else f"x_{plain}".rstrip("_")
    count = 1
    while found in taken:
        found = f"{plain}_{(count := count + 1)}"
    return found
