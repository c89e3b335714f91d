"""Synthetic families and file readers, each imported on first use."""

from stratascan.core.lazy import lazy_names

_HOMES = {
    "FAMILIES": "datasets.synthetic",
    "MAIN_PANEL": "datasets.synthetic",
    "make_dataset": "datasets.synthetic",
    "Case": "datasets.cases",
    "load_case": "datasets.cases",
    "Labels": "io.labels",
    "read_label_pair": "io.labels",
    "read_labels": "io.labels",
    "read_table": "io.readers",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
