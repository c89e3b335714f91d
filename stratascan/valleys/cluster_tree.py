"""The tree of a fit, as users see it."""

from dataclasses import dataclass

import numpy as np

from stratascan.core.arrays import Floats, Ints
from stratascan.core.errors import InputError
from stratascan.valleys.choosing.passes import owners_of


@dataclass(frozen=True, eq=False, repr=False)
class ClusterTree:
    """Nested groups of rows, from small patches up to one root.

    Nodes are numbered as in scikit-learn's ``AgglomerativeClustering``: first the leaves, then one
    node for each merge. The last node is the root.

    Attributes
    ----------
    children : ndarray of shape (n_leaves - 1, 2)
        The two nodes that merge into node ``n_leaves + i``, the smaller first.
    chances : ndarray of shape (n_leaves - 1,)
        For each merge, the estimated chance that its two children are one group.
    sizes : ndarray of shape (n_nodes,)
        The rows, or total weight, under each node.
    quality : ndarray of shape (n_nodes,)
        What each node is expected to score as a cluster: F1 times recall, from 0 to 1.
    leaves : ndarray of shape (n_samples,)
        The leaf of each row; -1 for a row of no weight that lies far from all others.
    cluster_nodes : ndarray of shape (n_clusters,)
        The node from which each cluster comes. Its border is then redrawn row by row.

    Examples
    --------
    >>> from stratascan import StrataSCAN
    >>> from stratascan.datasets import make_dataset
    >>> X, _ = make_dataset("clean_blobs", n=600, seed=0)
    >>> tree = StrataSCAN().fit(X).tree_
    >>> len(tree.rows(tree.cluster_nodes[0])), len(tree.rows(tree.root))
    (100, 600)
    """

    children: Ints
    chances: Floats
    sizes: Floats
    quality: Floats
    leaves: Ints
    cluster_nodes: Ints

    @property
    def n_leaves(self) -> int:
        return len(self.children) + 1

    @property
    def root(self) -> int:
        return len(self.sizes) - 1

    def rows(self, node: int) -> Ints:
        """The positions of the fitted rows that lie under a node."""
        if not 0 <= node <= self.root:
            raise InputError(f"The tree's nodes are 0 to {self.root}, not {node}.")
        under = owners_of(self.children, np.array([node])) >= 0
        return np.flatnonzero(np.append(under, False)[self.leaves])

    def __repr__(self) -> str:
        return f"ClusterTree({self.n_leaves} leaves, {len(self.cluster_nodes)} clusters)"
