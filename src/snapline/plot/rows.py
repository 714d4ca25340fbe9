"""Take a sample of the caller's rows, and read its columns and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mode
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from scipy import sparse

from snapline.plot import style
from snapline.plot.style import Limits

# Scores and curves use at most MAX_ROWS rows, of which MAX_POINTS are drawn as points.
MAX_ROWS = 50_000
MAX_POINTS = 2_000
MAX_COLUMNS = 2_500

Features = str | int | Sequence[str | int] | None


@dataclass
class Column:
    """A column on an axis. Dates are held as Matplotlib's day numbers."""

    index: int
    name: str
    values: np.ndarray
    is_date: bool = False

    def format_ticks(self, axis: Axis, count: int = 6) -> None:
        """Give an axis a few ticks that suit this column."""
        if self.is_date:
            locator = dates.AutoDateLocator(minticks=3, maxticks=count + 1)
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        else:
            axis.set_major_locator(style.FewTicks(count))


class PlottedRows:
    """All rows of X and y, or a seeded random sample that never reads the others."""

    def __init__(self, X: Any, y: Any = None, max_rows: int | None = MAX_ROWS) -> None:
        X = _indexable(X)
        if len(X.shape) not in (1, 2) or 0 in X.shape:
            raise ValueError(f"X needs rows and columns, but its shape is {X.shape}.")
        if max_rows is not None and max_rows < 1:
            raise ValueError(f"max_rows must be positive or None, not {max_rows}.")
        self.total = X.shape[0]
        self.count = min(self.total, max_rows or self.total)
        chosen = sample(self.total, self.count)
        X = _take(X, chosen)
        self.X = _as_table(X)
        # A pipeline that reads text takes it as a flat list.
        self._texts = np.asarray(X) if len(X.shape) == 1 and _is_text(X) else None
        self.y: Any = None
        self.target = "y"
        self.categorical: set[str] = set()  # columns of levels, even if numbered
        self.inputs: list[str] = []  # the columns that a table model reads
        self.bounds: dict[str, Limits] = {}  # beyond which it may have no answer
        self.unusable = 0
        if y is not None:
            y = _indexable(y)
            if y.shape[:1] != (self.total,):
                raise ValueError(f"X has {self.total} rows but y has shape {y.shape}.")
            self.target = (_own_names(_as_table(y[:1])) or ["y"])[0]
            y = _take(y, chosen)
            self.y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        self.names = _own_names(self.X) or default_names(self.X.shape[1])

    @property
    def native(self) -> Any:
        """The rows, in the kind of table that the caller gave."""
        if self._texts is not None:
            return self._texts
        return self.X.to_native() if self.is_frame else self.X

    @property
    def is_frame(self) -> bool:
        """Whether the columns have names of their own."""
        return isinstance(self.X, nw.DataFrame)

    def only(self, wanted: np.ndarray) -> Any:
        """Return the marked rows, in the kind of table that the caller gave."""
        if wanted.all():
            return self.native
        table = self.X[np.flatnonzero(wanted)]
        return table.to_native() if self.is_frame else table

    def narrow(self, usable: np.ndarray) -> None:
        """Drop the rows that are not marked, and count them for `sample_note`."""
        if not usable.any():
            raise ValueError("No row of X has a value in every column of the model.")
        if lost := int(np.count_nonzero(~usable)):
            self.X = self.X[np.flatnonzero(usable)]
            self.y = None if self.y is None else self.y[usable]
            self.unusable, self.count, self.total = (
                lost,
                self.count - lost,
                self.total - lost,
            )

    def keep(self, indices: Sequence[int]) -> None:
        """Drop all other columns."""
        self.X = self.X[:, list(indices)]
        self.names = [self.names[index] for index in indices]

    def find(self, features: Features, counts: Sequence[int]) -> list[int]:
        """Locate the chosen columns, whose number must be among `counts`."""
        if features is None and len(self.names) in counts:
            return list(range(len(self.names)))
        wanted = " or ".join(map(str, counts)) + " column" + "s" * (counts[-1] > 1)
        if features is None:
            problem = f"This plot shows {wanted}, but X has {len(self.names)}."
            if len(self.names) > counts[-1]:
                example = self.names[: counts[-1]]
                problem += f" Choose with features=, such as features={example}."
            raise ValueError(problem)
        indices = find_features(self.names, features)
        if len(indices) not in counts or len(set(indices)) < len(indices):
            raise ValueError(f"features= must name {wanted}, each once: {features!r}.")
        return indices

    def column(self, index: int) -> Column:
        """Read a column of numbers or dates. Missing values become NaN."""
        name, values = self.names[index], self._raw(index)
        if values.dtype.kind == "M":
            return Column(index, name, dates.date2num(values), is_date=True)
        try:
            numbers = values.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"Column {name!r} cannot go on an axis: {error}. "
                "Choose columns of numbers or dates with features=."
            ) from None
        return Column(index, name, numbers)

    def numeric_target(self) -> np.ndarray:
        """Read y as one column of numbers."""
        if self.y is None or self.y.size != self.count:
            shape = getattr(self.y, "shape", None)
            raise ValueError(f"This plot needs one column in y; its shape is {shape}.")
        try:
            return self.y.astype(float).ravel()
        except (TypeError, ValueError) as error:
            raise ValueError(f"This plot needs numbers in y: {error}.") from None

    def varying(self, columns: Sequence[Column], points: np.ndarray) -> Any:
        """Make rows that run over `points` in `columns` and are typical elsewhere."""
        table = self._typical[np.zeros(len(points), dtype=int)]
        for column, values in zip(columns, points.T, strict=True):
            if column.is_date:
                microseconds = (values * 86_400e6).astype("timedelta64[us]")
                values = np.datetime64(dates.get_epoch()) + microseconds
            if self.is_frame:
                name = table.columns[column.index]
                new = nw.new_series(name, values, backend=table.implementation)
                if zone := getattr(table.schema[name], "time_zone", None):
                    new = new.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
                table = table.with_columns(new)
            else:
                table = table.astype(values.dtype) if column.is_date else table
                table[:, column.index] = values
        return table.to_native() if self.is_frame else table

    def within_bounds(self, column: Column, limits: Limits) -> Limits:
        """Narrow a default view to where the model can predict."""
        low, high = self.bounds.get(column.name, limits)
        return max(low, limits[0]), min(high, limits[1])

    def held_note(self, columns: Sequence[Column]) -> str:
        """Say what `varying` does with the columns that are not shown."""
        is_slice = len(self.names) > len(columns)
        return "A slice: the other columns are held at typical values" * is_slice

    def point_notes(self, finite: np.ndarray, drawn: int | None) -> list[str]:
        """Say how many rows have no place on the axes, and how many are drawn."""
        missing = int(np.count_nonzero(~finite))
        lost = f"Rows left out for a missing or infinite value: {missing:,}"
        return [lost * bool(missing), self.sample_note(drawn and drawn + missing)]

    def sample_note(self, drawn: int | None = None) -> str:
        """Say how many rows were used, and how many drawn, unless that is all."""
        drawn = self.count if drawn is None else drawn
        if drawn == self.total:
            return f"Incomplete rows left out: {self.unusable:,}" * bool(self.unusable)
        text = f"Showing a sample of {drawn:,} of {self.total:,} rows"
        return text + f" ({self.count:,} used)" * (drawn < self.count < self.total)

    @cached_property
    def _typical(self) -> Any:
        """One row of medians, with the commonest value in columns of other kinds."""
        if len(self.names) > MAX_COLUMNS:
            raise ValueError(
                f"A model can be sliced on at most {MAX_COLUMNS:,} columns, and X has "
                f"{len(self.names):,}. Draw it with coefficients, confusion or roc."
            )
        some = self.X[sample(self.count)]
        if sparse.issparse(some):
            some = some.toarray()
        if not self.is_frame:
            if some.dtype.kind in "biuf":
                return np.array([_median(values) for values in some.T], float)[None]
            return np.array([mode(values.tolist()) for values in some.T], object)[None]
        return some[:1].with_columns(
            nw.lit(_median(series.to_numpy())).alias(series.name)
            if series.dtype.is_numeric() and series.name not in self.categorical
            else series.drop_nulls().mode().sort()[:1]
            for series in some.iter_columns()
            if series.count()
        )

    def _raw(self, index: int) -> np.ndarray:
        if self.is_frame:
            series = self.X[:, index]
            return (
                series.cast(nw.Float64) if series.dtype.is_numeric() else series
            ).to_numpy()
        values = self.X[:, [index]]
        return (values.toarray() if sparse.issparse(values) else values).ravel()


def sample(total: int, count: int = MAX_POINTS) -> Any:
    """Index `count` of `total` rows, the same ones each time."""
    if total <= count:
        return slice(None)
    rng = np.random.default_rng(0)
    return np.sort(rng.choice(total, count, replace=False, shuffle=False))


def default_names(count: int) -> list[str]:
    """Name the columns of an array as scikit-learn does."""
    return ["x"] if count == 1 else [f"x{index}" for index in range(count)]


def find_features(names: Sequence[str], features: Features) -> list[int]:
    """Return the positions of features given by name or by position."""
    indices = []
    for feature in np.atleast_1d(np.array(features, dtype=object)):
        if feature in names:
            indices.append(names.index(feature))
        elif isinstance(feature, int | np.integer) and 0 <= feature < len(names):
            indices.append(int(feature))
        else:
            known = ", ".join(names[:12]) + ", …" * (len(names) > 12)
            raise ValueError(f"features= has {feature!r}, but the columns are {known}.")
    return indices


def placed(columns: Sequence[Column]) -> np.ndarray:
    """Mark the rows that have a finite value in every column."""
    finite = np.logical_and.reduce([np.isfinite(c.values) for c in columns])
    if not finite.any():
        names = " and ".join(repr(column.name) for column in columns)
        raise ValueError(f"No row has a finite value in {names}.")
    return finite


def frame(
    ax: Axes, columns: Sequence[Column], limits: Sequence[Limits], title: str = ""
) -> None:
    """Set the limits, ticks and names of axes that show columns."""
    ax.set_xlim(limits[0])
    ax.set_ylim(limits[1])
    for column, axis in zip(columns, (ax.xaxis, ax.yaxis), strict=False):
        column.format_ticks(axis)
    names = [style.shorten(column.name, 56) for column in columns]
    style.label(ax, names[0], "".join(names[1:]), title)


def _indexable(data: Any) -> Any:
    if sparse.issparse(data):
        return data.tocsr()
    data = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(data, nw.DataFrame | nw.Series):
        return data
    # NumPy's own text type would pad every entry to the longest.
    return np.asarray(
        data, object if isinstance(data, list) and _is_text(data) else None
    )


def _is_text(data: Any) -> bool:
    return any(isinstance(value, str) for value in data[:1])


def _take(data: Any, chosen: Any) -> Any:
    if isinstance(chosen, slice):
        return data
    # On a C array, `take` is several times quicker; on others it would copy them whole.
    is_plain = isinstance(data, np.ndarray) and data.flags.c_contiguous
    return data.take(chosen, axis=0) if is_plain else data[chosen]


def _as_table(data: Any) -> Any:
    if isinstance(data, nw.Series):
        if isinstance(data.name, str) and data.name:
            return data.to_frame()
        data = data.to_numpy()
    if isinstance(data, nw.DataFrame) and not _own_names(data):
        return data.to_numpy()
    return data[:, None] if len(data.shape) == 1 else data


def _own_names(table: Any) -> list[str]:
    if isinstance(table, nw.DataFrame) and all(
        isinstance(name, str) for name in table.columns
    ):
        return list(table.columns)
    return []


def _median(values: np.ndarray) -> float:
    values = values.astype(float)
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else np.nan
