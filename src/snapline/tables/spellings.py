"""Tell variant spellings of one level (Rent, rent) from different levels (AA, Aa)."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from snapline.tables.columns import Columns, level_counts
from snapline.tables.options import Options
from snapline.tables.reading import Text
from snapline.tables.reading.levels import ranked, recoded
from snapline.tables.words import folded, listed, spaced

TRUTHS = {"yes", "no", "true", "false"}
# A second spelling is too common for a slip from this many rows, and this share of
# the first: of a short code, and of a word that is a class of the target.
COMMON_CODE, COMMON_CLASS = (3, 0.05), (5, 0.2)


def matching(levels: Iterable[str | None]) -> Callable[[str], str]:
    """Return the key by which cells match these levels: without case, if it can be.

    >>> matching(["Rent", "Own"])("RENT "), matching(["AA", "Aa"])("Aa ")
    ('rent', 'Aa')
    """
    known = {level for level in levels if level is not None}
    return folded if len({*map(str.casefold, known)}) == len(known) else spaced


def case_sensitive(columns: Columns, options: Options) -> set[str]:
    """Name the columns in which levels that differ by case are different levels."""
    declared = {*options.categorical, *options.ordinal}
    return {
        name
        for name, column in columns.items()
        if isinstance(column, Text)
        and (name in declared or _case_matters(column, name == options.target))
    }


def _case_matters(column: Text, is_target: bool) -> bool:
    if len({*map(str.casefold, column.levels)}) == len(column.levels):
        return False
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for level, rows in zip(column.levels, level_counts(column).tolist(), strict=False):
        if rows:
            groups[folded(level)][spaced(level)] += rows
    truths = TRUTHS | ({*groups} if {*groups} in ({"y", "n"}, {"t", "f"}) else set())
    for key, spellings in groups.items():
        if len(spellings) == 1 or key in truths:
            continue
        is_word = _is_word(key)
        # People type a word in lower, upper or title case, or in its own: iPhone.
        if sum(not _has_usual_case(each) for each in spellings) > 1:
            return True
        if is_word and not is_target:
            continue
        (_, first), (_, second) = spellings.most_common(2)
        rows, share = COMMON_CLASS if is_word else COMMON_CODE
        if second >= max(rows, share * first) or (len(groups) == 1 and not is_word):
            return True
    return False


def _is_word(text: str) -> bool:
    return len({*filter(str.isalpha, text.casefold())}) > 2


def _has_usual_case(level: str) -> bool:
    """Each word of a phrase may have its own case, as in MIT Press. Codes may not."""
    words = level.split()
    return all(
        part in (part.lower(), part.upper(), part.title(), part.capitalize())
        for part in (words if any(map(_is_word, words)) else [level])
    )


def merge_all(
    columns: Columns, sensitive: Collection[str]
) -> tuple[Columns, list[str]]:
    """Spell each level in one way, drop unused ones, and say what was done."""
    merged, notes = dict(columns), []
    for name, column in columns.items():
        if not isinstance(column, Text):
            continue
        merged[name], respelt = _merged(column, spaced if name in sensitive else folded)
        if respelt:
            case = "case, " * (name not in sensitive)
            notes.append(
                f"In `{name}`, levels that differ only in {case}spacing or a closing "
                f"period are merged: {listed(respelt, 3)}."
                + " If case matters, add --categorical."
                * bool(case)
            )
    return merged, notes


def kept_apart(name: str, column: Text) -> list[str]:
    """Return a note on the levels that differ only in case, if there are any."""
    counts = Counter(map(folded, column.levels))
    twins = [level for level in column.levels if counts[folded(level)] > 1]
    note = f"In `{name}`, levels that differ only in case are kept apart: "
    return [f"{note}{listed(twins, 4)}."] * bool(twins)


def _merged(column: Text, key: Callable[[str], str]) -> tuple[Text, list[str]]:
    """Give levels with one key the commonest spelling, and list the other spellings."""
    counts, levels = level_counts(column)[:-1], np.array(column.levels, object)
    used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    places = ranked([*map(key, levels[used])])[1]
    commonest = np.unique(places, return_index=True)[1]
    position = np.full(len(levels), -1)
    position[used] = places
    codes, spellings = recoded(column.codes, position), levels[used[commonest]].tolist()
    merged = replace(column, codes=codes, levels=spellings)
    return merged, levels[np.delete(used, commonest)].tolist()
