"""Split a model's score into parts: one for each column, or columns in a joint term."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from snapline.tables.columns import Columns, Floats, as_numbers
from snapline.tables.fitted import FittedTable
from snapline.tables.terms.features import linear_scores
from snapline.tables.terms.fixed_effects import FixedEffect
from snapline.tables.terms.tree import Term


@dataclass
class Part:
    """All in a score that reads exactly the same columns."""

    terms: list[Term] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)  # of their coefficients
    effects: list[FixedEffect] = field(default_factory=list)
    offsets: list[tuple[str, bool]] = field(default_factory=list)  # and if it is logged

    @np.errstate(divide="ignore")
    def scores(self, model: FittedTable, columns: Columns, n_rows: int) -> Floats:
        """Return its share of each row's scores."""
        scores = np.zeros((n_rows, len(model.coef)))
        if self.positions:
            encoders = model.encoding.encoders
            features = [term.evaluate(encoders, columns) for term in self.terms]
            coef = model.coef[:, self.positions]
            scores = linear_scores(features, coef, np.zeros(len(coef)))
        for effect in self.effects:
            scores += effect.look_up(columns, 0.0)[0][:, None]
        for name, is_logged in self.offsets:
            values = as_numbers(columns[name])[:, None]
            scores += np.log(values) if is_logged else values
        return scores


def parts_of(model: FittedTable) -> dict[tuple[str, ...], Part]:
    """Return the parts, by the columns that they read."""
    parts: dict[tuple[str, ...], Part] = defaultdict(Part)
    place = {name: j for j, name in enumerate(model.needed_columns)}

    def part(names: list[str]) -> Part:
        return parts[*sorted({*names}, key=place.__getitem__),]

    encoders, terms, target = (
        model.encoding.encoders,
        model.encoding.terms,
        model.target,
    )
    ends = [0, *accumulate(len(term.names(encoders)) for term in terms)]
    for term, start, stop in zip(terms, ends, ends[1:], strict=False):
        if names := [*term.leaves()]:
            part(names).terms.append(term)
            part(names).positions += range(start, stop)
    for effect in model.absorbed:
        part(effect.columns).effects.append(effect)
    for name, is_logged in (target.exposure, True), (target.offset, False):
        if name is not None:
            part(model.sources([name])).offsets.append((name, is_logged))
    return dict(parts)
