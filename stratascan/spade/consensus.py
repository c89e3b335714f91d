"""Runs made to agree: their labels are aligned, and they vote on points and on edges."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from stratascan.core.arrays import Bools, Floats, Ints
from stratascan.core.kmeans import group_means, nearest_centres
from stratascan.scoring.agreement import adjusted_rand
from stratascan.spade.partition import Run, cut

_DROPPED_SHARE = 0.4


@dataclass(frozen=True)
class Panel:
    """The runs that vote, the most typical first: microcentres and their aligned labels."""

    centres: list[Floats]
    labels: list[Ints]
    reserved: Bools
    """Clusters that the vote would empty. They keep the points that the first run gives them."""
    sample: Ints
    """The rows that the first run sampled."""

    def ballots(self, points: Floats, threads: int) -> Ints:
        """Each run's label for each point, one run a row."""
        pairs = zip(self.centres, self.labels, strict=True)
        return np.stack([labels[nearest_centres(points, at, threads)] for at, labels in pairs])


def vote(ballots: Ints, reserved: Bools) -> tuple[Ints, Floats]:
    """Each point's commonest label, the earliest run's on a tie, and the share that gave it."""
    agreeing = np.stack([(ballots == own).sum(axis=0, dtype=np.int32) for own in ballots])
    chosen = np.where(reserved[ballots[0]], 0, agreeing.argmax(axis=0)), np.arange(ballots.shape[1])
    return ballots[chosen], agreeing[chosen] / len(ballots)


def _shared_counts(first: Ints, second: Ints, count: int) -> Ints:
    return np.bincount(first * count + second, minlength=count * count).reshape(count, count)


def _typical_runs(ballots: Ints, count: int) -> Ints:
    """The runs in order of their mean adjusted Rand index with the others, less the worst."""
    agreement = np.zeros(len(ballots))
    for pair in map(list, combinations(range(len(ballots)), 2)):
        table = _shared_counts(ballots[pair[0]], ballots[pair[1]], count)
        agreement[pair] += adjusted_rand(table, table.sum(axis=1), table.sum(axis=0))
    order = np.argsort(-agreement, kind="stable")
    return order[agreement[order] >= np.quantile(agreement, _DROPPED_SHARE)]


def form_panel(runs: list[Run], count: int) -> tuple[Panel, Ints]:
    """The panel of the typical runs, and their ballots on the rows of the fit."""
    cuts = [cut(run.merges(count), count) for run in runs]
    ballots = np.stack([labels[run.nearest] for run, labels in zip(runs, cuts, strict=True)])
    voters = _typical_runs(ballots, count)
    ballots, aligned = ballots[voters], [cuts[voters[0]]]
    for ballot, voter in zip(ballots[1:], voters[1:], strict=True):
        shared = _shared_counts(ballot, ballots[0], count)
        _, renamed = linear_sum_assignment(shared, maximize=True)
        ballot[:] = renamed[ballot]
        aligned.append(renamed[cuts[voter]])
    reserved = np.zeros(count, bool)
    while True:
        sizes = np.bincount(vote(ballots, reserved)[0], minlength=count)
        emptied = (sizes == 0) & ~reserved
        if not emptied.any():
            break
        reserved |= emptied
    order = np.argsort(-sizes, kind="stable")
    numbers = np.argsort(order)
    centres, labels = [runs[voter].centres for voter in voters], [numbers[own] for own in aligned]
    return Panel(centres, labels, reserved[order], runs[voters[0]].sample), numbers[ballots]


def spanning_edges(costs: Floats) -> Bools:
    """The symmetric adjacency matrix of the cheapest spanning tree; a NaN cost is no edge."""
    # SciPy reads 0 as no edge, and adding a constant to every cost changes no tree.
    tree = minimum_spanning_tree(np.nan_to_num(costs + 1)).toarray() > 0
    return tree | tree.T


def relative_distances(centres: Floats) -> Floats:
    """Distances between centres, scaled to below 1."""
    distances = cdist(centres, centres)
    return distances / (2 * np.nanmax(distances) or 1)


def edge_support(centre_sets: list[Floats]) -> Floats:
    """For each pair of clusters, the share of the sets whose minimum spanning tree joins them."""
    return np.mean([spanning_edges(relative_distances(at)) for at in centre_sets], axis=0)


def consensus_tree(
    points: Floats, ballots: Ints, centres: Floats
) -> tuple[Ints, dict[str, Floats]]:
    """The spanning tree of greatest support, shorter edges first, and the edges' attributes."""
    count = len(centres)
    means = [group_means(points, ballot, ballots.max() + 1)[:count] for ballot in ballots]
    support = edge_support(means)
    tree = spanning_edges((1 - support) * len(ballots) + relative_distances(centres))
    edges = np.argwhere(np.triu(tree))
    lengths = np.linalg.norm(centres[edges[:, 0]] - centres[edges[:, 1]], axis=1)
    return edges, {"weight": lengths, "support": support[tuple(edges.T)]}
