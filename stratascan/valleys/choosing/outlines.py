"""The tree's nodes as Gaussians: how well one fits a node, and how much better several do.

A seam shows one border, and depends on the order of the merges. An outline depends only on which
points a node holds, so it tells a hill from a crowd or a figure even where the merges went astray.
"""

from math import e, lgamma
from typing import NamedTuple

import numpy as np

from stratascan.core.arrays import Array, Floats, Ints
from stratascan.core.jit import kernel
from stratascan.valleys.choosing.passes import best_partition, owners_of, sum_up
from stratascan.valleys.cloud import FAR, Cloud, squash
from stratascan.valleys.merging.groups import sample_groups
from stratascan.valleys.merging.tree import MergeTree
from stratascan.valleys.rules import Table

_PER_LEAF = 12  # The most points of a leaf that are read.
_DIRECTIONS = 10  # The most principal directions that are read.
_ENOUGH = 5000  # More points count as this many, or every bend of a group would earn a Gaussian.
_WITHIN_FAR = 17.5  # The points that lie within the radius of a far level.


class Outlines(NamedTuple):
    nodes: Table
    merges: Table


class Sample(NamedTuple):
    """Points of each leaf in turn, with lengths in the cloud's unit."""

    rows: Floats
    levels: Floats
    weights: Floats
    sizes: Ints  # Of each leaf.


class Moments(NamedTuple):
    """Of each node."""

    weights: Floats
    means: Floats
    covariances: Floats
    levels: Floats


def find_outlines(cloud: Cloud, tree: MergeTree) -> Outlines:
    sizes = tree.counts[: tree.leaves].astype(np.int64).clip(0, _PER_LEAF)
    points = sample_groups(cloud.order, cloud.order, tree.patches, sizes).points
    rows = cloud.view[points].astype(np.float64) / cloud.unit_length
    weights = cloud.trust[points].astype(np.float64) * cloud.weights[points]
    sample = Sample(rows, cloud.levels[points, FAR].astype(np.float64), weights, sizes)
    return outlines_of(sample, tree, cloud.dimension)


def outlines_of(sample: Sample, tree: MergeTree, dimension: float) -> Outlines:
    weights, means, covariances, levels = node_moments(sample, tree.children, tree.counts)
    counts, columns = tree.counts, means.shape[1]
    # A small node's covariance is drawn towards a sphere.
    variances = np.einsum("nii->n", covariances) / columns
    variances += np.exp(2 * levels) * (1e-4 + 0.3 / counts**2)
    pull = (columns + 2) / (counts + columns + 2) * np.minimum(0.5, 50 / counts) + 1e-4
    covariances *= (1 - pull)[:, None, None]
    covariances += (pull * variances)[:, None, None] * np.eye(columns)
    volumes, radii = _log_volumes(covariances), np.log(np.einsum("nii->n", covariances)) / 2

    # The entropy that the neighbour distances imply, as by Kozachenko and Leonenko (1987).
    neighborhoods = np.log(tree.masses.clip(1e-3) / _WITHIN_FAR)
    entropies = columns * levels + neighborhoods - lgamma(columns / 2 + 1)
    negentropies = volumes + columns / 2 * np.log(2 * e) - entropies
    precision, offsets = np.linalg.inv(covariances[-1]), means - means[-1]
    squares = ((offsets @ precision) * offsets).sum(axis=1)
    in_whole = np.log(np.einsum("nij,ij->n", covariances, precision) / columns) / 2
    nodes = {
        "flatness": _log_excess(radii - np.log(columns) / 2 - volumes / columns),
        "negentropy": squash(4 * negentropies / np.sqrt(columns)),
        "hollowness": squash(3 * (radii - levels - neighborhoods / dimension)),
        "flatness_in_whole": _log_excess(in_whole - (volumes - volumes[-1]) / columns),
        "offset_in_whole": _log_excess(squares / columns),
        **_against_one_hill(tree, levels * dimension, squares),
        **_against_a_mixture(tree, volumes, columns),
    }
    for name in "negentropy", "mixture_gain", "mixture_parts":
        nodes[f"{name}_in_all"] = np.full(len(counts), nodes[name][-1])
    return Outlines(Table.of(nodes), _parting(tree, weights, covariances, volumes))


def node_moments(sample: Sample, children: Ints, counts: Floats) -> Moments:
    """In the leading principal directions, less those in which nothing varies."""
    rows, levels, weights, sizes = sample
    leaves = np.arange(len(sizes)).repeat(sizes)
    # Sparse points count for less, or a long tail would hide the body of a node.
    weights = weights * (counts[leaves] / sizes[leaves]) / (1 + np.exp(2 * levels) / 4)
    shares = weights / weights.sum()
    rows = rows - shares @ rows
    variances, ways = np.linalg.eigh((rows.T * shares) @ rows)
    columns = int(np.clip(np.count_nonzero(variances > 1e-6), 1, _DIRECTIONS))
    means = np.zeros((len(rows) + len(counts), columns + 1))
    means[: len(rows)] = np.column_stack((rows @ ways[:, -columns:], levels))
    parents = np.append(leaves, np.zeros(len(counts) - 1, np.int64))
    parents[len(rows) + children] = np.arange(len(sizes), len(counts))[:, None]
    weights = np.append(weights, np.zeros(len(counts)))
    covariances = np.zeros((len(counts), columns, columns))
    _pool_moments(parents, weights, means, covariances, np.empty(columns + 1))
    means = means[len(rows) :]
    return Moments(weights[len(rows) :], means[:, :-1], covariances, means[:, -1])


def _against_one_hill(tree: MergeTree, sparsities: Floats, squares: Floats) -> dict[str, Array]:
    """In one hill, the distance from the centre says how sparse a leaf is. What does it miss?"""
    sparsities, counts = sparsities[: tree.leaves], tree.counts[: tree.leaves]
    powers = np.vander(np.log1p(squares[: tree.leaves]), 3)
    curve = np.linalg.lstsq(powers * np.sqrt(counts)[:, None], sparsities * np.sqrt(counts))[0]
    missed = sparsities - powers @ curve
    mean, square = (
        sum_up(tree.children, np.append(values * counts, np.zeros(tree.leaves - 1))) / tree.counts
        for values in (missed, missed**2)
    )
    variance = np.cov(sparsities, aweights=counts, ddof=0)
    return {
        "off_hill": squash(mean),
        "off_hill_scatter": np.log(np.sqrt(square) + 0.05),
        "off_hill_in_all": np.full(len(mean), np.log((square[-1] + 1e-3) / (variance + 1e-3))),
    }


def _against_a_mixture(tree: MergeTree, volumes: Floats, columns: int) -> dict[str, Array]:
    """The best mixture of nodes, by the criterion of Schwarz (1978)."""
    counts = tree.counts / max(1, tree.counts[-1] / _ENOUGH)
    parameters = columns * (columns + 3) / 2 + 1
    scores = counts * (np.log(counts) - volumes) - parameters / 2 * np.log(counts + 20)
    parts, best = best_partition(tree.children, scores)
    divided = np.append(scores[: tree.leaves], best[tree.children].sum(axis=1))
    owners = owners_of(tree.children, parts)
    below = sum_up(tree.children, np.bincount(parts, minlength=len(counts)).astype(np.float64))
    return {
        "mixture_gain": squash(10 * (divided - scores) / counts),
        "mixture_parts": np.log(below.clip(1)),
        "within_mixture_part": np.where(owners < 0, 0.5, np.log(counts / counts[parts[owners]])),
    }


def _parting(tree: MergeTree, weights: Floats, covariances: Floats, volumes: Floats) -> Table:
    """What two Gaussians gain over one, and how much of it comes from their unlike shapes; both
    against the cost of saying which side a point is on."""
    shares = (weights[tree.children] / weights[tree.leaves :, None]).clip(1e-9)
    cost = -(shares * np.log(shares)).sum(axis=1)
    apart = (shares * volumes[tree.children]).sum(axis=1)
    alike = _log_volumes(np.einsum("ms,msij->mij", shares, covariances[tree.children]))
    gain = squash(3 * ((volumes[tree.leaves :] - apart) / cost - 1))
    return Table.of({"parting_gain": gain, "unlikeness": _log_excess((alike - apart) / cost / 2)})


def _log_volumes(covariances: Floats) -> Floats:
    return np.log(np.einsum("nii->ni", np.linalg.cholesky(covariances))).sum(axis=1)


def _log_excess(values: Floats) -> Floats:
    return np.log(np.maximum(values, 0) + 0.01)


@kernel(_nrt=False)
def _pool_moments(
    parents: Ints, weights: Floats, means: Floats, covariances: Floats, offset: Floats
) -> None:
    """Add each point, then each node, to its parent. Sums of squares would lose the widths of
    groups that lie far apart."""
    points, columns = len(weights) - len(covariances), covariances.shape[1]
    for source in range(len(parents)):
        node = parents[source]
        weights[points + node] += weights[source]
        share = weights[source] / weights[points + node]
        for column in range(len(offset)):
            offset[column] = means[source, column] - means[points + node, column]
            means[points + node, column] += share * offset[column]
        for row in range(columns):
            for column in range(columns):
                own = covariances[source - points, row, column] if source >= points else 0.0
                others = covariances[node, row, column] + share * offset[row] * offset[column]
                covariances[node, row, column] = share * own + (1 - share) * others
