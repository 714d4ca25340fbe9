"""Damage model files at random. Each must work, or be refused in snapline's own words.

A longer run: python -m tests.model_file.fuzzing --count 20000 --report-every 5
"""

import argparse
import contextlib
import dis
import json
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import psutil

import snapline as sl
from snapline.estimators.saving import ESTIMATORS

PINNED = Path(__file__).parent / "version_1"
CPU_SECONDS, SPARE_BYTES = 10, 2**30

# Raw JSON, since Python's own writer cannot make all of these.
NUMBERS = [*map(str, [0, -1, 1, 2, 0.5, -0.5, 1e308, -1e308, 1e-320, 1e30, 10**9, -7])]
NUMBERS += ["1e999", str(2**63), "9" * 400, "NaN", "-Infinity"]
TEXTS = [json.dumps(t) for t in ("", "x", "1", "\0", "\ud800", "$\\x{$", "x" * 5000)]
OTHERS = ["null", "true", "[]", "{}", "[[]]", "[null]", "[0, 0]", '["a", "a"]']
OTHERS += ['{"number": "nan"}', '{"number": "inf"}', '{"pairs": [[1, 2]]}']
OTHERS += ['{"solver": "Adam", "parameters": {"epochs": []}}']
OTHERS += ["[" * depth + "]" * depth for depth in (70, 400, 100_000)]


def originals():
    """Yield a file's text, and rows that its model can predict and be scored on."""
    np.random.seed(0)  # the stepwise estimators shuffle
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    y = X.a + rng.normal(size=60)

    def saved(model):
        model.save("original.json")
        return Path("original.json").read_text(encoding="utf-8")

    for k, name in enumerate(ESTIMATORS):
        model = getattr(sl, name)()
        target = (
            np.digitize(y, [0, 1][: 1 + k % 2]) if hasattr(model, "boundary") else y
        )
        target = (
            abs(y) if model.__sklearn_tags__().target_tags.positive_only else target
        )
        model = model.set_params(alpha=0.1) if name == "OrdinalRegression" else model
        yield saved(model.fit(X, target)), (X, target)
    yield (PINNED / "estimator.json").read_text(), (X.values, ["no", "yes"] * 30)

    pets = np.where(y > 0, "cat", "dog")
    words = rng.choice(
        ["red", "old", "big", "wet", "shy", "sad", "fat", "odd"], (60, 6)
    )
    texts = [f"the {pet} is {' '.join(w)}" for pet, w in zip(pets, words, strict=True)]
    for table, options in [
        (X.assign(y=y, w=1 + (y > 1)), {"penalty": "none", "weight": "w", "degree": 2}),
        (X.assign(y=y > 0), {"penalty": "none", "threshold": "cost=1,5"}),
        (X.assign(y=abs(y)), {"loss": "poisson"}),
        (pd.DataFrame({"text": texts, "y": pets}), {}),
    ]:
        table.to_csv(path := f"rows{len(options)}.csv", index=False)
        yield saved(sl.fit(path, target="y", **options)), (path,)
    Path("policies.csv").write_text(
        "age,area,start,size,years,claims\n,a,2020-03-04,L,2,1\n"
    )
    yield (PINNED / "../version_3/table.json").read_text(), ("policies.csv",)
    yield saved(sl.fit(X.values, labels=pets)), (X.values, pets)
    for name, rows in {
        "table": "signed,grade,home,age,status\n13/01/2020,A,own,30,bad\n,Z,,,good\n",
        "classes": "-95,500;1,0;2\n-104;3;0\n",
        "libsvm": "0 1:1 3:4\n1 2:3\n",
    }.items():
        Path(f"{name}.txt").write_text(rows)
        yield (PINNED / f"{name}.json").read_text(), (f"{name}.txt",)


def with_bytes_changed(text, rng):
    raw = bytearray(text.encode())
    for _ in range(rng.randint(1, 3)):
        at, length = rng.randrange(len(raw) + 1), rng.choice([1, 1, 1, 5, 10**6])
        new = [b"", rng.randbytes(1), b"9", b"-", b"e9", raw[at : at + length] * 2]
        raw[at : at + length] = rng.choice(new)
    return bytes(raw), "bytes"


def with_structure_changed(text, rng):
    document = json.loads(text)
    parent, key = rng.choice(list(_places(document)))
    old = parent[key]
    kind = TEXTS if isinstance(old, str) else NUMBERS
    other_parent, other_key = rng.choice(list(_places(document)))
    news = [rng.choice(kind)] * 3 + [rng.choice(NUMBERS + TEXTS), rng.choice(OTHERS)]
    news += [json.dumps(each) for each in ([old], other_parent[other_key])] + [None]
    if isinstance(old, list):
        lists = old[1:], old * 2, old * 1000, old[::-1], [], [0] * len(old)
        news[:3] = map(json.dumps, rng.sample(lists, 3))
    parent[key] = "@@"
    if (new := rng.choice(news)) is None:
        del parent[key]
    changed = json.dumps(document).replace('"@@"', new or "")
    return changed.encode(), f"{key}: {old!r:.40} -> {new!s:.40}"


def _places(value):
    """Yield (parent, key) for the parts of a document, and the start of long lists."""
    for key in value if isinstance(value, dict) else range(min(len(value), 4)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def uses(model, rows, with_report):
    """Yield the calls that a user would make of a loaded model."""
    yield lambda: str(model)
    yield lambda: model.save("again.json")
    yield lambda: _require_finite(model.predict(rows[0]))
    if hasattr(model, "predict_proba"):
        yield lambda: _require_finite(model.predict_proba(rows[0]))
    if not isinstance(model, sl.TableModel):
        yield lambda: (str(model.summary()), str(model.summary(*rows)))
        return
    yield lambda: (model.terms, model.evaluate(*rows))
    if with_report:
        yield lambda: model.write_predictions(rows[0], "out.csv")
        yield lambda: sl.write_report(model, "report.html")


def _require_finite(answers):
    assert answers.dtype.kind != "f" or np.isfinite(answers).all(), "not finite"


@contextlib.contextmanager
def judged(faults, case):
    """Note any error but a ValueError that snapline itself worded."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        yield
    except Exception as error:
        if "is damaged" in str(error) and error.__context__:
            error = error.__context__  # the reason must be clear too
        if not _is_clear(error):
            frames = traceback.extract_tb(error.__traceback__)
            last = [each for each in frames if "/snapline/" in each.filename] or frames
            place = f"{Path(last[-1].filename).name}:{last[-1].lineno}"
            faults.setdefault(place, f"{case}: {error!r:.200}")
    signal.setitimer(signal.ITIMER_PROF, 0)


def _is_clear(error):
    if isinstance(error, msgspec.ValidationError) or "unexpected keyword" in str(error):
        return True  # these name the key
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    is_raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return (
        isinstance(error, ValueError) and is_raised and "/snapline/" in code.co_filename
    )


def fuzz(seeds, report_every):
    """Return the faults by place, and how many files loaded."""
    corpus, faults, loaded = list(originals()), {}, 0
    corpus += [each for each in corpus if '"table"' in each[0]] * 2  # more parts
    for text, rows in corpus[-1:] + corpus[:1]:  # loads what is imported late
        Path("model.json").write_text(text, encoding="utf-8")
        for use in uses(sl.load("model.json"), rows, True):
            with judged(faults, "an undamaged file"):
                use()
    most = psutil.Process().memory_info().vms + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    warnings.simplefilter("error", RuntimeWarning)
    for seed in seeds:
        rng = random.Random(seed)
        text, rows = rng.choice(corpus)
        damage = with_bytes_changed if rng.random() < 0.2 else with_structure_changed
        raw, change = damage(text, rng)
        Path("model.json").write_bytes(raw)
        calls, case = [], f"seed {seed}, {change}"
        with judged(faults, case):
            calls = list(uses(sl.load("model.json"), rows, seed % report_every == 0))
        loaded += bool(calls)
        for use in calls:
            with judged(faults, case):
                use()
    return faults, loaded


def _too_slow(*_):
    raise TimeoutError(f"over {CPU_SECONDS} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--report-every", type=int, default=25, help="drawing is slow")
    count, first, report_every = vars(parser.parse_args()).values()
    signal.signal(signal.SIGPROF, _too_slow)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        faults, loaded = fuzz(range(first, first + count), report_every)
    for place, case in faults.items():
        print(place, ascii(case))
    print(f"{loaded} of {count} files loaded")
    sys.exit(bool(faults))
