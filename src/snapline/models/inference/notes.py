"""What a reader of a summary must know to read its figures rightly."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from snapline.errors import name_columns
from snapline.models.diagnosis import describe_redundancy
from snapline.models.inference.robust import RobustFit
from snapline.models.inference.summary import Summary
from snapline.models.inference.uncertainty import Inference

_FEW_CLUSTERS = 20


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
    if hasattr(model, "thresholds_"):
        return (
            f"The odds are those of a higher class, from `{classes[0]}` to "
            f"`{classes[-1]}`. Their ratio is taken to be the same at each threshold."
        )
    if baseline is not None:
        return f"The odds are those of each class against `{classes[baseline]}`."
    return (
        "Only differences between classes matter. To see odds against one class, pass "
        "it as `baseline`."
    )


def on_weights(model: Any, found: Inference) -> Iterator[str]:
    if getattr(model, "class_weight", None):
        yield (
            "Class weights count as sampling weights, so the terms describe the "
            "reweighted data. Fit without class_weight to test the data as observed."
        )
    elif found.sampling.is_weighted:
        yield (
            "Only the ratios of the weights matter. If they count equal rows, pass "
            "them as `frequency`."
        )


def on_errors(found: Inference, names: Sequence[str], is_firth: bool) -> Iterator[str]:
    """Say what limits the standard errors. `names` are the last terms' names."""
    assert found.columns is not None
    if found.fit.is_exact.any():
        yield "The residuals are only rounding error, so there is no noise to test by."
    if isinstance(found.fit, RobustFit) and found.fit.caution:
        yield found.fit.caution
    family = found.fit.objective.family
    if note := family.on_ancillary():
        yield note
    if "d2" in family.metrics and not (
        family.has_ancillary or found.sampling.is_weighted
    ):
        fit = found.statistics
        is_robust = found.errors != "classical"
        if note := family.on_dispersion(
            fit["dispersion"], fit["residual_df"], is_robust
        ):
            yield note
    if is_firth:
        yield (
            "These are Wald tests and intervals, which are only rough for a column "
            "that separates the classes."
        )
    if found.n_clusters and min(found.n_clusters) < _FEW_CLUSTERS:
        yield (
            f"With only {min(found.n_clusters)} clusters, the errors are rough, and "
            "tend to be too small."
        )
    determined = found.columns.is_determined
    hidden = (determined & np.isnan(found.std_error).all(0))[-len(names) :]
    if listed := name_columns(np.flatnonzero(hidden), names):
        cause = "cluster" if found.n_clusters else "row"
        yield (
            f"No {found.errors} error exists for {listed}: it rests on a single "
            f"{cause}, which is fitted exactly and so hides its variance."
        )
