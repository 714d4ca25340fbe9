"""Put the measures of fit into words."""

import math
from collections.abc import Mapping
from typing import Any

_STYLES = {
    "r2": "R2 {:.6g}",
    "adjusted_r2": "adjusted R2 {:.6g}",
    "within_r2": "within R2 {:.6g}",
    "effective_df": "effective df {:.1f}",
    "residual_sd": "residual sd {:.6g}",
    "rmse": "RMSE {:.6g}",
    "mae": "MAE {:.6g}",
    "pinball_loss": "pinball loss {:.6g}",
    "deviance": "deviance {:.2f}",
    "null_deviance": "null deviance {:.2f}",
    "d2": "D2 {:.6g}",
    "pseudo_r2": "pseudo R2 {:.6g}",
    "dispersion": "dispersion {:.4g}",
    "aic": "AIC {:.2f}",
    "bic": "BIC {:.2f}",
    "accuracy": "accuracy {:.4f}",
}


def fit_facts(statistics: Mapping[str, Any], errors: str) -> dict[str, str]:
    """Return a line on the fit, and one on the test of all its terms, if they exist."""
    known = {k: v for k, v in statistics.items() if v is not None and math.isfinite(v)}
    facts = {
        "Fit": ", ".join(
            style.format(known[key])
            for key, style in _STYLES.items()
            if key in known and not (key == "rmse" and "residual_sd" in known)
        )
    }
    f = "F" if errors == "classical" else "Wald F"
    for name, key, chance in [
        (f, "f_statistic", "f_p_value"),
        ("likelihood ratio", "likelihood_ratio", "likelihood_ratio_p_value"),
    ]:
        if known.keys() >= {key, chance, "model_df"}:
            facts["All terms"] = (
                f"{name} {known[key]:.6g} on {known['model_df']:,.0f} df, "
                f"p-value {p_value_text(known[chance])}"
            )
    return {key: text for key, text in facts.items() if text}


def p_value_text(value: float) -> str:
    return "<1e-300" if value < 1e-300 else f"{value:.3g}"
