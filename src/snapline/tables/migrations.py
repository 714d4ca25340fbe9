"""Bring the content of a table model's file of version 1 or 2 up to today's format."""

from typing import Any

import msgspec
import numpy as np

from snapline.models import document
from snapline.tables.terms import tree
from snapline.tables.terms.encoding import Encoding


class _OldColumn(msgspec.Struct):
    """Each column made its own terms, by these keys."""

    column: str
    encoding: str
    flag_missing: bool = False
    origin: float = 0.0
    low: float = 0.0
    cycles: list[tree.Cycle] = []
    width: int = 0
    first: int = 0


class _OldSummary(msgspec.Struct):
    penalty: dict[str, Any]
    class_rows: list[int]
    uncertainty: Any
    term_spreads: Any
    rows_used: Any


class _OldFile(msgspec.Struct):
    columns: list[dict[str, Any]]
    products: list[list[str]]
    terms: list[str]
    intercept: list[float]
    coef: list[list[float]] | document.Packed
    summary: dict[str, Any]


def to_version_3(content: dict[str, Any]) -> dict[str, Any]:
    old = msgspec.convert(content, _OldFile)
    encoding = _encoding(old)
    changed = {"term_names": old.terms, "summary": _summary(old, encoding)}
    return content | encoding | changed | {"frequency": None}


def _encoding(old: _OldFile) -> dict[str, Any]:
    """Write out the terms: those of each column in turn, and then each product."""
    columns, terms, factors = [], [], {}
    for entry in old.columns:
        column = msgspec.convert(entry, _OldColumn)
        own: list[tree.Term] = [tree.Value(name := column.column)]
        if column.encoding == "date":
            own = tree.calendar_terms(name, column.low, column.cycles)
        elif column.encoding == "vectors":
            if not 0 <= column.width <= len(old.terms):
                raise ValueError("its terms are not those that its columns make")
            entry = entry | {"indices": [column.first + i for i in range(column.width)]}
        factors[name] = tree.Shift(own[0], column.origin) if column.origin else own[0]
        terms += own + [tree.IsMissing(name)] * column.flag_missing
        columns.append(entry)
    for names in old.products:
        if not names or {*names} - factors.keys():
            raise ValueError(f"the product of {names} is impossible")
        terms.append(tree.monomial([factors[name] for name in names]))
    return {"columns": columns, "terms": msgspec.to_builtins(terms)}


def _summary(old: _OldFile, encoding: dict[str, Any]) -> dict[str, Any]:
    """There was one fit, whose estimates were also the effects."""
    summary, effects = msgspec.convert(old.summary, _OldSummary), None
    alpha, total = summary.penalty.get("strength"), max(sum(summary.class_rows), 1)
    origin = "These are the predictor's own estimates"
    origin += ", shrunk by its penalty, so they have no tests." if alpha else "."
    if summary.uncertainty is not None:
        coef = document.as_array(old.coef)
        if coef.ndim != 2 or len(coef) != len(old.intercept):
            raise ValueError("its coefficients do not match its terms and classes")
        effects = {
            "terms": old.terms,
            "estimates": np.column_stack([old.intercept, coef]).tolist(),
            "spreads": summary.term_spreads,
            "references": msgspec.convert(encoding, Encoding).references(),
            "rows": summary.rows_used,
            "errors": "classical",
            "errors_in_words": "classical",
            "uncertainty": summary.uncertainty,
        }
    return old.summary | {
        "class_shares": [rows / total for rows in summary.class_rows],
        "penalty": summary.penalty | {"alpha": alpha},
        "effects": effects,
        "effects_origin": origin,
    }
