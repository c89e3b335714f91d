"""Fit one peer, and time the fit alone. This runs in the peer's Python.

Usage: fit.py MODULE:NAME POINTS.npy LABELS.npy SECONDS.txt [SETTING=VALUE...]
"""

import sys
import time
from ast import literal_eval
from pathlib import Path
from pkgutil import resolve_name

import numpy as np


def cluster(target, params, X):
    if isinstance(target, type):
        return target(**params).fit_predict(X)
    if "method" in params:  # The published dispatch_baseline, which cannot choose a profile.
        return target(params["method"], X, "low_dim" if X.shape[1] <= 2 else "high_dim").labels
    return target(X, **params).labels


if __name__ == "__main__":
    name, points, labels, seconds, *settings = sys.argv[1:]
    params = {key: literal_eval(value) for key, value in (s.split("=", 1) for s in settings)}
    target, X = resolve_name(name), np.load(points)
    cluster(target, params, X[:: max(len(X) // 1000, 1)].copy())  # Compile outside the clock.
    wall, cpu = time.perf_counter(), time.process_time()
    found = cluster(target, params, X)
    Path(seconds).write_text(f"{time.perf_counter() - wall} {time.process_time() - cpu}")
    np.save(labels, found)
