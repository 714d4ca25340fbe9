import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import snapline as sl
from snapline.tables.inputs.stored import stored_table
from snapline.tables.learning.moments import WHOLE_LENGTH
from snapline.tables.reading import ReadOptions

X = np.arange(8.0).reshape(4, 2)


def labels_of(table):
    column = table.columns["label"]
    return [column.levels[code] if code >= 0 else None for code in column.codes]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("y.txt", "a, b\n\nc d\na, b\n"),
        ("y.txt", "a, b\r\n\r\nc d\r\na, b\r\n\r\n\r\n"),
        ("y.csv", '\ufeffkind\n"a, b"\n""\nc d\n"a, b"'),
    ],
)
def test_a_blank_label_keeps_its_row(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert labels_of(stored_table(X, tmp_path / name)) == ["a, b", None, "c d", "a, b"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("a b b a", "a b b a"),
        ("a b - a", "a b - a"),
        ("kind a - b a", "a - b a"),
        ("- - kind a - b a", "a - b a"),
        ("kind - a b - b a", "a b b a"),
        ("Spring,2 - Label a - b a", "a - b a"),
        ("Spring - kind a - b a", "Below a title, name their heading"),
        ("a - b - b - a", "a b b a"),
        ("kind - a b a c", "a b a c"),
        ("2024 a - b a", "a - b a"),
        ("label a - b a - Source:lab", "Below a title, name their heading"),
    ],
)
def test_a_column_of_labels_as_people_lay_it_out(tmp_path, suffix, cells, expected):
    def parsed(words):
        return [None if word == "-" else word for word in words.split()]

    column, path = pd.Series(parsed(cells)), tmp_path / f"y{suffix}"
    save = column.to_csv if suffix == ".csv" else column.to_excel
    save(path, index=False, header=False)
    if "title" in expected:
        with pytest.raises(ValueError, match=expected):
            stored_table(X, path)
    else:
        assert labels_of(stored_table(X, path)) == parsed(expected)


@pytest.mark.parametrize("name", ["kind", None])
def test_a_blank_last_label_keeps_the_heading_off_the_first_row(tmp_path, name):
    column = pd.Series([1, 0, 1, None], name=name, dtype="Int64")
    column.to_csv(path := tmp_path / "y.csv", index=False)
    values = stored_table(X, path).columns["label"].values
    np.testing.assert_array_equal(values, [1, 0, 1, np.nan])


@pytest.mark.parametrize("cells", [["kind", *"aaa"], ["age", 31, 45, 27]])
@pytest.mark.parametrize("suffix", [".txt", ".xlsx"])
def test_a_first_label_that_may_be_a_heading_needs_an_option(tmp_path, suffix, cells):
    path = tmp_path / f"y{suffix}"
    if suffix == ".txt":
        path.write_text("".join(f"{cell}\n" for cell in [*cells, ""]))
    else:
        pd.Series(cells).to_excel(path, index=False, header=False)
    with pytest.raises(ValueError, match=f"`{cells[0]}` .* heading.* --no-header"):
        stored_table(X, path)
    table = stored_table(X, path, reading=ReadOptions(header=False))
    assert labels_of(table) == [*map(str, cells)]


@pytest.mark.parametrize(
    "text", ["Spring\n\nage\n31\n\n45\n27\n", "Spring\nlabel\n31\n\n45\n27\n\n"]
)
def test_a_title_above_a_heading_of_numbers(tmp_path, text):
    (tmp_path / "y.csv").write_text(text)
    values = stored_table(X, tmp_path / "y.csv").columns["label"].values
    np.testing.assert_array_equal(values, [31, np.nan, 45, 27])


@pytest.mark.parametrize(
    "text",
    ["Spring\nlabel\na\nb\na\n\n", "label\na\nb\na\n\n"],
)
def test_a_named_heading_allows_a_blank_last_label(tmp_path, text):
    (tmp_path / "y.csv").write_text(text)
    assert labels_of(stored_table(X, tmp_path / "y.csv", "label")) == [*"aba", None]


def test_labels_beside_an_empty_column(tmp_path):
    (tmp_path / "y.csv").write_text(",label\n,a\n,\n,b\n,a\n")
    assert labels_of(stored_table(X, tmp_path / "y.csv", "label")) == ["a", None, *"ba"]


def test_a_heading_named_as_the_target_may_also_be_a_label(tmp_path):
    (tmp_path / "y.csv").write_text("spam\nham\nspam\nspam\nham\n")
    column = stored_table(X, tmp_path / "y.csv", "spam").columns["spam"]
    assert [column.levels[k] for k in column.codes] == ["ham", "spam", "spam", "ham"]


def test_a_sheets_columns_are_apart_whatever_the_decimal_mark(tmp_path):
    frame = pd.DataFrame({"id": range(4), "label": [*"abba"]})
    frame.to_excel(path := tmp_path / "y.xlsx", index=False)
    table = stored_table(X, path, "label", ReadOptions(decimal=","))
    assert labels_of(table) == [*"abba"]


def test_a_table_of_labels_may_have_a_title_and_an_empty_row(tmp_path):
    (tmp_path / "y.csv").write_text("Spring\n\nid;label\n1;a\n;\n3;b\n4;a\n")
    table = stored_table(X, tmp_path / "y.csv", "label")
    assert labels_of(table) == ["a", None, "b", "a"]


def test_an_infinite_label_does_not_turn_amounts_into_classes():
    with pytest.raises(ValueError, match=r"`-inf` on row 3 .* not a finite number"):
        stored_table(X, np.array([1.5, 2, -np.inf, 1]))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("labels", [["a, b", "c", "c", "d"], [1, 0, 0, 2]])
def test_labels_that_pandas_saved_without_a_name(tmp_path, labels, index):
    pd.Series(labels, [7, 3, 9, 4]).to_csv(path := tmp_path / "y.csv", index=index)
    table = stored_table(X, path)
    if isinstance(labels[0], str):
        assert labels_of(table) == labels
    else:
        assert table.columns["label"].values.tolist() == labels
    assert index or "`0`, is taken as a heading" in table.notes[0]


@pytest.mark.parametrize("text", ["a\nb\na", "a\nb\na\nb\na", "label\na\nb\na"])
def test_labels_of_another_length_are_refused(tmp_path, text):
    (tmp_path / "y.txt").write_text(text)
    with pytest.raises(ValueError, match=r"4 rows, but there are [35] labels"):
        stored_table(X, tmp_path / "y.txt")


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (X.astype(object), "pickled"),
        (X.ravel(), r"shape \(8,\)"),
        (np.where(X == 5, np.nan, X), "Row 3"),
    ],
)
def test_bad_matrices(tmp_path, array, reason):
    np.save(tmp_path / "X.npy", array)
    with pytest.raises(ValueError, match=reason):
        stored_table(tmp_path / "X.npy")


@pytest.fixture(scope="module")
def clouds():
    rng = np.random.default_rng(0)
    y = np.arange(280) % 7
    X = 40 + rng.normal(size=(7, 12))[y] + 1.5 * rng.normal(size=(280, 12))
    return X, 10 * y


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_probe_is_the_optimum_of_its_penalty(clouds, dtype):
    X, y = clouds[0].astype(dtype), clouds[1]
    model = sl.fit(X, labels=y)
    assert model.classes == [0, 10, 20, 30, 40, 50, 60]
    l2 = model.record.penalty.alpha * X.var(axis=0).sum() / WHOLE_LENGTH**2
    errors = softmax(X @ model.coef.T + model.intercept, axis=1) - np.eye(7)[y // 10]
    gradient = errors.T @ (X - X.mean(axis=0)) + l2 * model.coef
    np.testing.assert_allclose(gradient, 0, atol=5e-3)

    losses = [loss for _, loss in model.record.penalty.tried]
    assert 0 < np.argmin(losses) < len(losses) - 1 < 10  # stopped once past the best


def test_top_five_confusions_and_mistakes(clouds):
    from sklearn.metrics import confusion_matrix, top_k_accuracy_score

    X, y = clouds
    model = sl.fit(X, labels=y)
    expected = top_k_accuracy_score(y, model.predict_proba(X), k=5)
    assert model.evaluate(X, y)["scores"]["top_5_accuracy"] == pytest.approx(expected)
    assert model.record.scores["top_5_accuracy"].baseline == pytest.approx(5 / 7)
    assert np.array_equal(model.predict_top_k(X, 3)[:, 0], model.predict(X))

    wrong = confusion_matrix(model.held_out.y, model.held_out.predicted)
    np.fill_diagonal(wrong, 0)
    worst = model.record.confusions[0]
    assert wrong[int(worst.actual) // 10, int(worst.predicted) // 10] == wrong.max()
    assert (worst.rows, worst.out_of) == (wrong.max(), 40)

    labels = y.astype(float)
    labels[:50] = np.nan
    for mistake in sl.fit(X, labels=labels).mistakes:
        assert int(mistake.actual) == y[int(mistake.where.split()[1]) - 1]


def test_fractions_are_amounts(clouds):
    X, y = clouds
    model = sl.fit(X, labels=X[:, 0] - X[:, 1])
    assert model.scores["r2"] > 0.999
    with pytest.raises(ValueError, match="labels are text"):
        model.evaluate(X, [f"class {each}" for each in y])


def test_a_table_of_labels_can_group_the_validation(clouds):
    X, y = clouds
    labels = pd.DataFrame({"id": range(280), "site": np.arange(280) % 9, "kind": y})
    model = sl.fit(X, "kind", labels=labels, group="site")
    assert model.coef.shape == (7, 12)
    assert "grouped by `site`" in model.record.validation
    with pytest.raises(ValueError, match="have 3 numbers"):
        model.predict(X[:, :3])


def test_the_word_none_is_a_class_among_words_and_a_gap_among_numbers():
    words = stored_table(X, ["None", None, "Mild", "NA"])
    assert labels_of(words) == ["None", None, "Mild", None]
    numbers = stored_table(X, ["1", "None", "NA", "2"]).columns["label"].values
    np.testing.assert_array_equal(numbers, [1, np.nan, np.nan, 2])


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a\nunknown\nb\u200b\nNA", {"missing": "unknown"}, ["a", None, "b", None]),
        ("a\nNA\nb\nnull", {"not_missing": "NA"}, ["a", "NA", "b", None]),
        ("1.0e+00\n-1.0e+00\n0\n2", {"missing": "-1"}, [1, np.nan, 0, 2]),
        ("1.0\n-1.0\nNA\n2", {"missing": "-1.0"}, [1, np.nan, np.nan, 2]),
        ("1\n099\n0\n2", {"missing": "099"}, [1, np.nan, 0, 2]),
        ("1\n-1.0\n0\n2", {"missing": "-1", "decimal": "."}, [1, np.nan, 0, 2]),
        ("1\n-1,0\n0\n2", {"missing": "-1", "decimal": ","}, [1, np.nan, 0, 2]),
        ("1,5\n2,25\n-3,5\n4", {"decimal": ","}, [1.5, 2.25, -3.5, 4]),
    ],
)
@pytest.mark.parametrize("name", ["y.txt", "y.csv"])
def test_labels_take_the_options_of_reading(tmp_path, name, text, options, expected):
    (tmp_path / name).write_text(text, "utf-8")
    table = stored_table(X, tmp_path / name, reading=ReadOptions(**options))
    if "a" in expected:
        assert labels_of(table) == expected
    else:
        np.testing.assert_array_equal(table.columns["label"].values, expected)


@pytest.mark.parametrize("last", [4, None])
def test_a_decimal_comma_leaves_labels_that_are_numbers_already(last):
    table = stored_table(X, [1.234, 2.345, 3, last], reading=ReadOptions(decimal=","))
    assert table.columns["label"].values[:3].tolist() == [1.234, 2.345, 3]


@pytest.mark.parametrize("labels", [["1_2", "12"], [2**60, 2**60 + 1]])
def test_labels_that_would_make_one_float_stay_apart(labels):
    assert labels_of(stored_table(X, labels * 2)) == [*map(str, labels)] * 2


def test_new_labels_are_read_as_those_of_training_were(clouds):
    X, labels = clouds[0][:70], np.resize(["NA", "b", "c", "b", "c", "NA", "-"], 70)
    model = sl.fit(X, labels=labels, missing="-", not_missing="NA")
    assert model.classes == ["NA", "b", "c"]
    with pytest.warns(UserWarning, match="10 rows without a value"):
        assert model.evaluate(X, labels)["rows"] == 60


@pytest.mark.parametrize("option", ["categorical", "continuous", "time", "group"])
def test_no_option_takes_the_matrix_for_a_column(clouds, option):
    with pytest.raises(ValueError, match="There is no column `embedding`"):
        sl.fit(clouds[0], labels=clouds[1], **{option: "embedding"})


def test_a_gap_in_a_pandas_column_is_no_class():
    labels = pd.Series(["a", None, "b", "a"], dtype="string")
    assert labels_of(stored_table(X, labels)) == ["a", None, "b", "a"]


def test_copied_embeddings_do_not_make_noise_look_predictable():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(100, 200)), rng.choice(["a", "b"], 100)
    model = sl.fit(np.repeat(noise, 3, axis=0), labels=np.repeat(labels, 3))
    assert model.scores["accuracy"] < 0.7  # chance is 0.5, and by heart is 1
    assert "200 rows equal to another" in " ".join(model.record.notes)
