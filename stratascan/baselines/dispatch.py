"""The article's comparators by name."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from stratascan.baselines.amd_dbscan import amd_dbscan
from stratascan.baselines.dbscan import tuned_dbscan
from stratascan.baselines.hdbscan import hdbscan
from stratascan.baselines.knn_dbscan import knn_dbscan
from stratascan.baselines.leiden import knn_leiden
from stratascan.baselines.optics import optics
from stratascan.baselines.shared.common import BaselineResult, Profile
from stratascan.baselines.snn_dbscan import snn_dbscan
from stratascan.baselines.vdbscan import vdbscan
from stratascan.baselines.xshift import xshift
from stratascan.core.errors import InputError, suggestion


def dispatch_baseline(
    method: str, X: Any, profile: Profile = "auto", *, seed: int = 42, **settings: Any
) -> BaselineResult:
    """Run a comparator with the article's settings, or with those given as keywords.

    ``profile`` chooses between the article's two sets of settings, ``"low_dim"`` and
    ``"high_dim"``; ``"auto"`` takes the first for one or two columns. Only Leiden uses ``seed``.
    """
    if profile not in get_args(Profile):
        raise InputError(f"profile must be 'low_dim', 'high_dim' or 'auto', not {profile!r}.")
    comparators: dict[str, Callable[..., BaselineResult]] = {
        "DBSCAN": partial(tuned_dbscan, profile=profile),
        "HDBSCAN": partial(hdbscan, profile=profile),
        "OPTICS": partial(optics, profile=profile),
        "SNN-DBSCAN": snn_dbscan,
        "VDBSCAN-2007": partial(vdbscan, profile=profile),
        "AMD-DBSCAN": amd_dbscan,
        "kNN-DBSCAN": partial(knn_dbscan, profile=profile),
        "kNN+Leiden": partial(knn_leiden, seed=seed),
        "X-shift": xshift,
    }
    if method not in comparators:
        hint = suggestion(method, comparators) or f" Choose from {', '.join(comparators)}."
        raise InputError(f"Unknown comparator {method!r}.{hint}")
    return comparators[method](X, **settings)
