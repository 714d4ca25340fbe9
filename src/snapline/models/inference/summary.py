"""The result of `model.summary()`: figures to read in code, or to print."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from snapline.arrays import Array
from snapline.models.inference import hypotheses
from snapline.models.inference.estimates import Estimates, require_level
from snapline.models.inference.layout import Page, TextTable
from snapline.models.inference.measures import fit_facts
from snapline.models.inference.terms import (
    FIGURES,
    ancillary_table,
    figure_text,
    records,
)

_MAX_TERMS = 100


class Inputs(Protocol):
    """Takes a model's own kind of data, arrays or tables, to its terms."""

    @property
    def interval(self) -> Callable[..., tuple[Array, Array]]:
        """It takes the summary, data, level, `mean`, and options of its own."""

    @property
    def marginal_effects(self) -> Callable[..., list[dict[str, Any]]]:
        """It takes the summary, data, level, and options of its own."""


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
    target: str = ""
    fixed_effects: Sequence[str] = ()
    # Each s(x) of a formula, which is not among the terms, and the columns it reads.
    curves: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # For each column that is not simply one term, the names of those that read it.
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    references: Mapping[str, str] = field(default_factory=dict)  # of levels' terms
    # Dicts like `terms`, for the family's own parameters: a dispersion, or thresholds.
    ancillary: list[dict[str, Any]] = field(default_factory=list)
    _estimates: Sequence[Estimates] = ()
    _places: Array | None = None  # of each of `figures`, in the estimates' `theta`
    _inputs: Inputs | None = None
    _errors: str = ""  # in words

    @cached_property
    def terms(self) -> list[dict[str, Any]]:
        """A dict for each coefficient: term, estimate, std_error, p_value, low, high.

        A figure that does not exist is None. With several scores, each dict also has
        its `class` or `target`.
        """
        return self._records({key: self.figures[key] for key in FIGURES})

    @cached_property
    def ratios(self) -> list[dict[str, Any]]:
        """For each of `terms`, exp(estimate): term, ratio, low, high."""
        if not self.ratio:
            raise AttributeError("This model's estimates are not logarithms of ratios.")
        return self._ratios("ratio")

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
            raise AttributeError("Only a model of counts has rate ratios.")
        return self._ratios("rate_ratio")

    def _ratios(self, name: str) -> list[dict[str, Any]]:
        keys = {name: "estimate", "low": "low", "high": "high"}
        return self._records(
            {new: _exp(self.figures[old]) for new, old in keys.items()}
        )

    @property
    def covariance(self) -> Array:
        """The covariance matrix of the estimates, in the order of `terms`.

        A term with no standard error has NaN. Several targets have a matrix each.
        """
        every, places = self._tested("covariance")
        own = places.ravel() if len(every) == 1 else places[0]
        matrices = [each.covariance()[np.ix_(own, own)] for each in every]
        return matrices[0] if len(every) == 1 else np.array(matrices)

    def test(self, hypothesis: str) -> dict[str, Any]:
        """Test linear equations in the terms together, or all the terms of a column.

        Returns Wald's `statistic`, its `df` and its `p_value`. The `distribution` is F,
        with a `denominator_df`, where the terms are tested by t, and otherwise chi2.
        One equation also gives the figures of its left side less its right.

        >>> import snapline as sl
        >>> X, y = [[1], [2], [3], [4], [5]], [2.1, 3.9, 6.2, 7.8, 10.0]
        >>> found = sl.LinearRegression().fit(X, y).summary(X, y).test("x0 = 2")
        >>> round(found["statistic"], 3), found["df"], round(found["p_value"], 3)
        (0.297, 1, 0.624)
        """
        (estimates, *others), places = self._tested("tests")
        if others:
            raise ValueError("A test is of one target. Fit that target alone.")
        if hypothesis in self.fixed_effects:
            raise ValueError(
                f"`{hypothesis}` is absorbed, so its levels have no standard errors. "
                "To test them, give them terms, with C()."
            )
        for curve, columns in self.curves.items():
            if hypothesis in (curve, *columns):
                raise ValueError(
                    f"`{curve}` is penalised, so `{hypothesis}` has no test. "
                    "plot.effects draws the curve with its band."
                )
        labels = [f"{each['class']}: " if each else "" for each in self.outputs]
        names, terms = [""] * estimates.theta.size, {}
        for name, own in zip(self.names, places.T.tolist(), strict=True):
            terms[name] = [] if name in terms else own
            for label, place in zip(labels, own, strict=True):
                names[place] = label + name
                terms |= {label + name: [place]} if label else {}
        groups = {
            label + column: [place for name in own for place in terms[label + name]]
            for column, own in self.groups.items()
            for label in {"", *labels}
        }
        rows = hypotheses.restrictions(hypothesis, terms, groups, len(names))
        return hypotheses.wald_test(estimates, rows, names, self.level)

    def marginal_effects(
        self, X: Any = None, level: float | None = None, **options: Any
    ) -> list[dict[str, Any]]:
        """Return each column's average effect on the prediction, as dicts like `terms`.

        The average is over the rows of `X`, with any `sample_weight`, and the errors
        are by the delta method. A model with an `offset` needs it here too.

        >>> import snapline as sl
        >>> X, y = [[0], [0], [0], [1], [1], [1]], [0, 0, 1, 0, 1, 1]
        >>> summary = sl.LogisticRegression(C=np.inf).fit(X, y).summary(X, y)
        >>> round(summary.marginal_effects(X)[0]["estimate"], 3)
        0.308
        """
        level = self._level(level, "marginal effects")
        assert self._inputs
        return self._inputs.marginal_effects(self, X, level, **options)

    def prediction_interval(
        self, X: Any, level: float | None = None, *, mean: bool = False, **options: Any
    ) -> tuple[Array, Array]:
        """Return the ends of the range in which each row's y should fall.

        `level` is its probability, by default the summary's. That needs least squares
        with classical errors. With `mean`, the range is for the average y of such rows,
        or their probability, under any errors. Three or more classes have a column
        each. It has no bounds for a row that breaks a redundancy of the fitted columns.
        The rows may have an `offset`, and an inverse variance as `sample_weight`.

        >>> import snapline as sl
        >>> X, y = [[1], [2], [3], [4], [5]], [2.1, 3.9, 6.2, 7.8, 10.0]
        >>> summary = sl.LinearRegression().fit(X, y).summary(X, y)
        >>> np.round(summary.prediction_interval([[6]]), 1).ravel()
        array([11.1, 12.7])
        """
        level = self._level(level, "intervals")
        assert self._inputs
        return self._inputs.interval(self, X, level, mean, **options)

    def _tested(self, what: str) -> tuple[Sequence[Estimates], Array]:
        if not self._estimates or self._places is None:
            reason = self.withheld or "Its file holds no covariance. Fit it again."
            raise ValueError(f"This model has no {what}. {reason}")
        return self._estimates, self._places

    def _level(self, level: float | None, what: str) -> float:
        level = self.level if level is None else level
        require_level(level)
        self._tested(what)
        return level

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return `terms` as a dataframe of "pandas" or "polars"."""
        if backend not in ("pandas", "polars"):
            raise ValueError(f"backend must be 'pandas' or 'polars'. Got {backend!r}.")
        keys = ["term", *self.outputs[0]]
        columns: dict[str, Any] = {k: [term[k] for term in self.terms] for k in keys}
        columns |= {key: self.figures[key].ravel() for key in FIGURES}
        return import_module(backend).DataFrame(columns)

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
        return records(self.names, self.outputs, figures)

    def _page(self, max_terms: int | None) -> Page:
        facts = {
            "Objective": self.objective,
            "Convergence": self.convergence,
            "Data": self.data,
            "Fixed effects": ", ".join(self.fixed_effects),
        }
        facts = {key: text for key, text in facts.items() if text}
        is_shared = all(np.ndim(value) == 0 for value in self.statistics.values())
        if is_shared:
            facts |= self._fit_facts(0)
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
            self._table(k, np.flatnonzero(row), not is_shared)
            for k, row in enumerate(shown)
            if row.any()
        ]
        if self.ancillary:
            tables.append(ancillary_table(self.ancillary))
        return Page(self.title, facts, tables, notes)

    def _table(self, k: int, shown: Array, with_fit: bool) -> TextTable:
        header, columns = ["term"], [[self.names[j] for j in shown]]
        for title, values, style in self._columns(k, shown):
            header.append(title)
            columns.append([figure_text(value, style) for value in values.tolist()])
        caption = "".join(f"{kind} {name}" for kind, name in self.outputs[k].items())
        if with_fit:
            caption += f": {', '.join(self._fit_facts(k).values())}"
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

    def _fit_facts(self, k: int) -> dict[str, str]:
        own = {key: v[k] if np.ndim(v) else v for key, v in self.statistics.items()}
        return fit_facts(own, self.errors)


@np.errstate(over="ignore")
def _exp(values: Array) -> Array:
    return np.exp(values)
