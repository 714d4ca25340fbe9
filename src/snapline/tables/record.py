"""What is kept of a fit, beside the model: the `summary` of the model file."""

import math
from typing import Literal, NamedTuple

from msgspec import Struct

LEFT_OUT = "left out"


class Leak(Struct, frozen=True):
    """Columns that give the target away."""

    columns: list[str]
    finding: str


class Score(Struct, frozen=True):
    """A validated score. What the rows cannot give is None."""

    value: float | None
    std_error: float | None
    baseline: float | None


class ColumnUse(Struct, frozen=True):
    """`role` is LEFT_OUT for a column that the model does not use."""

    name: str
    role: str
    detail: str
    missing: int = 0  # rows
    rare: int = 0  # levels


class ChosenPenalty(Struct, frozen=True):
    """The penalty in use, and the validation loss of each alpha that was tried."""

    kind: str
    alpha: float
    reason: str
    tried: list[tuple[float, float]]


class Uncertainty(Struct, frozen=True):
    """One list for each figure, in the order of `Effects.estimates`."""

    std_error: list[float | None]
    p_value: list[float | None]
    low: list[float | None]
    high: list[float | None]


class Effects(Struct, frozen=True):
    """The unpenalised fit to the complete rows, of which there are `rows`."""

    terms: list[str]
    estimates: list[list[float]]  # for each score, the intercept and then the terms
    spreads: list[float]  # each term's standard deviation
    references: dict[str, str]  # for a level's term, the level it is compared with
    rows: int
    errors: str
    errors_in_words: str
    uncertainty: Uncertainty | None
    baseline: int | None = None  # the class that the others are measured from
    statistics: dict[str, int | float | None] = {}  # as an estimator's summary has
    omitted: list[int] = []  # a formula's terms that are collinear, or absorbed
    ancillary: list[float] = []  # the family's own parameters, in its coordinates


class Confusion(Struct, frozen=True):
    """Of the `out_of` held-out rows of one class, `rows` were taken for another."""

    actual: str
    predicted: str
    rows: int
    out_of: int


class Mistake(NamedTuple):
    """A held-out row that was taken for another class. No file keeps these."""

    where: str
    content: str  # the text, or the picture's name
    actual: str
    predicted: str
    probability: float


class Scale(Struct, frozen=True):
    """One axis of a shape, with the share of the rows at each of its points or labels.

    Points of a `date` are days since 1970. Those of a `year` or `day` are days into it.
    """

    name: str
    kind: Literal["number", "date", "year", "day", "levels"]
    points: list[float]
    labels: list[str]
    shares: list[float]

    def __post_init__(self) -> None:
        places = self.labels if self.kind == "levels" else self.points
        if not 0 < len(places) == len(self.shares):
            raise ValueError(f"the shape of `{self.name}` lacks points")


class Shape(Struct, frozen=True):
    """What a term adds to each score. A pair's second scale varies fastest."""

    scales: list[Scale]
    values: list[list[float]]
    std_errors: list[list[float]]  # none for a pair

    def __post_init__(self) -> None:
        size = math.prod(len(scale.shares) for scale in self.scales)
        sizes = {*map(len, self.values + self.std_errors)}
        if len(self.scales) not in (1, 2) or sizes != {size}:
            raise ValueError("a shape does not match its scales")


class Contribution(Struct, frozen=True):
    """A column or pair. `importance` is the deviation of what it adds to the score."""

    columns: list[str]
    importance: float
    effective_df: float
    shapes: list[Shape]


class FitRecord(Struct, frozen=True):
    source: str
    rows_read: int
    rows_used: int
    class_rows: list[int]
    class_shares: list[float]  # by weight
    leaks: list[Leak]
    notes: list[str]
    columns: list[ColumnUse]
    penalty: ChosenPenalty
    threshold_reason: str
    costs: list[float] | None
    validation: str
    scores: dict[str, Score]
    term_spreads: list[float]  # of the predictor's terms
    effects: Effects | None  # without them, the predictor's estimates are shown
    effects_origin: str
    confusions: list[Confusion] = []
    curves: list[Contribution] = []  # from the most important down


def finite(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None


def recorded(statistics: dict[str, float]) -> dict[str, int | float | None]:
    return {k: v if isinstance(v, int) else finite(v) for k, v in statistics.items()}
