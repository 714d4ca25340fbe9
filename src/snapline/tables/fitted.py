"""What a table model consists of. `model.TableModel` adds what it can do."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import to_builtins

from snapline.families import Family
from snapline.models.inference.ancillary import ancillary_terms
from snapline.models.scores.predictions import Predictions
from snapline.tables.columns import Floats
from snapline.tables.profile import Profile
from snapline.tables.record import Effects, FitRecord, Mistake
from snapline.tables.terms.encoding import Encoding
from snapline.tables.terms.fixed_effects import FixedEffect
from snapline.tables.terms.formula import Formula
from snapline.tables.terms.target import Target
from snapline.tables.tested import Tested


@dataclass(frozen=True, repr=False, eq=False)
class FittedTable:
    target: Target
    weight: str | None
    frequency: str | None
    layout: dict[str, Any]
    encoding: Encoding
    term_names: list[str]
    coef: Floats
    intercept: Floats
    threshold: float | None
    record: FitRecord
    formula: Formula | None = None
    tested: Tested | None = None
    absorbed: list[FixedEffect] = field(default_factory=list)
    profile: Profile | None = None
    # The validation's predictions, and its most confident mistakes. They are not saved.
    held_out: Predictions | None = field(default=None)
    mistakes: list[Mistake] = field(default_factory=list)

    @property
    def task(self) -> str:
        """`regression` or `classification`."""
        return self.target.task

    @property
    def classes(self) -> list[Any]:
        """The order of `predict_proba`'s columns. Of two, the second is positive."""
        return list(self.target.classes)

    @property
    def scores(self) -> dict[str, float | None]:
        """The validated scores, by name."""
        return {name: score.value for name, score in self.record.scores.items()}

    @property
    def terms(self) -> list[dict[str, Any]]:
        """A dict for each effect: term, estimate, std_error, p_value, low, high.

        They come from the unpenalised fit to the complete rows. If there is none, or a
        penalty was asked for, they are the predictor's, and the last four are None.
        With three or more classes, each dict also has its `class`.
        """
        effects = self.effects
        return [
            self.term(row, position)
            for row in range(len(effects.estimates))
            for position in self.positions
            if row != effects.baseline
        ]

    @property
    def curves(self) -> list[dict[str, Any]]:
        """A dict for each column and pair of `curves=True`, or for each s(x).

        It has the `term`, its `importance`, its `effective_df`, and its `shapes`: the
        `values` and `std_errors` of each score, at the points of their `scales`.
        """
        return [
            {"term": " * ".join(each.columns), **to_builtins(each)}
            for each in self.record.curves
        ]

    @property
    def positions(self) -> list[int]:
        """Those of `term` that have an estimate."""
        is_shown = self.encoding.has_intercept and not self.target.family.has_thresholds
        every = range(not is_shown, len(self.effects.terms) + 1)
        return sorted({*every} - {j + 1 for j in self.effects.omitted})

    @property
    def ancillary(self) -> list[dict[str, Any]]:
        """Dicts like `terms`, for the family's own: a dispersion, or thresholds."""
        return ancillary_of(self, 0.95)

    @property
    def fixed_effects(self) -> dict[str, dict[Any, float]]:
        """For each fixed effect after a formula's `|`, the effect of each level.

        They average 0 over the fitted rows, and add to `intercept`.
        """
        return {each.name: each.by_level() for each in self.absorbed}

    @property
    def statistics(self) -> dict[str, Any]:
        """R2, F, BIC and other measures of the fit behind `terms`, on its own rows."""
        return {"observations": self.effects.rows} | self.effects.statistics

    def term(self, row: int, position: int) -> dict[str, Any]:
        """Return one of `terms`, by its score. Position 0 is the intercept."""
        effects = self.effects
        term: dict[str, Any] = {
            "term": effects.terms[position - 1] if position else "intercept"
        }
        if len(self.coef) > 1:
            term["class"] = self.target.classes[row]
        term["estimate"] = effects.estimates[row][position]
        known, at = effects.uncertainty, row * (len(effects.terms) + 1) + position
        for figure in ("std_error", "p_value", "low", "high"):
            term[figure] = getattr(known, figure)[at] if known else None
        return term

    @cached_property
    def effects(self) -> Effects:
        """What `terms` lists, with each term's spread and reference level."""
        return self.record.effects or Effects(
            terms=self.term_names,
            estimates=np.column_stack([self.intercept, self.coef]).tolist(),
            spreads=self.record.term_spreads,
            references=self.encoding.references(),
            rows=self.record.rows_used,
            errors="",
            errors_in_words="",
            uncertainty=None,
            ancillary=self.target.ancillary,
        )

    @property
    def needed_columns(self) -> list[str]:
        """The columns that a table needs in order to be predicted."""
        names = [encoder.column for encoder in self.encoding.columns]
        names += [name for each in self.absorbed for name in each.columns]
        return [*dict.fromkeys(names + self.sources(self.target.offset_columns))]

    def sources(self, names: list[str]) -> list[str]:
        """Return the columns behind these, of which a formula may compute some."""
        return self.formula.sources(names) if self.formula else names


def effects_family(model: FittedTable) -> Family:
    """Return the family as the fit behind the effects has it."""
    return model.target.family_at(model.effects.ancillary)


def ancillary_of(model: FittedTable, level: float) -> list[dict[str, Any]]:
    estimates = [model.tested.estimates] if model.tested else []
    intercept, names = model.effects.estimates[0][0], model.target.names
    return ancillary_terms(effects_family(model), names, intercept, estimates, level)
