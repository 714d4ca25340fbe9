"""The same rows mean the same from any source, or a message says why they may not."""

import re
from datetime import datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

HOURS = np.random.default_rng(0).permutation(np.arange(1, 47) / 2)
NOISE = np.random.default_rng(1).normal(0, 1e-4, len(HOURS))
Y = 2 + 3 * HOURS + NOISE
SPANS = [timedelta(hours=2 * hours) for hours in HOURS]
TIMES = [(datetime(2024, 1, 1) + timedelta(hours=hours)).time() for hours in HOURS]


def fit(data, **options):
    return sl.fit(data, "y", penalty="none", **options)


def from_duckdb(columns, path):
    duckdb.from_arrow(pa.table(columns)).write_parquet(str(path))


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda c: pd.DataFrame(c).assign(x=pd.Series(c["x"], dtype="O")),
    "pandas arrow": lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
}
WRITERS = {
    "pandas.parquet": lambda c, path: pd.DataFrame(c).to_parquet(path),
    "polars.parquet": lambda c, path: pl.DataFrame(c).write_parquet(path),
    "duckdb.parquet": from_duckdb,
    "pandas.xlsx": lambda c, path: pd.DataFrame(c).to_excel(path, index=False),
    "polars.xlsx": lambda c, path: pl.DataFrame(c).write_excel(path),
    "pandas.csv": lambda c, path: pd.DataFrame(c).to_csv(path, index=False),
}


@pytest.fixture
def source(tmp_path):
    def source(name, **columns):
        if name in FRAMES:
            return FRAMES[name](columns)
        WRITERS[name](columns, tmp_path / name)
        return tmp_path / name

    return source


@pytest.mark.parametrize("trained_on", [*FRAMES, *WRITERS])
@pytest.mark.parametrize(
    ("x", "slope"), [(SPANS, 36), (TIMES, 72)], ids=["span", "time"]
)
def test_durations_and_times_are_days_in_every_source(
    source, tmp_path, trained_on, x, slope
):
    fit(source(trained_on, x=x, y=Y)).save(tmp_path / "model.json")
    model = sl.load(tmp_path / "model.json")
    assert_allclose(model.coef, [[slope]], rtol=1e-4)
    for name in (*FRAMES, *WRITERS):
        found = model.predict(source(name, x=x[:3]))
        assert_allclose(found, Y[:3], atol=1e-3, err_msg=name)


@pytest.mark.parametrize("name", [*FRAMES, "pandas.parquet", "pandas.csv"])
def test_negative_and_missing_durations(source, name):
    hours = HOURS - 12
    model = fit(source(name, x=[timedelta(hours=h) for h in hours], y=Y))
    with pytest.warns(UserWarning, match="1 missing value"):
        found = model.predict(source(name, x=[timedelta(hours=-6), None], y=[0, 0]))
    assert_allclose(found, 2 + 3 * np.array([6, np.median(HOURS)]), atol=1e-3)


def test_parquet_files_in_several_units_and_orders_are_one_table(tmp_path):
    for i, unit in enumerate(["s", "ms", "us", "ns"]):
        columns = {"y": Y[i::4], "tags": [{"a": [1]}] * len(Y[i::4])}
        columns["x"] = pa.array(SPANS[i::4], pa.duration(unit))
        table = pa.table(dict(sorted(columns.items(), reverse=bool(i % 2))))
        pq.write_table(table, tmp_path / f"{unit}.parquet", row_group_size=5)
    assert_allclose(fit(tmp_path, drop="tags").coef, [[36]], rtol=1e-4)


def test_a_damaged_arrow_schema_is_refused(tmp_path):
    duckdb.sql(
        f"COPY (SELECT 1 AS x, 2 AS y) TO '{tmp_path}/t.parquet' "
        "(KV_METADATA {'ARROW:schema': 'AAAAAAAA'})"
    )
    with pytest.raises(ValueError, match=r"t\.parquet is damaged.*Arrow schema"):
        fit(tmp_path / "t.parquet")


def test_a_duration_can_be_the_target(source):
    model = fit(source("pandas.parquet", x=HOURS, y=SPANS))
    assert_allclose(model.coef, [[1 / 12]])
    for name in ("polars.parquet", "pandas"):
        assert model.evaluate(source(name, x=HOURS, y=SPANS))["scores"]["rmse"] < 1e-9


def test_durations_can_be_levels(source):
    days = np.arange(len(Y)) % 3
    x = [timedelta(days=int(day)) for day in days]
    model = fit(source("pandas.parquet", x=x, y=days**2 + NOISE), categorical="x")
    for name in ("polars.parquet", "polars"):
        assert_allclose(model.predict(source(name, x=x[:3])), [0, 1, 4], atol=1e-3)


def test_written_predictions_can_be_scored_again(source, tmp_path):
    model, out = fit(source("pandas", x=SPANS, y=Y)), tmp_path / "out.parquet"
    model.write_predictions(source("pandas.parquet", x=SPANS), out)
    assert_allclose(pl.read_parquet(out)["x"], HOURS / 12)
    assert_allclose(model.predict(out), Y, atol=1e-3)


def test_a_model_of_a_parquet_durations_stored_counts_keeps_to_them(source):
    """This is what older model files hold."""
    model = fit(source("polars.parquet", x=(HOURS * 7200e6).astype(int), y=Y))
    assert_allclose(model.predict(source("polars.parquet", x=SPANS)), Y, atol=1e-3)
    with (
        pytest.warns(sl.DriftWarning),
        pytest.warns(UserWarning, match="`x` .* holds durations.* fit it again"),
    ):
        model.predict(source("polars", x=SPANS))


def test_a_model_of_plain_days_takes_durations(source):
    model = fit(source("polars.parquet", x=HOURS / 12, y=Y))
    assert_allclose(model.predict(source("polars.parquet", x=SPANS)), Y, atol=1e-3)


def test_times_of_day_can_name_columns(source):
    path = source("pandas.csv", **{"06:00:00": HOURS, "12:00:00": NOISE, "y": Y})
    assert fit(path).term_names == ["06:00:00", "12:00:00"]


@pytest.mark.parametrize(
    "name", [*FRAMES, "pandas.parquet", "polars.parquet", "duckdb.parquet"]
)
@pytest.mark.parametrize(
    "cell", [np.array, list, tuple, lambda pair: dict(zip("ab", pair, strict=True))]
)
def test_a_column_of_arrays_is_refused(source, name, cell):
    x = [cell([hours, 1.0]) for hours in HOURS]
    data = source(name, x=x, hours=HOURS, y=Y)
    with pytest.raises(ValueError, match=r"`x` of .* holds lists or records.*`drop`"):
        fit(data)
    assert_allclose(fit(data, drop="x").coef, [[3]], rtol=1e-4)


def test_an_array_is_found_below_many_missing_values():
    frame = pd.DataFrame({"x": [None] * 999 + [np.ones(2)], "y": np.arange(1000)})
    with pytest.raises(ValueError, match=r"`x` of .* holds lists"):
        fit(frame)


PERCENTAGES = [f"{hours}%" for hours in HOURS]


@pytest.mark.parametrize("name", ["pandas", "pandas.csv", "polars.parquet"])
@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (HOURS, ["12%", "15%"], "percent signs.*0.12 or 12"),
        (PERCENTAGES, [12, 15], "as large as 15.*Add the percent signs"),
        ([f"{hours / 50}%" for hours in HOURS], [0.2, 0.4], "Add the percent signs"),
    ],
)
def test_a_percent_sign_on_one_side_is_refused(source, name, trained, new, message):
    model = fit(source(name, x=trained, y=Y))
    with pytest.raises(ValueError, match=f"Column `x` .*{message}"):
        model.predict(source(name, x=new))


def test_percentages_and_fractions_stand_for_each_other(source):
    model = fit(source("pandas", x=PERCENTAGES, y=Y))
    for new in (["12%", "0"], [0.12, 0]):
        assert_allclose(model.predict(source("pandas", x=new)), [38, 2], atol=1e-3)
    with pytest.warns(UserWarning, match="as large as 0.3.*read as fractions"):
        assert_allclose(model.predict(source("pandas", x=[0.3])), 92, atol=1e-3)
    model = fit(source("pandas", x=HOURS / 100, y=Y))
    with pytest.warns(UserWarning, match="percent signs.*read as fractions"):
        assert_allclose(model.predict(source("pandas", x=["12%"])), 38, atol=1e-3)


def test_a_targets_percent_sign_is_checked(source):
    plain, signed = (source("pandas", x=Y, y=y) for y in (HOURS, PERCENTAGES))
    with pytest.warns(UserWarning, match="`y` .* has percent signs"):
        fit(plain).evaluate(signed)
    with pytest.raises(ValueError, match=r"`y` .* has plain numbers"):
        fit(signed).evaluate(plain)


SLOPES = np.array([1, 10, 100])


@pytest.fixture
def libsvm(tmp_path):
    def write(X, first):
        lines = (
            f"{row @ SLOPES} "
            + " ".join(f"{j}:{value}" for j, value in enumerate(row, first) if value)
            for row in np.array(X)
        )
        (path := tmp_path / "rows.svm").write_text("\n".join(lines))
        return path

    return write


def libsvm_model(libsvm, first):
    X = np.random.default_rng(0).normal(size=(50, 3))
    return sl.fit(libsvm(X, first), penalty="none")


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_rows_that_count_otherwise_need_their_first_index(libsvm, first):
    model = libsvm_model(libsvm, first)
    assert_allclose(model.predict(libsvm([[1, 1, 1]], first)), 111)
    other = libsvm([[1, 1, 1]], 1 - first)
    with pytest.raises(ValueError, match=f"feature 0 .*first_index={1 - first}"):
        model.predict(other)
    assert_allclose(model.predict(other, first_index=1 - first), 111)


def test_libsvm_rows_with_two_readings_are_read_as_in_training(libsvm):
    model, path = libsvm_model(libsvm, 0), libsvm([[0, 1, 0]], 0)
    with pytest.warns(UserWarning, match="first_index=1 .* first_index=0"):
        assert_allclose(model.predict(path), 10)
    assert_allclose(model.predict(path, first_index=0), 10)
    assert_allclose(model.predict(path, first_index=1), 1)


def test_the_first_index_on_the_command_line(libsvm, tmp_path):
    libsvm_model(libsvm, 0).save(model := tmp_path / "model.json")
    out = tmp_path / "out.csv"
    command = [*map(str, ["predict", model, libsvm([[1, 1, 1]], 1), "--out", out])]
    for option, message in ([], "--first-index 1"), (["--first-index=2"], "0 or 1"):
        result = CliRunner().invoke(app, command + option)
        assert result.exit_code == 2
        assert re.search(message, result.stderr)
    assert CliRunner().invoke(app, [*command, "--first-index", "1"]).exit_code == 0
    assert_allclose(pd.read_csv(out)["prediction"], 111)


def test_a_table_has_no_first_index(source):
    with pytest.raises(ValueError, match="`first_index` is for LIBSVM"):
        fit(source("pandas", x=HOURS, y=Y), first_index=0)


def test_lines_that_get_no_prediction_are_named(tmp_path):
    model = sl.fit(pd.DataFrame({"x": np.arange(20) / 2, "y": np.arange(20) % 7}), "y")
    (path := tmp_path / "new.csv").write_text("x,z\n1.5,a\n2.5,b\n\nSource: us\n")
    with pytest.warns(UserWarning, match="1 line below the table, starting `Source"):
        assert len(model.predict(path)) == 2
