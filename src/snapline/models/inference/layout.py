"""Lay out facts, tables and notes, as plain text or as HTML."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_WIDTH = 88


class TextTable(NamedTuple):
    """Rows of text under a header. The first column holds names, the rest numbers."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Page(NamedTuple):
    title: str
    facts: dict[str, str]
    tables: Sequence[TextTable]
    notes: Sequence[str]

    def text(self) -> str:
        indent = max(map(len, self.facts)) + 2
        facts = [wrapped(f"{k:{indent}}{v}", indent) for k, v in self.facts.items()]
        parts = ["\n".join([self.title, *facts]), *map(table_text, self.tables)]
        if self.notes:
            parts.append("\n".join(wrapped(f"- {note}", 2) for note in self.notes))
        return "\n\n".join(parts)

    def html(self) -> str:
        facts = "".join(
            f"<tr>{_cell('th', key, 'left')}{_as_code(_cell('td', value, 'left'))}</tr>"
            for key, value in self.facts.items()
        )
        notes = "".join(f"<li>{_as_code(escape(note))}</li>" for note in self.notes)
        # The classes stop notebooks from reading `$` in a name as mathematics.
        return (
            '<div class="snapline-summary tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{_as_code(escape(self.title))}</strong></p>"
            f"<table>{facts}</table>"
            f"{''.join(map(_table_html, self.tables))}"
            f"{notes and f'<ul>{notes}</ul>'}</div>"
        )


def _as_code(html: str) -> str:
    return re.sub("`([^`<]*)`", r"<code>\1</code>", html)


def wrapped(text: str, indent: int) -> str:
    text = printable(text)
    if len(text) <= _WIDTH:
        return text
    return textwrap.fill(
        text, _WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False
    )


def printable(text: str) -> str:
    """Spell out line breaks and terminal codes, which a column's name may hold."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def display_width(text: str) -> int:
    """Return the cells that text takes up on a terminal."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def table_text(table: TextTable) -> str:
    names, *columns = zip(table.header, *table.rows, strict=True)
    shown = [printable(name) for name in names]
    width = max(map(display_width, shown))
    lines = [name + " " * (width - display_width(name)) for name in shown]
    for column in columns:
        width = max(map(len, column)) + 2
        lines = [a + b.rjust(width) for a, b in zip(lines, column, strict=True)]
    caption = [printable(table.caption)] if table.caption else []
    return "\n".join(caption + [line.rstrip() for line in lines])


def _table_html(table: TextTable) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        numbers = "".join(_cell(tag, cell, "right") for cell in cells[1:])
        return f"<tr>{_cell(tag, cells[0], 'left')}{numbers}</tr>"

    caption = table.caption and (
        f'<caption style="caption-side:top;text-align:left">{escape(table.caption)}'
        "</caption>"
    )
    return (
        f'<table style="margin-top:1em">{caption}<thead>{row("th", table.header)}'
        f"</thead><tbody>{''.join(row('td', cells) for cells in table.rows)}</tbody>"
        "</table>"
    )


def _cell(tag: str, text: str, side: str) -> str:
    return f'<{tag} style="text-align:{side};padding:.15em .6em">{escape(text)}</{tag}>'
