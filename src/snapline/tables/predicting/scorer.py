"""Predict a few ordinary records without building a table, which takes far longer.

Whatever would get a warning or an error, or is spelt in an unusual way, is left to the
reader of tables. So this affects only the speed.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from snapline.export.closures import Runner
from snapline.export.program import Input
from snapline.export.runtime import matched
from snapline.tables.columns import Floats
from snapline.tables.fitted import FittedTable
from snapline.tables.inputs.records import Record
from snapline.tables.inputs.truths import known_levels
from snapline.tables.predicting.lowering import Lowering
from snapline.tables.predicting.program_inputs import ProgramInputs
from snapline.tables.terms.encoders import FilledEncoder, LevelEncoder
from snapline.tables.terms.encoding import Encoder

_scorers: "WeakKeyDictionary[FittedTable, _Scorer | None]" = WeakKeyDictionary()


def quick_answers(model: FittedTable, records: Sequence[Record]) -> Floats | None:
    """Return a number or probabilities for each record, if all are ordinary."""
    if model not in _scorers:  # threads that race here build equal ones
        kinds = FilledEncoder | LevelEncoder
        is_plain = all(isinstance(each, kinds) for each in model.encoding.columns)
        _scorers[model] = _Scorer(model) if is_plain else None
    if (scorer := _scorers[model]) is None:
        return None
    answers = [*map(scorer.answer, records)]
    return None if None in answers else np.array(answers)


class _Scorer:
    def __init__(self, model: FittedTable) -> None:
        lowering = Lowering(model, unseen_effect=math.nan)
        self.runner, self.needed = Runner(lowering.program()), model.needed_columns
        self.has_classes = bool(model.classes)
        self.checks = [
            (place, check)
            for place, source in enumerate(self.runner.inputs)
            for check in _checks(
                lowering.inputs, source, lowering.encoders.get(source.column)
            )
        ]

    def answer(self, record: Record) -> Any:
        try:
            inputs = self.runner.read(matched(record, self.needed))
        except ValueError:
            return None
        if not all([is_usual(inputs[place]) for place, is_usual in self.checks]):
            return None
        prediction, *chances = self.runner.outputs(inputs)
        if self.has_classes:
            return chances if math.isfinite(sum(chances)) else None
        return prediction if math.isfinite(prediction) else None


def _checks(
    inputs: ProgramInputs, source: Input, encoder: Encoder | None
) -> list[Callable[[Any], bool]]:
    """Return the tests that a value passes if the reader would say nothing of it."""
    checks: list[Callable[[Any], bool]] = []
    if inputs.spellings[source.column].get("unit") == "%":  # 12 may mean 12%
        ends = (
            [encoder.low, encoder.high] if isinstance(encoder, FilledEncoder) else [1]
        )
        most = min(1, max(map(abs, ends)))
        checks.append(lambda x: not abs(x) > most)
    if encoder is None or source is not inputs.of(encoder):
        return checks
    if (levels := known_levels(encoder)) is not None:
        known = {*inputs.look_up(source, dict.fromkeys(levels), 0).table}
        return [*checks, lambda x: (x if x == x else None) in known]
    assert isinstance(encoder, FilledEncoder)
    (low, high), may_be_missing = encoder.usual_range, encoder.flag_missing
    return [*checks, lambda x: low <= x <= high or (x != x and may_be_missing)]
