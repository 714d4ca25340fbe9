"""What a fitted model does with one piece of a table, wherever that lies."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np

from snapline import progress
from snapline.data import budget
from snapline.data.parts import Parts
from snapline.data.source import add
from snapline.models.scores.predictions import Predictions, answers_of
from snapline.models.scores.totals import Totals
from snapline.tables.columns import (
    Columns,
    Floats,
    as_text,
    excerpt_of,
    is_missing,
    take_all,
)
from snapline.tables.drift.comparison import FEWEST_ROWS
from snapline.tables.drift.tallies import Tallies, tally
from snapline.tables.fitted import FittedTable
from snapline.tables.inputs import contents
from snapline.tables.reading import Table
from snapline.tables.reading.pieces import Where
from snapline.tables.rows.examples import (
    Examples,
    Meaning,
    checked_numbers,
    missing_class_notes,
)
from snapline.tables.terms.features import linear_scores
from snapline.tables.terms.fixed_effects import add_up
from snapline.tables.terms.remarks import Remarks
from snapline.tables.terms.strict_encoders import missing_count
from snapline.tables.terms.vector_encoders import EmbeddingEncoder, NgramEncoder

T = TypeVar("T")
BLOCK_CELLS = 2**20  # rows are encoded a block at a time, to stay in the cache
WATCHED_ROWS = 1000  # enough to show large drift, at no cost to speak of
_NGRAM_BYTES = 120  # for each letter, while they are counted


@dataclass(frozen=True)
class Predictor:
    """What a piece needs to be predicted. It is small enough to send to a worker."""

    model: FittedTable
    path: Any  # of the table, from which the paths of its pictures start
    block_bytes: int
    watched: float = field(default=0.0, kw_only=True)  # the share checked for drift

    @classmethod
    def of(cls, model: FittedTable, data: Any) -> Self:
        path = data if isinstance(data, str | os.PathLike) else None
        return cls(
            replace(model, held_out=None, mistakes=[], tested=None),
            path,
            budget.held_bytes(),
        )

    @property
    def optional_columns(self) -> list[str]:
        """Those that it reads if they are there, beside the model's own."""
        return [*filter(None, [self.model.frequency])]

    def watching(self, n_rows: int) -> Self:
        """Also tally a sample of a table of `n_rows`, for drift."""
        can_watch = self.model.profile is not None and n_rows >= FEWEST_ROWS
        return replace(self, watched=min(WATCHED_ROWS / n_rows, 1) if can_watch else 0)

    def answers(self, table: Table) -> tuple[Floats, Remarks]:
        """Return a number, or a row of probabilities, for each row."""
        answers, remarks = zip(
            *map(self._block_answers, self.blocks(table)), strict=True
        )
        return np.concatenate(answers), reduce(add, remarks)

    def totals(self, table: Table) -> tuple[int, Totals, Remarks]:
        """Return how many rows can be scored, and the sums behind their scores."""
        return reduce(add, map(self._block_totals, self.blocks(table)))

    def each(
        self, function: Callable[..., T], parts: Parts[Table], *others: Any
    ) -> Iterable[T]:
        """Apply `function` where the pieces are, or here if it needs a network."""
        progress.report("")
        if any(isinstance(c, EmbeddingEncoder) for c in self.model.encoding.columns):
            return map(function, parts, *others)  # it takes every core as it is
        return parts.map(function, *others)

    def prepared(self, table: Table) -> Table:
        table = contents.for_prediction(table, self.model.encoding, self.path)
        return self.model.formula.applied(table) if self.model.formula else table

    def _block_answers(self, table: Table) -> tuple[Floats, Remarks]:
        model, table = self.model, self.prepared(table)
        columns: Columns = dict(table.columns)
        surprises = model.encoding.surprises(columns)
        for role in ("exposure", "offset"):
            if (name := getattr(model.target, role)) is None:
                continue
            if model.formula:  # which leaves an incomplete row without a prediction
                surprises.append(missing_count(name, columns[name]))
            checked_numbers(
                table, name, role, not model.formula or ~is_missing(columns[name])
            )
        effects, unseen = add_up(model.absorbed, columns)
        answers = answers_for(model, columns, table.n_rows, effects)
        tallies = self._tallies(columns, answers)
        return answers, Remarks(table.notes, surprises + unseen, tallies)

    def _block_totals(self, table: Table) -> tuple[int, Totals, Remarks]:
        model, target = self.model, self.model.target.column
        table = self.prepared(table)
        notes = table.notes + missing_class_notes(table, target)
        counts = {"weight": model.weight, "frequency": model.frequency}
        for role, name in counts.items():
            if name is not None and name not in table.columns:
                notes.append(f"There is no {role} `{name}`, so rows count equally.")
                counts[role] = None
        meaning = Meaning(
            target,
            counts["weight"],
            counts["frequency"],
            model.target.exposure,
            model.target.offset,
            family=None if model.classes else model.target.family,
            required=[n for n in model.formula.columns if n in table.columns]
            if model.formula
            else (),
        )
        examples, left_out = Examples.of(meaning, table)
        surprises = model.encoding.surprises(examples.columns)
        effects, unseen = add_up(model.absorbed, examples.columns)
        answers = answers_for(model, examples.columns, len(examples.weights), effects)
        tallies = self._tallies(examples.columns, answers)
        if model.formula:  # which has no answer for an unseen level
            is_known = ~np.isnan(answers if answers.ndim == 1 else answers[:, 0])
            examples, answers = examples.where(is_known), answers[is_known]
        y = model.target.unlogged(model.target.encode(examples.columns[target]))
        predictions = Predictions.of(
            y, examples.weights, answers, model.threshold, model.target.family
        )
        remarks = Remarks(notes, [*left_out, *surprises, *unseen], tallies)
        return examples.count(meaning.frequency), predictions.totals(), remarks

    def blocks(self, table: Table) -> Iterator[Table]:
        """Cut a piece further if its text is to be counted, which swells it."""
        counted = [
            c for c in self.model.encoding.columns if isinstance(c, NgramEncoder)
        ]
        texts = (as_text(table.columns[each.column]).levels for each in counted)
        size = _NGRAM_BYTES * sum(len(text) for levels in texts for text in levels)
        n_blocks = min(size // self.block_bytes + 1, table.n_rows)
        if n_blocks <= 1:
            yield table
            return
        for rows in np.array_split(np.arange(table.n_rows), n_blocks):
            columns: Any = excerpt_of({**table.columns}, rows)
            where = Where([-int(rows[0])], [table.where])
            yield replace(table, n_rows=len(rows), columns=columns, where=where)

    def _tallies(self, columns: Columns, answers: Floats) -> Tallies:
        return tally(self.model, columns, answers, self.watched) if self.watched else ()


def answers_for(
    model: FittedTable, columns: Columns, n_rows: int, effects: Floats | None
) -> Floats:
    """Return a number, or probabilities, for rows with these fixed `effects`."""
    encoding = model.encoding
    scores = np.empty((n_rows, len(model.coef)))
    width = len(encoding.terms)
    # Each block looks up every level, so it has at least as many rows as terms.
    size = max(BLOCK_CELLS // width, len(model.term_names))
    for start in range(0, n_rows, size):
        rows = slice(start, start + size)
        features = encoding.features(take_all(columns, rows))
        scores[rows] = linear_scores(features, model.coef, model.intercept)
    if effects is not None:
        scores += effects[:, None]
    answers = answers_of(model.target.family, scores, model.target.offsets(columns))
    return model.target.unlogged(answers, are_fitted=True)
