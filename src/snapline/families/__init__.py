"""Families: all that differs between kinds of target. A family never sees X.

Scores have one row per output and one column per example. The loss is half the
deviance, and a slope is its derivative in a score. docs/architecture.md adds a family.
"""

from snapline.families.base import Ancillary, ByFormula, Family, LogLinear, Separable
from snapline.families.classes import Binomial, CrossEntropy, Multinomial
from snapline.families.counts import NegativeBinomial, Poisson
from snapline.families.gaussian import Gaussian
from snapline.families.ordinal import Ordinal
from snapline.families.robust import Huber, Location, Quantile
from snapline.families.tweedie import AdditiveTweedie, Gamma, Tweedie

__all__ = [
    "FAMILIES",
    "AdditiveTweedie", "Ancillary", "Gamma", "LogLinear", "NegativeBinomial", "Ordinal", "Tweedie",
    "Binomial",
    "ByFormula",
    "CrossEntropy",
    "Family",
    "Gaussian",
    "Huber",
    "Location",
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


def family_named(name: str, **options: float) -> Family:
    if name not in FAMILIES:
        raise ValueError(f"There is no family {name!r}. The choices are {[*FAMILIES]}.")
    return FAMILIES[name](**options)


for _family in (Gaussian, Binomial, Poisson, NegativeBinomial, Gamma, Tweedie):
    register(_family)
register(Huber)
register(Quantile)
