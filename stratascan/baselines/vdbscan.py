"""VDBSCAN (Liu, Zhou and Wu, 2007), with the article's rule for reading the k-distance plot."""

from typing import Any

import numpy as np
from scipy.signal import find_peaks, savgol_filter

from stratascan.baselines.dbscan import peel
from stratascan.baselines.shared.common import (
    BaselineResult,
    Profile,
    core_distances,
    is_low_dim,
    knee,
    neighbor_lists,
)
from stratascan.core.arguments import Count, Several, Share, as_doubles, checked
from stratascan.core.arrays import Floats


def step_radii(reach: Floats, prominence: float, limit: int) -> list[float]:
    """At most ``limit`` radii: the knee of the sorted distances, and their steepest steps."""
    n = len(reach)
    if n < 16:
        return [float(np.quantile(reach, 0.9))]
    ordered = np.sort(reach)
    window = min(501, n - 1 - n % 2)
    slope = np.gradient(savgol_filter(ordered, window, polyorder=3))
    slope = (slope - slope.min()) / (np.ptp(slope) or 1.0)
    steps, _ = find_peaks(slope, prominence=prominence, distance=max(4, n // 100))
    radii = np.unique([*ordered[steps], knee(ordered)])
    if len(radii) > limit:
        radii = radii[np.linspace(0, len(radii) - 1, limit).round().astype(int)]
    return radii.tolist()


@checked
def vdbscan(
    X: Any,
    *,
    profile: Profile = "auto",
    min_samples: Several = 5,
    max_eps_values: Count | None = None,
    knee_prominence: Share | None = None,
    backend: str = "auto",
    n_jobs: int | None = 1,
) -> BaselineResult:
    """DBSCAN at one radius for each step in the sorted core distances, densest first."""
    X = as_doubles(X)
    limit, prominence = (3, 0.03) if is_low_dim(X, profile) else (7, 0.08)
    limit = max_eps_values or limit
    prominence = prominence if knee_prominence is None else knee_prominence
    neighbors = neighbor_lists(X, min_samples - 1, backend, n_jobs)
    radii = step_radii(core_distances(X, neighbors, min_samples), prominence, limit)
    metadata = {
        "min_samples": min_samples,
        "max_eps_values": limit,
        "knee_prominence": prominence,
        "eps_values": radii,
    }
    return BaselineResult(peel(X, neighbors, radii, min_samples, n_jobs), metadata)
