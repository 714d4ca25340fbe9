"""Keep a spreadsheet from running a table's text as a formula."""

import re

from snapline.tables.reading.workspace import literal

# A sign followed by nothing but digits, their marks and a unit cannot call a function.
_FORMULA = r"^[\s\x00-\x1f]*[-=+@]|^[\t\r]"
_HARMLESS = r" *[-+]+[$€£]?([0-9][0-9.,' ]*|[.,][0-9]+)?([eE][-+]?[0-9]+)? ?[%$€£]? *"


def defused(text: str) -> str:
    risky = re.match(_FORMULA, text) and not re.fullmatch(_HARMLESS, text)
    return f"'{text}" if risky else text


def defused_in_sql(column: str, sql_type: str) -> str:
    """`defused` in SQL. The comparisons spare most cells the regular expressions."""
    if sql_type not in ("varchar", "enum", "blob", "union", "variant"):
        return column
    text = f"{column}::VARCHAR"
    return f"""CASE WHEN {text} >= 'A' OR ({text} >= '.' AND {text} < '=') THEN {text}
        WHEN regexp_full_match({text}, {literal(_HARMLESS)}) THEN {text}
        WHEN regexp_matches({text}, {literal(_FORMULA)}) THEN '''' || {text}
        ELSE nullif({text}, '') END"""


def may_hold_formula(lines: bytes, separator: bytes) -> bool:
    """Whether a tab or sign may start a cell, other than that of a plain number."""
    if b"\t" in lines and (separator != b"\t" or b'"\t' in lines):
        return True
    number = rb"[0-9][0-9.]*+(?:[eE][-+]?[0-9]+)?[%b\n]" % separator
    for sign in (b"-", b"+", b"=", b"@"):  # far faster than one search for them all
        pattern = rb"\%b(?<![\w\x80-\xff].)" % sign
        pattern += rb"(?!%b)" % number if sign in b"-+" else b""
        if sign in lines and re.search(pattern, lines):
            return True
    return False
