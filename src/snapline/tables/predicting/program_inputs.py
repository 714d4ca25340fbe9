"""How a program reads a model's columns, and under which keys it finds their levels."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from snapline.export.program import Input, Lookup
from snapline.tables.columns import as_numbers
from snapline.tables.fitted import FittedTable
from snapline.tables.inputs.new_rows import layout_for
from snapline.tables.inputs.truths import known_levels
from snapline.tables.reading import Dates
from snapline.tables.reading.values.formats import ORDERS
from snapline.tables.reading.values.parsing import values_of
from snapline.tables.spellings import matching
from snapline.tables.terms.encoding import Encoder
from snapline.tables.words import folded, spaced, tidy


class ProgramInputs:
    """It gives one node for each way in which a column is read."""

    def __init__(self, model: FittedTable) -> None:
        layout = layout_for(model, model.needed_columns)
        self.spellings: dict[str, dict[str, Any]] = layout["columns"]
        self.missing = tuple(tidy(word).lower() for word in layout["missing"])
        self._made: dict[tuple[str, str], Input] = {}

    def of(self, encoder: Encoder) -> Input:
        if (levels := known_levels(encoder)) is None:
            return self.number(encoder.column)
        is_folded = matching(levels) is folded
        return self.level(encoder.column, "folded" if is_folded else "spaced")

    def number(self, name: str) -> Input:
        """Read a number, or a date as days."""
        spelling = self.spellings[name]
        codes = spelling.get("missing", [])
        options: dict[str, Any] = {"words": self.missing}
        if spelling["kind"] == "date":
            dates = [*codes, *values_of(self.missing, ORDERS)]
            options |= {
                "codes": _distinct(_days(dates)),
                "utc": "local" not in spelling,
            }
            return self._input(name, "date", options)
        numbers = [*map(float, [*codes, *values_of(self.missing, ".")])]
        options |= {
            "codes": _distinct(numbers),
            "truths": "true" in spelling["synonyms"],
            "decimal": "," * (spelling.get("decimal") == ","),
        }
        return self._input(name, "number", options)

    def level(self, name: str, rule: str) -> Input:
        """Levels that were numbers or dates stay so."""
        if (spelling := self.spellings[name])["kind"] != "text":
            return self.number(name)
        options = {
            "matching": rule * (rule != "folded"),
            "not_missing": tuple(spelling.get("not_missing", ())),
            "numeric": "numeric" in spelling,
        }
        return self._input(name, "level", options)

    def keys(self, source: Input, levels: Iterable[Any]) -> list[Any]:
        """Return what `source` gives for each of these levels. None stays None."""
        if source.reader == "level":
            key = spaced if "matching" in source.options else folded
        else:
            key = float if source.reader == "number" else _day  # type: ignore[assignment]
        return [None if level is None else key(level) for level in levels]

    def look_up(self, source: Input, table: dict[Any, Any], default: float) -> Lookup:
        """Return the entry for a row's level, under any of its other names too."""
        keyed = dict(zip(self.keys(source, table), table.values(), strict=True))
        if source.reader != "level":
            return Lookup(source, keyed, default)
        if "matching" not in source.options:  # SQL may lower only ASCII, and keeps a ß
            for level in filter(None, table):
                keyed.setdefault(spaced(level).encode().lower().decode(), table[level])
        synonyms = self.spellings[source.column]["synonyms"]
        for word, level in (dict.fromkeys(self.missing) | synonyms).items():
            meant, *forms = self.keys(source, [level, word, word.title(), word.upper()])
            if meant in keyed:
                keyed = keyed | {
                    form: keyed[meant] for form in forms if form not in keyed
                }
        return Lookup(source, keyed, default)

    def _input(
        self, name: str, reader: Literal["number", "date", "level"], options: dict
    ) -> Input:
        given = {option: value for option, value in options.items() if value}
        key = name, f"{reader} {given.get('matching')}"
        return self._made.setdefault(key, Input(name, reader, given))


def _days(dates: list[Any]) -> list[float]:
    return as_numbers(Dates(np.array(dates, "M8[us]"))).tolist()


def _day(date: str) -> float:
    return _days([date])[0]


def _distinct(codes: list[float]) -> tuple[float, ...]:
    return tuple(sorted({code for code in codes if np.isfinite(code)}))
