"""`snapline.compare`: models side by side, as a paper has them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from snapline.models.inference.side_by_side import (
    Series,
    chosen_terms,
    on_references,
    series_of,
)
from snapline.models.inference.typesetting import Cell, Comparison, Row

_STARS = {"*": 0.05, "**": 0.01, "***": 0.001}
# Each one's title and decimals, where they do not follow `digits`.
_STATISTICS = {
    "observations": ("Observations", 0),
    "r2": ("R2", None),
    "adjusted_r2": ("Adjusted R2", None),
    "within_r2": ("Within R2", None),
    "pseudo_r2": ("Pseudo R2", None),
    "rmse": ("RMSE", None),
    "f_statistic": ("F", 2),
    "likelihood_ratio": ("Likelihood ratio", 2),
    "deviance": ("Deviance", 1),
    "log_likelihood": ("Log likelihood", 1),
    "aic": ("AIC", 1),
    "bic": ("BIC", 1),
}
USUAL_STATISTICS = ("observations", "r2", "within_r2", "pseudo_r2")


def compare(
    models: Any,
    names: Sequence[str] | None = None,
    *,
    terms: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    statistics: Sequence[str] = USUAL_STATISTICS,
    digits: int = 3,
    stars: bool = True,
) -> Comparison:
    """Set models side by side: estimates, standard errors, fixed effects and fit.

    `models` is a list, or a dict by name, of models from `snapline.fit`, estimators'
    summaries or lists of marginal effects. `terms` picks and orders the rows, and
    `labels` renames terms, targets and fixed effects. Figures have `digits` decimals,
    or more if the error would not show. The result prints, and has
    `to_markdown()`, `to_html()` and `to_latex()`.

    >>> import snapline as sl
    >>> X, y = [[1], [2], [3], [4], [5]], [2.1, 3.9, 6.2, 7.8, 10.0]
    >>> summary = sl.LinearRegression().fit(X, y).summary(X, y)
    >>> print(*str(compare([summary])).splitlines()[3:5], sep="\\n")
    x0                   1.970***
                        (0.055)
    """
    if not (isinstance(digits, int) and 0 <= digits <= 15):
        raise ValueError(f"digits must be a whole number from 0 to 15. Got {digits!r}.")
    statistics = [statistics] if isinstance(statistics, str) else statistics
    if unknown := [key for key in statistics if key not in _STATISTICS]:
        raise ValueError(
            f"There is no statistic {unknown[0]!r}. The choices are {[*_STATISTICS]}."
        )
    series = series_of(models, names)
    shown = chosen_terms(series, terms)
    if terms is None and any("intercept" in each.terms for each in series):
        shown.append("intercept")

    def labelled(name: str) -> Cell:
        return Cell(str((labels or {}).get(name, name)))

    targets = [each.summary.target if each.summary else "" for each in series]
    header = [
        [Cell(""), *(Cell(each.label) for each in series)],
        [Cell(""), *map(labelled, targets)],
        [Cell(""), *(labelled(each.output) for each in series)],
    ]
    figures = [each.terms | _ancillary(each) for each in series]
    if terms is None:
        shown += {name: None for each in series for name in _ancillary(each)}
    estimates: list[Row] = []
    for name in shown:
        pairs = (_figures(own.get(name), digits, stars) for own in figures)
        estimates += zip((labelled(name), Cell("")), *pairs, strict=True)
    absorbed = [each.summary.fixed_effects if each.summary else () for each in series]
    effects = [
        [
            Cell(f"{labelled(name).text} fixed effects"),
            *(Cell("Yes" if name in own else "No") for own in absorbed),
        ]
        for name in dict.fromkeys(name for own in absorbed for name in own)
    ]
    curves = [each.summary.curves if each.summary else {} for each in series]
    effects += [
        [labelled(name), *(Cell("Yes" if name in own else "No") for own in curves)]
        for name in dict.fromkeys(name for own in curves for name in own)
    ]
    fit = [_statistic(series, key, digits) for key in statistics]
    fit.append([Cell("Standard errors"), *map(_errors, series)])
    sections = [_filled(estimates), effects, _filled(fit)]
    notes = [*_notes(series, stars), *on_references(series, shown)]
    return Comparison(
        header[:1] + _filled(header[1:]), [*filter(None, sections)], notes
    )


def _ancillary(series: Series) -> dict[str, dict[str, Any]]:
    """Return any thresholds or dispersion, marked with a slash as in Stata."""
    own = series.summary.ancillary if series.summary else []
    return {f"/{each['term']}": each for each in own}


def _filled(rows: Sequence[Row]) -> list[Any]:
    return [row for row in rows if any(cell.text for cell in row[1:])]


def _figures(
    term: dict[str, Any] | None, digits: int, stars: bool
) -> tuple[Cell, Cell]:
    if term is None or term["estimate"] is None:
        return Cell(""), Cell("")
    estimate, error, p_value = term["estimate"], term["std_error"], term["p_value"]
    if 0 < (size := error or abs(estimate)) < 10.0**-digits:
        digits = 1 - math.floor(math.log10(size))
    is_starred = stars and p_value is not None
    marks = "*" * sum(p_value < limit for limit in _STARS.values() if is_starred)
    below = "" if error is None else f"({_number(error, digits)})"
    return Cell(_number(estimate, digits), marks, True), Cell(below, "", True)


def _number(value: float, decimals: int) -> str:
    is_plain = abs(value) < 1e12 and (decimals <= 8 or abs(value) >= 1e-4)
    return f"{value:z,.{min(decimals, 15)}f}" if is_plain else f"{value:.2e}"


def _statistic(series: Sequence[Series], key: str, digits: int) -> Row:
    title, decimals = _STATISTICS[key]
    cells = [Cell(title)]
    for each in series:
        value = each.summary.statistics.get(key) if each.summary else None
        if isinstance(value, np.ndarray):  # one for each target
            value = value[each.position]
        text = ""
        if value is not None and math.isfinite(value):
            text = _number(value, digits if decimals is None else decimals)
        cells.append(Cell(text, "", True))
    return cells


def _errors(series: Series) -> Cell:
    if (summary := series.summary) is None:
        return Cell("")
    if summary.withheld:
        return Cell("none")
    clusters = re.fullmatch(r"clustered (by .*) \(.*\)", summary._errors, re.DOTALL)
    return Cell(clusters[1].replace("`", "") if clusters else summary.errors)


def _notes(series: Sequence[Series], stars: bool) -> Iterator[str]:
    if any(t["std_error"] is not None for each in series for t in each.terms.values()):
        key = ", ".join(f"{marks} p < {limit}" for marks, limit in _STARS.items())
        yield "Standard errors in parentheses." + f" {key}." * stars
    reasons: dict[str, dict[str, None]] = {}
    for each in series:
        if each.summary and each.summary.withheld:
            reasons.setdefault(each.summary.withheld, {})[each.label] = None
    for reason, own in reasons.items():
        yield f"No standard errors for {', '.join(own)}. {reason}"
