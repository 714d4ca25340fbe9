"""`snapline.fit`: from a table to a validated model."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from snapline.data.threads import serial_blas
from snapline.models.scores.predictions import Predictions
from snapline.progress import Progress, report
from snapline.tables.explaining.decisions import (
    column_uses,
    penalty_reason,
    validation_method,
    verdict,
)
from snapline.tables.explaining.mistakes import confident_mistakes, confusions
from snapline.tables.explaining.summary import ChosenPenalty, FitRecord, Score, finite
from snapline.tables.learning.complete import incomplete_columns
from snapline.tables.learning.design import Fitter
from snapline.tables.learning.effects import find_effects, origin
from snapline.tables.learning.problem import Problem
from snapline.tables.model import TableModel
from snapline.tables.options import Options
from snapline.tables.validating.leaks import find_leaks
from snapline.tables.validating.thresholds import ThresholdRule
from snapline.tables.validating.validation import Validator


def fit(data: Any, target: str | None = None, **options: Any) -> TableModel:
    """Fit and validate a linear model that predicts the column `target` of a table.

    `data` is a file, a glob or a folder of any size, a pandas, Polars or Dask frame, a
    folder of pictures, or stored embeddings. The options are those of `snapline fit`,
    and docs/tables.md lists them.

    >>> import pandas as pd
    >>> flats = pd.DataFrame({"area": [30, 45, 52, 64, 70, 85, 91, 99, 108, 120]})
    >>> flats["rent"] = 200 + 12 * flats["area"]
    >>> fit(flats, target="rent").predict(pd.DataFrame({"area": [100]})).round()
    array([1400.])
    """
    with Progress("Fitting"):
        report("reading the table")
        problem = Problem.of(data, Options(target=target, **options))
        report("validating")
        # BLAS threads spin after each small product, and slow the passes over the rows.
        with serial_blas:
            return _solved(problem)


def _solved(problem: Problem) -> TableModel:
    table, options, target = problem.table, problem.options, problem.target
    penalties, roles = problem.penalties, problem.recipe.roles
    validator = Validator(problem)
    design = Fitter(problem.training(problem.encoding), options.firth)
    design.rows.check()
    if options.penalty == "none" and not (problem.tall or incomplete_columns(problem)):
        design.fit(penalties, 0)  # refuses separated classes before validation starts

    choice = validator.choose(problem.folds.all)
    rows, held_out, baseline = validator.validate()
    design.guess = validator.guess(choice.step(True))
    findings = find_effects(problem, design)
    obstacle = design.unpenalised.obstacle if choice.needs_no_penalty else None
    if choice.needs_no_penalty and choice.penalty_does_no_harm and not obstacle:
        obstacle = design.unpenalised.fragility()
    step = choice.step(not obstacle)
    if obstacle:
        design.guess = validator.guess(step)
    if (
        obstacle
        and findings.effects
        and design.unpenalised.is_separated
        and not penalties.steps[step]
    ):
        line = design.slightly_ridged()  # a flag of missing values separates
    else:
        line = design.fit(penalties, step)
    batches = problem.folds.batch[rows]
    scores = _scores(held_out, baseline, batches, problem.rule)
    tried = [*zip(design.strengths(penalties), choice.losses.tolist(), strict=False)]

    summary = FitRecord(
        source=table.name,
        rows_read=problem.rows_read,
        rows_used=problem.statistics.count,
        class_rows=problem.class_rows,
        leaks=find_leaks(problem.columns, roles, target, problem.y),
        notes=[
            *verdict(*held_out.gain_over(baseline, batches), scores),
            *problem.notes,
            *findings.notes,
        ],
        columns=column_uses(problem),
        penalty=ChosenPenalty(
            kind=penalties.kind if line.strength else "none",
            strength=line.strength,
            reason=penalty_reason(problem, line.strength, obstacle, tried[-1][0]),
            tried=tried[:-1] if obstacle else tried,
        ),
        threshold_reason=problem.rule.describe(),
        costs=problem.rule.costs,
        validation=validation_method(problem, len(rows)),
        scores=scores,
        term_spreads=design.rows.spreads().tolist(),
        effects=findings.effects,
        effects_origin=origin(problem, findings, line.strength),
        confusions=confusions(problem, held_out),
    )
    layout, needed = table.layout(), {*roles, target.column, *target.offset_columns}
    needed |= {*filter(None, [options.weight, options.frequency])}
    layout["columns"] = {k: v for k, v in layout["columns"].items() if k in needed}
    return TableModel(
        target=target,
        weight=options.weight,
        frequency=options.frequency,
        layout=layout,
        encoding=problem.encoding,
        term_names=design.terms,
        coef=line.coef,
        intercept=line.intercept,
        threshold=choice.thresholds[step],
        summary=summary,
        held_out=_to_plot(problem, rows, held_out),
        mistakes=confident_mistakes(problem, rows, held_out),
    )


def _to_plot(problem: Problem, rows: NDArray, held_out: Predictions) -> Predictions:
    """Plots count rows equally, so they leave out a sample's extra rare rows."""
    if problem.tall is None:
        return held_out
    even = problem.tall.is_even[rows]
    return replace(held_out, **{k: v[even] for k, v in held_out.arrays().items()})


def _scores(
    model: Predictions, baseline: Predictions, batches: NDArray, rule: ThresholdRule
) -> dict[str, Score]:
    errors = model.standard_errors(batches, rule.costs)
    # A constant ranks nothing, though it differs a little from fold to fold.
    base = baseline.scores(rule.costs) | {"roc_auc": 0.5}
    if baseline.probability is not None:  # whatever the threshold, the best to be had
        commonest = replace(baseline, predicted=baseline.probability.argmax(axis=1))
        base["accuracy"] = commonest.scores()["accuracy"]
    return {
        name: Score(finite(value), finite(errors[name]), finite(base[name]))
        for name, value in model.scores(rule.costs).items()
    }
