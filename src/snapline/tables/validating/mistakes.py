"""Where a classifier goes wrong on held-out rows: which classes, and which rows."""

from bisect import bisect_right
from functools import partial

import numpy as np
from numpy.typing import NDArray

from snapline.models.scores.predictions import Predictions
from snapline.tables.columns import as_text
from snapline.tables.learning.problem import Problem
from snapline.tables.reading import Table
from snapline.tables.record import Confusion, Mistake

MOST = 20


def confusions(problem: Problem, held: Predictions) -> list[Confusion]:
    """List the commonest (actual, predicted) pairs among the wrong answers."""
    if not problem.probed or len(names := problem.target.names) < 3:
        return []
    pairs = np.column_stack([held.y, held.predicted])[held.y != held.predicted]
    pairs, counts = np.unique(pairs, axis=0, return_counts=True)
    totals = np.bincount(held.y).tolist()
    return [
        Confusion(names[actual], names[predicted], int(counts[i]), totals[actual])
        for i in np.argsort(-counts, kind="stable")[:MOST]
        for actual, predicted in [pairs[i]]
    ]


def confident_mistakes(
    problem: Problem, rows: NDArray[np.intp], held: Predictions
) -> list[Mistake]:
    """List the wrong answers that were given the highest probability."""
    if not problem.probed or held.probability is None:
        return []
    table, names = problem.table, problem.target.names
    wrong = np.flatnonzero(held.y != held.predicted)
    sureness = held.probability[wrong, held.predicted[wrong]]
    in_table = problem.data.sample.positions[rows]
    texts = [] if table.cells is None else problem.probed
    found = []
    for i in np.argsort(-sureness, kind="stable")[:MOST]:
        row, actual, predicted = (
            int(each[wrong[i]]) for each in (in_table, held.y, held.predicted)
        )
        found.append(
            Mistake(
                table.where(row),
                " | ".join(_texts_in_row(table, texts, row)),
                names[actual],
                names[predicted],
                float(sureness[i]),
            )
        )
    return found


def _texts_in_row(table: Table, names: list[str], row: int) -> list[str]:
    """Return what one row holds in these columns, leaving out the empty ones."""
    piece = bisect_right(table.starts, row) - 1
    return table.parts.map(partial(_texts, names, row - table.starts[piece]))[piece]


def _texts(names: list[str], row: int, table: Table) -> list[str]:
    texts = (as_text(table.columns[name]) for name in names)
    return [text.levels[text.codes[row]] for text in texts if text.codes[row] >= 0]
