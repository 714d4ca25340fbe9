import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

from snapline.tables.columns import text_column
from snapline.tables.embedding.ngrams import count_ngrams
from snapline.tables.inputs.contents import counted_ngrams
from snapline.tables.terms.vector_encoders import NgramEncoder


def test_counts():
    counts, columns = count_ngrams(["Cat, cat?", ""])
    pieces = dict.fromkeys(["ca*", "*cat*", "*at", "cat*", "*cat"], 2)
    expected = {"cat": 2, "?": 1, "cat cat": 1, "cat ?": 1} | pieces
    assert {name: counts[0, i] for name, i in columns.items()} == expected
    assert counts[[1]].nnz == 0


def test_text_without_spaces_shares_pieces():
    counts, columns = count_ngrams(["我的卡丢了", "卡丢失"])
    assert counts[0, columns["*卡丢*"]] == counts[1, columns["*卡丢*"]] == 1


def test_the_weighting_is_tf_idf():
    rng, words = np.random.default_rng(0), ["card", "cards", "lost", "top", "up", "fee"]
    texts = [" ".join(rng.choice(words, rng.integers(6))) for _ in range(40)]
    column = counted_ngrams(text_column(texts))
    encoder = NgramEncoder.learn("text", column, most=30)
    assert len(encoder.ngrams) == 30
    kept = column.values[:, [column.positions[each] for each in encoder.ngrams]]
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(kept).toarray()
    found = encoder.encode(column).values.toarray()
    np.testing.assert_allclose(found, expected, atol=1e-4)
