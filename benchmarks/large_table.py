"""Time and peak memory of `snapline fit` on a table larger than its memory budget.

    python -m benchmarks.large_table 0.8 8    # gigabytes of float64 cells

The table is written to the temporary folder, and the fit keeps a parsed copy there, so
that needs room for twice the largest size. The error is a coefficient's distance from
the one that made the data, which should shrink with the root of the rows.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

FILE_ROWS, GROUP_ROWS = 200_000, 20_000
TOWNS = 12
# Each model drops the other's target.
TASKS = {"regression": ("amount", "status"), "two classes": ("status", "amount")}


def true_coefficients(n_columns):
    return np.random.default_rng(0).normal(0, n_columns**-0.5, n_columns)


def write_table(folder, gigabytes, n_columns):
    """Write Parquet files of numbers, one of them with gaps, and a column of levels."""
    import polars as pl

    coef = true_coefficients(n_columns)
    n_rows = round(gigabytes * 1e9 / 8 / n_columns)
    towns = pl.Series([f"town {i}" for i in range(TOWNS)])
    for start in range(0, n_rows, FILE_ROWS):
        rng, n = np.random.default_rng(start + 1), min(FILE_ROWS, n_rows - start)
        X, town = rng.standard_normal((n_columns, n)), rng.integers(0, TOWNS, n)
        scores = coef @ X + town / TOWNS
        X[0, rng.random(n) < 0.02] = np.nan
        columns = {f"x{j}": values for j, values in enumerate(X)} | {
            "town": towns.gather(town),
            "amount": scores + rng.standard_normal(n),
            "status": scores > rng.logistic(size=n),
        }
        pl.DataFrame(columns, nan_to_null=True).write_parquet(
            Path(folder, f"{start:012}.parquet"),
            compression="uncompressed",
            row_group_size=GROUP_ROWS,
        )


def measure(*arguments):
    """Return the command's JSON, its seconds, CPU seconds and peak megabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "snapline", "fit", *arguments, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return json.loads(output), seconds, cpu, usage.ru_maxrss * unit / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("gigabytes", type=float, nargs="*", default=[0.8, 8])
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--memory", default="500MB")
    asked = parser.parse_args()
    print("| Table | Rows | Task | Seconds | CPU seconds | Peak MB | Worst error |")
    print("|---|---|---|---|---|---|---|")
    for size in asked.gigabytes:
        with tempfile.TemporaryDirectory() as folder:
            # A child's peak counts its parent's, so this process must stay small.
            with ProcessPoolExecutor(1) as writer:
                writer.submit(write_table, folder, size, asked.columns).result()
            for task, (target, other) in TASKS.items():
                result, seconds, cpu, peak = measure(
                    folder,
                    "--target",
                    target,
                    "--drop",
                    other,
                    "--memory",
                    asked.memory,
                )
                found = {term["term"]: term["estimate"] for term in result["terms"]}
                coef = [found[f"x{j}"] for j in range(asked.columns)]
                error = np.abs(coef - true_coefficients(asked.columns)).max()
                print(
                    f"| {size:g} GB | {result['rows']:,} | {task} | {seconds:.1f} | "
                    f"{cpu:.1f} | {peak:.0f} | {error:.1e} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
