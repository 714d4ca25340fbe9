"""A device array must do what NumPy does, whether it translates the call or not."""

import numpy as np
import pytest

from snapline import activations, losses
from snapline.data.device import DeviceArray, DeviceSource, as_matrix, to_host
from snapline.data.device.transfer import Device
from tests.devices import PLACES, count_traffic, torch_as_a_device  # noqa: F401

A = np.random.default_rng(0).normal(size=(3, 7))
CLASSES = np.array([0, 2, 1, 1, 0, 2, 2])


def wrapped(place, values):
    there = PLACES[place](values)
    return DeviceArray(there, Device(there))


def through_a_view(a):
    b = a * 1
    row = b[1]
    row *= 2
    b += 1
    b[:2, 3:99] = 5
    return b + row


TRANSLATED = [
    lambda a: a.astype(np.float32) * 2.5,
    lambda a: a.astype(np.float32) - A[0],
    lambda a: A @ a.T,
    lambda a: a + (a < 0),
    lambda a: (a > 0).sum(0) / 2,
    lambda a: ~(a > 0) | (a > 1),
    lambda a: a.sum(0, where=a > 0),
    lambda a: a.mean(1, keepdims=True, dtype=float),
    lambda a: np.add.reduce(a.astype(np.float32), None, np.float64),
    lambda a: np.sqrt(a**2, dtype=np.float32),
    lambda a: np.fmax(a, -0.5),
    lambda a: a.argmax(0),
    lambda a: a[-1, None, 2:99],
    lambda a: a.T[np.array([5, 0, 5])],
    lambda a: a[1, np.array([5, 0])],
    lambda a: np.argsort(-a.T, kind="stable")[:, :2],
    lambda a: np.diff(np.cumsum(a, axis=1).astype(np.int32), axis=1, prepend=0),
    lambda a: np.vecdot(a, a * A[0]),
    lambda a: a[..., None, :2],
    lambda a: np.flatnonzero(a[0] > 0),
    lambda a: losses.logistic(100 * a[:1], np.sign(A[1]))[1],
    lambda a: np.concatenate([x.reshape(-1) for x in losses.softmax(30 * a, CLASSES)]),
    through_a_view,
]
OTHERS = [
    lambda a: a[::-1],
    lambda a: a[a > 0],
    lambda a: a.clip(0),
    lambda a: np.cumsum(a),
    lambda a: np.diff(a, 2),
    lambda a: np.einsum("ij,ij->i", a, a),
    lambda a: np.arctan2(a, 1),
    lambda a: (a > 0) + (a > 1),
    lambda a: activations.softmax(np.where(a > 0.5, np.inf, a), 0),
]


@pytest.mark.parametrize("place", PLACES)
def test_each_call_gives_what_numpy_gives(place, monkeypatch):
    traffic = count_traffic(monkeypatch)
    for call in TRANSLATED + OTHERS:
        array, before = wrapped(place, A), traffic.waits
        found, expected = call(array), call(A)
        assert call in OTHERS or traffic.waits == before
        rtol = 100 * np.finfo(np.result_type(expected, np.float32)).eps
        np.testing.assert_allclose(np.asarray(found), expected, rtol, strict=True)
        np.testing.assert_array_equal(np.asarray(array), A)


@pytest.mark.parametrize("place", PLACES)
def test_a_change_that_the_device_would_miss_is_refused(place):
    with pytest.raises(ValueError, match="read-only"):
        np.fill_diagonal(wrapped(place, A), 0)


@pytest.mark.parametrize("place", PLACES)
def test_chosen_rows_and_columns_add_up(place):
    X = np.random.default_rng(1).normal(size=(500, 6))
    rows, columns = np.arange(499, 0, -3), np.array([4, 1])
    source = DeviceSource(as_matrix(PLACES[place](X)), X[:, 0], np.abs(X[:, 2]))
    part = source.select(slice(5)).take(rows).select(columns)
    total, starts = part.reduce(lambda r: ((r.weights * r.y) @ r.X, [r.start]), 2)
    assert type(total) is np.ndarray and len(starts) > 1
    expected = (np.abs(X[:, 2]) * X[:, 0])[rows] @ X[rows][:, columns]
    np.testing.assert_allclose(total, expected, 1e-12)
    np.testing.assert_array_equal(part.sample(500).X, X[rows][:, columns])
    np.testing.assert_array_equal(to_host(PLACES[place](X)), X)
