import numpy as np
import pytest

from snapline.data import storage
from snapline.tables.learning.moments import TermMoments
from snapline.tables.terms.features import Feature, design_matrix, linear_scores


def levels(rng, n_terms):
    feature = Feature.of_levels(rng.integers(-1, n_terms, 50), n_terms)
    return feature, (feature.slots[:, None] == np.arange(n_terms)) * 1.0


@pytest.mark.parametrize(("n_terms", "is_sparse"), [(3, False), (200, True)])
def test_every_form_agrees_with_the_plain_matrix(n_terms, is_sparse, monkeypatch):
    monkeypatch.setattr("snapline.tables.terms.features.SMALL_MATRIX", 1000)
    rng = np.random.default_rng(0)
    number = Feature(rng.normal(5, 2, 50))
    (one, A), (two, B) = levels(rng, n_terms), levels(rng, 2)
    x = number.values[:, None]
    features = [one, number, number.times(two), one.times(two)]
    plain = np.hstack([A, x, x * B, (A[:, :, None] * B[:, None]).reshape(50, -1)])

    X = design_matrix(features)
    assert storage.is_sparse(X) == is_sparse
    np.testing.assert_array_equal(storage.to_dense(X), plain)
    coef, intercept = rng.normal(size=(3, plain.shape[1])), rng.normal(size=3)
    scores = linear_scores(features, coef, intercept)
    np.testing.assert_allclose(scores, plain @ coef.T + intercept)
    moments = TermMoments.of(features, rng.random(50))
    np.testing.assert_allclose(moments.mean, plain.mean(axis=0))
    np.testing.assert_allclose(moments.variance, plain.var(axis=0))
