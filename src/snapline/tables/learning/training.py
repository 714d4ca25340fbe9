"""Encoded rows to learn from, wherever they lie, as sources for `snapline.models`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snapline import progress
from snapline.data import MemorySource, Rows, Source
from snapline.data.part_source import Contents, PartSource
from snapline.data.parts import LocalParts, Parts, same
from snapline.families import Family
from snapline.tables import limits
from snapline.tables.columns import Floats
from snapline.tables.learning.encoded import EncodedRows
from snapline.tables.learning.moments import TermMoments, Units
from snapline.tables.rows.examples import Examples

# Gives further arrays of `Rows`, by name.
Describe = Callable[[Examples], dict[str, Any]]


@dataclass(frozen=True)
class TrainingRows:
    """Rows in `pieces`, of which a `sample` is at hand. A held table is one piece.

    `totals` is the weight of each class, or of all rows. The next three fields spare
    passes: a few rows with the same sums of squares, what each piece holds, and
    whether to keep the encoded pieces. The terms `omitted` are given as zeros.
    """

    pieces: Parts[EncodedRows]
    sample: EncodedRows
    moments: TermMoments
    totals: Floats
    stand_in: Rows | None = None
    contents: list[Contents] | None = None
    keeps: bool = True
    omitted: tuple[int, ...] = ()

    @classmethod
    def of(cls, rows: EncodedRows) -> "TrainingRows":
        pieces = LocalParts([partial(same, rows)])
        return cls(pieces, rows, rows.moments(), rows.totals()[0])

    @cached_property
    def names(self) -> list[str]:
        return self.sample.coder.encoding.names()

    @property
    def has_intercept(self) -> bool:
        return self.sample.coder.encoding.has_intercept

    @cached_property
    def units(self) -> Units:
        units = Units.of(self.sample.features, self.moments)
        return units._replace(centre=units.centre * self.has_intercept)

    @property
    def spreads(self) -> Floats:
        return np.sqrt(self.moments.variance[:-1])

    @property
    def present(self) -> NDArray[np.intp] | None:
        """The classes that these rows have. A fold can lack a rare one."""
        return np.flatnonzero(self.totals) if len(self.totals) > 1 else None

    @property
    def family(self) -> Family:
        """That of the target, for the classes that are present."""
        family = self.sample.coder.target.family
        if family.is_relative or family.has_thresholds:
            return type(family)(len(np.flatnonzero(self.totals)))  # type: ignore[call-arg]
        return family

    def check(self) -> None:
        """Refuse rows that make no term, or whose squares float64 cannot hold."""
        if not self.names:
            raise ValueError(
                "No term is left to predict from once rare levels are pooled. "
                "--pool-below 1 keeps them."
            )
        largest = np.maximum(self.moments.high, -self.moments.low)
        is_usual = (largest > 1 / limits.MAGNITUDE) & (largest < limits.MAGNITUDE)
        if (is_odd := ~is_usual & (largest != 0)).any():
            name = [*self.names, self.sample.coder.target.column][is_odd.argmax()]
            raise ValueError(
                f"`{name}` reaches {largest[is_odd.argmax()]:.1e}, and the limits are "
                f"{1 / limits.MAGNITUDE} and {limits.MAGNITUDE}. Change its unit."
            )

    def source(self, scaled: bool = False, describe: Describe | None = None) -> Source:
        """Return the rows in the table's units, or `scaled` to those of the penalty."""
        change = self.units.apply if scaled else same
        if self.omitted:
            assert not scaled  # a penalty tells any terms apart
            scale = np.ones(len(self.names))
            scale[[*self.omitted]] = np.inf
            change = Units(np.zeros_like(scale), scale).apply
        if self.stand_in is not None and describe is None:
            return MemorySource.of(change(self.stand_in), self.names)
        parts = self.pieces.map(partial(_rows, self.present, change, describe))
        if len(parts) == 1:
            return MemorySource.of(parts[0], self.names)
        progress.report("preparing the rows")
        contents = None
        if self.contents and describe is None:
            contents = [
                c._replace(spare=c.spare and change(c.spare)) for c in self.contents
            ]
        parts = parts.keep() if self.keeps else parts
        source = PartSource(parts, self.names, contents=contents)
        if contents:
            ends = np.array([self.moments.low, self.moments.high])[:, :-1]
            source.ranges = (*change(Rows(ends, ends)).X,)
        return source

    @cached_property
    @np.errstate(divide="ignore")
    def is_degenerate(self) -> bool:
        """Whether no finite score fits the target: it is one class, or all zeros."""
        if self.present is not None:
            return len(self.present) == 1
        return not np.isfinite(self.family.link(self.sample.y.mean()))


def _rows(
    present: NDArray | None,
    change: Callable[[Rows], Rows],
    describe: Describe | None,
    piece: EncodedRows,
) -> Rows:
    rows = change(piece.rows(present))
    return rows._replace(**describe(piece.examples)) if describe else rows
