import numpy as np
import pytest

from snapline.tables.reading import Numbers
from snapline.tables.rows.examples import Examples
from snapline.tables.rows.folds import Folds, RowKey


def assigned(values, strata=None, hold_out=False, **key):
    """Return the folds of rows whose column `c` holds these values, and each row's."""
    n = len(values)
    rows = Examples({"c": Numbers(1.0 * values)}, np.ones(n), np.arange(n))
    strata = np.zeros(n) if strata is None else strata
    folds = Folds.of(RowKey(**key), rows, strata, hold_out=hold_out)
    return folds, folds.assign(rows)[0]


def test_each_fold_gets_its_share_of_a_rare_class():
    y = np.r_[np.ones(10, int), np.zeros(990, int)]
    _, fold = assigned(y, strata=y)
    assert np.bincount(fold, y).tolist() == [2] * 5
    assert np.bincount(fold).tolist() == [200] * 5


def test_a_hold_out_is_a_fifth_and_is_tuned_on_another():
    folds, fold = assigned(np.zeros(1000), hold_out=True)
    ((training, held),) = folds.splits(folds.all)
    ((_, tuning),) = folds.splits(training)
    assert held != tuning and np.sum(fold == held) == np.sum(fold == tuning) == 200


@pytest.mark.parametrize("n_groups", [3, 4, 50])
def test_a_group_is_never_on_both_sides(n_groups):
    groups = np.random.default_rng(0).integers(n_groups, size=500)
    folds, fold = assigned(groups, group="c")
    assert len(folds.splits(folds.all)) == min(5, n_groups)
    for training, held in folds.splits(folds.all):
        assert not {*groups[np.isin(fold, training)]} & {*groups[fold == held]}


@pytest.mark.parametrize(
    "times", [np.arange(300) % 41, np.r_[np.zeros(298), 1, 2], np.arange(300) // 100]
)
@pytest.mark.parametrize("hold_out", [False, True])
def test_training_rows_are_strictly_earlier(times, hold_out):
    folds, fold = assigned(times, hold_out=hold_out, time="c")
    assert len(folds.all) >= 3
    for training, held in folds.splits(folds.all):
        assert times[np.isin(fold, training)].max() < times[fold == held].min()


def test_three_paths_tune_every_model_without_the_fold_that_scores_it():
    folds, _ = assigned(np.zeros(100))
    final = folds.few_splits(folds.all)
    assert sorted(held for _, held in final) == [0, 1, 2, 3, 4]
    assert len(paths := {training for training, _ in final}) == 3
    for others, scored in folds.splits(folds.all):
        ((training, tuning),) = folds.few_splits(others)
        assert training in paths and {*training, tuning} == {*others} - {scored}


def test_two_groups_are_too_few():
    with pytest.raises(ValueError, match="`c` has 2 groups"):
        assigned(np.arange(100) % 2, group="c")
