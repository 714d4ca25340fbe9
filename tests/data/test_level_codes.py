import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from snapline.data import MemorySource, Rows, checks, storage
from snapline.data.level_codes import LevelCodes, recoded
from snapline.data.part_source import PartSource
from snapline.data.parts import LocalParts
from snapline.objective.coordinates import Coordinates

SEEDS = pytest.mark.parametrize("seed", range(12))


def draw(seed, n_rows=50):
    """Return level codes in some layout, and the matrix that they stand for."""
    rng, parts, spans, recodings = np.random.default_rng(seed), [], [], []
    is_valued, numbers, values = seed % 2, [], []
    for size in rng.choice([0, 0, 1, 3, 9], seed % 5 + 1):
        start = sum(part.shape[1] for part in parts)
        if not size:
            numbers.append(rng.normal(size=n_rows))
            parts.append(numbers[-1][:, None])
            continue
        levels = rng.integers(-(seed % 3 > 0), size, n_rows)
        values.append(rng.normal(size=n_rows) if is_valued else np.ones(n_rows))
        parts.append((levels[:, None] == np.arange(size)) * values[-1][:, None])
        spans.append(slice(start, start + size))
        recodings.append((levels, np.append(start + np.arange(size), -1)))
    X = np.hstack(parts)
    coded = LevelCodes(
        storage.Columns(numbers) if numbers else np.empty((n_rows, 0)),
        recoded(n_rows, X.shape[1], recodings),
        spans,
        np.reshape(values, (-1, n_rows)).T if is_valued else None,
    )
    return coded, X


@SEEDS
def test_products_are_those_of_the_one_hot_matrix(seed):
    (coded, X), rng = draw(seed), np.random.default_rng(seed)
    coef, weights = rng.random((3, X.shape[1])), rng.random((2, len(X)))
    assert_array_equal(coded.toarray(), X)
    assert_array_equal(coded.tocsr().toarray(), X)
    assert_array_equal((coded**2).toarray(), X**2)
    assert_allclose(storage.times(coef, coded), coef @ X.T, atol=1e-12)
    assert_allclose(storage.weighted_sums(weights, coded), weights @ X, atol=1e-12)
    assert_allclose(storage.gram(coded), X.T @ X, atol=1e-12)
    assert_allclose(storage.gram(coded, weights[0]), X.T * weights[0] @ X, atol=1e-12)


@SEEDS
def test_any_rows_and_columns_can_be_taken(seed):
    (coded, X), rng = draw(seed), np.random.default_rng(seed)
    rows, some = rng.integers(0, 50, 20), rng.integers(0, X.shape[1], 6)
    for columns in (np.unique(some), some, slice(1)):
        part = storage.take_columns(storage.take_rows(coded, rows), columns)
        expected = X[rows][:, columns]
        assert_array_equal(part.toarray(), expected)
        assert_allclose(storage.gram(part), expected.T @ expected, atol=1e-12)


@SEEDS
@pytest.mark.parametrize("centres_levels", [False, True])
def test_standardising_gives_the_dense_result(seed, centres_levels):
    (coded, X), rng = draw(seed), np.random.default_rng(seed)
    centre, factor = rng.random((2, X.shape[1]))
    centre *= centres_levels | ~coded.is_level
    coordinates = Coordinates(centre, factor, factor, True, 0.0)
    expected = np.column_stack([(X - centre) * factor, np.ones(len(X))])
    assert_allclose(coordinates.standardise(coded).toarray(), expected, atol=1e-15)


@SEEDS
@pytest.mark.parametrize("block_rows", [7, 30, 1000])
def test_shares_of_the_gram_matrix_add_up_in_any_source(seed, block_rows):
    coded, X = draw(seed)
    y = weights = np.arange(50.0) % 4
    held = MemorySource(pickle.loads(pickle.dumps(coded)), y, weights)
    cuts = slice(20), slice(20, 50)
    parts = LocalParts.kept(Rows(coded[cut], y[cut], weights[cut]) for cut in cuts)
    for source in (held, PartSource(parts)):
        _, gram = source.reduce(
            lambda rows: (0, storage.gram_share(rows.X, rows.weights)), block_rows
        )
        assert source.is_coded
        assert_allclose(gram, X.T * weights @ X, atol=1e-12)
        assert_array_equal(source.sample(50).X.toarray(), X[weights > 0])


def test_more_levels_than_two_bytes_can_number():
    levels, width = np.array([0, 69_999, -1, 40_000]), 70_000
    codes = recoded(4, width, [(levels, np.append(np.arange(width), -1))])
    coded = LevelCodes(np.empty((4, 0)), codes, [slice(0, width)])
    assert (coded @ (np.arange(width) + 1.0)).tolist() == [1, 70_000, 0, 40_001]


def test_a_bad_number_is_named_by_its_own_column():
    numbers = np.array([[1.0, 2], [3, np.inf]])
    coded = LevelCodes(numbers, np.array([[1], [2]]), [slice(1, 3)])
    with pytest.raises(ValueError, match="infinity in row 1, column `d`"):
        checks.require_finite(coded, [*"abcd"])
