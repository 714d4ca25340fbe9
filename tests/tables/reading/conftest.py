import numpy as np
import pytest

from snapline.tables.reading import ReadOptions, read_table
from snapline.tables.reading.sources.piece import Header


@pytest.fixture(params=["whole", "in pieces"])
def read(tmp_path, request, monkeypatch):
    """Read text or bytes as a file. Other keywords are `ReadOptions`."""

    def read(content, name="t.csv", *, text=(), drop=(), like=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if request.param == "in pieces":  # about four, however few the rows
            rows = max(1, path.read_bytes().count(b"\n") // 4)
            monkeypatch.setattr(Header, "rows_in_piece", lambda _: rows)
        return read_table(path, ReadOptions(**options), text=text, drop=drop, like=like)

    return read


@pytest.fixture
def plain():
    """Turn a table into lists by name, with None where missing and dates as text."""

    def cells(column):
        if column.kind == "text":
            return np.array([*column.levels, None], object)[column.codes].tolist()
        values = column.values
        shown = (
            np.datetime_as_string(values, "auto") if column.kind == "date" else values
        )
        return [
            None if gap else v
            for v, gap in zip(shown.tolist(), np.isnan(values), strict=True)
        ]

    return lambda table: {name: cells(column) for name, column in table.columns.items()}
