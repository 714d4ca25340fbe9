import re
from types import SimpleNamespace

import numpy as np
import pytest

NIST_NAMES = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST_NAMES += [f"Wampler{number}" for number in range(1, 6)]


@pytest.fixture(params=NIST_NAMES)
def nist(request, shared):
    """Each of NIST's regression problems. An intercept is the first term."""
    path = shared / "data" / "nist" / f"{request.param}.dat"
    text = path.read_text()
    terms = np.array(re.findall(r"^ +B(\d+) +(\S+) +(\S+)", text, re.MULTILINE), float)
    powers, estimates, std_errors = terms.T
    table = np.loadtxt(path, skiprows=60)
    y, X = table[:, 0], table[:, 1:]
    return SimpleNamespace(
        name=request.param,
        X=X ** powers[powers > 0] if X.shape[1] == 1 else X,
        y=y,
        fit_intercept=bool(powers[0] == 0),
        estimates=estimates,
        std_errors=std_errors,
        residual_sd=float(re.search(r"Standard Deviation +([\d.]\S*)", text)[1]),
        r_squared=float(re.search(r"R-Squared +(\S+)", text)[1]),
    )
