"""Families: all that differs between kinds of target. A family never sees X.

Scores have one row per output and one column per example. The loss is half the
deviance, and a slope is its derivative in a score. docs/architecture.md adds a family.
"""

from snapline.families.base import Ancillary, ByFormula, Family, Separable
from snapline.families.classes import Binomial, CrossEntropy, Multinomial
from snapline.families.counts import Poisson
from snapline.families.gaussian import Gaussian
from snapline.families.robust import Huber, Quantile

__all__ = [
    "FAMILIES",
    "Ancillary",
    "Binomial",
    "ByFormula",
    "CrossEntropy",
    "Family",
    "Gaussian",
    "Huber",
    "Multinomial",
    "Poisson",
    "Quantile",
    "Separable",
    "family_named",
    "register",
]

FAMILIES: dict[str, type[Family]] = {}


def register(family: type[Family]) -> None:
    """Make a family available by its name."""
    FAMILIES[family.name] = family


def family_named(name: str) -> Family:
    if name not in FAMILIES:
        raise ValueError(f"There is no family {name!r}. The choices are {[*FAMILIES]}.")
    return FAMILIES[name]()


for _family in (Gaussian, Binomial, Poisson, Huber, Quantile):
    register(_family)
