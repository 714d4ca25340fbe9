"""Bring the content of an older table model's file up to today's format."""

from typing import Any

import msgspec
import numpy as np

from snapline.models import document
from snapline.tables.terms.encoding import Encoding


class _Older(msgspec.Struct):
    """What the migration reads."""

    summary: dict[str, Any]
    terms: list[str]
    intercept: list[float]
    coef: list[list[float]] | document.Packed


class _OlderSummary(msgspec.Struct):
    penalty: dict[str, Any]
    uncertainty: Any
    term_spreads: Any
    rows_used: Any


def to_version_3(content: dict[str, Any]) -> dict[str, Any]:
    """Versions 1 and 2 had one fit, whose estimates were also the effects."""
    older, effects = msgspec.convert(content, _Older), None
    summary = msgspec.convert(older.summary, _OlderSummary)
    origin = "These are the predictor's own estimates"
    if summary.penalty.get("strength"):
        origin += ", shrunk by its penalty, so they have no tests"
    if summary.uncertainty is not None:
        estimates = np.column_stack([older.intercept, document.as_array(older.coef)])
        effects = {
            "terms": older.terms,
            "estimates": estimates.tolist(),
            "spreads": summary.term_spreads,
            "references": msgspec.convert(content, Encoding).references(),
            "rows": summary.rows_used,
            "errors": "classical",
            "errors_in_words": "classical",
            "uncertainty": summary.uncertainty,
        }
    added = {"effects": effects, "effects_origin": f"{origin}."}
    return content | {"frequency": None, "summary": older.summary | added}
