"""Run an exported model on a dataframe: in a real database, or as a module."""

import os
import runpy
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

LANGUAGES = ["duckdb", "sqlite", "postgres", "python"]
SQL_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


def postgres_programs():
    """Return the folder of PostgreSQL's server, which Debian keeps off the path."""
    found = shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return next((Path(each).resolve().parent for each in found if each), None)


@contextmanager
def postgres_server(programs):
    """Yield a connection to a new server, which has a socket and no TCP port."""
    import psycopg

    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to be root
    with tempfile.TemporaryDirectory(prefix="pg") as folder:

        def run(program, *arguments):
            command = [programs / program, "--pgdata", f"{folder}/data", *arguments]
            done = subprocess.run(command, user=user, cwd=folder, capture_output=True)
            assert not done.returncode, done.stderr.decode()

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        settings = f"-k {folder} -c listen_addresses='' -c fsync=off -c jit=off"
        run("pg_ctl", "start", "--options", settings, "--log", f"{folder}/log")
        try:
            with psycopg.connect(
                host=folder, user="test", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def records_of(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def run_sql(query, frame, dialect, postgres=None, table="data"):
    types = (SQL_TYPES.get(dtype.kind, "TEXT") for dtype in frame.dtypes)
    columns = ", ".join(f"{quoted(n)} {t}" for n, t in zip(frame, types, strict=True))
    create, table = f"CREATE TABLE {quoted(table)} ({columns})", quoted(table)
    rows = [[*record.values()] for record in records_of(frame)]
    if dialect == "postgres":
        with postgres.transaction(force_rollback=True), postgres.cursor() as cursor:
            cursor.execute(create)
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return _fetched(cursor.execute(query))
    if dialect == "duckdb":
        with duckdb.connect() as connection:
            connection.execute(create)
            connection.register("given", frame.set_axis(range(frame.shape[1]), axis=1))
            connection.execute(f"INSERT INTO {table} FROM given")
            return _fetched(connection.execute(query))
    rows = [[str(v) if isinstance(v, pd.Timestamp) else v for v in r] for r in rows]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(create)
        marks = ", ".join("?" * frame.shape[1])
        connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        return _fetched(connection.execute(query))


def _fetched(cursor):
    names = [column[0] for column in cursor.description]
    return pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)


def run_export(model, frame, language, folder, postgres=None, **options):
    """Return the outputs of the model's export, with None where there is none."""
    if language == "python":
        model.export(path := folder / "scorer.py")
        predict = runpy.run_path(str(path))["predict"]
        return pd.DataFrame([*map(predict, records_of(frame))], dtype=object)
    model.export(path := folder / "model.sql", dialect=language, **options)
    query = path.read_bytes().decode()
    return run_sql(query, frame, language, postgres, options.get("table", "data"))


def assert_matches(found, model, frame, **keywords):
    """Compare with `predict`, and return the largest error, relative above 1."""
    classes = getattr(model, "classes_", getattr(model, "classes", []))
    expected = model.predict(frame, **keywords)
    if len(classes) and expected.ndim == 1:
        assert found.pop("prediction").tolist() == expected.tolist()
        if not hasattr(model, "predict_proba"):
            assert found.empty
            return 0.0
        names = [name.lower() for name in found]
        assert names == [f"probability_{each}".lower() for each in classes]
        expected = model.predict_proba(frame, **keywords)
    found, expected = found.to_numpy(float), expected.reshape(len(frame), -1)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    with np.errstate(invalid="ignore"):
        return np.nanmax(abs(found - expected) / np.maximum(abs(expected), 1))
