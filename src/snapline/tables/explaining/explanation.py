"""What the screen and the report both say about a model, as rows of text."""

import shlex
from typing import Any, NamedTuple

import msgspec
import numpy as np

from snapline.families import NegativeBinomial, Quantile
from snapline.models.inference.measures import fit_facts
from snapline.tables.fitted import FittedTable
from snapline.tables.flags import in_callers_words
from snapline.tables.terms.encoders import FilledEncoder, LevelEncoder, level_name
from snapline.tables.terms.tree import Power, Product, Term
from snapline.tables.terms.vector_encoders import EmbeddingEncoder
from snapline.tables.words import counted, figure, listed

Row = list[str]


def warnings(model: FittedTable) -> list[str]:
    return [
        in_callers_words(
            f"{leak.finding} If {'that is' if len(leak.columns) == 1 else 'those are'} "
            "not known when you predict, the scores mislead. Add: "
            + " ".join(f"--drop {shlex.quote(name)}" for name in leak.columns)
        )
        for leak in model.record.leaks
    ]


def notes(model: FittedTable) -> list[str]:
    return [*map(in_callers_words, model.record.notes)]


def facts(model: FittedTable) -> list[tuple[str, str]]:
    summary, penalty, name = model.record, model.record.penalty, model.target.column
    rows = (
        f"{summary.rows_read:,} read from {summary.source}, {summary.rows_used:,} used"
    )
    if model.frequency is not None:
        rows += f" once written out by `{model.frequency}`"
    kind = f"{penalty.kind}, alpha {figure(penalty.alpha, 3)}"
    found = [
        ("Task", ", with ".join(filter(None, [_task(model), _offsets(model)]))),
        ("Rows", rows + f", weighted by `{model.weight}`" * (model.weight is not None)),
        ("Penalty", f"{kind if penalty.alpha else penalty.kind}. {penalty.reason}"),
    ]
    if model.formula:
        found.insert(1, ("Formula", model.formula.text))
        found += fit_facts(model.statistics, model.effects.errors).items()
    if model.absorbed:
        sizes = (f"`{e.name}` ({counted(e.n_levels, 'level')})" for e in model.absorbed)
        found.insert(3, ("Absorbed", f"fixed effects of {', '.join(sizes)}"))
    if (shift := model.target.log_shift) is not None:
        found.append(("Predicts", _smearing(model, shift)))
    elif not model.classes and (own := model.sources([name])) != [name]:
        found.append(("Predicts", f"`{name}`, not {listed(dict.fromkeys(own))}."))
    if model.threshold is not None:
        parts = [figure(model.threshold, 3), summary.threshold_reason]
        found.append(("Threshold", ", ".join(filter(None, parts))))
    return found


def _smearing(model: FittedTable, shift: float) -> str:
    return (
        f"the mean of {_unlogged(model)}, not its logarithm: exp(score) times "
        f"{figure(model.target.smearing, 5)}{f', less {shift:g}' * bool(shift)}. That "
        "factor is the mean of exp(residual), Duan's smearing estimate."
    )


def _unlogged(model: FittedTable) -> str:
    """Name what a logged target is the logarithm of."""
    inner = model.target.column.partition("(")[2][:-1].strip()
    columns = {*model.sources([model.target.column])}
    is_plain = model.target.log_shift and len(columns) == 1
    return listed(columns if is_plain else [inner])


def score_units(model: FittedTable) -> str:
    if isinstance(model.target.family, NegativeBinomial):
        return "The deviance is Poisson's, which compares any two models of counts."
    if model.target.log_shift is None:
        return ""
    return f"These are scores of {_unlogged(model)}, not of its logarithm."


def _task(model: FittedTable) -> str:
    target, shares = model.target, model.record.class_shares
    task = f"{target.task} of `{target.column}`"
    if target.is_binary:
        negative, positive = target.names
        share = f"{figure(100 * shares[1], 3)}% of " + (
            "the weight" if model.weight else "rows"
        )
        return f"{task}: the positive class is `{positive}` ({share}), not `{negative}`"
    if target.family.has_thresholds:
        order = " < ".join(f"`{name}`" for name in target.names)
        return f"ordinal regression of `{target.column}`: {order}"
    if target.classes:
        return f"{task} into {len(shares):,} classes: {listed(target.names, 8)}"
    return task if target.loss == "auto" else f"{target.family.title} {task}"


def _offsets(model: FittedTable) -> str:
    uses = {"exposure": model.target.exposure, "offset": model.target.offset}
    return " and ".join(f"the {use} `{name}`" for use, name in uses.items() if name)


def column_rows(model: FittedTable) -> list[Row]:
    """Tabulate all that was done with each column."""
    encoders = model.encoding.encoders
    rows = [["column", "role", "treatment"]]
    for use in model.record.columns:
        parts, encoder = [use.detail], encoders.get(use.name)
        if isinstance(encoder, LevelEncoder):
            parts.append(f"compared with {level_name(encoder.levels[0])}")
            parts += [f"{use.missing:,} missing, kept as a level"] * bool(use.missing)
            if rare := [*map(level_name, encoder.pooled or encoder.rare)]:
                home = f" with {level_name(encoder.commonest)}" * (not encoder.pooled)
                parts.append(f"pooled{home}: {listed(rare, 8).replace('`', '')}")
        elif isinstance(encoder, FilledEncoder) and use.missing:
            fill = encoder.shown(encoder.fill)
            parts.append(f"{use.missing:,} missing, filled with {fill} and flagged")
        rows.append([use.name, use.role, "; ".join(filter(None, parts)) or "as it is"])
    return rows + [[product, "product", "added"] for product in products(model)]


def products(model: FittedTable) -> list[str]:
    """Name the powers and interactions by their columns."""

    def factors(term: Term) -> list[str]:
        if isinstance(term, Product):
            return [name for factor in term.of for name in factors(factor)]
        return [*term.leaves()] * (term.exponent if isinstance(term, Power) else 1)

    found = map(factors, [] if model.formula else model.encoding.terms)
    return [" * ".join(names) for names in found if len(names) > 1]


def score_rows(model: FittedTable) -> list[Row]:
    return [["score", "model", "std error", "baseline"]] + [
        [name, *map(score_text, (score.value, score.std_error, score.baseline))]
        for name, score in model.record.scores.items()
    ]


def score_text(value: float | None) -> str:
    if value is None:
        return "n/a"
    is_plain = 5e-4 < abs(value) < 10 or not value
    return f"{round(value, 3) + 0.0:.3f}" if is_plain else figure(value)


def baseline(model: FittedTable) -> str:
    if offsets := _offsets(model):
        said = f"has {offsets}, and ignores the other columns"
    else:
        guess = "answer" if model.classes or model.target.family.has_units else "mean"
        said = f"ignores the columns, and gives every row the same {guess}"
    return f"The baseline {said}. {score_units(model)}".strip()


class Effect(NamedTuple):
    name: str
    reference: str | None  # the level that it is compared with
    size: float  # the estimate times the term's standard deviation
    term: dict[str, Any]

    @property
    def label(self) -> str:
        return self.name + f" (vs {self.reference})" * (self.reference is not None)


def _explained(model: FittedTable) -> list[int]:
    """List the terms that mean something alone, as an embedding's numbers do not."""
    embeddings = [e for e in model.encoding.columns if isinstance(e, EmbeddingEncoder)]
    opaque = {term for encoder in embeddings for term in encoder.names}
    terms = model.effects.terms
    if model.record.curves and not model.formula:  # nor do a spline's heights
        return []
    return [j - 1 for j in model.positions if j and terms[j - 1] not in opaque]


def count_effects(model: FittedTable) -> int:
    return (len(model.coef) - (model.effects.baseline is not None)) * len(
        _explained(model)
    )


def has_effects(model: FittedTable) -> bool:
    """A formula shows its intercept, even alone."""
    return bool(model.positions if model.formula else count_effects(model))


def curve_rows(model: FittedTable, most: int | None) -> list[Row]:
    return [["term", "importance", "effective df"]] + [
        [each["term"], figure(each["importance"], 3), f"{each['effective_df']:.1f}"]
        for each in model.curves[:most]
    ]


def curves_title(model: FittedTable, most: int | None) -> str:
    count = len(model.record.curves)
    noun = "curves" if model.formula else "columns and pairs"
    is_whole = most is None or most >= count
    return noun.capitalize() if is_whole else f"Largest {most} of {count:,} {noun}"


def curves_unit(model: FittedTable) -> str:
    return (
        f"Importance is the standard deviation of what a term adds to {_score(model)}. "
        "A straight line has 1 effective degree of freedom, and a curve has more."
    )


def confusion_rows(model: FittedTable, most: int | None = None) -> list[Row]:
    return [["actual", "predicted", "rows"]] + [
        [each.actual, each.predicted, f"{each.rows:,} of {each.out_of:,}"]
        for each in model.record.confusions[:most]
    ]


def mistake_rows(model: FittedTable) -> list[Row]:
    return [["row", "actual", "predicted", "probability"]] + [
        [
            each.where + f": {excerpt(each.content, 300)}" * bool(each.content),
            each.actual,
            each.predicted,
            f"{each.probability:.3f}",
        ]
        for each in model.mistakes
    ]


def excerpt(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."


def effects(model: FittedTable, most: int | None) -> list[Effect]:
    """Return the largest effects, in order of size or else in a formula's."""
    fit, shown, found = model.effects, _explained(model), []
    sizes, references = np.array(fit.estimates)[:, 1:] * fit.spreads, fit.references
    ranks = np.argsort(-abs(sizes[:, shown]), axis=None, kind="stable")
    ranks = ranks[ranks // max(len(shown), 1) != fit.baseline][:most]
    for flat in (np.sort(ranks) if model.formula else ranks).tolist():
        row, column = flat // len(shown), shown[flat % len(shown)]
        term = model.term(row, column + 1)
        name = f"{model.target.names[row]}: " if len(sizes) > 1 else ""
        name += "column " * model.layout["headerless"] + term["term"]
        found.append(
            Effect(name, references.get(term["term"]), sizes[row, column], term)
        )
    return found


def is_shrunk(model: FittedTable) -> bool:
    return model.record.effects is None and model.record.penalty.alpha > 0


def effect_rows(model: FittedTable, most: int | None) -> list[Row]:
    """Tabulate the effects. Beside a ratio, the interval is the ratio's."""
    shown = [(effect.label, effect.term) for effect in effects(model, most)]
    if len(model.coef) == 1 and 0 in model.positions:
        shown.append(("intercept", model.term(0, 0)))
    elif model.formula and 0 in model.positions:
        shown += [
            (f"{name}: intercept", model.term(row, 0))
            for row, name in enumerate(model.target.names)
            if row != model.effects.baseline
        ][:most]
    shown += [(own["term"], own | {"has_ratio": False}) for own in model.ancillary]
    family = model.target.family  # of several classes, odds need one to be against
    ratio = (
        "" if family.is_relative and model.effects.baseline is None else family.ratio
    )
    headings = {"estimate": "shrunk estimate" if is_shrunk(model) else "estimate"}
    if model.effects.uncertainty:
        headings |= {"std error": "std error", "p-value": "p-value"}
    if ratio and model.record.effects:
        headings["ratio"] = ratio
    if model.effects.uncertainty:
        headings["interval"] = "95% interval"
    return [["term", *headings.values()]] + [
        [label, *(_cells(term, bool(ratio)).get(key, "n/a") for key in headings)]
        for label, term in shown
    ]


def _cells(term: dict[str, Any], has_ratio: bool) -> dict[str, str]:
    estimate, std_error, p_value = term["estimate"], term["std_error"], term["p_value"]
    cells = {"estimate": figure(estimate), "ratio": _ratio(estimate, estimate, 4)}
    if not term.get("has_ratio", True):  # nor a test, as a family's own parameter
        cells["ratio"], cells["p-value"], has_ratio = "", "", False
    if p_value is not None:
        cells["p-value"] = "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
    if std_error is not None:
        cells["estimate"], cells["std error"] = map(_in_full, (estimate, std_error))
        ends = term["low"], term["high"]
        if has_ratio:
            shown = [_ratio(end, std_error, 3) for end in ends]
        else:
            shown = [figure(end, _digits(end, std_error)) for end in ends]
        cells["interval"] = " to ".join(shown)
    if has_ratio and term["term"] == "intercept":  # which compares nothing
        cells["ratio"] = cells["interval"] = ""
    return cells


def _ratio(value: float, precision: float, least: int) -> str:
    """The ratio of a small effect differs from 1 only in its later digits."""
    with np.errstate(over="ignore"):
        return figure(np.exp(value), max(least, _digits(1, precision)))


def _digits(value: float, precision: float) -> int:
    """Return the digits of `value` that show two of `precision`, from 3 to 15."""
    spare = abs(value) / max(abs(precision), 1e-15 * abs(value), 1e-300)
    return min(max(3, 2 + int(np.ceil(np.log10(max(spare, 1))))), 15)


def _in_full(value: float) -> str:
    """Give the six decimals of a published table, where they suit the size."""
    if 1e-4 <= abs(value) < 100:
        return f"{value:.6f}"
    return figure(value, 6 if abs(value) > 1 else 4)


def _score(model: FittedTable) -> str:
    if model.target.is_binary:
        changed = f"the log-odds of `{model.target.names[1]}`"
    elif model.target.family.has_thresholds:
        changed = f"the log-odds of a higher `{model.target.column}` (at any threshold)"
    elif isinstance(family := model.target.family, Quantile):
        changed = f"the {family.title} of `{model.target.column}`"
    elif model.target.has_log_link:
        changed = f"the log of the mean `{model.target.column}`"
    elif (baseline := model.effects.baseline) is not None:
        changed = f"the log-odds of a class against `{model.target.names[baseline]}`"
    else:
        changed = "a class's score" if model.classes else f"`{model.target.column}`"
    return changed


def effect_unit(model: FittedTable) -> str:
    if not count_effects(model):
        return ""
    return (
        f"An estimate is the change in {_score(model)} per unit of the term, the "
        "others held fixed."
        + " Terms are ranked by estimate times standard deviation."
        * (not model.formula)
    )


def effect_origin(model: FittedTable) -> str:
    """Say which fit the effects come from, and which standard errors they have."""
    errors = f" Standard errors are {model.effects.errors_in_words}."
    origin = in_callers_words(model.record.effects_origin)
    return origin + errors * bool(model.effects.uncertainty)


def effects_title(model: FittedTable, most: int | None) -> str:
    if most is None or most >= count_effects(model):
        return "Effects"
    return f"Largest {most} of {counted(count_effects(model), 'effect')}"


def as_json(model: FittedTable) -> dict[str, Any]:
    """Return the object that `--json` prints."""
    summary = model.record
    return {
        "task": model.task,
        "loss": model.target.loss,
        "target": model.target.column,
        "formula": model.formula and model.formula.text,
        "classes": model.classes,
        "positive": model.classes[1] if model.target.is_binary else None,
        "threshold": model.threshold,
        "rows": summary.rows_used,
        "rows_read": summary.rows_read,
        "leaks": msgspec.to_builtins(summary.leaks),
        "notes": summary.notes,
        "columns": msgspec.to_builtins(summary.columns),
        "penalty": summary.penalty.kind,
        "strength": summary.penalty.alpha,
        "validation": summary.validation,
        "scores": model.scores,
        "std_errors": {name: each.std_error for name, each in summary.scores.items()},
        "baseline": {name: each.baseline for name, each in summary.scores.items()},
        "confusions": msgspec.to_builtins(summary.confusions),
        "mistakes": [mistake._asdict() for mistake in model.mistakes],
        "terms": model.terms,
        "curves": model.curves,
        "ancillary": model.ancillary,
        "fixed_effects": {each.name: each.n_levels for each in model.absorbed},
        "statistics": model.statistics,
        "shrunk": is_shrunk(model),
        "errors": model.effects.errors if model.effects.uncertainty else None,
        "effects": effect_origin(model),
        "effect_rows": model.effects.rows,
    }
