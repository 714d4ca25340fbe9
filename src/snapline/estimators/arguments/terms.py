"""The terms of a dataframe with categorical columns: one for each number or level."""

import warnings
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal, Self

import msgspec
import numpy as np

from snapline.arrays import Array, Matrix
from snapline.data import cluster, storage
from snapline.data.level_codes import LevelCodes, recoded
from snapline.errors import callers_level, counted, name_columns
from snapline.estimators.arguments import categorical, inputs
from snapline.estimators.arguments.categorical import Name


class Levels(msgspec.Struct, frozen=True):
    """The levels of the column at a `position` in X. Its `coding` is one of:

    - "penalised": each level has a term, and an unseen one has a coefficient of 0.
    - "reference": the first level has no term, and the others are measured from it.
    - "full": each level has a term, in place of an intercept.
    """

    position: int
    names: list[Name]
    coding: Literal["penalised", "reference", "full"]

    @property
    def with_terms(self) -> list[Name]:
        return self.names[self.coding == "reference" :]


class Terms(Sequence[str]):
    """A name for each column of the matrix that X stands for, as `region=north`.

    `columns` are those of X. Unless it `is_named`, they are x0, x1 and so on.
    """

    def __init__(
        self, n_columns: int, labels: Sequence[str] | None, levels: list[Levels]
    ) -> None:
        self.is_named = labels is not None
        self.columns = [f"x{j}" for j in range(n_columns)] if labels is None else labels
        self.levels = sorted(levels, key=lambda each: each.position)
        names = [[column] for column in self.columns]
        for each in self.levels:
            column = self.columns[each.position]
            names[each.position] = [f"{column}={_shown(n)}" for n in each.with_terms]
        self.counts = [*map(len, names)]
        self._names = [name for own in names for name in own]

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, position: Any) -> Any:
        return self._names[position]

    @property
    def references(self) -> list[str]:
        """The names that the reference levels would have as terms."""
        return [
            f"{self.columns[each.position]}={_shown(each.names[0])}"
            for each in self.levels
            if each.coding == "reference"
        ]

    @classmethod
    def learn(
        cls, X: Any, found: list[int], is_penalised: Array, has_intercept: bool
    ) -> tuple[Matrix, Self]:
        """Return the matrix and terms of a frame with categorical columns at `found`.

        A level that does not occur has no term.
        """
        if cluster.is_dask(X):
            categorical.refuse(X, "a fit on Dask")
        columns, labels = _columns_of(X, name_by_position=False)
        factors, levels = [categorical.factorise(columns[j]) for j in found], []
        for j, (codes, names) in zip(found, factors, strict=True):
            occurs = np.zeros(len(names), bool)
            occurs[codes] = True
            names = [*dict.fromkeys(names[k] for k in np.flatnonzero(occurs))]
            coding: Any = "reference" if has_intercept else "full"
            levels.append(Levels(j, names, "penalised" if is_penalised[j] else coding))
            has_intercept |= not is_penalised[j]
        terms = cls(len(columns), labels, levels)
        if not terms:
            raise ValueError(
                f"{name_columns(found, terms.columns)} must have a second level, since "
                "without a penalty the first has no term, and X has no other column."
            )
        return terms._matrix(columns, factors), terms

    def read(self, model: Any, X: Any) -> Matrix:
        """Return the matrix of new rows, whose levels are matched by name."""
        columns, labels = _columns_of(X, name_by_position=True)
        inputs.require_columns(model, len(self.columns), len(columns), labels)
        factors = [
            categorical.factorise(columns[each.position]) for each in self.levels
        ]
        for each, (codes, names) in zip(self.levels, factors, strict=True):
            self._check_for_unseen(each, codes, names)
        return self._matrix(columns, factors)

    def _matrix(
        self, columns: list[Any], factors: list[tuple[Array, list[Name]]]
    ) -> Matrix:
        n_rows, ends = len(columns[0]), [0, *accumulate(self.counts)]
        spans, recodings = [], []
        for levels, (given, names) in zip(self.levels, factors, strict=True):
            start, stop = ends[levels.position : levels.position + 2]
            term = dict(zip(levels.with_terms, range(start, stop), strict=True))
            if term:
                spans.append(slice(start, stop))
                recodings.append((given, np.array([term.get(n, -1) for n in names])))
        codes = recoded(n_rows, len(self), recodings)
        skipped = {each.position for each in self.levels}
        numeric = [
            inputs.as_numbers(column, self.columns[j])
            for j, column in enumerate(columns)
            if j not in skipped
        ]
        numbers = storage.Columns(numeric) if numeric else np.empty((n_rows, 0))
        matrix = LevelCodes(numbers, codes, spans)
        is_small = n_rows * len(self) <= storage.BLOCK_ENTRIES
        return matrix.toarray() if is_small else matrix

    def _check_for_unseen(
        self, levels: Levels, codes: Array, names: list[Name]
    ) -> None:
        known = {*levels.names}
        is_unseen = np.array([name not in known for name in names])[codes]
        if not is_unseen.any():
            return
        row, column = is_unseen.argmax(), self.columns[levels.position]
        finding = (
            f"`{column}` has {counted(is_unseen.sum(), 'row')} of levels that the fit "
            f"did not see, from `{_shown(names[codes[row]])}` in row {row}"
        )
        if levels.coding != "penalised":
            raise ValueError(
                f"{finding}. Without a penalty such a level has no estimate. Recode or "
                "drop those rows, or fit with a penalty."
            )
        message = f"{finding}. Such a level adds 0 to the score."
        warnings.warn(message, stacklevel=callers_level())


def _shown(name: Name) -> str:
    return "(missing)" if name is None else name


def _columns_of(X: Any, name_by_position: bool) -> tuple[list[Any], Any]:
    """Return the columns of a frame or of rows of any values, and any names."""
    import narwhals

    if cluster.is_dask(X):
        raise ValueError(
            "A model with categorical columns needs X in memory, not in Dask. Call it "
            "through map_partitions, or pass X.compute()."
        )
    frame = narwhals.from_native(X, eager_only=True, pass_through=True)
    is_frame = isinstance(frame, narwhals.DataFrame)
    table: Any = frame if is_frame else np.asarray(X, object)
    if len(table.shape) != 2 or not len(table):
        raise ValueError(
            "X must be a dataframe, or rows that hold a number or a level for each "
            f"column, with at least 1 row. Got {type(X).__name__} of shape "
            f"{np.shape(X)}."
        )
    if not is_frame:
        return [*table.T], None
    return [*table.iter_columns()], inputs.names_of(table.columns, name_by_position)
