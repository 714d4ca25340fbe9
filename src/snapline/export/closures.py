"""Run a program on one record, as nested closures. No source code is made or run."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from snapline.export import runtime
from snapline.export.program import Apply, Curve, Input, Lookup, Named, Node, Program

Step = Callable[[list[Any]], Any]  # of the values of the steps before it

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Runner:
    """It changes nothing once built, so any number of threads may share it."""

    def __init__(self, program: Program) -> None:
        steps = program.steps()
        self._places = {step: place for place, step in enumerate(steps)}
        self.inputs = [step for step in steps if isinstance(step, Input)]
        self._readers = [
            partial(getattr(runtime, each.reader), key=each.column, **each.options)
            for each in self.inputs
        ]
        self._steps = [self._closure(s.of) for s in steps if isinstance(s, Named)]
        self._outputs = [*map(self._closure, program.outputs.values())]

    def read(self, record: Any) -> list[Any]:
        """Return the value of each of `inputs`."""
        return [read(record) for read in self._readers]

    def outputs(self, inputs: list[Any]) -> list[Any]:
        values = inputs.copy()
        for step in self._steps:
            values.append(step(values))
        return [output(values) for output in self._outputs]

    def _closure(self, node: Node) -> Step:
        match node:
            case Input() | Named():
                return operator.itemgetter(self._places[node])
            case Lookup(of, table, default):
                key = self._closure(of)
                return lambda values: table.get(key(values), default)
            case Curve(of, knots, heights):
                x = self._closure(of)
                return lambda values: runtime.curve(x(values), knots, heights)
            case Apply(name, arguments):
                return _applied(name, [*map(self._closure, arguments)])
        return lambda values: node


def _applied(name: str, arguments: list[Step]) -> Step:
    if name == "sum":
        return lambda values: sum([each(values) for each in arguments])
    function = _OPERATORS.get(name) or getattr(runtime, name)
    if len(arguments) == 2:  # by far the commonest
        left, right = arguments
        return lambda values: function(left(values), right(values))
    return lambda values: function(*[each(values) for each in arguments])
