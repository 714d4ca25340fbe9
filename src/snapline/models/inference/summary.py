"""The result of `model.summary()`: figures to read in code, or to print."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import checks
from snapline.models.inference.intervals import Intervals
from snapline.models.inference.layout import Page, TextTable
from snapline.models.inference.uncertainty import require_level

FIGURES = ("estimate", "std_error", "p_value", "low", "high")
_MAX_TERMS = 100
_STATISTICS = {
    "r2": "R2 {:.6g}",
    "adjusted_r2": "adjusted R2 {:.6g}",
    "residual_sd": "residual sd {:.6g}",
    "rmse": "RMSE {:.6g}",
    "deviance": "deviance {:.2f}",
    "null_deviance": "null deviance {:.2f}",
    "d2": "D2 {:.6g}",
    "dispersion": "dispersion {:.4g}",
    "aic": "AIC {:.2f}",
    "accuracy": "accuracy {:.4f}",
}


@dataclass(repr=False, eq=False)
class Summary:
    """A model's objective, convergence and terms. Print it, or show it in a notebook.

    `statistics` holds the measures of fit, `redundant` the groups of dependent
    columns, and `nearly_redundant` the variance inflation of the columns that come
    close. `errors` is the kind of standard error, and `withheld` says why there are
    none, if there are none.
    """

    title: str
    objective: str
    convergence: str
    names: Sequence[str]
    # For each of FIGURES, a row for each score and a column for each name.
    figures: dict[str, Array]
    # What tells the scores apart: {"class": ...}, {"target": ...} or nothing.
    outputs: Sequence[dict[str, Any]]
    ratio: str  # the name of exp(estimate), if that means something
    data: str = ""
    level: float = 0.95
    errors: str = "classical"
    withheld: str = ""
    statistics: dict[str, Any] = field(default_factory=dict)
    redundant: list[list[str]] = field(default_factory=list)
    nearly_redundant: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _intervals: tuple[Intervals, Callable[[Any], Matrix]] | None = None
    _is_flat: bool = True
    _errors: str = ""  # in words

    @cached_property
    def terms(self) -> list[dict[str, Any]]:
        """A dict for each coefficient: term, estimate, std_error, p_value, low, high.

        A figure that does not exist is None. With several scores, each dict also has
        its `class` or `target`.
        """
        return self._records({key: self.figures[key] for key in FIGURES})

    @cached_property
    def odds_ratios(self) -> list[dict[str, Any]]:
        """For each of `terms`, the factor on the odds: term, odds_ratio, low, high."""
        if self.ratio != "odds ratio":
            raise AttributeError("Only a logistic model has odds ratios.")
        return self._ratios("odds_ratio")

    @cached_property
    def rate_ratios(self) -> list[dict[str, Any]]:
        """For each of `terms`, the factor on the mean: term, rate_ratio, low, high."""
        if self.ratio != "rate ratio":
            raise AttributeError("Only a Poisson model has rate ratios.")
        return self._ratios("rate_ratio")

    def _ratios(self, name: str) -> list[dict[str, Any]]:
        keys = {name: "estimate", "low": "low", "high": "high"}
        return self._records(
            {new: _exp(self.figures[old]) for new, old in keys.items()}
        )

    def prediction_interval(
        self, X: Any, level: float | None = None, *, mean: bool = False
    ) -> tuple[Array, Array]:
        """Return the ends of the range in which each row's y should fall.

        `level` is its probability, by default the summary's. With `mean`, the range is
        for the average y of such rows. It is infinite for a row that breaks a
        redundancy of the fitted columns.

        >>> import snapline as sl
        >>> X, y = [[1], [2], [3], [4], [5]], [2.1, 3.9, 6.2, 7.8, 10.0]
        >>> summary = sl.LinearRegression().fit(X, y).summary(X, y)
        >>> np.round(summary.prediction_interval([[6]]), 1).ravel()
        array([11.1, 12.7])
        """
        level = self.level if level is None else level
        require_level(level)
        if self._intervals is None:
            raise ValueError(
                "Prediction intervals need summary(X, y) of a least-squares fit, with "
                f"classical standard errors. {self.withheld}".strip()
            )
        intervals, read = self._intervals
        matrix, names = read(X)
        checks.require_finite(matrix, names)
        low, high = intervals.around(matrix, level, mean)
        return (low[:, 0], high[:, 0]) if self._is_flat else (low, high)

    def to_text(self, max_terms: int | None = _MAX_TERMS) -> str:
        """Return the summary as printed, with up to `max_terms` terms or all."""
        return self._page(max_terms).text()

    def to_html(self, max_terms: int | None = _MAX_TERMS) -> str:
        """Return the summary as a notebook shows it, with up to `max_terms` terms."""
        return self._page(max_terms).html()

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()

    def _records(self, figures: dict[str, Array]) -> list[dict[str, Any]]:
        cells = np.array(list(figures.values())).transpose(1, 2, 0)
        rows = np.where(np.isnan(cells), None, cells).tolist()  # type: ignore[call-overload]
        return [
            {"term": name, **output, **dict(zip(figures, values, strict=True))}
            for output, row in zip(self.outputs, rows, strict=True)
            for name, values in zip(self.names, row, strict=True)
        ]

    def _page(self, max_terms: int | None) -> Page:
        facts = {"Objective": self.objective, "Convergence": self.convergence}
        if self.data:
            facts["Data"] = self.data
        if self.statistics and all(np.ndim(v) == 0 for v in self.statistics.values()):
            facts["Fit"] = self._fit_in_words(0)
        if not self.withheld:
            facts["Errors"] = f"{self._errors}, with {100 * self.level:g}% intervals"

        estimates = self.figures["estimate"]
        shown = np.ones(estimates.shape, bool)
        notes = list(self.notes)
        if max_terms is not None and estimates.size > max_terms:
            shown = estimates != 0
            zeros = estimates.size - np.count_nonzero(shown)
            shown &= shown.cumsum(1) <= max(max_terms // len(shown), 2)
            shown &= shown.cumsum().reshape(shown.shape) <= max_terms
            notes.append(
                f"{estimates.size - np.count_nonzero(shown):,} more terms"
                f"{f', {zeros:,} of them zero,' if zeros else ''} are in `terms`, and "
                "in `to_text(max_terms=None)`."
            )
        tables = [
            self._table(k, np.flatnonzero(row), "Fit" not in facts)
            for k, row in enumerate(shown)
            if row.any()
        ]
        return Page(self.title, facts, tables, notes)

    def _table(self, k: int, shown: Array, with_fit: bool) -> TextTable:
        header, columns = ["term"], [[self.names[j] for j in shown]]
        for title, values, style in self._columns(k, shown):
            header.append(title)
            columns.append([_number(value, style) for value in values.tolist()])
        caption = "".join(f"{kind} {name}" for kind, name in self.outputs[k].items())
        if with_fit and self.statistics:
            caption += f": {self._fit_in_words(k)}"
        return TextTable(caption, header, list(zip(*columns, strict=True)))

    def _columns(self, k: int, shown: Array) -> Iterator[tuple[str, Array, str]]:
        estimate, error, p_value, low, high = (
            self.figures[f][k, shown] for f in FIGURES
        )
        yield "estimate", estimate, ".7g"
        if not self.withheld:
            yield "std error", error, ".7g"
            yield "p-value", p_value, "p"
        if self.ratio:  # the interval is then the ratio's
            yield self.ratio, _exp(estimate), ".5g"
            low, high = _exp(low), _exp(high)
        if not self.withheld:
            yield "low", low, ".6g"
            yield "high", high, ".6g"

    def _fit_in_words(self, k: int) -> str:
        found = {key: np.ravel(value) for key, value in self.statistics.items()}
        return ", ".join(
            style.format(found[key][k])
            for key, style in _STATISTICS.items()
            if key in found
            and math.isfinite(found[key][k])
            and not (key == "rmse" and "residual_sd" in found)
        )


@np.errstate(over="ignore")
def _exp(values: Array) -> Array:
    return np.exp(values)


def _number(value: float, style: str) -> str:
    if math.isnan(value):
        return "-"
    if style == "p":
        return "<1e-300" if value < 1e-300 else f"{value:.3g}"
    return format(value + 0.0, style)
