"""Torch tensors on the CPU: NumPy reads them in place, and tensors come back."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import snapline as sl
from snapline.data.device import as_matrix
from tests.problems import draw


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.int16])
def test_a_tensor_is_read_in_place(dtype):
    tensor = torch.arange(24).reshape(4, 6).to(dtype).T[::2]
    matrix = as_matrix(tensor)
    assert type(matrix) is np.ndarray and np.shares_memory(matrix, tensor.numpy())
    assert_array_equal(matrix, np.arange(24).reshape(4, 6).T[::2])


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_answers_are_those_for_the_array_as_tensors(n_classes):
    X, y = draw(0, 300, 4, n_classes, awkward=False)
    y = y.astype(np.uint16) if n_classes else np.column_stack([y, -y])
    make = sl.LogisticRegression if n_classes else sl.Ridge
    tensor = torch.tensor(X, requires_grad=True)
    found, expected = make().fit(tensor, y), make().fit(X, y)
    assert_array_equal(found.coef_, expected.coef_)
    for method in ["predict", "predict_proba", "decision_function"][: 1 + n_classes]:
        answer = getattr(found, method)(tensor)
        assert type(answer) is torch.Tensor and not answer.requires_grad
        assert_array_equal(answer.numpy(), getattr(expected, method)(X))
    assert found.score(tensor, y) == expected.score(X, y)


def test_text_labels_and_bfloat16():
    X = torch.tensor([[-2.0], [-1], [1], [2]])
    for tensor in X, X.bfloat16():
        model = sl.LogisticRegression().fit(tensor, list("aabb"))
        assert_array_equal(model.predict(tensor), np.array(list("aabb")), strict=True)
        assert type(model.predict_proba(tensor)) is torch.Tensor
