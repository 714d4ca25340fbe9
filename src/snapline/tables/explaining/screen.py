"""A model on one screen of plain text."""

import textwrap
from typing import Any

from snapline.tables.explaining import explanation
from snapline.tables.explaining.explanation import Row
from snapline.tables.fitted import FittedTable
from snapline.tables.flags import in_callers_words
from snapline.tables.record import LEFT_OUT, ColumnUse
from snapline.tables.terms.encoders import NumberEncoder
from snapline.tables.words import listed, printable

WIDTH, WIDEST_TABLE, MARGIN = 88, 100, 13
MOST_EFFECTS, MOST_IN_FORMULA, MOST_NAMES = 10, 40, 12
MOST_CODES, MOST_MISTAKES = 12, 5
PLAIN_ROLES = ("continuous", "discrete", "nominal", "ordinal", "date")
ROLES = (*PLAIN_ROLES, "text", "picture", "vectors", LEFT_OUT)
JOINER = "\N{NO-BREAK SPACE}"  # keeps a name, or an option to type, on one line


def screen(model: FittedTable, everything: bool = False) -> str:
    """Describe the model. Without `everything`, long lists are cut short."""
    most = None if everything else MOST_IN_FORMULA if model.formula else MOST_EFFECTS
    facts = explanation.facts(model) + [("Note", n) for n in explanation.notes(model)]
    effects = explanation.effect_rows(model, most)
    sections = [
        [_entry("LEAK", _with_remedy_whole(w)) for w in explanation.warnings(model)],
        [_entry(label, text) for label, text in facts],
        ["Columns", *_columns(model, None if everything else MOST_NAMES)]
        * (not model.formula),
        [
            _wrapped(f"Validation: {model.record.validation}"),
            *_aligned(explanation.score_rows(model)),
            _wrapped(explanation.baseline(model), "  "),
        ]
        * bool(model.scores),
        _confusions(model, None if everything else MOST_MISTAKES),
        _mistakes(model),
        [
            explanation.effects_title(model, most),
            _wrapped(explanation.effect_origin(model), "  "),
            *_effects([[_short(label, most), *cells] for label, *cells in effects]),
            _wrapped(explanation.effect_unit(model), "  "),
        ]
        * explanation.has_effects(model),
        _curves(model, most),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def evaluation_screen(model: FittedTable, result: dict[str, Any]) -> str:
    """Set the scores on new rows beside those that validation led one to expect."""
    rows = [["score", "these rows", "validated"]] + [
        [name, *map(explanation.score_text, (value, model.scores.get(name)))]
        for name, value in result["scores"].items()
    ]
    rows = rows if model.scores else [row[:2] for row in rows]
    facts = [explanation.facts(model)[0], ("Rows", f"{result['rows']:,}")]
    facts += [("Note", units)] if (units := explanation.score_units(model)) else []
    return "\n".join([*(_entry(*fact) for fact in facts), "", *_aligned(rows)])


def _effects(rows: list[Row]) -> list[str]:
    """A label that would make the table too wide takes a line of its own."""
    spare = WIDEST_TABLE - len(_aligned([["", *row[1:]] for row in rows])[0])
    lines = _aligned([[row[0] * (len(row[0]) <= spare), *row[1:]] for row in rows])
    return [
        f"  {printable(row[0])}\n" * (len(row[0]) > spare) + line
        for row, line in zip(rows, lines, strict=True)
    ]


def _curves(model: FittedTable, most: int | None) -> list[str]:
    if not model.record.curves:
        return []
    rows = explanation.curve_rows(model, most)
    return [
        explanation.curves_title(model, most),
        *[_wrapped(explanation.effect_origin(model), "  ")] * (not model.formula),
        *_effects([[_short(label, most), *cells] for label, *cells in rows]),
        _wrapped(explanation.curves_unit(model), "  "),
    ]


def _confusions(model: FittedTable, most: int | None) -> list[str]:
    if not model.record.confusions:
        return []
    rows = explanation.confusion_rows(model, most)
    return ["Most confused classes", *_aligned(rows, left=2)]


def _mistakes(model: FittedTable) -> list[str]:
    lines = ["Most confident mistakes"] * bool(model.mistakes)
    for each in model.mistakes[:MOST_MISTAKES]:
        verdict = f"`{each.actual}`, taken for `{each.predicted}`"
        lines.append(_entry(f"  {each.probability:.3f}", f"{each.where}: {verdict}", 9))
        if each.content:
            lines.append(_entry("", f'"{explanation.excerpt(each.content, 77)}"', 9))
    return lines


def _with_remedy_whole(warning: str) -> str:
    finding, _, remedy = warning.partition("mislead. Add: ")
    return f"{finding}mislead. " + f"Add: {remedy}".replace(" ", JOINER)


def _columns(model: FittedTable, most: int | None) -> list[str]:
    uses = model.record.columns

    n_ordinal = sum(use.role == "ordinal" for use in uses)
    brief = ["nominal", *["ordinal"] * (n_ordinal > 3)]

    def named(use: ColumnUse) -> str:
        is_telling = use.detail and (most is None or use.role not in brief)
        return f"{use.name} ({use.detail})" if is_telling else use.name

    lists = {role: [named(use) for use in uses if use.role == role] for role in ROLES}
    lists["products"] = explanation.products(model)
    lists["missing"] = [f"{use.name} ({use.missing:,})" for use in uses if use.missing]
    lists["rare levels"] = [f"{use.name} ({use.rare:,})" for use in uses if use.rare]
    leads = {"missing": "filled and flagged: ", "rare levels": "pooled: "}
    lines = []
    for label, names in lists.items():
        if most and len(names) > most + 1 and label != LEFT_OUT:
            names = [*names[:most], f"and {len(names) - most:,} more"]
        if names:
            text = ", ".join(
                n.replace(" ", JOINER) if len(n) < 60 else n for n in names
            )
            lines.append(_entry(f"  {label}", leads.get(label, "") + text, MARGIN + 2))
    discrete = {use.name for use in uses if use.role == "discrete"}
    if doubtful := [
        encoder.column
        for encoder in model.encoding.columns
        if isinstance(encoder, NumberEncoder)
        and encoder.column in discrete
        and 2 <= encoder.high - encoder.low <= MOST_CODES
    ]:
        hint = (
            f"Taken as numeric: {listed(doubtful, 3)}. For levels, add --categorical."
        )
        lines.append(_wrapped(in_callers_words(hint), "  "))
    return lines


def _short(label: str, most: int | None) -> str:
    return f"{label[:36]}...{label[-9:]}" if most and len(label) > 48 else label


def _entry(label: str, text: str, margin: int = MARGIN - 2) -> str:
    return label.ljust(margin) + _wrapped(text, " " * margin)[margin:]


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        JOINER.join(map(printable, text.split(JOINER))),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    ).replace(JOINER, " ")


def _aligned(rows: list[Row], left: int = 1) -> list[str]:
    """Set a table's first columns to the left, and the others to the right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            [
                "",
                *map(str.ljust, row[:left], widths),
                *map(str.rjust, row[left:], widths[left:]),
            ]
        ).rstrip()
        for row in rows
    ]
