"""What a saved model keeps of a fit's tree, so that it can be shown and cut again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from stratascan.core.arrays import Array, Ints
from stratascan.neighbors import NeighborIndex
from stratascan.valleys.choosing.nodes import Forecast
from stratascan.valleys.cloud import Cloud
from stratascan.valleys.cluster_tree import ClusterTree
from stratascan.valleys.labeller import per_row
from stratascan.valleys.merging.groups import Seams, describe_patches
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.rules import Table, chance
from stratascan.valleys.stages import Hierarchy

_OF_TREE = ("patches", "children", "odds", "distances", "counts", "masses")


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A hierarchy without the graph, which is large and can be found again."""

    tree: MergeTree
    forecast: Forecast
    unit_weight: float
    stand_ins: Ints  # The point of each fitted row, or -1.
    cluster_nodes: Ints

    def on(self, cloud: Cloud) -> Hierarchy:
        neighbors = describe_patches(cloud, self.tree.patches)[1]
        tree = replace(self.tree, neighbors=neighbors)
        return Hierarchy(cloud.in_windows(tree.windows), tree, self.forecast)

    def cluster_tree(self) -> ClusterTree:
        tree = self.tree
        return ClusterTree(
            children=np.take_along_axis(tree.children, tree.masses[tree.children].argsort(), 1),
            chances=chance(tree.odds),
            sizes=tree.masses * self.unit_weight,
            quality=self.forecast.match,
            leaves=per_row(tree.patches, self.stand_ins),
            cluster_nodes=self.cluster_nodes,
        )

    def to_arrays(self) -> dict[str, Array]:
        arrays = {name: getattr(self.tree, name) for name in _OF_TREE} | {
            "feature_names": np.array(self.tree.nodes.names),
            "features": self.tree.nodes.values,
            "forecast": np.array(self.forecast),
            "unit_weight": np.array(self.unit_weight),
            "windows": np.array(self.tree.windows),
            "stand_ins": self.stand_ins,
            "cluster_nodes": self.cluster_nodes,
        }
        return {f"tree_{name}": values for name, values in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], index: NeighborIndex) -> Skeleton:
        """``index`` is of the saved points, which it may have put in another order."""
        kept = {name: arrays[f"tree_{name}"] for name in _OF_TREE}
        kept["patches"] = kept["patches"][index.rows]
        nodes = Table(tuple(arrays["tree_feature_names"].tolist()), arrays["tree_features"])
        nothing: Array = np.empty(0)
        tree = MergeTree(
            **kept,
            windows=float(arrays.get("tree_windows", 1)),
            nodes=nodes,
            seams=Table((), nothing),
            neighbors=Seams(*[nothing] * 4),
        )
        return cls(
            tree,
            Forecast(*arrays["tree_forecast"]),
            float(arrays["tree_unit_weight"]),
            per_row(index.inverse, arrays["tree_stand_ins"]),
            arrays["tree_cluster_nodes"],
        )
