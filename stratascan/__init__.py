"""Density clustering across very different densities, on one sparse neighbour graph."""

from stratascan.core.lazy import lazy_names

# Imported on first use, so that the command line starts without numba or scikit-learn.
_HOMES = {
    "StrataSCAN": "estimator",
    "OptimizationStrataSCAN": "estimator",
    "GammaMDLConfig": "article",
    "OptimizationStrictCoreConfig": "article",
    "OptimizationStrictCoreResult": "article",
    "HNSWConfig": "neighbors",
    "KNNGraph": "neighbors",
    "build_knn_graph": "neighbors",
    "score": "scoring",
    "sharpen": "sharpening",
    "BaseStep": "spade",
    "SPADE": "spade",
    "SPADEResult": "spade",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
