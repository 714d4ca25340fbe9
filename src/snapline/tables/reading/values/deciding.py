"""Settle how every column is spelt, with the help of the others and of a model."""

from snapline.tables.reading.formats.cells import Header
from snapline.tables.reading.table import Kind, Layout, ReadOptions
from snapline.tables.reading.values.convert import Rule
from snapline.tables.reading.values.numbers import is_number, marks_shown
from snapline.tables.reading.values.spelling import Ambiguous, ColumnReader


def file_mark(header: Header, kinds: dict[int, Kind | None]) -> str | None:
    """Return the decimal mark, if the numbers in the first rows agree on one."""
    marks: set[str] = set()
    for position, kind in kinds.items():
        sample = header.sample(position) if kind in (None, "number") else []
        if marks == {"."} and "," not in "".join(sample):  # it has nothing to add
            continue
        shown = marks_shown(sample)
        is_new = not marks.issuperset(shown)
        if is_new and 2 * sum(map(is_number, sample)) > len(sample):
            marks.update(shown)
    return marks.pop() if len(marks) == 1 else None


def decide_rules(
    readers: list[tuple[ColumnReader, Kind]],
    options: ReadOptions,
    separator: str | None,
    like: Layout | None,
) -> dict[str, Rule]:
    """Settle each column. One that is ambiguous follows the others, or the model."""
    rules: dict[str, Rule] = {}
    unsure = []
    for reader, kind in readers:
        try:
            if kind == "number":
                rules[reader.name] = reader.as_numbers(options.decimal)
            elif kind == "date":
                rules[reader.name] = reader.as_dates(options.date_order)
            else:
                trained = like["columns"][reader.name] if like else {}
                rules[reader.name] = reader.as_text(
                    "numeric" in trained if like else None,
                    [*options.not_missing, *trained.get("not_missing", [])],
                )
        except Ambiguous:
            unsure.append((reader, kind))

    def likely(name: str, spelling: str) -> str | None:
        shown = {getattr(rule.column, spelling, None) for rule in rules.values()}
        if shown := shown - {None}:
            return shown.pop() if len(shown) == 1 else None
        # Another separator suggests another country's spreadsheet.
        alike = like and (like.get("separator") == separator or separator is None)
        return like["columns"][name].get(spelling) if like and alike else None

    for reader, kind in unsure:
        if kind == "date":
            order = likely(reader.name, "date_order")
            rules[reader.name] = reader.as_dates(None, order)
        else:
            mark = likely(reader.name, "decimal") or reader.usual_mark(separator)
            rules[reader.name] = reader.as_numbers(None, mark)
    return {reader.name: rules[reader.name] for reader, _ in readers}
