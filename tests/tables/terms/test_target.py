import numpy as np
import pandas as pd
import pytest

import snapline as sl


def fitted(labels, **options):
    x = np.random.default_rng(0).normal(size=60)
    y = [labels[i % len(labels)] for i in range(60)]
    return sl.fit(pd.DataFrame({"x": x, "y": y}), target="y", **options)


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        ([0, 1, 1], {}, [0, 1]),
        ([-1.0, 1.0], {"positive": "-1.0"}, [1, -1]),
        ([True, True, False], {}, [False, True]),
        (["Yes", "yes ", "Yes", "Yes.", "No"], {}, ["No", "Yes"]),
        (["good", "good", "bad"], {}, ["good", "bad"]),
        (["good", "good", "bad"], {"positive": "GOOD"}, ["bad", "good"]),
        (["c", "a", "b"], {}, ["a", "b", "c"]),
        ([0, 1, 2], {}, [0, 1, 2]),
        ([0, 1, 2], {"task": "regression"}, []),
        ([3, 10, 5], {}, []),
        ([3, 10, 5], {"task": "classification"}, [3, 5, 10]),
        ([0.5, 1.5, 4.2], {}, []),
    ],
)
def test_the_task_and_the_positive_class(labels, options, classes):
    model = fitted(labels, **options)
    assert model.classes == classes
    assert [*map(type, model.classes)] == [*map(type, classes)]
    assert model.task == ("classification" if classes else "regression")


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a"], {}, "`a` in every row"),
        ([7], {}, "`7` in every row"),
        (["a", "b"], {"task": "regression"}, "Regression needs numbers"),
        (["bad", "good"], {"positive": "badd"}, "Did you mean `bad`"),
        (["a", "b", "c"], {"threshold": "f1"}, "`threshold` needs two classes"),
        ([f"c{i}" for i in range(60)], {}, "60 classes in 60 rows"),
        (pd.date_range("2020-01-01", periods=9), {}, "holds dates"),
        ([np.nan], {}, "0 rows with a value of `y`"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(labels, options, message):
    with pytest.raises(ValueError, match=message):
        fitted(labels, **options)


@pytest.mark.parametrize(
    ("labels", "options", "rows", "hint"),
    [
        (["EU", "NA", "SA"], {}, 60, "--missing NA"),
        (["APAC", "EMEA", "NA"], {}, 60, "--missing NA"),
        (["EU", "NA", "SA"], {"missing": "NA"}, 40, "20 rows without"),
        (["NO", "NA", "YES"], {}, 40, "--not-missing NA"),
        (["a", "?", "b"], {}, 40, "--not-missing '?'"),
        (["NO", "NA", "YES"], {"not_missing": "NA"}, 60, ""),
        (["Mild", "None", "Severe"], {}, 60, ""),
    ],
)
def test_a_word_that_may_be_a_class_or_a_gap(labels, options, rows, hint):
    model = fitted(labels, **options)
    assert (model.record.rows_used, len(model.classes)) == (rows, rows / 20)
    assert hint in " ".join(model.record.notes)
