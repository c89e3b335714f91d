"""A fit of the default extraction, from rows to everything that the estimator reports."""

from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError
from stratascan.core.threads import serial_libraries
from stratascan.neighbors import KNNGraph
from stratascan.valleys.clusters import Clusters
from stratascan.valleys.labeller import Labeller
from stratascan.valleys.rules import load_rules
from stratascan.valleys.second_look import second_look
from stratascan.valleys.settings import Settings
from stratascan.valleys.skeleton import Skeleton
from stratascan.valleys.space import MakeIndex, Space, cloud_of, find_space, linked
from stratascan.valleys.stages import Hierarchy, find_clusters, hierarchy_to_scale


@dataclass(frozen=True, eq=False)
class Fit:
    """All but ``stand_ins`` is for each point of ``labeller.index``."""

    labeller: Labeller
    hierarchy: Hierarchy
    settings: Settings
    clusters: Clusters
    stand_ins: Ints  # The point of each fitted row, or -1.
    searched: Space  # The first, whatever a second look made of it.
    profile: dict[str, Any]

    def row_graph(self) -> KNNGraph:
        index, space = self.searched.index, self.searched
        k = min(self.profile["k"], len(index.inverse) - 1)
        return index.graph(k) if space.is_dithered else index.over_rows(space.graph, k)

    def skeleton(self) -> Skeleton:
        cloud, tree, forecast = self.hierarchy
        return Skeleton(tree, forecast, cloud.unit_weight, self.stand_ins, self.clusters.nodes)

    def cut(self, n_clusters: int, threads: int) -> Fit:
        hierarchy = self.hierarchy._replace(cloud=replace(self.hierarchy.cloud, threads=threads))
        settings = replace(self.settings, n_clusters=n_clusters)
        clusters = find_clusters(hierarchy, settings, load_rules())
        reach = clusters.reach * self.labeller.index.scale
        labeller = replace(self.labeller, labels=clusters.labels, reach=reach)
        return replace(self, labeller=labeller, settings=settings, clusters=clusters)


def fit_valleys(
    X: Floats,
    weights: Floats | None,
    k: int,
    settings: Settings,
    make_index: MakeIndex,
    given: KNNGraph | None = None,
) -> Fit:
    """Cluster rows, on their ``given`` graph if there is one. Those of no weight count as new."""
    if weights is not None and not weights.all():
        if given is not None:
            raise InputError("A graph cannot hold rows whose sample_weight is 0. Use fit.")
        fit = fit_valleys(X[weights > 0], weights[weights > 0], k, settings, make_index)
        return replace(fit, stand_ins=fit.labeller.stand_ins(X))
    started, rules = perf_counter(), load_rules()
    context = None if "context" in settings.without else rules.context
    grow = partial(hierarchy_to_scale, merge=rules.merge, node=rules.node, context=context)
    with serial_libraries():
        space = first = find_space(X, weights, k, settings.without, make_index, given)
        searched = perf_counter()
        hierarchy = grow(cloud_of(space))
        if "second-look" not in settings.without:
            space, hierarchy = second_look(X, space, hierarchy, make_index, grow)
    fit = _fit(first, space, hierarchy, settings, k)
    fit.profile.update(
        columns=list(range(X.shape[1])),
        graph_seconds=searched - started,
        extraction_seconds=perf_counter() - searched,
    )
    return fit


def fit_on_saved_tree(
    saved: Labeller, skeleton: Skeleton, k: int, settings: Settings, make_index: MakeIndex
) -> Fit:
    """The graph is searched again, to redraw the borders; the tree stays as it was."""
    points = saved.index, saved.basis, saved.weights, skeleton.stand_ins
    with serial_libraries():
        space = linked(*points, k, settings.without, make_index)
        hierarchy = skeleton.on(cloud_of(space))
    return _fit(space, space, hierarchy, settings, k)


def _fit(first: Space, space: Space, hierarchy: Hierarchy, settings: Settings, k: int) -> Fit:
    clusters, index = find_clusters(hierarchy, settings, load_rules()), space.index
    profile = {
        "k": k,
        "backend": first.index.backend,
        "recall": first.index.recall,
        "distinct_points": len(first.points),
        "directions": first.points.shape[1],
        "dithered": first.is_dithered,
        "second_look": space is not first,
        "intrinsic_dimension": hierarchy.cloud.dimension,
        "close_reading": hierarchy.cloud.zoom * hierarchy.cloud.windows > 1,
    }
    reach = clusters.reach * index.scale
    labeller = Labeller(index, space.basis, space.weights, clusters.labels, reach)
    return Fit(labeller, hierarchy, settings, clusters, space.stand_ins, first, profile)
