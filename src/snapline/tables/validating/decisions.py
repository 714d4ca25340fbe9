"""Put each decision about the data, the penalty and the validation into words."""

from snapline.tables.learning.problem import Problem
from snapline.tables.record import LEFT_OUT, ColumnUse, Score
from snapline.tables.terms.encoders import DateEncoder, LevelEncoder
from snapline.tables.terms.encoding import Encoder
from snapline.tables.terms.roles import Role
from snapline.tables.terms.tree import Term, Value, Wave, Weekday
from snapline.tables.terms.vector_encoders import (
    EmbeddingEncoder,
    NgramEncoder,
    VectorEncoder,
)
from snapline.tables.words import counted


def column_uses(problem: Problem) -> list[ColumnUse]:
    data, encoding = problem.data, problem.data.coder.encoding
    encoders, roles, missing = encoding.encoders, data.plan.roles, data.stats.missing
    return [
        _use(encoders[name], roles[name], missing[name], encoding.terms)
        if name in encoders
        else ColumnUse(name, LEFT_OUT, problem.left_out.get(name, "dropped"))
        for name in problem.table.names
        if name != problem.target.column
    ]


def _use(encoder: Encoder, role: Role, missing: int, terms: list[Term]) -> ColumnUse:
    if isinstance(encoder, NgramEncoder):
        return ColumnUse(encoder.column, "text", counted(len(encoder.ngrams), "n-gram"))
    if isinstance(encoder, EmbeddingEncoder):
        source = f" from {encoder.encoder}" * bool(encoder.encoder)
        numbers = counted(encoder.width, "number") + source
        return ColumnUse(encoder.column, encoder.kind or "vectors", numbers)
    detail, rare = " < ".join(role.order or []) * (role.kind == "ordinal"), 0
    if isinstance(encoder, VectorEncoder):
        detail = counted(len(encoder.indices), "number")
        detail += f" in use of {encoder.width:,}" * (
            len(encoder.indices) < encoder.width
        )
    elif isinstance(encoder, DateEncoder):
        date = Value(encoder.column)
        cycles = {
            "season": Wave(date, "sine", "year"),
            "weekday": Weekday(date),
            "time of day": Wave(date, "sine", "day"),
        }
        detail = ", ".join(["trend", *(k for k in cycles if cycles[k] in terms)])
    elif isinstance(encoder, LevelEncoder):
        levels = {*encoder.levels, *encoder.pooled, *encoder.rare} - {None}
        detail = detail or counted(len(levels), "level")
        rare = len(encoder.pooled + encoder.rare)
    return ColumnUse(encoder.column, role.kind, detail, missing, rare)


def penalty_reason(problem: Problem, alpha: float, obstacle: str | None) -> str:
    if problem.options.firth:
        return obstacle or "Firth's correction, as asked."
    if problem.options.penalty == "none":
        usual = "A formula has none by default." if problem.formula else "As asked."
        return obstacle or usual
    if not alpha:
        return "It validates as well as the best ridge penalty."
    chosen = "Chosen by validation"
    if not problem.data.validates_on_all:
        chosen += f" within a sample of {counted(len(problem.data.fold), 'row')}"
    chosen += "." if problem.probed else ", on standardised columns."
    return f"{chosen} {obstacle}" if obstacle else chosen


def verdict(gain: float, error: float, scores: dict[str, Score]) -> list[str]:
    """Say so if the gain in loss over the baseline is within chance."""
    if gain > 2 * error:
        return []
    auc = scores.get("roc_auc", Score(None, None, None))
    if auc.value and auc.std_error and auc.value - 0.5 > 3 * auc.std_error:
        return [
            "The model ranks the rows better than chance, but its probabilities are "
            "not clearly better than the baseline's."
        ]
    if gain > error:
        return [
            "The model is not clearly better than the baseline: its lead may be chance."
        ]
    return ["The model is no better than the baseline, which ignores the columns."]


def validation_method(problem: Problem, n_rows: int) -> str:
    folds, options, rows = problem.data.folds, problem.options, counted(n_rows, "row")
    is_tall = problem.data.stats.is_tall
    if folds.in_order:
        last = f"{rows} sampled from the last" if is_tall else f"the last {rows}"
        return f"{last} by `{options.time}`, predicted from earlier ones"
    is_nested = not (options.curves or (problem.formula and problem.formula.smooths))
    method = f"{len(folds.all)}-fold {'nested ' * is_nested}cross-validation"
    if folds.hold_out:
        method = f"a sample of {rows}, held out" if is_tall else f"{rows} held out"
    elif is_tall:
        method += f" on a sample of {rows}"
    return method + f", grouped by `{options.group}`" * (options.group is not None)


def curves_origin(problem: Problem) -> str:
    rows = counted(problem.data.stats.count, "row")
    if problem.formula:
        return f"From the fit to all {rows}, in which only the curves are penalised."
    return (
        f"From the penalised fit to all {rows}, which has no tests. For those, use "
        "--formula with s(x)."
    )
