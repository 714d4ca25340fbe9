"""Fit the path in a folder, as benchmarks/specialists.py describes."""

import os
import sys
import time

import adelie
import numpy as np

os.chdir(sys.argv[1])
y, alphas = np.fromfile("y"), np.fromfile("alphas")
X = np.fromfile("X").reshape(-1, len(y)).T
family = adelie.glm.binomial if np.isin(y, (0, 1)).all() else adelie.glm.gaussian
options = {"intercept": False, "early_exit": False, "progress_bar": False}

times = []
for threads in (1, 2):
    start = time.perf_counter()
    found = adelie.grpnet(X, family(y), lmda_path=alphas, n_threads=threads, **options)
    times.append(time.perf_counter() - start)
np.append(min(times), found.betas.toarray()).tofile("answer")
