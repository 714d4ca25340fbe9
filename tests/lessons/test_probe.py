import re

import pytest
from sklearn.feature_extraction.text import CountVectorizer

import snapline as sl
from snapline.lessons import display, probe


def right_answers(features):
    page = display.render(probe.compare, features)
    right = int(re.search(r"(\d+) of 12", page)[1])
    assert page.count("(wrong)") == 12 - right
    return right


def test_words_fail_on_other_words():
    assert right_answers(CountVectorizer()) <= 6


@pytest.mark.slow
def test_embeddings_do_not(encoders):
    assert right_answers(sl.Embedder()) >= 10
