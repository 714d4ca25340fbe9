"""scikit-learn's own tests, from its installed package, with our estimators in them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn import linear_model

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(linear_model.__file__).parent
FILES = (
    *("base", "common", "ridge", "coordinate_descent", "sparse_coordinate_descent"),
    *("logistic", "perceptron", "sgd", "huber", "quantile"),
)
SVM_FILES = ("svm", "sparse", "bounds")


@pytest.mark.slow
def test_they_pass_but_for_the_intended_differences():
    files = [FOLDER / f"tests/test_{name}.py" for name in FILES]
    files.append(FOLDER / "_glm/tests/test_glm.py")
    files += [FOLDER.parent / f"svm/tests/test_{name}.py" for name in SVM_FILES]
    options = "-q --tb=short --disable-warnings -p no:cacheprovider"
    command = [sys.executable, "-m", "pytest", "-p", "tests.swapped.plugin"]
    # Another process, because the swap would reach the tests that compare the two.
    result = subprocess.run(
        [*command, *options.split(), "-c", os.devnull, "--rootdir", FOLDER, *files],
        cwd=ROOT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # their problems are small
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
