import threading

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from snapline.data import MemorySource, storage
from snapline.data.threads import sum_over_ranges
from tests.problems import as_level_codes

X = np.random.default_rng(0).poisson(0.6, (101, 7)).astype(float)
y = np.arange(101.0)
STORAGES = {
    "rows": X,
    "columns": np.asfortranarray(X),
    "separate columns": storage.Columns(list(X.T)),
    "sparse": sparse.csr_array(X),
    "level codes": as_level_codes(X),
}


def gather(source, block_rows):
    blocks = source.reduce(lambda rows: [rows], block_rows)
    assert [b.start for b in blocks[1:]] == [b.start + len(b.y) for b in blocks[:-1]]
    return np.vstack([storage.to_dense(b.X) for b in blocks]), np.hstack(
        [b.y for b in blocks]
    )


@pytest.mark.parametrize("kind", STORAGES)
@pytest.mark.parametrize("block_rows", [1, 13, 1000])
def test_blocks_cover_the_chosen_rows_and_columns_in_order(kind, block_rows):
    source = MemorySource(STORAGES[kind], y, weights=y % 3)
    kept = np.flatnonzero(y % 3)
    rows, columns = np.array([40, 2, 2, 9]), np.array([5, 0, 3])
    for view, expected in [
        (source, X[kept]),
        (source.take(rows), X[kept[rows]]),
        (source.select(columns).take(rows).select(slice(2)), X[kept[rows]][:, [5, 0]]),
    ]:
        got, labels = gather(view, block_rows)
        np.testing.assert_array_equal(got, expected)
        assert view.total_weight == (labels % 3).sum()


@pytest.mark.parametrize("density", [0.01, 0.5])
def test_sparse_products_equal_dense_ones(density):
    rng = np.random.default_rng(1)
    matrix = sparse.random_array((300, 20), density=density, format="csr", rng=rng)
    block, dense = storage.slice_rows(matrix, 40, 90), matrix.toarray()[40:90]
    coef, weights = rng.random((3, 20)), rng.random((3, 50))
    assert np.shares_memory(block.data, matrix.data)
    np.testing.assert_allclose(storage.times(coef, block), coef @ dense.T)
    np.testing.assert_allclose(storage.weighted_sums(weights, block), weights @ dense)
    np.testing.assert_allclose(
        storage.gram(block, weights[0]), dense.T * weights[0] @ dense
    )


def test_duplicate_and_unsorted_entries_add_up_and_stay_as_they_were():
    given = sparse.csr_matrix(([1.0, 2, 4, 8], [1, 0, 1, 0], [0, 3, 4]), (2, 2))
    matrix = storage.to_csr(given)
    assert (matrix.data.tolist(), matrix.indices.tolist()) == ([2, 5, 8], [0, 1, 0])
    assert (given.data.tolist(), given.indices.tolist()) == ([1, 2, 4, 8], [1, 0, 1, 0])


def test_a_sample_does_not_follow_a_period_in_the_rows():
    source = MemorySource(np.zeros((24_000, 1)), np.arange(24_000) % 24)
    assert np.bincount(source.sample(1000).y).min() > 30


def test_float32_blocks_add_up_in_float64():
    parts = np.float32([2**24, 1, 1, 1])
    assert sum_over_ranges(lambda start, stop: parts[start:stop], 4, 1) == 2**24 + 3


def test_the_users_thread_limit_is_obeyed_and_restored():
    before = threadpool_info()
    with threadpool_limits(1):
        used = sum_over_ranges(lambda *_: [threading.get_ident()], 8, 1)
    assert set(used) == {threading.get_ident()}
    with pytest.raises(ZeroDivisionError):
        sum_over_ranges(lambda start, stop: 1 / (start - 7), 8, 1)
    assert threadpool_info() == before
