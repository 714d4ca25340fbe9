"""The column to predict: its task, its classes and which of them is positive."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from snapline.families import (
    Binomial,
    Family,
    LogLinear,
    Multinomial,
    Ordinal,
    family_named,
)
from snapline.models.scales import in_order
from snapline.tables import limits
from snapline.tables.columns import (
    Column,
    Columns,
    Floats,
    as_numbers,
    as_text,
    level_counts,
    numbers_in,
    spelled,
)
from snapline.tables.options import Options
from snapline.tables.reading import Dates, Numbers, Text
from snapline.tables.spellings import matching
from snapline.tables.terms.encoders import Number
from snapline.tables.terms.roles import Categories, checked_order, find_level
from snapline.tables.words import counted, find, folded, listed

POSITIVE_WORDS = {"yes", "y", "true", "t", "positive", "pos"}
CLASS_WORDS = {"class", "label", "category"}
MOST_CLASS_CODES = 10

Label = bool | int | float | str


class TooLittleToLearn(ValueError):
    """The rows that remain are too few, or all have one target."""


class Target(Struct, frozen=True):
    """The `target` of the model file. Of two classes, the second is the positive."""

    column: str
    task: Literal["regression", "classification"]
    classes: list[Label] = []
    loss: str = "auto"  # or the name of a family
    # Columns that are added to the score: the logarithm of one, and the other as it is.
    exposure: str | None = None
    offset: str | None = None
    # A formula's log(y + log_shift), and the mean of exp(residual) in its fit.
    log_shift: Number | None = None
    smearing: Annotated[float, Meta(gt=0, lt=1e250)] = 1.0
    options: dict[str, Number] = {}  # the family's, such as Tweedie's power
    ancillary: list[
        Number
    ] = []  # the family's own parameters, as the predictor has them

    @property
    def names(self) -> list[str]:
        return [spelled(label) for label in self.classes]

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def family(self) -> Family:
        """The one that predicts and scores. A fitted dispersion is no part of it.

        So the deviances of any two fits can be compared.
        """
        if self.loss == Ordinal.name:
            family = Ordinal(len(self.classes))
            return family.at(np.array(self.ancillary)) if self.ancillary else family
        if self.classes:
            return Binomial() if self.is_binary else Multinomial(len(self.classes))
        return family_named(
            "gaussian" if self.loss == "auto" else self.loss, **self.options
        )

    def family_at(self, ancillary: Sequence[float]) -> Family:
        return self.family.at(np.array(ancillary)) if ancillary else self.family

    @property
    def has_log_link(self) -> bool:
        """Whether an exponentiated effect multiplies the mean, as an exposure does."""
        return isinstance(self.family, LogLinear)

    @property
    def n_scores(self) -> int:
        return self.family.n_scores

    def encode(self, column: Column) -> NDArray:
        """Return the numbers to predict, or the position of each row's class."""
        if self.task == "regression":
            return as_numbers(column)
        text = as_text(column)
        return self._class_of_levels(text)[text.codes]

    @np.errstate(over="ignore")
    def unlogged(self, values: NDArray, are_fitted: bool = False) -> NDArray:
        """Return a logged target's values, or fitted means, in its own units."""
        if self.log_shift is None:
            return values
        return np.exp(values) * (self.smearing if are_fitted else 1) - self.log_shift

    @property
    def offset_columns(self) -> list[str]:
        return [name for name in (self.exposure, self.offset) if name is not None]

    @np.errstate(divide="ignore")
    def offsets(self, columns: Columns) -> Floats | None:
        """Return what is added to each row's score, if anything is."""
        parts = [] if self.offset is None else [as_numbers(columns[self.offset])]
        if self.exposure is not None:
            parts.append(np.log(as_numbers(columns[self.exposure])))
        return np.sum(parts, axis=0) if parts else None

    def class_rows(self, column: Column) -> list[int]:
        """Count the rows of each class, in a complete column with no unused levels."""
        if not self.classes:
            return []
        text = as_text(column)
        classes, counts = self._class_of_levels(text), level_counts(text)[:-1]
        return np.bincount(classes, counts, len(self.classes)).astype(int).tolist()

    def _class_of_levels(self, text: Text) -> NDArray[np.intp]:
        key = matching(self.names)
        position = {key(name): i for i, name in enumerate(self.names)}
        codes = np.array([position.get(key(each), -1) for each in text.levels], int)
        is_unknown = (codes < 0) & (level_counts(text)[:-1] > 0)
        if unknown := np.flatnonzero(is_unknown).tolist():
            raise ValueError(
                f"`{self.column}` holds {listed(text.levels[i] for i in unknown)}, but "
                f"the model's classes are {listed(self.names, 10)}."
            )
        return codes


def recognise_target(
    name: str,
    column: Column,
    options: Options,
    is_countless: bool = False,
    declared: Categories | None = None,
) -> tuple[Target, list[str]]:
    """Return the target of a complete column, and notes on what was decided.

    One that `is_countless` has too many values for classes, and shows only some.
    """
    if isinstance(column, Dates):
        raise ValueError(f"The target `{name}` holds dates, not numbers or classes.")
    task = "regression" if options.family else options.task
    notes: list[str] = []
    if isinstance(column, Numbers):
        if np.ptp(column.values) == 0:
            raise TooLittleToLearn(_no_variety(name, spelled(column.values[0].item())))
        if task is None and is_countless and options.positive is None:
            task = "regression"
        if task is None:
            task, notes = _task_of_numbers(name, column, options)
    elif task == "regression":
        holds = listed(as_text(column).levels, 3)
        raise ValueError(f"Regression needs numbers, and `{name}` holds {holds}.")
    if task == "regression":
        target = Target(
            name, "regression", [], options.loss, options=options.family_options
        )
    elif is_countless or len(as_text(column).levels) > limits.CLASSES:
        count = "too many" if is_countless else f"{len(as_text(column).levels):,}"
        raise ValueError(
            f"The target `{name}` has {count} classes, and the limit is "
            f"{limits.CLASSES:,}."
        )
    else:
        target = _classes(name, as_text(column), options, notes)
        if options.loss == Ordinal.name:
            target = _ordered(target, column, options, declared)
    has = f"has {len(target.classes)}" if target.classes else "is a number"
    given = {"positive": options.positive, "threshold": options.threshold}
    for option, value in (given | {"firth": options.firth or None}).items():
        if value is not None and not target.is_binary:
            raise ValueError(f"--{option} needs two classes, and `{name}` {has}.")
    if name in options.reference and not target.classes:
        raise ValueError(f"--reference needs levels or classes, and `{name}` {has}.")
    if options.offset is not None and target.n_scores > 1:
        raise ValueError(
            f"--offset is added to one score, and `{name}` {has} classes. For amounts, "
            "add --task regression."
        )
    return structs.replace(
        target, exposure=options.exposure, offset=options.offset
    ), notes


def _no_variety(name: str, value: str) -> str:
    return f"The target `{name}` is `{value}` in every row: there is nothing to learn."


def _task_of_numbers(
    name: str, column: Numbers, options: Options
) -> tuple[str, list[str]]:
    distinct = np.unique(column.values)
    if len(distinct) == 2 or options.positive is not None:
        return "classification", []
    most = limits.CLASSES if folded(name) in CLASS_WORDS else MOST_CLASS_CODES
    if len(distinct) > min(most, len(column.values) / 5) or np.any(distinct % 1):
        return "regression", []
    holds = f"`{name}` holds {len(distinct)} whole numbers"
    holds += f", {distinct[0]:.0f} to {distinct[-1]:.0f}"
    are_codes = distinct[0] in (-1, 0, 1) and np.all(np.diff(distinct) == 1)
    if are_codes or (folded(name) in CLASS_WORDS and len(distinct) <= MOST_CLASS_CODES):
        note = f"{holds}, taken as classes. For amounts, add --task regression."
        return "classification", [note]
    note = f"{holds}, taken as amounts. For classes, add --task classification."
    return "regression", [note]


def _classes(name: str, text: Text, options: Options, notes: list[str]) -> Target:
    names = list(text.levels)
    counts = dict(zip(names, level_counts(text).tolist(), strict=False))
    if len(names) == 1:
        raise TooLittleToLearn(_no_variety(name, names[0]))
    if len(names) > 0.5 * (n_rows := sum(counts.values())):
        raise TooLittleToLearn(
            f"The target `{name}` has {len(names):,} classes in "
            f"{counted(n_rows, 'row')}, too few rows to learn them from."
        )
    label = _labels(names)
    names.sort(key=lambda each: label[each])
    if len(names) == 2:
        positive = _positive(names, counts, options)
        names.sort(key=lambda each: each == positive)
    if scarce := [each for each in names if counts[each] < 5]:
        notes.append(f"Too few rows (under 5) to validate the class {listed(scarce)}.")
    return Target(name, "classification", [label[each] for each in names])


def _ordered(
    target: Target, column: Column, options: Options, declared: Categories | None
) -> Target:
    """Put the classes in their order. Two of them are a logistic regression."""
    name, names = target.column, target.names
    order = declared.levels if declared and declared.is_ordered else None
    if name in options.ordinal:
        order = checked_order(name, column, options)
    key = matching(order or names)
    rising = in_order([*map(key, names)], order and [*map(key, order)])
    if options.positive is not None or name in options.reference:
        raise ValueError(
            "An ordinal model compares higher classes with lower ones, so it "
            "takes no --positive class and no --reference."
        )
    if rising is None:
        raise ValueError(
            f"The order of `{name}` is unknown: it holds {listed(names, 8)}. List its "
            "classes from the lowest up, with --ordinal."
        )
    loss = "auto" if target.is_binary else Ordinal.name
    return structs.replace(
        target, classes=[target.classes[k] for k in rising], loss=loss
    )


def _labels(names: list[str]) -> dict[str, Label]:
    """Give classes the type that they were written in: truths, numbers or text."""
    if sorted(names) == ["false", "true"]:
        return {"false": False, "true": True}
    numbers = numbers_in(names)
    if numbers is None or [spelled(number) for number in numbers] != names:
        return {name: name for name in names}
    whole = all(number.is_integer() for number in numbers)
    return {name: int(name) if whole else float(name) for name in names}


def _positive(names: list[str], counts: dict[str, int], options: Options) -> str:
    name, negative = str(options.target), None
    if name in options.reference:
        negative = find_level(name, names, options.reference[name])
    if options.positive is not None:
        typed = spelled(options.positive)
        if numbers_in(names) and typed not in names and numbers_in([typed]):
            typed = spelled(float(typed))  # "+1" is "1"
        if (positive := find(typed, names, "class")) == negative:
            raise ValueError(
                f"The class `{positive}` cannot be both --positive and --reference."
            )
        return positive
    if negative is not None:
        return names[negative == names[0]]
    if numbers_in(names):
        return names[1]
    # The event of interest is usually the rarer one.
    return max(names[::-1], key=lambda n: (folded(n) in POSITIVE_WORDS, -counts[n]))
