import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import snapline as sl
from snapline.models import document

PINNED = Path(__file__).parent / "version_1"


@pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")
@pytest.mark.slow
def test_a_damaged_file_works_or_is_refused_clearly():
    command = [sys.executable, "-m", "tests.model_file.fuzzing"]
    done = subprocess.run(
        command, cwd=PINNED.parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert 100 < int(done.stdout.split()[0]) < 900, "both outcomes must be common"


@pytest.mark.parametrize(
    ("name", "path", "value", "message"),
    [
        ("libsvm", ["columns", 0, "width"], 10**12, "terms are not those"),
        ("table", ["products", 0], [], "product of .* is impossible"),
        ("table", ["products", 0], ["age", "id"], "product of .* is impossible"),
        ("table", ["layout", "columns", "signed", "kind"], "text", "column `signed`"),
        ("table", ["target", "task"], "regression", "classes do not suit"),
        ("table", ["target", "classes"], ["bad", "bad"], "classes do not suit"),
        ("table", ["summary", "class_rows"], [0, 0], "impossible figure"),
        ("table", ["summary", "costs"], [1], "summary does not match"),
        ("classes", ["coef", 0], [1], "differ in length"),
        ("classes", ["coef"], {"shape": [1], "float64": "AAAA!AAAAAA="}, "base64"),
        ("estimator", ["coef", 0, 0], "1", r"\$.coef\[0\]\[0\]"),
        ("estimator", ["coef", 0, 0], 10**400, "out of range"),
        ("estimator", ["parameters", "C"], 0, r"\$.C"),
        ("estimator", ["parameters", "tol"], json.loads("[" * 99 + "]" * 99), "nested"),
        ("estimator", ["estimator"], "x" * 10**5, "^.{0,500}$"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_message_names_the_damage(tmp_path, name, path, value, message):
    part = content = json.loads((PINNED / f"{name}.json").read_text())
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=message):
        sl.load(tmp_path / "model.json")


def test_a_huge_table_in_the_place_of_the_model_is_not_read(tmp_path):
    with (tmp_path / "rows.csv").open("w") as file:
        file.write("a,b\n")
        file.truncate(2**40)  # a hole, which takes no room on the disk
    with pytest.raises(ValueError, match="not a snapline model"):
        sl.load(tmp_path / "rows.csv")
    (tmp_path / "rows.csv").unlink()


@pytest.mark.parametrize("value", [np.nan, [1.0, np.inf], np.array([[1.0, np.nan]])])
def test_a_number_that_json_lacks_is_not_written(tmp_path, value):
    with pytest.raises(ValueError, match="not JSON compliant"):
        content = {"coef": [1.0], "intercept": 0.0, "summary": value}
        document.write(tmp_path / "model.json", "table", content)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("most_decimals", [0, 10])
@pytest.mark.parametrize("part", ["coef_", "intercept_"])
def test_weights_must_be_finite_to_be_saved(tmp_path, monkeypatch, part, most_decimals):
    monkeypatch.setattr(document, "MOST_DECIMALS", most_decimals)
    model = sl.LogisticRegression.from_parameters([1.0, 2.0])
    getattr(model, part).flat[0] = np.inf
    with pytest.raises(ValueError, match="not all finite"):
        model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


def test_an_estimator_that_would_not_load_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="alpha"):
        sl.Ridge.from_parameters([1.0], alpha="large").save(tmp_path / "model.json")
