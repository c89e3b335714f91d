"""FlowSOM (Van Gassen et al., 2015), by its authors' Python package."""

from typing import Any

import numpy as np

from stratascan.baselines.shared.common import BaselineResult
from stratascan.core.arguments import Count, as_doubles, checked
from stratascan.core.errors import InputError, import_extra


@checked
def flowsom(
    X: Any,
    *,
    n_clusters: Count = 40,
    xdim: Count = 10,
    ydim: Count = 10,
    rlen: Count = 10,
    seed: int = 42,
) -> BaselineResult:
    """Merge the nodes of a self-organising map, trained in ``rlen`` passes; there is no noise."""
    X = as_doubles(X)
    if not n_clusters <= xdim * ydim <= len(X):
        raise InputError(
            f"FlowSOM's map has xdim * ydim = {xdim * ydim} nodes, but needs at least "
            f"n_clusters ({n_clusters}) and at most the number of rows ({len(X):,})."
        )
    settings = {"n_clusters": n_clusters, "xdim": xdim, "ydim": ydim, "rlen": rlen, "seed": seed}
    model = import_extra("flowsom", "flowsom").models.FlowSOMEstimator(**settings)
    return BaselineResult(model.fit_predict(X).astype(np.int64), settings)
