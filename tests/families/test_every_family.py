"""What holds for every family: the optimum, its errors, and each way to bring rows."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import snapline as sl
from tests.families.cases import CASES, LIKELIHOODS, Oracle, problem

pytestmark = pytest.mark.filterwarnings("error")
every_likelihood = pytest.mark.parametrize("name", LIKELIHOODS)


@pytest.fixture(params=CASES)
def name(request):
    return request.param


def answers(model, X, **options):
    return getattr(model, "predict_proba", model.predict)(X, **options)


@pytest.mark.parametrize(("alpha", "ratio"), [(0, 0), (0.1, 0), (0.02, 1), (0.05, 0.5)])
@pytest.mark.parametrize("seed", range(2))
@every_likelihood
def test_the_fit_is_the_optimum_to_six_digits(name, seed, alpha, ratio):
    X, y, weights, offset = problem(name, seed)
    model = CASES[name].model(alpha=alpha, l1_ratio=ratio)
    oracle = Oracle(name, model.fit(X, y, weights, offset=offset), X, y, offset)
    shares, values = weights / weights.sum(), oracle.values
    l1, l2 = alpha * ratio * oracle.is_coef, alpha * (1 - ratio) * oracle.is_coef
    gradient = shares @ oracle.slopes() + l2 * values + l1 * np.sign(values)
    hessian, used = oracle.hessian(shares) + np.diag(l2), values != 0
    step = np.linalg.solve(hessian[used][:, used], gradient[used])
    assert_allclose(values[used] - step, values[used], rtol=1e-6)
    assert (np.abs(gradient[~used]) <= l1[~used]).all()
    assert used.all() == (ratio == 0)


@pytest.mark.parametrize("errors", ["classical", "HC0", "clustered"])
@every_likelihood
def test_the_errors_are_those_of_the_likelihood(name, errors):
    X, y, _, offset = problem(name)
    model, case = CASES[name].model(alpha=0).fit(X, y, offset=offset), CASES[name]
    oracle = Oracle(name, model, X, y, offset)
    information, dispersion = oracle.hessian(np.ones(len(y))), 1
    if case.power:  # a quasi-likelihood: Fisher's information, and Pearson's estimate
        means = np.exp(oracle.scores)
        information = oracle.Z.T * means ** (2 - case.power) @ oracle.Z
        dispersion = ((y - means) ** 2 / means**case.power).sum() / (len(y) - 5)
    bread, slopes, options = (
        np.linalg.inv(information),
        oracle.slopes(),
        {"errors": errors},
    )
    if errors == "clustered":
        slopes = slopes.reshape(40, 10, -1).sum(1) * (40 / 39) ** 0.5
        options = {"cluster": np.arange(len(y)) // 10}
    sandwich = bread @ slopes.T @ slopes @ bread
    covariance = bread * dispersion if errors == "classical" else sandwich
    summary = model.summary(X, y, offset=offset, **options)
    found = [[t["estimate"], t["std_error"]] for t in summary.terms + summary.ancillary]
    assert_allclose(
        found, np.c_[oracle.values, covariance.diagonal() ** 0.5], rtol=1e-6
    )
    assert_allclose(
        summary.covariance, covariance[: oracle.width, : oracle.width], 1e-5
    )


def test_frequencies_equal_the_rows_written_out(name):
    X, y, counts, _ = problem(name)
    long = np.repeat(X, counts.astype(int), 0), np.repeat(y, counts.astype(int))
    model = CASES[name].model(alpha=0)
    short = model.fit(X, y, counts).summary(X, y, frequency=counts)
    written = model.fit(*long).summary(*long)
    assert_allclose(short.covariance, written.covariance, rtol=1e-5)
    assert short.statistics == pytest.approx(written.statistics, rel=1e-6)


@pytest.mark.parametrize("ratio", [0, 1])
def test_sparse_mapped_and_lazy_rows_give_the_same_model(name, ratio, tmp_path):
    X, y, weights, offset = problem(name)
    np.save(tmp_path / "X.npy", X)
    model = CASES[name].model(alpha=0.01, l1_ratio=ratio)
    expected = answers(model.fit(X, y, weights, offset=offset), X, offset=offset)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for stored in sparse.csr_array(X), mapped, da.from_array(X, (250, 4)):
        model.fit(stored, y, weights, offset=offset)
        assert_allclose(answers(model, X, offset=offset), expected, rtol=1e-5)


def test_a_repeated_column_is_named_and_changes_no_prediction(name):
    X, y, _, _ = problem(name)
    twice, model = np.c_[X, X[:, 3]], CASES[name].model(alpha=0)
    expected = answers(model.fit(X, y), X)
    with pytest.warns(sl.RedundantColumnsWarning, match="`x3` and `x4`"):
        model.fit(twice, y)
    assert_allclose(answers(model, twice), expected, rtol=1e-5)


@every_likelihood
def test_a_level_with_only_the_lowest_target_is_named(name):
    X, y, _, _ = problem(name)
    X[:, 1] = (y == y.min()) & (np.arange(len(y)) <= y.argmin() + 100)
    model = CASES[name].model(alpha=0)
    if y.min() > 0:  # only zeros can be fitted ever better
        assert_allclose(model.fit(X, y).predict(X)[y.argmin()], y.min(), rtol=1e-6)
    else:
        with pytest.raises(sl.SeparationError, match="`x1`"):
            model.fit(X, y)


def test_a_saved_model_is_the_same_model(name, tmp_path):
    X, y, _, _ = problem(name)
    model = CASES[name].model(alpha=0).fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = sl.load(tmp_path / "model.json")
    assert_array_equal(answers(loaded, X), answers(model, X))
    assert loaded.evaluate(X, y) == model.evaluate(X, y)
    assert_allclose(loaded.summary(X, y).covariance, model.summary(X, y).covariance)
