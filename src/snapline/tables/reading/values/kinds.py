"""Decide from all of a column's cells whether it holds numbers, dates or text.

A few words among numbers or dates are faults to report. They do not make it text.
"""

import re

from snapline.tables.reading.table import Kind
from snapline.tables.reading.values.formats import DAYS, MINUTES
from snapline.tables.reading.values.survey import FEW, MANY, Survey

CODE_NAME = re.compile(
    r"(?i:(\b|_)(id|code|no|nr|number|ref|key|zip)\W*$|phone)|I[Dd]$"
)
DATE_NAME = re.compile(r"(?i)date|datum|fecha|since|\b(day|dob|born)\b|_(at|on|day)$")
_TICKS = re.compile(r"1?\d(, ?1?\d)*")


def find_kind(survey: Survey, name: str, is_amount: bool, is_id: bool) -> Kind:
    """A column that `is_amount` is not made text by its leading zeros."""
    if "boolean" in survey.facts or (is_id and survey.size("word", "rival")):
        return "text"
    total = survey.size("number", "rival", "date", "word")
    if not is_amount and _are_digits_of_dates(survey, name):
        return "date"
    if 2 * survey.size("date") >= total > 0:
        return (
            "text" if _are_labels_of_periods(survey) or _lack_years(survey) else "date"
        )
    if _are_long_codes(survey) or are_boxes(survey):
        return "text"
    if not is_amount and are_padded_codes(survey):
        return "text"
    if not survey.size("word", "date") and _have_one_unit(survey):
        return "number"

    others = survey.size("rival", "date", "word")
    words = sum(len(survey[trait].distinct) for trait in ("rival", "date", "word"))
    if len(survey["number"].distinct) <= FEW:
        if survey.size("band") >= max(3, total / 100):  # 0, 1, 2, 3+
            return "text"
    elif words <= 3:  # however often `unknown` comes among measurements
        return "number"
    if len(survey["code"].distinct) > FEW and survey.size("code") >= total / 10:
        return "text"  # 113803 beside PC 17599
    return "number" if 2 * others <= total else "text"


def are_padded_codes(survey: Survey) -> bool:
    """Whether whole numbers with leading zeros repeat, as `0042` would as a level."""
    padded = survey["padded"]
    is_whole = not (survey.size("marked") or survey.facts & {"cast .", "cast ,"})
    repeats = 0 < 3 * len(padded.distinct) <= padded.size
    return is_whole and repeats and len(padded.distinct) < MANY


def _are_digits_of_dates(survey: Survey, name: str) -> bool:
    """Few numbers of six or eight digits are dates by chance."""
    dates, others = survey["digits of a date"], survey.size("no date", "word")
    if "cast number" in survey.facts or not dates.size:
        return False
    if len(dates.distinct) > 31:  # more than a run of serial numbers would give
        return 20 * others <= dates.size
    return not others and len(dates.distinct) >= (2 if DATE_NAME.search(name) else 6)


def _are_labels_of_periods(survey: Survey) -> bool:
    """2011-12 is no month beside 2012-13, nor 2014Q1 a date beside many a 2014."""
    dates, words = survey.size("date"), survey["word"].distinct
    if survey.size("month") >= dates and 10 * survey.size("no date", "word") > dates:
        return True
    return bool(words) and all(re.fullmatch(r"\d{4}[-/]\d\d", word) for word in words)


def _lack_years(survey: Survey) -> bool:
    """Whether the 19 in `Jan 19` is a day: such numbers run through a month."""
    if survey.size("month") < survey.size("date") or not survey.size("short year"):
        return False
    ends = {int(cell[-2:]) for cell in survey["short year"].distinct}
    return max(ends) <= 31 and max(ends) - min(ends) > 20 and max(ends) >= 28


def _are_long_codes(survey: Survey) -> bool:
    """As floating-point numbers, some codes would become equal."""
    codes = survey["long"].distinct
    return len({*map(float, codes)}) < len({*map(int, codes)})


def may_be_boxes(survey: Survey) -> bool:
    """Whether cells such as `2` and `1,3` could list the boxes that someone ticked."""
    return bool(_ticked_boxes(survey))


def are_boxes(survey: Survey) -> bool:
    """Whether they are more likely such lists than numbers with a decimal comma."""
    if survey.size("marked") < 5 or not (lists := _ticked_boxes(survey)):
        return False
    later = {box for boxes in lists for box in boxes[1:]}  # halves all end in 5
    return len(later) > 1 and min(map(len, lists)) == 1


def _ticked_boxes(survey: Survey) -> list[list[int]]:
    """Return each distinct cell as a rising list of small numbers, if all are such."""
    cells = [*survey["number"].distinct, *survey["word"].distinct]
    if "cast ," in survey.facts or not all(map(_TICKS.fullmatch, cells)):
        return []
    lists = [[*map(int, cell.split(","))] for cell in cells]
    return lists if all(boxes == sorted({*boxes}) for boxes in lists) else []


def _have_one_unit(survey: Survey) -> bool:
    """Whether the cells that could be words, if there are any, are amounts."""
    rivals, units = survey["rival"], survey.units.keys()
    are_alike = units <= {DAYS, MINUTES} or units == {""}
    if not rivals.size or (are_alike and survey.size("number")):
        return True
    if units == {MINUTES}:  # the hours of a timetable are levels
        return len(rivals.distinct) > max(FEW, min(rivals.size / 3, MANY - 1))
    is_varied = len(rivals.distinct) > FEW and survey.size("label") < rivals.size
    return is_varied and len(units) == 1
