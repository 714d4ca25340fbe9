import numpy as np
import pytest

from snapline.tables.validating.folds import grouped_folds, shuffled_folds, timed_folds


def test_each_fold_gets_its_share_of_a_rare_class():
    y = np.r_[np.ones(10, int), np.zeros(990, int)]
    folds = shuffled_folds(y, seed=0)
    assert np.bincount(folds.fold, y).tolist() == [2] * 5
    assert np.bincount(folds.fold).tolist() == [200] * 5


@pytest.mark.parametrize("n_groups", [3, 4, 50])
def test_a_group_is_never_on_both_sides(n_groups):
    groups = np.random.default_rng(0).integers(n_groups, size=500)
    folds = grouped_folds("shop", groups, seed=0)
    assert len(folds.splits(folds.all)) == min(5, n_groups)
    for training, held in folds.splits(folds.all):
        assert not set(groups[folds.rows(training)]) & set(groups[folds.rows((held,))])


@pytest.mark.parametrize(
    "times", [np.arange(300) % 41, np.r_[np.zeros(298), 1, 2], np.arange(300) // 100]
)
def test_training_rows_are_strictly_earlier(times):
    folds = timed_folds("day", times)
    assert len(folds.all) >= 3
    for training, held in folds.splits(folds.all):
        assert times[folds.rows(training)].max() < times[folds.rows((held,))].min()


def test_two_groups_are_too_few():
    with pytest.raises(ValueError, match="`shop` has 2 groups"):
        grouped_folds("shop", np.arange(100) % 2, seed=0)
