"""`snapline.fit`: from a table to a validated model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec import structs
from numpy.typing import NDArray

from snapline.data.threads import Background, serial_blas
from snapline.errors import SeparationError
from snapline.models.fitting import Fit
from snapline.models.scores.predictions import Predictions
from snapline.progress import Progress, report
from snapline.tables.curves.check import curves_note
from snapline.tables.flags import public
from snapline.tables.inferring.marginal import remembering
from snapline.tables.learning.fits import (
    SLIGHT_RIDGE,
    Fitter,
    warn_of_stall,
)
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.problem import Problem
from snapline.tables.learning.smearing import smeared
from snapline.tables.learning.training import TrainingRows
from snapline.tables.learning.unpenalised import Unpenalised
from snapline.tables.model import TableModel
from snapline.tables.options import ROW_MEANINGS, Options
from snapline.tables.profiling import profiled
from snapline.tables.record import ChosenPenalty, FitRecord, Leak, Score, finite
from snapline.tables.terms.target import Target
from snapline.tables.validating import decisions
from snapline.tables.validating.effects import Findings, find_effects, origin
from snapline.tables.validating.leaks import find_leaks
from snapline.tables.validating.mistakes import confident_mistakes, confusions
from snapline.tables.validating.validation import Selection, Validator, threshold_for


@public()
def fit(
    data: Any,
    target: str | None = None,
    *,
    formula: str | None = None,
    task: str | None = None,
    loss: str = "auto",
    power: float | None = None,
    quantile: float | None = None,
    positive: Any = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    categorical: Sequence[str] = (),
    continuous: Sequence[str] = (),
    discrete: Sequence[str] = (),
    ordinal: Mapping[str, Sequence[Any]] | None = None,
    pool_below: int | None = None,
    degree: int = 1,
    interact: Sequence[Sequence[str]] = (),
    curves: bool = False,
    pairs: int | None = None,
    embed: Sequence[str] = (),
    ngrams: Sequence[str] = (),
    encoder: Any = None,
    labels: Any = None,
    weight: str | None = None,
    frequency: str | None = None,
    exposure: str | None = None,
    offset: str | None = None,
    errors: str | None = None,
    cluster: Sequence[str] = (),
    reference: Mapping[str, Any] | None = None,
    firth: bool = False,
    validate: bool | None = None,
    group: str | None = None,
    time: str | None = None,
    shuffle: bool = False,
    penalty: str = "auto",
    threshold: float | str | None = None,
    seed: int = 0,
    sheet: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Sequence[str] = (),
    not_missing: Sequence[str] = (),
    keep_totals: bool = False,
    first_index: int | None = None,
) -> TableModel:
    """Fit and validate a linear model that predicts the column `target` of a table.

    `data` is a file, a glob or a folder of any size, a pandas, Polars or Dask frame, a
    folder of pictures, or stored embeddings. A keyword that takes columns takes one
    name or a list. Each is also an option of `snapline fit`.

    - A `formula`, such as "log(wage) ~ school + C(region)", takes the place of `target`
      and of the keywords for columns. It is fitted as written, to the complete rows,
      and validated only with `validate=True`.
    - The target: `task` ("regression" or "classification"), the `positive` one of two
      classes, and the `loss`: "poisson" or "negative-binomial" for counts, "gamma" or
      "tweedie" (with its `power`) for costs, "ordinal" for a rating, "huber" to resist
      outliers, or "quantile" (with its `quantile`, by default the median).
    - Columns: `drop` or `keep` them, or declare them `categorical`, `continuous`,
      `discrete` or `ordinal` ({column: levels}). Levels with under `pool_below` rows
      are pooled. `degree` adds powers, and `interact` the products of pairs.
    - `curves` gives each numeric column a penalised spline, and adds up to `pairs`
      interactions (30) that it chooses. In a formula, write s(x).
    - Text and pictures: `embed` them with an `encoder`, or count `ngrams`. Stored
      embeddings have their target in `labels`.
    - What a row means: a sampling `weight`, a `frequency`, an `exposure`, an `offset`.
    - Effects: `errors` ("classical", or "HC0" to "HC3"), `cluster`, `reference`
      ({column: level}) and `firth`.
    - Validation: by `group`, by `time`, or `shuffle`, with a `seed`. It chooses the
      `penalty` ("auto", "none", "ridge", "lasso" or "elasticnet") and the `threshold`
      (0.3, "f1", "recall=0.9" or "cost=1,5").
    - Reading: `sheet` and the keywords after it say what a file leaves open.

    >>> import pandas as pd
    >>> flats = pd.DataFrame({"area": [30, 45, 52, 64, 70, 85, 91, 99, 108, 120]})
    >>> flats["rent"] = 200 + 12 * flats["area"]
    >>> fit(flats, target="rent").predict(pd.DataFrame({"area": [100]})).round()
    array([1400.])
    """
    given = {k: v for k, v in locals().items() if v is not None and k != "data"}
    with Progress("Fitting"):
        report("reading the table")
        problem = _problem(data, Options(**given))
        report("validating" if problem.options.validates else "fitting")
        # BLAS threads spin after each small product, and slow the passes over the rows.
        with serial_blas:
            model = profiled(_solved(problem), problem)
            return remembering(model, data, problem.options)


def _problem(data: Any, options: Options) -> Problem:
    if options.formula is None:
        return Problem.of(data, options)
    from snapline.tables.formula.problem import specified

    return specified(data, options)


def _solved(problem: Problem) -> TableModel:
    if problem.formula and problem.formula.absorbed:
        return _with_fixed_effects(problem)
    options, data = problem.options, problem.data
    if options.curves or (problem.formula and problem.formula.smooths):
        return _with_curves(problem)
    validator = Validator(problem)
    leaks = Background(_leaks, problem) if options.validates else None
    choice = validator.choose(data.folds.all)
    validated = validator.validate() if options.validates else None
    free = Unpenalised(data.whole, options.firth, validator.guess(choice.step))
    findings = find_effects(problem, free)
    if findings.aliased:
        rows = replace(data.whole, omitted=findings.aliased)
        findings = find_effects(problem, free := Unpenalised(rows, options.firth))
    estimate, step, penalty = _predictor(
        validator, choice, free, bool(findings.effects)
    )
    target = _fitted_target(data.whole, estimate)
    model = _assembled(problem, target, estimate, penalty, findings)
    model = replace(model, threshold=choice.thresholds.get(step))
    if not (validated and leaks):
        return model
    notes = [*model.record.notes, *curves_note(problem, estimate)]
    model = replace(model, record=structs.replace(model.record, notes=notes))
    return _with_validation(model, problem, leaks.result(), *validated)


def _leaks(problem: Problem) -> list[Leak]:
    columns, target = problem.data.sample.columns, problem.target
    y = target.encode(columns[target.column])
    return find_leaks(columns, problem.data.plan.roles, target, y)


def _with_fixed_effects(problem: Problem) -> TableModel:
    from snapline.tables.formula.absorbing import fit_absorbed

    found = fit_absorbed(problem)
    penalty = ChosenPenalty("none", 0.0, decisions.penalty_reason(problem, 0, None), [])
    model = _assembled(problem, found.target, found.estimate, penalty, found.findings)
    record = structs.replace(
        model.record, rows_used=model.effects.rows, effects_origin=found.origin
    )
    return replace(model, record=record, absorbed=found.fixed_effects)


def _with_curves(problem: Problem) -> TableModel:
    from snapline.tables.curves.fitting import fit_curves

    found, rule = fit_curves(problem), problem.options.rule
    target = _fitted_target(found.rows, found.estimate)
    penalty = ChosenPenalty("smoothing", 0.0, "Each curve's is chosen by REML.", [])
    model = _assembled(problem, target, found.estimate, penalty, found.findings)
    record = structs.replace(
        model.record,
        term_spreads=found.spreads,
        curves=found.contributions,
        effects_origin=decisions.curves_origin(problem),
    )
    threshold = None
    if target.is_binary:
        threshold = threshold_for(rule, found.validated and found.validated[1])
    encoding = found.rows.sample.coder.encoding
    model = replace(model, encoding=encoding, record=record, threshold=threshold)
    if not found.validated:
        return model
    return _with_validation(model, problem, _leaks(problem), *found.validated)


def _fitted_target(rows: TrainingRows, estimate: NamedFit) -> Target:
    target = smeared(rows, estimate.parameters)
    return structs.replace(target, ancillary=[*estimate.ancillary])


def _assembled(
    problem: Problem,
    target: Target,
    estimate: NamedFit,
    penalty: ChosenPenalty,
    findings: Findings,
) -> TableModel:
    options, data = problem.options, problem.data
    record = FitRecord(
        source=problem.table.name,
        rows_read=problem.rows_read,
        rows_used=data.stats.count,
        class_rows=target.class_rows(data.stats.columns[target.column]),
        class_shares=data.class_shares,
        leaks=[],
        notes=[*problem.notes, *findings.notes],
        columns=decisions.column_uses(problem),
        penalty=penalty,
        threshold_reason=options.rule.describe(),
        costs=options.rule.costs,
        validation="",
        scores={},
        term_spreads=data.whole.spreads.tolist(),
        effects=findings.effects,
        effects_origin=origin(problem, findings, estimate.alpha),
    )
    layout = problem.table.layout()
    needed = {
        *data.plan.roles,
        *(problem.formula.columns if problem.formula else ()),
        *(getattr(options, k) for k in ("target", *ROW_MEANINGS)),
    }
    layout["columns"] = {k: v for k, v in layout["columns"].items() if k in needed}
    return TableModel(
        target=target,
        weight=options.weight,
        frequency=options.frequency,
        layout=layout,
        encoding=data.coder.encoding,
        term_names=estimate.names,
        coef=estimate.parameters.coef,
        intercept=estimate.parameters.intercept,
        threshold=None,
        record=record,
        formula=problem.formula,
        tested=findings.tested,
    )


def _with_validation(
    model: TableModel,
    problem: Problem,
    leaks: list[Leak],
    rows: NDArray,
    held_out: Predictions,
    baseline: Predictions,
) -> TableModel:
    data = problem.data
    batches = data.batch[rows]
    scores = _scores(held_out, baseline, batches, model.record.costs)
    verdict = decisions.verdict(*held_out.gain_over(baseline, batches), scores)
    record = structs.replace(
        model.record,
        leaks=leaks,
        notes=[*verdict, *model.record.notes],
        validation=decisions.validation_method(problem, len(rows)),
        scores=scores,
        confusions=confusions(problem, held_out),
    )
    # Plots count rows equally, so they leave out a sample's extra rare rows.
    even: Any = {k: v[data.is_even[rows]] for k, v in held_out.arrays().items()}
    return replace(
        model,
        record=record,
        held_out=replace(held_out, **even),
        mistakes=confident_mistakes(problem, rows, held_out),
    )


def _predictor(
    validator: Validator, choice: Selection, free: Unpenalised, has_effects: bool
) -> tuple[NamedFit, float, ChosenPenalty]:
    """Fit all the rows: with no penalty, if that was chosen and nothing forbids it."""
    problem, obstacle = validator.problem, None
    if choice.needs_no_penalty:
        obstacle = free.obstacle
        if choice.penalty_does_no_harm and not obstacle:
            obstacle = free.fragility()
    step = choice.best_step if obstacle else choice.step
    fitter = Fitter(free.rows, problem.settings, validator.guess(step))
    if step:
        estimate = fitter.exact(step)
    elif not free.is_separated:
        estimate = NamedFit.of(free.rows, free.solution)
        warn_of_stall(Fit(free.objective, free.solution))
    elif has_effects:  # only a flag of missing values separates
        estimate = fitter.exact(SLIGHT_RIDGE)
    else:
        if problem.formula:
            firth = "Add --firth or" if problem.target.is_binary else "Add"
            raise SeparationError(
                f"{obstacle} {firth} --penalty ridge, or drop the term."
            )
        firth = ", or add --firth" * problem.target.is_binary
        raise SeparationError(f"{obstacle} Leave out --penalty none{firth}.")
    tried = [
        (fitter.alpha(k), loss.mean)
        for k, loss in choice.curve.items()
        if k or not obstacle
    ]
    kind = problem.settings.grid.kind if estimate.alpha else "none"
    reason = decisions.penalty_reason(problem, estimate.alpha, obstacle)
    return estimate, step, ChosenPenalty(kind, estimate.alpha, reason, tried)


def _scores(
    model: Predictions,
    baseline: Predictions,
    batches: NDArray,
    costs: list[float] | None,
) -> dict[str, Score]:
    errors = model.standard_errors(batches, costs)
    # A constant ranks nothing, though it differs a little from fold to fold.
    base = baseline.scores(costs) | {"roc_auc": 0.5}
    if baseline.probability is not None:  # whatever the threshold, the best to be had
        commonest = replace(baseline, predicted=baseline.probability.argmax(axis=1))
        base["accuracy"] = commonest.scores()["accuracy"]
    return {
        name: Score(finite(value), finite(errors[name]), finite(base[name]))
        for name, value in model.scores(costs).items()
    }
