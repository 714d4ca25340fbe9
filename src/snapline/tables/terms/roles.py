"""Recognise what each column is, or why it has no place in a model."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from snapline.models.scales import SCALES
from snapline.tables import limits
from snapline.tables.columns import (
    Column,
    Columns,
    Extent,
    Vectors,
    as_text,
    distinct_share,
    extent_of,
    is_missing,
    level_counts,
    numbers_in,
    spelled,
)
from snapline.tables.options import Options
from snapline.tables.reading import Dates, Numbers, Text
from snapline.tables.reading.values.formats import is_mostly_digits
from snapline.tables.reading.values.kinds import CODE_NAME
from snapline.tables.spellings import matching
from snapline.tables.words import listed

PLACE_WORDS = {"zip", "zipcode", "postcode"}
LABEL_WORDS = {"id", "uid", "uuid", *PLACE_WORDS}
SUBJECT_WORDS = {"subject", "patient", "participant", "respondent", "person"}
NAME_PARTS = ("first", "middle", "last", "given", "fore", "sur")
SERIAL_WORDS = {"no", "nr", "number", "index", "idx", "row", "serial"}
# What pandas, R and Parquet call the row labels that they save.
SAVED_INDEX = re.compile(
    r"column 1|Unnamed: 0(\.\d+)?|\.\.\.1|index|level_0|__index_level_0__"
)
UNREAD_DIGITS = "digits in no known format"
TIME_WORDS = {"year", "yr", "quarter", "month", "week", "day", "hour", "time", "period"}
CYCLES = {
    **dict.fromkeys(["hr", "hour", "hourofday"], 24),
    **dict.fromkeys(["mnth", "month", "monthofyear"], 12),
    **dict.fromkeys(["dow", "weekday", "dayofweek"], 7),
    **dict.fromkeys(["season", "quarter"], 4),
}
MEASURE_WORDS = TIME_WORDS | {f"{word}s" for word in TIME_WORDS} | {"age", "t", "x"}
FEWEST_TEXTS = 20
MOST_PERSONS = 12  # that a column named `person` may count, rather than name


@dataclass(frozen=True)
class Role:
    """`kind` is continuous, discrete, nominal, ordinal, date or vectors."""

    kind: str
    order: list[str] | None = None
    # An order that the user gave makes one term. One that was only recognised keeps a
    # term for each level, since nobody has said that the steps are equal.
    has_levels: bool = False
    reference: str | None = None  # the level that the user compares the others with

    @property
    def is_number(self) -> bool:
        return self.kind in ("continuous", "discrete")


NOMINAL = Role("nominal", has_levels=True)


class Categories(NamedTuple):
    """The levels that a dataframe declares for a column."""

    levels: list[str]
    is_ordered: bool


def assign_roles(
    columns: Columns,
    options: Options,
    categories: dict[str, Categories],
    countless: Collection[str] = (),
    row_labels: Collection[str] = (),
) -> tuple[dict[str, Role], dict[str, str]]:
    """Return the role of each column in use, and the reason for each that is not."""
    roles, left_out = {}, {}
    is_x_and_y = len(columns.keys() - options.row_columns.keys()) == 1
    kept = {*options.keep, *options.categorical, *options.continuous, *options.discrete}
    kept |= {*options.ordinal, *(name for pair in options.interact for name in pair)}
    kept |= {*options.reference}
    for name, column in columns.items():
        reason = _emptiness(column)
        if name in options.drop:
            reason = "dropped"
        elif name not in kept:
            use = options.row_columns.get(name)
            reason = use or reason or _identification(name, column)
            if name in row_labels and not is_x_and_y:
                reason = "row label"
            if reason == "row number" and is_x_and_y:
                reason = None
        if reason:
            left_out[name] = reason
        else:
            roles[name] = _role(name, column, options, categories.get(name))
            if roles[name].has_levels:
                _check_level_count(name, as_text(column), name in countless)
    if not roles:
        reasons = ", ".join(f"`{name}` ({why})" for name, why in left_out.items())
        raise ValueError(
            "No column is left to predict from."
            + f" Left out: {reasons}. --keep puts a column back." * bool(reasons)
        )
    return roles, left_out


def _role(
    name: str, column: Column, options: Options, declared: Categories | None
) -> Role:
    scales = [declared.levels] if declared and declared.is_ordered else SCALES
    role = _given(name, column, options) or _recognised(name, column, scales)
    if declared and role.has_levels:  # the first of them is the reference
        role = replace(role, order=_in_order(as_text(column), declared.levels) or None)
    if name in options.reference:
        role = role if role.has_levels else NOMINAL
        level = find_level(name, as_text(column).levels, options.reference[name])
        role = replace(role, reference=level)
    return role


def find_level(name: str, levels: list[str], wanted: object) -> str:
    """Return the level that --reference means."""
    typed, key = spelled(wanted), matching(levels)
    if numbers_in([typed]) and typed not in levels:
        typed = spelled(float(typed))  # "2.0" is "2"
    for level in levels:
        if key(level) == key(typed):
            return level
    raise ValueError(
        f"No row of `{name}` holds the reference level `{wanted}`. Its levels are "
        f"{listed(levels, 10)}."
    )


def _in_order(column: Text, scale: list[str]) -> list[str]:
    """Return the column's levels that are on this scale, in its order."""
    key = matching(column.levels)
    levels = {key(level): level for level in column.levels}
    return [levels[each] for each in dict.fromkeys(map(key, scale)) if each in levels]


def is_prose(name: str, column: Column) -> bool:
    """Whether it holds sentences: not levels, nor labels such as names or addresses."""
    if not isinstance(column, Text) or not column.levels:
        return False
    # Judged by the rows that have a text: many forms leave the comment blank.
    written = level_counts(column)[:-1].sum()
    if written < FEWEST_TEXTS or not _are_phrases(column):
        return False
    words = " ".join(_some(column.levels)).split()
    capitals = sum(word.istitle() or not word.strip("0123456789,") for word in words)
    is_varied = len(column.levels) > max(written / 2, 10)
    return is_varied and capitals < 0.6 * len(words) and not _is_label(name)


def _are_phrases(column: Text) -> bool:
    # A character of Chinese or Japanese, which have no spaces, is about half a word.
    lengths = [
        len(level.split()) + len(re.findall("[\u3040-\u9fff]", level)) / 2
        for level in _some(column.levels)
    ]
    return bool(np.mean(lengths) > 3)


def _some(levels: list[str]) -> list[str]:
    return levels[:: len(levels) // 1000 + 1]


def _emptiness(column: Column) -> str | None:
    if isinstance(column, Vectors):
        return None
    missing = is_missing(column)
    if missing.any():
        return "empty" if missing.all() else None
    values = column.codes if isinstance(column, Text) else column.values
    return "constant" if values.min() == values.max() else None


def labels_rows(name: str, column: Column) -> bool:
    """Whether it is a name or serial number, of which each row has its own."""
    if _emptiness(column) or not _identification(name, column):
        return False
    if isinstance(column, Numbers):
        return distinct_share(column) == 1
    return bool(level_counts(as_text(column))[:-1].max() == 1)


def _identification(name: str, column: Column) -> str | None:
    """Say in what way the column names rows and does not describe them, if it does."""
    if isinstance(column, Text):
        return _text_identification(name, column)
    if isinstance(column, Numbers):
        return _number_identification(name, column)
    return None


def _text_identification(name: str, column: Text) -> str | None:
    counts, n = level_counts(column)[:-1], level_counts(column).sum()
    is_scattered = counts[counts <= 2].sum() >= 0.8 * n or _is_label(name)
    if len(counts) < n and not (is_scattered and len(counts) > max(n / 2, 10)):
        return None
    some = _some(column.levels)
    if 2 * sum(map(is_mostly_digits, some)) > len(some) and not CODE_NAME.search(name):
        return UNREAD_DIGITS
    return "free text" if _are_phrases(column) else "identifier"


def _number_identification(name: str, column: Numbers) -> str | None:
    """A name is only a hint, which the values have to bear out."""
    extent, words = extent_of(column), _words(name)
    n, span = extent.count, extent.high - extent.low
    is_subject = words and SUBJECT_WORDS.issuperset(words) and span > MOST_PERSONS
    if is_subject and extent.are_whole and _look_assigned(column):
        return "identifier"
    if n < limits.FEWEST_ROWS or span < 0.3 * n or not extent.are_whole:
        return None
    distinct = distinct_share(column)
    if _is_label(name) and distinct > 0.5 and _look_assigned(column):
        return "identifier"
    if {*words} & MEASURE_WORDS or 1800 <= extent.low <= extent.high <= 2200:
        return None
    is_saved_index = bool(SAVED_INDEX.fullmatch(name))
    is_serial = is_saved_index or bool({*words[-1:]} & SERIAL_WORDS)
    counts_up = extent.rises / (n - 1) >= 0.8 and distinct >= 0.3
    is_shuffled = distinct == 1 and n >= 20 and span < 1.3 * n
    if (is_serial and (counts_up or is_shuffled)) or (is_shuffled and extent.low == 0):
        return "row number"
    # Under another name, shuffled numbers from 1 may be ranks. A run that starts again,
    # or a short one such as 10, 11, ..., 30, may be the settings of an experiment.
    if counts_up and distinct > 0.9 and (n >= 100 or not 1 < abs(extent.low) < 100):
        return "row number"
    if is_saved_index and distinct > 0.5 and extent.low >= 0 and _look_assigned(column):
        return "row number"  # of a sample of rows
    if not is_serial or distinct < 1 or n < 50:
        return None
    may_measure = bool({*words[-1:]} & {"number", "index"})  # as Reynolds's does
    looks_so = _look_serial if may_measure else _look_assigned
    return "identifier" if looks_so(column) else None


def _look_assigned(column: Numbers) -> bool:
    return _is_even(column) or _look_serial(column)


def _is_even(column: Numbers) -> bool:
    """Whether numbers could have been dealt out, unlike amounts with a long tail."""
    low, middle, high = np.nanquantile(column.values, [0.02, 0.5, 0.98])
    return bool(middle - low > (high - low) / 4)


def _look_serial(column: Numbers) -> bool:
    """Whether numbers rise down the table, or are long and all of about one length."""
    values = column.values[~is_missing(column)]
    low, high = np.quantile(values, [0.02, 0.98])
    is_long = low >= 10_000 and high < 10 * low
    return bool(is_long or np.mean(np.diff(values) >= 0) > 0.9)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _is_label(name: str) -> bool:
    """Whether the name says that the values are labels: `store_id`, `PID`, `zip`."""
    words = _words(name)
    return bool({*words[:1], *words[-1:]} & LABEL_WORDS or re.fullmatch(".ID", name))


def names_subjects(name: str) -> bool:
    """Whether the name says that rows with one value are of one person or thing."""
    words = {*_words(name)}
    is_id = _is_label(name) and not words & PLACE_WORDS
    return is_id or (bool(words) and words <= SUBJECT_WORDS)


def names_namesakes(name: str) -> bool:
    """Whether it is a part of people's names, which strangers share."""
    part, found, _ = "".join(_words(name)).partition("name")
    return bool(found) and part.endswith(NAME_PARTS)


def names_times(name: str) -> bool:
    return bool({*_words(name)} & {*TIME_WORDS, "date"}) or name == "t"


def names_cycle(name: str) -> bool:
    return "".join(_words(name)) in {*CYCLES, "week", "day"}


def may_name_levels(name: str) -> bool:
    """Whether whole numbers under this name could be taken for levels."""
    return _is_label(name) or "".join(_words(name)) in CYCLES


def _given(name: str, column: Column, options: Options) -> Role | None:
    if name in options.categorical:
        return NOMINAL
    if name in options.ordinal:
        return Role("ordinal", checked_order(name, column, options))
    for kind in ("continuous", "discrete"):
        if name in getattr(options, kind):
            if not isinstance(column, Numbers):
                holds = listed(as_text(column).levels, 3)
                raise ValueError(f"`{name}` cannot be {kind}: it holds {holds}.")
            return Role(kind)
    return None


def checked_order(name: str, column: Column, options: Options) -> list[str]:
    order = [spelled(level).strip() for level in options.ordinal[name]]
    key = matching(order)
    keys = {key(level) for level in order}
    if len(keys) < len(order):
        raise ValueError(f"The order given for `{name}` repeats a level.")
    if absent := [each for each in as_text(column).levels if key(each) not in keys]:
        raise ValueError(f"The order given for `{name}` lacks {listed(absent, 10)}.")
    return order


def _recognised(name: str, column: Column, scales: list[list[str]]) -> Role:
    if isinstance(column, Vectors):
        return Role("vectors")
    if isinstance(column, Dates):
        return Role("date")
    if isinstance(column, Text):
        for scale in scales:
            order = _in_order(column, scale) if len(column.levels) <= len(scale) else []
            if len(order) == len(column.levels) > 2:
                return Role("ordinal", order, has_levels=True)
        return NOMINAL
    extent = extent_of(column)
    if extent.low == extent.high:  # only its presence says anything
        return NOMINAL
    if not extent.are_whole:
        return Role("continuous")
    is_code = _is_label(name) and distinct_share(column) <= 0.5
    is_code = is_code or _is_calendar_code(name, extent)
    return NOMINAL if is_code else Role("discrete")


def _is_calendar_code(name: str, extent: Extent) -> bool:
    """Whether it numbers the hours or months, say, whose effects are not a line."""
    cycle = CYCLES.get("".join(_words(name)), 0)
    is_filled = 2 < cycle <= extent.count / 10
    return is_filled and 0 <= extent.low <= extent.high <= cycle


def _check_level_count(name: str, column: Text, is_countless: bool) -> None:
    if is_countless or len(column.levels) > limits.LEVELS:
        count = "too many" if is_countless else f"{len(column.levels):,}"
        raise ValueError(
            f"`{name}` has {count} levels, and the limit is "
            f"{limits.LEVELS:,}. Leave it out with --drop."
        )
