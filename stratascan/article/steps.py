"""The article's steps in order, from a neighbour graph to labels."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any
from warnings import warn

import numpy as np

from stratascan.article.cores import stratum_cores
from stratascan.article.gamma_strata import GammaMDLConfig, GammaStratification, stratify
from stratascan.article.growth import attach_borders, components_in_turn, grow
from stratascan.article.recovery import recover
from stratascan.core.arrays import BACKGROUND, Bools, Ints
from stratascan.core.errors import InputError
from stratascan.neighbors import KNNGraph

_VERSION = "0.2.3"  # What the published package calls this algorithm.


@dataclass(frozen=True)
class OptimizationStrictCoreConfig:
    """Settings of the article's extraction.

    Parameters
    ----------
    core_rank
        The neighbour whose distance is a row's core distance.
    connectivity_rank
        So many neighbours build components, and as many again test them.
    signal_strata
        ``"gamma"``, or ``"single_layer"``: the article's ablation, with one signal stratum.
    background_recovery
        Whether to search the background for small, peaked groups.

    Examples
    --------
    >>> from stratascan import StrataSCAN
    >>> from stratascan.datasets import make_dataset
    >>> X, _ = make_dataset("multidensity_2d", n=1000, seed=0)
    >>> config = OptimizationStrictCoreConfig(signal_strata="single_layer")
    >>> model = StrataSCAN(extraction="article", optimization_config=config).fit(X)
    >>> np.unique(model.stratification_.groups).tolist()
    [0, 1]
    """

    core_rank: int = 4
    connectivity_rank: int = 4
    signal_strata: str = "gamma"
    background_recovery: bool = True

    def __post_init__(self) -> None:
        for name in ("core_rank", "connectivity_rank"):
            if not isinstance(rank := getattr(self, name), int) or rank < 1:
                raise InputError(f"{name} must be a positive integer, not {rank!r}.")
        if self.signal_strata not in ("gamma", "single_layer"):
            raise InputError(
                f"signal_strata must be 'gamma' or 'single_layer', not {self.signal_strata!r}."
            )


@dataclass(frozen=True, eq=False)
class OptimizationStrictCoreResult:
    """Labels (-1 is background), which rows are cores, and what each step found."""

    labels: Ints
    core_mask: Bools
    profile: dict[str, Any]
    stratification: GammaStratification


def extract(
    graph: KNNGraph,
    dimension: float,
    gamma_config: GammaMDLConfig | None = None,
    optimization_config: OptimizationStrictCoreConfig | None = None,
    threads: int = 1,
) -> OptimizationStrictCoreResult:
    """Cluster the rows of a graph that was built in ``dimension`` columns."""
    gamma = gamma_config or GammaMDLConfig()
    config = optimization_config or OptimizationStrictCoreConfig()
    needed = max(gamma.ranks[-1], 2 * config.connectivity_rank, config.core_rank + 1)
    if graph.n_samples <= needed:
        warn(
            f"The article's extraction needs more than {needed} rows to estimate a density, "
            f"so all {graph.n_samples} are background.",
            stacklevel=2,
        )
        return _all_background(graph.n_samples)
    if graph.k < needed:
        raise InputError(f"The article's extraction needs k >= {needed}, but k = {graph.k}.")
    strata = stratify(graph, dimension, gamma, threads)
    if config.signal_strata == "single_layer" and strata.background_group > 1:
        groups = (strata.groups == strata.background_group).astype(np.int32)
        strata = replace(strata, groups=groups, background_group=1)

    started = perf_counter()
    labels, core, found = _label(graph, strata, config)
    found |= {
        "core_fraction": float(core.mean()),
        "border_fraction": float(np.mean(~core & (labels != BACKGROUND))),
        "noise_fraction": float(np.mean(labels == BACKGROUND)),
        "clusters": int(labels.max()) + 1,
        "seconds": perf_counter() - started,
    }
    profile = {
        "algorithm_version": _VERSION,
        **{f"mdl_gamma_{name}": value for name, value in strata.diagnostics.items()},
        **{f"optimization_{name}": value for name, value in found.items()},
    }
    return OptimizationStrictCoreResult(labels, core, profile, strata)


def _all_background(count: int) -> OptimizationStrictCoreResult:
    groups, certain = np.zeros(count, np.int32), np.ones(count, np.float32)
    strata = GammaStratification(groups, certain, 0, bic=np.nan, timings={}, diagnostics={})
    labels, cores = np.full(count, BACKGROUND), np.zeros(count, bool)
    return OptimizationStrictCoreResult(labels, cores, {"algorithm_version": _VERSION}, strata)


def _label(
    graph: KNNGraph, strata: GammaStratification, config: OptimizationStrictCoreConfig
) -> tuple[Ints, Bools, dict[str, Any]]:
    rank, evidence = config.connectivity_rank, strata.evidence()
    core_distances = graph.distances[:, config.core_rank - 1].astype(np.float64)
    sizes = np.bincount(strata.groups, minlength=strata.selected_components)
    *signal, background = np.split(np.lexsort((core_distances, strata.groups)), sizes.cumsum()[:-1])
    labels, radii = np.full(graph.n_samples, BACKGROUND), core_distances.copy()

    layers = [stratum_cores(graph, s, core_distances, evidence, rank) for s in signal if len(s)]
    for layer in layers:
        if len(layer.rows):
            radii[layer.rows] = layer.scale
            grow(graph, np.sort(layer.rows), radii, labels)

    searched = background if config.background_recovery else background[:0]
    events = list(recover(graph, searched, config.core_rank, rank))
    if events:
        recovered = np.sort(np.concatenate([rows for rows, _ in events]))
        for component in components_in_turn(graph, recovered, radii):
            grow(graph, component, radii, labels)

    core = labels != BACKGROUND
    attach_borders(graph.indices, graph.distances, core, radii, rank, labels)
    unswept = [0.0] if len(background) else []
    found = {
        "group_sizes": sizes[sizes > 0].tolist(),
        "thresholds": [layer.scale for layer in layers] + unswept,
        "group_gains_nats": [layer.gain for layer in layers] + unswept,
        "selected_component_gains_nats": [g for layer in layers for g in layer.component_gains],
        "background_events": [{"size": len(rows), "gain_nats": gain} for rows, gain in events],
    }
    return labels, core, found
