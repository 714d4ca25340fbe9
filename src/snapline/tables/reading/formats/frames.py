"""Open a pandas or Polars dataframe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from snapline.tables.reading.formats.cells import HEAD_ROWS, Header, Piece, Query, T
from snapline.tables.reading.formats.typed import stretches, typed_header, typed_query
from snapline.tables.reading.workspace import new_workspace

FRAME = "the dataframe"
_NESTED = np.ndarray, list, tuple, set, frozenset, dict


@dataclass(frozen=True, kw_only=True)
class FrameRows(Piece):
    """A pandas or Polars dataframe, or some of one."""

    frame: Any

    def _run(self, work: Callable[[Query], T]) -> T:
        frame, width = self.frame, self.frame.shape[1]
        if hasattr(frame, "set_axis"):
            frame = frame.set_axis([f"c{i}" for i in range(width)], axis=1)
            plain = {name: _plain(series) for name, series in frame.items()}
            frame = frame.assign(**{k: v for k, v in plain.items() if v is not None})
            numbers, texts = partial(_pandas_numbers, frame), partial(_texts, frame)
        else:  # the bare stream, or DuckDB would ask for pyarrow
            numbers, texts = partial(_arrow_numbers, frame), None
            frame = SimpleNamespace(__arrow_c_stream__=frame.__arrow_c_stream__)
        with new_workspace("The dataframe cannot be read") as workspace:
            query = typed_query(workspace, workspace.register(frame), width)
            return work(query._replace(numbers=numbers, texts=texts))


def _pandas_numbers(frame: Any, position: int) -> Any:
    return np.array(frame[f"c{position}"].to_numpy(float, na_value=np.nan))


def _texts(frame: Any, position: int) -> tuple[Any, list[str]]:
    codes, distinct = frame[f"c{position}"].factorize()
    return codes.astype(np.int32), distinct.tolist()


def _arrow_numbers(frame: Any, position: int) -> Any:
    if not hasattr(frame, "to_series"):  # a PyArrow table, not a Polars frame
        return np.array(frame.column(position).cast("float64", safe=False))
    return frame.to_series(position).cast(float).to_numpy(writable=True)


def open_frame(source: Any) -> tuple[Header, list[Piece]]:
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise ValueError(
            "Give a table as a path, a glob or a pandas, Polars or Dask dataframe, "
            f"not as `{type(source).__name__}`."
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
    header = top.run(lambda query: typed_header(FRAME, names, query))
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


def _is_nested(series: Any) -> bool:
    if series.dtype.kind != "O" or str(series.dtype).startswith(("str", "category")):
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
