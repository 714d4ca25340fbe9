"""What a user can ask of `snapline.fit`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from numbers import Integral
from typing import Any

from snapline.tables import limits
from snapline.tables.reading import ReadOptions
from snapline.tables.validating.thresholds import ThresholdRule
from snapline.tables.words import find, listed

TASKS = ("regression", "classification")
LOSSES = ("auto", "poisson")
PENALTIES = ("auto", "none", "ridge", "lasso", "elasticnet")
ONE_COLUMN = ("target", "weight", "group", "time")
KINDS, TEXTS = ("categorical", "continuous", "discrete"), ("embed", "ngrams")
SOME_COLUMNS = ("drop", "keep", *KINDS, *TEXTS)
CONFLICTS = [
    *combinations(("drop", *KINDS, "ordinal"), 2),
    *(("target", other) for other in ("drop", "ordinal", "weight", "group", "time")),
    ("drop", "keep"),
    TEXTS,
    *product(TEXTS, (*ONE_COLUMN, "drop", *KINDS, "ordinal")),
]


@dataclass(frozen=True)
class Options(ReadOptions):
    """The options of `snapline fit`, under the same names. See docs/tables.md."""

    target: str | None = None
    task: str | None = None
    loss: str = "auto"
    positive: Any = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    continuous: Sequence[str] = ()
    discrete: Sequence[str] = ()
    ordinal: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    embed: Sequence[str] = ()
    ngrams: Sequence[str] = ()
    encoder: Any = None
    labels: Any = field(default=None, compare=False)
    pool_below: int | None = None
    degree: int = 1
    interact: Sequence[Sequence[str]] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    penalty: str = "auto"
    threshold: float | str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for option in ONE_COLUMN:
            if not isinstance(given := getattr(self, option), Hashable):
                raise ValueError(
                    f"`{option}` takes the name of one of the table's columns, not a "
                    f"{type(given).__name__}. For X and y apart, use an estimator such "
                    "as snapline.Ridge or snapline.LogisticRegression."
                )
        for option in SOME_COLUMNS:  # drop="id" means drop=["id"]
            names = getattr(self, option)
            names = [names] if isinstance(names, str | int) else names
            object.__setattr__(self, option, [str(name) for name in names])
        if self.task is not None:
            object.__setattr__(self, "task", find(self.task, TASKS, "task"))
        object.__setattr__(self, "loss", find(self.loss, LOSSES, "loss"))
        if self.is_poisson and self.task == "classification":
            raise ValueError("--loss poisson predicts counts, not classes.")
        object.__setattr__(self, "penalty", find(self.penalty, PENALTIES, "penalty"))
        ThresholdRule.parse(self.threshold)
        if self.degree not in range(1, limits.DEGREE + 1):
            raise ValueError(
                f"--degree must be a whole number from 1 to {limits.DEGREE}, "
                f"not {self.degree}."
            )
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise ValueError(f"--seed must be a whole number from 0, not {self.seed}.")
        if self.group is not None and self.time is not None:
            raise ValueError("Validate by --group or by --time, not by both.")
        for pair in self.interact:
            if isinstance(pair, str) or len(pair) != 2:
                raise ValueError(f"--interact takes pairs of columns, not `{pair}`.")

    def with_names_from(self, names: Sequence[str]) -> "Options":
        """Spell every column as the table does, and refuse those that it lacks."""
        found: dict[str, Any] = {
            "ordinal": {find(name, names): v for name, v in self.ordinal.items()},
            "interact": [[find(n, names) for n in pair] for pair in self.interact],
        }
        for option in ONE_COLUMN:
            if (name := getattr(self, option)) is not None:
                found[option] = find(name, names)
        for option in SOME_COLUMNS:
            found[option] = [find(name, names) for name in getattr(self, option)]
        options = replace(self, **found)
        for one, other in CONFLICTS:
            if both := options._columns_of(one) & options._columns_of(other):
                raise ValueError(
                    f"{listed(sorted(both))} cannot be both --{one} and --{other}."
                )
        return options

    @property
    def is_poisson(self) -> bool:
        return self.loss == "poisson"

    @property
    def embeds(self) -> bool:
        return bool(self.embed) or self.encoder is not None

    @property
    def columns_with_a_role(self) -> set[str]:
        """The columns whose use an option has settled."""
        given = {*ONE_COLUMN, *SOME_COLUMNS, "ordinal"} - {"keep"}
        return set().union(*map(self._columns_of, given), *self.interact)

    def _columns_of(self, option: str) -> set[str]:
        value = getattr(self, option)
        return {value} - {None} if option in ONE_COLUMN else set(value)
