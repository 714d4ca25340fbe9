import gzip
import tracemalloc

import numpy as np
import pytest

import snapline as sl
from snapline.tables.inputs.libsvm import first_libsvm_index, is_libsvm, read_libsvm

TEXT = "# a comment\r\n+1 1:0.5 3:-2e1 # another\r\n\r\n-1\r\n2\t2:1 \r\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [("t", TEXT.encode("utf-8-sig")), ("t.gz", gzip.compress(TEXT.encode()))],
    ids=["plain", "gzip"],
)
def test_features_and_labels(tmp_path, name, data):
    (path := tmp_path / name).write_bytes(data)
    assert is_libsvm(path)
    X, y = read_libsvm(path)
    assert X.toarray().tolist() == [[0.5, 0, -20], [0, 0, 0], [0, 1, 0]]
    assert y.tolist() == [1, -1, 2]
    assert read_libsvm(path, 5)[0].shape == (3, 5)
    assert read_libsvm(path, 1)[0].toarray().tolist() == [[0.5], [0], [0]]


def test_indices_from_zero(tmp_path):
    (train := tmp_path / "train").write_text("1 1:2\n0 0:3 10:1\n")
    (new := tmp_path / "new").write_text("1 1:2 10:1\n")
    assert (first_libsvm_index(train), first_libsvm_index(new)) == (0, 1)
    assert read_libsvm(new, 3, first_index=0)[0].toarray().tolist() == [[0, 2, 0]]


@pytest.mark.parametrize(
    "text", ["a,b\n1,2\n", "1 2 3\n", "1,10:30\n", "", "1\t10:30\tx\n"]
)
def test_tables_are_not_libsvm(tmp_path, text):
    (path := tmp_path / "t").write_text(text)
    assert not is_libsvm(path)


@pytest.mark.parametrize(
    "line",
    [
        "1 2:x",
        "yes 1:1",
        "1 2:1 1:1",
        "1 1:nan",
        "1 1:1e999",
        "1 0:1",
        "1 99999999999:1",
    ],
)
def test_a_fault_is_reported_with_its_line(tmp_path, line):
    (path := tmp_path / "t").write_text(f"1 1:1\n\n{line}\n")
    with pytest.raises(ValueError, match="Line 3 of t has"):
        read_libsvm(path)


def test_query_ids_are_no_features(tmp_path):
    (path := tmp_path / "t").write_text("3 qid:7 2:.5\n1 qid:7\n")
    X, y = read_libsvm(path)
    assert (X.toarray().tolist(), y.tolist()) == ([[0, 0.5], [0, 0]], [3, 1])


def test_hashed_features_cost_what_the_used_ones_do(tmp_path):
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((200, 30)) < 0.2)
    y, hashes = X @ rng.normal(size=30), np.sort(rng.choice(2**24, 30, False)) + 1

    def written(indices, more=""):
        lines = (
            f"{label} " + " ".join(f"{j}:1" for j in indices[row > 0]) + more
            for label, row in zip(y, X, strict=True)
        )
        (path := tmp_path / "rows.svm").write_text("\n".join(lines))
        return path

    tracemalloc.start()
    sl.fit(written(hashes)).save(saved := tmp_path / "model.json")
    model = sl.load(saved)
    found = model.predict(written(hashes))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**24 / 2  # one number for each feature would be twice this
    assert model.term_names == [*map(str, hashes)]
    np.testing.assert_allclose(found, y, atol=1e-6)
    # A feature that training never saw has no effect.
    unseen = model.predict(written(np.append(hashes[:-1], hashes[-1] - 1)))
    np.testing.assert_allclose(unseen[X[:, -1] == 0], y[X[:, -1] == 0], atol=1e-6)
    assert np.ptp((y - unseen)[X[:, -1] == 1]) < 1e-6
