"""What a SPADE fit leaves behind."""

from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError, suggestion
from stratascan.neighbors.ordering import members_of
from stratascan.spade import drawing


@dataclass(frozen=True, eq=False, repr=False)
class SPADEResult:
    """Labels, tree, sample and statistics. Medians are in the units of the input."""

    labels_: Ints
    vote_share_: Floats
    """For each row, the share of the voting runs that gave it its label."""
    tree_: nx.Graph
    """Nodes have ``size`` and ``median``; edges have ``weight`` (their length) and ``support``,
    and with held-out rows ``p_value``, ``p_adjusted`` and ``bootstrap``."""
    X_down: Floats
    down_idx: Ints
    """The ascending rows of the most typical run's sample; ``X_down`` holds them, transformed."""
    feature_names: list[str]
    density_info_: dict[str, Any]
    """All that the density step returned. ``density`` is NaN for held-out rows."""
    silhouette_curve_: dict[int, float]
    """With ``n_clusters="auto"``, the mean silhouette at each number of clusters."""

    @property
    def n_features(self) -> int:
        return len(self.feature_names)

    @property
    def cluster_stats_(self) -> pd.DataFrame:
        """A row for each cluster: ``size``, and ``median_<name>`` for each feature."""
        stats = pd.DataFrame(self._node_values("median"), columns=self.feature_names)
        stats = stats.add_prefix("median_").rename_axis("cluster")
        stats.insert(0, "size", self._node_values("size"))
        return stats

    @property
    def edge_stats_(self) -> pd.DataFrame:
        """A row for each edge: ``source``, ``target`` and its attributes."""
        names = ["source", "target", *next(iter(self.tree_.edges.values()), {})]
        return nx.to_pandas_edgelist(self.tree_)[names]

    def plot_tree(
        self,
        color_by: str | int | None = None,
        size_by: str | None = "count",
        backend: str = "matplotlib",
        *,
        ax: Any = None,
    ) -> Any:
        """Draw the tree. Dashed edges cross a significant gap in density.

        Parameters
        ----------
        color_by
            The feature, by name or index, whose median colours each node.
        size_by
            With ``"count"`` a node's area shows its cluster's size; otherwise all are equal.
        backend, ax
            ``"matplotlib"``, on the axes ``ax`` if they are given, or ``"plotly"``.

        Returns
        -------
        Figure
            Matplotlib's or Plotly's.
        """
        sizes = self._node_values("size")
        shares = sizes / sizes.max() if size_by == "count" else np.full(len(sizes), 0.25)
        colours, title = None, ""
        if color_by is not None:
            (feature,) = feature_indices([color_by], self.feature_names, "color_by")
            colours = self._node_values("median")[:, feature]
            title = f"median {self.feature_names[feature]}"
        if backend == "matplotlib":
            return drawing.with_matplotlib(self.tree_, shares, colours, title, ax)
        if backend == "plotly":
            return drawing.with_plotly(self.tree_, shares, colours, title)
        raise InputError(f"backend must be 'matplotlib' or 'plotly', not {backend!r}.")

    def _node_values(self, name: str) -> Floats:
        return np.array([value for _, value in self.tree_.nodes(data=name)])


def feature_indices(keys: Any, names: list[str], setting: str) -> list[int]:
    """The columns that ``keys`` give by name or by index from 0; all of them for ``None``."""
    if keys is None:
        return list(range(len(names)))
    known = dict(zip([*names, *range(len(names))], [*range(len(names))] * 2, strict=True))
    keys = np.atleast_1d(np.asarray(keys, dtype=object)).tolist()
    for key in keys:
        if isinstance(key, bool) or key not in known:
            hint = suggestion(str(key), names) or f" Give names, or indices below {len(names)}."
            raise InputError(f"{setting}: there is no feature {key!r}.{hint}")
    if not keys:
        raise InputError(f"{setting} needs at least one feature.")
    return sorted({known[key] for key in keys})


def describe_tree(X: Floats, labels: Ints, edges: Ints, columns: dict[str, Floats]) -> nx.Graph:
    """The clusters as nodes, and the edges with one attribute from each of ``columns``."""
    tree = nx.Graph()
    for cluster, rows in enumerate(members_of(labels)):
        tree.add_node(cluster, size=len(rows), median=np.median(X[rows], axis=0))
    for place, ends in enumerate(edges.tolist()):
        tree.add_edge(*ends, **{name: float(values[place]) for name, values in columns.items()})
    return tree
