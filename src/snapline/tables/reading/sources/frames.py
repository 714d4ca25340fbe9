"""Open a pandas or Polars dataframe, or an Arrow table."""

from collections.abc import Callable, Mapping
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
    stretches,
)
from snapline.tables.reading.values.cells import EXACT, Cells, Plan
from snapline.tables.reading.workspace import Query, new_workspace

FRAME = "the dataframe"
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
        if is_pandas:
            values = series.to_native().to_numpy(float, na_value=np.nan, copy=True)
        else:
            values = np.array(series.to_numpy(), float)
        limit = EXACT if dtype.is_integer() else np.inf
        is_exact = np.fmax.reduce(abs(values), initial=0) < limit
        return Cells("double", values) if is_exact else None
    is_zoned = getattr(dtype, "time_zone", None) is not None
    if is_zoned and plan.is_local and plan.kind in (None, "date"):
        clock = series.dt.replace_time_zone(None).to_numpy()
        return Cells("timestamp", np.array(clock, "M8[us]"))
    is_text = is_pandas and _is_text(series.to_native())
    if is_text and (dtype == nw.Categorical or not plan.cast("varchar")):
        codes, distinct = series.to_native().factorize()
        spellings = [*map(str, distinct.tolist())]
        return Cells("varchar").spelled(spellings, codes.astype(np.int32))
    return None


def open_frame(source: Any) -> Opened:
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
    top = frame_rows(frame[:HEAD_ROWS].to_native())
    header = top.run(lambda query: Header.of(FRAME, names, query))
    if frame.implementation.is_pandas():  # DuckDB is given such cells as text
        for i, (_, series) in enumerate(frame.to_native().items()):
            if _is_nested(series):
                header.types[i] = "list"
    return header, [
        frame_rows(frame[first : first + count].to_native())
        for first, count in stretches([len(frame)], header.rows_in_piece())
    ]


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
