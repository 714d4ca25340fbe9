"""Pictures of data and of fitted models, drawn with Matplotlib.

Each function takes `ax=`, returns what it drew on, and neither fits nor shows. Where a
plot has these options, `features` picks the columns for the axes by name or position,
`xlim` and `ylim` set the view, `points=False` hides the rows, and `names` names the
coefficients. Above `max_rows` rows a seeded sample is used, and None uses them all.
A model from `snapline.fit` takes X as a dataframe, and finds its y there.
"""

from snapline.plot.animation import animate
from snapline.plot.boundaries import classes, decision_boundary
from snapline.plot.contributions import effects
from snapline.plot.diagnostics import calibration, confusion, roc, thresholds
from snapline.plot.diagrams import data_kinds, five_parts, score_to_label
from snapline.plot.estimates import forest
from snapline.plot.functions import activations, knobs, softmax
from snapline.plot.models import at_epoch
from snapline.plot.regression import fit_curve, residuals
from snapline.plot.sigmoids import sigmoid
from snapline.plot.style import class_colors, to_png
from snapline.plot.surfaces import surface, surface_and_boundary
from snapline.plot.training import history, path, validation_curve
from snapline.plot.weights import coefficients, weight_images

__all__ = [
    "activations",
    "animate",
    "at_epoch",
    "calibration",
    "class_colors",
    "classes",
    "coefficients",
    "confusion",
    "data_kinds",
    "decision_boundary",
    "effects",
    "fit_curve",
    "five_parts",
    "forest",
    "history",
    "knobs",
    "path",
    "residuals",
    "roc",
    "score_to_label",
    "sigmoid",
    "softmax",
    "surface",
    "surface_and_boundary",
    "thresholds",
    "to_png",
    "validation_curve",
    "weight_images",
]
