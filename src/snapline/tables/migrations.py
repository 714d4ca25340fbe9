"""Bring the content of an older table model's file up to today's format."""

from typing import Any

import msgspec
import numpy as np

from snapline.model_file import document
from snapline.tables.terms.encoding import Encoding


def to_version_3(content: dict[str, Any]) -> dict[str, Any]:
    """Versions 1 and 2 had one fit, whose estimates were also the effects."""
    summary, effects = content["summary"], None
    origin = "These are the predictor's own estimates"
    if summary["penalty"]["strength"]:
        origin += ", shrunk by its penalty, so they have no tests"
    if summary["uncertainty"] is not None:
        coef = msgspec.convert(content["coef"], list[list[float]] | document.Packed)
        estimates = np.column_stack([content["intercept"], document.as_array(coef)])
        effects = {
            "terms": content["terms"],
            "estimates": estimates.tolist(),
            "spreads": summary["term_spreads"],
            "references": msgspec.convert(content, Encoding).references(),
            "rows": summary["rows_used"],
            "errors": "classical",
            "errors_in_words": "classical",
            "uncertainty": summary["uncertainty"],
        }
    summary = summary | {"effects": effects, "effects_origin": f"{origin}."}
    return content | {"frequency": None, "summary": summary}
