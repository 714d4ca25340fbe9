"""Everyday tables and calls, each of which shows one kind of fault."""

import pytest

CASES = """
totals_inside_table sentinel_number dots_between_thousands merged_cells local_weekday
ticked_boxes_flip_decimal_mark codes_with_leading_zeros dates_as_eight_digits
question_rows_under_header saved_row_index count_taken_for_identifier durations_in_text
months_and_quarters timestamps_from_other_programs amounts_with_unknown_unit
comments_above_table header_behind_hash accounting_format row_names_without_heading
tabs_and_spaces notes_below_table backslash_before_quote class_absent_from_test_fold
rounded_rates filled_gaps_fake_an_effect repeated_subjects percent_sign_at_prediction
rare_events_default_cv shuffled_pandas_index levels_that_differ_in_case
own_gap_flag_separates own_gap_flags_repeat
""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", CASES)
def test_the_case_is_right(table_cases, name):
    table_cases.CASES[name]()
