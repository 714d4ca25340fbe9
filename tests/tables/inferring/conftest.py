import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import snapline as sl


@pytest.fixture
def survey():
    """400 rows with numbers and levels, and a target of each kind."""
    rng, n = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 5, n),
            "area": rng.choice(["east", "north", "west"], n),
            "firm": np.arange(n) % 25,
            "w": rng.uniform(0.5, 2, n),
            "n": rng.integers(1, 4, n),
        }
    )
    score = 0.5 * frame.x + 0.2 * frame.z + 0.4 * (frame.area == "west")
    score += rng.normal(0, 0.2, 25)[frame.firm]
    return frame.assign(
        y=np.exp(score + rng.normal(0, 0.5, n)),
        visits=rng.poisson(np.exp(score)),
        event=(rng.logistic(size=n) < score - 0.6).astype(int),
        mode=np.array(["bus", "car", "foot"])[
            np.digitize(score + rng.logistic(size=n), [0, 1.5])
        ],
    )


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(model):
        model.save(tmp_path / "model.json")
        return sl.load(tmp_path / "model.json")

    return through_a_file


@pytest.fixture
def both(survey):
    """Fit a formula here and in statsmodels. `order` takes its terms to ours."""

    def fit(formula, **options):
        warnings.filterwarnings("ignore", "cov_type not fully supported")
        target, rows = formula.split()[0], survey
        loss = {"loss": "poisson"} if target == "visits" else {}
        ours = sl.fit(survey, formula=formula, **options, **loss)
        if "frequency" in options:
            rows = survey.loc[survey.index.repeat(survey.n)].reset_index(drop=True)
        errors = {"cov_type": options.get("errors", "").replace("classical", "")}
        errors["cov_type"] = errors["cov_type"] or "nonrobust"
        if "cluster" in options:
            errors = {"cov_type": "cluster", "cov_kwds": {"groups": rows.firm}}
        weights = rows.w / rows.w.mean() if "weight" in options else np.ones(len(rows))
        text = formula.replace("log(", "np.log(").replace("sqrt(", "np.sqrt(")
        if target == "y":
            peer = smf.wls(text, rows, weights=weights).fit(use_t=True, **errors)
        else:
            family = sm.families.Poisson() if loss else sm.families.Binomial()
            exposure = rows.w if "exposure" in options else None
            peer = smf.glm(
                text, rows, family=family, var_weights=weights, exposure=exposure
            ).fit(tol=1e-13, use_t="cluster" in options, **errors)
            if "cluster" in options:  # Stata's factor for a likelihood is G / (G - 1)
                peer._results.cov_params_default *= peer.df_resid / (len(rows) - 1)
        names = [
            name.replace("[T.", "=").replace("]", "").replace("np.", "")
            for name in peer.params.index.str.replace("Intercept", "intercept")
        ]
        spaceless = [name.replace(" ", "") for name in names]
        order = [spaceless.index(t["term"].replace(" ", "")) for t in ours.terms]
        return ours, peer, rows, order

    return fit
