"""Families: all that differs between kinds of target. A family never sees X.

Scores have one row per output and one column per example. The loss is half the
deviance, and a slope is its derivative in a score. docs/architecture.md adds a family.
"""

from snapline.arrays import Array
from snapline.families.base import Ancillary, ByFormula, Family, LogLinear, Separable
from snapline.families.classes import Binomial, CrossEntropy, Multinomial
from snapline.families.counts import NegativeBinomial, Poisson
from snapline.families.gaussian import Gaussian
from snapline.families.hinge import SquaredHinge
from snapline.families.ordinal import Ordinal
from snapline.families.robust import Huber, Location, Quantile
from snapline.families.tweedie import AdditiveTweedie, Gamma, Tweedie

__all__ = [
    "FAMILIES",
    "AdditiveTweedie",
    "Ancillary",
    "Binomial",
    "ByFormula",
    "CrossEntropy",
    "Family",
    "Gamma",
    "Gaussian",
    "Huber",
    "Location",
    "LogLinear",
    "Multinomial",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Quantile",
    "Separable",
    "SquaredHinge",
    "Tweedie",
    "family_for",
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


def family_for(y: Array) -> str:
    """Name a family that takes these targets, where another has refused them."""
    return "gaussian" if y.min() < 0 else "tweedie"


for _family in (Gaussian, Binomial, Poisson, NegativeBinomial, Gamma, Tweedie):
    register(_family)
register(Huber)
register(Quantile)
