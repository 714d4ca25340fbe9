"""What each term does: the unpenalised fit to the complete rows, and its tests.

The predictor answers another question. Its penalty, chosen by validation, and its
filled values serve prediction, but would bias the estimates and their errors.
"""

import shlex
import warnings
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from snapline import progress
from snapline.errors import name_columns
from snapline.models.inference import Sampling, infer
from snapline.models.inference.likelihood import LikelihoodFit
from snapline.models.inference.notes import on_errors
from snapline.objective import Objective
from snapline.penalties import Penalty
from snapline.tables import limits
from snapline.tables.columns import Column, Vectors, is_missing
from snapline.tables.learning.dataset import Dataset
from snapline.tables.learning.encoded import Coder
from snapline.tables.learning.problem import Problem
from snapline.tables.learning.training import TrainingRows
from snapline.tables.learning.unpenalised import Unpenalised
from snapline.tables.reading import Text
from snapline.tables.record import Effects, Uncertainty, finite, recorded
from snapline.tables.rows.examples import Examples
from snapline.tables.rows.identities import identities
from snapline.tables.rows.scan import scan_complete
from snapline.tables.terms.encoders import LevelEncoder
from snapline.tables.terms.roles import find_level
from snapline.tables.terms.tree import NO_TERM
from snapline.tables.tested import Tested
from snapline.tables.words import counted, listed


class NoEffects(Exception):
    """The complete rows have no unpenalised fit to test. The message says why."""


class Findings(NamedTuple):
    """The effects and notes on their errors. `obstacle` says why either is lacking."""

    effects: Effects | None
    notes: list[str]
    obstacle: str = ""
    tested: Tested | None = None
    aliased: tuple[int, ...] = ()  # terms that a formula's fit must do without


def find_effects(problem: Problem, fit: Unpenalised) -> Findings:
    """`fit` is that of all the rows in use, and serves if none is incomplete."""
    options, data = problem.options, problem.data
    size, most = (
        len(data.whole.names) * problem.target.n_scores,
        limits.COEFFICIENTS_WITH_ERRORS,
    )
    if options.penalty not in ("auto", "none"):
        return Findings(None, [])
    if options.penalty == "auto" and size > most:
        return Findings(None, [], f"Tests are for up to {most:,} coefficients.")
    if options.penalty == "auto" and problem.probed:
        return Findings(None, [], "Tests need a model with no free text or embeddings.")
    progress.report("effects and standard errors")
    names = _incomplete_columns(data)
    try:
        if names:
            data = _complete_rows(problem, names)
            fit = Unpenalised(data.whole, options.firth, fit.guess)
        return _tested(problem, data, fit)
    except NoEffects as reason:
        rows = f"Tests need the rows in which none of {listed(names, 3)} is missing. "
        return Findings(None, [], rows * bool(names) + str(reason))


def _incomplete_columns(data: Dataset) -> list[str]:
    """List the columns in use that have missing values, the most first."""
    missing, columns = data.stats.missing, data.stats.columns
    names = [n for n in data.plan.roles if missing[n] and not _is_tick(columns[n])]
    return sorted(names, key=lambda name: -missing[name])


def _is_tick(column: Column) -> bool:
    """Whether it has one value or none, as a box that is ticked or left blank."""
    if isinstance(column, Text | Vectors):
        return len(getattr(column, "levels", "")) == 1
    values = column.values[~is_missing(column)]
    return values.min() == values.max()


def _complete_rows(problem: Problem, names: list[str]) -> Dataset:
    """Encode the complete rows anew, so that nothing is filled in or flagged."""
    target, plan = problem.target, problem.data.plan
    stats = scan_complete(problem.data.stats, problem.options, names)
    if stats.n_rows <= len(plan.roles) + 1:
        raise NoEffects("That is too few for a fit.")
    if not all(target.class_rows(stats.columns[target.column])):
        raise NoEffects(f"They lack a class of `{target.column}`.")
    if not (encoding := plan.learn(stats.columns)).names():
        raise NoEffects("No column varies among them.")
    data = Dataset(stats, plan, Coder(encoding, target, stats.n_rows))
    if data.whole.is_degenerate:
        raise NoEffects(f"`{target.column}` is 0 in all of them.")
    return data


def _tested(problem: Problem, data: Dataset, fit: Unpenalised) -> Findings:
    options, target, names = problem.options, problem.target, data.whole.names
    stats, is_asked = data.stats, options.penalty == "none"
    if not is_asked and len(names) >= stats.n_rows:
        raise NoEffects(
            f"{stats.n_rows:,} rows cannot tell {len(names):,} terms apart."
        )
    caveat = f"{fit.obstacle} {_remedy(problem, fit)}".strip() if fit.obstacle else ""
    if fit.is_separated or not (is_asked or fit.solution.converged):
        raise NoEffects(caveat)

    clusters, objective = _clusters(problem), fit.objective
    if fit.solution.family:
        objective = objective.replace(family=fit.solution.family)
    sampling = Sampling(stats.count, options.weight is not None, clusters)
    kind = sampling.errors(options.errors, objective.family)
    if kind != "classical" or sampling.is_weighted:
        describe = partial(
            describe_rows, options.frequency, clusters, stats.case_sensitive
        )
        source = fit.rows.source(describe=describe)
        objective = Objective(
            source, objective.family, Penalty(), data.whole.has_intercept
        )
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
        if options.formula and not fit.rows.omitted and found.columns.redundant:
            return Findings(None, [], aliased=(*found.columns.aliased(),))
    if target.classes and isinstance(found.fit, LikelihoodFit):
        found.fit.class_shares = np.array(data.class_shares)

    uncertainty, notes = None, [caveat] * bool(caveat and not is_asked)
    if not found.withheld:
        figures = found.std_error, found.p_value, found.low, found.high
        uncertainty = Uncertainty(*([*map(finite, each.ravel())] for each in figures))
        notes += [*on_errors(found, names, options.firth), *_cautions(problem)]
    elif is_asked:
        warnings.warn(found.withheld, stacklevel=6)
    else:
        raise NoEffects(found.withheld)
    effects = Effects(
        terms=names,
        estimates=found.estimate.tolist(),
        spreads=data.whole.spreads.tolist(),
        references=data.coder.encoding.references(),
        rows=stats.count,
        errors=found.errors,
        errors_in_words=found.errors_in_words,
        uncertainty=uncertainty,
        baseline=baseline,
        statistics=recorded(found.statistics),
        omitted=[*fit.rows.omitted],
        ancillary=objective.family.ancillary.tolist(),
    )
    tested = Tested.of(found, data.coder.encoding, stats.weight_unit, fit.rows.omitted)
    notes = [*on_omitted(fit.rows), *notes, *_lost_references(data)]
    return Findings(effects, notes, found.withheld, tested)


def on_omitted(rows: TrainingRows) -> Iterator[str]:
    is_zero = (rows.moments.low == 0) & (rows.moments.high == 0)
    reasons = {True: "0 in every row", False: "collinear with earlier terms"}
    asked = [j for j in rows.omitted if rows.names[j] != NO_TERM]
    for kind, reason in reasons.items():
        if own := [j for j in asked if is_zero[j] == kind]:
            verb = "is" if len(own) == 1 else "are"
            yield f"{name_columns(own, rows.names)} {verb} {reason}, and left out."


def describe_rows(
    frequency: str | None,
    clusters: Sequence[str],
    case_sensitive: Collection[str],
    rows: Examples,
) -> dict[str, Any]:
    """Return what robust errors need to know of some rows."""
    ids = [
        identities(rows.columns[name], rows.positions, name in case_sensitive)
        for name in clusters
    ]
    return {
        "frequency": rows.frequencies(frequency),
        "clusters": np.column_stack(ids) if ids else None,
    }


def _remedy(problem: Problem, fit: Unpenalised) -> str:
    """Say how to get every test, where there is no single unpenalised fit."""
    if (group := problem.options.group) and _is_noticed_with_terms(problem, group):
        return (
            f"To leave out the terms of `{group}` and cluster the errors by it, add "
            f"--group {shlex.quote(group)}"
        )
    if fit.is_separated:
        return "--firth gives one that does." * problem.target.is_binary
    return "They have no tests until you --drop one." * fit.solution.converged


def _is_noticed_with_terms(problem: Problem, group: str) -> bool:
    role = problem.data.plan.roles.get(group)
    return bool(role and role.has_levels) and not problem.is_grouped_as_asked


def _clusters(problem: Problem) -> tuple[str, ...]:
    """A group clusters the errors. One that was only noticed must allow it."""
    options, group = problem.options, problem.options.group
    if options.cluster or group is None or options.errors:
        return (*options.cluster,)
    if (options.firth or options.formula) and not problem.is_grouped_as_asked:
        return ()
    return () if _is_noticed_with_terms(problem, group) else (group,)


def _cautions(problem: Problem) -> list[str]:
    options, roles, clusters = (
        problem.options,
        problem.data.plan.roles,
        _clusters(problem),
    )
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


def _lost_references(data: Dataset) -> list[str]:
    return [
        f"No complete row has the reference level of `{encoder.column}`, so its "
        f"effects are compared with `{encoder.levels[0]}`."
        for encoder in data.coder.encoding.columns
        if isinstance(encoder, LevelEncoder)
        and data.plan.roles[encoder.column].reference not in (None, encoder.levels[0])
    ]


def origin(problem: Problem, findings: Findings, alpha: float) -> str:
    """Say which fit the effects come from, and where the saved predictor differs."""
    effects, names = findings.effects, _incomplete_columns(problem.data)
    if effects is None:
        flaw = "shrunk by its penalty" if alpha else "from filled values"
        ending = f"{flaw}, so they have" if alpha or names else "with"
        said = f"These are the predictor's own estimates, {ending} no tests."
        if problem.target.n_scores > 1 and (
            problem.target.column in problem.options.reference
        ):
            said += " They are not measured from the reference class."
        return f"{said} {findings.obstacle}".strip()
    fit = "Firth's fit" if problem.options.firth else "the unpenalised fit"
    rows = f"all {counted(effects.rows, 'row')}"
    if names:
        rows = f"the {effects.rows:,} rows with no missing value in {listed(names, 3)}"
    differences = [f"has a {problem.settings.grid.kind} penalty"] * bool(alpha)
    differences += ["fills and flags missing values, to use every row"] * bool(names)
    predictor = "The saved predictor is the same fit."
    if differences:
        predictor = f"The saved predictor differs: it {', and '.join(differences)}."
    return f"From {fit} to {rows}. {predictor} {findings.obstacle}".strip()
