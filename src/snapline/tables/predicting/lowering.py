"""A table model as a program, which scores one record and is what exports write."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from snapline.export import links
from snapline.export.program import (
    Curve,
    Lookup,
    Named,
    Node,
    Program,
    apply,
    times,
    total,
)
from snapline.models.scores.predictions import LARGEST_LOG
from snapline.tables.fitted import FittedTable
from snapline.tables.predicting.program_inputs import ProgramInputs
from snapline.tables.terms import expressions, tree
from snapline.tables.terms.encoders import FilledEncoder, LevelEncoder, RankEncoder
from snapline.tables.terms.fixed_effects import FixedEffect
from snapline.tables.terms.strict_encoders import (
    StrictDateEncoder,
    StrictLevelEncoder,
    StrictNumberEncoder,
)


class Basis(NamedTuple):
    """One row of a term's columns, of which only a few are not zero.

    Each entry is a code and a value. Code i stands for column `columns[i]`, or for
    none if that is -1. A term with a single column has the code None.
    """

    entries: list[tuple[Node | None, Node]]
    columns: NDArray[np.intp]

    @classmethod
    def single(cls, value: Node) -> "Basis":
        return cls([(None, value)], np.zeros(1, np.intp))

    @property
    def width(self) -> int:
        return int(self.columns.max()) + 1

    def times(self, other: "Basis") -> "Basis":
        """Multiply each column by each of the other's, which vary fastest."""

        def code(mine: Node | None, theirs: Node | None) -> Node | None:
            if mine is None or theirs is None:
                return theirs if mine is None else mine
            return Named("cell", apply("+", times(mine, len(other.columns)), theirs))

        entries = [
            (code(mine, theirs), times(x, y))
            for mine, x in self.entries
            for theirs, y in other.entries
        ]
        columns = np.add.outer(self.columns * other.width, other.columns)
        columns[np.logical_or.outer(self.columns < 0, other.columns < 0)] = -1
        return Basis(entries, columns.ravel())

    def weighted(self, coef: NDArray) -> list[Node]:
        """Return what adds up to the term's part of a score."""
        weights = np.append(coef, 0.0)[self.columns].tolist()
        return [times(_picked(code, weights), value) for code, value in self.entries]


def _picked(code: Node | None, weights: list[float]) -> Node:
    match code:
        case None:
            return weights[0]
        case Named(_, Lookup(of, codes, other)):  # go straight from level to weight
            by_code: dict[Any, float] = dict(enumerate(weights))
            table = {level: by_code.get(k, math.nan) for level, k in codes.items()}
            return Lookup(of, table, by_code.get(other, math.nan))
    return Lookup(code, dict(enumerate(weights)))


class Lowering:
    """`unseen_effect` is the fixed effect of a level that the fit did not see."""

    def __init__(self, model: FittedTable, unseen_effect: float = 0.0) -> None:
        self.model, self.unseen_effect = model, unseen_effect
        self.inputs, self.encoders = ProgramInputs(model), model.encoding.encoders
        self._values: dict[Any, Node] = {}  # so that each is computed once
        self._bases: dict[Any, Basis] = {}

    def program(self) -> Program:
        model, target, family = self.model, self.model.target, self.model.target.family
        scores = self._scores()
        if not model.classes:
            return Program({"prediction": self._mean(*scores)})
        chances = links.probabilities(family, scores)
        if model.threshold is None:
            chosen = apply("argmax", *chances)
        else:
            chosen = apply("is_at_least", chances[1], model.threshold)
        return links.classifier(model.classes, target.names, chosen, chances)

    def _scores(self) -> list[Node]:
        model, target = self.model, self.model.target
        sums: list[list[Node]] = [[each] for each in model.intercept.tolist()]
        start = 0
        for term in model.encoding.terms:
            span = slice(start, start := start + len(term.names(self.encoders)))
            weighted = self._weighting(term)
            for parts, coef in zip(sums, model.coef[:, span], strict=True):
                parts += weighted(coef)
        shared = [part for each in model.absorbed for part in self._effect(each)]
        if target.offset is not None:
            shared.append(self._offset(target.offset))
        if target.exposure is not None:
            shared.append(apply("fill", apply("log", self._offset(target.exposure)), 0))
        names = [f"score {name}" for name in target.names] if sums[1:] else ["score"]
        return [Named(n, total(s + shared)) for n, s in zip(names, sums, strict=True)]

    def _mean(self, score: Node) -> Node:
        target = self.model.target
        if target.has_log_link:
            score = apply("clip", score, -LARGEST_LOG, LARGEST_LOG)
        mean = links.mean(target.family, score)
        if target.exposure is not None:  # of 0 gives 0, and a negative one nothing
            root = apply("sqrt", self._offset(target.exposure))
            mean = times(mean, apply("is_below", 0.0, root))
        if target.log_shift is not None:
            mean = times(target.smearing, apply("exp", mean))
            mean = apply("-", mean, target.log_shift) if target.log_shift else mean
        return mean

    def _weighting(self, term: tree.Term) -> Callable[[NDArray], list[Node]]:
        """A spline on its own reads best as one curve."""
        if not isinstance(term, tree.Spline):
            return self._basis(term).weighted
        x, edges = self._argument(term), term.edges
        return lambda coef: [Curve(x, edges, (*np.resize(coef, len(edges)).tolist(),))]

    def _argument(self, term: tree.Spline) -> Node:
        x = self._number(term.of)
        return apply("modulo", x, term.period) if term.period else x

    def _hats(self, term: tree.Spline) -> Basis:
        """A row lies between two knots. Under a period, the last one is the first."""
        name, last = term.of.names(self.encoders)[0], len(term.edges) - 1
        if (key := (name, term.knots, term.period)) not in self._bases:
            positions = (*map(float, range(last + 1)),)
            place = Named(
                f"{name} place", Curve(self._argument(term), term.edges, positions)
            )
            below = Named(
                f"{name} knot", apply("floor", apply("clip", place, 0, last - 1))
            )
            share = Named(f"{name} share", apply("-", place, below))
            entries: Any = [
                (below, apply("-", 1, share)),
                (apply("+", below, 1), share),
            ]
            self._bases[key] = Basis(entries, np.arange(last + 1) % len(term.knots))
        return self._bases[key]

    def _basis(self, term: tree.Term) -> Basis:
        match term:
            case tree.Value(name) if isinstance(self.encoders[name], LevelEncoder):
                return self._levels(name, first=-1)
            case tree.AllLevels(name):
                return self._levels(name, first=0)
            case tree.Weekday(of):  # 1970 began on a Thursday
                day = apply("+", apply("floor", self._number(of)), 3.0)
                code = Named("weekday", apply("modulo", day, 7.0))
                return Basis([(code, 1.0)], np.arange(7) - 1)
            case tree.Spline():
                return self._hats(term)
            case tree.Interaction(factors):
                return reduce(Basis.times, map(self._basis, factors[::-1]))
            case tree.Product(factors):
                return reduce(Basis.times, map(self._basis, factors))
        return Basis.single(self._number(term))

    def _number(self, term: tree.Term) -> Node:
        match term:
            case tree.Value(name):
                return self._value(name)
            case tree.IsMissing(name):
                return apply("is_missing", self._unfilled(name))
            case tree.Shift(of, origin):
                return apply("-", self._number(of), origin)
            case tree.Power(of, exponent):
                return apply("power", self._number(of), float(exponent))
            case tree.Not(of):
                return apply("-", 1.0, self._number(of))
            case tree.Years(of, since):
                days = apply("-", self._number(of), since)
                return apply("divide", days, tree.DAYS_A_YEAR)
            case tree.Wave(of, shape, "day"):
                return apply(shape, self._number(of))
            case tree.Wave(of, shape, "year"):
                return apply(shape, apply("divide", self._number(of), tree.DAYS_A_YEAR))
            case tree.Orthogonal():
                return self._orthogonal(term)
            case tree.Computed(name, of):
                return self._computed(name, of)
            case tree.Zero():
                return 0.0
            case tree.Product(factors):
                return reduce(times, map(self._number, factors))
        raise ValueError(f"The term `{term.names(self.encoders)[0]}` has no export.")

    def _levels(self, name: str, first: int) -> Basis:
        """`first` is the column of the first level."""
        encoder = self.encoders[name]
        assert isinstance(encoder, LevelEncoder)
        codes: dict[Any, float] = {each: k for k, each in enumerate(encoder.levels)}
        other = len(codes) if encoder.pooled else codes[encoder.commonest]
        other = math.nan if isinstance(encoder, StrictLevelEncoder) else other
        if name not in self._values:
            self._values[name] = Named(
                f"{name} code", self._look_up(name, codes, other)
            )
        columns = np.arange(len(codes) + bool(encoder.pooled)) + first
        return Basis([(self._values[name], 1.0)], columns)

    def _look_up(self, name: str, table: dict[Any, float], default: float) -> Node:
        return self.inputs.look_up(self.inputs.of(self.encoders[name]), table, default)

    def _unfilled(self, name: str) -> Node:
        if isinstance(encoder := self.encoders[name], RankEncoder):
            ranks: dict[Any, float] = {k: float(i) for i, k in enumerate(encoder.order)}
            rank = Named(f"{name} rank", self._look_up(name, ranks, math.nan))
            return self._values.setdefault(("rank", name), rank)
        return self.inputs.of(encoder)

    def _value(self, name: str) -> Node:
        encoder = self.encoders[name]
        if not isinstance(encoder, FilledEncoder):
            kind = encoder.__struct_config__.tag
            what = {"embedding": "an embedding", "ngrams": "n-grams"}.get(str(kind))
            raise ValueError(
                f"`{name}` cannot be exported: the model uses it as "
                f"{what or 'a sparse vector'}. Fit a model without it, or predict "
                "with snapline."
            )
        if isinstance(encoder, StrictNumberEncoder | StrictDateEncoder):
            return self._unfilled(name)
        filled = apply("fill", self._unfilled(name), encoder.fill)
        return self._values.setdefault(name, Named(f"{name} filled", filled))

    def _offset(self, name: str) -> Node:
        derived = self.model.formula.derived if self.model.formula else {}
        return self._computed(name, derived.get(name, expressions.Amount(name)))

    def _computed(self, name: str, expression: expressions.Expression) -> Node:
        if isinstance(expression, expressions.Amount):
            return self._calculation(expression)
        return Named(name, apply("finite", self._calculation(expression)))

    def _calculation(self, node: expressions.Expression) -> Node:
        match node:
            case expressions.Amount(name):
                return self.inputs.number(name)
            case expressions.Constant(value):
                return float(value)
            case expressions.Call(function, of):
                return apply(function.replace("abs", "absolute"), self._calculation(of))
        return _arithmetic(node.operator, *map(self._calculation, node.arguments))

    def _orthogonal(self, term: tree.Orthogonal) -> Node:
        x = self._computed(f"{term.name} argument", term.of)
        before: Node = 0.0
        current: Node = 1 / term.norms[0]
        for k, centre in enumerate(term.centres):
            step = times(apply("-", x, centre), current)
            step = apply("-", step, times(term.norms[k], before))
            name = f"{term.name} {k + 1}"
            before, current = (
                current,
                Named(name, apply("divide", step, term.norms[k + 1])),
            )
        return current

    def _effect(self, effect: FixedEffect) -> list[Node]:
        """A missing number would pass for an unseen one, so 0 times it is added."""
        sources = [self.inputs.level(name, "spaced") for name in effect.columns]
        parts = [times(0.0, each) for each in sources if each.reader != "level"]
        values = [math.nan if each is None else each for each in effect.effects]
        if len(sources) == 1:
            table = dict(zip(effect.levels[0], values, strict=True)) | {None: math.nan}
            return [*parts, self.inputs.look_up(sources[0], table, self.unseen_effect)]
        cell, cells = self._cell(sources, effect.levels)
        table = dict(zip(cells, values, strict=True))
        return [*parts, times(0.0, cell), Lookup(cell, table, self.unseen_effect)]

    def _cell(
        self, sources: list[Any], levels: Sequence[list[Any]]
    ) -> tuple[Node, list]:
        """Number the combinations of levels: a record's, and the listed ones."""
        parts, cells, unit = [], [0] * len(levels[0]), 1
        for source, own in zip(sources, levels, strict=True):
            codes = {each: unit * k for k, each in enumerate(dict.fromkeys(own), 1)}
            parts.append(self.inputs.look_up(source, codes | {None: math.nan}, 0))
            cells = [cell + codes[each] for cell, each in zip(cells, own, strict=True)]
            unit *= len(codes) + 1
        return Named("cell", total(parts)), cells


def _arithmetic(operator: str, x: Node, y: Node) -> Node:
    if operator == "!=":
        return apply("-", 1.0, apply("is_equal", x, y))
    if operator in (">", "<="):
        x, y = y, x
    names = {"/": "divide", "**": "power", "==": "is_equal"}
    names |= {
        "<": "is_below",
        ">": "is_below",
        ">=": "is_at_least",
        "<=": "is_at_least",
    }
    return apply(names.get(operator, operator), x, y)
