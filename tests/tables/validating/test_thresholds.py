import numpy as np
import pytest
from sklearn.metrics import f1_score, recall_score

from snapline.tables.thresholds import ThresholdRule


def rows(seed):
    rng = np.random.default_rng(seed)
    chance = rng.integers(1, 40, 200) / 50
    return (rng.random(200) < chance**2).astype(int), chance, rng.uniform(0.5, 2, 200)


@pytest.mark.parametrize("seed", range(3))
def test_no_threshold_has_a_better_f1(seed):
    y, chance, weights = rows(seed)
    chosen = ThresholdRule.parse("F1").choose(y, chance, weights)
    best = max(f1_score(y, chance >= t, sample_weight=weights) for t in set(chance))
    assert f1_score(y, chance >= chosen, sample_weight=weights) == pytest.approx(best)


@pytest.mark.parametrize("goal", [0.5, 0.9, 1])
def test_the_recall_is_reached_with_the_fewest_rows_called(goal):
    y, chance, weights = rows(0)
    chosen = ThresholdRule.parse(f"recall={goal}").choose(y, chance, weights)
    stricter = chance > chance[chance >= chosen].min()
    assert recall_score(y, chance >= chosen, sample_weight=weights) >= goal - 1e-12
    assert recall_score(y, stricter, sample_weight=weights) < goal


@pytest.mark.parametrize(
    ("rule", "threshold"),
    [(None, 0.5), (0.3, 0.3), ("cost=1,4", 0.2), ("cost=3:1", 0.75)],
)
def test_thresholds_that_need_no_rows(rule, threshold):
    assert ThresholdRule.parse(rule).choose(*rows(0)) == threshold


@pytest.mark.parametrize(
    "rule", ["1.5", "best", "recall=90", "cost=1", "cost=0,1", "nan"]
)
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(ValueError, match=r"recall=0\.9"):
        ThresholdRule.parse(rule)
