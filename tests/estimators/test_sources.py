"""Every source of rows gives the answer that the same rows give in memory."""

import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import snapline as sl
from snapline.data.part_source import PartSource
from snapline.objective import design

N, P = 6000, 6
UNEVEN = (1, 0, 2500, 40, 0, 3359, 100)


def problem(kind):
    """Rows in mixed units, sorted by the target. The last class is in the last rows."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(N, P))
    y = Z @ [1, -2, 0.5, 0, 0, 1] + 2 * rng.normal(size=N)
    Z, y = Z[np.argsort(y)], np.sort(y)
    Z[:, 4] = np.arange(N) >= N - 3  # a level that no sample sees
    X = Z * [1, 10, 0.1, 1, 1, 1000] + [0, 2000, 0, 5, 0, 0]
    weights = rng.integers(0, 4, N).astype(float)
    weights[0], weights[-3:] = 0, 1
    targets = {
        "numbers": y + 50,
        "two targets": np.column_stack([y, Z[:, 3] - y]),
        "two classes": np.where(y > 1, "yes", "no"),
        "three classes": np.digitize(y, [0, y[-60]]),
    }
    return X, targets[kind], weights


def in_file(values, path, order="C"):
    np.save(path, np.asarray(values, order=order))
    return np.load(path, mmap_mode="r")


def unknown_sizes(values, chunks):
    padded = da.from_array(np.concatenate([values, values[:500]]), chunks)
    return padded[da.arange(N + 500, chunks=padded.chunks[0]) < N]


def as_dask(X, y, weights, _):
    return (
        da.from_array(X, (UNEVEN, 4)),
        da.from_array(y, (1100, *y.shape[1:])),
        weights if weights is None else da.from_array(weights, 4000),
    )


def as_frames(X, y, weights, _):
    frame = pd.DataFrame(X).astype({4: int})
    cuts = np.cumsum([0, *UNEVEN])
    X = dd.from_map(lambda a, b: frame[a:b], cuts[:-1], cuts[1:], meta=frame[:0])
    y = pd.Series(y) if y.ndim == 1 else pd.DataFrame(y)
    return X, dd.from_pandas(y, npartitions=3), weights


SOURCES = {
    "file": lambda X, y, w, folder: (
        in_file(X, folder / "X.npy"),
        in_file(y, folder / "y.npy"),
        w,
    ),
    "file by columns": lambda X, y, w, folder: (
        in_file(X, folder / "X.npy", "F"),
        y.tolist(),
        w,
    ),
    "dask arrays": as_dask,
    "dask of unknown sizes": lambda X, y, w, _: (
        unknown_sizes(X, (1700, P)),
        unknown_sizes(y, (900, *y.shape[1:])),
        w,
    ),
    "dask frames": as_frames,
    "dask sparse": lambda X, y, w, _: (
        da.from_array(X, (1700, P)).map_blocks(sparse.csr_array),
        y,
        w,
    ),
    "cluster arrays": lambda X, y, w, _: (
        da.from_array(X, ((2501, 0, 3499), 4)),
        *as_dask(X, y, w, _)[1:],
    ),
    "cluster frames": as_frames,
}
MODELS = {
    "least squares": (sl.LinearRegression(), "two targets"),
    "ridge": (sl.Ridge(3.0), "numbers"),
    "ridge for each target": (sl.Ridge([1.0, 900.0]), "two targets"),
    "positive": (sl.Ridge(positive=True), "numbers"),
    "lasso": (sl.Lasso(0.05), "numbers"),
    "elastic net": (sl.ElasticNet(0.05), "two targets"),
    "huber": (sl.HuberRegressor(), "numbers"),
    "quantile": (sl.QuantileRegressor(quantile=0.8, alpha=1e-4), "numbers"),
    "logistic": (sl.LogisticRegression(), "two classes"),
    "softmax": (sl.LogisticRegression(class_weight="balanced"), "three classes"),
    "l1 logistic": (sl.LogisticRegression(C=0.05, l1_ratio=1), "two classes"),
    "firth": (sl.LogisticRegression(firth=True), "two classes"),
}
VALIDATED = {
    "leave one out": (sl.RidgeCV([0.1, 30.0, 9000.0]), "numbers"),
    "ridge folds": (sl.RidgeCV([0.1, 30.0], cv=2), "numbers"),
    "lasso folds": (sl.LassoCV(alphas=[0.3, 0.01], cv=2), "numbers"),
    "logistic folds": (sl.LogisticRegressionCV(Cs=[1e-3, 1.0], cv=2), "two classes"),
}


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    """Stream even these few rows, which would otherwise be fetched and fitted here."""
    monkeypatch.setattr(design, "_STORED_ENTRIES", 0)
    with sl.memory_budget("1MB"):
        yield


@pytest.fixture
def place(request, tmp_path):
    if request.param.startswith("cluster"):
        request.getfixturevalue("client")
    return lambda *data: SOURCES[request.param](*data, tmp_path)


def on(*names):
    return pytest.mark.parametrize("place", names or SOURCES, indirect=True)


@pytest.fixture
def sources(monkeypatch):
    """Every streamed source that gets made."""
    made, construct = [], PartSource.__init__

    def record(source, *arguments, **options):
        construct(source, *arguments, **options)
        made.append(source)

    monkeypatch.setattr(PartSource, "__init__", record)
    return made


def assert_same_fit(found, expected):
    scale = np.abs(expected.coef_).max()
    np.testing.assert_allclose(found.coef_, expected.coef_, 1e-6, 1e-11 * scale)
    np.testing.assert_allclose(found.intercept_, expected.intercept_, 1e-6)
    assert found.coef_.shape == expected.coef_.shape


@on(*(name for name in SOURCES if name != "cluster frames"))
@pytest.mark.parametrize("name", MODELS)
def test_fits_equal_those_in_memory(place, name, sources):
    model, kind = MODELS[name]
    X, y, weights = problem(kind)
    weights = weights if name in ("ridge", "softmax", "lasso") else None
    with warnings.catch_warnings(action="error"):
        found = clone(model).fit(*place(X, y, weights))
    assert sources[0].passes >= 1
    assert_same_fit(found, clone(model).fit(X, y, weights))


@on("file", "dask arrays", "cluster frames")
@pytest.mark.parametrize("name", VALIDATED)
def test_cross_validation_equals_that_in_memory(place, name):
    model, kind = VALIDATED[name]
    X, y, weights = problem(kind)
    found = clone(model).fit(*place(X, y, weights))
    expected = clone(model).fit(X, y, weights)
    assert_same_fit(found, expected)
    np.testing.assert_allclose(found.path_.errors, expected.path_.errors, 1e-5)


@on()
@pytest.mark.parametrize("name", ["least squares", "logistic", "softmax"])
def test_predictions_and_scores_equal_those_in_memory(place, name):
    model, kind = MODELS[name]
    X, y, weights = problem(kind)
    model, placed = clone(model).fit(X, y), place(X, y, weights)
    for method in {"predict", "predict_proba", "decision_function"} & {*dir(model)}:
        found, expected = (getattr(model, method)(rows) for rows in (placed[0], X))
        assert isinstance(found, da.Array) != isinstance(placed[0], np.ndarray)
        assert (found.dtype, found.shape[1:]) == (expected.dtype, expected.shape[1:])
        if expected.dtype == float:
            np.testing.assert_allclose(np.asarray(found), expected, 1e-9, 1e-12)
        else:
            np.testing.assert_array_equal(np.asarray(found), expected)
    assert model.score(*placed) == pytest.approx(model.score(X, y, weights), 1e-12)
    assert model.evaluate(*placed) == pytest.approx(model.evaluate(X, y, weights))


@on("file", "cluster arrays")
@pytest.mark.parametrize("errors", ["classical", "HC3"])
@pytest.mark.parametrize("kind", ["numbers", "two classes"])
def test_summaries_equal_those_in_memory(place, kind, errors):
    X, y, weights = problem(kind)
    X[:, 4] = np.arange(N) % 7
    model = (
        sl.LinearRegression() if kind == "numbers" else sl.LogisticRegression(C=np.inf)
    )
    model.fit(X, y, weights)
    found = model.summary(*place(X, y, weights), errors=errors)
    expected = model.summary(X, y, weights, errors=errors)
    assert not found.withheld
    for ours, theirs in zip(found.terms, expected.terms, strict=True):
        assert ours["std_error"] == pytest.approx(theirs["std_error"], 1e-6)
    assert found.statistics == pytest.approx(expected.statistics, 1e-6)


@on("file", "dask arrays", "cluster arrays")
def test_partial_fit_takes_them_too(place):
    X, y, weights = problem("numbers")
    found = sl.Ridge().partial_fit(*place(X, y, weights))
    assert_same_fit(found, sl.Ridge().fit(X, y, weights))


@on("file", "dask arrays", "dask frames", "cluster arrays")
@pytest.mark.parametrize(
    "array, where, value, message",
    [
        (0, (4321, 2), np.nan, "NaN in row 4321, column `x2`"),
        (0, (0, 1), np.inf, "infinity in row 0, column `x1`"),
        (1, 5950, np.nan, "y contains NaN in row 5950"),
        (2, 2510, -1, "sample_weight is negative in row 2510"),
        (2, slice(None), 0, "weight"),
    ],
)
def test_bad_entries_are_named_by_their_row_in_the_whole(
    place, array, where, value, message
):
    data = problem("numbers")
    data[2][4321] = 1
    data[array][where] = value
    with pytest.raises(ValueError, match=message):
        sl.Ridge().fit(*place(*data))


@on("file", "cluster arrays")
def test_separation_and_redundancy_are_named(place):
    X, y, _ = problem("two classes")
    with pytest.raises(sl.SeparationError, match=r"`x4` separates .*3 rows, all `yes`"):
        sl.LogisticRegression(C=np.inf).fit(*place(X, y, None))
    X, y, _ = problem("numbers")
    X[:, 3] = X[:, 0] - X[:, 2]
    with pytest.warns(sl.RedundantColumnsWarning, match="`x0`, `x2` and `x3`"):
        found = sl.LinearRegression().fit(*place(X, y, None))
        assert_same_fit(found, sl.LinearRegression().fit(X, y))


@on("file", "dask frames")
def test_lengths_that_differ_are_refused(place):
    X, y, _ = problem("numbers")
    with pytest.raises(ValueError, match="X has 6000 rows, but y has 5999"):
        sl.Ridge().fit(*place(X, y[1:], None))


@pytest.mark.parametrize("where", ["file", "dask"])
@pytest.mark.parametrize("n_columns", [10, 60])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_passes(where, n_columns, is_sorted, sources, tmp_path):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(100_000, n_columns))
    y = X @ rng.normal(size=n_columns) / n_columns**0.5 * 2 + rng.logistic(size=len(X))
    if is_sorted:
        X, y = X[np.argsort(y)], np.sort(y)
    X = in_file(X, tmp_path / "X.npy") if where == "file" else da.from_array(X, 25_000)
    with sl.memory_budget("30MB"):
        sl.Ridge().fit(X, y)
        sl.LogisticRegression().fit(X, y > 0)
    ridge, logistic = (source.passes for source in sources)
    # Reading y and the samples may come to one more.
    assert 1 <= ridge <= 2
    assert 1 <= logistic <= 9
