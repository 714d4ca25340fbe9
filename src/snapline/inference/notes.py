"""What a reader of a summary must know to read its figures rightly."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from snapline.deviance import overdispersion
from snapline.errors import name_columns
from snapline.inference.likelihood import Counts, Gaussian
from snapline.inference.summary import Summary
from snapline.inference.uncertainty import Inference
from snapline.solvers.diagnosis import describe_redundancy


def on_columns(summary: Summary, n_rows: float) -> Iterator[str]:
    if summary.redundant:
        names = list(dict.fromkeys(n for group in summary.redundant for n in group))
        position = {name: j for j, name in enumerate(names)}
        groups = [[position[name] for name in group] for group in summary.redundant]
        remedy = " Drop a column from each group to test the rest."
        yield (
            f"Redundant: {describe_redundancy(groups, names, n_rows)}. The data alone "
            f"do not determine these coefficients.{'' if summary.withheld else remedy}"
        )
    if near := summary.nearly_redundant:
        yield (
            f"Nearly redundant: {name_columns(range(len(near)), list(near))}. The "
            "other columns multiply the variance of such a coefficient by up to "
            f"{max(near.values()):.3g}."
        )


def on_odds(model: Any, baseline: int | None) -> str:
    classes = model.classes_.tolist()
    if len(classes) == 2:
        return f"The odds are those of `{classes[1]}` against `{classes[0]}`."
    if baseline is not None:
        return f"The odds are those of each class against `{classes[baseline]}`."
    return (
        "Only differences between classes matter. To see odds against one class, pass "
        "it as `baseline`."
    )


def on_errors(model: Any, summary: Summary, found: Inference) -> Iterator[str]:
    assert found.columns is not None
    if isinstance(found.fit, Gaussian) and found.fit.is_exact.any():
        yield "The residuals are only rounding error, so there is no noise to test by."
    if isinstance(found.fit, Counts) and found.fit.has_exposures:
        yield "The weights are taken as exposures, and y as counts per unit of them."
    fit = summary.statistics
    if (
        summary.errors == "classical"
        and summary.has_rates
        and (note := overdispersion(fit["dispersion"], fit["residual_df"]))
    ):
        yield f'{note} errors="HC3" allows for that.'
    if getattr(model, "firth", False):
        yield (
            "These are Wald tests and intervals, which are only rough for a column "
            "that separates the classes."
        )
    if getattr(model, "class_weight", None) is not None:
        yield (
            "Class weights count as repeated rows, so these errors describe the "
            "reweighted data. Fit without class_weight to test the data as observed."
        )
    if summary.errors == "HC3":
        determined = ~np.isnan(found.columns.terms()[:, 0])[-len(summary.names) :]
        hidden = determined & np.isnan(summary.figures["std_error"]).any(0)
        if listed := name_columns(np.flatnonzero(hidden), summary.names):
            yield (
                f"HC3 has no estimate for {listed}: a row with a leverage of 1 is "
                "fitted exactly, and hides its variance."
            )
