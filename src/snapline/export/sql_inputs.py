"""Read a column in SQL as `runtime` reads a record: typed, or as text."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from sqlglot import exp

from snapline.export import runtime
from snapline.export.program import Input
from snapline.export.sql_pieces import Sql, case, is_among, literal, template

_INFINITIES = "inf", "-inf", "infinity", "-infinity"
_TEXT_TYPES = "text", "varchar", "character varying", "character"
_MOST_PADDING = 10
_SPACES, _UNSEEN = "\t\n\r\xa0\u2009\u202f\u3000", "\ufeff\u200b"


def read(step: Input, cell: Sql, dialect: str) -> Sql:
    text = template("CAST(:x AS TEXT)", x=cell)
    if step.reader == "level":
        return _level(text, dialect, **step.options)
    text, options = template("TRIM(:x)", x=text), step.options
    word = template("LOWER(:x)", x=text)
    # DuckDB gives 0.0 / 0.0 a sign.
    words: dict[int | None, Sequence[str]] = {
        None: [*runtime.MISSING_NUMBERS, "-nan", *options.get("words", ())]
    }
    if options.get("truths"):
        words |= {0: runtime.FALSE, 1: runtime.TRUE}
    if step.reader == "date":
        days = _days_in_sqlite if dialect == "sqlite" else _days
        checks, value = days(text, options.get("utc", False))
    else:
        checks, value = _number(step, cell, text, dialect)
    for code in options.get("codes", ()):
        value = template("NULLIF(:x, :code)", x=value, code=literal(code))
    # The usual cell comes first, since each branch casts it to text again.
    is_no_word = exp.not_(is_among(word, [*chain(*words.values()), *_INFINITIES]))
    branches = [
        (exp.and_(is_no_word, *checks), value),
        (template(":x IS NULL", x=cell), literal(None)),
        *((is_among(word, own), literal(meant)) for meant, own in words.items()),
    ]
    return case(branches, _refusal(step, text, dialect))


def _refusal(step: Input, text: Sql, dialect: str) -> Sql:
    """SQLite casts any text to a number, so a bad JSON path is its way to an error."""
    fault = literal(f"The column {step.column} needs a plain {step.reader}, and has ")
    if dialect == "sqlite":
        return template("JSON_TYPE('0', :fault || :x)", dialect, fault=fault, x=text)
    return template("CAST(:fault || :x AS DOUBLE)", fault=fault, x=text)


def _number(step: Input, cell: Sql, text: Sql, dialect: str) -> tuple[list[Sql], Sql]:
    """Return tests that the engine reads a cell as `predict` does, and its value."""
    checks = []
    if dialect == "sqlite":
        is_finite = "CAST(:x AS NUMERIC) = :x AND ABS(CAST(:x AS REAL)) < 9e999"
        checks.append(template(is_finite, dialect, x=cell))
    if step.options.get("decimal") == ",":  # the text 1.200 is then over a thousand
        kind = "PG_TYPEOF" if dialect == "postgres" else "TYPEOF"
        is_text = f"LOWER(CAST({kind}(:x) AS TEXT)) IN {_TEXT_TYPES}"
        checks.append(
            template(f"NOT (:text LIKE '%.___' AND {is_text})", x=cell, text=text)
        )
    # PostgreSQL casts no boolean to a number, even in a branch that is not taken.
    is_spelled = step.options.get("truths") and dialect == "postgres"
    return checks, template("CAST(:x AS DOUBLE)", x=text if is_spelled else cell)


def _days(text: Sql, utc: bool) -> tuple[list[Sql], Sql]:
    """Only ISO text is valid: an engine may swap day and month, or pass over a PM."""
    zone = "[0:]+" if utc else "[0-9:]+"
    iso = literal(f"^[0-9]{{4}}-[0-9-]{{5}}([ T][0-9:.]+ ?(Z|[-+]{zone})?)?$")
    clock = "REGEXP_REPLACE(SUBSTRING(:x, 11), '[-+Z].*', '')"
    moment = f"CAST(SUBSTRING(:x, 1, 10) || {clock} AS TIMESTAMP)"
    return (
        [template("REGEXP_LIKE(:x, :iso)", x=text, iso=iso)],
        template(f"CAST(TIME_TO_UNIX({moment}) AS DOUBLE) / 86400", x=text),
    )


def _days_in_sqlite(text: Sql, utc: bool) -> tuple[list[Sql], Sql]:
    """Its own functions convert to UTC, round, and take 30 February for March."""
    seconds = "STRFTIME('%s', SUBSTRING(:x, 1, 19))"
    fraction = "CAST('0' || SUBSTRING(:x, 20) AS REAL)"
    checks = [
        f"STRFTIME('%Y-%m-%d', {seconds}, 'unixepoch') = SUBSTRING(:x, 1, 10)",
        "NOT SUBSTRING(:x, 12) GLOB '*[^0-9 :.Z+-]*'",
        *["NOT SUBSTRING(:x, 12) GLOB '*[-+]*[1-9]*'"] * utc,
    ]
    return (
        [template(each, "sqlite", x=text) for each in checks],
        template(f"({seconds} + {fraction}) / 86400", "sqlite", x=text),
    )


def _level(
    text: Sql,
    dialect: str,
    matching: str = "folded",
    not_missing: tuple[str, ...] = (),
    numeric: bool = False,
) -> Sql:
    if matching == "exact":
        return text
    missing = [word for word in runtime.MISSING_LEVELS if word not in not_missing]
    is_missing = is_among(template("TRIM(:x)", x=text), missing)
    for mark in _UNSEEN:
        text = template("REPLACE(:x, :mark, '')", x=text, mark=literal(mark))
    if dialect == "sqlite":  # which has no regular expressions
        for space in _SPACES:
            text = template("REPLACE(:x, :space, ' ')", x=text, space=literal(space))
        single = "REPLACE(REPLACE(REPLACE(:x, ' ', ' ' || :m), :m || ' ', ''), :m, '')"
        text = template(f"TRIM({single})", x=text, m=literal("\x01"))
    else:
        spaces = literal(f"[ {_SPACES}]+")
        text = template("TRIM(REGEXP_REPLACE(:x, :s, ' '))", x=text, s=spaces)
    key = template("LOWER(:x)", x=text) if matching == "folded" else text
    return case([(is_missing, literal(None))], key)


def as_whole_number(text: Sql) -> Sql:
    """Turn `+1`, or the `1.00` of a DECIMAL column, into `1` or `1.`."""
    bare = "LTRIM(:x, '+')"
    short = f"RTRIM({bare}, '0')"
    return template(
        f"CASE WHEN {short} LIKE '_%.' THEN {short} ELSE {bare} END", x=text
    )


def without_period(text: Sql) -> Sql:
    short = "SUBSTRING(:x, 1, LENGTH(:x) - 1)"
    return template(f"CASE WHEN :x LIKE '_%.' THEN {short} ELSE :x END", x=text)


def spellings(step: Input, table: Mapping[Any, Any]) -> dict[Any, Any]:
    """Add the other forms that SQL may leave of each level."""
    matching, found = step.options.get("matching", "folded"), dict(table)
    for level, value in table.items():
        if level is None:
            continue
        forms = {level}
        if not step.options.get("numeric"):
            forms |= {f"{level}.0"} if re.fullmatch(r"-?\d+", level) else set()
        elif re.fullmatch(r"[-+]?\d+\.\d+", level):  # which a DECIMAL column pads
            forms |= {level.lstrip("+") + "0" * k for k in range(_MOST_PADDING)}
        else:
            forms.add(level.lstrip("+"))
        if matching == "folded" and not level.isascii():
            # SQLite lowers only ASCII, and so does PostgreSQL in some locales.
            cased = level, level.upper(), level.title(), level.capitalize()
            forms |= {each.encode().lower().decode() for each in cased}
            forms |= {"".join(c.lower()[0] for c in each) for each in cased}
            forms |= {each.lower() for each in cased}
        if matching != "exact":
            forms |= {unicodedata.normalize("NFD", each) for each in forms}
        for form in sorted(forms):
            found.setdefault(form, value)
    return found
