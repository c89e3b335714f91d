"""The methods that StrataSCAN is compared with. docs/methods.md is their catalogue."""

from stratascan.core.lazy import lazy_names

# Imported on first use, so that running one method neither loads nor depends on the others.
_HOMES = {
    "BaselineResult": "baselines.shared.common",
    "DBSCAN": "baselines.dbscan",
    "dispatch_baseline": "baselines.dispatch",
    "run_dpc_knn_2016": "baselines.dpc_knn",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
