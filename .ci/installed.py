"""Use an installed snapline as its users would, from an empty folder.

Run this with the Python of the environment under test. Each extra does its own job if
it is installed, and must otherwise be named by the message that asks for it.
"""

import contextlib
import json
import runpy
import socket
import subprocess
import sys
import tempfile
import urllib.request
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import snapline as sl

COMMAND = Path(sys.executable).with_name("snapline")
RNG = np.random.default_rng(0)


def snapline(line, status=0):
    done = subprocess.run([COMMAND, *line.split()], capture_output=True, text=True)
    assert done.returncode == status, f"snapline {line}\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr if status else done.stdout


def write_flats():
    area, city = RNG.uniform(20, 120, 200), RNG.choice(["Oslo", "Rome"], 200)
    rent = 10 * area + 300 * (city == "Oslo") + RNG.normal(size=200)
    rows = [f"{a},{c},{r}\n" for a, c, r in zip(area, city, rent, strict=True)]
    Path("flats.csv").write_text("".join(["area,city,rent\n", *rows]))
    return rent


def table():
    assert "target" in snapline("fit --help")
    assert "Missing argument" in snapline("fit", 2)
    rent = write_flats()
    snapline("fit flats.csv --target rent --save rent.json --report rent.html")
    assert "<h1" in Path("rent.html").read_text(encoding="utf-8")
    snapline("predict rent.json flats.csv --out scored.csv")
    predicted = np.loadtxt("scored.csv", delimiter=",", skiprows=1, usecols=3)
    np.testing.assert_allclose(predicted, rent, atol=5)
    snapline("predict rent.json flats.csv --out scored.csv --reasons 1")
    assert "No drift" in snapline("drift rent.json flats.csv")
    snapline("export rent.json --out rent.sql")
    snapline("export rent.json --out rent.py")
    scored = runpy.run_path("rent.py")["predict"]({"area": 50, "city": "Oslo"})
    np.testing.assert_allclose(scored["prediction"], 800, atol=5)


def estimators():
    X = RNG.normal(size=(20_000, 20))
    y = X[:, 0] - X[:, 1] + RNG.logistic(size=len(X)) > 0
    sl.LogisticRegression().fit(X, y).save("model.json")
    model = sl.load("model.json")
    np.testing.assert_allclose(model.coef_[0, :3], [1, -1, 0], atol=0.1)
    assert sl.SGDClassifier(random_state=0).fit(X, y).score(X, y) > 0.6
    assert "numba" in sys.modules, "the job was too small to be compiled"
    picture = sl.plot.decision_boundary(model, X, y, features=[0, 1])
    assert sl.plot.to_png(picture)[1:4] == b"PNG"


def lessons():
    if not find_spec("marimo"):
        assert "lessons" in snapline("lessons --no-browser", 2).split("pip install")[1]
        return
    assert len(snapline("lessons --copy copies --ipynb").splitlines()) == 4
    command = [COMMAND, "lessons", "1", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            browser = urllib.request.build_opener(
                urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor
            )
            assert b"marimo" in browser.open(server.stdout.readline().strip()).read()
        finally:
            server.terminate()


def embed():
    topics = {"pets": "my dog and my cat are", "money": "the loan and the fee are"}
    rows = [f"{text} {i},{key}\n" for key, text in topics.items() for i in range(20)]
    Path("notes.csv").write_text("".join(["text,topic\n", *rows]))
    line = "fit notes.csv --target topic --embed text --json --save notes.json"
    result = json.loads(snapline(line))
    assert result["scores"]["accuracy"] > 0.9
    if find_spec("sentence_transformers"):
        assert sl.load("notes.json").coef.shape == (1, 384)
    else:
        assert "`embed` extra" in "".join(result["notes"])


def dask():
    write_flats()
    line = "fit flats.csv --target rent --json --scheduler {}"
    if not find_spec("dask"):
        with socket.create_server(("127.0.0.1", 0)) as own:
            address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
            assert "[dask]" in snapline(line.format(address), 2)
        return
    import dask.array
    from distributed import LocalCluster

    X = dask.array.from_array(RNG.normal(size=(1000, 2)), chunks=(300, 2))
    model = sl.LinearRegression().fit(X, X[:, 0] - 2 * X[:, 1])
    np.testing.assert_allclose(model.coef_, [1, -2])
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        result = json.loads(snapline(line.format(cluster.scheduler_address)))
    assert result["scores"]["r2"] > 0.99


if __name__ == "__main__":
    assert Path(sl.__file__).is_relative_to(sys.prefix), f"{sl.__file__} is a checkout"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for job in (table, estimators, lessons, embed, dask):
            if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
                job()
                print(f"{job.__name__}: ok", flush=True)
