"""Average marginal effects of columns, through all the terms that read them."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from msgspec import structs

from snapline import progress
from snapline.data.source import add
from snapline.families import Location
from snapline.models.inference.marginal import Margins, marginal_terms
from snapline.tables.columns import Column, Columns, Floats, is_missing, take_all
from snapline.tables.fitted import FittedTable, effects_family
from snapline.tables.inferring.rows import are_complete
from snapline.tables.inputs.new_rows import read_rows
from snapline.tables.predicting.predictor import BLOCK_CELLS, Predictor
from snapline.tables.reading import Numbers, ReadOptions, Table, Text
from snapline.tables.rows.examples import checked_numbers
from snapline.tables.terms import tree
from snapline.tables.terms.encoders import (
    DateEncoder,
    FilledEncoder,
    LevelEncoder,
    RankEncoder,
)
from snapline.tables.terms.encoding import Encoding
from snapline.tables.terms.expressions import Amount, Call, Expression
from snapline.tables.terms.features import design_matrix, spans
from snapline.tables.terms.fixed_effects import add_up
from snapline.tables.terms.slopes import expression_slope, is_comparison, slope
from snapline.tables.tested import FittedData, Tested
from snapline.tables.words import counted

Model = TypeVar("Model", bound=FittedTable)


@dataclass(frozen=True)
class _Variable:
    """A column with a slope, or with `settings`: the first, and one for each name."""

    column: str
    names: list[str]
    usual: float | str | None  # any value that it may have
    settings: Sequence[float | str | None] = ()
    unit: float = 1.0

    def set_to(self, setting: Any, n_rows: int) -> Column:
        if isinstance(setting, float):
            return Numbers(np.full(n_rows, setting))
        codes = np.full(n_rows, -(setting is None), np.int32)
        return Text(codes, [] if setting is None else [setting])


def marginal_effects(
    model: FittedTable, data: Any, level: float, reading: ReadOptions
) -> list[dict[str, Any]]:
    assert model.tested
    averager = _Averager.of(model, data)
    if not averager.variables:
        return []
    if not _needs_rows(model):
        encoding = model.tested.encoding
        variables = (_variable(encoding, name) for name in encoding.encoders)
        columns = {each.column: each.set_to(each.usual, 1) for each in variables}
        averages = averager.sums(columns, np.ones(1), None)
    else:
        averages = _over_rows(model, averager, data, reading)
    # Fixed effects move a score as the intercept does, but have no known covariance.
    if model.absorbed and np.nan_to_num(averages[..., 1]).any():
        averages[..., 1:] = np.nan
        warnings.warn(
            "These marginal effects depend on the fixed effects, which have no "
            "standard errors, so they have none. Read the terms, or make the levels "
            "terms with C().",
            stacklevel=6,
        )
    names = [name for each in averager.variables for name in each.names]
    return marginal_terms(model.tested.estimates, averages, names, model.classes, level)


def remembering(model: Model, data: Any, reading: ReadOptions) -> Model:
    """Let a fresh model find its rows again, if its marginal effects need them."""
    if model.tested is None or not _needs_rows(model):
        return model
    source = FittedData.of(data, reading)
    return replace(model, tested=replace(model.tested, source=source))


def _needs_rows(model: FittedTable) -> bool:
    """Whether the effects differ between rows."""
    assert model.tested
    terms, plain = model.tested.encoding.terms, tree.Value | tree.AllLevels
    is_linear = all(isinstance(term, plain) for term in terms)
    in_offsets = {name for each in _offset_parts(model) for name in each.leaves()}
    is_linear &= in_offsets.isdisjoint(model.tested.encoding.encoders)
    family = model.target.family
    return not (is_linear and (family.is_quadratic or isinstance(family, Location)))


def _offset_parts(model: FittedTable) -> Iterator[Expression]:
    """Yield what adds up to the offset, which may read a column that has terms too."""
    derived = model.formula.derived if model.formula else {}
    if (name := model.target.offset) is not None:
        yield derived.get(name, Amount(name))
    if (name := model.target.exposure) is not None:
        yield Call("log", Amount(name))


def _over_rows(
    model: FittedTable, averager: "_Averager", data: Any, reading: ReadOptions
) -> Floats:
    assert model.tested
    if is_own := data is None:
        if (source := model.tested.source) is None:
            raise ValueError(
                "Marginal effects are averaged over rows, and a saved model keeps "
                "none. Give the data."
            )
        if source.has_changed:
            raise ValueError(
                "The model's file has changed since the fit. Give the data."
            )
        data, reading = source.data, source.reading
        required = model.formula.columns if model.formula else [model.target.column]
        averager = replace(averager, required=required)
    counts = [name for name in (model.weight, model.frequency) if name is not None]
    with progress.Progress("Averaging"):
        table = read_rows(
            model, data, reading, is_own, also=[*averager.required, *counts]
        )
        sums = averager.each(averager.piece_sums, table.parts)
        total, weight, count, lost = reduce(add, sums)
    if is_own and count != model.effects.rows:
        raise ValueError(
            f"The fit had {model.effects.rows:,} rows, and {table.name} now "
            f"gives {count:,.0f}. Give the data."
        )
    if not count:
        raise ValueError(f"No row of {table.name} is complete.")
    notes = [
        f"There is no `{name}`, so rows count equally."
        for name in counts
        if name not in table.columns
    ]
    if lost and not is_own:
        why = "with a missing value or an unseen level"
        notes.append(f"The averages leave out {counted(lost, 'row')} {why}.")
    for note in notes:
        warnings.warn(note, stacklevel=7)
    return total / weight


@dataclass(frozen=True)
class _Averager(Predictor):
    """Sums the effects over a piece. A row must have each of `required` to count."""

    tested: Tested
    variables: list[_Variable]
    switches: dict[str, Expression]
    required: list[str]

    @classmethod
    def of(cls, model: FittedTable, data: Any) -> "_Averager":
        assert model.tested
        encoding = model.tested.encoding
        switches: dict[str, Expression] = {}
        terms = [_with_switches(term, switches) for term in encoding.terms]
        read = dict.fromkeys(name for term in terms for name in term.leaves())
        variables = [
            _Variable(name, [name], 0.0, [0.0, 1.0])
            if name in switches
            else _variable(encoding, name)
            for name in read
        ]
        tested = Tested(model.tested.estimates, structs.replace(encoding, terms=terms))
        plain = Predictor.of(model, data)
        return cls(
            plain.model, plain.path, plain.block_bytes, tested, variables, switches, []
        )

    def piece_sums(self, table: Table) -> tuple[Any, float, float, int]:
        """Return the sums, the weight, and the numbers of rows used and incomplete."""
        model, table = self.model, self.prepared(table)
        columns: Columns = dict(table.columns)
        used = are_complete(self.tested.encoding, columns, table.n_rows)
        for name in [*self.required, *model.target.offset_columns]:
            used &= ~is_missing(columns[name])
        offsets = self._offsets(columns, table.n_rows)
        if model.absorbed:
            used &= ~np.isnan(offsets)
        lost = int(np.count_nonzero(~used))
        exposure, weight, frequency = (
            checked_numbers(table, name, role, used)
            if name in table.columns and name is not None
            else np.ones(table.n_rows)
            for role, name in [
                ("exposure", model.target.exposure),
                ("weight", model.weight),
                ("frequency", model.frequency),
            ]
        )
        weights = weight * frequency
        rows = np.flatnonzero(used & (weights > 0) & (exposure > 0))
        size = max(
            BLOCK_CELLS // (len(self.tested.encoding.terms) + len(model.coef) ** 2), 256
        )
        total: Any = 0.0
        for start, stop in pairwise([*range(0, len(rows), size), len(rows)]):
            block = take_all(columns, own := rows[start:stop])
            block |= {k: Numbers(v.numbers(block)) for k, v in self.switches.items()}
            total += self.sums(block, weights[own], offsets[own])
        return total, weights[rows].sum(), frequency[rows].sum(), lost

    @np.errstate(invalid="ignore")
    def _offsets(self, columns: Columns, n_rows: int) -> Floats:
        """Return what the estimates leave out of each score. NaN is an unseen level."""
        model, offsets = self.model, self.model.target.offsets(columns)
        total = np.zeros(n_rows) if offsets is None else offsets
        if (effects := add_up(model.absorbed, columns, np.nan)[0]) is None:
            return total
        return total + effects + model.intercept - self.tested.estimates.theta[0, 0]

    @np.errstate(all="ignore")
    def sums(self, columns: Columns, weights: Floats, offset: Floats | None) -> Floats:
        encoding = self.tested.encoding
        encoders, features = encoding.encoders, encoding.features(columns)
        X, family = design_matrix(features), effects_family(self.model)
        # A spline's heights are not listed either, but they do have estimates.
        coef = self.tested.estimates.theta[:, 1:]
        omitted = [j for j in self.model.effects.omitted if not coef[:, j].any()]
        margins = Margins(self.tested.estimates, family, X, weights, offset, omitted)
        found = []
        for variable in self.variables:
            name = variable.column
            own = [i for i, term in enumerate(encoding.terms) if name in term.leaves()]
            terms = [encoding.terms[i] for i in own]
            places = np.r_[tuple(spans(features)[i] for i in own)]
            if variable.settings:
                settings = self._settings(variable, terms, columns, len(weights))
                found += margins.changes(places, settings)
            else:
                slopes = design_matrix(
                    [slope(t, name, encoders, columns) for t in terms]
                )
                offsets = _offset_parts(self.model)
                extra = sum(expression_slope(each, name, columns) for each in offsets)
                found.append(variable.unit * margins.slope(places, slopes, extra))
        return np.array(found)

    def _settings(
        self, variable: _Variable, terms: list[tree.Term], columns: Columns, n_rows: int
    ) -> Iterator[Any]:
        encoders = self.tested.encoding.encoders
        for setting in variable.settings:
            changed = columns | {variable.column: variable.set_to(setting, n_rows)}
            yield design_matrix([term.evaluate(encoders, changed) for term in terms])


def _variable(encoding: Encoding, name: str) -> _Variable:
    encoder = encoding.encoders[name]
    if isinstance(encoder, LevelEncoder):
        levels = [*encoder.levels, *encoder.pooled[:1]]
        return _Variable(name, encoder.names, levels[0], levels)
    if not isinstance(encoder, FilledEncoder):
        raise ValueError(f"`{name}` is many numbers, and has no one marginal effect.")
    if isinstance(encoder, RankEncoder):
        return _Variable(name, [name], encoder.order[0])
    if encoder.flag_missing:  # a box that is ticked or left blank
        return _Variable(name, [f"{name} is missing"], np.nan, [encoder.fill, np.nan])
    if isinstance(encoder, DateEncoder):
        return _Variable(name, [f"{name} (years)"], 0.0, unit=tree.DAYS_A_YEAR)
    return _Variable(name, [name], 0.0)


def _with_switches(term: tree.Term, switches: dict[str, Expression]) -> tree.Term:
    """A comparison has no slope, so make it a column, to switch on and off."""
    if isinstance(term, tree.Product):
        return structs.replace(term, of=[_with_switches(f, switches) for f in term.of])
    if isinstance(term, tree.Not):
        return tree.Not(_with_switches(term.of, switches))
    if type(term) is tree.Computed and is_comparison(term.of):
        switches[term.name] = term.of
        return tree.Computed(term.name, Amount(term.name))
    return term
