"""Put each decision about the data, the penalty and the validation into words."""

from typing import TYPE_CHECKING

from snapline.tables.explaining.summary import ColumnUse, Score
from snapline.tables.terms.encoders import (
    DateEncoder,
    LevelEncoder,
    VectorEncoder,
    level_name,
)
from snapline.tables.terms.encoding import Encoder, Encoding
from snapline.tables.terms.roles import Role
from snapline.tables.terms.vector_encoders import EmbeddingEncoder, NgramEncoder
from snapline.tables.words import counted, listed

if TYPE_CHECKING:  # a loaded model explains itself without the solvers
    from snapline.tables.learning.problem import Problem

LEFT_OUT = "left out"


def column_uses(problem: "Problem") -> list[ColumnUse]:
    encoders = {encoder.column: encoder for encoder in problem.encoding.columns}
    return [
        _use(
            encoders[name], problem.recipe.roles[name], problem.statistics.missing[name]
        )
        if name in encoders
        else ColumnUse(name, LEFT_OUT, problem.left_out.get(name, "dropped"))
        for name in problem.table.names
        if name != problem.target.column
    ]


def _use(encoder: Encoder, role: Role, missing: int) -> ColumnUse:
    if isinstance(encoder, NgramEncoder):
        return ColumnUse(encoder.column, "text", counted(len(encoder.ngrams), "n-gram"))
    if isinstance(encoder, EmbeddingEncoder):
        source = f" from {encoder.encoder}" * bool(encoder.encoder)
        numbers = counted(encoder.width, "number") + source
        return ColumnUse(encoder.column, encoder.kind or "vectors", numbers)
    detail, rare = " < ".join(role.order or []) * (role.kind == "ordinal"), 0
    if isinstance(encoder, VectorEncoder):
        detail = counted(encoder.width, "number")
    elif isinstance(encoder, DateEncoder):
        cycles = {"year": "season", "week": "weekday", "day": "time of day"}
        detail = ", ".join(["trend", *(cycles[cycle] for cycle in encoder.cycles)])
    elif isinstance(encoder, LevelEncoder):
        levels = {*encoder.levels, *encoder.pooled, *encoder.rare} - {None}
        detail = detail or counted(len(levels), "level")
        rare = len(encoder.pooled + encoder.rare)
    return ColumnUse(encoder.column, role.kind, detail, missing, rare)


def column_rows(uses: list[ColumnUse], encoding: Encoding) -> list[list[str]]:
    """Tabulate all that was done with each column."""
    encoders = {encoder.column: encoder for encoder in encoding.columns}
    rows = [["column", "role", "treatment"]]
    for use in uses:
        parts, encoder = [use.detail], encoders.get(use.name)
        if isinstance(encoder, LevelEncoder):
            parts.append(f"compared with {level_name(encoder.levels[0])}")
            parts += [f"{use.missing:,} missing, kept as a level"] * bool(use.missing)
            if rare := [*map(level_name, encoder.pooled or encoder.rare)]:
                home = f" with {level_name(encoder.commonest)}" * (not encoder.pooled)
                parts.append(f"pooled{home}: {listed(rare, 8).replace('`', '')}")
        elif (
            encoder
            and use.missing
            and not isinstance(encoder, VectorEncoder | EmbeddingEncoder | NgramEncoder)
        ):
            fill = encoder.shown(encoder.fill)
            parts.append(f"{use.missing:,} missing, filled with {fill} and flagged")
        rows.append([use.name, use.role, "; ".join(filter(None, parts)) or "as it is"])
    products = [" * ".join(product) for product in encoding.products]
    return rows + [[product, "product", "added"] for product in products]


def penalty_reason(
    problem: "Problem", strength: float, obstacle: str | None, weakest_tried: float
) -> str:
    if problem.options.firth:
        return obstacle or "Firth's correction, as asked."
    if problem.options.penalty == "none":
        return obstacle or "As asked."
    if not strength:
        return "It validates as well as the best ridge penalty."
    chosen = "Chosen by validation"
    if problem.tall and not problem.tall.has_every_fold:
        chosen += f" within a sample of {counted(len(problem.y), 'row')}"
    chosen += "." if problem.is_probe else ", on standardised columns."
    if obstacle:
        return f"{chosen} {obstacle}"
    return chosen + " It validates better than no penalty." * (weakest_tried == 0)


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


def validation_method(problem: "Problem", n_rows: int) -> str:
    folds, options, rows = problem.folds, problem.options, counted(n_rows, "row")
    if folds.in_order:
        last = f"{rows} sampled from the last" if problem.tall else f"the last {rows}"
        return f"{last} by `{options.time}`, predicted from earlier ones"
    method = f"{len(folds.all)}-fold nested cross-validation"
    if folds.hold_out:
        method = f"a sample of {rows}, held out" if problem.tall else f"{rows} held out"
    elif problem.tall:
        method += f" on a sample of {rows}"
    return method + f", grouped by `{options.group}`" * (options.group is not None)
