"""Read a column in SQL as `runtime` reads a record: typed, or as text."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from snapline.export import runtime
from snapline.export.program import Input
from snapline.export.sql_pieces import Sql, case, is_among, literal, template

_ISO_DATE = ":text LIKE '____-__-__%'"


def read(step: Input, cell: Sql, dialect: str) -> Sql:
    text = template("CAST(:x AS TEXT)", x=cell)
    if step.reader == "level":
        return _level(text, dialect, **step.options)
    text, options = template("TRIM(:x)", x=text), step.options
    word = template("LOWER(:x)", x=text)
    missing = [*runtime.MISSING_NUMBERS, *options.get("words", ())]
    branches = [(template(":x IS NULL", x=cell), literal(None))] * (dialect == "sqlite")
    branches.append((is_among(word, missing), literal(None)))
    if truths := options.get("truths"):
        branches.append((is_among(word, runtime.FALSE), literal(0)))
        branches.append((is_among(word, runtime.TRUE), literal(1)))
    if dialect == "sqlite":
        value = _in_sqlite(step, cell, text)
    elif step.reader == "date":
        value = _days(text)
    else:  # PostgreSQL casts no boolean to a number, even in a branch that is not taken
        is_spelled = truths and dialect == "postgres"
        value = template("CAST(:x AS DOUBLE)", x=text if is_spelled else cell)
    for code in options.get("codes", ()):
        value = template("NULLIF(:x, :code)", x=value, code=literal(code))
    return case(branches, value)


def _days(text: Sql) -> Sql:
    """Text in another order fails its cast, or an engine might swap day and month."""
    clock = "REGEXP_REPLACE(SUBSTRING(:text, 11), '[-+Z].*', '')"
    iso = f"CASE WHEN {_ISO_DATE} THEN SUBSTRING(:text, 1, 10) || {clock} "
    iso += "ELSE 'not a date such as 2024-01-31, ' || :text END"
    return template(
        f"CAST(TIME_TO_UNIX(CAST({iso} AS TIMESTAMP)) AS DOUBLE) / 86400", text=text
    )


def _in_sqlite(step: Input, cell: Sql, text: Sql) -> Sql:
    """SQLite casts any text, to 0 or NULL. A bad JSON path is its way to an error."""
    if step.reader == "date":  # its own functions convert to UTC, and round
        seconds = "STRFTIME('%s', SUBSTRING(:text, 1, 19))"
        fraction = "CAST('0' || SUBSTRING(:text, 20) AS REAL)"
        is_valid = f"{_ISO_DATE} AND {seconds} IS NOT NULL"
        value = f"({seconds} + {fraction}) / 86400"
    else:
        is_valid, value = "CAST(:cell AS NUMERIC) = :cell", "CAST(:cell AS REAL)"
    fault = literal(f"The column {step.column} needs a {step.reader}, and has ")
    refusal = "JSON_TYPE('0', :fault || :text)"
    guarded = f"CASE WHEN {is_valid} THEN {value} ELSE {refusal} END"
    return template(guarded, "sqlite", cell=cell, text=text, fault=fault)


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
    if dialect == "sqlite":  # which has no regular expressions
        for space in "\t\n\r\N{NO-BREAK SPACE}":
            text = template("REPLACE(:x, :space, ' ')", x=text, space=literal(space))
        single = "REPLACE(REPLACE(REPLACE(:x, ' ', ' ' || :m), :m || ' ', ''), :m, '')"
        text = template(f"TRIM({single})", x=text, m=literal("\x01"))
    else:
        spaces = literal("[ \t\n\r\N{NO-BREAK SPACE}]+")
        text = template("TRIM(REGEXP_REPLACE(:x, :s, ' '))", x=text, s=spaces)
    key = template("LOWER(:x)", x=text) if matching == "folded" else text
    return case([(is_missing, literal(None))], key)


def without_period(text: Sql) -> Sql:
    short = "SUBSTRING(:x, 1, LENGTH(:x) - 1)"
    return template(f"CASE WHEN :x LIKE '_%.' THEN {short} ELSE :x END", x=text)


def spellings(step: Input, table: Mapping[Any, Any]) -> dict[Any, Any]:
    """Add the other forms that SQL may leave of each level."""
    matching, found = step.options.get("matching", "folded"), dict(table)
    for level, value in table.items():
        if level is None:
            continue
        forms = {level, f"{level}.0"} if re.fullmatch(r"-?\d+", level) else {level}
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
