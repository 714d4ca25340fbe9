"""Linear models that reach the true optimum, fast, and show their work.

Names are imported on first use, so that a program pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sklearn.preprocessing import PolynomialFeatures as PolynomialFeatures

    from snapline import datasets as datasets
    from snapline import plot as plot
    from snapline.activations import sigmoid as sigmoid
    from snapline.activations import softmax as softmax
    from snapline.activations import step as step
    from snapline.activations import tanh as tanh
    from snapline.activations import tanh_probability as tanh_probability
    from snapline.data.budget import memory_budget as memory_budget
    from snapline.errors import DivergenceError as DivergenceError
    from snapline.errors import DriftWarning as DriftWarning
    from snapline.errors import RedundantColumnsWarning as RedundantColumnsWarning
    from snapline.errors import SeparationError as SeparationError
    from snapline.estimators.counts import (
        NegativeBinomialRegressor as NegativeBinomialRegressor,
    )
    from snapline.estimators.counts import PoissonRegressor as PoissonRegressor
    from snapline.estimators.lasso import ElasticNet as ElasticNet
    from snapline.estimators.lasso import Lasso as Lasso
    from snapline.estimators.logistic import LogisticRegression as LogisticRegression
    from snapline.estimators.ordinal import OrdinalRegression as OrdinalRegression
    from snapline.estimators.regression import LinearRegression as LinearRegression
    from snapline.estimators.regression import Ridge as Ridge
    from snapline.estimators.ridge_classifier import RidgeClassifier as RidgeClassifier
    from snapline.estimators.robust import HuberRegressor as HuberRegressor
    from snapline.estimators.robust import QuantileRegressor as QuantileRegressor
    from snapline.estimators.stepwise.optimizers import Adam as Adam
    from snapline.estimators.stepwise.optimizers import (
        GradientDescent as GradientDescent,
    )
    from snapline.estimators.stepwise.perceptron import Perceptron as Perceptron
    from snapline.estimators.stepwise.sgd import SGDClassifier as SGDClassifier
    from snapline.estimators.stepwise.sgd import SGDRegressor as SGDRegressor
    from snapline.estimators.svm import LinearSVC as LinearSVC
    from snapline.estimators.tweedie import GammaRegressor as GammaRegressor
    from snapline.estimators.tweedie import TweedieRegressor as TweedieRegressor
    from snapline.estimators.validated.lasso_cv import ElasticNetCV as ElasticNetCV
    from snapline.estimators.validated.lasso_cv import LassoCV as LassoCV
    from snapline.estimators.validated.logistic_cv import (
        LogisticRegressionCV as LogisticRegressionCV,
    )
    from snapline.estimators.validated.ridge_classifier_cv import (
        RidgeClassifierCV as RidgeClassifierCV,
    )
    from snapline.estimators.validated.ridge_cv import RidgeCV as RidgeCV
    from snapline.loading import load as load
    from snapline.measures import binary_cross_entropy as binary_cross_entropy
    from snapline.measures import categorical_cross_entropy as categorical_cross_entropy
    from snapline.measures import mean_squared_error as mean_squared_error
    from snapline.models.inference.comparison import compare as compare
    from snapline.report import write_report as write_report
    from snapline.tables.embedding.embedder import Embedder as Embedder
    from snapline.tables.fitting import fit as fit
    from snapline.tables.model import TableModel as TableModel

__version__ = "0.1.0"

_SUBMODULES = ("datasets", "plot")
_HOMES = {
    "Adam": "snapline.estimators.stepwise.optimizers",
    "DivergenceError": "snapline.errors",
    "DriftWarning": "snapline.errors",
    "Embedder": "snapline.tables.embedding.embedder",
    "GradientDescent": "snapline.estimators.stepwise.optimizers",
    "Perceptron": "snapline.estimators.stepwise.perceptron",
    "SGDClassifier": "snapline.estimators.stepwise.sgd",
    "SGDRegressor": "snapline.estimators.stepwise.sgd",
    "ElasticNet": "snapline.estimators.lasso",
    "ElasticNetCV": "snapline.estimators.validated.lasso_cv",
    "Lasso": "snapline.estimators.lasso",
    "LassoCV": "snapline.estimators.validated.lasso_cv",
    "LinearRegression": "snapline.estimators.regression",
    "LinearSVC": "snapline.estimators.svm",
    "LogisticRegression": "snapline.estimators.logistic",
    "LogisticRegressionCV": "snapline.estimators.validated.logistic_cv",
    "GammaRegressor": "snapline.estimators.tweedie",
    "NegativeBinomialRegressor": "snapline.estimators.counts",
    "OrdinalRegression": "snapline.estimators.ordinal",
    "PoissonRegressor": "snapline.estimators.counts",
    "TweedieRegressor": "snapline.estimators.tweedie",
    "PolynomialFeatures": "sklearn.preprocessing",
    "HuberRegressor": "snapline.estimators.robust",
    "QuantileRegressor": "snapline.estimators.robust",
    "RedundantColumnsWarning": "snapline.errors",
    "Ridge": "snapline.estimators.regression",
    "RidgeCV": "snapline.estimators.validated.ridge_cv",
    "RidgeClassifier": "snapline.estimators.ridge_classifier",
    "RidgeClassifierCV": "snapline.estimators.validated.ridge_classifier_cv",
    "SeparationError": "snapline.errors",
    "TableModel": "snapline.tables.model",
    "compare": "snapline.models.inference.comparison",
    "fit": "snapline.tables.fitting",
    "load": "snapline.loading",
    "memory_budget": "snapline.data.budget",
    "write_report": "snapline.report",
    "binary_cross_entropy": "snapline.measures",
    "categorical_cross_entropy": "snapline.measures",
    "mean_squared_error": "snapline.measures",
    "sigmoid": "snapline.activations",
    "softmax": "snapline.activations",
    "step": "snapline.activations",
    "tanh": "snapline.activations",
    "tanh_probability": "snapline.activations",
}

__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"snapline.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'snapline' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
