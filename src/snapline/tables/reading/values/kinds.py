"""Decide from all of a column's cells whether it holds numbers, dates or text.

A few words among numbers or dates are faults to report. They do not make it text.
"""

import re
from collections.abc import Iterable

from snapline.tables.reading.table import Kind
from snapline.tables.reading.values import dates, numbers
from snapline.tables.reading.values.survey import CODE, MANY, SEASON, Group, Survey

FEW_VALUES = 12  # so few distinct numbers can be levels, as in 0, 1, 2, 3+


def find_kind(survey: Survey) -> Kind:
    if "boolean" in survey.source_types:
        return "text"
    groups = list(survey.present.values())
    if any(shortcut.kind == "date" for shortcut in survey.shortcuts):
        others = [group for group in groups if not dates.is_date(group.cell)]
        if 2 * _cells(others) <= _cells(groups) + survey.converted:
            return "date"
        is_number = all(numbers.is_number(group.cell) for group in others)
        return "number" if is_number else "text"
    if len(set(map(float, survey.long_codes))) < len(survey.long_codes):
        return "text"  # as floating-point numbers, some codes would become equal
    words = [group for group in groups if not numbers.is_number(group.cell)]
    if not words:
        return "number"
    total = _cells(groups) + survey.converted
    days = [group for group in words if dates.is_date(group.cell)]
    if 2 * _cells(days) > total:
        seasons = all(re.fullmatch(SEASON, group.cell) for group in words)
        return "text" if seasons and len(days) < len(words) else "date"

    if _spellings(groups) - _spellings(words) + len(survey.values) <= FEW_VALUES:
        bands = [_commonest(group) for group in words if re.search(r"\d", group.cell)]
        if max(bands, default=0) >= max(3, total / 100):
            return "text"
    elif _spellings(words) <= 3:  # however often `unknown` comes among measurements
        return "number"
    codes = [group for group in words if re.match(CODE, group.cell)]
    if _spellings(codes) > FEW_VALUES and _cells(codes) >= total / 10:
        return "text"  # 113803 beside PC 17599
    return "number" if 2 * _cells(words) <= total else "text"


def _cells(groups: Iterable[Group]) -> int:
    return sum(group.size for group in groups)


def _spellings(groups: Iterable[Group]) -> int:
    return sum(len(group.counts) for group in groups)


def _commonest(group: Group) -> int:
    """Count the commonest spelling, or all of them if they are too many to know it."""
    return group.size if len(group.counts) == MANY else max(group.counts.values())
