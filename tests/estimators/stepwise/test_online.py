"""The perceptron and the stochastic descent presets."""

import signal
import threading
import warnings
from _thread import interrupt_main

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

import snapline as sl
from snapline import compiled
from snapline.compiled import Kernel
from snapline.data import batches, threads

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
X = RNG.normal(1, 1, (120, 4)) * (RNG.random((120, 4)) < [1, 0.8, 0.5, 0.3])
CLEAN = (X - X.mean(0)) @ RNG.normal(size=(4, 3))
NOISY = CLEAN + RNG.normal(0, 0.7, CLEAN.shape)
VALUES, TWO, THREE = NOISY[:, 0], NOISY[:, 0] > 0, NOISY.argmax(1)
RAW = X * [1e3, 1e-3, 1, 50] + [1e9, 0, 0, 0]
WEIGHTS = RNG.uniform(0.5, 2, 120)
TEXTBOOK = {"shuffle": False, "standardize": False}
LEARNERS = [
    (sl.Perceptron(max_iter=4, average=True), TWO),
    (sl.Perceptron(max_iter=4), THREE),
    (sl.SGDRegressor(penalty="elasticnet", alpha=0.05, average=50), VALUES),
    (sl.SGDClassifier("log_loss", alpha=0.01), THREE),
]


def test_lesson_3():
    X, y = make_classification(100, 2, n_informative=2, n_redundant=0, random_state=42)
    model = sl.Perceptron(eta0=0.01, max_iter=100, **TEXTBOOK).fit(X, y)
    got = [*model.coef_[0], *model.intercept_]
    assert_allclose(got, [0.0846651848, -0.0456641102, 0.01], rtol=0, atol=1e-10)
    assert (model.history_["mistakes"].sum(), model.n_iter_) == (181, 73)
    assert model.score(X, y) == 1


@pytest.mark.parametrize("average", [False, True])
def test_many_classes_follow_the_textbook(average):
    weights, steps = np.zeros((3, 5)), []
    for row, label in [*zip(np.c_[X, np.ones(120)], THREE, strict=True)] * 3:
        guess = (weights @ row).argmax()
        weights = weights + np.outer(np.eye(3)[label] - np.eye(3)[guess], row)
        steps.append(weights)
    model = sl.Perceptron(max_iter=3, average=average, **TEXTBOOK).fit(X, THREE)
    expected = np.mean(steps, 0) if average else weights
    assert_allclose(np.c_[model.coef_, model.intercept_], expected, atol=1e-10)


@pytest.mark.parametrize("y", [CLEAN[:, 0] > 0, CLEAN.argmax(1), X[:, 3] != 0])
def test_the_perceptron_ignores_units(y):
    plain, raw = (sl.Perceptron(max_iter=30).fit(each, y) for each in (X, RAW))
    assert_array_equal(plain.history_["mistakes"], raw.history_["mistakes"])
    assert_array_equal(plain.predict(X), raw.predict(RAW))


@pytest.mark.parametrize("seed", range(20))
def test_a_clean_pass_on_rows_that_tie_predicts_every_row(seed):
    rng = np.random.default_rng(seed)
    X = np.indices((2, 2, 3)).reshape(3, -1).T * 0.1
    y = (scores := X @ rng.normal(size=3)) > scores.mean()
    model = sl.Perceptron(random_state=seed).fit(X, y)
    assert model.history_["mistakes"][-1] == 0
    assert model.score(X, y) == 1


@pytest.mark.parametrize(("standardize", "kept"), [(True, "best"), (False, "last")])
def test_without_a_clean_pass_it_says_which_epoch_it_keeps(standardize, kept):
    with pytest.warns(ConvergenceWarning, match=f"no clean pass.*its {kept}") as caught:
        model = sl.Perceptron(max_iter=20, standardize=standardize).fit(X, TWO)
    assert "separa" not in str(caught[0].message)
    accuracies = model.history_["accuracy"]
    assert model.score(X, TWO) == (accuracies.max() if standardize else accuracies[-1])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"penalty": "elasticnet", "alpha": 0.03, "learning_rate": "constant"},
        {"penalty": None, "average": 100, "learning_rate": "invscaling"},
        {"alpha": 0.1, "fit_intercept": False, "power_t": 0.4},
    ],
)
@pytest.mark.parametrize(
    ("name", "loss", "y"),
    [
        ("SGDRegressor", "squared_error", VALUES),
        ("SGDClassifier", "hinge", TWO),
        ("SGDClassifier", "perceptron", TWO),
        ("SGDClassifier", "log_loss", THREE),
    ],
)
def test_unstandardised_steps_are_scikit_learns(name, loss, y, options):
    options = {"loss": loss, "max_iter": 3, "tol": None, "eta0": 0.02, **options}
    theirs = getattr(linear_model, name)(shuffle=False, **options)
    ours = getattr(sl, name)(**TEXTBOOK, **options)
    for model in (ours, theirs):
        model.fit(X, y, sample_weight=WEIGHTS)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-6, atol=1e-9)
    if loss == "log_loss":
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("alpha", [1e-4, 0.5])
def test_the_presets_come_near_the_optimum_in_raw_units(alpha):
    def loss_of(model, preset):
        scores = (RAW @ model.coef_.T + model.intercept_).ravel()
        losses = (scores - VALUES) ** 2 / 2
        if is_classifier(preset):
            losses = np.logaddexp(0, np.where(TWO, -scores, scores))
        return losses.mean() + alpha / 2 * np.sum(model.coef_**2)

    for preset, exact, y in [
        (sl.SGDRegressor(), sl.Ridge(alpha * 120), VALUES),
        (sl.SGDClassifier("log_loss"), sl.LogisticRegression(C=1 / alpha / 120), TWO),
    ]:
        preset.set_params(alpha=alpha, random_state=0).fit(RAW, y)
        assert loss_of(preset, preset) < 1.02 * loss_of(exact.fit(RAW, y), preset)
        assert_allclose(preset.history_["loss"][-1], loss_of(preset, preset), rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "y"), LEARNERS, ids=lambda value: type(value).__name__
)
@pytest.mark.slow
def test_storage_blocks_and_compiling_change_nothing(model, y, monkeypatch):
    model = clone(model).set_params(max_iter=4, random_state=0)

    def fit(form):
        return model.fit(form(RAW), y, sample_weight=WEIGHTS).coef_ * RAW.std(0)

    expected = fit(np.asarray)
    assert_allclose(fit(sparse.coo_matrix), expected, atol=1e-8)
    monkeypatch.setattr(batches, "_BLOCK_ENTRIES", 300)
    monkeypatch.setattr(compiled, "SMALL_JOB", 0)
    for form in (np.asfortranarray, sparse.csr_array):
        assert_allclose(fit(form), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("model", "y"), LEARNERS, ids=lambda value: type(value).__name__
)
def test_partial_fits_add_up_to_a_fit(model, y):
    whole = clone(model).set_params(max_iter=1, penalty=None, **TEXTBOOK)
    parts, classes = clone(whole), [np.unique(y)] * is_classifier(model)
    for rows in np.array_split(np.arange(120), 7):
        parts.partial_fit(X[rows], y[rows], *classes)
    assert_allclose(parts.coef_, whole.fit(X, y).coef_)


@pytest.mark.parametrize("size", [1, 10])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (sl.Perceptron(average=True), TWO),
        (sl.SGDRegressor(penalty=None, random_state=0), VALUES),
        (sl.SGDClassifier(penalty=None, random_state=0), TWO),
    ],
)
def test_a_stream_of_raw_rows_is_learned(model, y, size):
    model, classes = clone(model), [np.unique(y)] * is_classifier(model)
    for start in [*range(0, 120, size)] * 3:
        model.partial_fit(RAW[start : start + size], y[start : start + size], *classes)
    exact = sl.LogisticRegression() if classes else sl.Ridge()
    assert model.score(RAW, y) > exact.fit(X, y).score(X, y) - 0.1


@pytest.mark.parametrize("seed", range(3))
def test_the_rate_tapers_so_that_few_epochs_end_near_the_optimum(seed):
    rng = np.random.default_rng(seed)
    design = np.c_[rng.normal(size=(3000, 10)), np.ones(3000)]
    y = rng.normal(design @ rng.normal(size=11))
    least = np.linalg.lstsq(design, y)[1][0] / 3000
    model = sl.SGDRegressor(penalty=None, random_state=seed).fit(design[:, :-1], y)
    assert model.history_["mse"][2] < 1.01 * least
    assert model.history_["mse"][-1] < 1.001 * least


def test_an_order_shuffled_ahead_is_the_same(monkeypatch):
    model = sl.SGDClassifier(random_state=0)
    expected = model.fit(X, THREE).coef_
    monkeypatch.setattr(batches, "_LONG_SHUFFLE", 0)
    assert_array_equal(model.fit(X, THREE).coef_, expected)


def test_a_failed_run_gives_back_the_blas_threads(monkeypatch):
    monkeypatch.setattr(batches, "_LONG_SHUFFLE", 0)
    with pytest.raises(sl.DivergenceError) as caught:  # which keeps the frames alive
        sl.SGDRegressor(standardize=False).fit(RAW, VALUES)
    assert caught.tb and not threads.serial_blas.holders


def test_rare_words_do_not_outweigh_common_ones():
    rng = np.random.default_rng(1)
    y, rates = rng.integers(0, 2, 4000), 8 / np.arange(1, 2001)
    tilt = np.exp(np.outer(2 * y - 1, 0.25 * rng.normal(size=2000)))
    counts = sparse.csr_array(rng.poisson(rates * tilt))

    def held_out(model):
        return model.fit(counts[:1000], y[:1000]).score(counts[1000:], y[1000:])

    assert held_out(sl.Perceptron()) > held_out(sl.Perceptron(standardize=False)) - 0.03


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("alpha", [0, 1e-4, 1])
def test_the_presets_come_near_the_optimum_on_raw_powers(alpha, form):
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 10, 300)
    powers, y = x[:, None] ** [0, 1, 1, 2, 3], rng.normal(5 * np.sin(x / 2))
    design = np.c_[powers, np.ones(300)]
    ridge = np.sqrt(300 * alpha) * np.eye(5, 6)
    stacked, padded = np.r_[design, ridge], np.r_[y, np.zeros(5)]
    best = np.linalg.lstsq(stacked, padded)[0]
    model = sl.SGDRegressor(alpha=alpha, random_state=0).fit(form(powers), y)
    ours = np.r_[model.coef_, model.intercept_]
    lowest, reached = (np.sum((stacked @ w - padded) ** 2) for w in (best, ours))
    assert reached < 1.02 * lowest
    model.set_params(warm_start=True, max_iter=2, eta0=1e-12).fit(form(powers), y)
    assert_allclose(model.coef_, ours[:5], atol=1e-4)


def test_starts_are_honoured():
    first = sl.SGDRegressor(max_iter=1, learning_rate="constant", **TEXTBOOK)
    expected = clone(first).set_params(max_iter=2).fit(X, VALUES).coef_
    first.fit(X, VALUES)
    assert_allclose(
        clone(first).fit(X, VALUES, first.coef_, first.intercept_).coef_, expected
    )
    assert_allclose(first.set_params(warm_start=True).fit(X, VALUES).coef_, expected)
    by_hand = sl.Perceptron.from_parameters([1.0], -2).partial_fit([[1], [3]], [0, 1])
    assert_allclose(by_hand.boundary().point, [2])


@pytest.mark.parametrize("model", [sl.Perceptron(), sl.SGDClassifier(random_state=0)])
def test_early_stopping_holds_rows_out(model):
    model = clone(model).set_params(early_stopping=True, validation_fraction=0.25)
    assert len(model.fit(X, TWO).history_["val_accuracy"]) == model.n_iter_ < 50
    assert model.t_ == 90 * model.n_iter_ + 1


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: sl.SGDRegressor(**TEXTBOOK).fit(RAW, VALUES), "epoch 1.*Lower eta0"),
        (lambda: sl.SGDRegressor("huber").fit(X, VALUES), "'squared_error'"),
        (lambda: sl.SGDClassifier(threshold=0.3).fit(X, TWO), "without probabilities"),
        (lambda: sl.Perceptron(penalty="l2").fit(X, TWO), "SGDClassifier"),
        (lambda: sl.Perceptron().fit(X, TWO, [1, 2]), r"need \(1, 4\)"),
        (lambda: sl.Perceptron().partial_fit(X, TWO), "classes must be passed"),
        (lambda: sl.Perceptron().partial_fit(X, THREE, [0, 1]), "label 2"),
        (lambda: sl.Perceptron().fit([[1], [np.nan]], [0, 1]), "NaN in row 1"),
    ],
)
def test_bad_input_names_the_cause(action, message):
    with pytest.raises(ValueError, match=message):
        action()


def test_ctrl_c_stops_a_long_run():
    X, y = RNG.normal(size=(30_000, 100)), RNG.integers(0, 3, 30_000)
    sl.Perceptron(max_iter=1).fit(X, y)  # compiles
    model, timer = sl.Perceptron(max_iter=10**6), threading.Timer(0.2, interrupt_main)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            model.fit(X, y)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not hasattr(model, "coef_")


def test_a_negative_seed_is_refused_by_name():
    with pytest.raises(ValueError, match="random_state must be 0 or more"):
        sl.SGDRegressor(random_state=-1).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("store", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        sl.Perceptron(max_iter=3, tol=1, n_iter_no_change=2),
        sl.SGDRegressor(max_iter=3, tol=None, penalty="elasticnet", average=True),
        sl.SGDClassifier("log_loss", max_iter=3, tol=None),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.slow
def test_a_small_fit_has_the_same_bits_once_it_runs_compiled(monkeypatch, model, store):
    rng = np.random.default_rng(0)
    X, y = store(rng.normal(1, 3, (40, 37)).clip(0)), rng.integers(0, 2, 40)
    monkeypatch.setattr(Kernel, "for_job", lambda kernel, _: kernel.plain)
    fits = []
    for pays in (False, True):
        monkeypatch.setattr(Kernel, "_pays", lambda *_, pays=pays, **__: pays)
        fits.append(model.set_params(random_state=0).fit(X, y).coef_)
    assert_array_equal(*fits)


@pytest.mark.parametrize(("n_columns", "penalty"), [(2, "l1"), (120, "l2")])
@pytest.mark.slow
def test_descent_warns_if_it_levels_out_far_above_the_optimum(n_columns, penalty):
    rng = np.random.default_rng(0)
    own = rng.normal(size=(1000, n_columns))
    y = own[:, 0] - own[:, 1] + rng.normal(0, 0.5, 1000)
    model = sl.SGDRegressor(penalty=penalty, alpha=1e-8, random_state=0)
    with pytest.warns(
        ConvergenceWarning, match="levelled out at .* least value is 0.1"
    ):
        model.fit(rng.normal(size=(1000, 1)) + 0.003 * own, y)
    with warnings.catch_warnings(action="error"):
        model.fit(own, y)


@pytest.mark.parametrize("store", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
def test_a_perceptron_gives_up_early_on_classes_that_must_overlap(y, store):
    y = np.where(np.arange(len(y)) % 7, y, y[::-1])
    with pytest.warns(ConvergenceWarning, match="no clean pass.*would not bring one"):
        model = sl.Perceptron().fit(store(X), y)
    assert model.n_iter_ < 100
    assert model.score(store(X), y) == pytest.approx(model.history_["accuracy"].max())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(5))
def test_a_perceptron_never_gives_up_on_separable_classes(seed, n_classes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 3))
    y = (X @ rng.normal(size=(3, n_classes)) + rng.normal(size=n_classes)).argmax(1)
    with warnings.catch_warnings(action="ignore"):
        model = sl.Perceptron().fit(X * [1e-6, 1, 1e6], y)
    assert model.n_iter_ == 1000 or model.history_["mistakes"][-1] == 0
