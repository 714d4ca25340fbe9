"""A table for a paper, as text, Markdown, HTML or LaTeX. Every cell stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from snapline.models.inference.layout import display_width, printable, wrapped

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "*[]"}  # which `\\` would take as its own
    | {
        sign: f"\\text{name}{{}}"
        for sign, name in {
            "\\": "backslash",
            "^": "asciicircum",
            "~": "asciitilde",
            "`": "asciigrave",
            "<": "less",
            ">": "greater",
            "|": "bar",
        }.items()
    }
)


class Cell(NamedTuple):
    text: str
    stars: str = ""
    is_number: bool = False


Row = Sequence[Cell]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Models side by side. Print it, show it in a notebook, or write it for a paper."""

    header: Sequence[Row]
    sections: Sequence[Sequence[Row]]
    notes: Sequence[str]

    def to_text(self) -> str:
        """Return the table as it is printed."""
        blocks = [
            [[printable(row[0].text), *map(_hanging, row[1:])] for row in block]
            for block in (self.header, *self.sections)
        ]
        columns = zip(*(row for block in blocks for row in block), strict=True)
        first, *widths = (max(map(display_width, column)) for column in columns)
        lines = [rule := "-" * (first + sum(widths) + 2 * len(widths))]
        for block in blocks:
            for name, *cells in block:
                line = name + " " * (first - display_width(name))
                for cell, width in zip(cells, widths, strict=True):
                    line += " " * (2 + width - display_width(cell)) + cell
                lines.append(line.rstrip())
            lines.append(rule)
        return "\n".join([*lines, *(wrapped(note, 2) for note in self.notes)])

    def to_markdown(self) -> str:
        """Return a table of GitHub's Markdown, and its notes."""
        first, *rest = (
            "| " + " | ".join(_markdown(cell.text + cell.stars) for cell in row) + " |"
            for block in (self.header, *self.sections)
            for row in block
        )
        rule = "|:--" + "|:-:" * (len(self.header[0]) - 1) + "|"
        return "\n".join([first, rule, *rest, "", _markdown(" ".join(self.notes))])

    def to_html(self) -> str:
        """Return an HTML table that needs no style sheet."""

        def block(part: str, tag: str, rows: Sequence[Row]) -> str:
            cells = ("".join(_html(tag, *each) for each in enumerate(r)) for r in rows)
            lines = "\n".join(f"<tr>{each}</tr>" for each in cells)
            return f'<{part} style="border-block:1px solid">\n{lines}\n</{part}>\n'

        notes = escape(printable(" ".join(self.notes)))
        # The classes stop notebooks from reading `$` in a name as mathematics.
        return (
            '<table class="snapline-comparison tex2jax_ignore mathjax_ignore" '
            'style="border-collapse:collapse">\n'
            '<caption style="caption-side:bottom;text-align:left;font-size:smaller;'
            f'padding:.4em .7em">{notes}</caption>\n{block("thead", "th", self.header)}'
            f"{''.join(block('tbody', 'td', rows) for rows in self.sections)}</table>"
        )

    def to_latex(self) -> str:
        r"""Return a `tabular` to `\input`, which needs no package."""
        count = len(self.header[0])
        lines = [rf"\begin{{tabular}}{{l{'c' * (count - 1)}}}", r"\hline"]
        for block in (self.header, *self.sections):
            lines += [" & ".join(map(_latex, row)) + r" \\" for row in block]
            lines.append(r"\hline")
        lines += [
            rf"\multicolumn{{{count}}}{{l}}{{\footnotesize {_latex(Cell(line))}}} \\"
            for note in self.notes
            for line in wrapped(note, 0).splitlines()
        ]
        return "\n".join([*lines, r"\end{tabular}"])

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def _hanging(cell: Cell) -> str:
    """Let stars and a closing bracket hang to the right, so that digits line up."""
    is_bracketed = cell.text.endswith(")") and cell.is_number
    return printable(cell.text) + cell.stars.ljust(3 - is_bracketed)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$^]", r"\\\g<0>", escape(printable(text), quote=False))


def _html(tag: str, column: int, cell: Cell) -> str:
    text = escape(printable(cell.text))
    if cell.is_number:
        text = text.replace("-", "&minus;")
    if cell.stars:  # they take no room, so the number stays above its error
        text += f'<span style="display:inline-block;width:0">{cell.stars}</span>'
    style = "center;padding:.1em 1.6em" if column else "left;padding:.1em .6em"
    return f'<{tag} style="text-align:{style}">{text}</{tag}>'


def _latex(cell: Cell) -> str:
    text = printable(cell.text).translate(_LATEX)
    text = text.replace("-", "$-$") if cell.is_number else re.sub("-(?=-)", "-{}", text)
    return text + rf"\rlap{{$^{{{cell.stars}}}$}}" * bool(cell.stars)
