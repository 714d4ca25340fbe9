"""Open a pandas or Polars dataframe, or an Arrow table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from snapline.tables.reading.sources.piece import (
    HEAD_ROWS,
    Fetched,
    Header,
    Opened,
    Piece,
    T,
    column_names,
    stretches,
)
from snapline.tables.reading.values.cells import EXACT, Cells, Plan
from snapline.tables.reading.workspace import Query, new_workspace
from snapline.tables.words import tidy

FRAME = "the dataframe"
_PLAIN = {"float64": "double", "int64": "bigint", "str": "varchar"}  # in DuckDB
_NESTED = np.ndarray, list, tuple, set, frozenset, dict


@dataclass(frozen=True, kw_only=True)
class FrameRows(Piece):
    """A dataframe, or some of one."""

    frame: Any

    def fetch(self, plans: Mapping[int, Plan]) -> Fetched:
        """Take from the frame what it gives more quickly than DuckDB would."""
        import narwhals as nw

        series = [*nw.from_native(self._renamed(), eager_only=True).iter_columns()]
        own = {i: c for i in plans if (c := _own_cells(series[i], plans[i]))}
        if rest := {i: plan for i, plan in plans.items() if i not in own}:
            own |= super().fetch(rest)[1]
        return len(self.frame), own, frozenset()

    def _renamed(self) -> Any:
        """Number pandas's columns, whose names may be anything."""
        names = [f"c{i}" for i in range(self.frame.shape[1])]
        is_pandas = hasattr(self.frame, "set_axis")
        return self.frame.set_axis(names, axis=1) if is_pandas else self.frame

    def _run(self, work: Callable[[Query], T]) -> T:
        frame, width = self._renamed(), self.frame.shape[1]
        if hasattr(frame, "set_axis"):
            plain = {name: _plain(series) for name, series in frame.items()}
            frame = frame.assign(**{k: v for k, v in plain.items() if v is not None})
        else:  # the bare stream, or DuckDB would ask for pyarrow
            frame = SimpleNamespace(__arrow_c_stream__=frame.__arrow_c_stream__)
        with new_workspace("The dataframe cannot be read") as workspace:
            return work(Query.of(workspace, workspace.register(frame), width))


def _own_cells(series: Any, plan: Plan) -> Cells | None:
    import narwhals as nw

    dtype, is_pandas = series.dtype, series.implementation.is_pandas()
    if (dtype.is_float() or dtype.is_integer()) and plan.kind != "text":
        native = series.to_native()
        is_masked = is_pandas and not isinstance(native.dtype, np.dtype)
        values = (
            native.to_numpy(float, na_value=np.nan) if is_masked else series.to_numpy()
        )
        # The frame's own numbers serve, unless some are to be blanked.
        values = np.array(values, float, order="C", copy=bool(plan.missing) or None)
        ends = np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)
        is_exact = max(ends) < (EXACT if dtype.is_integer() else np.inf)
        return Cells("double", values) if is_exact else None
    is_zoned = getattr(dtype, "time_zone", None) is not None
    if is_zoned and plan.is_local and plan.kind in (None, "date"):
        clock = series.dt.replace_time_zone(None).to_numpy()
        return Cells("timestamp", np.array(clock, "M8[us]"))
    # Whole numbers come this far if they were asked for as text.
    is_text = is_pandas and (_is_text(series.to_native()) or dtype.is_integer())
    if is_text and (dtype == nw.Categorical or not plan.cast("varchar")):
        codes, distinct = series.to_native().factorize()
        cells = Cells("bigint" if dtype.is_integer() else "varchar")
        return cells.spelled([*map(str, distinct.tolist())], codes.astype(np.int32))
    return None


def open_frame(source: Any, in_pieces: bool = True) -> Opened:
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise ValueError(
            "Give a table as a path, a glob, a pandas, Polars or Dask dataframe, an "
            f"Arrow table or a DuckDB relation, not as `{type(source).__name__}`."
        )
    if not (names := [str(name) for name in frame.columns]):
        raise ValueError("The dataframe has no columns.")
    if frame.implementation.is_polars():  # DuckDB cannot take its type for no values
        native = frame.to_native()
        nulls = {
            name: str for name, kind in native.schema.items() if str(kind) == "Null"
        }
        frame = nw.from_native(native.cast(nulls) if nulls else native, eager_only=True)
    header = _header(frame, names)
    size = header.rows_in_piece() if in_pieces else len(frame) + 1
    return header, [
        frame_rows(frame[first : first + count].to_native())
        for first, count in stretches([len(frame)], size)
    ]


def _header(frame: Any, names: list[str]) -> Header:
    """DuckDB takes longer to describe a frame than a small fit takes."""
    native, is_pandas = frame.to_native(), frame.implementation.is_pandas()
    if is_pandas and _PLAIN.keys() >= {*(dtypes := [*map(str, native.dtypes)])}:
        head: list[Sequence[str]] = [()] * len(names)
        for i in (i for i, dtype in enumerate(dtypes) if dtype == "str"):
            head[i] = [*map(tidy, native.iloc[:HEAD_ROWS, i].to_numpy(na_value=""))]
        types = [_PLAIN[dtype] for dtype in dtypes]
        return Header(FRAME, column_names(names, FRAME), head, types)
    top = frame_rows(frame[:HEAD_ROWS].to_native())
    header = top.run(lambda query: Header.of(FRAME, names, query))
    if is_pandas:  # DuckDB is given such cells as text
        for i, (_, series) in enumerate(native.items()):
            if _is_nested(series):
                header.types[i] = "list"
    return header


def frame_rows(frame: Any) -> Piece:
    return FrameRows(name=FRAME, frame=frame)


def _is_text(series: Any) -> bool:
    return str(series.dtype).startswith(("str", "category"))


def _is_nested(series: Any) -> bool:
    if series.dtype.kind != "O" or _is_text(series):
        return False
    return any(issubclass(kind, _NESTED) for kind in set(map(type, series.to_numpy())))


def _plain(series: Any) -> Any:
    """Convert a pandas type that DuckDB refuses or guesses from a sample, or None."""
    dtype = str(series.dtype)
    if dtype == "category":
        return series.cat.rename_categories(str).cat.as_unordered()
    if dtype.startswith("period"):
        return series.dt.to_timestamp()
    if dtype.startswith(("Sparse[float", "Sparse[int", "float16")):
        return series.astype(object).astype("float64")
    if series.dtype.kind in "Oc" and not dtype.startswith("str"):
        return series.astype("string")
    return None
