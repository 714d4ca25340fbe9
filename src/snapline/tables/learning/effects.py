"""What each term does: the unpenalised fit to the complete rows, and its tests.

The predictor answers another question. Its penalty, chosen by validation, and its
filled values serve prediction, but would bias the estimates and their errors.
"""

import shlex
import warnings
from typing import NamedTuple

from snapline import progress
from snapline.models.inference import Sampling, infer
from snapline.models.inference.notes import on_errors
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.tables import limits
from snapline.tables.explaining.summary import Effects, Uncertainty, finite
from snapline.tables.learning.complete import (
    CompleteRows,
    NoEffects,
    incomplete_columns,
)
from snapline.tables.learning.design import Fitter
from snapline.tables.learning.problem import Problem
from snapline.tables.learning.unpenalised import Unpenalised
from snapline.tables.terms.encoders import LevelEncoder
from snapline.tables.terms.roles import find_level
from snapline.tables.words import counted, listed


class Findings(NamedTuple):
    """The effects and notes on their errors, or else the reason that there are none."""

    effects: Effects | None
    notes: list[str]
    obstacle: str = ""


def find_effects(problem: Problem, design: Fitter) -> Findings:
    """`design` is that of all the rows in use."""
    options, size = problem.options, len(design.terms) * problem.target.n_scores
    if options.penalty == "auto" and size > limits.COEFFICIENTS_WITH_ERRORS:
        most = limits.COEFFICIENTS_WITH_ERRORS
        return Findings(None, [], f"Tests are for up to {most:,} coefficients.")
    if options.penalty not in ("auto", "none"):
        return Findings(None, [])
    if options.penalty == "auto" and problem.is_probe:
        return Findings(None, [], "Tests need a model with no free text or embeddings.")
    progress.report("effects and standard errors")
    try:
        return _tested(problem, CompleteRows.of(problem, design))
    except NoEffects as reason:
        if not (names := incomplete_columns(problem)):
            return Findings(None, [], str(reason))
        rows = f"Tests need the rows in which none of {listed(names, 3)} is missing."
        return Findings(None, [], f"{rows} {reason}")


def _tested(problem: Problem, rows: CompleteRows) -> Findings:
    options, target, design = problem.options, problem.target, rows.design
    is_asked = options.penalty == "none"  # then terms that follow from others may stay
    if not is_asked and len(design.terms) >= (n_rows := rows.statistics.n_rows):
        raise NoEffects(
            f"{n_rows:,} rows cannot tell {len(design.terms):,} terms apart."
        )
    fit = design.unpenalised
    if fit.obstacle and (fit.is_separated or not is_asked):
        raise NoEffects(f"{fit.obstacle} {_remedy(problem, fit)}".strip())

    clusters = _clusters(problem)
    sampling = Sampling(rows.statistics.count, options.weight is not None, clusters)
    objective = fit.objective
    if sampling.errors(options.errors, objective.family) != "classical":
        source = rows.observed(options.frequency, clusters)
        objective = Objective(source, objective.family, Penalty())
    baseline = None
    if target.n_scores > 1 and (name := target.column) in options.reference:
        level = find_level(name, target.names, options.reference[name])
        baseline = target.names.index(level)
    found = infer(
        objective,
        fit.solution.parameters,
        sampling,
        errors=options.errors,
        baseline=baseline,
        firth=options.firth,
    )
    if found.columns is not None:
        fit.columns = found.columns

    uncertainty, notes = None, []
    if not found.withheld:
        figures = found.std_error, found.p_value, found.low, found.high
        uncertainty = Uncertainty(*([*map(finite, each.ravel())] for each in figures))
        notes = [*on_errors(found, design.terms, options.firth), *_cautions(problem)]
    elif is_asked:
        warnings.warn(found.withheld, stacklevel=4)
    else:
        raise NoEffects(found.withheld)
    effects = Effects(
        terms=design.terms,
        estimates=found.estimate.tolist(),
        spreads=design.rows.spreads().tolist(),
        references=rows.encoding.references(),
        rows=rows.statistics.count,
        errors=found.errors,
        errors_in_words=found.errors_in_words,
        uncertainty=uncertainty,
        baseline=baseline,
    )
    return Findings(effects, notes + _lost_references(problem, rows))


def _remedy(problem: Problem, fit: Unpenalised) -> str:
    """Say how to get tests, where there is no single unpenalised fit."""
    if (group := problem.options.group) and _is_noticed_with_terms(problem, group):
        return (
            f"--group {shlex.quote(group)} leaves its terms out, and clusters the "
            "errors by it."
        )
    if fit.is_separated:
        return "--firth gives one that does." * problem.target.is_binary
    is_tied = fit.solution.converged
    return "--drop one of them, or add --penalty none to test the others." * is_tied


def _is_noticed_with_terms(problem: Problem, group: str) -> bool:
    role = problem.recipe.roles.get(group)
    return bool(role and role.has_levels) and not problem.is_grouped_as_asked


def _clusters(problem: Problem) -> tuple[str, ...]:
    """A group clusters the errors. One that was only noticed must allow it."""
    options, group = problem.options, problem.options.group
    if options.cluster or group is None or options.errors:
        return (*options.cluster,)
    if options.firth and not problem.is_grouped_as_asked:
        return ()
    return () if _is_noticed_with_terms(problem, group) else (group,)


def _cautions(problem: Problem) -> list[str]:
    options, roles, clusters = problem.options, problem.recipe.roles, _clusters(problem)
    notes = [
        f"Each level of `{name}` is a single cluster, so the errors of its own terms "
        "and of the intercept mean little."
        for name in clusters
        if name in roles and roles[name].has_levels
    ]
    if (time := options.time) is not None and not clusters:
        notes.append(
            "Standard errors take the rows as independent. If neighbours in time have "
            "like residuals, they are too small. To allow for that, give --time "
            f"{shlex.quote(time)} and --cluster by a column of years or months."
        )
    if options.firth and (group := options.group) and group not in roles:
        notes.append(
            "Firth's standard errors take the rows as independent, so they may be too "
            f"small if those of one `{group}` are alike."
        )
    return notes


def _lost_references(problem: Problem, rows: CompleteRows) -> list[str]:
    return [
        f"No complete row has the reference level of `{encoder.column}`, so its "
        f"effects are compared with `{encoder.levels[0]}`."
        for encoder in rows.encoding.columns
        if isinstance(encoder, LevelEncoder)
        and problem.recipe.roles[encoder.column].reference
        not in (None, encoder.levels[0])
    ]


def origin(problem: Problem, findings: Findings, strength: float) -> str:
    """Say which fit the effects come from, and where the saved predictor differs."""
    effects, names = findings.effects, incomplete_columns(problem)
    if effects is None:
        flaw = "shrunk by its penalty" if strength else "from filled values"
        said = (
            f"These are the predictor's own estimates, {flaw}, so they have no tests."
        )
        if problem.target.n_scores > 1 and (
            problem.target.column in problem.options.reference
        ):
            said += " They are not measured from the reference class."
        return f"{said} {findings.obstacle}".strip()
    fit = "Firth's fit" if problem.options.firth else "the unpenalised fit"
    rows = f"all {counted(effects.rows, 'row')}"
    if names:
        rows = f"the {effects.rows:,} rows with no missing value in {listed(names, 3)}"
    differences = [f"has a {problem.penalties.kind} penalty"] * bool(strength)
    differences += ["fills and flags missing values, to use every row"] * bool(names)
    predictor = "The saved predictor is the same fit."
    if differences:
        predictor = f"The saved predictor differs: it {', and '.join(differences)}."
    return f"From {fit} to {rows}. {predictor}"
