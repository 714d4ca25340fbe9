"""Everyday tables and calls, each of which shows one kind of fault."""

import pytest

CASES = """
rounded_rates filled_gaps_fake_an_effect repeated_subjects percent_sign_at_prediction
rare_events_default_cv shuffled_pandas_index levels_that_differ_in_case
own_gap_flag_separates own_gap_flags_repeat
""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", CASES)
def test_the_case_is_right(table_cases, name):
    table_cases.CASES[name]()
