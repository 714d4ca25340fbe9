"""Fit a formula that has fixed effects."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from snapline import progress
from snapline.data import Rows, budget
from snapline.data.cluster import is_dask
from snapline.data.threads import map_columns
from snapline.errors import name_columns
from snapline.models.absorbing import pruning
from snapline.models.absorbing.errors import infer_absorbed
from snapline.models.absorbing.fitting import AbsorbedFit, absorb, require_family
from snapline.models.inference import Inference, Sampling
from snapline.models.inference.notes import on_errors
from snapline.objective import Parameters
from snapline.tables.columns import Floats
from snapline.tables.learning.named_fit import NamedFit
from snapline.tables.learning.problem import Problem
from snapline.tables.options import Options
from snapline.tables.reading import Table
from snapline.tables.record import Effects, Uncertainty, finite, recorded
from snapline.tables.terms.fixed_effects import FixedEffect, level_codes
from snapline.tables.terms.target import Target
from snapline.tables.terms.tree import NO_TERM
from snapline.tables.tested import Tested
from snapline.tables.validating.effects import Findings
from snapline.tables.words import counted

# What the rows may take, unless the user has set a budget.
MOST_BYTES = 8 * 10**9
# Measured peaks: for a row, and for each of its columns and terms.
_ROW_BYTES, _COLUMN_BYTES, _TERM_BYTES = 80, 24, 24


class Absorption(NamedTuple):
    """`target` has any smearing factor, and `origin` says which rows were fitted."""

    estimate: NamedFit
    findings: Findings
    fixed_effects: list[FixedEffect]
    target: Target
    origin: str


def refuse_options(options: Options) -> None:
    asked = {
        f"--penalty {options.penalty}": options.penalty != "none",
        "--validate": options.validates,
        "--firth": options.firth,
    }
    for option, is_given in asked.items():
        if is_given:
            raise ValueError(
                f"{option} cannot go with fixed effects after `|`. Leave it out, or "
                "give their columns terms, with C()."
            )


def require_memory(table: Table, n_terms: int, data: Any) -> None:
    """The rows are held, since demeaning passes over them many times."""
    each = _ROW_BYTES + _COLUMN_BYTES * len(table.columns) + _TERM_BYTES * n_terms
    needed = table.n_rows * each
    is_held = hasattr(data, "shape") and not is_dask(data)
    is_bound = budget.is_set() and not is_held
    if needed > (most := max(budget.limit(), 0 if is_bound else MOST_BYTES)):
        size = f"{ceil(needed / 10**8) * 100}MB"
        raise ValueError(
            f"Fixed effects are fitted in memory. The {table.n_rows:,} rows of "
            f"{table.name} need {each:,} bytes each, and the limit is "
            f"{most / 10**6:,.0f}MB. If this machine has room, add --memory {size}."
        )


def fit_absorbed(problem: Problem) -> Absorption:
    assert problem.formula
    options, family, data = problem.options, problem.target.family, problem.data
    require_family(family)
    Sampling(1, False, (*options.cluster,), 0).errors(options.errors, family)
    encoded, columns, names = data.whole.sample, data.sample.columns, data.whole.names
    factors = problem.formula.absorbed
    wanted = [*{(*own,) for own in [*factors, *zip(options.cluster)]}]
    numbered = map_columns(
        lambda own: level_codes([columns[name] for name in own]), wanted, len(encoded.y)
    )
    codes = dict(zip(wanted, numbered, strict=True))
    rows = encoded.rows()._replace(
        frequency=data.sample.frequencies(options.frequency),
        clusters=np.array([codes[name,] for name in options.cluster]).T
        if options.cluster
        else None,
    )
    progress.report("fixed effects")
    fit = absorb(rows, [codes[*own,] for own in factors], family, names)

    progress.report("standard errors")
    is_weighted = options.weight is not None
    found = infer_absorbed(fit, is_weighted, (*options.cluster,), options.errors)
    findings = _findings(problem, rows, fit, found)
    coef = np.nan_to_num(fit.coef)[None]
    return Absorption(
        NamedFit(names, Parameters(coef, np.array([fit.intercept]))),
        findings,
        [
            FixedEffect.of(own, columns, codes[*own,], effects)
            for own, effects in zip(factors, fit.effects, strict=True)
        ],
        _smeared(problem.target, fit),
        f"From the fit to {counted(found.sampling.count, 'row')}, with the fixed "
        f"effects taken out. {found.withheld}".strip(),
    )


def _findings(
    problem: Problem, rows: Rows, fit: AbsorbedFit, found: Inference
) -> Findings:
    data, names = problem.data, problem.data.whole.names
    is_kept = ~np.isnan(fit.coef)
    is_tested = is_kept.copy()
    is_tested[0] |= not is_kept.any()  # a column of zeros then took the first place
    notes = [*_on_rows(fit, rows), *_on_columns(fit, names)]

    def padded(values: Floats) -> list[float | None]:
        """The intercept and the terms that were left out have no figures."""
        every = np.full(1 + len(names), np.nan)
        every[1:][is_tested] = values[0, 1:]
        return [*map(finite, every)]

    uncertainty, tested = None, None
    if found.withheld:
        warnings.warn(found.withheld, stacklevel=7)
    else:
        figures = found.std_error, found.p_value, found.low, found.high
        uncertainty = Uncertainty(*map(padded, figures))
        notes += on_errors(found, [*np.array(names, object)[is_tested]], False)
        tested = Tested(_widened(found, is_tested), data.coder.encoding)
    effects = Effects(
        terms=names,
        estimates=[[fit.intercept, *np.nan_to_num(fit.coef).tolist()]],
        spreads=data.whole.spreads.tolist(),
        references=data.coder.encoding.references(),
        rows=round(found.sampling.count),
        errors=found.errors,
        errors_in_words=found.errors_in_words,
        uncertainty=uncertainty,
        statistics=recorded(found.statistics),
        omitted=np.flatnonzero(~is_kept).tolist(),
    )
    return Findings(effects, notes, tested=tested)


def _widened(found: Inference, is_kept: Any) -> Any:
    """Give the estimates a place for each term, even one that was left out."""
    (estimates,) = found.estimates
    places = np.flatnonzero(np.append(True, is_kept))

    def padded(values: Any, fill: float = 0) -> Any:
        every = np.full((1 + len(is_kept), *values.shape[1:]), fill, values.dtype)
        every[places] = values
        return every

    has_error = padded(estimates.has_error[0])
    has_error[0] = False
    return replace(
        estimates,
        theta=padded(estimates.theta[0])[None],
        centre=np.zeros(len(is_kept)),
        spread=padded(np.append(1, estimates.spread), 1)[1:],
        roots=tuple(map(padded, estimates.roots)),
        blind=padded(estimates.blind),
        has_error=has_error[None],
        noise=None,
    )


def _smeared(target: Target, fit: AbsorbedFit) -> Target:
    if target.log_shift is None:
        return target
    residuals = np.append(-fit.optimum.coef, 1) @ fit.optimum.within.columns
    factor = np.average(np.exp(residuals), weights=fit.rows.weights)
    return structs.replace(target, smearing=float(factor))


def _on_rows(fit: AbsorbedFit, rows: Rows) -> Iterator[str]:
    if not fit.fates.any():
        return
    counts = np.bincount(fit.fates, rows.frequency, pruning.SEPARATED + 1)
    if count := counts[pruning.SINGLETON]:
        yield (
            f"{counted(count, 'singleton row')} left out. Each is alone in a level of "
            "a fixed effect, which fits it exactly."
        )
    if count := counts[pruning.SEPARATED]:
        yield (
            f"{counted(count, 'separated row')} left out. The effects or terms can "
            "lower their means to their counts of 0 without changing any other row's."
        )


def _on_columns(fit: AbsorbedFit, names: list[str]) -> Iterator[str]:
    reasons = [
        (fit.absorbed, "absorbed by the fixed effects"),
        (fit.collinear, "collinear with the fixed effects and earlier terms"),
    ]
    where = " in the rows that are left" * bool((fit.fates == pruning.SEPARATED).any())
    for columns, reason in reasons:
        if columns and names != [NO_TERM]:
            is_one = len(columns) == 1
            yield (
                f"{name_columns(columns, names)} {'is' if is_one else 'are'} {reason}"
                f"{where}, so {'it has' if is_one else 'they have'} no estimate."
            )
