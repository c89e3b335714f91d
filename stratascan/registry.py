"""The methods that protocols and ``stratascan cluster --method`` know by name."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from stratascan.core.errors import InputError, import_extra, suggestion


@dataclass(frozen=True)
class Method:
    """Where a method lives and how it is set up. Nothing is imported until it is built."""

    target: str  # "module:name" of an estimator class, or of a function(X, ...) -> labels
    summary: str
    params: Mapping[str, Any] = field(default_factory=dict)
    extra: tuple[str, str] | None = None  # an optional module, and the extra that installs it

    def require_extra(self) -> None:
        """Raise ``MissingExtraError`` if the method needs a module that is not installed."""
        if self.extra and not find_spec(self.extra[0]):
            import_extra(*self.extra)


def _baseline(target: str, summary: str, extra: tuple[str, str] | None = None) -> Method:
    return Method(f"stratascan.baselines.{target}", summary, extra=extra)


_STRATASCAN = "stratascan.estimator:StrataSCAN"

# Functions of baselines/ that take X and return a BaselineResult.
COMPARATORS = {
    "DBSCAN": _baseline("dbscan:tuned_dbscan", "One radius, read off the core distances"),
    "HDBSCAN": _baseline("hdbscan:hdbscan", "The most stable clusters over all radii"),
    "OPTICS": _baseline("optics:optics", "Steep valleys of the reachability plot"),
    "SNN-DBSCAN": _baseline("snn_dbscan:snn_dbscan", "Links by shared neighbours"),
    "VDBSCAN-2007": _baseline("vdbscan:vdbscan", "DBSCAN at each step of the k-distance plot"),
    "AMD-DBSCAN": _baseline("amd_dbscan:amd_dbscan", "The article's version: three quantile radii"),
    "kNN-DBSCAN": _baseline("knn_dbscan:knn_dbscan", "DBSCAN on the neighbour graph alone"),
    "kNN+Leiden": _baseline("leiden:knn_leiden", "Graph communities", ("igraph", "leiden")),
    "X-shift": _baseline("xshift:xshift", "Ascent to the modes of an angular density"),
    "DPC-kNN": _baseline("dpc_knn:run_dpc_knn_2016", "Density peaks with automatic centres"),
    "PLSCAN": _baseline("plscan:plscan", "The most persistent leaves of HDBSCAN's hierarchy"),
    "FlowSOM": _baseline("flowsom:flowsom", "A self-organising map", ("flowsom", "flowsom")),
}

# Like those, but outside the article's comparison, and each a call of another library.
PEERS = {
    "EVoC": _baseline("peers.evoc:evoc", "Density clusters of embeddings", ("evoc", "evoc")),
    "UMAP+HDBSCAN": _baseline(
        "peers.umap_hdbscan:umap_hdbscan", "HDBSCAN on a 5-D UMAP", ("umap", "umap")
    ),
    "k-means": _baseline("peers.partitions:k_means", "A given number of centres"),
    "GMM": _baseline("peers.partitions:gaussian_mixture", "A given number of Gaussians"),
}

METHODS = {
    "StrataSCAN": Method(_STRATASCAN, "The default: clusters chosen from a tree of merges"),
    "StrataSCAN-fine": Method(
        "stratascan.estimator:fine_labels", "The default's subclusters: compact parts of its groups"
    ),
    "StrataSCAN-article": Method(_STRATASCAN, "The article's algorithm", {"extraction": "article"}),
    "StrataSCAN-article-single-layer": Method(
        _STRATASCAN,
        "The article's ablation: one signal stratum",
        {"extraction": "article", "optimization_config": {"signal_strata": "single_layer"}},
    ),
    **COMPARATORS,
    **PEERS,
    "SPADE": Method("stratascan.spade.estimator:SPADE", "A tree of clusters of a thinned sample"),
}


def method_name(name: str) -> str:
    """The registry's spelling of ``name``, which may be typed in any letter case."""
    for known in METHODS:
        if known.casefold() == name.strip().casefold():
            return known
    hint = suggestion(name, METHODS) or " `stratascan list` shows them all."
    raise InputError(f"Unknown method {name!r}.{hint}")


def build_method(
    name: str,
    params: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """An unfitted estimator for a registered method, for data that is already transformed."""
    method = METHODS[method_name(name)]
    method.require_extra()
    settings = {**method.params, **(params or {})}
    return configure(resolve_name(method.target), settings, seed, threads, transform=None)


def configure(
    target: Callable[..., Any],
    params: Mapping[str, Any],
    seed: int,
    threads: int | None,
    **defaults: Any,
) -> Any:
    """An estimator from a class or function. Seed, threads and defaults go where it takes them."""
    taken = parameters(target)
    check_params(taken, params)
    offered = {"random_state": seed, "seed": seed, "n_jobs": threads, **defaults}
    settings = {**{name: offered[name] for name in offered if name in taken}, **params}
    return target(**settings) if inspect.isclass(target) else _Function(target, settings)


def check_params(taken: Mapping[str, inspect.Parameter], params: Mapping[str, Any]) -> None:
    """Refuse a parameter that is not among those ``taken``."""
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values())
    for name, value in params.items():
        if name not in taken and not open_ended:
            raise InputError(f"There is no parameter {name!r}.{suggestion(name, taken)}")
        # Any text is true in Python, "no" included.
        is_switch = name in taken and isinstance(taken[name].default, bool)
        if is_switch and isinstance(value, str) and value.lower() in ("yes", "no", "on", "off"):
            raise InputError(f"Write true or false for {name!r}, not {value!r}.")


def parameters(target: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(target).parameters
    except ValueError:
        raise InputError(f"{target!r} does not say what it takes. Wrap it in a function.") from None


@dataclass
class _Function:
    """Gives ``function(X, **params)`` the face of an estimator."""

    function: Callable[..., Any]
    params: Mapping[str, Any]

    def fit(self, X: Any) -> _Function:
        result = self.function(X, **self.params)
        self.labels_ = getattr(result, "labels", result)
        return self

    def fit_predict(self, X: Any) -> Any:
        return self.fit(X).labels_
