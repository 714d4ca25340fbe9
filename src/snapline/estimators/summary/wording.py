"""Put an estimator's objective, and how its fit ended, into words."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from snapline.errors import counted, name_columns
from snapline.models.inference.uncertainty import CONSTRAINED, PENALISED

_SQUARES, _SIZES = "sum of squared coefficients", "sum of absolute coefficients"
_STEPWISE_LOSSES = {
    "squared_error": "half the mean squared error",
    "log_loss": "the mean cross-entropy",
}
_GIVEN = (
    "The parameters were given or loaded, and only the optimum of an unpenalised model "
    "can be tested."
)
_NO_LIKELIHOOD = (
    "This model is not fitted by maximum likelihood, so the usual formulas do not "
    "hold. Use LinearRegression, or LogisticRegression(C=np.inf), to test "
    "coefficients."
)


class Description(NamedTuple):
    """The objective in words, and why it has no standard errors, if it has none."""

    objective: str
    withheld: str = ""
    has_likelihood: bool = True


def describe(model: Any) -> Description:
    kinds = _kinds(model.__class__)
    if hasattr(model, "convergence_") or is_stepwise(model):
        return _describe_fit(model, kinds)
    is_chosen = hasattr(model, "alpha_") or hasattr(model, "C_")
    if not is_chosen and "CV" in kinds:
        return Description("A fit would choose a penalty by cross-validation.", _GIVEN)
    aim, withheld, has_likelihood = _describe_fit(model, kinds)
    aim = f"A fit would {aim[0].lower()}{aim[1:]}"
    return Description(aim, withheld and _GIVEN, has_likelihood)


def _describe_fit(model: Any, kinds: set[str]) -> Description:
    if "Perceptron" in kinds:
        rule = "Move the boundary towards each misclassified row, until none is left."
        return Description(rule, _NO_LIKELIHOOD, False)
    withheld, has_likelihood = "", True
    if "LinearSVC" in kinds:
        loss, has_likelihood = f"the summed squared hinge{_against_rest(model)}", False
        penalty = _elastic(1 / model.C, model.penalty == "l1") + f" (C={model.C:.4g})"
    elif "SignRegression" in kinds:
        loss = f"the summed squared error on -1 and +1{_against_rest(model)}"
        penalty, has_likelihood = _term(_chosen(model, "alpha"), _SQUARES), False
    elif kinds & {"SGDRegressor", "SGDClassifier"}:
        has_likelihood = model.loss in _STEPWISE_LOSSES
        loss = _STEPWISE_LOSSES.get(model.loss, f"the mean {model.loss} loss")
        if len(getattr(model, "classes_", ())) > 2:
            loss, has_likelihood = f"{loss} of each class against the rest", False
        ratio = {"l1": 1, "l2": 0}.get(model.penalty, getattr(model, "l1_ratio", 0))
        penalty = _elastic(model.alpha if model.penalty else 0, ratio)
    elif "QuantileRegressor" in kinds:
        loss = f"the mean pinball loss at the quantile {model.quantile:g}"
        penalty = _elastic(model.alpha, model.l1_ratio)
    elif "HuberRegressor" in kinds:
        loss = f"the summed Huber loss, with its scale (epsilon {model.epsilon:g})"
        penalty = _elastic(2 * model.alpha, model.l1_ratio)
    elif model._family().has_ancillary and model._family().ratio:
        loss = f"minus the mean {model._family().title} log likelihood"
        penalty = _elastic(model.alpha, model.l1_ratio)
    elif hasattr(model, "classes_"):
        loss, penalty = "the summed cross-entropy", _logistic_penalty(model)
        if getattr(model, "firth", False):
            return Description(
                f"Minimise {loss} - half the log determinant of the Fisher information "
                "(Firth's correction)."
            )
    elif not model._family().is_quadratic:
        loss = f"half the mean {model._family().title} deviance"
        penalty = _elastic(model.alpha, model.l1_ratio)
    elif kinds & {"Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"}:
        loss = "half the mean squared error"
        penalty = _elastic(_chosen(model, "alpha"), _chosen(model, "l1_ratio", 1.0))
    else:
        loss = "the summed squared error"
        penalty = _term(_chosen(model, "alpha", 0.0), _SQUARES)

    words = f"Minimise {loss}{penalty or ', with no penalty'}"
    if penalty and getattr(model, "penalty_factor", None) is not None:
        words += ", with each column's penalty times its penalty_factor"
    if getattr(model, "positive", False):
        words, withheld = f"{words}, keeping coefficients at zero or above", CONSTRAINED
    if "CV" in kinds:
        words += ". Cross-validation chose the penalty"
    if penalty or not has_likelihood:
        withheld = PENALISED if has_likelihood else _NO_LIKELIHOOD
    return Description(f"{words}.", withheld, has_likelihood)


def _against_rest(model: Any) -> str:
    is_several = len(model._parameters().coef) > 1
    return ", for each class against the rest," * is_several


@cache
def _kinds(kind: type) -> set[str]:
    """Return the names of a class and its bases, and "CV" if it cross-validates."""
    names = {base.__name__ for base in kind.__mro__}
    return names | {"CV" for name in names if name.endswith("CV")}


def is_stepwise(model: Any) -> bool:
    return hasattr(model, "history_")


def ending(model: Any) -> str:
    """Say how the fit ended."""
    if is_stepwise(model):
        history = model.history_
        stopped = f"Stopped after {counted(int(np.max(model.n_iter_)), 'epoch')}"
        if "mistakes" in history:
            mistakes = counted(int(history["mistakes"][-1]), "mistake")
            return f"{stopped}, with {mistakes} in the last."
        return (
            f"{stopped}, at a mean loss of {history['loss'][-1]:.6g}, which need not "
            "be the optimum."
        )
    if not hasattr(model, "convergence_"):
        return "No record: the parameters were given, or loaded from a file."
    status, iterations, measure, evidence = model.convergence_
    verb = "Reached" if status == "converged" else "Did not reach"
    return (
        f"{verb} the optimum in {counted(iterations, 'step')} "
        f"({measure} {evidence:.1e})."
    )


def _chosen(model: Any, name: str, default: float | None = None) -> Any:
    """Return a setting, as cross-validation chose it or else as it was given."""
    return getattr(model, f"{name}_", getattr(model, name, default))


def _logistic_penalty(model: Any) -> str:
    kind = getattr(model, "penalty", "deprecated")
    C = _first(_chosen(model, "C", 1.0))
    ratio = 1.0 if kind == "l1" else _chosen(model, "l1_ratio")
    words = _elastic(0.0 if kind is None else 1 / C, ratio)
    return words and f"{words} (C={C:.4g})"


def _first(setting: Any) -> float:
    """Cross-validation may repeat its choice for each class."""
    return float(np.asarray(setting).item(0) or 0.0)


def _elastic(alpha: Any, l1_ratio: Any) -> str:
    alpha, l1_ratio = _first(alpha), _first(l1_ratio)
    l1, l2 = alpha * l1_ratio, alpha * (1 - l1_ratio)
    return _term(l1, _SIZES) + _term(l2 / 2, _SQUARES)


def _term(alpha: Any, what: str) -> str:
    """Return one term of a penalty, whose alpha may differ between targets."""
    alphas = [alpha] if isinstance(alpha, float) else np.ravel(alpha)
    if not any(alphas):
        return ""
    listed = ", ".join(f"{each:.4g}" for each in alphas)
    return f" + {listed if len(alphas) == 1 else f'({listed})'} * {what}"


def references(model: Any) -> list[str]:
    """Return a note on any levels that the others are measured from."""
    if not (names := model._terms.references if model._terms else []):
        return []
    listed = name_columns(range(len(names)), names)
    return [f"The other levels are measured from {listed}."]
