"""Warnings about new rows, in a form that adds up over the pieces of a table."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from snapline.data.source import add
from snapline.tables.words import counted, listed, printable

MOST_LEVELS, MOST_NOTES = 1000, 50


@dataclass(frozen=True)
class Count:
    """Such as: `job` has 3 rows with an unseen level (`pilot`), taken as rare."""

    before: str
    count: int
    noun: str
    after: str
    levels: tuple[str, ...] = ()
    ending: str = ""

    def __add__(self, other: Self) -> Self:
        levels = sorted({*self.levels, *other.levels})[: MOST_LEVELS + 1]
        return replace(self, count=self.count + other.count, levels=tuple(levels))

    def __str__(self) -> str:
        shown = listed(sorted(self.levels), 3)
        if len(self.levels) > MOST_LEVELS:
            shown = f"over {MOST_LEVELS:,}, such as {listed(sorted(self.levels)[:3])}"
        said = f"{self.before}{counted(self.count, self.noun)}{self.after}"
        return f"{said}{f' ({shown})' * bool(shown)}{self.ending}."


@dataclass(frozen=True)
class Remarks:
    """Every piece has the same `counts`, of which most are zero, and `tallies`."""

    notes: list[str] = field(default_factory=list)
    counts: list[Count] = field(default_factory=list)
    tallies: tuple[Any, ...] = ()  # for drift

    def __add__(self, other: "Remarks") -> "Remarks":
        notes = [*dict.fromkeys(self.notes + other.notes)][: MOST_NOTES + 1]
        pairs = zip(self.counts, other.counts, strict=True)
        counts = [mine + theirs for mine, theirs in pairs]
        return Remarks(notes, counts, add(self.tallies, other.tallies))

    def sentences(self) -> list[str]:
        more = ["There are more notes like these."] * (len(self.notes) > MOST_NOTES)
        counts = [str(each) for each in self.counts if each.count]
        return [*map(printable, [*self.notes[:MOST_NOTES], *more, *counts])]
