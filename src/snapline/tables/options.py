"""What a user can ask of `snapline.fit`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from numbers import Integral
from typing import Any

from snapline.families import (
    FAMILIES,
    CrossEntropy,
    Family,
    LogLinear,
    Ordinal,
    family_named,
)
from snapline.tables import limits
from snapline.tables.reading import ReadOptions
from snapline.tables.thresholds import ThresholdRule
from snapline.tables.words import find, listed, match_names

TASKS = ("regression", "classification")
EXPOSED = "poisson"  # the loss that an exposure implies
PENALTIES = ("auto", "none", "ridge", "lasso", "elasticnet")
ROW_MEANINGS = ("weight", "frequency", "exposure", "offset")
ONE_COLUMN = ("target", *ROW_MEANINGS, "group", "time")
OF_FAMILIES = ("power", "quantile")
KINDS, TEXTS = ("categorical", "continuous", "discrete"), ("embed", "ngrams")
SOME_COLUMNS = ("drop", "keep", "cluster", *KINDS, *TEXTS)
CONFLICTS = [
    *combinations(("drop", *KINDS, "ordinal"), 2),
    *(("target", other) for other in ("drop", "cluster", *ONE_COLUMN[1:])),
    *product(["frequency"], ("weight", "exposure", "offset", "keep")),
    *product(["reference"], ("drop", "continuous", "discrete", "ordinal")),
    *product(ROW_MEANINGS, ("categorical", "ordinal", "reference", "group", "cluster")),
    ("drop", "keep"),
    TEXTS,
    *product(TEXTS, (*ONE_COLUMN, "drop", "cluster", *KINDS, "ordinal", "reference")),
]


def named_losses() -> list[str]:
    """List the families to ask for. Classes with no order choose their own."""
    amounts = [k for k, each in FAMILIES.items() if not issubclass(each, CrossEntropy)]
    return [*amounts, Ordinal.name]


@dataclass(frozen=True)
class Options(ReadOptions):
    """The options of `snapline fit`, under the same names. See docs/tables.md."""

    target: str | None = None
    formula: str | None = None
    task: str | None = None
    loss: str = "auto"
    power: float | None = None
    quantile: float | None = None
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
    curves: bool = False
    pairs: int | None = None
    weight: str | None = None
    frequency: str | None = None
    exposure: str | None = None
    offset: str | None = None
    errors: str | None = None
    cluster: Sequence[str] = ()
    reference: Mapping[str, Any] = field(default_factory=dict)
    firth: bool = False
    validate: bool | None = None
    group: str | None = None
    time: str | None = None
    shuffle: bool = False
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
            names = () if names is None else names
            object.__setattr__(self, option, [str(name) for name in names])
        if self.task is not None:
            object.__setattr__(self, "task", find(self.task, TASKS, "task"))
        self._check_loss()
        object.__setattr__(self, "penalty", find(self.penalty, PENALTIES, "penalty"))
        ThresholdRule.parse(self.threshold)
        if self.degree not in range(1, limits.DEGREE + 1):
            raise ValueError(
                f"--degree must be a whole number from 1 to {limits.DEGREE}, "
                f"not {self.degree}."
            )
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise ValueError(f"--seed must be a whole number from 0, not {self.seed}.")
        if (self.group is not None) + (self.time is not None) + self.shuffle > 1:
            raise ValueError("Validate by --group, --time or --shuffle, not by two.")
        self._check_curves()
        self._check_inference()
        self._check_validation()
        for pair in self.interact:
            if isinstance(pair, str) or len(pair) != 2:
                raise ValueError(f"--interact takes pairs of columns, not `{pair}`.")

    def _check_loss(self) -> None:
        spelt = str(self.loss).replace("_", "-").replace(" ", "-")
        loss = find(spelt, ["auto", *named_losses()], "loss")
        asked = f"--loss {loss}"
        if loss == "auto" and self.target in self.ordinal:
            loss, asked = Ordinal.name, "--ordinal on the target"
        elif loss == "auto" and self.exposure is not None:
            loss, asked = EXPOSED, "--exposure"
        object.__setattr__(self, "loss", loss)
        kind = FAMILIES.get(loss, Family)
        if self.exposure is not None and not issubclass(kind, LogLinear):
            raise ValueError(f"--exposure needs a log link, and {asked} has none.")
        for option in self.family_options.keys() - kind.options:
            takers = [k for k, each in FAMILIES.items() if option in each.options]
            raise ValueError(f"--{option} needs --loss {takers[0]}.")
        if not 1 <= (power := self.family_options.get("power", 1)) <= 2:
            raise ValueError(f"--power must be from 1 to 2, not {power:g}.")
        if self.quantile is not None and not 0 < self.quantile < 1:
            raise ValueError(
                f"--quantile must be between 0 and 1, as 0.9 is, not {self.quantile:g}."
            )
        if loss == Ordinal.name:
            if self.task == "regression":
                raise ValueError(f"{asked} predicts classes, not numbers.")
            object.__setattr__(self, "task", "classification")
        elif self.family and (
            self.task == "classification" or self.target in self.ordinal
        ):
            raise ValueError(f"{asked} predicts numbers, not classes.")

    @property
    def family_options(self) -> dict[str, float]:
        given = {option: getattr(self, option) for option in OF_FAMILIES}
        return {k: float(value) for k, value in given.items() if value is not None}

    @property
    def family(self) -> Family | None:
        """The one that was asked for, if it is for numbers."""
        if self.loss not in FAMILIES:
            return None
        return family_named(self.loss, **self.family_options)

    def _check_curves(self) -> None:
        if self.pairs is not None and self.pairs not in range(limits.PAIRS + 1):
            raise ValueError(
                f"--pairs must be a whole number from 0 to {limits.PAIRS}, "
                f"not {self.pairs}."
            )
        if not self.curves:
            if self.pairs is not None:
                raise ValueError("--pairs needs --curves.")
            return
        if self.formula is not None:
            raise ValueError("A formula takes no --curves. For a curve, write s(x).")
        if self.family and not self.family.is_smooth:
            raise ValueError(f"--curves needs a smooth loss, and {self.loss} is none.")
        tests = "gives no tests. For those, use --formula with s(x)"
        others = {
            "degree": (self.degree > 1, "takes the place of powers"),
            "penalty": (self.penalty != "auto", "chooses its own penalties"),
            **{k: (getattr(self, k), tests) for k in ("errors", "cluster", "firth")},
        }
        for option, (is_given, reason) in others.items():
            if is_given:
                raise ValueError(f"Leave out --{option}: --curves {reason}.")

    def _check_inference(self) -> None:
        if len({*self.cluster}) != len(self.cluster) or len(self.cluster) > 2:
            raise ValueError("--cluster takes one column, or two different ones.")
        if not isinstance(self.reference, Mapping):
            raise ValueError('`reference` takes a dict, such as {"arm": "placebo"}.')
        if self.errors is not None:
            from snapline.models.inference.sampling import Sampling, kind_of

            kind = kind_of(self.errors, bool(self.cluster))
            if self.loss != "auto":  # which may not have that kind
                Sampling(0).errors(self.errors, self.family or Ordinal(3))
            object.__setattr__(self, "errors", None if self.cluster else kind)
        for option in ("errors", "cluster", "firth"):
            if getattr(self, option) and self.penalty not in ("auto", "none"):
                raise ValueError(
                    f"--{option} is for testing effects, and those of --penalty "
                    f"{self.penalty} are shrunk and have no tests. Leave one out."
                )
        if self.firth:  # its correction takes the place of a penalty
            object.__setattr__(self, "penalty", "none")

    def _check_validation(self) -> None:
        if self.formula is None:
            if not self.validates:
                raise ValueError("Only a fit by --formula can go without validation.")
            return
        if self.penalty == "auto":
            object.__setattr__(self, "penalty", "none")
        needs = {
            "group": self.group is not None,
            "time": self.time is not None,
            "shuffle": self.shuffle,
            "penalty": self.penalty != "none",
            "threshold": self.rule.goal in ("f1", "recall"),
        }
        for option, is_given in needs.items():
            if is_given and not self.validates:
                raise ValueError(f"--{option} works by validation, so add --validate.")

    @property
    def validates(self) -> bool:
        """A formula is validated only if asked, or to choose a penalty's strength."""
        if self.validate is None:
            return self.formula is None or self.penalty not in ("auto", "none")
        return bool(self.validate)

    def with_names_from(self, names: Sequence[str]) -> "Options":
        """Spell every column as the table does, and refuse those that it lacks."""
        found: dict[str, Any] = {
            "ordinal": {find(name, names): v for name, v in self.ordinal.items()},
            "reference": {find(name, names): v for name, v in self.reference.items()},
            "interact": [[find(n, names) for n in pair] for pair in self.interact],
        }
        if "~" in str(self.target) and not match_names([str(self.target)], names):
            raise ValueError(
                f"--target takes a column. For this, use --formula `{self.target}`."
            )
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
    def text_remedy(self) -> str:
        return "C() reads a column as text." if self.formula else super().text_remedy

    @property
    def rule(self) -> ThresholdRule:
        return ThresholdRule.parse(self.threshold)

    @property
    def embeds(self) -> bool:
        return bool(self.embed) or self.encoder is not None

    @property
    def columns_with_a_role(self) -> set[str]:
        """The columns whose use an option has settled."""
        given = {*ONE_COLUMN, *SOME_COLUMNS, "ordinal", "reference"} - {"keep"}
        return set().union(*map(self._columns_of, given), *self.interact)

    @property
    def row_columns(self) -> dict[str, str]:
        """The columns that say what a row means, and so predict nothing unless kept."""
        uses = {self.weight: "weights", self.frequency: "frequencies"}
        uses |= {self.exposure: "exposure", self.offset: "offset", self.group: "groups"}
        clusters = {name: "clusters" for name in self.cluster if name != self.time}
        return clusters | {name: use for name, use in uses.items() if name is not None}

    def _columns_of(self, option: str) -> set[str]:
        value = getattr(self, option)
        return {value} - {None} if option in ONE_COLUMN else set(value)
