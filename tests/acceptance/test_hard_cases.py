"""Everyday inputs on which linear models go wrong silently, against exact answers."""

import pytest

import snapline as sl

CASES = [
    "price_beside_rate",
    "cubic_in_calendar_years",
    "float32_many_rows",
    "line_on_unix_seconds",
    "redundant_columns",
    "more_columns_than_rows",
    "zero_weight_rows",
    "lasso_tiny_alpha",
    "l1_logistic_unscaled",
    "logistic_on_timestamps",
    "rare_events",
    "logistic_tiny_unit",
    "logistic_float32_offset",
    "weights_as_repeated_rows",
    "perfect_separation",
    "extreme_probabilities",
    "perceptron_separable",
    "sgd_on_unscaled_data",
    "reordered_dataframe",
    "masked_values",
    "polynomial_of_integers",
    "ridge_cv_on_offset_data",
    "inputs_left_alone",
]


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", CASES)
def test_hard_case(hard_cases, name):
    outcome = getattr(hard_cases, name)(sl)
    assert outcome.ok, f"got {outcome.got}; want {outcome.want}"
