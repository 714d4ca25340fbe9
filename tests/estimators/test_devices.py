"""Fits and predictions on a device: the same answer, with X left where it is."""

import array_api_strict as strict
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import snapline as sl
from snapline.data import MemorySource
from snapline.data.device import (
    DeviceSource,
    as_matrix,
    is_device_array,
    to_host,
    transfer,
)
from snapline.estimators.logistic import cross_entropy_for
from snapline.families import Gaussian
from snapline.objective import Objective, design
from snapline.penalties import Penalty
from tests.devices import PLACES, count_traffic, torch_as_a_device  # noqa: F401

on_every_device = pytest.mark.parametrize("place", PLACES)


@pytest.fixture(autouse=True)
def never_tiny(monkeypatch):
    """Tiny data is fitted on the host, which would leave the device untested."""
    monkeypatch.setattr(design, "_STORED_ENTRIES", 0)
    monkeypatch.setattr(design, "_STORED_FROM_GPU", 0)


def examples(classes=0, rows=3000, columns=8, dtype=float, offset=3.0):
    rng = np.random.default_rng(classes)
    X = rng.normal(size=(rows, columns))
    scores = X @ rng.normal(size=(columns, max(classes, 1))) / columns**0.5
    scores += rng.gumbel(size=scores.shape)
    X = (X + offset) * rng.uniform(0.5, 2, columns)
    return X.astype(dtype), scores.argmax(1) if classes else scores[:, 0]


def assert_same_fit(found, expected, digits=6):
    assert type(found.coef_) is np.ndarray
    least = 10.0**-digits * 1e-3 * np.abs(expected.coef_).max()
    assert_allclose(found.coef_, expected.coef_, 10.0**-digits, least)
    assert_allclose(found.intercept_, expected.intercept_, 10.0**-digits, least)


MODELS = {
    "least squares": (sl.LinearRegression(), 0),
    "positive": (sl.LinearRegression(positive=True), 0),
    "ridge": (sl.Ridge(10, fit_intercept=False), 0),
    "lasso": (sl.Lasso(0.1), 0),
    "elastic net": (sl.ElasticNet(0.1), 0),
    "logistic": (sl.LogisticRegression(C=np.inf), 2),
    "softmax": (sl.LogisticRegression(), 5),
    "l1 logistic": (sl.LogisticRegression(C=0.01, l1_ratio=1), 2),
    "l1 softmax": (sl.LogisticRegression(C=0.02, l1_ratio=0.5), 3),
    "firth": (sl.LogisticRegression(firth=True), 2),
    "ridge cv": (sl.RidgeCV(), 0),
    "ridge folds": (sl.RidgeCV(cv=3), 0),
    "lasso cv": (sl.LassoCV(alphas=5, cv=3), 0),
    "elastic net cv": (sl.ElasticNetCV(alphas=5, cv=3), 0),
    "logistic cv": (sl.LogisticRegressionCV(Cs=3, cv=3), 3),
}


@on_every_device
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("hard", [False, True])
def test_a_fit_equals_that_in_memory(place, name, hard):
    (model, classes), put = MODELS[name], PLACES[place]
    X, y = examples(classes, dtype=np.float32 if hard else float, offset=3 + 97 * hard)
    weights = np.random.default_rng(1).integers(3, size=len(y)) if hard else None
    expected = clone(model).fit(X, y, weights)
    given = [None if values is None else put(values) for values in (X, y, weights)]
    found = clone(model).fit(*given)
    assert_same_fit(found, expected, 5 if hard else 6)
    assert found.score(*given) == pytest.approx(expected.score(X, y, weights), 1e-5)
    assert_array_equal(to_host(given[0]), X)
    assert_array_equal(to_host(given[1]), y)


@on_every_device
@pytest.mark.parametrize("name", [name for name in MODELS if name != "firth"])
def test_far_less_than_x_crosses_to_the_host(place, name, monkeypatch):
    model, classes = MODELS[name]
    X, y = examples(classes, rows=30_000, columns=50)
    monkeypatch.setattr(transfer, "_DLPACK_CPU", None)  # blocks and samples as on a GPU
    traffic = count_traffic(monkeypatch)
    found = clone(model).fit(PLACES[place](X), y)
    assert_same_fit(found, clone(model).fit(X, y))
    assert traffic.down < 0.3 * X.nbytes


@on_every_device
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_pass_brings_back_only_its_sums(place, classes, monkeypatch):
    X, y = examples(classes, rows=200_000, dtype=np.float32)
    loss, y = cross_entropy_for(classes, y) if classes else (Gaussian(), y[:, None])
    objective = Objective(DeviceSource(as_matrix(PLACES[place](X)), y), loss, Penalty())
    traffic = count_traffic(monkeypatch)
    objective.evaluate(objective.start())
    objective.expand(objective.start(), np.float32)
    assert traffic.waits == 6
    assert traffic.down <= 8 * (objective.size + 2) ** 2
    assert traffic.up < 1.01 * y.nbytes


@on_every_device
@pytest.mark.parametrize("classes", [2, 4])
def test_predictions_stay_on_the_device(place, classes, monkeypatch):
    X, y = examples(classes, rows=100_000)
    model = sl.LogisticRegression(threshold=0.3 if classes == 2 else 0.5)
    model.fit(X[:500], 10 * y[:500])
    there, traffic = PLACES[place](X), count_traffic(monkeypatch)
    for method, *arguments in [
        (model.predict,),
        (model.predict_proba,),
        (model.predict_log_proba,),
        (model.decision_function,),
        (model.predict_top_k, 2),
    ]:
        traffic.down = 0
        found = method(there, *arguments)
        assert type(found) is type(there) and found.device == there.device
        assert traffic.down < 100
        expected = method(X, *arguments)
        assert_allclose(to_host(found), expected, 1e-11, 1e-13, strict=True)
    assert model.evaluate(there, 10 * y) == pytest.approx(model.evaluate(X, 10 * y))


@on_every_device
def test_text_labels_come_back_as_a_numpy_array(place):
    X, y = examples(3)
    labels = np.array(["cat", "dog", "eel"])[y]
    model = sl.LogisticRegression().fit(PLACES[place](X), labels.tolist())
    assert_array_equal(model.predict(PLACES[place](X)), model.predict(X), strict=True)
    assert is_device_array(model.predict_proba(PLACES[place](X)))


@on_every_device
def test_several_targets_of_an_exact_line(place):
    X = np.random.default_rng(0).integers(-50, 50, (2000, 3))
    coef = np.array([[1.0, -2, 3], [0.5, 4, -1]])
    there, y = PLACES[place](X), X @ coef.T + 7
    model = sl.LinearRegression().fit(there, PLACES[place](y))
    assert_allclose(model.coef_, coef, 1e-9)
    assert_allclose(to_host(model.predict(there)), y, atol=1e-8)
    assert model.evaluate(there, PLACES[place](y))["r2"] == pytest.approx(1)


@on_every_device
def test_hard_data_gets_the_usual_answers(place):
    put, x = PLACES[place], np.arange(21.0)
    powers = x[:, None] ** np.arange(1, 6)  # NIST's Wampler1
    assert_allclose(sl.LinearRegression().fit(put(powers), powers.sum(1) + 1).coef_, 1)
    X, y = examples()
    with pytest.warns(sl.RedundantColumnsWarning, match="x8"):
        sl.LinearRegression().fit(put(np.c_[X, X[:, 0]]), y)
    with pytest.raises(sl.SeparationError, match="x8"):
        sl.LogisticRegression(C=np.inf).fit(put(np.c_[X, y > 3]), y > 0)
    for A, b in examples(rows=40, columns=900), (np.c_[X, 0 * y + 5, 1e20 * y**2], y):
        assert_same_fit(sl.Ridge().fit(put(A), b), sl.Ridge().fit(A, b))


@on_every_device
def test_many_classes_reach_the_same_objective(place):
    X, y = examples(40, columns=60, dtype=np.float32)

    def objective(model):
        loss = -model.predict_log_proba(X)[np.arange(len(y)), y].sum()
        return loss + (model.coef_**2).sum() / 2

    found, expected = (sl.LogisticRegression().fit(A, y) for A in (PLACES[place](X), X))
    assert objective(found) == pytest.approx(objective(expected), 2e-7)


@on_every_device
@pytest.mark.parametrize("name", ["ridge", "lasso", "logistic", "softmax", "lasso cv"])
def test_nan_is_named_by_row_and_column(place, name):
    model, classes = MODELS[name]
    X, y = examples(classes)
    fitted = clone(model).fit(X, y)
    X[2001, 5] = np.nan
    for call in fitted.predict, lambda X: clone(model).fit(X, y):
        with pytest.raises(ValueError, match=r"NaN in row 2001, column .x5"):
            call(PLACES[place](X))


TENSORS = {
    "float16": lambda X: X.half(),
    "bfloat16": lambda X: X.bfloat16(),
    "integers": lambda X: (10 * X).to(torch.int16),
    "booleans": lambda X: X > 3,
    "requires_grad": lambda X: X.requires_grad_() * 2,
    "by columns": lambda X: X.T.contiguous().T,
    "strided": lambda X: X[:, ::2],
}


@pytest.mark.parametrize("place", [place for place in PLACES if "torch" in place])
@pytest.mark.parametrize("kind", TENSORS)
def test_tensors_as_they_come(place, kind):
    X, y = examples(3)
    tensor = TENSORS[kind](PLACES[place](X))
    labels = PLACES[place](y).bfloat16().requires_grad_()
    model = sl.LogisticRegression().fit(tensor, labels)
    exact = tensor.detach().double().cpu().numpy()
    assert_same_fit(model, sl.LogisticRegression().fit(exact, y), 5)
    assert not model.predict_proba(tensor).requires_grad


@pytest.mark.parametrize("place", [place for place in PLACES if "torch" in place])
def test_settings_that_round_products_change_nothing(place):
    X, y = examples(2, dtype=np.float32)
    tensor = PLACES[place](X)
    assert not transfer.Device(tensor).rounds_products
    with torch.autocast(tensor.device.type, torch.bfloat16):
        assert transfer.Device(tensor).rounds_products
        model = sl.LogisticRegression().fit(tensor, y)
        product = as_matrix(tensor).block(0, 9) @ X[:9].T
    assert_allclose(product, X[:9] @ X[:9].T, 1e-6)
    assert_same_fit(model, sl.LogisticRegression().fit(X, y), 5)


def test_a_device_without_float64(monkeypatch):
    X, y = examples(dtype=np.float32)
    there = strict.asarray(X, device=strict.Device("no_float64"))
    assert_same_fit(sl.Ridge().fit(there, y), sl.Ridge().fit(X, y))
    monkeypatch.setattr(transfer, "_DLPACK_CPU", None)  # as if it were a GPU
    with pytest.raises(ValueError, match="has no float64"):
        sl.Ridge().fit(there, y)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (torch.ones(4), r"shape \(4,\). Reshape"),
        (torch.ones(4, 0), r"shape \(4, 0\)"),
        (torch.ones(4, 2) * 1j, "Complex"),
        (torch.eye(4).to_sparse(), "Sparse tensors"),
        (torch.ones(4, 2, device="meta"), "no values"),
        (torch.ones(5, 2), "X has 5 rows, but y has 4"),
    ],
)
def test_unusable_tensors_are_refused(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sl.Ridge().fit(X, torch.arange(4))


@pytest.mark.parametrize("name", ["least squares", "logistic", "softmax"])
def test_a_device_makes_no_more_passes_than_numpy(name, monkeypatch):
    model, classes = MODELS[name]
    X, y = examples(classes, rows=30_000, columns=40, dtype=np.float32, offset=0)
    passes = []

    def counted(self, visit, block_rows):
        passes.append(self.n_rows / len(X))
        return original[type(self)](self, visit, block_rows)

    original = {kind: kind.reduce for kind in (MemorySource, DeviceSource)}
    for kind in original:
        monkeypatch.setattr(kind, "reduce", counted)
    clone(model).fit(X, y)
    in_numpy, passes[:] = sum(passes), []
    clone(model).fit(PLACES["torch"](X), y)
    assert 1 <= sum(passes) <= in_numpy + 0.1
