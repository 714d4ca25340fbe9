"""The report's plots, as pictures that the page carries inside itself."""

import base64
import copy
import io
import re
import warnings
from types import SimpleNamespace
from typing import Any, NamedTuple

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np

from snapline import plot
from snapline.families import Quantile
from snapline.models.scores.predictions import Predictions
from snapline.plot import style
from snapline.tables.explaining import explanation
from snapline.tables.model import TableModel

MOST_BARS, MOST_SHAPES = 15, 12
MOST_CURVES, MOST_CONFUSED = 12, 100  # classes
NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"


class Figure(NamedTuple):
    caption: str
    source: str


def _figure(caption: str, ax: Any) -> Figure:
    """Draw as SVG with real text, which the browser can set in any script."""
    svg = io.StringIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "snapline"}
    with mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        ax.figure.savefig(svg, format="svg", metadata={"Date": None})
    plt.close(ax.figure)
    valid = re.sub(NOT_IN_XML, " ", svg.getvalue())
    encoded = base64.b64encode(valid.encode()).decode()
    return Figure(caption, f"data:image/svg+xml;base64,{encoded}")


def of_validation(model: TableModel) -> list[Figure]:
    """Plot the predictions for held-out rows, which are what the scores measure."""
    if (held := model.held_out) is None:
        return []
    rows = np.arange(len(held.y))[:, None]
    # Stands in for the folds' models: given row numbers, it repeats their answers.
    if held.probability is None:
        family = model.target.family_at(model.target.ancillary)
        target = style.shorten(model.target.column)
        has_own_variance = not family.has_dispersion
        y, predicted = held.y, held.predicted
        replay = SimpleNamespace(
            predict=lambda X: predicted[X[:, 0]], _family=lambda: family
        )
        ax = plot.residuals(replay, rows, y)
        ax.set_xlabel(f"Predicted {target}", **style.AS_TYPED)
        caption = "Errors. A curve or a funnel here is something that the model misses."
        if isinstance(family, Quantile):
            caption = (
                f"Errors. About {100 * family.quantile:g}% should lie below zero, "
            )
            caption += "at every level of the prediction."
        if has_own_variance and model.weight is None:
            caption += f" A {family.title} distribution keeps most of them "
            caption += "within 2 of zero."
        return [_figure(caption, ax)]

    classes, probability = np.array(model.classes), held.probability
    replay = SimpleNamespace(
        classes_=classes,
        threshold=model.threshold,
        predict=lambda X: classes[held.predicted[X[:, 0]]],
        predict_proba=lambda X: probability[X[:, 0]],
    )
    ranking = copy.copy(replay)
    ranking.predict_proba = lambda X: _standings(held, len(classes))[X[:, 0]]
    has_variety = np.ptp(held.y) > 0
    plots: list[tuple[Any, bool, str]] = [
        (plot.confusion, len(classes) <= MOST_CONFUSED, "Which classes get confused."),
        (
            plot.roc,
            has_variety and len(classes) <= MOST_CURVES,
            "How well the model ranks the rows. With several folds, the curve joins "
            "their rankings, so its area can differ a little from the score.",
        ),
        (plot.calibration, has_variety, "Whether its probabilities come true."),
        (
            plot.thresholds,
            has_variety and len(classes) == 2,
            "What another threshold would catch and cost.",
        ),
    ]
    unweighted = " Rows count equally here." * (model.weight is not None)
    return [
        _figure(
            caption + unweighted,
            draw(
                ranking if draw is plot.roc else replay,
                rows,
                classes[held.y],
                max_rows=None,
            ),
        )
        for draw, is_wanted, caption in plots
        if is_wanted
    ]


def _standings(held: Predictions, n_classes: int) -> Any:
    """Return, for each class, the share of its own fold that each row outranks."""
    shares = np.empty((len(held.y), n_classes))
    for code in range(n_classes):
        for rows, rank in held.ranks(code):
            ties = np.bincount(rank)
            shares[rows, code] = (np.cumsum(ties) - ties / 2)[rank] / len(rows)
    return shares


def of_effects(model: TableModel) -> list[Figure]:
    figures = []
    if effects := explanation.effects(model, MOST_BARS):
        sizes = SimpleNamespace(
            coef_=np.array([effect.size for effect in effects]),
            classes_=model.classes if model.target.is_binary else [],
        )
        ax = plot.coefficients(sizes, names=[effect.name for effect in effects])
        ax.set_xlabel("Estimate \N{MULTIPLICATION SIGN} standard deviation")
        kind = "shrunk estimates" if explanation.is_shrunk(model) else "effects"
        figures.append(_figure(f"The largest {kind}, on one scale.", ax))
    if len(model.record.penalty.tried) > 1:
        caption = "How the predictor's penalty was chosen. Lower is better."
        figures.append(_figure(caption, _penalty_curve(model)))
    return figures


def of_curves(model: TableModel) -> list[Figure]:
    """Give each panel a figure, so that a narrow page can stack them."""
    shapes = [shape for each in model.record.curves for shape in each.shapes]
    if not (shapes := shapes[:MOST_SHAPES]):
        return []
    axes = [style.fitted_axes(None, (4.8, 3.4)) for _ in shapes]
    plot.effects(model, top=MOST_SHAPES, ax=axes)
    return [
        _figure(" and ".join(scale.name for scale in shape.scales), ax)
        for shape, ax in zip(shapes, axes, strict=True)
    ]


def _penalty_curve(model: TableModel) -> Any:
    penalty = model.record.penalty
    alphas, losses = np.array(penalty.tried).T
    if model.target.family.is_quadratic:
        losses = np.sqrt(losses)
    ax, penalised = style.fitted_axes(None), alphas > 0
    ax.semilogx(
        alphas[penalised],
        losses[penalised],
        "o-",
        color=style.BLUE,
        label="penalised",
    )
    if not penalised.all():
        label = "no penalty" + " (chosen)" * (not penalty.alpha)
        ax.axhline(losses[-1], color=style.GREY, ls="--", label=label)
    if penalty.alpha:
        ax.axvline(penalty.alpha, color=style.ORANGE, label="chosen")
    measure = "log loss" if model.classes else "mean deviance"
    if model.target.family.is_quadratic:
        measure = "root mean squared error"
    elif model.target.family.has_units:
        measure = "MAE" if model.target.family.is_smooth else "pinball loss"
    style.label(ax, "Penalty (alpha)", f"Validation {measure}")
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.legend()
    return ax
